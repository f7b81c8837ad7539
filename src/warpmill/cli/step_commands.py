"""The commands that run the steps of a workflow: one for a Snakemake rule, and one for a batch of small steps."""

import json
import sys
import time
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from warpmill.cli.messages import log_to_file
from warpmill.cli.signals import exit_with_parent
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions, Shard
from warpmill.execution.progress import progress_log
from warpmill.jobs.request import JobRequest

STEPS_REMAIN_STATUS = 75  # The exit status of a batch that leaves steps for Snakemake.


def run_step(arguments: Namespace, run_options: RunOptions) -> None:
    """Run the request on standard input."""
    if arguments.parent:
        exit_with_parent(arguments.parent)
    compute_values = json.loads(arguments.compute)
    shard = None if arguments.shard is None else Shard(arguments.shard, compute_values["shards"])
    compute = ComputeOptions.parse_known_options(compute_values)
    run_options = run_options._replace(compute=compute, core_limit=arguments.cores, shard=shard)
    request = replace(JobRequest.parse_json(sys.stdin.read()), equal_result=arguments.equal_result)
    _run_request(request, run_options, arguments.log)


def run_small_steps(arguments: Namespace, run_options: RunOptions) -> None:
    """Run those stale steps of `arguments.config` that take less time than starting a process for each."""
    from warpmill.workflow.batching import iter_small_requests
    from warpmill.workflow.config import load_config
    from warpmill.workflow.plan import WorkflowPlan
    from warpmill.workflow.staleness import remove_stale_manifests

    exit_with_parent(arguments.parent)
    plan = WorkflowPlan(load_config(arguments.config))
    plan.check_inputs()
    stale_manifests = remove_stale_manifests(plan)
    plan.link_equal_matrices(stale_manifests)
    if not stale_manifests:
        progress_log.info("all results in %s are up to date", plan.config.paths.output_directory)
    compute = ComputeOptions.parse_known_options(plan.config.compute.model_dump())
    run_options = run_options._replace(compute=compute, core_limit=arguments.cores)
    for request in iter_small_requests(plan, stale_manifests, run_options):
        _run_request(request, run_options, plan.get_log_path(request))
    if not all(Path(manifest).exists() for manifest in stale_manifests):
        raise SystemExit(STEPS_REMAIN_STATUS)


def _run_request(request: JobRequest, run_options: RunOptions, log_path: str) -> None:
    """Run `request` with its messages in `log_path`, and print one line. The report also lists the results."""
    start_time = time.perf_counter()
    with log_to_file(log_path):
        from warpmill.jobs.runner import run_job

        run_job(request, run_options)
    shard = run_options.shard
    action = f"computed shard {shard.shard_index + 1} of {shard.shard_count} of" if shard else "wrote"
    progress_log.info("%s %s in %.1f s", action, request.main_output, time.perf_counter() - start_time)
    if request.kind == "report":
        results = [str(source.location) for source in request.inputs.values()]
        progress_log.info("results:\n  %s", "\n  ".join([*results, str(request.main_output)]))
