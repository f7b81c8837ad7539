"""The job kinds. The commands, their flags and the config schema derive from them. It is importable without NumPy."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from warpmill.analysis.cluster_options import ClusterJobOptions
from warpmill.analysis.holdout_options import HoldoutOptions
from warpmill.analysis.options import AccuracyOptions, ClassifyOptions, TreeOptions
from warpmill.core.options import ComputeOptions, DeviceOptions, Options
from warpmill.formats.writers.matrix import MATRIX_EXTENSIONS, STORE_EXTENSION
from warpmill.jobs.options import ConsensusJobOptions, ReportOptions, SplitOptions, SweepOptions
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.patterns.options import MatchOptions, PatternOptions
from warpmill.methods.random.options import GenerateOptions
from warpmill.methods.registry import METRIC_SPECS, MetricSpec
from warpmill.methods.subsequences.options import SearchOptions
from warpmill.report.ownership import get_default_report_path


class InputSpec(NamedTuple):
    """An input is a positional argument of the command, unless it has a `flag`.

    With a `record_kind` it has reading flags. With `inherits_from`, those are prefixed by its role, and default to the
    flags of that other input.
    """

    role: str
    description: str
    record_kind: str | None = None
    is_optional: bool = False
    flag: str | None = None
    inherits_from: str | None = None
    is_read_in_place: bool = False  # The workflow passes the dataset's own files, which may not fit in memory.
    is_streamed: bool = False  # The workflow writes it to a read store, which is loaded in blocks.
    replaces_computation: bool = False  # It is a matrix with which the job uses no device, and it has no config key.


class OutputSpec(NamedTuple):
    """The first output of a command is `--output`, and each other is `--ROLE`.

    Without `extensions` the job checks the format. `store_type` applies if the extension is that of a store.
    """

    role: str
    description: str
    extensions: tuple[str, ...] = ()
    store_type: str | None = None
    get_default: Callable[[Mapping[str, object]], str] | None = None
    has_partial_result: bool = False  # A job that stops at a limit writes `NAME.partial.EXTENSION`.
    contains_records: bool = False  # The workflow writes multichannel series as `.ts`, in place of `.tsv`.

    def list_alternatives(self, location: str, is_workflow_step: bool) -> list[str]:
        """Return the locations that the job may write instead of `location`."""
        if self.has_partial_result:
            return [get_partial_location(location)]
        if self.contains_records and is_workflow_step and location.endswith(".tsv"):
            return [get_multichannel_location(location)]
        return []


class JobSpec(NamedTuple):
    """A job kind. `implementation` is "module:factory" in this package. Without `summary`, it has no command."""

    name: str
    implementation: str
    summary: str | None = None
    options_model: type[Options] = Options
    inputs: tuple[InputSpec, ...] = ()
    outputs: tuple[OutputSpec, ...] = ()
    compute_model: type[DeviceOptions] | None = None
    positional_option: str | None = None
    hidden_options: tuple[str, ...] = ()
    is_shardable: bool = False
    manifest_extensions: tuple[str, ...] | None = None  # A command writes a manifest for these; None means all.
    result_name: str | None = None  # If set, this is a kind of analysis, with this result in its directory.
    version: int = 1  # Increment `version` whenever a change can alter the result or a checkpoint.


def get_partial_location(location: str) -> str:
    stem, _, extension = location.rpartition(".")
    return f"{stem}.partial.{extension}"


def get_multichannel_location(location: str) -> str:
    return f"{location.removesuffix('.tsv')}.ts"


_TABLE_EXTENSIONS = (".tsv", ".csv")
_STORE_INPUT = InputSpec("store", "a matrix store")
_MATRIX_OUTPUT = OutputSpec("matrix", "the matrix", MATRIX_EXTENSIONS, store_type="matrix")


def _create_matrix_spec(metric: MetricSpec) -> JobSpec:
    return JobSpec(
        name=metric.name,
        implementation="hits:SequenceMatrixJob" if metric.name == "nw" else "matrix:MatrixJob",
        summary=metric.summary,
        options_model=metric.options_model,
        inputs=(
            InputSpec("query", f"a file of {metric.record_kind}", metric.record_kind),
            InputSpec(
                "reference",
                "a second file; without it, the query is compared with itself",
                metric.record_kind,
                is_optional=True,
                inherits_from="query",
            ),
        ),
        outputs=(_MATRIX_OUTPUT,),
        compute_model=ComputeOptions,
        is_shardable=True,
        manifest_extensions=(STORE_EXTENSION,),
        result_name="matrix.zarr",
        version=metric.version,
    )


_SPECS = (
    *map(_create_matrix_spec, METRIC_SPECS.values()),
    JobSpec(
        name="search",
        implementation="search:SearchJob",
        summary="the best non-overlapping DTW hits of queries in long recordings",
        options_model=SearchOptions,
        inputs=(
            InputSpec("queries", "a file of series to find", "series"),
            InputSpec(
                "recordings", "a file of series to search", "series", inherits_from="queries", is_read_in_place=True
            ),
        ),
        outputs=(OutputSpec("subsequences", "the table", (*_TABLE_EXTENSIONS, ".parquet")),),
        compute_model=ComputeOptions,
        is_shardable=True,
        result_name="subsequences.tsv",
    ),
    JobSpec(
        name="align",
        implementation="align:AlignJob",
        summary="align reads to regions, with soft clipping",
        options_model=AlignOptions,
        inputs=(
            InputSpec("reads", "FASTQ or FASTA", is_streamed=True),
            InputSpec("regions", "FASTA"),
            InputSpec(
                "mates", "the mate of each read, in the same order", is_optional=True, flag="mates", is_streamed=True
            ),
        ),
        outputs=(OutputSpec("alignments", "the alignments", (".sam", ".bam", ".tsv")),),
        compute_model=ComputeOptions,
        is_shardable=True,
        result_name="alignments.sam",
        version=3,
    ),
    JobSpec(
        name="patterns",
        implementation="patterns:PatternJob",
        summary="frequent subgraphs or substrings",
        options_model=PatternOptions,
        inputs=(InputSpec("graph", "graphs, an edge list, a matrix store, or FASTA or FASTQ", "graphs"),),
        outputs=(OutputSpec("patterns", "the table", (".tsv", ".parquet"), has_partial_result=True),),
        compute_model=ComputeOptions,
        result_name="patterns.tsv",
        version=5,
    ),
    JobSpec(
        name="match",
        implementation="match:MatchJob",
        summary="find which graphs or sequences contain each pattern",
        options_model=MatchOptions,
        inputs=(
            InputSpec("patterns", "a table that the command patterns wrote, or some of its rows"),
            InputSpec("graphs", "graphs, molecules, or FASTA or FASTQ", "graphs"),
        ),
        outputs=(OutputSpec("matches", "the matrix of (record, pattern)", (".npz", ".mtx", ".tsv")),),
        compute_model=ComputeOptions,
        result_name="matches.npz",
    ),
    JobSpec(
        name="generate",
        implementation="generate:GenerateJob",
        summary="a seeded synthetic dataset",
        options_model=GenerateOptions,
        outputs=(OutputSpec("records", "the dataset: .fa .fq, .tsv .csv .ts .npy, or .lg"),),
        compute_model=DeviceOptions,
        positional_option="generate",
        manifest_extensions=(),
    ),
    JobSpec(
        name="cluster",
        implementation="clustering:create_cluster_job",
        summary="clusters of a matrix store, or greedy clusters (OTUs) of sequences",
        options_model=ClusterJobOptions,
        inputs=(
            InputSpec("store", "a matrix store, or a file of sequences", "sequences", replaces_computation=True),
            InputSpec("records", "the input of the store, if it has moved", is_optional=True, flag="records"),
        ),
        outputs=(
            OutputSpec("clusters", "the table", _TABLE_EXTENSIONS),
            OutputSpec("representatives", "also write the records of the medoids", contains_records=True),
            OutputSpec("scores", "also write the scores of each number of clusters", _TABLE_EXTENSIONS),
            OutputSpec("counts", "also write the count of each cluster in each sample", _TABLE_EXTENSIONS),
        ),
        compute_model=DeviceOptions,
        result_name="clusters.tsv",
        version=3,
    ),
    JobSpec(
        name="split",
        implementation="holdout:HoldoutJob",
        summary="a training set and a test set of sequences, with no close pair between them",
        options_model=HoldoutOptions,
        inputs=(InputSpec("records", "a file of sequences", "sequences"),),
        outputs=(
            OutputSpec("split", "the table", _TABLE_EXTENSIONS),
            OutputSpec("train", "also write the training sequences"),
            OutputSpec("test", "also write the test sequences"),
        ),
        compute_model=DeviceOptions,
        hidden_options=("seed",),  # The reading flag --seed sets it too.
        result_name="split.tsv",
    ),
    JobSpec(
        name="tree",
        implementation="tree:TreeJob",
        summary="a Newick tree of a matrix store",
        options_model=TreeOptions,
        inputs=(_STORE_INPUT,),
        outputs=(OutputSpec("tree", "the tree", (".nwk", ".newick", ".tree", ".tre")),),
    ),
    JobSpec(
        name="accuracy",
        implementation="accuracy:AccuracyJob",
        summary="the nearest-neighbour accuracy of a matrix store with labels",
        options_model=AccuracyOptions,
        inputs=(_STORE_INPUT,),
    ),
    JobSpec(
        name="classify",
        implementation="classification:ClassifyJob",
        summary="predict the label or cluster of each query of a matrix store",
        options_model=ClassifyOptions,
        inputs=(
            _STORE_INPUT,
            InputSpec(
                "clusters",
                "a table of the reference's clusters; each query gets the cluster of its nearest medoid",
                is_optional=True,
                flag="clusters_from",
            ),
        ),
        outputs=(OutputSpec("predictions", "the table", _TABLE_EXTENSIONS),),
    ),
    JobSpec(
        name="consensus",
        implementation="consensus:ConsensusJob",
        summary="the DTW barycentre of each cluster",
        options_model=ConsensusJobOptions,
        inputs=(
            InputSpec("series", "a file of series", "series"),
            InputSpec(
                "clusters",
                "a table of id, cluster and optionally is_medoid; the options of its matrix are inherited",
                is_optional=True,
                flag="clusters_from",
            ),
            InputSpec("start", "the initial consensus: one series, or one per cluster", is_optional=True, flag="start"),
        ),
        outputs=(
            OutputSpec("consensus", "the series: .tsv .csv .ts .npy", contains_records=True),
            OutputSpec("paths", "also write the path of each member", _TABLE_EXTENSIONS),
            OutputSpec("coverage", "also write the coverage and spread of each position", _TABLE_EXTENSIONS),
        ),
        compute_model=DeviceOptions,
        hidden_options=("neighbors", "threshold"),
    ),
    JobSpec(
        name="report",
        implementation="report:ReportJob",
        summary="one HTML page about a directory of results",
        options_model=ReportOptions,
        outputs=(
            OutputSpec(
                "report",
                "the page (default: DIRECTORY/report.html)",
                (".html",),
                get_default=lambda options: get_default_report_path(str(options["directory"])),
            ),
        ),
        positional_option="directory",
        manifest_extensions=(),
    ),
    JobSpec(
        name="export",
        implementation="stores:ExportJob",
        summary="write a matrix store in another format",
        inputs=(_STORE_INPUT,),
        outputs=(_MATRIX_OUTPUT,),
        manifest_extensions=(),
        version=2,
    ),
    JobSpec(
        name="status",
        implementation="stores:StatusJob",
        summary="describe a matrix store, or the progress of its run",
        inputs=(_STORE_INPUT,),
    ),
    JobSpec(
        name="verify",
        implementation="stores:VerifyJob",
        summary="validate every chunk of a matrix store",
        inputs=(_STORE_INPUT,),
    ),
    JobSpec(
        name="split_dataset",
        implementation="split:SplitJob",
        options_model=SplitOptions,
        outputs=(OutputSpec("collection", "the dataset", store_type="collection"),),
        version=3,
    ),
    JobSpec(
        name="split_reads",
        implementation="split:SplitReadsJob",
        outputs=(OutputSpec("reads", "the reads", store_type="reads"),),
    ),
    JobSpec(
        name="export_bam", implementation="bam_export:BamExportJob", outputs=(OutputSpec("bam", "the alignments"),)
    ),
    JobSpec(name="summary", implementation="sweep:SweepSummaryJob", options_model=SweepOptions),
)
JOB_SPECS = {spec.name: spec for spec in _SPECS}
