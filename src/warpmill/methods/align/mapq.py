"""Select a locus for each read, and estimate the odds that it is wrong.

The weight of a locus falls exponentially with its score deficit. The odds are the weights of the other loci relative to
that of the selected one, plus its E-value. MAPQ is the odds on the Phred scale.
"""

from typing import NamedTuple

import numpy as np

from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.loci import Loci
from warpmill.methods.align.thresholds import Thresholds, compute_evalues

MAX_MAPQ = 60

_PHRED_PER_DECADE = 10
_ROUNDING_TOLERANCE = 1e-6  # Rounding errors, which differ between processors, must not lower an integral MAPQ.


class Selection(NamedTuple):
    """One locus for each mapped read, in read order, with its odds of being wrong and whether its pair is proper."""

    loci: Loci
    error_odds: np.ndarray
    is_proper: np.ndarray


def select_single_loci(chunk: ReadChunk, loci: Loci, thresholds: Thresholds) -> Selection:
    """Return the first of the sorted `loci` of each read of `chunk`, whose search spaces are those of `thresholds`."""
    is_first = np.diff(loci.read_indices, prepend=-1) > 0
    best_loci = loci if is_first.all() else loci.select_rows(np.flatnonzero(is_first))
    best_indices = (np.cumsum(is_first) - 1)[~is_first]
    deficits = best_loci.scores[best_indices] - loci.scores[~is_first]
    weights = compute_weights(deficits, compute_phred_scales(chunk, best_loci)[best_indices])
    evalues = compute_evalues(best_loci.scores, thresholds.cell_counts[best_loci.read_indices], chunk.options)
    return Selection(
        best_loci, evalues + np.bincount(best_indices, weights, len(evalues)), np.zeros(len(evalues), bool)
    )


def compute_phred_scales(chunk: ReadChunk, loci: Loci) -> np.ndarray:
    """Return the Phred units of one unit of score at each of `loci` of `chunk`.

    For a read without errors, the first deficit beyond its score range gives MAX_MAPQ. The units fall with the score of
    an aligned base, because a mismatch is weaker evidence in a read with many errors.
    """
    match = chunk.options.match
    aligned_lengths = chunk.lengths[loci.read_indices] - loci.leading_clips - loci.trailing_clips
    score_fractions = np.maximum(loci.scores, 0) / np.maximum(aligned_lengths * match, 1)
    return MAX_MAPQ / (chunk.score_ranges[loci.read_indices] + 1) * score_fractions**2


def compute_weights(score_deficits: np.ndarray, phred_scales: np.ndarray) -> np.ndarray:
    """Return the relative likelihood of loci with `score_deficits`, at `phred_scales` for each unit of score."""
    return 10 ** (-phred_scales * score_deficits / _PHRED_PER_DECADE)


def compute_mapqs(error_odds: np.ndarray) -> np.ndarray:
    """Return `error_odds` on the Phred scale, rounded down, from 0 to MAX_MAPQ."""
    min_odds = 10 ** (-MAX_MAPQ / _PHRED_PER_DECADE)
    return (_ROUNDING_TOLERANCE - _PHRED_PER_DECADE * np.log10(error_odds.clip(min_odds, 1))).astype(np.int64)
