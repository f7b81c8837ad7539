"""The minimum DFS code of a pattern, which is its canonical form (gSpan; Yan and Han 2002).

A DFS code lists the edges of a connected graph in the order of a depth-first traversal, and numbers the vertices in
order of discovery. It is an int32 array with one row per edge and the columns `FROM_VERTEX` to `TO_LABEL`. A forward
edge (`FROM_VERTEX < TO_VERTEX`) discovers a vertex, and a backward edge closes a cycle. The rightmost vertex is the
last one discovered, and the rightmost path leads to it from vertex 0 along forward edges. Two patterns are isomorphic
if and only if their lexicographically smallest codes are equal.

`compute_minimum_code` builds that code greedily, one row at a time. It maintains every partial traversal that yields
the rows so far, finds the smallest edge by which any of them can continue, and drops those that cannot.

Two vertices are twins if they have the same label and, apart from each other, the same neighbours over the same edge
labels. Exchanging twins is an automorphism, so the traversals visit twins in ascending order only. A star with n
leaves then has one traversal instead of n!.

In a directed pattern, the label of a row is twice the edge's own label, plus `INCOMING` if the edge leads from
`TO_VERTEX` to `FROM_VERTEX`. A traversal treats two antiparallel edges as one, whose pair label combines their labels.
They yield consecutive rows: the outgoing edge, and then the other as a backward edge. Adding an edge never increases a
pair label, so every prefix of a minimum code is still minimum.

A vertex set is an int64 bit mask, in which bit v represents vertex v.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_trailing_zeros
from warpmill.methods.patterns.options import MAX_VERTICES

# The columns of a DFS code.
FROM_VERTEX = 0
TO_VERTEX = 1
FROM_LABEL = 2
EDGE_LABEL = 3
TO_LABEL = 4
CODE_COLUMN_COUNT = 5

VERTEX_CAPACITY = MAX_VERTICES + 1  # The length of a per-vertex buffer, which includes the vertex of a trial extension.
LABEL_BITS = 31  # Labels are non-negative int32 values, so `a << LABEL_BITS | b` sorts like the pair (a, b).
BUFFER_OVERFLOW = -1  # Returned instead of an index or a count when the `Traversals` buffer is too small.
_NO_LABEL = 1 << 62  # Greater than every label and every packed pair of labels.

INCOMING = 1  # The lowest bit of a directed `EDGE_LABEL`.
NO_EDGE = -1
# A directed pair label is `outgoing label << _PAIR_SHIFT | incoming label`. An absent edge has _ABSENT_LABEL.
_PAIR_SHIFT = 15
_ABSENT_LABEL = (1 << _PAIR_SHIFT) - 1
_EMPTY_PAIR_LABEL = _ABSENT_LABEL << _PAIR_SHIFT | _ABSENT_LABEL
MAX_DIRECTED_LABEL_COUNT = _ABSENT_LABEL


class PatternGraph(NamedTuple):
    """A mutable adjacency representation of one pattern, reused for many patterns."""

    vertex_labels: np.ndarray  # (vertex,)
    neighbor_masks: np.ndarray  # (vertex,)
    edge_labels: np.ndarray  # (from vertex, to vertex): labels, or directed pair labels; undefined unless adjacent
    lower_twin_masks: np.ndarray  # (vertex,): its twins with a lower index, as of the last call of `find_twins`
    is_directed: bool


class Traversals(NamedTuple):
    """A buffer of partial depth-first traversals of a `PatternGraph` that all yield the same code prefix."""

    vertex_maps: np.ndarray  # (traversal, code vertex): the corresponding vertex of the `PatternGraph`
    visited_masks: np.ndarray  # (traversal,): the vertices of the `PatternGraph` that it has discovered
    rightmost_path: np.ndarray  # (depth,): code vertices, starting with vertex 0


def allocate_pattern_graph(is_directed: bool) -> PatternGraph:
    """Return an empty `PatternGraph`, which `is_directed` or not, with the capacity for any pattern."""
    return PatternGraph(
        vertex_labels=np.zeros(VERTEX_CAPACITY, np.int64),
        neighbor_masks=np.zeros(VERTEX_CAPACITY, np.int64),
        edge_labels=np.zeros((VERTEX_CAPACITY, VERTEX_CAPACITY), np.int64),
        lower_twin_masks=np.zeros(VERTEX_CAPACITY, np.int64),
        is_directed=is_directed,
    )


def allocate_traversals(capacity: int) -> Traversals:
    """Return an uninitialised buffer for `capacity` traversals."""
    return Traversals(
        vertex_maps=np.empty((capacity, VERTEX_CAPACITY), np.uint8),
        visited_masks=np.empty(capacity, np.int64),
        rightmost_path=np.empty(VERTEX_CAPACITY, np.int64),
    )


def extract_vertex_labels(codes: np.ndarray) -> np.ndarray:
    """Return the labels of `codes` by (pattern, vertex), padded with 0 to one more vertex than there are edges."""
    pattern_count, edge_count = codes.shape[:2]
    vertex_labels = np.zeros((pattern_count, edge_count + 1), np.int32)
    np.put_along_axis(vertex_labels, codes[:, :, TO_VERTEX], codes[:, :, TO_LABEL], axis=1)
    vertex_labels[:, 0] = codes[:, 0, FROM_LABEL]
    return vertex_labels


@compile_inline
def toggle_edge(pattern: PatternGraph, edge: np.ndarray) -> None:
    """Remove `edge`, a row of a DFS code, from `pattern` if it is present, and insert it otherwise."""
    u = np.int64(edge[FROM_VERTEX])
    v = np.int64(edge[TO_VERTEX])
    label = np.int64(edge[EDGE_LABEL])
    reverse_label = label
    pattern.vertex_labels[v] = edge[TO_LABEL]
    is_adjacency_changed = True
    if pattern.is_directed:
        is_adjacent = (pattern.neighbor_masks[u] >> v) & 1
        pair_label = pattern.edge_labels[u, v] if is_adjacent else _EMPTY_PAIR_LABEL
        label = pair_label ^ (((label >> 1) ^ _ABSENT_LABEL) << (0 if label & INCOMING else _PAIR_SHIFT))
        reverse_label = (label & _ABSENT_LABEL) << _PAIR_SHIFT | label >> _PAIR_SHIFT
        is_adjacency_changed = not is_adjacent or label == _EMPTY_PAIR_LABEL
    pattern.edge_labels[u, v] = label
    pattern.edge_labels[v, u] = reverse_label
    if is_adjacency_changed:
        pattern.neighbor_masks[u] ^= 1 << v
        pattern.neighbor_masks[v] ^= 1 << u


@compile_inline
def split_pair_label(pair_label: int, is_directed: bool) -> tuple[int, int]:
    """Return the `EDGE_LABEL` values of the one or two edges with `pair_label`. The second may be `NO_EDGE`."""
    if not is_directed:
        return pair_label, NO_EDGE
    outgoing_label = pair_label >> _PAIR_SHIFT
    incoming_label = pair_label & _ABSENT_LABEL
    if outgoing_label == _ABSENT_LABEL:
        return 2 * incoming_label + INCOMING, NO_EDGE
    return 2 * outgoing_label, NO_EDGE if incoming_label == _ABSENT_LABEL else 2 * incoming_label + INCOMING


@compile_inline
def load_code(pattern: PatternGraph, code: np.ndarray) -> int:
    """Replace the contents of `pattern` by the graph of `code`, and return its vertex count."""
    # A code has at most len(code) + 1 vertices, and the caller may add one more.
    for vertex in range(min(len(code) + 2, VERTEX_CAPACITY)):
        pattern.neighbor_masks[vertex] = 0
    pattern.vertex_labels[0] = code[0, FROM_LABEL]
    vertex_count = 1
    for row in range(len(code)):
        toggle_edge(pattern, code[row])
        if code[row, FROM_VERTEX] < code[row, TO_VERTEX]:
            vertex_count += 1
    return vertex_count


@compile_inline
def find_twins(pattern: PatternGraph, vertex_count: int) -> None:
    """Update `pattern.lower_twin_masks` for the first `vertex_count` vertices."""
    vertex_labels, neighbor_masks, edge_labels, lower_twin_masks, _ = pattern
    for v in range(vertex_count):
        lower_twin_masks[v] = 0
        for u in range(v):
            unmatched_mask = neighbor_masks[v] & ~(1 << u)
            if unmatched_mask != neighbor_masks[u] & ~(1 << v) or vertex_labels[u] != vertex_labels[v]:
                continue
            if (neighbor_masks[u] >> v) & 1 and edge_labels[u, v] != edge_labels[v, u]:
                continue
            while unmatched_mask:
                neighbor = count_trailing_zeros(unmatched_mask)
                if edge_labels[u, neighbor] != edge_labels[v, neighbor]:
                    break
                unmatched_mask &= unmatched_mask - 1
            if not unmatched_mask:
                lower_twin_masks[v] |= 1 << u


@compile_inline
def get_twin_class(lower_twin_masks: np.ndarray, vertex: int) -> int:
    """Return the lowest index among `vertex` and its twins, which identifies their equivalence class."""
    return count_trailing_zeros(lower_twin_masks[vertex] | (1 << vertex))


@compile_inline
def _copy_traversal(traversals: Traversals, source: int, target: int, code_vertex: int, pattern_vertex: int) -> None:
    """Copy the traversal at `source` to `target`, mapping its last vertex, `code_vertex`, to `pattern_vertex`."""
    for i in range(code_vertex):
        traversals.vertex_maps[target, i] = traversals.vertex_maps[source, i]
    traversals.vertex_maps[target, code_vertex] = pattern_vertex
    traversals.visited_masks[target] = traversals.visited_masks[source] | (1 << pattern_vertex)


@compile_inline
def _start_traversals(pattern: PatternGraph, vertex_count: int, traversals: Traversals) -> int:
    """Start a traversal at each non-isolated vertex of `pattern` with the smallest label, and return their count."""
    min_label = _NO_LABEL
    traversal_count = 0
    for vertex in range(vertex_count):
        label = pattern.vertex_labels[vertex]
        if pattern.neighbor_masks[vertex] and label <= min_label and not pattern.lower_twin_masks[vertex]:
            if label < min_label:
                min_label = label
                traversal_count = 0
            traversals.vertex_maps[traversal_count, 0] = vertex
            traversals.visited_masks[traversal_count] = 1 << vertex
            traversal_count += 1
    return traversal_count


@compile_inline
def _follow_backward_edge(
    pattern: PatternGraph, traversals: Traversals, start: int, stop: int, from_vertex: int, to_vertex: int
) -> tuple[int, int]:
    """Retain the traversals in [`start`, `stop`) with the smallest edge from `from_vertex` back to `to_vertex`.

    Return the label of that edge and the new end of the range, or (`_NO_LABEL`, `stop`) if none has such an edge.
    """
    min_label = _NO_LABEL
    new_stop = stop
    for traversal in range(start, stop):
        u = np.int64(traversals.vertex_maps[traversal, from_vertex])
        v = np.int64(traversals.vertex_maps[traversal, to_vertex])
        if (pattern.neighbor_masks[u] >> v) & 1 and pattern.edge_labels[u, v] <= min_label:
            if pattern.edge_labels[u, v] < min_label:
                min_label = pattern.edge_labels[u, v]
                new_stop = start
            _copy_traversal(traversals, traversal, new_stop, from_vertex, u)
            new_stop += 1
    return min_label, new_stop


@compile_inline
def _follow_forward_edge(
    pattern: PatternGraph, traversals: Traversals, start: int, stop: int, from_vertex: int, to_vertex: int
) -> tuple[int, int]:
    """Extend the traversals in [`start`, `stop`) by the smallest edge from `from_vertex` to the new `to_vertex`.

    The extended traversals are appended at `stop`, because one traversal can have several extensions. Return the
    packed pair (edge label, vertex label), or `_NO_LABEL` if there is no such edge, and the end of the appended range,
    or `BUFFER_OVERFLOW`.
    """
    min_label_pair = _NO_LABEL
    new_stop = stop
    for traversal in range(start, stop):
        u = traversals.vertex_maps[traversal, from_vertex]
        unvisited_mask = ~traversals.visited_masks[traversal]
        neighbor_mask = pattern.neighbor_masks[u] & unvisited_mask
        while neighbor_mask:
            v = count_trailing_zeros(neighbor_mask)
            neighbor_mask &= neighbor_mask - 1
            label_pair = (pattern.edge_labels[u, v] << LABEL_BITS) | pattern.vertex_labels[v]
            if label_pair > min_label_pair or pattern.lower_twin_masks[v] & unvisited_mask:
                continue
            if label_pair < min_label_pair:
                min_label_pair = label_pair
                new_stop = stop
            if new_stop == len(traversals.visited_masks):
                return min_label_pair, BUFFER_OVERFLOW
            _copy_traversal(traversals, traversal, new_stop, to_vertex, v)
            new_stop += 1
    return min_label_pair, new_stop


@compile_kernel
def compute_minimum_code(
    pattern: PatternGraph, vertex_count: int, traversals: Traversals, code: np.ndarray, verify_only: bool
) -> tuple[int, int]:
    """Write the minimum DFS code of `pattern` to `code` or, with `verify_only`, compare it with `code`.

    `pattern` must be connected, apart from isolated vertices, which are ignored. Return the range (start, stop) of
    the `traversals` that yield the code: one per automorphism, up to permutations of twins. `stop` is 0 if `code`
    fails the verification, and `BUFFER_OVERFLOW` if `traversals` is too small.
    """
    find_twins(pattern, vertex_count)
    start = np.int64(0)
    stop = _start_traversals(pattern, vertex_count, traversals)
    path = traversals.rightmost_path
    path[0] = 0
    depth = 0  # The index of the rightmost vertex in `path`.
    backward_depth = 0  # The index in `path` of the next target to try for a backward edge.
    discovered_count = np.int64(1)
    row = 0
    while row < len(code):
        from_vertex = path[depth]
        to_vertex = np.int64(0)
        edge_label = _NO_LABEL
        # In DFS lexicographic order, backward edges come first, by ascending target.
        while edge_label == _NO_LABEL and backward_depth < depth - 1:
            to_vertex = path[backward_depth]
            backward_depth += 1
            edge_label, stop = _follow_backward_edge(pattern, traversals, start, stop, from_vertex, to_vertex)
        # Forward edges follow, starting from the deepest vertex of the rightmost path.
        while edge_label == _NO_LABEL:
            from_vertex = path[depth]
            to_vertex = discovered_count
            label_pair, new_stop = _follow_forward_edge(pattern, traversals, start, stop, from_vertex, to_vertex)
            if new_stop == BUFFER_OVERFLOW:
                return 0, BUFFER_OVERFLOW
            if label_pair == _NO_LABEL:
                depth -= 1
                continue
            edge_label = label_pair >> LABEL_BITS
            start = stop
            stop = new_stop
            discovered_count += 1
            depth += 1
            path[depth] = to_vertex
            backward_depth = 0
        edge_label, second_label = split_pair_label(np.int64(edge_label), pattern.is_directed)
        while edge_label != NO_EDGE:
            from_label = pattern.vertex_labels[traversals.vertex_maps[start, from_vertex]]
            to_label = pattern.vertex_labels[traversals.vertex_maps[start, to_vertex]]
            edge = (from_vertex, to_vertex, from_label, edge_label, to_label)
            for column in range(CODE_COLUMN_COUNT):
                if verify_only and code[row, column] != edge[column]:
                    return 0, 0
                code[row, column] = edge[column]
            row += 1
            edge_label, second_label = second_label, NO_EDGE
            if edge_label != NO_EDGE and from_vertex < to_vertex:
                from_vertex, to_vertex = to_vertex, from_vertex
                edge_label ^= INCOMING
    return int(start), stop
