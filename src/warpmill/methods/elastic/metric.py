"""The base class of the elastic distances, which connects a recurrence to the drivers and the pruner."""

from abc import abstractmethod
from types import ModuleType

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, Device, Drivers, DriverTuning
from warpmill.methods.base import Kernel, Metric, count_table_cells
from warpmill.methods.elastic.band import count_band_cells
from warpmill.methods.elastic.kernel import ElasticKernel
from warpmill.methods.elastic.options import SeriesOptions
from warpmill.methods.elastic.precision import SeriesExtent
from warpmill.methods.elastic.preprocessing import encode_series
from warpmill.methods.elastic.recurrence import RecurrenceSpec, count_features
from warpmill.methods.pruner import Pruner

# Cells per second of one core or one GPU, for DTW in float32 with one channel.
_BASE_CELL_RATES = {"cpu": 1.5e10, "gpu": 6e12}
_FLOAT32_BYTES = 4
_BAND_OVERHEAD_CELLS = 16  # The drivers compute about this many cells per row outside the band.
_PATH_CELL_COST = 10  # The time of a cell of a warping path's table, relative to a cell of a matrix.

# The pruner computes a pair in one lane, and keeps whole samples in GPU registers. It declines larger series.
_MAX_PRUNED_LENGTH = 1 << 14
_MAX_PRUNED_SAMPLE_BYTES = 192
_PRUNER_LOAD_CELLS = 200  # The time to compute the features of a float32 value, in cells.
_UNBOUNDED_LOAD_CELLS = 50  # Replaces `_PRUNER_LOAD_CELLS` if only the seeds require features.


class SeriesMetric(Metric):
    """An elastic distance with resolved `options`, for series within `extent`.

    Both devices apply the same operations in the same order, each rounded to nearest in `dtype`. Their results are
    therefore bit-identical.
    """

    options: SeriesOptions
    recurrence_name = "dtw"
    recurrence_cost = 1.0  # The time of a cell, relative to DTW.
    differentiates = False  # Whether the recurrence compares the derivatives of the series.
    leading_sample_count = 0  # The samples that `encode_series` inserts before each series.
    has_dtw_bound = True  # Whether `compute_bound_weights` converts a lower bound of DTW to one of this distance.

    def __init__(self, options: SeriesOptions, extent: SeriesExtent) -> None:
        self.options = options
        self.extent = extent
        self.channel_count = len(extent.origin)
        self.dtype = np.dtype(options.dtype)
        # The time of a cell, relative to DTW in float32 with one channel.
        self.cell_cost = self.recurrence_cost * self.dtype.itemsize / _FLOAT32_BYTES * (1 + self.channel_count) / 2

    @abstractmethod
    def describe_recurrence(self) -> RecurrenceSpec:
        """Return the recurrence that computes the distance of two encoded series."""

    @abstractmethod
    def finalize_distance(self, cost: np.floating, lengths: np.ndarray) -> float:
        """Convert the `cost` of two encoded series with `lengths` to their distance, exactly as the kernels do."""

    def encode_series(self, series: Collection) -> Collection:
        """Return the preprocessed `series`, whose values are the features of the recurrence in `dtype`."""
        options = self.options
        return encode_series(
            series, self.dtype, missing=options.missing, znorm=options.znorm, differentiate=self.differentiates
        )

    def compute_bound_weights(self, lengths: DeviceArray, xp: ModuleType) -> DeviceArray:
        """Return a weight for each of `lengths`, which are float64 values on the device of `xp`.

        The squared distance of a pair is at least its sum of squares in DTW times the lower of its two weights.
        """
        return xp.ones_like(lengths)

    def create_kernel(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Kernel:
        return ElasticKernel(self.create_drivers(device, thread_count, tuning), self.encode_series, is_oriented=False)

    def create_drivers(self, device: DeviceName, thread_count: int, tuning: DriverTuning) -> Drivers:
        """Create the drivers of `device`. The imports are deferred, because Numba and CuPy load slowly."""
        spec = self.describe_recurrence()
        if device == "gpu":
            from warpmill.drivers.gpu.pairs import GpuDrivers
            from warpmill.methods.elastic.dtw_gpu import create_kernel_variants

            variants = create_kernel_variants(spec.dtype, spec.channel_count, spec.is_banded, spec.name)
            return GpuDrivers(*variants, self.dtype, spec.parameters, spec.radius, tuning)

        from warpmill.drivers.cpu.pairs import CpuDrivers
        from warpmill.methods.elastic.distances_cpu import create_recurrence

        recurrence = create_recurrence(spec, is_dense=True)
        return CpuDrivers(
            Device(), recurrence, recurrence, thread_count, self.dtype, spec.parameters, spec.radius, tuning
        )

    def get_cell_rate(self, device: DeviceName) -> float:
        return _BASE_CELL_RATES[device] / self.cell_cost

    def estimate_pruner_load_cost(self, mean_length: float) -> float | None:
        sample_bytes = count_features(self.recurrence_name, self.channel_count) * self.dtype.itemsize
        if self.extent.max_length > _MAX_PRUNED_LENGTH or sample_bytes > _MAX_PRUNED_SAMPLE_BYTES:
            return None
        lengths = np.array([round(mean_length)])
        value_cells = _PRUNER_LOAD_CELLS if self.has_dtw_bound else _UNBOUNDED_LOAD_CELLS
        load_cells = value_cells * mean_length * self.channel_count / self.cell_cost
        return load_cells / self.estimate_work(lengths, lengths)

    def create_pruner(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Pruner:
        from warpmill.methods.elastic.pruning.factory import DEFAULT_TUNINGS, create_series_pruner

        return create_series_pruner(self, device, thread_count, DEFAULT_TUNINGS[device])

    def count_cells(self, query_lengths: np.ndarray, reference_lengths: np.ndarray | None = None) -> float:
        """Return the band cell count of `query_lengths` against `reference_lengths`, or of pairs i <= j if None."""
        radius = self.options.radius
        if radius is None:
            return count_table_cells(query_lengths, reference_lengths)
        return float(count_band_cells(query_lengths, reference_lengths, radius))

    def estimate_work(self, query_lengths: np.ndarray, reference_lengths: np.ndarray | None = None) -> float:
        """Estimate the cells computed for `query_lengths` against `reference_lengths`, including band overhead.

        The result determines the tile size, so a change to this formula prevents the reuse of stored tiles.
        """
        table_cell_count = count_table_cells(query_lengths, reference_lengths)
        radius = self.options.radius
        if radius is None:
            return table_cell_count
        lengths = query_lengths if reference_lengths is None else np.concatenate([query_lengths, reference_lengths])
        mean_length = lengths.mean()
        numerator, offset, denominator = radius
        band_width = 2 * (numerator * mean_length + offset) / denominator + lengths.std() + _BAND_OVERHEAD_CELLS
        return table_cell_count * min(1.0, band_width / mean_length)

    def estimate_path_work(self, lengths: np.ndarray) -> float:
        """Estimate the cost of the warping path of a pair with two `lengths`, in the units of `estimate_work`."""
        return _PATH_CELL_COST * self.estimate_work(lengths[:1], lengths[1:])
