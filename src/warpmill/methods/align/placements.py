"""Apply the tie rule to the best paths in hits, and discard the hits that cannot contain a listed locus."""

from typing import NamedTuple, Protocol

import numpy as np

from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.methods.align.chunk import Hits, Queries, ReadChunk
from warpmill.methods.align.tables import (
    AMBIGUOUS_BASE,
    BEST_KEY,
    FIRST_END,
    FIRST_END_ROW,
    LAST_START_ROW,
    LENGTH,
    OFFSET,
)
from warpmill.methods.align.windows import STRAND_COUNT, compute_max_span, compute_sort_positions

MAX_LOCI = 16  # The loci of one read that affect its MAPQ and its pairing.

_MIN_COMPETING_HITS = 2 * MAX_LOCI  # One path overlaps hits in at most two buckets of `_select_competitive_hits`.
_MAX_RETAINED_HITS = 2 * _MIN_COMPETING_HITS  # The tie rule is applied to the hits of a read that retains more.


class Placements(NamedTuple):
    """Paths before their traceback. Clips refer to the aligned strand, and columns to the concatenated regions."""

    read_indices: np.ndarray
    is_reverse: np.ndarray
    scores: np.ndarray
    leading_clips: np.ndarray
    trailing_clips: np.ndarray
    base_offsets: np.ndarray  # The offset of the first aligned base in `ReadChunk.bases`.
    aligned_lengths: np.ndarray
    starts: np.ndarray
    max_stops: np.ndarray  # An upper bound on the end of the path.

    def select_rows(self, indices: np.ndarray) -> "Placements":
        """Return the placements at `indices`."""
        return Placements(*(column[indices] for column in self))


class _Paths(Protocol):
    """The columns that the tie rule compares."""

    @property
    def scores(self) -> np.ndarray: ...

    @property
    def leading_clips(self) -> np.ndarray: ...

    @property
    def trailing_clips(self) -> np.ndarray: ...

    @property
    def is_reverse(self) -> np.ndarray: ...

    @property
    def starts(self) -> np.ndarray: ...


def sort_by_tie_rule(paths: _Paths, group_indices: np.ndarray, *last_keys: np.ndarray) -> np.ndarray:
    """Return the order of `paths` by `group_indices`, then by score and the tie rule, and then by `last_keys`."""
    clipped_counts = paths.leading_clips + paths.trailing_clips
    tie_keys = (-paths.trailing_clips, paths.starts, paths.is_reverse, clipped_counts)
    return np.lexsort((*last_keys, *tie_keys, -paths.scores, group_indices))


def rank_within_groups(group_indices: np.ndarray) -> np.ndarray:
    """Return the number of equal elements before each of the sorted, non-negative `group_indices`."""
    indices = np.arange(len(group_indices))
    return indices - np.maximum.accumulate(np.where(np.diff(group_indices, prepend=-1), indices, 0))


def place_hits(chunk: ReadChunk, queries: Queries, hits: Hits) -> Placements:
    """Return the path in each of `hits` with the best score, then the least clipping, and then the first start.

    It can outscore its hit only if it is outside the band of that hit, and then another hit contains it too.
    """
    options = chunk.options
    read_table = queries.table[hits.query_indices]
    lengths = read_table[:, LENGTH]
    starts = hits.starts.copy()
    # Below `gap_open`, every path with the deficit is gapless, so the first unclipped one is preferred.
    deficits = lengths * options.match - hits.scores
    is_placed = (deficits < options.gap_open) & (deficits % (options.match - options.mismatch) == 0)
    mismatch_counts = deficits // (options.match - options.mismatch)
    _find_unclipped_starts(chunk.bases, chunk.regions.bases, read_table, hits.stops, mismatch_counts, starts, is_placed)
    paths = np.zeros((4, len(starts)), np.int64)
    paths[:2] = hits.scores, starts
    rows = np.flatnonzero(~is_placed)
    paths[:, rows] = _break_ties(chunk, read_table[rows], hits.select_rows(rows))
    scores, starts, leading_clips, trailing_clips = paths
    return Placements(
        read_indices=queries.read_indices[hits.query_indices],
        is_reverse=queries.is_reverse[hits.query_indices],
        scores=scores,
        leading_clips=leading_clips,
        trailing_clips=trailing_clips,
        base_offsets=read_table[:, OFFSET] + leading_clips,
        aligned_lengths=lengths - leading_clips - trailing_clips,
        starts=starts,
        max_stops=hits.stops,
    )


def _break_ties(chunk: ReadChunk, read_table: np.ndarray, hits: Hits) -> list[np.ndarray]:
    """Return the score, the start and both clips of the preferred path of each row of `read_table` in `hits`."""
    lengths = read_table[:, LENGTH]
    # A path with this score clips at most `slacks` bases, and rows without path starts or ends run faster.
    slacks = lengths - hits.scores // chunk.options.match
    read_table[:, LAST_START_ROW] = np.minimum(read_table[:, LAST_START_ROW], slacks)
    read_table[:, FIRST_END_ROW] = np.maximum(read_table[:, FIRST_END_ROW], lengths - slacks)
    windows = np.stack([hits.starts, hits.stops - hits.starts, slacks], axis=1)
    results, units = chunk.compute_best_keys(read_table, windows, break_ties=True)
    score_unit = units.match // chunk.options.match
    negated_scores, tie_costs = np.divmod(units.zero - results[:, BEST_KEY], score_unit)
    clipped_counts, start_columns = np.divmod(tie_costs, units.clip)
    trailing_clips = lengths - results[:, FIRST_END]
    return [-negated_scores, hits.starts + start_columns, clipped_counts - trailing_clips, trailing_clips]


@compile_kernel
def _find_unclipped_starts(
    read_bases: np.ndarray,
    region_bases: np.ndarray,
    read_table: np.ndarray,
    stops: np.ndarray,
    mismatch_counts: np.ndarray,
    starts: np.ndarray,
    is_placed: np.ndarray,
) -> None:
    """Raise each of `starts` that `is_placed` to the first gapless path before `stops` with `mismatch_counts`.

    The paths align an entire row of `read_table` in `read_bases` to `region_bases`. Without one, clear `is_placed`.
    """
    for index in range(len(starts)):
        if not is_placed[index]:
            continue
        is_placed[index] = False
        read = read_bases[read_table[index, OFFSET] :]
        read_length = read_table[index, LENGTH]
        for start in range(starts[index], stops[index] - read_length + 1):
            remaining_count = mismatch_counts[index]
            for row in range(read_length):
                base = read[np.uint64(row)]
                remaining_count -= (base != region_bases[np.uint64(start + row)]) | (base == AMBIGUOUS_BASE)
                if remaining_count < 0:
                    break
            if remaining_count == 0:
                starts[index] = start
                is_placed[index] = True
                break


def discard_redundant_hits(chunk: ReadChunk, queries: Queries, hits: Hits) -> Hits:
    """Return `hits` of `queries`, without most of those whose paths are all worse than MAX_LOCI loci of their read."""
    for max_hit_count, breaks_ties in ((_MIN_COMPETING_HITS, False), (_MAX_RETAINED_HITS, True)):
        read_indices = queries.read_indices[hits.query_indices]
        has_many_hits = (np.bincount(read_indices)[read_indices] > max_hit_count) & (hits.scores > 0)
        if not has_many_hits.any():
            break
        is_retained = ~has_many_hits
        is_retained[has_many_hits] = _select_competitive_hits(
            chunk, queries, hits.select_rows(has_many_hits), breaks_ties
        )
        hits = hits.select_rows(is_retained)
    return hits


def _select_competitive_hits(chunk: ReadChunk, queries: Queries, hits: Hits, breaks_ties: bool) -> np.ndarray:
    """Return the mask of the `hits` that are not worse than others of their read in _MIN_COMPETING_HITS buckets.

    Hits are compared by score, and if `breaks_ties` also by the tie rule. A bucket is a range of starts on one strand.
    The best path of a hit is a locus, or overlaps a better one, so those buckets prove that MAX_LOCI loci are better.
    """
    read_indices = queries.read_indices[hits.query_indices]
    max_spans = compute_max_span(chunk.lengths[read_indices], hits.scores, chunk.options)
    if breaks_ties:
        placements = place_hits(chunk, queries, hits)
        starts, range_lengths = placements.starts, max_spans
        order = sort_by_tie_rule(placements, read_indices, -placements.max_stops)
    else:
        starts, range_lengths = hits.starts, hits.stops - hits.starts
        order = np.lexsort((-hits.scores, read_indices))
    bucket_widths = np.zeros((2, chunk.read_count), np.int64)
    np.maximum.at(bucket_widths[0], read_indices, max_spans)
    np.maximum.at(bucket_widths[1], read_indices, range_lengths)
    strand_keys = STRAND_COUNT * read_indices + queries.is_reverse[hits.query_indices]
    buckets = compute_sort_positions(strand_keys, starts // bucket_widths.sum(axis=0)[read_indices])

    _, first_ranks = np.unique(buckets[order], return_index=True)
    first_ranks.sort()
    limit_ranks = first_ranks[rank_within_groups(read_indices[order[first_ranks]]) == _MIN_COMPETING_HITS - 1]
    limit_indices = order[limit_ranks]
    if not breaks_ties:
        min_scores = np.zeros(chunk.read_count, np.int64)
        min_scores[read_indices[limit_indices]] = hits.scores[limit_indices]
        return hits.scores >= min_scores[read_indices]
    max_ranks = np.full(chunk.read_count, len(order))
    max_ranks[read_indices[limit_indices]] = limit_ranks
    return np.argsort(order) <= max_ranks[read_indices]
