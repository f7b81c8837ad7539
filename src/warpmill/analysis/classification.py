"""Predict the label of each query of a matrix from its nearest references, or assign it to the nearest medoid."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.analysis.neighbors import (
    NO_RECORD,
    Neighbors,
    find_neighbors,
    find_self_indices,
    select_majority_columns,
)
from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.graphs import Labels
from warpmill.storage.matrix_reader import MatrixReader


class Predictions(NamedTuple):
    """For each query, the index and value of the nearest reference with the predicted label, or `NO_RECORD`."""

    neighbor_indices: np.ndarray
    values: np.ndarray


def classify_queries(matrix: MatrixReader, reference_labels: Sequence[str], k: int) -> Predictions:
    """Predict the label of each query of `matrix` by the vote of its `k` nearest `reference_labels`.

    A record is not its own neighbour. In a store of pairs, a query may have fewer than `k` neighbours.
    """
    neighbors = find_neighbors(matrix, k, find_self_indices(matrix))
    if matrix.layout != "pairs":
        check_neighbor_count(matrix, neighbors, k)
    label_codes = Labels.from_strings(reference_labels).codes
    neighbor_labels = np.where(neighbors.indices == NO_RECORD, NO_RECORD, label_codes[neighbors.indices])
    cells = (np.arange(len(neighbor_labels)), select_majority_columns(neighbor_labels))
    return Predictions(neighbors.indices[cells], neighbors.values[cells])


def assign_to_medoids(matrix: MatrixReader, is_medoid: np.ndarray) -> Predictions:
    """Return the nearest reference of each query of `matrix`, among those that are set in `is_medoid`."""
    if matrix.layout == "neighbors" and not is_medoid.all():
        raise WarpmillError(
            f"{matrix.location}: the stored neighbours can exclude the nearest medoid; use the representatives as "
            "the reference, or recompute the matrix without neighbors"
        )
    neighbors = find_neighbors(matrix, 1, None, is_medoid)
    return Predictions(neighbors.indices[:, 0], neighbors.values[:, 0])


def check_neighbor_count(matrix: MatrixReader, neighbors: Neighbors, k: int) -> None:
    """Raise WarpmillError if the `neighbors` from `matrix` have fewer than `k` columns."""
    neighbor_count = neighbors.indices.shape[1]
    if k > neighbor_count:
        raise WarpmillError(
            f"{matrix.location}: k ({k}) exceeds the {format_count(neighbor_count, 'neighbour')} stored per "
            "record, excluding the record itself"
        )
