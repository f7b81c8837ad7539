"""Estimate the time of an alignment job, and select its chunk size, before any read is aligned."""

import math

import numpy as np

from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.options import DeviceName
from warpmill.methods.align.clipping import compute_clip_limits
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.sampling import ReadSample
from warpmill.methods.align.seed_plans import SeedPlanner, supports_proofs
from warpmill.methods.align.tables import CELLS_PER_SECOND
from warpmill.methods.align.windows import count_candidate_columns

_SECONDS_PER_READ = 3e-6
_SECONDS_PER_HOUR = 3600
_MAX_CHUNK_READS = 1 << 15
_MAX_CHUNK_BASES = 1 << 25
_MAX_CHUNK_CELLS = 1e13
# Seeds skip nearly all cells, so a chunk must be larger to amortise its checkpoint.
_MAX_SEEDED_CHUNK_CELLS = 4e13
_MAX_SAMPLE_BASES = 1 << 19
_READS_PER_SAMPLED_READ = 32


class AlignmentWorkload:
    """The cost of aligning a set of reads, and the number of reads in a chunk, which is the same on any hardware."""

    def __init__(
        self,
        lengths: np.ndarray,
        read_counts: np.ndarray,
        region_length: int,
        options: AlignOptions,
        max_chunk_reads: int | None = None,
    ) -> None:
        """Describe `read_counts[i]` reads of each length `lengths[i]`, and regions of `region_length` bases in total.

        With candidates, `region_length` is 0, and the caller passes every window to `add_candidates`.
        `max_chunk_reads` is an additional upper bound on `chunk_size`.
        """
        self.read_count = int(read_counts.sum())
        self._options = options
        self._base_count = float(lengths @ read_counts)
        self._mean_column_count = 2.0 * region_length  # Both strands are searched.
        self._lengths = lengths
        self._read_counts = read_counts
        self._region_length = region_length
        self._sample: ReadSample | None = None

        # `max_cell_count` is the worst case, in which each read requires one pass per split of the total clip limit.
        split_counts = compute_clip_limits(lengths, options).count_splits()
        max_cell_count = float(lengths * split_counts @ read_counts) * self._mean_column_count
        has_seeds = options.min_seed_length or supports_proofs(options, region_length)
        max_chunk_cells = _MAX_SEEDED_CHUNK_CELLS if has_seeds else _MAX_CHUNK_CELLS
        chunk_fraction = min(_MAX_CHUNK_BASES / (self._base_count + 1), max_chunk_cells / (max_cell_count + 1))
        self.chunk_size = 1 << int(np.log2(np.clip(self.read_count * chunk_fraction, 1, _MAX_CHUNK_READS)))
        if max_chunk_reads is not None:
            self.chunk_size = min(self.chunk_size, max_chunk_reads)

    @property
    def cell_count(self) -> float:
        """Return the number of cells in one score pass over all reads, without seeds."""
        return self._base_count * self._mean_column_count

    @property
    def sample_size(self) -> int:
        """Return the number of reads in a sample whose probes take a small fraction of the job's time."""
        sample_fraction = min(_MAX_SAMPLE_BASES / (self._base_count + 1), 1 / _READS_PER_SAMPLED_READ)
        return math.ceil(self.read_count * sample_fraction)

    def uses_seeds(self, device: DeviceName) -> bool:
        """Return whether the aligner builds a seed index on `device`."""
        if self._options.min_seed_length:
            return True
        planner = SeedPlanner(self._options, self._region_length, device)
        probed_counts = self._read_counts * planner.select_probed_reads(self._lengths)
        full_seconds = float(planner.estimate_full_seconds(self._lengths) @ probed_counts)
        return planner.is_seeding_amortized(full_seconds, has_index=False)

    def set_sample(self, sample: ReadSample) -> None:
        """Base the estimates on `sample` where seeds are used. Without one, they are those of the full search."""
        self._sample = sample

    def add_candidates(self, candidates: np.ndarray) -> None:
        """Add the cost of `candidates`, whose rows are (read, region, start, end, strand)."""
        self._mean_column_count += float(count_candidate_columns(candidates).sum()) / self.read_count

    def estimate_seconds(self, device: DeviceName) -> float:
        """Return the estimated run time in seconds on one core or one GPU, according to `device`."""
        search_seconds = self.cell_count / CELLS_PER_SECOND[device]
        if self._sample and self.uses_seeds(device):
            search_seconds = self._base_count * self._sample.estimate_search(device).seconds_per_base
        return search_seconds + self.read_count * _SECONDS_PER_READ

    def describe_sample(self) -> str:
        """Return the note of a dry run on the sample, or an empty string without one."""
        if self._sample is None:
            return ""
        percentage = math.floor(1000 * self._sample.estimate_search("cpu").seeded_fraction) / 10
        return (
            f"cells are those of the full search, which seeds replace for {percentage:g}% of a sample of "
            f"{format_count(self._sample.read_count, 'read')}; the time is extrapolated from that sample"
        )

    def check_time_limit(self, seconds: float) -> None:
        """Raise a WarpmillError if the estimated run time `seconds` exceeds `max_hours`."""
        hours = seconds / _SECONDS_PER_HOUR
        if hours > self._options.max_hours:
            raise WarpmillError(
                f"the alignment has {self.cell_count:.1e} cells and an estimated run time of {hours:,.1f} hours, which "
                f"exceeds max_hours={self._options.max_hours:g}; restrict each read to a few windows with "
                "--min-seed-length or --candidates"
            )
