"""Neighbours and thresholds equal a sort of the full matrix, for any tile size and in bounded memory."""

import re
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.processes import measure_peak_memory
from tests.support.tiles import compute_tiled_matrix
from warpmill import dtw_matrix


@pytest.fixture(params=[(1024, 1024), (16, 16), (32, 8)], ids=str)
def compute_dtw(request, device):
    tile_size, block_size = request.param
    return partial(compute_tiled_matrix, "dtw", tile_size=tile_size, block_size=block_size, device=device)


def generate_tied_series(seed, series_count):
    return np.random.default_rng(seed).integers(0, 3, (series_count, 5))


@pytest.mark.parametrize("k", [1, 3, 20, 500])
@pytest.mark.parametrize("reference", [None, generate_tied_series(1, 41)], ids=["self", "cross"])
def test_neighbors_equal_a_stable_sort(compute_dtw, k, reference):
    query = generate_tied_series(0, 75)
    indices, values = compute_dtw(query, reference, neighbors=k)
    full_matrix = compute_tiled_matrix("dtw", query, reference, tile_size=8, device="cpu")
    if reference is None:
        np.fill_diagonal(full_matrix, np.inf)
    neighbor_count = min(k, full_matrix.shape[1] - (reference is None))
    expected_indices = np.argsort(full_matrix, axis=1, kind="stable")[:, :neighbor_count]
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_array_equal(values, np.take_along_axis(full_matrix, expected_indices, axis=1))


@pytest.mark.parametrize("threshold", [-1, 0, 1.7320508, 1e300])
@pytest.mark.parametrize("reference", [None, generate_tied_series(1, 41)], ids=["self", "cross"])
def test_pairs_equal_a_mask_of_the_full_matrix(compute_dtw, threshold, reference):
    query = generate_tied_series(0, 75)
    rows, columns, values = compute_dtw(query, reference, threshold=threshold)
    full_matrix = compute_tiled_matrix("dtw", query, reference, tile_size=8, device="cpu")
    is_within_threshold = full_matrix <= min(threshold, 1e30)
    if reference is None:
        is_within_threshold = np.triu(is_within_threshold, 1)
    np.testing.assert_array_equal([rows, columns], is_within_threshold.nonzero())
    np.testing.assert_array_equal(values, full_matrix[rows, columns])


def test_results_that_span_several_batches_are_in_order(device):
    series = generate_tied_series(0, 2500)
    full_matrix = dtw_matrix(series, device="cpu")
    compute_dtw = partial(compute_tiled_matrix, "dtw", series, tile_size=2048, block_size=512, device=device)
    rows, columns, values = compute_dtw(threshold=2)
    np.testing.assert_array_equal([rows, columns], np.triu(full_matrix <= 2, 1).nonzero())
    np.testing.assert_array_equal(values, full_matrix[rows, columns])
    np.fill_diagonal(full_matrix, np.inf)
    np.testing.assert_array_equal(compute_dtw(neighbors=600).index, full_matrix.argsort(axis=1, kind="stable")[:, :600])


def test_single_record_has_no_neighbors(device):
    assert dtw_matrix([[1, 2]], neighbors=3, device=device).index.shape == (1, 0)


@pytest.mark.parametrize(("query_count", "expected_chunks"), [(2, (2, 65_536)), (200, (200, 16_384))])
def test_tile_width_increases_for_small_query_counts(run_cli, query_count, expected_chunks):
    values = np.random.default_rng(0).normal(size=(70_000, 2)).astype(np.float32)
    np.save("reference.npy", values)
    np.save("query.npy", values[:query_count])
    run_cli("dtw query.npy reference.npy -o out.zarr")
    matrix = warpmill.open("out.zarr").matrix
    assert matrix.encoding["chunks"] == expected_chunks
    np.testing.assert_allclose(matrix[1], np.linalg.norm(values - values[1], axis=1), rtol=1e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss has other units elsewhere")
@pytest.mark.parametrize("flags", ["", "--neighbors 300", "--neighbors 1000", "--threshold 1e9", "--threshold 0.1"])
def test_peak_memory_is_bounded_and_estimated_within_a_factor_of_1_5(run_cli, flags):
    np.save("many.npy", np.random.default_rng(0).normal(size=(10_000, 4)).astype(np.float32))
    dtw_matrix(np.load("many.npy")[:100], device="cpu")  # Populate the kernel cache.
    command = f"dtw many.npy -o out.zarr --device cpu --workers 2 {flags}"
    estimated_bytes = 1e6 * float(re.search(r"memory: about (\S+) MB", run_cli(f"{command} --dry-run"))[1])
    peak_bytes = measure_peak_memory([sys.executable, "-m", "warpmill", *command.split()])
    assert Path("out.zarr").exists()
    assert peak_bytes < 1e9
    assert 1 / 1.5 < estimated_bytes / peak_bytes < 1.5
