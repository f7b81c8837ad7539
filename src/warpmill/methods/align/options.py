"""The options of read alignment. The default scores are those of bwa-mem."""

import re
from typing import Self

from pydantic import Field, field_validator, model_validator

from warpmill.core.options import Integer, Number, Options, PathText
from warpmill.methods.align.evalues import ScoreStatistics, compute_gapped_statistics

MAX_READ_LENGTH = 50_000  # At this length, the traceback of a divergent read takes a few gigabytes.
MAX_INDEXED_BASES = 2_000_000_000  # A position plus a read length must fit in 31 bits.
MIN_SEED_LENGTH = 4
MAX_SCORE = 1000  # With MAX_READ_LENGTH, this keeps an alignment score within 30 bits.

_READ_GROUP_PATTERN = re.compile(r"@RG(\t[A-Za-z][A-Za-z0-9]:[ -~]+)+")


class AlignOptions(Options):
    """The scores, the clip limits and the mapping criteria of read alignment."""

    match: Integer = Field(1, ge=1, le=MAX_SCORE, description="the score of equal bases")
    mismatch: Integer = Field(-4, ge=-MAX_SCORE, description="the score of different or ambiguous bases")
    gap_open: Integer = Field(7, ge=1, le=MAX_SCORE, description="the cost of the first base of a gap")
    gap_extend: Integer = Field(1, ge=0, description="the cost of each further base of a gap")
    max_left_clip: Number = Field(
        1.0, ge=0, le=1, description="the maximum fraction of a read that is clipped at its start"
    )
    max_right_clip: Number = Field(
        1.0, ge=0, le=1, description="the maximum fraction of a read that is clipped at its end"
    )
    max_total_clip: Number = Field(
        1.0, ge=0, le=1, description="the maximum fraction of a read that is clipped at both ends together"
    )
    min_score_fraction: Number = Field(
        0.3, ge=-MAX_SCORE, le=1, description="the minimum score of a mapped read, as a fraction of a perfect score"
    )
    max_evalue: Number | None = Field(
        0.01, gt=0, description="the maximum E-value of a mapped read, or none for no limit"
    )
    candidates: PathText | None = Field(
        None, description="a table, in read order, of the only windows to search: read, region, start, end, [strand]"
    )
    # An unset value is not serialised, so results and checkpoints that were written without the option remain valid.
    min_seed_length: Integer | None = Field(
        None,
        ge=MIN_SEED_LENGTH,
        le=MAX_READ_LENGTH,
        exclude_if=lambda value: value is None,
        description="search a read only near its exact matches of this many bases, which can miss a weak alignment",
    )
    interleaved: bool = Field(False, description="the reads are paired, and each is followed by its mate")
    max_insert_size: Integer = Field(
        1000, ge=1, le=MAX_INDEXED_BASES, description="the most bases that the mates of a proper pair span together"
    )
    read_group: str | None = Field(
        None, description=r"the read group of SAM or BAM: an id, which is also the sample, or a line @RG\tID:x\tSM:y"
    )
    sort: bool = Field(False, description="sort SAM or BAM by coordinate, and index BAM")
    max_hours: Number = Field(24, gt=0, description="the maximum estimated run time; a longer job is rejected")

    def list_input_files(self) -> list[str]:
        """Return the path of the candidates table, if there is one."""
        return [self.candidates] if self.candidates else []

    @property
    def score_statistics(self) -> ScoreStatistics | None:
        """The Karlin-Altschul parameters of the scores, or None if they have no valid E-values."""
        return compute_gapped_statistics(self.match, self.mismatch, self.gap_open, self.gap_extend)

    @field_validator("max_evalue", mode="before")
    @classmethod
    def _parse_none(cls, value: object) -> object:
        """Return None if `value` is the string "none" in any case, and otherwise `value`."""
        if isinstance(value, str) and value.strip().lower() == "none":
            return None
        return value

    @field_validator("read_group")
    @classmethod
    def _convert_read_group(cls, value: str | None) -> str | None:
        """Return the SAM header line of `value`, which is an id, or a line whose tabs may be escaped as in bwa."""
        if value is None:
            return None
        line = value.replace(r"\t", "\t")
        if not line.startswith("@") and "\t" not in line:
            line = f"@RG\tID:{line}\tSM:{line}"
        tags = [field.partition(":")[0] for field in line.split("\t")]
        if not _READ_GROUP_PATTERN.fullmatch(line) or "ID" not in tags or len(set(tags)) < len(tags):
            raise ValueError(r"expected an id in printable ASCII, or a line with distinct tags such as @RG\tID:x\tSM:y")
        return line

    @model_validator(mode="after")
    def _check_scores(self) -> Self:
        """Raise a ValueError if the scores are inconsistent with each other or with `max_evalue`."""
        if self.gap_open < self.gap_extend:
            raise ValueError(
                "gap_open must be at least gap_extend, because it is the full cost of the first base of a gap "
                f"(got gap_open={self.gap_open}, gap_extend={self.gap_extend})"
            )
        if self.match <= self.mismatch:
            raise ValueError(
                "match must be greater than mismatch, which is a score and not a cost "
                f"(got match={self.match}, mismatch={self.mismatch})"
            )
        if self.max_evalue is not None and self.score_statistics is None:
            raise ValueError(
                f"max_evalue={self.max_evalue} cannot be applied: with match={self.match}, mismatch={self.mismatch}, "
                f"gap_open={self.gap_open} and gap_extend={self.gap_extend}, the scores of random sequences are "
                "too high for valid E-values; increase the mismatch and gap penalties, or set max_evalue to none"
            )
        return self
