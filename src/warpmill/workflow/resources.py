"""The threads, GPUs, memory and time that each job requests from a cluster."""

import math
from pathlib import Path
from typing import NamedTuple

from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.core.options import DeviceName
from warpmill.jobs.request import JobRequest
from warpmill.workflow.estimates import PlanEstimator
from warpmill.workflow.plan import WorkflowPlan

_MEMORY_MARGIN = 1.5
_TIME_MARGIN = 5  # A cluster's cores and GPUs may be much older than those of the estimates.
_BASE_MEGABYTES = 2000
_BASE_MINUTES = 10
_UNBOUNDED_JOB_MEGABYTES = 8000  # For a job whose estimate is only a lower bound.
_UNBOUNDED_JOB_MINUTES = 60


class Allocation(NamedTuple):
    """The names are those of Snakemake's standard resources."""

    mem_mb: int
    runtime: int


class ResourceEstimator:
    """Each method takes the request, and whether the Snakemake job is one of its shards."""

    def __init__(self, plan: WorkflowPlan) -> None:
        self._plan = plan
        self._compute = plan.config.compute
        self._estimator = PlanEstimator(plan)

    def has_shards(self, request: JobRequest) -> bool:
        return request.spec.is_shardable and self._compute.shards > 1 and not request.equal_result

    def count_threads(self, request: JobRequest, is_shard: bool, core_count: int) -> int:
        """Return `core_count` if `request` runs tasks locally, or 1 if it only merges or uses a scheduler."""
        waits_for_scheduler = request.spec.is_shardable and self._compute.scheduler
        return core_count if self._is_compute_job(request, is_shard) and not waits_for_scheduler else 1

    def count_gpus(self, request: JobRequest, is_shard: bool) -> int:
        compute_model = request.spec.compute_model
        uses_scheduler = self._compute.scheduler and compute_model and "scheduler" in compute_model.model_fields
        if self._compute.device != "gpu" or uses_scheduler or not self._is_compute_job(request, is_shard):
            return 0
        return self._compute.workers or 1

    def estimate_allocation(self, request: JobRequest, is_shard: bool, thread_count: int, attempt: int) -> Allocation:
        """Return the memory and run time for `request` on `thread_count` threads, doubled for each retry `attempt`."""
        from warpmill.execution.estimates import estimate_peak_memory, estimate_run_seconds

        estimate = self._estimate_request_cost(request)
        if not self._is_compute_job(request, is_shard):
            estimate = estimate._replace(estimate_parallel_seconds=None)
        gpu_count = self.count_gpus(request, is_shard)
        device: DeviceName = "gpu" if gpu_count else "cpu"
        worker_count = gpu_count or min(thread_count, self._compute.workers or thread_count)
        shard_count = self._compute.shards if is_shard else 1
        megabytes = _BASE_MEGABYTES + _MEMORY_MARGIN * estimate_peak_memory(estimate, device, worker_count) / 1e6
        minutes = _BASE_MINUTES + _TIME_MARGIN * estimate_run_seconds(estimate, device, worker_count * shard_count) / 60
        if estimate.is_lower_bound:
            megabytes += _UNBOUNDED_JOB_MEGABYTES
            minutes += _UNBOUNDED_JOB_MINUTES
        retry_factor = 2 ** (attempt - 1)
        return Allocation(math.ceil(megabytes) * retry_factor, math.ceil(minutes) * retry_factor)

    def _is_compute_job(self, request: JobRequest, is_shard: bool) -> bool:
        has_tasks = request.uses_device and not request.equal_result
        return has_tasks and (is_shard or not self.has_shards(request))

    def _estimate_request_cost(self, request: JobRequest) -> Estimate:
        """Return the estimate of `request`, or an empty estimate if its inputs are missing or invalid.

        Snakemake re-evaluates the resources once the inputs exist.
        """
        if not all(Path(str(upstream.manifest)).exists() for upstream in self._plan.list_upstream_requests(request)):
            return Estimate()
        try:
            return self._estimator.estimate_request(request)
        except WarpmillError:  # The job itself reports the error.
            return Estimate()
