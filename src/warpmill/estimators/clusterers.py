"""k-medoids with any elastic distance, and k-means with DTW barycentres."""

from abc import ABC, abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Real
from typing import Self, cast

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin
from sklearn.utils import check_random_state

from warpmill.analysis.kmeans import KMeansSolver
from warpmill.api.arguments import SeriesLike, parse_device_options, select_options
from warpmill.api.clustering import cluster
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.series_arrays import CHANNELS_FIRST, normalize_channel_axis
from warpmill.estimators.base import ElasticEstimator, SeriesEstimator, check_count
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.preprocessing import encode_series


class _SeriesClusterer(ClassNamePrefixFeaturesOutMixin, ClusterMixin, TransformerMixin, SeriesEstimator, ABC):
    """An estimator that assigns each series to the nearest of its centres."""

    _inertia_exponent: int

    @abstractmethod
    def _compute_center_distances(self, series: Collection) -> np.ndarray:
        """Return the distance of each of `series` to each centre."""

    def predict(self, X: SeriesLike) -> np.ndarray:
        """Return the index of the nearest centre for each series of `X`."""
        return self._compute_center_distances(self._collect_series(X, is_fitting=False)).argmin(axis=1)

    def transform(self, X: SeriesLike) -> np.ndarray:
        """Return the distance of each series of `X` to each centre."""
        return self._compute_center_distances(self._collect_series(X, is_fitting=False))

    def score(self, X: SeriesLike, y: object = None) -> float:
        """Return the negated inertia of `X`. `y` is ignored."""
        distances = self._compute_center_distances(self._collect_series(X, is_fitting=False))
        return -float((distances.min(axis=1).astype(float) ** self._inertia_exponent).sum())

    def _set_centers(self, centers: Collection) -> None:
        """Store `centers`, and publish them as `cluster_centers_` with the channel axis of the input."""
        arrays = [array.copy() for array in centers]
        if normalize_channel_axis(self.channel_axis, "X") == CHANNELS_FIRST:
            arrays = [np.atleast_2d(array.T) for array in arrays]
        self._centers = centers
        self._n_features_out = len(centers)
        self.cluster_centers_ = arrays if np.ptp(centers.lengths) else np.stack(arrays)


@dataclass(eq=False, repr=False)
class KMedoids(_SeriesClusterer, ElasticEstimator):
    """Cluster time series around medoids by FasterPAM, with the deterministic result of `warpmill.cluster`.

    Parameters
    ----------
    n_clusters : int, default 8
        Number of clusters.
    metric, steepness, penalty, gap_value, epsilon, cost, stiffness
        As in `pairwise_distances`.
    window, znorm, missing, dtype, channel_axis, device, workers
        As in `pairwise_distances`.

    Attributes
    ----------
    labels_ : numpy.ndarray
        The cluster index of each training series, from 0.
    medoid_indices_ : numpy.ndarray
        The index of each cluster's medoid among the training series.
    cluster_centers_ : numpy.ndarray or list of numpy.ndarray
        The medoids. They are a list if their lengths differ.
    inertia_ : float
        The sum of the distances of the training series to their medoids.

    Examples
    --------
    >>> KMedoids(2).fit_predict([[0, 1, 2], [5, 5, 0], [0, 0, 1, 2]]).tolist()
    [0, 1, 0]
    """

    n_clusters: int = 8
    _inertia_exponent = 1

    def fit(self, X: SeriesLike, y: object = None) -> Self:
        """Cluster the series `X`. `y` is ignored."""
        series = self._collect_series(X, is_fitting=True)
        check_count("n_clusters", self.n_clusters, len(series))
        matrix = cast(np.ndarray, self._compute_distances([series]))
        table = cluster(matrix, clusters=self.n_clusters, method="kmedoids")
        self.labels_ = table["cluster"].to_numpy() - 1
        medoid_indices = np.flatnonzero(table["is_medoid"])
        self.medoid_indices_ = medoid_indices[self.labels_[medoid_indices].argsort()]
        self.inertia_ = float(matrix[self.medoid_indices_[self.labels_], np.arange(len(series))].sum(dtype=float))
        self._set_centers(series.take_records(self.medoid_indices_))
        return self

    def _compute_center_distances(self, series: Collection) -> np.ndarray:
        return cast(np.ndarray, self._compute_distances([series, self._centers]))


@dataclass(eq=False, repr=False)
class KMeans(_SeriesClusterer):
    """Cluster time series around DTW barycentres (Petitjean et al. 2011), initialised by greedy k-means++.

    Parameters
    ----------
    n_clusters : int, default 8
        Number of clusters.
    n_init : int, default 1
        Number of initialisations. The result with the lowest inertia is kept.
    max_iter : int, default 300
        Maximum number of iterations, each of which averages once and then reassigns the series.
    tol : float, default 1e-4
        Stop once no series changes its cluster, and the inertia falls by at most this fraction.
    random_state : int or numpy.random.RandomState, optional
        Seed of the initialisation.
    window, znorm, missing, dtype, channel_axis, device, workers
        As in `dtw_matrix`.

    Attributes
    ----------
    labels_ : numpy.ndarray
        The cluster index of each training series, from 0.
    cluster_centers_ : numpy.ndarray or list of numpy.ndarray
        The barycentres, after any `znorm`. Each has the length of its initial series; unequal lengths give a list.
    inertia_ : float
        The sum of the squared distances of the training series to their centres.
    n_iter_ : int
        Number of iterations.

    Examples
    --------
    >>> KMeans(1).fit([[0, 1, 2], [0, 1, 4]]).cluster_centers_.tolist()
    [[0.0, 1.0, 3.0]]
    """

    n_clusters: int = 8
    _: KW_ONLY
    n_init: int = 1
    max_iter: int = 300
    tol: float = 1e-4
    random_state: int | np.random.RandomState | None = None
    _inertia_exponent = 2

    def fit(self, X: SeriesLike, y: object = None) -> Self:
        """Cluster the series `X`. `y` is ignored."""
        series = self._collect_series(X, is_fitting=True)
        check_count("n_clusters", self.n_clusters, len(series))
        check_count("n_init", self.n_init)
        check_count("max_iter", self.max_iter)
        if not (isinstance(self.tol, Real) and self.tol >= 0):
            raise WarpmillError(f"tol must be a non-negative number (got {self.tol!r})")
        options = DtwOptions.parse_values(select_options(DtwOptions, vars(self)))
        solver = KMeansSolver(series, options, parse_device_options(vars(self)), self.n_clusters)
        generator = check_random_state(self.random_state)
        solutions = (solver.find_solution(generator, self.max_iter, self.tol) for _ in range(self.n_init))
        centers, self.labels_, self.inertia_, self.n_iter_ = min(solutions, key=lambda solution: solution.inertia)
        self._set_centers(centers)
        return self

    def _compute_center_distances(self, series: Collection) -> np.ndarray:
        # The series are preprocessed here, because the metric would also normalise the centres.
        series = encode_series(series, np.dtype(np.float64), missing=self.missing, znorm=self.znorm)
        dtype = self._centers.values.dtype
        return cast(np.ndarray, self._compute_distances([series, self._centers], znorm=False, dtype=dtype))
