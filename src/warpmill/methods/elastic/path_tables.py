"""Compute the warping paths of a batch of pairs without storing their tables.

A forward pass stores only the boundaries between square blocks. The traceback then recomputes, with their moves, the
few blocks that a path crosses.
"""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets, expand_counts
from warpmill.core.collection import Collection
from warpmill.drivers.base import Radius
from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.methods.elastic.band import compute_band_limits
from warpmill.methods.elastic.blocks import MOVE_LEFT, MOVE_UP, UNUSED_OFFSET, BlockField, BlockKernel

# The open axis of a table is the one whose ends a path may skip. The first series is the rows.
OPEN_NEITHER, OPEN_ROWS, OPEN_COLUMNS = range(3)


class WarpingPaths(NamedTuple):
    """Path p has the (row, column) cells `cells[offsets[p]:offsets[p + 1]]` and the cost `costs[p]`."""

    costs: np.ndarray
    cells: np.ndarray
    offsets: np.ndarray


class PathPairs(NamedTuple):
    """The indices of the two series of each pair, and the axes whose start and whose end its path may skip."""

    row_records: np.ndarray
    column_records: np.ndarray
    open_start_axes: np.ndarray
    open_end_axes: np.ndarray


class PathTables:
    """The tables of `pairs` of `series`, within `radius`.

    For each pair, `_boundaries` stores the row above each row of blocks and the table's last row, then the column left
    of each column of blocks and the last column. A stored row starts at column -1, and a stored column at row -1.
    """

    def __init__(
        self,
        kernel: BlockKernel,
        series: Collection,
        pairs: PathPairs,
        radius: Radius | None,
        block_size: int,
    ) -> None:
        self._kernel = kernel
        self._block_size = block_size
        row_records, column_records, open_start_axes, self._open_end_axes = pairs
        self._row_sample_offsets = series.offsets[row_records]
        self._column_sample_offsets = series.offsets[column_records]
        self._row_counts = n = series.lengths[row_records]
        self._column_counts = m = series.lengths[column_records]
        self._min_diagonals, self._max_diagonals = compute_band_limits(n, m, radius)
        self._block_row_counts = -(-n // block_size)
        self._block_column_counts = -(-m // block_size)

        stored_row_sizes = (self._block_row_counts + 1) * (m + 1)
        stored_column_sizes = (self._block_column_counts + 1) * (n + 1)
        pair_offsets = compute_offsets(stored_row_sizes + stored_column_sizes)
        self._stored_row_offsets = pair_offsets[:-1]
        self._stored_column_offsets = pair_offsets[:-1] + stored_row_sizes
        boundaries = np.full(pair_offsets[-1], np.inf, series.values.dtype)
        self._initialize_start_costs(boundaries, open_start_axes)

        xp = kernel.device.xp
        self._boundaries = xp.asarray(boundaries)
        self._step_offsets = compute_offsets(n + m)
        self._steps = xp.zeros(self._step_offsets[-1], np.uint8)

    def compute_paths(self) -> WarpingPaths:
        """Return the optimal path of each pair. Call this once, because the traceback overwrites the boundaries."""
        self._compute_boundaries()
        last_cells, cost_offsets = self._find_path_ends()
        # The traceback overwrites the cost of an open end, and it is the first to compute that of a fixed end.
        open_end_costs = self._read_boundary_costs(cost_offsets)
        path_lengths = self._trace_back_paths(last_cells)
        fixed_end_costs = self._read_boundary_costs(cost_offsets)
        costs = np.where(self._open_end_axes == OPEN_NEITHER, fixed_end_costs, open_end_costs)

        path_offsets = compute_offsets(path_lengths)
        cells = np.empty((path_offsets[-1], 2), np.int64)
        steps = self._kernel.device.to_host(self._steps)
        _decode_steps(steps, self._step_offsets, path_offsets, last_cells, cells)
        return WarpingPaths(costs, cells, path_offsets)

    def _initialize_start_costs(self, boundaries: np.ndarray, open_start_axes: np.ndarray) -> None:
        """Set each cell of `boundaries` from which a path may start to 0, according to `open_start_axes`."""
        boundaries[self._stored_row_offsets] = 0
        for pair in np.flatnonzero(open_start_axes != OPEN_NEITHER):
            row_offset = self._stored_row_offsets[pair]
            column_offset = self._stored_column_offsets[pair]
            row_stride = self._column_counts[pair] + 1
            if open_start_axes[pair] == OPEN_COLUMNS:
                boundaries[row_offset : row_offset + row_stride] = 0
            else:
                boundaries[column_offset : column_offset + self._row_counts[pair] + 1] = 0
                # Each stored row has its own copy of a cell of column -1.
                boundaries[row_offset:column_offset:row_stride] = 0

    def _compute_boundaries(self) -> None:
        """Run the forward pass by anti-diagonals of blocks (wavefronts), whose blocks are mutually independent."""
        block_size = self._block_size
        wavefront_counts = self._block_row_counts + self._block_column_counts - 1
        # With a fixed end, the traceback computes the last block.
        wavefront_counts[self._open_end_axes == OPEN_NEITHER] -= 1
        for wavefront_index in range(wavefront_counts.max()):
            start_block_rows = np.maximum(wavefront_index - self._block_column_counts + 1, 0)
            stop_block_rows = np.minimum(self._block_row_counts, wavefront_index + 1)
            block_counts = np.where(wavefront_index < wavefront_counts, stop_block_rows - start_block_rows, 0)
            pairs, ordinals = expand_counts(block_counts)
            block_rows = start_block_rows[pairs] + ordinals
            first_rows = block_rows * block_size
            first_columns = (wavefront_index - block_rows) * block_size
            last_rows = np.minimum(first_rows + block_size, self._row_counts[pairs]) - 1
            last_columns = np.minimum(first_columns + block_size, self._column_counts[pairs]) - 1
            is_in_band = last_columns - first_rows >= self._min_diagonals[pairs]
            is_in_band &= first_columns - last_rows <= self._max_diagonals[pairs]
            if is_in_band.any():
                blocks = self._describe_blocks(pairs[is_in_band], last_rows[is_in_band], last_columns[is_in_band])
                self._kernel.compute_blocks(blocks, self._boundaries, self._steps, with_traceback=False)

    def _find_path_ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the last (row, column) of each path, and the offset of its cost in `_boundaries`."""
        n = self._row_counts
        m = self._column_counts
        # `last_row_offsets` and `last_column_offsets` locate column 0 and row 0 of those boundaries.
        last_row_offsets = self._stored_row_offsets + self._block_row_counts * (m + 1) + 1
        last_column_offsets = self._stored_column_offsets + self._block_column_counts * (n + 1) + 1
        end_rows = n - 1
        end_columns = m - 1
        for pair in np.flatnonzero(self._open_end_axes == OPEN_COLUMNS):
            end_columns[pair] = self._find_minimum_index(last_row_offsets[pair], m[pair])
        has_open_rows = self._open_end_axes == OPEN_ROWS
        for pair in np.flatnonzero(has_open_rows):
            end_rows[pair] = self._find_minimum_index(last_column_offsets[pair], n[pair])
        cost_offsets = np.where(has_open_rows, last_column_offsets + end_rows, last_row_offsets + end_columns)
        return np.stack([end_rows, end_columns], axis=1), cost_offsets

    def _find_minimum_index(self, offset: int, length: int) -> int:
        """Return the index of the first minimum of the `length` boundary cells from `offset` on."""
        return int(self._boundaries[offset : offset + length].argmin())

    def _read_boundary_costs(self, offsets: np.ndarray) -> np.ndarray:
        device = self._kernel.device
        return device.to_host(self._boundaries[device.xp.asarray(offsets)])

    def _trace_back_paths(self, last_cells: np.ndarray) -> np.ndarray:
        """Write the moves from `last_cells` to `_steps`, one block per kernel call, and return the path lengths."""
        i = last_cells[:, 0].copy()
        j = last_cells[:, 1].copy()
        path_lengths = np.zeros(len(last_cells), np.int64)
        active_pairs = np.arange(len(last_cells))
        while len(active_pairs):
            blocks = self._describe_blocks(active_pairs, i[active_pairs], j[active_pairs])
            blocks[:, BlockField.STEP_OFFSET] = self._step_offsets[active_pairs] + path_lengths[active_pairs]
            tracebacks = self._kernel.compute_blocks(blocks, self._boundaries, self._steps, with_traceback=True)
            rows_traversed, columns_traversed, step_counts = self._kernel.device.to_host(tracebacks).T
            i[active_pairs] -= rows_traversed
            j[active_pairs] -= columns_traversed
            path_lengths[active_pairs] += step_counts
            active_pairs = np.flatnonzero((i >= 0) & (j >= 0))
        return path_lengths

    def _describe_blocks(self, pairs: np.ndarray, last_rows: np.ndarray, last_columns: np.ndarray) -> np.ndarray:
        """Return the blocks of `pairs` from the nearest stored boundaries to (`last_rows`, `last_columns`)."""
        block_rows = last_rows // self._block_size
        block_columns = last_columns // self._block_size
        first_rows = block_rows * self._block_size
        first_columns = block_columns * self._block_size
        corner_diagonals = first_columns - first_rows
        row_strides = self._column_counts[pairs] + 1
        column_strides = self._row_counts[pairs] + 1
        top_offsets = self._stored_row_offsets[pairs] + block_rows * row_strides + first_columns
        left_offsets = self._stored_column_offsets[pairs] + block_columns * column_strides + first_rows

        blocks = np.full((len(pairs), len(BlockField)), UNUSED_OFFSET, np.int64)
        blocks[:, BlockField.ROW_SAMPLE_OFFSET] = self._row_sample_offsets[pairs] + first_rows
        blocks[:, BlockField.COLUMN_SAMPLE_OFFSET] = self._column_sample_offsets[pairs] + first_columns
        blocks[:, BlockField.ROW_COUNT] = last_rows - first_rows + 1
        blocks[:, BlockField.COLUMN_COUNT] = last_columns - first_columns + 1
        blocks[:, BlockField.MIN_DIAGONAL] = self._min_diagonals[pairs] - corner_diagonals
        blocks[:, BlockField.MAX_DIAGONAL] = self._max_diagonals[pairs] - corner_diagonals
        blocks[:, BlockField.TOP_OFFSET] = top_offsets
        blocks[:, BlockField.LEFT_OFFSET] = left_offsets
        blocks[:, BlockField.BOTTOM_OFFSET] = top_offsets + row_strides
        blocks[:, BlockField.RIGHT_OFFSET] = left_offsets + column_strides
        blocks[:, BlockField.CORNER_DIAGONAL] = corner_diagonals
        blocks[:, BlockField.LONGER_LENGTH] = np.maximum(row_strides, column_strides) - 1
        return blocks


@compile_kernel
def _decode_steps(
    steps: np.ndarray, step_offsets: np.ndarray, path_offsets: np.ndarray, last_cells: np.ndarray, cells: np.ndarray
) -> None:
    """Fill `cells` from `steps`, which lead backwards from `last_cells`. A path's final step leaves the table."""
    for pair in range(len(last_cells)):
        i = last_cells[pair, 0]
        j = last_cells[pair, 1]
        stop = path_offsets[pair + 1]
        for step_index in range(stop - path_offsets[pair]):
            cells[stop - 1 - step_index, 0] = i
            cells[stop - 1 - step_index, 1] = j
            move = steps[step_offsets[pair] + step_index]
            i -= move != MOVE_LEFT
            j -= move != MOVE_UP
