"""Open-ended DTW of short series against a few very long ones, with each long series split among GPU threads."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.drivers.batch import Batch
from warpmill.methods.base import Kernel
from warpmill.methods.elastic.kernel import ElasticKernel, create_batch
from warpmill.methods.subsequences.gpu import GpuBlockKernel

if TYPE_CHECKING:
    from warpmill.methods.elastic.metric import SeriesMetric

_BLOCK_LENGTH = 512
_MIN_LENGTH_RATIO = 1024  # A split needs this many independent runs to be faster than the long-pair driver.
_MAX_SPLIT_PAIR_COUNT = 256  # With more pairs, the drivers use the whole GPU.


class SplitBatch(NamedTuple):
    series: Collection
    batch: Batch


class OpenSplitKernel(Kernel[SplitBatch]):
    """The kernel of `metric` in open mode. It uses `dense_kernel` unless the pairs are few and very unequal."""

    def __init__(self, dense_kernel: ElasticKernel, metric: "SeriesMetric") -> None:
        self.device = dense_kernel.device
        self._dense_kernel = dense_kernel
        self._metric = metric
        self._block_kernel = GpuBlockKernel(metric.dtype, metric.channel_count)

    def load_batch(self, records: Collection) -> SplitBatch:
        series = self._metric.encode_series(records)
        return SplitBatch(series, create_batch(series))

    def compute_matrix(self, query: SplitBatch, reference: SplitBatch | None = None) -> DeviceArray:
        if reference and len(query.series) * len(reference.series) <= _MAX_SPLIT_PAIR_COUNT:
            if reference.series.lengths.min() >= _MIN_LENGTH_RATIO * query.series.lengths.max():
                return self.device.xp.asarray(self._compute_split_matrix(query.series, reference.series))
            if query.series.lengths.min() >= _MIN_LENGTH_RATIO * reference.series.lengths.max():
                return self.device.xp.asarray(self._compute_split_matrix(reference.series, query.series).T.copy())
        return self._dense_kernel.compute_matrix(query.batch, reference.batch if reference else None)

    def _compute_split_matrix(self, short_series: Collection, long_series: Collection) -> np.ndarray:
        """Return the distance of each of `short_series` to each of `long_series`."""
        matrix = np.empty((len(short_series), len(long_series)), self._metric.dtype)
        for column, length in enumerate(long_series.lengths.tolist()):
            values = long_series.slice_records(column, column + 1).values
            samples = np.pad(values.T, ((0, 0), (0, -length % _BLOCK_LENGTH)), constant_values=np.inf)
            table = self._block_kernel.compute_blocks(short_series, np.ascontiguousarray(samples), _BLOCK_LENGTH)
            for row, cost in enumerate(table.minima.min(axis=1)):
                matrix[row, column] = self._metric.finalize_distance(
                    cost, np.array([short_series.lengths[row], length])
                )
        return matrix
