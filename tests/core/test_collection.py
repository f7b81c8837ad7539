"""Indexing of a Collection."""

import numpy as np
import pytest

from warpmill import WarpmillError
from warpmill.core.collection import create_sequence_collection


@pytest.fixture
def records():
    return create_sequence_collection(["ACGTacgu", "", "NNRY"], ["a", "b", "c"])


@pytest.mark.parametrize("index", [slice(None, None, 2), [0, -1], np.array([True, False, True])])
def test_slice_list_and_mask_select_records(records, index):
    assert records[index].ids == ["a", "c"]
    assert list(records[index]) == ["ACGTacgu", "NNRY"]


def test_numpy_integer_selects_one_record(records):
    assert records[records.lengths.argmax()] == "ACGTacgu"


def test_repeated_index_produces_unique_ids(records):
    assert records[[0, 0]].ids == ["a", "a_2"]


def test_empty_selection_is_rejected(records):
    with pytest.raises(WarpmillError, match="selects no records"):
        records[3:]
