"""The options of a split into a training set and a test set. This module is importable without NumPy."""

from typing import Self

from pydantic import Field, model_validator

from warpmill.analysis.matrix_checks import check_measure
from warpmill.core.options import Integer, Number
from warpmill.core.thresholds import resolve_threshold
from warpmill.methods.nw.options import ScoringOptions


class HoldoutOptions(ScoringOptions):
    """The pairs that must be in one set, and the size of the test set."""

    min_identity: Number | None = Field(
        None, ge=0, description="keep each pair with at least this identity, from 0 to 1, in one set"
    )
    threshold: Number | None = Field(None, description="keep each pair that is at least this close in one set")
    test_fraction: Number = Field(0.2, gt=0, lt=1, description="the fraction of the records in the test set")
    seed: Integer = Field(0, ge=0, lt=2**64, description="the random seed of the split")

    @model_validator(mode="after")
    def _check_threshold(self) -> Self:
        if (self.min_identity is None) == (self.threshold is None):
            raise ValueError("specify exactly one of min_identity and threshold")
        check_measure(vars(self), "split")
        resolve_threshold(self.threshold, self.min_identity, vars(self))
        return self
