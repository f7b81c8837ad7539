"""Split the work of the two CPU drivers into tasks for the thread pool."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import DEFAULT_TUNING, CostModel, Device, Drivers, DriverTuning, Radius
from warpmill.drivers.batch import Batch, ColumnGroups, RowLayout
from warpmill.drivers.cpu.long_pair import LongPair
from warpmill.drivers.cpu.many_pairs import compute_groups
from warpmill.drivers.cpu.recurrence import Recurrence, Sweep
from warpmill.drivers.rounding import divide_rounding_up

# The size limits of one task of the many-pairs driver.
_MIN_TASK_CELLS = 1e7
_MAX_TASK_CELLS = 4e9
_MAX_TASK_COLUMNS = 4096  # The total width of the groups that share a task.
_TASKS_PER_THREAD = 8
_RECORD_OVERHEAD_ROWS = 4.0  # The fixed cost of a row record, as a number of rows.
_MAX_STORED_ROWS = 1 << 18  # The limit if each row takes scratch memory: in a band, or with diagonal terms.
_MAX_BLOCKED_ROWS = 1 << 31  # Effectively unlimited, because row blocks bound the memory.

# A banded long pair uses `_STRIPS_PER_BAND` strips per band width, which limits the cells outside the band.
_STRIPS_PER_BAND = 4
_MIN_BANDED_COLUMNS_PER_LANE = 16
# A long pair is split between threads if it exceeds both `max_task_cells` and the minimum row count of a pipeline.
_MAX_SINGLE_THREAD_CELLS = 1e11
_MIN_PIPELINE_ROWS = 8192  # Multiplied by the square root of the thread count.


class CpuDrivers(Drivers):
    """The drivers of the CPU. All concurrent calls together use at most `thread_count` threads."""

    def __init__(
        self,
        device: Device,
        many_pairs_recurrence: Recurrence,
        long_pair_recurrence: Recurrence,
        thread_count: int,
        dtype: np.dtype,
        parameters: Sequence[int] | np.ndarray,
        radius: Radius | None = None,
        tuning: DriverTuning = DEFAULT_TUNING,
    ) -> None:
        super().__init__(dtype, parameters, radius, tuning)
        self.device = device
        self._thread_count = thread_count
        self._many_pairs_sweep = Sweep.from_recurrence(many_pairs_recurrence, is_skewed=False)
        self._long_pair_sweep = Sweep.from_recurrence(long_pair_recurrence, is_skewed=True)
        self.cost_model = _create_cost_model(self._many_pairs_sweep, self._long_pair_sweep, thread_count)

    def run_many_pairs(
        self, rows: Batch, columns: Batch, first_ranks: np.ndarray, matrix: np.ndarray, mirror: bool
    ) -> None:
        sweep = self._many_pairs_sweep
        row_layout = _get_row_layout(rows)
        first_group = int(np.flatnonzero(first_ranks < len(rows))[0])
        groups = columns.get_or_create(
            ("cpu_groups", sweep.lane_count, first_group),
            lambda: columns.build_column_groups(sweep.lane_count, column_alignment=1, first_group=first_group),
        )
        band_height = self.compute_band_height(rows, columns)
        lane_padding = (0, -len(columns) % sweep.lane_count)
        symbol_counts = np.pad(columns.row_lengths, lane_padding, "edge").reshape(-1, sweep.lane_count)

        def run_task(group_range: slice, rank_range: slice) -> None:
            self.device.raise_if_cancelled()
            compute_groups(
                sweep,
                self.settings,
                _slice_rows(row_layout, rank_range),
                _slice_groups(groups, group_range),
                first_ranks[group_range] - rank_range.start,
                symbol_counts[group_range],
                matrix,
                mirror=mirror,
                band_height=band_height,
                row_block_steps=self.tuning.row_block_steps,
            )

        row_costs = np.minimum(rows.row_lengths, band_height) + _RECORD_OVERHEAD_ROWS
        task_ranges = self._plan_tasks(row_costs, np.diff(groups.offsets), first_ranks)
        run_in_pool(self._thread_count, [partial(run_task, *ranges) for ranges in task_ranges])

    def run_long_pairs(
        self,
        rows: Batch,
        columns: Batch,
        row_ranks: np.ndarray,
        column_ranks: np.ndarray,
        matrix: np.ndarray,
        mirror: bool,
    ) -> None:
        row_layout = _get_row_layout(rows)
        band_height = self.compute_band_height(rows, columns)
        max_columns_per_lane = self._compute_max_columns_per_lane(band_height)

        def compute_pair(pair_index: int, is_pipelined: bool) -> None:
            row_rank = row_ranks[pair_index]
            column_rank = column_ranks[pair_index]
            pair = LongPair(
                self._long_pair_sweep,
                self.settings,
                row_layout.values[row_layout.starts[row_rank] :],
                int(rows.row_lengths[row_rank]),
                self._get_column_strips(columns, column_rank, max_columns_per_lane),
                int(columns.column_lengths[column_rank]),
            )
            self._compute_strips(pair, is_pipelined)
            result = pair.finalize_result(self.dtype)
            matrix[rows.order[row_rank], columns.order[column_rank]] = result
            if mirror:
                matrix[columns.order[column_rank], rows.order[row_rank]] = result

        row_counts = np.minimum(rows.row_lengths[row_ranks], band_height)
        cell_counts = row_counts * columns.column_lengths[column_ranks].astype(float)
        max_task_cells = min(cell_counts.sum() / (2 * self._thread_count), _MAX_SINGLE_THREAD_CELLS)
        is_pipelined = (cell_counts > max_task_cells) & (row_counts > _MIN_PIPELINE_ROWS * self._thread_count**0.5)
        for pair_index in np.flatnonzero(is_pipelined).tolist():
            compute_pair(pair_index, is_pipelined=True)
        tasks = [
            partial(compute_pair, pair_index, is_pipelined=False)
            for pair_index in np.argsort(-cell_counts)
            if not is_pipelined[pair_index]
        ]
        run_in_pool(self._thread_count, tasks)

    def _plan_tasks(
        self, row_costs: np.ndarray, group_widths: np.ndarray, first_ranks: np.ndarray
    ) -> Iterator[tuple[slice, slice]]:
        """Yield the group range and rank range of each task, balanced by `row_costs` and `group_widths`.

        `row_costs` has the cost of each row record per column, in cells.
        """
        row_count = len(row_costs)
        cumulative_row_costs = np.append(0, row_costs.cumsum())
        total_row_cost = cumulative_row_costs[-1]
        cells_per_row = group_widths * self._many_pairs_sweep.lane_count
        group_cells = cells_per_row * (total_row_cost - cumulative_row_costs[first_ranks])
        task_cells = group_cells.sum() / (_TASKS_PER_THREAD * self._thread_count)
        task_cells = np.clip(task_cells, _MIN_TASK_CELLS, _MAX_TASK_CELLS)

        # A new range of groups starts wherever the cumulative sum of `task_fractions` reaches the next integer.
        active_groups = np.flatnonzero(first_ranks < row_count)
        task_fractions = np.minimum(np.maximum(group_cells / task_cells, group_widths / _MAX_TASK_COLUMNS), 1)
        task_fractions = task_fractions[active_groups[0] : active_groups[-1] + 1]
        task_indices = np.floor(np.append(0, task_fractions.cumsum()))
        group_bounds = np.unique([0, *np.flatnonzero(np.diff(task_indices)), len(task_fractions)]) + active_groups[0]

        for start_group, stop_group in pairwise(group_bounds):
            group_range = slice(start_group, stop_group)
            first_rank = first_ranks[group_range].min()
            if first_rank >= row_count:
                continue
            task_count = int(group_cells[group_range].sum() / task_cells) + 1
            cost_bounds = np.linspace(cumulative_row_costs[first_rank], total_row_cost, task_count, endpoint=False)
            rank_bounds = sorted({*np.searchsorted(cumulative_row_costs, cost_bounds).tolist(), row_count})
            for start_rank, stop_rank in pairwise(rank_bounds):
                yield group_range, slice(start_rank, stop_rank)

    def _compute_max_columns_per_lane(self, band_height: int) -> int:
        """Return the maximum columns per lane in a strip of a long pair whose band has `band_height` rows."""
        sweep = self._long_pair_sweep
        if self.radius is None:
            return sweep.strip_column_count
        columns_per_lane = max(band_height // (_STRIPS_PER_BAND * sweep.lane_count), _MIN_BANDED_COLUMNS_PER_LANE)
        return min(columns_per_lane, sweep.strip_column_count)

    def _get_column_strips(self, columns: Batch, rank: int, max_columns_per_lane: int) -> np.ndarray:
        """Return the cached strips of record `rank` of `columns`, with the minimum strip count and padding."""
        lane_count = self._long_pair_sweep.lane_count
        length = max(int(columns.column_lengths[rank]), 1)
        strip_count = divide_rounding_up(length, lane_count * max_columns_per_lane)
        columns_per_lane = divide_rounding_up(length, strip_count * lane_count)
        return columns.get_or_create(
            ("cpu_strips", rank, lane_count, columns_per_lane),
            lambda: columns.build_column_strips(rank, lane_count, columns_per_lane),
        )

    def _compute_strips(self, pair: LongPair, is_pipelined: bool) -> None:
        """Compute all strips of `pair`: in the thread pool if `is_pipelined`, and otherwise in the calling thread."""
        compute_strip = partial(pair.compute_strip, raise_if_cancelled=self.device.raise_if_cancelled)
        if is_pipelined:
            run_in_pool(self._thread_count, [partial(compute_strip, index) for index in range(pair.strip_count)])
        else:
            for strip_index in range(pair.strip_count):
                compute_strip(strip_index)


def _create_cost_model(many_pairs_sweep: Sweep, long_pair_sweep: Sweep, thread_count: int) -> CostModel:
    """Return the cost model of `many_pairs_sweep` and `long_pair_sweep` on `thread_count` threads."""
    many_pairs_recurrence = many_pairs_sweep.recurrence
    long_pair_recurrence = long_pair_sweep.recurrence
    # The long-pair driver is proportionally slower if its recurrence has a wider cell dtype.
    cell_size_ratio = np.dtype(long_pair_recurrence.dtype).itemsize // np.dtype(many_pairs_recurrence.dtype).itemsize
    idle_rows_per_lane = 2 * long_pair_sweep.step_row_count
    if long_pair_recurrence.is_banded:
        idle_rows_per_lane += _MIN_BANDED_COLUMNS_PER_LANE
    stores_rows = many_pairs_recurrence.is_banded or many_pairs_recurrence.has_diagonal_terms
    return CostModel(
        lane_count=many_pairs_sweep.lane_count,
        concurrent_item_count=max((2 * thread_count - 1) // cell_size_ratio, 1),
        negligible_item_cells=1e9,
        max_boundary_rows=_MAX_STORED_ROWS if stores_rows else _MAX_BLOCKED_ROWS,
        long_pair_column_alignment=long_pair_sweep.lane_count,
        long_pair_idle_rows=long_pair_sweep.lane_count * idle_rows_per_lane,
        long_pair_cell_cost=1.2 * cell_size_ratio,
        long_pair_setup_cells=4e6,
    )


def _get_row_layout(batch: Batch) -> RowLayout:
    return batch.get_or_create("cpu_rows", batch.build_row_layout)


def _slice_rows(rows: RowLayout, ranks: slice) -> RowLayout:
    return RowLayout(rows.values, rows.starts[ranks], rows.lengths[ranks], rows.order[ranks])


def _slice_groups(groups: ColumnGroups, group_range: slice) -> ColumnGroups:
    offsets = groups.offsets[group_range.start : group_range.stop + 1]
    return ColumnGroups(groups.values, offsets, groups.lengths[group_range], groups.order[group_range])
