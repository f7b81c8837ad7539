"""Find the pairs of series whose lower bound is within their limit, block by block.

A block has records of similar length, because the bands of two blocks are widened by their difference in length.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations_with_replacement, pairwise, product
from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.core.collection import Collection
from warpmill.drivers.cache import ThreadSafeCache
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple
from warpmill.methods.elastic.band import compute_band_limits
from warpmill.methods.elastic.metric import SeriesMetric
from warpmill.methods.elastic.pruning.base import (
    GROUP_SIZE,
    RECORD_ALIGNMENT,
    BoundFeatures,
    DeviceSeries,
    PairKernel,
    PrunerTuning,
    SeriesFilter,
)
from warpmill.methods.elastic.pruning.bounds import (
    SEED_SAMPLE_COUNT,
    BoundLayout,
    FeatureEncoder,
    LengthRange,
    plan_layout,
)
from warpmill.methods.pruner import Candidates, Limits, PairList, Pruner

_MIN_BLOCK_LENGTH_RATIO = 0.95  # The shortest record of a block, relative to the longest.
_MAX_CACHED_LAYOUTS = 2
_SEED_COUNT_FACTOR = 4
_REFERENCES_PER_SEED = 320  # More references justify computing more seeds, up to the slice count.
_QUANTILE_COUNT = 16  # The lengths that represent a batch in the estimate of the dense kernel's time.
# If the filter retains more than `_MIN_SAMPLED_FRACTION` of the pairs, the dense kernel may be faster. The first batch
# then has only `_SAMPLE_FRACTION` of them.
_MIN_SAMPLED_FRACTION = 0.4
_SAMPLE_FRACTION = 0.125
_MAX_BATCH_CELLS = 1e13  # Bounds the time until a cancellation takes effect on a GPU.


class SeriesBlock(ThreadSafeCache):
    """The records `order` of `series`, whose lengths are `lengths` in descending order, with a cache of features."""

    def __init__(self, series: DeviceSeries, order: DeviceArray, lengths: np.ndarray) -> None:
        super().__init__()
        self.series = series.select_records(order)
        self.order = order
        self.length_range = LengthRange(int(lengths[-1]), int(lengths[0]))


class SeriesBatch(NamedTuple):
    """`series` in input order, and the same records in descending order of length, in one block and in `blocks`."""

    series: DeviceSeries
    all_records: SeriesBlock
    blocks: list[SeriesBlock]
    length_quantiles: np.ndarray


class SeriesPruner(Pruner[SeriesBatch]):
    """The pruner of `metric`, with the `series_filter` and the `pair_kernel` of one device."""

    def __init__(
        self, metric: SeriesMetric, series_filter: SeriesFilter, pair_kernel: PairKernel, tuning: PrunerTuning
    ) -> None:
        self.device = pair_kernel.device
        self._metric = metric
        self._tuning = tuning
        self._filter = series_filter
        self._pair_kernel = pair_kernel
        self._encoder = FeatureEncoder(metric, self.device.xp)
        self.device.synchronize()

    def load_batch(self, records: Collection) -> SeriesBatch:
        encoded_records = self._metric.encode_series(records)
        series = self._pair_kernel.load_series(encoded_records)
        host_order = np.argsort(-encoded_records.lengths, kind="stable").astype(np.int32)
        lengths = encoded_records.lengths[host_order]
        order = self.device.xp.asarray(host_order)
        blocks = [SeriesBlock(series, order[ranks], lengths[ranks]) for ranks in self._plan_blocks(lengths)]
        quantile_ranks = (2 * np.arange(_QUANTILE_COUNT) + 1) * len(lengths) // (2 * _QUANTILE_COUNT)
        return SeriesBatch(series, SeriesBlock(series, order, lengths), blocks, lengths[quantile_ranks])

    def find_seeds(self, query: SeriesBatch, reference: SeriesBatch, seed_count: int) -> Iterator[Candidates]:
        """Compute the references with the nearest seed features, and yield a few times `seed_count` of the closest.

        The others would set no limit, and the pruning stage takes longer to sort a seed than to compute it.
        """
        xp = self.device.xp
        query_order = query.all_records.order
        reference_order = reference.all_records.order
        reference_count = len(reference_order)
        limits = Limits(xp.full(len(query_order), np.inf), xp.full(reference_count, np.inf))
        query_features = self._get_seed_features(query.all_records)
        reference_features = self._get_seed_features(reference.all_records)
        yielded_count = _SEED_COUNT_FACTOR * seed_count
        computed_count = max(yielded_count, reference_count // _REFERENCES_PER_SEED)
        slice_count = round_up_to_multiple(yielded_count, self._tuning.slice_alignment)
        dense_cells = self._estimate_dense_cells(query, reference)
        group_count = divide_rounding_up(self._count_batch_pairs(dense_cells), slice_count * GROUP_SIZE)
        for first_group in range(0, divide_rounding_up(len(query_order), GROUP_SIZE), group_count):
            query_indices = query_order[first_group * GROUP_SIZE :][: group_count * GROUP_SIZE]
            nearest_ranks, distances = self._filter.find_nearest(
                query_features[first_group:], reference_features, len(query_indices), reference_count, slice_count
            )
            ranks = nearest_ranks.take(_select_minima(distances, computed_count, xp)[:, :reference_count])
            pairs = PairList(
                xp.broadcast_to(query_indices[:, None], ranks.shape).ravel(), reference_order[ranks].ravel()
            )
            values, cells = self._pair_kernel.compute_pairs(query.series, reference.series, pairs, limits)
            cells += self._estimate_filter_cells(len(query_indices) * reference_count * query_features.shape[1])
            indices = _select_minima(values.reshape(ranks.shape), yielded_count, xp).ravel()
            pairs = PairList(pairs.query_indices[indices], pairs.reference_indices[indices])
            yield Candidates(pairs, cells / dense_cells, values[indices])

    def find_candidates(
        self, query: SeriesBatch, reference: SeriesBatch | None, limits: Limits
    ) -> Iterator[Candidates]:
        if reference is not None:
            for blocks in product(query.blocks, reference.blocks):
                yield from self._search_blocks(query, reference, blocks, limits, is_triangle=False)
            return
        xp = self.device.xp
        min_length, max_length = query.all_records.length_range
        for blocks in combinations_with_replacement(query.blocks, 2):
            for candidates in self._search_blocks(query, query, blocks, limits, is_triangle=blocks[0] is blocks[1]):
                pairs = candidates.pairs
                if min_length < max_length:  # The order by length differs from the input order.
                    pairs = PairList(xp.minimum(*pairs), xp.maximum(*pairs))
                yield candidates._replace(pairs=pairs)

    def compute_pairs(self, query: SeriesBatch, reference: SeriesBatch, pairs: PairList, limits: Limits) -> DeviceArray:
        if not len(pairs.query_indices):
            return self.device.xp.empty(0, self._metric.dtype)
        return self._pair_kernel.compute_pairs(query.series, reference.series, pairs, limits)[0]

    def _plan_blocks(self, lengths: np.ndarray) -> Iterator[slice]:
        """Yield the ranks of each block, for the descending `lengths`."""
        tuning = self._tuning
        start = 0
        while start < len(lengths):
            similar_count = int((lengths[start:] >= _MIN_BLOCK_LENGTH_RATIO * lengths[start]).sum())
            value_limit = tuning.max_block_values // (int(lengths[start]) * self._metric.channel_count)
            stop = start + max(min(similar_count, value_limit, tuning.max_block_records), tuning.min_block_records)
            yield slice(start, stop)
            start = stop

    def _search_blocks(
        self,
        query: SeriesBatch,
        reference: SeriesBatch,
        blocks: tuple[SeriesBlock, SeriesBlock],
        limits: Limits,
        *,
        is_triangle: bool,
    ) -> Iterator[Candidates]:
        """Yield the candidates within `limits` of `blocks`, which are of `query` and of `reference`.

        The time of a pair depends on its values, so the first batch is computed here and predicts the others' cost.
        """
        query_block, reference_block = blocks
        mask, pair_counts, feature_count = self._filter_blocks(query_block, reference_block, limits, is_triangle)
        compared_count = len(query_block.order) * len(reference_block.order) / (2 if is_triangle else 1)
        dense_cells = self._estimate_dense_cells(query, reference)
        offsets = compute_offsets(pair_counts)
        batch_indices = offsets[:-1] // self._count_batch_pairs(dense_cells)
        if offsets[-1] > _MIN_SAMPLED_FRACTION * compared_count:
            batch_indices += offsets[:-1] >= _SAMPLE_FRACTION * offsets[-1]

        pair_cost = 0.0
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(batch_indices)) + 1, len(pair_counts)]):
            batch_offsets = offsets[start : stop + 1] - offsets[start]
            pair_count = int(batch_offsets[-1])
            query_order = query_block.order[start:]
            pairs = self._filter.list_pairs(mask[start:stop], batch_offsets, query_order, reference_block.order)
            values = None
            if start == 0 and pair_count:
                values, cells = self._pair_kernel.compute_pairs(query.series, reference.series, pairs, limits)
                pair_cost = cells / pair_count / dense_cells
            filter_cells = self._estimate_filter_cells(compared_count * feature_count) if start == 0 else 0
            yield Candidates(pairs, filter_cells / dense_cells + pair_count * pair_cost, values)

    def _filter_blocks(
        self, query: SeriesBlock, reference: SeriesBlock, limits: Limits, is_triangle: bool
    ) -> tuple[DeviceArray, np.ndarray, int]:
        """Return the mask and the pair counts of `query` and `reference` within `limits`, and the feature count."""
        radius = self._metric.options.radius
        layout = plan_layout(query.length_range, reference.length_range, radius)
        query_features = self._get_bound_features(query, layout)
        reference_layout = plan_layout(reference.length_range, query.length_range, radius)
        reference_features = self._get_bound_features(reference, reference_layout)
        thresholds = Limits(
            self._encoder.compute_thresholds(limits.query[query.order], layout),
            self._encoder.compute_thresholds(limits.reference[reference.order], layout),
        )
        result = self._filter.filter_pairs(query_features, reference_features, thresholds, is_triangle=is_triangle)
        return *result, query_features.values.shape[1]

    def _get_bound_features(self, block: SeriesBlock, layout: BoundLayout) -> BoundFeatures:
        """Return the cached features of `block` in `layout`."""
        if not self._metric.has_dtw_bound:
            return self._encoder.create_zero_features(len(block.order))
        encode_series = partial(self._encoder.compute_bound_features, layout=layout)
        sample_count = layout.segment_count * layout.segment_length + 2 * layout.corner_length
        compute_features = partial(self._compute_features, block.series, encode_series, sample_count)
        values = block.get_or_create(layout, compute_features, _MAX_CACHED_LAYOUTS)
        channel_count = self._metric.channel_count
        corner_count = 2 * len(layout.list_corner_stops()) * channel_count
        return BoundFeatures(values, len(block.order), corner_count, layout.segment_count * channel_count)

    def _get_seed_features(self, block: SeriesBlock) -> DeviceArray:
        """Return the cached seed features of `block`."""
        encode_series = self._encoder.compute_seed_features
        compute_features = partial(self._compute_features, block.series, encode_series, SEED_SAMPLE_COUNT)
        return block.get_or_create("seeds", compute_features)

    def _compute_features(
        self, series: DeviceSeries, encode_series: Callable[[DeviceSeries], DeviceArray], sample_count: int
    ) -> DeviceArray:
        """Apply `encode_series`, which reads `sample_count` samples of each of `series`, in tasks of bounded memory."""
        value_count = max(sample_count, 1) * self._metric.channel_count
        task_size = round_up_to_multiple(max(self._tuning.max_task_values // value_count, 1), RECORD_ALIGNMENT)
        tasks = [
            partial(encode_series, series.select_records(slice(start, start + task_size)))
            for start in range(0, len(series.lengths), task_size)
        ]
        features = self.device.xp.concatenate(self._filter.run_tasks(tasks))
        self.device.synchronize()  # Other threads read the cached result.
        return features

    def _count_batch_pairs(self, pair_cells: float) -> int:
        """Return the size of a batch of pairs that have `pair_cells` on average."""
        return min(self._tuning.max_batch_pairs, math.ceil(_MAX_BATCH_CELLS / pair_cells))

    def _estimate_dense_cells(self, query: SeriesBatch, reference: SeriesBatch) -> float:
        """Return the dense kernel's time for an average pair of `query` and `reference`, in cells."""
        lengths = (query.length_quantiles[:, None], reference.length_quantiles)
        min_diagonals, max_diagonals = compute_band_limits(*lengths, self._metric.options.radius)
        band_widths = max_diagonals - min_diagonals + 1 + self._pair_kernel.dense_overhead_cells
        return float((np.minimum(*lengths) * np.minimum(band_widths, np.maximum(*lengths))).mean())

    def _estimate_filter_cells(self, feature_count: float) -> float:
        """Return the time to compare `feature_count` features, in cells of the metric's dtype and channel count."""
        return feature_count * self._filter.feature_cells / self._metric.cell_cost


def _select_minima(values: DeviceArray, min_count: int, xp: ModuleType) -> DeviceArray:
    """Return the flat indices of the minima of at least `min_count` interleaved parts of each row of `values`.

    Part k contains column k. A row of fewer than `min_count` columns has one part for each.
    """
    row_count, column_count = values.shape
    part_count = next(
        count for count in range(min(min_count, column_count), column_count + 1) if column_count % count == 0
    )
    columns = values.reshape(row_count, -1, part_count).argmin(axis=1) * part_count + xp.arange(part_count)
    return columns + xp.arange(0, values.size, column_count)[:, None]
