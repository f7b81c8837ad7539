"""Read NumPy's `.npy` files by memory mapping, which never unpickles objects."""

from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.core.series_arrays import CHANNELS_LAST, normalize_channel_axis


def read_file(path: Path, options: ReadOptions) -> Collection:
    """Read the series of the array at `path`."""
    with wrap_read_errors(path, "it as a complete .npy file of numbers"):
        array = open_memmap(path, mode="r")
    return collect_array(array, options, str(path))


def collect_array(array: np.ndarray, options: ReadOptions, source: str) -> Collection:
    """Collect the series of a stored `array`, with the layout of `options.channel_axis` and `options.series_in`.

    With `channel_axis`, a 2-D array is one series, so that a directory of such files is equivalent to a list of arrays.
    """
    channel_axis = normalize_channel_axis(options.channel_axis, source)
    if channel_axis is not None and array.ndim == 2:
        return create_series_collection(array[None], source=source, channel_axis=channel_axis)
    if channel_axis is not None and array.ndim == 3:
        array = np.moveaxis(array, channel_axis, CHANNELS_LAST)
        channel_axis = CHANNELS_LAST
    if options.series_in == "columns" and array.ndim > 1:
        array = array.swapaxes(0, 1)
    return create_series_collection(array, source=source, channel_axis=channel_axis)
