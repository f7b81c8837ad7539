"""The results that Python calls return."""

from typing import NamedTuple

import numpy as np


class NeighborArrays(NamedTuple):
    """The nearest references of each query, nearest first.

    Attributes
    ----------
    index : numpy.ndarray of shape (query_count, k)
        Indices of the references. The lower index breaks ties.
    value : numpy.ndarray of shape (query_count, k)
        Values of the measure.
    """

    index: np.ndarray  # type: ignore[assignment]
    value: np.ndarray


class PairArrays(NamedTuple):
    """The pairs within a threshold, sorted by query and then by reference.

    Attributes
    ----------
    query, reference : numpy.ndarray of shape (pair_count,)
        Record indices. In a comparison of one collection with itself, ``query < reference``.
    value : numpy.ndarray of shape (pair_count,)
        Values of the measure.
    """

    query: np.ndarray
    reference: np.ndarray
    value: np.ndarray


type MatrixResult = np.ndarray | NeighborArrays | PairArrays
