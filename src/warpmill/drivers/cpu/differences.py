"""The many-pairs loop for difference recurrences, which keeps a strip of a few columns in registers.

`compute_corner` is subtracted from the left boundary of the first row. The result of a pair is the sum of the last-row
terms of its columns.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from warpmill.drivers.base import PARAMETERS_OFFSET
from warpmill.drivers.cpu.recurrence import Recurrence, Sweep
from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.drivers.cpu.strip import COLUMN_LENGTH, COLUMN_ORIGIN
from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop

# The slack of an adaptive band is the number of edits that it allows beyond the length difference of a pair.
INITIAL_SLACK = 1 << 30
# The next slack is `required_slack` plus a relative and a constant margin, so similar pairs require no retry.
_SLACK_MARGIN_DIVISOR = 64
_SLACK_MARGIN = 6
# The slack decreases by at most `1 / _SLACK_DECAY_DIVISOR` per row record, to avoid a retry after a low distance.
_SLACK_DECAY_DIVISOR = 32


@compile_inline
def compute_trial_band(slack: np.ndarray, n: int, symbol_counts: np.ndarray, padded_length: int) -> tuple[int, int]:
    """Return the lowest and the highest diagonal of the paths within `slack[0]`, for all records of a group.

    The records have the descending lengths `symbol_counts`, and are padded at the front to `padded_length` symbols.
    """
    slack[0] = min(slack[0], n, symbol_counts[0])  # An edit distance cannot exceed the longer length.
    radius = slack[0] // 2
    return padded_length - max(n, symbol_counts[0]) - radius, padded_length - min(n, symbol_counts[-1]) + radius


@compile_inline
def update_slack(slack: np.ndarray, n: int, symbol_counts: np.ndarray, results: np.ndarray) -> bool:
    """Set `slack[0]` for the next trial, and return whether the previous value made `results` exact.

    Inexact results are upper bounds, so the slack that they imply is sufficient for the retry.
    """
    trial_slack = slack[0]
    required_slack = 0
    for lane in range(len(symbol_counts)):
        required_slack = max(required_slack, results[lane] - abs(n - symbol_counts[lane]))
    slack_with_margin = required_slack + required_slack // _SLACK_MARGIN_DIVISOR + _SLACK_MARGIN
    decayed_slack = trial_slack - trial_slack // _SLACK_DECAY_DIVISOR - 1
    slack[0] = max(slack_with_margin, decayed_slack)
    return min(required_slack, n, symbol_counts[0]) <= trial_slack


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
    band: tuple[Value, Value],
    block_row_count: Value,
) -> None:
    """Compute the `n` rows from `rows[row_start]` on against a group, and store each lane's result in `results`.

    Cells outside `band`, the lowest and the highest diagonal, may be skipped. Rows are processed in blocks of
    `block_row_count`, and `state` carries the columns from one block to the next.
    """
    table = _TableEmitter(
        recurrence=sweep.recurrence,
        lane_count=sweep.lane_count,
        parameters=settings + PARAMETERS_OFFSET,
        rows=rows + row_start,
        n=n,
        columns=columns.view_as_vectors(sweep.lane_count),
        column_count=column_count,
        lane_table=lane_table.view_as_vectors(sweep.lane_count),
        boundaries=boundaries.view_as_vectors(sweep.lane_count),
        state=state.view_as_vectors(sweep.lane_count),
        band=band,
        block_row_count=block_row_count,
    )
    table.emit_table(results.view_as_vectors(sweep.lane_count))


class _TableEmitter(NamedTuple):
    """The traced arguments of `compute_table`, with the methods that emit its loops.

    A loop whose stop is a condition runs zero times or once, and serves as an `if` statement.
    """

    recurrence: Recurrence
    lane_count: int
    parameters: Pointer
    rows: Pointer
    n: Value
    columns: Pointer
    column_count: Value
    lane_table: Pointer
    boundaries: Pointer
    state: Pointer
    band: tuple[Value, Value]
    block_row_count: Value

    def emit_table(self, results: Pointer) -> None:
        """Emit the code that writes `results`, specialised for one strip, one row block and several row blocks."""
        recurrence = self.recurrence
        loop_variables = [results[0] * 0]
        # If `symbols_per_column` > 1, short records fit one strip, which requires no boundaries in memory.
        max_single_strip_width = recurrence.register_column_count if recurrence.symbols_per_column > 1 else 0
        for strip_width in range(1, max_single_strip_width + 1):
            emit_single_strip = partial(self._emit_strip, strip_width, None, None)
            loop_variables = emit_loop(0, self.column_count.is_equal(strip_width), loop_variables, emit_single_strip)

        has_several_strips = self.column_count > max_single_strip_width
        block_count = has_several_strips.select_values((self.n.maximum(1) - 1) / self.block_row_count + 1, 0)
        # A single block is faster without the loads and stores of `state`.
        loop_variables = emit_loop(0, block_count.is_equal(1), loop_variables, partial(self._emit_row_block, False))
        multi_block_count = (block_count > 1).select_values(block_count, 0)
        (term_sum,) = emit_loop(0, multi_block_count, loop_variables, partial(self._emit_row_block, True))
        results[0] = recurrence.finalize_result(self.parameters, term_sum, self.n, self.lane_table[COLUMN_LENGTH])

    def _emit_row_block(self, has_several_blocks: bool, block_index: Value, term_sum: Value) -> list[Value]:
        """Emit all strips of row block `block_index`, and return the sum of their last-row terms.

        `term_sum` is reset to 0, because only the last block contains the last row.
        """
        field_count = self.recurrence.field_count
        strip_width = self.recurrence.register_column_count
        first_row = block_index * self.block_row_count
        remainder_width = self.column_count - self.column_count / strip_width * strip_width
        boundaries = self.boundaries
        block_start = None
        if has_several_blocks:
            boundaries += 0 - first_row * field_count  # The strips index `boundaries` by table row.
            block_start = first_row

        def initialize_boundary(i: Value) -> None:
            (boundaries + i * field_count).store_items(self._compute_left_boundary(i))

        def emit_full_strip(k: Value, term_sum: Value) -> list[Value]:
            return self._emit_strip(strip_width, boundaries, block_start, remainder_width + k * strip_width, term_sum)

        emit_loop(first_row, self.n.minimum(first_row + self.block_row_count), [], initialize_boundary)
        loop_variables = emit_loop(
            0, remainder_width, [term_sum * 0], partial(self._emit_strip, 1, boundaries, block_start)
        )
        return emit_loop(0, self.column_count / strip_width, loop_variables, emit_full_strip)

    def _emit_strip(
        self,
        strip_width: int,
        boundaries: Pointer | None,
        block_start: Value | None,
        first_column: Value,
        term_sum: Value,
    ) -> list[Value]:
        """Emit `strip_width` columns from `first_column` on, and return `term_sum` plus their last-row terms.

        `boundaries` is None if the table has one strip, and `block_start` is None if it has one row block.
        """
        recurrence = self.recurrence
        column_features = []
        column_indices = []
        for k in range(strip_width):
            column_features.append(self.columns + (first_column + k) * recurrence.column_feature_count)
            column_indices.append(self.lane_table[COLUMN_ORIGIN] + (first_column + k))
        column_values = []
        for features, j in zip(column_features, column_indices, strict=True):
            top_boundary = recurrence.compute_top_boundary(self.parameters, features, j)
            column_values.append([value.broadcast_to_lanes(self.lane_count) for value in top_boundary])

        start_row: Value | int = 0
        stop_row = self.n
        if boundaries is not None:
            low_diagonal, high_diagonal = self.band
            start_row = (first_column * recurrence.symbols_per_column - high_diagonal).maximum(0)
            stop_row = self.n.minimum((first_column + strip_width) * recurrence.symbols_per_column - low_diagonal)
        column_states = [self.state + (first_column + k) * recurrence.field_count for k in range(strip_width)]

        def load_column_states(*_: object) -> list[object]:
            return [[column_state.load_items(recurrence.field_count) for column_state in column_states]]

        if block_start is not None:
            (column_values,) = emit_loop(0, block_start > 0, [column_values], load_column_states)
            start_row = block_start.maximum(start_row)
            stop_row = stop_row.minimum(block_start + self.block_row_count)
        emit_row = partial(self._emit_row, column_features, boundaries)
        (column_values,) = emit_loop(start_row, stop_row, [column_values], emit_row)
        if block_start is not None:
            for column_state, down in zip(column_states, column_values, strict=True):
                column_state.store_items(down)

        for features, j, down in zip(column_features, column_indices, column_values, strict=True):
            m = self.lane_table[COLUMN_LENGTH]
            term_sum += recurrence.compute_last_row_term(self.parameters, features, j, m, down)
        return [term_sum]

    def _emit_row(
        self, column_features: list[Pointer], boundaries: Pointer | None, i: Value, column_values: list[list[Value]]
    ) -> list[object]:
        """Emit row `i` of a strip from the upper row's `column_values`, and return the values for the next row."""
        recurrence = self.recurrence
        row = recurrence.load_row(self.parameters, self.rows + i)
        if boundaries is None:
            left = self._compute_left_boundary(i)
        else:
            left = (boundaries + i * recurrence.field_count).load_items(recurrence.field_count)
        next_column_values = []
        for features, up in zip(column_features, column_values, strict=True):
            down, left = recurrence.compute_cell(row, features, up[0], up, left)
            next_column_values.append(down)
        if boundaries is not None:
            (boundaries + i * recurrence.field_count).store_items(left)
        return [next_column_values]

    def _compute_left_boundary(self, i: Value) -> list[Value]:
        """Return the left boundary of row `i`, minus the corner value if `i` is 0."""
        is_first_row = i.is_equal(0)
        corner = self.recurrence.compute_corner(self.parameters, self.columns, self.lane_table[COLUMN_ORIGIN])
        corner_term = is_first_row.select_values(corner, 0)
        return [value - corner_term for value in self.recurrence.compute_left_boundary(self.parameters, self.rows + i)]
