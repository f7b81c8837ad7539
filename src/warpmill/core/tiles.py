"""The division of a matrix into square tiles, and the content keys of those tiles."""

from typing import NamedTuple

from warpmill.core.arrays import compute_short_digest

DEFAULT_BLOCK_SIZE = 2048


class Tile(NamedTuple):
    """Chunk `row` of the query against chunk `column` of the reference."""

    row: int
    column: int

    def transpose(self) -> "Tile":
        return Tile(self.column, self.row)


class TileGrid(NamedTuple):
    """The division of a matrix of `shape` into tiles of `tile_size` records per axis.

    A `symmetric` matrix compares one collection with itself, and only its tiles with `row <= column` are computed.

    One kernel call takes up to `block_size` records of each collection. A tile of a full matrix is a single block.
    """

    shape: tuple[int, int]
    tile_size: int
    symmetric: bool
    block_size: int = DEFAULT_BLOCK_SIZE

    @property
    def chunk_shape(self) -> tuple[int, int]:
        return min(self.tile_size, self.shape[0]), min(self.tile_size, self.shape[1])

    def count_chunks(self, axis: int) -> int:
        return -(-self.shape[axis] // self.tile_size)

    def count_computed_tiles(self) -> int:
        row_count = self.count_chunks(0)
        return row_count * (row_count + 1) // 2 if self.symmetric else row_count * self.count_chunks(1)

    def get_record_range(self, axis: int, chunk_index: int) -> range:
        start = chunk_index * self.tile_size
        return range(start, min(start + self.tile_size, self.shape[axis]))

    def count_pairs(self, tile: Tile) -> int:
        """Return the number of pairs of different records in `tile`, counting each unordered pair once."""
        row_count = len(self.get_record_range(0, tile.row))
        if self.is_on_diagonal(tile):
            return row_count * (row_count - 1) // 2
        return row_count * len(self.get_record_range(1, tile.column))

    def list_row_tiles(self, row: int, *, upper_triangle: bool) -> list[Tile]:
        first_column = row if upper_triangle else 0
        return [Tile(row, column) for column in range(first_column, self.count_chunks(1))]

    def list_tiles(self, *, upper_triangle: bool) -> list[Tile]:
        rows = range(self.count_chunks(0))
        return [tile for row in rows for tile in self.list_row_tiles(row, upper_triangle=upper_triangle)]

    def is_on_diagonal(self, tile: Tile) -> bool:
        return self.symmetric and tile.row == tile.column


_JSON_KEYS = ("settings", "side", "shape", "chunks")  # The stored names of the fields of TileKeys.


class TileKeys(NamedTuple):
    """The inputs that determine the values of each tile.

    `settings` is a digest of the metric and the reducer. `chunks` has the digest of each
    chunk of the query and, unless the matrix is symmetric, of the reference.
    """

    settings: str
    tile_size: int
    shape: tuple[int, int]
    chunks: list[list[str]]

    @classmethod
    def from_json(cls, record: object) -> "TileKeys | None":
        """Return the keys in the JSON object `record`, or None if a field is missing."""
        if not isinstance(record, dict) or not record.keys() >= set(_JSON_KEYS):
            return None
        return cls(record["settings"], record["side"], tuple(record["shape"]), record["chunks"])

    def to_json(self) -> dict[str, object]:
        """Return the JSON object of a store's `tiles` attribute."""
        return dict(zip(_JSON_KEYS, self, strict=True))

    def has_tile(self, tile: Tile) -> bool:
        return tile.row < len(self.chunks[0]) and tile.column < len(self.chunks[-1])

    def compute_key(self, tile: Tile) -> str:
        is_on_diagonal = len(self.chunks) == 1 and tile.row == tile.column
        query_digest = self.chunks[0][tile.row]
        reference_digest = self.chunks[-1][tile.column]
        return compute_short_digest(f"{self.settings} {query_digest} {reference_digest} {is_on_diagonal}".encode())
