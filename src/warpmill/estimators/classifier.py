"""The k-nearest-neighbour classifier."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal, Self, cast

import numpy as np
import numpy.typing as npt
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from warpmill.analysis.window_search import learn_window
from warpmill.api.arguments import SeriesLike, parse_device_options
from warpmill.core.errors import WarpmillError
from warpmill.estimators.base import ElasticEstimator, check_count
from warpmill.pairwise.results import NeighborArrays


@dataclass(eq=False, repr=False)
class KNeighborsClassifier(ClassifierMixin, ElasticEstimator):
    """Classify time series by the vote of their nearest training series under an elastic distance.

    Parameters
    ----------
    n_neighbors : int, default 1
        Number of neighbours in the vote. A tie goes to the class with the nearest neighbour.
    weights : {"uniform", "distance"}, default "uniform"
        "distance" weights each vote by the inverse of its distance. Neighbours at distance 0 then vote alone.
    window : int or str, optional
        As in `pairwise_distances`. "learn" selects it in `fit`, by leave-one-out with one neighbour.
    metric, steepness, penalty, gap_value, epsilon, cost, stiffness
        As in `pairwise_distances`.
    znorm, missing, dtype, channel_axis, device, workers
        As in `pairwise_distances`.

    Attributes
    ----------
    classes_ : numpy.ndarray
        The sorted class labels.
    window_ : int, str or None
        The specified or learned window.

    Examples
    --------
    >>> classifier = KNeighborsClassifier(metric="msm").fit([[0, 1, 2], [2, 1, 0]], ["up", "down"])
    >>> classifier.predict([[0, 0, 1, 3]]).tolist()
    ['up']
    """

    n_neighbors: int = 1
    _: KW_ONLY
    weights: Literal["uniform", "distance"] = "uniform"

    def fit(self, X: SeriesLike, y: npt.ArrayLike) -> Self:
        """Store the training series `X` and their labels `y`, and resolve `window`."""
        check_count("n_neighbors", self.n_neighbors)
        if self.weights not in ("uniform", "distance"):
            raise WarpmillError(f"weights must be uniform or distance (got {self.weights!r})")
        device_options = parse_device_options(vars(self))
        series = self._collect_series(X, is_fitting=True)
        labels = column_or_1d(y, warn=True)
        check_classification_targets(labels)
        if len(labels) != len(series):
            raise WarpmillError(f"y must have one label per series (got {len(labels):,} for {len(series):,} series)")
        classes, class_indices = np.unique(labels, return_inverse=True)
        window = self.window
        metric = self._create_metric([series], window="100%" if window == "learn" else window)
        if window == "learn":
            window = learn_window(metric, replace(series, labels=list(map(str, class_indices))), device_options).window
        self._series = series
        self._class_indices = class_indices
        self.classes_ = classes
        self.window_ = window
        return self

    def kneighbors(
        self, X: SeriesLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[np.ndarray, np.ndarray] | np.ndarray:
        """Return the distances, if `return_distance`, and the indices of the `n_neighbors` nearest to each of `X`.

        Without `X`, return the neighbours of each training series among the others.
        """
        indices, distances = self._find_neighbors(X, self.n_neighbors if n_neighbors is None else n_neighbors)
        return (distances, indices) if return_distance else indices

    def predict_proba(self, X: SeriesLike) -> np.ndarray:
        """Return the fraction of the vote that each class gets for each series of `X`, in the order of `classes_`."""
        _, votes = self._count_votes(X)
        return votes / votes.sum(axis=1, keepdims=True)

    def predict(self, X: SeriesLike) -> np.ndarray:
        """Return the predicted label of each series of `X`."""
        neighbor_classes, votes = self._count_votes(X)
        columns = np.take_along_axis(votes, neighbor_classes, axis=1).argmax(axis=1)
        return self.classes_[neighbor_classes[np.arange(len(columns)), columns]]

    def _find_neighbors(self, X: SeriesLike | None, neighbor_count: int) -> NeighborArrays:
        check_is_fitted(self)
        collections = [self._series] if X is None else [self._collect_series(X, is_fitting=False), self._series]
        check_count("n_neighbors", neighbor_count, len(self._series) - (X is None))
        return cast(NeighborArrays, self._compute_distances(collections, window=self.window_, neighbors=neighbor_count))

    def _count_votes(self, X: SeriesLike) -> tuple[np.ndarray, np.ndarray]:
        """Return the class index of each neighbour of each series of `X`, and the total weight of each class."""
        indices, distances = self._find_neighbors(X, self.n_neighbors)
        weights = np.ones(distances.shape)
        if self.weights == "distance":  # The weights are relative to the nearest neighbour's, so none is infinite.
            np.divide(distances[:, :1], distances, out=weights, where=distances > 0)
        neighbor_classes = self._class_indices[indices]
        votes = np.zeros((len(indices), len(self.classes_)))
        np.add.at(votes, (np.arange(len(indices))[:, None], neighbor_classes), weights)
        return neighbor_classes, votes
