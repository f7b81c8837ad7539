"""The options of the elastic distances. This module is importable without NumPy."""

import re
from fractions import Fraction
from typing import Literal, Self

from pydantic import Field, field_validator, model_validator

from warpmill.core.errors import WarpmillError
from warpmill.core.options import MatrixOptions, Number

MAX_SERIES_LENGTH = 2**29  # Samples in one series. The kernels use 32-bit indices.

MissingValuePolicy = Literal["error", "drop", "interpolate"]
DtypeOption = Literal["auto", "float32", "float64"]
MetricName = Literal["dtw", "ddtw", "wdtw", "adtw", "erp", "lcss", "msm", "twe"]

# The parameters of each metric, with their defaults.
METRIC_PARAMETERS: dict[MetricName, dict[str, float]] = {
    "dtw": {},
    "ddtw": {},
    "wdtw": {"steepness": 0.05},
    "adtw": {"penalty": 1.0},
    "erp": {"gap_value": 0.0},
    "lcss": {"epsilon": 1.0},
    "msm": {"cost": 1.0},
    "twe": {"stiffness": 0.001, "penalty": 1.0},
}

# `window` has at most six decimals, so that the radius of a pair can be computed in 64-bit integers.
_PERCENTAGE_PATTERN = r"([0-9]+(\.[0-9]{0,6})?|\.[0-9]{1,6})%"


class SeriesOptions(MatrixOptions):
    """The options that all elastic distances share. docs/dtw.md defines them."""

    window: int | str | None = Field(
        None,
        description="the band radius in samples, or as a percentage of the longer length, such as 10%; "
        "learn selects it by leave-one-out on the labelled reference",
    )
    znorm: bool = Field(False, description="scale each series and channel to mean 0 and standard deviation 1")
    missing: MissingValuePolicy = Field("error", description="how to handle NaN in a series")
    dtype: DtypeOption = Field("auto", description="the precision; auto is float32 unless the data need float64")

    @field_validator("window", mode="before")
    @classmethod
    def _parse_window(cls, value: object) -> int | str | None:
        text = str(value).replace(" ", "")
        if value is None or text.lower() == "none":
            return None
        if text.lower() == "learn":
            return "learn"
        if re.fullmatch(r"[0-9]+", text):
            return int(text)
        if re.fullmatch(_PERCENTAGE_PATTERN, text) and _parse_percentage(text) <= 1:
            return text
        raise ValueError("expected a non-negative integer, a percentage from 0% to 100%, or learn")

    @field_validator("dtype", mode="before")
    @classmethod
    def _get_dtype_name(cls, value: object) -> str:
        """Return the name of `value`, which is a NumPy scalar type, a dtype or a string."""
        return getattr(value, "__name__", None) or str(value)

    @property
    def radius(self) -> tuple[int, int, int] | None:
        """Return the (numerator, offset, denominator) of the band radius, or None if `window` is None.

        The radius of a pair is `(numerator * longer_length + offset) // denominator`.
        """
        if self.window is None:
            return None
        if self.window == "learn":
            raise WarpmillError(
                "window: learn requires a matrix with a labelled reference; specify a radius or a percentage"
            )
        if isinstance(self.window, str):
            fraction = _parse_percentage(self.window)
            return fraction.numerator, fraction.denominator - 1, fraction.denominator
        return 0, min(self.window, MAX_SERIES_LENGTH), 1


class _DtwModeOptions(MatrixOptions):
    """The fields of `DtwOptions` that precede those of `SeriesOptions` in a tile key."""

    mode: Literal["global", "open_start", "open_end", "open"] = Field(
        "global", description="which ends of the longer series the path may skip"
    )
    normalize: Literal["auto", "none", "rms", "length"] = Field(
        "auto", description="sqrt(D), sqrt(D / n) or sqrt(D) / n; auto is rms in open modes, otherwise none"
    )


class DtwOptions(SeriesOptions, _DtwModeOptions):
    """The options of a DTW matrix, path or consensus. docs/dtw.md defines them."""

    @model_validator(mode="after")
    def _check_window_mode(self) -> Self:
        if self.window is not None and self.mode != "global":
            raise ValueError(f"window requires mode global (got window={self.window}, mode={self.mode})")
        return self

    @property
    def open_start(self) -> bool:
        return self.mode in ("open_start", "open")

    @property
    def open_end(self) -> bool:
        return self.mode in ("open_end", "open")


class ElasticOptions(SeriesOptions):
    """The options of the matrix or the path of an elastic distance. docs/elastic.md defines them."""

    metric: MetricName = Field("dtw", description="the elastic distance")
    steepness: Number | None = Field(None, ge=0, description="wdtw: the slope of the logistic weight (default: 0.05)")
    penalty: Number | None = Field(
        None, ge=0, description="adtw: the cost of a warping move; twe: the cost of a deletion (default: 1)"
    )
    gap_value: Number | None = Field(None, description="erp: the value that a gap is compared with (default: 0)")
    epsilon: Number | None = Field(None, ge=0, description="lcss: the largest distance of a match (default: 1)")
    cost: Number | None = Field(None, ge=0, description="msm: the cost of a split or a merge (default: 1)")
    stiffness: Number | None = Field(None, ge=0, description="twe: the cost of a time difference (default: 0.001)")

    @model_validator(mode="after")
    def _check_parameters(self) -> Self:
        for name, value in self:
            metrics = [metric for metric, defaults in METRIC_PARAMETERS.items() if name in defaults]
            if metrics and value is not None and self.metric not in metrics:
                own_parameters = " and ".join(METRIC_PARAMETERS[self.metric]) or "no parameter"
                raise ValueError(
                    f"{name} requires metric {' or '.join(metrics)} (got {self.metric}, which takes {own_parameters})"
                )
        return self

    def resolve_parameters(self) -> dict[str, float]:
        """Return the parameters of `metric`, with the default of each that is not set."""
        values = {name: value for name, value in self if value is not None}
        return {name: values.get(name, default) for name, default in METRIC_PARAMETERS[self.metric].items()}


def _parse_percentage(text: str) -> Fraction:
    return Fraction(text.removesuffix("%")) / 100
