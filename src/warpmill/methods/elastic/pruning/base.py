"""The interfaces between the pruner and the kernels of a device."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.drivers.base import Device
from warpmill.methods.pruner import Limits, PairList

GROUP_SIZE = 32  # The records whose features are interleaved. It must match `kernels/series_filter.cuh`.
RECORD_ALIGNMENT = 128  # Features and thresholds are padded to a multiple of this record count.


class DeviceSeries(NamedTuple):
    """Series on a device. Record k is `values[ends[k] - lengths[k] : ends[k]]`."""

    values: DeviceArray  # Shape (sample, feature).
    ends: DeviceArray  # int64.
    lengths: DeviceArray  # int32.

    def select_records(self, indices: DeviceArray | slice) -> "DeviceSeries":
        """Return the records at `indices`, which share `values`."""
        return DeviceSeries(self.values, self.ends[indices], self.lengths[indices])


class BoundFeatures(NamedTuple):
    """The float32 features of `record_count` records, in `values` of shape (group, feature, GROUP_SIZE).

    A record has a centre and a radius for each corner, then a mean, a centre and a radius for each segment, then a
    weight. Let `e(d, r)` be `max(|d| - r, 0) ** 2`, or 0 if d is NaN. The bound of the records a and b is

        min(a.weight, b.weight) * (sum of e(a.centre - b.centre, a.radius + b.radius) over the corners
            + max(sum of e(a.mean - b.centre, b.radius) over the segments, the same sum with a and b exchanged))
    """

    values: DeviceArray
    record_count: int
    corner_count: int
    segment_count: int


class PrunerTuning(NamedTuple):
    """The sizes in which the pruner divides its work. They affect speed and memory use, never a value."""

    min_block_records: int  # A block of this size is not split to separate different lengths.
    max_block_records: int
    max_block_values: int
    max_task_values: int  # Bounds the temporary arrays from which features are computed.
    max_batch_pairs: int
    slice_alignment: int  # The `slice_count` of `SeriesFilter.find_nearest` is a multiple of this.


class SeriesFilter(ABC):
    """The kernels that compare the features of all pairs of two blocks. Records are identified by their position."""

    feature_cells: float  # The time of one feature of one pair, in cells of the dense kernel for float32.

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Call `tasks`, in parallel if the device requires threads, and return their results in order."""
        return [task() for task in tasks]

    @abstractmethod
    def find_nearest(
        self, query: DeviceArray, reference: DeviceArray, query_count: int, reference_count: int, slice_count: int
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the Euclidean nearest reference and its squared distance, in the shape (query_count, slice_count).

        Slice s has the references s, s + slice_count and so on, and an infinite distance if it is empty. `query` and
        `reference` have the shape of `BoundFeatures.values`, and are padded with NaN after `reference_count` records.
        """

    @abstractmethod
    def filter_pairs(
        self, query: BoundFeatures, reference: BoundFeatures, thresholds: Limits, *, is_triangle: bool
    ) -> tuple[DeviceArray, np.ndarray]:
        """Return a mask of the pairs whose bound is within either of their `thresholds`, and its count for each query.

        The mask has a row for each query. If `is_triangle`, it has only pairs whose query precedes their reference.
        """

    @abstractmethod
    def list_pairs(
        self, mask: DeviceArray, offsets: np.ndarray, query_order: DeviceArray, reference_order: DeviceArray
    ) -> PairList:
        """Return the pairs of `mask`, mapped through `query_order` and `reference_order`.

        `offsets` has the prefix sums of the pair counts of the rows.
        """


class PairKernel(ABC):
    """An elastic distance over a list of pairs, on `device`."""

    device: Device
    dense_overhead_cells: float  # The cells per row that the dense kernel's time for a band exceeds its width by.

    @abstractmethod
    def load_series(self, series: Collection) -> DeviceSeries:
        """Copy the encoded `series` to the device."""

    @abstractmethod
    def compute_pairs(
        self, query: DeviceSeries, reference: DeviceSeries, pairs: PairList, limits: Limits
    ) -> tuple[DeviceArray, float]:
        """Return the values of the non-empty `pairs`, and the time that they took, in cells of the dense kernel.

        The values are those that `Pruner.compute_pairs` specifies for `limits`.
        """
