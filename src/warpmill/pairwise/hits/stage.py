"""Compute the hits of a merged search in blocks, each of which is a checkpoint."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack
from math import prod
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from warpmill.core.arrays import compute_short_digest
from warpmill.core.arrow import wrap_numbers
from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import TimeEstimator
from warpmill.core.top_k import get_worst_value
from warpmill.drivers.gpu.discovery import find_usable_gpus
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import show_progress
from warpmill.methods.nw.metric import NwMetric
from warpmill.pairwise.hits.coverage import CoverageSearch, compute_ranks, filter_by_coverage, read_column
from warpmill.pairwise.hits.tracing import TASK_SYMBOL_COUNT, Hits, HitTracer, open_hit_tracer
from warpmill.pairwise.merge import merge_sparse_fragments
from warpmill.pairwise.plan import TilePlan
from warpmill.storage.layout import NO_NEIGHBOR
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_VERSION = 1  # Increment `_VERSION` whenever a change can alter the checkpoint of a block.
_MAX_BLOCK_HITS = 1 << 17
_CELLS_PER_SYMBOL = 100  # The computed cells of a typical hit, for each symbol of the shorter sequence.
_CELL_RATES = {"cpu": 1e9, "gpu": 1e11}


class _Block(NamedTuple):
    """The checkpoint `key` of some `rows` of the merged result in `query_chunk`, and the number of its hits."""

    key: str
    query_chunk: int
    rows: range
    hit_count: int


class HitStage:
    """The hits of `metric`, which is that of `plan`, with their checkpoints in `workspace`."""

    def __init__(self, metric: NwMetric, plan: TilePlan, workspace: Workspace) -> None:
        self._metric = metric
        self._plan = plan
        self._workspace = workspace
        self._has_neighbors = plan.reducer.layout == "neighbors"
        self._blocks: list[_Block] = []
        self._merged_shape: tuple[int, ...] = ()

    @property
    def hit_count(self) -> int:
        return sum(block.hit_count for block in self._blocks)

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of the arrays of the neighbours or pairs."""
        return self._merged_shape if self._has_neighbors else (self.hit_count,)

    def compute_blocks(self, run_options: RunOptions) -> None:
        """Compute the blocks that have no valid checkpoint, with `run_options`. Every tile must have one."""
        self._merged_shape, query_chunks = merge_sparse_fragments(self._plan, self._workspace)
        plan_fields = json.dumps([_VERSION, self._plan.keys.to_json()]).encode()
        start_time = time.perf_counter()
        computed_hit_count = 0
        tracer = None
        is_visible = self._workspace.is_persistent
        with show_progress(prod(self._merged_shape), " hits", visible=is_visible) as add_progress, ExitStack() as stack:
            for query_chunk, rows, entries in self._split_batches(query_chunks, run_options):
                key = "hits-" + compute_short_digest(plan_fields, repr(rows).encode(), entries.tobytes())
                table = self._read_table(key)
                if table is None:
                    run_options = _permit_missing_gpu(run_options)
                    tracer = tracer or stack.enter_context(self._open_tracer(run_options))
                    table = self._compute_table(tracer, rows, entries, run_options)
                    self._workspace.record_devices(tracer.executor.hardware.device_names)
                    self._write_table(key, table)
                    computed_hit_count += len(table)
                self._blocks.append(_Block(key, query_chunk, rows, len(table)))
                add_progress(entries.size)
        if tracer:
            log.info("traced %s in %.2f s", format_count(computed_hit_count, "hit"), time.perf_counter() - start_time)

    def iter_tables(self) -> Iterator[pa.Table]:
        """Yield at least one table of hits, in the order of the neighbours or pairs."""
        return map(self._load_block, self._blocks)

    def iter_query_chunks(self) -> Iterator[Iterator[np.ndarray]]:
        """Yield the batches of each query chunk as `merge_sparse_fragments` does, without the rejected hits."""
        for query_chunk in range(self._plan.grid.count_chunks(0)):
            yield map(self._load_entries, [block for block in self._blocks if block.query_chunk == query_chunk])

    def _split_batches(
        self, query_chunks: Iterator[Iterator[np.ndarray]], run_options: RunOptions
    ) -> Iterator[tuple[int, range, np.ndarray]]:
        """Yield the query chunk, the rows and the entries of each block of `query_chunks`. There is at least one."""
        collections = self._plan.collections
        pair_length = int(collections[0].lengths.mean() + collections[-1].lengths.mean()) + 1
        hit_count = min(TASK_SYMBOL_COUNT // pair_length, run_options.max_block_hits or _MAX_BLOCK_HITS)
        row_count = max(hit_count // max(prod(self._merged_shape[1:]), 1), 1)
        if not self._merged_shape[0]:
            yield 0, range(0), np.empty(0, self._plan.reducer.dtype)
        offset = 0
        for query_chunk, batches in enumerate(query_chunks):
            for batch in batches:
                for start in range(0, len(batch), row_count):
                    entries = batch[start : start + row_count]
                    yield query_chunk, range(offset, offset + len(entries)), entries
                    offset += len(entries)

    def _open_tracer(self, run_options: RunOptions) -> AbstractContextManager[HitTracer]:
        """Return the context of a tracer on the hardware that `run_options` select for all hits."""
        estimate_seconds = create_time_estimator(self._plan, prod(self._merged_shape))
        return open_hit_tracer(self._metric, self._plan.collections, estimate_seconds, run_options)

    def _compute_table(self, tracer: HitTracer, rows: range, entries: np.ndarray, run_options: RunOptions) -> pa.Table:
        """Return the hits of the merged `entries` at `rows`, from `tracer` and from searches with `run_options`."""
        min_coverage = self._metric.options.min_coverage
        if not self._has_neighbors:
            table = tracer.trace_hits(Hits(*(entries[field] for field in Hits._fields)))
            return filter_by_coverage(table, min_coverage) if min_coverage else table
        queries = np.arange(rows.start, rows.stop)
        hits = Hits(queries.repeat(entries.shape[1]), entries["index"].ravel(), entries["value"].ravel())
        # A reused store can have missing neighbours.
        table = tracer.trace_hits(hits.select_hits(abs(hits.value) != get_worst_value(self._metric.dtype)))
        if min_coverage:
            search = CoverageSearch(self._metric, tracer, entries.shape[1], run_options.compute)
            table = search.complete_hits(filter_by_coverage(table, min_coverage), queries)
        return table.append_column("rank", wrap_numbers(compute_ranks(read_column(table, "query")) + 1))

    def _load_entries(self, block: _Block) -> np.ndarray:
        """Return the neighbours or pairs of `block`. A missing neighbour has `NO_NEIGHBOR` and the worst value."""
        table = self._load_block(block)
        queries, references, values = (read_column(table, name) for name in Hits._fields)
        dtype = self._plan.reducer.dtype
        if not self._has_neighbors:
            return np.rec.fromarrays([queries, references, values], dtype)
        entries = np.empty((len(block.rows), *self._merged_shape[1:]), dtype)
        entries["index"] = NO_NEIGHBOR
        entries["value"] = get_worst_value(self._metric.dtype).item() * (-1 if self._metric.higher_is_closer else 1)
        cells = (queries - block.rows.start, read_column(table, "rank") - 1)
        entries["index"][cells] = references
        entries["value"][cells] = values
        return entries

    def _load_block(self, block: _Block) -> pa.Table:
        """Return the table of `block`, which has been computed."""
        table = self._read_table(block.key)
        if table is None:
            raise WarpmillError(
                f"{self._workspace.target}: a checkpoint of hits is missing or corrupt; rerun the command to compute it"
            )
        return table

    def _read_table(self, key: str) -> pa.Table | None:
        """Return the table in the checkpoint `key`, or None if it is missing or corrupt."""
        payload = self._workspace.read_checkpoint(key)
        return None if payload is None else pa.ipc.open_stream(payload).read_all()

    def _write_table(self, key: str, table: pa.Table) -> None:
        """Write `table` as the checkpoint `key`."""
        stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(stream, table.schema) as writer:
            writer.write_table(table)
        self._workspace.write_checkpoint(key, [np.frombuffer(stream.getvalue(), np.uint8)])


def create_time_estimator(plan: TilePlan, hit_count: int) -> TimeEstimator:
    """Return a function that estimates the seconds to trace `hit_count` hits of `plan` on one core or GPU."""
    length = min(float(records.lengths.mean()) for records in plan.collections)
    return lambda device: hit_count * length * _CELLS_PER_SYMBOL / _CELL_RATES[device]


def _permit_missing_gpu(run_options: RunOptions) -> RunOptions:
    """Return `run_options` with device auto if this process has no GPU, as when shards or a scheduler had them."""
    compute = run_options.compute
    if compute.device != "gpu" or find_usable_gpus().gpu_count:
        return run_options
    return run_options._replace(compute=compute.model_copy(update={"device": "auto"}))
