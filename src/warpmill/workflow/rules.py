"""The values and functions that the Snakemake rules use.

A rule's output is the manifest next to its result, because Snakemake deletes outputs before it reruns a rule.
"""

import hashlib
import shlex
import sys
import tempfile
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Protocol

from snakemake.io import ancient

from warpmill.core.errors import WarpmillError
from warpmill.jobs.request import JobRequest
from warpmill.share import PACKAGE_DIRECTORY
from warpmill.workflow.config import parse_config
from warpmill.workflow.config_text import restore_config_text
from warpmill.workflow.estimates import PlanEstimator
from warpmill.workflow.plan import WorkflowPlan
from warpmill.workflow.resources import ResourceEstimator
from warpmill.workflow.staleness import find_stale_manifests, remove_stale_manifests


class Wildcards(Protocol):
    def items(self) -> Iterable[tuple[str, str]]: ...


class SnakemakeSettings(NamedTuple):
    """`is_submitting` is true where jobs go to a cluster, and `is_cluster_job` in the Snakemake of such a job.

    The callables return values that Snakemake sets only after it has parsed the Snakefile.
    """

    config_files: Iterable[Path]
    count_cores: Callable[[], int]
    uses_conda: bool
    is_dry_run: bool
    is_quiet: bool
    is_submitting: Callable[[], bool]
    is_cluster_job: bool


class Workflow:
    """Parses the config, and makes Snakemake rerun exactly the jobs whose results are outdated."""

    def __init__(self, config_values: Mapping[str, object], settings: SnakemakeSettings) -> None:
        self.settings = settings
        self.forced_inputs: dict[str, str] = {}
        self.stale_manifests: set[str] = set()
        try:
            self.plan = WorkflowPlan(parse_config(restore_config_text(config_values, settings.config_files)))
            if settings.is_cluster_job:
                self.plan.link_equal_matrices({path for path in self.plan.requests if not Path(path).exists()})
            else:
                self.plan.check_inputs()
                if settings.is_dry_run:
                    self._describe_dry_run()
                else:
                    self.stale_manifests = remove_stale_manifests(self.plan)
                    self.plan.link_equal_matrices(self.stale_manifests)
        except WarpmillError as error:
            raise SystemExit(f"warpmill: error: {error}") from None
        self.paths = self.plan.config.paths
        self.compute = self.plan.config.compute
        self.resource_estimator = ResourceEstimator(self.plan)
        self.report = str(self.plan.report_request.main_output)
        self.environment = "gpu" if self.compute.device == "gpu" else "cpu"

    @property
    def step_command(self) -> str:
        return f"{self._format_command()} step{' --quiet' if self.settings.is_quiet else ''}"

    def _format_command(self) -> str:
        """Return the shell command that runs the current installation of warpmill, independently of PATH."""
        if not self.settings.uses_conda:
            return shlex.join([sys.executable, "-m", "warpmill"])
        # The conda environment provides the dependencies. `directory` adds only this package to PYTHONPATH.
        package = shlex.quote(str(PACKAGE_DIRECTORY))
        digest = hashlib.sha256(bytes(PACKAGE_DIRECTORY)).hexdigest()[:16]
        directory = Path(".snakemake", "package", digest).absolute()
        link = shlex.quote(str(directory / "warpmill"))
        return (
            f"mkdir -p {shlex.quote(str(directory))}; ln -sn {package} {link} 2>/dev/null || "
            f"test -e {link}; env {shlex.quote(f'PYTHONPATH={directory}')} python -m warpmill"
        )

    def create_step(self, directory: str, filename: str) -> "Step":
        """Return the step that writes `filename`. `directory` is relative to the output, and may have wildcards."""
        manifest = self.paths.get_manifest_path(directory, filename)
        return Step(self, manifest, lambda wildcards: self.plan.requests[manifest.format_map(wildcards)])

    def create_shard_step(self) -> "Step":
        """Return the step that computes one shard of the main job of an analysis."""
        marker = self.paths.get_shard_marker("{analysis}", "{shard}", self.compute.shards)
        return Step(
            self, marker, lambda wildcards: self.plan.analysis_requests[wildcards["analysis"]][0], is_shard=True
        )

    def list_final_outputs(self) -> list[str]:
        return [*self.plan.requests, self.report]

    def _describe_dry_run(self) -> None:
        """Print the stale results and the estimates, without removing any manifest.

        Each stale job gets a newer temporary file in `forced_inputs`, so that Snakemake lists it.
        """
        reasons = find_stale_manifests(self.plan, dry_run=True)
        self.stale_manifests = set(reasons)
        self.plan.link_equal_matrices(self.stale_manifests)
        self._marker_file = tempfile.NamedTemporaryFile(prefix="warpmill-stale-")  # noqa: SIM115 (open until exit)
        for manifest, reason in reasons.items():
            if Path(manifest).exists():
                print(f"{self.plan.requests[manifest].main_output} is stale, because {reason}")
                self.forced_inputs[manifest] = self._marker_file.name
        print(*PlanEstimator(self.plan, reasons).format_estimates(), sep="\n")


class Step:
    """The directives of one rule. `output` is a pattern, and the methods take the wildcards of a job."""

    def __init__(
        self,
        workflow: Workflow,
        output: str,
        find_request: Callable[[Mapping[str, str]], JobRequest],
        is_shard: bool = False,
    ) -> None:
        self.output = output
        self._workflow = workflow
        self._find_request = find_request
        self._is_shard = is_shard
        self._estimator = workflow.resource_estimator

    @property
    def resources(self) -> dict[str, Callable[..., object]]:
        """Return the resource callables of the rule.

        `command` and `compute` are resources because, unlike a changed parameter, they do not trigger a rerun.
        """
        return {
            "mem_mb": self._estimate_megabytes,
            "runtime": self._estimate_minutes,
            "gpu": self._count_gpus,
            "nodes": lambda wildcards: 1,  # Otherwise SLURM may spread the GPUs of a job over several nodes.
            "command": self._format_command,
            "compute": lambda wildcards: self._workflow.compute.model_dump_json(),
        }

    def list_inputs(self, wildcards: Wildcards) -> list[str]:
        workflow = self._workflow
        request = self._get_request(wildcards)
        inputs = [str(upstream.manifest) for upstream in workflow.plan.list_upstream_requests(request)]
        if request.manifest not in workflow.stale_manifests:  # A copy reorders mtimes, which must not rerun the job.
            inputs = list(map(ancient, inputs))
        if self._estimator.has_shards(request) and not self._is_shard:
            analysis = dict(wildcards.items())["analysis"]
            shard_count = workflow.compute.shards
            inputs += [workflow.paths.get_shard_marker(analysis, shard, shard_count) for shard in range(shard_count)]
        if request.manifest in workflow.forced_inputs:
            inputs.append(workflow.forced_inputs[request.manifest])
        return inputs

    def format_request(self, wildcards: Wildcards) -> str:
        return replace(self._get_request(wildcards), equal_result=None).format_json()

    def count_threads(self, wildcards: Wildcards) -> int:
        core_count = self._workflow.settings.count_cores()
        return self._estimator.count_threads(self._get_request(wildcards), self._is_shard, core_count)

    def _get_request(self, wildcards: Wildcards) -> JobRequest:
        return self._find_request(dict(wildcards.items()))

    def _format_command(self, wildcards: Wildcards) -> str:
        equal_result = self._get_request(wildcards).equal_result
        flag = f" {shlex.quote(f'--equal-result={equal_result}')}" if equal_result else ""
        return self._workflow.step_command + flag

    def _count_gpus(self, wildcards: Wildcards) -> int | None:
        settings = self._workflow.settings
        if not (settings.is_submitting() or settings.is_cluster_job):  # A running SLURM job requests them for its step.
            return None
        return self._estimator.count_gpus(self._get_request(wildcards), self._is_shard) or None

    def _estimate_megabytes(self, wildcards: Wildcards, attempt: int, threads: int) -> int:
        return self._estimate_resource("mem_mb", wildcards, attempt, threads)

    def _estimate_minutes(self, wildcards: Wildcards, attempt: int, threads: int) -> int:
        return self._estimate_resource("runtime", wildcards, attempt, threads)

    def _estimate_resource(self, name: str, wildcards: Wildcards, attempt: int, thread_count: int) -> int:
        """Return the estimate of the resource `name` for the job with `wildcards`, or 0 in a local run."""
        if not self._workflow.settings.is_submitting():
            return 0
        request = self._get_request(wildcards)
        return getattr(self._estimator.estimate_allocation(request, self._is_shard, thread_count, attempt), name)
