"""Run the score and traceback kernels on a pool of CPU threads."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.vectors import get_register_bytes
from warpmill.methods.align.cpu_scores import compile_score_kernel
from warpmill.methods.align.cpu_strips import VectorShape, allocate_buffers
from warpmill.methods.align.cpu_traceback import compile_traceback_kernel
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.tables import (
    FIRST_END_ROW,
    LAST_START_ROW,
    LENGTH,
    RESULT_FIELD_COUNT,
    KeyUnits,
    TracebackSizes,
)

_CONCURRENT_PAIRS_PER_THREAD = 64
_MAX_BUFFER_BYTES = 1 << 28
_MIN_VECTOR_BYTES = 32
_TASKS_PER_THREAD = 4  # Several tasks for each thread balance the load.
_MAX_TASK_CELLS = 4e9  # Bounds the cancellation latency, because the flag is checked only between tasks.


class CpuKernels:
    """The CPU implementation of `Kernels`."""

    def __init__(self, region_bases: np.ndarray, thread_count: int) -> None:
        self.device = Device()
        self.concurrent_pair_count = _CONCURRENT_PAIRS_PER_THREAD * thread_count
        self.max_buffer_bytes = _MAX_BUFFER_BYTES
        self._region_bases = region_bases
        self.host_thread_count = thread_count

    def run_on_host[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Run `tasks` on the thread pool, and return their results in order."""
        return run_in_pool(self.host_thread_count, tasks)

    def compute_best_keys(
        self,
        read_bases: np.ndarray,
        reads: np.ndarray,
        windows: np.ndarray,
        read_indices: np.ndarray,
        window_indices: np.ndarray,
        units: KeyUnits,
        cell_bits: int,
    ) -> np.ndarray:
        """Return a result table with a row for each pair of `reads[read_indices]` and `windows[window_indices]`."""
        lane_count = max(get_register_bytes(), _MIN_VECTOR_BYTES) * 8 // cell_bits
        breaks_ties = units.clip > 0
        is_local = not breaks_ties and units.mismatch <= 0 and not _has_clip_limits(reads)
        shape = VectorShape(f"int{cell_bits}", lane_count, breaks_ties, is_local)
        unit_array = np.array(units, shape.dtype)
        max_read_length = int(reads[:, LENGTH].max())
        pair_count = len(read_indices)
        results = np.zeros((pair_count, RESULT_FIELD_COUNT), np.int64)

        def score_pairs(pair_slice: slice) -> None:
            """Run the score kernel on the pairs in `pair_slice`, and write their rows of `results`."""
            self.device.raise_if_cancelled()
            inputs = (
                read_bases,
                self._region_bases,
                reads,
                windows,
                read_indices[pair_slice],
                window_indices[pair_slice],
            )
            compile_score_kernel(shape)(
                unit_array, *inputs, *allocate_buffers(shape, max_read_length), results[pair_slice]
            )

        group_cell_count = float(max_read_length) * windows[:, LENGTH].max() * lane_count
        balanced_group_count = pair_count / lane_count / (_TASKS_PER_THREAD * self.host_thread_count)
        task_size = lane_count * int(np.clip(balanced_group_count, 1, 1 + _MAX_TASK_CELLS / group_cell_count))
        tasks = [partial(score_pairs, slice(start, start + task_size)) for start in range(0, pair_count, task_size)]
        self.run_on_host(tasks)
        return results

    def trace_paths(
        self, read_bases: np.ndarray, paths: np.ndarray, sizes: TracebackSizes, options: AlignOptions
    ) -> np.ndarray:
        """Return the CIGAR runs of each row of `paths` in reverse order, padded with zeros."""
        scoring = np.array([options.match, options.mismatch, options.gap_open, options.gap_extend], np.int32)
        moves = np.empty(sizes.move_count, np.uint8)
        cells = np.empty(2 * sizes.cell_count, np.int32)
        runs = np.zeros(sizes.run_count, np.int32)
        kernel = compile_traceback_kernel()
        tasks = [
            partial(kernel, scoring, task_paths, read_bases, self._region_bases, moves, cells, runs)
            for task_paths in np.array_split(paths, self.host_thread_count)
        ]
        self.run_on_host(tasks)
        return runs


def _has_clip_limits(reads: np.ndarray) -> bool:
    """Return whether any row of the read table `reads` restricts where a path starts or ends."""
    return bool((reads[:, LAST_START_ROW] < reads[:, LENGTH]).any() or (reads[:, FIRST_END_ROW] > 0).any())
