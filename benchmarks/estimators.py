"""Time whole fit-and-predict jobs of the estimators beside aeon's and tslearn's, and the search for a window."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, Self

import numpy as np

from benchmarks.inputs import generate_collection
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill import dtw_matrix

_CLUSTER_COUNT = 3
_WARM_UP_COUNT = 6
# The numbers of training and test series, and their length.
_CLASSIFIER_SIZES = [(20, 20, 32), (100, 100, 128), (500, 200, 128)]
_CLUSTERER_SIZES = [(20, 20, 32), (150, 150, 128)]


class _Estimator(Protocol):
    def fit(self, X: np.ndarray, y: np.ndarray, /) -> Self: ...

    def predict(self, X: np.ndarray, /) -> np.ndarray: ...


class _Split(NamedTuple):
    training_series: np.ndarray
    training_labels: np.ndarray
    test_series: np.ndarray


def measure_cpu_estimators(data_directory: Path | None) -> Iterator[Row]:
    """Time the estimators and their peers on one core, and yield their rows. `data_directory` is not used."""
    from aeon.classification.distance_based import KNeighborsTimeSeriesClassifier as AeonClassifier
    from aeon.clustering import TimeSeriesKMeans as AeonKMeans
    from aeon.clustering import TimeSeriesKMedoids as AeonKMedoids
    from tslearn.clustering import TimeSeriesKMeans as TslearnKMeans
    from tslearn.neighbors import KNeighborsTimeSeriesClassifier as TslearnClassifier

    from warpmill.estimators import KMeans, KMedoids, KNeighborsClassifier

    classifiers = {
        "warpmill": KNeighborsClassifier(device="cpu", workers=1),
        "aeon": AeonClassifier(distance="dtw"),
        "tslearn": TslearnClassifier(n_neighbors=1, metric="dtw"),
    }
    for sizes in _CLASSIFIER_SIZES:
        split = _generate_split(*sizes)
        results = {name: _measure_job(classifier, split) for name, classifier in classifiers.items()}
        for _, predictions in results.values():
            np.testing.assert_array_equal(predictions, results["warpmill"][1])
        yield _format_row("1-NN", sizes, {name: seconds for name, (seconds, _) in results.items()})

    k_medoids = {
        "warpmill": KMedoids(_CLUSTER_COUNT, device="cpu", workers=1),
        "aeon": AeonKMedoids(_CLUSTER_COUNT, distance="dtw", n_init=1, random_state=0),
    }
    k_means = {
        "warpmill": KMeans(_CLUSTER_COUNT, random_state=0, device="cpu", workers=1),
        "aeon": AeonKMeans(_CLUSTER_COUNT, distance="dtw", n_init=1, random_state=0),
        "tslearn": TslearnKMeans(_CLUSTER_COUNT, metric="dtw", random_state=0),
    }
    for title, clusterers, exponent in (("k-medoids", k_medoids, 1), ("k-means", k_means, 2)):
        for sizes in _CLUSTERER_SIZES:
            split = _generate_split(*sizes)
            seconds = {name: _measure_job(clusterer, split)[0] for name, clusterer in clusterers.items()}
            inertias = [_compute_inertia(split, model.cluster_centers_, exponent) for model in clusterers.values()]
            name, duration, peers = _format_row(title, sizes, seconds)
            yield name, duration, f"{peers}; inertias {', '.join(f'{inertia:.1f}' for inertia in inertias)}"
    yield _measure_window_search(1000, partial(dtw_matrix, device="cpu", workers=1))


def measure_gpu_estimators(data_directory: Path | None) -> Iterator[Row]:
    """Time the estimators on the GPU, and yield their rows. `data_directory` is not used."""
    from warpmill.estimators import KMeans, KMedoids, KNeighborsClassifier

    for title, estimator, sizes in (
        ("1-NN", KNeighborsClassifier(device="gpu"), (10_000, 10_000, 128)),
        ("k-medoids", KMedoids(_CLUSTER_COUNT, device="gpu"), (4000, 4000, 128)),
        ("k-means", KMeans(_CLUSTER_COUNT, random_state=0, device="gpu"), (1000, 1000, 128)),
    ):
        yield _format_row(title, sizes, {"warpmill": _measure_job(estimator, _generate_split(*sizes))[0]})
    yield _measure_window_search(4000, partial(dtw_matrix, device="gpu"))


def _generate_split(training_count: int, test_count: int, length: int) -> _Split:
    """Generate `training_count` labelled and `test_count` other CBF series of `length`."""
    records = generate_collection({"generate": "cbf", "count": training_count + test_count, "length": length})
    series = records.values.reshape(-1, length).astype(float)
    return _Split(series[:training_count], np.array(records.labels)[:training_count], series[training_count:])


def _measure_job(estimator: _Estimator, split: _Split) -> tuple[float, np.ndarray]:
    """Return the seconds that `estimator` takes to fit and predict `split` once compiled, and its predictions."""
    predictions = []

    def run_job(job_split: _Split) -> None:
        estimator.fit(job_split.training_series, job_split.training_labels)
        predictions.append(estimator.predict(job_split.test_series))

    is_peer = not type(estimator).__module__.startswith("warpmill")
    run_job(_Split(*(array[:_WARM_UP_COUNT] for array in split)) if is_peer else split)
    return measure_seconds(partial(run_job, split), repeat_count=1, warm_up=False), predictions[-1]


def _compute_inertia(split: _Split, centers: np.ndarray, exponent: int) -> float:
    """Sum the distance of each training series of `split` to the nearest of `centers`, raised to `exponent`."""
    distances = np.asarray(dtw_matrix(split.training_series, np.reshape(centers, (len(centers), -1))))
    return float((distances.min(axis=1) ** exponent).sum())


def _measure_window_search(record_count: int, compute_matrix: Callable[..., object]) -> Row:
    """Return the row of `window="learn"` on `record_count` CBF series, beside their matrix from `compute_matrix`."""
    records = generate_collection({"generate": "cbf", "count": record_count, "length": 128})
    seconds = measure_seconds(partial(compute_matrix, records[:1], records, window="learn"), repeat_count=1)
    matrix_seconds = measure_seconds(partial(compute_matrix, records), repeat_count=1)
    return f"window: learn, {record_count:,} x 128", f"{seconds:.3f} s", f"one full matrix: {matrix_seconds:.3f} s"


def _format_row(title: str, sizes: tuple[int, int, int], seconds_by_name: dict[str, float]) -> Row:
    """Return the row of the job `title` with `sizes`, and each peer's time as a multiple of that of warpmill."""
    seconds = seconds_by_name["warpmill"]
    peers = [
        f"{name}: {peer_seconds:.3f} s, {peer_seconds / seconds:.1f}x"
        for name, peer_seconds in seconds_by_name.items()
        if name != "warpmill"
    ]
    return "{}, {:,} + {:,} series of {}".format(title, *sizes), f"{seconds:.4f} s", "; ".join(peers)
