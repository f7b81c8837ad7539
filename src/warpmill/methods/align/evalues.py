"""Karlin-Altschul statistics of local alignment scores on uniformly random DNA.

A read of m bases has `K * m * n * exp(-lambda * S)` chance alignments with a score of at least S, on average, in a
search space of n bases. This expectation is the E-value of S. This module is importable without NumPy.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

_MATCH_PROBABILITY = 0.25
_MISMATCH_PROBABILITY = 1 - _MATCH_PROBABILITY
_SEARCH_ITERATIONS = 100  # Sufficient for bisection and ternary search to reach the precision of a float.
_MAX_SERIES_TERMS = 200  # Truncating the series overestimates K, and therefore the E-value.
_SERIES_TOLERANCE = 1e-9
# Below this fraction of the ungapped lambda, chance scores are close to growing linearly with the read length, and the
# first-order gap correction no longer bounds the rate of chance alignments.
_MIN_GAPPED_LAMBDA_FRACTION = 0.7


class ScoreStatistics(NamedTuple):
    """The parameters of the E-value formula."""

    lambda_: float
    k: float


@cache
def compute_ungapped_statistics(match: int, mismatch: int) -> ScoreStatistics | None:
    """Return the ungapped lambda and K of `match` and `mismatch`, or None unless the expected score is negative."""
    if _MATCH_PROBABILITY * match + _MISMATCH_PROBABILITY * mismatch >= 0:
        return None
    lambda_ = _solve_lambda(lambda value: sum(_compute_pair_weights(value, match, mismatch)), match)
    if lambda_ is None:
        return None
    return ScoreStatistics(lambda_, _compute_ungapped_k(lambda_, match, mismatch))


@cache
def compute_gapped_statistics(match: int, mismatch: int, gap_open: int, gap_extend: int) -> ScoreStatistics | None:
    """Return lambda and K for `match`, `mismatch`, `gap_open` and `gap_extend`, or None if E-values are invalid.

    Gaps add chance alignments, so the ungapped lambda would underestimate E-values, by orders of magnitude when gaps
    cost little. The equation for lambda therefore has a first-order gap term. K retains its ungapped value, which is
    higher than the gapped one.
    """
    ungapped_statistics = compute_ungapped_statistics(match, mismatch)
    if ungapped_statistics is None or gap_extend == 0:
        return None

    def compute_step_weight(lambda_: float) -> float:
        """Return the expectation of `exp(lambda_ * score)` for one alignment step, including the gap term."""
        match_weight, mismatch_weight = _compute_pair_weights(lambda_, match, mismatch)
        # The geometric series over the gap length, for insertions and for deletions.
        gap_weight = 2 * math.exp(-lambda_ * gap_open) / -math.expm1(-lambda_ * gap_extend)
        # Equivalent alignments must count once, so a gap counts only between two matches, and only where a differing
        # base prevents it from shifting left.
        return match_weight + mismatch_weight + _MISMATCH_PROBABILITY * match_weight**2 * gap_weight

    lambda_ = _solve_lambda(compute_step_weight, match)
    if lambda_ is None or lambda_ < _MIN_GAPPED_LAMBDA_FRACTION * ungapped_statistics.lambda_:
        return None
    return ScoreStatistics(lambda_, ungapped_statistics.k)


def _compute_pair_weights(lambda_: float, match: int, mismatch: int) -> tuple[float, float]:
    """Return the terms of the scores `match` and `mismatch` in the expectation of `exp(lambda_ * score)`."""
    return _MATCH_PROBABILITY * math.exp(lambda_ * match), _MISMATCH_PROBABILITY * math.exp(lambda_ * mismatch)


def _solve_lambda(compute_weight: Callable[[float], float], match: int) -> float | None:
    """Return the largest lambda at which the convex function `compute_weight` is 1, or None if it is never below 1."""
    max_lambda = -math.log(_MATCH_PROBABILITY) / match  # At max_lambda, the weight of a match alone is 1.
    lower_bound = _find_minimum(compute_weight, max_lambda)
    if compute_weight(lower_bound) >= 1:
        return None
    upper_bound = max_lambda
    for _ in range(_SEARCH_ITERATIONS):
        midpoint = (lower_bound + upper_bound) / 2
        if compute_weight(midpoint) < 1:
            lower_bound = midpoint
        else:
            upper_bound = midpoint
    return lower_bound


def _find_minimum(convex_function: Callable[[float], float], upper_bound: float) -> float:
    """Return the argument between 0 and `upper_bound` that minimises `convex_function`, by ternary search."""
    lower_bound = 0.0
    for _ in range(_SEARCH_ITERATIONS):
        step = (upper_bound - lower_bound) / 3
        if convex_function(lower_bound + step) < convex_function(upper_bound - step):
            upper_bound -= step
        else:
            lower_bound += step
    return upper_bound


def _compute_ungapped_k(lambda_: float, match: int, mismatch: int) -> float:
    """Return K for `lambda_`, `match` and `mismatch`, by Karlin and Altschul's series for lattice scores.

    With S the score of n random pairs, term n of sigma is `(P(S >= 0) + E[exp(lambda_ * S); S < 0]) / n`.
    """
    match_weight, mismatch_weight = _compute_pair_weights(lambda_, match, mismatch)
    sigma = 0.0
    for n in range(1, _MAX_SERIES_TERMS + 1):
        term = 0.0
        for match_count in range(n + 1):
            mismatch_count = n - match_count
            if match_count * match + mismatch_count * mismatch >= 0:
                weight = _MATCH_PROBABILITY**match_count * _MISMATCH_PROBABILITY**mismatch_count
            else:
                weight = match_weight**match_count * mismatch_weight**mismatch_count
            term += math.comb(n, match_count) * weight
        sigma += term / n
        if term < _SERIES_TOLERANCE:
            break
    lattice_span = math.gcd(match, mismatch)
    mean_aligned_score = match * match_weight + mismatch * mismatch_weight
    return lattice_span * math.exp(-2 * sigma) / (mean_aligned_score * -math.expm1(-lambda_ * lattice_span))
