"""Launch the kernel of `kernels/hit_paths.cuh`."""

import cupy
import numpy as np

from warpmill.drivers.base import Device
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    load_kernel,
    pack_addresses,
    pack_struct_argument,
    query_device_resources,
)
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.nw.hits.backend import GPU_SOURCE, OVERFLOW_KEY, PathFields, TableFields, TraceScheme

_WARPS_PER_MULTIPROCESSOR = 32
_MAX_SCRATCH_BYTES = 1 << 31
_SCRATCH_MEMORY_FRACTION = 0.1
_BLOCK_BYTES = 16  # The moves of `WARP_SIZE` cells.
_COLUMN_ARRAY_COUNT = 4  # The int64 arrays of `Scratch` that have one element per column.
_INITIAL_BLOCKS_PER_ROW = 8
_CAPACITY_GROWTH = 8


class GpuBackend:
    """The `Backend` of the current GPU, which is `device`. A warp stores the moves of up to `max_cell_count` cells."""

    def __init__(self, device: Device, max_cell_count: int) -> None:
        self._device = device
        resources = query_device_resources(cupy.cuda.Device().id)
        self._max_warp_count = resources.multiprocessor_count * _WARPS_PER_MULTIPROCESSOR
        self._scratch_bytes = min(_MAX_SCRATCH_BYTES, int(resources.memory_bytes * _SCRATCH_MEMORY_FRACTION))
        self._max_block_count = min(max_cell_count // WARP_SIZE, self._scratch_bytes // _BLOCK_BYTES)

    def trace_tables(
        self,
        scheme: TraceScheme,
        query_codes: cupy.ndarray,
        reference_codes: cupy.ndarray,
        tables: np.ndarray,
        runs: cupy.ndarray,
    ) -> np.ndarray:
        paths = np.empty((len(tables), len(PathFields._fields)), np.int64)
        constants = [cupy.asarray(array) for array in (scheme.table, scheme.extension_costs, scheme.max_scores)]
        arguments = (
            pack_struct_argument(scheme.settings),
            pack_addresses(*constants, query_codes, reference_codes, runs),
        )
        indices = np.arange(len(tables))
        blocks_per_row = _INITIAL_BLOCKS_PER_ROW
        while len(indices):
            self._device.raise_if_cancelled()
            paths[indices], is_last_attempt = self._launch_kernel(arguments, tables[indices], blocks_per_row)
            if is_last_attempt:
                break
            indices = indices[PathFields(*paths[indices].T).key == OVERFLOW_KEY]
            blocks_per_row *= _CAPACITY_GROWTH
        return paths

    def _launch_kernel(
        self, arguments: tuple[np.ndarray, np.ndarray], tables: np.ndarray, blocks_per_row: int
    ) -> tuple[np.ndarray, bool]:
        """Return the paths of `tables` for `arguments`, and whether the move buffers had the maximum size.

        A buffer has at least `blocks_per_row`, and more if the memory allows.
        """
        fields = TableFields(*tables.T)
        row_count = int(fields.query_length.max()) + 1
        column_count = round_up_to_multiple(int(fields.reference_length.max()) + 1, WARP_SIZE)
        state_bytes = (_COLUMN_ARRAY_COUNT * column_count + row_count) * np.dtype(np.int64).itemsize
        max_block_count = max(min(row_count * column_count // WARP_SIZE, self._max_block_count), 1)
        min_block_count = min(row_count * blocks_per_row + column_count // WARP_SIZE, max_block_count)
        warp_count = max(self._scratch_bytes // (state_bytes + min_block_count * _BLOCK_BYTES), 1)
        warp_count = min(warp_count, len(tables), self._max_warp_count)
        block_count = (self._scratch_bytes // warp_count - state_bytes) // _BLOCK_BYTES
        block_count = min(max(block_count, min_block_count), max_block_count)
        scratch = (
            cupy.empty((warp_count, state_bytes), np.uint8),
            cupy.empty((warp_count, block_count * _BLOCK_BYTES), np.uint8),
        )
        paths = cupy.zeros((len(tables), len(PathFields._fields)), np.int64)
        sizes = pack_struct_argument([len(tables), warp_count, row_count, column_count, block_count])
        load_kernel(GPU_SOURCE, "trace_tables")(
            (divide_rounding_up(warp_count * WARP_SIZE, THREADS_PER_BLOCK),),
            (THREADS_PER_BLOCK,),
            (*arguments, sizes, *scratch, cupy.asarray(tables), paths, cupy.zeros(1, np.int32)),
        )
        return self._device.to_host(paths), block_count == max_block_count
