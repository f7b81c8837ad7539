"""Compute the features of a lower bound on the sum of squares D of DTW. The code serves NumPy and CuPy.

The bound adds terms for disjoint sets of cells that every path intersects, over all channels:

- **Corners.** A path has a cell with `max(i, j) = k` for each k below the lengths. That cell costs at least the squared
  gap between the ranges of the first k + 1 samples of the two series. Consecutive k share the range of the last one.
  The same holds from the ends. A series has no term for k in its far half, so the two corners are disjoint.
- **Segments.** Each row between the corners costs at least the squared distance of its sample from the range of the
  samples in its band (LB_Keogh). That is convex in the sample and the limits of the range, so their means over a
  segment give a bound too. The columns give a second sum, and the larger one counts.

A feature is multiplied by the square root of the number of terms that it represents.

Rounding cannot raise the bound above a threshold. A feature has an error of at most e times its factor and the largest
magnitude of its samples, with `e = (segment_length + 8) * eps`. Each radius is increased by twice that. A sample of
the other series exceeds that magnitude by at most sqrt(D), so the remaining error of the bound's square root is at most
`e * sqrt(length * D)`. Each addition in the bound and in D has a relative error of at most eps. The thresholds allow
for both, and have an absolute term for the squares that underflow.
"""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.base import Radius
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.elastic.band import compute_band_limits
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.pruning.base import GROUP_SIZE, RECORD_ALIGNMENT, BoundFeatures, DeviceSeries

_EPSILON = float(np.finfo(np.float32).eps)
_FEATURE_ROUNDING_COUNT = 8  # Exceeds the roundings of a feature and of its difference, apart from its segment's sum.
_UNDERFLOW_SLACK = 2.0**-100  # Exceeds the underflow errors of a bound, and is a normal float32.

_CORNER_GROWTH = 1.5  # The ratio of the sample counts of consecutive corner features.
_BAND_CELLS_PER_CORNER_SAMPLE = 8
_BAND_CELLS_PER_SEGMENT_SAMPLE = 12
_MIN_SEGMENT_LENGTH = 4
_MAX_SEGMENT_COUNT = 64
_SEED_SEGMENT_COUNT = 16
SEED_SAMPLE_COUNT = 4 * _SEED_SEGMENT_COUNT


class LengthRange(NamedTuple):
    """The inclusive limits of the lengths of a block of series."""

    minimum: int
    maximum: int


class BoundLayout(NamedTuple):
    """The samples from which the features of a series are computed."""

    corner_length: int
    segment_length: int
    segment_count: int
    # Sample i of the other series is compared with the samples from `i + min_diagonal` to `i + max_diagonal`.
    min_diagonal: int
    max_diagonal: int

    @property
    def feature_error(self) -> float:
        """Return the error of a feature, relative to the magnitude of its samples."""
        return (self.segment_length + _FEATURE_ROUNDING_COUNT) * _EPSILON

    def list_corner_stops(self) -> np.ndarray:
        """Return the sample count of each corner feature, in ascending order."""
        stops = [max(self.corner_length, 1)]
        while stops[-1] > 1:
            stops.append(round(stops[-1] / _CORNER_GROWTH))
        return np.array(stops[::-1])


def plan_layout(lengths: LengthRange, other_lengths: LengthRange, radius: Radius | None) -> BoundLayout:
    """Return the layout for series of `lengths` against series of `other_lengths`, within `radius`.

    Exchanging the two ranges changes only the diagonals.
    """
    min_diagonals, max_diagonals = compute_band_limits(np.array(other_lengths)[:, None], np.array(lengths), radius)
    min_diagonal = int(min_diagonals.min())
    max_diagonal = int(max_diagonals.max())
    band_width = max_diagonal - min_diagonal + 1
    length = max(lengths.maximum, other_lengths.maximum)
    inner_length = max(length - 2 * divide_rounding_up(band_width, _BAND_CELLS_PER_CORNER_SAMPLE), 0)
    segment_length = max(
        band_width // _BAND_CELLS_PER_SEGMENT_SAMPLE,
        divide_rounding_up(inner_length, _MAX_SEGMENT_COUNT),
        _MIN_SEGMENT_LENGTH,
    )
    segment_count = inner_length // segment_length
    corner_length = (length - segment_count * segment_length) // 2
    return BoundLayout(corner_length, segment_length, segment_count, min_diagonal, max_diagonal)


class FeatureEncoder:
    """Computes features and thresholds with `xp`, for the encoded series of `metric`.

    Samples are translated, so that an offset takes no precision, and scaled, so that features differ by at most 1.
    """

    def __init__(self, metric: SeriesMetric, xp: ModuleType) -> None:
        self._xp = xp
        self._metric = metric
        self._extent = extent = metric.extent
        self._origin = xp.asarray(np.array(extent.origin, metric.dtype)[:, None])
        self._scale = 1 / (2 * (extent.max_magnitude or 1) * math.sqrt(extent.max_length))
        smallest_normal = float(np.finfo(metric.dtype).smallest_normal)
        self._absolute_slack = smallest_normal * self._scale * self._scale + _UNDERFLOW_SLACK

    def compute_bound_features(self, series: DeviceSeries, layout: BoundLayout) -> DeviceArray:
        """Return the `BoundFeatures.values` of `series` in `layout`."""
        xp = self._xp
        corners = self._compute_corners(series, layout)
        segments = self._compute_segments(series, layout) if layout.segment_count else corners[:0]
        weights = self._metric.compute_bound_weights(series.lengths.astype(np.float64), xp)
        record_count = len(weights)
        rows = [corners.reshape(-1, record_count), segments.reshape(-1, record_count), weights.astype(np.float32)[None]]
        return self._interleave_records(xp.concatenate(rows))

    def create_zero_features(self, record_count: int) -> BoundFeatures:
        """Return features of `record_count` records whose bound is 0, for a metric that DTW does not bound."""
        return BoundFeatures(
            self._interleave_records(self._xp.zeros((1, record_count), np.float32)), record_count, 0, 0
        )

    def compute_seed_features(self, series: DeviceSeries) -> DeviceArray:
        """Return the interleaved sums of a few samples in each of `_SEED_SEGMENT_COUNT` segments of `series`."""
        series = series._replace(lengths=series.lengths - self._metric.leading_sample_count)
        fractions = self._xp.arange(0.5, SEED_SAMPLE_COUNT, dtype=np.float32)[:, None] / SEED_SAMPLE_COUNT
        samples = self._gather_samples(series, (fractions * series.lengths.astype(np.float32)).astype(np.int32))
        return self._interleave_records(_sum_segments(samples, _SEED_SEGMENT_COUNT).reshape(-1, len(series.lengths)))

    def compute_thresholds(self, limits: DeviceArray, layout: BoundLayout) -> DeviceArray:
        """Return the padded float32 values that a bound in `layout` cannot exceed if its pair is within `limits`."""
        max_length = self._extent.max_length
        # The terms of a path and of a bound are fewer than this count.
        term_count = 4 * max_length * len(self._origin) + 2 * _FEATURE_ROUNDING_COUNT
        relative_slack = layout.feature_error * math.sqrt(max_length) + term_count * _EPSILON
        thresholds = self._xp.zeros(round_up_to_multiple(len(limits), RECORD_ALIGNMENT), np.float32)
        with np.errstate(over="ignore"):
            roots = limits * (self._scale * (1 + relative_slack))
            thresholds[: len(limits)] = roots * abs(roots) + self._absolute_slack
        return thresholds

    def _compute_corners(self, series: DeviceSeries, layout: BoundLayout) -> DeviceArray:
        """Return the corner features of `series` in `layout`, as (corner, end and channel, 2, record)."""
        xp = self._xp
        host_stops = layout.list_corner_stops()
        stops = xp.asarray(host_stops)
        positions = xp.arange(host_stops[-1])[:, None]
        start_samples = self._gather_samples(series, positions)
        end_samples = self._gather_samples(series, series.lengths - 1 - positions)
        samples = xp.concatenate([start_samples, end_samples], axis=1)
        lower, upper = (values[stops - 1] for values in self._compute_prefix_ranges(samples))
        centers, radii = _convert_range(lower, upper, xp.maximum(upper, -lower), layout)
        centers = xp.where(2 * stops[:, None, None] <= series.lengths, centers, np.float32(np.nan))
        factors = np.sqrt(np.diff(host_stops, prepend=0), dtype=np.float32)
        return xp.stack([centers, radii], axis=2) * xp.asarray(factors)[:, None, None, None]

    def _compute_segments(self, series: DeviceSeries, layout: BoundLayout) -> DeviceArray:
        """Return the segment features of `series` in `layout`, as (segment, channel, 3, record)."""
        xp = self._xp
        corner_length, segment_length, segment_count, min_diagonal, max_diagonal = layout
        inner_length = segment_count * segment_length
        positions = xp.arange(corner_length + min_diagonal, corner_length + inner_length + max_diagonal)
        samples = self._gather_samples(series, positions[:, None])
        lower, upper = self._compute_sliding_ranges(samples, max_diagonal - min_diagonal + 1)
        magnitudes = xp.maximum(upper.max(axis=0), -lower.min(axis=0)) * segment_length
        centers, radii = _convert_range(
            _sum_segments(lower, segment_count), _sum_segments(upper, segment_count), magnitudes, layout
        )
        means = _sum_segments(samples[-min_diagonal:][:inner_length], segment_count)
        min_lengths = 2 * corner_length + segment_length * np.arange(1, segment_count + 1)
        means = xp.where(xp.asarray(min_lengths)[:, None, None] <= series.lengths, means, np.float32(np.nan))
        return xp.stack([means, centers, radii], axis=2) * np.float32(segment_length**-0.5)

    def _gather_samples(self, series: DeviceSeries, positions: DeviceArray) -> DeviceArray:
        """Return the scaled samples of `series` that are nearest to `positions`, as (position, channel, record)."""
        xp = self._xp
        indices = xp.maximum(positions, 0) + (series.ends - series.lengths)
        xp.minimum(indices, series.ends - 1, out=indices)
        features = series.values.take(indices, axis=0).transpose(0, 2, 1)
        samples = xp.ascontiguousarray(features[:, : self._metric.channel_count])
        samples -= self._origin
        samples *= self._scale
        return samples.astype(np.float32, copy=False)

    def _compute_prefix_ranges(self, samples: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """Return the cumulative minima and maxima of `samples` along the first axis."""
        leading_samples = self._xp.broadcast_to(samples[0], (len(samples) - 1, *samples.shape[1:]))
        return self._compute_sliding_ranges(self._xp.concatenate([leading_samples, samples]), len(samples))

    def _compute_sliding_ranges(self, samples: DeviceArray, width: int) -> tuple[DeviceArray, DeviceArray]:
        """Return the minima and maxima of each `width` consecutive rows of `samples`, by doubling the window."""
        lower = upper = samples
        window_length = 1
        while window_length < width:
            shift = min(window_length, width - window_length)
            lower = self._xp.minimum(lower[:-shift], lower[shift:])
            upper = self._xp.maximum(upper[:-shift], upper[shift:])
            window_length += shift
        return lower, upper

    def _interleave_records(self, features: DeviceArray) -> DeviceArray:
        """Convert `features` from (feature, record) to (group, feature, GROUP_SIZE), padded with NaN."""
        feature_count, record_count = features.shape
        padded_shape = (feature_count, round_up_to_multiple(record_count, RECORD_ALIGNMENT))
        padded_features = self._xp.full(padded_shape, np.nan, np.float32)
        padded_features[:, :record_count] = features
        return self._xp.ascontiguousarray(padded_features.reshape(feature_count, -1, GROUP_SIZE).transpose(1, 0, 2))


def _sum_segments(samples: DeviceArray, segment_count: int) -> DeviceArray:
    """Return the sums of `segment_count` equal parts of the first axis of `samples`."""
    return samples.reshape(segment_count, -1, *samples.shape[1:]).sum(axis=1)


def _convert_range(
    lower: DeviceArray, upper: DeviceArray, magnitudes: DeviceArray, layout: BoundLayout
) -> tuple[DeviceArray, DeviceArray]:
    """Return the centres and radii from `lower` to `upper`, with the slack of `layout` for `magnitudes`."""
    return (upper + lower) * 0.5, (upper - lower) * 0.5 + magnitudes * (2 * layout.feature_error)
