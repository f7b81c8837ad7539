"""Select the floating-point type for sums of squared differences between series."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.methods.elastic.options import MAX_SERIES_LENGTH, DtypeOption, MissingValuePolicy
from warpmill.methods.elastic.preprocessing import broadcast_to_samples, preprocess_in_chunks, reduce_by_series

log = logging.getLogger(__name__)

MAX_FLOAT32_LENGTH = 131_072  # A float32 sum of more squares can have a relative error above 1e-3.
# Above this ratio of magnitude to standard deviation, the offset takes half of the float32 significand.
_MAX_OFFSET_RATIO = 2.0**12
# Below this ratio to the magnitude, rounding to float32 distorts the difference between consecutive samples.
_MIN_RELATIVE_STEP = 2.0**-18
# Below this ratio to the magnitude, a difference is float64 rounding noise in a constant segment.
_RELATIVE_NOISE_FLOOR = 2.0**-48

_LARGE_OFFSET_REASON = "the offset of the values is large relative to their variation"


class SeriesExtent(NamedTuple):
    """The ranges of the lengths and values of all preprocessed series of a metric."""

    min_length: int
    max_length: int
    max_magnitude: float
    origin: tuple[float, ...]  # A typical value of each channel.


@dataclass
class SeriesStatistics:
    """The properties of preprocessed series that determine the precision, accumulated chunk by chunk."""

    channel_count: int
    min_length: int = MAX_SERIES_LENGTH
    max_length: int = 0
    origin: tuple[float, ...] = ()
    max_magnitude: float = 0.0
    max_magnitude_record: str = ""  # The source and id of the record with `max_magnitude`, for messages.
    max_range: float = 0.0
    constant_levels: list[np.ndarray] = field(
        default_factory=list
    )  # One array per chunk, of shape (constant series, channels).
    float64_reason: str | None = None  # The first reason for which a single series requires float64.

    @property
    def extent(self) -> SeriesExtent:
        return SeriesExtent(self.min_length, self.max_length, self.max_magnitude, self.origin)

    def add_chunk(self, series: Collection) -> None:
        self.min_length = min(self.min_length, int(series.lengths.min()))
        self.max_length = max(self.max_length, int(series.lengths.max()))
        minima = reduce_by_series(series, np.minimum, series.values).astype(np.float64)
        maxima = reduce_by_series(series, np.maximum, series.values).astype(np.float64)
        self.origin = self.origin or tuple(np.sort(minima, axis=0)[len(minima) // 2].tolist())
        magnitudes = np.maximum(-minima, maxima)
        series_magnitudes = magnitudes.max(axis=1)
        if series_magnitudes.max() > self.max_magnitude:
            self.max_magnitude = float(series_magnitudes.max())
            self.max_magnitude_record = f"{series.source}: record {series.ids[series_magnitudes.argmax()]!r}"
        if self.float64_reason or self.has_overflow("float32"):
            return
        ranges = maxima - minima
        self.max_range = max(self.max_range, float(ranges.max()))
        self.constant_levels.append(minima[(ranges == 0).all(axis=1)])
        if ((series_magnitudes > 0) & (series_magnitudes < compute_underflow_limit("float32"))).any():
            self.float64_reason = "squares of the values would underflow float32"
        elif series.values.dtype != np.float32 and _has_rounding_loss(series, minima, magnitudes, ranges):
            self.float64_reason = _LARGE_OFFSET_REASON

    def has_overflow(self, dtype: str) -> bool:
        """Return whether the cost of a path could exceed the maximum of `dtype`."""
        return self.max_magnitude > compute_overflow_limit(dtype, self.max_length, self.channel_count)

    def has_underflow(self, dtype: str) -> bool:
        """Return whether squared differences could underflow `dtype` even for the largest values."""
        return 0 < self.max_magnitude < compute_underflow_limit(dtype)

    def find_float64_reason(self) -> str | None:
        """Return the reason why float32 is insufficient, or None if it is sufficient."""
        if self.max_length > MAX_FLOAT32_LENGTH:
            return f"a series exceeds {MAX_FLOAT32_LENGTH:,} samples"
        if self.has_overflow("float32"):
            return "squares of the values would overflow float32"
        if self.float64_reason:
            return self.float64_reason
        if self._has_rounding_loss_in_constant_series():
            return _LARGE_OFFSET_REASON
        return None

    def _has_rounding_loss_in_constant_series(self) -> bool:
        """Return whether a level of `constant_levels` has a float32 rounding error that is large for its scale.

        A constant series has no variance, so its scale is the distance to the nearest other level.
        """
        for channel_levels in np.concatenate(self.constant_levels).T:
            levels = np.unique(channel_levels)
            gaps = np.diff(levels, prepend=-np.inf, append=np.inf)
            nearest_level_distances = np.minimum(gaps[:-1], gaps[1:])
            scales = np.minimum(nearest_level_distances, self.max_range or np.inf)
            rounding_errors = np.abs(levels - levels.astype(np.float32))
            if (rounding_errors * _MAX_OFFSET_RATIO > scales).any():
                return True
        return False


def compute_series_statistics(
    collections: Sequence[Collection], *, missing: MissingValuePolicy, znorm: bool, differentiate: bool = False
) -> SeriesStatistics:
    """Validate every series of `collections`, and return their statistics after preprocessing."""
    first_collection = collections[0]
    statistics = SeriesStatistics(channel_count=first_collection.values.shape[1])
    for series in collections:
        channel_count = series.values.shape[1]
        if channel_count != statistics.channel_count:
            raise WarpmillError(
                f"{series.source}: expected {statistics.channel_count} channels, "
                f"as in {first_collection.source} (got {channel_count})"
            )
        for chunk in preprocess_in_chunks(series, missing=missing, znorm=znorm, differentiate=differentiate):
            statistics.add_chunk(chunk)
    return statistics


def resolve_dtype(dtype: DtypeOption, statistics: SeriesStatistics, log_level: int = logging.INFO) -> str:
    """Resolve and log `dtype` if it is "auto", and reject series whose squares are outside its range."""
    if dtype == "auto":
        reason = statistics.find_float64_reason()
        dtype = "float64" if reason else "float32"
        log.log(log_level, "dtype: %s, because %s", dtype, reason or "its precision is sufficient for these series")
    if statistics.has_overflow(dtype):
        range_error = "overflow"
    elif statistics.has_underflow(dtype):
        range_error = "underflow"
    else:
        return dtype
    hint = "set dtype to auto" if dtype == "float32" else "rescale the series or set znorm"
    raise WarpmillError(
        f"{statistics.max_magnitude_record} has a maximum magnitude of {statistics.max_magnitude:.3g}, "
        f"so squared differences would {range_error} {dtype}; {hint}"
    )


def compute_overflow_limit(dtype: str, max_length: int, channel_count: int) -> float:
    """Return the magnitude above which a sum of squares of `max_length` and `channel_count` could overflow `dtype`."""
    # A path has fewer than 2 * max_length cells, and another factor of 2 allows for rounding.
    max_term_count = 4 * max_length * channel_count
    max_difference = (float(np.finfo(dtype).max) / max_term_count) ** 0.5
    return max_difference / 2


def compute_underflow_limit(dtype: str) -> float:
    """Return the magnitude below which the square of one unit in the last place is subnormal in `dtype`."""
    float_info = np.finfo(dtype)
    return float(float_info.smallest_normal) ** 0.5 / float(float_info.eps)


def _has_rounding_loss(series: Collection, minima: np.ndarray, magnitudes: np.ndarray, ranges: np.ndarray) -> bool:
    """Return whether float32 rounding changes any of `series` whose variation is small relative to its magnitude.

    `minima`, `magnitudes` and `ranges` have shape (series, channel).
    """
    values = series.values
    is_rounded = reduce_by_series(series, np.logical_or, values != values.astype(np.float32)) & (ranges > 0)
    if not is_rounded.any():
        return False
    has_large_offset = magnitudes * magnitudes > _compute_variances(series, minima) * _MAX_OFFSET_RATIO**2
    # A level shift inflates the variance, so the differences between consecutive samples are checked too.
    return bool((is_rounded & (has_large_offset | _flag_small_steps(series))).any())


def _compute_variances(series: Collection, minima: np.ndarray) -> np.ndarray:
    """Return the variance by series and channel. Subtracting `minima` first avoids catastrophic cancellation."""
    sample_counts = series.lengths[:, None]
    shifted_values = series.values - broadcast_to_samples(series, minima)
    means = reduce_by_series(series, np.add, shifted_values) / sample_counts
    mean_squares = reduce_by_series(series, np.add, shifted_values * shifted_values) / sample_counts
    return mean_squares - means**2


def _flag_small_steps(series: Collection) -> np.ndarray:
    """Return a (series, channel) mask of `series` where most sample differences are below `_MIN_RELATIVE_STEP`."""
    values = series.values
    steps = np.abs(np.diff(values, axis=0, append=values[-1:]))
    steps[series.offsets[1:] - 1] = 0  # These differences span two series.

    def count_steps_above(relative_threshold: float) -> np.ndarray:
        return reduce_by_series(series, np.add, (steps > np.abs(values) * relative_threshold).astype(np.int64))

    return 2 * count_steps_above(_MIN_RELATIVE_STEP) < count_steps_above(_RELATIVE_NOISE_FLOOR)
