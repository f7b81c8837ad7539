"""DTW on each driver of each device, at lengths around every strip and step size."""

import numpy as np
import pytest

from tests.reference import dtw as reference_dtw
from tests.support.drivers import compute_matrix_with_driver

BOUNDARY_LENGTHS = [
    1,
    2,
    3,
    4,
    5,
    7,
    8,
    9,
    15,
    16,
    17,
    31,
    32,
    33,
    63,
    64,
    65,
    95,
    96,
    97,
    127,
    128,
    129,
    191,
    193,
    300,
]
UNBANDED_OPTIONS = [
    {"normalize": "rms"},
    {"mode": "open"},
    {"mode": "open_start", "normalize": "length"},
    {"mode": "open_end", "normalize": "none"},
]
BANDED_OPTIONS = [{"window": 0}, {"window": 3}, {"window": "10%"}, {"window": 10**12}]
ALL_OPTIONS = [{}, *UNBANDED_OPTIONS, *BANDED_OPTIONS]


def generate_random_walks(seed, lengths, channel_count=1):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=(length, channel_count)).cumsum(axis=0).astype(np.float32) for length in lengths]


def compute_dtw_matrix(device, driver, query, reference=None, **options):
    return compute_matrix_with_driver("dtw", query, reference, device, driver, **options)


@pytest.mark.parametrize("options", ALL_OPTIONS, ids=str)
def test_ragged_series_match_reference_and_are_symmetric(device, driver, options):
    query = generate_random_walks(1, BOUNDARY_LENGTHS + BOUNDARY_LENGTHS[::2])
    reference = generate_random_walks(2, BOUNDARY_LENGTHS[::-2])
    self_matrix = compute_dtw_matrix(device, driver, query, **options)
    np.testing.assert_allclose(self_matrix, reference_dtw.compute_matrix(query, **options), rtol=1e-5)
    assert (self_matrix == self_matrix.T).all()
    cross_matrix = compute_dtw_matrix(device, driver, query, reference, **options)
    np.testing.assert_allclose(cross_matrix, reference_dtw.compute_matrix(query, reference, **options), rtol=1e-5)
    assert (compute_dtw_matrix(device, driver, reference, query, **options) == cross_matrix.T).all()


@pytest.mark.parametrize("options", ALL_OPTIONS, ids=str)
@pytest.mark.parametrize(
    "lengths",
    [[150] * 35, [*range(400, 410)], [700, 9, 650, *range(1, 70)], [2047, 2048, 2049, 4200, 6150, 5]],
    ids=len,
)
def test_uniform_and_skewed_length_distributions_match_reference(device, driver, options, lengths):
    series = generate_random_walks(3, lengths)
    expected = reference_dtw.compute_matrix(series[:3], series, **options)
    np.testing.assert_allclose(compute_dtw_matrix(device, driver, series, **options)[:3], expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("dtype", "channel_count", "window"),
    [
        ("float64", 1, None),
        ("float64", 3, 5),
        ("float32", 2, None),
        ("float32", 6, "20%"),
        ("float32", 12, None),
        ("float64", 40, 2),
    ],
)
def test_each_dtype_and_channel_count_matches_reference(device, driver, dtype, channel_count, window):
    series = generate_random_walks(4, [*BOUNDARY_LENGTHS[::2], 700, 701], channel_count)
    matrix = compute_dtw_matrix(device, driver, series, dtype=dtype, window=window)
    assert matrix.dtype == dtype
    tolerance = 1e-5 if dtype == "float32" else 1e-13
    np.testing.assert_allclose(matrix, reference_dtw.compute_matrix(series, window=window), rtol=tolerance)


@pytest.mark.parametrize("options", [*UNBANDED_OPTIONS, {"window": "10%"}, {"dtype": "float64"}], ids=str)
def test_drivers_and_devices_are_bit_identical(device, driver, options):
    # The cost of this pair is subnormal in float32, which detects flushing to zero.
    subnormal_pair = [np.array([[1.0], [3e-21]]), np.array([[1.0], [0.0]])]
    series = [*generate_random_walks(5, [*BOUNDARY_LENGTHS, 2500]), *subnormal_pair]
    expected = compute_dtw_matrix("cpu", "many", series, thread_count=1, **options)
    assert (compute_dtw_matrix(device, driver, series, **options) == expected).all()


@pytest.mark.parametrize("options", [{}, {"mode": "open"}, {"window": "45%"}], ids=str)
def test_long_pair_split_across_threads_or_warps_matches_reference(device, options):
    a, b = generate_random_walks(6, [17_001, 19_999])
    matrix = compute_dtw_matrix(device, "long", [a], [b], thread_count=3, dtype="float64", **options)
    assert matrix[0, 0] == pytest.approx(reference_dtw.compute_distance(a, b, **options), rel=1e-12)
