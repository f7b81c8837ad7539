"""The requests of a config, and their dependencies."""

from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from warpmill.datasets.options import list_dataset_files
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.safety import check_inputs_are_preserved, list_written_locations
from warpmill.methods.registry import METRIC_SPECS
from warpmill.report.ownership import get_default_report_path
from warpmill.storage.locations import get_extension
from warpmill.storage.manifest import get_manifest_location
from warpmill.storage.sources import list_members
from warpmill.workflow.analyses import Analysis
from warpmill.workflow.config import WorkflowConfig

# The kinds whose rule has another name.
_RULE_NAMES = {**dict.fromkeys(METRIC_SPECS, "merge"), "split_dataset": "split", "split": "holdout"}


class WorkflowPlan:
    """`requests` is keyed by manifest path, and lists each request after those that it depends on."""

    def __init__(self, config: WorkflowConfig) -> None:
        self.config = config
        self.requests: dict[str, JobRequest] = {}
        self.analysis_requests: dict[str, list[JobRequest]] = {}  # Each list starts with the main request.
        self._producers: dict[str, JobRequest] = {}
        for analysis in config.analyses.values():
            self._add_dataset_requests(analysis)
            self.analysis_requests[analysis.name] = list(analysis.config.create_requests(analysis, config.context))
            self._add_requests(self.analysis_requests[analysis.name])
        summary_requests = list(map(self._create_summary_request, config.sweeps))
        self._add_requests(summary_requests)
        result_requests = [request for requests in self.analysis_requests.values() for request in requests]
        self.report_request = self._create_report_request([*result_requests, *summary_requests])
        self._add_requests([self.report_request])

    def link_equal_matrices(self, pending_manifests: Container[str | None]) -> None:
        """Let each matrix of `pending_manifests` reuse an equal one: a valid one, or else the first to be computed."""
        matrix_analyses = [requests for requests in self.analysis_requests.values() if requests[0].kind in METRIC_SPECS]
        stores_by_digest: dict[str, str | None] = {}
        for requests in sorted(matrix_analyses, key=lambda requests: requests[0].manifest in pending_manifests):
            request = requests[0]
            store = stores_by_digest.setdefault(replace(request, outputs={}).compute_digest(), request.main_output)
            if request.manifest in pending_manifests and store != request.main_output:
                requests[0] = replace(request, equal_result=store)
                self._add_requests(requests[:1])

    def list_upstream_requests(self, request: JobRequest) -> list[JobRequest]:
        locations = [*request.list_input_locations().values(), request.equal_result or ""]
        upstream_manifests = {
            self._producers[location].manifest: None for location in locations if location in self._producers
        }
        return [self.requests[str(manifest)] for manifest in upstream_manifests]

    def find_producer(self, location: str | None) -> JobRequest | None:
        return self._producers.get(location or "")

    def get_log_path(self, request: JobRequest) -> str:
        """Return the path at which the rule of `request` writes its log."""
        paths = self.config.paths
        directory = Path(str(request.manifest)).parent.relative_to(paths.output_directory)
        rule = _RULE_NAMES.get(request.kind, request.kind)
        name = directory.name if "dataset" in request.inputs else directory
        extension = get_extension(str(request.main_output)) if rule == "export" else ""
        return paths.get_log_path(f"{Path(rule, name)}{extension}")

    def list_user_inputs(self) -> list[str]:
        """Return the files, directories and globs that the config names."""
        sources = []
        for analysis in self.config.analyses.values():
            sources += [*analysis.options.list_input_files(), *analysis.config.list_input_files()]
            for name in analysis.list_input_names().values():
                if name in self.config.datasets:
                    sources += list_dataset_files(self.config.describe_dataset(name)).values()
        return list(dict.fromkeys(sources))

    def check_inputs(self) -> None:
        """Check that every input exists, and that no job of the workflow would replace or delete one."""
        sources = self.list_user_inputs()
        for source in sources:
            list_members(source)
        outputs = [location for request in self.requests.values() for location in list_written_locations(request)]
        check_inputs_are_preserved(outputs, sources)

    def _add_requests(self, requests: Iterable[JobRequest]) -> None:
        for request in requests:
            self.requests[str(request.manifest)] = request
            self._producers.update(dict.fromkeys(request.outputs.values(), request))

    def _add_dataset_requests(self, analysis: Analysis) -> None:
        input_names = analysis.list_input_names()
        for input_spec in analysis.spec.inputs:
            name = input_names.get(input_spec.role, "")
            store = self.config.paths.get_dataset_store(name, is_streamed=input_spec.is_streamed)
            if name in self.config.datasets and store not in self._producers and not input_spec.is_read_in_place:
                self._add_requests([self._create_dataset_request(name, store, input_spec.is_streamed)])

    def _create_dataset_request(self, name: str, store: str, is_streamed: bool) -> JobRequest:
        read_options = self.config.describe_dataset(name)
        path = read_options.pop("path", None)
        inputs = {"dataset": InputSource(str(path) if path else None, read_options)}
        manifest = get_manifest_location(store)
        if is_streamed:
            return JobRequest("split_reads", {}, inputs, {"reads": store}, manifest)
        expect_graphs = any(
            analysis.list_input_names().get(input_spec.role) == name and input_spec.record_kind == "graphs"
            for analysis in self.config.analyses.values()
            for input_spec in analysis.spec.inputs
        )
        outputs = {"collection": store, "cuts": str(Path(store).with_name("cuts.tsv"))}
        return JobRequest("split_dataset", {"expect_graphs": expect_graphs}, inputs, outputs, manifest)

    def _create_summary_request(self, name: str) -> JobRequest:
        combinations = self.config.sweeps[name]
        requests = [
            request for subdirectory in combinations for request in self.analysis_requests[f"{name}/{subdirectory}"]
        ]
        summary = self.config.paths.get_result_path(name, "summary.tsv")
        inputs = _list_results(requests, Path(summary).parent)
        return JobRequest(
            "summary", {"combinations": combinations}, inputs, {"summary": summary}, get_manifest_location(summary)
        )

    def _create_report_request(self, requests: list[JobRequest]) -> JobRequest:
        directory = self.config.paths.output_directory
        report = get_default_report_path(directory)
        inputs = _list_results(requests, Path(directory))
        return JobRequest("report", {"directory": directory}, inputs, {"report": report}, get_manifest_location(report))


def _list_results(requests: Iterable[JobRequest], directory: Path) -> dict[str, InputSource]:
    """Map the result path of each of `requests`, relative to `directory`, to its main output."""
    results = {}
    for request in requests:
        manifest_path = Path(str(request.manifest))
        result_path = manifest_path.with_name(manifest_path.stem.removeprefix("."))
        results[result_path.relative_to(directory).as_posix()] = InputSource(request.main_output)
    return results
