"""The normalisation and the lower bound of a query in a search for stretches of its own length."""

from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.base import Device

MIN_VARIANCE = 1e-280  # A stretch with at most this variance is constant. Smaller squares would lose their precision.
_ROUNDING_SAFETY_FACTOR = 8

# Takes the first start of each group of stretches, and a limit. Returns their costs, which are exact up to the limit.
type GroupFunction = Callable[[np.ndarray, float], DeviceArray]


class BoundedQuery(NamedTuple):
    """A query of shape (time, channels), with its LB_Keogh envelope for the band `radius`.

    The first and last samples of a stretch always meet those of the query, so the envelope has no width there.
    `term_order` has the flat indices of the elements, starting with those that are likely to add most to the bound.
    """

    values: np.ndarray
    lower_envelope: np.ndarray
    upper_envelope: np.ndarray
    term_order: np.ndarray
    radius: int
    is_normalized: bool

    def widen_limit(self, limit: float) -> float:
        """Return a finite value that rounded lower bounds do not exceed for a stretch whose cost is at most `limit`."""
        float_info = np.finfo(self.values.dtype)
        epsilon = _ROUNDING_SAFETY_FACTOR * float(float_info.eps)
        # The CPU's bound normalises with running sums in float64, and the table with direct sums.
        moment_error = _ROUNDING_SAFETY_FACTOR * len(self.values) ** 2 * float(np.finfo(np.float64).eps)
        sample_error = (epsilon + moment_error) * self.values.size**0.5 if self.is_normalized else 0
        widened_limit = (limit**0.5 + sample_error) ** 2 * (1 + epsilon * self.values.size)
        return min(widened_limit + float(float_info.smallest_normal), float(float_info.max) / 2)


class StretchKernel(Protocol):
    """Computes groups of `group_size` consecutive stretches, for at most `chunk_length` starts at a time.

    `min_batch_size` groups keep the device busy, and `thread_count` threads may call it for one tile.
    """

    device: Device
    group_size: int
    chunk_length: int
    min_batch_size: int
    thread_count: int

    def bind_chunk(self, query: BoundedQuery, samples: DeviceArray, start: int, start_count: int) -> GroupFunction:
        """Return the function of `query` for `start_count` stretches of `samples`, with starts relative to `start`."""


def z_normalize_query(values: np.ndarray) -> np.ndarray:
    """Normalise `values` with the operations that the kernels apply to a stretch, so that a copy has distance 0.

    Subtracting the first sample removes any offset, and makes a constant channel exactly zero.
    """
    deviations = values.astype(np.float64) - values[0]
    means = deviations.cumsum(axis=0)[-1] / len(values)
    variances = (deviations * deviations).cumsum(axis=0)[-1] / len(values) - means * means
    scales = np.where(variances > MIN_VARIANCE, 1 / np.sqrt(np.maximum(variances, MIN_VARIANCE)), 0)
    return (deviations - means) * scales


def create_bounded_query(values: np.ndarray, radius: int, is_normalized: bool) -> BoundedQuery:
    """Return the query of `values` with its envelope for `radius`. `is_normalized` applies to the stretches."""
    lower_envelope = compute_running_extrema(np.minimum, values, radius)
    upper_envelope = compute_running_extrema(np.maximum, values, radius)
    lower_envelope[[0, -1]] = upper_envelope[[0, -1]] = values[[0, -1]]
    means = values.mean(axis=0)
    mean_distances = np.maximum(lower_envelope - means, means - upper_envelope)
    term_order = np.argsort(-mean_distances, axis=None, kind="stable").astype(np.int32)
    return BoundedQuery(values, lower_envelope, upper_envelope, term_order, radius, is_normalized)


def compute_running_extrema(operation: np.ufunc, values: np.ndarray, radius: int) -> np.ndarray:
    """Reduce the rows of `values` within `radius` of each row with `operation`, by doubling the covered width."""
    extrema = np.concatenate([values[:1].repeat(radius, axis=0), values, values[-1:].repeat(radius, axis=0)])
    width = 1
    while step := min(width, len(extrema) - len(values)):
        extrema = operation(extrema[:-step], extrema[step:])
        width += step
    return extrema
