"""xarray's arrays and stores."""

import numpy as np
import pytest
import xarray

from tests.support.readers import DATES, RECTANGULAR_SERIES, list_samples
from warpmill import WarpmillError, dtw_matrix, read


@pytest.mark.parametrize(
    ("time_axis", "time_coordinates"), [("Time", {}), ("valid", {"valid": DATES}), ("step", {"step": [10, 20, 30]})]
)
def test_series_are_independent_of_axis_order(tmp_path, time_axis, time_coordinates):
    series_coordinates = {
        "lat": ("s", [1.5, 1.5]),
        "class": ("s", [2.0, 1.0]),
        "name": ("s", np.array(["p", "q"], object)),
    }
    coordinates = time_coordinates | series_coordinates
    array = xarray.DataArray(RECTANGULAR_SERIES.T[None], coordinates, ("channel", time_axis, "s"), "v")
    permuted_array = array[:, [2, 0, 1]] if time_coordinates else array.T
    for index, variant in enumerate([array, array[0], permuted_array]):
        path = tmp_path / f"{index}.zarr"
        variant.to_zarr(path, consolidated=False)
        series = read(path)
        assert list_samples(series) == RECTANGULAR_SERIES.tolist()
        assert series.ids == ["p", "q"]
        assert series.labels == ["2", "1"]
        assert (dtw_matrix(variant) == dtw_matrix(RECTANGULAR_SERIES)).all()


def test_two_time_axes_require_series_in(tmp_path):
    path = tmp_path / "x.zarr"
    xarray.DataArray(RECTANGULAR_SERIES, {"date": DATES[:2]}, ("date", "step"), "v").to_zarr(path, consolidated=False)
    with pytest.raises(WarpmillError, match="'date' and 'step' could both be the time"):
        read(path)
    assert list_samples(read(path, series_in="rows")) == RECTANGULAR_SERIES.tolist()
    assert list_samples(read(path, series_in="columns")) == RECTANGULAR_SERIES.T.tolist()
