"""The contents of a matrix store, and their preservation across failures and reruns."""

import hashlib
import os
import shutil
import stat
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import xarray
import zarr

import warpmill
from tests.support.files import read_files
from warpmill import dtw_matrix
from warpmill.pairwise import computation
from warpmill.storage.workspace import Workspace


def read_matrix(store="out.zarr"):
    return zarr.open_group(store, mode="r")["matrix"][:]


@pytest.mark.filterwarnings("error")
def test_plain_xarray_opens_a_result(run_cli, series, device):
    Path("labels.csv").write_text("".join(f"{index},class {index % 2}\n" for index in range(37)))
    run_cli(f"dtw series.npy -o out.zarr --window 10% --labels labels.csv --device {device}", tile_size=16)
    result = xarray.open_zarr("out.zarr")
    assert result.matrix.dims == ("query", "reference")
    np.testing.assert_array_equal(result.matrix, dtw_matrix(series, window="10%", device="cpu"))
    assert result.sel(query="36").query_label == "class 0"
    assert result.attrs["options"]["dtype"] == "float32"
    assert result.attrs["inputs"]["query"]["sha256"] == hashlib.sha256(Path("series.npy").read_bytes()).hexdigest()
    assert (result.format_version, result.method, result.warpmill_version) == (1, "dtw", warpmill.__version__)
    assert warpmill.open("out.zarr").matrix.chunks == ((16, 16, 5), (16, 16, 5))
    assert sorted(path.name for path in Path().iterdir()) == [".out.zarr.done", "labels.csv", "out.zarr", "series.npy"]


@pytest.mark.parametrize("reference", ["", "other.npy"])
@pytest.mark.parametrize(("option", "value"), [("neighbors", 4), ("threshold", 4.0), ("threshold", -1)])
def test_reduced_store_equals_the_result_in_memory(run_cli, series, device, reference, option, value):
    other_series = series[:20, ::2]
    np.save("other.npy", other_series)
    run_cli(f"dtw series.npy {reference} -o out.zarr --{option} {value} --device {device}", tile_size=16)
    actual = warpmill.open("out.zarr")
    expected = dtw_matrix(series, other_series if reference else None, **{option: value})
    prefix = "neighbor" if option == "neighbors" else "pair"
    assert set(actual.data_vars) == {f"{prefix}_{field}" for field in expected._fields}
    for field, values in expected._asdict().items():
        np.testing.assert_array_equal(actual[f"{prefix}_{field}"], values)


def test_single_record_has_no_neighbors(run_cli):
    np.save("one.npy", np.arange(4.0))
    run_cli("dtw one.npy -o out.zarr --neighbors 2")
    assert warpmill.open("out.zarr").neighbor_index.shape == (1, 0)


@pytest.mark.parametrize("reduction", ["", "--neighbors 3", "--threshold 4.5"])
@pytest.mark.parametrize("changed_option", ["", "--znorm"])
def test_rerun_preserves_devices_permissions_and_user_additions(run_cli, series, reduction, changed_option):
    command = f"dtw series.npy -o out.zarr --device cpu {reduction}"
    run_cli(command)
    Path("out.zarr/notes/empty").mkdir(parents=True)
    Path("out.zarr/notes/readme.txt").write_text("my notes")
    Path("out.zarr/query/link").symlink_to("absent")
    zarr.open_group("out.zarr").attrs["project"] = "mine"
    Path("out.zarr").chmod(0o700)
    run_cli(f"{command} {changed_option}")
    attributes = warpmill.open("out.zarr").attrs
    assert attributes["devices"] == ["CPU"]
    assert attributes["project"] == "mine"
    assert stat.S_IMODE(Path("out.zarr").stat().st_mode) == 0o700
    assert Path("out.zarr/notes/readme.txt").read_text() == "my notes"
    assert Path("out.zarr/notes/empty").is_dir()
    assert Path("out.zarr/query/link").readlink() == Path("absent")


def test_rerun_preserves_the_mode_of_a_file(run_cli, series):
    run_cli("dtw series.npy -o out.tsv")
    Path("out.tsv").chmod(0o600)
    run_cli("dtw series.npy -o out.tsv --znorm")
    assert stat.S_IMODE(Path("out.tsv").stat().st_mode) == 0o600


def test_all_store_files_are_synced_before_publication(run_cli, series, monkeypatch):
    synced_inodes = set()
    fsync = os.fsync

    def record_fsync(descriptor):
        if not Path("out.zarr").exists():
            synced_inodes.add(os.fstat(descriptor).st_ino)
        fsync(descriptor)

    monkeypatch.setattr(os, "fsync", record_fsync)
    run_cli("dtw series.npy -o out.zarr", tile_size=16)
    assert {path.stat().st_ino for path in Path("out.zarr").rglob("*")} <= synced_inodes


def test_failed_run_preserves_the_previous_result_and_checkpoints(run_cli, series, monkeypatch):
    run_cli("dtw series.npy -o out.zarr", tile_size=16)
    previous_files = read_files("out.zarr")
    command = "dtw series.npy -o out.zarr --znorm --workers 1"
    write_chunk = computation.write_chunk
    call_counter = count()

    def write_until_disk_is_full(location, arrays):
        if next(call_counter) >= 3:  # A tile on the diagonal, and one with its transpose.
            raise OSError(28, "No space left on device")
        write_chunk(location, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(computation, "write_chunk", write_until_disk_is_full)
        assert "No space left" in run_cli(command, 1, tile_size=16)
    assert read_files("out.zarr") == previous_files
    assert "stopped" in run_cli("status out.zarr")
    assert "of which 2 are already done" in run_cli(command, tile_size=16)
    np.testing.assert_array_equal(read_matrix(), dtw_matrix(series, znorm=True))


def test_kill_between_the_renames_preserves_the_store(run_cli, series):
    run_cli("dtw series.npy -o out.zarr", tile_size=16)
    Path(".out.zarr.work").mkdir()
    Path("out.zarr").rename(".out.zarr.work/previous")
    assert "6 are already done" in run_cli("dtw series.npy -o out.zarr", tile_size=16)


def test_store_with_corrupt_root_metadata_is_replaced(run_cli, series):
    run_cli("dtw series.npy -o out.zarr")
    Path("out.zarr/zarr.json").write_text("{")
    run_cli("dtw series.npy -o out.zarr")
    np.testing.assert_array_equal(read_matrix(), dtw_matrix(series))


def test_two_runs_cannot_write_one_output(run_cli, series):
    with Workspace("out.zarr").acquire_lock():
        assert "another run" in run_cli("dtw series.npy -o out.zarr", 1)


def test_result_larger_than_the_disk_is_rejected(run_cli, series, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=5000))
    assert "5 kB is free" in run_cli("dtw series.npy -o out.zarr", 1)
    assert [path.name for path in Path().iterdir()] == ["series.npy"]


def test_file_system_without_hard_links_is_supported(run_cli, series, monkeypatch):
    def reject_link(*arguments, **keywords):
        raise PermissionError

    monkeypatch.setattr(os, "link", reject_link)
    run_cli("dtw series.npy -o out.zarr", tile_size=16)
    np.testing.assert_array_equal(read_matrix(), dtw_matrix(series))
