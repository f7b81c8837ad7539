"""Compute a list of pairs of series on the CPU, by copying the series of each pair to one SIMD lane."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device, pack_settings
from warpmill.drivers.cpu.recurrence import Sweep
from warpmill.drivers.cpu.scalars import compile_inline
from warpmill.drivers.cpu.strip import allocate_diagonal_terms, compute_band
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization
from warpmill.drivers.cpu.transpose import CHUNK_SIZE
from warpmill.drivers.cpu.vectors import allocate_aligned
from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.elastic.distances_cpu import create_recurrence
from warpmill.methods.elastic.pruning.base import DeviceSeries, PairKernel
from warpmill.methods.elastic.pruning.tables_cpu import (
    COLUMN_LENGTH,
    LANE_FIELD_COUNT,
    MAX_DIAGONAL,
    MIN_DIAGONAL,
    ROW_LENGTH,
    START_DIAGONAL,
    TableSpecialization,
    compute_tables,
)
from warpmill.methods.elastic.recurrence import RecurrenceSpec
from warpmill.methods.pruner import Limits, PairList

_MAX_LANE_COUNT = 32  # The width of `Value.pack_mask_bits`.
_MIN_TASK_CELLS = 1e7
_MAX_TASK_CELLS = 4e9
_TASKS_PER_THREAD = 4
# The times of a cell and of the copy of a sample to a lane, in cells of the dense kernel.
_CELL_COST = 1.1
_SAMPLE_COST = 6
_LENGTH_CLASS_COUNT = 32  # A list is sorted by this many classes of the shorter length, and of the longer length.


class CpuPairKernel(PairKernel):
    """The kernel of `spec`, for series of up to `max_length`, on `thread_count` threads."""

    dense_overhead_cells = 10

    def __init__(self, spec: RecurrenceSpec, max_length: int, thread_count: int) -> None:
        self.device = Device()
        sweep = Sweep.from_recurrence(create_recurrence(spec), is_skewed=False)
        self._sweep = sweep._replace(lane_count=min(sweep.lane_count, _MAX_LANE_COUNT))
        self._settings = pack_settings(spec.parameters, spec.radius)
        self._max_length = max_length
        self._thread_count = thread_count

    def load_series(self, series: Collection) -> DeviceSeries:
        """Return `series` after a margin, because the kernel reads the padding in front of a record."""
        margin = self._count_padded_samples(self._max_length)
        values = np.zeros((margin + len(series.values), series.values.shape[1]), series.values.dtype)
        values[margin:] = series.values
        return DeviceSeries(values, series.offsets[1:] + margin, series.lengths.astype(np.int32))

    def compute_pairs(
        self, query: DeviceSeries, reference: DeviceSeries, pairs: PairList, limits: Limits
    ) -> tuple[np.ndarray, float]:
        sweep = self._sweep
        dtype = sweep.recurrence.dtype
        lengths = np.stack([query.lengths[pairs.query_indices], reference.lengths[pairs.reference_indices]])
        order = _sort_by_lengths(lengths)
        padded_order = np.pad(order, (0, -len(order) % sweep.lane_count), "edge")
        sorted_results = np.empty(len(padded_order), dtype)
        max_length = int(lengths.max())
        task_size = self._count_task_pairs(len(order), max_length)
        cost_count = self._count_padded_samples(max_length) * sweep.lane_count
        sample_count = cost_count * sweep.recurrence.row_feature_count

        def run_task(task_range: slice) -> float:
            self.device.raise_if_cancelled()
            batches = [
                (series.values, series.ends, series.lengths, series_limits, indices[padded_order[task_range]])
                for series, series_limits, indices in zip((query, reference), limits, pairs, strict=True)
            ]
            scratch = (
                np.empty((LANE_FIELD_COUNT, sweep.lane_count), np.int32),
                np.empty(2 * sweep.lane_count, np.int64),
                *(allocate_aligned(size, dtype) for size in (sweep.lane_count, sample_count, sample_count, cost_count)),
                allocate_diagonal_terms(sweep, 2 * self._count_padded_samples(max_length)),
            )
            counts = np.zeros(2, np.int64)
            _compile_kernel(sweep)(self._settings, *batches, scratch, sorted_results[task_range], counts)
            return float(counts @ (_CELL_COST, _SAMPLE_COST)) * sweep.lane_count

        tasks = [partial(run_task, slice(start, start + task_size)) for start in range(0, len(order), task_size)]
        cells = sum(run_in_pool(self._thread_count, tasks))
        results = np.empty(len(order), dtype)
        results[order] = sorted_results[: len(order)]
        return results, cells

    def _count_padded_samples(self, max_length: int) -> int:
        """Return an upper bound on the samples that the kernel reads for a record, if none exceeds `max_length`."""
        return 2 * max_length + self._sweep.step_row_count + CHUNK_SIZE

    def _count_task_pairs(self, pair_count: int, max_length: int) -> int:
        """Return the size of a task for `pair_count` pairs of up to `max_length`, as a multiple of the lane count."""
        band_width = max_length
        if self._sweep.recurrence.is_banded:
            band_width = compute_band(self._settings, max_length, max_length)[1] * 2 + 1
        pair_cells = max_length * (band_width + 2 * _SAMPLE_COST)
        balanced_cells = pair_count * pair_cells / (_TASKS_PER_THREAD * self._thread_count)
        task_cells = min(max(balanced_cells, _MIN_TASK_CELLS), _MAX_TASK_CELLS)
        return round_up_to_multiple(int(task_cells / pair_cells) + 1, self._sweep.lane_count)


def _sort_by_lengths(lengths: np.ndarray) -> np.ndarray:
    """Return a stable order of the pairs of `lengths`, of shape (2, pair), in which adjacent pairs are similar."""
    min_length = lengths.min()
    if min_length == lengths.max():
        return np.arange(lengths.shape[1])
    classes = (lengths - min_length) * _LENGTH_CLASS_COUNT // (lengths.max() - min_length + 1)
    keys = classes.max(axis=0) * _LENGTH_CLASS_COUNT + classes.min(axis=0)
    return np.argsort(keys.astype(np.int16), kind="stable")


@cache
def _compile_kernel(sweep: Sweep) -> Callable[..., None]:
    """Return the kernel of `sweep`, which adds the cells and samples of one lane to `counts`.

    Numba treats its closure variables as constants.
    """
    recurrence = sweep.recurrence
    specialization = TableSpecialization(sweep)
    key = register_specialization(specialization, recurrence, specialization)
    lane_count = sweep.lane_count
    step_row_count = sweep.step_row_count
    is_banded = recurrence.is_banded

    @compile_with_key(key)
    def compute_listed_pairs(
        settings: np.ndarray, query: tuple, reference: tuple, scratch: tuple, results: np.ndarray, counts: np.ndarray
    ) -> None:
        lane_table, end_addresses, lane_limits = scratch[:3]
        for first_pair in range(0, len(results), lane_count):
            for lane in range(lane_count):
                n, row_address, query_limit = _get_record(query, first_pair + lane)
                m, column_address, reference_limit = _get_record(reference, first_pair + lane)
                if n > m:
                    n, m, row_address, column_address = m, n, column_address, row_address
                low, high = compute_band(settings, n, m) if is_banded else (-n, m)
                lane_table[ROW_LENGTH, lane] = n
                lane_table[COLUMN_LENGTH, lane] = m
                lane_table[START_DIAGONAL, lane] = n - m
                lane_table[MIN_DIAGONAL, lane] = low + n - m
                lane_table[MAX_DIAGONAL, lane] = high + n - m
                end_addresses[lane] = row_address
                end_addresses[lane_count + lane] = column_address
                lane_limits[lane] = max(query_limit, reference_limit)
            _, max_row_length = _find_range(lane_table[ROW_LENGTH])
            row_count = (max_row_length + step_row_count - 1) // step_row_count * step_row_count
            column_count = row_count - _find_range(lane_table[START_DIAGONAL])[0]
            diagonals = (*_find_range(lane_table[MIN_DIAGONAL]), *_find_range(lane_table[MAX_DIAGONAL]))
            compute_tables(key, (settings, scratch, (row_count, column_count), diagonals, results[first_pair:], counts))
            counts[1] += row_count + column_count

    return compute_listed_pairs


@compile_inline
def _find_range(values: np.ndarray) -> tuple[np.int64, np.int64]:
    """Return the minimum and the maximum of `values`."""
    minimum = maximum = values[0]
    for index in range(1, len(values)):
        minimum = min(minimum, values[index])
        maximum = max(maximum, values[index])
    return np.int64(minimum), np.int64(maximum)


@compile_inline
def _get_record(batch: tuple, pair: int) -> tuple[np.int64, np.int64, float]:
    """Return the length, the end address and the limit of the record of `pair` in `batch`."""
    values, ends, lengths, limits, indices = batch
    index = indices[pair]
    return np.int64(lengths[index]), np.int64(values.ctypes.data) + ends[index] * values.strides[0], limits[index]
