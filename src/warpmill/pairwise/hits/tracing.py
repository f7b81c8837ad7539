"""Trace a list of hits on an executor."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import wrap_numbers
from warpmill.core.collection import Collection
from warpmill.core.estimates import TimeEstimator
from warpmill.core.options import DeviceName
from warpmill.execution.base import Executor, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions
from warpmill.methods.nw.hits.details import compute_details
from warpmill.methods.nw.hits.tracer import PathTracer
from warpmill.methods.nw.metric import NwMetric
from warpmill.pairwise.duplicates import merge_equal_sequences

TASK_SYMBOL_COUNT = 1 << 27  # The total length of the pairs of a task, which bounds its memory.
_MAX_SLICE_RATIO = 2  # Records are copied if the slice that contains them has more than this many times their symbols.


class Hits(NamedTuple):
    """Pairs of record indices, with their values of the measure."""

    query: np.ndarray
    reference: np.ndarray
    value: np.ndarray

    def select_hits(self, indices: np.ndarray | slice) -> "Hits":
        """Return the hits at `indices`."""
        return Hits(*(array[indices] for array in self))


class HitTracer(NamedTuple):
    """Traces hits between the first and the last of `collections` on `executor`."""

    collections: Sequence[Collection]
    executor: Executor[Hits, pa.Table]

    def trace_hits(self, hits: Hits) -> pa.Table:
        """Return the fields of `hits`, followed by the columns of `compute_details`."""
        lengths = self.collections[0].lengths[hits.query] + self.collections[-1].lengths[hits.reference]
        starts = np.flatnonzero(np.diff(lengths.cumsum() // TASK_SYMBOL_COUNT)) + 1
        tasks = (hits.select_hits(slice(*bounds)) for bounds in pairwise([0, *starts, len(lengths)]))
        tables = dict(self.executor.map_tasks(enumerate(tasks)))
        return pa.concat_tables(tables[index] for index in sorted(tables))


class _HitWorker:
    """Traces hits of `metric` between `collections` on `device`."""

    def __init__(
        self, metric: NwMetric, collections: Sequence[Collection], device: DeviceName, thread_count: int
    ) -> None:
        self._collections = collections
        self._tracer = PathTracer(metric, device, thread_count)

    def run_task(self, task: Hits) -> pa.Table:
        """Return the table of the hits `task`. Each pair of distinct records is traced once."""
        if len(self._collections) == 1:
            query, record_indices = _select_distinct_records(
                self._collections[0], np.append(task.query, task.reference)
            )
            reference = query
            query_indices, reference_indices = np.split(record_indices, 2)
        else:
            query, query_indices = _select_distinct_records(self._collections[0], task.query)
            reference, reference_indices = _select_distinct_records(self._collections[1], task.reference)
        pair_keys = query_indices.astype(np.int64) * len(reference) + reference_indices
        _, first_hits, pair_indices = np.unique(pair_keys, return_index=True, return_inverse=True)
        indices = (query_indices[first_hits], reference_indices[first_hits])
        with self._tracer.device.open_session():
            details = compute_details(self._tracer, (query, reference), indices, task.value[first_hits])
        columns = [*map(wrap_numbers, task), *details.take(wrap_numbers(pair_indices)).columns]
        return pa.Table.from_arrays(columns, [*Hits._fields, *details.column_names])

    def cancel(self) -> None:
        self._tracer.device.cancelled = True


@contextmanager
def open_hit_tracer(
    metric: NwMetric, collections: Sequence[Collection], estimate_seconds: TimeEstimator, options: RunOptions
) -> Iterator[HitTracer]:
    """Yield a tracer of `metric` and `collections`, on the device that `options` select for `estimate_seconds`."""
    workload: Workload[Hits, pa.Table] = Workload(estimate_seconds, partial(_HitWorker, metric, collections))
    with open_executor(workload, options) as executor:
        yield HitTracer(collections, executor)


def _select_distinct_records(records: Collection, indices: np.ndarray) -> tuple[Collection, np.ndarray]:
    """Return distinct sequences that include the `records` at `indices`, and the index of each among them."""
    rows, positions = np.unique(indices, return_inverse=True)
    start, stop = (rows[0], rows[-1] + 1) if len(rows) else (0, 1)
    subset = records.slice_records(start, stop)
    if len(rows) and len(subset.values) > _MAX_SLICE_RATIO * records.lengths[rows].sum():
        subset = records.take_records(rows)
    else:
        positions = indices - start
    distinct_records, groups = merge_equal_sequences(subset, np)
    return distinct_records, groups.group_indices[positions]
