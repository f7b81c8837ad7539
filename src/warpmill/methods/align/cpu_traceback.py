"""The CPU traceback kernel, with one diagonal of the band in each SIMD lane.

`kernels/traceback.cuh` is its GPU counterpart. A path starts in the top left corner of its matrix, and ends in the
first of the best cells of the last row. The move of a cell is the CIGAR operation that enters it, plus two flags.
"""

from collections.abc import Callable
from functools import cache

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.methods.align.tables import (
    AMBIGUOUS_BASE,
    CIGAR_DELETION,
    CIGAR_INSERTION,
    CIGAR_MATCH,
    RUN_LENGTH_UNIT,
    TRACEBACK_PADDING,
)

_LANE_COUNT = TRACEBACK_PADDING
_NEGATIVE_INFINITY = -(1 << 30)
_OPERATION_MASK = 3
_INSERTION_EXTENDED = 4  # The insertion that enters the cell extends an earlier one.
_DELETION_EXTENDED = 8  # The deletion that leaves the cell extends the one that enters it.


@trace_intrinsic
def _compute_band_row(
    lane_count: int,
    scoring: Pointer,
    window_bases: Pointer,
    cell_buffer: Pointer,
    move_buffer: Pointer,
    read_base: Value,
    first_column: Value,
    cell_offset: Value,
    insertion_offset: Value,
    move_offset: Value,
    diagonal_count: Value,
) -> None:
    """Advance `diagonal_count` diagonals by one row, starting with the one in `first_column`, and store their moves.

    The best score of each diagonal is at `cell_offset` in `cell_buffer`, and its best score that ends in an insertion
    is at `insertion_offset`.
    """
    match, mismatch, gap_open, gap_extend = (scoring[index] for index in range(4))
    column_bases = (window_bases + (first_column - 1)).view_as_vectors(lane_count, 1)
    cells = (cell_buffer + cell_offset).view_as_vectors(lane_count, 1)
    insertions = (cell_buffer + insertion_offset).view_as_vectors(lane_count, 1)
    moves = (move_buffer + move_offset).view_as_vectors(lane_count, 1)
    lanes = match.create_lane_indices(lane_count)
    zeros = lanes * 0

    def compute_outgoing_deletions(opening_cells: Value, carried_deletion: Value) -> Value:
        """Return the best deletion that leaves each lane, given `opening_cells` and `carried_deletion`.

        A bias of `gap_extend` per lane reduces the recurrence to a prefix maximum.
        """
        biased_scores = opening_cells - gap_open + lanes * gap_extend
        for shift_exponent in range(lane_count.bit_length() - 1):
            biased_scores = biased_scores.maximum(biased_scores.shift_lanes(1 << shift_exponent, biased_scores))
        return biased_scores.maximum(carried_deletion - gap_extend) - lanes * gap_extend

    def compute_vector(vector_index: Value, carried_deletion: Value) -> list[Value]:
        """Advance the diagonals of vector `vector_index`, and return the next `carried_deletion`."""
        first_diagonal = vector_index * lane_count
        extended_insertion = insertions[first_diagonal + 1] - gap_extend
        insertion = extended_insertion.maximum(cells[first_diagonal + 1] - gap_open)
        substitution = cells[first_diagonal] + column_bases[first_diagonal].is_equal(read_base).select_values(
            match, mismatch
        )
        is_before_window = (lanes + first_diagonal).is_equal(0 - first_column)
        substitution = is_before_window.select_values(_NEGATIVE_INFINITY, substitution)
        outgoing_deletion = compute_outgoing_deletions(substitution.maximum(insertion), carried_deletion)
        deletion = outgoing_deletion.shift_lanes(1, carried_deletion)
        cell = substitution.maximum(insertion).maximum(deletion)
        is_in_band = lanes + first_diagonal < diagonal_count
        cells[first_diagonal] = is_in_band.select_values(cell, _NEGATIVE_INFINITY)
        insertions[first_diagonal] = is_in_band.select_values(insertion, _NEGATIVE_INFINITY)

        gap_operation = cell.is_equal(insertion).select_values(zeros + CIGAR_INSERTION, CIGAR_DELETION)
        operation = cell.is_equal(substitution).select_values(CIGAR_MATCH, gap_operation)
        insertion_flag = insertion.is_equal(extended_insertion).select_values(zeros + _INSERTION_EXTENDED, 0)
        deletion_flag = outgoing_deletion.is_equal(deletion - gap_extend).select_values(zeros + _DELETION_EXTENDED, 0)
        moves[first_diagonal] = operation + insertion_flag + deletion_flag
        return [outgoing_deletion.shuffle_lanes([lane_count - 1] * lane_count, outgoing_deletion)]

    vector_count = (diagonal_count + lane_count - 1) / lane_count
    emit_loop(0, vector_count, [zeros + _NEGATIVE_INFINITY], compute_vector)


@compile_inline
def _trace_back_moves(moves: np.ndarray, row_count: int, band_width: int, end_diagonal: int, runs: np.ndarray) -> None:
    """Trace `moves` back from `end_diagonal` in the last row, and write the path into the zeroed array `runs`."""
    row = row_count
    diagonal = end_diagonal
    operation = CIGAR_MATCH
    run_index = 0
    while row > 0:
        move = moves[(row - 1) * band_width + diagonal]
        if operation == CIGAR_MATCH or (operation == CIGAR_DELETION and not move & _DELETION_EXTENDED):
            operation = move & _OPERATION_MASK
        if runs[run_index] and runs[run_index] % RUN_LENGTH_UNIT != operation:
            run_index += 1
        runs[run_index] = (runs[run_index] | operation) + RUN_LENGTH_UNIT
        if operation == CIGAR_DELETION:
            diagonal -= 1
        else:
            row -= 1
        if operation == CIGAR_INSERTION:
            diagonal += 1
            if not move & _INSERTION_EXTENDED:
                operation = CIGAR_MATCH


@cache
def compile_traceback_kernel() -> Callable[..., None]:
    """Return the kernel, which Numba compiles or loads from its cache on the first call."""
    specialization_key = register_specialization(_LANE_COUNT)

    @compile_with_key(specialization_key)
    def trace_paths(
        scoring: np.ndarray,
        paths: np.ndarray,
        read_bases: np.ndarray,
        region_bases: np.ndarray,
        moves: np.ndarray,
        cells: np.ndarray,
        runs: np.ndarray,
    ) -> None:
        """Write the runs of each row of `paths` into `runs`. `Kernels.trace_paths` describes the columns."""
        for path_index in range(len(paths)):
            path = paths[path_index]
            read_offset, row_count, window_offset, column_count, main_diagonal, band_width = path[:6]
            move_offset, cell_offset, run_offset = path[6:]
            insertion_offset = band_width + 1 + TRACEBACK_PADDING
            band = cells[2 * cell_offset : 2 * (cell_offset + insertion_offset)]
            band[:] = _NEGATIVE_INFINITY
            band[main_diagonal] = 0
            window_bases = region_bases[window_offset:]
            path_moves = moves[move_offset:]

            # After the loop, [first_diagonal, stop_diagonal) is the diagonal range of the last row.
            first_diagonal = stop_diagonal = 0
            for row in range(1, row_count + 1):
                first_diagonal = max(main_diagonal - row, 0)
                stop_diagonal = min(band_width, column_count + main_diagonal - row + 1)
                base = read_bases[read_offset + row - 1]
                arguments = (
                    scoring,
                    window_bases,
                    band,
                    path_moves,
                    base + (base == AMBIGUOUS_BASE),  # An ambiguous base must match nothing.
                    row + first_diagonal - main_diagonal,
                    first_diagonal,
                    insertion_offset + first_diagonal,
                    (row - 1) * band_width + first_diagonal,
                    stop_diagonal - first_diagonal,
                )
                _compute_band_row(specialization_key, arguments)

            end_diagonal = first_diagonal
            for diagonal in range(first_diagonal, stop_diagonal):
                if band[diagonal] > band[end_diagonal]:
                    end_diagonal = diagonal
            # The cast prevents Numba from compiling a specialisation for the literal 0.
            _trace_back_moves(path_moves, row_count, band_width, np.int64(end_diagonal), runs[run_offset:])

    return trace_paths
