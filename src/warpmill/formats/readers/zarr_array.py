"""Read a Zarr array, or a group with one data array, such as xarray writes."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import zarr

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.core.recordings import SliceableArray
from warpmill.formats.readers.named_axes import collect_data_array
from warpmill.formats.readers.npy import collect_array

if TYPE_CHECKING:
    import xarray

_COORDINATE_BLOCK_LENGTH = 1 << 22


def read_file(path: Path, options: ReadOptions) -> Collection:
    """Read the series of the Zarr store at `path`."""
    with wrap_read_errors(path, "it as Zarr"):
        node = zarr.open(path, mode="r")
        if isinstance(node, zarr.Group):
            arrays = dict(node.arrays())
            if arrays and all(map(_has_dimension_names, arrays.values())):
                array = _open_data_array(path, create_default_indexes=True)
                return collect_data_array(array, str(path), options.series_in, options.channel_axis)
            node = _get_only_array(arrays, path)
        values = np.asarray(node[...])
    return collect_array(values, options, str(path))


def open_lazy_array(path: Path) -> SliceableArray | None:
    """Return the data array of the store at `path` without reading it, or None if its coordinates define its layout."""
    node = zarr.open(path, mode="r")
    if isinstance(node, zarr.Array):
        return node
    arrays = dict(node.arrays())
    if not (arrays and all(map(_has_dimension_names, arrays.values()))):
        return _get_only_array(arrays, path)
    array = _open_data_array(path, create_default_indexes=False)
    is_single_series = array.ndim == 1 and all(
        _is_sorted(array[axis].variable) for axis in array.dims if axis in array.coords
    )
    return array.variable if is_single_series else None


def _is_sorted(coordinate: "xarray.Variable") -> bool:
    """Return whether `coordinate` never decreases, reading `_COORDINATE_BLOCK_LENGTH` values at a time."""
    starts = range(0, len(coordinate), _COORDINATE_BLOCK_LENGTH)
    blocks = (coordinate[start : start + _COORDINATE_BLOCK_LENGTH + 1].to_numpy() for start in starts)
    return all((block[:-1] <= block[1:]).all() for block in blocks)


def _has_dimension_names(array: zarr.Array) -> bool:
    """Return whether `array` is a scalar or names its dimensions, in the manner of Zarr 3 or of xarray on Zarr 2."""
    if not array.ndim:
        return True
    return bool(getattr(array.metadata, "dimension_names", None)) or "_ARRAY_DIMENSIONS" in array.attrs


def _get_only_array[ArrayT](arrays: Mapping[str, ArrayT], path: Path) -> ArrayT:
    if len(arrays) != 1:
        raise WarpmillError(f"{path}: expected one data array, found {', '.join(sorted(arrays)) or 'none'}")
    return next(iter(arrays.values()))


def _open_data_array(path: Path, *, create_default_indexes: bool) -> "xarray.DataArray":
    """Open the group at `path` with xarray, which decodes its coordinates, fill value and scale factor."""
    import xarray

    dataset = xarray.open_dataset(
        path, engine="zarr", consolidated=False, decode_timedelta=False, create_default_indexes=create_default_indexes
    )
    return _get_only_array({str(name): array for name, array in dataset.data_vars.items()}, path)
