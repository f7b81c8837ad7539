"""Align a chunk of reads in three passes, each over fewer cells than the previous one.

1. `search_reads` finds the best score of each read, and the ranges of the regions with a score near it. It searches
   only a few windows for a read whose seeds prove that they suffice.
2. `list_loci` finds the paths that the tie rule prefers in those ranges, and traces them within the band that their
   score allows. It processes only the reads that reach their minimum score.
3. `select_single_loci` or `select_paired_loci` selects one locus, and the others determine its MAPQ. Before that, a
   paired read whose loci may not suffice repeats passes 1 and 2 near the loci of its mate.
"""

import numpy as np
import pyarrow as pa

from warpmill.core.alignments import ReadAlignments
from warpmill.core.arrow import encode_strings, wrap_numbers
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.duplicates import find_distinct_reads
from warpmill.methods.align.loci import Loci, list_loci
from warpmill.methods.align.mapq import Selection, compute_mapqs, select_single_loci
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.pairing import list_rescue_candidates, select_paired_loci
from warpmill.methods.align.search import Seeding, search_reads
from warpmill.methods.align.seed_finder import SeedFinder
from warpmill.methods.align.seed_plans import SeedPlanner
from warpmill.methods.align.tables import DEFAULT_GPU_TUNING, GpuTuning, Kernels
from warpmill.methods.align.tandem_repeats import compute_shift_odds
from warpmill.methods.align.thresholds import Thresholds, compute_thresholds

_NO_REGION = -1


class ReadAligner:
    """Aligns chunks of reads to one set of regions. Several threads may call the same instance."""

    def __init__(
        self,
        regions: Collection | SeedFinder,
        options: AlignOptions,
        device: DeviceName,
        thread_count: int,
        gpu_tuning: GpuTuning = DEFAULT_GPU_TUNING,
        *,
        uses_seeds: bool | None = None,
        scores_unmapped_reads: bool = True,
    ) -> None:
        """Align to `regions` with `options`. A SeedFinder shares its index with its other users.

        `uses_seeds`, unless None, overrides the cost model. Without `scores_unmapped_reads`, an unmapped read may be
        UNSCORED, which requires a much cheaper proof.
        """
        self._finder = regions if isinstance(regions, SeedFinder) else SeedFinder(regions)
        self._regions = self._finder.regions
        self._options = options
        self._allows_seeds = uses_seeds is not False
        self._scores_unmapped_reads = scores_unmapped_reads
        self._unseeded_seconds = 0.0
        self.kernels = _create_kernels(self._regions.bases, device, thread_count, gpu_tuning)
        self._planner = SeedPlanner(
            options, len(self._regions.bases), device, bool(uses_seeds), self.kernels.host_thread_count
        )

    def __call__(
        self, reads: Collection, candidates: np.ndarray | None = None, *, is_paired: bool = False
    ) -> ReadAlignments:
        """Align `reads` within `candidates`, or to all regions if that is None. If `is_paired`, mates alternate.

        A row of `candidates` is (read, region, start, end, strand), where the strand is 0 for +, 1 for - or 2 for both.
        """
        distinct_reads = find_distinct_reads(reads, is_paired) if candidates is None else None
        if distinct_reads is None:
            return self._align_chunk(reads, candidates, is_paired)
        *columns, cigars = self._align_chunk(reads.take_records(distinct_reads.read_indices), None, is_paired)
        indices = distinct_reads.inverse_indices
        return ReadAlignments._make([*(column[indices] for column in columns), cigars.take(wrap_numbers(indices))])

    def cancel(self) -> None:
        """Make the calls that are in progress on other threads raise CancelledError."""
        self.kernels.device.cancelled = True

    def _align_chunk(self, reads: Collection, candidates: np.ndarray | None, is_paired: bool) -> ReadAlignments:
        """Run the passes on `reads` and their `candidates`, and select the loci of mates together if `is_paired`."""
        with self.kernels.device.open_session():
            chunk = ReadChunk(reads, self._regions, self._options, self.kernels)
            scores, loci, thresholds = self._find_loci(chunk, candidates)
            if is_paired:
                rescued_loci = self._rescue_mates(chunk, reads, loci) if candidates is None else None
                selection = select_paired_loci(chunk, loci, rescued_loci, thresholds)
            else:
                selection = select_single_loci(chunk, loci, thresholds)
            mapqs = compute_mapqs(selection.error_odds + compute_shift_odds(chunk, selection.loci, thresholds))
            return _assemble_alignments(chunk, scores, selection, mapqs)

    def _find_loci(self, chunk: ReadChunk, candidates: np.ndarray | None) -> tuple[np.ndarray, Loci, Thresholds]:
        """Return the best scores, loci and thresholds of the reads of `chunk` in `candidates` or all regions."""
        thresholds = compute_thresholds(chunk, candidates)
        result = search_reads(chunk, candidates, self._plan_seeding(chunk, candidates), thresholds)
        return result.scores, list_loci(chunk, result, thresholds), thresholds

    def _rescue_mates(self, chunk: ReadChunk, reads: Collection, loci: Loci) -> Loci:
        """Return the loci of the `reads` of `chunk` near the `loci` of their mates, where those may not suffice."""
        candidates = list_rescue_candidates(chunk, loci)
        if len(candidates) == 0:
            return loci.select_rows(np.arange(0))
        read_indices, candidates[:, 0] = np.unique(candidates[:, 0], return_inverse=True)
        rescue_chunk = ReadChunk(reads.take_records(read_indices), self._regions, self._options, self.kernels)
        _, rescued_loci, _ = self._find_loci(rescue_chunk, candidates)
        return rescued_loci._replace(read_indices=read_indices[rescued_loci.read_indices])

    def _plan_seeding(self, chunk: ReadChunk, candidates: np.ndarray | None) -> Seeding:
        """Select the reads of `chunk` that use the index. There are none with `candidates`."""
        is_probed = np.zeros(chunk.read_count, bool)
        if candidates is None and self._allows_seeds:
            is_probed = self._planner.select_probed_reads(chunk.lengths)
            # Small chunks accumulate their cost, until the index is cheap beside it.
            self._unseeded_seconds += self._planner.estimate_full_seconds(chunk.lengths[is_probed]).sum()
            is_probed &= self._planner.is_seeding_amortized(self._unseeded_seconds, self._finder.has_index)
        return Seeding(self._finder, self._planner, is_probed, self._scores_unmapped_reads)


def _create_kernels(region_bases: np.ndarray, device: DeviceName, thread_count: int, gpu_tuning: GpuTuning) -> Kernels:
    """Create the kernels of `device` for `region_bases`. They are imported lazily, because CuPy is optional."""
    if device == "gpu":
        from warpmill.methods.align.gpu import GpuKernels

        return GpuKernels(region_bases, gpu_tuning)
    from warpmill.methods.align.cpu import CpuKernels

    return CpuKernels(region_bases, thread_count)


def _assemble_alignments(
    chunk: ReadChunk, scores: np.ndarray, selection: Selection, mapqs: np.ndarray
) -> ReadAlignments:
    """Return the alignment of each read of `chunk`: its locus in `selection` with `mapqs`, or only its `scores`."""
    loci = selection.loci

    def scatter_to_reads(values: np.ndarray, defaults: np.ndarray | int = 0) -> np.ndarray:
        """Return an array with `values` at the indices of the mapped reads, and `defaults` elsewhere."""
        read_values = np.full(chunk.read_count, defaults, values.dtype)
        read_values[loci.read_indices] = values
        return read_values

    region_indices = chunk.regions.find_region_indices(loci.starts)
    region_offsets = chunk.regions.offsets[region_indices]
    cigars = pa.concat_arrays([encode_strings([""]), loci.cigars])  # The first is that of the unmapped reads.
    return ReadAlignments(
        score=scatter_to_reads(loci.scores, defaults=scores),
        region=scatter_to_reads(region_indices, defaults=_NO_REGION),
        reverse=scatter_to_reads(loci.is_reverse),
        start=scatter_to_reads(loci.starts - region_offsets),
        end=scatter_to_reads(loci.stops - region_offsets),
        left_clip=scatter_to_reads(np.where(loci.is_reverse, loci.trailing_clips, loci.leading_clips)),
        right_clip=scatter_to_reads(np.where(loci.is_reverse, loci.leading_clips, loci.trailing_clips)),
        mapq=scatter_to_reads(mapqs),
        edits=scatter_to_reads(loci.edit_counts),
        proper_pair=scatter_to_reads(selection.is_proper),
        cigar=cigars.take(wrap_numbers(scatter_to_reads(np.arange(1, len(cigars))))),
    )
