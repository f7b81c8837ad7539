"""Select the hits of an open-ended search from the minima of its blocks.

A selected hit's samples become infinite, which can only raise other costs. So a block's minimum remains a lower bound,
and only a block whose bound is the smallest has to be recomputed.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.subsequences.base import Hit
from warpmill.methods.subsequences.block_updates import BlockUpdater
from warpmill.methods.subsequences.blocks import BlockTable
from warpmill.methods.subsequences.open_cpu import sweep_samples
from warpmill.methods.subsequences.stream import SampleStream
from warpmill.methods.subsequences.strips_cpu import STRIP_LENGTH

_READ_MARGIN = 1 << 13  # A read includes this many samples on each side, which the next sweeps are likely to need.
_MAX_SWEEP_LENGTH = 1 << 16
_LOOKBACK_GROWTH_FACTOR = 4


class OpenHitSelector:
    """Selects the hits of `query` in `stream`, from the checkpoints `tiles` with blocks of `block_length`."""

    def __init__(self, query: np.ndarray, stream: SampleStream, tiles: Sequence[BlockTable], block_length: int) -> None:
        self._query = query
        self._stream = stream
        self._block_length = block_length
        self._minima = np.concatenate([tile.minima for tile in tiles])
        self._checksums = np.concatenate([tile.checksums[1:] for tile in tiles])
        self._intervals: list[tuple[int, int]] = []  # The (start, end) of each selected hit, in ascending order.
        self._buffer_start = 0
        self._buffer = np.empty((query.shape[1], 0), query.dtype)
        # A tile's last column is continued if the warm-up of the next tile gave another column.
        self._updater.finish_lanes(
            (index * len(tile.minima), tile.final_states.copy())
            for index, (tile, next_tile) in enumerate(pairwise(tiles), 1)
            if tile.checksums[-1] != next_tile.checksums[0]
        )

    @property
    def _updater(self) -> BlockUpdater:
        return BlockUpdater(self._query, self._read_samples, self._block_length, self._minima, self._checksums)

    def select_hits(self, hit_count: int) -> list[Hit]:
        """Return the best `hit_count` hits, or as many as exist."""
        hits: list[Hit] = []
        while len(hits) < hit_count:
            block = int(self._minima.argmin())
            lower_bound = self._minima[block]
            if lower_bound == np.inf:
                break
            end_costs = self._recompute_block(block)
            if self._minima[block] == lower_bound:
                end = block * self._block_length + int(end_costs.argmin()) + 1
                start = end - self._find_hit_length(end, lower_bound)
                hits.append(Hit(start, end, float(lower_bound)))
                insort(self._intervals, (start, end))
        return hits

    def _recompute_block(self, block: int) -> np.ndarray:
        """Return the exact cost of each end in `block`, for paths that avoid the selected hits.

        A sweep from a later column overestimates the state, and the recorded state underestimates it. So the state is
        exact if the two are equal, or if the sweep starts in a hit.
        """
        start = block * self._block_length
        hit_index = bisect_left(self._intervals, (start,))
        max_lookback = max(start - self._intervals[hit_index - 1][1], 0) if hit_index else start
        lookback = 2 * len(self._query)
        while True:
            sweep_start = start - round_up_to_multiple(min(lookback, max_lookback), STRIP_LENGTH)
            state, _, checksum = self._sweep_range(sweep_start, start)
            if lookback >= max_lookback or checksum == self._checksums[block - 1]:
                break
            lookback *= _LOOKBACK_GROWTH_FACTOR
        previous_checksum = self._checksums[block]
        end_costs = self._updater.update_block(state, block)
        if self._checksums[block] != previous_checksum:
            # Continuing as far as the lookback keeps the total work linear if a hit has outdated many blocks.
            stop_block = block + 1 + (start - sweep_start) // self._block_length
            self._updater.update_blocks(state, block + 1, min(stop_block, len(self._minima)))
        return end_costs

    def _find_hit_length(self, end: int, cost: float) -> int:
        """Return the length of the shortest stretch up to `end` that has `cost`."""

        def has_cost(length: int) -> bool:
            return self._sweep_range(end - length, end)[1] <= cost

        min_length = 1
        max_length = len(self._query)
        while max_length < end and not has_cost(max_length):
            min_length = max_length + 1
            max_length *= 2
        return min_length + bisect_left(range(min_length, max_length), True, key=has_cost)

    def _sweep_range(self, start: int, stop: int) -> tuple[np.ndarray, float, int]:
        """Return the state, last cost and checksum of the paths within the columns from `start` to `stop`."""
        state = np.full(len(self._query), np.inf, self._query.dtype)
        last_cost = np.inf
        checksum = 0
        for sweep_start in range(start, stop, _MAX_SWEEP_LENGTH):
            samples = self._read_samples(sweep_start, min(sweep_start + _MAX_SWEEP_LENGTH, stop))
            end_costs, checksum = sweep_samples(self._query, samples, state)
            last_cost = end_costs[-1]
        return state, last_cost, checksum

    def _read_samples(self, start: int, stop: int) -> np.ndarray:
        """Return the samples from `start` to `stop`, with infinity in the selected hits."""
        if start < self._buffer_start or stop > self._buffer_start + self._buffer.shape[1]:
            self._buffer_start = start - _READ_MARGIN
            self._buffer = self._stream.read_samples(self._buffer_start, stop + _READ_MARGIN, self._query.dtype)
        samples = self._buffer[:, start - self._buffer_start : stop - self._buffer_start].copy()
        first_index = max(bisect_left(self._intervals, (start,)) - 1, 0)
        for hit_start, hit_end in self._intervals[first_index : bisect_left(self._intervals, (stop,))]:
            samples[:, max(hit_start - start, 0) : max(hit_end - start, 0)] = np.inf
        return samples
