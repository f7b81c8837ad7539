"""List the loci of each read: its best path, then the best path that overlaps no better one, and so on.

Paths overlap if they share a region base on the same strand. A read has at most MAX_LOCI loci, and none below its
cutoff. The list is the same for any hits that contain every path from the cutoff on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import wrap_numbers
from warpmill.methods.align.chunk import Hits, Queries, ReadChunk, concatenate_hits
from warpmill.methods.align.cigars import format_cigars
from warpmill.methods.align.paths import trace_placements
from warpmill.methods.align.placements import (
    MAX_LOCI,
    discard_redundant_hits,
    place_hits,
    rank_within_groups,
    sort_by_tie_rule,
)
from warpmill.methods.align.search import SearchResult
from warpmill.methods.align.thresholds import Thresholds
from warpmill.methods.align.window_search import search_windows
from warpmill.methods.align.windows import STRAND_COUNT, compute_sort_positions


class Loci(NamedTuple):
    """Traced paths. Clips refer to the aligned strand, and positions to the concatenated regions."""

    read_indices: np.ndarray
    is_reverse: np.ndarray
    scores: np.ndarray
    leading_clips: np.ndarray
    trailing_clips: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    gap_lengths: np.ndarray
    edit_counts: np.ndarray
    cigars: pa.Array

    def select_rows(self, indices: np.ndarray) -> "Loci":
        """Return the loci at `indices`."""
        return Loci._make([*(column[indices] for column in self[:-1]), self.cigars.take(wrap_numbers(indices))])


def merge_loci(batches: Sequence[Loci]) -> Loci:
    """Concatenate `batches`, and sort the loci by read, then best first."""
    *numeric_columns, cigars = zip(*batches, strict=True)
    loci = Loci._make([*map(np.concatenate, numeric_columns), pa.concat_arrays(cigars)])
    return loci.select_rows(sort_by_tie_rule(loci, loci.read_indices))


def list_loci(chunk: ReadChunk, result: SearchResult, thresholds: Thresholds) -> Loci:
    """Return the loci in the hits of `result` that reach the cutoffs of `thresholds`, by read and then best first.

    A round traces the best path in each group of overlapping hits, and then searches those hits without its bases.
    """
    scores, queries, hits = result
    cutoffs = thresholds.compute_cutoffs(scores)
    batches = []
    for _ in range(MAX_LOCI):
        hits, group_indices = _group_overlapping_hits(queries, hits)
        loci = _trace_best_paths(chunk, queries, hits, group_indices)
        batches.append(loci)
        hits = _exclude_ranges(chunk, queries, hits, loci.starts[group_indices], loci.stops[group_indices], cutoffs)
        if len(hits.scores) == 0:
            break
    if len(batches) > 1 or not np.diff(loci.read_indices).all():  # Otherwise `loci` is already sorted.
        loci = merge_loci(batches)
    # A path that only clips and inserts has no position.
    is_listed = (rank_within_groups(loci.read_indices) < MAX_LOCI) & (loci.stops > loci.starts)
    return loci if is_listed.all() else loci.select_rows(np.flatnonzero(is_listed))


def _group_overlapping_hits(queries: Queries, hits: Hits) -> tuple[Hits, np.ndarray]:
    """Return `hits` of `queries` in sorted order, and the index of each one's group of overlapping outer ranges."""
    strand_keys = STRAND_COUNT * queries.read_indices[hits.query_indices] + queries.is_reverse[hits.query_indices]
    starts = compute_sort_positions(strand_keys, hits.outer_starts)
    order = np.argsort(starts)
    max_stops = np.maximum.accumulate(compute_sort_positions(strand_keys, hits.outer_stops)[order])
    group_indices = np.zeros(len(order), np.int64)
    group_indices[1:] = np.cumsum(starts[order[1:]] >= max_stops[:-1])
    return hits.select_rows(order), group_indices


def _trace_best_paths(chunk: ReadChunk, queries: Queries, hits: Hits, group_indices: np.ndarray) -> Loci:
    """Return the preferred path in each group of `hits`, which are sorted by their `group_indices`."""
    group_scores = np.maximum.reduceat(hits.scores, np.flatnonzero(np.diff(group_indices, prepend=-1)))
    is_best = hits.scores == group_scores[group_indices]
    placements = place_hits(chunk, queries, hits.select_rows(is_best))
    if len(placements.scores) > len(group_scores):
        # Among overlapping hits with the same path, the one with the largest `max_stops` contains the entire path.
        order = sort_by_tie_rule(placements, group_indices[is_best], -placements.max_stops)
        placements = placements.select_rows(order[rank_within_groups(group_indices[is_best]) == 0])
    cigars = format_cigars(trace_placements(chunk, placements), placements, chunk.options)
    return Loci(
        read_indices=placements.read_indices,
        is_reverse=placements.is_reverse,
        scores=placements.scores,
        leading_clips=placements.leading_clips,
        trailing_clips=placements.trailing_clips,
        starts=placements.starts,
        stops=placements.starts + cigars.spans,
        gap_lengths=cigars.gap_lengths,
        edit_counts=cigars.edit_counts,
        cigars=cigars.strings,
    )


def _exclude_ranges(
    chunk: ReadChunk, queries: Queries, hits: Hits, starts: np.ndarray, stops: np.ndarray, cutoffs: np.ndarray
) -> Hits:
    """Return the hits that reach their read's `cutoffs` in each of `hits`, outside its range `starts` to `stops`."""
    has_range = stops > starts
    is_unaffected = has_range & ((hits.outer_stops <= starts) | (hits.outer_starts >= stops))
    query_indices = np.tile(hits.query_indices, 2)
    flank_starts = np.concatenate([hits.outer_starts, stops])
    flank_lengths = np.concatenate([starts, hits.outer_stops]) - flank_starts
    min_scores = cutoffs[queries.read_indices[query_indices]]
    is_searched = flank_lengths * chunk.options.match >= np.maximum(min_scores, 1)
    is_searched &= np.tile(has_range & ~is_unaffected, 2)
    flank_hits = search_windows(
        chunk, queries, *(column[is_searched] for column in (query_indices, flank_starts, flank_lengths, min_scores))
    )
    return discard_redundant_hits(chunk, queries, concatenate_hits([hits.select_rows(is_unaffected), flank_hits]))
