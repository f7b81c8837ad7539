"""Subsequence search."""

import os
from typing import TYPE_CHECKING, cast

import numpy.typing as npt

from warpmill.api.arguments import (
    DeviceChoice,
    DtwNormalization,
    MissingPolicy,
    PathLike,
    SeriesLike,
    check_keywords,
    run_in_memory,
)
from warpmill.formats.readers.in_memory import collect_series
from warpmill.formats.readers.lazy_arrays import wrap_arrays
from warpmill.jobs.request import InputSource
from warpmill.storage.locations import parse_location

if TYPE_CHECKING:
    import pandas


@check_keywords
def search_subsequences(
    queries: SeriesLike,
    recordings: SeriesLike | PathLike,
    hits: int = 1,
    *,
    window: int | str | None = None,
    znorm: bool = False,
    normalize: DtwNormalization = "auto",
    missing: MissingPolicy = "error",
    dtype: npt.DTypeLike = "auto",
    channel_axis: int | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> "pandas.DataFrame":
    """Find the best non-overlapping DTW hits of each query in the recordings.

    With `window` or `znorm`, a hit has the length of its query. Otherwise it has any length.

    Parameters
    ----------
    queries : Collection, array_like or list of array_like
        One series, or several in any form that `dtw_matrix` accepts.
    recordings : Collection, array_like, list of array_like, str or os.PathLike
        The series to search, or their path. An array, a memory map, a .npy file or a Zarr array is read in tiles.
    hits : int, default 1
        Number of hits of each query, over all recordings.
    window : int or str, optional
        Radius of the Sakoe-Chiba band, in samples or as a percentage of the query's length, such as "10%".
    znorm : bool, default False
        Scale each channel of the query, and of each stretch alone, to mean 0 and standard deviation 1.
    normalize : {"auto", "none", "rms", "length"}, default "auto"
        ``sqrt(D)``, ``sqrt(D / n)`` or ``sqrt(D) / n``, for a query of n samples. "auto" is "none" with `window` or
        `znorm`, and otherwise "rms".
    channel_axis : int, optional
        -1 for series of shape (time, channels), or -2 for (channels, time). With it, a 2-D array is one series.
    missing, dtype, device, workers
        As in `dtw_matrix`.

    Returns
    -------
    pandas.DataFrame
        The columns `query`, `recording`, `rank`, `start`, `end` and `distance`, by query and then by rank, which
        starts at 1. The hit is ``recording[start:end]``.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> search_subsequences([1, 3, 2], [0, 1, 3, 3, 2, 0, 1, 4, 2], hits=2, normalize="none")
      query recording  rank  start  end  distance
    0     0         0     1      1    5       0.0
    1     0         0     2      6    9       1.0
    """
    arguments = dict(locals())
    queries = _wrap_single_series(queries, channel_axis)
    inputs = {"queries": InputSource(value=collect_series(queries, "queries", channel_axis))}
    if isinstance(recordings, str | os.PathLike):
        read_options = {} if channel_axis is None else {"channel_axis": channel_axis}
        inputs["recordings"] = InputSource(parse_location(recordings), read_options)
    else:
        recordings = _wrap_single_series(recordings, channel_axis)
        value = wrap_arrays(recordings, "recordings", channel_axis)
        inputs["recordings"] = InputSource(value=value or collect_series(recordings, "recordings", channel_axis))
    return cast("pandas.DataFrame", run_in_memory("search", arguments, inputs))


def _wrap_single_series(series: SeriesLike, channel_axis: int | None) -> SeriesLike:
    """Return `series` in a list if it is a 2-D array and `channel_axis` is set, as the file readers interpret it."""
    is_single_series = channel_axis is not None and getattr(series, "ndim", None) == 2
    return [cast(npt.ArrayLike, series)] if is_single_series else series
