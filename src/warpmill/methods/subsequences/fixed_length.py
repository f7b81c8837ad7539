"""The search for stretches of the query's length, as in the UCR suite.

A hit overlaps at most one of several stretches of length n whose starts are at least 2n - 1 apart. So once K such
stretches are known, K hits are at least as good as the worst of them, and its cost is a limit for all other stretches.
"""

import threading
from collections.abc import Iterable
from functools import lru_cache, partial

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.options import DeviceName
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.subsequences.base import Hit, SubsequenceSearch
from warpmill.methods.subsequences.candidates import CandidatePool, parse_candidates, select_separated_candidates
from warpmill.methods.subsequences.queries import BoundedQuery, StretchKernel, create_bounded_query

_BATCH_GROWTH_FACTOR = 3  # A batch has this multiple of the groups that have contributed to its limit.
_MIN_GROUPS_PER_HIT = 2
_CELL_RATES = {"cpu": 8e9, "gpu": 2e12}  # Of one core or GPU, for float32 and one channel.
_STRETCH_SECONDS = {"cpu": 2e-8, "gpu": 5e-10}
_CHECKPOINT_BYTES_PER_HIT = 200
_TYPICAL_CELL_FRACTION = 0.03  # The cells that pruning leaves depend on the data.


class FixedLengthSearch(SubsequenceSearch):
    """A checkpoint has the candidate count of each query, and then the candidates.

    It lacks the candidates that other tiles of its worker have ruled out, so it is valid only for the whole search.
    """

    def estimate_checkpoint_bytes(self) -> float:
        return (
            _CHECKPOINT_BYTES_PER_HIT * len(self.queries) * min(self.options.hits * self.tile_count, self.stream.length)
        )

    def count_cells(self) -> float:
        lengths, query_counts = np.unique(self.queries.lengths, return_counts=True)
        excluded_lengths = lengths - np.array(list(map(self.options.compute_radius, lengths.tolist())))
        table_cells = lengths**2.0 - excluded_lengths * (excluded_lengths - 1.0)
        return float(table_cells @ query_counts) * self.stream.length

    def estimate_seconds(self, device: DeviceName) -> float:
        table_seconds = _TYPICAL_CELL_FRACTION * self.count_cells() / _CELL_RATES[device]
        return self.cell_cost * (table_seconds + len(self.queries) * self.stream.length * _STRETCH_SECONDS[device])

    def create_scanner(self, device: DeviceName, thread_count: int) -> "_FixedLengthScanner":
        is_banded = self.options.window is not None
        if device == "gpu":
            from warpmill.methods.subsequences.gpu import GpuStretchKernel

            return _FixedLengthScanner(self, GpuStretchKernel(self.dtype, self.channel_count, is_banded))
        from warpmill.methods.subsequences.fixed_cpu import CpuStretchKernel

        return _FixedLengthScanner(self, CpuStretchKernel(self.dtype, self.channel_count, is_banded, thread_count))

    def select_hits(self, query_range: range, checkpoints: Iterable[bytes], thread_count: int) -> list[list[Hit]]:
        pools = list(map(self.create_pool, query_range))
        for content in checkpoints:
            for pool, candidates in zip(pools, parse_candidates(content, len(pools)), strict=True):
                pool.add_candidates(candidates)
        query_hits = []
        for pool in pools:
            candidates = pool.candidates[select_separated_candidates(pool.candidates, pool.length, self.options.hits)]
            query_hits.append([Hit(start, start + pool.length, cost) for cost, start in candidates.tolist()])
        return query_hits

    def create_pool(self, query_index: int) -> CandidatePool:
        """Return an empty pool for the query `query_index`."""
        return CandidatePool(int(self.queries.lengths[query_index]), self.options.hits)


class _FixedLengthScanner:
    """Computes the checkpoints of `search` with `kernel`, and keeps the limit of each query from tile to tile."""

    def __init__(self, search: FixedLengthSearch, kernel: StretchKernel) -> None:
        self._search = search
        self._kernel = kernel
        self._pools: dict[int, CandidatePool] = {}
        self._lock = threading.Lock()
        self.device = kernel.device

    def scan_tile(self, tile_index: int, query_range: range) -> list[np.ndarray]:
        search = self._search
        kernel = self._kernel
        start = tile_index * search.tile_length
        stop = min(start + search.tile_length, search.stream.length)
        sample_dtype = None if search.options.znorm else search.dtype
        host_samples = search.stream.read_samples(
            start, stop + search.max_query_length + kernel.group_size, sample_dtype
        )
        with self._lock:
            pools = [self._pools.setdefault(index, search.create_pool(index)) for index in query_range]
        queries = list(map(self._create_query, query_range))
        with self.device.open_session():
            samples = self.device.xp.asarray(host_samples)
            tasks = [
                partial(
                    self._scan_chunk, query, pool, samples, start, range(start, stop)[offset:][: kernel.chunk_length]
                )
                for offset in range(0, stop - start, kernel.chunk_length)
                for query, pool in zip(queries, pools, strict=True)
            ]
            if kernel.thread_count > 1:
                run_in_pool(kernel.thread_count, tasks)
            else:  # A GPU session belongs to the calling thread.
                for task in tasks:
                    task()
        tile_candidates = [pool.list_candidates(start, stop) for pool in pools]
        return [np.array(list(map(len, tile_candidates)), np.int64), np.concatenate(tile_candidates)]

    def _create_query(self, query_index: int) -> BoundedQuery:
        queries = self._search.queries
        options = self._search.options
        values = queries.values[slice(*queries.offsets[query_index : query_index + 2])]
        return create_bounded_query(values, options.compute_radius(len(values)), options.znorm)

    def _scan_chunk(
        self, query: BoundedQuery, pool: CandidatePool, samples: DeviceArray, tile_start: int, starts: range
    ) -> None:
        """Add the candidates of `query` at `starts` to `pool`. `samples` begins at `tile_start` of the stream.

        While few groups have contributed to the limit, the groups are computed in random order and in growing batches.
        """
        kernel = self._kernel
        group_size = kernel.group_size
        group_count = divide_rounding_up(len(starts), group_size)
        compute_groups = kernel.bind_chunk(query, samples, starts.start - tile_start, group_count * group_size)
        min_batch_size = max(kernel.min_batch_size, _MIN_GROUPS_PER_HIT * self._search.options.hits)
        remaining_groups = _get_random_order(group_count)
        while len(remaining_groups):
            self.device.raise_if_cancelled()
            batch_size = max(min_batch_size, _BATCH_GROWTH_FACTOR * pool.searched_group_count)
            batch, remaining_groups = np.split(remaining_groups, [batch_size])
            groups = np.sort(batch) if len(batch) < group_count else np.arange(group_count, dtype=np.int32)
            group_starts = groups * np.int32(group_size)
            limit = pool.limit
            costs = compute_groups(group_starts, query.widen_limit(limit))
            indices = self.device.xp.flatnonzero(costs <= min(limit, float(np.finfo(costs.dtype).max)))
            host_costs = self.device.to_host(costs[indices])
            group_indices, lanes = np.divmod(self.device.to_host(indices), group_size)
            candidate_starts = starts.start + (group_starts[group_indices] + lanes)
            is_in_chunk = candidate_starts < starts.stop
            pool.add_results(host_costs[is_in_chunk], candidate_starts[is_in_chunk], len(batch))


@lru_cache(maxsize=4)
def _get_random_order(group_count: int) -> np.ndarray:
    """Return a fixed permutation of `group_count` groups. It affects only the time."""
    return np.random.default_rng(0).permutation(group_count).astype(np.int32)
