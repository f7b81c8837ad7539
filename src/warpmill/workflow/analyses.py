"""The config model of each analysis kind, and its conversion to job requests."""

import logging
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Literal, NamedTuple

from pydantic import Field, JsonValue, create_model, field_validator

from warpmill.analysis.cluster_options import ClusterJobOptions, ClusterOptions
from warpmill.analysis.options import ClassifyOptions, ConsensusOptions, TreeMethod, check_tree_matrix_options
from warpmill.core.errors import WarpmillError
from warpmill.core.options import Integer, MatrixOptions, Number, Options, PathText
from warpmill.core.thresholds import check_threshold
from warpmill.datasets.options import DatasetOptions
from warpmill.formats.writers.matrix import EXPORT_FORMATS, check_matrix_format
from warpmill.jobs.registry import JOB_SPECS, InputSpec, JobSpec
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.registry import METRIC_SPECS
from warpmill.storage.locations import STORE_URL_FILENAME
from warpmill.storage.manifest import get_manifest_location
from warpmill.workflow.paths import MATRIX_FILENAME, ResultPaths

log = logging.getLogger(__name__)

ANALYSIS_KINDS = tuple(name for name, spec in JOB_SPECS.items() if spec.result_name)
_CLUSTERS_FILENAME = "clusters.tsv"
_COUNTS_FILENAME = "counts.tsv"
_TREE_FILENAME = "tree.nwk"
_PREDICTIONS_FILENAME = "predictions.tsv"
_CONSENSUS_FILENAME = "consensus.tsv"
_PATTERN_TABLE_EXTENSIONS = (".tsv", ".parquet")
_GRAPH_KEYS = ("graph_neighbors", "graph_threshold")


class Analysis(NamedTuple):
    """`name` is its directory, which for a combination of a sweep is `NAME/KEY=VALUE,...`."""

    name: str
    spec: JobSpec
    options: Options
    config: "AnalysisConfig"

    def list_input_names(self) -> dict[str, str]:
        """Return the dataset or analysis that each input role names."""
        names = {input_spec.role: getattr(self.config, input_spec.role, None) for input_spec in self.spec.inputs}
        names.pop("patterns", None)  # It is a table, which `MatchAnalysisConfig` resolves.
        return {role: name for role, name in names.items() if name is not None}


class AnalysisContext(NamedTuple):
    """The paths, datasets, analyses and sweeps that an analysis can reference."""

    paths: ResultPaths
    datasets: Mapping[str, DatasetOptions]
    analyses: Mapping[str, Analysis]
    sweeps: Mapping[str, object]

    def create_input(self, input_spec: InputSpec, name: str) -> InputSource:
        """Return the dataset `name` as the input `input_spec`: its store, or its own files."""
        if not input_spec.is_read_in_place:
            return InputSource(self.paths.get_dataset_store(name, is_streamed=input_spec.is_streamed))
        dataset = self.datasets[name]
        return InputSource(dataset.path, dataset.model_dump(exclude={"path"}, exclude_defaults=True))


class AnalysisConfig(Options):
    """An analysis that is one job. `create_analysis_model` adds a key for each of the job's inputs."""

    sweep: dict[str, list[JsonValue]] | None = Field(
        None, description="lists of option values; each combination is computed"
    )

    def list_extra_outputs(self) -> dict[str, str]:
        """Return the file name of each output role of the main job, except for its result and its provenance."""
        return {}

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        """Validate the references and options of `analysis` against `context`, before any job runs."""
        for name in analysis.list_input_names().values():
            if name not in context.datasets:
                hint = "; a sweep has no single result" if name in context.sweeps else ""
                raise WarpmillError(f"unknown dataset {name!r} (defined: {', '.join(context.datasets)}){hint}")

    def create_requests(self, analysis: Analysis, context: AnalysisContext) -> Iterator[JobRequest]:
        """Yield the request of the main job of `analysis`, and then the requests of its dependent jobs."""
        paths = context.paths
        spec = analysis.spec
        result_name = str(spec.result_name)
        input_specs = {input_spec.role: input_spec for input_spec in spec.inputs}
        yield JobRequest(
            kind=spec.name,
            options=analysis.options.model_dump(mode="json", exclude_unset=True),
            inputs={
                role: context.create_input(input_specs[role], name)
                for role, name in analysis.list_input_names().items()
            },
            outputs={
                spec.outputs[0].role: paths.get_result_path(analysis.name, result_name),
                "provenance": paths.get_result_path(analysis.name, "provenance.json"),
                **{
                    role: paths.get_result_path(analysis.name, name) for role, name in self.list_extra_outputs().items()
                },
            },
            manifest=paths.get_manifest_path(analysis.name, result_name),
        )


class Consensus(ConsensusOptions):
    paths: bool = Field(False, description="also write the path of each member")
    start: PathText | None = Field(
        None, description="a file with the initial consensus: one series, or one per cluster"
    )


class SampleCounts(Options):
    counts: bool = Field(False, description="also write counts.tsv, with the count of each cluster in each sample")


class Cluster(SampleCounts, ClusterOptions):
    """The options of clustering the matrix of an analysis."""


class Classify(ClassifyOptions):
    clusters_from: str | None = Field(
        None,
        description="an earlier analysis that clusters the reference; each query gets the nearest medoid's cluster",
    )

    def check_clusters(self, analysis: Analysis, context: AnalysisContext) -> None:
        """Check that `clusters_from`, if set, is an analysis in `context` that clusters the reference of `analysis`."""
        if self.clusters_from is None:
            return
        reference = analysis.list_input_names().get("reference")
        self.check_assignment(is_symmetric=reference is None)
        source = context.analyses.get(self.clusters_from)
        if source is None or not _has_clusters(source) or source.list_input_names()["query"] != reference:
            raise WarpmillError(
                f"classify: clusters_from must be an earlier analysis that clusters the dataset {reference} "
                f"(got {self.clusters_from!r})"
            )


class MatrixAnalysisConfig(AnalysisConfig):
    classify: Classify | None = Field(None, description="write predictions.tsv; true uses the defaults")
    cluster: Cluster | None = Field(None, description="write clusters.tsv, and the medoids as representatives")
    tree: TreeMethod | None = Field(None, description="write tree.nwk")
    consensus: Consensus | None = Field(None, description="write each cluster's DTW consensus; true uses the defaults")
    export: list[Literal["npy", "tsv", "csv", "phy", "parquet", "b6", "paf"]] = Field(
        [], description="also write the matrix in these formats, as matrix.EXTENSION"
    )

    @field_validator("consensus", mode="before", json_schema_input_type=Consensus | bool | None)
    @classmethod
    def _convert_boolean_consensus(cls, value: object) -> object:
        return _convert_boolean_section(value)

    @field_validator("classify", mode="before", json_schema_input_type=Classify | bool | None)
    @classmethod
    def _convert_boolean_classify(cls, value: object) -> object:
        return _convert_boolean_section(value)

    def list_input_files(self) -> list[str]:
        return [self.consensus.start] if self.consensus and self.consensus.start else []

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        super().check_consistency(analysis, context)
        input_names = analysis.list_input_names()
        for key in ("cluster", "tree", "consensus"):
            if getattr(self, key) and "reference" in input_names:
                raise WarpmillError(f"{key} requires a symmetric all-pairs matrix; remove reference")
        if self.consensus and (metric := getattr(analysis.options, "metric", analysis.spec.name)) != "dtw":
            raise WarpmillError(f"consensus requires kind dtw, or metric dtw (got {metric})")
        if self.cluster:
            self.cluster.check_matrix_options(analysis.options.model_dump())
        if self.classify:
            self.classify.check_clusters(analysis, context)
        if self.tree:
            check_tree_matrix_options(analysis.options.model_dump())
        options = analysis.options.model_dump()
        for extension in self.export:
            check_matrix_format(
                f"matrix.{extension}",
                reduced=_is_reduced(analysis),
                symmetric="reference" not in input_names,
                higher_is_closer=options.get("measure") in ("identity", "score"),
                has_details=bool(options.get("details")),
            )

    def create_requests(self, analysis: Analysis, context: AnalysisContext) -> Iterator[JobRequest]:
        paths = context.paths

        def get_result(filename: str) -> str:
            return paths.get_result_path(analysis.name, filename)

        def create_request(
            kind: str, options: Mapping[str, object], inputs: Mapping[str, InputSource], outputs: Mapping[str, str]
        ) -> JobRequest:
            locations = {role: get_result(filename) for role, filename in outputs.items()}
            manifest = get_manifest_location(next(iter(locations.values())))
            return JobRequest(kind, options, {"store": InputSource(store), **inputs}, locations, manifest)

        store = paths.get_matrix_store(analysis.name)
        outputs = {"matrix": store, "accuracy": get_result("accuracy.tsv")}
        if store != get_result(MATRIX_FILENAME):  # `warpmill verify` deletes the marker if the store is corrupt.
            outputs |= {"pointer": get_result(STORE_URL_FILENAME), "marker": get_manifest_location(store)}
        export_filenames = [f"matrix{extension}" for extension in EXPORT_FORMATS]
        derived_filenames = (
            _CLUSTERS_FILENAME,
            _TREE_FILENAME,
            _CONSENSUS_FILENAME,
            _PREDICTIONS_FILENAME,
            *export_filenames,
        )
        derived_manifests = tuple(paths.get_manifest_path(analysis.name, filename) for filename in derived_filenames)
        (matrix_request,) = super().create_requests(analysis, context)
        yield replace(matrix_request, outputs=outputs, dependent_manifests=derived_manifests)

        for export_format in dict.fromkeys(self.export):
            yield create_request("export", {}, {}, {"matrix": f"matrix.{export_format}"})
        records = matrix_request.inputs["query"]
        if self.cluster:
            extension = ".fa" if METRIC_SPECS[analysis.spec.name].record_kind == "sequences" else ".tsv"
            outputs = {"clusters": _CLUSTERS_FILENAME, "representatives": f"representatives{extension}"}
            if len(self.cluster.cluster_counts) > 1:
                outputs["scores"] = "cluster_scores.tsv"
            if self.cluster.counts:
                outputs["counts"] = _COUNTS_FILENAME
            cluster_options = self.cluster.model_dump(mode="json", exclude={"counts"})
            request = create_request("cluster", cluster_options, {"records": records}, outputs)
            consensus_manifest = paths.get_manifest_path(analysis.name, _CONSENSUS_FILENAME)
            yield replace(request, dependent_manifests=(consensus_manifest,))
        if self.classify:
            inputs = {}
            if self.classify.clusters_from:
                inputs["clusters"] = InputSource(paths.get_result_path(self.classify.clusters_from, _CLUSTERS_FILENAME))
            yield create_request("classify", {"k": self.classify.k}, inputs, {"predictions": _PREDICTIONS_FILENAME})
        if self.tree:
            yield create_request("tree", {"method": self.tree}, {}, {"tree": _TREE_FILENAME})
        if self.consensus:
            dtw_keys = DtwOptions.model_fields.keys() - MatrixOptions.model_fields.keys()
            options = {key: value for key, value in matrix_request.options.items() if key in dtw_keys}
            options |= self.consensus.model_dump(exclude={"paths", "start"})
            inputs = {"series": records}
            if self.cluster:
                inputs["clusters"] = InputSource(get_result(_CLUSTERS_FILENAME))
            if self.consensus.start:
                inputs["start"] = InputSource(self.consensus.start)
            outputs = {"consensus": _CONSENSUS_FILENAME, "coverage": "coverage.tsv"}
            if self.consensus.paths:
                outputs["paths"] = "paths.tsv"
            yield create_request("consensus", options, inputs, outputs)


class ClusterAnalysisConfig(SampleCounts, AnalysisConfig):
    records: str = Field(description="the name of a dataset of sequences")

    def list_extra_outputs(self) -> dict[str, str]:
        return {"representatives": "representatives.fa"} | ({"counts": _COUNTS_FILENAME} if self.counts else {})

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        super().check_consistency(analysis, context)
        assert isinstance(analysis.options, ClusterJobOptions)
        analysis.options.check_sequence_options()


class HoldoutAnalysisConfig(AnalysisConfig):
    def list_extra_outputs(self) -> dict[str, str]:
        return {"train": "train.fa", "test": "test.fa"}


class AlignAnalysisConfig(AnalysisConfig):
    export: list[Literal["bam"]] = Field([], description="also write alignments.bam")

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        super().check_consistency(analysis, context)
        if "mates" in analysis.list_input_names() and analysis.options.model_dump()["interleaved"]:
            raise WarpmillError("specify mates or interleaved, not both")

    def create_requests(self, analysis: Analysis, context: AnalysisContext) -> Iterator[JobRequest]:
        (request,) = super().create_requests(analysis, context)
        bam_location = context.paths.get_result_path(analysis.name, "alignments.bam")
        bam_manifest = get_manifest_location(bam_location)
        yield replace(request, dependent_manifests=(bam_manifest,))
        if self.export:
            inputs = {"sam": InputSource(request.main_output)}
            yield JobRequest("export_bam", {}, inputs, {"bam": bam_location}, bam_manifest)


class PatternAnalysisConfig(AnalysisConfig):
    graph: str = Field(description="a dataset of graphs or sequences, or a dtw or nw analysis")
    label_by: Literal["auto", "class", "cluster"] = Field(
        "auto", description="the vertex labels of an analysis's graph; auto is cluster if it has clusters"
    )
    graph_neighbors: Integer | None = Field(
        None, ge=1, description="connect each record of a full matrix to this number of nearest neighbours"
    )
    graph_threshold: Number | None = Field(
        None, description="connect the records of a full matrix that are within this threshold"
    )

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        source = self._find_matrix_analysis(context)
        if source is None:
            super().check_consistency(analysis, context)
            if self.model_fields_set & {"label_by", *_GRAPH_KEYS}:
                raise WarpmillError(
                    f"label_by, graph_neighbors and graph_threshold require an analysis as graph (got {self.graph!r})"
                )
            return
        if self.graph in context.datasets:
            raise WarpmillError(f"graph: {self.graph!r} is both a dataset and an analysis; rename one")
        if self.label_by == "cluster" and not _has_clusters(source):
            raise WarpmillError(f"label_by is cluster, but the analysis {self.graph} has no cluster key")
        check_threshold(self.graph_threshold, source.options.model_dump(), "graph_threshold")
        is_reduced = _is_reduced(source)
        if [is_reduced, self.graph_neighbors is not None, self.graph_threshold is not None].count(True) != 1:
            raise WarpmillError(
                f"specify exactly one of graph_neighbors, graph_threshold, and neighbors or threshold in {self.graph}"
            )

    def create_requests(self, analysis: Analysis, context: AnalysisContext) -> Iterator[JobRequest]:
        (request,) = super().create_requests(analysis, context)
        if source := self._find_matrix_analysis(context):
            read_options = self.model_dump(include=set(_GRAPH_KEYS), exclude_none=True)
            if self.label_by != "class" and _has_clusters(source):
                read_options["labels"] = context.paths.get_result_path(source.name, _CLUSTERS_FILENAME)
            graph = InputSource(context.paths.get_matrix_store(source.name), read_options)
            request = replace(request, inputs={"graph": graph})
        yield request

    def _find_matrix_analysis(self, context: AnalysisContext) -> Analysis | None:
        source = context.analyses.get(self.graph)
        return source if source and isinstance(source.config, MatrixAnalysisConfig) else None


class MatchAnalysisConfig(AnalysisConfig):
    patterns: str = Field(description="an earlier analysis of kind patterns, or the path of a .tsv or .parquet table")

    def list_input_files(self) -> list[str]:
        return [self.patterns] if self.patterns.lower().endswith(_PATTERN_TABLE_EXTENSIONS) else []

    def check_consistency(self, analysis: Analysis, context: AnalysisContext) -> None:
        super().check_consistency(analysis, context)
        source = context.analyses.get(self.patterns)
        if not self.list_input_files() and not (source and source.spec.name == "patterns"):
            raise WarpmillError(
                "patterns must be an earlier analysis of kind patterns, or a .tsv or .parquet table "
                f"(got {self.patterns!r})"
            )

    def create_requests(self, analysis: Analysis, context: AnalysisContext) -> Iterator[JobRequest]:
        (request,) = super().create_requests(analysis, context)
        location = self.patterns
        if not self.list_input_files():
            location = context.paths.get_result_path(self.patterns, str(JOB_SPECS["patterns"].result_name))
        yield replace(request, inputs={"patterns": InputSource(location), **request.inputs})


_CONFIG_CLASSES: dict[str, type[AnalysisConfig]] = {
    **dict.fromkeys(METRIC_SPECS, MatrixAnalysisConfig),
    "align": AlignAnalysisConfig,
    "cluster": ClusterAnalysisConfig,
    "split": HoldoutAnalysisConfig,
    "patterns": PatternAnalysisConfig,
    "match": MatchAnalysisConfig,
}


@cache
def create_analysis_model(kind: str) -> type[AnalysisConfig]:
    """Return the model of the keys of an analysis of `kind`, without the options of its job."""
    base = _CONFIG_CLASSES.get(kind, AnalysisConfig)
    fields: dict = {}
    for input_spec in JOB_SPECS[kind].inputs:
        if input_spec.role not in base.model_fields and not input_spec.replaces_computation:
            field = Field(None if input_spec.is_optional else ..., description="the name of a dataset")
            fields[input_spec.role] = (str | None if input_spec.is_optional else str, field)
    return create_model(f"{kind}_analysis", __base__=base, **fields)


def _convert_boolean_section(value: object) -> object:
    """Convert the `value` true to a section with the defaults, and false to None."""
    if isinstance(value, bool):
        return {} if value else None
    return value


def _is_reduced(analysis: Analysis) -> bool:
    return isinstance(analysis.options, MatrixOptions) and analysis.options.is_reduced


def _has_clusters(analysis: Analysis) -> bool:
    return isinstance(analysis.config, MatrixAnalysisConfig) and analysis.config.cluster is not None


def warn_about_shared_records(analysis: Analysis, datasets: Mapping[str, DatasetOptions]) -> None:
    """Warn if the two `datasets` of a matrix `analysis` have the same generator options and seed.

    One would be a prefix of the other, which inflates the accuracy.
    """
    if not isinstance(analysis.config, MatrixAnalysisConfig):
        return
    names = list(dict.fromkeys(analysis.list_input_names().values()))
    generators = {datasets[name].model_dump_json(exclude={"count"}) for name in names}
    if len(names) == 2 and datasets[names[0]].generate and len(generators) == 1:
        log.warning("datasets %s and %s generate the same initial records; specify distinct seeds", *names)
