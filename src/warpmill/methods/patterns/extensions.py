"""List the rightmost extensions of a DFS code: the edges that can follow it in a minimum code.

As in gSpan, an extension is either a backward edge from the rightmost vertex to the rightmost path, or a forward edge
from that path to a new vertex.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.methods.patterns.dfs_codes import (
    EDGE_LABEL,
    FROM_LABEL,
    FROM_VERTEX,
    INCOMING,
    NO_EDGE,
    TO_LABEL,
    TO_VERTEX,
    PatternGraph,
    split_pair_label,
)
from warpmill.methods.patterns.graph_index import TYPE_EDGE_LABEL, TYPE_FROM_LABEL, TYPE_TO_LABEL, RankedGraph


class EdgeTypes(NamedTuple):
    """The frequent one-edge patterns in both directions, by which a pattern can be extended."""

    labels: np.ndarray  # (type, column), sorted; the columns are TYPE_FROM_LABEL, TYPE_EDGE_LABEL and TYPE_TO_LABEL
    offsets: np.ndarray  # the types that start at vertex label l are the rows from offsets[l] to offsets[l + 1]


def collect_edge_types(single_edge_codes: np.ndarray, graph: RankedGraph) -> EdgeTypes:
    """Return the edge types of `single_edge_codes`, the codes of the first level of `graph`."""
    forward_labels = single_edge_codes[:, 0, FROM_LABEL:]
    reverse_labels = forward_labels[:, ::-1].copy()
    reverse_labels[:, TYPE_EDGE_LABEL] ^= INCOMING * graph.is_directed
    labels = np.ascontiguousarray(np.unique(np.concatenate([forward_labels, reverse_labels]), axis=0))
    return EdgeTypes(labels, np.searchsorted(labels[:, TYPE_FROM_LABEL], np.arange(len(graph.label_offsets))))


def compute_extension_bounds(codes: np.ndarray, edge_types: EdgeTypes) -> np.ndarray:
    """Return an upper bound on the number of rightmost extensions of each of `codes`."""
    type_counts = np.diff(edge_types.offsets)
    target_type_counts = type_counts[codes[:, :, TO_LABEL]]
    forward_bounds = type_counts[codes[:, 0, FROM_LABEL]] + target_type_counts.sum(axis=1)
    backward_bounds = codes.shape[1] * target_type_counts.max(axis=1)
    return forward_bounds + backward_bounds


@compile_inline
def list_extensions(
    pattern: PatternGraph,
    vertex_count: int,
    code: np.ndarray,
    edge_types: EdgeTypes,
    max_vertices: int,
    reversed_path: np.ndarray,
    extensions: np.ndarray,
) -> int:
    """Write the rightmost extensions of `code`, loaded in `pattern`, to `extensions`, and return their count.

    Extensions whose code is trivially non-minimum are omitted. `reversed_path` is a scratch buffer.
    """
    vertex_labels = pattern.vertex_labels
    depth = _trace_rightmost_path(code, vertex_count, reversed_path)
    first_edge_labels = (code[0, FROM_LABEL], code[0, EDGE_LABEL], code[0, TO_LABEL])
    forward_source_count = depth + 1 if vertex_count < max_vertices else 0
    extension_count = 0
    # A negative position is a backward edge to reversed_path[-position], and any other is a forward edge from
    # reversed_path[position]. This enumerates the extensions in DFS lexicographic order.
    for position in range(-depth, forward_source_count):
        occupied_label = NO_EDGE  # The label of an edge to which the extension would be parallel.
        if position < 0:
            from_vertex = reversed_path[0]
            to_vertex = reversed_path[-position]
            if (pattern.neighbor_masks[from_vertex] >> to_vertex) & 1:
                pair_label = pattern.edge_labels[from_vertex, to_vertex]
                occupied_label, second_label = split_pair_label(pair_label, pattern.is_directed)
                if not pattern.is_directed or second_label != NO_EDGE:
                    continue
            # Consecutive backward edges must have ascending targets, except after one that reverses a forward edge.
            if to_vertex < code[-1, TO_VERTEX] < reversed_path[1]:
                continue
        else:
            from_vertex = reversed_path[position]
            to_vertex = vertex_count
        from_label = vertex_labels[from_vertex]
        for edge_type in range(edge_types.offsets[from_label], edge_types.offsets[from_label + 1]):
            edge_label = edge_types.labels[edge_type, TYPE_EDGE_LABEL]
            to_label = np.int64(edge_types.labels[edge_type, TYPE_TO_LABEL])
            if position < 0 and to_label != vertex_labels[to_vertex]:
                continue
            # A minimum code starts with the smallest edge of its pattern.
            if pattern.is_directed:
                is_duplicate = occupied_label != NO_EDGE and not (occupied_label ^ edge_label) & INCOMING
                if is_duplicate or to_label < code[0, FROM_LABEL]:
                    continue
            elif (min(from_label, to_label), edge_label, max(from_label, to_label)) < first_edge_labels:
                continue
            elif position > 0:
                # A minimum code lists the forward edges of a vertex in ascending order.
                sibling = reversed_path[position - 1]
                if (edge_label, to_label) < (pattern.edge_labels[from_vertex, sibling], vertex_labels[sibling]):
                    continue
            extensions[extension_count, FROM_VERTEX] = from_vertex
            extensions[extension_count, TO_VERTEX] = to_vertex
            extensions[extension_count, FROM_LABEL] = from_label
            extensions[extension_count, EDGE_LABEL] = edge_label
            extensions[extension_count, TO_LABEL] = to_label
            extension_count += 1
    return extension_count


@compile_inline
def _trace_rightmost_path(code: np.ndarray, vertex_count: int, reversed_path: np.ndarray) -> int:
    """Write the rightmost path of `code` to `reversed_path`, ending with vertex 0, and return its edge count."""
    depth = 0
    reversed_path[0] = vertex_count - 1
    for row in range(len(code) - 1, -1, -1):
        is_forward = code[row, FROM_VERTEX] < code[row, TO_VERTEX]
        if is_forward and code[row, TO_VERTEX] == reversed_path[depth]:
            depth += 1
            reversed_path[depth] = code[row, FROM_VERTEX]
    return depth
