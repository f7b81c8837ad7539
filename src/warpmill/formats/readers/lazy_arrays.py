"""Open arrays of series without reading them. The layouts are those of `npy.collect_array` and `collect_series`.

Each function returns None for an input that it cannot open in this way. The ordinary readers then load or reject it.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeGuard

import numpy as np
from numpy.lib.format import open_memmap

from warpmill.core.collection import has_declared_attribute, make_ids_unique
from warpmill.core.errors import wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.core.recordings import ArrayPart, Recordings, SliceableArray
from warpmill.core.series_arrays import CHANNELS_FIRST, normalize_channel_axis
from warpmill.storage.sources import is_single_source, is_zarr_store, list_members, split_extension

_LAYOUT_OPTIONS = {"series_in", "channel_axis"}
_MIN_MEAN_ARRAY_SIZE = 1 << 14  # A list of smaller arrays is faster to concatenate than to read one by one.


def open_stored_arrays(source: str, options: ReadOptions) -> Recordings | None:
    """Open `source` with `options`: a .npy file, a Zarr array, or a directory or glob of those with one series each."""
    if options.model_dump(include=ReadOptions.model_fields.keys() - _LAYOUT_OPTIONS, exclude_defaults=True):
        return None
    channel_axis = normalize_channel_axis(options.channel_axis, source)
    paths = list_members(source)
    parts = []
    for path in paths:
        with wrap_read_errors(path):
            open_array = _create_array_opener(path)
            if open_array is None:
                return None
            axes = _name_stored_axes(len(open_array().shape), channel_axis, options.series_in == "columns")
        parts.append(_create_part(open_array, axes, channel_axis, str(path)))
    if is_single_source(source):
        return _wrap_single_part(parts[0], source)
    return _join_single_series(parts, [split_extension(path)[0] for path in paths], source)


def wrap_arrays(value: object, source: str, channel_axis: int | None) -> Recordings | None:
    """Wrap `value`, a NumPy or Zarr array or a list of large ones, with `channel_axis`. `source` is for messages."""

    def wrap_array(array: object, is_single_series: bool) -> ArrayPart | None:
        if not _is_plain_array(array):
            return None
        series_axes = "ct" if channel_axis == CHANNELS_FIRST else "tc"
        axes_by_ndim = {1: "t", 2: series_axes} if is_single_series else {1: "t", 2: "st", 3: f"s{series_axes}"}
        return _create_part(lambda: array, axes_by_ndim.get(len(array.shape), ""), channel_axis, source)

    channel_axis = normalize_channel_axis(channel_axis, source)
    if not isinstance(value, list | tuple):
        return _wrap_single_part(wrap_array(value, is_single_series=False), source)
    if sum(getattr(array, "size", 0) for array in value) <= _MIN_MEAN_ARRAY_SIZE * len(value):
        return None
    return _join_single_series([wrap_array(array, is_single_series=True) for array in value], None, source)


def _is_plain_array(value: object) -> TypeGuard[SliceableArray]:
    """Return whether `value` is a NumPy array or a chunked array, without a mask or named axes."""
    is_chunked = has_declared_attribute(value, "chunks") and not has_declared_attribute(value, "dims")
    is_array = isinstance(value, np.ndarray) or (is_chunked and has_declared_attribute(value, "dtype"))
    return is_array and not isinstance(value, np.ma.MaskedArray)


def _create_array_opener(path: Path) -> Callable[[], SliceableArray] | None:
    """Return a function that opens the .npy file at `path`, or the only array of the Zarr store at `path`."""
    if path.suffix.lower() == ".npy":
        return partial(open_memmap, path, mode="r")
    if not is_zarr_store(path):
        return None
    from warpmill.formats.readers.zarr_array import open_lazy_array

    array = open_lazy_array(path)
    return None if array is None else lambda: array


def _name_stored_axes(ndim: int, channel_axis: int | None, has_series_in_columns: bool) -> str:
    """Return the `axes` of `ArrayPart` for a stored array of `ndim` axes, with `channel_axis`."""
    series_axes = "ct" if channel_axis == CHANNELS_FIRST else "tc"
    if ndim == 2 and channel_axis is not None:
        return series_axes
    axes = {1: "t", 2: "st", 3: f"s{series_axes}"}.get(ndim, "")
    return axes.translate(str.maketrans("st", "ts")) if has_series_in_columns and ndim > 1 else axes


def _create_part(
    open_array: Callable[[], SliceableArray], axes: str, channel_axis: int | None, source: str
) -> ArrayPart | None:
    """Return the part of `open_array` and `axes` if it contains numbers, and `channel_axis` is set where required."""
    array = open_array()
    if not axes or array.dtype.kind not in "biuf" or 0 in array.shape:
        return None
    sizes = dict(zip(axes, array.shape, strict=True))
    if channel_axis is None and sizes.get("c", 1) > sizes["t"]:
        return None
    return ArrayPart(open_array, axes, source)


def _wrap_single_part(part: ArrayPart | None, source: str) -> Recordings | None:
    """Return the series of `part`, with their indices as ids."""
    return Recordings([part], make_ids_unique(None, len(part.lengths), source), source) if part else None


def _join_single_series(parts: list[ArrayPart | None], ids: list[str] | None, source: str) -> Recordings | None:
    """Return the series of `parts` with `ids`, if each part has one series and all have the same channel count."""
    valid_parts = [part for part in parts if part and len(part.lengths) == 1]
    if len(valid_parts) < len(parts) or len({part.channel_count for part in valid_parts}) > 1:
        return None
    return Recordings(valid_parts, make_ids_unique(ids, len(parts), source), source)
