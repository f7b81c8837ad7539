"""The embedding search on the CPU. `kernels/patterns.cuh` implements the same algorithm for the GPU.

The search is depth-first over the steps of a match plan (see `search_batch`), with an explicit stack. A step draws its
images from the adjacency list of its pivot: among the images at the other end of its back edges, the one with the
lowest degree. It accepts an image that is in its domain, has a sufficient degree, is not the image of an earlier step,
and has the remaining back edges.

Backtracking uses conflict-directed backjumping (Prosser 1993). A step's conflict set contains the earlier steps that
have restricted its images. When a step has no images left, changing any other step has no effect, so the search jumps
to the deepest step in the conflict set, which inherits the rest of the set.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_leading_zeros, count_trailing_zeros
from warpmill.methods.patterns.adjacency import compute_base_key, find_edge_key, find_lower_bound, get_degree, has_edge
from warpmill.methods.patterns.dfs_codes import VERTEX_CAPACITY
from warpmill.methods.patterns.graph_index import GraphIndex, RankedGraph
from warpmill.methods.patterns.search_batch import (
    BACK_EDGE_LABEL,
    BACK_EDGE_STEP,
    BACK_EDGE_STOP,
    CANDIDATE,
    COUNT,
    DOMAIN_OFFSET,
    FIRST_LEAF_STEP,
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
    WORD_SHIFT,
    SearchBatch,
)
from warpmill.methods.patterns.work_queue import claim_work_items, create_work_queue

NO_IMAGE = -1

# The columns of the search stack, which has one row per step.
_IMAGE = 0  # The rank of the data vertex that is assigned to the step.
_CURSOR = 1  # The index in `edge_keys` of the next image to try.
_BASE_KEY = 2  # Subtracting this from an edge key of the pivot gives the rank of the neighbour.
_PIVOT_EDGE = 3  # The index of the back edge that leads to the pivot.
_CONFLICT_SET = 4  # A bit mask of earlier steps.
_STACK_COLUMN_COUNT = 8  # Padded to a power of two, which makes a row as long as a cache line.

_HIGHEST_BIT = 63
_NO_DEGREE = 1 << 62  # Greater than every degree.
_SAMPLE_CHUNKS_PER_THREAD = 4


class CpuSearch:
    """Search `graph` on `thread_count` threads. A nonzero `cancel_flag[0]` aborts with an invalid result."""

    def __init__(self, graph: RankedGraph, class_count: int, thread_count: int) -> None:
        self._index = graph.build_index(np)
        self._class_count = class_count
        self._thread_count = thread_count
        self.cancel_flag = np.zeros(1, np.int32)

    def run_batch(self, batch: SearchBatch) -> np.ndarray:
        """Return the searched domain words of `batch` or, for `COUNT`, its embedding counts by (candidate, class)."""
        if batch.measure == COUNT:
            return self._count_embeddings(batch)
        return self._filter_domains(batch)

    def sample_embeddings(self, batch: SearchBatch, max_sample_count: int) -> np.ndarray:
        """Return up to `max_sample_count` embeddings per candidate of `batch`, each with a different root image.

        The result holds ranks by (candidate, sample, pattern vertex), and is padded with `NO_IMAGE`.
        """
        samples = np.full((batch.candidate_count, max_sample_count, batch.steps.shape[1]), NO_IMAGE, np.int64)
        _, first_searches = batch.find_first_searches()

        def sample_chunk(searches: np.ndarray) -> None:
            """Write the sample embeddings of `searches` to `samples`."""
            _collect_samples(self._index, batch, searches, _allocate_stack(), self.cancel_flag, samples)

        chunks = np.array_split(first_searches, _SAMPLE_CHUNKS_PER_THREAD * self._thread_count)
        run_in_pool(self._thread_count, [partial(sample_chunk, chunk) for chunk in chunks])
        return samples

    def _filter_domains(self, batch: SearchBatch) -> np.ndarray:
        """Return a copy of `batch.domains` without the slots that have no embedding."""
        batch = batch._replace(headers=batch.headers.copy(), domains=batch.domains.copy())
        pruned_flags = np.zeros(batch.candidate_count, np.bool_)

        def filter_slots(queue: np.ndarray) -> None:
            """Clear the slots without an embedding in the work items that this thread claims from `queue`."""
            _filter_work_items(self._index, batch, queue, _allocate_stack(), self.cancel_flag, pruned_flags)

        self._run_threads(filter_slots, batch)
        return batch.domains

    def _count_embeddings(self, batch: SearchBatch) -> np.ndarray:
        """Return the embedding counts of `batch` by (candidate, class). Each candidate has exactly one search."""
        shape = (len(batch.headers), self._class_count)

        def count_slots(queue: np.ndarray) -> np.ndarray:
            """Return the embedding counts of the work items that this thread claims from `queue`."""
            counts = np.zeros(shape, np.int64)
            _count_work_items(self._index, batch, queue, _allocate_stack(), self.cancel_flag, counts)
            return counts

        return sum(self._run_threads(count_slots, batch), np.zeros(shape, np.int64))

    def _run_threads[ResultT](
        self, process_queue: Callable[[np.ndarray], ResultT], batch: SearchBatch
    ) -> list[ResultT]:
        """Call `process_queue` in each thread with a shared queue of the work items of `batch`. Return the results."""
        work_item_count = int(batch.work_offsets[-1])
        task = partial(process_queue, create_work_queue(work_item_count, self._thread_count))
        return run_in_pool(self._thread_count, [task] * min(self._thread_count, work_item_count))


def _allocate_stack() -> np.ndarray:
    """Return a search stack for one thread."""
    return np.zeros((VERTEX_CAPACITY, _STACK_COLUMN_COUNT), np.int64)


@compile_kernel
def _filter_work_items(
    graph_index: GraphIndex,
    batch: SearchBatch,
    queue: np.ndarray,
    stack: np.ndarray,
    cancel_flag: np.ndarray,
    pruned_flags: np.ndarray,
) -> None:
    """Clear the slots without an embedding in the work items of `batch`, until `queue` is empty.

    A candidate whose support falls below `batch.min_support` is marked in `pruned_flags` and skipped. Concurrent
    threads can lose decrements of `REMAINING_SLOT_COUNT`, which only delays the pruning.
    """
    vertex_keys = graph_index.vertex_keys
    while True:
        search_index, start, stop = claim_work_items(queue, batch.work_offsets)
        if start >= stop:
            return
        for work_index in range(start, stop):
            if cancel_flag[0]:
                return
            search_index += work_index == batch.work_offsets[search_index + 1]
            candidate_index = batch.headers[search_index, CANDIDATE]
            word_index = work_index - batch.work_offsets[search_index]
            word_offset = batch.steps[search_index, 0, DOMAIN_OFFSET] + word_index
            slot_mask = np.int64(batch.domains[word_offset])
            if pruned_flags[candidate_index] or not slot_mask:
                continue
            rank_start = np.int64(batch.steps[search_index, 0, RANK_START])
            rank_stop = np.int64(batch.steps[search_index, 0, RANK_STOP])
            first_vertex_key = vertex_keys[rank_start] - vertex_keys[rank_start] % len(graph_index.graph_classes)
            cleared_count = 0
            while slot_mask:
                bit_index = count_trailing_zeros(slot_mask)
                slot_mask &= slot_mask - 1
                slot = SLOTS_PER_WORD * word_index + bit_index
                root = rank_start + slot
                has_root = True
                if batch.measure != MNI:
                    # The slot is a graph, so each of its vertices with the root's label is tried.
                    root = find_lower_bound(vertex_keys, rank_start, rank_stop, first_vertex_key + slot)
                    has_root = vertex_keys[root] == first_vertex_key + slot
                while has_root:
                    if _search_from_root(graph_index, batch, search_index, root, np.bool_(False), stack, cancel_flag):
                        break
                    root += 1
                    has_root = batch.measure != MNI and vertex_keys[root] == first_vertex_key + slot
                if not has_root:
                    batch.domains[word_offset] ^= 1 << bit_index
                    cleared_count += 1
            if cleared_count:
                batch.headers[search_index, REMAINING_SLOT_COUNT] -= cleared_count
                if batch.headers[search_index, REMAINING_SLOT_COUNT] < batch.min_support:
                    pruned_flags[candidate_index] = True


@compile_kernel
def _count_work_items(
    graph_index: GraphIndex,
    batch: SearchBatch,
    queue: np.ndarray,
    stack: np.ndarray,
    cancel_flag: np.ndarray,
    embedding_counts: np.ndarray,
) -> None:
    """Add the embeddings of the work items of `batch` to `embedding_counts`, until `queue` is empty."""
    while True:
        search_index, start, stop = claim_work_items(queue, batch.work_offsets)
        if start >= stop:
            return
        for work_index in range(start, stop):
            if cancel_flag[0]:
                return
            search_index += work_index == batch.work_offsets[search_index + 1]
            word_index = work_index - batch.work_offsets[search_index]
            first_root = batch.steps[search_index, 0, RANK_START] + SLOTS_PER_WORD * word_index
            rank_stop = np.int64(batch.steps[search_index, 0, RANK_STOP])
            for root in range(first_root, min(first_root + SLOTS_PER_WORD, rank_stop)):
                count = _search_from_root(graph_index, batch, search_index, root, np.bool_(True), stack, cancel_flag)
                if count:
                    record_index = graph_index.vertex_keys[root] % len(graph_index.graph_classes)
                    embedding_counts[search_index, graph_index.graph_classes[record_index]] += count


@compile_kernel
def _collect_samples(
    graph_index: GraphIndex,
    batch: SearchBatch,
    searches: np.ndarray,
    stack: np.ndarray,
    cancel_flag: np.ndarray,
    samples: np.ndarray,
) -> None:
    """Write the first embedding from successive roots of each of `searches` to `samples`, up to its capacity."""
    for search_index in searches:
        candidate_index = batch.headers[search_index, CANDIDATE]
        steps = batch.steps[search_index]
        sample_count = 0
        for root in range(np.int64(steps[0, RANK_START]), np.int64(steps[0, RANK_STOP])):
            if sample_count == samples.shape[1]:
                break
            if _search_from_root(graph_index, batch, search_index, root, np.bool_(False), stack, cancel_flag):
                for step in range(batch.headers[search_index, STEP_COUNT]):
                    samples[candidate_index, sample_count, steps[step, PATTERN_VERTEX]] = stack[step, _IMAGE]
                sample_count += 1


@compile_inline
def _search_from_root(
    graph_index: GraphIndex,
    batch: SearchBatch,
    search_index: int,
    root: int,
    count_all: bool,
    stack: np.ndarray,
    cancel_flag: np.ndarray,
) -> int:
    """Return the number of embeddings that map step 0 of `search_index` to the rank `root`.

    Without `count_all`, stop at the first embedding, and leave its images in `stack`.
    """
    steps = batch.steps[search_index]
    back_edges = batch.back_edges[search_index]
    step_count = np.int64(batch.headers[search_index, STEP_COUNT])
    enumerated_step_count = np.int64(batch.headers[search_index, FIRST_LEAF_STEP]) if count_all else step_count
    if get_degree(graph_index.edge_offsets, root) < steps[0, MIN_DEGREE]:
        return 0
    stack[0, _IMAGE] = root
    step = np.int64(0)
    embedding_count = 0
    while True:
        # All steps up to `step` have an image.
        if step + 1 < enumerated_step_count:
            step += 1
            _begin_step(graph_index, steps, back_edges, step, stack)
        elif not count_all:
            return 1
        else:
            # After a solution, no step may be skipped, so the conflict set contains all earlier steps.
            stack[step, _CONFLICT_SET] = (1 << step) - 1
            embedding_count += _count_leaf_assignments(graph_index, steps, back_edges, step + 1, step_count, stack)
        # Advance `step` to its next feasible image, and backjump while there is none.
        while step:
            edge_key = graph_index.edge_keys[stack[step, _CURSOR]]
            if edge_key < stack[step, _BASE_KEY] + steps[step, RANK_STOP]:
                image = edge_key - stack[step, _BASE_KEY]
                stack[step, _CURSOR] += 1
                stack[step, _IMAGE] = image
                if _is_feasible(graph_index, steps, back_edges, batch.domains, step, image, stack):
                    break
            else:
                conflict_set = stack[step, _CONFLICT_SET]
                step = _HIGHEST_BIT - count_leading_zeros(conflict_set)
                stack[step, _CONFLICT_SET] |= conflict_set ^ (1 << step)
        if not step or cancel_flag[0]:
            return embedding_count


@compile_inline
def _begin_step(
    graph_index: GraphIndex, steps: np.ndarray, back_edges: np.ndarray, step: int, stack: np.ndarray
) -> int:
    """Select the pivot of `step` and initialise its row of `stack`. Return the lowest rank that its image can have."""
    conflict_set = 0
    pivot_edge = 0
    pivot_degree = _NO_DEGREE
    for back_edge in range(steps[step - 1, BACK_EDGE_STOP], steps[step, BACK_EDGE_STOP]):
        earlier_step = back_edges[back_edge, BACK_EDGE_STEP]
        conflict_set |= 1 << earlier_step
        degree = get_degree(graph_index.edge_offsets, stack[earlier_step, _IMAGE])
        if degree < pivot_degree:
            pivot_edge = back_edge
            pivot_degree = degree
    min_rank = steps[step, RANK_START]
    twin_step = steps[step, TWIN_STEP]
    if twin_step != NO_STEP:
        min_rank = stack[twin_step, _IMAGE] + 1
        conflict_set |= 1 << twin_step
    pivot = stack[back_edges[pivot_edge, BACK_EDGE_STEP], _IMAGE]
    base_key = compute_base_key(graph_index, pivot, back_edges[pivot_edge, BACK_EDGE_LABEL])
    stack[step, _CURSOR] = find_edge_key(graph_index, pivot, base_key + min_rank)
    stack[step, _BASE_KEY] = base_key
    stack[step, _PIVOT_EDGE] = pivot_edge
    stack[step, _CONFLICT_SET] = conflict_set
    return min_rank


@compile_inline
def _is_feasible(
    graph_index: GraphIndex,
    steps: np.ndarray,
    back_edges: np.ndarray,
    domains: np.ndarray,
    step: int,
    image: int,
    stack: np.ndarray,
) -> bool:
    """Return whether `image` is feasible for `step`. An earlier step with that image is added to the conflict set."""
    domain_offset = steps[step, DOMAIN_OFFSET]
    if domain_offset != NO_DOMAIN:
        slot = image - steps[step, RANK_START]
        if not (domains[domain_offset + (slot >> WORD_SHIFT)] >> (slot & (SLOTS_PER_WORD - 1))) & 1:
            return False
    if get_degree(graph_index.edge_offsets, image) < steps[step, MIN_DEGREE]:
        return False
    for earlier_step in range(step):
        if stack[earlier_step, _IMAGE] == image:
            stack[step, _CONFLICT_SET] |= 1 << earlier_step
            return False
    for back_edge in range(steps[step - 1, BACK_EDGE_STOP], steps[step, BACK_EDGE_STOP]):
        if back_edge != stack[step, _PIVOT_EDGE]:
            earlier_image = stack[back_edges[back_edge, BACK_EDGE_STEP], _IMAGE]
            edge_label = back_edges[back_edge, BACK_EDGE_LABEL] ^ graph_index.reverse_mask
            if not has_edge(graph_index, image, edge_label, earlier_image):
                return False
    return True


@compile_inline
def _count_leaf_assignments(
    graph_index: GraphIndex,
    steps: np.ndarray,
    back_edges: np.ndarray,
    first_leaf_step: int,
    step_count: int,
    stack: np.ndarray,
) -> int:
    """Return the number of ways to assign the steps from `first_leaf_step` on, given the earlier images in `stack`.

    A run of k twin leaves, whose pivot has n unused neighbours of the required type, contributes the factor C(n, k).
    """
    assignment_count = 1
    available_count = 0
    assigned_count = 0
    for step in range(first_leaf_step, step_count):
        if step == first_leaf_step or steps[step, TWIN_STEP] != step - 1:
            min_rank = _begin_step(graph_index, steps, back_edges, step, stack)
            rank_stop = steps[step, RANK_STOP]
            pivot_edge = steps[step - 1, BACK_EDGE_STOP]  # A leaf has only one back edge.
            pivot = stack[back_edges[pivot_edge, BACK_EDGE_STEP], _IMAGE]
            available_count = (
                find_edge_key(graph_index, pivot, stack[step, _BASE_KEY] + rank_stop) - stack[step, _CURSOR]
            )
            if available_count == 0:
                return 0
            for earlier_step in range(first_leaf_step):
                image = stack[earlier_step, _IMAGE]
                if min_rank <= image < rank_stop and image != pivot:
                    available_count -= has_edge(graph_index, pivot, back_edges[pivot_edge, BACK_EDGE_LABEL], image)
            assigned_count = 0
        if available_count == assigned_count:
            return 0
        # C(n, k + 1) = C(n, k) * (n - k) / (k + 1). The slow division is skipped where the divisor is 1.
        assignment_count *= available_count - assigned_count
        if assigned_count:
            assignment_count //= assigned_count + 1
        assigned_count += 1
    return assignment_count
