"""The options of a subsequence search. This module is importable without NumPy."""

from contextlib import suppress
from typing import Literal

from pydantic import Field, ValidationError, field_validator

from warpmill.core.options import Integer, Options
from warpmill.methods.elastic.options import DtypeOption, MissingValuePolicy, SeriesOptions


class SearchOptions(Options):
    """The options of a search. docs/search.md defines them."""

    hits: Integer = Field(1, ge=1, description="the number of non-overlapping hits of each query")
    window: int | str | None = Field(
        None, description="the band radius in samples, or as a percentage of the query's length, such as 10%"
    )
    znorm: bool = Field(False, description="scale the query and each stretch to mean 0 and standard deviation 1")
    normalize: Literal["auto", "none", "rms", "length"] = Field(
        "auto", description="sqrt(D), sqrt(D / n) or sqrt(D) / n; auto is none with window or znorm, otherwise rms"
    )
    missing: MissingValuePolicy = Field("error", description="how to handle NaN in a series")
    dtype: DtypeOption = Field("auto", description="the precision; auto is float32 unless the data need float64")

    @field_validator("window", mode="before")
    @classmethod
    def _parse_window(cls, value: object) -> int | str | None:
        with suppress(ValidationError):
            if (window := SeriesOptions.model_validate({"window": value}).window) != "learn":
                return window
        raise ValueError("expected a non-negative integer or a percentage from 0% to 100%")

    @field_validator("dtype", mode="before")
    @classmethod
    def _get_dtype_name(cls, value: object) -> str:
        return SeriesOptions.model_validate({"dtype": value}).dtype

    @property
    def is_open_ended(self) -> bool:
        """Whether a hit can have any length."""
        return self.window is None and not self.znorm

    def compute_radius(self, query_length: int) -> int:
        """Return the band radius for `query_length`, which is `query_length` itself without `window`."""
        radius = SeriesOptions.model_construct(window=self.window).radius
        if radius is None:
            return query_length
        numerator, offset, denominator = radius
        return min((numerator * query_length + offset) // denominator, query_length)
