"""Run a workflow plan in this process, as Snakemake would, and compare directories of results."""

import json
from pathlib import Path

import warpmill
from warpmill.execution.options import RunOptions
from warpmill.jobs.runner import run_job
from warpmill.workflow.config import parse_config
from warpmill.workflow.plan import WorkflowPlan
from warpmill.workflow.staleness import remove_stale_manifests


def run_plan(config, max_job_count=None, *, with_report=False):
    """Run at most `max_job_count` of the jobs that have no manifest, and return their main outputs."""
    plan = WorkflowPlan(parse_config(config))
    plan.check_inputs()
    plan.link_equal_matrices(remove_stale_manifests(plan))
    requests = [request for manifest, request in plan.requests.items() if not Path(manifest).exists()]
    requests = [request for request in requests if with_report or request is not plan.report_request][:max_job_count]
    for request in requests:
        run_job(request, RunOptions(tile_size=8))
    return [
        Path(request.main_output).relative_to(plan.config.paths.output_directory).as_posix() for request in requests
    ]


def read_results(directory):
    """Return the content of every result by relative path, without logs, hidden files and the report."""
    results = {}
    for path in sorted(Path(directory).rglob("*")):
        name = path.relative_to(directory)
        is_hidden = any(part.startswith(".") for part in name.parts)
        is_in_store = any(part.endswith(".zarr") for part in name.parent.parts)
        if is_hidden or is_in_store or name.parts[0] in ("logs", "report.html"):
            continue
        if path.name == "matrix.zarr":
            results[str(name)] = json.dumps(_remove_tile_index(warpmill.open(path)).to_dict())
        elif path.suffix == ".zarr":
            results[str(name)] = {
                str(file.relative_to(path)): file.read_bytes() for file in path.rglob("*") if file.is_file()
            }
        elif path.is_file():
            # The provenance of a graph names the store that it was read from.
            results[str(name)] = path.read_text().replace(f"{directory}/", "")
    return results


def _remove_tile_index(dataset):
    """Return `dataset` without its `tiles` attributes, which depend on the tile size."""
    for variable in dataset.data_vars.values():
        variable.attrs.pop("tiles", None)
    return dataset
