"""Single-linkage clustering of a store that contains only the pairs within a threshold."""

import logging

import numpy as np
from scipy import sparse

from warpmill.analysis.cluster_options import ClusterOptions
from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.matrix_checks import resolve_stored_threshold
from warpmill.storage.matrix_reader import MatrixReader

log = logging.getLogger(__name__)


def cluster_pairs(distances: DistanceMatrix, store: MatrixReader, options: ClusterOptions) -> np.ndarray:
    """Cluster the pairs of `store` by single linkage with `options`, and return an integer label per record."""
    record_count = len(distances.ids)
    stored_threshold = resolve_stored_threshold(store.options)
    log.warning(
        "%s contains only the pairs within threshold %s; using single-linkage clustering",
        distances.source,
        stored_threshold,
    )
    edges, edge_distances = _build_spanning_forest(distances, store)
    if options.clusters is None:
        edges = edges[edge_distances <= distances.resolve_max_distance(options.threshold, options.min_identity)]
    else:
        (cluster_count,) = options.cluster_counts
        component_count = record_count - len(edges)
        if cluster_count < component_count:
            raise distances.create_error(
                f"requires clusters to be at least {component_count:,}, the number of connected components at the "
                f"store's threshold of {stored_threshold} (got {cluster_count:,})"
            )
        edges = edges[: record_count - cluster_count]
    graph = sparse.csr_matrix((np.ones(len(edges)), tuple(edges.T)), (record_count, record_count))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    return labels


def sum_cluster_pairs(
    distances: DistanceMatrix, store: MatrixReader, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each record's distance sum and pair count over the pairs of `store` with equal `labels`."""
    record_count = len(labels)
    distance_sums = np.zeros(record_count)
    pair_counts = np.zeros(record_count)
    for batch in store.iter_pairs():
        is_same_cluster = labels[batch["query"]] == labels[batch["reference"]]
        pair_distances = distances.convert_to_distances(batch[store.measure][is_same_cluster])
        for role in ("query", "reference"):
            records = batch[role][is_same_cluster]
            distance_sums += np.bincount(records, pair_distances, record_count)
            pair_counts += np.bincount(records, minlength=record_count)
    return distance_sums, pair_counts


def _build_spanning_forest(distances: DistanceMatrix, store: MatrixReader) -> tuple[np.ndarray, np.ndarray]:
    """Return the edges and edge distances of a minimum spanning forest of `store`, sorted by distance.

    Only the forest is retained between batches, so the memory does not grow with the number of pairs.
    """
    record_count = len(distances.ids)
    edges = np.empty((0, 2), np.int64)
    edge_distances = np.empty(0)
    for batch in store.iter_pairs():
        edges = np.vstack([edges, np.stack([batch["query"], batch["reference"]], axis=1)])
        edge_distances = np.append(edge_distances, distances.convert_to_distances(batch[store.measure]))
        order = np.argsort(edge_distances, kind="stable")
        # The weights are ranks from 1, because SciPy treats a weight of 0 as a missing edge.
        ranks = np.arange(1.0, len(order) + 1)
        graph = sparse.csr_matrix((ranks, tuple(edges[order].T)), (record_count, record_count))
        forest_ranks = np.sort(sparse.csgraph.minimum_spanning_tree(graph).data).astype(int)
        forest_indices = order[forest_ranks - 1]
        edges = edges[forest_indices]
        edge_distances = edge_distances[forest_indices]
    return edges, edge_distances
