"""Stores in a bucket of a MinIO server on loopback."""

from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.processes import run_workflow
from warpmill import dtw_matrix
from warpmill.storage.backends import open_backend, write_bytes
from warpmill.storage.backends.s3 import S3Backend
from warpmill.storage.workspace import Workspace


@pytest.fixture
def run_tiled(run_cli):
    return partial(run_cli, tile_size=16)


def list_keys(bucket):
    return list(open_backend(bucket).list_files(bucket))


def test_store_is_written_repaired_and_extended(run_tiled, series, bucket):
    store = f"{bucket}/my results/out.zarr"
    command = f"dtw series.npy -o '{store}'"
    run_tiled(command)
    np.testing.assert_array_equal(warpmill.open(store).matrix, dtw_matrix(series))
    assert [key for key in list_keys(bucket) if "/out.zarr/" not in key] == ["my results/.out.zarr.done"]
    assert warpmill.tree(store) == warpmill.tree(dtw_matrix(series))

    write_bytes(f"{store}/matrix/c/1/2", b"truncated")
    assert "tile (1, 2)" in run_tiled(f"verify '{store}'", 1)
    assert "6 tiles, of which 5 are already done" in run_tiled(command)
    extended_series = np.concatenate([series, series[:20] + 1])
    np.save("series.npy", extended_series)
    assert "10 tiles, of which 3 are already done" in run_tiled(command)
    np.testing.assert_array_equal(warpmill.open(store).matrix, dtw_matrix(extended_series))


def test_workers_write_to_the_bucket_and_export_copies_to_and_from_s3(run_tiled, series, bucket):
    command = f"dtw series.npy -o {bucket}/out.zarr --neighbors 3 --device cpu"
    assert "LocalCluster" in run_tiled(command, min_cluster_seconds=0)
    run_tiled(f"export {bucket}/out.zarr -o local.zarr")
    run_tiled(f"export local.zarr -o {bucket}/again.zarr")
    actual = warpmill.open(f"{bucket}/again.zarr").neighbor_index
    np.testing.assert_array_equal(actual, dtw_matrix(series, neighbors=3).index)


@pytest.mark.parametrize(("method_name", "preserves_previous_store"), [("write_file", True), ("copy_file", False)])
def test_failed_run_resumes(run_tiled, series, bucket, monkeypatch, method_name, preserves_previous_store):
    run_tiled(f"dtw series.npy -o {bucket}/out.zarr")
    command = f"dtw series.npy -o {bucket}/out.zarr --znorm --workers 1"
    method = getattr(S3Backend, method_name)
    call_counter = count()

    def fail_after_five_calls(*arguments):
        if next(call_counter) >= 5:
            raise ConnectionError("network is unreachable")
        method(*arguments)

    with monkeypatch.context() as patch:
        patch.setattr(S3Backend, method_name, fail_after_five_calls)
        assert "network is unreachable" in run_tiled(command, 1)
    run_tiled(f"verify {bucket}/out.zarr", 0 if preserves_previous_store else 1)
    assert "already done" in run_tiled(command)
    np.testing.assert_array_equal(warpmill.open(f"{bucket}/out.zarr").matrix, dtw_matrix(series, znorm=True))


def test_second_run_on_one_output_is_rejected(run_tiled, series, bucket):
    with Workspace(f"{bucket}/out.zarr").acquire_lock():
        assert "another run" in run_tiled(f"dtw series.npy -o {bucket}/out.zarr", 1)


def test_invalid_locations_are_rejected(run_tiled, series, bucket):
    write_bytes(f"{bucket}/mine.zarr/notes", b"mine")
    assert "will not be replaced" in run_tiled(f"dtw series.npy -o {bucket}/mine.zarr", 1)
    assert "only a .zarr store" in run_tiled(f"dtw series.npy -o {bucket}/out.tsv", 1)
    assert "bucket does not exist" in run_tiled(f"dtw series.npy -o {bucket}x/out.zarr", 1)
    assert "a local path or an s3:// URL" in run_tiled("dtw series.npy -o gs://bucket/out.zarr", 1)
    assert "only matrix stores" in run_tiled(f"dtw {bucket}/mine.zarr -o out.zarr", 1)
    assert list_keys(bucket) == ["mine.zarr/notes"]


def test_workflow_stores_its_matrices_in_a_bucket(run_cli, series, bucket):
    config = {
        "stores": f"{bucket}/study",
        "compute": {"shards": 2},
        "datasets": {"a": {"path": "series.npy"}},
        "analyses": {
            "x": {"kind": "dtw", "query": "a", "cluster": {"clusters": 2}},
            "y": {"kind": "patterns", "graph": "x", "graph_neighbors": 2, "min_support": 3, "max_edges": 2},
        },
    }
    store = f"{bucket}/study/x/matrix.zarr"
    run_workflow(config)
    np.testing.assert_array_equal(warpmill.open(store).matrix, dtw_matrix(series))
    assert Path("results/x/matrix.url").read_text() == f"{store}\n"
    assert not Path("results/x/matrix.zarr").exists()
    assert "ordered by cluster" in Path("results/report.html").read_text()
    run_cli("report results -o page.html")
    assert "ordered by cluster" in Path("page.html").read_text()
    assert run_workflow(config, "--dry-run") == []
    open_backend(store).delete_tree(f"{store}/matrix/c/0/0")
    assert "merge/x" in run_workflow(config, "--dry-run")
