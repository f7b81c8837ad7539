"""Compare the features of one query with a group of references in SIMD lanes.

`kernels/series_filter.cuh` is the GPU counterpart.
"""

from collections.abc import Callable, Sequence
from functools import partial
from math import inf

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.scalars import compile_kernel, count_trailing_zeros
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.elastic.pruning.base import GROUP_SIZE, BoundFeatures, SeriesFilter
from warpmill.methods.pruner import Limits, PairList

_MIN_TASK_FEATURES = 1 << 24  # The features that a task compares, which take about a millisecond.


class CpuSeriesFilter(SeriesFilter):
    """The filter of `device`. All concurrent calls together use at most `thread_count` threads."""

    feature_cells = 0.9

    def __init__(self, device: Device, thread_count: int) -> None:
        self._device = device
        self._thread_count = thread_count

    def run_tasks[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        def run_task(task: Callable[[], T]) -> T:
            self._device.raise_if_cancelled()
            return task()

        return run_in_pool(self._thread_count, [partial(run_task, task) for task in tasks])

    def find_nearest(
        self, query: np.ndarray, reference: np.ndarray, query_count: int, reference_count: int, slice_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        nearest = np.tile(np.arange(slice_count, dtype=np.int32), (query_count, 1))
        minima = np.full(nearest.shape, inf, np.float32)
        counts = (divide_rounding_up(reference_count, GROUP_SIZE), query.shape[1], slice_count // GROUP_SIZE)
        self._split_queries(
            partial(_find_nearest, (query, reference, *counts, minima, nearest)), query_count, reference
        )
        return nearest, minima

    def filter_pairs(
        self, query: BoundFeatures, reference: BoundFeatures, thresholds: Limits, *, is_triangle: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        mask = np.zeros((query.record_count, divide_rounding_up(reference.record_count, GROUP_SIZE)), np.uint32)
        counts = (reference.record_count, query.corner_count, query.segment_count)
        arguments = (query.values, reference.values, *thresholds, *counts, is_triangle, mask)
        self._split_queries(partial(_filter_pairs, arguments), query.record_count, reference.values)
        return mask, np.bitwise_count(mask).sum(axis=1, dtype=np.int64)

    def list_pairs(
        self, mask: np.ndarray, offsets: np.ndarray, query_order: np.ndarray, reference_order: np.ndarray
    ) -> PairList:
        reference_indices = np.empty(offsets[-1], np.int32)
        _list_references(mask, reference_order, reference_indices)
        return PairList(query_order[: len(mask)].repeat(np.diff(offsets)), reference_indices)

    def _split_queries(
        self, compare_queries: Callable[[int, int], None], query_count: int, reference: np.ndarray
    ) -> None:
        """Call `compare_queries(start, stop)` for ranges of `query_count` queries, against the features `reference`."""
        task_size = divide_rounding_up(_MIN_TASK_FEATURES, reference.size * GROUP_SIZE) * GROUP_SIZE
        starts = range(0, query_count, task_size)
        self.run_tasks([partial(compare_queries, start, min(start + task_size, query_count)) for start in starts])


def _locate_query(features: Pointer, feature_count: Value, query: Value) -> Pointer:
    """Return the scalar features of the record `query`, which has `feature_count` in the interleaved `features`."""
    group_start = query / GROUP_SIZE * feature_count * GROUP_SIZE
    return (features + (group_start + (query & (GROUP_SIZE - 1)))).view_as_vectors(0, GROUP_SIZE)


def _add_excess(total: Value, difference: Value, radius: Value) -> Value:
    """Return `total` plus the square of the excess of `abs(difference)` over `radius`, which is 0 for NaN."""
    excess = (difference.call_intrinsic("fabs") - radius).maximum(0)
    return excess.call_intrinsic("fma", excess, total)


def _compute_bounds(query: Pointer, references: Pointer, corner_count: Value, segment_count: Value) -> Value:
    """Return the bounds of the features `query` and `references`, of `corner_count` and `segment_count` terms."""

    def add_corner(corner: Value, total: Value) -> list[Value]:
        query_center, query_radius = (query + 2 * corner).load_items(2)
        centers, radii = (references + 2 * corner).load_items(2)
        return [_add_excess(total, query_center - centers, radii + query_radius)]

    def add_segment(segment: Value, row_total: Value, column_total: Value) -> list[Value]:
        query_mean, query_center, query_radius = (query + (2 * corner_count + 3 * segment)).load_items(3)
        means, centers, radii = (references + (2 * corner_count + 3 * segment)).load_items(3)
        return [
            _add_excess(row_total, query_mean - centers, radii),
            _add_excess(column_total, query_center - means, query_radius),
        ]

    zeros = corner_count.create_constant(0, "float32").broadcast_to_lanes(GROUP_SIZE)
    (corner_total,) = emit_loop(0, corner_count, [zeros], add_corner)
    row_total, column_total = emit_loop(0, segment_count, [corner_total, corner_total], add_segment)
    weight_index = 2 * corner_count + 3 * segment_count
    return row_total.maximum(column_total) * references[weight_index].minimum(query[weight_index])


@trace_intrinsic
def _emit_filter(_: int, arguments: tuple, start: Value, stop: Value) -> None:
    """Compute the rows `start:stop` of the mask, for the `arguments` of `CpuSeriesFilter.filter_pairs`."""
    query_features, reference_features, query_thresholds, reference_thresholds, *counts, is_triangle, mask = arguments
    reference_count, corner_count, segment_count = counts
    feature_count = 2 * corner_count + 3 * segment_count + 1
    group_count = (reference_count + (GROUP_SIZE - 1)) / GROUP_SIZE

    def compare_group(group: Value) -> None:
        references = reference_features.view_as_vectors(GROUP_SIZE) + group * feature_count
        first_rank = (group * GROUP_SIZE).astype("int32")
        ranks = first_rank + first_rank.create_lane_indices(GROUP_SIZE)
        existing_bits = (ranks < reference_count).pack_mask_bits()

        def compare_query(query: Value) -> None:
            features = _locate_query(query_features, feature_count, query)
            bounds = _compute_bounds(features, references, corner_count, segment_count)
            thresholds = reference_thresholds.view_as_vectors(GROUP_SIZE)[group].maximum(query_thresholds[query])
            is_candidate = (bounds <= thresholds) & (ranks > is_triangle.select_values(query, -1))
            mask[query * group_count + group] = is_candidate.pack_mask_bits() & existing_bits

        emit_loop(start, is_triangle.select_values(stop.minimum((group + 1) * GROUP_SIZE), stop), [], compare_query)

    emit_loop(0, group_count, [], compare_group)


@trace_intrinsic
def _emit_nearest_search(_: int, arguments: tuple, start: Value, stop: Value) -> None:
    """Update the rows `start:stop` of the result, for the `arguments` of `CpuSeriesFilter.find_nearest`."""
    query_features, reference_features, group_count, feature_count, slice_group_count, minima, nearest = arguments
    minima = minima.view_as_vectors(GROUP_SIZE)
    nearest = nearest.view_as_vectors(GROUP_SIZE)

    def compare_group(group: Value) -> None:
        references = reference_features.view_as_vectors(GROUP_SIZE) + group * feature_count
        first_rank = (group * GROUP_SIZE).astype("int32")
        ranks = first_rank + first_rank.create_lane_indices(GROUP_SIZE)
        slice_group = group - group / slice_group_count * slice_group_count

        def compare_query(query: Value) -> None:
            features = _locate_query(query_features, feature_count, query)

            def add_feature(feature: Value, total: Value) -> list[Value]:
                difference = features[feature] - references[feature]
                return [difference.call_intrinsic("fma", difference, total)]

            zeros = query.create_constant(0, "float32").broadcast_to_lanes(GROUP_SIZE)
            (distances,) = emit_loop(0, feature_count, [zeros], add_feature)
            index = query * slice_group_count + slice_group
            nearest[index] = (distances < minima[index]).select_values(ranks, nearest[index])
            minima[index] = distances.minimum(minima[index])

        emit_loop(start, stop, [], compare_query)

    emit_loop(0, group_count, [], compare_group)


_KEY = register_specialization(GROUP_SIZE)


@compile_with_key(_KEY)
def _filter_pairs(arguments: tuple, start: int, stop: int) -> None:
    _emit_filter(_KEY, (arguments, start, stop))


@compile_with_key(_KEY)
def _find_nearest(arguments: tuple, start: int, stop: int) -> None:
    _emit_nearest_search(_KEY, (arguments, start, stop))


@compile_kernel
def _list_references(mask: np.ndarray, reference_order: np.ndarray, reference_indices: np.ndarray) -> None:
    """Store the entry of `reference_order` for each set bit of `mask` in `reference_indices`, row by row."""
    pair_count = 0
    for query in range(mask.shape[0]):
        for group in range(mask.shape[1]):
            word = np.int64(mask[query, group])
            while word:
                reference_indices[pair_count] = reference_order[group * GROUP_SIZE + count_trailing_zeros(word)]
                pair_count += 1
                word &= word - 1
