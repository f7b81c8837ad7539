"""The CPU's many-pairs driver: one pair per lane, with one row record at a time against a group of column records."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill.drivers.batch import ColumnGroups, RowLayout
from warpmill.drivers.cpu import differences, strip, wide_sums
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.drivers.cpu.scalars import compile_inline, expand_inline
from warpmill.drivers.cpu.strip import BAND_HIGH, BAND_LOW, COLUMN_LENGTH, COLUMN_ORIGIN, LANE_FIELD_COUNT
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization
from warpmill.drivers.cpu.vectors import allocate_aligned

_RING_MARGIN_STEPS = 3  # Covers the partial steps at both ends of a band, and the step that has the corner.

# The lowest and highest diagonal of the union of the lanes' bands, then of their intersection, in padded columns.
type _GroupBand = tuple[int, int, int, int]


class _Constants(NamedTuple):
    """The compile-time constants of a `Sweep`, in a form that Numba can type. Sizes are in elements."""

    lane_count: int
    step_row_count: int
    strip_column_count: int
    is_banded: bool
    tracks_last_column: bool
    row_step_size: int
    column_size: int
    boundary_row_size: int
    strip_state_size: int


class _Table(NamedTuple):
    """One row record against one group, with the scratch arrays that `strip` describes."""

    settings: np.ndarray
    rows: np.ndarray
    row_start: int
    n: np.int64
    columns: np.ndarray
    column_count: int
    lane_table: np.ndarray
    state: np.ndarray
    boundaries: np.ndarray  # A ring buffer of `ring_mask + 1` steps.
    ring_mask: int
    diagonal_terms: np.ndarray


def compute_groups(
    sweep: Sweep,
    settings: np.ndarray,
    rows: RowLayout,
    groups: ColumnGroups,
    first_ranks: np.ndarray,
    symbol_counts: np.ndarray,
    matrix: np.ndarray,
    *,
    mirror: bool,
    band_height: int,
    row_block_steps: int,
) -> None:
    """Compute each group k of `groups` against the `rows` from rank `first_ranks[k]` on, into `matrix`.

    `symbol_counts` has the shape (group, lane), and contains the length of each column record in its row encoding.
    `band_height` is an upper bound on the rows of one column, and `row_block_steps` is the field of `DriverTuning`.
    """
    recurrence = sweep.recurrence
    expanded_columns = recurrence.expand_columns(groups.values[groups.offsets[0] : groups.offsets[-1]])
    columns = allocate_aligned(expanded_columns.size, expanded_columns.dtype)
    columns[:] = expanded_columns.ravel()

    max_row_length = int(rows.lengths[0])
    strip_height = min(max_row_length, band_height + sweep.strip_column_count)
    ring_steps = 1 << (strip_height // sweep.step_row_count + _RING_MARGIN_STEPS).bit_length()
    max_group_width = int(groups.offsets[1] - groups.offsets[0])
    strip_state_count = 1
    if not recurrence.is_banded:
        ring_steps = min(ring_steps, row_block_steps)
        # Every strip keeps its state between row blocks.
        if recurrence.has_wide_terms or max_row_length > ring_steps * sweep.step_row_count:
            strip_state_count += max_group_width // sweep.strip_column_count
    boundary_size = ring_steps * sweep.step_row_count * recurrence.field_count * sweep.lane_count
    state_size = strip_state_count * strip.count_state_elements(sweep, sweep.strip_column_count)

    scratch = (
        np.array([differences.INITIAL_SLACK]),
        np.zeros((LANE_FIELD_COUNT, sweep.lane_count), np.int32),
        allocate_aligned(state_size, recurrence.dtype),
        allocate_aligned(boundary_size, recurrence.dtype),
        strip.allocate_diagonal_terms(sweep, max_row_length + max_group_width + 2 * sweep.step_row_count),
        np.empty(sweep.lane_count, matrix.dtype),
    )
    group_arrays = (columns, groups.offsets, groups.lengths, groups.order, first_ranks, symbol_counts)
    output = (matrix.ravel("K"), np.array(matrix.strides) // matrix.itemsize, mirror)
    _compile_kernel(sweep)(settings, tuple(rows), group_arrays, scratch, output)


@cache
def _compile_kernel(sweep: Sweep) -> Callable[..., None]:
    """Return the kernel of `sweep`. Numba treats its closure variables as constants."""
    recurrence = sweep.recurrence
    key = register_specialization(sweep, recurrence)
    lane_count = sweep.lane_count
    is_banded = recurrence.is_banded
    register_column_count = recurrence.register_column_count
    symbols_per_column = recurrence.symbols_per_column
    has_adaptive_band = recurrence.has_adaptive_band
    has_wide_terms = recurrence.has_wide_terms
    has_diagonal_terms = recurrence.has_diagonal_terms
    constants = _Constants(
        lane_count=lane_count,
        step_row_count=sweep.step_row_count,
        strip_column_count=sweep.strip_column_count,
        is_banded=is_banded,
        tracks_last_column=recurrence.tracks_last_column,
        row_step_size=sweep.step_row_count * recurrence.row_feature_count,
        column_size=lane_count * recurrence.column_feature_count,
        boundary_row_size=lane_count * recurrence.field_count,
        strip_state_size=strip.count_state_elements(sweep, sweep.strip_column_count),
    )

    @compile_with_key(key)
    def compute_many_pairs(
        settings: np.ndarray, row_arrays: tuple, group_arrays: tuple, scratch: tuple, output: tuple
    ) -> None:
        rows, row_starts, row_lengths, row_order = row_arrays
        all_columns, offsets, column_lengths, column_order, first_ranks, symbol_counts = group_arrays
        slack, lane_table, state, boundaries, diagonal_terms, results = scratch
        _, strides, mirror = output
        ring_mask = len(boundaries) // (constants.step_row_count * constants.boundary_row_size) - 1
        for group in range(len(first_ranks)):
            columns = all_columns[(offsets[group] - offsets[0]) * constants.column_size :]
            column_count = offsets[group + 1] - offsets[group]
            is_contiguous = strides[1] == 1 and not mirror
            for lane in range(lane_count):
                lane_table[COLUMN_LENGTH, lane] = column_lengths[group, lane]
                lane_table[COLUMN_ORIGIN, lane] = column_lengths[group, lane] - column_count
                is_contiguous &= column_order[group, lane] == column_order[group, 0] + lane
            first_rank = max(first_ranks[group], 0)
            for rank in range(first_rank, len(row_starts)):
                n = np.int64(row_lengths[rank])
                table = _Table(
                    settings,
                    rows,
                    row_starts[rank],
                    n,
                    columns,
                    column_count,
                    lane_table,
                    state,
                    boundaries,
                    ring_mask,
                    diagonal_terms,
                )
                if has_wide_terms:
                    records = (rows, row_starts[rank], n, columns, column_count)
                    block_row_count = len(boundaries) // constants.boundary_row_size
                    buffers = (lane_table, boundaries, state, results)
                    wide_sums.compute_table(key, (settings, *records, *buffers, block_row_count))
                elif register_column_count:
                    is_adaptive = has_adaptive_band and column_count > register_column_count
                    padded_length = symbols_per_column * column_count
                    _compute_difference_table(
                        key, constants, table, is_adaptive, slack, symbol_counts[group], padded_length, results
                    )
                else:
                    band = (-n, column_count, -n, column_count)
                    if is_banded:
                        band = _set_lane_bands(settings, lane_table, n, column_count)
                    if has_diagonal_terms and (rank == first_rank or n != row_lengths[rank - 1]):
                        terms = _locate_diagonal_terms(constants, table, band)
                        stop_diagonal = band[1] + constants.step_row_count
                        strip.initialize_diagonal_terms(key, (settings, lane_table, n, terms, stop_diagonal))
                    _compute_table(key, constants, table, band, results)
                output_row = np.int64(row_order[rank])
                _store_results(constants, results, output, output_row, column_order[group], is_contiguous)

    return compute_many_pairs


@expand_inline
def _compute_difference_table(
    key: str,
    constants: _Constants,
    table: _Table,
    is_adaptive: bool,
    slack: np.ndarray,
    symbol_counts: np.ndarray,
    padded_length: int,
    results: np.ndarray,
) -> None:
    """Compute `table` for a difference recurrence. If `is_adaptive`, widen the band until `results` are exact."""
    block_row_count = len(table.boundaries) // constants.boundary_row_size
    records = (table.rows, table.row_start, table.n, table.columns, table.column_count)
    scratch = (table.lane_table, table.boundaries, table.state, results)
    while True:
        if is_adaptive:
            band = differences.compute_trial_band(slack, table.n, symbol_counts, padded_length)
        else:
            band = (-table.n, padded_length)
        differences.compute_table(key, (table.settings, *records, *scratch, band, block_row_count))
        if not is_adaptive or differences.update_slack(slack, table.n, symbol_counts, results):
            break


@compile_inline
def _set_lane_bands(settings: np.ndarray, lane_table: np.ndarray, n: int, column_count: int) -> _GroupBand:
    """Store the band of each lane in `lane_table`, and return the union and the intersection of the bands."""
    union_low = column_count
    union_high = -n
    intersection_low = -n
    intersection_high = column_count
    for lane in range(lane_table.shape[1]):
        low, high = strip.compute_band(settings, n, lane_table[COLUMN_LENGTH, lane])
        lane_table[BAND_LOW, lane] = low
        lane_table[BAND_HIGH, lane] = high
        padded_low = low - lane_table[COLUMN_ORIGIN, lane]
        padded_high = high - lane_table[COLUMN_ORIGIN, lane]
        union_low = min(union_low, padded_low)
        union_high = max(union_high, padded_high)
        intersection_low = max(intersection_low, padded_low)
        intersection_high = min(intersection_high, padded_high)
    return union_low, union_high, intersection_low, intersection_high


@expand_inline
def _compute_table(key: str, constants: _Constants, table: _Table, band: _GroupBand, results: np.ndarray) -> None:
    """Compute `table` in row blocks that fit the boundary ring, and store each lane's result in `results`.

    A banded table is one block, because a strip uses only the part of the ring that is inside the band.
    """
    step_count = (int(table.n) + constants.step_row_count - 1) // constants.step_row_count
    block_steps = step_count + 1 if constants.is_banded else table.ring_mask + 1
    strip_count = (table.column_count - 1) // constants.strip_column_count + 1
    strip_width = (table.column_count - 1) // strip_count + 1
    state_stride = constants.strip_state_size if step_count > block_steps else 0
    strip.reset_accumulator(key, (table.settings, table.state))
    for block_start in range(0, max(step_count, 1), block_steps):
        block_stop = min(block_start + block_steps, step_count)
        is_last_block = block_stop == step_count
        _compute_row_block(
            key, constants, table, band, block_start, block_stop, is_last_block, strip_width, state_stride
        )
    strip.finalize_results(key, (table.settings, table.state, 0, table.lane_table, table.n, results))


@expand_inline
def _compute_row_block(
    key: str,
    constants: _Constants,
    table: _Table,
    band: _GroupBand,
    block_start: int,
    block_stop: int,
    is_last_block: bool,
    strip_width: int,
    state_stride: int,
) -> None:
    """Compute the steps `block_start:block_stop` of every strip of `table`, with states `state_stride` apart."""
    previous_first_step = block_start
    previous_stop_step = block_start
    state_offset = 0
    terms = _locate_diagonal_terms(constants, table, band)
    for first_column in range(0, table.column_count, strip_width):
        column_count = min(strip_width, table.column_count - first_column)
        state = table.state[state_offset:]
        columns = table.columns[first_column * constants.column_size :]
        strip_arguments = (table.settings, state, columns, table.lane_table, first_column)
        if state_offset:  # The accumulator of the table is in the state of the first strip.
            _copy_accumulator(constants, table.state, state)
        if block_start == 0:
            strip.initialize_columns(key, (*strip_arguments, column_count))

        first_step = block_start
        stop_step = block_stop
        if constants.is_banded:
            first_step, stop_step = _compute_step_range(constants, table.n, band, first_column, column_count)
            if previous_first_step < first_step <= previous_stop_step:
                _load_corner(constants, table, state, first_step)
        for step in range(first_step, stop_step):
            i = step * constants.step_row_count
            step_location = _locate_step(constants, table, step)
            if step >= previous_stop_step:
                strip.initialize_boundaries(key, (table.settings, step_location))
            column_bounds = _compute_column_bounds(constants, table.n, band, i, first_column, column_count)
            strip.advance_step(key, (*strip_arguments, i, (0, table.n), column_bounds, step_location, terms))

        if is_last_block:
            strip.accumulate_last_row(key, (*strip_arguments, column_count))
        if state_offset:
            _copy_accumulator(constants, state, table.state)
        previous_first_step = first_step
        previous_stop_step = stop_step
        state_offset += state_stride
    if constants.tracks_last_column:
        _accumulate_last_column(key, constants, table, block_start, previous_stop_step)


@expand_inline
def _accumulate_last_column(key: str, constants: _Constants, table: _Table, first_step: int, stop_step: int) -> None:
    """Combine the accumulator of `table` with the last-column terms of the steps `first_step:stop_step`."""
    for step in range(first_step, stop_step):
        i = step * constants.step_row_count
        step_location = _locate_step(constants, table, step)
        strip.accumulate_last_column(key, (table.settings, table.state, table.lane_table, i, table.n, step_location))


@compile_inline
def _locate_step(constants: _Constants, table: _Table, step: int) -> tuple[np.ndarray, int, np.ndarray, int, int]:
    """Return the `strip.StepLocation` of `step`."""
    row_offset = table.row_start + step * constants.row_step_size
    boundary_offset = (step & table.ring_mask) * constants.step_row_count * constants.boundary_row_size
    return table.rows, row_offset, table.boundaries, boundary_offset, constants.lane_count


@compile_inline
def _locate_diagonal_terms(constants: _Constants, table: _Table, band: _GroupBand) -> tuple[np.ndarray, int]:
    """Return the `diagonal_terms` of `strip` for `table`. They start with the lowest diagonal of a step in `band`."""
    return table.diagonal_terms, constants.step_row_count - band[0]


@compile_inline
def _compute_step_range(
    constants: _Constants, n: int, band: _GroupBand, first_column: int, column_count: int
) -> tuple[int, int]:
    """Return the start and stop step in which `band` intersects `column_count` columns from `first_column`."""
    union_low, union_high, _, _ = band
    first_row = max(0, first_column - union_high)
    stop_row = min(n, first_column + column_count - union_low)
    return first_row // constants.step_row_count, (stop_row + constants.step_row_count - 1) // constants.step_row_count


@compile_inline
def _compute_column_bounds(
    constants: _Constants, n: int, band: _GroupBand, first_row: int, first_column: int, column_count: int
) -> tuple[int, int, int, int]:
    """Return the `column_bounds` of `strip.advance_step` for the step that starts at `first_row`."""
    stop_row = first_row + constants.step_row_count
    start = 0
    unmasked_start = 0
    unmasked_stop = column_count
    stop = column_count
    if constants.is_banded:
        union_low, union_high, intersection_low, intersection_high = band
        start = max(0, first_row + union_low - first_column)
        stop = min(column_count, stop_row + union_high - first_column)
        unmasked_start = min(max(start, stop_row - 1 + intersection_low - first_column), stop)
        unmasked_stop = min(max(unmasked_start, first_row + intersection_high + 1 - first_column), stop)
    if stop_row > n:  # The rows past the end of the record must be masked in every column.
        unmasked_stop = unmasked_start
    return start, unmasked_start, unmasked_stop, stop


@compile_inline
def _load_corner(constants: _Constants, table: _Table, state: np.ndarray, first_step: int) -> None:
    """Set the corner in `state` to the boundary that the previous strip stored for the row above `first_step`."""
    ring_row = (((first_step - 1) & table.ring_mask) + 1) * constants.step_row_count - 1
    for lane in range(constants.lane_count):
        state[constants.lane_count + lane] = table.boundaries[ring_row * constants.boundary_row_size + lane]


@expand_inline
def _copy_accumulator(constants: _Constants, source_state: np.ndarray, target_state: np.ndarray) -> None:
    for lane in range(constants.lane_count):
        target_state[lane] = source_state[lane]


@expand_inline
def _store_results(
    constants: _Constants, results: np.ndarray, output: tuple, row: int, column_order: np.ndarray, is_contiguous: bool
) -> None:
    """Store `results` in the matrix, at `row` and the columns `column_order`.

    `is_contiguous` states that those elements are adjacent in memory and are not mirrored.
    """
    flat_matrix, strides, mirror = output
    if is_contiguous:
        target = flat_matrix[row * strides[0] + column_order[0] :]
        for lane in range(constants.lane_count):
            target[lane] = results[lane]
    else:
        for lane in range(constants.lane_count):
            column = column_order[lane]
            if column >= 0:
                # An unsigned index avoids Numba's check for negative indices.
                flat_matrix[np.uint64(row * strides[0] + column * strides[1])] = results[lane]
                if mirror:
                    flat_matrix[np.uint64(row * strides[1] + column * strides[0])] = results[lane]
