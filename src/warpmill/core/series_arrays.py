"""Convert arrays and lists of series to one flat array of (samples, channels) and an array of lengths."""

import logging
from collections.abc import Iterable, Mapping
from typing import TypeGuard

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.errors import WarpmillError

log = logging.getLogger(__name__)

# The values of `channel_axis` that count from the end, and so also apply to the array of a single series.
CHANNELS_FIRST = -2
CHANNELS_LAST = -1
_COLLECTION_NDIM = 3
_CHANNEL_AXIS_CHOICES = (
    f"set channel_axis to {CHANNELS_FIRST} if each series is (channels, time), as in aeon, "
    f"or to {CHANNELS_LAST} if it is (time, channels)"
)


def is_record_iterable(value: object) -> TypeGuard[Iterable[object]]:
    """Return whether `value` iterates over records. Strings, bytes and mappings iterate over other items."""
    return isinstance(value, Iterable) and not isinstance(value, str | bytes | Mapping)


def normalize_channel_axis(channel_axis: int | None, source: str) -> int | None:
    """Convert an axis of a 3-D array of series to CHANNELS_FIRST or CHANNELS_LAST. None stays None."""
    if channel_axis is None:
        return None
    is_integer = isinstance(channel_axis, int | np.integer) and not isinstance(channel_axis, bool)
    if not is_integer or channel_axis not in (1, 2, CHANNELS_FIRST, CHANNELS_LAST):
        raise WarpmillError(
            f"{source}: channel_axis must be 1, 2, -2 or -1, because axis 0 indexes the series "
            f"(got {channel_axis!r}); {_CHANNEL_AXIS_CHOICES}"
        )
    return int(channel_axis) % _COLLECTION_NDIM - _COLLECTION_NDIM


def flatten_series(series: object, source: str, channel_axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Return the concatenated samples of `series` as (samples, channels), and the length of each series."""
    normalized_axis = normalize_channel_axis(channel_axis, source)
    if hasattr(type(series), "__array__"):
        array = np.asarray(series)
        if array.dtype != object:
            return _flatten_array(_convert_to_floats(series, source), source, normalized_axis)
        series = array
    if not is_record_iterable(series):
        raise WarpmillError(f"{source}: expected arrays, found {type(series).__name__}; warpmill.read reads files")
    arrays = [_convert_to_floats(item, f"{source}: series {index}") for index, item in enumerate(series)]
    if not arrays:
        return np.empty((0, 1)), np.empty(0, np.int64)
    if all(array.ndim == 0 for array in arrays):
        return _flatten_array(np.array(arrays), source, normalized_axis)
    values, lengths = _flatten_list(arrays, source, normalized_axis)
    if channel_axis == 1 and values.shape[1] > lengths.max():
        # The caller may have counted the axes of one series, for which 1 would be the last axis.
        message = "%s: channel_axis=1 counts the list as axis 0, and gives %d channels; for (time, channels), use -1"
        log.warning(message, source, values.shape[1])
    return values, lengths


def remove_padding(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `values` and `offsets` without the samples at the end of each series that are NaN in every channel."""
    padded_lengths = np.diff(offsets)
    last_samples = values[offsets[1:][padded_lengths > 0] - 1]
    if not np.isnan(last_samples).all(axis=1).any():
        return values, offsets
    present_indices = np.concatenate([[-1], np.flatnonzero(~np.isnan(values).all(axis=1))])
    last_present_indices = present_indices[np.searchsorted(present_indices, offsets[1:]) - 1]
    lengths = np.maximum(last_present_indices + 1 - offsets[:-1], 0)
    # Each series contributes a run of samples to keep, and then a run of padding.
    run_lengths = np.stack([lengths, padded_lengths - lengths], axis=1).ravel()
    keep_mask = np.repeat(np.tile([True, False], len(lengths)), run_lengths)
    return values[keep_mask], compute_offsets(lengths)


def _convert_to_floats(values: object, error_location: str) -> np.ndarray:
    """Convert `values` to float32 if that is exact for their type, or else to float64. Masked values become NaN."""
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO":
            raise TypeError(f"found values of type {array.dtype}")
        dtype = np.float32 if np.can_cast(array.dtype, np.float32) else np.float64
        array = array.astype(dtype, copy=False)
    except (TypeError, ValueError, OverflowError) as error:
        raise WarpmillError(f"{error_location}: series must contain real numbers ({error})") from None
    if isinstance(values, np.ma.MaskedArray):
        return np.where(values.mask, np.nan, array)
    return array


def _check_sample_shape(shape: tuple[int, ...], source: str) -> None:
    """Reject the `shape` of a series if reading it as (time, channels) gives more channels than samples."""
    length, channel_count = shape
    if channel_count > length > 0:
        raise WarpmillError(
            f"{source}: each series has the shape {shape}, which would have more channels than samples; "
            f"{_CHANNEL_AXIS_CHOICES}"
        )


def _flatten_array(array: np.ndarray, source: str, channel_axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    if not 1 <= array.ndim <= _COLLECTION_NDIM:
        raise WarpmillError(f"{source}: expected (series, time) or (series, time, channels), found {array.shape}")
    if array.ndim < _COLLECTION_NDIM:
        array = np.atleast_3d(array)
    elif channel_axis is None:
        _check_sample_shape(array.shape[1:], source)
    elif channel_axis == CHANNELS_FIRST:
        array = array.swapaxes(1, 2)
    series_count, length, channel_count = array.shape
    values = np.ascontiguousarray(array).reshape(series_count * length, channel_count)
    return values, np.full(series_count, length)


def _flatten_list(arrays: list[np.ndarray], source: str, channel_axis: int | None) -> tuple[np.ndarray, np.ndarray]:
    series = []
    for index, array in enumerate(arrays):
        if array.ndim == 1:
            series.append(array[:, None])
        elif array.ndim != 2:
            raise WarpmillError(f"{source}: series {index} has shape {array.shape}, not (time,) or (time, channels)")
        elif channel_axis == CHANNELS_FIRST:
            series.append(array.T)
        else:
            series.append(array)
        if series[-1].shape[1] != series[0].shape[1]:
            raise WarpmillError(
                f"{source}: series {index} has {series[-1].shape[1]} channels and series 0 has {series[0].shape[1]}"
                f"{_suggest_channel_axis(arrays)}"
            )
    lengths = np.array(list(map(len, series)))
    # Arrays that differ in their first axis are not checked, because only the time axis may vary.
    if channel_axis is None and not np.ptp(lengths):
        _check_sample_shape(series[0].shape, source)
    return np.ascontiguousarray(np.concatenate(series)), lengths


def _suggest_channel_axis(arrays: list[np.ndarray]) -> str:
    """Return a message suffix that names the `channel_axis`, if any, along which all `arrays` have one size."""
    for channel_axis, layout in ((CHANNELS_FIRST, "(channels, time)"), (CHANNELS_LAST, "(time, channels)")):
        channel_counts = {array.shape[channel_axis] if array.ndim > 1 else 1 for array in arrays}
        if len(channel_counts) == 1:
            return f"; set channel_axis to {channel_axis} if each series is {layout}"
    return ""
