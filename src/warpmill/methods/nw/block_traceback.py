"""Scalar loops that record the moves of one block of an alignment table, and trace a path back through them."""

import numpy as np

from warpmill.core.jit import compile_cached
from warpmill.methods.nw.alignment_path import CIGAR_DELETION, CIGAR_INSERTION, CIGAR_MATCH

# The two low bits of a move encode the source of the cell's best key. They are also the states of the traceback.
FROM_DIAGONAL = 0
FROM_ABOVE = 1
FROM_LEFT = 2
PATH_START = 3
_SOURCE_MASK = 3
# These flags are set if the best gap that enters the cell extends an open gap.
EXTENDS_VERTICAL_GAP = 4
EXTENDS_HORIZONTAL_GAP = 8


@compile_cached(nogil=True)
def fill_block(
    row_codes: np.ndarray,
    column_codes: np.ndarray,
    top_boundary: np.ndarray,
    left_boundary: np.ndarray,
    substitution_table: np.ndarray,
    extension_costs: np.ndarray,
    opening_cost: int,
    is_local: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Compute the block of `row_codes` against `column_codes` from `top_boundary` and `left_boundary`.

    Return the move into each cell, the last row, the last column, and the best local cell as [key, row, column].

    Each boundary starts at the corner cell, and has two fields: the best keys, and the best keys that continue in a gap
    into the block. `top_boundary` is overwritten.
    """
    moves = np.empty((len(row_codes), len(column_codes)), np.uint8)
    best_cell = np.zeros(3, np.int64)
    cells = top_boundary[0]
    vertical_gaps = top_boundary[1]
    last_column = left_boundary[0].copy()
    last_column[0] = cells[-1]
    for i in range(len(row_codes)):
        scores = substitution_table[row_codes[i]]
        diagonal = cells[0]
        cell = left_boundary[0, i + 1]
        horizontal_gap = left_boundary[1, i + 1]
        cells[0] = cell
        for j in range(len(column_codes)):
            upper_cell = cells[j + 1]
            vertical_gap = vertical_gaps[j + 1]
            # Multiplying by the conditions avoids unpredictable branches, which would double the run time.
            gap_flags = EXTENDS_VERTICAL_GAP * (opening_cost > 0 and vertical_gap > upper_cell - opening_cost)
            gap_flags += EXTENDS_HORIZONTAL_GAP * (opening_cost > 0 and horizontal_gap > cell - opening_cost)
            vertical_gap = max(vertical_gap, upper_cell - opening_cost)
            horizontal_gap = max(horizontal_gap, cell - opening_cost)
            if is_local:  # In the other modes, the cell offsets account for the extension costs.
                vertical_gap -= extension_costs[row_codes[i]]
                horizontal_gap -= extension_costs[column_codes[j]]

            substitution = diagonal + scores[column_codes[j]]
            cell = max(substitution, vertical_gap, horizontal_gap)
            gap_source = FROM_ABOVE if cell == vertical_gap else FROM_LEFT
            source = gap_source * (cell != substitution)  # FROM_DIAGONAL is 0.
            if is_local:
                if cell <= 0:
                    cell = 0
                    source = PATH_START
                elif cell > best_cell[0]:
                    best_cell[0] = cell
                    best_cell[1] = i + 1
                    best_cell[2] = j + 1

            moves[i, j] = gap_flags | source
            cells[j + 1] = cell
            vertical_gaps[j + 1] = vertical_gap
            diagonal = upper_cell
        last_column[i + 1] = cell
    return moves, cells, last_column, best_cell


@compile_cached(nogil=True)
def trace_block(moves: np.ndarray, state: int, antidiagonal_count: int) -> tuple[np.ndarray, int, int, int]:
    """Follow `moves` from the last cell until the path starts, or has crossed `antidiagonal_count` anti-diagonals.

    `state` is FROM_ABOVE or FROM_LEFT within a gap, and FROM_DIAGONAL otherwise. Return the CIGAR operations in reverse
    order as ASCII codes, the numbers of rows and columns that they consume, and the state for the next block.
    """
    i, j = moves.shape
    stop_antidiagonal = i + j - antidiagonal_count
    operations = np.empty(antidiagonal_count, np.uint8)
    operation_count = 0
    while i > 0 and j > 0 and i + j > stop_antidiagonal:
        move = moves[i - 1, j - 1]
        if state == FROM_DIAGONAL:
            state = move & _SOURCE_MASK
        if state == PATH_START:
            break
        if state == FROM_ABOVE:
            operations[operation_count] = CIGAR_INSERTION
            i -= 1
            if not move & EXTENDS_VERTICAL_GAP:
                state = FROM_DIAGONAL
        elif state == FROM_LEFT:
            operations[operation_count] = CIGAR_DELETION
            j -= 1
            if not move & EXTENDS_HORIZONTAL_GAP:
                state = FROM_DIAGONAL
        else:
            operations[operation_count] = CIGAR_MATCH
            i -= 1
            j -= 1
        operation_count += 1
    return operations[:operation_count], moves.shape[0] - i, moves.shape[1] - j, state
