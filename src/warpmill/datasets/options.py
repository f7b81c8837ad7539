"""The options of a dataset, which is read or generated. This module is importable without NumPy."""

from collections.abc import Mapping
from typing import Self

from pydantic import Field, model_validator

from warpmill.core.options import PathText
from warpmill.core.read_options import ReadOptions
from warpmill.methods.random.options import GenerateOptions

_GENERATED_DATASET_KEYS = {*GenerateOptions.model_fields, "path", "labels", "label_column", "sample"}
_FILE_KEYS = ("path", "labels", "trim_leader")


class DatasetOptions(GenerateOptions, ReadOptions):
    path: PathText | None = Field(None, description="a file, a Zarr store, or a directory or glob of files")

    @model_validator(mode="after")
    def _check_single_source(self) -> Self:
        if (self.path is None) == (self.generate is None):
            raise ValueError("specify either path or generate")
        reading_keys = sorted(self.model_fields_set - _GENERATED_DATASET_KEYS)
        if self.generate and reading_keys:
            raise ValueError(f"{reading_keys[0]} does not apply to a generated dataset")
        return self


def list_dataset_files(description: Mapping[str, object]) -> dict[str, str]:
    """Return the input paths of the dataset `description`, by option name.

    `description` has the keys of DatasetOptions, except that `regions` is the description of another dataset.
    """
    paths = {key: str(description[key]) for key in _FILE_KEYS if description.get(key)}
    regions = description.get("regions")
    if isinstance(regions, Mapping):
        paths |= {f"regions.{key}": path for key, path in list_dataset_files(regions).items()}
    return paths
