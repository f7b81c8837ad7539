"""The layout of the data graph for the embedding search, on either device.

A collection is treated as one disconnected graph. Its vertices are renumbered by rank: they are sorted by label and
then by graph, so the vertices with a given label are a range of ranks, and so are those with a given label and graph.

The adjacency lists are in compressed sparse row (CSR) form, with one sorted int64 key for each end of an edge.
The neighbours of a vertex over a given edge label and with a given vertex label are therefore consecutive keys, which
one binary search locates. In a directed graph, the edge labels include the direction, as in `dfs_codes`.
"""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs
from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.methods.patterns.dfs_codes import INCOMING, MAX_DIRECTED_LABEL_COUNT

# The columns of an array of edge types. An edge type is a one-edge pattern.
TYPE_FROM_LABEL = 0
TYPE_EDGE_LABEL = 1
TYPE_TO_LABEL = 2

_SENTINEL_KEY = np.iinfo(np.int64).max  # Terminates each array of keys, so that a scan needs no bounds check.
_MAX_INFREQUENT_FRACTION = 0.1  # Up to this fraction of the edges, dropping them costs more time than it saves.
_EDGE_COUNT_LIMIT = 2**30  # `edge_offsets` is int32, and counts each edge in both directions.


class GraphIndex(NamedTuple):
    """The arrays that the search reads, in the memory of its device. Vertices are identified by rank."""

    # (u * edge_label_count + edge label) * vertex count + v for both directions of each edge, sorted, then a sentinel.
    edge_keys: DeviceArray
    # The keys of vertex u are those from edge_offsets[u] to edge_offsets[u + 1].
    edge_offsets: DeviceArray
    # label * graph count + graph for each vertex, which is sorted, then a sentinel.
    vertex_keys: DeviceArray
    # The class of each graph.
    graph_classes: DeviceArray
    edge_label_count: int
    # The XOR of the labels that an edge has at its two ends: INCOMING in a directed graph, or else 0.
    reverse_mask: int


class RankedGraph(NamedTuple):
    """The host arrays from which each worker builds its `GraphIndex`. They are cheap to compute and to pickle."""

    vertex_by_rank: np.ndarray  # the index in the input of the vertex with each rank
    label_offsets: np.ndarray  # the vertices with label l have the ranks from label_offsets[l] to label_offsets[l + 1]
    vertex_keys: np.ndarray  # as in GraphIndex
    graph_classes: np.ndarray  # as in GraphIndex
    edges: np.ndarray  # (edge, endpoint): vertex indices of the input; includes the edges of `edge_types`
    edge_labels: np.ndarray  # (edge,)
    edge_label_count: int
    edge_types: np.ndarray  # (type, column): the types that can reach min_support, the lower vertex label first
    is_directed: bool

    def build_index(self, xp: ModuleType) -> GraphIndex:
        """Build the adjacency lists with the array module `xp`, which is NumPy or CuPy."""
        vertex_count = len(self.vertex_by_rank)
        rank_by_vertex = np.empty(vertex_count, np.int64)
        rank_by_vertex[self.vertex_by_rank] = np.arange(vertex_count)
        u, v = xp.asarray(rank_by_vertex).take(xp.asarray(self.edges)).T
        reverse_mask = INCOMING * self.is_directed
        label_terms = xp.asarray(self.edge_labels).astype(np.int64) * vertex_count
        vertex_stride = self.edge_label_count * vertex_count
        forward_keys = u * vertex_stride + label_terms + v
        reverse_keys = v * vertex_stride + label_terms + u + reverse_mask * vertex_count
        edge_keys = xp.concatenate([forward_keys, reverse_keys, xp.asarray([_SENTINEL_KEY])])
        edge_keys.sort()
        return GraphIndex(
            edge_keys=edge_keys,
            edge_offsets=xp.searchsorted(edge_keys, xp.arange(vertex_count + 1) * vertex_stride).astype(np.int32),
            vertex_keys=xp.asarray(self.vertex_keys),
            graph_classes=xp.asarray(self.graph_classes),
            edge_label_count=self.edge_label_count,
            reverse_mask=reverse_mask,
        )


def rank_graph(graphs: Graphs, graph_classes: np.ndarray, min_support: int, hub_degree: int) -> RankedGraph:
    """Rank the vertices of `graphs`, and drop the edges whose type cannot reach `min_support`.

    Among the vertices with the same label and graph, those with more than `hub_degree` neighbours rank last. The search
    tries vertices in order of rank, so it expands such a hub only if no other vertex yields an embedding.
    """
    edge_label_count = count_edge_labels(graphs)
    _check_key_range(graphs, edge_label_count)
    type_keys, degrees = _scan_edges(graphs, edge_label_count)
    edges, edge_labels, edge_types = _drop_infrequent_edges(graphs, type_keys, edge_label_count, min_support)

    vertex_labels, label_names = graphs.vertex_labels
    vertex_by_rank = np.argsort(vertex_labels.astype(np.min_scalar_type(len(label_names))), kind="stable")
    vertex_keys = (vertex_labels.astype(np.int64) * len(graphs) + graphs.get_graph_indices())[vertex_by_rank]
    hub_mask = degrees > hub_degree
    if hub_mask.any():
        vertex_by_rank = vertex_by_rank[np.lexsort((hub_mask[vertex_by_rank], vertex_keys))]
    return RankedGraph(
        vertex_by_rank=vertex_by_rank,
        label_offsets=compute_offsets(np.bincount(vertex_labels, minlength=len(label_names))),
        vertex_keys=np.append(vertex_keys, _SENTINEL_KEY),
        graph_classes=graph_classes,
        edges=edges,
        edge_labels=edge_labels,
        edge_label_count=edge_label_count,
        edge_types=edge_types,
        is_directed=graphs.directed,
    )


def count_edge_labels(graphs: Graphs) -> int:
    """Return the number of edge labels in the keys of `graphs`. Reject too many labels in a directed graph."""
    label_count = len(graphs.edge_labels.names) if graphs.edge_labels else 1
    if graphs.directed and label_count > MAX_DIRECTED_LABEL_COUNT:
        raise WarpmillError(
            f"{graphs.source}: a directed graph can have at most {MAX_DIRECTED_LABEL_COUNT:,} edge labels "
            f"(got {label_count:,}); set edge_labels to false"
        )
    return 2 * label_count if graphs.directed else label_count


def _check_key_range(graphs: Graphs, edge_label_count: int) -> None:
    """Reject `graphs` if the edge keys or their offsets would overflow."""
    vertex_count = len(graphs.vertex_ids)
    edge_count = len(graphs.edges)
    if edge_label_count * vertex_count**2 >= _SENTINEL_KEY or edge_count >= _EDGE_COUNT_LIMIT:
        raise WarpmillError(
            f"{graphs.source}: the edge count must be below 2^30, and vertices² x edge labels below 2^63 "
            f"(got {edge_count:,} edges, {vertex_count:,} vertices and {edge_label_count:,} edge labels)"
        )


def _scan_edges(graphs: Graphs, edge_label_count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the type of each edge of `graphs` as a flat index, given `edge_label_count`, and each vertex's degree."""
    vertex_labels, label_names = graphs.vertex_labels
    type_keys = np.empty(len(graphs.edges), np.int64)
    degrees = np.zeros(len(vertex_labels), np.int32)
    edge_labels = graphs.edge_labels.codes if graphs.edge_labels else np.empty(0, np.int32)
    arrays = (np.require(array, np.int32, ["C", "W"]) for array in (graphs.edges, edge_labels, vertex_labels))
    _classify_edges(*arrays, len(label_names), edge_label_count, graphs.directed, type_keys, degrees)
    return type_keys, degrees


@compile_kernel
def _classify_edges(
    edges: np.ndarray,
    edge_labels: np.ndarray,
    vertex_labels: np.ndarray,
    vertex_label_count: int,
    edge_label_count: int,
    is_directed: bool,
    type_keys: np.ndarray,
    degrees: np.ndarray,
) -> None:
    """Write the type of each of `edges` to `type_keys`, and count it in `degrees`. `edge_labels` may be empty."""
    for edge in range(len(edges)):
        u = np.uint32(edges[edge, 0])
        v = np.uint32(edges[edge, 1])
        degrees[u] += 1
        degrees[v] += 1
        edge_label = edge_labels[edge] if len(edge_labels) else 0
        if is_directed:
            edge_label = 2 * edge_label + INCOMING * (vertex_labels[u] > vertex_labels[v])
        from_label = min(vertex_labels[u], vertex_labels[v])
        to_label = max(vertex_labels[u], vertex_labels[v])
        type_keys[edge] = (from_label * edge_label_count + edge_label) * vertex_label_count + to_label


def _drop_infrequent_edges(
    graphs: Graphs, type_keys: np.ndarray, edge_label_count: int, min_support: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the edges of `graphs` whose type in `type_keys` can reach `min_support`, their labels, and those types.

    If the other edges are few, they are retained; no search follows them.
    """
    edges = graphs.edges
    edge_labels = graphs.edge_labels.codes if graphs.edge_labels else np.zeros(len(edges), np.int32)
    if graphs.directed:
        edge_labels = 2 * edge_labels
    vertex_label_count = len(graphs.vertex_labels.names)
    type_shape = (vertex_label_count, edge_label_count, vertex_label_count)
    distinct_keys, edge_counts = _count_keys(type_keys, math.prod(type_shape))
    edge_types = np.stack(np.unravel_index(distinct_keys, type_shape), axis=1).astype(np.int32)
    # If the vertex labels are equal, both endpoints of an undirected edge count towards the MNI support.
    symmetric_mask = (edge_types[:, TYPE_FROM_LABEL] == edge_types[:, TYPE_TO_LABEL]) & (not graphs.directed)
    keep_mask = np.where(symmetric_mask, 2 * edge_counts, edge_counts) >= min_support
    if edge_counts[~keep_mask].sum() <= _MAX_INFREQUENT_FRACTION * len(edges):
        return edges, edge_labels, edge_types[keep_mask]
    retained_indices = np.flatnonzero(_mask_keys(type_keys, distinct_keys[keep_mask], math.prod(type_shape)))
    return edges.take(retained_indices, axis=0), edge_labels[retained_indices], edge_types[keep_mask]


def _count_keys(keys: np.ndarray, key_limit: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct `keys`, which are in [0, `key_limit`), and their counts. A small range needs no sort."""
    if key_limit > len(keys):
        return np.unique(keys, return_counts=True)
    counts = np.bincount(keys)
    distinct_keys = np.flatnonzero(counts)
    return distinct_keys, counts[distinct_keys]


def _mask_keys(keys: np.ndarray, selected_keys: np.ndarray, key_limit: int) -> np.ndarray:
    """Return `np.isin(keys, selected_keys)` for keys in [0, `key_limit`). A small range needs only one lookup."""
    if key_limit > len(keys):
        return np.isin(keys, selected_keys)
    is_selected = np.zeros(key_limit, bool)
    is_selected[selected_keys] = True
    return is_selected.take(keys)
