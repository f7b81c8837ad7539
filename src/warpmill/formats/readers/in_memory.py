"""Collect records from Python objects: arrays, lists, and pandas and xarray objects.

Objects are recognised by their declared attributes, so that none of these libraries has to be imported.
"""

from typing import TYPE_CHECKING, TypeGuard, cast

from warpmill.core.collection import (
    Collection,
    create_sequence_collection,
    create_series_collection,
    has_declared_attribute,
)
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Records
from warpmill.core.read_options import ChoiceError, ReadOptions
from warpmill.core.series_arrays import CHANNELS_LAST, normalize_channel_axis
from warpmill.core.text import TIME_NAMES
from warpmill.formats.readers import named_axes

if TYPE_CHECKING:
    import pandas
    import xarray


def collect_series(value: object, source: str, channel_axis: int | None = None) -> Records:
    """Collect `value`, an array, list of arrays, DataFrame or DataArray, as series. Return records unchanged.

    `channel_axis` is that of `create_series_collection`. It does not affect a DataArray whose axes are identified.
    """
    normalize_channel_axis(channel_axis, source)  # An invalid value is rejected even if it is not needed.
    if isinstance(value, Collection | Graphs):
        return value
    if _is_data_array(value):
        return named_axes.collect_data_array(value, source, channel_axis=channel_axis)
    if is_data_frame(value):
        return _collect_data_frame(value, source)
    if has_declared_attribute(value, "to_frame") and getattr(getattr(value, "index", None), "nlevels", 1) > 1:
        return _collect_data_frame(cast("pandas.Series", value).to_frame("value"), source)
    if isinstance(value, list | tuple) and value and all(map(_is_series_with_named_axes, value)):
        arrays = [named_axes.convert_single_series(array, source) for array in value]
        return create_series_collection(arrays, source=source, channel_axis=CHANNELS_LAST)
    return create_series_collection(value, source=source, channel_axis=channel_axis)


def collect_sequences(value: object, source: str) -> Records:
    """Collect `value`, a list of strings, bytes or Biopython objects, as sequences. Return records unchanged."""
    if isinstance(value, Collection | Graphs):
        return value
    return create_sequence_collection(value, source=source)


def _is_data_array(value: object) -> "TypeGuard[xarray.DataArray]":
    return all(has_declared_attribute(value, name) for name in ("dims", "coords", "ndim"))


def is_data_frame(value: object) -> "TypeGuard[pandas.DataFrame]":
    return has_declared_attribute(value, "columns") and has_declared_attribute(value, "index")


def _is_series_with_named_axes(value: object) -> bool:
    return _is_data_array(value) and value.ndim == 2 and named_axes.has_identified_axis(value)


def _collect_data_frame(frame: "pandas.DataFrame", source: str) -> Collection:
    """Collect the series of `frame` with the default read options."""
    index = frame.index
    if named_axes.has_time_dtype(index) or named_axes.is_named(index.name, TIME_NAMES):
        raise WarpmillError(
            f"{source}: the index contains times; pass frame.T if each column is a series, "
            "or frame.to_numpy() if each row is"
        )
    is_array = frame.columns.dtype.kind != "O" and index.nlevels == 1 and index.name is None
    if is_array and frame.dtypes.nunique() == 1 and frame.dtypes.iloc[0].kind in "biuf":
        return create_series_collection(frame, list(map(str, index)), source=source)
    from warpmill.formats.readers.frames import collect_frame

    try:
        return collect_frame(frame, ReadOptions(), source)
    except ChoiceError as error:
        raise WarpmillError(f"{error}; pass the options as in warpmill.read(frame, option=value)") from None
