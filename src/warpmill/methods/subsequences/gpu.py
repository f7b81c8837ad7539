"""Launch the kernels of `kernels/subsequences.cuh`."""

from itertools import count

import cupy
import numpy as np

from warpmill.core.collection import Collection
from warpmill.drivers.base import Device
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    GpuDevice,
    load_kernel,
    pack_struct_argument,
    query_device_resources,
)
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.subsequences.blocks import BlockTable, create_block_table
from warpmill.methods.subsequences.gpu_sources import (
    FIXED_STRIP_LENGTH,
    OPEN_STRIP_LENGTH,
    STEP_ROW_COUNT,
    generate_source,
)
from warpmill.methods.subsequences.queries import BoundedQuery, GroupFunction

_LANES_PER_MULTIPROCESSOR = 256
_BLOCKS_PER_MULTIPROCESSOR = 8
_SCRATCH_MEMORY_DIVISOR = 48  # Each stream may use the device memory divided by this for its states.
# One CPU core is several times faster than one GPU thread. So after `_MIN_ROUND_COUNT` launches, the CPU finishes the
# lanes of up to `_MAX_CPU_QUERY_COUNT` queries, which occur in long flat stretches.
_MIN_ROUND_COUNT = 64
_MAX_CPU_QUERY_COUNT = 4
_MAX_CHUNK_LENGTH = 1 << 22
_MIN_BATCH_SIZE = 1024


class GpuBlockKernel:
    """The open-ended lanes of `dtype` and `channel_count` on the current GPU. A lane is a thread."""

    def __init__(self, dtype: np.dtype, channel_count: int) -> None:
        self.device: Device = GpuDevice()
        self._source = generate_source(dtype, dtype, channel_count, OPEN_STRIP_LENGTH)
        self._resources = query_device_resources(cupy.cuda.Device().id)

    def compute_blocks(self, queries: Collection, samples: np.ndarray, block_length: int) -> BlockTable:
        block_count = samples.shape[1] // block_length
        run_length = self._select_run_length(queries, block_count, block_length)
        lane_count = divide_rounding_up(block_count, run_length)
        grid = (divide_rounding_up(len(queries) * lane_count, THREADS_PER_BLOCK),)
        with self.device.open_session():
            table = create_block_table(queries, block_count, cupy)
            next_blocks = cupy.asarray(np.tile(np.arange(lane_count, dtype=np.int32) * run_length, len(queries)))
            states = cupy.full((len(queries.values), lane_count), np.inf, samples.dtype)
            arguments = (
                cupy.asarray(queries.values),
                cupy.asarray(queries.offsets),
                np.int32(len(queries)),
                cupy.asarray(samples),
                *map(np.int32, (block_count, block_length, lane_count, run_length)),
                next_blocks,
                states,
                table.minima,
                table.checksums,
                table.final_states,
            )
            for round_count in count(1):
                self.device.raise_if_cancelled()
                load_kernel(self._source, "advance_lanes")(grid, (THREADS_PER_BLOCK,), arguments)
                lane_blocks = self.device.to_host(next_blocks).reshape(len(queries), lane_count)
                unfinished_queries = np.flatnonzero((lane_blocks < block_count).any(axis=1)).tolist()
                if len(unfinished_queries) <= (_MAX_CPU_QUERY_COUNT if round_count >= _MIN_ROUND_COUNT else 0):
                    break
            table = BlockTable(*map(self.device.to_host, table))
            for index in unfinished_queries:
                query_states = self.device.to_host(states[queries.offsets[index] : queries.offsets[index + 1]])
                _finish_on_cpu(queries, index, samples, table, lane_blocks[index], query_states)
            return table

    def _select_run_length(self, queries: Collection, block_count: int, block_length: int) -> int:
        """Return the blocks in a run, for `queries` and `block_count` blocks of `block_length`.

        A run is at least as long as a query, because its lane then computes about that many columns of the next run.
        """
        state_bytes = len(queries.values) * queries.values.itemsize
        max_lane_count = min(
            self._resources.multiprocessor_count * _LANES_PER_MULTIPROCESSOR // len(queries),
            self._resources.memory_bytes // _SCRATCH_MEMORY_DIVISOR // state_bytes,
        )
        min_run_length = divide_rounding_up(int(queries.lengths.max()), block_length)
        return max(divide_rounding_up(block_count, max(max_lane_count, 1)), min_run_length)


def _finish_on_cpu(
    queries: Collection, index: int, samples: np.ndarray, table: BlockTable, next_blocks: np.ndarray, states: np.ndarray
) -> None:
    """Continue the lanes at `next_blocks` with `states` across `samples`, into `table`, for `queries[index]`."""
    from warpmill.methods.subsequences.block_updates import BlockUpdater

    rows = slice(*queries.offsets[index : index + 2])
    block_count = table.minima.shape[1]
    updater = BlockUpdater(
        query=queries.values[rows],
        read_samples=lambda start, stop: samples[:, start:stop],
        block_length=samples.shape[1] // block_count,
        minima=table.minima[index],
        checksums=table.checksums[index],
    )
    lanes = np.flatnonzero(next_blocks < block_count)
    final_state = updater.finish_lanes((int(next_blocks[lane]), states[:, lane].copy()) for lane in lanes)
    if final_state is not None:
        table.final_states[rows] = final_state


class GpuStretchKernel:
    """The kernel for stretches of `dtype` and `channel_count` on the current GPU. A group is a warp."""

    group_size = WARP_SIZE
    chunk_length = _MAX_CHUNK_LENGTH
    min_batch_size = _MIN_BATCH_SIZE
    thread_count = 1

    def __init__(self, dtype: np.dtype, channel_count: int, is_banded: bool) -> None:
        self.device: Device = GpuDevice()
        self._dtype = dtype
        self._channel_count = channel_count
        self._is_banded = is_banded
        self._resources = query_device_resources(cupy.cuda.Device().id)

    def bind_chunk(self, query: BoundedQuery, samples: cupy.ndarray, start: int, start_count: int) -> GroupFunction:
        dtype = self._dtype
        source = generate_source(dtype, samples.dtype, self._channel_count, FIXED_STRIP_LENGTH, self._is_banded)
        padded_values = np.pad(query.values, ((0, STEP_ROW_COUNT), (0, 0)), constant_values=np.inf)
        query_arrays = list(
            map(cupy.asarray, (padded_values, query.lower_envelope, query.upper_envelope, query.term_order))
        )
        block_scratch_bytes = THREADS_PER_BLOCK * len(padded_values) * dtype.itemsize
        block_count = min(
            divide_rounding_up(start_count, THREADS_PER_BLOCK),
            self._resources.multiprocessor_count * _BLOCKS_PER_MULTIPROCESSOR,
            max(self._resources.memory_bytes // _SCRATCH_MEMORY_DIVISOR // block_scratch_bytes, 1),
        )

        def compute_groups(group_starts: np.ndarray, limit: float) -> cupy.ndarray:
            costs = cupy.empty(len(group_starts) * WARP_SIZE, dtype)
            addresses = [array.data.ptr for array in query_arrays]
            arguments = (
                pack_struct_argument([*addresses, len(query.values), query.radius, query.is_normalized]),
                samples[0, start:],
                np.int64(samples.shape[1]),
                cupy.asarray(group_starts),
                np.int32(len(group_starts)),
                dtype.type(limit),
                cupy.zeros(1, np.int32),
                cupy.empty(block_count * block_scratch_bytes, np.uint8),
                costs,
            )
            load_kernel(source, "compute_stretches")((block_count,), (THREADS_PER_BLOCK,), arguments)
            return costs

        return compute_groups
