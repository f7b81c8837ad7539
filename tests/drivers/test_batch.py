"""The layouts of a batch contain every record at the documented position."""

import numpy as np
import pytest

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.drivers.batch import Batch

PADDING_VALUE = -1
RAGGED_LENGTHS = [3, 0, 7, 1, 7, 2, 5, 0, 4, 9, 1]
# The run of equal lengths starts and ends inside a group of four lanes, and is long enough to be transposed.
REPEATED_LENGTHS = [2, 8, *[5] * 23, 6, 1]


def create_records(lengths, feature_count=None):
    """Return records of `lengths` with distinct positive values, and no feature axis if `feature_count` is None."""
    offsets = compute_offsets(lengths)
    values = np.arange(1, 1 + offsets[-1] * (feature_count or 1), dtype=np.int32)
    if feature_count is not None:
        values = values.reshape(-1, feature_count)
    return Collection(values, offsets, [str(index) for index in range(len(lengths))])


def pad_record(records, index, padded_length):
    """Return the record `index` in the shape (element, feature), padded at the front to `padded_length`."""
    values = records.values.reshape(len(records.values), -1)
    record = values[records.offsets[index] : records.offsets[index + 1]]
    return np.pad(record, ((padded_length - len(record), 0), (0, 0)), constant_values=PADDING_VALUE)


def test_ranks_are_a_stable_sort_by_descending_length():
    batch = Batch(create_records([2, 5, 2, 0, 5]), PADDING_VALUE)
    assert batch.order.tolist() == [1, 4, 0, 2, 3]
    assert batch.row_lengths.tolist() == [5, 5, 2, 2, 0]
    assert batch.column_lengths.tolist() == [5, 5, 2, 2, 0]


def test_column_records_use_the_ranks_of_the_row_records():
    column_records = create_records([1, 2])
    batch = Batch(create_records([3, 9]), PADDING_VALUE, column_records)
    assert batch.row_lengths.tolist() == [9, 3]
    assert batch.column_lengths.tolist() == [2, 1]
    assert batch.build_column_groups(2, 1, 0).values[:, 0].T.tolist() == [[2, 3], [PADDING_VALUE, 1]]


@pytest.mark.parametrize("feature_count", [None, 3])
def test_row_layout_locates_every_record(feature_count):
    records = create_records(RAGGED_LENGTHS, feature_count)
    layout = Batch(records, PADDING_VALUE).build_row_layout()
    assert sorted(layout.order) == list(range(len(records)))
    for start, length, index in zip(layout.starts, layout.lengths, layout.order, strict=True):
        expected = pad_record(records, index, length).ravel()
        np.testing.assert_array_equal(layout.values[start : start + expected.size], expected)
    assert layout.values.size > records.values.size


def test_interleaved_row_layout_pads_records_to_row_alignment():
    layout = Batch(create_records([1, 3, 2]), 0).build_row_layout(interleaved_count=2, row_alignment=4)
    assert layout.starts.tolist() == [0, 8]
    assert layout.lengths.tolist() == [4, 4]
    assert layout.order.tolist() == [[1, 2], [0, -1]]
    assert layout.values[:16].reshape(8, 2).T.tolist() == [[0, 2, 3, 4, 0, 0, 0, 1], [0, 0, 5, 6, 0, 0, 0, 0]]


@pytest.mark.parametrize("lengths", [RAGGED_LENGTHS, REPEATED_LENGTHS], ids=["ragged", "repeated"])
@pytest.mark.parametrize("feature_count", [None, 2])
@pytest.mark.parametrize(("column_alignment", "first_group"), [(1, 0), (4, 0), (4, 1)])
def test_column_groups_have_one_front_padded_record_per_lane(lengths, feature_count, column_alignment, first_group):
    records = create_records(lengths, feature_count)
    batch = Batch(records, PADDING_VALUE)
    groups = batch.build_column_groups(4, column_alignment, first_group)
    assert groups.order.ravel().tolist() == [*batch.order, -1]
    assert groups.offsets[first_group] == 0
    for group in range(first_group, len(groups.order)):
        group_values = groups.values[groups.offsets[group] : groups.offsets[group + 1]]
        assert len(group_values) % column_alignment == 0
        for lane, index in enumerate(groups.order[group]):
            if index < 0:
                assert (group_values[:, :, lane] == PADDING_VALUE).all()
                continue
            assert groups.lengths[group, lane] == lengths[index]
            np.testing.assert_array_equal(group_values[:, :, lane], pad_record(records, index, len(group_values)))


@pytest.mark.parametrize(("length", "expected_strip_count"), [(0, 1), (1, 1), (12, 1), (13, 2)])
def test_column_strips_assign_consecutive_columns_to_each_lane(length, expected_strip_count):
    records = create_records([length, 20], feature_count=2)
    strips = Batch(records, PADDING_VALUE).build_column_strips(rank=1, lane_count=4, columns_per_lane=3)
    assert strips.shape == (expected_strip_count, 3, 2, 4)
    actual = strips.transpose(0, 3, 1, 2).reshape(-1, 2)
    np.testing.assert_array_equal(actual, pad_record(records, 0, 12 * expected_strip_count))


@pytest.mark.parametrize(
    ("lengths", "expected_orders"),
    [
        ([10, 1000, 12, 900, 11], [[1, 3], [2, 4, 0]]),
        ([1000, 900, 200, 190], [[0, 1, 2, 3]]),
        ([200, 2, 1], [[0, 1, 2]]),
        ([1000, 990, 980, 5], [[0, 1, 2, 3]]),
    ],
    ids=["outliers", "small_ratio", "short_records", "long_majority"],
)
def test_split_by_length_separates_only_outliers(lengths, expected_orders):
    subsets = Batch(create_records(lengths), PADDING_VALUE).split_by_length()
    assert [subset.order.tolist() for subset in subsets] == expected_orders


def test_subsets_have_separate_caches():
    batch = Batch(create_records([1000, 10, 10]), PADDING_VALUE)
    assert batch.get_or_create("record_count", batch.__len__) == 3
    assert [subset.get_or_create("record_count", subset.__len__) for subset in batch.split_by_length()] == [1, 2]
