"""Compute the matrix of an elastic distance with the drivers of one device."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.drivers.base import Drivers
from warpmill.drivers.batch import Batch
from warpmill.methods.base import Kernel


class ElasticKernel(Kernel[Batch]):
    """A recurrence over series whose columns are padded with the largest float.

    `encode_series` preprocesses a collection. If `is_oriented`, the recurrence distinguishes rows from columns,
    and the longer series must be the columns. A pair of equal lengths then takes the minimum of both orientations.
    """

    def __init__(
        self, drivers: Drivers, encode_series: Callable[[Collection], Collection], *, is_oriented: bool
    ) -> None:
        self.device = drivers.device
        self._drivers = drivers
        self._encode_series = encode_series
        self._is_oriented = is_oriented

    def load_batch(self, records: Collection) -> Batch:
        return create_batch(self._encode_series(records))

    def compute_matrix(self, query: Batch, reference: Batch | None = None) -> DeviceArray:
        columns = query if reference is None else reference
        if not self._is_oriented:
            return self._drivers.compute_symmetric_matrix(query, columns, mirror=reference is None)
        forward_matrix = self._drivers.compute_oriented_matrix(query, columns, np.inf)
        backward_matrix = (
            forward_matrix if reference is None else self._drivers.compute_oriented_matrix(reference, query, np.inf)
        )
        xp = self.device.xp
        # The output array keeps the result in C order, although one operand is transposed.
        return xp.minimum(forward_matrix, backward_matrix.T, out=xp.empty_like(forward_matrix))


class ChannelSumKernel(Kernel[list[Batch]]):
    """The sum of a symmetric recurrence over `channel_count` channels, each of which has its own table.

    `encode_series` must return the features of each channel consecutively.
    """

    def __init__(self, drivers: Drivers, encode_series: Callable[[Collection], Collection], channel_count: int) -> None:
        self.device = drivers.device
        self._drivers = drivers
        self._encode_series = encode_series
        self._channel_count = channel_count

    def load_batch(self, records: Collection) -> list[Batch]:
        series = self._encode_series(records)
        channels = np.hsplit(series.values, self._channel_count)
        return [create_batch(replace(series, values=np.ascontiguousarray(features))) for features in channels]

    def compute_matrix(self, query: list[Batch], reference: list[Batch] | None = None) -> DeviceArray:
        matrices = (
            self._drivers.compute_symmetric_matrix(rows, columns, mirror=reference is None)
            for rows, columns in zip(query, reference or query, strict=True)
        )
        total = next(matrices)
        for matrix in matrices:
            total += matrix
        return total


def create_batch(encoded_series: Collection) -> Batch:
    return Batch(encoded_series, padding_value=float(np.finfo(encoded_series.values.dtype).max))
