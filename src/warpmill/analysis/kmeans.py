"""k-means with DTW barycentres. An iteration averages each cluster once, and never raises the inertia."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warpmill.analysis.consensus import PATH_CELL_COST, average_aligned_samples
from warpmill.core.collection import Collection, concatenate_collections
from warpmill.core.options import DeviceOptions
from warpmill.execution.hardware import select_hardware
from warpmill.methods.elastic.dtw import create_metric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.paths import compute_paths

_TYPICAL_ITERATION_COUNT = 20


class KMeansSolution(NamedTuple):
    """The `centers`, the index of each series' nearest centre, and the sum of the squared distances to them."""

    centers: Collection
    labels: np.ndarray
    inertia: float
    iteration_count: int


class KMeansSolver:
    """Divides `series` into `cluster_count` clusters by DTW with `options`, computing with `device_options`."""

    def __init__(
        self, series: Collection, options: DtwOptions, device_options: DeviceOptions, cluster_count: int
    ) -> None:
        metric = create_metric(options, [series])
        self._series = replace(metric.encode_series(series), labels=None)
        self._metric = create_metric(metric.options.model_copy(update={"znorm": False}), [self._series], quiet=True)
        self._cluster_count = cluster_count
        mean_length = np.array([round(self._series.lengths.mean())])
        work = self._metric.estimate_work(mean_length, self._series.lengths) * (PATH_CELL_COST + cluster_count)
        self._hardware = select_hardware(device_options, metric.create_time_estimator(_TYPICAL_ITERATION_COUNT * work))
        # The kernel is called directly, so that the series are loaded once and an iteration starts no executor.
        self._kernel = self._metric.create_kernel(self._hardware.device, self._hardware.worker_count)
        with self._kernel.device.open_session():
            self._batch = self._kernel.load_batch(self._series)

    def find_solution(self, generator: np.random.RandomState, max_iterations: int, tolerance: float) -> KMeansSolution:
        """Iterate from centres drawn with `generator`, at most `max_iterations` times.

        The iteration ends once the labels are stable and the inertia falls by at most the fraction `tolerance`.
        """
        solution = self._assign_series(self._draw_centers(generator), 0)
        for iteration in range(1, max_iterations + 1):
            previous_solution = solution
            solution = self._assign_series(self._average_clusters(solution), iteration)
            is_stable = np.array_equal(solution.labels, previous_solution.labels)
            if is_stable and previous_solution.inertia - solution.inertia <= tolerance * solution.inertia:
                break
        return solution

    def _draw_centers(self, generator: np.random.RandomState) -> Collection:
        """Draw the initial centres from the series with `generator`, by greedy k-means++."""
        series_count = len(self._series)
        trial_count = 2 + int(math.log(self._cluster_count))
        rows = [generator.randint(series_count)]
        costs = self._compute_costs(self._series.take_records(np.array(rows)))[:, 0]
        while len(rows) < self._cluster_count:
            probabilities = costs / costs.sum() if costs.any() else None
            candidate_rows = generator.choice(series_count, trial_count, p=probabilities)
            candidate_costs = np.minimum(self._compute_costs(self._series.take_records(candidate_rows)), costs[:, None])
            best_trial = candidate_costs.sum(axis=0).argmin()
            rows.append(candidate_rows[best_trial])
            costs = candidate_costs[:, best_trial]
        return self._series.take_records(np.array(rows))

    def _assign_series(self, centers: Collection, iteration: int) -> KMeansSolution:
        """Return the solution of `iteration` in which each series has the nearest of `centers`.

        A centre without members is replaced by the series that is farthest from its centre.
        """
        costs = self._compute_costs(centers)
        for _ in range(self._cluster_count):
            member_counts = np.bincount(costs.argmin(axis=1), minlength=self._cluster_count)
            nearest_costs = costs.min(axis=1)
            if member_counts.all() or not nearest_costs.any():
                break
            empty_cluster = member_counts.argmin()
            center = self._series.take_records(np.array([nearest_costs.argmax()]))
            costs[:, empty_cluster] = self._compute_costs(center)[:, 0]
            parts = [centers.slice_records(index, index + 1) for index in range(self._cluster_count)]
            parts[empty_cluster] = center
            centers = concatenate_collections(parts)
        return KMeansSolution(centers, costs.argmin(axis=1), float(costs.min(axis=1).sum()), iteration)

    def _average_clusters(self, solution: KMeansSolution) -> Collection:
        """Return the centres of `solution`, with each position replaced by the mean of the samples aligned to it."""
        series = self._series
        centers, labels, _, _ = solution
        hardware = self._hardware
        paths = compute_paths(
            concatenate_collections([series, centers]),
            len(series) + labels,
            np.arange(len(series)),
            self._metric.options,
            hardware.device,
            hardware.worker_count,
        )
        # The centres are averaged as one series, so each path is shifted to the positions of its centre.
        paths.cells[:, 0] += np.repeat(centers.offsets[labels], np.diff(paths.offsets))
        return replace(
            centers, values=average_aligned_samples(centers.values, paths, series.values, series.offsets[:-1])
        )

    def _compute_costs(self, centers: Collection) -> np.ndarray:
        """Return the squared distance of each series to each of `centers`, in float64."""
        with self._kernel.device.open_session():
            distances = self._kernel.compute_matrix(self._batch, self._kernel.load_batch(centers))
            return np.square(self._kernel.device.to_host(distances), dtype=float)
