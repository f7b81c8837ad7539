"""The search with `window` or `znorm` equals the greedy selection from all stretches, for any tile length."""

import numpy as np
import pytest

from tests.support.subsequences import assert_matches_reference, run_search


@pytest.mark.parametrize("tile_size", [None, 50])
@pytest.mark.parametrize("window", [0, 2, "30%", 100])
def test_hits_and_ties_match_reference(device, tile_size, window):
    rng = np.random.default_rng(0)
    queries = [rng.integers(0, 3, length) for length in (1, 6, 19)]
    recordings = [rng.integers(0, 3, length) for length in (3, 700, 19, 70)]
    table = run_search(queries, recordings, device, tile_size, hits=7, window=window)
    assert_matches_reference(table, queries, recordings, hits=7, window=window)


@pytest.mark.parametrize(("channel_count", "window", "dtype"), [(1, 3, "float32"), (9, None, "float64")])
def test_normalised_hits_match_reference_despite_offsets(device, channel_count, window, dtype):
    rng = np.random.default_rng(0)
    queries = [rng.normal(size=(length, channel_count)).cumsum(axis=0) for length in (13, 32)]
    recordings = [rng.normal(size=(1500, channel_count)).cumsum(axis=0)]
    recordings[0][500:1000] += 1e14
    options = {"hits": 6, "window": window, "znorm": True}
    table = run_search(queries, recordings, device, dtype=dtype, **options)
    assert_matches_reference(table, queries, recordings, **options)
    assert table.equals(run_search(queries, recordings, "cpu", 77, dtype=dtype, **options))


def test_constant_stretches_become_zeros(device):
    recording = np.r_[np.arange(20) * 1e12, np.full(9, 0.1), np.arange(20)]
    table = run_search([[7, 7, 7, 7]], [recording], device, hits=3, window=1, znorm=True)
    assert table.start.tolist()[:2] == [20, 24]
    np.testing.assert_allclose(table.distance, [0, 0, 2], rtol=1e-6)


def test_equal_stretches_tie_exactly(device):
    period = np.random.default_rng(0).normal(size=23)
    table = run_search([period[:10]], [np.tile(period, 100)], device, 300, hits=5, window=2, znorm=True)
    assert table[["start", "distance"]].values.tolist() == [[23 * index, 0] for index in range(5)]


def test_rounding_of_the_bound_drops_no_tie(device):
    period = np.random.default_rng(0).normal(size=23) * np.logspace(12, -12, 23)
    table = run_search([period], [np.tile(period, 200)], device, hits=3, window=0)
    assert table.start.tolist() == [0, 23, 46]
