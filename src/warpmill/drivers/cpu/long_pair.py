"""The CPU's long-pair driver, in which all lanes compute one pair.

Each lane has consecutive columns of a strip, and runs one step behind the previous lane. Rows and boundaries are
stored in reverse step order. The rows of all lanes are therefore adjacent in memory, and each lane writes its boundary
at the address from which the next lane reads it. Strips run on separate threads, and form a pipeline in the same way.
"""

import threading
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu import strip, wide_sums
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.drivers.cpu.strip import BAND_HIGH, BAND_LOW, COLUMN_LENGTH, COLUMN_ORIGIN, LANE_FIELD_COUNT, ROW_LAG
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization
from warpmill.drivers.cpu.vectors import allocate_aligned
from warpmill.drivers.rounding import divide_rounding_up

_PROGRESS_INTERVAL_STEPS = 1024
_STRIP_FINISHED = 1 << 62  # The progress of a strip that has ended.


class LongPair:
    """The table of one pair, with `n` rows and `m` columns.

    `row_values` is flat, starts with the row record and must extend to a full step. `column_strips` is the result of
    `Batch.build_column_strips`. `accumulators[k]` has the partial results of the lanes once strip k has been computed.
    """

    def __init__(
        self, sweep: Sweep, settings: np.ndarray, row_values: np.ndarray, n: int, column_strips: np.ndarray, m: int
    ) -> None:
        recurrence = sweep.recurrence
        self._sweep = sweep
        self._settings = settings
        self._n = n
        self._column_strips = column_strips
        self.strip_count = len(column_strips)
        self.accumulators = np.empty((self.strip_count, sweep.lane_count), recurrence.dtype)
        self._row_values = row_values
        self._rows = _reverse_steps(sweep, row_values, n)
        boundary_shape = (sweep.step_row_count * recurrence.field_count, self._rows.shape[1])
        self._boundaries = np.zeros(boundary_shape, recurrence.dtype)
        # With `has_wide_terms`, the first field of each cell of the last row, in the shape (strip, lane, column).
        last_row_shape = (self.strip_count, sweep.lane_count, column_strips.shape[1] * recurrence.has_wide_terms)
        self._last_row = np.empty(last_row_shape, recurrence.dtype)
        self._lane_table = self._create_lane_table(m)
        self._progress = [0] * self.strip_count  # The next step of lane 0 in each strip.
        self._progress_changed = threading.Condition()
        self._kernels = _compile_kernels(sweep)
        self._kernels.initialize_boundaries(settings, self._rows, self._boundaries)

    def compute_strip(self, strip_index: int, raise_if_cancelled: Callable[[], None]) -> None:
        """Compute the strip `strip_index`. The previous strip must be running or finished."""
        sweep = self._sweep
        lane_count = sweep.lane_count
        strip_values = self._column_strips[strip_index]
        columns = allocate_aligned(strip_values.size, strip_values.dtype)
        columns[:] = strip_values.ravel()
        columns_per_lane = len(strip_values)
        state = allocate_aligned(strip.count_state_elements(sweep, columns_per_lane), sweep.recurrence.dtype)
        strip_width = columns_per_lane * lane_count
        first_column = strip_index * strip_width
        first_step, stop_step = self._compute_step_range(first_column, strip_width)
        pipeline_stop_step = stop_step + lane_count  # The last lane has finished when lane 0 reaches this step.
        interval_row_count = min(pipeline_stop_step - first_step, _PROGRESS_INTERVAL_STEPS) * sweep.step_row_count
        diagonal_terms = strip.allocate_diagonal_terms(sweep, interval_row_count + columns_per_lane)
        kernel_arrays = (self._settings, state, columns, self._lane_table, self._rows, self._boundaries, diagonal_terms)
        try:
            for interval_start in range(first_step, pipeline_stop_step, _PROGRESS_INTERVAL_STEPS):
                interval_stop = min(interval_start + _PROGRESS_INTERVAL_STEPS, pipeline_stop_step)
                self._wait_for_previous_strip(strip_index, interval_stop + lane_count)
                raise_if_cancelled()
                self._kernels.advance_strip(
                    *kernel_arrays, self._n, first_column, first_step, stop_step, interval_start, interval_stop
                )
                self._publish_progress(strip_index, interval_stop)
            self.accumulators[strip_index] = state[:lane_count]
            if sweep.recurrence.has_wide_terms:
                self._last_row[strip_index] = strip.view_column_states(sweep, state)[:, 0].T
        finally:
            # After an exception too, `_STRIP_FINISHED` must be published in strip order.
            self._wait_for_previous_strip(strip_index, _STRIP_FINISHED)
            self._publish_progress(strip_index, _STRIP_FINISHED)

    def finalize_result(self, dtype: np.dtype) -> np.generic:
        """Return the result of the pair as `dtype`, after all strips have been computed."""
        results = np.empty(self._sweep.lane_count, dtype)
        if self._sweep.recurrence.has_wide_terms:
            last_row = (self._column_strips.transpose(0, 3, 1, 2).ravel(), self._last_row.ravel(), self._last_row.size)
            last_column = (self._row_values, np.ascontiguousarray(self.get_right_boundary()[0]), self._n)
            self._kernels.reduce_borders(self._settings, last_row, last_column, results)
        else:
            table_arrays = (self.accumulators.ravel(), self._lane_table, self._rows, self._boundaries)
            self._kernels.finalize_results(self._settings, *table_arrays, self._n, results)
        return results[0]

    def get_right_boundary(self) -> np.ndarray:
        """Return the right boundary of the last computed strip, in the shape (field, row)."""
        lane_count = self._sweep.lane_count
        field_count = self._sweep.recurrence.field_count
        ordered_boundaries = self._boundaries[:, lane_count:-lane_count][:, ::-1]
        step_boundaries = ordered_boundaries.reshape(self._sweep.step_row_count, field_count, -1)
        return step_boundaries.transpose(1, 2, 0).reshape(field_count, -1)[:, : self._n]

    def _create_lane_table(self, m: int) -> np.ndarray:
        sweep = self._sweep
        lane_indices = np.arange(sweep.lane_count)
        columns_per_lane = self._column_strips.shape[1]
        padding_width = self.strip_count * columns_per_lane * sweep.lane_count - m
        band = strip.compute_band(self._settings, self._n, m) if sweep.recurrence.is_banded else (-self._n, m)
        lane_table = np.empty((LANE_FIELD_COUNT, sweep.lane_count), np.int32)
        lane_table[COLUMN_ORIGIN] = lane_indices * columns_per_lane - padding_width
        lane_table[COLUMN_LENGTH] = m
        lane_table[ROW_LAG] = lane_indices * sweep.step_row_count
        lane_table[BAND_LOW], lane_table[BAND_HIGH] = band
        return lane_table

    def _compute_step_range(self, first_column: int, strip_width: int) -> tuple[int, int]:
        """Return the first step and the stop step in which the band intersects the strip at `first_column`."""
        lane_fields = self._lane_table[:, 0].tolist()
        j = lane_fields[COLUMN_ORIGIN] + first_column
        first_row = max(0, j - lane_fields[BAND_HIGH])
        stop_row = min(self._n, j + strip_width - lane_fields[BAND_LOW])
        return first_row // self._sweep.step_row_count, divide_rounding_up(stop_row, self._sweep.step_row_count)

    def _wait_for_previous_strip(self, strip_index: int, min_progress: int) -> None:
        if strip_index > 0:
            with self._progress_changed:
                self._progress_changed.wait_for(lambda: self._progress[strip_index - 1] >= min_progress)

    def _publish_progress(self, strip_index: int, progress: int) -> None:
        with self._progress_changed:
            self._progress[strip_index] = progress
            self._progress_changed.notify_all()


def _reverse_steps(sweep: Sweep, row_values: np.ndarray, n: int) -> np.ndarray:
    """Return `n` rows of `row_values` as (step feature, reversed step), padded by `lane_count` steps at each end."""
    step_count = divide_rounding_up(n, sweep.step_row_count)
    step_size = sweep.step_row_count * sweep.recurrence.row_feature_count
    steps = row_values[: step_count * step_size].reshape(step_count, step_size)
    rows = np.zeros((step_size, step_count + 2 * sweep.lane_count), row_values.dtype)
    rows[:, sweep.lane_count : sweep.lane_count + step_count] = steps[::-1].T
    return rows


class _Kernels(NamedTuple):
    initialize_boundaries: Callable[..., None]
    advance_strip: Callable[..., None]
    finalize_results: Callable[..., None]
    reduce_borders: Callable[..., None]


@cache
def _compile_kernels(sweep: Sweep) -> _Kernels:
    """Return the kernels of `sweep`. Numba treats their closure variables as constants."""
    recurrence = sweep.recurrence
    key = register_specialization(sweep, recurrence)
    lane_count = sweep.lane_count
    step_row_count = sweep.step_row_count
    is_banded = recurrence.is_banded
    tracks_last_column = recurrence.tracks_last_column
    has_wide_terms = recurrence.has_wide_terms
    column_size = lane_count * recurrence.column_feature_count
    last_row_field = (step_row_count - 1) * recurrence.field_count
    max_row_lag = (lane_count - 1) * step_row_count

    @compile_with_key(key)
    def initialize_boundaries(settings: np.ndarray, rows: np.ndarray, boundaries: np.ndarray) -> None:
        stride = rows.shape[1]
        for offset in range(lane_count, stride - lane_count, lane_count):
            strip.initialize_boundaries(key, (settings, (rows, offset, boundaries, offset, stride)))
        if has_wide_terms:
            wide_sums.subtract_corner(key, (settings, boundaries, stride - lane_count - 1, stride))

    @compile_with_key(key)
    def advance_strip(
        settings: np.ndarray,
        state: np.ndarray,
        columns: np.ndarray,
        lane_table: np.ndarray,
        rows: np.ndarray,
        boundaries: np.ndarray,
        diagonal_terms: np.ndarray,
        n: int,
        first_column: int,
        first_step: int,
        stop_step: int,
        interval_start: int,
        interval_stop: int,
    ) -> None:
        """Advance lane 0 over `interval_start:interval_stop`, in a strip with steps `first_step:stop_step`."""
        columns_per_lane = len(columns) // column_size
        stride = rows.shape[1]
        step_zero_offset = stride - lane_count - 1
        active_start = first_step * step_row_count
        active_stop = min(n, stop_step * step_row_count)
        active_rows = (active_start, active_stop)
        strip_arguments = (settings, state, columns, lane_table, first_column)
        if interval_start == first_step:
            strip.reset_accumulator(key, (settings, state))
            strip.initialize_columns(key, (*strip_arguments, columns_per_lane))
            if first_step:  # The band starts below the first row, so the corner of lane 0 is in the previous strip.
                state[lane_count] = boundaries[last_row_field, step_zero_offset - first_step + 1]
        terms = (diagonal_terms, interval_stop * step_row_count - first_column)
        stop_diagonal = first_column + columns_per_lane - interval_start * step_row_count
        strip.initialize_diagonal_terms(key, (settings, lane_table, n, terms, stop_diagonal))
        for step in range(interval_start, min(interval_stop, stop_step + lane_count - 1)):
            i = step * step_row_count
            is_unmasked = i - max_row_lag >= active_start and i + step_row_count <= active_stop
            if is_banded:
                j = lane_table[COLUMN_ORIGIN, 0] + first_column
                lowest_diagonal = j - (i + step_row_count - 1)
                highest_diagonal = j + lane_count * columns_per_lane - 1 - (i - max_row_lag)
                is_unmasked = (
                    is_unmasked
                    and lowest_diagonal >= lane_table[BAND_LOW, 0]
                    and highest_diagonal <= lane_table[BAND_HIGH, 0]
                )
            column_bounds = (0, 0, columns_per_lane if is_unmasked else 0, columns_per_lane)
            offset = step_zero_offset - step
            step_location = (rows, offset, boundaries, offset, stride)
            strip.advance_step(key, (*strip_arguments, i, active_rows, column_bounds, step_location, terms))
        if interval_stop == stop_step + lane_count and not has_wide_terms:
            strip.accumulate_last_row(key, (*strip_arguments, columns_per_lane))

    @compile_with_key(key)
    def finalize_results(
        settings: np.ndarray,
        accumulators: np.ndarray,
        lane_table: np.ndarray,
        rows: np.ndarray,
        boundaries: np.ndarray,
        n: int,
        results: np.ndarray,
    ) -> None:
        stride = rows.shape[1]
        if tracks_last_column:
            for offset in range(lane_count, stride - lane_count, lane_count):
                i = (stride - lane_count - 1 - offset) * step_row_count
                step_location = (rows, offset, boundaries, offset, stride)
                strip.accumulate_last_column(key, (settings, accumulators, lane_table, i, n, step_location))
        strip.finalize_results(key, (settings, accumulators, len(accumulators), lane_table, n, results))

    @compile_with_key(key)
    def reduce_borders(settings: np.ndarray, last_row: tuple, last_column: tuple, results: np.ndarray) -> None:
        wide_sums.reduce_borders(key, (settings, last_row, last_column, results))

    return _Kernels(initialize_boundaries, advance_strip, finalize_results, reduce_borders)
