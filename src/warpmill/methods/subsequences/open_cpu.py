"""The CPU kernels of the open-ended search."""

from collections.abc import Callable
from functools import cache, partial, reduce

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.subsequences.blocks import BlockTable, create_block_table
from warpmill.methods.subsequences.strips_cpu import STRIP_LENGTH, StripShape, count_lanes

_CHECKSUM_MULTIPLIER = 0x2545F4914F6CDD1D  # Must equal the constant in `kernels/subsequences.cuh`.
_CHECKSUM_SHIFT = 32
_MIN_QUERY_LENGTHS_PER_RUN = 32  # A query gets another group of lanes only if the runs remain this long.


class CpuBlockKernel:
    """The lanes of `dtype` and `channel_count` on `thread_count` threads."""

    def __init__(self, dtype: np.dtype, channel_count: int, thread_count: int) -> None:
        self.device = Device()
        self._shape = StripShape(dtype.name, channel_count, count_lanes(dtype))
        self._thread_count = thread_count

    def compute_blocks(self, queries: Collection, samples: np.ndarray, block_length: int) -> BlockTable:
        """Return the table of `queries` for the blocks of `block_length` in `samples`."""
        shape = self._shape
        kernel = _compile_lane_kernel(shape)
        samples = _view_as_read_only(samples)
        block_count = samples.shape[1] // block_length
        table = create_block_table(queries, block_count, np)
        min_group_length = shape.lane_count * _MIN_QUERY_LENGTHS_PER_RUN * int(queries.lengths.max())
        group_count = min(
            divide_rounding_up(self._thread_count, len(queries)), samples.shape[1] // min_group_length + 1
        )
        lane_count = group_count * shape.lane_count
        run_length = divide_rounding_up(block_count, lane_count)
        next_blocks = np.tile(np.arange(lane_count) * run_length, (len(queries), 1)).reshape(-1, shape.lane_count)
        states = [shape.allocate_vectors(length) for length in np.repeat(queries.lengths, group_count)]
        for state in states:
            state.fill(np.inf)

        def advance_group(group: int) -> None:
            self.device.raise_if_cancelled()
            query_index = group // group_count
            rows = slice(*queries.offsets[query_index : query_index + 2])
            scratch = (
                shape.allocate_vectors(STRIP_LENGTH * shape.channel_count),
                shape.allocate_vectors(1, "int64"),
                shape.allocate_vectors(1),
                shape.allocate_vectors(1, "int64"),
            )
            results = (table.minima[query_index], table.checksums[query_index], table.final_states[rows])
            lanes = (next_blocks[group], states[group])
            kernel(queries.values[rows], samples, block_length, run_length, lanes, scratch, results)

        while active_groups := np.flatnonzero((next_blocks < block_count).any(axis=1)).tolist():
            run_in_pool(self._thread_count, [partial(advance_group, group) for group in active_groups])
        return table


def sweep_samples(query: np.ndarray, samples: np.ndarray, state: np.ndarray) -> tuple[np.ndarray, int]:
    """Advance the `state` of `query` across `samples`, and return the cost of each end and the state's checksum.

    `samples` is extended with infinity to a multiple of `STRIP_LENGTH` columns.
    """
    channel_count, length = samples.shape
    padded_samples = np.full((channel_count, round_up_to_multiple(length, STRIP_LENGTH)), np.inf, query.dtype)
    padded_samples[:, :length] = samples
    end_costs = np.empty(padded_samples.shape[1], query.dtype)
    checksum = np.zeros(1, np.int64)
    strip_samples = np.empty(STRIP_LENGTH * channel_count, query.dtype)
    kernel = _compile_scalar_kernel(query.dtype, channel_count)
    kernel(query, padded_samples, state, strip_samples, end_costs, checksum)
    return end_costs[:length], int(checksum[0])


def _view_as_read_only(samples: np.ndarray) -> np.ndarray:
    """Return a read-only view of `samples`, so that Numba compiles one signature for files and arrays."""
    view = samples.view()
    view.flags.writeable = False
    return view


@trace_intrinsic
def _sweep_columns(
    shape: StripShape, query: tuple, samples: tuple, columns: tuple, state: Pointer, scratch: Pointer, results: tuple
) -> None:
    """Advance `state` across `columns`, which are the first column of each lane and the column count.

    `query` has the values and the length, and `samples` the values and the channel stride. `results` receives the
    minimum cost of each lane (in scalar code, the cost of each column), and the checksum of each state.
    """
    query_values, length = query
    sample_values, channel_stride = samples
    first_columns, column_count = columns
    state, scratch, costs, checksums = (array.view_as_vectors(shape.lane_count) for array in (state, scratch, *results))
    if shape.lane_count:
        first_columns = first_columns.view_as_vectors(shape.lane_count)[0]

    def sweep_strip(strip: Value, minimum: Value) -> list[Value]:
        def load_channel(channel: Value) -> list[Value]:
            channel_values = sample_values + (channel * channel_stride + strip * STRIP_LENGTH)
            for j in range(STRIP_LENGTH):
                scratch[channel + j * shape.channel_count] = (channel_values + j)[first_columns]
            return []

        shape.emit_channels(strip, [], load_channel)
        top_costs = [shape.create_vector(0, strip)] * (STRIP_LENGTH + 1)
        _, *end_costs = shape.emit_rows(query_values, scratch, state, (0, length), top_costs)
        if not shape.lane_count:
            (costs + strip * STRIP_LENGTH).store_items(end_costs)
        return [reduce(shape.select_minimum, end_costs, minimum)]

    def hash_row(i: Value, checksum: Value) -> list[Value]:
        checksum = (checksum + state[i].view(shape.dtype.replace("float", "int"))) * _CHECKSUM_MULTIPLIER
        return [checksum ^ (checksum >> _CHECKSUM_SHIFT)]

    (minimum,) = emit_loop(0, column_count / STRIP_LENGTH, [shape.create_vector(np.inf, length)], sweep_strip)
    if shape.lane_count:
        costs[0] = minimum
    zero = length.create_constant(0, "int64").broadcast_to_lanes(shape.lane_count)
    (checksums[0],) = emit_loop(0, length, [zero], hash_row)


@cache
def _compile_scalar_kernel(dtype: np.dtype, channel_count: int) -> Callable[..., None]:
    """Return the kernel of `sweep_samples` for `dtype` and `channel_count`."""
    shape = StripShape(dtype.name, channel_count, 0)
    key = register_specialization(shape, shape)

    @compile_with_key(key)
    def sweep_one_table(
        query: np.ndarray,
        samples: np.ndarray,
        state: np.ndarray,
        scratch: np.ndarray,
        end_costs: np.ndarray,
        checksum: np.ndarray,
    ) -> None:
        length = samples.shape[1]
        _sweep_columns(
            key, ((query, len(query)), (samples, length), (0, length), state, scratch, (end_costs, checksum))
        )

    return sweep_one_table


@cache
def _compile_lane_kernel(shape: StripShape) -> Callable[..., None]:
    """Return the kernel that advances one group of lanes of `shape` by up to `run_length` blocks."""
    key = register_specialization(shape, shape)
    lane_count = shape.lane_count

    @compile_with_key(key)
    def advance_lanes(
        query: np.ndarray,
        samples: np.ndarray,
        block_length: int,
        run_length: int,
        lanes: tuple,
        scratch: tuple,
        results: tuple,
    ) -> None:
        next_blocks, state = lanes
        strip_samples, first_columns, lane_minima, lane_checksums = scratch
        minima, checksums, final_state = results
        block_count = len(minima)
        for _ in range(run_length):
            is_active = False
            for lane in range(lane_count):
                is_active |= next_blocks[lane] < block_count
                first_columns[lane] = min(next_blocks[lane], block_count - 1) * block_length
            if not is_active:
                return
            inputs = ((query, len(query)), (samples, samples.shape[1]), (first_columns, block_length))
            _sweep_columns(key, (*inputs, state, strip_samples, (lane_minima, lane_checksums)))
            for lane in range(lane_count):
                block = next_blocks[lane]
                if block >= block_count:
                    continue
                if block == block_count - 1:
                    for row in range(len(query)):
                        final_state[row] = state[row * lane_count + lane]
                next_blocks[lane] = block_count if checksums[block] == lane_checksums[lane] else block + 1
                minima[block] = lane_minima[lane]
                checksums[block] = lane_checksums[lane]

    return advance_lanes
