"""Open-ended distances to very long series are equal on both devices."""

import numpy as np

import warpmill


def test_short_against_long_series_equals_the_cpu_in_both_orientations(device):
    rng = np.random.default_rng(0)
    short_series = [rng.normal(size=length) for length in (5, 40)]
    long_series = [rng.normal(size=length) for length in (140_001, 50_000)]
    expected = warpmill.dtw_matrix(short_series, long_series, mode="open", device="cpu")
    assert (warpmill.dtw_matrix(long_series, short_series, mode="open", device=device) == expected.T).all()
    assert (warpmill.dtw_matrix(short_series, long_series, mode="open", device=device) == expected).all()
