"""Find a read's loci in the few windows that its seeds cannot exclude.

A round looks up seeds, and scores the windows in which `seed_bounds` allows a score of the read's threshold or more.
If the cutoff of their best score reaches the threshold, they contain every locus, as the full search would find them.

1. The probe uses the longest seeds, and predicts the threshold from their hits. That proves most reads. For the others,
   its best window gives a lower bound on the score.
2. The proof takes the cutoff of that lower bound as the threshold, with the cheapest seeds whose seedless bound is
   below it. An unmapped read requires no loci, so the proof is repeated if it shows that such a read is mapped.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import expand_counts
from warpmill.methods.align.best_hits import BestHits
from warpmill.methods.align.chunk import EncodedRegions, Hits, Queries, ReadChunk
from warpmill.methods.align.options import MAX_READ_LENGTH, AlignOptions
from warpmill.methods.align.seed_bounds import BOUND_UNIT, create_scheme
from warpmill.methods.align.seed_finder import SeedFinder
from warpmill.methods.align.seed_kernels import (
    CLUSTER_BOUND,
    CLUSTER_FIRST,
    CLUSTER_LAST,
    CLUSTER_READ,
    SUMMARY_DIAGONAL,
    SUMMARY_FIELD_COUNT,
    SUMMARY_STRAND,
    find_bounded_clusters,
    find_match_clusters,
)
from warpmill.methods.align.seed_plans import SeedPlanner, SeedPlans
from warpmill.methods.align.tables import LENGTH
from warpmill.methods.align.window_search import search_candidates
from warpmill.methods.align.windows import STRAND_COUNT, compute_max_span

NO_SCORE_FLOOR = -(1 << 40)

_MAX_PROOF_ROUNDS = 2
_MAX_PROBE_WINDOWS = 8  # With more windows, it is cheaper to raise the threshold first.
_PROBE_GAP_COUNT = 2  # The predicted threshold leaves room for this many gaps, which cost more than the bound charges.
_PROBE_MARGIN_DIVISOR = 8  # A window that only gives a lower bound has margins of at most the read length over this.


class SeededReads(NamedTuple):
    """Reads of a chunk, with a row of a read table for each strand."""

    read_indices: np.ndarray
    strand_table: np.ndarray
    floors: np.ndarray  # A score below its floor does not have to be determined.
    lower_bounds: np.ndarray  # A score that the read is known to reach.

    @property
    def lengths(self) -> np.ndarray:
        return self.strand_table[:, 0, LENGTH]

    def select_rows(self, selection: np.ndarray) -> "SeededReads":
        """Return the reads that `selection`, a mask or an index array, selects."""
        return SeededReads(*(column[selection] for column in self))


class RoundResult(NamedTuple):
    """The outcome of a round for each of its reads."""

    is_proven: np.ndarray  # The best hits of the read are known, or its score is below its floor.
    lower_bounds: np.ndarray  # The best score in the windows of this round and of the previous ones.
    required_thresholds: np.ndarray  # A round with at most this threshold would prove that score.
    hit_counts: np.ndarray
    column_counts: np.ndarray  # The total length of the windows that can reach the threshold, or 0 if it is unknown.


class SeededSearch:
    """Searches the `queries` of `chunk` at `query_indices`, which are sorted longest first, and adds to `best_hits`."""

    def __init__(
        self,
        chunk: ReadChunk,
        queries: Queries,
        query_indices: np.ndarray,
        finder: SeedFinder,
        planner: SeedPlanner,
        best_hits: BestHits,
    ) -> None:
        self._chunk = chunk
        self._queries = queries
        self._query_indices = query_indices
        self._finder = finder
        self._planner = planner
        self._best_hits = best_hits

    def list_reads(self, floors: np.ndarray) -> SeededReads:
        """Return the reads of the queries. `floors` has an element for each read of the chunk."""
        queries = self._queries
        strand_keys = STRAND_COUNT * queries.read_indices + queries.is_reverse
        first_queries = self._query_indices[np.diff(strand_keys[self._query_indices], prepend=-1) != 0]
        first_queries = first_queries.reshape(-1, STRAND_COUNT)
        read_indices = queries.read_indices[first_queries[:, 0]]
        lower_bounds = np.full(len(read_indices), NO_SCORE_FLOOR)
        return SeededReads(read_indices, queries.table[first_queries], floors[read_indices], lower_bounds)

    def prove_reads(self, reads: SeededReads) -> np.ndarray:
        """Run the probe and the proof on `reads`, and return the mask of those that are proven."""
        result = self.probe_reads(reads)
        is_proven = result.is_proven.copy()
        row_indices = np.arange(len(is_proven))
        is_pending = ~is_proven
        for _ in range(_MAX_PROOF_ROUNDS):
            if not is_pending.any():
                break
            reads = reads._replace(lower_bounds=result.lower_bounds).select_rows(is_pending)
            plans, plan_seconds = self._planner.plan_proofs(reads.lengths, result.required_thresholds[is_pending])
            is_planned = plan_seconds <= self._planner.compute_max_proof_seconds(reads.lengths)
            reads = reads.select_rows(is_planned)
            row_indices = row_indices[is_pending][is_planned]
            plans = SeedPlans(*(column[is_planned] for column in plans))
            result = self._run_round(reads, plans, plan_seconds[is_planned], is_probe=False)
            is_proven[row_indices] = result.is_proven
            is_pending = ~result.is_proven & (result.lower_bounds > reads.lower_bounds)
        return is_proven

    def probe_reads(self, reads: SeededReads) -> RoundResult:
        """Run the first round on `reads`."""
        plans = self._planner.plan_probes(reads.lengths, reads.floors - self._chunk.score_ranges[reads.read_indices])
        return self._run_round(reads, plans, self._planner.estimate_probe_seconds(reads.lengths), is_probe=True)

    def search_near_matches(self, reads: SeededReads, match_length: int) -> None:
        """Search `reads` only in the flanks of their exact matches of `match_length` bases."""
        regions = self._chunk.regions
        read_tables = (reads.strand_table, _compute_flank_lengths(reads.lengths))
        read_seconds = self._planner.estimate_match_seconds(reads.lengths)
        for _, clusters in self._finder.find_clusters(
            find_match_clusters, self._chunk, read_tables, match_length, read_seconds, min_spacing=match_length
        ):
            rows, strands, starts, last_positions, _ = clusters.T
            candidates, _ = _create_candidates(regions, reads.read_indices[rows], strands, starts, last_positions + 1)
            for hits in search_candidates(self._chunk, self._queries, self._query_indices, candidates):
                self._best_hits.add_hits(hits)

    def _run_round(self, reads: SeededReads, plans: SeedPlans, read_seconds: np.ndarray, is_probe: bool) -> RoundResult:
        """Look up the seeds of `plans` for `reads`, which take about `read_seconds`, and score their windows.

        If `is_probe`, thresholds are predicted, and a read that cannot be proven is scored at its best diagonal.
        """
        options = self._chunk.options
        lengths = reads.lengths
        # The kernel predicts no threshold when the margin exceeds every score.
        prediction_margin = _PROBE_GAP_COUNT * options.gap_open if is_probe else -NO_SCORE_FLOOR
        summaries = np.zeros((len(lengths), SUMMARY_FIELD_COUNT), np.int64)
        hit_counts, thresholds, _, _ = summaries.T
        lower_bounds = reads.lower_bounds.copy()
        requires_loci = is_probe | self._requires_loci(reads, lower_bounds)
        score_ranges = np.where(requires_loci, self._chunk.score_ranges[reads.read_indices], 0)
        is_proven = np.zeros(len(lengths), bool)
        complete_column_counts = np.zeros(len(lengths))
        for is_in_batch, clusters in self._finder.find_clusters(
            find_bounded_clusters,
            self._chunk,
            (reads.strand_table, np.column_stack(plans), score_ranges, summaries),
            (options.match, options.mismatch, prediction_margin),
            read_seconds,
            min_spacing=int(lengths.min(initial=MAX_READ_LENGTH)),
        ):
            # A path that reaches its threshold starts and ends within `margins` of every diagonal that it visits.
            margins = compute_max_span(lengths, thresholds, options) - lengths
            diagonal_lengths = lengths + 2 * margins
            rows = clusters[:, CLUSTER_READ]
            window_lengths = clusters[:, CLUSTER_LAST] - clusters[:, CLUSTER_FIRST] + diagonal_lengths[rows]
            column_counts = np.bincount(rows, window_lengths, len(lengths))

            # The clusters of a read with `is_complete` cover every path that reaches its threshold.
            is_complete = is_in_batch & (hit_counts <= plans.max_hit_counts)
            is_complete &= thresholds * BOUND_UNIT > plans.seedless_bounds
            complete_column_counts[is_complete] = column_counts[is_complete]
            window_seconds = self._planner.estimate_window_seconds(lengths, column_counts)
            is_scored = is_complete & (window_seconds <= self._planner.compute_max_proof_seconds(lengths))
            if is_probe:
                is_scored &= column_counts <= _MAX_PROBE_WINDOWS * diagonal_lengths
            clusters = clusters[is_scored[rows], :CLUSTER_BOUND]
            if is_probe:
                clusters = np.concatenate([clusters, _list_best_diagonals(summaries, is_in_batch & ~is_scored)])
                margins = np.where(is_scored, margins, np.minimum(margins, lengths // _PROBE_MARGIN_DIVISOR))

            hit_batches = list(self._score_clusters(reads, clusters, margins, thresholds))
            for hits, hit_rows in hit_batches:
                np.maximum.at(lower_bounds, hit_rows, hits.scores)
            is_proven |= is_scored & (thresholds <= self._compute_required_thresholds(reads, lower_bounds))
            is_reported = is_proven & (lower_bounds >= reads.floors)
            for hits, hit_rows in hit_batches:
                self._best_hits.add_hits(
                    hits.select_rows(is_reported[hit_rows] & (hits.scores >= thresholds[hit_rows]))
                )
        required_thresholds = self._compute_required_thresholds(reads, lower_bounds)
        return RoundResult(is_proven, lower_bounds, required_thresholds, hit_counts, complete_column_counts)

    def _requires_loci(self, reads: SeededReads, scores: np.ndarray) -> np.ndarray:
        """Return whether each of `reads` is mapped and reaches its floor, if it has its element of `scores`."""
        return scores >= np.maximum(reads.floors, self._best_hits.thresholds.min_scores[reads.read_indices])

    def _compute_required_thresholds(self, reads: SeededReads, scores: np.ndarray) -> np.ndarray:
        """Return the score from which all paths of each of `reads` must be found, if `scores` are the best ones."""
        cutoffs = self._best_hits.thresholds.compute_cutoffs(scores, reads.read_indices)
        return np.where(self._requires_loci(reads, scores), cutoffs, np.maximum(scores, reads.floors))

    def _score_clusters(
        self, reads: SeededReads, clusters: np.ndarray, margins: np.ndarray, thresholds: np.ndarray
    ) -> Iterator[tuple[Hits, np.ndarray]]:
        """Yield the hits in the windows of `clusters`, and the row of `reads` for each hit.

        A window extends a cluster by its read's `margins`. Scores below the read's `thresholds` may be too low.
        """
        chunk = self._chunk
        lengths = reads.lengths
        rows, strands, first_diagonals, last_diagonals = clusters.T
        starts = first_diagonals - (lengths + margins)[rows]
        stops = last_diagonals + margins[rows]
        candidates, window_indices = _create_candidates(chunk.regions, reads.read_indices[rows], strands, starts, stops)
        # A window contains the entire diagonals of its paths, so its slack is only what the ends of its region remove.
        _, _, candidate_starts, candidate_ends, _ = candidates.T
        slacks = (stops - starts)[window_indices] - (candidate_ends - candidate_starts)
        slacks = np.minimum(
            slacks, np.clip(lengths - thresholds // chunk.options.match, 0, lengths)[rows[window_indices]]
        )
        rows_by_read = np.zeros(chunk.read_count, np.int64)
        rows_by_read[reads.read_indices] = np.arange(len(lengths))
        for hits in search_candidates(chunk, self._queries, self._query_indices, candidates, slacks):
            yield hits, rows_by_read[self._queries.read_indices[hits.query_indices]]


def compute_match_floors(lengths: np.ndarray, match_length: int, options: AlignOptions) -> np.ndarray:
    """Return the scores from which every path of reads of `lengths` is in the flanks of a match of `match_length`."""
    seedless_bounds = create_scheme(match_length, 1, options).compute_seedless_bounds(lengths, options.match)
    max_deletions = _compute_flank_lengths(lengths) - lengths
    max_overhanging_scores = lengths * options.match - options.gap_open - max_deletions * options.gap_extend
    return np.maximum(seedless_bounds // BOUND_UNIT, max_overhanging_scores) + 1


def _list_best_diagonals(summaries: np.ndarray, is_selected: np.ndarray) -> np.ndarray:
    """Return a cluster, without its bound, for the best diagonal of each row of `summaries` that `is_selected`."""
    rows = np.flatnonzero(is_selected & (summaries[:, SUMMARY_DIAGONAL] > 0))
    diagonals = summaries[rows, SUMMARY_DIAGONAL]
    return np.column_stack([rows, summaries[rows, SUMMARY_STRAND], diagonals, diagonals])


def _compute_flank_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return the bases on either side of an exact match that `min_seed_length` searches, for reads of `lengths`."""
    return lengths + lengths // 2


def _create_candidates(
    regions: EncodedRegions, read_indices: np.ndarray, strands: np.ndarray, starts: np.ndarray, stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the candidates of `read_indices` and `strands` from `starts` to `stops` of the concatenated `regions`.

    A window has a candidate in each region that it overlaps. The second result is the window of each candidate.
    """
    last_position = len(regions.bases) - 1
    first_regions = regions.find_region_indices(starts.clip(0, last_position))
    last_regions = regions.find_region_indices((stops - 1).clip(0, last_position))
    window_indices, ordinals = expand_counts(last_regions - first_regions + 1)
    region_indices = first_regions[window_indices] + ordinals
    region_starts = regions.offsets[region_indices]
    candidate_starts = np.maximum(starts[window_indices] - region_starts, 0)
    candidate_ends = np.minimum(stops[window_indices], regions.offsets[region_indices + 1]) - region_starts
    columns = [read_indices[window_indices], region_indices, candidate_starts, candidate_ends, strands[window_indices]]
    return np.column_stack(columns), window_indices
