"""The inner loops of the CPU score kernel, with one pair in each SIMD lane.

A group of pairs is computed in vertical strips of columns, and a strip in steps of a few rows. The buffers
interleave the lanes, so field f of element i of a lane is at `(i * field_count + f) * lane_count + lane`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop
from warpmill.methods.align.tables import KeyUnits

STEP_ROWS = 4
STRIP_COLUMNS = 64

# The fields of a row in `boundaries`, the last column of the previous strip: the cell and the deletion that leaves it.
BOUNDARY_FIELD_COUNT = 2
BOUNDARY_CELL, BOUNDARY_DELETION = range(BOUNDARY_FIELD_COUNT)
# The fields of a column in `columns`. The cell and the insertion that leaves it are those of the last computed row.
COLUMN_FIELD_COUNT = 4
COLUMN_BASE, COLUMN_MISMATCH, COLUMN_CELL, COLUMN_INSERTION = range(COLUMN_FIELD_COUNT)
# The fields of `pair_state`: three inputs from the read table, and the best key of the strip with its row.
PAIR_FIELD_COUNT = 5
PAIR_READ_LENGTH, PAIR_LAST_START_ROW, PAIR_FIRST_END_ROW, PAIR_STRIP_KEY, PAIR_STRIP_KEY_ROW = range(PAIR_FIELD_COUNT)


class VectorShape(NamedTuple):
    """The compile-time parameters of the kernel."""

    dtype: str
    lane_count: int
    breaks_ties: bool
    is_local: bool  # Keys are score-only, clipping is unlimited, and the mismatch score is not positive.


def allocate_buffers(shape: VectorShape, max_read_length: int) -> list[np.ndarray]:
    """Allocate `row_bases`, `boundaries`, `columns` and `pair_state` for `shape` and `max_read_length`."""
    row_count = max_read_length + STEP_ROWS
    lengths = (row_count, BOUNDARY_FIELD_COUNT * row_count, COLUMN_FIELD_COUNT * STRIP_COLUMNS, PAIR_FIELD_COUNT)
    return [allocate_aligned(length * shape.lane_count, shape.dtype) for length in lengths]


class _StripBuffers(NamedTuple):
    """The buffers of `allocate_buffers`, as arrays of vectors."""

    row_bases: Pointer
    boundaries: Pointer
    columns: Pointer
    pair_state: Pointer


class _LocalStripEmitter:
    """Emits the vector instructions that compute one strip without clip limits, as in Smith-Waterman alignment.

    A stored cell is a score. All rows share one running maximum, so the inner loop uses fewer registers than that of
    _ClippedStripEmitter. Padding rows and columns match nothing, and so cannot raise the maximum.
    """

    def __init__(self, unit_vectors: dict[str, Value], buffers: _StripBuffers, column_count: Value) -> None:
        self._row_bases, self._boundaries, self._columns, self._pair_state = buffers
        self._column_count = column_count
        self._match = unit_vectors["match"]
        self._mismatch = unit_vectors["mismatch"]
        self._gap_open = unit_vectors["gap_open"]
        self._gap_extend = unit_vectors["gap_extend"]
        self._zero_key = unit_vectors["zero"]
        self._zeros = self._zero_key * 0

    def emit_strip(self, first_step: Value, stop_step: Value) -> None:
        """Compute the steps from `first_step` to `stop_step`, and store the best key in `pair_state`."""
        emit_loop(0, self._column_count, [], self._initialize_column)
        _, best_score = emit_loop(first_step, stop_step, [self._zeros, self._zeros], self._emit_step)
        self._pair_state[PAIR_STRIP_KEY] = best_score + self._zero_key

    def _initialize_column(self, column_index: Value) -> None:
        """Initialise the column at `column_index` to the values of the row above the first step."""
        column = self._columns + COLUMN_FIELD_COUNT * column_index
        column[COLUMN_CELL] = self._zeros
        column[COLUMN_INSERTION] = self._zeros

    def _emit_step(self, step: Value, corner: Value, best_score: Value) -> list[Value]:
        """Compute the rows of `step` in every column, and return the next `corner` and `best_score`."""
        rows = [step * STEP_ROWS + i for i in range(STEP_ROWS)]
        left_cells, deletions = _load_boundaries(self._boundaries, rows)
        emit_column = partial(self._emit_column, [self._row_bases[row] for row in rows])
        _, right_cells, deletions, best_score = emit_loop(
            0, self._column_count, [corner, left_cells, deletions, best_score], emit_column
        )
        _store_boundaries(self._boundaries, rows, right_cells, deletions)
        return [left_cells[-1], best_score]

    def _emit_column(
        self,
        row_bases: list[Value],
        column_index: Value,
        diagonal: Value,
        left_cells: list[Value],
        deletions: list[Value],
        best_score: Value,
    ) -> list[Value | list[Value]]:
        """Compute the column at `column_index` for `row_bases`, and return the loop state for the next column."""
        column = self._columns + COLUMN_FIELD_COUNT * column_index
        column_base = column[COLUMN_BASE]
        top_cell = column[COLUMN_CELL]
        insertion = column[COLUMN_INSERTION]
        cells = []
        next_deletions = []
        for i in range(STEP_ROWS):
            substitution = diagonal + column_base.is_equal(row_bases[i]).select_values(self._match, self._mismatch)
            best_score = best_score.maximum(substitution)
            cell = substitution.maximum(deletions[i]).maximum(insertion)
            # The subtraction saturates at 0, so `opened_gap`, and therefore `cell`, is never negative.
            opened_gap = cell.call_intrinsic("usub.sat", self._gap_open)
            insertion = opened_gap.maximum(insertion - self._gap_extend)
            cells.append(cell)
            next_deletions.append(opened_gap.maximum(deletions[i] - self._gap_extend))
            diagonal = left_cells[i]
        column[COLUMN_CELL] = cells[-1]
        column[COLUMN_INSERTION] = insertion
        return [top_cell, cells, next_deletions, best_score]


class _ClippedStripEmitter:
    """Emits the vector instructions that compute one strip, for any keys and clip limits.

    A stored cell is the key minus `zero`, plus `gap_extend` for each row up to its own. With that bias, extending an
    insertion needs no subtraction.
    """

    def __init__(
        self,
        unit_vectors: dict[str, Value],
        buffers: _StripBuffers,
        first_column: Value,
        column_count: Value,
        breaks_ties: bool,
    ) -> None:
        self._row_bases, self._boundaries, self._columns, self._pair_state = buffers
        self._column_count = column_count
        self._breaks_ties = breaks_ties
        self._gap_extend = unit_vectors["gap_extend"]
        self._zero_key = unit_vectors["zero"]
        self._clip_cost = unit_vectors["clip"]
        self._start_cost = unit_vectors["start"]
        # A step into the next row includes that row's bias.
        self._match = unit_vectors["match"] + self._gap_extend
        self._mismatch = unit_vectors["mismatch"] + self._gap_extend
        self._gap_open = unit_vectors["gap_open"] - self._gap_extend
        self._zeros = self._zero_key * 0
        self._top_left_cell = 0 - self._start_cost * first_column
        # `_floor` is at most the score of inserting the read's prefix, so it is valid for any uncomputed cell.
        self._floor = self._top_left_cell - self._start_cost * column_count - self._gap_open

    def emit_strip(self, first_step: Value, first_end_step: Value, start_stop_step: Value, stop_step: Value) -> None:
        """Compute the steps from `first_step` to `stop_step`, and store the best key and its row in `pair_state`.

        Paths end only from `first_end_step` on, and start only before `start_stop_step`.
        """
        is_below_top = first_step > 0
        emit_loop(0, self._column_count, [], partial(self._initialize_column, is_below_top))
        corner = is_below_top.select_values(self._floor, self._top_left_cell)
        state = [corner, self._zeros, self._zeros]
        state = emit_loop(first_step, first_end_step, state, partial(self._emit_step, can_start=True, can_end=False))
        state = emit_loop(
            first_end_step, start_stop_step, state, partial(self._emit_step, can_start=True, can_end=True)
        )
        state = emit_loop(start_stop_step, stop_step, state, partial(self._emit_step, can_start=False, can_end=True))
        _, best_key, best_row = state
        self._pair_state[PAIR_STRIP_KEY] = best_key
        self._pair_state[PAIR_STRIP_KEY_ROW] = best_row

    def _initialize_column(self, is_below_top: Value, column_index: Value) -> None:
        """Initialise the column at `column_index` to the values of the row above the first step."""
        column = self._columns + COLUMN_FIELD_COUNT * column_index
        # A diagonal step into a padding column costs as much as opening an insertion. A path through the padding then
        # never outscores the path that ends in the window's last column, so padding cells require no masking.
        column[COLUMN_MISMATCH] = (column[COLUMN_BASE] >= 0).select_values(self._mismatch, 0 - self._gap_open)
        cell = is_below_top.select_values(self._floor, self._top_left_cell - self._start_cost * (column_index + 1))
        column[COLUMN_CELL] = cell
        column[COLUMN_INSERTION] = cell - self._gap_open

    def _emit_step(
        self, step: Value, corner: Value, best_key: Value, best_row: Value, *, can_start: bool, can_end: bool
    ) -> list[Value]:
        """Compute the rows of `step` in every column, and return the next `corner`, `best_key` and `best_row`."""
        rows = [step * STEP_ROWS + i for i in range(STEP_ROWS)]
        row_bases = [self._row_bases[row] for row in rows]
        start_cells = [self._compute_start_cell(row) for row in rows] if can_start else None
        left_cells, deletions = _load_boundaries(self._boundaries, rows)
        row_maxima = [self._zeros - self._zero_key] * STEP_ROWS

        emit_column = partial(self._emit_column, row_bases, start_cells, can_end)
        _, right_cells, deletions, row_maxima = emit_loop(
            0, self._column_count, [corner, left_cells, deletions, row_maxima], emit_column
        )
        _store_boundaries(self._boundaries, rows, right_cells, deletions)
        if can_end:
            for row, row_maximum in zip(rows, row_maxima, strict=True):
                best_key, best_row = self._update_best_key(row, row_maximum, best_key, best_row)
        return [left_cells[-1], best_key, best_row]

    def _emit_column(
        self,
        row_bases: list[Value],
        start_cells: list[Value] | None,
        can_end: bool,
        column_index: Value,
        diagonal: Value,
        left_cells: list[Value],
        deletions: list[Value],
        row_maxima: list[Value],
    ) -> list[Value | list[Value]]:
        """Compute the column at `column_index` for `row_bases`, and return the loop state for the next column."""
        column = self._columns + COLUMN_FIELD_COUNT * column_index
        column_base = column[COLUMN_BASE]
        mismatch = column[COLUMN_MISMATCH]
        top_cell = column[COLUMN_CELL]
        insertion = column[COLUMN_INSERTION]
        cells = []
        next_deletions = []
        next_maxima = []
        for i in range(STEP_ROWS):
            cell = diagonal + column_base.is_equal(row_bases[i]).select_values(self._match, mismatch)
            if start_cells is not None:
                start_cell = (
                    start_cells[i] - self._start_cost * (column_index + 1) if self._breaks_ties else start_cells[i]
                )
                cell = cell.maximum(start_cell)
            cell = cell.maximum(deletions[i]).maximum(insertion)
            opened_gap = cell - self._gap_open
            insertion = insertion.maximum(opened_gap)
            cells.append(cell)
            next_deletions.append(deletions[i].maximum(opened_gap) - self._gap_extend)
            next_maxima.append(row_maxima[i].maximum(cell) if can_end else row_maxima[i])
            diagonal = left_cells[i]
        column[COLUMN_CELL] = cells[-1]
        column[COLUMN_INSERTION] = insertion
        return [top_cell, cells, next_deletions, next_maxima]

    def _compute_start_cell(self, row: Value) -> Value:
        """Return the cell of a path that clips the read up to and including `row`, or `_floor` if disallowed."""
        start_cell = self._top_left_cell + (self._gap_extend - self._clip_cost) * (row + 1)
        return (self._pair_state[PAIR_LAST_START_ROW] > row).select_values(start_cell, self._floor)

    def _update_best_key(self, row: Value, row_maximum: Value, best_key: Value, best_row: Value) -> tuple[Value, Value]:
        """Return `best_key` and `best_row`, replaced in the lanes where a path that ends in `row` is better."""
        read_length = self._pair_state[PAIR_READ_LENGTH]
        end_row = row + 1
        key = row_maximum + self._zero_key - self._gap_extend * end_row - self._clip_cost * (read_length - end_row)
        is_better = (read_length > row) & (self._pair_state[PAIR_FIRST_END_ROW] <= end_row) & (key > best_key)
        return is_better.select_values(key, best_key), is_better.select_values(self._zeros + end_row, best_row)


def _load_boundaries(boundaries: Pointer, rows: list[Value]) -> tuple[list[Value], list[Value]]:
    """Return the cells of `rows` in the column before the strip, and the deletions that leave them."""
    cells = [boundaries[BOUNDARY_FIELD_COUNT * row + BOUNDARY_CELL] for row in rows]
    deletions = [boundaries[BOUNDARY_FIELD_COUNT * row + BOUNDARY_DELETION] for row in rows]
    return cells, deletions


def _store_boundaries(boundaries: Pointer, rows: list[Value], cells: list[Value], deletions: list[Value]) -> None:
    """Store the `cells` and `deletions` of `rows` in the strip's last column, for the next strip."""
    for row, cell, deletion in zip(rows, cells, deletions, strict=True):
        boundaries[BOUNDARY_FIELD_COUNT * row + BOUNDARY_CELL] = cell
        boundaries[BOUNDARY_FIELD_COUNT * row + BOUNDARY_DELETION] = deletion


@trace_intrinsic
def compute_strip(
    shape: VectorShape,
    units: Pointer,
    row_bases: Pointer,
    boundaries: Pointer,
    columns: Pointer,
    pair_state: Pointer,
    first_column: Value,
    column_count: Value,
    *step_bounds: Value,
) -> None:
    """Compute `column_count` columns from `first_column` on, in the steps that `step_bounds` delimit."""
    lane_count = shape.lane_count
    pointers = (row_bases, boundaries, columns, pair_state)
    buffers = _StripBuffers(*(pointer.view_as_vectors(lane_count) for pointer in pointers))
    unit_vectors = {name: units[index].broadcast_to_lanes(lane_count) for index, name in enumerate(KeyUnits._fields)}
    if shape.is_local:
        first_step, _, _, stop_step = step_bounds
        _LocalStripEmitter(unit_vectors, buffers, column_count).emit_strip(first_step, stop_step)
    else:
        emitter = _ClippedStripEmitter(unit_vectors, buffers, first_column, column_count, shape.breaks_ties)
        emitter.emit_strip(*step_bounds)
