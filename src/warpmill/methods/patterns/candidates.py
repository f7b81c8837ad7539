"""Generate the candidate patterns of a level from the frequent patterns of the previous level.

A pattern grows by one of its `extensions`, which is retained only if the resulting DFS code is minimum. Every
prefix of a minimum code is minimum, so each pattern is generated exactly once.

The parents of a pattern are its connected subpatterns with one edge fewer. No pattern is frequent unless all its
parents are (the Apriori property), so an extension is also rejected if a parent is missing from the previous level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_trailing_zeros, expand_inline
from warpmill.methods.patterns.dfs_codes import (
    BUFFER_OVERFLOW,
    CODE_COLUMN_COUNT,
    FROM_LABEL,
    FROM_VERTEX,
    TO_VERTEX,
    VERTEX_CAPACITY,
    PatternGraph,
    Traversals,
    allocate_pattern_graph,
    allocate_traversals,
    compute_minimum_code,
    get_twin_class,
    load_code,
    toggle_edge,
)
from warpmill.methods.patterns.extensions import EdgeTypes, list_extensions
from warpmill.methods.patterns.graph_index import TYPE_FROM_LABEL, TYPE_TO_LABEL, RankedGraph
from warpmill.methods.patterns.level_index import (
    NOT_FOUND,
    LevelIndex,
    compute_invariant,
    find_pattern,
    has_infrequent_leaf_parent,
    toggle_hashed_edge,
)
from warpmill.methods.patterns.miner import NO_PARENT, LimitReached
from warpmill.methods.patterns.options import MAX_VERTICES

NO_VERTEX = -1

# The capacities of the `Traversals` buffer. After BUFFER_OVERFLOW, the extension is retried with the next capacity.
_TRAVERSAL_CAPACITIES = (1 << 10, 1 << 15, 1 << 20)
_INITIAL_CANDIDATES_PER_PATTERN = 2
# The outcomes of a test of an extension, besides BUFFER_OVERFLOW.
_REJECTED = 0
_ACCEPTED = 1


class Candidates(NamedTuple):
    """Patterns with the same edge count, whose support is not yet known.

    The vertex axes have one more entry than there are edges, and are padded with `NO_VERTEX`.
    """

    # (candidate, edge, column): the minimum DFS code.
    codes: np.ndarray
    # (candidate, edge): the index in the previous level of the pattern without that edge, or NO_PARENT if that pattern
    # is disconnected or empty.
    parents: np.ndarray
    # (candidate, edge, vertex): the index of the vertex in that parent, or NO_VERTEX if the parent lacks it.
    parent_vertices: np.ndarray
    # (candidate, vertex): the lowest vertex to which an automorphism maps the vertex.
    orbits: np.ndarray
    # (candidate,): the number of automorphisms, up to permutations of twins.
    automorphism_counts: np.ndarray

    def select_range(self, indices: range) -> "Candidates":
        """Return a view of the candidates at the consecutive `indices`."""
        return Candidates(*(array[indices.start : indices.stop] for array in self))


class _Buffers(NamedTuple):
    """The scratch memory of `extend_patterns`, which cannot allocate."""

    pattern: PatternGraph
    traversals: Traversals
    reversed_path: np.ndarray  # the rightmost path of the extended pattern, starting with the rightmost vertex
    extensions: np.ndarray  # (extension, column): the edges by which it can be extended, as rows of a DFS code
    parent_code: np.ndarray  # (edge, column)


def allocate_candidates(candidate_count: int, edge_count: int) -> Candidates:
    """Return uninitialised arrays for `candidate_count` candidates with `edge_count` edges."""
    return Candidates(
        codes=np.empty((candidate_count, edge_count, CODE_COLUMN_COUNT), np.int32),
        parents=np.empty((candidate_count, edge_count), np.int32),
        parent_vertices=np.empty((candidate_count, edge_count, edge_count + 1), np.int8),
        orbits=np.empty((candidate_count, edge_count + 1), np.int8),
        automorphism_counts=np.empty(candidate_count, np.int64),
    )


def concatenate_candidates(batches: Sequence[Candidates]) -> Candidates:
    """Copy the candidates of `batches`, which have the same edge count, into one batch."""
    return Candidates(*(np.concatenate(arrays) for arrays in zip(*batches, strict=True)))


def create_single_edge_candidates(graph: RankedGraph) -> Candidates:
    """Return one candidate per edge type of `graph`."""
    type_labels = graph.edge_types
    candidates = allocate_candidates(len(type_labels), 1)
    candidates.codes[:, 0, FROM_VERTEX] = 0
    candidates.codes[:, 0, TO_VERTEX] = 1
    candidates.codes[:, 0, FROM_LABEL:] = type_labels
    candidates.parents[:] = NO_PARENT
    candidates.parent_vertices[:] = NO_VERTEX
    # Undirected endpoints with equal labels are twins, and share the orbit of vertex 0.
    candidates.orbits[:, 0] = 0
    candidates.orbits[:, 1] = graph.is_directed | (type_labels[:, TYPE_FROM_LABEL] != type_labels[:, TYPE_TO_LABEL])
    candidates.automorphism_counts[:] = 1
    return candidates


def generate_candidates(
    level_index: LevelIndex,
    edge_types: EdgeTypes,
    extension_bounds: np.ndarray,
    max_vertices: int | None,
    pattern_range: range,
) -> list[Candidates]:
    """Return batches of the candidates that extend the patterns of `level_index` in `pattern_range`.

    `extension_bounds` is the result of `compute_extension_bounds` for the whole level. Raise `LimitReached` if a
    candidate can exceed `MAX_VERTICES` or has too many automorphisms.
    """
    edge_count = level_index.codes.shape[1] + 1
    can_exceed_limit = max_vertices is None and edge_count >= MAX_VERTICES
    if can_exceed_limit and level_index.codes[:, :, TO_VERTEX].max() + 1 == MAX_VERTICES:
        raise LimitReached(f"a pattern has reached the maximum vertex count ({MAX_VERTICES}); set max_vertices")
    start = pattern_range.start
    stop = pattern_range.stop
    max_extension_count = int(extension_bounds[start:stop].max())
    # Few extensions are accepted. With space for all, the threads would contend in page faults.
    capacity = max_extension_count + _INITIAL_CANDIDATES_PER_PATTERN * len(pattern_range)
    batches = []
    for traversal_capacity in _TRAVERSAL_CAPACITIES:
        buffers = _Buffers(
            pattern=allocate_pattern_graph(level_index.is_directed),
            traversals=allocate_traversals(traversal_capacity),
            reversed_path=np.empty(VERTEX_CAPACITY, np.int64),
            extensions=np.empty((max_extension_count, CODE_COLUMN_COUNT), np.int32),
            parent_code=np.empty((edge_count - 1, CODE_COLUMN_COUNT), np.int32),
        )
        while True:
            candidates = allocate_candidates(capacity, edge_count)
            candidate_count, next_start = extend_patterns(
                level_index, start, stop, edge_types, max_vertices or MAX_VERTICES, buffers, candidates
            )
            if candidate_count == BUFFER_OVERFLOW:
                break
            batches.append(candidates.select_range(range(candidate_count)))
            if next_start == stop:
                return batches
            start = next_start
            capacity *= 2
    raise LimitReached(
        f"a pattern with {edge_count} edges has too many automorphisms to compute its minimum DFS code; "
        f"set max_edges to {edge_count - 1}"
    )


@compile_kernel
def extend_patterns(
    level_index: LevelIndex,
    start: int,
    stop: int,
    edge_types: EdgeTypes,
    max_vertices: int,
    buffers: _Buffers,
    candidates: Candidates,
) -> tuple[int, int]:
    """Write the `candidates` that extend the patterns in [`start`, `stop`), until they may exceed its capacity.

    Return their count or `BUFFER_OVERFLOW`, and the index of the first pattern that is not extended.
    """
    pattern, traversals, reversed_path, extensions, parent_code = buffers
    last_row = level_index.codes.shape[1]
    candidate_count = np.int64(0)
    for prefix_index in range(start, stop):
        prefix_code = level_index.codes[prefix_index]
        prefix_vertex_count = load_code(pattern, prefix_code)
        extension_count = list_extensions(
            pattern, prefix_vertex_count, prefix_code, edge_types, max_vertices, reversed_path, extensions
        )
        if candidate_count + extension_count > len(candidates.codes):
            return int(candidate_count), prefix_index
        prefix_invariant = compute_invariant(pattern, prefix_vertex_count)
        for extension in range(extension_count):
            # The tests run in order of increasing cost.
            edge = extensions[extension]
            invariant = prefix_invariant + toggle_hashed_edge(pattern, edge)
            if has_infrequent_leaf_parent(level_index.bloom_filter, pattern, invariant, prefix_code):
                toggle_edge(pattern, edge)
                continue
            # The extension is assembled in the next free entry of `candidates`, which is reused if it is rejected.
            code = candidates.codes[candidate_count]
            for column in range(CODE_COLUMN_COUNT):
                for row in range(last_row):
                    code[row, column] = prefix_code[row, column]
                code[last_row, column] = edge[column]
            vertex_count = max(prefix_vertex_count, np.int64(code[last_row, TO_VERTEX]) + 1)

            outcome = _find_automorphisms(pattern, vertex_count, traversals, candidates, candidate_count)
            if outcome == _ACCEPTED:
                outcome = _find_parents(
                    level_index, pattern, vertex_count, traversals, parent_code, candidates, candidate_count
                )
            toggle_edge(pattern, edge)

            if outcome == BUFFER_OVERFLOW:
                return BUFFER_OVERFLOW, start
            if outcome == _ACCEPTED:
                # Removing the last edge yields the prefix, whose vertices have the same indices.
                candidates.parents[candidate_count, last_row] = prefix_index
                for vertex in range(prefix_vertex_count):
                    candidates.parent_vertices[candidate_count, last_row, vertex] = vertex
                candidate_count += 1
    return int(candidate_count), stop


@expand_inline
def _find_automorphisms(
    pattern: PatternGraph, vertex_count: int, traversals: Traversals, candidates: Candidates, candidate_index: int
) -> int:
    """Verify the code of `candidate_index`, loaded in `pattern`, and write its `orbits` and `automorphism_counts`.

    Return `_ACCEPTED`, `_REJECTED` if the code is not minimum, or `BUFFER_OVERFLOW`.
    """
    start, stop = compute_minimum_code(
        pattern, vertex_count, traversals, candidates.codes[candidate_index], np.bool_(True)
    )
    if stop == BUFFER_OVERFLOW:
        return BUFFER_OVERFLOW
    if start == stop:
        return _REJECTED
    candidates.automorphism_counts[candidate_index] = stop - start
    for vertex in range(vertex_count):
        orbit = vertex
        for traversal in range(start, stop):
            image = np.int64(traversals.vertex_maps[traversal, vertex])
            orbit = min(orbit, get_twin_class(pattern.lower_twin_masks, image))
        candidates.orbits[candidate_index, vertex] = orbit
    for vertex in range(vertex_count, candidates.orbits.shape[1]):
        candidates.orbits[candidate_index, vertex] = NO_VERTEX
    return _ACCEPTED


@expand_inline
def _find_parents(
    level_index: LevelIndex,
    pattern: PatternGraph,
    vertex_count: int,
    traversals: Traversals,
    parent_code: np.ndarray,
    candidates: Candidates,
    candidate_index: int,
) -> int:
    """Write `parents` and `parent_vertices` of `candidate_index`, loaded in `pattern`, for each edge but the last.

    Return `_ACCEPTED`, `_REJECTED` if a parent is not in `level_index`, or `BUFFER_OVERFLOW`.
    """
    neighbor_masks = pattern.neighbor_masks
    edge_count = candidates.codes.shape[1]
    for row in range(edge_count):
        candidates.parents[candidate_index, row] = NO_PARENT
        for vertex in range(edge_count + 1):
            candidates.parent_vertices[candidate_index, row, vertex] = NO_VERTEX
    for row in range(edge_count - 1):
        edge = candidates.codes[candidate_index, row]
        u = np.int64(edge[FROM_VERTEX])
        v = np.int64(edge[TO_VERTEX])
        toggle_edge(pattern, edge)
        is_leaf_edge = neighbor_masks[u] == 0 or neighbor_masks[v] == 0
        if not is_leaf_edge and not _is_reachable(neighbor_masks, u, v):
            toggle_edge(pattern, edge)
            continue
        start, stop = compute_minimum_code(pattern, vertex_count, traversals, parent_code, np.bool_(False))
        toggle_edge(pattern, edge)
        if stop == BUFFER_OVERFLOW:
            return BUFFER_OVERFLOW
        parent_index = find_pattern(level_index, parent_code)
        if parent_index == NOT_FOUND:
            return _REJECTED
        candidates.parents[candidate_index, row] = parent_index
        parent_vertex_count = vertex_count - 1 if is_leaf_edge else vertex_count
        for parent_vertex in range(parent_vertex_count):
            candidates.parent_vertices[candidate_index, row, traversals.vertex_maps[start, parent_vertex]] = (
                parent_vertex
            )
    return _ACCEPTED


@compile_inline
def _is_reachable(neighbor_masks: np.ndarray, source: int, target: int) -> bool:
    """Return whether the graph of `neighbor_masks` has a path from `source` to `target`."""
    reached_mask = neighbor_masks[source]
    frontier_mask = reached_mask
    while frontier_mask and not (reached_mask >> target) & 1:
        discovered_mask = neighbor_masks[count_trailing_zeros(frontier_mask)] & ~reached_mask
        reached_mask |= discovered_mask
        frontier_mask = (frontier_mask & (frontier_mask - 1)) | discovered_mask
    return (reached_mask >> target) & 1 == 1
