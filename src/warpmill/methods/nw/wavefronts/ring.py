"""Compute successive wavefronts in a ring buffer.

Cell (i, j) is on diagonal j - i. For each diagonal, the wavefront of penalty s has the *offset*: the last row that a
path of penalty s reaches. With affine gaps, two more components have the paths that end in a vertical gap and in a
horizontal gap. A cell's minimum penalty never decreases along a diagonal, so these rows determine the table.

A diagonal is dropped from the end of a wavefront if s, plus a lower bound on the remaining penalty, exceeds a
threshold. The bounds are the distance to the target diagonal and that of `seeds`. Neither increases along a diagonal,
so every cell of every path within the threshold is still reached.
"""

from functools import partial
from typing import NamedTuple

import numpy as np
from llvmlite import ir

from warpmill.drivers.cpu.expressions import trace_expression
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_trailing_zeros, expand_inline
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop, get_register_bytes
from warpmill.methods.nw.wavefronts.pair import PaddedPair, count_matches
from warpmill.methods.nw.wavefronts.penalties import Penalties
from warpmill.methods.nw.wavefronts.seeds import get_seed_penalty

BEST, VERTICAL_GAP, HORIZONTAL_GAP = range(3)  # The components of a wavefront.
NOT_REACHED = -1  # In place of a penalty.
_MARGIN = 32  # Offsets on each side of a component, for the excess lanes of two vectors of any width.
_NULL_OFFSET = -16  # The offset of a diagonal without a path. It is the index of a sentinel, so it is never extended.
_OFFSET_BYTES = 4
_LANE_COUNT = get_register_bytes() // _OFFSET_BYTES
_MAX_DIAGONAL = 2**30


class Ring(NamedTuple):
    """The last `slot_count` wavefronts, a power of two, on the diagonals from `min_diagonal` to `max_diagonal`.

    `offsets` starts with a flattened (slot, component, diagonal) array. `ranges` has the first and the last diagonal of
    each slot, outside which all its offsets are null.
    """

    offsets: np.ndarray
    ranges: np.ndarray
    slot_count: int
    component_count: int
    min_diagonal: int
    max_diagonal: int


class Target(NamedTuple):
    """The last cell of the required paths, and the `threshold` on their penalty."""

    row: int
    diagonal: int
    threshold: int


def allocate_ring(penalties: Penalties, wavefront_count: int, diagonal_count: int, max_bytes: int) -> Ring:
    """Return a ring for `wavefront_count` wavefronts of `diagonal_count` diagonals, truncated to `max_bytes`."""
    slot_count = 1 << (wavefront_count - 1).bit_length()
    component_count = HORIZONTAL_GAP + 1 if penalties.gap_open else 1
    offset_count = min(slot_count * component_count * (diagonal_count + 2 * _MARGIN), max_bytes // _OFFSET_BYTES)
    offsets = np.empty(offset_count + _MARGIN, np.int32)[:offset_count]  # The last vector can exceed `offset_count`.
    return Ring(offsets, np.empty((slot_count, 2), np.int64), slot_count, component_count, 0, 0)


def view_offsets(ring: Ring) -> np.ndarray:
    """Return the offsets of `ring` as a (slot, component, diagonal) array that starts at `ring.min_diagonal`."""
    offsets = ring.offsets[: count_offsets(ring, ring.max_diagonal - ring.min_diagonal + 1)]
    return offsets.reshape(ring.slot_count, ring.component_count, -1)[:, :, _MARGIN:-_MARGIN]


@compile_kernel
def count_offsets(ring: Ring, diagonal_count: int) -> int:
    """Return the length of `ring.offsets` that `diagonal_count` diagonals require."""
    return ring.slot_count * ring.component_count * (diagonal_count + 2 * _MARGIN)


@compile_inline
def locate_component(ring: Ring, penalty: int, component: int) -> int:
    """Return the index in `ring.offsets` of diagonal 0 of `component` of the wavefront of `penalty`."""
    stride = ring.max_diagonal - ring.min_diagonal + 1 + 2 * _MARGIN
    slot = penalty & (ring.slot_count - 1)
    return (slot * ring.component_count + component) * stride + _MARGIN - ring.min_diagonal


@expand_inline
def create_empty_ring(buffers: Ring, min_diagonal: int, max_diagonal: int) -> Ring:
    """Return a ring of empty wavefronts from `min_diagonal` to `max_diagonal`, in the arrays of `buffers`."""
    ring = Ring(
        buffers.offsets, buffers.ranges, buffers.slot_count, buffers.component_count, min_diagonal, max_diagonal
    )
    clear_ring(ring)
    return ring


@compile_kernel
def clear_ring(ring: Ring) -> None:
    """Make every wavefront of `ring` empty."""
    _clear_offsets(ring.offsets, 0, count_offsets(ring, ring.max_diagonal - ring.min_diagonal + 1), 1)
    for slot in range(ring.slot_count):
        ring.ranges[slot, 0] = _MAX_DIAGONAL
        ring.ranges[slot, 1] = -_MAX_DIAGONAL


@compile_kernel
def advance_ring(
    ring: Ring,
    pair: PaddedPair,
    penalties: Penalties,
    seed_starts: np.ndarray,
    target: Target,
    start_penalty: int,
    stop_penalty: int,
) -> tuple[int, int]:
    """Add to `ring` the wavefronts of `pair` from `start_penalty` up to `stop_penalty`, or until one reaches `target`.

    Return the penalty that reached `target` or `NOT_REACHED`, and the last row of the last non-empty wavefront.
    """
    offsets = ring.offsets
    slot_mask = ring.slot_count - 1
    seed_penalty = get_seed_penalty(penalties)
    last_live_penalty = start_penalty - 1
    for penalty in range(start_penalty, stop_penalty):
        remaining_penalty = target.threshold - penalty
        max_distance = remaining_penalty // penalties.gap_extend
        low, high = _find_source_range(ring, penalties, penalty)
        low = max(low, target.diagonal - max_distance, ring.min_diagonal)
        high = min(high, target.diagonal + max_distance, ring.max_diagonal)
        slot = penalty & slot_mask
        dirty_low = min(ring.ranges[slot, 0], low) if low <= high else ring.ranges[slot, 0]
        dirty_high = max(ring.ranges[slot, 1], high + _LANE_COUNT - 1) if low <= high else ring.ranges[slot, 1]

        origin = locate_component(ring, penalty, BEST)
        _update_wavefront(ring, pair, penalties, penalty, low, high)
        _extend_wavefront(pair, offsets, origin, low, high)

        required_seed_count = len(seed_starts) - (remaining_penalty + penalties.gap_open) // seed_penalty
        min_row = seed_starts[required_seed_count - 1] + 1 if required_seed_count > 0 else 0
        while low <= high and offsets[np.uint64(origin + low)] < min_row:
            low += 1
        while low <= high and offsets[np.uint64(origin + high)] < min_row:
            high -= 1
        _set_range(ring, penalty, low, high, dirty_low, dirty_high)

        if low <= high:
            last_live_penalty = penalty
            if offsets[origin + target.diagonal] >= target.row:
                return penalty, target.row
        elif penalty - last_live_penalty >= penalties.max_step:
            break
    return NOT_REACHED, _find_last_row(ring, last_live_penalty)


@compile_inline
def _find_source_range(ring: Ring, penalties: Penalties, penalty: int) -> tuple[int, int]:
    """Return the first and the last diagonal that a step of `penalties` from `ring` reaches at `penalty`."""
    if penalty == 0:
        return 0, 0
    slot_mask = ring.slot_count - 1
    mismatch_slot = (penalty - penalties.mismatch) & slot_mask
    extend_slot = (penalty - penalties.gap_extend) & slot_mask
    open_slot = (extend_slot - penalties.gap_open) & slot_mask
    ranges = ring.ranges
    low = min(ranges[mismatch_slot, 0], ranges[extend_slot, 0] - 1, ranges[open_slot, 0] - 1)
    high = max(ranges[mismatch_slot, 1], ranges[extend_slot, 1] + 1, ranges[open_slot, 1] + 1)
    return low, high


@compile_inline
def _update_wavefront(ring: Ring, pair: PaddedPair, penalties: Penalties, penalty: int, low: int, high: int) -> None:
    """Compute the diagonals from `low` to `high` of the wavefront of `penalty`, before the extension by matches."""
    origin = locate_component(ring, penalty, BEST)
    mismatch_origin = locate_component(ring, penalty - penalties.mismatch, BEST)
    extend_origin = locate_component(ring, penalty - penalties.gap_extend, BEST)
    open_origin = locate_component(ring, penalty - penalties.gap_extend - penalties.gap_open, BEST)
    stride = locate_component(ring, penalty, VERTICAL_GAP) - origin if penalties.gap_open else 0
    _update_offsets(
        ring.offsets,
        origin,
        mismatch_origin,
        open_origin,
        extend_origin,
        stride,
        low,
        high,
        pair.row_count,
        pair.column_count,
    )
    if penalty == 0 and low <= high:
        ring.offsets[origin] = 0


@trace_expression
def _update_offsets(
    offsets: Pointer,
    origin: Value,
    mismatch_origin: Value,
    open_origin: Value,
    extend_origin: Value,
    component_stride: Value,
    low: Value,
    high: Value,
    row_count: Value,
    column_count: Value,
) -> None:
    """Apply the recurrence to whole vectors of `offsets` that cover the diagonals from `low` to `high`.

    Each origin is the index of diagonal 0 of a wavefront: the new one, and the sources of a mismatch, of an opened gap
    and of an extended gap. `component_stride` is 0 for linear gaps. Offsets are limited to the table, which has
    `row_count` rows and `column_count` columns.
    """
    vectors = (offsets + low).view_as_vectors(_LANE_COUNT, 1)
    first_row_limits = (column_count - low).astype("int32") - low.astype("int32").create_lane_indices(_LANE_COUNT)

    def restore_nulls(rows: Value) -> Value:
        return (rows < 0).select_values(_NULL_OFFSET, rows)

    def update_vector(is_affine: bool, vector_index: Value) -> None:
        index = vector_index * _LANE_COUNT
        vertical_rows = vectors[open_origin + index + 1]
        horizontal_rows = vectors[open_origin + index - 1]
        if is_affine:
            vertical_index = index + component_stride * VERTICAL_GAP
            horizontal_index = index + component_stride * HORIZONTAL_GAP
            vertical_rows = vertical_rows.maximum(vectors[extend_origin + vertical_index + 1])
            horizontal_rows = horizontal_rows.maximum(vectors[extend_origin + horizontal_index - 1])
            vectors[origin + vertical_index] = restore_nulls(vertical_rows + 1)
            vectors[origin + horizontal_index] = horizontal_rows
        rows = (vectors[mismatch_origin + index].maximum(vertical_rows) + 1).maximum(horizontal_rows)
        vectors[origin + index] = restore_nulls(rows.minimum(first_row_limits - index).minimum(row_count))

    vector_count = (high - low + _LANE_COUNT) / _LANE_COUNT
    is_affine = component_stride > 0
    emit_loop(0, is_affine.select_values(vector_count, 0), [], partial(update_vector, True))
    emit_loop(0, is_affine.select_values(0, vector_count), [], partial(update_vector, False))


@compile_inline
def _extend_wavefront(pair: PaddedPair, offsets: np.ndarray, origin: int, low: int, high: int) -> None:
    """Advance the `offsets` of the diagonals from `low` to `high`, relative to `origin`, over the matches of `pair`."""
    for first_diagonal in range(low, high + 1, _LANE_COUNT):
        lane_bits = _extend_vector(offsets, origin, first_diagonal, pair.rows, pair.columns)
        while lane_bits:
            diagonal = first_diagonal + count_trailing_zeros(lane_bits)
            lane_bits &= lane_bits - 1
            row = np.int64(offsets[origin + diagonal])
            offsets[origin + diagonal] = row + count_matches(pair, row, row + diagonal)


@trace_expression
def _extend_vector(offsets: Pointer, origin: Value, first_diagonal: Value, rows: Pointer, columns: Pointer) -> Value:
    """Advance the vector of `offsets` from `origin + first_diagonal` by up to 3 matches of `rows` and `columns`.

    Return a bit for each lane with more matches. Scalar loads are faster here than a gather instruction.
    """
    lanes = offsets + origin + first_diagonal
    vector = lanes.view_as_vectors(_LANE_COUNT)
    extended_rows = vector[0]
    mismatch_words = extended_rows.llvm_value
    for lane, row in enumerate(lanes.load_items(_LANE_COUNT)):
        word = (rows + row).view("int32")[0] ^ (columns + first_diagonal + lane + row).view("int32")[0]
        mismatch_words = row.builder.insert_element(mismatch_words, word.llvm_value, ir.IntType(32)(lane))
    mismatch_bits = Value(offsets.builder, mismatch_words)
    for ignored_bit_count in (24, 16, 8):  # The first symbol of a word is its lowest byte.
        extended_rows += (mismatch_bits << ignored_bit_count).is_equal(0)
    vector[0] = extended_rows
    return mismatch_bits.is_equal(0).pack_mask_bits()


@compile_inline
def _set_range(ring: Ring, penalty: int, low: int, high: int, dirty_low: int, dirty_high: int) -> None:
    """Limit the wavefront of `penalty` to `low` to `high`, and clear the rest of `dirty_low` to `dirty_high`."""
    slot = penalty & (ring.slot_count - 1)
    is_empty = low > high
    ring.ranges[slot, 0] = _MAX_DIAGONAL if is_empty else low
    ring.ranges[slot, 1] = -_MAX_DIAGONAL if is_empty else high
    if is_empty:
        low = dirty_low
        high = dirty_low - 1
    for component in range(ring.component_count):
        origin = locate_component(ring, penalty, component)
        _clear_offsets(ring.offsets, origin + low - 1, low - dirty_low, -1)
        _clear_offsets(ring.offsets, origin + high + 1, dirty_high - high, 1)


@trace_expression
def _clear_offsets(offsets: Pointer, first_index: Value, offset_count: Value, direction: Value) -> None:
    """Clear whole vectors that cover `offset_count` of `offsets` from `first_index`, in `direction` 1 or -1."""
    first_vector = offsets + first_index + direction.minimum(0) * (_LANE_COUNT - 1)
    vectors = first_vector.view_as_vectors(_LANE_COUNT, direction * _LANE_COUNT)

    def clear_vector(vector_index: Value) -> None:
        vectors[vector_index] = _NULL_OFFSET

    emit_loop(0, (offset_count + _LANE_COUNT - 1) / _LANE_COUNT, [], clear_vector)


@compile_inline
def _find_last_row(ring: Ring, penalty: int) -> int:
    """Return the maximum offset of the wavefront of `penalty` in `ring`, or 0 if it is empty."""
    origin = locate_component(ring, penalty, BEST)
    slot = penalty & (ring.slot_count - 1)
    last_row = 0
    for diagonal in range(ring.ranges[slot, 0], ring.ranges[slot, 1] + 1):
        last_row = max(last_row, ring.offsets[origin + diagonal])
    return last_row
