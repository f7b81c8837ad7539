"""Labelled results and stores from the Python functions."""

import numpy as np
import pytest

import warpmill
from warpmill import WarpmillError, dtw_matrix
from warpmill.storage.labelled_matrix import LabelledMatrix
from warpmill.storage.matrix_store import MatrixStore

LABELS = np.arange(37) % 3


@pytest.mark.parametrize("options", [{}, {"neighbors": 3}, {"threshold": 3.6}])
def test_labelled_result_equals_the_store_and_the_arrays(series, tmp_path, options):
    dataset = dtw_matrix(series, query_labels=LABELS, labelled=True, **options)
    stored_dataset = dtw_matrix(series, query_labels=LABELS, output=tmp_path / "out.zarr", **options)
    arrays = dtw_matrix(series, **options)
    for name, expected in zip(dataset.data_vars, arrays if options else [arrays], strict=True):
        assert dataset[name].size
        np.testing.assert_array_equal(dataset[name], expected)
    for name in stored_dataset.variables:
        assert dataset[name].dims == stored_dataset[name].dims
        assert dataset[name].values.tolist() == stored_dataset[name].values.tolist()
    assert dataset.attrs.items() <= stored_dataset.attrs.items()

    store = MatrixStore(tmp_path / "out.zarr")
    for reader in map(LabelledMatrix, (dataset, stored_dataset)):
        assert (reader.layout, reader.shape, reader.symmetric) == (store.layout, store.shape, True)
        assert reader.read_labels("reference") == list(map(str, LABELS))
        np.testing.assert_equal(list(reader.iter_pairs()), list(store.iter_pairs()))
        if store.layout != "pairs":
            np.testing.assert_array_equal(reader.find_nearest(2), store.find_nearest(2))
    np.testing.assert_array_equal(dataset[next(iter(dataset))], arrays[0] if options else arrays)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, bytes, str])
def test_labels_of_any_dtype_equal_integer_labels(series, dtype):
    dataset = dtw_matrix(
        series[:5], series, query_labels=LABELS[:5].astype(dtype), reference_labels=LABELS, labelled=True
    )
    assert warpmill.accuracy(dataset) == 1


def test_commands_and_the_report_accept_a_store_from_python(run_cli, series):
    train, test = series[:20], series[20:]
    dtw_matrix(test, train, query_labels=LABELS[20:], reference_labels=LABELS[:20], output="out.zarr")
    expected = np.mean(LABELS[dtw_matrix(test, train).argmin(axis=1)] == LABELS[20:])
    assert warpmill.accuracy("out.zarr") == pytest.approx(expected)
    assert "records in memory" in run_cli("status out.zarr")
    assert "report.html" in run_cli("report .")


def test_selection_of_a_symmetric_matrix_is_symmetric_only_for_equal_ids():
    dataset = warpmill.nw_matrix(["ACGT", "ACGA", "TTGA"], measure="edits", labelled=True)
    assert LabelledMatrix(dataset.isel(query=[2, 0], reference=[2, 0])).symmetric
    reader = LabelledMatrix(dataset.isel(query=[2, 0]).transpose())
    assert (reader.symmetric, reader.has_identical_inputs()) == (False, True)
    assert next(reader.iter_row_bands())[1].tolist() == [[3, 2, 0], [0, 1, 3]]


def test_modified_dataset_is_rejected(series):
    neighbors = dtw_matrix(series, neighbors=2, labelled=True)
    with pytest.raises(WarpmillError, match="original reference coordinate"):
        LabelledMatrix(neighbors.sortby("reference"))
    dataset = dtw_matrix(series, labelled=True)
    with pytest.raises(WarpmillError, match="lacks the variables, dimensions or attributes"):
        LabelledMatrix(dataset.isel(query=0))
    with pytest.raises(WarpmillError, match="contains NaN"):
        LabelledMatrix(dataset.where(dataset.matrix > 0)).find_nearest(1)


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"query_labels": [1, 2]}, "has 2 labels, and query has 37 records"),
        ({"query_labels": "labels.tsv"}, "one label per record"),
        ({"query_labels": [*LABELS[1:], None]}, r"query_labels\[36\] must be a number .*got None"),
        ({"query_labels": np.where(LABELS == 1, np.nan, LABELS)}, r"query_labels\[1\] must be a number"),
        ({"query_labels": LABELS[:, None]}, r"query_labels\[0\] must be a number"),
        ({"reference_labels": LABELS}, "requires reference"),
        ({"output": "out.npy"}, "ends in .zarr"),
    ],
)
def test_invalid_labels_or_output_are_rejected(series, options, expected_message):
    with pytest.raises(WarpmillError, match=expected_message):
        dtw_matrix(series, **options)
