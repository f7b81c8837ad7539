"""`channel_axis` in arrays, lists of arrays and files."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray
import zarr

from tests.support.readers import list_samples, read_text
from warpmill import WarpmillError, read
from warpmill.formats.readers.in_memory import collect_series

CHANNELS_FIRST = np.arange(4 * 2 * 7.0).reshape(4, 2, 7)
CHANNELS_LAST = CHANNELS_FIRST.swapaxes(1, 2)


@pytest.fixture(params=["array", "list", "DataArray", "npy", "zarr", "xarray zarr", "directory"])
def collect_array(request, tmp_path):
    """Return a function that collects a 3-D array through one of the inputs that do not state their axes."""

    def convert_and_collect(array, channel_axis=None):
        path = tmp_path / "x.zarr"
        match request.param:
            case "array":
                return collect_series(array, "query", channel_axis)
            case "list":
                return collect_series(list(array), "query", channel_axis)
            case "DataArray":
                return collect_series(xarray.DataArray(array), "query", channel_axis)
            case "npy":
                path = tmp_path / "x.npy"
                np.save(path, array)
            case "zarr":
                zarr.create_array(path, data=np.ascontiguousarray(array), overwrite=True)
            case "xarray zarr":
                xarray.DataArray(array, name="v").to_zarr(path, mode="w", consolidated=False)
            case "directory":
                path = tmp_path
                for index, series in enumerate(array):
                    np.save(path / f"{index}.npy", series[None])
        return read(path, channel_axis=channel_axis)

    return convert_and_collect


@pytest.mark.parametrize("channel_axis", [1, -2, 2, -1])
def test_channel_axis_counts_axes_of_3d_array(collect_array, channel_axis):
    array = np.moveaxis(CHANNELS_LAST, -1, channel_axis)
    assert list_samples(collect_array(array, channel_axis)) == CHANNELS_LAST.tolist()


def test_default_is_channels_last(collect_array):
    assert list_samples(collect_array(CHANNELS_LAST)) == CHANNELS_LAST.tolist()


def test_more_channels_than_samples_is_rejected_with_two_valid_choices(collect_array):
    array = np.ones((3, 1, 275))
    with pytest.raises(WarpmillError, match=r"shape \(1, 275\).*set channel_axis") as error:
        collect_array(array)
    channels_first_axis, channels_last_axis = map(int, re.findall(r"to (-\d) if", str(error.value)))
    assert collect_array(array, channels_first_axis)[0].shape == (275,)
    assert collect_array(array, channels_last_axis)[0].shape == (1, 275)


@pytest.mark.parametrize("channel_axis", [0, 3, -3, True, 1.5])
def test_invalid_channel_axis_is_rejected(collect_array, channel_axis):
    with pytest.raises(WarpmillError, match="channel_axis"):
        collect_array(CHANNELS_LAST, channel_axis)


@pytest.mark.parametrize("first_shape", [(1, 9), (9,)])
def test_ragged_channels_first_list_is_rejected_with_valid_choice(first_shape):
    arrays = [np.ones(first_shape), np.ones((1, 12))]
    with pytest.raises(WarpmillError, match="set channel_axis to -2"):
        collect_series(arrays, "query")
    assert collect_series(arrays, "query", -2).lengths.tolist() == [9, 12]


def test_ragged_channels_last_list_requires_no_channel_axis():
    arrays = [np.ones((2, 9)), np.ones((3, 9))]
    assert collect_series(arrays, "query").lengths.tolist() == [2, 3]
    with pytest.raises(WarpmillError, match="set channel_axis to -1"):
        collect_series(arrays, "query", 1)


def test_axis_counted_within_one_series_logs_warning(caplog):
    collect_series(list(CHANNELS_LAST), "dtw_path", 1)
    assert "channel_axis=1 counts the list as axis 0" in caplog.text


@pytest.mark.parametrize("channel_axis", [1, -1])
def test_univariate_series_in_memory_are_unaffected(channel_axis):
    rows = CHANNELS_FIRST[0]
    for series_input in (rows, list(rows)):
        assert list_samples(collect_series(series_input, "query", channel_axis)) == rows.tolist()


def test_directory_of_2d_files_equals_list_of_arrays(tmp_path):
    for index, series in enumerate(CHANNELS_FIRST):
        np.save(tmp_path / f"{index}.npy", series)
    assert list_samples(read(tmp_path, channel_axis=1)) == CHANNELS_LAST.tolist()


def test_channel_axis_combines_with_series_in(tmp_path):
    np.save(tmp_path / "x.npy", CHANNELS_FIRST.T)
    assert list_samples(read(tmp_path / "x.npy", channel_axis=1, series_in="columns")) == CHANNELS_LAST.tolist()


@pytest.mark.parametrize("dims", [("case", "time", "sensor"), ("case", "x", "channel")])
def test_named_axes_require_no_channel_axis(tmp_path, dims):
    array = xarray.DataArray(CHANNELS_FIRST, dims=dims, name="v")
    array.to_zarr(tmp_path / "x.zarr", consolidated=False)
    assert list_samples(read(tmp_path / "x.zarr")) == CHANNELS_FIRST.tolist()
    for series_input in (array, list(array), [series.T for series in array]):
        assert list_samples(collect_series(series_input, "query")) == CHANNELS_FIRST.tolist()


def test_formats_that_declare_their_axes_require_no_channel_axis(tmp_path):
    expected = [[[1, 2, 3]]]
    arff_header = "@attribute a relational\n@attribute t numeric\n@end a\n@data\n"
    assert list_samples(read_text(tmp_path / "x.ts", "@data\n1:2:3\n")) == expected
    assert list_samples(read_text(tmp_path / "x.arff", arff_header + "'1\\n2\\n3'\n")) == expected
    assert list_samples(read_text(tmp_path / "x.csv", "a,b,c\n1,2,3\n", value_column="a,b,c")) == expected
    assert list_samples(read(tmp_path / "*.ts")) == expected
    pd.DataFrame({"samples": expected}).to_parquet(tmp_path / "x.parquet")
    assert list_samples(read(tmp_path / "x.parquet")) == expected


def test_channel_mismatch_along_both_axes_is_rejected():
    with pytest.raises(WarpmillError, match=r"series 1 has 5 channels and series 0 has 3$"):
        collect_series([np.ones((2, 3)), np.ones((4, 5))], "query")
