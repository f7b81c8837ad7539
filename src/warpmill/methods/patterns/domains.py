"""The domains of subgraph patterns: bit sets over the slots of a search (see `search_batch`).

For `MNI`, a pattern has one domain per vertex orbit, over the data vertices with the label of that orbit. For `GRAPHS`,
it has one domain over the graphs. For `COUNT`, it has none.

An embedding of a pattern contains an embedding of each of its parents, so a candidate's domain starts as the
intersection of the corresponding domains of its parents. The search then clears the slots that have no embedding, and
the support is the number of bits that remain. No embedding is ever stored.
"""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_set_bits, count_trailing_zeros
from warpmill.methods.patterns.candidates import NO_VERTEX, Candidates
from warpmill.methods.patterns.dfs_codes import extract_vertex_labels
from warpmill.methods.patterns.graph_index import RankedGraph
from warpmill.methods.patterns.miner import NO_PARENT
from warpmill.methods.patterns.search_batch import (
    COUNT,
    DOMAIN_OFFSET,
    FULL_WORD,
    GRAPHS,
    MNI,
    RANK_START,
    SLOTS_PER_WORD,
    SearchBatch,
)


class Domains(NamedTuple):
    """Concatenated domains. The domain of vertex v of pattern p starts at `offsets[p] + vertex_offsets[p, v]`."""

    words: np.ndarray  # uint32
    offsets: np.ndarray  # int64; pattern p has the words from offsets[p] to offsets[p + 1]
    vertex_offsets: np.ndarray  # int32 (pattern, vertex); equal within an orbit, and 0 unless the measure is MNI


def create_domains(candidates: Candidates, parent_domains: Domains | None, graph: RankedGraph, measure: int) -> Domains:
    """Return the initial domains of `candidates`: the intersections of `parent_domains`, or full if that is None."""
    candidate_count, max_vertex_count = candidates.orbits.shape
    if measure == MNI:
        word_counts = _count_words(np.diff(graph.label_offsets))[extract_vertex_labels(candidates.codes)]
        # Only the lowest vertex of each orbit has its own words.
        stored_counts = np.where(candidates.orbits == np.arange(max_vertex_count), word_counts, 0)
        orbit_offsets = stored_counts.cumsum(axis=1) - stored_counts
        vertex_offsets = np.take_along_axis(orbit_offsets, candidates.orbits.astype(np.intp), axis=1).astype(np.int32)
        offsets = compute_offsets(stored_counts.sum(axis=1))
    else:
        graph_word_count = _count_words(len(graph.graph_classes)) if measure == GRAPHS else 0
        word_counts = np.full((candidate_count, 1), graph_word_count)
        vertex_offsets = np.zeros((candidate_count, max_vertex_count), np.int32)
        offsets = compute_offsets(word_counts[:, 0])
    domains = Domains(np.full(offsets[-1], FULL_WORD, np.uint32), offsets, vertex_offsets)
    if parent_domains is not None and measure != COUNT:
        _intersect_parent_domains(
            candidates.parents, candidates.parent_vertices, parent_domains, word_counts, measure, domains
        )
    return domains


def compute_supports(
    batch: SearchBatch, domain_words: np.ndarray, graph: RankedGraph, class_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the support of each candidate of `batch` and its support by class, given the searched `domain_words`.

    The support of a pruned candidate is not exact, but it is below `batch.min_support`.
    """
    slot_counts = np.zeros((len(batch.headers), class_count), np.int64)
    _count_slots_by_class(batch._replace(domains=domain_words), graph.vertex_keys, graph.graph_classes, slot_counts)
    searched_candidates, first_searches = batch.find_first_searches()
    supports = np.zeros(batch.candidate_count, np.int64)
    supports[searched_candidates] = np.minimum.reduceat(slot_counts.sum(axis=1), first_searches)
    class_supports = np.zeros((batch.candidate_count, class_count), np.int64)
    class_supports[searched_candidates] = np.minimum.reduceat(slot_counts, first_searches)
    return supports, class_supports


@compile_inline
def trim_domain(words: np.ndarray, offset: int, slot_count: int) -> int:
    """Clear the padding bits of the domain of `slot_count` slots at `offset` in `words`, and count its set bits."""
    last_word = offset + (slot_count - 1) // SLOTS_PER_WORD
    padding_bit_count = -slot_count % SLOTS_PER_WORD
    words[last_word] &= FULL_WORD >> padding_bit_count
    set_bit_count = 0
    for word in range(offset, last_word + 1):
        set_bit_count += count_set_bits(words[word])
    return set_bit_count


def _count_words(slot_counts: int | np.ndarray) -> np.ndarray:
    """Return the number of words in domains of `slot_counts` slots."""
    return np.asarray((slot_counts + SLOTS_PER_WORD - 1) // SLOTS_PER_WORD)


@compile_kernel
def _intersect_parent_domains(
    parents: np.ndarray,
    parent_vertices: np.ndarray,
    parent_domains: Domains,
    word_counts: np.ndarray,
    measure: int,
    domains: Domains,
) -> None:
    """Intersect the `domains` of each candidate with those of its `parents`.

    `word_counts` has the length of each domain by (candidate, vertex). For `GRAPHS`, it has a single column.
    """
    for candidate_index in range(len(parents)):
        for edge in range(parents.shape[1]):
            parent_index = parents[candidate_index, edge]
            if parent_index == NO_PARENT:
                continue
            for vertex in range(word_counts.shape[1]):
                source_offset = parent_domains.offsets[parent_index]
                if measure == MNI:
                    parent_vertex = parent_vertices[candidate_index, edge, vertex]
                    if parent_vertex == NO_VERTEX:
                        continue
                    source_offset += parent_domains.vertex_offsets[parent_index, parent_vertex]
                target_offset = domains.offsets[candidate_index] + domains.vertex_offsets[candidate_index, vertex]
                # Unsigned indices need no check for negative values, which lets LLVM vectorise the loop.
                for word_index in range(word_counts[candidate_index, vertex]):
                    source_word = parent_domains.words[np.uint64(source_offset + word_index)]
                    domains.words[np.uint64(target_offset + word_index)] &= source_word


@compile_kernel
def _count_slots_by_class(
    batch: SearchBatch, vertex_keys: np.ndarray, graph_classes: np.ndarray, slot_counts: np.ndarray
) -> None:
    """Add the set bits in the root domain of each search of `batch` to `slot_counts`, by (search, class)."""
    has_one_class = slot_counts.shape[1] == 1
    for search_index in range(len(batch.headers)):
        domain_offset = batch.steps[search_index, 0, DOMAIN_OFFSET]
        rank_start = batch.steps[search_index, 0, RANK_START]
        for word_index in range(batch.work_offsets[search_index + 1] - batch.work_offsets[search_index]):
            slot_mask = np.int64(batch.domains[domain_offset + word_index])
            if has_one_class:
                slot_counts[search_index, 0] += count_set_bits(slot_mask)
                continue
            while slot_mask:
                slot = SLOTS_PER_WORD * word_index + count_trailing_zeros(slot_mask)
                slot_mask &= slot_mask - 1
                graph_index = slot if batch.measure == GRAPHS else vertex_keys[rank_start + slot] % len(graph_classes)
                slot_counts[search_index, graph_classes[graph_index]] += 1
