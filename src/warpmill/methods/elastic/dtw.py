"""The dynamic time warping metric."""

import logging
from collections.abc import Sequence
from types import ModuleType

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, DriverTuning
from warpmill.methods.base import Kernel
from warpmill.methods.elastic.kernel import ElasticKernel
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.precision import compute_series_statistics, resolve_dtype
from warpmill.methods.elastic.recurrence import RecurrenceSpec

_LENGTH_EXPONENTS = {"none": 0, "rms": 1, "length": 2}  # The squared distance is D / length ** exponent.
_MIN_SPLIT_LENGTH = 1 << 17  # From this length, a GPU may split a series in open mode.


class DtwMetric(SeriesMetric):
    """DTW with open modes and normalisation.

    A cell is `fma(d, d, min3)` over the channels in order. The distance is `sqrt(D)`, `sqrt(D / n)` or `sqrt(D) / n`.
    """

    options: DtwOptions

    def describe_recurrence(self) -> RecurrenceSpec:
        return describe_dtw_recurrence(self.options, self.dtype, self.channel_count)

    def finalize_distance(self, cost: np.floating, lengths: np.ndarray) -> float:
        length = lengths.max() if self.options.mode == "global" else lengths.min()
        divisor = self.dtype.type(length)
        if self.options.normalize == "rms":
            return float(np.sqrt(cost / divisor))
        if self.options.normalize == "length":
            return float(np.sqrt(cost) / divisor)
        return float(np.sqrt(cost))

    def compute_bound_weights(self, lengths: DeviceArray, xp: ModuleType) -> DeviceArray:
        return lengths ** -_LENGTH_EXPONENTS[self.options.normalize]

    def create_kernel(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Kernel:
        drivers = self.create_drivers(device, thread_count, tuning)
        kernel = ElasticKernel(drivers, self.encode_series, is_oriented=self.options.mode != "global")
        if device == "gpu" and self.options.mode == "open" and self.extent.max_length >= _MIN_SPLIT_LENGTH:
            from warpmill.methods.elastic.open_split import OpenSplitKernel

            return OpenSplitKernel(kernel, self)
        return kernel

    def estimate_pruner_load_cost(self, mean_length: float) -> float | None:
        return super().estimate_pruner_load_cost(mean_length) if self.options.mode == "global" else None


def describe_dtw_recurrence(options: DtwOptions, dtype: np.dtype, channel_count: int) -> RecurrenceSpec:
    """Return the DTW recurrence of `options`, for series of `dtype` and `channel_count`."""
    # The order of the flags is that of their indices in `dtw_cpu` and `kernels/dtw.cuh`.
    flags = [options.open_start, options.open_end, options.normalize == "rms", options.normalize == "length"]
    return RecurrenceSpec("dtw", dtype.name, channel_count, flags, options.radius)


def create_metric(options: DtwOptions, collections: Sequence[Collection], quiet: bool = False) -> DtwMetric:
    """Validate `collections`, and resolve each `auto` value of `options`. `quiet` logs the dtype at debug level."""
    statistics = compute_series_statistics(collections, missing=options.missing, znorm=options.znorm)
    dtype = resolve_dtype(options.dtype, statistics, logging.DEBUG if quiet else logging.INFO)
    normalize = options.normalize
    if normalize == "auto":
        normalize = "none" if options.mode == "global" else "rms"
    return DtwMetric(options.model_copy(update={"normalize": normalize, "dtype": dtype}), statistics.extent)


def create_path_metric(options: DtwOptions, series: Collection, quiet: bool = False) -> DtwMetric:
    """Create the metric for warping paths among `series`, and reject the options that apply only to a matrix."""
    if options.is_reduced:
        raise WarpmillError(
            "neighbors and threshold apply to a matrix, not to a path or a consensus "
            f"(got neighbors={options.neighbors}, threshold={options.threshold})"
        )
    return create_metric(options, [series], quiet)
