"""Recompute the blocks of one query in sequence, on the CPU."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from warpmill.methods.subsequences.open_cpu import sweep_samples


class BlockUpdater(NamedTuple):
    """Overwrites the `minima` and `checksums` of `query`. `read_samples` takes the start and stop of a block."""

    query: np.ndarray
    read_samples: Callable[[int, int], np.ndarray]
    block_length: int
    minima: np.ndarray
    checksums: np.ndarray

    def update_block(self, state: np.ndarray, block: int) -> np.ndarray:
        """Advance `state` across `block`, record the block's minimum and checksum, and return the cost of each end."""
        samples = self.read_samples(block * self.block_length, (block + 1) * self.block_length)
        end_costs, self.checksums[block] = sweep_samples(self.query, samples, state)
        self.minima[block] = end_costs.min()
        return end_costs

    def update_blocks(self, state: np.ndarray, first_block: int, stop_block: int) -> int:
        """Advance `state` from `first_block` until it equals a recorded column, or to `stop_block`. Return the stop."""
        for block in range(first_block, stop_block):
            previous_checksum = self.checksums[block]
            self.update_block(state, block)
            if self.checksums[block] == previous_checksum:
                return block + 1
        return stop_block

    def finish_lanes(self, lanes: Iterable[tuple[int, np.ndarray]]) -> np.ndarray | None:
        """Continue `lanes`, which are (next block, state) in ascending order. Return the last column if one reaches it.

        A lane that overtakes another includes that lane's paths, so no block is computed twice.
        """
        stop_block = 0
        for first_block, state in lanes:
            if first_block >= stop_block:
                stop_block = self.update_blocks(state, first_block, len(self.minima))
                if stop_block == len(self.minima):
                    return state
        return None
