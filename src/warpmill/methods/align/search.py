"""The score pass: find the best score of each read, and the ranges of the regions that contain its loci."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpmill.core.alignments import UNSCORED
from warpmill.methods.align.best_hits import BestHits
from warpmill.methods.align.chunk import Hits, Queries, ReadChunk, concatenate_hits
from warpmill.methods.align.clipping import ClipLimits, compute_clip_limits
from warpmill.methods.align.seed_finder import SeedFinder
from warpmill.methods.align.seed_plans import SeedPlanner
from warpmill.methods.align.seeded_search import NO_SCORE_FLOOR, SeededSearch, compute_match_floors
from warpmill.methods.align.tables import LENGTH
from warpmill.methods.align.thresholds import Thresholds
from warpmill.methods.align.window_search import search_candidates, search_regions


class SearchResult(NamedTuple):
    """The best score of each read, or UNSCORED, and the hits of `queries` that reach its cutoff if it is mapped."""

    scores: np.ndarray
    queries: Queries
    hits: Hits


class Seeding(NamedTuple):
    """The seed index of a search, and the reads that use it."""

    finder: SeedFinder
    planner: SeedPlanner
    is_probed: np.ndarray  # One element for each read of the chunk.
    scores_unmapped_reads: bool  # If false, a read that is proven to be unmapped is UNSCORED.


def search_reads(
    chunk: ReadChunk, candidates: np.ndarray | None, seeding: Seeding, thresholds: Thresholds
) -> SearchResult:
    """Score the reads of `chunk` for `thresholds`, in their `candidates` or else in all regions with `seeding`."""
    limits = compute_clip_limits(chunk.lengths, chunk.options)
    # Enforcing `limits.total` requires one pass per split, so all reads are first scored without it.
    queries = build_relaxed_queries(chunk, np.flatnonzero(chunk.lengths), limits)
    result = _search_queries(chunk, queries, candidates, seeding, thresholds)

    # A path that exceeds `limits.total` scores at most `max_overclipped_scores`, so a higher score is exact.
    has_window = result.scores > UNSCORED
    max_overclipped_scores = (chunk.lengths - limits.total - 1) * chunk.options.match
    min_relevant_scores = np.minimum(result.scores, thresholds.compute_cutoffs(result.scores))
    needs_rescoring = has_window & (limits.count_splits() > 1) & (min_relevant_scores <= max_overclipped_scores)
    if needs_rescoring.any():
        split_queries = chunk.build_queries(np.flatnonzero(needs_rescoring), limits)
        split_result = _search_queries(chunk, split_queries, candidates, seeding, thresholds)
        result = _replace_reads(result, needs_rescoring, split_result)

    # The kernels can omit the empty alignment, which clips the entire read and scores 0.
    allows_empty_alignment = (has_window | (chunk.lengths == 0)) & (limits.total >= chunk.lengths)
    scores = np.where(allows_empty_alignment, np.maximum(result.scores, 0), result.scores)
    read_indices = result.queries.read_indices[result.hits.query_indices]
    is_mapped = (result.scores == scores) & (scores >= thresholds.min_scores)
    return SearchResult(scores, result.queries, result.hits.select_rows(is_mapped[read_indices]))


def build_relaxed_queries(chunk: ReadChunk, read_indices: np.ndarray, limits: ClipLimits) -> Queries:
    """Return the queries of the reads `read_indices` of `chunk`, with `limits` for each end but no total limit."""
    return chunk.build_queries(read_indices, limits._replace(total=limits.left + limits.right))


def compute_score_floors(chunk: ReadChunk, min_scores: np.ndarray, scores_unmapped_reads: bool) -> np.ndarray:
    """Return the score below which seeds need not determine the score of each read of `chunk`.

    It is at least `min_scores` unless `scores_unmapped_reads`. A read that may have a locus outside the windows of
    `min_seed_length` is below its floor, and is searched only in those windows.
    """
    floors = np.full(chunk.read_count, NO_SCORE_FLOOR) if scores_unmapped_reads else min_scores
    if match_length := chunk.options.min_seed_length:
        return np.maximum(floors, compute_match_floors(chunk.lengths, match_length, chunk.options) + chunk.score_ranges)
    return floors


def _replace_reads(result: SearchResult, is_replaced: np.ndarray, replacement: SearchResult) -> SearchResult:
    """Return `result` with the scores and hits of `replacement` for the reads in the mask `is_replaced`."""
    scores = np.where(is_replaced, replacement.scores, result.scores)
    queries = Queries(*map(np.concatenate, zip(result.queries, replacement.queries, strict=True)))
    retained_hits = result.hits.select_rows(~is_replaced[result.queries.read_indices[result.hits.query_indices]])
    shifted_indices = replacement.hits.query_indices + len(result.queries.table)
    hits = concatenate_hits([retained_hits, replacement.hits._replace(query_indices=shifted_indices)])
    return SearchResult(scores, queries, hits)


def _search_queries(
    chunk: ReadChunk, queries: Queries, candidates: np.ndarray | None, seeding: Seeding, thresholds: Thresholds
) -> SearchResult:
    """Return the best score of each read over its `queries`, and the hits that reach its cutoff in `thresholds`."""
    best_hits = BestHits(chunk, queries, thresholds)
    for query_indices in group_by_length(queries):
        if candidates is not None:
            hit_batches = search_candidates(chunk, queries, query_indices, candidates)
        else:
            floors = compute_score_floors(chunk, thresholds.min_scores, seeding.scores_unmapped_reads)
            unproven_indices = _search_with_seeds(chunk, queries, query_indices, seeding, floors, best_hits)
            hit_batches = search_regions(chunk, queries, unproven_indices, thresholds.compute_cutoffs(best_hits.scores))
        for hits in hit_batches:
            best_hits.add_hits(hits)
    return SearchResult(best_hits.scores, queries, best_hits.collect_hits())


def group_by_length(queries: Queries) -> Iterator[np.ndarray]:
    """Yield the indices of the `queries` in each power of 4 of length, whose longest sets the overlap of segments."""
    length_classes = np.log2(queries.table[:, LENGTH]).astype(int) // 2
    for length_class in np.unique(length_classes):
        yield np.flatnonzero(length_classes == length_class)


def _search_with_seeds(
    chunk: ReadChunk,
    queries: Queries,
    query_indices: np.ndarray,
    seeding: Seeding,
    floors: np.ndarray,
    best_hits: BestHits,
) -> np.ndarray:
    """Add the hits that `seeding` finds above `floors` to `best_hits`, and return the `query_indices` that remain."""
    match_length = chunk.options.min_seed_length
    if not match_length and not seeding.is_probed.any():
        return query_indices
    search = SeededSearch(chunk, queries, query_indices, seeding.finder, seeding.planner, best_hits)
    reads = search.list_reads(floors)
    probed_reads = reads.select_rows(seeding.is_probed[reads.read_indices])
    is_proven = np.zeros(chunk.read_count, bool)
    is_proven[probed_reads.read_indices] = search.prove_reads(probed_reads)
    if not match_length:
        return query_indices[~is_proven[queries.read_indices[query_indices]]]
    search.search_near_matches(reads.select_rows(best_hits.scores[reads.read_indices] == UNSCORED), match_length)
    return query_indices[:0]
