"""The summary of an open-ended DTW table by blocks of columns."""

from types import ModuleType
from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.collection import Collection
from warpmill.drivers.base import Device

_UNSET_CHECKSUM = -1


class BlockTable(NamedTuple):
    """For each (query, block), the checksum of the block's last column and the minimum of its last row.

    `final_states` has the last column of the last block, for one query after another.
    """

    checksums: np.ndarray
    minima: np.ndarray
    final_states: np.ndarray


class BlockKernel(Protocol):
    device: Device

    def compute_blocks(self, queries: Collection, samples: np.ndarray, block_length: int) -> BlockTable:
        """Return the table of `queries` for the blocks of `block_length` in `samples`, in host memory."""


def create_block_table(queries: Collection, block_count: int, xp: ModuleType) -> BlockTable:
    """Return a table for `queries` and `block_count` blocks that no lane has visited, in arrays of the module `xp`."""
    shape = (len(queries), block_count)
    dtype = queries.values.dtype
    checksums = xp.full(shape, _UNSET_CHECKSUM, np.int64)
    return BlockTable(checksums, xp.empty(shape, dtype), xp.empty(len(queries.values), dtype))
