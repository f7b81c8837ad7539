"""The seed index of one process, and the batches in which its threads look up reads."""

import threading
from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from warpmill.core.collection import Collection
from warpmill.methods.align.chunk import ReadChunk, encode_regions
from warpmill.methods.align.seed_hits import SeedBuffers, allocate_seed_buffers
from warpmill.methods.align.seed_index import SeedIndex, build_seed_index
from warpmill.methods.align.seed_kernels import CLUSTER_FIELD_COUNT, CLUSTER_READ
from warpmill.methods.align.windows import STRAND_COUNT

MAX_BATCH_CLUSTERS = 1 << 18

_MAX_TASK_SECONDS = 0.25  # Bounds the cancellation latency, because the flag is checked only between tasks.
_MIN_TASK_SECONDS = 0.001


class SeedFinder:
    """The encoded regions, and their index, which is built on first use. Several threads may use the same instance."""

    def __init__(self, regions: Collection, max_batch_clusters: int = MAX_BATCH_CLUSTERS) -> None:
        """Encode `regions`. A batch exceeds `max_batch_clusters` by at most one read's clusters for each thread."""
        self.regions = encode_regions(regions)
        self._max_batch_clusters = max_batch_clusters
        self._index: SeedIndex | None = None
        self._index_lock = threading.Lock()
        self._idle_buffers: list[SeedBuffers] = []

    @property
    def has_index(self) -> bool:
        return self._index is not None

    def find_clusters(
        self,
        kernel: Callable[..., tuple[int, int]],
        chunk: ReadChunk,
        read_tables: Sequence[np.ndarray],
        parameter: object,
        read_seconds: np.ndarray,
        min_spacing: int,
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Run `kernel` on reads of `chunk`, and yield the row mask and the cluster table of each batch of reads.

        The kernel's last arguments are `read_tables`, each with a row for each read, and `parameter`. `read_seconds`
        estimates the time of each read, and the clusters of one strand and region are at least `min_spacing` apart.
        """
        with self._index_lock:
            if self._index is None:
                self._index = build_seed_index(self.regions.bases)
        thread_count = chunk.kernels.host_thread_count
        min_stop_count = self._max_batch_clusters // thread_count + 1
        max_strand_clusters = len(self.regions.bases) // min_spacing + len(self.regions.offsets)

        def run_kernel(rows: range) -> tuple[range, np.ndarray]:
            """Look up a prefix of `rows`, and return that prefix and its clusters."""
            try:
                buffers = self._idle_buffers.pop()
            except IndexError:
                buffers = allocate_seed_buffers(len(self.regions.bases))
            clusters = np.empty((min_stop_count + STRAND_COUNT * max_strand_clusters, CLUSTER_FIELD_COUNT), np.int64)
            task_tables = (table[rows.start : rows.stop] for table in read_tables)
            read_count, cluster_count = kernel(
                self._index, self.regions, chunk.bases, buffers, clusters, min_stop_count, *task_tables, parameter
            )
            self._idle_buffers.append(buffers)
            clusters[:cluster_count, CLUSTER_READ] += rows.start
            return rows[:read_count], clusters[:cluster_count]

        pending_ranges = _split_rows(read_seconds, thread_count)
        while pending_ranges:
            chunk.kernels.device.raise_if_cancelled()
            task_ranges = pending_ranges[:thread_count]
            results = chunk.kernels.run_on_host([partial(run_kernel, rows) for rows in task_ranges])
            completed_ranges, cluster_tables = zip(*results, strict=True)
            remainders = (rows[len(prefix) :] for rows, prefix in zip(task_ranges, completed_ranges, strict=True))
            pending_ranges[:thread_count] = filter(None, remainders)
            is_in_batch = np.zeros(len(read_seconds), bool)
            for rows in completed_ranges:
                is_in_batch[rows.start : rows.stop] = True
            yield is_in_batch, np.concatenate(cluster_tables)


def _split_rows(row_seconds: np.ndarray, thread_count: int) -> list[range]:
    """Split the rows that take `row_seconds` into ranges of similar duration, for `thread_count` threads."""
    task_seconds = np.clip(row_seconds.sum() / thread_count, _MIN_TASK_SECONDS, _MAX_TASK_SECONDS)
    task_indices = (row_seconds.cumsum() - row_seconds) // task_seconds
    starts = np.flatnonzero(np.diff(task_indices, prepend=-1)).tolist()
    return list(map(range, starts, [*starts[1:], len(row_seconds)]))
