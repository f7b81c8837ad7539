"""A direct float64 implementation of the search in docs/search.md: list every stretch, sort, and select greedily."""

import numba
import numpy as np

from tests.reference.dtw import compute_radius


def search_subsequences(query, recordings, hits=1, window=None, znorm=False):
    """Return the (recording index, start, end, sum of squares) of the best `hits` of `query` in `recordings`."""
    query = _convert_to_samples(query)
    length = len(query)
    candidates = []
    for index, recording in enumerate(map(_convert_to_samples, recordings)):
        for start in range(len(recording)):
            stretch = recording[start : start + length]
            if window is None and not znorm:
                costs = _compute_last_row(query, recording[start:], len(recording) + length)
                candidates += [(cost, index, end, -start) for end, cost in enumerate(costs.tolist(), start + 1)]
            elif len(stretch) == length:
                pair = map(_z_normalize_series, (query, stretch)) if znorm else (query, stretch)
                radius = length if window is None else compute_radius(window, length)
                candidates.append((_compute_last_row(*pair, radius)[-1], index, start + length, -start))
    selected_hits = []
    for cost, index, end, negative_start in sorted(candidates):
        if len(selected_hits) == hits:
            break
        if not any(index == hit[0] and -negative_start < hit[2] and hit[1] < end for hit in selected_hits):
            selected_hits.append((index, -negative_start, end, cost))
    return selected_hits


def _convert_to_samples(series):
    return np.array(series, np.float64).reshape(len(series), -1)


def _z_normalize_series(series):
    deviations = series - series[0]
    deviations -= deviations.mean(axis=0)
    standard_deviations = deviations.std(axis=0)
    return deviations / np.where(standard_deviations > 0, standard_deviations, 1)


@numba.njit
def _compute_last_row(query, stretch, radius):
    """Return the global DTW cost of `query` and each prefix of `stretch`, within the band `radius`."""
    table = np.empty((len(query) + 1, len(stretch) + 1))
    table.fill(np.inf)
    table[0, 0] = 0
    for i in range(len(query)):
        for j in range(max(i - radius, 0), min(i + radius + 1, len(stretch))):
            cost = min(table[i, j], table[i, j + 1], table[i + 1, j])
            for channel in range(query.shape[1]):
                cost += (query[i, channel] - stretch[j, channel]) ** 2
            table[i + 1, j + 1] = cost
    return table[-1, 1:]
