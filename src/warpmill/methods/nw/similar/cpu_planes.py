"""The layout in which the CPU's band sweep reads a record, and the traced SIMD code that writes it.

A record has one plane for each symbol of a tile, and one with the kind of each tile. The tiles of the query are in
reverse order, so that the lanes of an anti-diagonal are adjacent for both records. A vector can start at any tile.
The array therefore has the shape (block, plane, 2 * lane count), and each block overlaps the next one by half.
"""

import operator
from functools import partial, reduce
from typing import NamedTuple

from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.methods.nw.similar.cpu_tiles import TILE_SIZE

KIND_PLANE = TILE_SIZE
_PLANE_COUNT = KIND_PLANE + 1
# The kinds of tiles. A special tile has padding or an ambiguous code.
PLAIN_TILE, SPECIAL_TILE, LAST_TILE, TILE_AFTER_END = range(4)


class PlaneLayout(NamedTuple):
    """The planes of vectors of `lane_count` lanes. A record has at least one block of padding at each end."""

    lane_count: int

    def count_elements(self, length: int) -> int:
        """Return the size of the array for a record of `length`, including a block for the first overlap."""
        return (length // (TILE_SIZE * self.lane_count) + 4) * self._block_size

    def locate_tiles(self, planes: Pointer, length: Value, tile_index: Value, is_reversed: bool) -> Pointer:
        """Return the vectors of `planes`, for a record of `length`, whose lane 0 has the tile `tile_index`."""
        position = tile_index + self.lane_count
        if is_reversed:
            position = self._count_blocks(length) * self.lane_count - 1 - position
        lane = position & (self.lane_count - 1)
        block_start = (position - lane) * (2 * _PLANE_COUNT) + self._block_size
        return (planes + (block_start + lane)).view_as_vectors(self.lane_count, 2 * self.lane_count)

    def advance_blocks(self, tiles: Pointer, block_count: Value) -> Pointer:
        """Return the vectors that are `block_count` blocks after `tiles`."""
        return tiles + block_count * _PLANE_COUNT

    def fill_planes(
        self, planes: Pointer, codes: Pointer, length: Value, ambiguous_code: Value, is_reversed: bool
    ) -> None:
        """Write the record of `length` `codes` to `planes`. The codes must be readable for a block after its end."""
        fill_block = partial(self._fill_block, planes, codes, length, ambiguous_code, is_reversed)
        emit_loop(0, self._count_blocks(length), [], fill_block)

    @property
    def _block_size(self) -> int:
        return _PLANE_COUNT * 2 * self.lane_count

    def _count_blocks(self, length: Value) -> Value:
        return length / (TILE_SIZE * self.lane_count) + 3

    def _fill_block(
        self,
        planes: Pointer,
        codes: Pointer,
        length: Value,
        ambiguous_code: Value,
        is_reversed: bool,
        block_index: Value,
    ) -> None:
        """Write block `block_index`, for the other arguments of `fill_planes`."""
        lane_count = self.lane_count
        last_tile = count_tiles(length) - 1
        first_tile = (block_index - 1) * lane_count
        tile_indices = length.astype("int32").create_lane_indices(lane_count) + first_tile
        block_start = first_tile.minimum(last_tile).maximum(0) * TILE_SIZE
        block_codes = (codes + block_start).view_as_vectors(TILE_SIZE * lane_count)[0]
        fields = []
        for index in range(TILE_SIZE):
            symbol_codes = block_codes.shuffle_lanes(range(index, TILE_SIZE * lane_count, TILE_SIZE), block_codes)
            is_in_record = (tile_indices >= 0) & (tile_indices * TILE_SIZE + index < length)
            fields.append(is_in_record.select_values(symbol_codes, 0))
        is_special = reduce(operator.or_, [field.is_equal(0) | field.is_equal(ambiguous_code) for field in fields])
        kinds = tile_indices.is_equal(last_tile).select_values(LAST_TILE, is_special.astype("int8") * SPECIAL_TILE)
        fields.append((tile_indices > last_tile).select_values(TILE_AFTER_END, kinds))
        if is_reversed:
            fields = [field.shuffle_lanes(range(lane_count)[::-1], field) for field in fields]
            block_index = self._count_blocks(length) - 1 - block_index
        previous_block = planes + block_index * self._block_size
        for offset in (lane_count, self._block_size):  # The second half of the previous block, and the first of this.
            (previous_block + offset).view_as_vectors(lane_count, 2 * lane_count).store_items(fields)


def count_tiles(length: Value) -> Value:
    """Return the tile count of a record of `length`."""
    return (length + (TILE_SIZE - 1)) / TILE_SIZE
