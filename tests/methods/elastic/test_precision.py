"""The selection of float32 or float64."""

import numpy as np
import pytest

from tests.reference import dtw as reference_dtw
from warpmill import dtw_matrix


@pytest.mark.parametrize(
    ("offset", "scale", "expected_dtype"),
    [(0, 1, "float32"), (1e9, 1, "float64"), (0, 1e25, "float64"), (0, 1e-25, "float64")],
)
def test_auto_dtype_depends_on_offset_and_scale(device, offset, scale, expected_dtype):
    series = offset + scale * np.random.default_rng(4).normal(size=(4, 50))
    matrix = dtw_matrix(series, device=device)
    assert matrix.dtype == expected_dtype
    np.testing.assert_allclose(matrix, reference_dtw.compute_matrix(series), rtol=1e-5)


@pytest.mark.parametrize(("levels", "expected_dtype"), [((0.1, 0.2), "float32"), ((1e9 + 1, 1e9 + 2), "float64")])
def test_auto_dtype_preserves_difference_between_constant_series(levels, expected_dtype):
    assert dtw_matrix([np.full(5, level) for level in levels]).dtype == expected_dtype


def test_auto_dtype_is_float64_for_small_steps_with_level_shift():
    levels = np.repeat([1e6, 2e6], 25)
    assert dtw_matrix(levels + 0.01 * np.random.default_rng(5).normal(size=(2, 50))).dtype == "float64"
