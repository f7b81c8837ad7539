"""The results that a report can describe. This module imports only the standard library."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class MatrixResult:
    """A matrix store at `location` (a path or an S3 URL), with the files that were derived from it."""

    name: str
    location: str
    clusters: Path | None = None
    accuracy: Path | None = None
    consensus: Path | None = None
    coverage: Path | None = None
    predictions: Path | None = None
    assignments: Path | None = None
    cluster_provenance: Mapping = field(default_factory=dict)
    consensus_preview: Mapping = field(default_factory=dict)


@dataclass(frozen=True)
class PatternResult:
    """A table of frequent subgraphs or substrings."""

    name: str
    table: Path
    provenance: Mapping[str, object]


@dataclass(frozen=True)
class SearchResult:
    """The table of a subsequence search, and the `preview` in its manifest."""

    name: str
    table: Path
    provenance: Mapping[str, object]
    preview: Mapping


@dataclass(frozen=True)
class SummaryResult:
    """A result that only its `summary` describes, such as clusters without a matrix."""

    name: str
    summary: Mapping[str, int | float]
    provenance: Mapping[str, object]


@dataclass(frozen=True)
class AlignmentResult:
    """The read counts of an alignment job."""

    name: str
    read_count: int
    mapped_count: int
    provenance: Mapping[str, object]


@dataclass(frozen=True)
class SweepResult:
    """The summary table of a parameter sweep, with one row per combination of options."""

    name: str
    table: Path


type Result = MatrixResult | PatternResult | SearchResult | SummaryResult | AlignmentResult | SweepResult
