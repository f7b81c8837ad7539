"""The traced operations on a strip that both CPU drivers use. They share these arguments:

- `state` contains vectors: the accumulator, then `field_count` for the column before the strip, then `field_count` for
  each column of the strip.
- `columns` contains the feature vectors of the columns of the strip.
- `lane_table` contains one int32 vector for each of the fields below.
- `first_column` is the index of the first column of the strip, counted from the start of the padding.
- `diagonal_terms` has a vector for each diagonal of padded columns, if the recurrence has such terms. It is an array
  and the index in it of diagonal 0, which can be outside the array.
"""

from functools import partial

import numpy as np
from numba.extending import register_jitable

from warpmill.drivers.base import PARAMETERS_OFFSET
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.drivers.cpu.scalars import INLINE_OPTIONS
from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop

# The fields of the lane table.
COLUMN_ORIGIN = 0  # The index j of the lane's first column, which is negative in the padding.
COLUMN_LENGTH = 1  # The length m of the lane's column record.
ROW_LAG = 2  # The number of rows by which the lane trails lane 0.
BAND_LOW = 3  # The lowest `column - row` in the lane's band.
BAND_HIGH = 4  # The highest `column - row` in the lane's band.
LANE_FIELD_COUNT = 5

# The arrays of a step: (rows, row_offset, boundaries, boundary_offset, stride). Field f of the boundary of row k is
# the vector at `boundary_offset + (k * field_count + f) * stride`. With skewed lanes the row features are vectors in
# the same layout, and otherwise they are contiguous scalars.
type StepLocation = tuple[Pointer, Value, Pointer, Value, Value]


def count_state_elements(sweep: Sweep, column_count: int) -> int:
    """Return the length of `state` for a strip of `column_count` columns."""
    return (1 + (column_count + 1) * sweep.recurrence.field_count) * sweep.lane_count


def allocate_diagonal_terms(sweep: Sweep, diagonal_count: int) -> np.ndarray:
    """Return the array of `diagonal_terms` for `diagonal_count` diagonals, which is empty if `sweep` has no terms."""
    recurrence = sweep.recurrence
    return allocate_aligned(recurrence.has_diagonal_terms * diagonal_count * sweep.lane_count, recurrence.dtype)


def view_column_states(sweep: Sweep, state: np.ndarray) -> np.ndarray:
    """Return the part of `state` that belongs to the columns of the strip, in the shape (column, field, lane)."""
    return state[count_state_elements(sweep, 0) :].reshape(-1, sweep.recurrence.field_count, sweep.lane_count)


@register_jitable(**INLINE_OPTIONS)  # `compute_band` is also called from Python.
def compute_band(settings: np.ndarray, n: int, m: int) -> tuple[int, int]:
    """Return the lowest and the highest `column - row` in the band of a table of `n` rows and `m` columns."""
    radius = (settings[0] * max(n, m) + settings[1]) // settings[2]
    return -min(radius + max(0, n - m), n), min(radius + max(0, m - n), m)


@trace_intrinsic
def reset_accumulator(sweep: Sweep, settings: Pointer, state: Pointer) -> None:
    """Set the accumulator in `state` to the identity value of the recurrence of `sweep`."""
    state.view_as_vectors(sweep.lane_count)[0] = sweep.recurrence.get_identity_value(settings + PARAMETERS_OFFSET)


@trace_intrinsic
def initialize_columns(
    sweep: Sweep,
    settings: Pointer,
    state: Pointer,
    columns: Pointer,
    lane_table: Pointer,
    first_column: Value,
    column_count: Value,
) -> None:
    """Store the corner and the top boundaries of `column_count` columns from `first_column` in `state`."""
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET
    j = lane_table.view_as_vectors(sweep.lane_count)[COLUMN_ORIGIN] + first_column
    corner = recurrence.compute_corner(parameters, _locate_column_features(sweep, columns, 0), j)
    _locate_column_state(sweep, state, -1)[0] = corner

    def initialize_column(k: Value) -> None:
        column_state = _locate_column_state(sweep, state, k)
        features = _locate_column_features(sweep, columns, k)
        column_state.store_items(recurrence.compute_top_boundary(parameters, features, j + k))

    emit_loop(0, column_count, [], initialize_column)


@trace_intrinsic
def initialize_boundaries(sweep: Sweep, settings: Pointer, step: StepLocation) -> None:
    """Set the boundaries of `step` to the left boundaries of the table."""
    for row_features, boundary in _locate_step_rows(sweep, step):
        boundary.store_items(sweep.recurrence.compute_left_boundary(settings + PARAMETERS_OFFSET, row_features))


@trace_intrinsic
def initialize_diagonal_terms(
    sweep: Sweep,
    settings: Pointer,
    lane_table: Pointer,
    n: Value,
    diagonal_terms: tuple[Pointer, Value],
    stop_diagonal: Value,
) -> None:
    """Fill `diagonal_terms` from its first vector up to `stop_diagonal`, for a table of `n` rows."""
    lane_table = lane_table.view_as_vectors(sweep.lane_count)
    lane_diagonal = lane_table[COLUMN_ORIGIN] + lane_table[ROW_LAG]
    m = lane_table[COLUMN_LENGTH]
    terms, origin = diagonal_terms

    def initialize_term(diagonal: Value) -> None:
        term = sweep.recurrence.compute_diagonal_term(settings + PARAMETERS_OFFSET, lane_diagonal + diagonal, n, m)
        terms.view_as_vectors(sweep.lane_count)[origin + diagonal] = term

    if sweep.recurrence.has_diagonal_terms:
        emit_loop(0 - origin, stop_diagonal, [], initialize_term)


@trace_intrinsic
def advance_step(
    sweep: Sweep,
    settings: Pointer,
    state: Pointer,
    columns: Pointer,
    lane_table: Pointer,
    first_column: Value,
    first_row: Value,
    active_rows: tuple[Value, Value],
    column_bounds: tuple[Value, Value, Value, Value],
    step: StepLocation,
    diagonal_terms: tuple[Pointer, Value],
) -> None:
    """Compute the cells of `step`, which starts at `first_row`, and replace its boundaries with the outgoing ones.

    `column_bounds` delimits three consecutive ranges of the strip's columns. In the first and the last, cells are
    masked by the band and by the range `active_rows`. In the second, every cell of every lane must be inside both.
    """
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET
    step_rows = _locate_step_rows(sweep, step)
    lane_table = lane_table.view_as_vectors(sweep.lane_count)
    state_vectors = state.view_as_vectors(sweep.lane_count)
    rows = [recurrence.load_row(parameters, row_features) for row_features, _ in step_rows]
    incoming_boundaries = [boundary.load_items(recurrence.field_count) for _, boundary in step_rows]
    lane_row = first_row.astype("int32")
    if sweep.is_skewed:
        lane_row -= lane_table[ROW_LAG]
    active_start, active_stop = active_rows
    is_active = [(lane_row + i >= active_start) & (lane_row + i < active_stop) for i in range(sweep.step_row_count)]
    band_offset = lane_table[COLUMN_ORIGIN] + first_column - lane_row - lane_table[BAND_LOW]
    band_span = lane_table[BAND_HIGH] - lane_table[BAND_LOW]
    identity = recurrence.get_identity_value(parameters)
    terms, origin = diagonal_terms
    step_terms = terms.view_as_vectors(sweep.lane_count) + (origin + first_column - first_row)

    def compute_column(
        is_masked: bool, k: Value, accumulator: Value, diagonal: Value, boundaries: list[list[Value]]
    ) -> list[object]:
        column_state = _locate_column_state(sweep, state, k)
        up = column_state.load_items(recurrence.field_count)
        next_diagonal = up[0]
        next_boundaries = []
        for i, left in enumerate(boundaries):
            features = _locate_column_features(sweep, columns, k)
            row = rows[i]
            if recurrence.has_diagonal_terms:
                row = recurrence.bind_diagonal_term(row, step_terms[k - i])
            down, right = recurrence.compute_cell(row, features, diagonal, up, left)
            if is_masked and recurrence.is_banded:
                is_in_band = (band_offset + k - i >= 0) & (band_offset + k - i <= band_span)
                down = [is_in_band.select_values(value, identity) for value in down]
                right = [is_in_band.select_values(value, identity) for value in right]
            if is_masked:
                down = _select_fields(is_active[i], down, up)
            if recurrence.tracks_all_cells:
                accumulator = recurrence.combine_results(accumulator, down[0])
            up = down
            diagonal = left[0]
            next_boundaries.append(right)
        column_state.store_items(up)
        return [accumulator, next_diagonal, next_boundaries]

    start, unmasked_start, unmasked_stop, stop = column_bounds
    loop_variables = [state_vectors[0], _locate_column_state(sweep, state, start - 1)[0], incoming_boundaries]
    if recurrence.is_banded:  # Without a band, the first range is always empty.
        loop_variables = emit_loop(start, unmasked_start, loop_variables, partial(compute_column, True))
    loop_variables = emit_loop(unmasked_start, unmasked_stop, loop_variables, partial(compute_column, False))
    state_vectors[0], _, outgoing_boundaries = emit_loop(
        unmasked_stop, stop, loop_variables, partial(compute_column, True)
    )

    # The incoming boundary of the last row is the diagonal input of the next step.
    corner_state = _locate_column_state(sweep, state, -1)
    next_corner = incoming_boundaries[-1][0]
    if sweep.is_skewed:
        next_corner = is_active[0].select_values(next_corner, corner_state[0])
    corner_state[0] = next_corner
    for i, (_, boundary) in enumerate(step_rows):
        if sweep.is_skewed:
            boundary.store_items(_select_fields(is_active[i], outgoing_boundaries[i], incoming_boundaries[i]))
        else:
            boundary.store_items(outgoing_boundaries[i])


@trace_intrinsic
def accumulate_last_row(
    sweep: Sweep,
    settings: Pointer,
    state: Pointer,
    columns: Pointer,
    lane_table: Pointer,
    first_column: Value,
    column_count: Value,
) -> None:
    """Combine the accumulator in `state` with the last-row terms of `column_count` columns, after the last step."""
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET
    lane_table = lane_table.view_as_vectors(sweep.lane_count)
    state_vectors = state.view_as_vectors(sweep.lane_count)
    j = lane_table[COLUMN_ORIGIN] + first_column
    m = lane_table[COLUMN_LENGTH]

    def accumulate_column(k: Value, accumulator: Value) -> list[Value]:
        down = _locate_column_state(sweep, state, k).load_items(recurrence.field_count)
        features = _locate_column_features(sweep, columns, k)
        term = recurrence.compute_last_row_term(parameters, features, j + k, m, down)
        return [recurrence.combine_results(accumulator, term)]

    (state_vectors[0],) = emit_loop(0, column_count, [state_vectors[0]], accumulate_column)


@trace_intrinsic
def accumulate_last_column(
    sweep: Sweep, settings: Pointer, state: Pointer, lane_table: Pointer, first_row: Value, n: Value, step: StepLocation
) -> None:
    """Combine the accumulator with the last-column terms of `step`, whose boundaries must be the last strip's."""
    recurrence = sweep.recurrence
    state_vectors = state.view_as_vectors(sweep.lane_count)
    lane_row = first_row.astype("int32") - lane_table.view_as_vectors(sweep.lane_count)[ROW_LAG]
    for i, (row_features, boundary) in enumerate(_locate_step_rows(sweep, step)):
        accumulator = state_vectors[0]
        right = boundary.load_items(recurrence.field_count)
        term = recurrence.compute_last_column_term(settings + PARAMETERS_OFFSET, row_features, right)
        updated_accumulator = recurrence.combine_results(accumulator, term)
        is_in_table = (lane_row + i >= 0) & (lane_row + i < n)
        state_vectors[0] = is_in_table.select_values(updated_accumulator, accumulator)


@trace_intrinsic
def finalize_results(
    sweep: Sweep,
    settings: Pointer,
    accumulators: Pointer,
    accumulator_count: Value,
    lane_table: Pointer,
    n: Value,
    results: Pointer,
) -> None:
    """Store the result of each lane in `results`.

    With skewed lanes, every lane receives the reduction of `accumulator_count` scalar `accumulators`.
    """
    recurrence = sweep.recurrence
    parameters = settings + PARAMETERS_OFFSET

    def combine_element(k: Value, partial_result: Value) -> list[Value]:
        return [recurrence.combine_results(partial_result, accumulators[k])]

    if sweep.is_skewed:
        (accumulator,) = emit_loop(0, accumulator_count, [recurrence.get_identity_value(parameters)], combine_element)
    else:
        accumulator = accumulators.view_as_vectors(sweep.lane_count)[0]
    m = lane_table.view_as_vectors(sweep.lane_count)[COLUMN_LENGTH]
    results.view_as_vectors(sweep.lane_count)[0] = recurrence.finalize_result(parameters, accumulator, n, m)


def _locate_column_state(sweep: Sweep, state: Pointer, k: Value | int) -> Pointer:
    """Return the state of column `k` of the strip. Column -1 stores the corner."""
    return state.view_as_vectors(sweep.lane_count) + (1 + (k + 1) * sweep.recurrence.field_count)


def _locate_column_features(sweep: Sweep, columns: Pointer, k: Value | int) -> Pointer:
    return columns.view_as_vectors(sweep.lane_count) + k * sweep.recurrence.column_feature_count


def _locate_step_rows(sweep: Sweep, step: StepLocation) -> list[tuple[Pointer, Pointer]]:
    """Return the features and the boundary of each row of `step`."""
    rows, row_offset, boundaries, boundary_offset, stride = step
    rows += row_offset
    if sweep.is_skewed:
        rows = rows.view_as_vectors(sweep.lane_count, stride)
    boundaries = (boundaries + boundary_offset).view_as_vectors(sweep.lane_count, stride)
    return [
        (rows + i * sweep.recurrence.row_feature_count, boundaries + i * sweep.recurrence.field_count)
        for i in range(sweep.step_row_count)
    ]


def _select_fields(condition: Value, if_true: list[Value], if_false: list[Value]) -> list[Value]:
    return [condition.select_values(*operands) for operands in zip(if_true, if_false, strict=True)]
