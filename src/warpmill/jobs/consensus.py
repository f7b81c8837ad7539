"""The DTW barycentre of each cluster."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from warpmill.analysis.consensus import Consensus, compute_consensus, iter_position_rows
from warpmill.analysis.membership import resolve_memberships
from warpmill.analysis.options import ConsensusOptions
from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import Estimate
from warpmill.core.options import MatrixOptions
from warpmill.execution.options import RunOptions
from warpmill.formats.writers.records import check_record_format, write_records
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.cluster_input import read_matrix_provenance
from warpmill.jobs.options import ConsensusJobOptions
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.previews import preview_members
from warpmill.jobs.recorded_inputs import get_recorded_read_options, has_recorded_content, list_candidate_paths
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.methods.elastic.dtw import create_path_metric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.storage.locations import resolve_location
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_PATH_COLUMNS = ("id", "cluster", "consensus_index", "member_index")
# A consensus has its own default `dtype`, and the MatrixOptions fields do not apply to it.
_UNINHERITED_DTW_OPTIONS = ("dtype", *MatrixOptions.model_fields)
_CELLS_PER_SECOND = {"cpu": 7e9, "gpu": 1e12}
_PATH_COST_FACTOR = 4  # Cost of a DTW cell with traceback, relative to a distance-only cell.
_TEXT_BYTES_PER_SAMPLE = 12
_MEMORY_PER_SAMPLE = 100


class ConsensusJob(Job[ConsensusJobOptions, list[Consensus]]):
    def __init__(self, request: JobRequest, options: ConsensusJobOptions, run_options: RunOptions) -> None:
        clusters = request.inputs.get("clusters", InputSource())
        matrix = {} if request.is_workflow_step else read_matrix_provenance(clusters)
        if matrix.get("method") in ("dtw", "elastic"):
            options = _inherit_dtw_options(options, matrix["options"])
            series = _inherit_read_options(request.inputs["series"], matrix["inputs"]["query"], clusters.location or "")
            request = replace(request, inputs={**request.inputs, "series": series})
        super().__init__(request, options, run_options)
        self._clusters = clusters.location or clusters.value
        self._dataset = self.load_dataset("series")
        self._series = self._dataset.get_collection("consensus", "series")

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        series_count = len(self._series)
        sample_count = float(self._series.lengths.sum())
        round_count = self.options.rounds + 1
        medoid_cells = sample_count**2 / 2
        path_cells = round_count * sample_count * (self.options.length or sample_count / series_count)
        weighted_cell_count = medoid_cells + _PATH_COST_FACTOR * path_cells
        return Estimate(
            pair_count=series_count * (series_count + 1) // 2 + round_count * series_count,
            cell_count=medoid_cells + path_cells,
            disk_bytes=_TEXT_BYTES_PER_SAMPLE * sample_count / series_count,
            memory_bytes=8 * series_count**2 + _MEMORY_PER_SAMPLE * sample_count,
            estimate_parallel_seconds=lambda device: weighted_cell_count / _CELLS_PER_SECOND[device],
            note="these are upper bounds, for one cluster and every round",
        )

    def load_result(self, workspace: Workspace) -> list[Consensus]:
        cluster_names, medoid_flags = resolve_memberships(self._clusters, self._series.ids, self._series.source)
        start = self._load_start(list(dict.fromkeys(cluster_names))) if "start" in self.request.inputs else None
        if self.options.window == "learn":
            self.options = self.options.model_copy(update={"window": self._resolve_window()})
        values = dict(self.options)
        return compute_consensus(
            self._series,
            cluster_names,
            medoid_flags,
            DtwOptions.parse_known_options(values),
            ConsensusOptions.parse_known_options(values),
            self.run_options.compute,
            self.run_options.core_limit,
            start,
        )

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        location = publisher.get_record_location("consensus", self._series)
        check_record_format(Path(location), "series", self._series.values.shape[1])
        results = self.load_result(workspace)
        ids = [format_consensus_id(result.cluster) for result in results]
        with publisher.stage_file("consensus", location) as path:
            write_records([create_series_collection([result.series for result in results], ids, channel_axis=-1)], path)
        if publisher.is_requested("coverage"):
            with publisher.stage_file("coverage") as path:
                write_rows(path, *iter_position_rows(results))
        if publisher.is_requested("paths"):
            rows = (
                (member, result.cluster, *cell)
                for result in results
                for member, cells in zip(result.members, result.paths, strict=True)
                for cell in cells.tolist()
            )
            with publisher.stage_file("paths") as path:
                write_rows(path, _PATH_COLUMNS, rows)
        return JobReport(
            {"options": self.options.model_dump(mode="json"), "inputs": {"series": self._dataset.origin}},
            preview=preview_members(results, self._series, DtwOptions.parse_known_options(dict(self.options))),
        )

    def _load_start(self, cluster_names: list[str]) -> Collection:
        """Return the series of the input `start` for each of `cluster_names`: by id, by position, or its only one."""
        start = self.load_dataset("start").get_collection("consensus", "series")
        channel_count = self._series.values.shape[1]
        if start.values.shape[1] != channel_count:
            raise WarpmillError(
                f"{start.source}: the channel count must be that of the series, {channel_count} "
                f"(got {start.values.shape[1]})"
            )
        consensus_ids = list(map(format_consensus_id, cluster_names))
        rows_by_id = {record_id: row for row, record_id in enumerate(start.ids)}
        if rows_by_id.keys() >= set(consensus_ids):
            return start.take_records(np.array([rows_by_id[record_id] for record_id in consensus_ids]))
        if len(start) not in (1, len(cluster_names)):
            raise WarpmillError(
                f"{start.source}: expected one initial consensus, or one per cluster "
                f"(got {len(start):,} series for {format_count(len(cluster_names), 'cluster')})"
            )
        return start.take_records(np.arange(len(cluster_names)) % len(start))

    def _resolve_window(self) -> str:
        """Return the learned window of the input `store` of a workflow step, or else learn it from the series."""
        from warpmill.analysis.window_search import learn_window
        from warpmill.jobs.learned_window import limit_device_options
        from warpmill.jobs.matrix_input import open_input_store

        if "store" in self.request.inputs:
            return open_input_store(self.request).options["window"]
        options = DtwOptions.parse_known_options({**dict(self.options), "window": "100%"})
        metric = create_path_metric(options, self._series, quiet=True)
        return learn_window(metric, self._series, limit_device_options(self.run_options)).window


def format_consensus_id(cluster_name: str) -> str:
    """Return the record id of the consensus of `cluster_name`."""
    return f"cluster_{cluster_name}"


def _inherit_dtw_options(options: ConsensusJobOptions, matrix_options: Mapping) -> ConsensusJobOptions:
    explicit_options = options.model_dump(exclude_unset=True)
    excluded_keys = {*_UNINHERITED_DTW_OPTIONS, *explicit_options}
    excluded_keys |= matrix_options.keys() - DtwOptions.model_fields.keys()  # The parameters of an elastic metric.
    matrix_mode = matrix_options.get("mode", "global")
    changes_mode = explicit_options.get("mode", matrix_mode) != matrix_mode
    requires_global_mode = explicit_options.get("window") is not None and matrix_mode != "global"
    if changes_mode or requires_global_mode:  # `mode`, `window` and `normalize` are interdependent.
        excluded_keys |= {"mode", "window", "normalize"}
    inherited_options = {key: value for key, value in matrix_options.items() if key not in excluded_keys}
    _log_inherited_options(inherited_options)
    return ConsensusJobOptions.parse_values({**inherited_options, **explicit_options})


def _inherit_read_options(series: InputSource, origin: Mapping, clusters_path: str) -> InputSource:
    """Return `series` with the read options of `origin` as defaults, if it has the content that was clustered.

    Reject a later version of the clustered file, because its ids, such as row indices, may denote other series.
    """
    if series.location is None:
        return series
    if not has_recorded_content(series.location, origin, "path"):
        candidates = list_candidate_paths(origin["path"], clusters_path) if "path" in origin else []
        if resolve_location(series.location) in map(resolve_location, candidates):
            raise WarpmillError(
                f"{series.location}: the file has changed since {clusters_path} was computed; "
                "compute the matrix and the clusters again"
            )
        return series
    inherited_options = get_recorded_read_options(origin, clusters_path, series.options)
    _log_inherited_options(inherited_options)
    return replace(series, options={**inherited_options, **series.options})


def _log_inherited_options(options: Mapping) -> None:
    if options:
        log.info("inherited from the clusters: %s", ", ".join(f"{key}={value}" for key, value in options.items()))
