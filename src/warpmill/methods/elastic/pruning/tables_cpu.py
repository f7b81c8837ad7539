"""The traced tables of a group of pairs, one per SIMD lane. `kernels/series_tables.cuh` is the GPU counterpart.

Rows and columns are counted from the ends of the series, so the last cell is (-1, -1). The series are padded at the
front with the largest float. The cost of the start diagonal thus stays 0 until the first cell of the pair.

A cell is *live* if its cost is within the limit of its pair. A rounded cost never decreases along a path, so the
optimal path of a required pair has only live cells, and skipping other cells cannot change its cost. Each step
therefore computes only the columns that a live cell of some lane can reach. A skipped column keeps a cost that is not
live, so the result of any other pair exceeds its limit.
"""

from functools import partial, reduce
from typing import NamedTuple

import numpy as np

from warpmill.drivers.base import PARAMETERS_OFFSET
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.transpose import CHUNK_SIZE, interleave_records
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.drivers.cpu.while_loop import emit_while_loop
from warpmill.methods.elastic.recurrence_cpu import SeriesRecurrence

# The fields of the lane table. A diagonal is `column - row`, and the start diagonal has the first cell.
ROW_LENGTH, COLUMN_LENGTH, START_DIAGONAL, MIN_DIAGONAL, MAX_DIAGONAL = range(5)
LANE_FIELD_COUNT = 5

_PHASE_STEPS = 2  # The steps after which the range of columns is narrowed to the live ones.
_EXTENSION_COLUMNS = 4  # The columns that a step adds at a time while its last column is live.


class TableSpecialization(NamedTuple):
    """The specialization of `compute_tables`. Its key depends on the source of this file."""

    sweep: Sweep


class _TableGroup:
    """The tables of `sweep`, with the arguments of `compute_tables`."""

    def __init__(
        self, sweep: Sweep, parameters: Pointer, scratch: tuple, shape: tuple[Value, Value], diagonals: tuple
    ) -> None:
        assert isinstance(sweep.recurrence, SeriesRecurrence)
        lane_table, self._end_addresses, *float_arrays = scratch
        limits, rows, columns, costs, terms = (array.view_as_vectors(sweep.lane_count) for array in float_arrays)
        self._lane_table = lane_table.view_as_vectors(sweep.lane_count)
        self._row_count, self._column_count = shape
        self._recurrence = sweep.recurrence
        self._step_row_count = sweep.step_row_count
        self._feature_count = sweep.recurrence.row_feature_count
        self._parameters = parameters
        self._infinity = sweep.recurrence.get_identity_value(parameters).broadcast_to_lanes(sweep.lane_count)
        self._diagonals = diagonals
        self._rows = rows + (self._row_count * self._feature_count + CHUNK_SIZE)
        self._columns = columns + (self._column_count * self._feature_count + CHUNK_SIZE)
        self._costs = costs + (self._column_count + 1)  # The last computed row, with one cell before the first column.
        self._diagonal_terms = terms + (sweep.step_row_count - diagonals[0])
        self._lengths = (self._lane_table[ROW_LENGTH], self._lane_table[COLUMN_LENGTH])
        self._cost_limits = sweep.recurrence.compute_cost_limit(parameters, limits[0], *self._lengths)

    def load_series(self) -> None:
        """Copy the padded rows and columns of each lane to the scratch arrays."""
        padding = float(np.finfo(self._recurrence.dtype).max)
        sides = zip(self._lengths, (self._row_count, self._column_count), (self._rows, self._columns), strict=True)
        for side, (lengths, padded_length, target_end) in enumerate(sides):
            end_addresses = self._end_addresses + side * target_end.lane_count
            element_count = padded_length * self._feature_count
            interleave_records(end_addresses, lengths * self._feature_count, padding, element_count, target_end)

    def initialize_diagonal_terms(self) -> None:
        """Tabulate the terms of the diagonals that a step can compute, if the recurrence has such terms."""

        def initialize_term(diagonal: Value) -> None:
            lane_diagonal = diagonal.astype("int32") - self._lane_table[START_DIAGONAL]
            term = self._recurrence.compute_diagonal_term(self._parameters, lane_diagonal, *self._lengths)
            self._diagonal_terms[diagonal] = term

        if self._recurrence.has_diagonal_terms:
            union_low, _, _, union_high = self._diagonals
            emit_loop(union_low - self._step_row_count, union_high + self._step_row_count, [], initialize_term)

    def emit_tables(self) -> tuple[Value, Value]:
        """Return the distances of the lanes, and the number of computed cells per lane."""
        first_row = 0 - self._row_count
        first_column = 0 - self._column_count
        start_columns = self._lane_table[START_DIAGONAL] + (first_row - 1)

        def initialize_column(j: Value) -> None:
            self._costs[j] = start_columns.is_equal(j).select_values(0, self._infinity)

        zero = first_row.create_constant(0, "int64")
        emit_loop(first_column - 1, zero, [], initialize_column)
        _, stop = self._find_live_range(first_column - 1, zero)
        *_, cell_count = emit_while_loop(
            [first_row, first_column, stop + 1, zero],
            lambda row, start, stop, _: (row < 0) & (start < stop),
            self._advance_phase,
        )
        return self._recurrence.finalize_result(self._parameters, self._costs[-1], *self._lengths), cell_count

    def _advance_phase(self, first_row: Value, start: Value, stop: Value, cell_count: Value) -> list[Value]:
        """Compute the phase from `first_row`, below the live columns `start:stop`. Return the next one's arguments."""

        def advance_step(step: Value, start: Value, stop: Value, cell_count: Value) -> list[Value]:
            start, stop = self._advance_step(first_row + step * self._step_row_count, start, stop)
            return [start, stop, cell_count + (stop - start) * self._step_row_count]

        step_count = ((0 - first_row) / self._step_row_count).minimum(_PHASE_STEPS)
        start, stop, cell_count = emit_loop(0, step_count, [start, stop, cell_count], advance_step)
        return [first_row + step_count * self._step_row_count, *self._find_live_range(start, stop), cell_count]

    def _advance_step(self, first_row: Value, start: Value, stop: Value) -> tuple[Value, Value]:
        """Compute the step from `first_row`, below the live columns `start:stop`, and return the computed columns."""
        union_low, intersection_low, intersection_high, union_high = self._diagonals
        last_row = first_row + (self._step_row_count - 1)
        band_stop = (last_row + union_high + 1).minimum(0)
        rows = [
            self._recurrence.load_row(self._parameters, self._rows + (first_row + i) * self._feature_count)
            for i in range(self._step_row_count)
        ]

        def compute_range(start: Value, stop: Value, *boundary: Value) -> list[Value]:
            ranges = [(start, stop, False)]
            if self._recurrence.is_banded:
                unmasked_start = (last_row + intersection_low).maximum(start).minimum(stop)
                unmasked_stop = (first_row + intersection_high + 1).maximum(unmasked_start).minimum(stop)
                ranges = [(start, unmasked_start, True), (unmasked_start, unmasked_stop, False)]
                ranges.append((unmasked_stop, stop, True))
            costs = list(boundary)
            for range_start, range_stop, is_masked in ranges:
                costs = emit_loop(
                    range_start, range_stop, costs, partial(self._compute_column, first_row, rows, is_masked)
                )
            is_live = self._has_live_lane(reduce(self._recurrence.combine_results, costs))
            return [stop, is_live.select_values((stop + _EXTENSION_COLUMNS).minimum(band_stop), stop), *costs]

        start = start.maximum(first_row + union_low)
        stop = (stop + self._step_row_count).minimum(band_stop)
        boundary = [self._costs[start - 1], *[self._infinity] * self._step_row_count]
        self._costs[start - 1] = self._infinity  # The next step can have the same `start`.
        _, stop, *_ = emit_while_loop([start, stop, *boundary], lambda start, stop, *_: start < stop, compute_range)
        return start, stop

    def _compute_column(
        self, first_row: Value, rows: list, is_masked: bool, j: Value, diagonal: Value, *left_costs: Value
    ) -> list[Value]:
        """Compute column `j` of the `rows` from `first_row`, and return the next `diagonal` and `left_costs`."""
        up = self._costs[j]
        boundary = [up]
        for i, (row, left) in enumerate(zip(rows, left_costs, strict=True)):
            offset = j - first_row - i
            cell_row = row
            if self._recurrence.has_diagonal_terms:
                cell_row = self._recurrence.bind_diagonal_term(row, self._diagonal_terms[offset])
            features = self._columns + j * self._feature_count
            (up,), _ = self._recurrence.compute_cell(cell_row, features, diagonal, [up], [left])
            if is_masked:
                is_in_band = (self._lane_table[MIN_DIAGONAL] <= offset) & (self._lane_table[MAX_DIAGONAL] >= offset)
                up = is_in_band.select_values(up, self._infinity)
            diagonal = left
            boundary.append(up)
        self._costs[j] = up
        return boundary

    def _find_live_range(self, start: Value, stop: Value) -> tuple[Value, Value]:
        """Return the smallest range that contains the live columns of `start:stop`."""
        (live_start,) = emit_while_loop(
            [start], lambda j: (j < stop) & ~self._has_live_lane(self._costs[j]), lambda j: [j + 1]
        )
        (live_stop,) = emit_while_loop(
            [stop], lambda j: (j > live_start) & ~self._has_live_lane(self._costs[j - 1]), lambda j: [j - 1]
        )
        return live_start, live_stop

    def _has_live_lane(self, costs: Value) -> Value:
        """Return whether any lane of `costs` is within its limit."""
        return ~(costs <= self._cost_limits).pack_mask_bits().is_equal(0)


@trace_intrinsic
def compute_tables(
    specialization: TableSpecialization,
    settings: Pointer,
    scratch: tuple,
    shape: tuple,
    diagonals: tuple,
    results: Pointer,
    cells: Pointer,
) -> None:
    """Store the distances of a group in `results`, and add the number of computed cells per lane to `cells[0]`.

    `scratch` has the lane table, the end addresses of the row series and then of the column series, the limits, and
    space for the rows, the columns, a row of costs and the diagonal terms. `shape` has the padded row and column
    counts, with which each start diagonal must intersect the first row. `diagonals` has the range of the lanes' minimum
    diagonals, and then that of their maximum diagonals.
    """
    (sweep,) = specialization
    tables = _TableGroup(sweep, settings + PARAMETERS_OFFSET, scratch, shape, diagonals)
    tables.load_series()
    tables.initialize_diagonal_terms()
    distances, cell_count = tables.emit_tables()
    results.view_as_vectors(sweep.lane_count)[0] = distances
    cells[0] += cell_count
