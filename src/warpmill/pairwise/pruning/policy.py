"""Decide from the sizes alone whether pruning can pay. This module loads no kernel."""

from collections.abc import Sequence

from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.execution.options import PruningMode
from warpmill.methods.base import Metric

_MAX_LOAD_COST = 0.06  # The cost of loading all records into a pruner, as a fraction of the dense kernel's cost.
_MAX_NEIGHBOR_COUNT = 256
_MIN_REFERENCES_PER_NEIGHBOR = 8
# Below this time of the dense path on one core or GPU, a failed probe would cost more than a tenth of it.
_MIN_DENSE_SECONDS = {"cpu": 0.2, "gpu": 1.0}
_SECONDS_PER_PAIR = {"cpu": 5e-9, "gpu": 5e-11}  # The time of the dense path in addition to that of the cells.


def is_prunable(metric: Metric, collections: Sequence[Collection], mode: PruningMode) -> bool:
    """Return whether `metric` has a pruner that is worth loading `collections` into, on any hardware."""
    if mode == "never" or not metric.options.is_reduced:
        return False
    record_count = sum(map(len, collections))
    mean_length = sum(len(records.values) for records in collections) / record_count
    load_cost = metric.estimate_pruner_load_cost(mean_length)
    if load_cost is None or record_count == 1:
        return False
    if mode == "always":
        return True
    reference_count = len(collections[-1])
    pair_count = len(collections[0]) * reference_count / (2 if len(collections) == 1 else 1)
    max_neighbor_count = min(_MAX_NEIGHBOR_COUNT, reference_count / _MIN_REFERENCES_PER_NEIGHBOR)
    if (metric.options.neighbors or 0) > max_neighbor_count:
        return False
    return load_cost * record_count <= _MAX_LOAD_COST * pair_count


def is_worth_pruning(metric: Metric, work: float, pair_count: int, device: DeviceName) -> bool:
    """Return whether `pair_count` pairs with a total of `work` take long enough on `device` to load a pruner."""
    return estimate_dense_seconds(metric, work, pair_count, device) >= _MIN_DENSE_SECONDS[device]


def estimate_dense_seconds(metric: Metric, work: float, pair_count: int, device: DeviceName) -> float:
    """Estimate the time of the dense path on `device`, for `pair_count` pairs with a total of `work`."""
    return metric.create_time_estimator(work)(device) + pair_count * _SECONDS_PER_PAIR[device]
