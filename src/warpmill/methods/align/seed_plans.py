"""Select the cheapest seeds that can prove a score. The estimates here affect the run time, never a result."""

from typing import NamedTuple

import numpy as np

from warpmill.core.options import DeviceName
from warpmill.methods.align.options import MAX_INDEXED_BASES, AlignOptions
from warpmill.methods.align.seed_bounds import BOUND_UNIT, SeedScheme, create_scheme, list_schemes
from warpmill.methods.align.seed_index import select_key_length
from warpmill.methods.align.tables import CELLS_PER_SECOND
from warpmill.methods.align.windows import STRAND_COUNT, compute_max_span

_ALPHABET_SIZE = 4.0
_CHANCE_LENGTH_MARGIN = 2  # The longest chance match is rarely shorter than its expected length by more than this.

# The seconds of one core.
_INDEX_SECONDS_PER_BASE = 1.5e-8
_CHUNK_SECONDS = 1e-3  # The calls that seeding adds to a chunk.
_READ_SECONDS = 5e-7
_LOOKUP_SECONDS = 3e-8
_MARKED_HIT_SECONDS = 2e-8  # A hit of a scheme without a diagonal cost, whose diagonal is sorted.
_COUNTED_HIT_SECONDS = 4e-9
_RESET_SECONDS_PER_BASE = 1e-10  # A scheme with a diagonal cost resets a count for every diagonal.
_TYPICAL_GPU_HOST_THREADS = 2
_COLUMN_LOAD_COST = 32  # Loading a column of the full search, in cells.
_WINDOW_CELL_COST = 2  # A cell of a short window, in cells of the full search.

# Limits as fractions of the time of the full search, which follows if the seeds prove nothing.
_MAX_INDEX_FRACTION = 0.08
_MAX_PROBE_FRACTION = 0.1
_MAX_PROOF_FRACTION = 0.5
_MAX_REPEAT_HIT_FRACTION = 0.05
_MAX_HIT_RATIO = 2  # A read may exceed its expected number of hits by this factor, plus the hits of repeats.
_FORCED_FULL_SEARCH_COST = 1e6


class SeedPlans(NamedTuple):
    """The seeds of each of some reads. The fields are the columns of `plans` in `find_bounded_clusters`."""

    seed_lengths: np.ndarray
    strides: np.ndarray
    hit_gains: np.ndarray
    shift_costs: np.ndarray
    diagonal_costs: np.ndarray
    seed_counts: np.ndarray
    seedless_bounds: np.ndarray
    thresholds: np.ndarray
    max_hit_counts: np.ndarray


def supports_proofs(options: AlignOptions, base_count: int) -> bool:
    """Return whether seeds can bound the scores of `options` in regions of `base_count` bases.

    Without a cost for extending a gap, a path could collect hits from an entire region.
    """
    return options.gap_extend > 0 and 0 < base_count <= MAX_INDEXED_BASES


class SeedPlanner:
    """Compares the cost of seeds with that of the full search. Times are seconds of one core or one GPU."""

    def __init__(
        self,
        options: AlignOptions,
        base_count: int,
        device: DeviceName,
        is_forced: bool = False,
        host_thread_count: int = _TYPICAL_GPU_HOST_THREADS,
    ) -> None:
        """Plan for `options` and regions of `base_count` bases on `device`. With `is_forced`, any seeds are cheaper.

        A GPU looks up seeds on `host_thread_count` threads.
        """
        self._options = options
        self._base_count = base_count
        self._host_speedup = host_thread_count if device == "gpu" else 1
        self._cell_seconds = 1 / CELLS_PER_SECOND[device]
        self._full_search_cost = _FORCED_FULL_SEARCH_COST if is_forced else 1
        self._key_length = select_key_length(base_count)
        self._probe_scheme = create_scheme(self._key_length, self._key_length, options)
        self.index_seconds = _INDEX_SECONDS_PER_BASE * base_count

    def estimate_full_seconds(self, lengths: np.ndarray) -> np.ndarray:
        """Return the time of the full search for each read of `lengths`."""
        cell_counts = (lengths + _COLUMN_LOAD_COST) * float(STRAND_COUNT * self._base_count)
        return cell_counts * self._cell_seconds * self._full_search_cost

    def estimate_window_seconds(self, lengths: np.ndarray, column_counts: np.ndarray) -> np.ndarray:
        """Return the time of scoring each read of `lengths` in windows of `column_counts` bases in total."""
        return _WINDOW_CELL_COST * self._cell_seconds * lengths * column_counts

    def compute_max_proof_seconds(self, lengths: np.ndarray) -> np.ndarray:
        """Return the time beyond which the full search is preferred to a proof, for each read of `lengths`."""
        return _MAX_PROOF_FRACTION * self.estimate_full_seconds(lengths)

    def select_probed_reads(self, lengths: np.ndarray) -> np.ndarray:
        """Return the mask of the reads of `lengths` whose probe costs little beside their full search."""
        if not supports_proofs(self._options, self._base_count):
            return np.zeros(len(lengths), bool)
        probe_seconds = self.estimate_probe_seconds(lengths) + self.estimate_window_seconds(lengths, lengths)
        is_cheap = probe_seconds <= _MAX_PROBE_FRACTION * self.estimate_full_seconds(lengths)
        return is_cheap & (lengths >= self._key_length)

    def is_seeding_amortized(self, full_seconds: float, has_index: bool) -> bool:
        """Return whether `full_seconds` of full search justify seeding, and the index too unless `has_index`."""
        fixed_seconds = _CHUNK_SECONDS if has_index else _CHUNK_SECONDS + self.index_seconds
        return fixed_seconds <= _MAX_INDEX_FRACTION * full_seconds

    def estimate_probe_seconds(self, lengths: np.ndarray, hit_counts: np.ndarray | None = None) -> np.ndarray:
        """Return the time of the lookups of `plan_probes` for each read of `lengths`, with `hit_counts` if known."""
        return self._estimate_lookup_seconds(self._probe_scheme, lengths, hit_counts)

    def estimate_match_seconds(self, lengths: np.ndarray) -> np.ndarray:
        """Return the time of finding the exact matches of `min_seed_length` for each read of `lengths`."""
        seed_length = min(self._options.min_seed_length or self._key_length, self._key_length)
        return self._estimate_lookup_seconds(self._probe_scheme._replace(seed_length=seed_length, stride=1), lengths)

    def plan_probes(self, lengths: np.ndarray, thresholds: np.ndarray) -> SeedPlans:
        """Return plans with the longest disjoint seeds of the index, for reads of `lengths` and their `thresholds`."""
        return self._create_plans(self._probe_scheme, lengths, thresholds)

    def plan_proofs(self, lengths: np.ndarray, thresholds: np.ndarray) -> tuple[SeedPlans, np.ndarray]:
        """Return the cheapest plans that find every path of reads of `lengths` with a score of `thresholds` or more.

        The second result is the time of each plan, which is infinite if no seeds can find those paths. Without clip
        limits, a threshold is raised to a score that nearly every read reaches by chance.
        """
        options = self._options
        chance_lengths = np.log(STRAND_COUNT * self._base_count * lengths) / np.log(_ALPHABET_SIZE)
        chance_lengths = np.minimum(chance_lengths.astype(int), lengths)
        if options.max_left_clip == options.max_right_clip == options.max_total_clip == 1:
            thresholds = np.maximum(thresholds, options.match * (chance_lengths - _CHANCE_LENGTH_MARGIN))
        # The kernel raises a threshold to the best gapless score, which is about that of a chance match or more.
        scores = np.maximum(thresholds, options.match * chance_lengths)
        window_seconds = self.estimate_window_seconds(lengths, 2 * compute_max_span(lengths, scores, options) - lengths)
        schemes = list_schemes(self._key_length, options)
        scheme_seconds = np.empty((len(schemes), len(lengths)))
        for scheme, seconds in zip(schemes, scheme_seconds, strict=True):
            seedless_bounds = scheme.compute_seedless_bounds(lengths, options.match)
            window_counts = 1 + self._estimate_chance_windows(scheme, lengths, scores * BOUND_UNIT - seedless_bounds)
            seconds[:] = self._estimate_lookup_seconds(scheme, lengths) + window_counts * window_seconds
            seconds[thresholds * BOUND_UNIT <= seedless_bounds] = np.inf

        scheme_indices = scheme_seconds.argmin(axis=0)
        plan_table = np.empty((len(SeedPlans._fields), len(lengths)), np.int64)
        for scheme_index in np.unique(scheme_indices):
            has_scheme = scheme_indices == scheme_index
            plan_table[:, has_scheme] = self._create_plans(
                schemes[scheme_index], lengths[has_scheme], thresholds[has_scheme]
            )
        return SeedPlans(*plan_table), scheme_seconds.min(axis=0)

    def _create_plans(self, scheme: SeedScheme, lengths: np.ndarray, thresholds: np.ndarray) -> SeedPlans:
        """Return the plans of `scheme` for reads of `lengths` and their `thresholds`."""
        repeat_seconds = _MAX_REPEAT_HIT_FRACTION * self.estimate_full_seconds(lengths)
        max_hit_counts = _MAX_HIT_RATIO * self._estimate_chance_hits(scheme, lengths)
        max_hit_counts += repeat_seconds / self._estimate_hit_seconds(scheme)
        return SeedPlans._make(
            [
                *(np.full(len(lengths), term) for term in scheme),
                scheme.count_seeds(lengths),
                scheme.compute_seedless_bounds(lengths, self._options.match),
                thresholds,
                max_hit_counts.astype(np.int64),
            ]
        )

    def _estimate_chance_hits(self, scheme: SeedScheme, lengths: np.ndarray) -> np.ndarray:
        """Return the number of hits of `scheme` for each random read of `lengths`."""
        return scheme.count_seeds(lengths) * (STRAND_COUNT * self._base_count / _ALPHABET_SIZE**scheme.seed_length)

    def _estimate_hit_seconds(self, scheme: SeedScheme) -> float:
        """Return the time of one hit of `scheme`."""
        return (_COUNTED_HIT_SECONDS if _filters_hits(scheme) else _MARKED_HIT_SECONDS) / self._host_speedup

    def _estimate_lookup_seconds(
        self, scheme: SeedScheme, lengths: np.ndarray, hit_counts: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the time of the kernel with `scheme` for each read of `lengths`, with `hit_counts` or chance hits."""
        if hit_counts is None:
            hit_counts = self._estimate_chance_hits(scheme, lengths)
        reset_seconds = _RESET_SECONDS_PER_BASE * self._base_count if _filters_hits(scheme) else 0
        seconds = _READ_SECONDS + reset_seconds + STRAND_COUNT * _LOOKUP_SECONDS * scheme.count_seeds(lengths)
        return seconds / self._host_speedup + hit_counts * self._estimate_hit_seconds(scheme)

    def _estimate_chance_windows(self, scheme: SeedScheme, lengths: np.ndarray, gains: np.ndarray) -> np.ndarray:
        """Return the number of clusters of `scheme` that reach `gains` by chance, for each read of `lengths`.

        After its first hit, a cluster gains another from an overlapping seed, or from any seed on a nearby diagonal.
        """
        further_hit_counts = np.maximum(np.ceil((gains + scheme.diagonal_cost) / scheme.hit_gain) - 1, 0)
        diagonal_densities = scheme.count_seeds(lengths) / _ALPHABET_SIZE**scheme.seed_length
        nearby_diagonal_count = max(scheme.hit_gain / max(scheme.shift_cost, 1), 1)
        probabilities = np.minimum(_ALPHABET_SIZE**-scheme.stride + diagonal_densities * nearby_diagonal_count, 1)
        return self._estimate_chance_hits(scheme, lengths) * probabilities**further_hit_counts


def _filters_hits(scheme: SeedScheme) -> bool:
    """Return whether `scheme` ignores diagonals with one hit, which the kernel then filters out."""
    return scheme.diagonal_cost >= scheme.hit_gain
