"""The DTW metric, mostly through the Python API."""

import json

import numpy as np
import pytest
from dtaidistance import dtw as dtaidistance_dtw

import warpmill
from tests.reference import CASES_DIRECTORY
from tests.reference import dtw as reference_dtw
from warpmill import WarpmillError, dtw_matrix
from warpmill.core.collection import create_series_collection
from warpmill.methods.elastic.dtw import create_metric
from warpmill.methods.elastic.options import DtwOptions

CASES = json.loads((CASES_DIRECTORY / "dtw.json").read_text())


def create_dtw_metric(**options):
    return create_metric(DtwOptions.parse_values(options), [create_series_collection([[0.0, 1.0]])])


@pytest.mark.parametrize("case", CASES, ids=[case["why"] for case in CASES])
def test_distance_matches_reference_case_in_both_orders(device, case):
    for a, b in ((case["a"], case["b"]), (case["b"], case["a"])):
        distance = dtw_matrix([a], [b], device=device, **case["options"])[0, 0]
        assert distance == pytest.approx(case["distance"], rel=1e-5)


@pytest.mark.parametrize(
    ("dataset_name", "window", "expected_error_count"),
    [
        ("GunPoint", None, 14),
        ("ECG200", None, 23),
        ("Trace", "3%", 1),
        ("SyntheticControl", "6%", 5),
        ("SyntheticControl", None, 2),
    ],
)
def test_nearest_neighbor_errors_match_published_ucr_results(
    device, data_directory, dataset_name, window, expected_error_count
):
    train_series = warpmill.read(data_directory / "series" / f"{dataset_name}_TRAIN.tsv")
    test_series = warpmill.read(data_directory / "series" / f"{dataset_name}_TEST.tsv")
    nearest_indices = dtw_matrix(test_series, train_series, window=window, neighbors=1, device=device).index[:, 0]
    assert (np.array(train_series.labels)[nearest_indices] != test_series.labels).sum() == expected_error_count


def test_z_normalized_spectra_have_expected_distances(device, data_directory):
    matrix = dtw_matrix(warpmill.read(data_directory / "series" / "Rock_TRAIN.tsv"), znorm=True, device=device)
    np.testing.assert_allclose(matrix[0, 1:5], [10.15105, 31.18624, 48.16435, 57.02585], rtol=1e-5)


def test_multivariate_series_of_unequal_lengths_match_reference(device, data_directory):
    vowels = warpmill.read(data_directory / "series" / "JapaneseVowels_TRAIN.ts")
    expected = reference_dtw.compute_matrix([vowels[0], vowels[100]], list(vowels))
    np.testing.assert_allclose(dtw_matrix(vowels, device=device)[[0, 100]], expected, rtol=1e-5)


@pytest.mark.parametrize("radius", [None, 0, 7])
def test_matrix_matches_dtaidistance(device, radius):
    rng = np.random.default_rng(0)
    series = [rng.normal(size=length) for length in rng.integers(20, 90, 15)]
    window = None if radius is None else radius + 1
    expected = [
        [dtaidistance_dtw.distance_fast(a, b, window=window, use_pruning=False) for b in series] for a in series
    ]
    np.testing.assert_allclose(dtw_matrix(series, window=radius, dtype="float64", device=device), expected, rtol=1e-12)


@pytest.mark.parametrize("options", [{}, {"mode": "open"}, {"window": "7%", "znorm": True}], ids=str)
def test_distance_is_independent_of_order_batch_and_worker_count(device, options):
    rng = np.random.default_rng(1)
    series = [rng.normal(size=length) for length in rng.integers(1, 200, 70)]
    full_matrix = dtw_matrix(series, device=device, **options)
    subset_indices = rng.permutation(70)[:41]
    subset_matrix = dtw_matrix([series[i] for i in subset_indices], device="cpu", workers=1, **options)
    assert (subset_matrix == full_matrix[np.ix_(subset_indices, subset_indices)]).all()
    assert (dtw_matrix(series[5:6], series, device=device, **options) == full_matrix[5:6]).all()


def test_percentage_window_has_no_rounding_error(device):
    # In floating point, 0.07 * 100 is greater than 7, and its ceiling is 8.
    series = np.random.default_rng(2).normal(size=(9, 100)).cumsum(axis=1)
    assert (dtw_matrix(series, window="7%", device=device) == dtw_matrix(series, window=7, device=device)).all()


def test_zero_window_distance_equals_euclidean_distance(device):
    series = np.random.default_rng(2).normal(size=(9, 100)).cumsum(axis=1)
    expected = np.linalg.norm(series[:, None] - series, axis=2)
    np.testing.assert_allclose(dtw_matrix(series, window=0, device=device), expected, rtol=1e-5)


def test_series_of_over_a_million_samples_is_exact_in_float64(device):
    recording = np.random.default_rng(3).normal(size=1_100_003)
    matrix = dtw_matrix([recording[700_000:700_050], [0.5]], [recording], mode="open", device=device)
    assert matrix.dtype == np.float64
    np.testing.assert_allclose(matrix[:, 0], [0, np.abs(recording - 0.5).min()], rtol=1e-12)
    shifted_distance = dtw_matrix([recording], [recording + 1], window=0, device=device)[0, 0]
    assert shifted_distance == pytest.approx(len(recording) ** 0.5)


@pytest.mark.parametrize(
    ("window", "expected_self_work", "expected_cross_work"),
    [
        (None, 6010000.0, 6450000.0),
        (5, 646974.4451375634, 837268.2137090786),
        ("10%", 1799692.4451375634, 2075918.699145972),
    ],
)
def test_work_estimate_is_compatible_with_stored_tile_sizes(window, expected_self_work, expected_cross_work):
    metric = create_dtw_metric(window=window)
    query_lengths = np.array([900, 1000, 1100])
    assert metric.estimate_work(query_lengths) == expected_self_work
    assert metric.estimate_work(query_lengths, np.array([950, 1200])) == expected_cross_work


def test_key_fields_match_stored_tile_keys():
    assert list(create_dtw_metric(window="10%", neighbors=3).get_key_fields().items()) == [
        ("mode", "global"),
        ("normalize", "none"),
        ("window", "10%"),
        ("znorm", False),
        ("missing", "error"),
        ("dtype", "float32"),
    ]


def test_path_work_estimate_is_ten_times_the_table_size():
    assert create_dtw_metric().estimate_path_work(np.array([30, 40])) == 10 * 30 * 40


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([[1, 2], [1, np.nan, 2]], {}, "record '1' has a missing value at sample 1"),
        ([[1, np.inf]], {"missing": "drop"}, "infinite"),
        ([[1, 2], []], {}, "record '1' is empty"),
        ([], {}, "no series"),
        ([["a", "b"]], {}, "real numbers"),
        ("file.tsv", {}, "warpmill.read"),
        ([np.ones((3, 2)), np.ones((3, 3))], {}, "channels"),
        ([[1e200, 0]], {}, "overflow"),
        ([[1e-200, 0]], {}, "underflow float64; rescale"),
        ([[1e30, 0]], {"dtype": "float32"}, "set dtype to auto"),
        ([[1, 2]], {"window": 1, "mode": "open"}, "window requires mode global"),
        ([[1, 2]], {"window": 0.1}, r"percentage .* learn \(got 0.1\)$"),
        ([[1, 2]], {"window": "101%"}, "from 0% to 100%"),
        ([[1, 2]], {"window": -1}, "got -1"),
        ([[1, 2]], {"widow": 1}, "did you mean 'window'"),
        ([[1, 2]], {"neighbors": 0}, "neighbors"),
        ([[1, 2]], {"neighbors": 1, "threshold": 1}, "not both"),
        (np.ones((2_000_000, 1)), {}, "16 TB of memory"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_raises_descriptive_error(series, options, message):
    with pytest.raises(WarpmillError, match=message):
        dtw_matrix(series, **options)
