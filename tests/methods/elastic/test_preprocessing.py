"""Z-normalisation and missing values."""

import numpy as np
import pytest

from tests.reference import dtw as reference_dtw
from warpmill import dtw_matrix


def test_znorm_removes_constant_levels_offsets_and_scales():
    series = [np.full(9, 0.1), np.zeros(4), 1e9 + np.arange(7.0), np.arange(7.0) * 1e-30]
    matrix = dtw_matrix(series, znorm=True)
    assert matrix[0, 1] == 0
    assert matrix[2, 3] == pytest.approx(0, abs=1e-6)
    assert matrix[0, 2] == pytest.approx(reference_dtw.compute_distance(series[1], series[2], znorm=True), rel=1e-6)


@pytest.mark.parametrize(("missing", "expected_series"), [("drop", [1, 4]), ("interpolate", [1, 1, 2.5, 4])])
def test_missing_values_are_dropped_or_interpolated(missing, expected_series):
    query = [np.nan, 1, np.nan, 4, np.nan, np.nan]
    reference = [0.0, 2, 3]
    distance = dtw_matrix([query], [reference], missing=missing)[0, 0]
    assert distance == pytest.approx(reference_dtw.compute_distance(expected_series, reference))


def test_trailing_nan_is_treated_as_padding():
    assert dtw_matrix([[0, 2, 3, np.nan]], [[0.0, 2, 3]])[0, 0] == 0
