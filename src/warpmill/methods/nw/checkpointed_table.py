"""Trace an optimal path through an alignment table without storing the full table.

Two vectorised passes store rows and columns at regular intervals. These checkpoints divide the table into blocks, and
the traceback recomputes only the blocks that the path crosses. Cell (i, j) aligns the first i symbols of the row
sequence with the first j symbols of the column sequence.
"""

from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.drivers.base import Device
from warpmill.drivers.batch import Batch
from warpmill.drivers.cpu.long_pair import LongPair
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.methods.nw.alignment_path import AlignmentPath, EndCell, build_path, select_end_cell
from warpmill.methods.nw.arithmetic import KeyArithmetic
from warpmill.methods.nw.block_traceback import FROM_DIAGONAL, PATH_START, fill_block, trace_block
from warpmill.methods.nw.cpu import CpuDriverFactory, create_long_pair_recurrence

# For blocks of side s, the checkpoints use about this many bytes times n * m / s, and a block's moves use s * s
# bytes. The block size is selected to make the two equal.
_CHECKPOINT_BYTES_PER_CELL = 16


class _Block(NamedTuple):
    """The results of `fill_block`, with the best local cell in table coordinates."""

    moves: np.ndarray
    last_row: np.ndarray
    last_column: np.ndarray
    best_cell: EndCell


class _Axis:
    """One sequence of the pair, and the checkpoints at positions along it.

    A checkpoint is a (field, position on the other axis) array. Its first field has the best keys, and its last field
    has the best keys that continue in a gap along this axis.
    """

    def __init__(self, arithmetic: KeyArithmetic, encoded_record: Collection) -> None:
        self.encoded_record = encoded_record
        self.codes = encoded_record.values
        self.length = len(self.codes)
        # The contribution of each prefix to the offset of a cell.
        if arithmetic.mode == "local":
            self.key_offsets = np.zeros(self.length + 1, np.int64)
        else:
            self.key_offsets = np.append(0, arithmetic.extension_costs.astype(np.int64)[self.codes].cumsum())
        # The cells that align each prefix with the empty prefix of the other sequence.
        if arithmetic.mode == "overlap":
            self.boundary = self.key_offsets
        else:
            self.boundary = np.append(0, arithmetic.table[0].astype(np.int64)[self.codes])
        self.checkpoint_positions: list[int] = []
        self.checkpoints: list[np.ndarray] = []
        self.interval_maximums: list[int] = []  # In local mode, the best key between consecutive checkpoints.

    def add_checkpoint(self, position: int, checkpoint: np.ndarray) -> None:
        self.checkpoint_positions.append(position)
        self.checkpoints.append(checkpoint)

    def find_checkpoint_before(self, position: int) -> tuple[int, np.ndarray]:
        """Return the position and the cells of the last checkpoint that is strictly before `position`."""
        index = int(np.searchsorted(self.checkpoint_positions, position)) - 1
        return self.checkpoint_positions[index], self.checkpoints[index]

    def find_interval_ends(self, key: int) -> list[int]:
        """Return the end positions of the intervals whose maximum is `key`, or the axis length if there are none."""
        intervals = zip(self.checkpoint_positions[1:], self.interval_maximums, strict=True)
        return [position for position, maximum in intervals if maximum == key] or [self.length]


class CheckpointedTable:
    """The table of one encoded pair. A table of up to `min_block_size ** 2` cells is a single block."""

    def __init__(
        self,
        arithmetic: KeyArithmetic,
        cell_dtype: str,
        row_record: Collection,
        column_record: Collection,
        min_block_size: int,
    ) -> None:
        self._arithmetic = arithmetic
        self._cell_dtype = cell_dtype
        self._is_local = arithmetic.mode == "local"
        self._substitution_table = arithmetic.table.astype(np.int64)
        self._extension_costs = arithmetic.extension_costs.astype(np.int64)
        self._rows = _Axis(arithmetic, row_record)
        self._columns = _Axis(arithmetic, column_record)
        cell_count = self._rows.length * self._columns.length
        self._min_block_size = min_block_size
        self._block_size = max(min_block_size, int((_CHECKPOINT_BYTES_PER_CELL * cell_count) ** (1 / 3)))
        self._is_single_block = cell_count <= min_block_size**2

        axes = (self._rows, self._columns)
        other_axes = (self._columns, self._rows)
        for axis, other_axis in zip(axes, other_axes, strict=True):
            axis.add_checkpoint(0, np.stack([other_axis.boundary, other_axis.boundary - arithmetic.opening_cost]))
        if not self._is_single_block:
            with ThreadPoolExecutor(len(axes)) as executor:
                list(executor.map(self._compute_checkpoints, axes, other_axes))

    def trace_path(self) -> AlignmentPath:
        """Return an optimal path. In global mode, it is extended by end gaps to the corners of the table."""
        end_cell = self._find_end_cell()
        _, i, j = end_cell
        reversed_segments = []
        state = FROM_DIAGONAL
        while i > 0 and j > 0 and state != PATH_START:
            moves = self._compute_block(i, j).moves
            reversed_segment, row_step, column_step, state = trace_block(moves, state, sum(moves.shape))
            reversed_segments.append(reversed_segment)
            i -= row_step
            j -= column_step
        table_shape = (self._rows.length, self._columns.length)
        return build_path(self._arithmetic.mode, table_shape, (i, j), end_cell, reversed_segments)

    def _compute_checkpoints(self, axis: _Axis, other_axis: _Axis) -> None:
        """Run the long-pair driver with `axis` as its columns, and store the right boundary of each block."""
        long_pair, strip_width = self._create_long_pair(row_axis=other_axis, column_axis=axis)
        strips_per_block = max(self._block_size // strip_width, 1)
        first_strip_index = 0
        for strip_index in range(long_pair.strip_count):
            long_pair.compute_strip(strip_index, Device().raise_if_cancelled)
            # The first strip is left-padded, so positions are counted from the end of the sequence.
            remaining_strip_count = long_pair.strip_count - 1 - strip_index
            if remaining_strip_count % strips_per_block != 0:
                continue
            position = axis.length - remaining_strip_count * strip_width
            axis.add_checkpoint(position, np.insert(long_pair.get_right_boundary(), 0, axis.boundary[position], axis=1))
            axis.interval_maximums.append(int(long_pair.accumulators[first_strip_index : strip_index + 1].max()))
            first_strip_index = strip_index + 1

    def _create_long_pair(self, row_axis: _Axis, column_axis: _Axis) -> tuple[LongPair, int]:
        """Return the `LongPair` of `row_axis` against `column_axis`, and its column count per strip."""
        arithmetic = self._arithmetic
        sweep = Sweep.from_recurrence(create_long_pair_recurrence(arithmetic, self._cell_dtype), is_skewed=True)
        settings = CpuDriverFactory(thread_count=1).create_score_drivers(arithmetic, self._cell_dtype).settings
        row_batch = Batch(arithmetic.build_features(row_axis.encoded_record, self._cell_dtype), 0)
        column_batch = Batch(arithmetic.build_features(column_axis.encoded_record, self._cell_dtype), 0)
        columns_per_lane = min(sweep.strip_column_count, max(self._min_block_size // sweep.lane_count, 1))
        row_features = row_batch.build_row_layout().values
        strips = column_batch.build_column_strips(0, sweep.lane_count, columns_per_lane)
        long_pair = LongPair(sweep, settings, row_features, row_axis.length, strips, column_axis.length)
        return long_pair, columns_per_lane * sweep.lane_count

    def _compute_block(self, i: int, j: int) -> _Block:
        """Recompute the cells from the nearest checkpoints above and left of cell (i, j) up to that cell."""
        top_row, row_checkpoint = self._rows.find_checkpoint_before(i)
        left_column, column_checkpoint = self._columns.find_checkpoint_before(j)
        fields = [0, -1]  # With linear gap costs, a checkpoint's single field serves as both.
        moves, last_row, last_column, best_cell = fill_block(
            self._rows.codes[top_row:i],
            self._columns.codes[left_column:j],
            row_checkpoint[fields, left_column : j + 1].astype(np.int64, order="C"),
            column_checkpoint[fields, top_row : i + 1].astype(np.int64, order="C"),
            self._substitution_table,
            self._extension_costs,
            self._arithmetic.opening_cost,
            self._is_local,
        )
        best_key, best_row, best_column = best_cell.tolist()
        return _Block(moves, last_row, last_column, EndCell(best_key, top_row + best_row, left_column + best_column))

    def _find_end_cell(self) -> EndCell:
        rows = self._rows
        columns = self._columns
        if rows.length == 0 or columns.length == 0:
            key = rows.boundary[-1] + columns.boundary[-1] - rows.key_offsets[-1] - columns.key_offsets[-1]
            return EndCell(int(key), 0, 0)
        if self._is_local:
            return self._find_local_end_cell()
        return select_end_cell(self._arithmetic.mode, *self._compute_final_keys())

    def _find_local_end_cell(self) -> EndCell:
        """Return the cell with the maximum key, from the blocks whose row and column intervals both contain it."""
        max_key = max(self._rows.interval_maximums, default=0)
        for i, j in product(self._rows.find_interval_ends(max_key), self._columns.find_interval_ends(max_key)):
            best_cell = self._compute_block(i, j).best_cell
            if best_cell.key >= max_key:
                return best_cell
        raise AssertionError(f"no block contains the maximum key {max_key}")

    def _compute_final_keys(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the keys of the last row and of the last column, without their offsets."""
        rows = self._rows
        columns = self._columns
        if self._is_single_block:
            block = self._compute_block(rows.length, columns.length)
            last_row = block.last_row
            last_column = block.last_column
        else:
            last_row = rows.checkpoints[-1][0]
            last_column = columns.checkpoints[-1][0]
        last_row_keys = last_row - columns.key_offsets - rows.key_offsets[-1]
        last_column_keys = last_column - rows.key_offsets - columns.key_offsets[-1]
        return last_row_keys, last_column_keys
