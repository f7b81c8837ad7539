"""A direct float64 implementation of the definitions in docs/elastic.md."""

import math

import numpy as np

from tests.reference.dtw import compute_radius

_MOVES = ((1, 1), (1, 0), (0, 1))  # In the order that breaks ties.


def compute_matrix(query, reference, metric, **options):
    """Return the distance of each series of `query` to each of `reference`."""
    return np.array([[compute_distance(a, b, metric, **options) for b in reference] for a in query])


def compute_distance(a, b, metric, **options):
    """Return the distance `metric` of the series `a` and `b`."""
    a = _convert_to_samples(a)
    b = _convert_to_samples(b)
    if metric == "msm":
        return sum(compute_path(x, y, metric, **options)[0] for x, y in zip(a.T, b.T, strict=True))
    return compute_path(a, b, metric, **options)[0]


def compute_path(a, b, metric, window=None, **parameters):
    """Return the distance `metric` of the series `a` and `b`, and their path as a list of [i, j]."""
    a = _convert_to_samples(a)
    b = _convert_to_samples(b)
    if metric == "ddtw":
        distance, path = compute_path(_differentiate_samples(a), _differentiate_samples(b), "dtw", window)
        return distance, [[0, 0], *([i + 1, j + 1] for i, j in path), [len(a) - 1, len(b) - 1]]
    distances = np.linalg.norm(a[:, None] - b, axis=2)
    move_costs = _MOVE_COSTS[metric](a, b, distances, **parameters)
    cost, steps = _find_optimal_path(len(a), len(b), move_costs, window, has_leading_gaps=metric in ("erp", "lcss"))
    if metric == "lcss":
        matches = [[i, j] for i, j, move in steps if move == (1, 1) and move_costs(i, j)[0] == 0]
        return 1 - len(matches) / min(len(a), len(b)), matches
    if metric == "erp":
        return cost, [[i if move[0] else -1, j if move[1] else -1] for i, j, move in steps]
    return math.sqrt(cost) if metric.endswith("dtw") else cost, [[i, j] for i, j, _ in steps]


def _convert_to_samples(series):
    return np.asarray(series, float).reshape(len(series), -1)


def _differentiate_samples(samples):
    return (samples[1:-1] - samples[:-2] + (samples[2:] - samples[:-2]) / 2) / 2


def _find_optimal_path(n, m, move_costs, window, has_leading_gaps):
    """Return the minimum cost of an n by m table, and the (i, j, move) of each cell of its path.

    `move_costs(i, j)` returns the cost of each of `_MOVES` into a cell. With `has_leading_gaps`, i or j can be -1.
    """
    radius = compute_radius(window, max(n, m))
    first_index = -1 if has_leading_gaps else 0
    table = {(-1, -1): (0.0, None)}
    for i in range(first_index, n):
        for j in range(max(first_index, i - radius - max(0, n - m)), min(m, i + radius + max(0, m - n) + 1)):
            candidates = [
                (table[i - move[0], j - move[1]][0] + cost, move)
                for move, cost in zip(_MOVES, move_costs(i, j), strict=True)
                if (i - move[0], j - move[1]) in table
            ]
            if candidates:
                table[i, j] = min(candidates, key=lambda candidate: candidate[0])
    steps = []
    i, j = n - 1, m - 1
    while move := table[i, j][1]:
        steps.append((i, j, move))
        i, j = i - move[0], j - move[1]
    return table[n - 1, m - 1][0], steps[::-1]


def _define_adtw(a, b, distances, penalty=1):
    squares = distances**2
    return lambda i, j: (squares[i, j], squares[i, j] + penalty, squares[i, j] + penalty)


def _define_dtw(a, b, distances):
    return _define_adtw(a, b, distances, penalty=0)


def _define_wdtw(a, b, distances, steepness=0.05):
    def compute_move_costs(i, j):
        weight = 1 / (1 + math.exp(-steepness * (abs(i - j) - max(len(a), len(b)) / 2)))
        return [weight * distances[i, j] ** 2] * 3

    return compute_move_costs


def _define_erp(a, b, distances, gap_value=0):
    row_gaps = np.linalg.norm(a - gap_value, axis=1)
    column_gaps = np.linalg.norm(b - gap_value, axis=1)
    return lambda i, j: (distances[i, j], row_gaps[i], column_gaps[j])


def _define_lcss(a, b, distances, epsilon=1):
    """Count the unmatched samples of both series."""
    return lambda i, j: (0 if distances[i, j] <= epsilon else 2, 1, 1)


def _define_msm(a, b, distances, cost=1):
    a = a[:, 0]
    b = b[:, 0]

    def compute_split_cost(value, previous_value, other_value):
        if min(previous_value, other_value) <= value <= max(previous_value, other_value):
            return cost
        return cost + min(abs(value - previous_value), abs(value - other_value))

    def compute_move_costs(i, j):
        return distances[i, j], compute_split_cost(a[i], a[i - 1], b[j]), compute_split_cost(b[j], b[j - 1], a[i])

    return compute_move_costs


def _define_twe(a, b, distances, stiffness=0.001, penalty=1):
    row_deletions = np.linalg.norm(a - np.roll(a, 1, axis=0), axis=1) + stiffness + penalty
    column_deletions = np.linalg.norm(b - np.roll(b, 1, axis=0), axis=1) + stiffness + penalty

    def compute_move_costs(i, j):
        previous_distance = distances[i - 1, j - 1] if i and j else 0
        return distances[i, j] + previous_distance + 2 * stiffness * abs(i - j), row_deletions[i], column_deletions[j]

    return compute_move_costs


_MOVE_COSTS = {
    "dtw": _define_dtw,
    "wdtw": _define_wdtw,
    "adtw": _define_adtw,
    "erp": _define_erp,
    "lcss": _define_lcss,
    "msm": _define_msm,
    "twe": _define_twe,
}
