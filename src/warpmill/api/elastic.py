"""Elastic distances between time series."""

from collections.abc import Iterable
from dataclasses import replace
from typing import cast

import numpy as np
import numpy.typing as npt

from warpmill.api.arguments import (
    DeviceChoice,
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
from warpmill.methods.elastic.options import ElasticOptions, MetricName


@check_keywords
def pairwise_distances(
    query: SeriesLike,
    reference: SeriesLike | None = None,
    metric: MetricName = "dtw",
    *,
    steepness: float | None = None,
    penalty: float | None = None,
    gap_value: float | None = None,
    epsilon: float | None = None,
    cost: float | None = None,
    stiffness: float | None = None,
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
    """Compute an elastic distance of every pair of series.

    Parameters
    ----------
    query : Collection, array_like or list of array_like
        The series, as for `dtw_matrix`.
    reference : Collection, array_like or list of array_like, optional
        A second collection. Without it, `query` is compared with itself.
    metric : {"dtw", "ddtw", "wdtw", "adtw", "erp", "lcss", "msm", "twe"}, default "dtw"
        The distance. The first four take the square root of their sum of squares.
    steepness : float, default 0.05
        For "wdtw", the slope of the logistic weight.
    penalty : float, default 1
        For "adtw", the cost of a warping move. For "twe", the cost of a deletion.
    gap_value : float, default 0
        For "erp", the value that a gap is compared with.
    epsilon : float, default 1
        For "lcss", the largest distance of two matching samples.
    cost : float, default 1
        For "msm", the cost of a split or a merge.
    stiffness : float, default 0.001
        For "twe", the cost of a time difference of one sample.
    window, znorm, missing, dtype, channel_axis, neighbors, threshold
        As in `dtw_matrix`.
    query_labels, reference_labels, labelled, output, device, workers
        As in `dtw_matrix`.

    Returns
    -------
    numpy.ndarray or NeighborArrays or PairArrays or xarray.Dataset
        As in `dtw_matrix`.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid, or if a parameter does not belong to `metric`.

    Examples
    --------
    >>> pairwise_distances([[0, 1, 2], [0, 0, 1, 2], [3, 1, 2]], metric="msm", cost=0.5)
    array([[0. , 0.5, 3. ],
           [0.5, 0. , 3.5],
           [3. , 3.5, 0. ]], dtype=float32)
    """
    arguments = dict(locals())
    inputs = {"query": collect_series(query, "query", channel_axis)}
    if reference is not None:
        inputs["reference"] = collect_series(reference, "reference", channel_axis)
    return compute_matrix("elastic", arguments, inputs)


@check_keywords
def elastic_path(
    a: npt.ArrayLike,
    b: npt.ArrayLike,
    metric: MetricName = "dtw",
    *,
    steepness: float | None = None,
    penalty: float | None = None,
    gap_value: float | None = None,
    epsilon: float | None = None,
    cost: float | None = None,
    stiffness: float | None = None,
    window: int | str | None = None,
    znorm: bool = False,
    missing: MissingPolicy = "error",
    dtype: npt.DTypeLike = "auto",
    channel_axis: int | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> tuple[float, np.ndarray]:
    """Compute an elastic distance and the optimal path of two series.

    Parameters
    ----------
    a, b : array_like
        Series of shape (time,) or (time, channels). For "msm", they must have one channel.
    metric, steepness, penalty, gap_value, epsilon, cost, stiffness
        As in `pairwise_distances`.
    window, znorm, missing, dtype, channel_axis, device, workers
        As in `dtw_matrix`.

    Returns
    -------
    distance : float
        The distance.
    path : numpy.ndarray of shape (path_length, 2)
        The aligned indices (i, j) of `a` and `b`. For "erp", -1 marks a gap. For "lcss", only the matches are listed.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid, or if a parameter does not belong to `metric`.

    Examples
    --------
    >>> distance, path = elastic_path([5, 1, 7], [5, 7], metric="erp")
    >>> distance, path.tolist()
    (1.0, [[0, 0], [1, -1], [2, 1]])
    """
    arguments = dict(locals())
    from warpmill.methods.elastic.distances import create_metric
    from warpmill.methods.elastic.paths import compute_elastic_path

    options = ElasticOptions.parse_values(select_options(ElasticOptions, arguments))
    pair = replace(cast(Collection, collect_series([a, b], "elastic_path", channel_axis)), ids=["a", "b"])
    resolved_metric = create_metric(options, [pair])
    estimate_seconds = resolved_metric.create_time_estimator(resolved_metric.estimate_path_work(pair.lengths))
    hardware = select_hardware(parse_device_options(arguments), estimate_seconds)
    return compute_elastic_path(resolved_metric, pair, hardware.device, hardware.worker_count)
