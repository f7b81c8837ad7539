"""Interruptible agglomerative clustering, in place on a condensed distance matrix.

The algorithms are those of Müllner (2011): a minimum spanning tree for single linkage, and a nearest-neighbour chain
for the others. Ties are broken as in SciPy, so the result does not depend on which implementation runs.
"""

import numba
import numpy as np

from warpmill.analysis.cluster_options import LinkageMethod
from warpmill.analysis.distances import STEP_ENTRY_COUNT
from warpmill.core.jit import compile_cached

_COMPLETE, _AVERAGE, _WARD = range(3)
_METHOD_CODES = {"complete": _COMPLETE, "average": _AVERAGE, "ward": _WARD}


def compute_stepwise_linkage(
    condensed_matrix: np.ndarray, record_count: int, method: LinkageMethod, step_entry_count: int = STEP_ENTRY_COUNT
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster `condensed_matrix` in place by `method`, and return the merges in the format of `compute_linkage`."""
    records = np.arange(record_count)
    # The distance between records i < j is condensed_matrix[row_offsets[i] + j].
    row_offsets = records * (2 * record_count - records - 3) // 2 - 1
    pairs = np.empty((record_count - 1, 2), np.int64)
    heights = np.empty(record_count - 1)
    step_scan_count = max(step_entry_count // record_count, 1)
    if method == "single":
        unvisited_records = records[1:].copy()
        tree_distances = np.full(record_count - 1, np.inf)
        for start in range(0, len(pairs), step_scan_count):
            stop = min(start + step_scan_count, len(pairs))
            _grow_spanning_tree(
                condensed_matrix, row_offsets, unvisited_records, tree_distances, pairs, heights, start, stop
            )
    else:
        cluster_sizes = np.ones(record_count, np.int64)
        chain = np.empty(record_count, np.int64)
        progress = np.zeros(2, np.int64)
        while progress[0] < len(pairs):
            _follow_neighbor_chain(
                condensed_matrix,
                row_offsets,
                _METHOD_CODES[method],
                records,
                cluster_sizes,
                chain,
                pairs,
                heights,
                progress,
                step_scan_count,
            )
    order = np.argsort(heights, kind="stable")
    return _convert_pairs_to_nodes(pairs[order]), heights[order]


def _convert_pairs_to_nodes(pairs: np.ndarray) -> np.ndarray:
    """Convert the record `pairs` of the merges to pairs of dendrogram nodes, by union-find."""
    record_count = len(pairs) + 1
    parents = list(range(record_count + len(pairs)))

    def find_root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    children = []
    for new_node, pair in enumerate(pairs.tolist(), record_count):
        roots = sorted(map(find_root, pair))
        for root in roots:
            parents[root] = new_node
        children.append(roots)
    return np.array(children, np.int64)


@compile_cached(nogil=True)
def _grow_spanning_tree(
    condensed_matrix: np.ndarray,
    row_offsets: np.ndarray,
    unvisited_records: np.ndarray,
    tree_distances: np.ndarray,
    pairs: np.ndarray,
    heights: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Run iterations `start` to `stop` of Prim's algorithm, from record 0.

    `unvisited_records` lists the records outside the tree in ascending order, and `tree_distances` their distances to
    it. Pairing each new record with the previous one yields the same dendrogram as the spanning tree's edges.
    """
    for merge in range(start, stop):
        previous_record = pairs[merge - 1, 1] if merge else 0
        unvisited_count = len(pairs) - merge
        nearest_index = 0
        min_distance = np.inf
        for i in range(unvisited_count):
            distance = condensed_matrix[_get_entry_index(row_offsets, previous_record, unvisited_records[i])]
            distance = min(distance, tree_distances[i])
            tree_distances[i] = distance
            if distance < min_distance:
                min_distance = distance
                nearest_index = i
        pairs[merge, 0] = previous_record
        pairs[merge, 1] = unvisited_records[nearest_index]
        heights[merge] = min_distance
        for i in range(nearest_index, unvisited_count - 1):
            unvisited_records[i] = unvisited_records[i + 1]
            tree_distances[i] = tree_distances[i + 1]


@compile_cached(nogil=True)
def _follow_neighbor_chain(
    condensed_matrix: np.ndarray,
    row_offsets: np.ndarray,
    method_code: int,
    active_clusters: np.ndarray,
    cluster_sizes: np.ndarray,
    chain: np.ndarray,
    pairs: np.ndarray,
    heights: np.ndarray,
    progress: np.ndarray,
    scan_count: int,
) -> None:
    """Run up to `scan_count` nearest-neighbour searches, and merge each pair of mutual nearest neighbours.

    A cluster is identified by its highest record, and `active_clusters` is in ascending order. `progress` stores the
    merge count and the chain length between calls.
    """
    merge_count = progress[0]
    chain_length = progress[1]
    for _ in range(scan_count):
        active_count = len(active_clusters) - merge_count
        if active_count == 1:
            break
        if chain_length == 0:
            chain[0] = active_clusters[0]
            chain_length = 1
        last_cluster = chain[chain_length - 1]
        # Ties resolve to the predecessor, which prevents cycles in the chain.
        predecessor = chain[chain_length - 2] if chain_length > 1 else -1
        nearest_cluster = predecessor
        min_distance = np.inf
        if predecessor >= 0:
            min_distance = condensed_matrix[_get_entry_index(row_offsets, last_cluster, predecessor)]
        for i in range(active_count):
            cluster = active_clusters[i]
            if cluster != last_cluster:
                distance = condensed_matrix[_get_entry_index(row_offsets, last_cluster, cluster)]
                if distance < min_distance or nearest_cluster < 0:
                    min_distance = distance
                    nearest_cluster = cluster
        if nearest_cluster != predecessor:
            chain[chain_length] = nearest_cluster
            chain_length += 1
            continue
        removed_cluster = min(last_cluster, nearest_cluster)
        retained_cluster = max(last_cluster, nearest_cluster)
        pairs[merge_count, 0] = removed_cluster
        pairs[merge_count, 1] = retained_cluster
        heights[merge_count] = min_distance
        _merge_clusters(
            condensed_matrix,
            row_offsets,
            method_code,
            active_clusters[:active_count],
            cluster_sizes,
            removed_cluster,
            retained_cluster,
        )
        merge_count += 1
        chain_length -= 2
    progress[0] = merge_count
    progress[1] = chain_length


@compile_cached(nogil=True)
def _merge_clusters(
    condensed_matrix: np.ndarray,
    row_offsets: np.ndarray,
    method_code: int,
    active_clusters: np.ndarray,
    cluster_sizes: np.ndarray,
    removed_cluster: int,
    retained_cluster: int,
) -> None:
    """Merge `removed_cluster` into `retained_cluster`, and delete it from `active_clusters`.

    The distances in `condensed_matrix` are updated by the Lance-Williams formula of `method_code`.
    """
    removed_size = cluster_sizes[removed_cluster]
    retained_size = cluster_sizes[retained_cluster]
    merged_size = removed_size + retained_size
    height = condensed_matrix[_get_entry_index(row_offsets, removed_cluster, retained_cluster)]
    active_count = 0
    for i in range(len(active_clusters)):
        cluster = active_clusters[i]
        if cluster == removed_cluster:
            continue
        active_clusters[active_count] = cluster
        active_count += 1
        if cluster == retained_cluster:
            continue
        entry_index = _get_entry_index(row_offsets, cluster, retained_cluster)
        removed_distance = condensed_matrix[_get_entry_index(row_offsets, cluster, removed_cluster)]
        retained_distance = condensed_matrix[entry_index]
        if method_code == _COMPLETE:
            distance = max(removed_distance, retained_distance)
        elif method_code == _AVERAGE:
            distance = (removed_size * removed_distance + retained_size * retained_distance) / merged_size
        else:
            cluster_size = cluster_sizes[cluster]
            weight = 1.0 / (merged_size + cluster_size)
            distance = np.sqrt(
                (cluster_size + removed_size) * weight * removed_distance * removed_distance
                + (cluster_size + retained_size) * weight * retained_distance * retained_distance
                - cluster_size * weight * height * height
            )
        condensed_matrix[entry_index] = distance
    cluster_sizes[retained_cluster] = merged_size


@numba.njit(forceinline=True)
def _get_entry_index(row_offsets: np.ndarray, i: int, j: int) -> int:
    """Return the index of the distance between records `i` and `j` in the condensed matrix."""
    return row_offsets[min(i, j)] + max(i, j)
