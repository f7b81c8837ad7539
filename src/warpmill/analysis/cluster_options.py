"""The options of clustering. This module is importable without NumPy."""

import re
from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from warpmill.analysis.matrix_checks import (
    check_full_matrix,
    check_measure,
    describe_reduction,
    resolve_stored_threshold,
)
from warpmill.core.errors import WarpmillError
from warpmill.core.options import Number, Options
from warpmill.core.thresholds import resolve_threshold
from warpmill.methods.nw.options import ScoringOptions

ClusterMethod = Literal["greedy", "hierarchical", "kmedoids"]
LinkageMethod = Literal["complete", "average", "single", "ward"]

_MAX_CANDIDATE_COUNT = 1000  # The maximum length of a range or list in `clusters`.


class ClusterOptions(Options):
    """The clustering method and its stopping criterion."""

    clusters: int | tuple[int, ...] | None = Field(
        None, description="number of clusters; of a range (2-10) or list (2,4,8), the highest silhouette is selected"
    )
    threshold: Number | None = Field(
        None, description="cluster the records that are at least this close, in the units of the measure"
    )
    min_identity: Number | None = Field(
        None, ge=0, description="cluster the sequences with at least this identity, from 0 to 1"
    )
    method: Literal["auto", ClusterMethod] = Field(
        "auto",
        description="without linkage, auto is greedy for a threshold on sequences and kmedoids for clusters of series; "
        "otherwise hierarchical",
    )
    linkage: Literal["auto", LinkageMethod] = Field(
        "auto", description="auto is complete, or single in a store of pairs within a threshold"
    )
    dereplicate: bool = Field(
        False, description="merge equal sequences, and read and write abundances as ;size=N (method greedy)"
    )

    @field_validator("clusters", mode="before", json_schema_input_type=int | str | list[int] | None)
    @classmethod
    def _parse_clusters(cls, value: object) -> int | tuple[int, ...] | None:
        if value is None:
            return None
        if isinstance(value, str):
            value = _expand_cluster_counts(value)
        if isinstance(value, str) or not isinstance(value, Iterable):
            return _parse_cluster_count(value)
        counts = [_parse_cluster_count(item) for item in islice(value, _MAX_CANDIDATE_COUNT + 1)]
        if not 1 <= len(counts) <= _MAX_CANDIDATE_COUNT:
            raise ValueError(f"a range or list must contain 1 to {_MAX_CANDIDATE_COUNT:,} cluster counts")
        if 1 in counts:
            raise ValueError("a range or list must start at 2 or more, because one cluster has no silhouette")
        return tuple(sorted(set(counts)))

    @model_validator(mode="after")
    def _check_combination(self) -> Self:
        criteria = (self.clusters, self.threshold, self.min_identity)
        if sum(criterion is not None for criterion in criteria) != 1:
            raise ValueError("specify exactly one of clusters, threshold and min_identity")
        if self.method == "kmedoids" and (self.clusters is None or self.linkage != "auto"):
            raise ValueError("method kmedoids requires clusters and does not accept threshold, min_identity or linkage")
        is_greedy_possible = self.method in ("auto", "greedy") and self.clusters is None and self.linkage == "auto"
        if self.method == "greedy" and not is_greedy_possible:
            raise ValueError("method greedy requires threshold or min_identity, and does not accept linkage")
        if self.dereplicate and not is_greedy_possible:
            raise ValueError("dereplicate requires method greedy, with threshold or min_identity and without linkage")
        return self

    @property
    def cluster_counts(self) -> tuple[int, ...]:
        """The candidate values of `clusters` in ascending order. It is empty if `clusters` is not set."""
        if isinstance(self.clusters, int):
            return (self.clusters,)
        return self.clusters or ()

    def resolve_method(self, matrix_options: Mapping[str, object]) -> ClusterMethod:
        """Return `method`, with auto resolved for a matrix with `matrix_options`, which are empty for an array."""
        if self.method != "auto":
            return self.method
        is_sequence_matrix = "measure" in matrix_options
        if self.linkage != "auto":
            return "hierarchical"
        if self.clusters is None:
            has_sequences = is_sequence_matrix or self.min_identity is not None or self.dereplicate
            return "greedy" if has_sequences else "hierarchical"
        return "hierarchical" if is_sequence_matrix or describe_reduction(matrix_options) else "kmedoids"

    def check_matrix_options(self, matrix_options: Mapping[str, object]) -> None:
        """Raise WarpmillError if a matrix computed with `matrix_options` cannot be clustered with these options."""
        check_measure(matrix_options, "clustering")
        if self.dereplicate and "measure" not in matrix_options:
            raise WarpmillError("dereplicate requires a matrix of sequences (got series)")
        cut_threshold = resolve_threshold(self.threshold, self.min_identity, matrix_options)
        stored_threshold = resolve_stored_threshold(matrix_options)
        method = self.resolve_method(matrix_options)
        if stored_threshold is None or method == "kmedoids":
            check_full_matrix(matrix_options, f"{method} clustering")
            return
        if len(self.cluster_counts) > 1:
            check_full_matrix(matrix_options, "a range of clusters")
        if self.linkage not in ("auto", "single"):
            check_full_matrix(matrix_options, f"clustering by {self.linkage} linkage")
        if cut_threshold is None:
            return
        if matrix_options.get("measure") == "identity":
            is_cut_stored = cut_threshold >= stored_threshold
        else:
            is_cut_stored = cut_threshold <= stored_threshold
        if not is_cut_stored:
            criterion = "threshold" if self.min_identity is None else "min_identity"
            raise WarpmillError(
                f"clustering at {criterion} {getattr(self, criterion)} requires pairs that the matrix's "
                f"{describe_reduction(matrix_options)} excludes"
            )


class ClusterJobOptions(ScoringOptions, ClusterOptions):
    """The options of clustering, and those of the alignments if the input contains sequences instead of a matrix."""

    def list_scoring_options(self) -> list[str]:
        """Return the names of the alignment options that differ from their defaults."""
        return list(self.model_dump(include=set(ScoringOptions.model_fields), exclude_defaults=True))

    def check_sequence_options(self) -> None:
        """Raise WarpmillError if sequences cannot be clustered with these options without a matrix."""
        scoring_options = self.model_dump(include=set(ScoringOptions.model_fields))
        if self.resolve_method(scoring_options) != "greedy":
            raise WarpmillError(
                "only method greedy, with min_identity or threshold, clusters sequences without a matrix; "
                "for clusters, linkage or another method, cluster the matrix store of nw or dtw"
            )
        check_measure(scoring_options, "clustering")


def _parse_cluster_count(value: object) -> int:
    """Convert `value`, a number or a string, to a positive integer."""
    match = re.fullmatch(r"0*([1-9][0-9]*)(\.0)?", str(value).strip())
    if match is None:
        raise ValueError("expected a positive integer, a range such as 2-10, or a list such as 2,4,8")
    return int(match[1])


def _expand_cluster_counts(text: str) -> object:
    """Return the range or list that `text` denotes, or `text` itself if it denotes neither."""
    if match := re.fullmatch(r" *([0-9]+) *- *([0-9]+) *", text):
        return range(int(match[1]), int(match[2]) + 1)
    return text.split(",") if "," in text else text
