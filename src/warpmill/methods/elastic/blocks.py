"""The interface of the kernels that compute rectangular blocks of tables by anti-diagonals.

A block is described by one row of an int64 array, with the fields of `BlockField`. A kernel reads the block's top and
left boundaries, each of which starts with the corner cell. It writes the block's last row and last column to the
bottom and right boundaries, after their corner cells. With traceback, it then follows the optimal path from the
block's last cell until the path leaves the block.
"""

from enum import IntEnum
from typing import Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.base import Device
from warpmill.methods.elastic.dtw_gpu import create_kernel_variants
from warpmill.methods.elastic.recurrence import RecurrenceSpec

# The predecessor of a cell, in the order that breaks ties. The values match `kernels/series_blocks.cuh`.
MOVE_DIAGONAL = 1
MOVE_UP = 2
MOVE_LEFT = 3

UNUSED_OFFSET = -1
TRACEBACK_FIELD_COUNT = 3  # A traceback reports the rows, the columns and the steps that it traversed.


class BlockField(IntEnum):
    """The columns of an array of blocks, in the order of the struct `Block` in `kernels/series_blocks.cuh`."""

    # The indices of the samples of the block's first row and first column.
    ROW_SAMPLE_OFFSET = 0
    COLUMN_SAMPLE_OFFSET = 1
    ROW_COUNT = 2
    COLUMN_COUNT = 3
    # The band, as inclusive limits of `column - row` within the block.
    MIN_DIAGONAL = 4
    MAX_DIAGONAL = 5
    # Offsets into `boundaries`.
    TOP_OFFSET = 6
    LEFT_OFFSET = 7
    BOTTOM_OFFSET = 8
    RIGHT_OFFSET = 9
    # Offsets into the scratch arrays of a GPU launch, which the GPU kernel's host code assigns.
    COST_OFFSET = 10
    MOVE_OFFSET = 11
    # The offset into `steps` at which the traceback writes its moves.
    STEP_OFFSET = 12
    # The `column - row` of the block's first cell in its table, and the longer side of that table.
    CORNER_DIAGONAL = 13
    LONGER_LENGTH = 14


class BlockKernel(Protocol):
    """A kernel that stores the samples of a collection on one device."""

    device: Device

    def compute_blocks(
        self, blocks: np.ndarray, boundaries: DeviceArray, steps: DeviceArray, *, with_traceback: bool
    ) -> DeviceArray:
        """Compute the mutually independent `blocks`, and update `boundaries`.

        With `with_traceback`, write each path's moves to `steps`, and return its (rows, columns, steps) in the block.
        """


def generate_cuda_source(spec: RecurrenceSpec) -> str:
    """Return the source of `kernels/series_blocks.cuh` for the recurrence of `spec`."""
    variant, _ = create_kernel_variants(spec.dtype, spec.channel_count, is_banded=False, name=spec.name)
    return variant.generate_source("series_blocks")


def split_into_batches(item_sizes: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Split the indices of `item_sizes` wherever their cumulative sum passes a multiple of `batch_size`."""
    split_indices = np.flatnonzero(np.diff(item_sizes.cumsum() // batch_size)) + 1
    return np.split(np.arange(len(item_sizes)), split_indices)
