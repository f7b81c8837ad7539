"""Launch `kernels/clipped.cuh` and `kernels/traceback.cuh`."""

from collections.abc import Callable, Sequence

import cupy
import numpy as np

from warpmill.core.system import count_available_cores
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device, pack_settings
from warpmill.drivers.gpu.pairs import launch_long_pairs
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    GpuDevice,
    copy_to_device,
    load_kernel,
    pack_struct_argument,
    query_device_resources,
)
from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.tables import (
    LENGTH,
    OFFSET,
    RESULT_FIELD_COUNT,
    GpuTuning,
    KeyUnits,
    TracebackSizes,
    create_gpu_variant,
)

_CONCURRENT_PAIRS_PER_MULTIPROCESSOR = 768
_BUFFERS_PER_DEVICE = 16  # Streams allocate concurrently, so max_buffer_bytes is the device memory divided by this.
_MAX_HOST_THREADS = 8  # Each thread that looks up seeds has its own buffers.
_MIN_PACKED_COMPUTE_CAPABILITY = 90  # Earlier GPUs emulate the 16-bit SIMD instructions.


class GpuKernels:
    """The GPU implementation of `Kernels`."""

    def __init__(self, region_bases: np.ndarray, tuning: GpuTuning) -> None:
        self.device: Device = GpuDevice()
        cuda_device = cupy.cuda.Device()
        self._multiprocessor_count, memory_bytes = query_device_resources(cuda_device.id)
        self.concurrent_pair_count = self._multiprocessor_count * _CONCURRENT_PAIRS_PER_MULTIPROCESSOR
        self.max_buffer_bytes = memory_bytes // _BUFFERS_PER_DEVICE
        self._min_cell_bits = 16 if int(cuda_device.compute_capability) >= _MIN_PACKED_COMPUTE_CAPABILITY else 32
        self.host_thread_count = min(count_available_cores(quota=False), _MAX_HOST_THREADS)
        self._tuning = tuning
        (self._region_bases,) = copy_to_device(region_bases)

    def run_on_host[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Run `tasks` on the thread pool, and return their results in order."""
        return run_in_pool(self.host_thread_count, tasks)

    def compute_best_keys(
        self,
        read_bases: cupy.ndarray,
        reads: cupy.ndarray,
        windows: cupy.ndarray,
        read_indices: cupy.ndarray,
        window_indices: cupy.ndarray,
        units: KeyUnits,
        cell_bits: int,
    ) -> cupy.ndarray:
        """Return a result table with a row for each pair of `reads[read_indices]` and `windows[window_indices]`."""
        settings = pack_settings(units)
        tuning = self._tuning
        if reads[:, LENGTH].max() * windows[:, LENGTH].max() <= tuning.max_short_pair_cells:
            return self._score_short_pairs(
                read_bases, reads, windows, read_indices, window_indices, settings, cell_bits
            )

        # A pair with more than `balanced_cell_count` cells would unbalance the threads, so it runs on whole warps.
        cell_counts = reads[read_indices, LENGTH] * windows[window_indices, LENGTH]
        balanced_cell_count = cell_counts.sum() / tuning.min_concurrent_pair_count
        is_long = cell_counts > cupy.maximum(balanced_cell_count, tuning.max_short_pair_cells)
        results = cupy.empty((len(read_indices), RESULT_FIELD_COUNT), np.int64)
        long_pairs = cupy.flatnonzero(is_long)
        if len(long_pairs):
            long_reads = reads[read_indices[long_pairs]].get()
            long_windows = windows[window_indices[long_pairs]].get()
            results[long_pairs] = self._score_long_pairs(read_bases, long_reads, long_windows, settings, cell_bits)
        short_pairs = cupy.flatnonzero(~is_long)
        if len(short_pairs):
            results[short_pairs] = self._score_short_pairs(
                read_bases, reads, windows, read_indices[short_pairs], window_indices[short_pairs], settings, cell_bits
            )
        return results

    def trace_paths(
        self, read_bases: cupy.ndarray, paths: np.ndarray, sizes: TracebackSizes, options: AlignOptions
    ) -> np.ndarray:
        """Return the CIGAR runs of each row of `paths` in reverse order, padded with zeros."""
        scoring = pack_struct_argument([options.match, options.mismatch, options.gap_open, options.gap_extend])
        moves = cupy.empty(sizes.move_count, np.uint8)
        cells = cupy.empty(2 * sizes.cell_count, np.int32)
        runs = cupy.zeros(sizes.run_count, np.int32)
        arguments = (scoring, np.int32(len(paths)), cupy.asarray(paths), read_bases, self._region_bases)
        block_count = len(paths) * WARP_SIZE // THREADS_PER_BLOCK + 1
        kernel = load_kernel('#include "traceback.cuh"\n', "traceback")
        kernel((block_count,), (THREADS_PER_BLOCK,), (*arguments, moves, cells, runs))
        return self.device.to_host(runs)

    def _score_short_pairs(
        self,
        read_bases: cupy.ndarray,
        reads: cupy.ndarray,
        windows: cupy.ndarray,
        read_indices: cupy.ndarray,
        window_indices: cupy.ndarray,
        settings: np.ndarray,
        cell_bits: int,
    ) -> cupy.ndarray:
        """Score the pairs of `reads[read_indices]` and `windows[window_indices]`, one per thread (`listed_pairs`)."""
        variant = create_gpu_variant(max(cell_bits, self._min_cell_bits))
        pair_count = len(read_indices)
        step_count = int(reads[:, LENGTH].take(read_indices).max()) // variant.step_row_count + 1
        block_bytes = THREADS_PER_BLOCK * step_count * variant.step_row_count * variant.boundary_bytes
        block_count = min(
            self._multiprocessor_count * variant.blocks_per_multiprocessor,
            pair_count // THREADS_PER_BLOCK + 1,
            self.max_buffer_bytes // block_bytes + 1,
        )
        boundaries = cupy.empty(block_count * block_bytes, np.uint8)
        results = cupy.empty((pair_count, RESULT_FIELD_COUNT), np.int64)
        work_counter = cupy.zeros(1, np.int32)
        arguments = (
            pack_struct_argument(settings),
            work_counter,
            np.int32(pair_count),
            read_indices,
            window_indices,
            reads,
            windows,
            read_bases,
            self._region_bases,
            boundaries,
            np.int32(step_count),
            results,
        )
        kernel = load_kernel(variant.generate_source("listed_pairs"), "listed_pairs")
        kernel((block_count,), (THREADS_PER_BLOCK,), arguments)
        return results

    def _score_long_pairs(
        self, read_bases: cupy.ndarray, reads: np.ndarray, windows: np.ndarray, settings: np.ndarray, cell_bits: int
    ) -> cupy.ndarray:
        """Return the result table of the `long_pairs` driver, for each row of `reads` in the same row of `windows`."""
        variant = create_gpu_variant(cell_bits, for_long_pairs=True)
        # A descriptor is a `Pair` of `kernels/clipped.cuh`: two pointers and four 32-bit integers.
        read_pointers = reads[:, OFFSET] + read_bases.data.ptr
        window_pointers = windows[:, OFFSET] + self._region_bases.data.ptr
        dimensions = np.column_stack([reads[:, LENGTH:], windows[:, LENGTH]]).astype(np.int32, order="C")
        descriptors = cupy.asarray(np.column_stack([read_pointers, window_pointers, dimensions.view(np.int64)]))

        # The driver requires complete steps and strips. The padding rows and columns match nothing.
        row_counts = round_up_to_multiple(reads[:, LENGTH], variant.step_row_count)
        column_counts = round_up_to_multiple(windows[:, LENGTH], WARP_SIZE * variant.strip_column_count)
        pair_indices = np.arange(len(reads))
        zeros = np.zeros_like(pair_indices)
        pair_table = np.stack([pair_indices, zeros, row_counts, column_counts, pair_indices, zeros], axis=1)
        results = cupy.empty((len(reads), RESULT_FIELD_COUNT), np.int64)
        output_descriptor = [results.data.ptr, 1, 0, 0]  # The address, the row and column strides, and no mirroring.
        launch_long_pairs(variant, settings, output_descriptor, pair_table, descriptors, descriptors)
        return results
