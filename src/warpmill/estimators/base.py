"""The parameters and the input validation that the estimators share.

The estimators are dataclasses, whose generated `__init__` has the inherited parameters that scikit-learn inspects.
"""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import cast

import numpy as np
import numpy.typing as npt
from sklearn.base import BaseEstimator
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from warpmill.api.arguments import DeviceChoice, MissingPolicy, SeriesLike, parse_device_options, select_options
from warpmill.core.collection import Collection, check_record_kind, has_declared_attribute
from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.in_memory import collect_series
from warpmill.methods.base import Metric
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.computation import compute_in_memory
from warpmill.pairwise.results import MatrixResult

_TABLE_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
_ELASTIC_SPEC = METRIC_SPECS["elastic"]


@dataclass(eq=False, repr=False, kw_only=True)
class SeriesEstimator(BaseEstimator):
    """An estimator with the options that all elastic distances share. Its metric is DTW."""

    window: int | str | None = None
    znorm: bool = False
    missing: MissingPolicy = "error"
    dtype: npt.DTypeLike = "auto"
    channel_axis: int | None = None
    device: DeviceChoice = "auto"
    workers: int | None = None

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = self.missing != "error"
        return tags

    def _collect_series(self, X: SeriesLike, *, is_fitting: bool) -> Collection:
        """Validate `X`, and return its series. A 2-D array must have the columns of the one that was fitted."""
        if is_fitting:
            for name in _TABLE_ATTRIBUTES:
                self.__dict__.pop(name, None)
        else:
            check_is_fitted(self)
        # After fitting, the series of a list may have any common length.
        if (is_fitting or not isinstance(X, list | tuple)) and _is_table(X):
            X = validate_data(self, X, reset=is_fitting, ensure_all_finite="allow-nan")
        series = collect_series(X, "X", self.channel_axis)
        check_record_kind(series, type(self).__name__, "series")
        series = replace(cast(Collection, series), source="X")
        if self.missing == "error" and np.isnan(series.values).any():  # scikit-learn's checks require "NaN" here.
            raise WarpmillError("X contains NaN inside a series; set missing to drop or interpolate")
        channel_count = series.values.shape[1]
        if is_fitting:
            self._channel_count = channel_count
        elif channel_count != self._channel_count:
            raise WarpmillError(
                f"X must have the channel count of the training series, {self._channel_count} (got {channel_count})"
            )
        return series

    def _create_metric(self, collections: list[Collection], **overrides: object) -> Metric:
        """Validate `collections`, and return the metric of the parameters, with `overrides` of its options."""
        model = _ELASTIC_SPEC.options_model
        return _ELASTIC_SPEC.create_metric(
            model.parse_values(select_options(model, vars(self) | overrides)), collections
        )

    def _compute_distances(self, collections: list[Collection], **overrides: object) -> MatrixResult:
        """Return the result of the metric with `overrides` for `collections`: a query, and optionally a reference."""
        metric = self._create_metric(collections, **overrides)
        return compute_in_memory(metric, collections, parse_device_options(vars(self)))


@dataclass(eq=False, repr=False, kw_only=True)
class ElasticEstimator(SeriesEstimator):
    """An estimator with any elastic `metric` and its parameters."""

    metric: str = "dtw"
    steepness: float | None = None
    penalty: float | None = None
    gap_value: float | None = None
    epsilon: float | None = None
    cost: float | None = None
    stiffness: float | None = None


def check_count(name: str, value: object, series_count: int | None = None) -> None:
    """Raise WarpmillError unless `value`, the parameter `name`, is a positive integer up to `series_count`."""
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < 1:
        raise WarpmillError(f"{name} must be a positive integer (got {value!r})")
    if series_count is not None and int(value) > series_count:
        raise WarpmillError(f"{name} ({value}) exceeds the number of available series (n_samples={series_count})")


def _is_table(X: object) -> bool:
    """Return whether `X` is neither 3-D nor a container of separate series, so that scikit-learn validates it."""
    if isinstance(X, Collection) or has_declared_attribute(X, "dims"):
        return False
    if isinstance(X, list | tuple):
        shapes = {np.shape(item) for item in X}
        return len(shapes) <= 1 and all(len(shape) <= 1 for shape in shapes)
    array = np.asarray(X)
    return array.ndim <= 2 and not (array.ndim == 1 and array.size and np.ndim(array[0]))
