"""The traced SIMD code that sweeps the band of one pair on the CPU.

A step computes two anti-diagonals of tiles, with parity 0 and 1. Lane x of parity p has the tile diagonal
`low + 2 x + p`, and a block is one vector of lanes. The state has the shape (block, parity, item, lane). It keeps the
outputs of the last tile of each tile diagonal, so a tile reads its top and left inputs from the other parity, one of
them shifted by a lane. The first and the last block are sentinels whose cells are unreachable.

The int16 cells of a bounding sweep are relative to a base, which follows the highest cell. They saturate at the lower
end, which only raises values, so the result remains an upper bound at any length.

A bounding sweep also narrows its range of lanes as it proceeds. Let p be the highest score and g the extension cost. A
path through a cell of value v, with a rows and b columns left, ends with at most v + p min(a, b - k) - g k if it later
visits the k-th next diagonal. No path of at least the pair's `min_value` enters a lane that this excludes for every
cell of the state. The outdated cells of such a lane remain below that bound, so its neighbour may read them.
"""

from functools import partial
from typing import NamedTuple

from warpmill.drivers.cpu.tracing import trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.methods.nw.similar.backend import NO_KEY
from warpmill.methods.nw.similar.cpu_planes import (
    KIND_PLANE,
    LAST_TILE,
    PLAIN_TILE,
    TILE_AFTER_END,
    PlaneLayout,
    count_tiles,
)
from warpmill.methods.nw.similar.cpu_tiles import TILE_SIZE, Constants, Side, Tile, TileSpecialization, find_maximum

# The first items of the state's fields. Only affine schemes have the gap fields.
_FLAG_ITEM = 0
_BOTTOM_ITEM = 1
_RIGHT_ITEM = _BOTTOM_ITEM + TILE_SIZE
_VERTICAL_GAP_ITEM = _RIGHT_ITEM + TILE_SIZE
_HORIZONTAL_GAP_ITEM = _VERTICAL_GAP_ITEM + TILE_SIZE
_CORNER_ITEM = _RIGHT_ITEM - 1

# The fields of the totals of a pair: the base of its cells, its result so far, and its inclusive range of lanes.
TOTAL_FIELD_COUNT = 4
_BASE_FIELD, RESULT_FIELD, _FIRST_LANE_FIELD, _LAST_LANE_FIELD = range(TOTAL_FIELD_COUNT)
_LANE_DIAGONAL_COUNT = 2 * TILE_SIZE
_NO_LANE = -(2**40)
_LANE_MARGIN = 2  # Covers the offsets of a lane's cells from its first diagonal, at both ends of a gap.

type _Parameters = tuple[Pointer, Pointer, Value, Value]  # The constants, the table, its side, and the ambiguous code.
type _Record = tuple[Pointer, Value]  # An array of codes, and the start of the record in it.


class StateLayout(NamedTuple):
    """The items that the state has for each tile diagonal."""

    is_affine: bool

    @property
    def item_count(self) -> int:
        return _HORIZONTAL_GAP_ITEM + TILE_SIZE if self.is_affine else _VERTICAL_GAP_ITEM


class _Pair(NamedTuple):
    """The lengths of a pair, and its other fields of `BandList`."""

    n: Value
    m: Value
    low: Value
    high: Value
    inner_low: Value
    inner_high: Value
    min_value: Value


@trace_intrinsic
def start_band(
    specialization: TileSpecialization,
    pair_fields: tuple[Value, ...],
    parameters: _Parameters,
    state: Pointer,
    planes: tuple[Pointer, Pointer],
    records: tuple[_Record, _Record],
    totals: Pointer,
) -> None:
    """Write the `records` of `pair_fields` to `planes`, and initialise their `state` and `totals`."""
    band = _Band(specialization, _Pair(*pair_fields), parameters, state)
    pair = band.pair
    lane_count = specialization.lane_count
    constants = band.constants
    ambiguous_code = parameters[-1]
    query_codes, reference_codes = (codes + start for codes, start in records)
    layout = PlaneLayout(lane_count)
    layout.fill_planes(planes[0], query_codes, pair.n, ambiguous_code, is_reversed=True)
    layout.fill_planes(planes[1], reference_codes, pair.m, ambiguous_code, is_reversed=False)
    lanes = pair.low.astype("int32").create_lane_indices(lane_count)

    def initialize_block(block_index: Value) -> None:
        is_sentinel = (block_index < 0) | block_index.is_equal(band.block_count)
        for parity in range(2):
            items = band.locate_items(block_index, parity)
            tile_diagonals = (lanes + block_index * lane_count) * 2 + pair.low + parity
            flags = ((tile_diagonals < pair.inner_low) | (tile_diagonals > pair.inner_high)).astype("int32")
            items[_FLAG_ITEM] = flags
            for item in range(_BOTTOM_ITEM, StateLayout(specialization.is_affine).item_count):
                start_value = constants.extension_cost * ((item - _BOTTOM_ITEM) % TILE_SIZE + 1)
                items[item] = constants.unreachable_value
                if specialization.mode != "global" and item < _VERTICAL_GAP_ITEM:
                    items[item] = is_sentinel.select_values(constants.unreachable_value, start_value + flags)
                elif item == _CORNER_ITEM:
                    items[item] = tile_diagonals.is_equal(0).select_values(start_value, constants.unreachable_value)

    emit_loop(-1, band.block_count + 1, [], initialize_block)
    totals[_BASE_FIELD] = totals[_FIRST_LANE_FIELD] = 0
    totals[RESULT_FIELD] = NO_KEY
    totals[_LAST_LANE_FIELD] = band.block_count * lane_count - 1


@trace_intrinsic
def advance_band(
    specialization: TileSpecialization,
    pair_fields: tuple[Value, ...],
    parameters: _Parameters,
    state: Pointer,
    planes: tuple[Pointer, Pointer],
    step_range: tuple[Value, Value],
    totals: Pointer,
) -> None:
    """Compute the steps of `step_range`, whose indices are the tile rows of lane 0, and update `state` and `totals`.

    In global mode, the result is valid only after the last step.
    """
    band = _Band(specialization, _Pair(*pair_fields), parameters, state)
    base = totals[_BASE_FIELD]
    lane_range = (totals[_FIRST_LANE_FIELD], totals[_LAST_LANE_FIELD])
    unreachable_value = band.constants.unreachable_value
    empty_value = (0 - base).maximum(unreachable_value).astype(specialization.dtype)
    tile = Tile(specialization, band.constants, *parameters[1:], empty_value)
    # The flag item of the first sentinel accumulates the maximum of each lane.
    maxima = band.locate_items(-1, 0)
    maxima[0] = unreachable_value

    def compute_step(row: Value) -> None:
        for parity in range(2):
            band.compute_anti_diagonal(tile, planes, lane_range, row, parity, maxima)

    emit_loop(*step_range, [], compute_step)
    if specialization.mode == "global":
        totals[RESULT_FIELD] = base + band.load_last_cell()
    else:
        totals[RESULT_FIELD] = totals[RESULT_FIELD].maximum(base + _find_lane_maximum(maxima[0]))
    if specialization.is_bounding:
        totals[_FIRST_LANE_FIELD], totals[_LAST_LANE_FIELD] = band.narrow_lanes(lane_range, step_range[1] - 1, base)
        totals[_BASE_FIELD] = base + band.rebase_cells()


class _Band:
    """The `state` of the band of `pair`."""

    def __init__(
        self, specialization: TileSpecialization, pair: _Pair, parameters: _Parameters, state: Pointer
    ) -> None:
        self.pair = pair
        self.constants = Constants(*parameters[0].load_items(len(Constants._fields)))
        self.block_count = (pair.high - pair.low + 1) / (2 * specialization.lane_count)
        self._specialization = specialization
        self._item_count = StateLayout(specialization.is_affine).item_count
        self._items = state.view_as_vectors(specialization.lane_count)
        self._last_row = count_tiles(pair.n) - 1
        self._last_column = count_tiles(pair.m) - 1

    def locate_items(self, block_index: Value | int, parity: Value | int) -> Pointer:
        """Return the items of `block_index` and `parity`. The first sentinel has the index -1."""
        return self._items + (2 * block_index + 2 + parity) * self._item_count

    def compute_anti_diagonal(
        self,
        tile: Tile,
        planes: tuple[Pointer, Pointer],
        lane_range: tuple[Value, Value],
        row: Value,
        parity: int,
        maxima: Pointer,
    ) -> None:
        """Compute the blocks of `parity` that intersect the table and `lane_range`, while lane 0 is in `row`."""
        lane_count = self._specialization.lane_count
        column = row + self.pair.low + parity  # Lane x has the tile (row - x, column + x).
        first_lane = (row - self._last_row).maximum(-1 - column).maximum(lane_range[0])
        last_lane = (self._last_column - column).minimum(row + 1).minimum(lane_range[1])
        lane_bits = lane_count.bit_length() - 1
        stop_block = (first_lane > last_lane).select_values(0, (last_lane >> lane_bits) + 1)
        layout = PlaneLayout(lane_count)
        first_rows = layout.locate_tiles(planes[0], self.pair.n, row, is_reversed=True)
        first_columns = layout.locate_tiles(planes[1], self.pair.m, column, is_reversed=False)

        def compute_block(block_index: Value) -> None:
            rows, columns = (layout.advance_blocks(tiles, block_index) for tiles in (first_rows, first_columns))
            compute_tiles = partial(self._compute_tiles, tile, rows, columns, block_index, parity, maxima)
            if not self._specialization.compares_codes:
                compute_tiles(is_plain=False)
                return
            is_plain = ((rows[KIND_PLANE] | columns[KIND_PLANE]) > PLAIN_TILE).pack_mask_bits().is_equal(0)
            with row.builder.if_else(is_plain.llvm_value, likely=True) as (plain_branch, special_branch):
                with plain_branch:
                    compute_tiles(is_plain=True)
                with special_branch:
                    # The fence emits no instruction. Without it, LLVM hoists all common code and spills the results.
                    row.builder.fence("acq_rel")
                    compute_tiles(is_plain=False)

        emit_loop(first_lane >> lane_bits, stop_block, [], compute_block)

    def load_last_cell(self) -> Value:
        """Return the cell of the last tile on the diagonal of the table's last cell, as int64."""
        lane_count = self._specialization.lane_count
        tile_diagonal = self._last_column - self._last_row
        corner_distance = self.pair.m - self.pair.n - tile_diagonal * TILE_SIZE
        side_index = TILE_SIZE - 1 - corner_distance.maximum(0 - corner_distance)
        item = (corner_distance < 0).select_values(side_index + _BOTTOM_ITEM, side_index + _RIGHT_ITEM)
        lane = (tile_diagonal - self.pair.low) >> 1
        items = self.locate_items(lane / lane_count, (tile_diagonal - self.pair.low) & 1)
        cell = (items + item).view_as_vectors(0)[lane & (lane_count - 1)]
        return cell.astype("int64") - (side_index + 1) * self.constants.extension_cost

    def narrow_lanes(self, lane_range: tuple[Value, Value], row: Value, base: Value) -> tuple[Value, Value]:
        """Return the part of `lane_range` that paths can enter after the step of `row`, whose cells have `base`."""
        lane_count = self._specialization.lane_count
        pair = self.pair
        max_score = self.constants.max_score.astype("float64")
        extension_cost = self.constants.extension_cost.astype("float64")
        # The lanes that a path can cross for each unit of value, towards and away from the table's last diagonal.
        inward_rate, outward_rate = (
            row.create_constant(1 / _LANE_DIAGONAL_COUNT, "float64") / cost
            for cost in (extension_cost, extension_cost + max_score)
        )

        def extend_range(block_index: Value, negated_first_lanes: Value, last_lanes: Value) -> list[Value]:
            lanes = max_score.create_lane_indices(lane_count) + block_index * lane_count
            cells = [self.locate_items(block_index, parity) + _BOTTOM_ITEM for parity in range(2)]
            values = find_maximum([cell for side in cells for cell in side.load_items(2 * TILE_SIZE)])
            # The 1 keeps the slack of a required path positive, so that its product with an infinite rate is defined.
            slacks = values.astype("float64") + (base - pair.min_value + 1)
            i = (0 - lanes + row) * TILE_SIZE
            j = (lanes + (row + pair.low)) * TILE_SIZE
            padding_lengths = (0 - _LANE_DIAGONAL_COUNT - i.minimum(j)).maximum(0)
            row_slacks = slacks + (0 - i - padding_lengths + pair.n) * max_score
            column_slacks = slacks + (0 - j - padding_lengths + pair.m) * max_score
            is_required = row_slacks.minimum(column_slacks) > 0
            lower_ends = (column_slacks * inward_rate).minimum(row_slacks * outward_rate) - lanes
            upper_ends = (row_slacks * inward_rate).minimum(column_slacks * outward_rate) + lanes
            return [
                is_required.select_values(ends.maximum(maxima), maxima)
                for ends, maxima in ((lower_ends, negated_first_lanes), (upper_ends, last_lanes))
            ]

        first_lane, last_lane = lane_range
        no_lanes = row.create_constant(_NO_LANE, "float64").broadcast_to_lanes(lane_count)
        ends = emit_loop(first_lane / lane_count, (last_lane + lane_count) / lane_count, [no_lanes] * 2, extend_range)
        negated_first_end, last_end = (_find_lane_maximum(lanes) + (_LANE_MARGIN + 1) for lanes in ends)
        return 0 - negated_first_end.minimum(0 - first_lane).astype("int64"), last_end.minimum(last_lane).astype(
            "int64"
        )

    def rebase_cells(self) -> Value:
        """Subtract the highest cell, without its flag, from all cells, and return it."""

        def find_block_maximum(index: Value, maximum: Value) -> list[Value]:
            cells = (self.locate_items(0, index) + _BOTTOM_ITEM).load_items(2 * TILE_SIZE)
            return [find_maximum([maximum, *cells])]

        def shift_cells(index: Value) -> None:
            items = self.locate_items(0, index) + _BOTTOM_ITEM
            items.store_items(
                [item.call_intrinsic("ssub.sat", shift) for item in items.load_items(self._item_count - 1)]
            )

        first_cell = self.locate_items(0, 0)[_BOTTOM_ITEM]
        (maximum,) = emit_loop(0, 2 * self.block_count, [first_cell], find_block_maximum)
        shift = _find_lane_maximum(maximum) & -2
        emit_loop(0, 2 * self.block_count, [], shift_cells)
        return shift

    def _compute_tiles(
        self,
        tile: Tile,
        rows: Pointer,
        columns: Pointer,
        block_index: Value,
        parity: int,
        maxima: Pointer,
        is_plain: bool,
    ) -> None:
        """Compute the tiles of `block_index` and `parity`, whose planes are `rows` and `columns`."""
        specialization = self._specialization
        outputs = self.locate_items(block_index, parity)
        top = self._load_side(block_index, parity, parity, _BOTTOM_ITEM, _VERTICAL_GAP_ITEM)
        left = self._load_side(block_index, parity, parity - 1, _RIGHT_ITEM, _HORIZONTAL_GAP_ITEM)
        codes = (rows.load_items(TILE_SIZE), columns.load_items(TILE_SIZE))
        bottom, right, maximum = tile.compute_cells(*codes, outputs[_CORNER_ITEM], top, left, is_plain)
        flags = outputs[_FLAG_ITEM]

        def set_flags(value: Value) -> Value:
            return value | flags if specialization.is_bounding else value

        values = [*bottom.cells, *right.cells, *bottom.gaps, *right.gaps]
        (outputs + _BOTTOM_ITEM).store_items([set_flags(value) for value in values])
        if specialization.mode == "local":
            maxima[0] = maxima[0].maximum(set_flags(maximum))
        elif specialization.mode == "overlap" and not is_plain:
            # A lane after the end of either record has outdated inputs, so its cells must not count.
            row_kinds, column_kinds = rows[KIND_PLANE], columns[KIND_PLANE]
            for side, kinds, other_kinds in ((bottom, row_kinds, column_kinds), (right, column_kinds, row_kinds)):
                cells = [tile.add_offset(cell, -1 - index) for index, cell in enumerate(side.cells)]
                is_last_side = kinds.is_equal(LAST_TILE) & (other_kinds < TILE_AFTER_END)
                maxima[0] = is_last_side.select_values(maxima[0].maximum(set_flags(find_maximum(cells))), maxima[0])

    def _load_side(self, block_index: Value, parity: int, lane_offset: int, cell_item: int, gap_item: int) -> Side:
        """Load `cell_item` and `gap_item` for `block_index` and `parity`, from the other parity at `lane_offset`."""
        lane_count = self._specialization.lane_count
        items = self.locate_items(block_index, 1 - parity)
        neighbor_items = self.locate_items(block_index + lane_offset, 1 - parity)
        lane_indices = [(lane + lane_offset) % (2 * lane_count) for lane in range(lane_count)]

        def load_field(first_item: int) -> list[Value]:
            field_items = range(first_item, first_item + TILE_SIZE)
            return [items[item].shuffle_lanes(lane_indices, neighbor_items[item]) for item in field_items]

        return Side(load_field(cell_item), load_field(gap_item) if self._specialization.is_affine else [])


def _find_lane_maximum(vector: Value) -> Value:
    """Return the maximum of the lanes of `vector`."""
    while vector.lane_count > 1:
        lanes = range(vector.lane_count)
        lower_half = vector.shuffle_lanes(lanes[: len(lanes) // 2], vector)
        vector = lower_half.maximum(vector.shuffle_lanes(lanes[len(lanes) // 2 :], vector))
    return Value(vector.builder, vector.builder.bitcast(vector.llvm_value, vector.element_type))
