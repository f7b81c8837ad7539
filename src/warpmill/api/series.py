"""Dynamic time warping."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import numpy.typing as npt

from warpmill.api.arguments import (
    DeviceChoice,
    DtwMode,
    DtwNormalization,
    MissingPolicy,
    PathLike,
    SeriesLike,
    check_keywords,
    parse_device_options,
    select_options,
)
from warpmill.api.matrices import MatrixOrDataset, compute_matrix
from warpmill.core.collection import Collection
from warpmill.execution.hardware import select_hardware
from warpmill.formats.readers.in_memory import collect_series
from warpmill.methods.elastic.options import DtwOptions


@check_keywords
def dtw_matrix(
    query: SeriesLike,
    reference: SeriesLike | None = None,
    *,
    mode: DtwMode = "global",
    normalize: DtwNormalization = "auto",
    window: int | str | None = None,
    znorm: bool = False,
    missing: MissingPolicy = "error",
    dtype: npt.DTypeLike = "auto",
    channel_axis: int | None = None,
    neighbors: int | None = None,
    threshold: float | None = None,
    query_labels: Iterable[object] | None = None,
    reference_labels: Iterable[object] | None = None,
    labelled: bool = False,
    output: PathLike | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> MatrixOrDataset:
    """Compute the dynamic time warping distance of every pair of series.

    Parameters
    ----------
    query : Collection, array_like or list of array_like
        The result of `read`, a 2-D array or DataFrame with one series per row, a 3-D array, or a list of 1-D or 2-D
        arrays of any lengths.
    reference : Collection, array_like or list of array_like, optional
        A second collection. Without it, `query` is compared with itself.
    mode : {"global", "open_start", "open_end", "open"}, default "global"
        The ends of the longer series that the path may skip.
    normalize : {"auto", "none", "rms", "length"}, default "auto"
        ``sqrt(D)``, ``sqrt(D / n)`` or ``sqrt(D) / n``. "auto" is "rms" in open modes, and otherwise "none".
    window : int or str, optional
        Radius of the Sakoe-Chiba band, in samples or as a percentage of the longer length, such as "10%".
    znorm : bool, default False
        Scale each series and channel to mean 0 and standard deviation 1.
    missing : {"error", "drop", "interpolate"}, default "error"
        Treatment of NaN inside a series.
    dtype : {"auto", "float32", "float64"}, default "auto"
        Precision. "auto" is float32 where that is safe.
    channel_axis : int, optional
        -1 for series of shape (time, channels), or -2 for (channels, time). Without it, the channels are last, and
        more channels than samples is an error.
    neighbors : int, optional
        Return only this number of nearest references for each query.
    threshold : float, optional
        Return only the pairs with at most this distance.
    query_labels, reference_labels : array_like, optional
        A class label for each record, in place of the labels of a Collection.
    labelled : bool, default False
        Return a dataset with the ids and labels as coordinates, which `accuracy`, `cluster` and `tree` accept.
    output : str or os.PathLike, optional
        Write a matrix store to this ".zarr" path or S3 URL, and return it as `open` does. An interrupted call resumes.
    device : {"auto", "cpu", "gpu"}, default "auto"
        Device type. "auto" uses a GPU unless the job is too small to gain from one.
    workers : int, optional
        Maximum number of CPU cores or GPUs.

    Returns
    -------
    numpy.ndarray or NeighborArrays or PairArrays or xarray.Dataset
        An array of shape (query_count, reference_count). With `neighbors`, the named tuple ``(index, value)``, and
        with a threshold, ``(query, reference, value)``. With `labelled` or `output`, a dataset like that of `open`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> dtw_matrix([[0, 1, 2], [0, 0, 1, 2], [3, 1, 2]])
    array([[0.       , 0.       , 3.       ],
           [0.       , 0.       , 3.1622777],
           [3.       , 3.1622777, 0.       ]], dtype=float32)
    """
    arguments = dict(locals())
    inputs = {"query": collect_series(query, "query", channel_axis)}
    if reference is not None:
        inputs["reference"] = collect_series(reference, "reference", channel_axis)
    return compute_matrix("dtw", arguments, inputs)


@check_keywords
def dtw_path(
    a: npt.ArrayLike,
    b: npt.ArrayLike,
    *,
    mode: DtwMode = "global",
    normalize: DtwNormalization = "auto",
    window: int | str | None = None,
    znorm: bool = False,
    missing: MissingPolicy = "error",
    dtype: npt.DTypeLike = "auto",
    channel_axis: int | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> tuple[float, np.ndarray]:
    """Compute the dynamic time warping distance and the warping path of two series.

    Parameters
    ----------
    a, b : array_like
        Series of shape (time,) or (time, channels).
    mode, normalize, window, znorm, missing, dtype, channel_axis, device, workers
        As in `dtw_matrix`.

    Returns
    -------
    distance : float
        The distance.
    path : numpy.ndarray of shape (path_length, 2)
        The aligned indices (i, j) of `a` and `b`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> distance, path = dtw_path([0, 1, 2], [0, 0, 1, 2])
    >>> distance, path.tolist()
    (0.0, [[0, 0], [0, 1], [1, 2], [2, 3]])
    """
    arguments = dict(locals())
    from warpmill.methods.elastic.dtw import create_path_metric
    from warpmill.methods.elastic.paths import compute_pair_path

    options = DtwOptions.parse_values(select_options(DtwOptions, arguments))
    pair = replace(cast(Collection, collect_series([a, b], "dtw_path", channel_axis)), ids=["a", "b"])
    metric = create_path_metric(options, pair)
    estimate_seconds = metric.create_time_estimator(metric.estimate_path_work(pair.lengths))
    hardware = select_hardware(parse_device_options(arguments), estimate_seconds)
    return compute_pair_path(metric, pair, hardware.device, hardware.worker_count)
