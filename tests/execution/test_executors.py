"""The contract of an executor, for every implementation."""

import os
from itertools import count, islice

import pytest
from distributed import LocalCluster

from tests.support.workers import SquareWorker
from warpmill.core.errors import WarpmillError
from warpmill.core.options import ComputeOptions
from warpmill.execution.base import Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions

WORKLOAD = Workload(lambda device: 1.0, SquareWorker, lambda: SquareWorker)


@pytest.fixture(params=["threads", "private cluster", "scheduler"])
def run_options(request):
    compute = ComputeOptions.parse_values({"device": "cpu", "workers": 2})
    if request.param == "scheduler":
        settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
        with LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
            yield RunOptions(compute.model_copy(update={"scheduler": cluster.scheduler_address}))
    else:
        yield RunOptions(compute, min_cluster_seconds=10 if request.param == "threads" else 0)


def test_executor_maps_tasks_lazily_with_one_worker_and_propagates_errors(run_options):
    with open_executor(WORKLOAD, run_options) as executor:
        assert executor.slot_count == 2
        assert executor.hardware.device_names == ("CPU",)
        results = dict(executor.map_tasks((f"task {task_index}", task_index) for task_index in range(20)))
        assert {label: result.square for label, result in results.items()} == {f"task {n}": n * n for n in range(20)}
        assert (results["task 0"].process_id != os.getpid()) == executor.is_remote

        task_indices = count()
        unbounded_results = executor.map_tasks((task_index, task_index) for task_index in task_indices)
        worker_ids = {result.worker_id for _, result in islice(unbounded_results, 3)}
        unbounded_results.close()
        assert next(task_indices) <= 3 + 4 * executor.slot_count
        assert worker_ids == {result.worker_id for result in results.values()}
        assert len(worker_ids) == 1

        with pytest.raises(WarpmillError, match="negative"):
            list(executor.map_tasks([("invalid", -1)]))


def test_workload_without_a_remote_factory_runs_in_the_calling_process():
    compute = ComputeOptions.parse_values({"device": "cpu", "scheduler": "absent.json"})
    workload = WORKLOAD._replace(create_remote_factory=None)
    with open_executor(workload, RunOptions(compute, min_cluster_seconds=0)) as executor:
        assert [result.process_id for _, result in executor.map_tasks([(None, 1)])] == [os.getpid()]
