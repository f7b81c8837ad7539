"""Arrange encoded records in the memory layouts that the CPU and GPU drivers read.

The rank of a record is its position in descending order of length, and its index is its position in the input.
"""

from copy import copy
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.drivers.cache import ThreadSafeCache
from warpmill.drivers.rounding import divide_rounding_up, round_up_to_multiple

_OVERRUN_ROWS = 16  # A driver may read, and then ignore, this many rows past the last record.
# With at least this many lanes and this many groups of equal-length records, a transpose is faster than a scatter.
_MIN_TRANSPOSE_COUNT = 4
# A record is a length outlier if it exceeds both this multiple of the next record's length and the minimum length.
_OUTLIER_LENGTH_RATIO = 8
_MIN_OUTLIER_LENGTH = 256


class RowLayout(NamedTuple):
    """Row records in one flat array. The other fields are indexed by rank."""

    values: np.ndarray
    starts: np.ndarray  # Offsets into `values`.
    lengths: np.ndarray
    order: np.ndarray  # Input indices.


class ColumnGroups(NamedTuple):
    """Column records interleaved in groups, with one record per lane."""

    values: np.ndarray  # Shape (column, feature, lane).
    offsets: np.ndarray  # Group k has the columns `offsets[k]:offsets[k + 1]`.
    lengths: np.ndarray  # Shape (group, lane).
    order: np.ndarray  # Input indices of shape (group, lane), with -1 for an unused lane.


class Batch(ThreadSafeCache):
    """Records sorted by rank, with a cache for their layouts.

    The table of a pair has one row per element of its row record, and one column per element of its column record.
    `column_records` is the encoding for the second role, if it differs from `row_records`. Column records are padded
    at the front with `padding_value`, and a recurrence must pass its left boundary through such columns unchanged.
    """

    def __init__(self, row_records: Collection, padding_value: float, column_records: Collection | None = None) -> None:
        super().__init__()
        self._row_records = row_records
        self._column_records = row_records if column_records is None else column_records
        self._padding_value = padding_value
        self.order = np.argsort(-row_records.lengths, kind="stable").astype(np.int32)
        self.row_lengths = row_records.lengths[self.order]
        self.column_lengths = self._column_records.lengths[self.order]

    def __len__(self) -> int:
        return len(self.order)

    def split_by_length(self) -> list["Batch"]:
        """Return the length outliers and the other records as two batches, or this batch if it has no outliers.

        In a shared group, the short records would be padded to the length of an outlier.
        """
        # The cache does not store `self`, because a reference cycle would delay the release of device memory.
        return self.get_or_create("length_split", self._split_at_last_outlier) or [self]

    def compute_row_starts(self) -> np.ndarray:
        """Return the offset of each rank in the values of a row layout that is not interleaved."""
        feature_count = _add_feature_axis(self._row_records.values).shape[1]
        return self._row_records.offsets[self.order] * feature_count

    def build_row_layout(self, interleaved_count: int = 1, row_alignment: int = 1) -> RowLayout:
        """Return the records as a `RowLayout`.

        If `interleaved_count` exceeds 1, that many consecutive ranks are interleaved like a column group, are padded
        to a multiple of `row_alignment` rows, and share one start and one length.
        """
        if interleaved_count > 1:
            values, offsets, _, order = self.build_column_groups(interleaved_count, row_alignment, first_group=0)
            starts = offsets[:-1] * values[0].size
            lengths = np.diff(offsets)
        else:
            values = _add_feature_axis(self._row_records.values)
            starts = self.compute_row_starts()
            lengths = self.row_lengths
            order = self.order
        overrun_rows = np.zeros((_OVERRUN_ROWS, *values.shape[1:]), values.dtype)
        return RowLayout(np.concatenate([values, overrun_rows]).ravel(), starts, lengths.astype(np.int32), order)

    def build_column_groups(self, lane_count: int, column_alignment: int, first_group: int) -> ColumnGroups:
        """Return groups of `lane_count` consecutive ranks, each padded to a multiple of `column_alignment` columns.

        The groups before `first_group` have no columns.
        """
        group_widths = round_up_to_multiple(np.maximum(self.column_lengths[::lane_count], 1), column_alignment)
        group_widths[:first_group] = 0
        offsets = compute_offsets(group_widths)
        values = self._interleave_columns(offsets, lane_count, first_group * lane_count)
        lane_padding = (0, -len(self) % lane_count)
        lengths = np.pad(self.column_lengths.astype(np.int32), lane_padding, mode="edge")
        order = np.pad(self.order, lane_padding, constant_values=-1)
        return ColumnGroups(values, offsets, lengths.reshape(-1, lane_count), order.reshape(-1, lane_count))

    def build_column_strips(self, rank: int, lane_count: int, columns_per_lane: int) -> np.ndarray:
        """Return the record of `rank` in the shape (strip, column, feature, lane), padded to complete strips.

        Each lane of a strip has `columns_per_lane` consecutive columns of the record.
        """
        index = self.order[rank]
        offsets = self._column_records.offsets
        record = _add_feature_axis(self._column_records.values)[offsets[index] : offsets[index + 1]]
        length, feature_count = record.shape
        padded_length = round_up_to_multiple(max(length, 1), lane_count * columns_per_lane)
        padded_record = np.full((padded_length, feature_count), self._padding_value, record.dtype)
        padded_record[padded_length - length :] = record
        strips = padded_record.reshape(-1, lane_count, columns_per_lane, feature_count)
        return np.ascontiguousarray(strips.transpose(0, 2, 3, 1))

    def _split_at_last_outlier(self) -> list["Batch"]:
        """Return the batches before and after the last length outlier in the first half of the ranks, or `[]`."""
        lengths = self.row_lengths[: len(self) // 2 + 1]
        is_outlier = lengths[:-1] > np.maximum(_OUTLIER_LENGTH_RATIO * lengths[1:], _MIN_OUTLIER_LENGTH)
        if not is_outlier.any():
            return []
        split_rank = np.flatnonzero(is_outlier)[-1] + 1
        return [self._select_ranks(slice(split_rank)), self._select_ranks(slice(split_rank, None))]

    def _select_ranks(self, ranks: slice) -> "Batch":
        """Return a batch of `ranks` that shares the records and has an empty cache."""
        subset = copy(self)
        ThreadSafeCache.__init__(subset)
        subset.order = self.order[ranks]
        subset.row_lengths = self.row_lengths[ranks]
        subset.column_lengths = self.column_lengths[ranks]
        return subset

    def _interleave_columns(self, group_offsets: np.ndarray, lane_count: int, first_rank: int) -> np.ndarray:
        """Return `ColumnGroups.values` for the records from `first_rank` on. Each record ends where its group ends."""
        source = _add_feature_axis(self._column_records.values)
        values = np.full((group_offsets[-1], source.shape[1], lane_count), self._padding_value, source.dtype)
        source_windows = _view_sliding_windows(source, self.column_lengths[0])
        target_windows = _view_sliding_windows(values, self.column_lengths[0])
        source_starts = self._column_records.offsets.take(self.order)
        target_ends = group_offsets[1:].repeat(lane_count)
        target_lanes = np.tile(np.arange(lane_count), len(group_offsets) - 1)

        # Each iteration copies all the records of one length.
        run_bounds = np.flatnonzero(np.diff(self.column_lengths[first_rank:], prepend=0, append=0)) + first_rank
        for start_rank, stop_rank in pairwise(run_bounds.tolist()):
            length = int(self.column_lengths[start_rank])
            start_group = divide_rounding_up(start_rank, lane_count)
            stop_group = stop_rank // lane_count
            full_group_count = stop_group - start_group
            scattered_slices = [slice(start_rank, stop_rank)]
            if min(full_group_count, lane_count) >= _MIN_TRANSPOSE_COUNT:
                transposed_ranks = slice(start_group * lane_count, stop_group * lane_count)
                records = source_windows[source_starts[transposed_ranks].reshape(-1, lane_count), :length]
                full_groups = values[group_offsets[start_group] : group_offsets[stop_group]]
                full_groups = full_groups.reshape(full_group_count, -1, *values.shape[1:])
                full_groups[:, -length:] = records.transpose(0, 2, 3, 1)
                scattered_slices = [slice(start_rank, transposed_ranks.start), slice(transposed_ranks.stop, stop_rank)]
            for ranks in scattered_slices:
                records = source_windows[source_starts[ranks], :length]
                target_windows[target_ends[ranks] - length, :length, :, target_lanes[ranks]] = records
        return values


def _view_sliding_windows(values: np.ndarray, window_length: int) -> np.ndarray:
    """Return a view whose item i is `values[i : i + window_length]`.

    The last windows extend past the buffer, so the caller must access only the elements that exist.
    """
    shape = (len(values), window_length, *values.shape[1:])
    return as_strided(values, shape, values.strides[:1] + values.strides)


def _add_feature_axis(values: np.ndarray) -> np.ndarray:
    """Return `values` in the shape (element, feature)."""
    return values[:, None] if values.ndim == 1 else values
