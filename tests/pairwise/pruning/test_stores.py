"""Pruned tiles in stores: shards, clusters, resuming, appending and estimates."""

import re
from functools import partial

import numpy as np
import pytest
import xarray

import warpmill
from benchmarks.search_inputs import generate_walks
from warpmill.execution.options import Shard

REDUCTIONS = ["--neighbors 3", "--threshold 2.5"]


@pytest.fixture
def run_dtw(run_cli):
    """Return a function that writes the store `name` from walks.npy, which initially has 90 records."""
    np.save("walks.npy", generate_walks(90, 32))

    def run_command(name, flags, pruning="always", **run_options):
        return run_cli(f"dtw walks.npy -o {name} --window 3 {flags}", tile_size=16, pruning=pruning, **run_options)

    return run_command


def assert_store_equals_dense_store(run_dtw, flags):
    run_dtw("dense.zarr", flags, pruning="never")
    xarray.testing.assert_equal(warpmill.open("out.zarr"), warpmill.open("dense.zarr"))


@pytest.mark.parametrize("flags", REDUCTIONS)
def test_shards_and_appended_records_give_the_dense_result(run_dtw, flags):
    run_pruned = partial(run_dtw, "out.zarr", flags)
    for shard_index in range(2):
        assert "pruning excluded the rest" in run_pruned(shard=Shard(shard_index, 3))
    assert re.search("21 tiles, of which 1[345] are already done", run_pruned())
    assert_store_equals_dense_store(run_dtw, flags)
    np.save("walks.npy", generate_walks(120, 32))
    assert "36 tiles, of which 15 are already done" in run_pruned()
    assert_store_equals_dense_store(run_dtw, flags)


def test_pruned_neighbors_of_an_unfinished_run_are_not_reused_after_an_edit(run_dtw):
    run_dtw("out.zarr", "--neighbors 3", shard=Shard(0, 1))
    walks = np.load("walks.npy")
    walks[:16] += 100
    np.save("walks.npy", walks)
    assert "already done" not in run_dtw("out.zarr", "--neighbors 3")
    assert_store_equals_dense_store(run_dtw, "--neighbors 3")


def test_cluster_gives_the_dense_result(run_dtw):
    output = run_dtw("out.zarr", "--neighbors 3 --workers 1", min_cluster_seconds=0)
    assert "Cluster with 1 worker" in output
    assert "pruning excluded the rest" in output
    assert_store_equals_dense_store(run_dtw, "--neighbors 3")


def test_dry_run_estimates_the_effect_of_pruning_from_a_sample(run_cli):
    np.save("walks.npy", generate_walks(12_000, 128))
    np.save("noise.npy", np.random.default_rng(0).normal(size=(12_000, 128)).astype("float32"))
    walk_estimate, noise_estimate = (
        run_cli(f"dtw {name}.npy -o out.zarr --window 6 --neighbors 1 --dry-run") for name in ("walks", "noise")
    )
    assert float(re.search(r"pruning reduced the time ([\d.]+)-fold", walk_estimate)[1]) > 3
    assert "pruning" not in noise_estimate
