"""Compile candidate patterns into match plans, in the layout that `search_batch` describes.

The matching order is greedy and fail-first. The next vertex is the one with the most edges to the vertices already
ordered, which closes cycles early, and ties go to the vertex with the fewest possible images.

Plans break the symmetry between twins (see `dfs_codes`) by requiring that their images have ascending ranks. `COUNT`
therefore finds each subgraph once per automorphism up to twins. The other measures exempt the root from that
constraint, because they must test every possible image of it.

For `COUNT`, the plan ends with leaves whose images cannot collide, so the search counts their assignments with
binomial coefficients instead of enumerating them.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_set_bits, count_trailing_zeros
from warpmill.methods.patterns.candidates import Candidates
from warpmill.methods.patterns.dfs_codes import (
    NO_EDGE,
    PatternGraph,
    allocate_pattern_graph,
    find_twins,
    get_twin_class,
    load_code,
    split_pair_label,
)
from warpmill.methods.patterns.domains import Domains, trim_domain
from warpmill.methods.patterns.graph_index import RankedGraph
from warpmill.methods.patterns.search_batch import (
    BACK_EDGE_LABEL,
    BACK_EDGE_STEP,
    BACK_EDGE_STOP,
    CANDIDATE,
    COUNT,
    DOMAIN_OFFSET,
    FIRST_LEAF_STEP,
    GRAPHS,
    MIN_DEGREE,
    MNI,
    NO_DOMAIN,
    NO_STEP,
    PATTERN_VERTEX,
    RANK_START,
    RANK_STOP,
    REMAINING_SLOT_COUNT,
    SLOTS_PER_WORD,
    STEP_COUNT,
    TWIN_STEP,
    SearchBatch,
    allocate_search_batch,
)

# The CUDA kernel keeps its search stack in per-thread arrays, and is compiled for one of these two lengths.
_SMALL_STACK_STEPS = 8
_LARGE_STACK_STEPS = 64


class _Buffers(NamedTuple):
    """The scratch memory of `_plan_candidates`, which describes the current candidate."""

    pattern: PatternGraph
    image_counts: np.ndarray  # (vertex,): the number of data vertices that it can map to
    domain_offsets: np.ndarray  # (vertex,): the value of DOMAIN_OFFSET for its step
    step_by_vertex: np.ndarray  # (vertex,): its step in the current plan


def plan_searches(
    candidates: Candidates, domains: Domains, graph: RankedGraph, measure: int, min_support: int
) -> SearchBatch:
    """Return the searches for `candidates`, except those whose initial `domains` are already below `min_support`."""
    candidate_count, edge_count = candidates.codes.shape[:2]
    max_vertex_count = edge_count + 1
    max_search_count = candidate_count * max_vertex_count if measure == MNI else candidate_count
    batch = allocate_search_batch(max_search_count, edge_count, domains.words, measure, min_support, candidate_count)
    buffers = _Buffers(
        pattern=allocate_pattern_graph(graph.is_directed),
        image_counts=np.empty(max_vertex_count, np.int64),
        domain_offsets=np.full(max_vertex_count, NO_DOMAIN, np.int64),
        step_by_vertex=np.empty(max_vertex_count, np.int64),
    )
    search_count = _plan_candidates(
        candidates.codes, candidates.orbits, domains, graph.label_offsets, len(graph.graph_classes), buffers, batch
    )
    return batch._replace(
        headers=batch.headers[:search_count],
        steps=batch.steps[:search_count],
        back_edges=batch.back_edges[:search_count],
        work_offsets=batch.work_offsets[: search_count + 1],
    )


def generate_cuda_source(measure: int, step_count: int, reverse_mask: int = 0) -> str:
    """Return the source of the search kernel for `measure`, at most `step_count` steps and `reverse_mask`."""
    max_steps = _SMALL_STACK_STEPS if step_count <= _SMALL_STACK_STEPS else _LARGE_STACK_STEPS
    definitions = f"#define MEASURE {measure}\n#define MAX_STEPS {max_steps}\n#define REVERSE_MASK {reverse_mask}\n"
    return f'{definitions}#include "patterns.cuh"\n'


@compile_kernel
def _plan_candidates(
    codes: np.ndarray,
    orbits: np.ndarray,
    domains: Domains,
    label_offsets: np.ndarray,
    graph_count: int,
    buffers: _Buffers,
    batch: SearchBatch,
) -> int:
    """Write the searches of the candidates with `codes` and `orbits` to `batch`, and return their count."""
    pattern = buffers.pattern
    image_counts = buffers.image_counts
    measure = batch.measure
    search_index = 0
    for candidate_index in range(len(codes)):
        vertex_count = load_code(pattern, codes[candidate_index])
        # The size of the smallest domain bounds the support. COUNT has no domain, and is never pruned.
        support_bound = _count_possible_images(buffers, vertex_count, label_offsets, domains, candidate_index, measure)
        if measure == GRAPHS:
            support_bound = trim_domain(domains.words, domains.offsets[candidate_index], graph_count)
        if measure != COUNT and support_bound < batch.min_support:
            continue

        find_twins(pattern, vertex_count)
        root_mask = np.int64(0)
        if measure == MNI:
            for vertex in range(vertex_count):
                root_mask |= 1 << orbits[candidate_index, vertex]
        else:
            vertex_mask = (1 << vertex_count) - 1
            root_mask = 1 << _select_next_vertex(pattern, image_counts, vertex_mask, np.int64(0), measure == COUNT)
        while root_mask:
            # The root with the smallest domain comes first, because it is the most likely to fall below min_support.
            root = _select_next_vertex(pattern, image_counts, root_mask, np.int64(0), np.bool_(False))
            root_mask ^= 1 << root
            steps = batch.steps[search_index]
            leaf_count = _plan_steps(
                buffers, vertex_count, root, label_offsets, measure, steps, batch.back_edges[search_index]
            )
            batch.headers[search_index, CANDIDATE] = candidate_index
            batch.headers[search_index, STEP_COUNT] = vertex_count
            batch.headers[search_index, FIRST_LEAF_STEP] = vertex_count - leaf_count
            if measure == GRAPHS:
                steps[0, DOMAIN_OFFSET] = domains.offsets[candidate_index]
                batch.headers[search_index, REMAINING_SLOT_COUNT] = support_bound
                slot_count = graph_count
            else:
                batch.headers[search_index, REMAINING_SLOT_COUNT] = image_counts[root]
                slot_count = steps[0, RANK_STOP] - steps[0, RANK_START]
            word_count = (slot_count + SLOTS_PER_WORD - 1) // SLOTS_PER_WORD
            batch.work_offsets[search_index + 1] = batch.work_offsets[search_index] + word_count
            search_index += 1
    return search_index


@compile_inline
def _count_possible_images(
    buffers: _Buffers, vertex_count: int, label_offsets: np.ndarray, domains: Domains, candidate: int, measure: int
) -> int:
    """Set `buffers.image_counts`, and for `MNI` `buffers.domain_offsets`, for `candidate`. Return the minimum count."""
    min_image_count = label_offsets[-1]
    for vertex in range(vertex_count):
        label = buffers.pattern.vertex_labels[vertex]
        image_count = label_offsets[label + 1] - label_offsets[label]
        if measure == MNI:
            domain_offset = domains.offsets[candidate] + domains.vertex_offsets[candidate, vertex]
            buffers.domain_offsets[vertex] = domain_offset
            image_count = trim_domain(domains.words, domain_offset, image_count)
        buffers.image_counts[vertex] = image_count
        min_image_count = min(min_image_count, image_count)
    return min_image_count


@compile_inline
def _plan_steps(
    buffers: _Buffers,
    vertex_count: int,
    root: int,
    label_offsets: np.ndarray,
    measure: int,
    steps: np.ndarray,
    back_edges: np.ndarray,
) -> int:
    """Write the `steps` and `back_edges` of the plan that starts at `root`, and return its count of counted leaves."""
    pattern, image_counts, domain_offsets, step_by_vertex = buffers
    leaf_mask = _select_independent_leaves(pattern, vertex_count, root) if measure == COUNT else 0
    first_constrained_step = 0 if measure == COUNT else 1
    ordered_mask = np.int64(0)
    back_edge_count = 0
    for step in range(vertex_count):
        vertex = root
        if step > 0:
            eligible_mask = ((1 << vertex_count) - 1) & ~ordered_mask
            if eligible_mask & ~leaf_mask:
                eligible_mask &= ~leaf_mask
            vertex = _select_next_vertex(pattern, image_counts, eligible_mask, ordered_mask, measure != GRAPHS)

        twin_class = get_twin_class(pattern.lower_twin_masks, vertex)
        steps[step, TWIN_STEP] = NO_STEP
        for earlier_step in range(first_constrained_step, step):
            earlier_vertex = np.int64(steps[earlier_step, PATTERN_VERTEX])
            if get_twin_class(pattern.lower_twin_masks, earlier_vertex) == twin_class:
                steps[step, TWIN_STEP] = earlier_step

        neighbor_mask = pattern.neighbor_masks[vertex] & ordered_mask
        while neighbor_mask:
            neighbor = count_trailing_zeros(neighbor_mask)
            neighbor_mask &= neighbor_mask - 1
            for edge_label in split_pair_label(pattern.edge_labels[neighbor, vertex], pattern.is_directed):
                if edge_label != NO_EDGE:
                    back_edges[back_edge_count, BACK_EDGE_STEP] = step_by_vertex[neighbor]
                    back_edges[back_edge_count, BACK_EDGE_LABEL] = edge_label
                    back_edge_count += 1

        label = pattern.vertex_labels[vertex]
        steps[step, RANK_START] = label_offsets[label]
        steps[step, RANK_STOP] = label_offsets[label + 1]
        steps[step, MIN_DEGREE] = count_set_bits(pattern.neighbor_masks[vertex])
        steps[step, DOMAIN_OFFSET] = domain_offsets[vertex]
        steps[step, BACK_EDGE_STOP] = back_edge_count
        steps[step, PATTERN_VERTEX] = vertex
        step_by_vertex[vertex] = step
        ordered_mask |= 1 << vertex
    return count_set_bits(leaf_mask)


@compile_inline
def _select_next_vertex(
    pattern: PatternGraph, image_counts: np.ndarray, eligible_mask: int, ordered_mask: int, defer_leaves: bool
) -> int:
    """Return the vertex in `eligible_mask` to match after those in `ordered_mask`.

    `defer_leaves` orders leaves last, which is faster in a large graph, where a leaf has many feasible images.
    """
    best_priority = (-1, 0, 0, 0, 0)
    best_vertex = 0
    while eligible_mask:
        vertex = count_trailing_zeros(eligible_mask)
        eligible_mask &= eligible_mask - 1
        degree = count_set_bits(pattern.neighbor_masks[vertex])
        back_edge_count = count_set_bits(pattern.neighbor_masks[vertex] & ordered_mask)
        precedes_leaves = int(defer_leaves and degree > 1)
        # `twin_class` in `priority` assigns twins to consecutive steps, as `_count_leaf_assignments` requires.
        twin_class = get_twin_class(pattern.lower_twin_masks, vertex)
        priority = (back_edge_count, precedes_leaves, -image_counts[vertex], degree, -twin_class)
        if priority > best_priority:
            best_priority = priority
            best_vertex = vertex
    return best_vertex


@compile_inline
def _select_independent_leaves(pattern: PatternGraph, vertex_count: int, root: int) -> int:
    """Return the mask of the largest set of twin leaves for each label, excluding `root`.

    Sets with different labels cannot share an image, so their numbers of assignments multiply. A leaf has
    exactly one edge.
    """
    leaf_mask = 0
    for vertex in range(vertex_count):
        if vertex == root or count_set_bits(pattern.neighbor_masks[vertex]) != 1:
            continue
        pair_label = pattern.edge_labels[vertex, count_trailing_zeros(pattern.neighbor_masks[vertex])]
        _, second_label = split_pair_label(pair_label, pattern.is_directed)
        if second_label != NO_EDGE:
            continue
        twin_mask = (pattern.lower_twin_masks[vertex] | (1 << vertex)) & ~(1 << root)
        same_label_mask = 0
        for leaf in range(vertex):
            if pattern.vertex_labels[leaf] == pattern.vertex_labels[vertex]:
                same_label_mask |= leaf_mask & (1 << leaf)
        if count_set_bits(twin_mask) > count_set_bits(same_label_mask):
            leaf_mask = (leaf_mask & ~same_label_mask) | twin_mask
    return leaf_mask
