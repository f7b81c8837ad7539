"""Missing values and invalid inputs of a search."""

import numpy as np
import pytest

import warpmill
from tests.support.subsequences import run_search


@pytest.fixture
def recordings():
    """Return two recordings with isolated NaN, a leading gap, and a gap that is longer than a tile."""
    rng = np.random.default_rng(0)
    values = [rng.normal(size=length).astype(np.float32) for length in (40_000, 300)]
    for recording in values:
        recording[:-1][rng.random(len(recording) - 1) < 0.2] = np.nan
        recording[:30] = np.nan
    values[0][1000:20_000] = np.nan
    return values


def test_dropped_samples_count_in_the_indices(recordings):
    retained_indices = [np.flatnonzero(~np.isnan(recording)) for recording in recordings]
    compact_recordings = [recording[~np.isnan(recording)] for recording in recordings]
    queries = [compact_recordings[0][770:790], compact_recordings[1][:9]]
    expected = run_search(queries, compact_recordings, hits=4)
    for row in expected.itertuples():
        indices = retained_indices[int(row.recording)]
        expected.loc[row.Index, ["start", "end"]] = indices[row.start], indices[row.end - 1] + 1
    assert run_search(queries, recordings, tile_size=4096, hits=4, missing="drop").equals(expected)


def test_interpolation_crosses_tiles_but_not_recordings(recordings):
    def interpolate_gaps(values):
        return np.interp(np.arange(len(values)), np.flatnonzero(~np.isnan(values)), values[~np.isnan(values)])

    complete_recordings = list(map(interpolate_gaps, recordings))
    queries = [complete_recordings[0][8180:8200], complete_recordings[1][:40]]
    expected = run_search(queries, complete_recordings, hits=4, window=2, dtype="float32")
    actual = run_search(queries, recordings, tile_size=4096, hits=4, window=2, dtype="float32", missing="interpolate")
    assert actual.equals(expected)
    assert actual.distance[[0, 4]].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("recordings", "options", "message"),
    [
        ([[1, 2], [1, np.nan, 3]], {}, "record '1' has a missing value at sample 1"),
        ([[1, np.inf, 3]], {"missing": "drop"}, "record '0' has an infinite value at sample 1"),
        (np.array([[1, 2], [np.nan, np.nan]]), {}, "record '1' is empty"),
        (np.ones((1, 5, 2)), {}, "expected 1 channels, as in queries"),
        ([[1, 2]], {"window": 1}, "has 3 samples, and the longest series of recordings has 2"),
        ([[1, 2, 1e200]], {"znorm": True}, "znorm requires a maximum magnitude"),
        ([[1, 2, 1e30]], {"dtype": np.float32}, "would overflow float32"),
        ([[1, 2, 3]], {"hits": 0}, "hits: Input should be greater than or equal to 1"),
        ([[1, 2, 3]], {"window": "learn"}, "window: expected a non-negative integer or a percentage"),
    ],
)
def test_invalid_input_is_rejected(recordings, options, message):
    with pytest.raises(warpmill.WarpmillError, match=message):
        warpmill.search_subsequences([1, 2, 3], recordings, **options)


def test_channel_without_numbers_cannot_be_interpolated():
    recordings = [np.ones((5, 2)), np.tile([1, np.nan], (5, 1))]
    with pytest.raises(warpmill.WarpmillError, match="record '1' cannot be interpolated: channel 1"):
        run_search([np.ones((3, 2))], recordings, missing="interpolate")
