"""Launch `kernels/series_pairs.cuh`, which computes a list of pairs of series."""

import cupy
import numpy as np

from warpmill.core.arrays import expand_counts
from warpmill.core.collection import Collection
from warpmill.drivers.base import pack_settings
from warpmill.drivers.gpu.pairs import DeviceParameters
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    GpuDevice,
    load_kernel,
    pack_addresses,
    pack_struct_argument,
    query_device_resources,
)
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.elastic.pruning.base import DeviceSeries, PairKernel
from warpmill.methods.elastic.pruning.shapes import select_pair_kernel_shape
from warpmill.methods.elastic.recurrence import RecurrenceSpec
from warpmill.methods.pruner import Limits, PairList

_SCRATCH_MEMORY_DIVISOR = 48  # Each stream may use the device memory divided by this for its boundaries.
_MAX_PAIRS_PER_CLAIM = 256
_MIN_CLAIMS_PER_WARP = 8
_SCHEDULERS_PER_MULTIPROCESSOR = 4


class GpuPairKernel(PairKernel):
    """The kernel of `spec` on the current GPU, for series of `min_length` to `max_length` samples."""

    dense_overhead_cells = 36

    def __init__(self, spec: RecurrenceSpec, min_length: int, max_length: int) -> None:
        self.device = GpuDevice()
        self._variant, band_width, row_cells = select_pair_kernel_shape(spec, min_length, max_length)
        self._source = self._variant.generate_source("series_pairs")
        self._parameters = DeviceParameters(spec.parameters)
        self._settings = pack_struct_argument(pack_settings(self._parameters.words, spec.radius))
        self._dtype = dtype = np.dtype(spec.dtype)
        step_row_count = self._variant.step_row_count
        self._scratch_step_count = 0 if band_width else divide_rounding_up(max_length, step_row_count)
        self._block_scratch_bytes = THREADS_PER_BLOCK * self._scratch_step_count * step_row_count * dtype.itemsize
        self._step_cells = WARP_SIZE * step_row_count * row_cells
        resources = query_device_resources(cupy.cuda.Device().id)
        self._scheduler_count = resources.multiprocessor_count * _SCHEDULERS_PER_MULTIPROCESSOR
        self._max_block_count = min(
            resources.multiprocessor_count * self._variant.blocks_per_multiprocessor,
            max(resources.memory_bytes // _SCRATCH_MEMORY_DIVISOR // max(self._block_scratch_bytes, 1), 1),
        )

    def load_series(self, series: Collection) -> DeviceSeries:
        """Copy `series` to the GPU, with the padding that `kernels/series_tables.cuh` requires."""
        chunk_length = self._variant.step_row_count
        host_ends = (round_up_to_multiple(series.lengths, chunk_length) + chunk_length).cumsum()
        ends = cupy.asarray(host_ends)
        lengths = cupy.asarray(series.lengths.astype(np.int32))
        shape = (int(host_ends[-1]) + chunk_length, series.values.shape[1])
        values = cupy.full(shape, np.finfo(self._dtype).max, self._dtype)
        records, ordinals = expand_counts(lengths, cupy)
        values[(ends - lengths)[records] + ordinals] = cupy.asarray(series.values)
        return DeviceSeries(values, ends, lengths)

    def compute_pairs(
        self, query: DeviceSeries, reference: DeviceSeries, pairs: PairList, limits: Limits
    ) -> tuple[cupy.ndarray, float]:
        pair_count = len(pairs.query_indices)
        block_count = min(divide_rounding_up(pair_count, THREADS_PER_BLOCK), self._max_block_count)
        pairs_per_lane = max(pair_count // (block_count * THREADS_PER_BLOCK * _MIN_CLAIMS_PER_WARP), 1)
        results = cupy.empty(pair_count, self._dtype)
        step_counts = cupy.empty(block_count * THREADS_PER_BLOCK // WARP_SIZE, np.int64)
        arguments = (
            self._settings,
            pack_addresses(*query, limits.query),
            pack_addresses(*reference, limits.reference),
            *map(cupy.ascontiguousarray, pairs),
            np.int32(pair_count),
            cupy.zeros(1, np.int32),
            np.int32(min(pairs_per_lane * WARP_SIZE, _MAX_PAIRS_PER_CLAIM)),
            cupy.empty(block_count * self._block_scratch_bytes, np.uint8),
            np.int32(self._scratch_step_count),
            results,
            step_counts,
        )
        load_kernel(self._source, "series_pairs")((block_count,), (THREADS_PER_BLOCK,), arguments)
        host_step_counts = self.device.to_host(step_counts)
        # A short list takes as long as its slowest warp.
        step_count = max(host_step_counts.sum(), host_step_counts.max() * self._scheduler_count)
        return results, float(step_count) * self._step_cells
