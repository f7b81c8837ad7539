"""Compute tiles in one process, on one device."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.tiles import DEFAULT_BLOCK_SIZE, Tile
from warpmill.execution.options import PruningMode
from warpmill.pairwise.batch_cache import BatchCache, RecordSource
from warpmill.pairwise.duplicates import merge_equal_sequences
from warpmill.pairwise.pruning.policy import is_worth_pruning
from warpmill.pairwise.reducers import Batches, Block, Reducer

# Equal records are detected if each record has at least this many cells, which outweighs hashing it.
_MIN_CELLS_PER_HASHED_RECORD = 4e6
_MAX_DISTINCT_FRACTION = 0.9  # Above this fraction of distinct records, expanding a matrix outweighs the saving.

type FragmentWriter = Callable[[Batches], None]
# Each tile of a task has a writer for each of its fragments.
type TileTask = Sequence[tuple[Tile, Sequence[FragmentWriter]]]


class _DenseBatch(NamedTuple):
    """A kernel's `batch`. If it omits equal records, `group_indices` has the index in it of each original record."""

    batch: object
    group_indices: DeviceArray | None = None


class TileWorker:
    """Computes tiles on `device`. `sources` are the query and any reference, and `work` is that of the whole run."""

    def __init__(
        self,
        reducer: Reducer,
        sources: Sequence[RecordSource],
        device: DeviceName,
        thread_count: int,
        *,
        pruning: PruningMode = "never",
        work: float = 0,
    ) -> None:
        metric = reducer.metric
        self._reducer = reducer
        self._kernel = metric.create_kernel(device, thread_count)
        self._cache = BatchCache(sources)
        cells_per_record = work / sum(reducer.grid.shape)
        self._merges_equal_records = metric.has_frequent_duplicates and cells_per_record >= _MIN_CELLS_PER_HASHED_RECORD
        self._pruning_stage = None
        pair_count = math.prod(reducer.grid.shape) // (2 if reducer.grid.symmetric else 1)
        if pruning == "always" or (pruning == "auto" and is_worth_pruning(metric, work, pair_count, device)):
            from warpmill.pairwise.pruning.stage import PruningStage

            self._pruning_stage = PruningStage(reducer, self._cache, device, thread_count, pruning == "always")

    def run_task(self, task: TileTask) -> int:
        """Compute and write the tiles of `task`, and return the number of pairs that pruning excluded."""
        device = self._kernel.device
        pruned_pair_count = 0
        for tile, writers in task:
            with device.open_session():
                pruned_tile = self._pruning_stage and self._pruning_stage.search_tile(tile)
                if pruned_tile:
                    fragments = pruned_tile.fragments
                    pruned_pair_count += max(self._reducer.grid.count_pairs(tile) - pruned_tile.computed_pair_count, 0)
                else:
                    fragments = self._reducer.reduce_tile(tile, self.compute_blocks(tile), device)
                for write_fragment, batches in zip(writers, fragments, strict=True):
                    write_fragment(batches)
        return pruned_pair_count

    def cancel(self) -> None:
        self._kernel.device.cancelled = True
        if self._pruning_stage:
            self._pruning_stage.device.cancelled = True

    def compute_blocks(self, tile: Tile) -> Iterator[Block]:
        grid = self._reducer.grid
        device = self._kernel.device
        block_size = grid.block_size
        if block_size >= DEFAULT_BLOCK_SIZE:  # A smaller size was requested explicitly.
            block_size = max(block_size, device.block_size)
        rows = grid.get_record_range(0, tile.row)
        columns = grid.get_record_range(1, tile.column)
        is_on_diagonal = grid.is_on_diagonal(tile)
        for row_offset in range(0, len(rows), block_size):
            query = self._cache.get_batch(0, rows[row_offset : row_offset + block_size], self._load_batch)
            first_column = row_offset if is_on_diagonal else 0
            for column_offset in range(first_column, len(columns), block_size):
                device.raise_if_cancelled()
                reference = None
                if not (is_on_diagonal and row_offset == column_offset):
                    reference_indices = columns[column_offset : column_offset + block_size]
                    reference = self._cache.get_batch(1, reference_indices, self._load_batch)
                yield Block(row_offset, column_offset, self._compute_matrix(query, reference))

    def _load_batch(self, records: Collection) -> _DenseBatch:
        if self._merges_equal_records:
            distinct_records, groups = merge_equal_sequences(records, self._kernel.device.xp)
            if len(distinct_records) <= _MAX_DISTINCT_FRACTION * len(records):
                self._kernel.device.synchronize()
                return _DenseBatch(self._kernel.load_batch(distinct_records), groups.group_indices)
        return _DenseBatch(self._kernel.load_batch(records))

    def _compute_matrix(self, query: _DenseBatch, reference: _DenseBatch | None) -> DeviceArray:
        matrix = self._kernel.compute_matrix(query.batch, reference and reference.batch)
        for axis, batch in enumerate((query, reference or query)):
            if batch.group_indices is not None:
                matrix = matrix.take(batch.group_indices, axis)
        return matrix
