"""The open-ended search equals the greedy selection from all stretches, for any tile length."""

import numpy as np
import pytest

import warpmill
from tests.support.subsequences import assert_matches_reference, run_search


@pytest.mark.parametrize("tile_size", [None, 32, 96])
@pytest.mark.parametrize("seed", range(3))
def test_hits_and_ties_match_reference(device, tile_size, seed):
    rng = np.random.default_rng(seed)
    queries = [rng.integers(0, 3, length) for length in (1, 6, 37)]
    recordings = [rng.integers(0, 3, length) for length in (3, 150, 1, 70)]
    assert_matches_reference(run_search(queries, recordings, device, tile_size, hits=12), queries, recordings, hits=12)


def test_multichannel_float64_hits_match_reference(device):
    rng = np.random.default_rng(0)
    queries = [1e9 + rng.normal(size=(9, 9))]
    recordings = [1e9 + rng.normal(size=(130, 9))]
    table = run_search(queries, recordings, device, 64, hits=5)
    assert table.distance.dtype == np.float64
    assert_matches_reference(table, queries, recordings, hits=5)


@pytest.mark.parametrize("tile_size", [None, 32, 1024])
def test_path_longer_than_many_tiles_is_found(device, tile_size):
    recording = np.zeros(4000)
    recording[[100, 3000, 3100, 3900]] = [5, 7, 5, 6]
    table = run_search([[5, 0, 7]], [recording], device, tile_size, hits=2)
    assert table[["start", "end", "distance"]].values.tolist() == [[100, 3001, 0], [3100, 3901, 1]]


@pytest.mark.parametrize("tile_size", [None, 32])
def test_hits_between_sparse_events_match_reference(device, tile_size):
    rng = np.random.default_rng(1)
    recordings = [rng.integers(1, 6, 400) * (rng.random(400) < 0.02)]
    queries = [[0, 3, 0, 0, 4, 0], [2, 0, 0]]
    assert_matches_reference(run_search(queries, recordings, device, tile_size, hits=9), queries, recordings, hits=9)


def test_paths_that_outlast_the_gpu_rounds_are_found(device):
    recording = np.zeros(150_000)
    recording[[100, 60_000, 61_000, 140_000]] = [5, 7, 5, 6]
    table = run_search([[5, 0, 7]], [recording], device, 1 << 17, hits=2)
    assert table[["start", "end", "distance"]].values.tolist() == [[100, 60_001, 0], [61_000, 140_001, 1]]


def test_hit_is_shortened_to_avoid_a_better_hit(device):
    table = run_search([[2, 5, 1]], [[2, 5, 1, 5, 1, 9]], device, hits=2)
    assert table[["start", "end", "distance"]].values.tolist() == [[0, 3, 0], [3, 5, 3]]


def test_table_has_fewer_rows_if_the_recording_is_exhausted(device):
    assert run_search([[1, 1]], [[1, 1, 1]], device, hits=100).start.tolist() == [0, 1, 2]


def test_best_distance_equals_open_dtw_matrix(device):
    rng = np.random.default_rng(0)
    queries = rng.normal(size=(3, 50)).astype(np.float32)
    recording = rng.normal(size=50_000).astype(np.float32)
    expected = warpmill.dtw_matrix(queries, recording, mode="open", device="cpu")[:, 0]
    assert warpmill.search_subsequences(queries, recording, device=device).distance.tolist() == expected.tolist()
