"""Estimate the time of the seeded search from the probes of a sample of the reads."""

from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.methods.align.best_hits import BestHits
from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.clipping import compute_clip_limits
from warpmill.methods.align.cpu import CpuKernels
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.search import build_relaxed_queries, compute_score_floors, group_by_length
from warpmill.methods.align.seed_finder import SeedFinder
from warpmill.methods.align.seed_plans import SeedPlanner
from warpmill.methods.align.seeded_search import RoundResult, SeededSearch
from warpmill.methods.align.thresholds import compute_thresholds

_PLACEMENT_COLUMNS_PER_BASE = 2  # The passes after the score pass cost as much as a window of this many read lengths.
_MATCH_COLUMNS_PER_BASE = 5  # The window of an exact match of `min_seed_length`, in read lengths.


class SampleEstimate(NamedTuple):
    """The mean time of a base of a sample, and the fraction of its reads that require no full search."""

    seconds_per_base: float
    seeded_fraction: float


class ReadSample:
    """The probes of `reads`, a sample, in the regions of `finder`. They run on one core, whatever the device."""

    def __init__(
        self, reads: Collection, finder: SeedFinder, options: AlignOptions, scores_unmapped_reads: bool
    ) -> None:
        self.read_count = len(reads)
        self._options = options
        self._base_count = len(finder.regions.bases)
        self._lengths = reads.lengths
        chunk = ReadChunk(reads, finder.regions, options, CpuKernels(finder.regions.bases, thread_count=1))
        thresholds = compute_thresholds(chunk, None)
        floors = compute_score_floors(chunk, thresholds.min_scores, scores_unmapped_reads)
        self._probes = RoundResult(reads.lengths == 0, floors.copy(), floors.copy(), *np.zeros((2, len(reads))))

        planner = SeedPlanner(options, self._base_count, "cpu")
        queries = build_relaxed_queries(
            chunk, np.flatnonzero(chunk.lengths), compute_clip_limits(chunk.lengths, options)
        )
        best_hits = BestHits(chunk, queries, thresholds)
        for query_indices in group_by_length(queries):
            search = SeededSearch(chunk, queries, query_indices, finder, planner, best_hits)
            seeded_reads = search.list_reads(floors)
            seeded_reads = seeded_reads.select_rows(planner.select_probed_reads(seeded_reads.lengths))
            for sample_column, column in zip(self._probes, search.probe_reads(seeded_reads), strict=True):
                sample_column[seeded_reads.read_indices] = column

    def estimate_search(self, device: DeviceName) -> SampleEstimate:
        """Return the estimate for one core or one GPU, according to `device`."""
        planner = SeedPlanner(self._options, self._base_count, device)
        lengths = np.maximum(self._lengths, 1)
        probes = self._probes
        is_probed = planner.select_probed_reads(lengths)
        is_pending = ~probes.is_proven
        proof_seconds = np.zeros(len(lengths))
        _, proof_seconds[is_pending] = planner.plan_proofs(lengths[is_pending], probes.required_thresholds[is_pending])
        # The plans assume random regions. The probes measure the hits and the windows that repeats add.
        proof_seconds += planner.estimate_probe_seconds(lengths, probes.hit_counts)
        proof_seconds += planner.estimate_window_seconds(lengths, probes.column_counts)
        is_proven = is_probed & (proof_seconds <= planner.compute_max_proof_seconds(lengths))

        if self._options.min_seed_length:
            match_seconds = planner.estimate_match_seconds(lengths)
            match_seconds += planner.estimate_window_seconds(lengths, _MATCH_COLUMNS_PER_BASE * lengths)
            is_above_floor = probes.is_proven & (probes.column_counts > 0)
            seconds = np.where(is_proven, proof_seconds, 0) + np.where(is_proven & is_above_floor, 0, match_seconds)
            seeded_fraction = 1.0
        else:
            seconds = np.where(is_proven, proof_seconds, planner.estimate_full_seconds(lengths))
            seeded_fraction = float(is_proven.mean())
        seconds += planner.estimate_window_seconds(lengths, _PLACEMENT_COLUMNS_PER_BASE * lengths)
        return SampleEstimate(float(seconds.sum() / lengths.sum()), seeded_fraction)
