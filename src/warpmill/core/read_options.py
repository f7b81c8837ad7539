"""The options for reading a dataset. This module is importable without NumPy."""

from typing import Literal

from pydantic import Field, field_validator

from warpmill.core.errors import WarpmillError
from warpmill.core.options import Integer, Number, Options, PathText

DEFAULT_MIN_EVENT_LENGTH = 5  # The value of `segment`, in samples, when it is given as true.

COLUMN_RANGE_MARK = ".."

FormatName = Literal[
    "auto",
    "table",
    "ts",
    "tsf",
    "arff",
    "npy",
    "parquet",
    "fasta",
    "fastq",
    "clustal",
    "stockholm",
    "pir",
    "genbank",
    "embl",
    "swiss",
    "phylip",
    "nexus",
    "msf",
    "gspan",
    "graphml",
    "edge_list",
    "adjacency",
    "matrix_market",
    "smiles",
    "sdf",
]

_LABEL_AND_SAMPLE_OPTIONS = ("labels", "label_column", "sample", "seed")

# The fields of ReadOptions that get a flag in a command that reads records of each kind.
OPTIONS_BY_RECORD_KIND: dict[str, tuple[str, ...]] = {
    "series": (
        "format",
        "first_column",
        "header",
        "series_in",
        "columns",
        "exclude_columns",
        "channel_axis",
        "id_column",
        "value_column",
        "order_by",
        "day_first",
        "decimal",
        "signal_units",
        "trim_leader",
        "segment",
        *_LABEL_AND_SAMPLE_OPTIONS,
    ),
    "sequences": ("format", "full_titles", *_LABEL_AND_SAMPLE_OPTIONS),
    "graphs": (
        "format",
        "header",
        "columns",
        "directed",
        "label_attribute",
        "skip_invalid",
        "graph_neighbors",
        "graph_threshold",
        *_LABEL_AND_SAMPLE_OPTIONS,
    ),
}


class ChoiceError(WarpmillError):
    """The layout of a table is ambiguous, and the message lists the read options that would determine it."""


def split_column_names(columns: str | list[str] | None) -> list[str]:
    """Return the names, numbers and ranges in `columns`, the value of an option that refers to columns."""
    return list(map(str.strip, columns.split(","))) if isinstance(columns, str) else columns or []


class ReadOptions(Options):
    """Options that control how a file is parsed, preprocessed, labelled and sampled."""

    format: FormatName = Field("auto", description="the file format")
    first_column: Literal["auto", "value", "label", "id"] = Field(
        "auto", description="the role of a table's first column"
    )
    header: Literal["auto"] | bool = Field("auto", description="whether a table's first row names its columns")
    series_in: Literal["auto", "rows", "columns"] = Field("auto", description="whether a series is a row or a column")
    columns: str | list[str] | None = Field(
        None, description="the columns to read: comma-separated names, numbers from 1, or ranges such as 2001..2020"
    )
    exclude_columns: str | list[str] | None = Field(None, description="the columns to skip, in the syntax of columns")
    channel_axis: Integer | None = Field(
        None,
        ge=-2,
        le=2,
        description="in .npy and Zarr, 1 or -2 for (series, channels, time), and 2 or -1 for (series, time, channels)",
    )
    id_column: str | None = Field(None, description="the column of series ids")
    value_column: str | None = Field(None, description="the column of samples, or comma-separated columns of channels")
    order_by: str | None = Field(None, description="the column of times to sort the samples by, or none")
    day_first: bool | None = Field(None, description="whether the day precedes the month in dates such as 01/02/2024")
    decimal: Literal["auto", "point", "comma"] = Field("auto", description="the decimal mark of a table's numbers")
    labels: PathText | None = Field(
        None, description="a table of (id, label) rows for the records, the graphs, or the vertices of one graph"
    )
    label_column: str | None = Field(
        None, description="the column of labels, in the labels table if there is one, or else in the table of series"
    )
    full_titles: bool = Field(False, description="use the whole FASTA or FASTQ title as the id, not its first word")
    edge_list: bool = Field(False, description="read a table as the edges of a graph")
    directed: Literal["auto"] | bool = Field(
        "auto", description="whether edges have a direction; auto follows the file"
    )
    label_attribute: str | None = Field(None, description="in GraphML, the attribute that contains the labels")
    skip_invalid: bool = Field(False, description="skip the molecules that RDKit rejects, with a warning for each")
    graph_neighbors: Integer | None = Field(
        None, ge=1, description="connect each record of a full matrix to this number of nearest neighbours"
    )
    graph_threshold: Number | None = Field(
        None, description="connect the records of a full matrix that are within this threshold"
    )
    signal_units: Literal["pA", "raw"] = Field("pA", description="the units of nanopore signals")
    trim_leader: PathText | None = Field(
        None, description="a file with one series, the leader to trim from the start of each series"
    )
    segment: int | None = Field(
        None, ge=1, description="reduce each series to the mean levels of events with this minimum length in samples"
    )
    sample: Integer | None = Field(None, ge=1, description="keep a random sample of this number of records")
    seed: Integer = Field(0, ge=0, lt=2**64, description="the random seed of the sample, and of a split")

    @field_validator("segment", mode="before")
    @classmethod
    def _convert_boolean_segment(cls, value: object) -> object:
        if value is True:
            return DEFAULT_MIN_EVENT_LENGTH
        if value is False:
            return None
        return value

    @field_validator("channel_axis")
    @classmethod
    def _reject_series_axis(cls, value: int | None) -> int | None:
        if value == 0:
            raise ValueError("axis 0 indexes the series; use -2 if the channels precede the time axis, or -1")
        return value

    def list_input_files(self) -> list[str]:
        return [path for path in (self.labels, self.trim_leader) if path]
