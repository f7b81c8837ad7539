"""The inner loops of the edit pruner on the CPU. `kernels/edit_search.cuh` is their GPU counterpart.

Distances are computed by diagonal transition (Ukkonen, Inf. Control 64:100, 1985), in O(cutoff^2 + length) expected
steps. A path that has e edits on diagonal d has at least e + |d - final diagonal| in total, which limits the diagonals.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, count_set_bits, count_trailing_zeros
from warpmill.drivers.cpu.unaligned import WORD_BYTES, load_word
from warpmill.methods.nw.edit_pruning.base import BatchSizes, SearchTimes, Signatures
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.nw.edit_pruning.cpu_bands import compute_bands, get_lane_count

_UNREACHED_ROW = -(1 << 30)
_EXTRA_DIAGONAL_COUNT = 3  # A pair uses at most `cutoff + 1` diagonals, and one sentinel at each end.
_COLUMNS_PER_STRIP = 256  # The signatures of this many columns stay in the cache while all rows are compared with them.
_MIN_TASK_NANOSECONDS = 2e5
_TIMES = SearchTimes(
    dense_pair=3,
    dense_cell=1 / 260,
    fixed_overhead=2e5,
    index_key=40,
    probe_key=15,
    signature_word=0.3,
    candidate=30,
    diagonal_step=2,
    matched_symbol=0.1,
    band_word=0.4,
)
_SIZES = BatchSizes(key_count=1 << 17, candidate_count=1 << 18, mask_size=1 << 20, word_count=1 << 21, dense_side=2048)


class CpuSearchKernels:
    """The `SearchKernels` of `thread_count` CPU cores."""

    def __init__(
        self, device: Device, thread_count: int, times: SearchTimes = _TIMES, sizes: BatchSizes = _SIZES
    ) -> None:
        self.device = device
        self.times = times
        self.sizes = sizes
        self._thread_count = thread_count

    def compute_transitions(
        self, source: EditBatch, target: EditBatch, rows: np.ndarray, columns: np.ndarray, cutoff: int
    ) -> np.ndarray:
        distances = np.empty(len(rows), np.int32)

        def compute_slice(pairs: slice) -> None:
            furthest_rows = np.empty(cutoff + _EXTRA_DIAGONAL_COUNT, np.int64)
            _compute_distances(
                (source.codes, source.offsets, rows[pairs]),
                (target.codes, target.offsets, columns[pairs]),
                len(target),
                cutoff,
                furthest_rows,
                distances[pairs],
            )

        self._run_slices(compute_slice, len(rows), self.times.estimate_transitions(source, target, cutoff))
        return distances

    def compute_bands(
        self, source: EditBatch, target: EditBatch, rows: np.ndarray, columns: np.ndarray, cutoff: int
    ) -> np.ndarray:
        def compute_slice(pairs: slice) -> np.ndarray:
            return compute_bands(source, target, rows[pairs], columns[pairs], cutoff)

        pair_time = self.times.estimate_band(target, cutoff, source.mean_length)
        return np.concatenate(self._run_slices(compute_slice, len(rows), pair_time))

    def count_band_lanes(self, rows: np.ndarray) -> int:
        run_count = np.count_nonzero(np.diff(rows)) + 1
        return max(len(rows), int(run_count) * get_lane_count())

    def compare_signatures(
        self, source: Signatures, target: Signatures, rows: np.ndarray, columns: range, radius: int, gram_length: int
    ) -> tuple[np.ndarray, np.ndarray]:
        mask = np.empty((len(rows), len(columns)), bool)
        row_sums = np.zeros(len(rows), np.int64)

        def compare_slice(row_slice: slice) -> None:
            shared_counts = np.empty(_COLUMNS_PER_STRIP, np.int64)
            _compare_signatures(
                tuple(source),
                tuple(target),
                rows[row_slice],
                columns.start,
                radius,
                gram_length,
                shared_counts,
                mask[row_slice],
                row_sums[row_slice],
            )

        self._run_slices(compare_slice, len(rows), len(columns) * len(source.words) * self.times.signature_word)
        return mask, row_sums

    def _run_slices[T](self, function: Callable[[slice], T], item_count: int, item_time: float) -> list[T]:
        """Return `function` of the slices into which the threads divide `item_count` items of `item_time` each."""
        task_size = int(max(item_count / self._thread_count, _MIN_TASK_NANOSECONDS / item_time)) + 1
        tasks = [partial(function, slice(start, start + task_size)) for start in range(0, item_count, task_size)]
        return run_in_pool(self._thread_count, tasks) if len(tasks) > 1 else [tasks[0]()]


@compile_kernel
def _compute_distances(
    source: tuple[np.ndarray, ...],
    target: tuple[np.ndarray, ...],
    target_count: int,
    cutoff: int,
    furthest_rows: np.ndarray,
    distances: np.ndarray,
) -> None:
    """Fill `distances`. `source` and `target` have the codes, the offsets and the record index of each pair."""
    source_codes, source_offsets, rows = source
    target_codes, target_offsets, columns = target
    for pair_index in range(len(rows)):
        row = rows[pair_index]
        row_codes = source_codes[source_offsets[row] : source_offsets[row + 1]]
        distance = cutoff + 1
        for strand in range(columns[pair_index], len(target_offsets) - 1, target_count):
            column_codes = target_codes[target_offsets[strand] : target_offsets[strand + 1]]
            distance = _compute_distance(row_codes, column_codes, distance - 1, furthest_rows)
        distances[pair_index] = distance


@compile_inline
def _compute_distance(row_codes: np.ndarray, column_codes: np.ndarray, cutoff: int, furthest_rows: np.ndarray) -> int:
    """Return the edit distance of `row_codes` and `column_codes`, or `cutoff + 1` if it exceeds `cutoff`."""
    row_count = len(row_codes)
    column_count = len(column_codes)
    final_diagonal = column_count - row_count
    if abs(final_diagonal) > cutoff:
        return cutoff + 1
    origin = (cutoff - final_diagonal) // 2 + 1  # The index of diagonal 0 in `furthest_rows`.
    furthest_rows[:] = _UNREACHED_ROW
    furthest_rows[origin] = -1
    for edit_count in range(cutoff + 1):
        first_diagonal = max(-min(edit_count, row_count), final_diagonal - (cutoff - edit_count))
        last_diagonal = min(min(edit_count, column_count), final_diagonal + (cutoff - edit_count))
        left_row = furthest_rows[np.uint64(origin + first_diagonal - 1)]
        for diagonal in range(first_diagonal, last_diagonal + 1):
            previous_row = furthest_rows[np.uint64(origin + diagonal)]
            right_row = furthest_rows[np.uint64(origin + diagonal + 1)]
            last_row = min(row_count, column_count - diagonal)
            row = max(left_row, max(previous_row, right_row) + 1)
            while row < last_row:
                differences = load_word(row_codes, row) ^ load_word(column_codes, row + diagonal)
                if differences:
                    row += count_trailing_zeros(differences) >> 3
                    break
                row += WORD_BYTES
            furthest_rows[np.uint64(origin + diagonal)] = min(row, last_row)
            left_row = previous_row
        if furthest_rows[np.uint64(origin + final_diagonal)] == row_count:
            return edit_count
    return cutoff + 1


@compile_kernel
def _compare_signatures(
    source: tuple[np.ndarray, ...],
    target: tuple[np.ndarray, ...],
    rows: np.ndarray,
    first_column: int,
    radius: int,
    gram_length: int,
    shared_counts: np.ndarray,
    mask: np.ndarray,
    row_sums: np.ndarray,
) -> None:
    """Fill `mask` and add to `row_sums`. `source` and `target` have the fields of `Signatures`."""
    source_words, source_sizes, source_lengths = source
    target_words, target_sizes, target_lengths = target
    for strip_start in range(0, mask.shape[1], _COLUMNS_PER_STRIP):
        start = first_column + strip_start
        width = min(_COLUMNS_PER_STRIP, mask.shape[1] - strip_start)
        sizes = target_sizes[start:]
        lengths = target_lengths[start:]
        for row_index in range(len(rows)):
            row = rows[row_index]
            shared_counts[:] = 0
            for word_index in range(len(source_words)):
                row_word = source_words[word_index, row]
                column_words = target_words[word_index, start:]
                for column in range(width):
                    shared_counts[column] += count_set_bits(row_word & column_words[column])
            row_size = source_sizes[row]
            row_length = source_lengths[row]
            strip_mask = mask[row_index, strip_start:]
            strip_sum = 0
            for column in range(width):
                has_close_grams = max(row_size, sizes[column]) - shared_counts[column] <= radius * gram_length
                is_candidate = has_close_grams & (abs(row_length - lengths[column]) <= radius)
                strip_mask[column] = is_candidate
                strip_sum += is_candidate
            row_sums[row_index] += strip_sum
