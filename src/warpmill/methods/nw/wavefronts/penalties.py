"""Convert a global scoring scheme to equivalent penalties in which a match costs 0.

Each of the n + m symbols of a pair is in one alignment column. Crediting `match / 2` to every symbol therefore gives
`2 * score = match * (n + m) - unit * penalty`, so the scores and the penalties have the same optimal alignments.
"""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_NO_CODE = -1
_MAX_STEP_PENALTY = 255  # A wavefront is retained for this many steps at most.


class Penalties(NamedTuple):
    """The penalty of a mismatch, and that of a gap of k symbols, which is `gap_open + k * gap_extend`."""

    mismatch: int
    gap_open: int
    gap_extend: int
    max_step: int  # The larger of the penalties of a mismatch and of a gap of one symbol.
    unmatched_code: int  # The code that mismatches itself, or `_NO_CODE`.
    match_score: int
    unit: int

    def convert_to_scores(self, penalties: np.ndarray, total_lengths: np.ndarray) -> np.ndarray:
        """Return the scores of alignments with `penalties`, whose two sequences have `total_lengths` symbols."""
        return (self.match_score * total_lengths - self.unit * penalties) // 2


def derive_penalties(metric: "NwMetric") -> Penalties | None:
    """Return the penalties that are equivalent to the scores of `metric`, or None if there are no small ones."""
    if metric.counts_matches or metric.options.mode != "global":
        return None
    scoring = metric.scoring
    scores = scoring.scores[1:, 1:]
    match, mismatch = scores[0, :2].tolist()
    has_unmatched_code = scores[-1, -1] == mismatch
    expected_scores = np.full_like(scores, mismatch)
    np.fill_diagonal(expected_scores[:-1] if has_unmatched_code else expected_scores, match)
    mismatch_penalty = 2 * (match - mismatch)
    open_penalty = 2 * (scoring.gap_open - scoring.gap_extend)
    extend_penalty = 2 * scoring.gap_extend + match
    if min(mismatch_penalty, extend_penalty) <= 0 or not np.array_equal(scores, expected_scores):
        return None
    unit = math.gcd(mismatch_penalty, open_penalty, extend_penalty)
    max_step = max(mismatch_penalty, open_penalty + extend_penalty) // unit
    if max_step > _MAX_STEP_PENALTY:
        return None
    return Penalties(
        mismatch=mismatch_penalty // unit,
        gap_open=open_penalty // unit,
        gap_extend=extend_penalty // unit,
        max_step=max_step,
        unmatched_code=len(scores) if has_unmatched_code else _NO_CODE,
        match_score=match,
        unit=unit,
    )
