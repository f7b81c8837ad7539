"""Agglomerative clustering of a full distance matrix."""

import numpy as np

from warpmill.analysis.cluster_options import LinkageMethod
from warpmill.analysis.distances import DistanceMatrix

# SciPy's linkage holds the GIL, which delays signal handling by about 0.2 s at MAX_SCIPY_RECORD_COUNT records.
MAX_SCIPY_RECORD_COUNT = 2500


def compute_linkage(
    distances: DistanceMatrix, method: LinkageMethod, max_scipy_record_count: int = MAX_SCIPY_RECORD_COUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster `distances` by the linkage `method`, and return the child nodes and heights of the merges.

    The merges are sorted by height. With n records, record i is node i, and merge i creates node n + i. SciPy is used
    up to `max_scipy_record_count` records.
    """
    record_count = len(distances.ids)
    if record_count == 1:
        return np.empty((0, 2), np.int64), np.empty(0)
    condensed = distances.read_condensed()
    if record_count > max_scipy_record_count:
        from warpmill.analysis.stepwise_linkage import compute_stepwise_linkage

        return compute_stepwise_linkage(condensed, record_count, method)
    from scipy.cluster import hierarchy

    merges = hierarchy.linkage(condensed, method)
    return merges[:, :2].astype(np.int64), merges[:, 2]


def cut_dendrogram(children: np.ndarray, merge_count: int) -> np.ndarray:
    """Return the root node of each record after the first `merge_count` merges of `children`."""
    record_count = len(children) + 1
    roots = np.arange(record_count + merge_count)
    roots[children[:merge_count]] = np.arange(record_count, len(roots))[:, None]
    # Pointer jumping halves the depth of the forest in each iteration.
    for _ in range(merge_count.bit_length()):
        roots = roots[roots]
    return roots[:record_count]
