"""The options of Needleman-Wunsch. This module is importable without NumPy."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from warpmill.core.options import Integer, MatrixOptions, Number, Options, PathText
from warpmill.core.thresholds import resolve_threshold

MAX_SCORE = 10**6  # With MAX_SEQUENCE_LENGTH, this limits a score to 64 bits and an alignment key to 128 bits.
COUNTING_MEASURES = ("distance", "identity", "mismatches")  # These count the columns of the same alignment.
MATRIX_DIRECTORY = Path(__file__).with_name("matrices")
_MATRIX_ALIASES = {"DNAFULL": "EDNAFULL", "NUC.4.4": "EDNAFULL", "NUC44": "EDNAFULL"}
_SCORING_FIELDS = ("match", "mismatch", "matrix", "gap_open", "gap_extend")


def find_built_in_matrix(name: str) -> Path | None:
    """Return the file of the built-in substitution matrix `name`, ignoring case, or None if there is none."""
    filename = _MATRIX_ALIASES.get(name.upper(), name.upper())
    return next((path for path in MATRIX_DIRECTORY.iterdir() if path.name == filename), None)


class ScoringOptions(Options):
    """The options that determine the value of a pair."""

    measure: Literal["distance", "identity", "mismatches", "score", "edits"] = Field(
        "distance", description="the value to compute for each pair"
    )
    mode: Literal["auto", "global", "overlap", "local"] = Field(
        "auto",
        description="overlap does not penalise end gaps; auto is global for protein, score and edits, else overlap",
    )
    alphabet: Literal["auto", "dna", "protein"] = Field("auto", description="the alphabet of the sequences")
    match: Integer | None = Field(
        None, ge=-MAX_SCORE, le=MAX_SCORE, description="the score of equal symbols (default for DNA: 2)"
    )
    mismatch: Integer | None = Field(
        None, ge=-MAX_SCORE, le=MAX_SCORE, description="the score of different symbols (default for DNA: -1)"
    )
    matrix: PathText | None = Field(
        None, description="BLOSUM62 (the default for protein), PAM250, EDNAFULL and so on, or an NCBI-format file"
    )
    gap_open: Integer | None = Field(
        None, ge=0, le=MAX_SCORE, description="the cost of a gap's first symbol (default: 2 for DNA, 11 for protein)"
    )
    gap_extend: Integer | None = Field(
        None, ge=0, le=MAX_SCORE, description="the cost of each further symbol (default: 2 for DNA, 1 for protein)"
    )
    both_strands: Literal["auto"] | bool = Field(
        "auto", description="also align the reverse complement; by default, if DNA records have opposite orientations"
    )
    min_overlap: Number = Field(
        0.5, ge=0, le=1, description="the minimum denominator of an identity, as a fraction of the shorter sequence"
    )

    def list_input_files(self) -> list[str]:
        if self.matrix and not find_built_in_matrix(self.matrix):
            return [self.matrix]
        return []

    @model_validator(mode="after")
    def _check_scoring_fields(self) -> Self:
        set_fields = [name for name in _SCORING_FIELDS if getattr(self, name) is not None]
        if self.measure == "edits" and self.mode not in ("auto", "global"):
            raise ValueError(f"measure edits requires mode global (got mode={self.mode})")
        if self.measure == "edits" and set_fields:
            raise ValueError(f"{set_fields[0]} does not apply to measure edits, where every edit costs 1")
        for name in ("match", "mismatch"):
            if self.matrix is not None and name in set_fields:
                raise ValueError(f"specify matrix or {name}, not both (got matrix={self.matrix})")
        return self


class NwOptions(ScoringOptions, MatrixOptions):
    """The measure and the scoring scheme of a matrix of pairwise alignments, and the subset that is stored."""

    min_identity: Number | None = Field(
        None, ge=0, description="store only the pairs with at least this identity, from 0 to 1 (distance or identity)"
    )
    details: bool = Field(False, description="add the strand, ranges, counts, coverage and CIGAR of each stored pair")
    min_coverage: Number | None = Field(
        None, ge=0, le=1, description="ignore a pair unless its alignment covers this fraction of both sequences"
    )

    @property
    def has_threshold(self) -> bool:
        return self.threshold is not None or self.min_identity is not None

    def resolve_threshold(self) -> float | None:
        """Return `threshold` or `min_identity` as a validated threshold on `measure`, or None if neither is set."""
        return resolve_threshold(self.threshold, self.min_identity, vars(self))

    @field_validator("min_identity")
    @classmethod
    def _check_min_identity_is_exclusive(cls, min_identity: float | None, info: ValidationInfo) -> float | None:
        for name in ("neighbors", "threshold"):
            if min_identity is not None and info.data.get(name) is not None:
                raise ValueError(f"specify {name} or min_identity, not both")
        return min_identity

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        self.resolve_threshold()
        return self

    @model_validator(mode="after")
    def _check_hit_options(self) -> Self:
        if (self.details or self.min_coverage is not None) and not self.is_reduced:
            name = "details" if self.details else "min_coverage"
            raise ValueError(f"{name} requires neighbors, threshold or min_identity")
        return self
