"""Warping paths."""

import numpy as np
import pytest

from tests.reference import dtw as reference_dtw
from warpmill import WarpmillError, dtw_matrix, dtw_path
from warpmill.core.collection import create_series_collection
from warpmill.methods.elastic.dtw import create_path_metric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.paths import OPEN_COLUMNS, compute_open_paths, compute_pair_path

MODE_OPTIONS = [{"mode": mode} for mode in ("global", "open_start", "open_end", "open")]
WINDOW_OPTIONS = [{"window": 0}, {"window": 3}]
LENGTH_PAIRS = [(1, 1), (1, 9), (11, 1), (5, 5), (10, 15), (40, 40), (33, 17), (16, 49)]


def generate_warped_sine(length, seed):
    rng = np.random.default_rng(seed)
    times = np.sort(rng.random(length))
    return np.sin(9 * times) + 0.1 * rng.normal(size=length)


def z_normalize_series(series):
    return (series - series.mean()) / series.std()


@pytest.mark.parametrize("block_size", [5, 1024])
@pytest.mark.parametrize("options", MODE_OPTIONS + WINDOW_OPTIONS, ids=str)
def test_path_matches_reference_including_ties(options, block_size, device):
    rng = np.random.default_rng(0)
    dtw_options = DtwOptions(normalize="none", **options)
    for n, m in [*LENGTH_PAIRS, *rng.integers(2, 30, (8, 2))]:
        # Small integers make ties frequent and the costs exact.
        channel_count = 1 + n % 2
        a = rng.integers(3, size=(n, channel_count))
        b = rng.integers(3, size=(m, channel_count))
        pair = create_series_collection([a, b], channel_axis=-1)
        metric = create_path_metric(dtw_options, pair)
        distance, path = compute_pair_path(metric, pair, device, thread_count=2, min_block_size=block_size)
        expected_cost, expected_path = reference_dtw.dtw_path(a, b, dtw_options.mode, dtw_options.window)
        assert round(distance**2) == expected_cost
        assert path.tolist() == expected_path


@pytest.mark.parametrize(
    ("options", "divisor"),
    [({}, 1), ({"mode": "open"}, 2100**0.5), ({"window": "5%", "normalize": "length"}, 3300)],
    ids=str,
)
def test_path_distance_equals_matrix_distance(options, divisor, device):
    a = generate_warped_sine(2100, seed=0)
    b = generate_warped_sine(3300, seed=1)
    distance, path = dtw_path(a, b, znorm=True, device=device, **options)
    assert distance == dtw_matrix([a], [b], znorm=True, device="cpu", **options)[0, 0]
    assert set(map(tuple, np.diff(path, axis=0))) == {(0, 1), (1, 0), (1, 1)}
    differences = z_normalize_series(a)[path[:, 0]] - z_normalize_series(b)[path[:, 1]]
    assert np.linalg.norm(differences) / divisor == pytest.approx(distance, rel=1e-4)


def test_pair_path_uses_the_lengths_after_dropping_missing_samples(device):
    pair = create_series_collection([[0, np.nan, np.nan, 1, 2], [0, 0, 1, 4]])
    metric = create_path_metric(DtwOptions(missing="drop", normalize="length"), pair)
    distance, path = compute_pair_path(metric, pair, device, thread_count=1)
    assert distance == 0.5
    assert path.tolist() == [[0, 0], [0, 1], [1, 2], [2, 3]]


def test_paths_are_independent_of_batch_and_block_size(device):
    series = create_series_collection([generate_warped_sine(length, seed=length) for length in (20, 35, 50, 7)])
    row_records, column_records = np.indices((4, 4)).reshape(2, -1)
    open_axes = np.full(len(row_records), OPEN_COLUMNS)
    arguments = (series, row_records, column_records, open_axes, DtwOptions(mode="open"), device, 2)
    expected = compute_open_paths(*arguments)
    actual = compute_open_paths(*arguments, min_block_size=4, batch_boundary_cells=500)
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array)


def test_path_metric_rejects_matrix_options():
    with pytest.raises(WarpmillError, match="neighbors=2"):
        create_path_metric(DtwOptions(neighbors=2), create_series_collection([[0, 1], [1, 2]]))


def test_pair_above_the_memory_limit_is_rejected():
    pair = create_series_collection(np.zeros((2, 5_000_000), np.float32))
    metric = create_path_metric(DtwOptions(), pair)
    with pytest.raises(WarpmillError, match=r"5,000,000 samples requires 24\.6 GB of memory"):
        compute_pair_path(metric, pair, "cpu", thread_count=1)
