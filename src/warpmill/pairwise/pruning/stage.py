"""Decide for each tile between a search and the dense kernel, and run the search."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.tiles import Tile
from warpmill.core.top_k import get_worst_value
from warpmill.drivers.base import Device
from warpmill.methods.pruner import Pruner
from warpmill.pairwise.batch_cache import BatchCache
from warpmill.pairwise.duplicates import keep_all_records, merge_equal_sequences
from warpmill.pairwise.pruning.known_values import KnownValues
from warpmill.pairwise.pruning.neighbors import NeighborSearch
from warpmill.pairwise.pruning.policy import estimate_dense_seconds
from warpmill.pairwise.pruning.search import BudgetExceeded, Chunk, Search
from warpmill.pairwise.pruning.threshold import ThresholdSearch
from warpmill.pairwise.reducers import BATCH_ELEMENTS, Batches, Reducer, TopKReducer

# The budgets of a tile and of its probe, as fractions of the dense kernel's cost. A search that costs less than
# `_MAX_CONFIRMING_COST` lets the next tile skip the probe.
_MAX_TILE_COST = 1.0
_MAX_PROBE_COST = 0.7
_MAX_CONFIRMING_COST = 0.4
_QUERIES_PER_PROBE_QUERY = 32
_MIN_PROBED_QUERIES = 16  # With fewer queries, the budget of the tile is the only limit.
_MAX_PROBE_QUERIES = 128
_MAX_SKIPPED_TILES = 16  # After each failed probe, twice as many tiles as before skip pruning, up to this count.
_EXPANSION_SECONDS = {"cpu": 1.5e-7, "gpu": 1e-9}  # For each pair of records that a pair of groups stands for.


class PrunedTile(NamedTuple):
    fragments: list[Batches]
    computed_pair_count: int


class _YieldHistory:
    """What the previous searches imply for the next tile. A race between threads affects only the speed."""

    def __init__(self) -> None:
        self.is_confirmed = False
        self._skip_count = 0
        self._remaining_skip_count = 0

    def skip_tile(self) -> bool:
        """Return whether the next tile uses the dense kernel without a probe, and count it."""
        self._remaining_skip_count -= 1
        return self._remaining_skip_count >= 0

    def record_success(self, relative_cost: float) -> None:
        self.is_confirmed = relative_cost < _MAX_CONFIRMING_COST
        self._skip_count = 0

    def confirm_unless_failed(self) -> None:
        """Let the next tile skip the probe, unless the last search has failed."""
        self.is_confirmed = self.is_confirmed or not self._skip_count

    def record_failure(self) -> None:
        self.is_confirmed = False
        self._remaining_skip_count = self._skip_count
        self._skip_count = min(2 * self._skip_count + 1, _MAX_SKIPPED_TILES)


class PruningStage:
    """Searches the tiles of `reducer` on one device. Threads may share it. `is_forced` ignores the costs.

    A neighbour search also uses the values of the tiles that this stage has searched before. Its fragments then lack
    entries that those tiles displace, so they are valid only in this plan.
    """

    def __init__(
        self, reducer: Reducer, cache: BatchCache, device: DeviceName, thread_count: int, is_forced: bool
    ) -> None:
        self._reducer = reducer
        self._metric = reducer.metric
        self._cache = cache
        self._device_name = device
        self._pruner: Pruner = reducer.metric.create_pruner(device, thread_count)
        self._is_forced = is_forced
        # In sorted input, the tiles on the diagonal have far more close pairs than the others.
        self._histories: dict[bool, _YieldHistory] = defaultdict(_YieldHistory)
        self._known_values = KnownValues(reducer) if isinstance(reducer, TopKReducer) else None

    @property
    def device(self) -> Device:
        return self._pruner.device

    def search_tile(self, tile: Tile) -> PrunedTile | None:
        """Return the fragments of `tile`, or None if the dense kernel is faster."""
        grid = self._reducer.grid
        is_on_diagonal = grid.is_on_diagonal(tile)
        history = self._histories[is_on_diagonal]
        if history.skip_tile():
            return None
        query, reference = self._get_chunks(tile)
        pair_count = grid.count_pairs(tile)
        budget = math.inf if self._is_forced else _MAX_TILE_COST * pair_count
        known_values = []
        if self._known_values:
            known_values = list(map(self._known_values.get_values, self._reducer.list_fragments(tile)))
        requires_probe = not (self._is_forced or history.is_confirmed)
        try:
            if requires_probe and query.groups.group_count >= _MIN_PROBED_QUERIES:
                query_count = math.ceil(query.groups.group_count / _QUERIES_PER_PROBE_QUERY)
                self.probe_tile(tile, min(query_count, _MAX_PROBE_QUERIES))
            search = self._create_search(query, None if is_on_diagonal else reference, budget, known_values)
            search.find_pairs()
        except BudgetExceeded:
            history.record_failure()
            return None
        history.record_success(search.cost / max(pair_count, 1))
        if is_on_diagonal and history.is_confirmed:
            self._histories[False].confirm_unless_failed()
        return PrunedTile(self._collect_fragments(tile, search), search.computed_pair_count)

    def probe_tile(self, tile: Tile, query_count: int) -> float:
        """Search for `query_count` evenly spaced queries of `tile`, and return the cost relative to the dense kernel.

        Raise `BudgetExceeded` if that exceeds `_MAX_PROBE_COST`.
        """
        query, reference = self._get_chunks(tile)
        group_count = query.groups.group_count
        query_count = min(query_count, group_count)
        groups = (2 * np.arange(query_count) + 1) * group_count // (2 * query_count)
        records, sample_groups = keep_all_records(query.records.take_records(groups), self.device.xp)
        sample = Chunk(records, sample_groups, self._pruner.load_batch(records))
        known_values = []
        if self._known_values:
            rows = self.device.to_host(query.groups.first_members)[groups]
            values = self._known_values.get_values(tile)[rows]
            # On the diagonal, each query finds itself, which takes one more entry.
            own_column_count = int(self._reducer.grid.is_on_diagonal(tile))
            worst_values = np.full((query_count, own_column_count), get_worst_value(values.dtype))
            known_values.append(np.hstack([values, worst_values]))
        pair_count = query_count / group_count * query.groups.record_count * reference.groups.record_count
        search = self._create_search(sample, reference, _MAX_PROBE_COST * pair_count, known_values)
        search.find_pairs()
        return search.cost / pair_count

    def _get_chunks(self, tile: Tile) -> list[Chunk]:
        grid = self._reducer.grid
        return [
            self._cache.get_batch(axis, grid.get_record_range(axis, chunk_index), self._load_chunk)
            for axis, chunk_index in enumerate(tile)
        ]

    def _load_chunk(self, records: Collection) -> Chunk:
        group_records = merge_equal_sequences if self._metric.has_frequent_duplicates else keep_all_records
        distinct_records, groups = group_records(records, self.device.xp)
        chunk = Chunk(distinct_records, groups, self._pruner.load_batch(distinct_records))
        self.device.synchronize()
        return chunk

    def _create_search(
        self, query: Chunk, reference: Chunk | None, budget: float, known_values: list[np.ndarray]
    ) -> Search:
        if known_values:
            return NeighborSearch(self._metric, self._pruner, query, reference, budget, known_values)
        query_lengths = query.records.lengths
        reference_lengths = (reference or query).records.lengths
        pair_count = len(query_lengths) * len(reference_lengths)
        work = self._metric.estimate_work(query_lengths, reference_lengths)
        pair_seconds = estimate_dense_seconds(self._metric, work, pair_count, self._device_name) / pair_count
        expansion_cost = _EXPANSION_SECONDS[self._device_name] / pair_seconds
        return ThresholdSearch(self._metric, self._pruner, query, reference, budget, expansion_cost)

    def _collect_fragments(self, tile: Tile, search: Search) -> list[Batches]:
        if isinstance(search, ThresholdSearch):
            return [map(self._pack_batch, search.generate_record_pairs(BATCH_ELEMENTS))]
        assert isinstance(search, NeighborSearch)
        assert self._known_values
        fragments: list[Batches] = []
        for fragment, table in zip(self._reducer.list_fragments(tile), search.tables, strict=True):
            batch = self._pack_batch(table.get_result())
            self._known_values.add_fragment(fragment, batch["value"])
            fragments.append([batch])
        return fragments

    def _pack_batch(self, fields: tuple[DeviceArray, ...]) -> np.ndarray:
        return np.rec.fromarrays(list(map(self.device.to_host, fields)), self._reducer.dtype)
