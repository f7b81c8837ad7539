"""Choose the tile size, and distribute tiles over shards and tasks. The tile size never depends on the hardware."""

import heapq
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.tiles import DEFAULT_BLOCK_SIZE, Tile, TileGrid
from warpmill.execution.options import Shard
from warpmill.methods.base import Metric

_STORED_TILE_COUNT = 100  # The target tile count of a store, for load balancing and checkpoint granularity.
_MIN_TILE_CELLS = 4e9  # Below this cell count, the per-tile overhead dominates the run time.
_MAX_TILE_CELLS = 2e12  # This cell count bounds the recomputation after an interrupted run.
_MIN_EFFICIENT_TILE_SIZE = 64  # Below this tile size, SIMD lanes or GPU threads are idle.
_MAX_TILE_SIZE = 65536
_MAX_BLOCK_RECORD_BYTES = 1 << 24
_MAX_TILE_NEIGHBORS = 1 << 24  # Bounds the memory of the top-k selection of one tile.
# A search computes few of a tile's cells, finds closer neighbours in a larger tile, and loads a chunk as one batch.
_PRUNED_TILE_CELL_FACTOR = 16
_MAX_PRUNED_CHUNK_BYTES = 1 << 27
_MAX_PRUNED_TILE_NEIGHBORS = 1 << 20
_MIN_RECORDS_PER_NEIGHBOR = 8  # The minimum ratio of the tile size to the neighbour count.
_MAX_TASK_SECONDS = 1.0
_MIN_TASKS_PER_SLOT = 3


def plan_tile_grid(
    metric: Metric, collections: Sequence[Collection], *, is_stored: bool, is_prunable: bool
) -> TileGrid:
    """Return a grid whose tile size is a power of two.

    If `is_stored`, it has about `_STORED_TILE_COUNT` tiles where the limits allow, and otherwise as few as possible.
    """
    query, reference = collections[0], collections[-1]
    shape = (len(query), len(reference))
    symmetric = len(collections) == 1
    total_cells = metric.estimate_work(query.lengths, reference.lengths)
    cells_per_pair = total_cells / (shape[0] * shape[1])
    computed_cells = total_cells / 2 if symmetric else total_cells
    cell_limit_factor = 1.0
    if is_prunable:  # Only the checkpoints of a store limit the cells of a search.
        cell_limit_factor = _PRUNED_TILE_CELL_FACTOR if is_stored else np.inf
    max_tile_cells = _MAX_TILE_CELLS * max(cell_limit_factor, _PRUNED_TILE_CELL_FACTOR if metric.skips_cells else 1)
    target_tile_count = _STORED_TILE_COUNT if is_stored else 1
    min_tile_cells = _MIN_TILE_CELLS * cell_limit_factor
    if is_prunable and metric.options.neighbors:  # A tile without a query's close neighbours cannot be pruned.
        min_tile_cells = max(min_tile_cells, _MAX_TILE_CELLS)
    target_cells = np.clip(computed_cells / target_tile_count, min_tile_cells, max_tile_cells)
    block_size = _plan_block_size(collections, min(shape))
    tile_size = _MAX_TILE_SIZE if metric.options.is_reduced else block_size
    while tile_size > 1:
        max_cells = target_cells if tile_size > _MIN_EFFICIENT_TILE_SIZE else max_tile_cells
        if cells_per_pair * min(tile_size, shape[0]) * min(tile_size, shape[1]) <= max_cells:
            break
        tile_size //= 2
    if is_prunable:
        while tile_size > 1 and _count_chunk_bytes(collections, tile_size) > _MAX_PRUNED_CHUNK_BYTES:
            tile_size //= 2
    if neighbor_count := metric.options.neighbors:
        max_tile_neighbors = _MAX_PRUNED_TILE_NEIGHBORS if is_prunable else _MAX_TILE_NEIGHBORS
        while min(tile_size, shape[0]) * min(neighbor_count, shape[1]) > max_tile_neighbors and tile_size > 1:
            tile_size //= 2
        min_tile_size = min(_MIN_RECORDS_PER_NEIGHBOR * neighbor_count, max(shape))
        tile_size = max(tile_size, 1 << (min_tile_size - 1).bit_length())
    return TileGrid(shape, tile_size, symmetric, block_size)


def _count_chunk_bytes(collections: Sequence[Collection], tile_size: int) -> float:
    """Return the bytes of an average chunk of `tile_size` records, in the collection where it is largest."""
    return max(records.values.nbytes * min(tile_size / len(records), 1) for records in collections)


def _plan_block_size(collections: Sequence[Collection], min_record_count: int) -> int:
    """Return the records per kernel call for `collections`.

    A small `min_record_count` increases the block size, to amortise the overhead of a call.
    """
    record_bytes = max(records.values.nbytes / len(records) for records in collections)
    block_size = DEFAULT_BLOCK_SIZE
    while (
        block_size < _MAX_TILE_SIZE
        and 2 * block_size * min_record_count <= DEFAULT_BLOCK_SIZE**2
        and 2 * block_size * record_bytes <= _MAX_BLOCK_RECORD_BYTES
    ):
        block_size *= 2
    return block_size


def compute_tile_costs(metric: Metric, collections: Sequence[Collection], grid: TileGrid) -> dict[Tile, float]:
    """Return the work of `metric` for each computed tile of `grid`, in descending order of magnitude.

    Tiles of similar cost stay in row-major order, so that consecutive tiles share their loaded records.
    """

    def estimate_tile_work(tile: Tile) -> float:
        rows = grid.get_record_range(0, tile.row)
        query_lengths = collections[0].lengths[rows.start : rows.stop]
        if grid.is_on_diagonal(tile):
            return metric.estimate_work(query_lengths)
        columns = grid.get_record_range(1, tile.column)
        return metric.estimate_work(query_lengths, collections[-1].lengths[columns.start : columns.stop])

    costs = {tile: estimate_tile_work(tile) for tile in grid.list_tiles(upper_triangle=grid.symmetric)}
    return dict(sorted(costs.items(), key=lambda item: -int(item[1]).bit_length()))


def select_shard_tiles(costs: Mapping[Tile, float], shard: Shard) -> list[Tile]:
    """Return the tiles of `shard` in the order of `costs`.

    Tiles are assigned in descending order of cost, each to the shard with the minimum load.
    """
    shard_loads = [(0.0, index) for index in range(shard.shard_count)]
    shard_tiles = set()
    for tile in sorted(costs, key=costs.__getitem__, reverse=True):
        load, shard_index = shard_loads[0]
        heapq.heapreplace(shard_loads, (load + costs[tile] + 1, shard_index))
        if shard_index == shard.shard_index:
            shard_tiles.add(tile)
    return [tile for tile in costs if tile in shard_tiles]


def group_tiles_into_tasks(
    tile_seconds: Mapping[Tile, float], slot_count: int, scheduling_seconds: float
) -> Iterator[list[Tile]]:
    """Group consecutive tiles of `tile_seconds` into tasks, to amortise `scheduling_seconds` per task.

    The tasks shrink with the remaining work, so that all `slot_count` slots finish at about the same time.
    """
    remaining_seconds = sum(tile_seconds.values())
    min_task_seconds = scheduling_seconds * slot_count
    task: list[Tile] = []
    task_seconds = 0.0
    for tile, seconds in tile_seconds.items():
        balanced_seconds = remaining_seconds / (_MIN_TASKS_PER_SLOT * slot_count)
        if task and task_seconds + seconds > min(max(balanced_seconds, min_task_seconds), _MAX_TASK_SECONDS):
            yield task
            remaining_seconds -= task_seconds
            task = []
            task_seconds = 0.0
        task.append(tile)
        task_seconds += seconds
    if task:
        yield task
