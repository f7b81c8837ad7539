"""Trace an optimal path through a band of an alignment table, with the tie rule of `checkpointed_table`.

If the band contains every optimal path, the cells of those paths have their exact keys, and no cell exceeds its exact
key. Every tie on an optimal path is then the same as in the full table. A forward pass stores the state at regular
anti-diagonals, and the traceback recomputes from each only the cells above and left of its current cell.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from warpmill.methods.nw.alignment_path import AlignmentPath, EndCell, build_path, select_end_cell
from warpmill.methods.nw.arithmetic import KeyArithmetic
from warpmill.methods.nw.band_sweep import (
    BEST_FIELD,
    DIAGONAL_MARGIN,
    PEAK_ANTIDIAGONAL_FIELD,
    PEAK_KEY_FIELD,
    BandSpecialization,
    SweepInputs,
    SweepSettings,
    compile_sweep,
)
from warpmill.methods.nw.block_traceback import FROM_DIAGONAL, PATH_START, trace_block

_FIRST_ANTIDIAGONAL = 2  # That of cell (1, 1).
_CHECKPOINT_BYTES = 128 << 20  # The checkpoints exceed this size only if the moves between two of them would too.
_MAX_STEP_COUNT = 4  # An intermediate value differs from a cell by at most this many of the largest steps.
_AMBIGUOUS_CODE = -1


class Band(NamedTuple):
    """An inclusive range of diagonals that includes those of the first and the last cell of a table."""

    low: int
    high: int

    def count_cells(self, row_count: int, column_count: int) -> int:
        """Return the number of cells of the band in a table of `row_count` by `column_count` symbols."""
        lower_side = max(row_count + self.low - 1, 0)
        upper_side = max(column_count - self.high - 1, 0)
        excluded_count = (lower_side * (lower_side + 1) + upper_side * (upper_side + 1)) // 2
        return row_count * column_count - excluded_count


def select_band_dtype(arithmetic: KeyArithmetic, band: Band, shorter_length: int) -> str | None:
    """Return the narrowest dtype for the keys of `arithmetic` in `band`, or None if they exceed 64 bits.

    A diagonal has up to `shorter_length` cells. Each is at least the key of a gap followed by substitutions.
    """
    max_cost = arithmetic.extension_costs.max()
    max_key = shorter_length * np.abs(arithmetic.table).max() + max(-band.low, band.high) * max_cost
    magnitude = max_key + 2 * _MAX_STEP_COUNT * _compute_max_step(arithmetic)
    return next((dtype for dtype in ("int32", "int64") if magnitude < np.iinfo(dtype).max), None)


def _compute_max_step(arithmetic: KeyArithmetic) -> int:
    """Return a bound on the change of a key of `arithmetic` by one alignment column."""
    return int(np.abs(arithmetic.table).max() + arithmetic.extension_costs.max() + arithmetic.opening_cost)


class BandedTable:
    """The `band` of the table of `row_codes` and `column_codes` in `mode`, in cells of `dtype`.

    `arithmetic` must be that of local mode, whose keys have no offsets. Checkpoints are at least `min_interval`
    anti-diagonals apart.
    """

    def __init__(
        self,
        arithmetic: KeyArithmetic,
        mode: str,
        dtype: str,
        row_codes: np.ndarray,
        column_codes: np.ndarray,
        band: Band,
        min_interval: int,
    ) -> None:
        self._band = band
        self._mode = mode
        self._shape = (len(row_codes), len(column_codes))
        self._opening_cost = arithmetic.opening_cost
        self._unreachable_key = np.iinfo(dtype).min + _MAX_STEP_COUNT * _compute_max_step(arithmetic)
        lookup = _build_lookup(arithmetic.table.astype(dtype))
        self._specialization = BandSpecialization(dtype, lookup.compares_codes, arithmetic.is_affine, mode == "local")
        self._sweep_band = compile_sweep(self._specialization)

        costs = arithmetic.extension_costs.astype(dtype)
        padding = np.zeros(self._specialization.lane_count, np.uint8)
        rows = np.append(row_codes, padding)
        columns = np.append(column_codes[::-1], padding)
        self._inputs = SweepInputs(
            lookup.row_codes.take(rows),
            costs.take(rows),
            lookup.column_codes.take(columns),
            costs.take(columns),
            lookup.substitution_keys,
        )
        self._diagonals = np.arange(band.low, band.high + 1)
        slots, parities = np.divmod(band.high + DIAGONAL_MARGIN - self._diagonals, 2)
        self._state_indices = (parities, slots)
        self._state = self._create_state(costs[row_codes[: -band.low]], costs[column_codes[: band.high]])

        stop = sum(self._shape) + 1
        total_bytes = stop * self._state.nbytes
        self._interval = max(min_interval, min(total_bytes // _CHECKPOINT_BYTES, int(total_bytes ** (1 / 3))))
        self._checkpoints: dict[int, np.ndarray] = {}
        for start in range(_FIRST_ANTIDIAGONAL, stop, self._interval):
            self._checkpoints[start] = self._state.copy()
            self._run_sweep(self._state, np.empty(0, np.uint8), *self._shape, start, min(start + self._interval, stop))

    def list_end_cells(self) -> list[EndCell]:
        """Return the end cell of the best path in the band, or several if the full table's blocks select among them.

        That is so in local mode, if the first of the tied cells by row is not also the first by column.
        """
        if self._mode == "local":
            return self._list_local_end_cells()
        row_count, column_count = self._shape
        keys = self._state[BEST_FIELD][self._state_indices]
        corner_index = column_count - row_count - self._band.low
        last_row_keys = np.full(column_count + 1, self._unreachable_key)
        last_row_keys[-corner_index - 1 :] = keys[: corner_index + 1]
        last_column_keys = np.full(row_count + 1, self._unreachable_key)
        last_column_keys[corner_index - len(keys) :] = keys[corner_index:][::-1]
        return [select_end_cell(self._mode, last_row_keys, last_column_keys)]

    def trace_path(self, end_cell: EndCell) -> AlignmentPath:
        """Return the best path to `end_cell`. This consumes the checkpoints."""
        _, i, j = end_cell
        stride = self._interval + self._specialization.lane_count
        move_buffer = np.empty(2 * self._interval * stride, np.uint8)
        reversed_segments = []
        state = FROM_DIAGONAL
        while i > 0 and j > 0 and state != PATH_START:
            start, checkpoint = self._checkpoints.popitem()
            antidiagonal_count = i + j + 1 - start
            if antidiagonal_count <= 0:
                continue
            # `moves` is the block that ends at the current cell. Only its last anti-diagonals are computed.
            block_shape = (min(i, antidiagonal_count), min(j, antidiagonal_count))
            moves = as_strided(move_buffer, block_shape, (stride + 1, stride))
            first_row = i + 1 - block_shape[0]
            first_column = j + 1 - block_shape[1]
            move_origin = -(first_row + first_column) * stride - first_row
            self._run_sweep(checkpoint, move_buffer, i, j, start, i + j + 1, move_origin, stride)
            reversed_segment, row_step, column_step, state = trace_block(moves, state, antidiagonal_count)
            reversed_segments.append(reversed_segment)
            i -= row_step
            j -= column_step
        return build_path(self._mode, self._shape, (i, j), end_cell, reversed_segments)

    def _create_state(self, row_costs: np.ndarray, column_costs: np.ndarray) -> np.ndarray:
        """Return the state of the boundary cells, whose symbols have the extension `row_costs` and `column_costs`."""
        specialization = self._specialization
        slot_count = (len(self._diagonals) + 2 * DIAGONAL_MARGIN) // 2 + specialization.lane_count + 1
        state = np.full((specialization.field_count, 2, slot_count), self._unreachable_key, specialization.dtype)
        boundary = np.zeros(len(self._diagonals), np.int64)
        if self._mode == "global":
            boundary[: len(row_costs)] = -row_costs.cumsum()[::-1] - self._opening_cost
            boundary[len(row_costs) + 1 :] = -column_costs.cumsum() - self._opening_cost
        state[BEST_FIELD][self._state_indices] = boundary
        return state

    def _run_sweep(
        self,
        state: np.ndarray,
        moves: np.ndarray,
        last_row: int,
        last_column: int,
        start: int,
        stop: int,
        move_origin: int = 0,
        move_stride: int = 0,
    ) -> None:
        """Advance `state` and fill `moves`. The other parameters are fields of `SweepSettings`."""
        table_settings = (*self._band, self._shape[1], state.shape[-1], self._opening_cost)
        settings = SweepSettings(*table_settings, last_row, last_column, start, stop, move_origin, move_stride)
        self._sweep_band(state, moves, tuple(self._inputs), tuple(settings))

    def _list_local_end_cells(self) -> list[EndCell]:
        """Return the cells with the maximum key in row-major order, without those below and right of the first."""
        keys = self._state[PEAK_KEY_FIELD][self._state_indices]
        max_key = int(keys.max())
        if max_key <= 0:
            return [EndCell(0, 0, 0)]
        antidiagonals = self._state[PEAK_ANTIDIAGONAL_FIELD][self._state_indices][keys == max_key]
        rows = (antidiagonals - self._diagonals[keys == max_key]) // 2
        first_cell, *other_cells = sorted(zip(rows.tolist(), (antidiagonals - rows).tolist(), strict=True))
        cells = [first_cell, *(cell for cell in other_cells if cell[1] < first_cell[1])]
        return [EndCell(max_key, row, column) for row, column in cells]


class _Lookup(NamedTuple):
    """The translation of symbol codes to the `row_codes` and `column_codes` of a sweep, and its `substitution_keys`."""

    compares_codes: bool
    row_codes: np.ndarray
    column_codes: np.ndarray
    substitution_keys: np.ndarray


def _build_lookup(table: np.ndarray) -> _Lookup:
    """Return the lookup for the substitution keys `table`, by comparison of codes if that reproduces them."""
    codes = np.arange(len(table), dtype=table.dtype)
    match_key, mismatch_key = table[1, 1:3]
    ambiguous_key = table[-1, -1]
    expected_table = np.where(codes[:, None] == codes, match_key, mismatch_key)
    has_ambiguous_code = ambiguous_key != match_key
    if has_ambiguous_code:
        expected_table[-1, :] = ambiguous_key
        expected_table[:, -1] = ambiguous_key
    if not np.array_equal(table[1:, 1:], expected_table[1:, 1:]):
        return _Lookup(False, codes * len(table), codes, table.ravel())
    if has_ambiguous_code:
        codes[-1] = _AMBIGUOUS_CODE
    return _Lookup(True, codes, codes, np.array([match_key, mismatch_key, ambiguous_key]))
