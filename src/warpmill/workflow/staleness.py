"""Find the results that are stale with respect to the config and the inputs.

Snakemake cannot do this: it misses a deleted or corrupt result and an edit that keeps the mtime, and without
`.snakemake/` it misses changed options. It does run a rule whose manifest is absent.
"""

import os
from pathlib import Path

from warpmill.jobs.request import JobRequest
from warpmill.storage.manifest import (
    FileRecord,
    delete_manifest,
    read_manifest,
    revalidate_record,
    write_manifest,
)
from warpmill.workflow.plan import WorkflowPlan


def find_stale_manifests(plan: WorkflowPlan, *, dry_run: bool) -> dict[str, str]:
    """Return the reason why each stale or new job of `plan` must run, by manifest path.

    Unless `dry_run` is set, update the fingerprints in a manifest whose files changed only in metadata.
    """
    reasons: dict[str, str] = {}
    for location, request in plan.requests.items():
        if any(upstream.manifest in reasons for upstream in plan.list_upstream_requests(request)):
            reasons[location] = "an upstream step must run"
        elif reason := _check_manifest(location, request, dry_run):
            reasons[location] = reason
    return reasons


def remove_stale_manifests(plan: WorkflowPlan) -> set[str]:
    """Delete the manifest of each job of `plan` that must run, and return their paths."""
    locations = set(find_stale_manifests(plan, dry_run=False))
    for location in locations:
        delete_manifest(location)
        if plan.requests[location].spec.is_shardable:  # The shards may have run on other inputs.
            for marker in Path(location).parent.glob(".shard-*.done"):
                marker.unlink(missing_ok=True)
    return locations


def _check_manifest(location: str, request: JobRequest, dry_run: bool) -> str | None:
    manifest = read_manifest(location)
    if manifest is None:
        return "it has no valid manifest"
    if manifest.request_digest != request.compute_digest():
        return "its options or the version of warpmill changed"
    inputs: dict[str, FileRecord] = {}
    for key, input_location in request.list_input_locations().items():
        previous_record = manifest.inputs.get(key)
        record = previous_record and revalidate_record(previous_record, input_location, is_output=False)
        if record is None:
            return f"the input {input_location} changed"
        inputs[key] = record
    outputs: dict[str, FileRecord] = {}
    for role, previous_record in manifest.outputs.items():
        record = revalidate_record(previous_record, previous_record.location, is_output=True)
        if record is None:
            return f"the output {previous_record.location} is missing or was changed"
        outputs[role] = record
    if not dry_run and (inputs, outputs) != (manifest.inputs, manifest.outputs):
        status = Path(location).stat()
        write_manifest(location, manifest.model_copy(update={"inputs": inputs, "outputs": outputs}))
        os.utime(location, ns=(status.st_atime_ns, status.st_mtime_ns))  # A newer mtime would rerun downstream jobs.
    return None
