"""Trace the optimal global path of a similar pair through its wavefronts, with the tie rule of `block_traceback`.

That rule prefers a substitution, then a vertical gap, then a horizontal gap, and closes a gap as soon as possible. Each
choice tests whether a predecessor of the current cell has a given penalty s. It cannot have a lower one, so the test is
whether the wavefront of s reaches its row. If so, the predecessor is on an optimal path, and was therefore not dropped.

A forward pass stores the ring at regular penalties. From each of these checkpoints, last first, the traceback
recomputes only the diagonals that can still reach its current cell.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel
from warpmill.methods.nw.alignment_path import (
    CIGAR_DELETION,
    CIGAR_INSERTION,
    CIGAR_MATCH,
    AlignmentPath,
    EndCell,
    build_path,
)
from warpmill.methods.nw.wavefronts.pair import PaddedPair
from warpmill.methods.nw.wavefronts.penalties import Penalties
from warpmill.methods.nw.wavefronts.ring import (
    BEST,
    HORIZONTAL_GAP,
    NOT_REACHED,
    VERTICAL_GAP,
    Ring,
    Target,
    advance_ring,
    allocate_ring,
    clear_ring,
    count_offsets,
    locate_component,
    view_offsets,
)
from warpmill.methods.nw.wavefronts.search import (
    NO_LIMIT,
    Budget,
    Workspace,
    allocate_workspace,
    find_band,
    find_penalties,
)
from warpmill.methods.nw.wavefronts.solver import find_strand_penalties

_MAX_BYTES = 256 << 20  # The limit for the checkpoints, and for the ring of the traceback.


class _Position(NamedTuple):
    """A cell on the path, the wavefront `component` in which the path reaches it, and the `penalty` up to it.

    The path has `operation_count` CIGAR operations after the cell.
    """

    row: int
    column: int
    component: int
    penalty: int
    operation_count: int


class _Checkpoint(NamedTuple):
    """The (wavefront, component, diagonal) `offsets` of the penalties before `next_penalty`, from `min_diagonal`."""

    next_penalty: int
    min_diagonal: int
    offsets: np.ndarray


def trace_wavefronts(
    penalties: Penalties, budget: Budget, strands: Sequence[Collection], min_checkpoint_interval: int
) -> tuple[int, AlignmentPath] | None:
    """Align the first record of `strands[0]` with the second record of the best of `strands`, under `penalties`.

    Return that strand's index and the path, or None if the pair exceeds `budget` or the memory limit. Checkpoints are
    at least `min_checkpoint_interval` wavefronts apart.
    """
    query = strands[0]
    row_count, column_count = query.lengths.tolist()
    workspace = allocate_workspace(penalties, row_count, column_count)
    code_ranges = np.array([[0, row_count, row_count, row_count + column_count]])
    results = np.array([NO_LIMIT])
    strand_index = 0
    if len(strands) > 1:
        strand_penalties = find_strand_penalties(workspace, penalties, budget, query, strands, code_ranges)
        strand_index = int(strand_penalties.argmin())
        results = strand_penalties[strand_index]
        if results[0] == NOT_REACHED:
            return None
    column_codes = strands[strand_index].values
    seed_count = find_penalties(workspace, penalties, budget, query.values, column_codes, code_ranges, results)
    penalty = int(results[0])
    if penalty == NOT_REACHED:
        return None
    pair = workspace.pair._replace(row_count=row_count, column_count=column_count)
    workspace = workspace._replace(pair=pair, seed_starts=workspace.seed_starts[:seed_count])
    path = _trace_path(workspace, penalties, penalty, min_checkpoint_interval)
    return None if path is None else (strand_index, path)


def _trace_path(workspace: Workspace, penalties: Penalties, penalty: int, min_interval: int) -> AlignmentPath | None:
    """Return the path through the pair of `workspace`, whose minimum is `penalty`, or None if memory is insufficient.

    Checkpoints are at least `min_interval` wavefronts apart.
    """
    pair = workspace.pair
    min_diagonal, max_diagonal = find_band(pair, penalties, penalty)
    ring = workspace.ring._replace(min_diagonal=min_diagonal, max_diagonal=max_diagonal)
    checkpoint_bytes = view_offsets(ring)[: penalties.max_step].nbytes
    interval = max(min_interval, penalty * checkpoint_bytes // _MAX_BYTES)
    wavefront_count = interval + penalties.max_step
    radius = wavefront_count // penalties.gap_extend
    trace_ring = allocate_ring(penalties, wavefront_count, 2 * radius + 1, _MAX_BYTES)
    if count_offsets(trace_ring, 2 * radius + 1) > len(trace_ring.offsets):
        return None

    target = Target(pair.row_count, pair.column_count - pair.row_count, penalty)
    clear_ring(ring)
    checkpoints = [_save_checkpoint(ring, penalties, 0)]
    for next_penalty in range(interval, penalty + 1, interval):
        advance_ring(ring, pair, penalties, workspace.seed_starts, target, next_penalty - interval, next_penalty)
        checkpoints.append(_save_checkpoint(ring, penalties, next_penalty))

    operations = np.empty(pair.row_count + pair.column_count, np.uint8)
    position = _Position(pair.row_count, pair.column_count, BEST, penalty, 0)
    for checkpoint in reversed(checkpoints):
        diagonal = position.column - position.row
        trace_ring = trace_ring._replace(
            min_diagonal=max(diagonal - radius, -pair.row_count), max_diagonal=min(diagonal + radius, pair.column_count)
        )
        _restore_checkpoint(trace_ring, checkpoint)
        target = Target(pair.row_count + 1, diagonal, position.penalty)  # No wavefront reaches this row.
        no_seeds = workspace.seed_starts[:0]
        advance_ring(trace_ring, pair, penalties, no_seeds, target, checkpoint.next_penalty, position.penalty + 1)
        position = _trace_ring(trace_ring, pair, penalties, position, checkpoint.next_penalty, operations)

    table_shape = (pair.row_count, pair.column_count)
    end_cell = EndCell(int(penalties.convert_to_scores(np.array(penalty), np.array(sum(table_shape)))), *table_shape)
    start_cell = (position.row, position.column)
    return build_path("global", table_shape, start_cell, end_cell, [operations[: position.operation_count]])


def _save_checkpoint(ring: Ring, penalties: Penalties, next_penalty: int) -> _Checkpoint:
    """Copy from `ring` the wavefronts on which those from `next_penalty` depend under `penalties`."""
    slots = np.arange(next_penalty - penalties.max_step, next_penalty) % ring.slot_count
    low = int(ring.ranges[slots, 0].min())
    high = int(ring.ranges[slots, 1].max())
    offsets = view_offsets(ring)[slots, :, low - ring.min_diagonal : high + 1 - ring.min_diagonal]
    return _Checkpoint(next_penalty, low, offsets)


def _restore_checkpoint(ring: Ring, checkpoint: _Checkpoint) -> None:
    """Replace the content of `ring` by the diagonals of `checkpoint` that it covers."""
    clear_ring(ring)
    wavefront_count, _, diagonal_count = checkpoint.offsets.shape
    low = max(ring.min_diagonal, checkpoint.min_diagonal)
    high = min(ring.max_diagonal, checkpoint.min_diagonal + diagonal_count - 1)
    if low <= high:
        slots = np.arange(checkpoint.next_penalty - wavefront_count, checkpoint.next_penalty) % ring.slot_count
        offsets = checkpoint.offsets[:, :, low - checkpoint.min_diagonal : high + 1 - checkpoint.min_diagonal]
        view_offsets(ring)[slots, :, low - ring.min_diagonal : high + 1 - ring.min_diagonal] = offsets
        ring.ranges[slots] = (low, high)


@compile_kernel
def _trace_ring(
    ring: Ring, pair: PaddedPair, penalties: Penalties, position: _Position, min_penalty: int, operations: np.ndarray
) -> _Position:
    """Follow the path from `position` through `ring` to the boundary of `pair`, or to below `min_penalty`.

    Append its CIGAR operations to `operations`, and return the new position.
    """
    row, column, component, penalty, operation_count = position
    while row > 0 and column > 0 and penalty >= min_penalty:
        if component == BEST:
            is_match = pair.rows[row - 1] == pair.columns[column - 1]
            if is_match or _is_reached(ring, penalty - penalties.mismatch, BEST, row - 1, column - 1):
                operations[operation_count] = CIGAR_MATCH
                operation_count += 1
                row -= 1
                column -= 1
                penalty -= 0 if is_match else penalties.mismatch
                continue
            if penalties.gap_open:
                is_vertical = _is_reached(ring, penalty, VERTICAL_GAP, row, column)
            else:
                is_vertical = _is_reached(ring, penalty - penalties.gap_extend, BEST, row - 1, column)
            component = VERTICAL_GAP if is_vertical else HORIZONTAL_GAP

        if component == VERTICAL_GAP:
            operations[operation_count] = CIGAR_INSERTION
            row -= 1
        else:
            operations[operation_count] = CIGAR_DELETION
            column -= 1
        operation_count += 1
        penalty -= penalties.gap_extend
        if _is_reached(ring, penalty - penalties.gap_open, BEST, row, column):
            penalty -= penalties.gap_open
            component = BEST
    return _Position(row, column, component, penalty, operation_count)


@compile_inline
def _is_reached(ring: Ring, penalty: int, component: int, row: int, column: int) -> bool:
    """Return whether `component` of the wavefront of `penalty` in `ring` reaches the cell at `row` and `column`."""
    return ring.offsets[locate_component(ring, penalty, component) + column - row] >= row
