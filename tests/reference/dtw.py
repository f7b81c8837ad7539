"""A direct float64 implementation of the DTW definition in docs/dtw.md."""

import math
from fractions import Fraction

import numba
import numpy as np

_OPEN_START_MODES = ("open", "open_start")
_OPEN_END_MODES = ("open", "open_end")


def compute_matrix(query, reference=None, **options):
    """Return the distance of each series of `query` to each of `reference`, which defaults to `query`."""
    columns = query if reference is None else reference
    return np.array([[compute_distance(a, b, **options) for b in columns] for a in query])


def compute_distance(a, b, mode="global", normalize=None, window=None, znorm=False):
    """Return the distance of the series `a` and `b`."""
    a = _convert_to_samples(a)
    b = _convert_to_samples(b)
    if znorm:
        a = _z_normalize_series(a)
        b = _z_normalize_series(b)
    shorter_series, longer_series = sorted((a, b), key=len)
    radius = compute_radius(window, len(longer_series))
    open_start = mode in _OPEN_START_MODES
    open_end = mode in _OPEN_END_MODES
    cost = _compute_cost(shorter_series, longer_series, radius, open_start, open_end)
    if len(a) == len(b):
        cost = min(cost, _compute_cost(longer_series, shorter_series, radius, open_start, open_end))

    length = len(longer_series if mode == "global" else shorter_series)
    if normalize is None:
        normalize = "none" if mode == "global" else "rms"
    if normalize == "rms":
        return math.sqrt(cost / length)
    if normalize == "length":
        return math.sqrt(cost) / length
    return math.sqrt(cost)


def dtw_path(a, b, mode="global", radius=None):
    """Return the sum of squares and the warping path of `a` and `b`, from the full table."""
    a = _convert_to_samples(a)
    b = _convert_to_samples(b)
    if radius is None:
        radius = max(len(a), len(b))
    candidates = []
    if mode == "global" or len(b) >= len(a):
        candidates.append(_compute_oriented_path(a, b, mode, radius, open_axis="columns"))
    if mode != "global" and len(a) >= len(b):
        candidates.append(_compute_oriented_path(a, b, mode, radius, open_axis="rows"))
    return min(candidates, key=lambda candidate: candidate[0])


def compute_radius(window, longer_length):
    """Return the band radius in samples for the option `window`."""
    if window is None:
        return longer_length
    if isinstance(window, str):
        return math.ceil(Fraction(window.removesuffix("%")) / 100 * longer_length)
    return window


@numba.njit(cache=True)
def count_band_cells(n, m, radius):
    """Count the cells inside the band of an n by m table, one cell at a time."""
    cell_count = 0
    for i in range(n):
        for j in range(m):
            cell_count += _is_in_band(i, j, n, m, radius)
    return cell_count


def _convert_to_samples(series):
    """Return `series` as a float64 array of shape (sample, channel)."""
    return np.asarray(series, float).reshape(len(series), -1)


def _z_normalize_series(samples):
    deviations = np.where(np.ptp(samples, axis=0) > 0, samples.std(axis=0), np.inf)
    return (samples - samples.mean(axis=0)) / deviations


@numba.njit(cache=True)
def _is_in_band(i, j, n, m, radius):
    return -radius - max(0, n - m) <= j - i <= radius + max(0, m - n)


@numba.njit(cache=True)
def _compute_cost(a, b, radius, open_start, open_end):
    """Return the minimum sum of squares of a path. The open ends are those of `b`."""
    n = len(a)
    m = len(b)
    previous_row = np.full(m + 1, 0.0 if open_start else np.inf)
    previous_row[0] = 0
    for i in range(n):
        row = np.full(m + 1, np.inf)
        for j in range(m):
            if _is_in_band(i, j, n, m, radius):
                row[j + 1] = min(previous_row[j], previous_row[j + 1], row[j])
                for channel in range(a.shape[1]):
                    row[j + 1] += (a[i, channel] - b[j, channel]) ** 2
        previous_row = row
    return previous_row[1:].min() if open_end else previous_row[m]


def _compute_oriented_path(a, b, mode, radius, open_axis):
    """Return the cost and the path when `mode` applies to `open_axis`, which is "rows" (`a`) or "columns" (`b`)."""
    n = len(a)
    m = len(b)
    table = np.full((n + 1, m + 1), np.inf)
    table[0, 0] = 0
    if mode in _OPEN_START_MODES and open_axis == "columns":
        table[0, :] = 0
    elif mode in _OPEN_START_MODES:
        table[:, 0] = 0
    for i, j in np.ndindex(n, m):
        if _is_in_band(i, j, n, m, radius):
            table[i + 1, j + 1] = ((a[i] - b[j]) ** 2).sum() + min(table[i, j], table[i, j + 1], table[i + 1, j])

    i, j = n, m
    if mode in _OPEN_END_MODES and open_axis == "columns":
        j = table[n, 1:].argmin() + 1
    elif mode in _OPEN_END_MODES:
        i = table[1:, m].argmin() + 1
    cost = table[i, j]
    path = []
    while i and j:
        path.append([i - 1, j - 1])
        # min returns the first of equal items, so this order breaks ties.
        i, j = min([(i - 1, j - 1), (i - 1, j), (i, j - 1)], key=table.__getitem__)
    return cost, path[::-1]
