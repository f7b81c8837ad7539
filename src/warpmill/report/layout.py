"""Compute the structure of dendrograms and the vertex positions of pattern diagrams.

The inputs are small (hundreds of leaves, tens of vertices), so NumPy finishes in less time than importing SciPy takes.
"""

from functools import lru_cache

import numpy as np

_MAJORIZATION_ITERATION_COUNT = 150
_JITTER_AMPLITUDE = 0.05  # Maximum initial displacement of a vertex, in edge lengths.
_JITTER_FREQUENCIES = (1.0, 2.4)  # One frequency per axis. Distinct values make the displacements non-collinear.
_MIN_VERTEX_DISTANCE = 1e-9


def compute_linkage(distances: np.ndarray, linkage: str = "complete") -> tuple[np.ndarray, np.ndarray]:
    """Cluster the rows of the finite, symmetric matrix `distances` by `linkage`, and return the merges and leaf order.

    Row `i` of the merges is (left node, right node, distance) and defines node `len(distances) + i`, as in SciPy.
    """
    leaf_count = len(distances)
    distances = distances.astype(np.float64)
    np.fill_diagonal(distances, np.inf)
    node_by_row = list(range(leaf_count))
    leaves_by_node = {leaf: [leaf] for leaf in range(leaf_count)}
    sizes = np.ones(leaf_count)
    merges = np.empty((leaf_count - 1, 3))
    for merge_index in range(leaf_count - 1):
        i, j = divmod(int(distances.argmin()), leaf_count)
        left_node, right_node = sorted((node_by_row[i], node_by_row[j]))
        merges[merge_index] = (left_node, right_node, distances[i, j])
        # Row i now represents the merged cluster, and row j is excluded from later searches.
        distances[i, :] = distances[:, i] = _compute_merged_distances(distances, sizes, i, j, linkage)
        distances[j, :] = distances[:, j] = distances[i, i] = np.inf
        sizes[i] += sizes[j]
        node_by_row[i] = leaf_count + merge_index
        leaves_by_node[node_by_row[i]] = leaves_by_node.pop(left_node) + leaves_by_node.pop(right_node)
    (leaf_order,) = leaves_by_node.values()
    return merges, np.array(leaf_order)


def _compute_merged_distances(distances: np.ndarray, sizes: np.ndarray, i: int, j: int, linkage: str) -> np.ndarray:
    """Return the `distances` to the union of the clusters `i` and `j` of `sizes` (Lance and Williams)."""
    if linkage == "complete":
        return np.maximum(distances[i], distances[j])
    if linkage == "single":
        return np.minimum(distances[i], distances[j])
    if linkage == "average":
        return (sizes[i] * distances[i] + sizes[j] * distances[j]) / (sizes[i] + sizes[j])
    squares = (sizes + sizes[i]) * distances[i] ** 2 + (sizes + sizes[j]) * distances[j] ** 2
    return np.sqrt((squares - sizes * distances[i, j] ** 2) / (sizes + sizes[i] + sizes[j]))


@lru_cache(maxsize=256)  # Many patterns differ only in their labels.
def compute_vertex_positions(vertex_count: int, edges: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Return read-only (x, y) positions of the `vertex_count` vertices of the connected graph `edges`.

    The positions are centred on the origin, in units of one edge length. Stress majorisation makes the distance between
    two vertices approximate their shortest path length.
    """
    path_lengths = _compute_path_lengths(vertex_count, edges)
    weights = np.divide(1, path_lengths**2, out=np.zeros_like(path_lengths), where=path_lengths > 0)[..., None]
    # Symmetric vertices have equal initial positions, which the iteration alone would never separate.
    jitter = _JITTER_AMPLITUDE * np.sin(np.outer(range(vertex_count), _JITTER_FREQUENCIES))
    positions = _compute_classical_scaling(path_lengths) + jitter
    for _ in range(_MAJORIZATION_ITERATION_COUNT):
        differences = positions[:, None] - positions
        distances = np.linalg.norm(differences, axis=2, keepdims=True).clip(_MIN_VERTEX_DISTANCE)
        targets = positions + path_lengths[..., None] * differences / distances
        mean_targets = (weights * targets).sum(axis=1) / weights.sum(axis=1)
        positions = (positions + mean_targets) / 2
    positions -= (positions.min(axis=0) + positions.max(axis=0)) / 2
    positions.flags.writeable = False
    return positions


def _compute_path_lengths(vertex_count: int, edges: tuple[tuple[int, int], ...]) -> np.ndarray:
    """Return the all-pairs shortest path lengths of the graph of `vertex_count` and `edges`, by Floyd-Warshall."""
    path_lengths = np.full((vertex_count, vertex_count), np.inf)
    for i, j in edges:
        path_lengths[i, j] = path_lengths[j, i] = 1
    np.fill_diagonal(path_lengths, 0)
    for k in range(vertex_count):
        path_lengths = np.minimum(path_lengths, path_lengths[:, k, None] + path_lengths[k])
    return path_lengths


def _compute_classical_scaling(distances: np.ndarray) -> np.ndarray:
    """Return two-dimensional positions that approximate `distances`, by classical multidimensional scaling."""
    squares = distances**2
    gram_matrix = (squares.mean(axis=0) + squares.mean(axis=1)[:, None] - squares.mean() - squares) / 2
    eigenvalues, eigenvectors = np.linalg.eigh(gram_matrix)
    largest_indices = [-1, -2]
    return eigenvectors[:, largest_indices] * np.sqrt(eigenvalues[largest_indices].clip(0))
