"""Collect series from an xarray DataArray, whose axis names and coordinates identify time, channels, ids and labels."""

import logging
from collections.abc import Hashable, Set
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.series_arrays import CHANNELS_FIRST, CHANNELS_LAST, normalize_channel_axis
from warpmill.core.text import ID_NAMES, LABEL_NAMES, TIME_NAMES, normalize_label

if TYPE_CHECKING:
    import pandas
    import xarray

log = logging.getLogger(__name__)

_CHANNEL_NAMES = frozenset({"channel", "channels", "variable", "feature", "features"})


def collect_data_array(
    array: "xarray.DataArray", source: str, series_in: str = "auto", channel_axis: int | None = None
) -> Collection:
    """Collect the series of `array`, with the samples in order of time.

    `channel_axis` applies only if no name or coordinate identifies the time axis or the channel axis.
    """
    if not 1 <= array.ndim <= 3:
        return create_series_collection(array.to_numpy(), source=source)
    channel_axis = normalize_channel_axis(channel_axis, source)
    if has_identified_axis(array):
        channel_axis = CHANNELS_LAST
    elif array.ndim == 3 and channel_axis == CHANNELS_FIRST:
        array = array.transpose(..., array.dims[1])
        channel_axis = CHANNELS_LAST
    time_axis = _find_time_axis(array, source, series_in)
    array = _sort_by_time(array, time_axis, source)
    if array.ndim == 1:
        return create_series_collection(array.to_numpy(), source=source)
    other_axes = [axis for axis in array.dims if axis != time_axis]
    series_axis = min(other_axes, key=lambda axis: is_named(axis, _CHANNEL_NAMES))
    array = array.transpose(series_axis, time_axis, ...)
    log.info("%s: the axes of series and time are %r and %r", source, series_axis, time_axis)
    ids, labels = _read_ids_and_labels(array, series_axis)
    return create_series_collection(array.to_numpy(), ids, labels, source, channel_axis)


def convert_single_series(array: "xarray.DataArray", source: str) -> np.ndarray:
    """Return a 2-D `array` that has an identified axis as (time, channels), in order of time."""
    time_axis = max(array.dims, key=lambda axis: (_is_time_axis(array, axis), not is_named(axis, _CHANNEL_NAMES)))
    return _sort_by_time(array, time_axis, source).transpose(time_axis, ...).to_numpy()


def has_identified_axis(array: "xarray.DataArray") -> bool:
    """Return whether a name or a coordinate identifies the time axis or the channel axis of `array`."""
    return any(is_named(axis, _CHANNEL_NAMES) or _is_time_axis(array, axis) for axis in array.dims)


def is_named(name: Hashable, names: Set[str]) -> bool:
    """Return whether `name`, in lower case, is one of `names`."""
    return str(name).lower() in names


def has_time_dtype(coordinate: "xarray.DataArray | pandas.Index") -> bool:
    """Return whether `coordinate` contains dates, durations or periods."""
    return coordinate.dtype.kind in "mM" or str(coordinate.dtype).startswith("period")


def _is_time_axis(array: "xarray.DataArray", axis: Hashable) -> bool:
    return is_named(axis, TIME_NAMES) or has_time_dtype(array[axis])


def _find_time_axis(array: "xarray.DataArray", source: str, series_in: str) -> Hashable:
    """Return the time axis of `array` by `series_in`, or else by names and coordinates, or else by position."""
    axes = [axis for axis in array.dims if array.ndim < 3 or not is_named(axis, _CHANNEL_NAMES)]
    if len(axes) < 2:
        return array.dims[-1]
    if series_in == "rows":
        return axes[1]
    if series_in == "columns":
        return axes[0]
    time_axes = [axis for axis in axes if _is_time_axis(array, axis)]
    if "time" in time_axes:
        return "time"
    if len(time_axes) > 1:
        raise WarpmillError(
            f"{source}: {time_axes[0]!r} and {time_axes[1]!r} could both be the time axis; rename that axis to time"
        )
    return time_axes[0] if time_axes else axes[1]


def _sort_by_time(array: "xarray.DataArray", time_axis: Hashable, source: str) -> "xarray.DataArray":
    is_sortable = time_axis in array.indexes and array[time_axis].dtype.kind in "iufmM"
    if not is_sortable or array.indexes[time_axis].is_monotonic_increasing:
        return array
    log.info("%s: the samples are sorted by %r", source, time_axis)
    return array.sortby(time_axis)


def _read_ids_and_labels(array: "xarray.DataArray", series_axis: Hashable) -> tuple[list[str] | None, list[str] | None]:
    """Read the coordinates along `series_axis`. For ids, prefer the axis's index, and then a name in ID_NAMES."""
    names = [name for name, coordinate in array.coords.items() if coordinate.dims == (series_axis,)]
    label_name = next((name for name in names if is_named(name, LABEL_NAMES)), None)
    labels = None
    if label_name is not None:
        labels = list(map(normalize_label, _convert_to_strings(array[label_name])))
    id_names = [name for name in names if name == series_axis or (name != label_name and array[name].dtype.kind != "f")]
    if not id_names:
        return None, labels
    id_name = min(id_names, key=lambda name: (name != series_axis, not is_named(name, ID_NAMES), str(name)))
    return _convert_to_strings(array[id_name]), labels


def _convert_to_strings(coordinate: "xarray.DataArray") -> list[str]:
    return [item.decode() if isinstance(item, bytes) else str(item) for item in coordinate.to_pandas()]
