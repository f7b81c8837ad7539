"""Trees, accuracy, predictions, consensus series and the report."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Literal, cast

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
    run_in_memory,
)
from warpmill.api.inputs import create_input
from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.graphs import Records
from warpmill.core.series_arrays import CHANNELS_LAST
from warpmill.execution.options import RunOptions
from warpmill.formats.readers.in_memory import collect_series
from warpmill.jobs.options import ConsensusJobOptions
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job
from warpmill.report.ownership import get_default_report_path
from warpmill.storage.locations import parse_location

if TYPE_CHECKING:
    import pandas
    import xarray

    from warpmill.analysis.consensus import Consensus
    from warpmill.jobs.accuracy import AccuracyTable


@check_keywords
def tree(matrix: "PathLike | xarray.Dataset | npt.ArrayLike", method: Literal["nj", "upgma"] = "nj") -> str:
    """Build a tree of the records of `matrix`, using `method`.

    Parameters
    ----------
    matrix : str, os.PathLike, xarray.Dataset or array_like
        Path or S3 URL of a matrix store, a labelled result, or a symmetric array of distances.
    method : {"nj", "upgma"}, default "nj"
        Neighbour joining, or UPGMA.

    Returns
    -------
    str
        The tree in Newick format.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> print(tree([[0, 1, 5], [1, 0, 5], [5, 5, 0]], "upgma"), end="")
    (2:2.5,(0:0.5,1:0.5):2);
    """
    return cast(str, run_in_memory("tree", {"method": method}, {"store": create_input(matrix)}))


@check_keywords
def accuracy(store: "PathLike | xarray.Dataset", k: int = 1) -> float:
    """Compute the k-nearest-neighbour classification accuracy of a matrix store.

    Parameters
    ----------
    store : str, os.PathLike or xarray.Dataset
        Path or S3 URL of a matrix store, or a labelled result, with query and reference labels.
    k : int, default 1
        Number of neighbours in the majority vote.

    Returns
    -------
    float
        Fraction of queries whose predicted label is correct, in [0, 1].

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.
    """
    table = cast("AccuracyTable", run_in_memory("accuracy", {"k": k}, {"store": create_input(store)}))
    return table.rows[0]["accuracy"]


@check_keywords
def classify(
    store: "PathLike | xarray.Dataset", k: int = 1, *, clusters: "PathLike | pandas.DataFrame | None" = None
) -> "pandas.DataFrame":
    """Predict the label of each query of `store` from its `k` nearest references, or assign it to one of `clusters`.

    Parameters
    ----------
    store : str, os.PathLike or xarray.Dataset
        Path or S3 URL of a matrix store, or a labelled result: a full matrix, neighbours, or pairs within a threshold.
    k : int, default 1
        Number of neighbours in the majority vote. A tie goes to the label with the nearest neighbour.
    clusters : pandas.DataFrame or path, optional
        A table from `cluster`, or its path. The prediction is then the cluster of the nearest medoid. The reference
        of `store` must be the clustered records, or their medoids.

    Returns
    -------
    pandas.DataFrame
        A row for each query: ``id``, ``predicted_label``, its own ``label``, and the id and value of the nearest
        reference with the predicted label, ``neighbor`` and ``value``. Missing values are NaN.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> from warpmill import dtw_matrix
    >>> result = dtw_matrix([[0, 1, 2]], [[0, 0, 2], [2, 1, 0]], reference_labels=["up", "down"], labelled=True)
    >>> classify(result).predicted_label.tolist()
    ['up']
    """
    inputs = {"store": create_input(store)}
    if clusters is not None:
        inputs["clusters"] = create_input(clusters)
    return cast("pandas.DataFrame", run_in_memory("classify", {"k": k}, inputs))


@check_keywords
def consensus(
    series: SeriesLike,
    clusters: "PathLike | pandas.DataFrame | pandas.Series | Mapping[str, object] | Iterable[object] | None" = None,
    *,
    start: "SeriesLike | list[Consensus] | None" = None,
    length: int | None = None,
    rounds: int = 30,
    tolerance: float = 0,
    mode: DtwMode | None = None,
    normalize: DtwNormalization | None = None,
    window: int | str | None = None,
    znorm: bool | None = None,
    missing: MissingPolicy | None = None,
    dtype: npt.DTypeLike = "auto",
    channel_axis: int | None = None,
    device: DeviceChoice = "auto",
    workers: int | None = None,
) -> list["Consensus"]:
    """Compute the DTW barycentre of each cluster of series.

    Parameters
    ----------
    series : Collection, array_like or list of array_like
        The series, as for `dtw_matrix`.
    clusters : pandas.DataFrame, path, mapping or list, optional
        A table from `cluster` or its path, a cluster for each id, or a cluster for each series. Without it, all
        series are one cluster.
    start : Collection, array_like, list of array_like or list of Consensus, optional
        The initial consensus: one series, one per cluster in the order of the result, or a previous result. The
        default is the medoid. If `series` have several channels, a 2-D array is one series.
    length : int, optional
        Number of samples of each consensus. The initial consensus is resampled linearly.
    rounds : int, default 30
        Maximum number of rounds.
    tolerance : float, default 0
        Stop when a round changes the cost by at most this fraction.
    mode, normalize, window, znorm, missing : optional
        As in `dtw_matrix`. If `clusters` were computed from a store, each defaults to the option of that store, and
        ``window="none"`` cancels its window.
    dtype : {"auto", "float32", "float64"}, default "auto"
        Precision. "auto" is float64.
    channel_axis, device, workers
        As in `dtw_matrix`.

    Returns
    -------
    list of Consensus
        One result per cluster, in the order of the clusters' first members.

    Raises
    ------
    WarpmillError
        If an input or an option is invalid.

    Examples
    --------
    >>> consensus([[0, 1, 2], [0, 0, 1, 4]])[0].series.tolist()
    [0.0, 1.0, 3.0]
    """
    arguments = dict(locals())
    options = {name: arguments[name] for name in ConsensusJobOptions.model_fields if arguments.get(name) is not None}
    records = collect_series(series, "series", channel_axis)
    inputs = {"series": InputSource(value=records), "clusters": create_input(clusters)}
    if start is not None:
        inputs["start"] = InputSource(value=_collect_start(start, records, channel_axis))
    result = run_job(JobRequest("consensus", options, inputs), RunOptions(parse_device_options(arguments)))
    return cast("list[Consensus]", result)


def _collect_start(start: object, series: Records, channel_axis: int | None) -> Records:
    """Collect `start`, the initial consensus of `series`. A previous result keeps its ids and has its channels last."""
    from warpmill.analysis.consensus import Consensus
    from warpmill.jobs.consensus import format_consensus_id

    results = [start] if isinstance(start, Consensus) else start
    if isinstance(results, list) and results and all(isinstance(result, Consensus) for result in results):
        ids = [format_consensus_id(result.cluster) for result in results]
        arrays = [result.series for result in results]
        return create_series_collection(arrays, ids, source="start", channel_axis=CHANNELS_LAST)
    has_channels = isinstance(series, Collection) and series.values.shape[1:] > (1,)
    if has_channels and isinstance(start, np.ndarray) and start.ndim == 2:
        start = [start]
    return collect_series(start, "start", channel_axis)


@check_keywords
def write_report(folder: PathLike, output: PathLike | None = None) -> None:
    """Write an HTML report of the results in `folder` to `output`.

    Parameters
    ----------
    folder : str or os.PathLike
        A directory of results, or a matrix store.
    output : str or os.PathLike, optional
        Path of the page. The default is ``report.html`` in the directory, or next to the store.

    Raises
    ------
    WarpmillError
        If there are no results, a store is corrupt, or the default path is a file that is not a report.
    """
    directory = parse_location(folder)
    location = get_default_report_path(directory) if output is None else parse_location(output)
    run_job(JobRequest("report", {"directory": directory}, outputs={"report": location}))
