"""Reducers select what is stored of a matrix: every value, the nearest neighbours, or the pairs within a threshold.

A computed tile yields one or two fragments: its own, and that of its transpose. A fragment is one array, whose indices
are relative to its tile. It is produced and consumed in batches, so its size does not bound the memory.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from itertools import batched
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.thresholds import is_within_threshold
from warpmill.core.tiles import Tile, TileGrid
from warpmill.core.top_k import TopKSelector, estimate_selector_bytes, get_worst_value
from warpmill.drivers.base import Device
from warpmill.methods.base import Metric
from warpmill.storage.chunks import count_chunk_elements, read_chunk_range

BATCH_ELEMENTS = 1 << 19
_FRAGMENTS_PER_SORT = 4  # The number of neighbour fragments that a merge adds to its result at once.
_SEGMENT_ELEMENTS = 1 << 17
_MERGE_COPY_COUNT = 7  # The copies of a batch that exist at once while fragments are merged and written.

type Batches = Iterable[np.ndarray]


class Block(NamedTuple):
    """The values of a kernel call, with the offsets of their first row and column in the tile."""

    row_offset: int
    column_offset: int
    values: DeviceArray


class _Segment(NamedTuple):
    """The pairs from `start` to `stop` in the fragment of `tile`. Their query indices are within `rows`."""

    tile: Tile
    start: int
    stop: int
    rows: range


class Reducer(ABC):
    """The base class of reducers. `layout` is the store layout, and `dtype` is the dtype of a fragment."""

    layout: str
    dtype: np.dtype

    def __init__(self, metric: Metric, grid: TileGrid) -> None:
        self.metric = metric
        self.grid = grid

    def list_fragments(self, tile: Tile) -> list[Tile]:
        """Return the tiles whose fragments are written when `tile` is computed."""
        if self.grid.symmetric and tile.row != tile.column:
            return [tile, tile.transpose()]
        return [tile]

    @abstractmethod
    def get_key_fields(self) -> Mapping[str, object]:
        """Return the reducer parameters that are part of the checkpoint key of a fragment."""

    @abstractmethod
    def reduce_tile(self, tile: Tile, blocks: Iterator[Block], device: Device) -> list[Batches]:
        """Reduce the row-major `blocks` of `tile` to host fragments. Blocks below the diagonal are excluded."""

    @abstractmethod
    def count_fragment_bytes(self) -> int:
        """Return the size of a fragment, or 0 if it depends on the values."""

    @abstractmethod
    def count_result_bytes(self) -> int:
        """Return the size of the result, or 0 if it depends on the values."""

    @abstractmethod
    def estimate_task_bytes(self) -> float:
        """Estimate the host memory in bytes for reducing or merging one tile."""

    def _count_block_values(self) -> int:
        row_count, column_count = (min(length, self.grid.block_size) for length in self.grid.chunk_shape)
        return row_count * column_count


class DenseReducer(Reducer):
    layout = "matrix"

    def __init__(self, metric: Metric, grid: TileGrid) -> None:
        super().__init__(metric, grid)
        self.dtype = metric.dtype

    def get_key_fields(self) -> Mapping[str, object]:
        return {"chunk": self.grid.chunk_shape}

    def reduce_tile(self, tile: Tile, blocks: Iterator[Block], device: Device) -> list[Batches]:
        (block,) = blocks
        orientations = [block.values if fragment == tile else block.values.T for fragment in self.list_fragments(tile)]
        return [[device.to_host(device.xp.ascontiguousarray(values))] for values in orientations]

    def count_fragment_bytes(self) -> int:
        row_count, column_count = self.grid.chunk_shape
        return row_count * column_count * self.dtype.itemsize

    def count_result_bytes(self) -> int:
        row_count, column_count = self.grid.shape
        return row_count * column_count * self.dtype.itemsize

    def estimate_task_bytes(self) -> float:
        return 2 * self.count_fragment_bytes()  # The tile and its transpose.


class SparseReducer(Reducer):
    """A reducer whose result is merged per query chunk, from the fragments of one row of tiles."""

    def list_source_tiles(self, query_chunk: int) -> list[Tile]:
        """Return the tiles whose fragments constitute the result of `query_chunk`."""
        return self.grid.list_row_tiles(query_chunk, upper_triangle=False)

    @abstractmethod
    def get_result_shape(self, locations: Iterable[str]) -> tuple[int, ...]:
        """Return the shape of the result, given the `locations` of all fragments."""

    @abstractmethod
    def merge_fragments(self, query_chunk: int, locations: Mapping[Tile, str]) -> Iterator[np.ndarray]:
        """Yield the result of `query_chunk` in batches, from the verified fragments at `locations`."""

    @abstractmethod
    def extract_fragment(self, tile: Tile, merged_batch: np.ndarray) -> np.ndarray:
        """Return the entries of `merged_batch` that belong to `tile`, as a batch of its fragment."""


class TopKReducer(SparseReducer):
    """Selects the nearest neighbours. Fragments contain the values times `_sign`, so the minimum is the nearest."""

    layout = "neighbors"

    def __init__(self, metric: Metric, grid: TileGrid) -> None:
        super().__init__(metric, grid)
        self.neighbor_count = min(metric.options.neighbors or 0, grid.shape[1] - grid.symmetric)
        self.dtype = np.dtype([("index", np.int64), ("value", metric.dtype)])
        self._sign = -1 if metric.higher_is_closer else 1

    def get_key_fields(self) -> Mapping[str, object]:
        return {"neighbors": self.neighbor_count}

    def reduce_tile(self, tile: Tile, blocks: Iterator[Block], device: Device) -> list[Batches]:
        row_counts = [len(self.grid.get_record_range(0, fragment.row)) for fragment in self.list_fragments(tile)]
        if not self.neighbor_count:
            return [[] for _ in row_counts]
        selectors = [
            TopKSelector(row_count, self.neighbor_count, self.metric.dtype, device.xp) for row_count in row_counts
        ]
        for row_offset, column_offset, values in blocks:
            signed_values = -values if self._sign < 0 else values
            is_on_diagonal = self.grid.is_on_diagonal(tile) and row_offset == column_offset
            if is_on_diagonal:
                device.xp.fill_diagonal(signed_values, get_worst_value(values.dtype))
            selectors[0].add_block(signed_values, row_offset, column_offset)
            if self.grid.symmetric and not is_on_diagonal:
                selectors[-1].add_block(signed_values.T, column_offset, row_offset)
        return [self._generate_batches(selector, device) for selector in selectors]

    def get_result_shape(self, locations: Iterable[str]) -> tuple[int, ...]:
        return self.grid.shape[0], self.neighbor_count

    def merge_fragments(self, query_chunk: int, locations: Mapping[Tile, str]) -> Iterator[np.ndarray]:
        k = self.neighbor_count
        row_count = len(self.grid.get_record_range(0, query_chunk))
        rows_per_batch = max(BATCH_ELEMENTS // _FRAGMENTS_PER_SORT // max(k, 1), 1)
        for start in range(0, row_count, rows_per_batch):
            stop = min(start + rows_per_batch, row_count)
            indices = np.empty((stop - start, 0), np.int64)
            values = np.empty((stop - start, 0), self.metric.dtype)
            for tiles in batched(locations, _FRAGMENTS_PER_SORT):
                index_parts = [indices]
                value_parts = [values]
                for tile in tiles:
                    fragment = read_chunk_range(locations[tile], self.dtype, start * k, stop * k)
                    fragment = fragment.reshape(stop - start, k)
                    index_parts.append(fragment["index"] + tile.column * self.grid.tile_size)
                    value_parts.append(fragment["value"])
                values = np.hstack(value_parts)
                row_offsets = np.arange(stop - start)[:, None] * values.shape[1]
                nearest_order = row_offsets + np.argsort(values, axis=1, kind="stable")[:, :k]
                indices = np.hstack(index_parts).take(nearest_order)
                values = values.take(nearest_order)
            yield np.rec.fromarrays([indices, values * self._sign], self.dtype)

    def extract_fragment(self, tile: Tile, merged_batch: np.ndarray) -> np.ndarray:
        columns, indices = np.divmod(merged_batch["index"], self.grid.tile_size)
        signed_values = merged_batch["value"] * self._sign
        values = np.where(columns == tile.column, signed_values, get_worst_value(self.metric.dtype))
        return np.rec.fromarrays([indices, values], self.dtype)

    def count_fragment_bytes(self) -> int:
        return self.grid.chunk_shape[0] * self.neighbor_count * self.dtype.itemsize

    def count_result_bytes(self) -> int:
        return self.grid.shape[0] * self.neighbor_count * self.dtype.itemsize

    def estimate_task_bytes(self) -> float:
        itemsize = self.metric.dtype.itemsize
        row_count = min(2 * self.grid.chunk_shape[0], self.grid.shape[0])  # The rows of a tile and its transpose.
        selector_bytes = estimate_selector_bytes(row_count, max(self.neighbor_count, 1), itemsize)
        return selector_bytes + 2 * self._count_block_values() * itemsize

    def _generate_batches(self, selector: TopKSelector, device: Device) -> Iterator[np.ndarray]:
        indices, values = selector.get_result()
        rows_per_batch = max(BATCH_ELEMENTS // self.neighbor_count, 1)
        for start in range(0, len(indices), rows_per_batch):
            rows = slice(start, start + rows_per_batch)
            yield np.rec.fromarrays([device.to_host(indices[rows]), device.to_host(values[rows])], self.dtype)


class ThresholdReducer(SparseReducer):
    """Selects the pairs within a threshold. A symmetric matrix stores each pair once, with query < reference."""

    layout = "pairs"

    def __init__(self, metric: Metric, grid: TileGrid) -> None:
        super().__init__(metric, grid)
        self.dtype = np.dtype([("query", np.int64), ("reference", np.int64), ("value", metric.dtype)])

    def list_fragments(self, tile: Tile) -> list[Tile]:
        return [tile]

    def list_source_tiles(self, query_chunk: int) -> list[Tile]:
        return self.grid.list_row_tiles(query_chunk, upper_triangle=self.grid.symmetric)

    def get_key_fields(self) -> Mapping[str, object]:
        return {"threshold": self.metric.options.threshold}

    def reduce_tile(self, tile: Tile, blocks: Iterator[Block], device: Device) -> list[Batches]:
        return [self._generate_pairs(tile, blocks, device)]

    def get_result_shape(self, locations: Iterable[str]) -> tuple[int, ...]:
        return (sum(count_chunk_elements(location, self.dtype) for location in locations),)

    def merge_fragments(self, query_chunk: int, locations: Mapping[Tile, str]) -> Iterator[np.ndarray]:
        """Yield the pairs of `query_chunk` in sorted batches, from the fragments at `locations`.

        A first pass counts the pairs of each row. Each batch of rows then reads only the segments that contain them.
        """
        pair_counts = np.zeros(self.grid.tile_size, np.int64)
        segments = []
        for tile, location in locations.items():
            element_count = count_chunk_elements(location, self.dtype)
            for start in range(0, element_count, _SEGMENT_ELEMENTS):
                stop = min(start + _SEGMENT_ELEMENTS, element_count)
                rows = read_chunk_range(location, self.dtype, start, stop)["query"]
                pair_counts += np.bincount(rows, minlength=len(pair_counts))
                segments.append(_Segment(tile, start, stop, range(rows.min(), rows.max() + 1)))
        batch_indices = (pair_counts.cumsum() - pair_counts) // BATCH_ELEMENTS
        for batch_index in np.unique(batch_indices[pair_counts > 0]):
            first_row, stop_row = np.searchsorted(batch_indices, [batch_index, batch_index + 1])
            pair_arrays = []
            for segment in segments:
                if segment.rows.start < stop_row and first_row < segment.rows.stop:
                    pairs = read_chunk_range(locations[segment.tile], self.dtype, segment.start, segment.stop)
                    pairs = pairs.compress((pairs["query"] >= first_row) & (pairs["query"] < stop_row))
                    pairs["reference"] += segment.tile.column * self.grid.tile_size
                    pair_arrays.append(pairs)
            batch = np.concatenate(pair_arrays)
            batch["query"] += query_chunk * self.grid.tile_size
            yield batch.take(np.argsort(batch["query"], kind="stable"))

    def extract_fragment(self, tile: Tile, merged_batch: np.ndarray) -> np.ndarray:
        pairs = merged_batch[merged_batch["reference"] // self.grid.tile_size == tile.column]
        pairs["query"] %= self.grid.tile_size
        pairs["reference"] %= self.grid.tile_size
        return pairs

    def count_fragment_bytes(self) -> int:
        return 0

    def count_result_bytes(self) -> int:
        return 0

    def estimate_task_bytes(self) -> float:
        """Estimate the host memory in bytes of one task, if every pair is within the threshold.

        A block then has a mask element and an int64 index for each value.
        """
        block_bytes = self._count_block_values() * (self.metric.dtype.itemsize + 1 + 8)
        batch_bytes = min(BATCH_ELEMENTS, self.grid.shape[0] * self.grid.shape[1]) * self.dtype.itemsize
        return max(block_bytes, _MERGE_COPY_COUNT * batch_bytes)

    def _generate_pairs(self, tile: Tile, blocks: Iterator[Block], device: Device) -> Iterator[np.ndarray]:
        xp = device.xp
        for row_offset, column_offset, values in blocks:
            is_within = is_within_threshold(values, self.metric.options.threshold or 0, self.metric.higher_is_closer)
            if self.grid.is_on_diagonal(tile) and row_offset == column_offset:
                is_within = xp.triu(is_within, 1)
            flat_indices = xp.flatnonzero(is_within)
            for start in range(0, len(flat_indices), BATCH_ELEMENTS):
                rows, columns = xp.divmod(flat_indices[start : start + BATCH_ELEMENTS], values.shape[1])
                fields = (rows + row_offset, columns + column_offset, values[rows, columns])
                yield np.rec.fromarrays(list(map(device.to_host, fields)), self.dtype)


def create_reducer(metric: Metric, grid: TileGrid) -> Reducer:
    if metric.options.neighbors:
        return TopKReducer(metric, grid)
    if metric.options.has_threshold:
        return ThresholdReducer(metric, grid)
    return DenseReducer(metric, grid)
