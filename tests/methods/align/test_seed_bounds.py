from collections import Counter

import numpy as np
import pytest

from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.seed_bounds import BOUND_UNIT, create_scheme, list_schemes

SCORES = [(1, -4, 7, 1), (1, -2, 3, 1), (2, -1, 1, 1), (3, 1, 2, 2), (1, -9, 30, 5), (900, -1000, 1000, 700)]


def generate_path(rng, options, run_length):
    """Return the score and the read length of a random path, and the start row, length and diagonal of its runs."""
    score = diagonal = 0
    row = int(rng.integers(3))
    runs = []
    for event in [*rng.choice(["mismatch", "insertion", "deletion"], rng.integers(6)).tolist(), "clip"]:
        length = int(rng.integers(1, run_length))
        runs.append((row, length, diagonal))
        score += length * options.match
        row += length
        gap_length = int(rng.integers(1, 4))
        if event == "mismatch":
            score += options.mismatch
            row += 1
        elif event == "clip":
            row += gap_length - 1
        else:
            score -= options.gap_open + (gap_length - 1) * options.gap_extend
            row += gap_length * (event == "insertion")
            diagonal += gap_length if event == "deletion" else -gap_length
    return score, row, runs


@pytest.mark.parametrize("scores", SCORES, ids=str)
def test_bound_is_at_least_the_score_of_random_paths(scores):
    options = AlignOptions(
        **dict(zip(("match", "mismatch", "gap_open", "gap_extend"), scores, strict=True)), max_evalue=None
    )
    rng = np.random.default_rng(0)
    for scheme in list_schemes(8, options):
        for _ in range(150):
            score, read_length, runs = generate_path(rng, options, 2 * scheme.seed_length)
            hit_counts = Counter(
                diagonal
                for first_row, length, diagonal in runs
                for row in range(first_row, first_row + length - scheme.seed_length + 1)
                if row % scheme.stride == 0
            )
            gains = {diagonal: scheme.hit_gain * count - scheme.diagonal_cost for diagonal, count in hit_counts.items()}
            diagonals = [diagonal for diagonal, gain in gains.items() if gain > 0]
            diagonal_range = max(diagonals, default=0) - min(diagonals, default=0)
            gain = sum(gains[diagonal] for diagonal in diagonals) - scheme.shift_cost * diagonal_range
            assert score * BOUND_UNIT <= scheme.compute_seedless_bounds(read_length, options.match) + gain


@pytest.mark.parametrize(("seed_length", "stride", "expected"), [(10, 10, 89.5), (6, 1, 31.5), (5, 1, 6)])
def test_seedless_bound_of_default_scores(seed_length, stride, expected):
    bound = create_scheme(seed_length, stride, AlignOptions()).compute_seedless_bounds(150, 1)
    assert bound / BOUND_UNIT == pytest.approx(expected, abs=0.5)
