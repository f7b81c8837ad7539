"""The metrics of the kind `elastic`. Each is tested in few specializations, because each one is a compilation."""

import json

import numpy as np
import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from tests.reference import elastic as reference_elastic
from tests.support.drivers import compute_matrix_with_driver
from tests.support.tiles import assert_pruned_equals_dense
from warpmill import WarpmillError, dtw_matrix, elastic_path, pairwise_distances
from warpmill.core.collection import create_series_collection
from warpmill.methods.elastic.distances import create_metric
from warpmill.methods.elastic.options import ElasticOptions
from warpmill.methods.elastic.paths import compute_elastic_path

AEON_RESULTS = json.loads((CASES_DIRECTORY / "elastic.json").read_text())
PARAMETERS = {
    "ddtw": {},
    "wdtw": {"steepness": 0.125},
    "adtw": {"penalty": 0.25},
    "erp": {"gap_value": 0.375},
    "lcss": {"epsilon": 0.5},
    "msm": {"cost": 0.25},
    "twe": {"stiffness": 0.03125, "penalty": 0.25},
}
LENGTHS = [3, 4, 5, 8, 9, 17, 17, 24, 25, 33, 57, 130]


def generate_walks(lengths, channel_count=1):
    """Return random walks in multiples of 1/8, whose costs are exact and often tie."""
    rng = np.random.default_rng(len(lengths))
    return [rng.integers(-6, 7, (length, channel_count)).cumsum(axis=0) / 8 for length in lengths]


def resolve_metric(series, **options):
    return create_metric(ElasticOptions.parse_values(options), [create_series_collection(series)])


@pytest.mark.parametrize("case", AEON_RESULTS["cases"], ids=lambda case: f"{case['options']['metric']} {case['pair']}")
def test_reference_matches_aeon(case):
    a, b = AEON_RESULTS["pairs"][case["pair"]]
    assert reference_elastic.compute_distance(a, b, **case["options"]) == pytest.approx(case["distance"], rel=1e-12)


@pytest.mark.parametrize(
    ("metric", "driver_name", "channel_count", "windows"),
    [
        ("ddtw", "many", 3, [2]),
        ("wdtw", "many", 1, [0, "10%", "100%"]),
        ("adtw", "long", 1, [0, 3]),
        ("erp", "long", 2, [0, "12%", "100%"]),
        ("lcss", "long", 1, [0, "12%", "100%"]),
        ("msm", "many", 2, [None]),
        ("twe", "long", 9, [None]),
    ],
)
def test_matrix_matches_reference_and_equals_cpu_result(device, metric, driver_name, channel_count, windows):
    series = generate_walks(LENGTHS, channel_count)
    dtype = "float64" if channel_count > 2 else "float32"
    for window in windows:
        options = {"metric": metric, "window": window, **PARAMETERS[metric]}
        matrix = compute_matrix_with_driver("elastic", series, None, device, driver_name, dtype=dtype, **options)
        expected = reference_elastic.compute_matrix(series[1::4], series, **options)
        np.testing.assert_allclose(matrix[1::4], expected, rtol=1e-12 if dtype == "float64" else 1e-5, atol=1e-15)
        cpu_rows = compute_matrix_with_driver(
            "elastic", series[::3], series, "cpu", driver_name, dtype=dtype, **options
        )
        np.testing.assert_array_equal(matrix[::3], cpu_rows, strict=True)


def test_time_differences_of_a_long_pair_span_strips_and_intervals(device):
    # The second series repeats one sample 5,000 times, which shifts the remaining 299 matches by that many samples.
    a = np.repeat(np.arange(300.0)[:, None] * 1e4, 9, axis=1)
    b = np.concatenate([np.zeros((5000, 9)), a])
    options = {"metric": "twe", "stiffness": 0.125, "dtype": "float64"}
    matrix = compute_matrix_with_driver("elastic", [a], [b], device, "long", **options)
    assert matrix[0, 0] == 5000 * 1.125 + 299 * 2 * 0.125 * 5000


@pytest.mark.parametrize("metric", ["ddtw", "adtw", "erp", "lcss", "twe"])
def test_path_matches_reference_across_blocks(device, metric):
    series = generate_walks([41, 37])
    for window in (None, 2):
        options = {"metric": metric, "window": window, **PARAMETERS[metric]}
        pair = create_series_collection(series)
        distance, path = compute_elastic_path(resolve_metric(series, **options), pair, device, 1, min_block_size=16)
        expected_distance, expected_path = reference_elastic.compute_path(*series, **options)
        assert distance == pytest.approx(expected_distance, rel=1e-6)
        assert path.tolist() == expected_path


def test_erp_path_marks_leading_gaps(device):
    distance, path = elastic_path([1, 5, 7], [5, 7, 2], "erp", device=device)
    assert (distance, path.tolist()) == (3, [[0, -1], [1, 0], [2, 1], [-1, 2]])


@pytest.mark.parametrize(("metric", "window", "threshold"), [("wdtw", 3, 1), ("msm", None, 9)])
def test_pruned_result_equals_dense_result(device, metric, window, threshold):
    series = generate_walks(np.arange(90) % 7 + 20)
    options = {"metric": metric, "window": window, "device": device, **PARAMETERS[metric]}
    assert_pruned_equals_dense("elastic", series, neighbors=3, **options)
    assert len(assert_pruned_equals_dense("elastic", series, threshold=threshold, **options).value) > 10


def test_msm_makes_five_errors_on_face_four(device, data_directory):
    train_series = warpmill.read(data_directory / "series" / "FaceFour_TRAIN.tsv")
    test_series = warpmill.read(data_directory / "series" / "FaceFour_TEST.tsv")
    nearest_indices = pairwise_distances(test_series, train_series, "msm", neighbors=1, device=device).index[:, 0]
    assert (np.array(train_series.labels)[nearest_indices] != test_series.labels).sum() == 5


def test_metric_dtw_equals_dtw_matrix(device):
    series = [np.append(walk, np.nan) for walk in generate_walks(LENGTHS)]
    options = {"window": "10%", "znorm": True, "missing": "drop", "device": device}
    np.testing.assert_array_equal(pairwise_distances(series, **options), dtw_matrix(series, **options), strict=True)


def test_command_stores_resolved_parameters(run_cli, series):
    run_cli("elastic series.npy --metric msm -o msm.zarr")
    options = warpmill.open("msm.zarr").attrs["options"]
    assert (options["metric"], options["cost"], options["penalty"]) == ("msm", 1, None)


@pytest.mark.parametrize(
    ("series", "options", "expected_dtype"),
    [
        ([[0.5, 2]], {"metric": "lcss"}, "float32"),
        ([[0.1, 1.1]], {"metric": "lcss"}, "float64"),
        ([np.ones(2000)], {"metric": "wdtw"}, "float32"),
        ([np.ones(3000)], {"metric": "wdtw"}, "float64"),
        ([[1, 2]], {"metric": "adtw", "penalty": 1e38}, "float64"),
        ([1e9 + np.arange(9.0) ** 2], {"metric": "ddtw"}, "float32"),
    ],
)
def test_auto_dtype_depends_on_the_metric(series, options, expected_dtype):
    assert resolve_metric(series, **options).dtype == expected_dtype


@pytest.mark.parametrize(
    ("series", "options", "message"),
    [
        ([[1]], {"metric": "edr"}, "metric: Input should be 'dtw', .*got 'edr'"),
        ([[1]], {"cost": 1}, r"cost requires metric msm \(got dtw, which takes no parameter\)"),
        ([[1]], {"metric": "msm", "penalty": 1}, r"penalty requires metric adtw or twe \(got msm, which takes cost\)"),
        ([[1]], {"metric": "msm", "cost": -1}, "cost: .* greater than or equal to 0"),
        ([[1]], {"metric": "erp", "gap_value": np.nan}, "gap_value: .* finite"),
        ([[1]], {"metric": "twe", "penalty": 1e300}, r"penalty 1e\+300 would overflow float64"),
        ([[1, 2, 3], [1, 2]], {"metric": "ddtw"}, r"record '1' is too short for ddtw, .*\(got 2\)"),
        ([np.ones(3000)], {"metric": "wdtw", "dtype": "float32"}, "would underflow float32 .* set dtype to auto"),
        ([np.ones(30_000)], {"metric": "wdtw"}, "steepness 0.05 would underflow float64 at 30,000 samples"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_raises_descriptive_error(series, options, message):
    with pytest.raises(WarpmillError, match=message):
        pairwise_distances(series, **options)


def test_msm_path_rejects_several_channels():
    with pytest.raises(WarpmillError, match=r"msm has a separate path for each channel.*\(got 2\)"):
        elastic_path(np.ones((5, 2)), np.ones((6, 2)), "msm")
