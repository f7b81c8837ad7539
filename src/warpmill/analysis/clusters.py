"""Cluster the records of a distance matrix, and select a medoid in each cluster."""

import logging
from typing import NamedTuple

import numpy as np

from warpmill.analysis.abundances import sum_by_group
from warpmill.analysis.cluster_options import ClusterOptions
from warpmill.analysis.cluster_scores import ClusterScores, compute_silhouettes, create_cluster_scores
from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.linkage import compute_linkage, cut_dendrogram
from warpmill.core.errors import format_count

log = logging.getLogger(__name__)


class Clusters(NamedTuple):
    """The columns of the cluster table. Clusters are numbered from 1, in the order of their first members.

    Only greedy clusters have `size`, which is the total abundance of each record's cluster.
    """

    id: list[str]
    cluster: np.ndarray
    is_medoid: np.ndarray
    size: np.ndarray | None = None

    def get_columns(self) -> dict[str, list[str] | np.ndarray]:
        return {name: column for name, column in self._asdict().items() if column is not None}


class ClusteringResult(NamedTuple):
    """The selected clusters with their scores, and the scores of every candidate cluster count."""

    clusters: Clusters
    scores: ClusterScores
    candidate_scores: list[ClusterScores]


def compute_clusters(distances: DistanceMatrix, options: ClusterOptions) -> ClusteringResult:
    """Cluster the records of `distances` with the method and the stopping criterion of `options`.

    `options` must pass `check_matrix_options`, and their method must not be greedy. Of several cluster counts, the
    lowest one with the highest mean silhouette is selected.
    """
    record_count = len(distances.ids)
    max_cluster_count = max(options.cluster_counts, default=0)
    if max_cluster_count > record_count:
        raise distances.create_error(
            f"failed: clusters ({max_cluster_count:,}) exceeds the record count ({record_count:,})"
        )
    class_labels = distances.read_labels()
    if distances.store is not None and distances.store.layout == "pairs":
        from warpmill.analysis.pair_clusters import cluster_pairs, sum_cluster_pairs

        cluster_numbers = _renumber_clusters(cluster_pairs(distances, distances.store, options))
        distance_sums, pair_counts = sum_cluster_pairs(distances, distances.store, cluster_numbers)
        # The other distances are unknown, so the medoid has the most stored pairs, and then the lowest sum.
        medoid_keys = [distance_sums, -pair_counts]
        scores = create_cluster_scores(cluster_numbers, class_labels)
        candidate_scores = [scores]
    else:
        partitions = [_renumber_clusters(labels) for labels in _cluster_full_matrix(distances, options)]
        silhouettes, partition_distance_sums = compute_silhouettes(distances, partitions)
        candidate_scores = [
            create_cluster_scores(partition, class_labels, float(silhouette))
            for partition, silhouette in zip(partitions, silhouettes, strict=True)
        ]
        selected_index = int(silhouettes.argmax())
        cluster_numbers = partitions[selected_index]
        medoid_keys = [partition_distance_sums[selected_index]]
        scores = candidate_scores[selected_index]
    clusters = Clusters(distances.ids, cluster_numbers, _select_medoids(cluster_numbers, medoid_keys))
    return _log_result(ClusteringResult(clusters, scores, candidate_scores))


def create_greedy_result(
    ids: list[str], class_labels: list[str] | None, representatives: np.ndarray, abundances: np.ndarray | None
) -> ClusteringResult:
    """Return the clusters of the records `ids` with `class_labels` and `abundances`, from their `representatives`."""
    if abundances is None and ";size=" in ids[0]:
        log.warning("the abundances in ids such as %r are ignored, because dereplicate is not set", ids[0])
    cluster_numbers = _renumber_clusters(representatives)
    is_representative = representatives == np.arange(len(ids))
    clusters = Clusters(ids, cluster_numbers, is_representative, sum_by_group(abundances, cluster_numbers))
    scores = create_cluster_scores(cluster_numbers, class_labels)
    return _log_result(ClusteringResult(clusters, scores, [scores]))


def _log_result(result: ClusteringResult) -> ClusteringResult:
    """Log the scores and the cluster count of `result`, and return it."""
    for candidate in result.candidate_scores:
        if len(candidate) > 1:
            log.info("%s", ", ".join(f"{name} {value:g}" for name, value in candidate.items()))
    cluster_count = int(result.scores["clusters"])
    log.info("%s in %s", format_count(len(result.clusters.id), "record"), format_count(cluster_count, "cluster"))
    return result


def _cluster_full_matrix(distances: DistanceMatrix, options: ClusterOptions) -> list[np.ndarray]:
    """Cluster the full matrix `distances`, and return the integer labels of each candidate partition of `options`."""
    if options.resolve_method(distances.options) == "kmedoids":
        from warpmill.analysis.medoids import cluster_by_medoids

        matrix = distances.read_square(np.result_type(distances.dtype, np.float32))
        return [cluster_by_medoids(matrix, cluster_count) for cluster_count in options.cluster_counts]
    method = "complete" if options.linkage == "auto" else options.linkage
    if options.clusters is not None:
        children, _ = compute_linkage(distances, method)
        # Cut by merge count: with tied heights, a cut by height yields fewer than cluster_count clusters.
        record_count = len(distances.ids)
        return [cut_dendrogram(children, record_count - cluster_count) for cluster_count in options.cluster_counts]
    max_distance = distances.resolve_max_distance(options.threshold, options.min_identity)
    children, heights = compute_linkage(distances, method)
    return [cut_dendrogram(children, int(np.count_nonzero(heights <= max_distance)))]


def _renumber_clusters(labels: np.ndarray) -> np.ndarray:
    """Replace `labels` by numbers from 1, in the order of first occurrence."""
    _, first_indices, label_indices = np.unique(labels, return_index=True, return_inverse=True)
    ranks = first_indices.argsort().argsort()
    return ranks[label_indices] + 1


def _select_medoids(cluster_numbers: np.ndarray, sort_keys: list[np.ndarray]) -> np.ndarray:
    """Return a mask of the first record of each cluster in `cluster_numbers`, ordered by `sort_keys`.

    The last item of `sort_keys` is the primary key.
    """
    order = np.lexsort((*sort_keys, cluster_numbers))
    is_cluster_start = np.diff(cluster_numbers[order], prepend=0) > 0
    is_medoid = np.zeros(len(order), bool)
    is_medoid[order[is_cluster_start]] = True
    return is_medoid
