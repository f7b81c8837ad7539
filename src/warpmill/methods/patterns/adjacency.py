"""Compiled queries on the adjacency lists of a `GraphIndex` in host memory. Vertices are identified by rank."""

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.methods.patterns.graph_index import GraphIndex

_LINEAR_SCAN_LENGTH = 8  # A range of at most this many keys is scanned instead of bisected.


@compile_inline
def get_degree(edge_offsets: np.ndarray, vertex: int) -> int:
    """Return the degree of the data vertex with the rank `vertex`."""
    return edge_offsets[vertex + 1] - edge_offsets[vertex]


@compile_inline
def has_edge(graph_index: GraphIndex, u: int, edge_label: int, v: int) -> bool:
    """Return whether the data graph has an edge with `edge_label` between the ranks `u` and `v`."""
    edge_key = compute_base_key(graph_index, u, edge_label) + v
    return graph_index.edge_keys[find_edge_key(graph_index, u, edge_key)] == edge_key


@compile_inline
def compute_base_key(graph_index: GraphIndex, vertex: int, edge_label: int) -> int:
    """Return the key of an edge with `edge_label` from `vertex` to rank 0."""
    vertex_count = len(graph_index.edge_offsets) - 1
    return (vertex * graph_index.edge_label_count + edge_label) * vertex_count


@compile_inline
def find_edge_key(graph_index: GraphIndex, vertex: int, edge_key: int) -> int:
    """Return the index of the first key that is at least `edge_key`, searching the adjacency list of `vertex`."""
    start = np.int64(graph_index.edge_offsets[vertex])
    stop = np.int64(graph_index.edge_offsets[vertex + 1])
    return find_lower_bound(graph_index.edge_keys, start, stop, edge_key)


@compile_inline
def find_lower_bound(keys: np.ndarray, low: int, high: int, key: int) -> int:
    """Return the first index in [`low`, `high`] at which the sorted `keys` are at least `key`. One must exist."""
    while high - low > _LINEAR_SCAN_LENGTH:
        middle = (low + high) >> 1
        if keys[middle] < key:
            low = middle + 1
        else:
            high = middle
    while keys[low] < key:
        low += 1
    return low
