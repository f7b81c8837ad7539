"""The traced SIMD loop that computes a band of an alignment table, one anti-diagonal at a time.

Cell (i, j) is on diagonal j - i and anti-diagonal i + j. The state has the last computed cell of each diagonal, as a
(field, parity, slot) array in which diagonal d has the index `2 * slot + parity = high_diagonal + DIAGONAL_MARGIN - d`.
An anti-diagonal thus updates consecutive slots of one parity, and reads its neighbours from the other.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop, get_register_bytes
from warpmill.methods.nw.block_traceback import (
    EXTENDS_HORIZONTAL_GAP,
    EXTENDS_VERTICAL_GAP,
    FROM_ABOVE,
    FROM_DIAGONAL,
    FROM_LEFT,
    PATH_START,
)

DIAGONAL_MARGIN = 2  # Unreachable diagonals above the band.
# The fields of the state. The gap fields exist only for affine gaps, and the peak fields only in local mode, where they
# have the highest key of each diagonal and the first anti-diagonal with that key.
BEST_FIELD, VERTICAL_GAP_FIELD, HORIZONTAL_GAP_FIELD = range(3)
PEAK_KEY_FIELD = -2
PEAK_ANTIDIAGONAL_FIELD = -1
# If codes are compared, the substitution keys are those of a match, of a mismatch and of a negative code.
_MATCH_INDEX, _MISMATCH_INDEX, _AMBIGUOUS_INDEX = range(3)


@dataclass(frozen=True)
class BandSpecialization:
    """The compile-time parameters of a sweep in cells of `dtype`.

    Unless it `compares_codes`, the sum of a row code and a column code is an index into the substitution keys.
    """

    dtype: str
    compares_codes: bool
    is_affine: bool
    is_local: bool

    @property
    def lane_count(self) -> int:
        return get_register_bytes() // np.dtype(self.dtype).itemsize

    @property
    def field_count(self) -> int:
        return 1 + 2 * self.is_affine + 2 * self.is_local


class SweepInputs[ArrayT](NamedTuple):
    """The codes and the gap extension costs of a pair's symbols, with a vector of padding, and the substitution keys.

    The columns are in reverse order. All arrays have the dtype of the cells.
    """

    row_codes: ArrayT
    row_costs: ArrayT
    column_codes: ArrayT
    column_costs: ArrayT
    substitution_keys: ArrayT


class SweepSettings[IntegerT](NamedTuple):
    """The cells of a sweep, the layout of its arrays, and its `opening_cost`.

    It computes the anti-diagonals from `start` up to `stop` within a band, up to `last_row` and `last_column`. Unless
    `move_stride` is 0, the move into a cell is stored at the index `move_origin + antidiagonal * move_stride + row`.
    """

    low_diagonal: IntegerT
    high_diagonal: IntegerT
    column_count: IntegerT
    slot_count: IntegerT
    opening_cost: IntegerT
    last_row: IntegerT
    last_column: IntegerT
    start: IntegerT
    stop: IntegerT
    move_origin: IntegerT
    move_stride: IntegerT


type Sweep = Callable[[np.ndarray, np.ndarray, tuple[np.ndarray, ...], tuple[int, ...]], object]


@cache
def compile_sweep(specialization: BandSpecialization) -> Sweep:
    """Return the kernel `sweep_band(state, moves, inputs, settings)` of `specialization`, which takes plain tuples."""
    key = register_specialization(specialization, specialization)

    @compile_with_key(key)
    def sweep_band(
        state: np.ndarray, moves: np.ndarray, inputs: tuple[np.ndarray, ...], settings: tuple[int, ...]
    ) -> None:
        _emit_sweep(key, (state, moves, inputs, settings))

    return sweep_band


@trace_intrinsic
def _emit_sweep(
    specialization: BandSpecialization,
    state: Pointer,
    moves: Pointer,
    input_items: tuple[Pointer, ...],
    setting_items: tuple[Value, ...],
) -> None:
    """Update `state`, and `moves` if requested, for the fields `input_items` and `setting_items` of a sweep."""
    inputs = SweepInputs(*input_items)
    settings = SweepSettings(*setting_items)
    scores = inputs.substitution_keys.load_items(_AMBIGUOUS_INDEX + 1)
    emit_antidiagonal = partial(_emit_antidiagonal, specialization, state, inputs, settings, scores)
    stores_moves = settings.move_stride > 0
    emit_loop(settings.start, stores_moves.select_values(0, settings.stop), [], partial(emit_antidiagonal, None))
    emit_loop(settings.start, stores_moves.select_values(settings.stop, 0), [], partial(emit_antidiagonal, moves))


def _emit_antidiagonal(
    specialization: BandSpecialization,
    state: Pointer,
    inputs: SweepInputs[Pointer],
    settings: SweepSettings[Value],
    scores: list[Value],
    moves: Pointer | None,
    antidiagonal: Value,
) -> None:
    """Compute `antidiagonal` of `settings` from `inputs` in `state`, and store its moves unless `moves` is None.

    `scores` has the first substitution keys of `inputs`.
    """
    lane_count = specialization.lane_count
    first_row = (
        ((antidiagonal - settings.high_diagonal + 1) / 2).maximum(antidiagonal - settings.last_column).maximum(1)
    )
    last_row = ((antidiagonal - settings.low_diagonal) / 2).minimum(antidiagonal - 1).minimum(settings.last_row)
    cell_count = (last_row - first_row + 1).maximum(0)
    state_index = settings.high_diagonal + DIAGONAL_MARGIN - antidiagonal + 2 * first_row

    def locate_fields(index: Value) -> list[Pointer]:
        """Return the vectors of each field of `state`, from the diagonal of `index`."""
        first_field = state + (index & 1) * settings.slot_count + (index >> 1)
        field_pointers = (first_field + 2 * field * settings.slot_count for field in range(specialization.field_count))
        return [pointer.view_as_vectors(lane_count, 1) for pointer in field_pointers]

    fields = locate_fields(state_index)
    upper_fields = locate_fields(state_index - 1)
    left_fields = locate_fields(state_index + 1)
    row_index = first_row - 1
    column_index = settings.column_count - antidiagonal + first_row

    def emit_vector(vector_index: Value) -> None:
        slot = vector_index * lane_count
        row_codes, row_costs = (_load_vector(items, row_index + slot, lane_count) for items in inputs[:2])
        column_codes, column_costs = (_load_vector(items, column_index + slot, lane_count) for items in inputs[2:4])
        if specialization.compares_codes:
            keys = row_codes.is_equal(column_codes).select_values(scores[_MATCH_INDEX], scores[_MISMATCH_INDEX])
            keys = ((row_codes | column_codes) < 0).select_values(scores[_AMBIGUOUS_INDEX], keys)
        else:
            keys = inputs.substitution_keys[row_codes + column_codes]
        substitution = fields[BEST_FIELD][slot] + keys

        vertical_gap = upper_fields[BEST_FIELD][slot]
        horizontal_gap = left_fields[BEST_FIELD][slot]
        gap_flags: Value | int = 0
        if specialization.is_affine:
            vertical_gap, extends_vertical = _enter_gap(vertical_gap, upper_fields[VERTICAL_GAP_FIELD][slot], settings)
            horizontal_gap, extends_horizontal = _enter_gap(
                horizontal_gap, left_fields[HORIZONTAL_GAP_FIELD][slot], settings
            )
            gap_flags = extends_vertical * EXTENDS_VERTICAL_GAP + extends_horizontal * EXTENDS_HORIZONTAL_GAP
        vertical_gap -= row_costs
        horizontal_gap -= column_costs
        best_gap = vertical_gap.maximum(horizontal_gap)
        cell = substitution.maximum(best_gap)
        gap_source = (horizontal_gap > vertical_gap).select_values(FROM_LEFT, cell * 0 + FROM_ABOVE)
        source = (best_gap > substitution).select_values(gap_source, FROM_DIAGONAL)
        if specialization.is_local:
            source = (cell > 0).select_values(source, PATH_START)
            cell = cell.maximum(0)

        fields[BEST_FIELD][slot] = cell
        if specialization.is_affine:
            fields[VERTICAL_GAP_FIELD][slot] = vertical_gap
            fields[HORIZONTAL_GAP_FIELD][slot] = horizontal_gap
        if moves is not None:
            move_index = settings.move_origin + antidiagonal * settings.move_stride + first_row + slot
            (moves + move_index).view_as_vectors(lane_count)[0] = source + gap_flags
        elif specialization.is_local:
            peak_key = fields[PEAK_KEY_FIELD][slot]
            peak_antidiagonal = fields[PEAK_ANTIDIAGONAL_FIELD][slot]
            is_peak = cell > peak_key
            fields[PEAK_KEY_FIELD][slot] = is_peak.select_values(cell, peak_key)
            fields[PEAK_ANTIDIAGONAL_FIELD][slot] = (~is_peak).select_values(peak_antidiagonal, antidiagonal)

    # The last vector can exceed `cell_count`, so the slots after it are restored.
    following_vectors = [field[cell_count] for field in fields]
    emit_loop(0, (cell_count + lane_count - 1) / lane_count, [], emit_vector)
    for field, vector in zip(fields, following_vectors, strict=True):
        field[cell_count] = vector


def _load_vector(items: Pointer, index: Value, lane_count: int) -> Value:
    """Load `lane_count` consecutive `items` from `index`."""
    return (items + index).view_as_vectors(lane_count)[0]


def _enter_gap(cell: Value, gap: Value, settings: SweepSettings[Value]) -> tuple[Value, Value]:
    """Return the better of opening a gap after `cell` under `settings` and continuing `gap`, and 1 for the latter."""
    opened_gap = cell - settings.opening_cost
    return gap.maximum(opened_gap), (gap > opened_gap).astype("int8")
