"""The traced code for difference recurrences with `has_wide_terms`, whose results exceed their cells.

Every field that passes between two strips is relative to the diagonal predecessor of the cell that receives it.
`compute_corner` is subtracted from the left boundary of the first row. The result of a pair is the sum of its last-row
terms. With `tracks_last_column`, it is the maximum prefix sum of those terms or of the last-column terms.

With a `relative_column_count`, the cells inside a strip are instead relative to one value, the strip's corner in the
current step. They then require fewer instructions and more bits.
"""

from functools import partial
from typing import NamedTuple

from warpmill.drivers.base import PARAMETERS_OFFSET
from warpmill.drivers.cpu.recurrence import Recurrence, Sweep
from warpmill.drivers.cpu.strip import COLUMN_LENGTH, COLUMN_ORIGIN
from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop

type _Fields = list[Value]
type _PrefixSums = list[Value]  # The sum of some terms, and the maximum sum of a prefix of them.


@trace_intrinsic
def compute_table(
    sweep: Sweep,
    settings: Pointer,
    rows: Pointer,
    row_start: Value,
    n: Value,
    columns: Pointer,
    column_count: Value,
    lane_table: Pointer,
    boundaries: Pointer,
    state: Pointer,
    results: Pointer,
    block_row_count: Value,
) -> None:
    """Compute the `n` rows from `rows[row_start]` on against a group, and store each lane's result in `results`.

    `state` has the fields of all `column_count` columns, and `boundaries` those of `block_row_count` rows.
    """
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET
    lane_table = lane_table.view_as_vectors(sweep.lane_count)
    results = results.view_as_vectors(sweep.lane_count)
    m = lane_table[COLUMN_LENGTH]
    table = _TableEmitter(
        sweep=sweep,
        parameters=parameters,
        rows=rows + row_start,
        columns=columns.view_as_vectors(sweep.lane_count),
        column_count=column_count,
        boundaries=boundaries.view_as_vectors(sweep.lane_count),
        state=state.view_as_vectors(sweep.lane_count),
    )

    def initialize_column(k: Value) -> None:
        j = lane_table[COLUMN_ORIGIN] + k
        table.locate_state(k).store_items(recurrence.compute_top_boundary(parameters, table.locate_features(k), j))

    def emit_row_block(block_index: Value, sums: _PrefixSums) -> list[_PrefixSums]:
        first_row = block_index * block_row_count
        return [table.emit_row_block(first_row, block_row_count.minimum(n - first_row), sums)]

    def add_row_term(k: Value, sums: _PrefixSums) -> list[_PrefixSums]:
        j = lane_table[COLUMN_ORIGIN] + k
        down = table.locate_state(k).load_items(1)
        return [_add_term(sums, recurrence.compute_last_row_term(parameters, table.locate_features(k), j, m, down))]

    empty_sums = [results[0] * 0] * 2
    emit_loop(0, column_count, [], initialize_column)
    (column_sums,) = emit_loop(0, (n + block_row_count - 1) / block_row_count, [empty_sums], emit_row_block)
    (row_sums,) = emit_loop(0, column_count, [empty_sums], add_row_term)
    results[0] = recurrence.finalize_result(parameters, _select_accumulator(recurrence, row_sums, column_sums), n, m)


@trace_intrinsic
def subtract_corner(sweep: Sweep, settings: Pointer, boundaries: Pointer, offset: Value, stride: Value) -> None:
    """Subtract the corner from a long pair's first boundary, whose fields are `stride` apart from `offset` on."""
    parameters = settings + PARAMETERS_OFFSET
    fields = (boundaries + offset).view_as_vectors(0, stride)
    corner = sweep.recurrence.compute_corner(parameters, parameters, offset * 0)
    fields.store_items(_subtract_from_fields(fields.load_items(sweep.recurrence.field_count), corner))


@trace_intrinsic
def reduce_borders(
    sweep: Sweep,
    settings: Pointer,
    last_row: tuple[Pointer, Pointer, Value],
    last_column: tuple[Pointer, Pointer, Value],
    results: Pointer,
) -> None:
    """Store the result of a long pair in `results[0]`.

    `last_row` and `last_column` each have one feature per cell, the first field of each cell, and the cell count.
    """
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET
    columns, row_cells, m = last_row
    rows, column_cells, n = last_column

    def add_row_term(j: Value, sums: _PrefixSums) -> list[_PrefixSums]:
        return [_add_term(sums, recurrence.compute_last_row_term(parameters, columns + j, j, m, [row_cells[j]]))]

    def add_column_term(i: Value, sums: _PrefixSums) -> list[_PrefixSums]:
        return [_add_term(sums, recurrence.compute_last_column_term(parameters, rows + i, [column_cells[i]]))]

    empty_sums = [results[0] * 0] * 2
    (row_sums,) = emit_loop(0, m, [empty_sums], add_row_term)
    (column_sums,) = emit_loop(0, n, [empty_sums], add_column_term)
    results[0] = recurrence.finalize_result(parameters, _select_accumulator(recurrence, row_sums, column_sums), n, m)


class _TableEmitter(NamedTuple):
    """The traced arguments of `compute_table`, with the methods that emit its loops."""

    sweep: Sweep
    parameters: Pointer
    rows: Pointer
    columns: Pointer
    column_count: Value
    boundaries: Pointer
    state: Pointer

    def locate_state(self, k: Value) -> Pointer:
        """Return the fields that column `k` passes down."""
        return self.state + k * self.sweep.recurrence.field_count

    def locate_features(self, k: Value) -> Pointer:
        """Return the features of column `k`."""
        return self.columns + k * self.sweep.recurrence.column_feature_count

    def emit_row_block(self, first_row: Value, row_count: Value, column_sums: _PrefixSums) -> _PrefixSums:
        """Emit all strips of `row_count` rows from `first_row` on. Return `column_sums` with the last column."""
        recurrence = self.sweep.recurrence
        rows = self.rows + first_row
        max_strip_width = recurrence.relative_column_count or self.sweep.strip_column_count
        strip_count = (self.column_count - 1) / max_strip_width + 1
        corner = recurrence.compute_corner(self.parameters, self.columns, first_row)

        def initialize_boundary(i: Value) -> None:
            fields = recurrence.compute_left_boundary(self.parameters, rows + i)
            corner_term = (first_row + i).is_equal(0).select_values(corner, 0)
            self._locate_boundary(i).store_items(_subtract_from_fields(fields, corner_term))

        def emit_strip(strip_index: Value) -> None:
            start = self.column_count * strip_index / strip_count
            stop = self.column_count * (strip_index + 1) / strip_count
            self._emit_strip(rows, row_count, start, stop)

        def add_column_term(i: Value, sums: _PrefixSums) -> list[_PrefixSums]:
            right = self._locate_boundary(i).load_items(1)
            return [_add_term(sums, recurrence.compute_last_column_term(self.parameters, rows + i, right))]

        emit_loop(0, row_count, [], initialize_boundary)
        emit_loop(0, strip_count, [], emit_strip)
        if recurrence.tracks_last_column:
            (column_sums,) = emit_loop(0, row_count, [column_sums], add_column_term)
        return column_sums

    def _locate_boundary(self, i: Value) -> Pointer:
        """Return the fields that row `i` of the current block passes to the right."""
        return self.boundaries + i * self.sweep.recurrence.field_count

    def _create_zero_vector(self) -> Value:
        return self.column_count.create_constant(0, self.sweep.recurrence.dtype).broadcast_to_lanes(
            self.sweep.lane_count
        )

    def _emit_strip(self, rows: Pointer, row_count: Value, start: Value, stop: Value) -> None:
        """Emit the columns from `start` to `stop` of `row_count` `rows`."""
        recurrence = self.sweep.recurrence
        step_row_count = self.sweep.step_row_count
        step_count = row_count / step_row_count

        def convert_to_relative(k: Value, base: Value) -> _Fields:
            fields = [field + base for field in self.locate_state(k).load_items(recurrence.field_count)]
            self.locate_state(k).store_items(fields)
            return fields[:1]

        def convert_to_differences(k: Value, base: Value) -> _Fields:
            fields = self.locate_state(k).load_items(recurrence.field_count)
            self.locate_state(k).store_items(_subtract_from_fields(fields, base))
            return fields[:1]

        if recurrence.relative_column_count:
            emit_loop(start, stop, [self._create_zero_vector()], convert_to_relative)
        emit_loop(0, step_count, [], partial(self._emit_step, rows, start, stop, step_row_count))
        emit_loop(step_count * step_row_count, row_count, [], partial(self._emit_step, rows, start, stop, 1))
        if recurrence.relative_column_count:
            emit_loop(start, stop, [self._create_zero_vector()], convert_to_differences)

    def _emit_step(self, rows: Pointer, start: Value, stop: Value, step_row_count: int, step_index: Value) -> None:
        """Emit the columns from `start` to `stop` of the step `step_index`, in steps of `step_row_count` `rows`."""
        recurrence = self.sweep.recurrence
        row_indices = [step_index * step_row_count + r for r in range(step_row_count)]
        step_rows = [recurrence.load_row(self.parameters, rows + i) for i in row_indices]
        boundaries = [self._locate_boundary(i).load_items(recurrence.field_count) for i in row_indices]
        next_corner = self._create_zero_vector()
        if recurrence.relative_column_count:
            for r, fields in enumerate(boundaries):
                boundaries[r] = [field + next_corner for field in fields]
                next_corner = boundaries[r][0]

        def compute_column(k: Value, diagonal: Value, left_boundaries: list[_Fields]) -> list[object]:
            up = self.locate_state(k).load_items(recurrence.field_count)
            next_diagonal = up[0]
            right_boundaries = []
            for row, left in zip(step_rows, left_boundaries, strict=True):
                up, right = recurrence.compute_cell(row, self.locate_features(k), diagonal, up, left)
                diagonal = left[0]
                right_boundaries.append(right)
            self.locate_state(k).store_items(_subtract_from_fields(up, next_corner))
            return [next_diagonal, right_boundaries]

        base, boundaries = emit_loop(start, stop, [self._create_zero_vector(), boundaries], compute_column)
        for i, fields in zip(row_indices, boundaries, strict=True):
            differences = _subtract_from_fields(fields, base) if recurrence.relative_column_count else fields
            self._locate_boundary(i).store_items(differences)
            base = fields[0]


def _subtract_from_fields(fields: _Fields, base: Value) -> _Fields:
    return [field - base for field in fields]


def _add_term(sums: _PrefixSums, term: Value) -> _PrefixSums:
    """Return `sums` with `term` appended."""
    total = sums[0] + term
    return [total, sums[1].maximum(total)]


def _select_accumulator(recurrence: Recurrence, row_sums: _PrefixSums, column_sums: _PrefixSums) -> Value:
    """Return the accumulator of `recurrence` for a table with `row_sums` and `column_sums`."""
    return row_sums[1].maximum(column_sums[1]) if recurrence.tracks_last_column else row_sums[0]
