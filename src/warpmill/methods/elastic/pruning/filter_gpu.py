"""Launch the kernels of `kernels/series_filter.cuh`."""

import cupy
import numpy as np

from warpmill.drivers.gpu.runtime import THREADS_PER_BLOCK, WARP_SIZE, load_kernel, synchronize_stream
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.elastic.pruning.base import GROUP_SIZE, RECORD_ALIGNMENT, BoundFeatures, SeriesFilter
from warpmill.methods.elastic.pruning.shapes import FILTER_SOURCE
from warpmill.methods.pruner import Limits, PairList


class GpuSeriesFilter(SeriesFilter):
    """The filter of the current GPU. A thread block compares a group of queries with `RECORD_ALIGNMENT` references."""

    feature_cells = 0.7

    def find_nearest(
        self, query: cupy.ndarray, reference: cupy.ndarray, query_count: int, reference_count: int, slice_count: int
    ) -> tuple[cupy.ndarray, cupy.ndarray]:
        nearest = cupy.empty((query_count, slice_count), np.int32)
        distances = cupy.empty(nearest.shape, np.float32)
        grid = (divide_rounding_up(query_count, GROUP_SIZE), slice_count // RECORD_ALIGNMENT)
        counts = map(np.int32, (query_count, reference_count, query.shape[1]))
        _launch_kernel("find_nearest", grid, query, reference, *counts, nearest, distances)
        return nearest, distances

    def filter_pairs(
        self, query: BoundFeatures, reference: BoundFeatures, thresholds: Limits, *, is_triangle: bool
    ) -> tuple[cupy.ndarray, np.ndarray]:
        mask = cupy.zeros((query.record_count, len(reference.values)), np.uint32)
        pair_counts = cupy.zeros(query.record_count, np.int32)
        grid = (divide_rounding_up(query.record_count, GROUP_SIZE), len(thresholds.reference) // RECORD_ALIGNMENT)
        counts = (query.record_count, reference.record_count, query.corner_count, query.segment_count, is_triangle)
        arrays = (query.values, reference.values, *thresholds)
        _launch_kernel("filter_pairs", grid, *arrays, *map(np.int32, counts), mask, pair_counts)
        synchronize_stream()
        return mask, pair_counts.get()

    def list_pairs(
        self, mask: cupy.ndarray, offsets: np.ndarray, query_order: cupy.ndarray, reference_order: cupy.ndarray
    ) -> PairList:
        pairs = PairList(*cupy.empty((2, offsets[-1]), np.int32))
        grid = (divide_rounding_up(len(mask) * WARP_SIZE, THREADS_PER_BLOCK),)
        shape = map(np.int32, mask.shape)
        _launch_kernel("list_pairs", grid, mask, *shape, cupy.asarray(offsets), query_order, reference_order, *pairs)
        return pairs


def _launch_kernel(kernel_name: str, grid: tuple[int, ...], *arguments: object) -> None:
    """Launch `kernel_name` with `grid` and `arguments` on the current stream."""
    load_kernel(FILTER_SOURCE, kernel_name)(grid, (THREADS_PER_BLOCK,), arguments)
