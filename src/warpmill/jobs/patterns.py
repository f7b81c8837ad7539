"""Frequent pattern mining. Each level is one round of tasks, after which a checkpoint may be written."""

import json
import logging
import math
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.arrays import compute_short_digest
from warpmill.core.errors import PartialResult, WarpmillError, format_count
from warpmill.core.estimates import Estimate, TimeEstimator
from warpmill.core.graphs import Graphs
from warpmill.core.options import DeviceName
from warpmill.core.system import count_available_cores
from warpmill.core.version import __version__
from warpmill.execution.base import Executor, WorkerFactory, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import show_progress
from warpmill.formats.writers.tables import is_warpmill_table, write_table
from warpmill.jobs.base import Job, JobReport, PendingResult, create_provenance
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.pattern_inputs import MEMORY_PER_INPUT_BYTE, LabelNames, create_tuning, read_label_names
from warpmill.jobs.pattern_levels import LevelCheckpoints
from warpmill.jobs.registry import get_partial_location
from warpmill.jobs.request import JobRequest
from warpmill.methods.patterns.factory import create_miner
from warpmill.methods.patterns.miner import Level, LimitReached
from warpmill.methods.patterns.options import PatternOptions
from warpmill.methods.patterns.table import create_pattern_table
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

# _OPTIONS_OUTSIDE_KEY only filter levels or patterns, so changing them does not invalidate the checkpoints.
_OPTIONS_OUTSIDE_KEY = {"max_edges", "min_length", "max_length", "keep", "max_patterns", "time_limit", "label_names"}
_COMMON_COLUMNS = ("pattern", "support", "closed", "maximal")
_ALWAYS_LOGGED_LEVEL_COUNT = 30
_MIN_LOGGED_SECONDS = 0.1  # for a later level

type _MiningTask = tuple[object, float | None]  # A miner's task, and the seconds that remain of `time_limit`.


class _MiningWorker:
    """An adapter for the worker of a miner. Its result is None on timeout."""

    def __init__(self, create_worker: Callable, device: DeviceName, thread_count: int) -> None:
        self._worker = create_worker(device, thread_count)

    def run_task(self, task: _MiningTask) -> object:
        return self._worker(*task)

    def cancel(self) -> None:
        self._worker.cancel()


class PatternJob(Job[PatternOptions, "pandas.DataFrame"]):
    def __init__(self, request: JobRequest, options: PatternOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        self._is_pending = isinstance(request.inputs["graph"].value, PendingResult)
        if not self._is_pending:
            self._dataset = self.load_dataset("graph", expect_graphs=True)
            self._label_names = read_label_names(options.label_names)
            self._miner = create_miner(self._dataset.records, options, self._label_names, create_tuning(run_options))
        self._stop_reason = ""

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        if self._is_pending:
            return Estimate(note="the input graph is a pending analysis, so its size is unknown", is_lower_bound=True)
        records = self._dataset.records
        byte_count = records.edges.nbytes if isinstance(records, Graphs) else records.values.nbytes
        return Estimate(
            disk_bytes=byte_count,
            memory_bytes=MEMORY_PER_INPUT_BYTE * byte_count,
            estimate_parallel_seconds=self._miner.estimate_seconds,
            note="these are lower bounds, since the cost depends on the frequent pattern count",
            is_lower_bound=True,
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        checkpoints = LevelCheckpoints(workspace, self._compute_job_key())
        levels = checkpoints.read_levels()[: self._miner.max_level]
        if levels:
            log.info("resuming after %s", format_count(len(levels), "completed level"))
        self._host_core_count = self._count_host_cores()
        try:
            self._mine_levels(levels, checkpoints, workspace)
        except LimitReached as reason:
            self._stop_reason = f"stopped after {format_count(len(levels), 'complete level')}, because {reason}"
        finally:
            checkpoints.write_pending_levels()
        min_support = self._miner.options.resolve_min_support(len(self._dataset.records))
        self._table = create_pattern_table(self._miner, levels, min_support, self._host_core_count)

    def load_result(self, workspace: Workspace) -> "pandas.DataFrame":
        if self._stop_reason:
            raise PartialResult(
                f"{self._stop_reason}; the table attribute contains the completed levels", self._table.to_pandas()
            )
        return self._table.to_pandas()

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        origins = {"graph": self._dataset.origin}
        provenance = create_provenance("patterns", self._miner.options, origins, workspace.read_devices())
        partial_location = get_partial_location(self.request.outputs["patterns"])
        partial_path = Path(partial_location)
        is_foreign_file = partial_path.is_file() and not is_warpmill_table(partial_path, _COMMON_COLUMNS)
        if self._stop_reason and is_foreign_file:
            raise WarpmillError(
                f"{self._stop_reason}; {partial_location} is not a pattern table and will not be replaced; "
                "rename it, or raise the limit to resume"
            )
        with publisher.stage_file("patterns", partial_location if self._stop_reason else None) as path:
            write_table(self._table, path, provenance)
        if self._stop_reason:
            raise WarpmillError(
                f"{self._stop_reason}; wrote the completed levels to {partial_location}; raise the limit to resume"
            )
        if not is_foreign_file:
            partial_path.unlink(missing_ok=True)
        log.info("found %s", format_count(len(self._table), "pattern"))
        return JobReport(provenance, {"patterns": len(self._table)})

    def _compute_job_key(self) -> str:
        options = self._miner.options.model_dump(exclude=_OPTIONS_OUTSIDE_KEY - self._miner.search_option_names)
        key_fields = [__version__, self.request.spec.version, options, self._dataset.origin, self._label_names]
        return compute_short_digest(json.dumps(key_fields, sort_keys=True).encode())

    def _count_host_cores(self) -> int:
        """Return the core count for candidate generation. `workers` limits it only if `device` is "cpu"."""
        compute = self.run_options.compute
        worker_limit = compute.workers if compute.device == "cpu" else None
        return min(filter(None, (self.run_options.core_limit, worker_limit, count_available_cores(quota=False))))

    def _mine_levels(self, levels: list[Level], checkpoints: LevelCheckpoints, workspace: Workspace) -> None:
        """Mine the remaining levels, appending each to `levels` and writing it to `checkpoints`.

        The run time is unknown in advance, so the hardware is reselected after `min_cluster_seconds`.
        """
        start_time = time.perf_counter()
        time_limit = self.options.time_limit
        deadline = start_time + time_limit if time_limit else None
        long_run_seconds = self.run_options.min_cluster_seconds
        with ExitStack() as stack:
            executor = self._open_executor(stack, workspace, self._miner.estimate_seconds)
            self._pattern_count = sum(map(_count_patterns, levels))
            while len(levels) != self._miner.max_level and (level := self._mine_level(levels, executor, deadline)):
                checkpoints.add_level(level)
                if levels:
                    del levels[-1]["domains"]
                levels.append(level)
                is_below_cluster_threshold = not executor.is_remote and executor.hardware.seconds < long_run_seconds
                if is_below_cluster_threshold and time.perf_counter() - start_time >= long_run_seconds:
                    stack.close()
                    executor = self._open_executor(stack, workspace, lambda device: math.inf)

    def _open_executor(
        self, stack: ExitStack, workspace: Workspace, estimate_seconds: TimeEstimator
    ) -> Executor[_MiningTask, object]:
        def create_remote_factory() -> WorkerFactory[_MiningTask, object]:
            from warpmill.storage.collection_store import share_dataset

            location = share_dataset(self._dataset, workspace)
            return partial(_create_remote_worker, location, self._miner.options, self._label_names)

        workload = Workload(
            estimate_seconds=estimate_seconds,
            create_worker=partial(_MiningWorker, self._miner.create_worker),
            create_remote_factory=create_remote_factory if workspace.is_persistent else None,
            probe_location=workspace.create_temporary_location(),
        )
        executor = stack.enter_context(open_executor(workload, self.run_options))
        workspace.record_devices(executor.hardware.device_names)
        if executor.hardware.device == "cpu" and not self.run_options.compute.scheduler:
            self._host_core_count = executor.hardware.worker_count
        return executor

    def _mine_level(
        self, levels: list[Level], executor: Executor[_MiningTask, object], deadline: float | None
    ) -> Level:
        """Return the level after `levels`, which is empty if it has no frequent pattern."""
        start_time = time.perf_counter()
        timeout_error = LimitReached(f"time_limit ({self.options.time_limit} s) was exceeded")

        def get_remaining_seconds() -> float | None:
            if deadline is None:
                return None
            if time.perf_counter() >= deadline:
                raise timeout_error
            return deadline - time.perf_counter()

        tasks = (
            ((fraction, candidates), (task, get_remaining_seconds()))
            for fraction, candidates, task in self._miner.generate_tasks(levels, self._host_core_count)
        )
        pattern_count = 0
        task_results = []
        with show_progress(1, " levels", f"level {len(levels) + 1}: ") as add_progress:
            for (fraction, candidates), result in executor.map_tasks(tasks):
                if result is None:
                    raise timeout_error
                task_results.append(self._miner.filter_frequent_patterns(candidates, result))
                pattern_count += _count_patterns(task_results[-1])
                if self._pattern_count + pattern_count > self.options.max_patterns:
                    raise LimitReached(f"the pattern count exceeds max_patterns ({self.options.max_patterns:,})")
                add_progress(fraction)
        elapsed_seconds = time.perf_counter() - start_time
        self._pattern_count += pattern_count
        is_logged = len(levels) < _ALWAYS_LOGGED_LEVEL_COUNT or elapsed_seconds >= _MIN_LOGGED_SECONDS
        count_text = format_count(pattern_count, "pattern")
        log_level = logging.INFO if is_logged else logging.DEBUG
        log.log(log_level, "level %d: %s in %.2f s", len(levels) + 1, count_text, elapsed_seconds)
        if not any(len(result["support"]) for result in task_results):
            return {}
        return {name: np.concatenate([result[name] for result in task_results]) for name in task_results[0]}


def _count_patterns(level: Level) -> int:
    """Return the number of patterns in `level`, counting equivalent patterns once."""
    return int(level["canonical"].sum()) if "canonical" in level else len(level["support"])


def _create_remote_worker(
    location: str, options: PatternOptions, label_names: LabelNames, device: DeviceName, thread_count: int
) -> _MiningWorker:
    from warpmill.storage.collection_store import read_collection_store

    miner = create_miner(read_collection_store(location).records, options, label_names)
    return _MiningWorker(miner.create_worker, device, thread_count)
