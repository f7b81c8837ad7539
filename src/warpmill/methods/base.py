"""The interface between a metric and the code that computes its matrix in tiles."""

from abc import ABC, abstractmethod

import numpy as np
from pydantic import JsonValue

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.estimates import TimeEstimator
from warpmill.core.options import DeviceName, MatrixOptions
from warpmill.drivers.base import DEFAULT_TUNING, Device, DriverTuning
from warpmill.methods.pruner import Pruner


class Kernel[BatchT](ABC):
    """A metric on one device. Threads may share it and its batches, if each works within `device.open_session()`."""

    device: Device

    @abstractmethod
    def load_batch(self, records: Collection) -> BatchT:
        """Encode `records` and copy them to the device."""

    @abstractmethod
    def compute_matrix(self, query: BatchT, reference: BatchT | None = None) -> DeviceArray:
        """Return the matrix of `query` against `reference` in input order, or the symmetric matrix of `query`."""


class Metric(ABC):
    """A pairwise measure with every `auto` option resolved. It is picklable and small, so it is sent to workers."""

    options: MatrixOptions
    dtype: np.dtype
    measure: str = "distance"
    higher_is_closer: bool = False
    skips_cells: bool = False  # Whether the kernel computes only a small part of the table of a similar pair.
    has_frequent_duplicates: bool = False  # Whether equal records are common enough to be worth detecting.

    @abstractmethod
    def create_kernel(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Kernel:
        """Create a kernel on `device`: the current GPU, or `thread_count` CPU cores that concurrent calls share."""

    @abstractmethod
    def get_cell_rate(self, device: DeviceName) -> float:
        """Return the approximate throughput of one core or GPU of `device`, in `estimate_work` units per second."""

    def estimate_pruner_load_cost(self, mean_length: float) -> float | None:
        """Return the cost of `Pruner.load_batch` for a record of `mean_length`, or None if there is no pruner."""
        return None

    def create_pruner(self, device: DeviceName, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> Pruner:
        """Create a pruner with the parameters of `create_kernel`, if `estimate_pruner_load_cost` is not None."""
        raise NotImplementedError(f"{type(self).__name__} has no pruner")

    def create_time_estimator(self, work: float) -> TimeEstimator:
        """Return a function that estimates the seconds of `work` on a device."""
        return lambda device: work / self.get_cell_rate(device)

    def count_cells(self, query_lengths: np.ndarray, reference_lengths: np.ndarray | None = None) -> float:
        """Return the table cell count of `query_lengths` against `reference_lengths`, or of pairs i <= j if None."""
        return count_table_cells(query_lengths, reference_lengths)

    def estimate_work(self, query_lengths: np.ndarray, reference_lengths: np.ndarray | None = None) -> float:
        """Return the cost in cells of `query_lengths` against `reference_lengths`, which determines the tile size.

        It is called for every tile.
        """
        return self.count_cells(query_lengths, reference_lengths)

    def get_key_fields(self) -> dict[str, JsonValue]:
        """Return the tile key fields: the options that determine a value, excluding the kernel version."""
        return self.options.model_dump(mode="json", exclude=set(MatrixOptions.model_fields))


def count_table_cells(query_lengths: np.ndarray, reference_lengths: np.ndarray | None) -> float:
    """Return the sum of the products of `query_lengths` and `reference_lengths`, or of pairs i <= j if None."""
    total_length = float(query_lengths.sum())
    if reference_lengths is None:
        return (total_length * total_length + float(np.square(query_lengths, dtype=float).sum())) / 2
    return total_length * float(reference_lengths.sum())
