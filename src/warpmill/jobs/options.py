"""The options of the jobs that have no method of their own. This module is importable without NumPy."""

from pydantic import Field, JsonValue

from warpmill.analysis.options import ConsensusOptions
from warpmill.core.options import Options, PathText
from warpmill.methods.elastic.options import DtwOptions


class ConsensusJobOptions(DtwOptions, ConsensusOptions):
    """The options of the averaging, and of the DTW that it uses."""


class SplitOptions(Options):
    expect_graphs: bool = Field(False, description="read a table as an edge list")


class SweepOptions(Options):
    combinations: dict[str, dict[str, JsonValue]] = Field(description="the option values of each subdirectory")


class ReportOptions(Options):
    directory: PathText = Field(description="a directory of results, or a matrix store")
