"""Compute the live cells of tables on the CPU, and trace their paths. See `backend`."""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, expand_inline
from warpmill.drivers.cpu.tracing import compile_with_key
from warpmill.methods.nw.block_traceback import FROM_ABOVE, FROM_DIAGONAL, FROM_LEFT, PATH_START
from warpmill.methods.nw.hits.backend import MISSED_KEY, OPERATION_BITS, OVERFLOW_KEY, TraceSettings
from warpmill.methods.nw.hits.cpu_rows import (
    BLOCK_COLUMNS,
    DIAGONAL_CARRY,
    FROM_ABOVE_PLANE,
    FROM_LEFT_PLANE,
    HORIZONTAL_GAP_PLANE,
    KEY,
    PEAK_CARRY,
    PREFIX_CARRY,
    VERTICAL_GAP_PLANE,
    compute_blocks,
)

_ROWS_PER_TRIM = 8  # The blocks without a live cell are dropped once in this many rows.


class Buffers(NamedTuple):
    """The scratch arrays of one thread. The first five have the dtype of the cells."""

    cells: np.ndarray
    gaps: np.ndarray  # The keys of the vertical gaps that leave `cells`.
    profiles: np.ndarray  # By row code and column: the increment of a substitution.
    column_costs: np.ndarray  # The sum of the extension costs up to each column.
    carries: np.ndarray
    column_bounds: np.ndarray  # The sum of the maximum scores after each column.
    move_offsets: np.ndarray  # For each row, the index in `moves` that its block 0 would have.
    moves: np.ndarray


class _RowState(NamedTuple):
    """The index of a `row`, and the values that determine its live cells."""

    row: int
    row_bound: int  # The sum of the maximum scores of the following rows.
    last_column: int
    end_column: int  # The column of the diagonal that leads to the last cell of the table.
    target_key: int
    band: tuple[int, int]  # The inclusive range of columns that may be live.


type _EndCell = tuple[int, int, int]  # The key, the row and the column.


@compile_inline
def _get_key(buffers: Buffers, column: int) -> int:
    """Return the key of `column` in the current row of `buffers`."""
    return int(buffers.cells[column]) - int(buffers.column_costs[column])


@compile_inline
def _bound_score(buffers: Buffers, settings: TraceSettings, row_bound: int, end_column: int, column: int) -> int:
    """Return the maximum score after `column`, in a row with `row_bound` that has the last diagonal at `end_column`."""
    gap_cost = settings.is_global * settings.gap_extend * abs(column - end_column)
    return min(row_bound, buffers.column_bounds[column]) - gap_cost


@compile_inline
def _is_live(buffers: Buffers, settings: TraceSettings, row_state: _RowState, column: int) -> bool:
    """Return whether `column` of the row of `row_state` is live."""
    if not row_state.band[0] <= column <= row_state.band[1]:
        return False
    score_bound = _bound_score(buffers, settings, row_state.row_bound, row_state.end_column, column)
    return _get_key(buffers, column) + score_bound * settings.score_unit >= row_state.target_key


@compile_inline
def _load_columns(buffers: Buffers, codes: np.ndarray, extension_costs: np.ndarray, max_scores: np.ndarray) -> None:
    """Store the sums of `extension_costs` and of `max_scores` for the column `codes` in `buffers`."""
    cost = 0
    score_bound = 0
    buffers.column_bounds[len(codes)] = 0
    for index in range(len(codes)):
        cost += extension_costs[codes[index]]
        buffers.column_costs[index + 1] = cost
        score_bound += max_scores[codes[len(codes) - 1 - index]]
        buffers.column_bounds[len(codes) - 1 - index] = score_bound
    for column in range(len(codes) + 1, len(codes) + BLOCK_COLUMNS):
        buffers.column_costs[column] = cost


@compile_inline
def _load_profile(profile: np.ndarray, codes: np.ndarray, keys: np.ndarray, extension_costs: np.ndarray) -> None:
    """Store the substitution `keys` plus the `extension_costs` of the column `codes` in `profile`."""
    for index in range(len(codes)):
        profile[index + 1] = keys[codes[index]] + extension_costs[codes[index]]
    for column in range(len(codes) + 1, len(codes) + BLOCK_COLUMNS):
        profile[column] = 0


@compile_inline
def _compute_row(
    buffers: Buffers, settings: TraceSettings, row_state: _RowState, code: int, row_cost: int, blocks: tuple[int, int]
) -> int:
    """Advance `buffers` by the row of `row_state`, whose symbol has `code` and `row_cost`, and return its stop block.

    The row has the range `blocks`, and one more block as long as its last cell is live.
    """
    cells, gaps, profiles, column_costs, carries, _, move_offsets, moves = buffers
    row = row_state.row
    can_start_anywhere = settings.is_local or not (row or settings.is_global)
    start_column_count = row_state.last_column + 1 if can_start_anywhere else int(not (row and settings.is_global))
    carries[DIAGONAL_CARRY] = MISSED_KEY
    carries[PREFIX_CARRY] = MISSED_KEY
    carries[PEAK_CARRY] = 0
    block, stop_block = blocks
    while True:
        row_settings = (block, stop_block, move_offsets[row], start_column_count, row_cost, settings.opening_cost)
        compute_blocks(KEY, ((cells, gaps, profiles[code], column_costs), moves, carries, row_settings))
        block = stop_block
        next_column = block * BLOCK_COLUMNS
        if next_column > row_state.last_column:
            return stop_block
        if block and not _is_live(buffers, settings, row_state, next_column - 1):
            return stop_block
        for column in range(next_column, next_column + BLOCK_COLUMNS):
            cells[column] = MISSED_KEY
            gaps[column] = MISSED_KEY
        stop_block += 1


@compile_inline
def _update_end_cell(
    buffers: Buffers, settings: TraceSettings, row_state: _RowState, columns: tuple[int, int], end_cell: _EndCell
) -> _EndCell:
    """Return the better of `end_cell` and the cells of the inclusive range `columns` of `row_state` that end a path."""
    low_column, high_column = columns
    row = row_state.row
    is_overlap = not (settings.is_global or settings.is_local)
    is_last_row = row_state.end_column == row_state.last_column
    if high_column == row_state.last_column and (is_overlap or (is_last_row and settings.is_global)):
        key = _get_key(buffers, high_column)
        end_cell = (key, row, high_column) if key > end_cell[0] else end_cell
    if (is_overlap and is_last_row) or (settings.is_local and int(buffers.carries[PEAK_CARRY]) > end_cell[0]):
        for column in range(low_column, high_column + 1):
            key = _get_key(buffers, column)
            # In overlap mode, the last row wins a tie with an earlier row of the last column.
            if key > end_cell[0] or (is_overlap and key == end_cell[0] and end_cell[1] < row):
                end_cell = (key, row, column)
    return end_cell


@expand_inline
def _compute_rows(
    buffers: Buffers,
    settings: TraceSettings,
    constants: tuple[np.ndarray, np.ndarray, np.ndarray],
    rows: np.ndarray,
    columns: np.ndarray,
    limits: np.ndarray,
) -> _EndCell:
    """Store the moves of the codes `rows` and `columns` in `buffers`, and return the end cell.

    `limits` has the fields of a table from `slack` to `high_diagonal`.
    """
    slack, min_score, low_diagonal, high_diagonal = limits
    table, extension_costs, max_scores = constants
    _load_columns(buffers, columns, extension_costs, max_scores)
    last_column = len(columns)
    zero = min(last_column, 0)  # A literal 0 would make Numba compile each callee twice.
    row_bound = first_block = stop_block = move_count = zero
    for code in rows:
        row_bound += max_scores[code]
    max_score = _bound_score(buffers, settings, row_bound, last_column - len(rows), zero)
    target_key = max(max_score - slack, min_score) * settings.score_unit - settings.column_radix + 1
    end_cell = (target_key - 1, zero, zero)
    loaded_code_bits = 1
    for row in range(len(rows) + 1):
        code = rows[row - 1] if row else zero
        if not loaded_code_bits >> code & 1:
            _load_profile(buffers.profiles[code], columns, table[code], extension_costs)
            loaded_code_bits |= 1 << code
        if move_count + last_column // BLOCK_COLUMNS >= len(buffers.moves):
            return OVERFLOW_KEY, zero, zero
        row_bound -= max_scores[code]
        band = (row + low_diagonal if row else zero, max(row + high_diagonal, zero))
        row_state = _RowState(row, row_bound, last_column, last_column - len(rows) + row, target_key, band)
        buffers.move_offsets[row] = move_count - first_block
        stop_block = _compute_row(buffers, settings, row_state, code, extension_costs[code], (first_block, stop_block))
        move_count += stop_block - first_block
        low_column = first_block * BLOCK_COLUMNS
        high_column = min(stop_block * BLOCK_COLUMNS - 1, last_column)
        end_cell = _update_end_cell(buffers, settings, row_state, (low_column, high_column), end_cell)
        if row % _ROWS_PER_TRIM == 0:
            while low_column <= high_column and not _is_live(buffers, settings, row_state, low_column):
                low_column += 1
            if low_column > high_column:
                break
            while not _is_live(buffers, settings, row_state, high_column):
                high_column -= 1
            first_block = low_column // BLOCK_COLUMNS
            stop_block = min(high_column + 1, last_column) // BLOCK_COLUMNS + 1
    return end_cell if end_cell[0] >= target_key else (MISSED_KEY, zero, zero)


@compile_inline
def _read_move_bit(buffers: Buffers, row: int, column: int, plane: int) -> int:
    """Return the bit of `plane` in the move of `buffers` at `row` and `column`."""
    block_moves = buffers.moves[buffers.move_offsets[row] + column // BLOCK_COLUMNS]
    return block_moves >> (plane * BLOCK_COLUMNS + column % BLOCK_COLUMNS) & 1


@expand_inline
def _trace_path(
    buffers: Buffers, settings: TraceSettings, rows: np.ndarray, columns: np.ndarray, path: np.ndarray, runs: np.ndarray
) -> None:
    """Follow the moves of `rows` and `columns` in `buffers` from the end cell of `path`. Complete it and its `runs`."""
    _, _, _, row, column, _, _, _, _ = path
    match_count = mismatch_count = gap_count = run_count = 0
    source = PATH_START
    while True:
        previous_source = source
        gap_plane = VERTICAL_GAP_PLANE if source == FROM_ABOVE else HORIZONTAL_GAP_PLANE
        if source not in (FROM_ABOVE, FROM_LEFT) or not _read_move_bit(buffers, row, column, gap_plane):
            source = FROM_ABOVE * _read_move_bit(buffers, row, column, FROM_ABOVE_PLANE)
            source += FROM_LEFT * _read_move_bit(buffers, row, column, FROM_LEFT_PLANE)
        if source == PATH_START:
            break
        if source != previous_source:
            runs[run_count] = source
            run_count += 1
        runs[run_count - 1] += 1 << OPERATION_BITS
        # Unlike arithmetic on `source`, a predicted branch lets the next move load before this one has arrived.
        if source == FROM_DIAGONAL:
            row -= 1
            column -= 1
            is_counted = max(rows[row], columns[column]) <= settings.unambiguous_count
            match_count += is_counted and rows[row] == columns[column]
            mismatch_count += is_counted and rows[row] != columns[column]
        elif source == FROM_ABOVE:
            row -= 1
            gap_count += rows[row] <= settings.unambiguous_count
        else:
            column -= 1
            gap_count += columns[column] <= settings.unambiguous_count
    path[1], path[2] = row, column
    path[5], path[6], path[7], path[8] = match_count, mismatch_count, gap_count, run_count


@compile_with_key(KEY)
def trace_tables(
    buffers: Buffers,
    settings: TraceSettings,
    constants: tuple[np.ndarray, np.ndarray, np.ndarray],
    codes: tuple[np.ndarray, np.ndarray],
    tables: np.ndarray,
    paths: np.ndarray,
    runs: np.ndarray,
) -> None:
    """Store the `paths` and `runs` of `tables`. `constants` has the arrays of `TraceScheme`."""
    query_codes, reference_codes = codes
    for index in range(len(tables)):
        query_offset, query_length, reference_offset, reference_length, _, _, _, _, run_offset = tables[index]
        rows = query_codes[query_offset : query_offset + query_length]
        columns = reference_codes[reference_offset : reference_offset + reference_length]
        path = paths[index]
        path[0], path[3], path[4] = _compute_rows(buffers, settings, constants, rows, columns, tables[index, 4:8])
        if path[0] > MISSED_KEY:
            _trace_path(buffers, settings, rows, columns, path, runs[run_offset:])
