"""Compute the edit distances of lists of pairs, and of blocks of records."""

import math
from collections.abc import Iterator
from functools import partial
from itertools import combinations_with_replacement, pairwise
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.methods.nw.edit_pruning.base import MAX_TRANSITION_CUTOFF, SearchKernels
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.similar.kernel import SimilarityKernel
from warpmill.methods.pruner import PairList

# Narrow blocks end at these columns. They lower an infinite limit before a wide block is compared with it.
_NARROW_BLOCK_STOPS = (16, 256)
_WIDE_BLOCK_RATIO = 4  # With few rows, a block has this multiple of the columns, to amortise the cost of a call.
# A slower kernel is preceded by diagonal transition, whose squared cutoff takes this fraction of the former's time.
_TRIAL_COST = 0.1


class DistanceBlock(NamedTuple):
    """The matrix `distances` of the records at the int32 indices `rows` and `columns`."""

    rows: DeviceArray
    columns: DeviceArray
    distances: DeviceArray


class DistanceKernel:
    """Uses `search_kernels` for lists of pairs, and `metric_kernel` for large cutoffs and for blocks."""

    def __init__(self, search_kernels: SearchKernels, metric_kernel: SimilarityKernel) -> None:
        self.search_kernels = search_kernels
        self.metric_kernel = metric_kernel

    def compute_pairs(self, source: EditBatch, target: EditBatch, pairs: PairList, radius: int) -> DeviceArray:
        """Return the distances of `pairs` of `source` and `target`, or for those beyond `radius` any greater value."""
        xp = source.device.xp
        kernels = self.search_kernels
        rows, columns = pairs
        if not len(rows):
            return xp.empty(0, np.int32)
        times = kernels.times
        lanes_per_pair = kernels.count_band_lanes(rows) / len(rows)
        band_time = times.estimate_band(target, radius, source.mean_length) * lanes_per_pair
        fallback_time = min(band_time, times.estimate_dense_pair(source, target) + times.fixed_overhead)
        if times.estimate_transitions(source, target, radius) <= fallback_time:
            return kernels.compute_transitions(source, target, rows, columns, radius)

        cutoff = min(math.isqrt(int(_TRIAL_COST * fallback_time / times.diagonal_step)), MAX_TRANSITION_CUTOFF, radius)
        distances = kernels.compute_transitions(source, target, rows, columns, cutoff)
        indices = xp.flatnonzero(distances > cutoff)
        if not len(indices):
            return distances
        pairs = PairList(rows[indices], columns[indices])
        if band_time == fallback_time:
            distances[indices] = kernels.compute_bands(source, target, *pairs, radius)
        else:
            distances[indices] = self.metric_kernel.compute_pairs(source.sequences, target.sequences, pairs)
        return distances

    def compute_blocks(
        self,
        source: EditBatch,
        target: EditBatch,
        rows: np.ndarray,
        columns: np.ndarray,
        *,
        adds_triangle: bool,
        starts_narrow: bool,
    ) -> Iterator[DistanceBlock]:
        """Yield the distances of the ascending `rows` of `source` from the ascending `columns` of `target`.

        If `adds_triangle`, also yield blocks that include the distance of each row from each preceding row.
        If `starts_narrow`, the first blocks have few columns.
        """
        side_length = self.search_kernels.sizes.dense_side
        first_stops = _NARROW_BLOCK_STOPS if starts_narrow else ()
        row_blocks = list(self._load_blocks(source, rows, side_length, first_stops if adds_triangle else ()))
        is_wide = len(rows) * _WIDE_BLOCK_RATIO <= side_length
        column_count = side_length * (_WIDE_BLOCK_RATIO if is_wide else 1)
        for block_columns, column_batch in self._load_blocks(target, columns, column_count, first_stops):
            for block_rows, row_batch in row_blocks:
                matrix = self.metric_kernel.compute_matrix(row_batch, column_batch)
                yield DistanceBlock(block_rows, block_columns, matrix)
        if not adds_triangle:
            return
        for (block_columns, column_batch), (block_rows, row_batch) in combinations_with_replacement(row_blocks, 2):
            matrix = self.metric_kernel.compute_matrix(row_batch, None if row_batch is column_batch else column_batch)
            yield DistanceBlock(block_rows, block_columns, matrix)

    def _load_blocks(
        self, batch: EditBatch, indices: np.ndarray, block_size: int, first_stops: tuple[int, ...]
    ) -> Iterator[tuple[DeviceArray, EncodedSequences]]:
        """Yield each block of `indices` in int32, with its records of `batch`. Blocks of all records are cached.

        Blocks end at the multiples of `block_size`, and at `first_stops`.
        """
        bounds = {
            min(bound, len(indices)) for bound in (*range(0, len(indices) + block_size, block_size), *first_stops)
        }
        for start, stop in pairwise(sorted(bounds)):
            load_block = partial(self._load_records, batch.records, indices[start:stop])
            sequences = batch.get_or_create((start, stop), load_block) if len(indices) == len(batch) else load_block()
            yield batch.device.xp.asarray(indices[start:stop], np.int32), sequences

    def _load_records(self, records: Collection, indices: np.ndarray) -> EncodedSequences:
        return self.metric_kernel.load_batch(records.take_records(indices))
