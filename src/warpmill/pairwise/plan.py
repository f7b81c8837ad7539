"""The tiles of one matrix, and the keys of their checkpoints."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from warpmill.core.arrays import compute_short_digest
from warpmill.core.collection import Collection
from warpmill.core.tiles import DEFAULT_BLOCK_SIZE, Tile, TileGrid, TileKeys
from warpmill.execution.options import RunOptions
from warpmill.methods.base import Metric
from warpmill.pairwise.grid import compute_tile_costs, plan_tile_grid
from warpmill.pairwise.pruning import policy
from warpmill.pairwise.reducers import create_reducer

EXTRACTED_KEY_SEPARATOR = "+"


class TilePlan:
    """The tiles of `metric` on `collections`.

    `metric_id` is the name and the kernel version of `metric`, or None for an in-memory plan.
    """

    def __init__(
        self,
        metric: Metric,
        metric_id: tuple[str, int] | None,
        collections: Sequence[Collection],
        grid: TileGrid,
        is_prunable: bool = False,
    ) -> None:
        self.metric = metric
        self.collections = collections
        self.grid = grid
        self.is_prunable = is_prunable
        self.reducer = create_reducer(metric, grid)
        self._metric_id = metric_id

    def replace_tile_size(self, tile_size: int) -> "TilePlan":
        grid = self.grid._replace(tile_size=tile_size)
        return TilePlan(self.metric, self._metric_id, self.collections, grid, self.is_prunable)

    @cached_property
    def costs(self) -> Mapping[Tile, float]:
        return compute_tile_costs(self.metric, self.collections, self.grid)

    @cached_property
    def keys(self) -> TileKeys:
        name, version = self._metric_id or ("", 0)
        metric_fields = {"version": version, **self.metric.get_key_fields()}
        settings = [name, metric_fields, self.reducer.get_key_fields(), self.reducer.dtype.descr]
        settings_digest = compute_short_digest(json.dumps(settings, sort_keys=True).encode())
        chunk_digests = list(map(self._compute_chunk_digests, self.collections))
        return TileKeys(settings_digest, self.grid.tile_size, self.grid.shape, chunk_digests)

    def get_fragment_key(self, fragment: Tile) -> str:
        return self.keys.compute_key(fragment)

    def get_computed_key(self, fragment: Tile) -> str:
        """Return the checkpoint key under which a run writes `fragment`."""
        if self.is_prunable and self.metric.options.neighbors:
            return self.get_extracted_key(fragment)
        return self.get_fragment_key(fragment)

    def get_extracted_key(self, fragment: Tile) -> str:
        """Return the checkpoint key of `fragment` when it is extracted from a merged result, or pruned.

        It excludes the entries that other tiles displaced, so it is valid only at its position in this plan.
        """
        position = f"{self._plan_digest}-{fragment.row}-{fragment.column}"
        return f"{self.get_fragment_key(fragment)}{EXTRACTED_KEY_SEPARATOR}{position}"

    @cached_property
    def _plan_digest(self) -> str:
        return compute_short_digest(json.dumps(self.keys.to_json()).encode())

    def _compute_chunk_digests(self, records: Collection) -> list[str]:
        tile_size = self.grid.tile_size
        starts = range(0, len(records), tile_size)
        if self._metric_id is None:  # In-memory checkpoints are not shared, so the offset identifies a chunk.
            return list(map(str, starts))
        return [compute_records_digest(records.slice_records(start, start + tile_size)) for start in starts]


def create_tile_plan(
    metric: Metric, metric_id: tuple[str, int] | None, collections: Sequence[Collection], options: RunOptions
) -> TilePlan:
    is_prunable = policy.is_prunable(metric, collections, options.pruning)
    grid = plan_tile_grid(metric, collections, is_stored=metric_id is not None, is_prunable=is_prunable)
    if options.tile_size:
        grid = TileGrid(grid.shape, options.tile_size, grid.symmetric, options.block_size or DEFAULT_BLOCK_SIZE)
    return TilePlan(metric, metric_id, collections, grid, is_prunable)


def compute_records_digest(records: Collection) -> str:
    description = f"{records.values.dtype.str} {records.values.shape} {len(records)}"
    return compute_short_digest(description.encode(), records.offsets, np.ascontiguousarray(records.values))
