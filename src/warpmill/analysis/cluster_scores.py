"""The mean silhouette (Rousseeuw 1987) and the adjusted Rand index (Hubert and Arabie 1985) of a partition.

A partition is an array with the cluster number of each record. The numbers are consecutive, and start at 1.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from warpmill.analysis.distances import DistanceMatrix
from warpmill.core.arrays import compute_offsets

# The key `clusters` and, where they are defined, `silhouette` and `adjusted_rand_index`.
type ClusterScores = dict[str, int | float]

# The index of a partition, some records, and the sum of the distances from each of them to each cluster.
type _ClusterSums = tuple[int, slice, np.ndarray]

_DECIMAL_PLACES = 6
_MAX_ACCUMULATED_CLUSTER_COUNT = 128  # In all partitions together.


def create_cluster_scores(
    partition: np.ndarray, class_labels: Sequence[str] | None, silhouette: float | None = None
) -> ClusterScores:
    """Return the scores of `partition`, given its mean `silhouette` and the `class_labels` of the records."""
    scores: ClusterScores = {"clusters": int(partition.max())}
    if silhouette is not None and scores["clusters"] > 1:
        scores["silhouette"] = round(silhouette, _DECIMAL_PLACES)
    if class_labels is not None and any(class_labels):
        scores["adjusted_rand_index"] = round(_compute_adjusted_rand_index(partition, class_labels), _DECIMAL_PLACES)
    return scores


def compute_silhouettes(distances: DistanceMatrix, partitions: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean silhouette of each of `partitions`, and each record's sum of `distances` within its cluster.

    The matrix is read once. A record that is alone in its cluster has the silhouette 0.
    """
    silhouettes = np.zeros((len(partitions), len(distances.ids)))
    distance_sums = np.empty_like(silhouettes)
    cluster_sizes = [np.bincount(partition)[1:] for partition in partitions]
    has_few_clusters = sum(map(len, cluster_sizes)) <= _MAX_ACCUMULATED_CLUSTER_COUNT
    iter_sums = _iter_column_sums if has_few_clusters else _iter_row_sums
    for index, rows, sums in iter_sums(distances, partitions):
        clusters = partitions[index][rows] - 1
        distance_sums[index, rows] = sums[np.arange(len(sums)), clusters]
        if len(cluster_sizes[index]) > 1:
            silhouettes[index, rows] = _compute_record_silhouettes(sums, clusters, cluster_sizes[index])
    return silhouettes.mean(axis=1), distance_sums


def _iter_row_sums(distances: DistanceMatrix, partitions: Sequence[np.ndarray]) -> Iterator[_ClusterSums]:
    """Yield the sums of `distances` to the clusters of each of `partitions`, one band of records at a time."""
    orders = [partition.argsort(kind="stable") for partition in partitions]
    for rows, band in _iter_bands_without_diagonal(distances):
        for index, (partition, order) in enumerate(zip(partitions, orders, strict=True)):
            starts = compute_offsets(np.bincount(partition)[1:])[:-1]
            yield index, rows, np.add.reduceat(band.take(order, axis=1), starts, axis=1, dtype=float)


def _iter_column_sums(distances: DistanceMatrix, partitions: Sequence[np.ndarray]) -> Iterator[_ClusterSums]:
    """Yield the sums of `_iter_row_sums` for all records at once, by adding the rows of the symmetric `distances`.

    This is three times as fast, but stores a row for each cluster of `partitions`.
    """
    partition_sums = [np.zeros((partition.max(), len(partition))) for partition in partitions]
    for rows, band in _iter_bands_without_diagonal(distances):
        for partition, sums in zip(partitions, partition_sums, strict=True):
            for cluster_number in np.unique(partition[rows]):
                sums[cluster_number - 1] += band[partition[rows] == cluster_number].sum(axis=0, dtype=float)
    for index, sums in enumerate(partition_sums):
        yield index, slice(None), sums.T


def _iter_bands_without_diagonal(distances: DistanceMatrix) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the rows and the values of each band of `distances`, with zeros on the diagonal."""
    for start, band in distances.iter_row_bands():
        if band[:, start:].diagonal().any():
            band = band.copy()
            np.fill_diagonal(band[:, start:], 0)
        yield slice(start, start + len(band)), band


def _compute_record_silhouettes(sums: np.ndarray, clusters: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Return the silhouettes of records in `clusters`, from their distance `sums` to each cluster of `sizes`."""
    rows = np.arange(len(clusters))
    other_member_counts = sizes[clusters] - 1
    intra_cluster_means = sums[rows, clusters] / np.maximum(other_member_counts, 1)
    means = sums / sizes
    means[rows, clusters] = np.inf
    nearest_cluster_means = means.min(axis=1)
    scales = np.maximum(intra_cluster_means, nearest_cluster_means)
    is_defined = (other_member_counts > 0) & (scales > 0)
    return np.divide(nearest_cluster_means - intra_cluster_means, scales, out=np.zeros(len(rows)), where=is_defined)


def _compute_adjusted_rand_index(partition: np.ndarray, class_labels: Sequence[str]) -> float:
    """Return the adjusted Rand index of `partition` and `class_labels`, excluding the records with an empty label."""
    codes_by_label = {label: code for code, label in enumerate(dict.fromkeys(class_labels))}
    classes = np.array([codes_by_label[label] for label in class_labels if label], np.int64)
    clusters = partition[[bool(label) for label in class_labels]].astype(np.int64)
    pair_count = len(classes) * (len(classes) - 1) // 2
    class_pair_count = _count_equal_pairs(classes)
    cluster_pair_count = _count_equal_pairs(clusters)
    shared_pair_count = _count_equal_pairs(clusters * len(codes_by_label) + classes)
    chance_term = 2 * class_pair_count * cluster_pair_count
    denominator = (class_pair_count + cluster_pair_count) * pair_count - chance_term
    return (2 * shared_pair_count * pair_count - chance_term) / denominator if denominator else 1.0


def _count_equal_pairs(codes: np.ndarray) -> int:
    """Count the unordered pairs of equal `codes`."""
    _, counts = np.unique(codes, return_counts=True)
    return int((counts * (counts - 1) // 2).sum())
