"""Find the close pairs between subsets of one collection, for algorithms that select each subset from earlier results.

Values and limits are signed, as in `methods/pruner.py`.
"""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import combinations_with_replacement, pairwise, product
from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets, compute_short_digest
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.thresholds import round_threshold
from warpmill.core.tiles import DEFAULT_BLOCK_SIZE
from warpmill.execution.base import Executor, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import PruningMode, RunOptions
from warpmill.methods.base import Metric
from warpmill.methods.pruner import Limits, Pruner
from warpmill.pairwise.plan import compute_records_digest
from warpmill.pairwise.pruning.policy import is_prunable, is_worth_pruning
from warpmill.storage.workspace import Workspace

# A *pair array* has this dtype. `query` and `reference` are indices in the collection.
PAIR_DTYPE = np.dtype([("query", np.int32), ("reference", np.int32), ("value", np.float64)])

_MAX_TILE_SIZE = 4096
_MAX_TILE_SYMBOLS = 1 << 21  # On each axis. This bounds the time between two checkpoints.
# A probe, and a search that lets the next tile skip the probe, cost at most these fractions of the dense kernel.
# The true cost of aligning many dissimilar candidates is about twice the pruner's estimate.
_MAX_PROBE_COST = 0.45
_MAX_CONFIRMING_COST = 0.3
_QUERIES_PER_PROBE_QUERY = 32
_ASSUMED_WORK_FRACTION = 0.01  # The fraction of the full matrix's time that is assumed when the device is selected.

type PairReducer = Callable[[np.ndarray], np.ndarray]


class PairFinder(Protocol):
    def find_pairs(
        self, queries: np.ndarray, references: np.ndarray | None, limits: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield pair arrays with each pair of `queries` and `references` whose value is within its query's limit.

        `limits` has one element for each of `queries`. If `references` is None, all limits are equal, and each pair of
        two `queries` is yielded once, with the later element of `queries` as its query.
        """


class _Task(NamedTuple):
    """The arguments of `PairFinder.find_pairs` for one tile."""

    queries: np.ndarray
    references: np.ndarray | None
    limits: np.ndarray


def convert_to_limit(threshold: float, dtype: np.dtype, higher_is_closer: bool) -> float:
    """Return the signed limit of `threshold` on values of `dtype`, which is negated if `higher_is_closer`."""
    limit = float(round_threshold(threshold, dtype))
    return -limit if higher_is_closer else limit


def create_pair_array(queries: np.ndarray, references: np.ndarray, values: np.ndarray | float) -> np.ndarray:
    """Return the pair array of `queries`, `references` and `values`."""
    pairs = np.empty(len(queries), PAIR_DTYPE)
    pairs["query"] = queries
    pairs["reference"] = references
    pairs["value"] = values
    return pairs


class _PairWorker:
    """Searches tiles of `records` with the pruner of `metric`, or with its dense kernel where that is faster."""

    def __init__(
        self,
        metric: Metric,
        records: Collection,
        reduce_pairs: PairReducer,
        pruning: PruningMode,
        device: DeviceName,
        thread_count: int,
    ) -> None:
        self._metric = metric
        self._records = records
        self._reduce_pairs = reduce_pairs
        self._pruning = pruning
        self._kernel = metric.create_kernel(device, thread_count)
        self._pruner = None
        self._is_confirmed = False  # Whether the next tile skips the probe. A race affects only the speed.
        pair_count = len(records) ** 2 // 2
        is_long = pruning == "always" or is_worth_pruning(
            metric, metric.estimate_work(records.lengths), pair_count, device
        )
        if is_long and is_prunable(metric, [records], pruning):
            self._pruner = metric.create_pruner(device, thread_count)

    def run_task(self, task: _Task) -> np.ndarray:
        indices = [task.queries] if task.references is None else [task.queries, task.references]
        collections = list(map(self._records.take_records, indices))
        with self._kernel.device.open_session():
            batches = self._search_candidates(task, collections)
            if batches is None:
                batches = list(self._search_blocks(task, collections))
        return self._reduce_pairs(np.concatenate([np.empty(0, PAIR_DTYPE), *batches]))

    def cancel(self) -> None:
        self._kernel.device.cancelled = True
        if self._pruner:
            self._pruner.device.cancelled = True

    def _search_candidates(self, task: _Task, collections: list[Collection]) -> list[np.ndarray] | None:
        """Return the pair arrays of `task` on `collections`, or None if the dense kernel is faster than the pruner."""
        pruner = self._pruner
        if pruner is None or not is_prunable(self._metric, collections, self._pruning):
            return None
        xp = pruner.device.xp
        query = pruner.load_batch(collections[0])
        query_limits = xp.asarray(task.limits)
        if task.references is None:
            reference = query
            limits = Limits(query_limits, query_limits)
            pair_count = len(task.queries) ** 2 / 2
        else:
            reference = pruner.load_batch(collections[1])
            limits = Limits(query_limits, xp.full(len(task.references), -np.inf))
            pair_count = len(task.queries) * len(task.references)
        is_forced = self._pruning == "always"
        if not (is_forced or self._is_confirmed or self._probe_queries(pruner, task, reference, len(collections[-1]))):
            return None
        batches = []
        total_cost = 0.0
        for pairs, cost, values in pruner.find_candidates(query, None if reference is query else reference, limits):
            pruner.device.raise_if_cancelled()
            total_cost += cost
            if total_cost > pair_count and not is_forced:
                self._is_confirmed = False
                return None
            if len(pairs.query_indices):
                if values is None:
                    values = pruner.compute_pairs(query, reference, pairs, limits)
                signed_values = self._convert_to_signed(values)
                indices = xp.flatnonzero(signed_values <= query_limits[pairs.query_indices])
                batches.append(self._collect_pairs(task, *(array[indices] for array in (*pairs, signed_values))))
        self._is_confirmed = total_cost < _MAX_CONFIRMING_COST * pair_count
        return batches

    def _probe_queries(self, pruner: Pruner, task: _Task, reference: object, reference_count: int) -> bool:
        """Return whether `pruner` is faster than the dense kernel for a sample of the queries of `task`.

        `reference` is the pruner's batch of `reference_count` records.
        """
        xp = pruner.device.xp
        sample = self._records.take_records(task.queries[::_QUERIES_PER_PROBE_QUERY])
        limits = Limits(xp.asarray(task.limits[::_QUERIES_PER_PROBE_QUERY].copy()), xp.full(reference_count, -np.inf))
        costs = (candidates.cost for candidates in pruner.find_candidates(pruner.load_batch(sample), reference, limits))
        return sum(costs) <= _MAX_PROBE_COST * len(sample) * reference_count

    def _search_blocks(self, task: _Task, collections: list[Collection]) -> Iterator[np.ndarray]:
        """Yield the pair arrays of `task` on `collections` from the dense kernel."""
        kernel = self._kernel
        xp = kernel.device.xp
        block_size = max(DEFAULT_BLOCK_SIZE, kernel.device.block_size)
        blocks = [
            [
                (start, kernel.load_batch(records.slice_records(start, start + block_size)))
                for start in range(0, len(records), block_size)
            ]
            for records in collections
        ]
        block_pairs = combinations_with_replacement(blocks[0], 2) if task.references is None else product(*blocks)
        for (first_row, query), (first_column, reference) in block_pairs:
            kernel.device.raise_if_cancelled()
            values = self._convert_to_signed(kernel.compute_matrix(query, None if reference is query else reference))
            is_within = values <= xp.asarray(task.limits[first_row : first_row + block_size])[:, None]
            rows, columns = xp.nonzero(xp.triu(is_within, 1) if reference is query else is_within)
            yield self._collect_pairs(task, rows + first_row, columns + first_column, values[rows, columns])

    def _convert_to_signed(self, values: DeviceArray) -> DeviceArray:
        return -values if self._metric.higher_is_closer else values

    def _collect_pairs(self, task: _Task, rows: DeviceArray, columns: DeviceArray, values: DeviceArray) -> np.ndarray:
        """Return the reduced pair array of the `rows`, `columns` and `values` in the tile of `task`."""
        rows, columns, values = map(self._kernel.device.to_host, (rows, columns, values))
        if task.references is None:
            return self._reduce_pairs(create_pair_array(task.queries[columns], task.queries[rows], values))
        return self._reduce_pairs(create_pair_array(task.queries[rows], task.references[columns], values))


class ComputedPairFinder:
    """A `PairFinder` that runs tiles on `executor`, and stores each as a checkpoint in `workspace`.

    A checkpoint's key is a hash of `key_prefix` and the tile's arguments. A deterministic caller thus resumes by
    repeating its calls. `lengths` are those of the records, and a tile has at most `tile_size` of them on each axis.
    """

    def __init__(
        self,
        executor: Executor[_Task, np.ndarray],
        workspace: Workspace,
        key_prefix: bytes,
        lengths: np.ndarray,
        tile_size: int,
    ) -> None:
        self._lengths = lengths
        self._tile_size = tile_size
        self._executor = executor
        self._workspace = workspace
        self._key_prefix = key_prefix

    def find_pairs(
        self, queries: np.ndarray, references: np.ndarray | None, limits: np.ndarray
    ) -> Iterator[np.ndarray]:
        missing_tasks = []
        for task in self._generate_tasks(queries, references, limits):
            key = self._compute_key(task) if self._workspace.is_persistent else None
            checkpoint = self._workspace.read_checkpoint(key) if key else None
            if checkpoint is None:
                missing_tasks.append((key, task))
            else:
                yield np.frombuffer(checkpoint, PAIR_DTYPE)
        for key, pairs in self._executor.map_tasks(missing_tasks):
            if key:
                self._workspace.write_checkpoint(key, [pairs])
            yield pairs

    def count_symmetric_tiles(self, queries: np.ndarray) -> int:
        """Return the number of pair arrays that `find_pairs` yields for `queries` without references."""
        return math.comb(len(self._split_records(queries)) + 1, 2)

    def _generate_tasks(
        self, queries: np.ndarray, references: np.ndarray | None, limits: np.ndarray
    ) -> Iterator[_Task]:
        """Divide the search of `queries` and `references` within `limits` into tiles."""
        order = limits.argsort(kind="stable")  # A pruner is faster if adjacent queries have similar limits.
        queries = queries[order]
        limits = limits[order]
        row_chunks = self._split_records(queries)
        if references is not None:
            for rows, columns in product(row_chunks, self._split_records(references)):
                yield _Task(queries[rows], references[columns], limits[rows])
            return
        for columns, rows in combinations_with_replacement(row_chunks, 2):
            yield _Task(queries[rows], None if rows == columns else queries[columns], limits[rows])

    def _split_records(self, indices: np.ndarray) -> list[slice]:
        """Divide the records `indices` into chunks of at most `tile_size` records and about `_MAX_TILE_SYMBOLS`."""
        min_weight = _MAX_TILE_SYMBOLS // self._tile_size
        weights = np.maximum(self._lengths[indices], min_weight)
        chunk_indices = compute_offsets(weights)[:-1] // (min_weight * self._tile_size)
        bounds = np.flatnonzero(np.diff(chunk_indices, prepend=-1, append=-1))
        return [slice(start, stop) for start, stop in pairwise(bounds.tolist())]

    def _compute_key(self, task: _Task) -> str:
        references = b"" if task.references is None else task.references
        query_count = len(task.queries).to_bytes(4)  # This separates the arrays.
        return compute_short_digest(self._key_prefix, query_count, task.queries, task.limits, references)


@contextmanager
def open_pair_finder(
    metric: Metric,
    records: Collection,
    workspace: Workspace,
    options: RunOptions,
    versions: list[str | int],
    reduce_pairs: PairReducer = np.asarray,
) -> Iterator[ComputedPairFinder]:
    """Yield a finder of `metric` on `records` that uses the hardware of `options` and checkpoints in `workspace`.

    `reduce_pairs` replaces a pair array by an equivalent smaller one. `versions` identify it and the kernel.
    """
    work = metric.estimate_work(records.lengths)
    if is_prunable(metric, [records], options.pruning):
        work *= _ASSUMED_WORK_FRACTION
    create_worker = partial(_PairWorker, metric, records, reduce_pairs, options.pruning)
    records_digest = compute_records_digest(records) if workspace.is_persistent else ""
    key_prefix = json.dumps([versions, metric.get_key_fields(), records_digest], sort_keys=True).encode()
    with open_executor(Workload(metric.create_time_estimator(work), create_worker), options) as executor:
        workspace.record_devices(executor.hardware.device_names)
        yield ComputedPairFinder(executor, workspace, key_prefix, records.lengths, options.tile_size or _MAX_TILE_SIZE)
