"""A rerun reuses exactly the tiles whose records and options are unchanged."""

from functools import partial

import numpy as np
import pytest
import xarray

import warpmill
from warpmill import dtw_matrix
from warpmill.methods.registry import METRIC_SPECS


@pytest.fixture
def run_tiled(run_cli):
    return partial(run_cli, tile_size=16)


def test_only_tiles_of_the_same_records_and_options_are_reused(run_tiled, series):
    run_tiled("dtw series.npy -o out.zarr")
    series[36, 0] += 1
    np.save("series.npy", series)
    assert "of which 3 are already done" in run_tiled("dtw series.npy -o out.zarr")
    np.testing.assert_array_equal(warpmill.open("out.zarr").matrix, dtw_matrix(series))
    assert "already" not in run_tiled("dtw series.npy -o out.zarr --znorm")
    np.testing.assert_array_equal(warpmill.open("out.zarr").matrix, dtw_matrix(series, znorm=True))


def test_new_kernel_version_reuses_no_tile(run_tiled, series, monkeypatch):
    run_tiled("dtw series.npy -o out.zarr")
    monkeypatch.setitem(METRIC_SPECS, "dtw", METRIC_SPECS["dtw"]._replace(version=1000))
    assert "already" not in run_tiled("dtw series.npy -o out.zarr")


@pytest.mark.parametrize("flags", ["", "--neighbors 3", "--threshold 4.5"])
def test_appending_records_computes_only_new_tiles(run_tiled, series, flags):
    run_tiled(f"dtw series.npy -o out.zarr {flags}")
    np.save("series.npy", np.concatenate([series, series[:20] + 0.125]))
    assert "3 of 10 tiles are already done" in run_tiled(f"dtw series.npy -o out.zarr {flags} --dry-run")
    assert "10 tiles, of which 3 are already done" in run_tiled(f"dtw series.npy -o out.zarr {flags}")
    for record_count in (57, 48, 20, 16, 5):
        np.save("series.npy", np.load("series.npy")[:record_count])
        for name in ("out", f"clean{record_count}"):
            run_tiled(f"dtw series.npy -o {name}.zarr {flags}")
        xarray.testing.assert_equal(warpmill.open("out.zarr"), warpmill.open(f"clean{record_count}.zarr"))


def test_previous_tile_size_is_reused(run_cli, series):
    run_cli("dtw series.npy -o out.zarr", tile_size=8)
    assert "15 tiles, of which 15 are already done" in run_cli("dtw series.npy -o out.zarr", tile_size=16)


def test_neighbors_are_not_reused_once_a_reference_changes(run_tiled, series):
    run_tiled("dtw series.npy -o out.zarr --neighbors 3")
    series[32:] += 100
    np.save("series.npy", series)
    run_tiled("dtw series.npy -o out.zarr --neighbors 3")
    np.testing.assert_array_equal(warpmill.open("out.zarr").neighbor_index, dtw_matrix(series, neighbors=3).index)


@pytest.mark.parametrize("flags", ["", "--neighbors 20", "--neighbors 40", "--threshold 0"])
def test_rerun_with_identical_chunks_matches_clean_run(run_tiled, flags):
    np.save("same.npy", np.ones((64, 3)))
    run_tiled(f"dtw same.npy -o clean.zarr {flags}")
    for _ in range(2):
        run_tiled(f"dtw same.npy -o out.zarr {flags}")
    xarray.testing.assert_equal(warpmill.open("out.zarr"), warpmill.open("clean.zarr"))
    assert "valid" in run_tiled("verify out.zarr")
    if flags == "--neighbors 40":
        assert warpmill.open("out.zarr").neighbor_index[17].values.tolist() == [*range(17), *range(18, 41)]
