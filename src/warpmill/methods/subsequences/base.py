"""The interface of the two kinds of search, and the division of a search into tasks."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import Device
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.subsequences.options import SearchOptions
from warpmill.methods.subsequences.stream import SampleStream

_TILE_VALUE_COUNT = 1 << 22
_MIN_QUERY_LENGTHS_PER_TILE = 16
_MAX_TASK_CELLS = 1 << 37
_MAX_TASK_QUERY_COUNT = 4096
_FLOAT32_BYTES = 4


class Hit(NamedTuple):
    """The samples from `start` to `end` of the stream, and their sum of squares `cost`."""

    start: int
    end: int
    cost: float


class TileScanner(Protocol):
    """The state of a search on one device. Threads share it."""

    device: Device

    def scan_tile(self, tile_index: int, query_range: range) -> list[np.ndarray]:
        """Return the arrays of the checkpoint of the tile `tile_index` and the queries in `query_range`."""


class SubsequenceSearch(ABC):
    """The search for the encoded `queries` in `stream`, with resolved `options`.

    `tile_length` overrides the number of samples in a tile. The tasks do not depend on the hardware.
    """

    def __init__(
        self, queries: Collection, stream: SampleStream, options: SearchOptions, tile_length: int | None = None
    ) -> None:
        self.queries = queries
        self.stream = stream
        self.options = options
        self.dtype = np.dtype(options.dtype)
        self.channel_count = stream.recordings.channel_count
        self.max_query_length = int(queries.lengths.max())
        min_tile_length = _MIN_QUERY_LENGTHS_PER_TILE * self.max_query_length
        tile_length = tile_length or max(_TILE_VALUE_COUNT // self.channel_count, min_tile_length)
        self.tile_length = max(min(tile_length, stream.length), 1)
        # The time of a cell, relative to float32 and one channel.
        self.cell_cost = self.dtype.itemsize / _FLOAT32_BYTES * (1 + self.channel_count) / 2

    @property
    def tile_count(self) -> int:
        return divide_rounding_up(self.stream.length, self.tile_length)

    def list_query_ranges(self) -> list[range]:
        """Return the groups of queries that share a task."""
        query_count = len(self.queries)
        query_cells = self.count_cells() / query_count / max(self.tile_count, 1)
        group_size = min(int(_MAX_TASK_CELLS / max(query_cells, 1)) + 1, _MAX_TASK_QUERY_COUNT)
        return [range(query_count)[start : start + group_size] for start in range(0, query_count, group_size)]

    def compute_distances(self, costs: np.ndarray, query_indices: np.ndarray) -> np.ndarray:
        """Convert the sums of squares `costs` of the queries `query_indices` to distances, as the DTW kernels do."""
        lengths = self.queries.lengths[query_indices].astype(self.dtype)
        if self.options.normalize == "rms":
            return np.sqrt(costs / lengths)
        return np.sqrt(costs) / lengths if self.options.normalize == "length" else np.sqrt(costs)

    @abstractmethod
    def estimate_checkpoint_bytes(self) -> float:
        """Estimate the total size of the checkpoints."""

    @abstractmethod
    def count_cells(self) -> float:
        """Return the number of table cells without pruning."""

    @abstractmethod
    def estimate_seconds(self, device: DeviceName) -> float:
        """Estimate the time of all tasks on one core or GPU of `device`."""

    @abstractmethod
    def create_scanner(self, device: DeviceName, thread_count: int) -> TileScanner:
        """Return a scanner on the current GPU or on `thread_count` cores, by `device`."""

    @abstractmethod
    def select_hits(self, query_range: range, checkpoints: Iterable[bytes], thread_count: int) -> list[list[Hit]]:
        """Return the hits of each query in `query_range` by rank, from the `checkpoints` of all tiles in order."""
