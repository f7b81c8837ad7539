"""The traced SIMD loop that computes consecutive blocks of one row of a table. See `backend`."""

from functools import partial

from warpmill.drivers.cpu.tracing import register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop

BLOCK_COLUMNS = 8
KEY = register_specialization(BLOCK_COLUMNS)
# The moves of a block are an int32 with one byte per plane, and one bit per column. A path starts at a cell if both of
# the first two are set. The last two are set if a gap that leaves the cell continues one that enters it.
FROM_ABOVE_PLANE, FROM_LEFT_PLANE, VERTICAL_GAP_PLANE, HORIZONTAL_GAP_PLANE = range(4)
# The values that a block passes to the next: its last cell in the previous row, and two maximums of this row.
DIAGONAL_CARRY, PREFIX_CARRY, PEAK_CARRY = range(3)
CARRY_COUNT = 3
_SCAN_STEPS = ([0, 0, 2, 2, 4, 4, 6, 6], [0, 1, 1, 1, 4, 5, 5, 5], [0, 1, 2, 3, 3, 3, 3, 3])


@trace_intrinsic
def compute_blocks(
    lane_count: int, arrays: tuple[Pointer, ...], moves: Pointer, carries: Pointer, settings: tuple[Value, ...]
) -> None:
    """Advance the cells of `arrays` by one row in the blocks of `settings`, and store their `moves`.

    A path may start in the columns before `start_column_count`. `carries` is updated for the following block.
    """
    cells, gaps, profile, column_costs = (array.view_as_vectors(lane_count) for array in arrays)
    first_block, stop_block, move_offset, start_column_count, row_cost, opening_cost = settings
    last_lane = [lane_count - 1] * lane_count

    def emit_block(is_general: bool, block: Value, previous_uppers: Value, carry: Value, peaks: Value) -> list[Value]:
        uppers = cells[block]
        diagonals = previous_uppers.shuffle_lanes(range(lane_count - 1, 2 * lane_count - 1), uppers)
        substitutions = diagonals + profile[block]
        verticals = (gaps[block] if is_general else uppers) - row_cost
        entries = substitutions.maximum(verticals)
        if is_general:
            lane_indices = block.astype("int32").create_lane_indices(lane_count)
            can_start = lane_indices < start_column_count - block * lane_count
            entries = can_start.select_values(entries.maximum(column_costs[block]), entries)
        block_maximums = _scan_maximums(entries)
        maximums = block_maximums.maximum(carry)
        row_cells = entries.maximum(maximums - opening_cost) if is_general else maximums
        cells[block] = row_cells
        gap_bits = (row_cells > substitutions).pack_mask_bits()
        left_bits = (row_cells > verticals).pack_mask_bits() & gap_bits
        planes = [gap_bits ^ left_bits, left_bits]
        if is_general:
            opened_gaps = row_cells - opening_cost
            gaps[block] = verticals.maximum(opened_gaps)
            keys = row_cells - column_costs[block]
            peaks = peaks.maximum(keys)
            start_bits = (can_start & (keys <= 0)).pack_mask_bits()
            planes = [plane | start_bits for plane in planes]
            planes += [(verticals > opened_gaps).pack_mask_bits(), (maximums > entries).pack_mask_bits()]
        moves[move_offset + block] = sum(plane << index * lane_count for index, plane in enumerate(planes))
        return [uppers, carry.maximum(block_maximums.shuffle_lanes(last_lane, block_maximums)), peaks]

    # Linear gap costs require fewer operations where no path starts. `gaps` is then the same array as `cells`.
    is_general_row = (opening_cost > 0) | (start_column_count > first_block * lane_count)
    split_block = is_general_row.select_values(stop_block, first_block)
    vectors = [carry.broadcast_to_lanes(lane_count) for carry in carries.load_items(CARRY_COUNT)]
    vectors = emit_loop(first_block, split_block, vectors, partial(emit_block, True))
    uppers, carry, peaks = emit_loop(split_block, stop_block, vectors, partial(emit_block, False))
    last_values = [vector.shuffle_lanes(last_lane[:1], vector) for vector in (uppers, carry, _scan_maximums(peaks))]
    carries.view_as_vectors(1).store_items(last_values)


def _scan_maximums(values: Value) -> Value:
    """Return the inclusive prefix maximums of the lanes of `values`."""
    for lane_indices in _SCAN_STEPS:
        values = values.maximum(values.shuffle_lanes(lane_indices, values))
    return values
