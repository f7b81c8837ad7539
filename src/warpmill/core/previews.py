"""Short curves that a job records in its manifest, so that the report can draw its inputs without reading them."""

from collections.abc import Mapping

import numpy as np
from pydantic import JsonValue

PREVIEW_INTERVAL_COUNT = 160
MAX_PREVIEW_SERIES_COUNT = 24
_RANGE_DIGIT_COUNT = 3


def encode_curve(values: np.ndarray, first_x: int, last_x: int) -> dict[str, JsonValue]:
    """Return the samples `values`, evenly spaced from `first_x` to `last_x`, as JSON. A missing sample is null.

    A long series is reduced to the minimum and maximum of each interval, which preserves its peaks.
    """
    values = values.astype(np.float64)
    if len(values) > 2 * PREVIEW_INTERVAL_COUNT:
        starts = np.arange(PREVIEW_INTERVAL_COUNT) * len(values) // PREVIEW_INTERVAL_COUNT
        values = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]).ravel()
    value_range = np.fmax.reduce(values) - np.fmin.reduce(values)
    if 0 < value_range < np.inf:
        decimal_count = _RANGE_DIGIT_COUNT - int(np.floor(np.log10(value_range)))
        values = np.array([round(value, decimal_count) for value in values.tolist()])
    return {"x": [first_x, last_x], "y": [value if np.isfinite(value) else None for value in values.tolist()]}


def decode_curve(curve: Mapping) -> np.ndarray:
    """Return the (x, y) points of `curve`, which is a result of `encode_curve`."""
    first_x, last_x = curve["x"]
    values = np.array(curve["y"], np.float64)
    return np.column_stack([np.linspace(first_x, last_x, len(values)), values])
