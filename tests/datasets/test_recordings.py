"""Streamed recordings have the values, ids and origin of loaded ones."""

import tracemalloc

import numpy as np
import pytest
import xarray
import zarr

import warpmill
from warpmill.datasets.loading import load_dataset
from warpmill.datasets.recordings import open_recordings


def assert_streams_loaded_values(path, **options):
    description = {"path": str(path), **options}
    source = open_recordings(description)
    expected, origin, _ = load_dataset(description)
    assert source.dataset is None
    assert (source.recordings.ids, source.describe_origin()) == (expected.ids, origin)
    np.testing.assert_equal(source.recordings.offsets, expected.offsets)
    length = len(expected.values)
    for start, stop in [(0, length), (1, 2), (3, length - 2)]:
        np.testing.assert_equal(source.recordings.read_values(start, stop), expected.values[start:stop])


@pytest.mark.parametrize(
    ("shape", "options"),
    [
        ((30,), {}),
        ((5, 7), {}),
        ((5, 7), {"series_in": "columns"}),
        ((9, 2), {"channel_axis": -1}),
        ((2, 9), {"channel_axis": -2}),
        ((4, 6, 2), {}),
        ((4, 2, 6), {"channel_axis": 1}),
        ((4, 2, 6), {"channel_axis": 1, "series_in": "columns"}),
    ],
)
def test_array_layouts_match_the_readers(tmp_path, shape, options):
    values = np.arange(np.prod(shape), dtype=">i2").reshape(shape)
    np.save(tmp_path / "values.npy", values)
    zarr.save_array(tmp_path / "values.zarr", values)
    assert_streams_loaded_values(tmp_path / "values.npy", **options)
    assert_streams_loaded_values(tmp_path / "values.zarr", **options)


def test_directory_and_padding_match_the_readers(tmp_path):
    values = np.where(np.arange(9) < np.array([[4], [9], [1], [6], [7]]), np.arange(45).reshape(5, 9), np.nan)
    np.save(tmp_path / "padded.npy", values)
    assert_streams_loaded_values(tmp_path / "padded.npy")
    for index, row in enumerate(values):
        np.save(tmp_path / f"day{index}.npy", row)
    assert_streams_loaded_values(tmp_path / "day*.npy")


@pytest.mark.filterwarnings("ignore:Consolidated metadata")
def test_xarray_series_is_streamed_only_if_sorted(tmp_path):
    dataset = xarray.Dataset({"level": ("time", np.arange(20) / 2)}, {"time": np.arange(20)})
    encoding = {"level": {"dtype": "int16", "scale_factor": 0.5, "_FillValue": -1}}
    dataset.to_zarr(tmp_path / "sorted.zarr", encoding=encoding)
    assert_streams_loaded_values(tmp_path / "sorted.zarr")
    dataset.isel(time=slice(None, None, -1)).to_zarr(tmp_path / "reversed.zarr")
    recordings = open_recordings({"path": str(tmp_path / "reversed.zarr")}).recordings
    assert recordings.read_values(0, 2).tolist() == [[0], [0.5]]


def test_memory_map_is_not_copied(tmp_path):
    recording = np.memmap(tmp_path / "samples", np.int16, "w+", shape=30_000_000)
    recording[-9:-6] = [1, 2, 3]
    warpmill.search_subsequences([1, 2, 3], recording[-20:], device="cpu")
    tracemalloc.start()
    table = warpmill.search_subsequences([1, 2, 3], [recording], device="cpu", workers=1)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert table.start.tolist() == [len(recording) - 9]
    assert peak_bytes < recording.nbytes


def test_two_dimensional_arrays_are_single_series_with_channel_axis():
    recording = np.random.default_rng(0).normal(size=(9, 5000))
    for value in (recording[:, :200], recording, zarr.array(recording)):
        table = warpmill.search_subsequences(recording[:, 50:70], value, channel_axis=-2, dtype="float64")
        assert table[["start", "end", "distance"]].values.tolist() == [[50, 70, 0]]
