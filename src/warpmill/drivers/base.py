"""Distribute the pairs of two batches between the two drivers of a device.

The many-pairs driver computes one pair per lane. The long-pair driver uses all lanes for one pair.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import CancelledError
from contextlib import AbstractContextManager, nullcontext
from itertools import combinations_with_replacement
from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.batch import Batch
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple

# (numerator, offset, denominator). The band radius of a pair is (numerator * max(n, m) + offset) // denominator.
type Radius = tuple[int, int, int]

PARAMETERS_OFFSET = 3  # The index of the recurrence's parameters in the settings, after the radius.
_MIN_PARAMETER_WORDS = 13  # The length of `Settings::parameters` in `kernels/common.cuh`.
_WORD_BYTES = 8
_ZERO_RADIUS = (0, 0, 1)

# The reference batch is used as rows only if that reduces the padded cell count to less than this fraction.
_TRANSPOSE_CELL_FRACTION = 0.95
# A group uses the long-pair driver if padding multiplies its size by more than this ratio, and the padded
# group also has more than this many elements.
_MAX_GROUP_PADDING_RATIO = 4
_MAX_SPARSE_GROUP_SIZE = 2**23
_MIN_COST_DIFFERENCE = 1e-9  # Prevents a division by zero.


class Device:
    """The processor that computes and stores results. This class is the CPU, and `GpuDevice` extends it."""

    xp: ModuleType = np  # The array module: NumPy or CuPy.
    block_size = 0  # The side length of the smallest matrix that uses the device efficiently, or 0 for any.
    cancelled = False  # Another thread sets this flag to abort the running calls.

    def raise_if_cancelled(self) -> None:
        """Raise `CancelledError` if `cancelled` is set."""
        if self.cancelled:
            raise CancelledError

    def open_session(self) -> AbstractContextManager[None]:
        """Return the context in which the calling thread may use the device."""
        return nullcontext()

    def synchronize(self) -> None:
        """Wait for the work of the calling thread, so that other threads may read its results."""

    def to_host(self, array: DeviceArray) -> np.ndarray:
        """Return `array` as a NumPy array."""
        return array


class DriverTuning(NamedTuple):
    """Overrides of the drivers' sizes and heuristics. They affect speed and memory use, never a computed value."""

    # Row records longer than this use the long-pair driver. If None, `CostModel` determines the limit.
    many_pairs_max_row_length: float | None = None
    # Steps in a row block of the CPU's many-pairs driver, a power of two. A block crosses every strip before the
    # next one starts, so that its boundaries stay in the cache.
    row_block_steps: int = 1024
    # Replaces `Device.block_size` on a GPU. None keeps the default.
    gpu_block_size: int | None = None


DEFAULT_TUNING = DriverTuning()


class CostModel(NamedTuple):
    """The properties of a device that determine the choice of driver. Costs are in cells.

    A work item of the many-pairs driver is one row record against one group of `lane_count` column records.
    """

    lane_count: int
    concurrent_item_count: int  # The work items that saturate the device.
    negligible_item_cells: float  # A work item of this cost cannot cause a noticeable load imbalance.
    max_boundary_rows: int  # The boundary rows that fit the scratch memory of a work item.
    long_pair_column_alignment: int  # The multiple of columns to which a long pair is padded.
    long_pair_idle_rows: int  # The rows per strip that fill and drain the pipeline of lanes.
    long_pair_cell_cost: float  # Relative to a cell of the many-pairs driver.
    long_pair_setup_cells: float
    pairs_per_lane: int = 1  # The row records that one work item processes together.


def pack_settings(parameters: Sequence[int] | np.ndarray, radius: Radius | None = None) -> np.ndarray:
    """Return the run-time settings of a kernel as int64 words: `radius`, then the bytes of `parameters`.

    `parameters` is a sequence of integers, or an array of any dtype that the recurrence reinterprets.
    """
    if not isinstance(parameters, np.ndarray):
        parameters = np.array(parameters, np.int64)
    word_count = max(divide_rounding_up(parameters.nbytes, _WORD_BYTES), _MIN_PARAMETER_WORDS)
    parameter_words = np.frombuffer(parameters.tobytes().ljust(word_count * _WORD_BYTES, b"\0"), np.int64)
    return np.concatenate([radius or _ZERO_RADIUS, parameter_words])


class Drivers(ABC):
    """The two drivers of one recurrence on one device. Result matrices have `dtype` and are in input order."""

    device: Device
    cost_model: CostModel

    def __init__(
        self, dtype: np.dtype, parameters: Sequence[int] | np.ndarray, radius: Radius | None, tuning: DriverTuning
    ) -> None:
        self.dtype = dtype
        self.radius = radius
        self.tuning = tuning
        self.settings = pack_settings(parameters, radius)

    def compute_symmetric_matrix(self, query: Batch, reference: Batch, mirror: bool) -> DeviceArray:
        """Compute all pairs of `query` and `reference`, for a recurrence that is symmetric in its two records.

        If `mirror` is true, both batches must have the same ranks and the matrix must be symmetric. One triangle is
        then computed and copied to the other.
        """
        matrix = self.device.xp.empty((len(query), len(reference)), self.dtype)
        if mirror:
            self._compute_triangle(query, reference, matrix)
            return matrix
        transposed_cell_count = self._count_padded_cells(reference, query)
        if transposed_cell_count < _TRANSPOSE_CELL_FRACTION * self._count_padded_cells(query, reference):
            self._compute_rectangle(reference, query, matrix.T)
        else:
            self._compute_rectangle(query, reference, matrix)
        return matrix

    def compute_oriented_matrix(self, rows: Batch, columns: Batch, fill_value: float) -> DeviceArray:
        """Compute the pairs whose record of `columns` is at least as long as their record of `rows`.

        All other pairs get `fill_value`. The recurrence must return `fill_value` for them too, because some of them
        share a group with a valid pair.
        """
        matrix = self.device.xp.full((len(rows), len(columns)), fill_value, self.dtype)
        for column_subset in columns.split_by_length():
            max_group_lengths = column_subset.row_lengths[:: self.cost_model.lane_count]
            first_ranks = np.searchsorted(-rows.row_lengths, -max_group_lengths)
            self._dispatch_pairs(rows, column_subset, first_ranks, matrix, can_swap=False)
        return matrix

    def compute_band_height(self, rows: Batch, columns: Batch) -> int:
        """Return an upper bound on the band's cells per column, over all pairs of `rows` and `columns`."""
        max_row_length = int(rows.row_lengths[0])
        if self.radius is None:
            return max_row_length
        max_length = max(max_row_length, int(columns.column_lengths[0]))
        min_length = int(min(rows.row_lengths[-1], columns.column_lengths[-1]))
        numerator, offset, denominator = self.radius
        max_radius = (numerator * max_length + offset) // denominator
        return min(max_row_length, 2 * max_radius + max_length - min_length + 1)

    @abstractmethod
    def run_many_pairs(
        self, rows: Batch, columns: Batch, first_ranks: np.ndarray, matrix: DeviceArray, mirror: bool
    ) -> None:
        """Compute each group k of `columns` against the `rows` from rank `first_ranks[k]` on, into `matrix`.

        If `mirror` is true, also store each result at the transposed position.
        """

    @abstractmethod
    def run_long_pairs(
        self,
        rows: Batch,
        columns: Batch,
        row_ranks: np.ndarray,
        column_ranks: np.ndarray,
        matrix: DeviceArray,
        mirror: bool,
    ) -> None:
        """Compute the pairs `(row_ranks[k], column_ranks[k])` into `matrix`. `mirror` is as in `run_many_pairs`."""

    def _compute_triangle(self, query: Batch, reference: Batch, matrix: DeviceArray) -> None:
        """Compute each unordered pair of `query` and `reference`, and store it at both positions of `matrix`."""
        row_subsets = query.split_by_length()
        column_subsets = reference.split_by_length()
        for i, j in combinations_with_replacement(range(len(row_subsets)), 2):
            is_diagonal = i == j
            group_starts = np.arange(0, len(column_subsets[j]), self.cost_model.lane_count)
            first_ranks = group_starts if is_diagonal else np.zeros_like(group_starts)
            self._dispatch_pairs(
                row_subsets[i], column_subsets[j], first_ranks, matrix, mirror=True, is_triangle=is_diagonal
            )

    def _compute_rectangle(self, rows: Batch, columns: Batch, matrix: DeviceArray) -> None:
        """Compute every pair of `rows` and `columns` into `matrix`."""
        for column_subset in columns.split_by_length():
            group_count = divide_rounding_up(len(column_subset), self.cost_model.lane_count)
            self._dispatch_pairs(rows, column_subset, np.zeros(group_count, int), matrix)

    def _count_padded_cells(self, rows: Batch, columns: Batch) -> float:
        """Return the many-pairs driver's cells per lane for `rows` against `columns`, including padding."""
        lane_count = self.cost_model.lane_count
        total_width = sum(float(subset.column_lengths[::lane_count].sum()) for subset in columns.split_by_length())
        return float(rows.row_lengths.sum()) * total_width

    def _dispatch_pairs(
        self,
        rows: Batch,
        columns: Batch,
        first_ranks: np.ndarray,
        matrix: DeviceArray,
        *,
        can_swap: bool = True,
        mirror: bool = False,
        is_triangle: bool = False,
    ) -> None:
        """Compute `rows` against `columns` as `run_many_pairs` does, but use the long-pair driver for long rows.

        In a long pair, the longer record supplies the columns. A pair with a longer row record is therefore swapped
        if `can_swap` is true, and skipped otherwise. `is_triangle` skips long pairs above the diagonal.
        """
        max_row_lengths = self._compute_max_row_lengths(rows, columns, first_ranks)
        split_ranks = np.maximum(first_ranks, np.searchsorted(-rows.row_lengths, -max_row_lengths))
        split_ranks = np.minimum(round_up_to_multiple(split_ranks, self.cost_model.pairs_per_lane), len(rows))
        if (split_ranks > first_ranks).any():
            row_ranks, column_ranks = self._list_pairs(first_ranks, split_ranks, len(columns), is_triangle)
            has_longer_columns = columns.row_lengths[column_ranks] >= rows.row_lengths[row_ranks]
            if has_longer_columns.any():
                self.run_long_pairs(
                    rows, columns, row_ranks[has_longer_columns], column_ranks[has_longer_columns], matrix, mirror
                )
            if can_swap and not has_longer_columns.all():
                self.run_long_pairs(
                    columns, rows, column_ranks[~has_longer_columns], row_ranks[~has_longer_columns], matrix.T, mirror
                )
        if (split_ranks < len(rows)).any():
            self.run_many_pairs(rows, columns, split_ranks, matrix, mirror)

    def _list_pairs(
        self, first_ranks: np.ndarray, stop_ranks: np.ndarray, column_count: int, is_triangle: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the row and column ranks of each group k against the rows `first_ranks[k]:stop_ranks[k]`."""
        lane_count = self.cost_model.lane_count
        rank_grids = [
            np.mgrid[first_ranks[group] : stop_ranks[group], group * lane_count : (group + 1) * lane_count]
            for group in np.flatnonzero(stop_ranks > first_ranks)
        ]
        row_ranks, column_ranks = np.concatenate([grid.reshape(2, -1) for grid in rank_grids], axis=1)
        keep_mask = column_ranks < column_count
        if is_triangle:
            keep_mask &= column_ranks <= row_ranks
        return row_ranks[keep_mask], column_ranks[keep_mask]

    def _compute_max_row_lengths(self, rows: Batch, columns: Batch, first_ranks: np.ndarray) -> np.ndarray:
        """Return, for each group of `columns`, the maximum length of a row record for the many-pairs driver."""
        if self.tuning.many_pairs_max_row_length is not None:
            return np.full(len(first_ranks), self.tuning.many_pairs_max_row_length)
        model = self.cost_model
        band_height = self.compute_band_height(rows, columns)
        group_starts = np.arange(0, len(columns), model.lane_count)
        cells_per_row = np.maximum(columns.column_lengths[group_starts], 1.0) * model.lane_count

        # Above `break_even_lengths`, the long-pair driver amortises its fixed cost by computing less padding.
        padded_lengths = round_up_to_multiple(np.maximum(columns.column_lengths, 1), model.long_pair_column_alignment)
        long_pair_row_costs = np.add.reduceat(padded_lengths, group_starts) * model.long_pair_cell_cost
        group_sizes = np.diff(group_starts, append=len(columns))
        fixed_costs = long_pair_row_costs * model.long_pair_idle_rows + group_sizes * model.long_pair_setup_cells
        break_even_lengths = fixed_costs / np.maximum(cells_per_row - long_pair_row_costs, _MIN_COST_DIFFERENCE)

        # Above `balanced_lengths`, a single work item would cause a load imbalance.
        row_suffix_sums = np.append(np.minimum(rows.row_lengths, band_height)[::-1].cumsum()[::-1], 0)
        total_cells = float(cells_per_row @ row_suffix_sums[first_ranks])
        balanced_lengths = max(total_cells / model.concurrent_item_count, model.negligible_item_cells) / cells_per_row

        max_lengths = np.minimum(np.minimum(break_even_lengths, balanced_lengths), model.max_boundary_rows)
        # A limit of -1 selects the long-pair driver for a group whose padding exceeds `_MAX_GROUP_PADDING_RATIO`.
        unpadded_sizes = np.add.reduceat(columns.column_lengths, group_starts)
        max_lengths[cells_per_row > np.maximum(_MAX_GROUP_PADDING_RATIO * unpadded_sizes, _MAX_SPARSE_GROUP_SIZE)] = -1
        return np.where(max_lengths >= band_height, np.inf, max_lengths)
