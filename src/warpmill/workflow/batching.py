"""Select the steps that are so small that starting a process for each would take most of their time."""

from collections.abc import Collection, Iterator

from warpmill.core.errors import WarpmillError
from warpmill.core.system import count_available_cores
from warpmill.execution.options import RunOptions
from warpmill.jobs.request import JobRequest
from warpmill.storage.backends import open_backend
from warpmill.storage.locations import is_local_path
from warpmill.storage.sources import list_members
from warpmill.workflow.plan import WorkflowPlan

_MAX_STEP_SECONDS = 3.0
_MAX_INPUT_BYTES = 1 << 24  # An estimate may read the inputs, which the step then reads again.
_MAX_SMALL_STORE_BYTES = 1 << 20  # Clusters, trees and exports of such a store take less time than their estimate.


def iter_small_requests(
    plan: WorkflowPlan, stale_manifests: Collection[str], run_options: RunOptions
) -> Iterator[JobRequest]:
    """Yield the small requests of `stale_manifests` whose inputs are ready. The caller runs each before the next."""
    compute = plan.config.compute
    pending_manifests = set(stale_manifests)
    for manifest, request in plan.requests.items():
        is_ready = not any(upstream.manifest in pending_manifests for upstream in plan.list_upstream_requests(request))
        is_distributed = request.spec.is_shardable and (compute.shards > 1 or compute.scheduler)
        if manifest in pending_manifests and is_ready and not is_distributed and _is_small(request, run_options):
            yield request
            pending_manifests.remove(manifest)


def _is_small(request: JobRequest, run_options: RunOptions) -> bool:
    if request.kind in ("summary", "report"):  # They read only manifests and samples.
        return True
    byte_count = _count_input_bytes(request)
    if byte_count > _MAX_INPUT_BYTES:
        return False
    reads_small_store = "store" in request.inputs and byte_count <= _MAX_SMALL_STORE_BYTES
    if request.equal_result or (reads_small_store and not request.uses_device):
        return True
    from warpmill.jobs.runner import estimate_job

    try:
        estimate = estimate_job(request, run_options._replace(pruning="never"))
    except WarpmillError:
        return True  # The step fails at once, and logs the error.
    seconds = estimate.serial_seconds
    if estimate.estimate_parallel_seconds:
        core_count = run_options.core_limit or count_available_cores(quota=False)
        seconds += estimate.estimate_parallel_seconds("cpu") / core_count
    return seconds <= _MAX_STEP_SECONDS


def _count_input_bytes(request: JobRequest) -> int:
    byte_count = 0
    for source in request.list_input_locations().values():
        for location in map(str, list_members(source)) if is_local_path(source) else [source]:
            byte_count += sum(status.byte_count for status in open_backend(location).list_files(location).values())
    return byte_count
