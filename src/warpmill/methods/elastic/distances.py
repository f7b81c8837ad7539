"""The metrics of the kind `elastic`. docs/elastic.md defines them, and `distances_cpu` has their recurrences.

Every move of these recurrences adds a non-negative cost, and a rounded sum never falls below an operand. The cost of
a cell is therefore a lower bound of every path through it, and the pruner skips the cells whose cost exceeds the limit
of their pair. The warping distances also have the lower bound of DTW, which excludes a pair before its first cell.
"""

import logging
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, DriverTuning
from warpmill.methods.base import Kernel
from warpmill.methods.elastic.kernel import ChannelSumKernel
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.options import ElasticOptions
from warpmill.methods.elastic.precision import (
    compute_overflow_limit,
    compute_series_statistics,
    compute_underflow_limit,
    resolve_dtype,
)
from warpmill.methods.elastic.preprocessing import preprocess_in_chunks
from warpmill.methods.elastic.recurrence import RecurrenceSpec

GAP_INDEX = -1  # In a path of ERP, the index of the series that has a gap.
_MAX_FLOAT32_INDEX = 1 << 22  # Up to this length, indices and the costs of LCSS are exact in float32.


class ElasticMetric(SeriesMetric):
    """DTW as a metric of the kind `elastic`, and the base class of the others."""

    options: ElasticOptions
    takes_root = True  # Whether the distance is the square root of the cost.

    def describe_recurrence(self) -> RecurrenceSpec:
        radius = self.options.radius
        if radius is not None:  # A percentage refers to the length without the leading samples.
            numerator, offset, denominator = radius
            radius = (numerator, offset - numerator * self.leading_sample_count, denominator)
        parameters: list[bool] | np.ndarray = [] if self.recurrence_name == "dtw" else self._compute_parameters()
        return RecurrenceSpec(self.recurrence_name, self.dtype.name, self.channel_count, parameters, radius)

    def finalize_distance(self, cost: np.floating, lengths: np.ndarray) -> float:
        return float(np.sqrt(cost) if self.takes_root else cost)

    def convert_path(self, cells: np.ndarray, cost: np.floating, pair: Collection) -> np.ndarray:
        """Convert the `cells` of the optimal path of the encoded `pair`, which has `cost`, to indices of samples."""
        return cells

    def find_range_error(self) -> str | None:
        """Return the reason why the parameters or the lengths exceed the range of `dtype`, or None."""
        if self.recurrence_name == "dtw":
            return None
        max_length = self.extent.max_length
        if self.dtype == np.float32 and max_length > _MAX_FLOAT32_INDEX:
            return f"a series of {max_length:,} samples exceeds the float32 limit of {_MAX_FLOAT32_INDEX:,}"
        for name, value in self.options.resolve_parameters().items():
            if abs(value) > compute_overflow_limit(self.dtype.name, max_length, self.channel_count):
                return f"{name} {value:g} would overflow {self.dtype}"
        return None

    def find_float64_reason(self, collections: Sequence[Collection]) -> str | None:
        """Return the reason why this float32 metric is less accurate on `collections` than DTW would be, or None."""
        return self.find_range_error()

    def _get_parameter(self, name: str) -> float:
        return self.options.resolve_parameters()[name]

    def _compute_parameters(self) -> np.ndarray:
        """Return the run-time parameters of the recurrence in `dtype`."""
        return np.array(list(self.options.resolve_parameters().values()), self.dtype)


class DdtwMetric(ElasticMetric):
    """DTW of the derivatives, to which the lower bound of DTW applies unchanged."""

    differentiates = True

    def convert_path(self, cells: np.ndarray, cost: np.floating, pair: Collection) -> np.ndarray:
        """Shift `cells` to the samples of their derivatives, and add the first and the last samples of `pair`."""
        return np.vstack([[0, 0], cells + 1, pair.lengths + 1])


class WdtwMetric(ElasticMetric):
    """DTW whose squares have a logistic weight in `|i - j|`.

    The weight is lowest on the main diagonal, so every path costs at least that weight times its sum of squares in
    DTW. That weight falls with the longer length, so it is the lower of those for the two lengths.
    """

    recurrence_name = "wdtw"
    recurrence_cost = 1.4

    def compute_bound_weights(self, lengths: DeviceArray, xp: ModuleType) -> DeviceArray:
        return self._compute_weights(-lengths, xp)

    def find_range_error(self) -> str | None:
        max_length = self.extent.max_length
        min_weight = self._compute_weights(np.array(-max_length, np.float64), np)
        min_magnitude = min(self.extent.max_magnitude or 1, 1) * np.sqrt(min_weight)
        if min_magnitude < compute_underflow_limit(self.dtype.name):
            steepness = self._get_parameter("steepness")
            return f"the weights of steepness {steepness:g} would underflow {self.dtype} at {max_length:,} samples"
        return super().find_range_error()

    def _compute_parameters(self) -> np.ndarray:
        """Return the maximum length L, then the weight for each `2 * |i - j| - max(n, m)` from -L to L."""
        max_length = self.extent.max_length
        # In extended precision, the rounded weights do not depend on the SIMD implementation of `exp`.
        weights = self._compute_weights(np.arange(-max_length, max_length + 1, dtype=np.longdouble), np)
        return np.append(max_length, weights).astype(self.dtype)

    def _compute_weights(self, doubled_offsets: DeviceArray, xp: ModuleType) -> DeviceArray:
        """Return the weights of `doubled_offsets`, which are values of `2 * |i - j| - max(n, m)`."""
        with np.errstate(over="ignore"):
            return 1 / (1 + xp.exp(doubled_offsets * (-self._get_parameter("steepness") / 2)))


class AdtwMetric(ElasticMetric):
    """DTW with a penalty for each warping move. The penalty is non-negative, so no path costs less than in DTW."""

    recurrence_name = "adtw"
    recurrence_cost = 1.4


class _EditMetric(ElasticMetric):
    """A distance whose moves have separate costs. It can skip a sample at a cost that DTW does not bound."""

    takes_root = False
    has_dtw_bound = False

    def encode_series(self, series: Collection) -> Collection:
        return self.add_features(super().encode_series(series))

    def add_features(self, series: Collection) -> Collection:
        """Return the preprocessed `series` with the features of the recurrence."""
        return series

    def _prepend_sample(self, series: Collection, features: np.ndarray) -> Collection:
        """Insert a sample with `features` before each of `series`, whose row and column are the table's boundary."""
        values = np.insert(series.values, series.offsets[:-1], features, axis=0)
        return replace(series, values=values, offsets=series.offsets + np.arange(len(series) + 1))

    def _shift_samples(self, series: Collection) -> np.ndarray:
        """Return the predecessor of each sample of `series`. That of a first sample is the padding."""
        previous_values = np.roll(series.values, 1, axis=0)
        previous_values[series.offsets[:-1]] = np.finfo(self.dtype).max
        return previous_values


class ErpMetric(_EditMetric):
    """The edit distance with real penalty. The last feature of a sample is its distance from `gap_value`."""

    recurrence_name = "erp"
    recurrence_cost = 1.7
    leading_sample_count = 1

    def add_features(self, series: Collection) -> Collection:
        gap_costs = _compute_norms(series.values - np.float64(self._get_parameter("gap_value")))
        values = np.hstack([series.values, gap_costs], dtype=self.dtype)
        leading_features = np.append(np.full(self.channel_count, np.finfo(self.dtype).max), 0)
        return self._prepend_sample(replace(series, values=values), leading_features)

    def convert_path(self, cells: np.ndarray, cost: np.floating, pair: Collection) -> np.ndarray:
        """Return the samples that each move of `cells` consumes, with `GAP_INDEX` for the other series of a gap."""
        return np.where(np.diff(cells, axis=0) > 0, cells[:-1], GAP_INDEX)


class LcssMetric(_EditMetric):
    """The fraction of the shorter series outside the longest common subsequence.

    The cost is half the number of unmatched samples of both series, because a cost must not decrease along a path.
    """

    recurrence_name = "lcss"
    recurrence_cost = 1.9
    leading_sample_count = 1

    def add_features(self, series: Collection) -> Collection:
        return self._prepend_sample(series, np.full(self.channel_count, np.finfo(self.dtype).max))

    def finalize_distance(self, cost: np.floating, lengths: np.ndarray) -> float:
        shorter_length, longer_length = np.sort(lengths - self.leading_sample_count).astype(self.dtype)
        return float((cost - (longer_length - shorter_length) / 2) / shorter_length)

    def convert_path(self, cells: np.ndarray, cost: np.floating, pair: Collection) -> np.ndarray:
        """Return the matches among the diagonal moves of `cells`. They are the closest ones, and `cost` counts them."""
        diagonal_cells = cells[1:][np.diff(cells, axis=0).all(axis=1)]
        samples = pair.values[diagonal_cells + pair.offsets[:-1]]
        distances = _compute_norms(samples[:, 0] - samples[:, 1])[:, 0]
        match_count = int(cells[-1].sum() / 2 - cost)
        return diagonal_cells[np.sort(distances.argsort(kind="stable")[:match_count])] - self.leading_sample_count

    def find_float64_reason(self, collections: Sequence[Collection]) -> str | None:
        for series in collections:
            for chunk in preprocess_in_chunks(series, missing=self.options.missing, znorm=self.options.znorm):
                with np.errstate(over="ignore"):
                    if (chunk.values != chunk.values.astype(np.float32)).any():
                        return "rounding the values to float32 could move a difference across epsilon"
        return super().find_float64_reason(collections)

    def _compute_parameters(self) -> np.ndarray:
        """Return `epsilon` rounded down, so that a difference in `dtype` compares with it as with the exact value."""
        parameters = super()._compute_parameters()
        is_rounded_up = float(parameters[0]) > self._get_parameter("epsilon")
        return np.nextafter(parameters, 0) if is_rounded_up else parameters


class MsmMetric(_EditMetric):
    """The move-split-merge distance, summed over the channels.

    The features of a sample are its value, and its rise and its fall from its predecessor, one of which is 0.
    """

    recurrence_name = "msm"
    recurrence_cost = 3.2

    def describe_recurrence(self) -> RecurrenceSpec:
        return super().describe_recurrence()._replace(channel_count=1)

    def add_features(self, series: Collection) -> Collection:
        """Return `series` with three consecutive features for each channel."""
        differences = series.values - self._shift_samples(series)
        features = np.stack([series.values, np.maximum(differences, 0), np.maximum(-differences, 0)], axis=2)
        return replace(series, values=features.reshape(len(differences), -1))

    def create_kernel(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Kernel:
        drivers = self.create_drivers(device, thread_count, tuning)
        return ChannelSumKernel(drivers, self.encode_series, self.channel_count)

    def estimate_pruner_load_cost(self, mean_length: float) -> float | None:
        return super().estimate_pruner_load_cost(mean_length) if self.channel_count == 1 else None


class TweMetric(_EditMetric):
    """The time warp edit distance. A sample has its channels, those of its predecessor, and the cost to delete it."""

    recurrence_name = "twe"
    recurrence_cost = 2.6

    def add_features(self, series: Collection) -> Collection:
        previous_values = self._shift_samples(series)
        with np.errstate(over="ignore"):
            deletion_costs = _compute_norms(series.values - previous_values)
        deletion_costs += self._get_parameter("stiffness") + self._get_parameter("penalty")
        deletion_costs[series.offsets[:-1]] = np.finfo(self.dtype).max
        return replace(series, values=np.hstack([series.values, previous_values, deletion_costs], dtype=self.dtype))

    def _compute_parameters(self) -> np.ndarray:
        return np.array([2 * self._get_parameter("stiffness")], self.dtype)


_METRIC_CLASSES: dict[str, type[ElasticMetric]] = {
    "dtw": ElasticMetric,
    "ddtw": DdtwMetric,
    "wdtw": WdtwMetric,
    "adtw": AdtwMetric,
    "erp": ErpMetric,
    "lcss": LcssMetric,
    "msm": MsmMetric,
    "twe": TweMetric,
}


def create_metric(options: ElasticOptions, collections: Sequence[Collection], quiet: bool = False) -> ElasticMetric:
    """Validate `collections`, and resolve the dtype and the parameters of `options`. `quiet` logs at debug level."""
    metric_class = _METRIC_CLASSES[options.metric]
    statistics = compute_series_statistics(
        collections, missing=options.missing, znorm=options.znorm, differentiate=metric_class.differentiates
    )

    def create_typed_metric(dtype: str) -> ElasticMetric:
        resolved_options = options.model_copy(update={**options.resolve_parameters(), "dtype": dtype})
        return metric_class(resolved_options, statistics.extent)

    if options.dtype == "auto" and not statistics.float64_reason:
        statistics.float64_reason = create_typed_metric("float32").find_float64_reason(collections)
    metric = create_typed_metric(resolve_dtype(options.dtype, statistics, logging.DEBUG if quiet else logging.INFO))
    if range_error := metric.find_range_error():
        hint = "set dtype to auto" if metric.dtype == np.float32 else "reduce that parameter"
        raise WarpmillError(f"{options.metric}: {range_error}; {hint}")
    return metric


def _compute_norms(differences: np.ndarray) -> np.ndarray:
    """Return the Euclidean norm of each row of `differences`, as a float64 column."""
    if differences.shape[1] == 1:
        return np.abs(differences, dtype=np.float64)
    return np.sqrt(np.square(differences, dtype=np.float64).sum(axis=1, keepdims=True))
