"""Run a job: validate, lock, compute, write, publish, and write the manifest."""

import json
import logging
import time
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from warpmill.core.estimates import Estimate
from warpmill.execution.options import DEFAULT_RUN_OPTIONS, RunOptions
from warpmill.formats.writers.matrix import STORE_EXTENSION
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import JobRequest
from warpmill.jobs.safety import check_request_outputs
from warpmill.storage.locations import get_extension, is_local_path, resolve_location
from warpmill.storage.manifest import (
    FileRecord,
    Manifest,
    delete_manifest,
    describe_input,
    describe_output,
    get_backup_location,
    get_manifest_location,
    read_manifest,
    revalidate_record,
    write_manifest,
)
from warpmill.storage.sources import clear_digest_cache
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)


def run_job(request: JobRequest, run_options: RunOptions = DEFAULT_RUN_OPTIONS) -> object:
    """Write the outputs of `request` or, if it has none, return the result."""
    start_time = time.perf_counter()
    clear_digest_cache()
    workspace = _create_workspace(request)
    manifest_location = None if run_options.shard else _select_manifest_location(request)
    # The inputs are hashed before they are read, so that an edit during the run makes the manifest stale.
    input_locations = request.list_input_locations() if manifest_location else {}
    inputs = {key: describe_input(location) for key, location in input_locations.items()}
    job = _create_job(request, run_options)
    with workspace.acquire_lock(shared=run_options.shard is not None):
        job.compute_checkpoints(workspace)
        if run_options.shard:
            return None
        if not request.outputs:
            return job.load_result(workspace)
        publisher = OutputPublisher(request, workspace)
        report = job.write_outputs(workspace, publisher)
        if publisher.is_requested("provenance"):
            with publisher.stage_file("provenance") as path:
                path.write_text(json.dumps({**report.provenance, **report.summary}, indent=1) + "\n", "utf-8")
        workspace.delete_contents()  # This unlinks the checkpoints, which changes the fingerprint of a store.
        if manifest_location:
            outputs = {role: describe_output(location) for role, location in publisher.published_locations.items()}
            manifest = _create_manifest(request, inputs, outputs, report, time.perf_counter() - start_time)
            if request.is_workflow_step:
                _delete_superseded_outputs(request, manifest_location, outputs)
                write_manifest(get_backup_location(manifest_location), manifest)
            for location in (manifest_location, *_list_extra_manifest_locations(request)):
                write_manifest(location, manifest)
    return None


def estimate_job(request: JobRequest, run_options: RunOptions = DEFAULT_RUN_OPTIONS) -> Estimate:
    """Validate `request` and estimate its cost, without writing anything."""
    workspace = _create_workspace(request)
    return _create_job(request, run_options).estimate_cost(workspace)


def _create_job(request: JobRequest, run_options: RunOptions) -> Job:
    module_name, class_name = request.spec.implementation.split(":")
    job_class = getattr(import_module(f"warpmill.jobs.{module_name}"), class_name)
    return job_class(request, request.parse_options(), run_options)


def _create_workspace(request: JobRequest) -> Workspace:
    """Validate the output locations of `request`, and return the workspace of its main output."""
    if request.main_output is None:
        return Workspace()
    check_request_outputs(request)
    store_types = {output_spec.role: output_spec.store_type for output_spec in request.spec.outputs}
    for role, location in request.outputs.items():
        is_store = get_extension(location) == STORE_EXTENSION
        Workspace(location).check_target(store_types.get(role) if is_store else None)
    return Workspace(request.main_output)


def _select_manifest_location(request: JobRequest) -> str | None:
    if request.manifest or request.main_output is None:
        return request.manifest
    extensions = request.spec.manifest_extensions
    if extensions is None or get_extension(request.main_output) in extensions:
        return get_manifest_location(request.main_output)
    return None


def _list_extra_manifest_locations(request: JobRequest) -> list[str]:
    """Return the manifest locations of the secondary record outputs of `request`.

    These outputs may be in another directory than the main output, and downstream jobs read their provenance.
    """
    roles = [output_spec.role for output_spec in request.spec.outputs[1:] if output_spec.contains_records]
    if request.is_workflow_step:
        return []
    return [get_manifest_location(request.outputs[role]) for role in roles if role in request.outputs]


def _create_manifest(
    request: JobRequest,
    inputs: dict[str, FileRecord],
    outputs: dict[str, FileRecord],
    report: JobReport,
    elapsed_seconds: float,
) -> Manifest:
    return Manifest(
        kind=request.kind,
        request_digest=request.compute_digest(),
        inputs=inputs,
        outputs=outputs,
        provenance=dict(report.provenance),
        summary=dict(report.summary),
        elapsed_seconds=round(elapsed_seconds, 3),
        preview=dict(report.preview),
    )


def _delete_superseded_outputs(request: JobRequest, manifest_location: str, outputs: Mapping[str, FileRecord]) -> None:
    """Delete the files of previous runs of `request`, and dependent results, that `outputs` supersede."""
    output_digests = {resolve_location(record.location): record.digest for record in outputs.values()}
    for location in request.outputs.values():  # An optional output, such as accuracy.tsv without labels.
        if resolve_location(location) not in output_digests and Path(location).is_file():
            Path(location).unlink()
    _delete_result(manifest_location, output_digests)
    for dependent_location in request.dependent_manifests:
        manifest = read_manifest(get_backup_location(dependent_location))
        if manifest and any(
            output_digests.get(resolve_location(record.location), record.digest) != record.digest
            for record in manifest.inputs.values()
        ):
            _delete_result(dependent_location, output_digests)


def _delete_result(manifest_location: str, retained_locations: Mapping[str, str]) -> None:
    """Delete the workflow manifest `manifest_location` and its unmodified outputs, except `retained_locations`."""
    backup_location = get_backup_location(manifest_location)
    manifest = read_manifest(backup_location)
    if manifest is None:
        return
    for record in manifest.outputs.values():
        path = Path(record.location)
        is_obsolete_file = (
            is_local_path(record.location)
            and path.is_file()
            and resolve_location(record.location) not in retained_locations
        )
        if is_obsolete_file and revalidate_record(record, record.location, is_output=True):
            path.unlink()
            log.info("deleted %s, which was computed from an outdated input or config", path)
    delete_manifest(manifest_location)
    delete_manifest(backup_location)
