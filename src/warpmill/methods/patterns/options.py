"""The options of pattern mining. This module is importable without NumPy."""

import math
import re
from fractions import Fraction
from typing import Literal

from pydantic import Field, field_validator

from warpmill.core.options import Integer, Number, Options, PathText

MAX_VERTICES = 63  # Per pattern. A set of its vertices is a bit mask in a non-negative int64.
MAX_GAP = 100  # The longest run of wildcards in a motif.

REVERSE_COMPLEMENT_COLUMN = "reverse_complement"  # Only a table of motifs on both strands has it.

_INTEGER_REGEX = r"[0-9]{1,18}"  # 18 digits always fit in an int64.
_PERCENTAGE_REGEX = r"([0-9]+\.?[0-9]*|\.[0-9]+)%"


class PatternOptions(Options):
    """The options for subgraphs and for substrings. Each miner rejects those that apply only to the other."""

    min_support: int | str = Field(
        description="the minimum support; for graphs or sequences, also a percentage such as 10%"
    )
    support: Literal["auto", "mni", "graphs", "count"] = Field(
        "auto", description="the support measure; auto is mni for one graph, and graphs for a collection"
    )
    edge_labels: bool | None = Field(None, description="distinguish edges by label (default: only in a collection)")
    max_edges: Integer | None = Field(None, ge=1, description="the maximum number of edges in a subgraph")
    max_vertices: Integer | None = Field(
        None, ge=2, le=MAX_VERTICES, description="the maximum number of vertices in a subgraph"
    )
    min_length: Integer | None = Field(None, ge=1, description="the minimum length of a motif, with wildcards")
    max_length: Integer | None = Field(None, ge=1, description="the maximum length of a motif, with wildcards")
    max_gap: Integer = Field(0, ge=0, le=MAX_GAP, description="the longest run of wildcards (.) in a motif")
    both_strands: bool = Field(False, description="count a DNA motif and its reverse complement as one pattern")
    alphabet: Literal["auto", "dna", "protein"] = Field("auto", description="the alphabet of the sequences")
    keep: Literal["all", "closed", "maximal"] = Field("all", description="the patterns to include in the table")
    occurrences: bool = Field(False, description="list the records that contain each pattern, or sample embeddings")
    label_names: PathText | None = Field(
        None, description="a table of (label, name) or (vertex|edge|class, label, name)"
    )
    max_patterns: Integer = Field(
        1_000_000, ge=1, description="stop with a partial table if there are more patterns than this"
    )
    time_limit: Number | None = Field(None, gt=0, description="stop with a partial table after this many seconds")

    @field_validator("min_support", mode="before")
    @classmethod
    def _parse_min_support(cls, value: object) -> int | str:
        """Return `value` as a positive integer, or as the text of a percentage in (0, 100]."""
        text = str(value).replace(" ", "")
        if re.fullmatch(_INTEGER_REGEX, text) and int(text) > 0:
            return int(text)
        if re.fullmatch(_PERCENTAGE_REGEX, text) and 0 < _parse_percentage(text) <= 1:
            return text
        raise ValueError("expected a positive integer, or a percentage such as '10%'")

    def resolve_min_support(self, record_count: int) -> int:
        """Return `min_support` as an integer. A percentage refers to `record_count`, and is rounded up."""
        if isinstance(self.min_support, int):
            return self.min_support
        return math.ceil(_parse_percentage(self.min_support) * record_count)

    def list_input_files(self) -> list[str]:
        """Return the path of `label_names`, if it is set."""
        return [self.label_names] if self.label_names else []


class MatchOptions(Options):
    """The options for finding given patterns. Each matcher rejects those that apply only to the other."""

    edge_labels: bool | None = Field(None, description="distinguish edges by label (default: if a pattern has one)")
    alphabet: Literal["auto", "dna", "protein"] = Field("auto", description="the alphabet of the sequences")
    both_strands: bool | None = Field(
        None, description="also find each motif's reverse complement (default: if the table has that column)"
    )
    label_names: PathText | None = Field(None, description="the table of label names with which patterns were mined")

    def list_input_files(self) -> list[str]:
        """Return the path of `label_names`, if it is set."""
        return [self.label_names] if self.label_names else []


def _parse_percentage(text: str) -> Fraction:
    """Return the exact fraction that `text`, such as "12.5%", denotes."""
    return Fraction(text.removesuffix("%")) / 100
