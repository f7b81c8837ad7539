"""A matrix result as an xarray dataset with the variables, coordinates and attributes of a store."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray
from pydantic import JsonValue

from warpmill.core.alphabets import count_ungapped_symbols
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.storage.layout import DIMENSIONS, HIT_DIMENSION, LENGTH_ARRAY, VALUE_ARRAYS
from warpmill.storage.matrix_reader import DEFAULT_BATCH_SIZE, MatrixReader
from warpmill.storage.matrix_writer import compute_text_digest

_LOCATION = "the dataset"
_ROLES = ("query", "reference")
_REQUIRED_ATTRIBUTES = {"method", "options", "inputs", "measure", "symmetric", "higher_is_closer"}
_ROWS_PER_READ = 2048  # The maximum chunk height of a full matrix in a store.


def create_labelled_matrix(
    layout: str, arrays: Sequence[np.ndarray], collections: Sequence[Collection], attributes: Mapping[str, JsonValue]
) -> xarray.Dataset:
    """Return the `arrays` of `layout` with `attributes`, and the ids and labels of `collections` as coordinates."""
    coordinates = {}
    id_digests = {}
    for role, records in zip(_ROLES, (collections[0], collections[-1]), strict=True):
        coordinates[role] = (role, np.array(records.ids, object))
        id_digests[role] = compute_text_digest(records.ids)
        if records.labels:
            coordinates[f"{role}_label"] = (role, np.array(records.labels, object))
    if len(collections) == 1 and collections[0].kind == "sequences":
        coordinates[LENGTH_ARRAY] = ("query", count_ungapped_symbols(collections[0]))
    names = VALUE_ARRAYS[layout]
    variables = {name: (DIMENSIONS[layout], array) for name, array in zip(names, arrays, strict=True)}
    dataset = xarray.Dataset(variables, coordinates, attributes)
    dataset[names[-1]].attrs["tiles"] = {"texts": id_digests}
    return dataset


class LabelledMatrix(MatrixReader):
    """A reader of a `dataset` from `create_labelled_matrix` or a store. A full matrix may be a selection of one."""

    def __init__(self, dataset: xarray.Dataset) -> None:
        layouts = [layout for layout, names in VALUE_ARRAYS.items() if all(name in dataset for name in names)]
        dimensions = {*_ROLES, *DIMENSIONS[layouts[0]]} if layouts else None
        if dimensions != set(dataset.dims) - {HIT_DIMENSION} or not dataset.attrs.keys() >= _REQUIRED_ATTRIBUTES:
            raise WarpmillError(
                f"{_LOCATION} lacks the variables, dimensions or attributes of a result of labelled=True or "
                "warpmill.open"
            )
        super().__init__(_LOCATION, dict(dataset.attrs), DEFAULT_BATCH_SIZE)
        self.layout = layouts[0]
        self._dataset = dataset.transpose("query", ...)
        values = dataset[VALUE_ARRAYS[self.layout][-1]]
        self.shape = (dataset.sizes["query"], dataset.sizes["reference"])
        self.dtype = values.dtype
        self.value_count = values.size
        self._chunk_row_count = _ROWS_PER_READ
        if 0 in self.shape:
            raise WarpmillError(f"{_LOCATION} contains no records (got shape {self.shape})")
        if self.reduced:
            self._check_record_order(values.attrs.get("tiles", {}).get("texts", {}))
        self.symmetric = self.symmetric and self.read_ids("query") == self.read_ids("reference")

    def has_identical_inputs(self) -> bool:
        is_selection_of_symmetric_matrix = self.attributes["symmetric"] and not self.symmetric
        return is_selection_of_symmetric_matrix or super().has_identical_inputs()

    def has_labels(self, role: str) -> bool:
        return f"{role}_label" in self._dataset.variables

    def read_lengths(self) -> np.ndarray | None:
        return self._dataset[LENGTH_ARRAY].values if LENGTH_ARRAY in self._dataset.variables else None

    def _read_array(self, name: str, rows: slice) -> np.ndarray:
        array = np.array(self._dataset[name].variable[rows], order="C")
        if np.isnan(array).any():
            raise WarpmillError(f"{_LOCATION}: the variable {name} contains NaN")
        return array

    def _read_valid_strings(self, name: str) -> list[str]:
        return list(map(str, self._dataset[name].values.tolist()))

    def _check_record_order(self, id_digests: Mapping[str, str]) -> None:
        """Raise WarpmillError unless the ids have `id_digests`, because neighbours and pairs are indices into them."""
        for role in _ROLES:
            if compute_text_digest(self.read_ids(role)) != id_digests.get(role):
                raise WarpmillError(
                    f"{_LOCATION}: the {self.layout} require the original {role} coordinate; pass the unmodified "
                    "result, or the path of its store"
                )
