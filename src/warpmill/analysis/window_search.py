"""Find the window with the fewest leave-one-out errors of the nearest-neighbour classifier.

The candidates are 0% to 100% in steps of 1%, and the narrowest wins a tie, as in the UCR archive. The result is that of
an exhaustive search, but two shortcuts skip most of it:

- A window is abandoned once it has as many errors as the best one. Recently misclassified series are tested first.
- A distance never increases with the window, so its value at 100% is a lower bound. A series whose nearest neighbour is
  closer than that bound for every series with the opposite outcome has the same outcome in all wider windows.
"""

import copy
import logging
from typing import NamedTuple, cast

import numpy as np

from warpmill.analysis.neighbors import Neighbors, remove_self_matches
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Labels
from warpmill.core.log_filter import suppress_computation_log
from warpmill.core.options import DeviceOptions
from warpmill.methods.base import Metric
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.precision import SeriesExtent
from warpmill.pairwise.computation import compute_in_memory

log = logging.getLogger(__name__)

_MAX_PERCENTAGE = 100
_WIDEST_WINDOW = f"{_MAX_PERCENTAGE}%"
_BOUND_NEIGHBOR_COUNT = 16  # The neighbours in the widest window from which the lower bounds are taken.
_MIN_BATCH_SIZE = 16  # Fewer queries would leave SIMD lanes idle.
_MIN_BATCH_SECONDS = 0.002  # On one core. A shorter batch would be dominated by the overhead of the call.
_ERROR_SCORE_DECAY = 0.75  # The weight of a series' previous outcomes in its priority.


class LearnedWindow(NamedTuple):
    """The selected `window`, as a percentage, and its leave-one-out `errors` among `records` series."""

    window: str
    errors: int
    records: int


def check_reference_labels(reference: Collection) -> None:
    """Raise WarpmillError unless a window can be learned from the labels of `reference`."""
    class_count = len(set(reference.labels or ()))
    if not 2 <= class_count < len(reference):
        raise WarpmillError(
            f"{reference.source}: window: learn requires labels with at least 2 classes, and more series than classes "
            f"(got {class_count:,} classes in {len(reference):,} series)"
        )


def replace_metric_options[MetricT: Metric](metric: MetricT, **values: object) -> MetricT:
    """Return a copy of the elastic `metric` with other `values` of `window`, `neighbors` or `threshold`."""
    metric = copy.copy(metric)
    metric.options = metric.options.model_copy(update=values)
    return metric


def learn_window(metric: Metric, reference: Collection, device_options: DeviceOptions) -> LearnedWindow:
    """Return the best window of the elastic `metric` for the labelled `reference`, computed with `device_options`."""
    check_reference_labels(reference)
    classifier = _LeaveOneOutClassifier(metric, reference, device_options)
    result = LearnedWindow(_WIDEST_WINDOW, len(reference) + 1, len(reference))
    with suppress_computation_log():
        for window in _list_distinct_windows(cast(SeriesMetric, metric).extent):
            error_count = classifier.count_errors(window, result.errors)
            if error_count < result.errors:
                result = LearnedWindow(window, error_count, len(reference))
    log.info("window: %s, with %d leave-one-out errors in %d series", *result)
    return result


def _list_distinct_windows(extent: SeriesExtent) -> list[str]:
    """Return the candidates in ascending order, except those with the previous radius at every length of `extent`."""
    percentages = np.arange(_MAX_PERCENTAGE + 1)
    if extent.max_length < _MAX_PERCENTAGE:
        lengths = np.arange(extent.min_length, extent.max_length + 1)
        radii = -(-percentages[:, None] * lengths // _MAX_PERCENTAGE)
        percentages = percentages[np.diff(radii, axis=0, prepend=-1).any(axis=1)]
    return [f"{percentage}%" for percentage in percentages]


class _LeaveOneOutClassifier:
    """Classifies each series of `reference` by its nearest other series, in windows of ascending width."""

    def __init__(self, metric: Metric, reference: Collection, device_options: DeviceOptions) -> None:
        self._metric = replace_metric_options(metric, threshold=None)
        self._reference = reference
        self._device_options = device_options
        self._labels = Labels.from_strings(reference.labels or ()).codes
        record_count = len(reference)
        self._error_scores = np.zeros(record_count)
        # A final series has its current outcome in all remaining windows. One without another class member is an error.
        self._is_final = np.bincount(self._labels)[self._labels] == 1
        self._is_error = self._is_final.copy()
        # A series gets its bounds once its cumulative work equals the work of computing them.
        self._cumulative_work = np.zeros(record_count)
        self._widest_work = self._estimate_query_work(_WIDEST_WINDOW)
        self._has_bounds = np.zeros(record_count, bool)
        self._widest_nearest = Neighbors(np.zeros(record_count, np.int64), np.full(record_count, -np.inf))
        self._same_class_bounds = np.full(record_count, -np.inf)
        self._other_class_bounds = np.full(record_count, -np.inf)

    def count_errors(self, window: str, error_limit: int) -> int:
        """Return the error count of `window` if it is below `error_limit`, or else any count that reaches the limit."""
        error_count = int((self._is_final & self._is_error).sum())
        pending_rows = np.flatnonzero(~self._is_final)
        pending_rows = pending_rows[np.argsort(-self._error_scores[pending_rows], kind="stable")]
        work = self._estimate_query_work(window)
        min_batch_size = int(_MIN_BATCH_SECONDS * self._metric.get_cell_rate("cpu") / work)
        batch_size = max(2 * (error_limit - error_count), min_batch_size, _MIN_BATCH_SIZE)
        while len(pending_rows) and error_count < error_limit:
            if 2 * batch_size > len(pending_rows):
                batch_size = len(pending_rows)
            rows, pending_rows = np.split(pending_rows, [batch_size])
            self._cumulative_work[rows] += work
            self._classify_series(rows, window)
            error_count += int(self._is_error[rows].sum())
            batch_size *= 2
        return error_count

    def _classify_series(self, rows: np.ndarray, window: str) -> None:
        """Update the outcomes of the series `rows` for `window`, and mark those that are final."""
        indices, values = (array[:, 0] for array in self._find_neighbors(rows, window, 1))
        is_error = self._labels[indices] != self._labels[rows]
        self._is_error[rows] = is_error
        self._error_scores[rows] = _ERROR_SCORE_DECAY * self._error_scores[rows] + is_error
        unbounded_rows = rows[~self._has_bounds[rows]]
        if (self._cumulative_work[unbounded_rows] >= self._widest_work).any():
            self._compute_bounds(unbounded_rows)
        opposite_bounds = np.where(is_error, self._same_class_bounds[rows], self._other_class_bounds[rows])
        is_widest_nearest = (indices == self._widest_nearest.indices[rows]) & (
            values == self._widest_nearest.values[rows]
        )
        self._is_final[rows] = is_widest_nearest | (values < opposite_bounds)

    def _compute_bounds(self, rows: np.ndarray) -> None:
        """Bound the distance from each series of `rows` to its own class and to the other classes, in any window."""
        indices, values = self._find_neighbors(rows, _WIDEST_WINDOW, _BOUND_NEIGHBOR_COUNT)
        is_same_class = self._labels[indices] == self._labels[rows, None]
        self._same_class_bounds[rows] = np.where(is_same_class, values, values[:, -1:]).min(axis=1)
        self._other_class_bounds[rows] = np.where(is_same_class, values[:, -1:], values).min(axis=1)
        self._widest_nearest.indices[rows] = indices[:, 0]
        self._widest_nearest.values[rows] = values[:, 0]
        self._has_bounds[rows] = True

    def _find_neighbors(self, rows: np.ndarray, window: str, max_count: int) -> Neighbors:
        """Return up to `max_count` nearest other series of each series of `rows` in `window`."""
        reference = self._reference
        neighbor_count = min(max_count, len(reference) - 1)
        if 2 * len(rows) >= len(reference):  # The symmetric matrix has fewer pairs.
            metric = replace_metric_options(self._metric, window=window, neighbors=neighbor_count)
            return Neighbors(*(array[rows] for array in compute_in_memory(metric, [reference], self._device_options)))
        metric = replace_metric_options(self._metric, window=window, neighbors=neighbor_count + 1)
        result = compute_in_memory(metric, [reference.take_records(rows), reference], self._device_options)
        return remove_self_matches(Neighbors(*result), rows)

    def _estimate_query_work(self, window: str) -> float:
        """Estimate the work of comparing an average series with all series in `window`."""
        lengths = self._reference.lengths
        return replace_metric_options(self._metric, window=window).estimate_work(lengths, lengths) / len(lengths)
