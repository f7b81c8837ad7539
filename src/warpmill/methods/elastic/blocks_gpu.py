"""Launch `kernels/series_blocks.cuh`, which computes one block of a table per CUDA block."""

import cupy
import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.drivers.base import Device, pack_settings
from warpmill.drivers.gpu.pairs import DeviceParameters
from warpmill.drivers.gpu.runtime import WARP_SIZE, GpuDevice, copy_to_device, load_kernel, pack_struct_argument
from warpmill.methods.elastic.blocks import TRACEBACK_FIELD_COUNT, BlockField, generate_cuda_source, split_into_batches
from warpmill.methods.elastic.recurrence import RecurrenceSpec

_SCRATCH_ELEMENTS_PER_LAUNCH = 1 << 29
_ANTI_DIAGONAL_COUNT = 3  # The kernel stores the current anti-diagonal and the two before it.
_ANTI_DIAGONAL_PADDING = 2  # Each has a boundary cell at both ends.
_ROWS_PER_WARP = 64
_MAX_WARP_COUNT = 16


class GpuBlockKernel:
    """The `BlockKernel` of `spec` on the current GPU. `values` has shape (sample, feature)."""

    def __init__(self, spec: RecurrenceSpec, values: np.ndarray) -> None:
        self.device: Device = GpuDevice()
        (self._values,) = copy_to_device(np.ascontiguousarray(values.T))
        self._source = generate_cuda_source(spec)
        self._parameters = DeviceParameters(spec.parameters)

    def compute_blocks(
        self, blocks: np.ndarray, boundaries: DeviceArray, steps: DeviceArray, *, with_traceback: bool
    ) -> DeviceArray:
        kernel = load_kernel(self._source, "compute_blocks")
        row_counts = blocks[:, BlockField.ROW_COUNT]
        cost_counts = _ANTI_DIAGONAL_COUNT * (row_counts + _ANTI_DIAGONAL_PADDING)
        move_counts = row_counts * blocks[:, BlockField.COLUMN_COUNT] if with_traceback else np.zeros_like(row_counts)
        warp_count = min(int(row_counts.max()) // _ROWS_PER_WARP + 1, _MAX_WARP_COUNT)
        tracebacks = cupy.empty((len(blocks), TRACEBACK_FIELD_COUNT), np.int64)
        for batch_indices in split_into_batches(cost_counts + move_counts, _SCRATCH_ELEMENTS_PER_LAUNCH):
            batch = blocks[batch_indices]
            cost_offsets = compute_offsets(cost_counts[batch_indices])
            move_offsets = compute_offsets(move_counts[batch_indices])
            batch[:, BlockField.COST_OFFSET] = cost_offsets[:-1]
            if with_traceback:  # Otherwise the offset stays negative, which disables the kernel's traceback.
                batch[:, BlockField.MOVE_OFFSET] = move_offsets[:-1]
            arguments = (
                pack_struct_argument(pack_settings(self._parameters.words)),
                cupy.asarray(batch),
                self._values,
                np.int64(self._values.shape[1]),
                boundaries,
                cupy.empty(cost_offsets[-1], boundaries.dtype),
                cupy.empty(move_offsets[-1] + 1, np.uint8),  # An empty array would have a null pointer.
                steps,
                tracebacks[batch_indices[0] :],
            )
            kernel((len(batch),), (warp_count * WARP_SIZE,), arguments)
        return tracebacks
