"""Decide whether a read starts with a leader, and find where the leader ends.

Open-end DTW gives the end of the leader. Unless that match is nearly exact, its cost does not show whether the leader
is present: DTW can match all of a leader with a few samples of any read, and a real read's baseline differs from the
leader's. So presence is tested with a stricter model. The leader is reduced to a sequence of levels, each with a
minimum duration, and shifted by the best constant offset. Every sample of the read contributes to the cost once. The
leader is present if this model

1. explains most of the variance of a prefix of the read, and
2. fits the start of the read better than nearly all later positions, which estimate the fit by chance.

Both criteria are ratios within one read, so neither depends on the units or on other reads.
"""

from functools import partial

import numpy as np

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.jit import compile_cached
from warpmill.core.system import count_available_cores
from warpmill.core.thread_pool import run_in_pool
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.paths import OPEN_COLUMNS, compute_open_paths

_RANGE_PERCENTILES = (0.1, 99.9)  # The range of a read, excluding outliers.
# The model has the first of these level counts that leaves at most the given fraction of the leader's variance.
_LEVEL_COUNTS = (128, 256, 512, 1024)
_MAX_UNRESOLVED_FRACTION = 0.1
_MAX_COMPRESSION = 4  # A level lasts at least its duration in the leader divided by this.
_MAX_DILATION = 4  # The matched prefix is at most this many leader lengths long.
_CONTROL_LENGTH = 16  # The length of the control region after the matched prefix, in leader lengths.
_OFFSET_COUNT = 32  # A multiple of the SIMD width, because the recurrence is vectorised over the offsets.
_OFFSET_STEP = 0.2  # In standard deviations of the leader.
_BASELINE_OFFSETS = _OFFSET_STEP * (np.arange(_OFFSET_COUNT, dtype=np.float32) - _OFFSET_COUNT // 2)
_MAX_EXACT_ERROR = 0.05  # The mean squared error of a nearly exact DTW match, as a fraction of the leader's variance.
_MAX_UNEXPLAINED_FRACTION = 0.4  # Of the variance that the levels resolve.
_MIN_VARIANCE = 1e-6  # Avoids a division by zero in a constant prefix.
_CONTROL_COUNT = 100
_MAX_P_VALUE = 0.02  # The fraction of the controls that may fit better than the start.
_INFINITE_COST = 1e30  # Finite, because the kernel is compiled with fastmath.
_MAX_DEVIATION = 1e6  # Standardised samples are clipped here, so that costs stay far below _INFINITE_COST.


def check_leader(leader: Collection) -> None:
    """Raise WarpmillError unless `leader` contains one finite, univariate and non-constant series."""
    if leader.kind != "series" or len(leader) != 1 or leader[0].ndim != 1 or not np.isfinite(leader[0]).all():
        raise WarpmillError(f"{leader.source}: a leader must be one series, with one channel and no missing values")
    if len(np.unique(leader[0])) < 2:
        raise WarpmillError(f"{leader.source}: a leader must have at least two distinct values to be detected")


def check_leader_units(leader: Collection, signals: list[np.ndarray]) -> None:
    """Raise WarpmillError if the median of `leader` is outside the range of `signals`."""
    ranges = np.array([np.percentile(signal, _RANGE_PERCENTILES) for signal in signals])
    median = np.median(leader[0])
    if not ranges.min() <= median <= ranges.max():
        raise WarpmillError(
            f"{leader.source}: the leader's median is {median:.4g}, and the reads range from {ranges.min():.4g} to "
            f"{ranges.max():.4g}; specify the leader in the units that signal_units selects (pA or raw)"
        )


def find_trim_lengths(leader: np.ndarray, signals: list[np.ndarray]) -> list[int]:
    """Return the number of samples that `leader` occupies at the start of each of `signals`, or 0 if it is absent."""
    leader = leader.astype(float)
    thread_count = count_available_cores(quota=False)
    match_lengths, rms_errors = _match_prefixes(leader, signals, thread_count)
    model = _LeaderModel(leader)
    tasks = [partial(model.is_present, *match) for match in zip(signals, match_lengths, rms_errors, strict=True)]
    presence_flags = run_in_pool(thread_count, tasks)
    return [length if is_present else 0 for length, is_present in zip(match_lengths, presence_flags, strict=True)]


def _match_prefixes(leader: np.ndarray, signals: list[np.ndarray], thread_count: int) -> tuple[list[int], list[float]]:
    """Align all of `leader` with a prefix of each of `signals`. Return the prefix lengths and the RMS errors."""
    paths = compute_open_paths(
        create_series_collection([leader, *signals]),
        np.zeros(len(signals), np.int64),
        np.arange(1, len(signals) + 1),
        np.full(len(signals), OPEN_COLUMNS),
        DtwOptions.parse_values({"mode": "open_end"}),
        "cpu",
        thread_count,
    )
    match_lengths = paths.cells[paths.offsets[1:] - 1, 1] + 1
    rms_errors = np.sqrt(paths.costs / np.diff(paths.offsets))
    return match_lengths.tolist(), rms_errors.tolist()


class _LeaderModel:
    """A leader as a sequence of levels, standardised to mean 0 and variance 1."""

    def __init__(self, leader: np.ndarray) -> None:
        self._length = len(leader)
        self._mean = leader.mean()
        # Dividing by the range first keeps the squares from overflowing or underflowing.
        self._deviation = np.ptp(leader) * (leader / np.ptp(leader)).std()
        for max_level_count in _LEVEL_COUNTS:
            level_count = min(max_level_count, len(leader))
            self._levels, variances = self._summarize_blocks(leader, len(leader) / level_count)
            unresolved_fraction = variances.mean()
            if unresolved_fraction <= _MAX_UNRESOLVED_FRACTION:
                break
        self._max_unexplained_fraction = unresolved_fraction + _MAX_UNEXPLAINED_FRACTION * (1 - unresolved_fraction)

    def is_present(self, signal: np.ndarray, match_length: int, rms_error: float) -> bool:
        """Return whether `signal` starts with the leader, given the `match_length` and `rms_error` of its DTW match."""
        is_exact_match = rms_error <= np.sqrt(_MAX_EXACT_ERROR) * self._deviation
        if is_exact_match and match_length * _MAX_COMPRESSION >= self._length:
            return True
        # A leader given as one sample for each event is much shorter than its match.
        duration = max(self._length, match_length)
        level_count = len(self._levels)
        block_length = duration / (level_count * _MAX_COMPRESSION)
        means, variances = self._summarize_blocks(signal[: (_MAX_DILATION + _CONTROL_LENGTH) * duration], block_length)
        if len(means) < level_count:
            return False

        unexplained_fraction, block_count = self._fit_prefix(means, variances)
        if unexplained_fraction > self._max_unexplained_fraction:
            return False
        return not self._is_matched_by_chance(means[block_count:], variances[block_count:], unexplained_fraction)

    def _fit_prefix(self, means: np.ndarray, variances: np.ndarray) -> tuple[float, int]:
        """Return the unexplained variance fraction and length of the best-fitting prefix of `means` and `variances`."""
        max_block_count = len(self._levels) * _MAX_COMPRESSION * _MAX_DILATION
        means = means[:max_block_count]
        variances = variances[:max_block_count]
        block_counts = np.arange(1, len(means) + 1)
        mean_errors = _fit_levels(self._levels, means, variances, has_free_start=False) / block_counts
        prefix_variances = (means**2 + variances).cumsum() / block_counts - (means.cumsum() / block_counts) ** 2
        # The leader's variance is 1. Dividing by the lesser rejects both a flat prefix and one with a wider range.
        unexplained_fractions = mean_errors / prefix_variances.clip(_MIN_VARIANCE, 1)
        best_index = int(unexplained_fractions.argmin())
        return float(unexplained_fractions[best_index]), best_index + 1

    def _is_matched_by_chance(self, means: np.ndarray, variances: np.ndarray, unexplained_fraction: float) -> bool:
        """Return whether over _MAX_P_VALUE of the control starts in `means` fit better than `unexplained_fraction`."""
        start_count = len(means) - len(self._levels) + 1
        if start_count < 1:
            return False
        # One pass in reversed time screens all starts. A better fit has a mean error below unexplained_fraction, so its
        # cost is negative once that is subtracted from every block.
        block_costs = variances - unexplained_fraction
        start_costs = _fit_levels(self._levels[::-1], means[::-1], block_costs[::-1], has_free_start=True)[::-1]
        starts = np.arange(_CONTROL_COUNT) * start_count // _CONTROL_COUNT
        match_count = 0
        for start in starts[start_costs[starts] < 0]:
            control_fraction, _ = self._fit_prefix(means[start:], variances[start:])
            if control_fraction < unexplained_fraction:
                match_count += 1
            if match_count > _MAX_P_VALUE * _CONTROL_COUNT:
                return True
        return False

    def _summarize_blocks(self, signal: np.ndarray, block_length: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and variance of the standardised `signal` in each complete block of `block_length`."""
        samples = ((signal - self._mean) / self._deviation).clip(-_MAX_DEVIATION, _MAX_DEVIATION)
        block_count = int(round(len(samples) / block_length, 6))
        boundaries = np.arange(block_count + 1) * block_length
        indices = np.minimum(boundaries.astype(np.int64), len(samples) - 1)

        def average_blocks(values: np.ndarray) -> np.ndarray:
            integrals = values.cumsum()[indices] + (boundaries - indices - 1) * values[indices]
            return np.diff(integrals) / block_length

        means = average_blocks(samples)
        return means, average_blocks(samples**2) - means**2


def _fit_levels(levels: np.ndarray, means: np.ndarray, block_costs: np.ndarray, has_free_start: bool) -> np.ndarray:
    """Return the lowest cost of a match of all `levels` that ends at each block, over the baseline offsets.

    A block costs its squared error plus its item of `block_costs`. A match starts at block 0 unless `has_free_start`.
    """
    level_costs = np.full((len(levels) + 1, _OFFSET_COUNT), _INFINITE_COST, np.float32)
    end_costs = np.empty(len(means))
    _run_level_recurrence(
        levels.astype(np.float32),
        means.astype(np.float32),
        block_costs.astype(np.float32),
        _BASELINE_OFFSETS,
        has_free_start,
        level_costs,
        end_costs,
    )
    return end_costs


@compile_cached(nogil=True, fastmath={"nnan", "ninf", "nsz"})
def _run_level_recurrence(
    levels: np.ndarray,
    means: np.ndarray,
    block_costs: np.ndarray,
    offsets: np.ndarray,
    has_free_start: bool,
    level_costs: np.ndarray,
    end_costs: np.ndarray,
) -> None:
    """Fill `end_costs` by the Viterbi recurrence in which each block stays at its level or advances by one.

    `level_costs[i, k]` is the lowest cost of a match of the first i levels, shifted by `offsets[k]`.
    """
    for block in range(len(means)):
        for k in range(_OFFSET_COUNT):
            level_costs[0, k] = 0 if has_free_start or block == 0 else _INFINITE_COST
        block_cost = block_costs[block]
        for i in range(len(levels), 0, -1):
            difference = means[block] - levels[i - 1]
            for k in range(_OFFSET_COUNT):
                error = difference - offsets[k]
                level_costs[i, k] = min(level_costs[i, k], level_costs[i - 1, k]) + error * error + block_cost
        end_costs[block] = level_costs[len(levels)].min()
