"""The clusters of a matrix or of sequences, the records of their medoids, and their counts by sample."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from warpmill.analysis.abundances import annotate_abundances, count_samples, read_abundances
from warpmill.analysis.cluster_options import ClusterJobOptions, ClusterOptions
from warpmill.analysis.clusters import ClusteringResult, compute_clusters, create_greedy_result
from warpmill.analysis.distances import DistanceMatrix
from warpmill.core.alphabets import count_symbols, count_ungapped_symbols
from warpmill.core.collection import Collection, check_record_kind
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.core.graphs import Records
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import show_progress
from warpmill.formats.writers.columns import write_columns
from warpmill.formats.writers.matrix import STORE_EXTENSION
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import MEMORY_PATH, PROVENANCE_ATTRIBUTE, Job, JobReport
from warpmill.jobs.matrix_input import estimate_clustering, get_input_size, open_input_matrix
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.recorded_inputs import find_recorded_file, get_recorded_read_options
from warpmill.jobs.request import JobRequest
from warpmill.storage.locations import get_extension, is_s3_url
from warpmill.storage.sources import read_store_type
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas


def create_cluster_job(request: JobRequest, options: ClusterJobOptions, run_options: RunOptions) -> Job:
    """Create the job of `request` for its input: a matrix, or the sequences themselves."""
    source = request.inputs.get("store")
    is_matrix = source is not None and (source.location is None or _is_matrix_location(source.location))
    return (MatrixClusterJob if is_matrix else SequenceClusterJob)(request, options, run_options)


def _is_matrix_location(location: str) -> bool:
    """Return whether `location` is a matrix store, or would be one if it were not missing or corrupt."""
    store_type = read_store_type(location)
    if store_type is None:
        return get_extension(location) == STORE_EXTENSION or is_s3_url(location)
    return store_type == "matrix"


class _ClusterJob(Job[ClusterJobOptions, "pandas.DataFrame"]):
    """The outputs of clustering. `compute_checkpoints` of a subclass sets `_result` and `_provenance`."""

    _result: ClusteringResult
    _provenance: dict[str, JsonValue]

    @abstractmethod
    def _load_records(self) -> Collection:
        """Return the records that are clustered."""

    @cached_property
    def _records(self) -> Collection:
        return self._load_records()

    @cached_property
    def _abundances(self) -> np.ndarray | None:
        return read_abundances(self._records) if self.options.dereplicate else None

    def load_result(self, workspace: Workspace) -> "pandas.DataFrame":
        import pandas

        table = pandas.DataFrame(self._result.clusters.get_columns())
        table.attrs["scores"] = self._result.candidate_scores
        if self._provenance:
            table.attrs[PROVENANCE_ATTRIBUTE] = self._create_report().provenance
        return table

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        result = self._result
        with publisher.stage_file("clusters") as path:
            write_columns(path, result.clusters.get_columns())
        if publisher.is_requested("representatives"):
            self._write_representatives(publisher)
        if publisher.is_requested("counts"):
            samples, rows = count_samples(self._records, result.clusters.cluster, self._abundances)
            with publisher.stage_file("counts") as path:
                write_rows(path, ["cluster", *samples], ([number, *row.tolist()] for number, row in enumerate(rows, 1)))
        if publisher.is_requested("scores"):
            with publisher.stage_file("scores") as path:
                write_rows(path, list(result.scores), (scores.values() for scores in result.candidate_scores))
        return self._create_report()

    def _check_record_outputs(self) -> None:
        """Load the records if an output requires them, and check that the representatives' format supports them."""
        outputs = self.request.outputs
        if outputs.keys() & {"representatives", "counts"}:
            from warpmill.formats.writers.records import check_record_format, warn_about_qualities

            records = self._records
            if "representatives" in outputs and not self.request.is_workflow_step:
                check_record_format(Path(outputs["representatives"]), records.kind, records.values[:1].size)
                warn_about_qualities(Path(outputs["representatives"]))

    def _write_representatives(self, publisher: OutputPublisher) -> None:
        from warpmill.formats.writers.records import write_records

        clusters = self._result.clusters
        indices = np.flatnonzero(clusters.is_medoid)
        indices = indices[clusters.cluster[indices].argsort()]
        records = self._records
        if self.options.dereplicate and clusters.size is not None:
            records = annotate_abundances(records, indices, clusters.size[indices])
        with publisher.stage_file("representatives", publisher.get_record_location("representatives", records)) as path:
            write_records(records.iter_batches(indices), path)

    def _create_report(self) -> JobReport:
        scores: JsonValue = [{**scores} for scores in self._result.candidate_scores]
        return JobReport({**self._provenance, "scores": scores}, self._result.scores)


class SequenceClusterJob(_ClusterJob):
    """Greedy clusters of sequences, without a matrix. The sequences are the only input."""

    def __init__(self, request: JobRequest, options: ClusterJobOptions, run_options: RunOptions) -> None:
        from warpmill.jobs.sequence_search import SequenceSearch

        super().__init__(request, options, run_options)
        role, *other_roles = request.inputs
        if other_roles:
            raise WarpmillError("records applies only to a matrix, and the input contains sequences")
        options.check_sequence_options()
        dataset = self.load_dataset(role)
        self._search = SequenceSearch(
            request.spec, dataset, options.model_copy(update={"method": "greedy"}), run_options
        )
        self._check_record_outputs()

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        note = "this is the cost if no two distinct sequences are close; it is proportional to the cluster count"
        return self._search.estimate_cost()._replace(note=note)

    def compute_checkpoints(self, workspace: Workspace) -> None:
        from warpmill.analysis.greedy import GreedyInput, assign_representatives

        search = self._search
        greedy_input = GreedyInput(count_ungapped_symbols(search.records), search.groups, self._abundances)
        with (
            search.open_finder(workspace) as finder,
            show_progress(search.groups.group_count, " sequences", visible=workspace.is_persistent) as add_progress,
        ):
            representatives = assign_representatives(greedy_input, finder, search.limit, add_progress=add_progress)
        self._result = create_greedy_result(
            search.records.ids, search.records.labels, representatives, self._abundances
        )
        self._provenance = search.create_provenance(workspace) | {"matrix": search.describe_matrix()}

    def _load_records(self) -> Collection:
        return self._search.records


class MatrixClusterJob(_ClusterJob):
    """The clusters of a matrix store, a labelled result or an array."""

    def __init__(self, request: JobRequest, options: ClusterJobOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        names = [*options.list_scoring_options(), *request.inputs["store"].options]
        if names:
            raise WarpmillError(f"{names[0]} does not apply to a matrix; set it when the matrix is computed")

    @cached_property
    def _distances(self) -> DistanceMatrix:
        return DistanceMatrix(open_input_matrix(self.request), "clustering")

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        size = get_input_size(self.request)
        estimate = estimate_clustering(size)
        method = self.options.resolve_method({})  # The options of a pending matrix are unknown.
        if method != "hierarchical":
            estimate = estimate_clustering(size, size.bytes_per_value if method == "kmedoids" else 0)
        partition_count = max(len(self.options.cluster_counts), 1)
        return estimate._replace(serial_seconds=partition_count * estimate.serial_seconds)

    def compute_checkpoints(self, workspace: Workspace) -> None:
        distances = self._distances
        distances.check_store_options(self.options.check_matrix_options)
        self._check_record_outputs()
        method = self.options.resolve_method(distances.options)
        self._result = self._cluster_greedily() if method == "greedy" else compute_clusters(distances, self.options)
        self._provenance = {}
        if distances.store is not None:
            # A consensus inherits options from the key `matrix`.
            matrix = {key: distances.store.attributes[key] for key in ("method", "options", "inputs")}
            options = self.options.model_dump(mode="json", include=set(ClusterOptions.model_fields))
            self._provenance = {"options": options | {"method": method}, "matrix": matrix}

    def _cluster_greedily(self) -> ClusteringResult:
        from warpmill.analysis.greedy import DEFAULT_GREEDY_TUNING, GreedyInput, assign_representatives
        from warpmill.analysis.stored_pairs import StoredPairFinder
        from warpmill.pairwise.duplicates import RecordGroups

        distances = self._distances
        groups = RecordGroups(np.arange(len(distances.ids)), len(distances.ids), np)
        if self.options.dereplicate:
            from warpmill.jobs.sequence_search import group_equal_sequences

            check_record_kind(self._records, "dereplicate", "sequences")
            alphabet = distances.options.get("alphabet") or count_symbols(self._records).alphabet
            groups = group_equal_sequences(self._records, str(alphabet))
        greedy_input = GreedyInput(self._read_lengths(), groups, self._abundances)
        max_distance = distances.resolve_max_distance(self.options.threshold, self.options.min_identity)
        # Each search scans all stored pairs, so all records are in one batch.
        tuning = DEFAULT_GREEDY_TUNING._replace(batch_size=len(distances.ids))
        finder = StoredPairFinder(distances, max_distance)
        representatives = assign_representatives(greedy_input, finder, max_distance, tuning)
        return create_greedy_result(distances.ids, distances.read_labels(), representatives, self._abundances)

    def _read_lengths(self) -> np.ndarray:
        """Return the length of each sequence, or zeros for series and for an array without records."""
        store = self._distances.store
        lengths = None if store is None else store.read_lengths()
        if lengths is not None:
            return lengths
        has_records = "records" in self.request.inputs or "measure" in self._distances.options
        if has_records and self._records.kind == "sequences":
            return count_ungapped_symbols(self._records)
        return np.zeros(len(self._distances.ids), int)

    def _load_records(self) -> Collection:
        """Return the input `records`, or reload the query of the store with the read options in its attributes."""
        distances = self._distances
        source = self.request.inputs.get("records")
        if source and source.location is None:
            records = self.load_dataset("records").records
        else:
            records = self._read_records(source.location if source else None)
        has_equal_ids = records.ids == distances.ids if distances.store else len(records) == len(distances.ids)
        if not isinstance(records, Collection) or not has_equal_ids:
            raise WarpmillError(f"{records.source}: the record ids do not match those of {distances.source}")
        return replace(records, labels=distances.read_labels())

    def _read_records(self, location: str | None) -> Records:
        """Read the records of the matrix from `location`, or from the path that its store records."""
        from warpmill.datasets.loading import load_dataset

        store = self._distances.store
        origin = store.attributes["inputs"]["query"] if store else {}
        if location is None:
            if store is None or origin["path"] == MEMORY_PATH:
                raise self._distances.create_error(
                    "requires the records of the matrix for these options; specify records"
                )
            location = find_recorded_file(origin, "path", store.location, "specify the original with --records")
        description: dict[str, object] = {"path": location}
        if read_store_type(location) != "collection":
            description |= get_recorded_read_options(origin, self._distances.source)
        return load_dataset(description).records
