import math

import pytest

from warpmill.methods.align.evalues import compute_gapped_statistics, compute_ungapped_statistics


@pytest.mark.parametrize(
    ("match", "mismatch", "expected_lambda", "expected_k"),
    [(1, -2, 1.33, 0.621), (1, -3, 1.374, 0.711), (1, -4, 1.383, 0.738), (2, -3, 0.634, 0.408)],
)
def test_ungapped_statistics_equal_blast_values(match, mismatch, expected_lambda, expected_k):
    statistics = compute_ungapped_statistics(match, mismatch)
    assert statistics.lambda_ == pytest.approx(expected_lambda, rel=0.0025)
    assert statistics.k == pytest.approx(expected_k, abs=0.0005)


def test_ungapped_statistics_equal_closed_form_for_unit_scores():
    assert compute_ungapped_statistics(1, -1) == pytest.approx((math.log(3), 1 / 3))


def test_scaling_the_scores_scales_only_lambda():
    statistics = compute_gapped_statistics(1, -4, 7, 1)
    assert compute_gapped_statistics(100, -400, 700, 100) == pytest.approx((statistics.lambda_ / 100, statistics.k))


# `blast_lambda` and `blast_k` are BLAST's simulation estimates. Its gap existence cost is `gap_open - gap_extend`.
@pytest.mark.parametrize(
    ("scores", "blast_lambda", "blast_k"),
    [
        ((1, -4, 3, 1), 1.35, 0.61),
        ((1, -4, 2, 1), 1.22, 0.35),
        ((1, -3, 4, 2), 1.37, 0.70),
        ((1, -3, 2, 2), 1.25, 0.42),
        ((1, -2, 3, 1), 1.29, 0.49),
        ((1, -2, 2, 1), 1.14, 0.26),
        ((2, -3, 7, 2), 0.625, 0.41),
        ((2, -3, 4, 2), 0.515, 0.14),
        ((1, -1, 3, 1), 0.99, 0.17),
    ],
    ids=str,
)
def test_gapped_evalue_is_not_below_blast_evalue(scores, blast_lambda, blast_k):
    statistics = compute_gapped_statistics(*scores)
    assert statistics.lambda_ == pytest.approx(blast_lambda, rel=0.04)
    score = 20 / blast_lambda  # Approximately the minimum score of a 150-base read on a viral genome.
    assert statistics.k * math.exp(-statistics.lambda_ * score) >= blast_k * math.exp(-blast_lambda * score)


@pytest.mark.parametrize(
    "scores", [(3, -1, 50, 50), (2, 1, 7, 1), (1, 0, 7, 1), (2, -1, 1, 1), (1, -4, 1, 1), (1, -4, 7, 0)], ids=str
)
def test_scores_that_grow_linearly_on_random_dna_have_no_statistics(scores):
    assert compute_gapped_statistics(*scores) is None
