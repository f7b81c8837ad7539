"""Estimate the jobs of a plan, including those whose inputs do not exist yet."""

import logging
from collections.abc import Container, Iterator
from dataclasses import replace

from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.core.system import count_available_cores
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.workflow.plan import WorkflowPlan


class PlanEstimator:
    """Estimates the jobs of `plan`. `pending_manifests` identifies the jobs that have not run yet."""

    def __init__(self, plan: WorkflowPlan, pending_manifests: Container[str] = ()) -> None:
        self._plan = plan
        self._pending_manifests = pending_manifests
        self._estimates: dict[str | None, Estimate] = {}

    def estimate_request(self, request: JobRequest) -> Estimate:
        from warpmill.jobs.runner import estimate_job

        if request.manifest not in self._estimates:
            inputs = {role: self._substitute_pending_input(source) for role, source in request.inputs.items()}
            estimate = estimate_job(replace(request, inputs=inputs))
            if request.equal_result:
                note = f"the tiles are those of {request.equal_result}"
                estimate = estimate._replace(estimate_parallel_seconds=None, note=note)
            self._estimates[request.manifest] = estimate
        return self._estimates[request.manifest]

    def format_estimates(self) -> Iterator[str]:
        """Yield a paragraph for each job of each analysis."""
        from warpmill.execution.estimates import format_estimate

        logging.getLogger("warpmill").setLevel(logging.ERROR)
        worker_count = self._plan.config.compute.workers
        core_count = worker_count or count_available_cores(quota=True)
        for name, requests in self._plan.analysis_requests.items():
            try:
                for index, request in enumerate(requests):
                    text = format_estimate(self.estimate_request(request), core_count, worker_count or 1)
                    step = request.kind if index else "compute"
                    yield f"{name}: {step}\n  " + text.replace("\n", "\n  ")
            except WarpmillError as error:
                yield f"{name}: validation failed: {error}"

    def _substitute_pending_input(self, source: InputSource) -> InputSource:
        """Return `source` or, if it is pending, its original dataset or a placeholder with its estimated size."""
        from warpmill.jobs.base import PendingResult

        producers = filter(None, map(self._plan.find_producer, (source.location, str(source.options.get("labels")))))
        pending_producer = next((request for request in producers if request.manifest in self._pending_manifests), None)
        if pending_producer is None:
            return source
        if "dataset" in pending_producer.inputs:
            return pending_producer.inputs["dataset"]
        return InputSource(value=PendingResult(self.estimate_request(pending_producer).matrix_size))
