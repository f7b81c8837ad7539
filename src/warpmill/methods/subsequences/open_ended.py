"""The open-ended search, in which a hit has any length.

A query has one table over the whole stream, in which a path can start in any column. *Lanes* divide its blocks of
columns into runs. A lane starts its run as if the stream began there, which omits the paths from earlier columns. So
it continues into the following runs, and overwrites their results, until its column equals the one that was recorded
there. From that column on, the earlier paths change nothing, however long they are.

Likewise, a tile starts with a warm-up in the preceding tile, and `OpenHitSelector` continues any column that differs.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.subsequences.base import Hit, SubsequenceSearch
from warpmill.methods.subsequences.blocks import BlockKernel, BlockTable
from warpmill.methods.subsequences.options import SearchOptions
from warpmill.methods.subsequences.stream import SampleStream

_BLOCK_ALIGNMENT = 32  # A multiple of the columns in a strip of either device.
_MAX_KERNEL_BLOCK_LENGTH = 512
_MIN_BLOCKS_PER_TILE = 64
# The checkpoints merge the kernels' blocks, so that they store at most this many for a query, and for all queries.
_MAX_QUERY_BLOCK_COUNT = 1 << 16
_MAX_TOTAL_BLOCK_COUNT = 1 << 24
_WARM_UP_DIVISOR = 64  # The warm-up is a tile divided by this, and at least `_MIN_WARM_UP_QUERY_LENGTHS` queries.
_MIN_WARM_UP_QUERY_LENGTHS = 2
_CELL_RATES = {"cpu": 1e10, "gpu": 2e12}  # Of one core or GPU, for float32 and one channel.
_CHECKSUM_BYTES = 8
_READ_SECONDS_PER_VALUE = 1e-9


class OpenEndedSearch(SubsequenceSearch):
    """A checkpoint is a `BlockTable` whose checksums start with that of the column before the tile."""

    def __init__(
        self, queries: Collection, stream: SampleStream, options: SearchOptions, tile_length: int | None = None
    ) -> None:
        super().__init__(queries, stream, options, tile_length)
        kernel_block_length = min(divide_rounding_up(self.tile_length, _MIN_BLOCKS_PER_TILE), _MAX_KERNEL_BLOCK_LENGTH)
        self.kernel_block_length = round_up_to_multiple(kernel_block_length, _BLOCK_ALIGNMENT)
        max_block_count = min(_MAX_QUERY_BLOCK_COUNT, divide_rounding_up(_MAX_TOTAL_BLOCK_COUNT, len(queries)))
        block_length = min(stream.length // max_block_count + 1, self.tile_length)
        self.block_length = round_up_to_multiple(block_length, self.kernel_block_length)
        self.tile_length = round_up_to_multiple(self.tile_length, self.block_length)

    def estimate_checkpoint_bytes(self) -> float:
        block_count = len(self.queries) * self.stream.length / self.block_length
        return block_count * (_CHECKSUM_BYTES + self.dtype.itemsize) + self.tile_count * self.queries.values.nbytes

    def count_cells(self) -> float:
        return float(len(self.queries.values)) * self.stream.length

    def estimate_seconds(self, device: DeviceName) -> float:
        read_seconds = self.stream.length * self.channel_count * _READ_SECONDS_PER_VALUE
        return self.count_cells() * self.cell_cost / _CELL_RATES[device] + read_seconds

    def create_scanner(self, device: DeviceName, thread_count: int) -> "_OpenScanner":
        if device == "gpu":
            from warpmill.methods.subsequences.gpu import GpuBlockKernel

            return _OpenScanner(self, GpuBlockKernel(self.dtype, self.channel_count))
        from warpmill.methods.subsequences.open_cpu import CpuBlockKernel

        return _OpenScanner(self, CpuBlockKernel(self.dtype, self.channel_count, thread_count))

    def select_hits(self, query_range: range, checkpoints: Iterable[bytes], thread_count: int) -> list[list[Hit]]:
        from warpmill.methods.subsequences.open_selection import OpenHitSelector

        def select_query_hits(index: int) -> list[Hit]:
            rows = slice(*queries.offsets[index : index + 2])
            tiles = [
                BlockTable(table.checksums[index], table.minima[index], table.final_states[rows]) for table in tables
            ]
            selector = OpenHitSelector(queries.values[rows], self.stream, tiles, self.block_length)
            return selector.select_hits(self.options.hits)

        queries = self.queries.slice_records(query_range.start, query_range.stop)
        tables = [self._parse_checkpoint(content, len(queries), index) for index, content in enumerate(checkpoints)]
        return run_in_pool(thread_count, [partial(select_query_hits, index) for index in range(len(queries))])

    def count_tile_blocks(self, tile_index: int) -> int:
        """Return the number of blocks of `block_length` in the tile `tile_index`."""
        tile_length = min(self.tile_length, self.stream.length - tile_index * self.tile_length)
        return divide_rounding_up(tile_length, self.block_length)

    def _parse_checkpoint(self, content: bytes, query_count: int, tile_index: int) -> BlockTable:
        """Return the table in `content`, for `query_count` queries and the tile `tile_index`."""
        block_count = self.count_tile_blocks(tile_index)
        checksums = np.frombuffer(content, np.int64, query_count * (block_count + 1))
        minima, states = np.split(
            np.frombuffer(content, self.dtype, offset=checksums.nbytes), [query_count * block_count]
        )
        return BlockTable(checksums.reshape(query_count, -1), minima.reshape(query_count, -1), states)


class _OpenScanner:
    """Computes the checkpoints of `search` with `kernel`."""

    def __init__(self, search: OpenEndedSearch, kernel: BlockKernel) -> None:
        self._search = search
        self._kernel = kernel
        self.device = kernel.device

    def scan_tile(self, tile_index: int, query_range: range) -> list[np.ndarray]:
        search = self._search
        queries = search.queries.slice_records(query_range.start, query_range.stop)
        start = tile_index * search.tile_length
        stop = start + search.count_tile_blocks(tile_index) * search.block_length
        warm_up_length = max(
            search.tile_length // _WARM_UP_DIVISOR, _MIN_WARM_UP_QUERY_LENGTHS * search.max_query_length
        )
        warm_up_blocks = divide_rounding_up(min(warm_up_length, start), search.kernel_block_length)
        samples = search.stream.read_samples(start - warm_up_blocks * search.kernel_block_length, stop, search.dtype)
        table = self._kernel.compute_blocks(queries, samples, search.kernel_block_length)
        merged_count = search.block_length // search.kernel_block_length
        # The first tile has no warm-up, so it gets the index -1, and that checksum is never compared.
        checksums = table.checksums[:, np.arange(warm_up_blocks - 1, table.checksums.shape[1], merged_count)]
        minima = table.minima[:, warm_up_blocks:].reshape(len(queries), -1, merged_count).min(axis=2)
        return [checksums, minima, table.final_states]
