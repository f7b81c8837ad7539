"""The CPU score kernel, which loads groups of pairs into SIMD lanes. `kernels/clipped.cuh` is its GPU counterpart."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization
from warpmill.methods.align.cpu_strips import (
    BOUNDARY_CELL,
    BOUNDARY_DELETION,
    BOUNDARY_FIELD_COUNT,
    COLUMN_BASE,
    COLUMN_FIELD_COUNT,
    PAIR_FIRST_END_ROW,
    PAIR_LAST_START_ROW,
    PAIR_READ_LENGTH,
    PAIR_STRIP_KEY,
    PAIR_STRIP_KEY_ROW,
    STEP_ROWS,
    STRIP_COLUMNS,
    VectorShape,
    compute_strip,
)
from warpmill.methods.align.tables import AMBIGUOUS_BASE, BEST_KEY, FIRST_END, FIRST_RANGE_END, LAST_END, LAST_RANGE_END

_PADDING_BASE = -1  # The base of a column beyond the end of a lane's window.
_UNMATCHED_BASE = AMBIGUOUS_BASE + 1  # No column has this code, so a row with it matches nothing.
_ROW_INDEX_BOUND = 1 << 30
# A strip computes as many diagonals beyond the band as it has columns, so a narrow band uses narrow strips.
_MAX_NARROW_BAND_WIDTH = 128
_NARROW_STRIP_COLUMNS = 16


class _GroupBounds(NamedTuple):
    """The union of the matrices, bands, start rows and end rows of the pairs that share a vector."""

    row_count: int
    column_count: int
    lower_diagonal_count: int
    upper_diagonal_count: int
    last_start_row: int
    first_end_row: int
    strip_width: int


@compile_inline
def _compute_group_bounds(
    reads: np.ndarray, windows: np.ndarray, read_indices: np.ndarray, window_indices: np.ndarray
) -> _GroupBounds:
    """Return the bounds of the pairs of `reads[read_indices]` and `windows[window_indices]`."""
    row_count = column_count = lower_diagonal_count = upper_diagonal_count = max_start_row = 0
    min_end_row = _ROW_INDEX_BOUND
    for lane in range(len(read_indices)):
        _, read_length, last_start_row, first_end_row = reads[read_indices[lane]]
        _, window_length, slack = windows[window_indices[lane]]
        row_count = max(row_count, read_length)
        column_count = max(column_count, window_length)
        lower_diagonal_count = max(lower_diagonal_count, slack)
        upper_diagonal_count = max(upper_diagonal_count, window_length - read_length + slack)
        max_start_row = max(max_start_row, last_start_row)
        min_end_row = min(min_end_row, first_end_row)
    is_narrow = lower_diagonal_count + upper_diagonal_count < _MAX_NARROW_BAND_WIDTH
    strip_width = _NARROW_STRIP_COLUMNS if is_narrow else STRIP_COLUMNS
    return _GroupBounds(
        row_count, column_count, lower_diagonal_count, upper_diagonal_count, max_start_row, min_end_row, strip_width
    )


@compile_inline
def _compute_step_bounds(bounds: _GroupBounds, first_column: int) -> tuple[int, int, int, int]:
    """Return the step bounds, within `bounds`, of the strip that starts at `first_column`.

    They are the first step of the band, the first with path ends, the first without path starts, and the stop step.
    """
    first_row = max(first_column - bounds.upper_diagonal_count - 1, 0)
    stop_row = min(first_column + bounds.strip_width + bounds.lower_diagonal_count, bounds.row_count)
    first_step = first_row // STEP_ROWS
    stop_step = (stop_row + STEP_ROWS - 1) // STEP_ROWS
    first_end_step = min(max(max(bounds.first_end_row - 1, 0) // STEP_ROWS, first_step), stop_step)
    start_stop_step = min(max((bounds.last_start_row + STEP_ROWS - 1) // STEP_ROWS, first_end_step), stop_step)
    return first_step, first_end_step, start_stop_step, stop_step


@cache
def compile_score_kernel(shape: VectorShape) -> Callable[..., None]:
    """Return the kernel for `shape`, which Numba compiles or loads from its cache on the first call."""
    # The second argument makes the key depend on the source of cpu_strips.py, which Numba's cache does not track.
    specialization_key = register_specialization(shape, shape)
    lane_count = shape.lane_count
    breaks_ties = shape.breaks_ties
    is_local = shape.is_local

    # The unsigned indices in these functions avoid Numba's wraparound check for negative indices.
    @compile_with_key(specialization_key)
    def score_listed_pairs(
        units: np.ndarray,
        read_bases: np.ndarray,
        region_bases: np.ndarray,
        reads: np.ndarray,
        windows: np.ndarray,
        read_indices: np.ndarray,
        window_indices: np.ndarray,
        row_bases: np.ndarray,
        boundaries: np.ndarray,
        columns: np.ndarray,
        pair_state: np.ndarray,
        results: np.ndarray,
    ) -> None:
        """Fill the zeroed table `results` for the pairs of `reads[read_indices]` and `windows[window_indices]`."""
        _, _, gap_open, gap_extend, _, _, clip_cost, start_cost, key_range = units

        def load_read(lane: int, read_index: int, bounds: _GroupBounds) -> None:
            """Copy the read at `read_index` into `lane`, and pad it to the last step of `bounds`."""
            offset, read_length, last_start_row, first_end_row = reads[read_index]
            pair_state[PAIR_READ_LENGTH * lane_count + lane] = read_length
            pair_state[PAIR_LAST_START_ROW * lane_count + lane] = last_start_row
            pair_state[PAIR_FIRST_END_ROW * lane_count + lane] = first_end_row
            for row in range(read_length):
                base = read_bases[np.uint64(offset + row)]
                row_bases[np.uint64(row * lane_count + lane)] = _UNMATCHED_BASE if base == AMBIGUOUS_BASE else base
            for row in range(read_length, bounds.row_count + STEP_ROWS):
                row_bases[np.uint64(row * lane_count + lane)] = _UNMATCHED_BASE

        def initialize_boundary(lane: int, bounds: _GroupBounds) -> None:
            """Set the boundary of `lane` to the column before the window, with the row bias of clipped strips."""
            last_start_row = pair_state[PAIR_LAST_START_ROW * lane_count + lane]
            for row in range(pair_state[PAIR_READ_LENGTH * lane_count + lane]):
                if row > bounds.lower_diagonal_count:
                    cell = -gap_open - bounds.column_count * start_cost
                elif row < last_start_row:
                    cell = (row + 1) * (gap_extend - clip_cost)
                else:  # The bases beyond the clip limit are inserted.
                    cell = last_start_row * (gap_extend - clip_cost) - (gap_open - gap_extend)
                boundary_index = BOUNDARY_FIELD_COUNT * row * lane_count + lane
                boundaries[np.uint64(boundary_index + BOUNDARY_CELL * lane_count)] = cell
                boundaries[np.uint64(boundary_index + BOUNDARY_DELETION * lane_count)] = cell - gap_open

        def load_window_strip(lane: int, window_index: int, first_column: int, strip_width: int) -> None:
            """Copy window `window_index` from `first_column` on into `lane`, and pad it to `strip_width`."""
            offset, window_length, _ = windows[window_index]
            base_count = min(max(window_length - first_column, 0), strip_width)
            for column in range(base_count):
                base = region_bases[np.uint64(offset + first_column + column)]
                columns[np.uint64((COLUMN_FIELD_COUNT * column + COLUMN_BASE) * lane_count + lane)] = base
            for column in range(base_count, strip_width):
                columns[np.uint64((COLUMN_FIELD_COUNT * column + COLUMN_BASE) * lane_count + lane)] = _PADDING_BASE

        def merge_strip_result(lane: int, pair_index: int, first_column: int, stop_column: int) -> None:
            """Merge the best key of `lane` from `first_column` to `stop_column` into `results[pair_index]`."""
            key = pair_state[PAIR_STRIP_KEY * lane_count + lane]
            first_end = pair_state[PAIR_STRIP_KEY_ROW * lane_count + lane] if breaks_ties else first_column
            if key - results[pair_index, BEST_KEY] > key_range:
                results[pair_index, FIRST_RANGE_END] = first_column
            if results[pair_index, BEST_KEY] - key <= key_range:
                results[pair_index, LAST_RANGE_END] = stop_column
            if key == results[pair_index, BEST_KEY]:
                first_end = min(first_end, results[pair_index, FIRST_END])
            if key >= results[pair_index, BEST_KEY]:
                results[pair_index, BEST_KEY] = key
                results[pair_index, FIRST_END] = first_end
                results[pair_index, LAST_END] = stop_column

        for first_pair in range(0, len(read_indices), lane_count):
            group_reads = read_indices[first_pair : first_pair + lane_count]
            group_windows = window_indices[first_pair : first_pair + lane_count]
            bounds = _compute_group_bounds(reads, windows, group_reads, group_windows)
            for lane in range(len(group_reads)):
                load_read(lane, group_reads[lane], bounds)
            if is_local:
                boundaries[: BOUNDARY_FIELD_COUNT * (bounds.row_count + STEP_ROWS) * lane_count] = 0
            else:
                for lane in range(len(group_reads)):
                    initialize_boundary(lane, bounds)
            for first_column in range(0, bounds.column_count, bounds.strip_width):
                for lane in range(len(group_reads)):
                    load_window_strip(lane, group_windows[lane], first_column, bounds.strip_width)
                column_count = min(bounds.strip_width, bounds.column_count - first_column)
                step_bounds = _compute_step_bounds(bounds, first_column)
                compute_strip(
                    specialization_key,
                    (units, row_bases, boundaries, columns, pair_state, first_column, column_count, *step_bounds),
                )
                for lane in range(len(group_reads)):
                    merge_strip_result(lane, first_pair + lane, first_column, first_column + bounds.strip_width)

    return score_listed_pairs
