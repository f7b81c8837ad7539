"""Compute blocks of tables in SIMD vectors along anti-diagonals. `kernels/series_blocks.cuh` is the GPU counterpart.

Anti-diagonal d has the cells (i, d - i). The scratch array `costs` stores the last three, with row i at index i + 1.
The scratch array `moves` is a ring buffer of anti-diagonals, with two bit masks for each vector of cells.
"""

from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from numba.extending import register_jitable

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import PARAMETERS_OFFSET, Device, pack_settings
from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop, get_register_bytes
from warpmill.methods.elastic.blocks import MOVE_DIAGONAL, MOVE_LEFT, MOVE_UP, TRACEBACK_FIELD_COUNT, BlockField
from warpmill.methods.elastic.distances_cpu import create_recurrence
from warpmill.methods.elastic.recurrence import RecurrenceSpec
from warpmill.methods.elastic.recurrence_cpu import Cell, SeriesRecurrence

_MAX_LANE_COUNT = 16
_ANTI_DIAGONAL_COUNT = 3
_SPARE_VECTOR_COUNT = 3  # An anti-diagonal also has boundary cells, and its last vector extends past its end.
_TASKS_PER_THREAD = 4
# The masks of a vector in `moves`: the lanes where the diagonal move is optimal, and those where up is at most left.
_DIAGONAL_MASK, _UP_MASK = range(2)
_MASK_COUNT = 2


class _Specialization(NamedTuple):
    """The compile-time parameters of a kernel."""

    recurrence: SeriesRecurrence
    lane_count: int
    with_traceback: bool


class CpuBlockKernel:
    """The `BlockKernel` of `spec`, which uses `thread_count` threads. `values` has shape (sample, feature)."""

    def __init__(self, spec: RecurrenceSpec, values: np.ndarray, thread_count: int) -> None:
        self.device = Device()
        self._recurrence = create_recurrence(spec._replace(radius=None))
        self._settings = pack_settings(spec.parameters)
        self._thread_count = thread_count
        # The column index decreases along an anti-diagonal, so column samples are loaded from a reversed copy.
        features = np.concatenate([values, values[::-1]]).T
        self._values = np.pad(features, ((0, 0), (_MAX_LANE_COUNT, _MAX_LANE_COUNT))).copy("C")

    def compute_blocks(
        self, blocks: np.ndarray, boundaries: np.ndarray, steps: np.ndarray, *, with_traceback: bool
    ) -> np.ndarray:
        lane_count = get_register_bytes() // boundaries.itemsize
        kernel = _create_kernel(_Specialization(self._recurrence, lane_count, with_traceback))
        max_row_count = blocks[:, BlockField.ROW_COUNT].max()
        cost_stride = (max_row_count // _MAX_LANE_COUNT + _SPARE_VECTOR_COUNT) * _MAX_LANE_COUNT
        ring_length = blocks[:, BlockField.COLUMN_COUNT].max() + lane_count if with_traceback else 1
        tracebacks = np.empty((len(blocks), TRACEBACK_FIELD_COUNT), np.int64)

        def compute_batch(batch: slice) -> None:
            costs = _allocate_costs(cost_stride, boundaries.dtype)
            moves = np.empty((ring_length, cost_stride // lane_count + 1, _MASK_COUNT), np.uint16)
            kernel(self._settings, blocks[batch], self._values, boundaries, costs, moves, steps, tracebacks[batch])

        batch_size = -(-len(blocks) // (_TASKS_PER_THREAD * self._thread_count))
        batches = [slice(start, start + batch_size) for start in range(0, len(blocks), batch_size)]
        run_in_pool(self._thread_count, [partial(compute_batch, batch) for batch in batches])
        return tracebacks


def _allocate_costs(stride: int, dtype: np.dtype) -> np.ndarray:
    """Allocate anti-diagonals of `stride` elements of `dtype`, with index 1 (row 0) aligned to a cache line."""
    start = _MAX_LANE_COUNT - 1
    buffer = allocate_aligned(start + _ANTI_DIAGONAL_COUNT * stride, dtype)
    return buffer[start:].reshape(_ANTI_DIAGONAL_COUNT, stride)


@trace_intrinsic
def _compute_anti_diagonal(
    specialization: _Specialization,
    settings: Pointer,
    costs: Pointer,
    values: Pointer,
    moves: Pointer,
    second_previous_offset: Value,
    previous_offset: Value,
    current_offset: Value,
    row_sample_offset: Value,
    column_sample_offset: Value,
    feature_stride: Value,
    move_offset: Value,
    cell_count: Value,
    first_diagonal: Value,
    longer_length: Value,
) -> None:
    """Compute `cell_count` cells, rounded up to complete vectors. The first three offsets are into `costs`."""
    recurrence, lane_count, with_traceback = specialization
    parameters = settings + PARAMETERS_OFFSET
    cost_vectors = costs.view_as_vectors(lane_count, 1)
    masks = moves + move_offset

    def compute_vector(vector_index: Value) -> None:
        def select_move(diagonal: Value, up: Value, left: Value, penalty: Value | None = None) -> Value:
            up_or_left = up.minimum(left) if penalty is None else up.minimum(left) + penalty
            if with_traceback:
                masks[_MASK_COUNT * vector_index + _DIAGONAL_MASK] = (diagonal <= up_or_left).pack_mask_bits()
                masks[_MASK_COUNT * vector_index + _UP_MASK] = (up <= left).pack_mask_bits()
            return diagonal.minimum(up_or_left)

        i = vector_index * lane_count
        row = recurrence.load_row(
            parameters, (values + row_sample_offset + i).view_as_vectors(lane_count, feature_stride)
        )
        column = (values + column_sample_offset + i).view_as_vectors(lane_count, feature_stride)
        if recurrence.has_diagonal_terms:
            length = longer_length.astype("int32")
            diagonals = (first_diagonal - 2 * i).astype("int32") - 2 * length.create_lane_indices(lane_count)
            row = recurrence.bind_diagonal_term(
                row, recurrence.compute_diagonal_term(parameters, diagonals, length, length)
            )
        up, left = (cost_vectors + previous_offset + i).load_items(2)
        cell = Cell(row, column, cost_vectors[second_previous_offset + i], up, left, select_move)
        cost_vectors[current_offset + i + 1] = recurrence.compute_cost(cell)

    emit_loop(0, (cell_count + lane_count - 1) / lane_count, [], compute_vector)


@register_jitable
def _compute_row_range(
    d: int, row_count: int, column_count: int, min_diagonal: int, max_diagonal: int
) -> tuple[int, int]:
    """Return the start and stop rows of the cells of anti-diagonal `d` that are inside the block and the band."""
    block_start = max(0, d - column_count + 1)
    block_stop = min(row_count, d + 1)
    start = min(max((d - max_diagonal + 1) >> 1, block_start), block_stop)
    stop = min(max(((d - min_diagonal) >> 1) + 1, start), block_stop)
    return start, stop


@compile_inline
def _trace_back_block(
    moves: np.ndarray, ring_length: int, lane_count: int, row_count: int, column_count: int, steps: np.ndarray
) -> tuple[int, int, int]:
    """Write the moves from the block's last cell to `steps`, and return the rows, columns and steps traversed."""
    i = row_count - 1
    j = column_count - 1
    step_count = 0
    while i >= 0 and j >= 0:
        ring_index = (i + j) % ring_length
        vector_index, lane = divmod(i, lane_count)
        if moves[ring_index, vector_index, _DIAGONAL_MASK] >> lane & 1:
            move = MOVE_DIAGONAL
        elif moves[ring_index, vector_index, _UP_MASK] >> lane & 1:
            move = MOVE_UP
        else:
            move = MOVE_LEFT
        steps[step_count] = move
        step_count += 1
        i -= move != MOVE_LEFT
        j -= move != MOVE_UP
    return row_count - 1 - i, column_count - 1 - j, step_count


@cache
def _create_kernel(specialization: _Specialization) -> Callable[..., None]:
    """Return the Numba kernel for `specialization`, which is compiled on its first call."""
    key = register_specialization(specialization, specialization.recurrence)
    lane_count = specialization.lane_count
    with_traceback = specialization.with_traceback

    @compile_with_key(key)
    def compute_blocks(
        settings: np.ndarray,
        blocks: np.ndarray,
        values: np.ndarray,
        boundaries: np.ndarray,
        costs: np.ndarray,
        moves: np.ndarray,
        steps: np.ndarray,
        tracebacks: np.ndarray,
    ) -> None:
        cost_stride = costs.shape[1]
        feature_stride = values.shape[1]
        move_stride = moves.shape[1] * _MASK_COUNT
        for block_index in range(len(blocks)):
            # The unpacking order matches `BlockField`.
            (
                row_sample_offset,
                column_sample_offset,
                row_count,
                column_count,
                min_diagonal,
                max_diagonal,
                top_offset,
                left_offset,
                bottom_offset,
                right_offset,
                _,
                _,
                step_offset,
                corner_diagonal,
                longer_length,
            ) = blocks[block_index]
            # Anti-diagonals `ring_length` apart have disjoint vectors, so they share a row of `moves`.
            ring_length = column_count + lane_count
            ring_index = 0
            second_previous_index, previous_index, current_index = 0, 1, 2
            costs[second_previous_index, 0] = boundaries[top_offset]
            costs[previous_index, 0] = boundaries[top_offset + 1]
            costs[previous_index, 1] = boundaries[left_offset + 1]
            for d in range(row_count + column_count - 1):
                start, stop = _compute_row_range(d, row_count, column_count, min_diagonal, max_diagonal)
                i = start & -lane_count  # Round down to a vector boundary.
                arguments = (
                    settings,
                    costs,
                    values,
                    moves,
                    second_previous_index * cost_stride + i,
                    previous_index * cost_stride + i,
                    current_index * cost_stride + i,
                    _MAX_LANE_COUNT + row_sample_offset + i,
                    feature_stride - _MAX_LANE_COUNT - 1 - (column_sample_offset + d - i),
                    feature_stride,
                    ring_index * move_stride + _MASK_COUNT * (i // lane_count),
                    stop - i,
                    corner_diagonal + d - 2 * i,
                    longer_length,
                )
                _compute_anti_diagonal(key, arguments)

                # The vectors also wrote cells outside the band. Only the two adjacent ones are read later.
                costs[current_index, start] = np.inf
                costs[current_index, stop + 1] = np.inf
                if start < stop == row_count:
                    boundaries[bottom_offset + d - row_count + 2] = costs[current_index, row_count]
                if d - column_count + 1 == start < stop:
                    boundaries[right_offset + 1 + start] = costs[current_index, start + 1]
                # The next anti-diagonal reads one cell of the top boundary and one of the left boundary.
                if d + 1 < column_count:
                    costs[current_index, 0] = boundaries[top_offset + d + 2]
                if d + 1 < row_count:
                    costs[current_index, d + 2] = boundaries[left_offset + d + 2]
                second_previous_index, previous_index, current_index = (
                    previous_index,
                    current_index,
                    second_previous_index,
                )
                ring_index = ring_index + 1 if with_traceback and ring_index + 1 < ring_length else 0
            if with_traceback:
                rows_traversed, columns_traversed, step_count = _trace_back_block(
                    moves, ring_length, np.int64(lane_count), row_count, column_count, steps[step_offset:]
                )
                tracebacks[block_index, 0] = rows_traversed
                tracebacks[block_index, 1] = columns_traversed
                tracebacks[block_index, 2] = step_count

    return compute_blocks
