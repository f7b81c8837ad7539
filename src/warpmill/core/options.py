"""The base class of the options models, and the options that all methods share.

A model is the single source of the command-line flags, the config schema and the stored attributes.
This module is importable without NumPy.
"""

import difflib
import os
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from warpmill.core.errors import WarpmillError

MAX_SEQUENCE_LENGTH = 2**28  # Symbols in one sequence.


def _reject_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("expected a number")
    return value


def _expand_home_directory(value: object) -> object:
    if isinstance(value, str | os.PathLike):
        return os.path.expanduser(value)  # noqa: PTH111 (Path would collapse the slashes of a URL)
    return value


DeviceName = Literal["cpu", "gpu"]
Integer = Annotated[int, BeforeValidator(_reject_boolean)]
Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_reject_boolean)]
PathText = Annotated[str, BeforeValidator(_expand_home_directory)]


class Options(BaseModel):
    """An immutable model that rejects unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True, coerce_numbers_to_str=True)

    @classmethod
    def parse_values(cls, values: Mapping[str, object], source: str = "") -> Self:
        """Validate `values`, or raise a WarpmillError that names `source` and the first invalid key."""
        try:
            return cls.model_validate(values)
        except ValidationError as validation_error:
            error = validation_error.errors()[0]
            reason = error["msg"].removeprefix("Value error, ")
            if error["type"] != "missing" and not isinstance(error["input"], Mapping):
                reason += f" (got {error['input']!r})"
            key = ".".join(map(str, error["loc"]))
            raise WarpmillError(": ".join(filter(None, (source, key, reason)))) from None

    @classmethod
    def parse_known_options(cls, values: Mapping[str, object]) -> Self:
        """Validate the items of `values` that are fields of this model, and ignore the others."""
        return cls.parse_values({key: value for key, value in values.items() if key in cls.model_fields})

    @classmethod
    def parse_split_options[Other: Options](
        cls, other_model: type[Other], values: Mapping[str, object]
    ) -> tuple[Self, Other]:
        """Validate `values`, each of which must be a field of this model or of `other_model`."""
        reject_unknown_keys(values, [*cls.model_fields, *other_model.model_fields])
        return cls.parse_known_options(values), other_model.parse_known_options(values)

    def list_input_files(self) -> list[str]:
        """Return the paths of the input files that these options name."""
        return []

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, values: object) -> object:
        if isinstance(values, Mapping):
            reject_unknown_keys(values, list(cls.model_fields))
        return values


def reject_unknown_keys(values: Mapping[str, object], known_keys: list[str]) -> None:
    """Raise a WarpmillError that suggests the closest of `known_keys`, if `values` has any other key."""
    for key in values:
        if key not in known_keys:
            matches = difflib.get_close_matches(str(key), known_keys, n=1)
            hint = f"did you mean {matches[0]!r}?" if matches else f"the options are {', '.join(known_keys)}"
            raise WarpmillError(f"unknown option {key!r}; {hint}")


class DeviceOptions(Options):
    """The hardware to compute on. No result depends on these options."""

    device: Literal["auto", "cpu", "gpu"] = Field("auto", description="the device type to compute on")
    workers: Integer | None = Field(None, ge=1, description="the maximum number of GPUs or CPU cores (default: all)")


class ComputeOptions(DeviceOptions):
    """The hardware, or a running Dask cluster, to compute on."""

    scheduler: PathText | None = Field(None, description="a running Dask scheduler: its address, or its .json file")
    tls_ca_file: PathText | None = Field(None, description="the CA certificate of the scheduler")
    tls_cert: PathText | None = Field(None, description="the client certificate for the scheduler")
    tls_key: PathText | None = Field(None, description="the private key of tls_cert, if it is a separate file")

    @model_validator(mode="after")
    def _check_tls_options(self) -> Self:
        uses_tls = self.tls_ca_file or self.tls_cert or self.tls_key
        if uses_tls and not (self.scheduler and self.tls_ca_file and self.tls_cert):
            raise ValueError("TLS requires scheduler, tls_ca_file and tls_cert")
        return self


class MatrixOptions(Options):
    """The subset of a matrix that is stored."""

    neighbors: Integer | None = Field(None, ge=1, description="store only the K nearest neighbours of each record")
    threshold: Number | None = Field(None, description="store only the pairs that are at least this close")

    @property
    def has_threshold(self) -> bool:
        """Whether only the pairs within a threshold are stored. Resolved options then have `threshold` set."""
        return self.threshold is not None

    @property
    def is_reduced(self) -> bool:
        """Whether less than the full matrix is stored."""
        return self.neighbors is not None or self.has_threshold

    @model_validator(mode="after")
    def _check_single_reduction(self) -> Self:
        if self.neighbors is not None and self.has_threshold:
            raise ValueError(f"specify neighbors or threshold, not both (got {self.neighbors} and {self.threshold})")
        return self
