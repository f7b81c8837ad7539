"""The minimum score at which a read is mapped, and at which another locus affects its MAPQ."""

import math
from typing import NamedTuple

import numpy as np

from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.clipping import multiply_and_floor
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.windows import count_candidate_columns


class Thresholds(NamedTuple):
    """The score thresholds of each read of a chunk."""

    min_scores: np.ndarray  # A mapped read has at least this score.
    chance_scores: np.ndarray  # The E-value accounts for the loci below this score, so they are not listed.
    cell_counts: np.ndarray  # The read length times the size of the search space.
    score_ranges: np.ndarray

    def compute_cutoffs(self, scores: np.ndarray, read_indices: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the lowest score of a listed locus of the reads `read_indices`, if they score at least `scores`."""
        mapped_scores = np.maximum(scores, self.min_scores[read_indices])
        return np.clip(self.chance_scores[read_indices], mapped_scores - self.score_ranges[read_indices], mapped_scores)


def compute_thresholds(chunk: ReadChunk, candidates: np.ndarray | None) -> Thresholds:
    """Return the thresholds of the reads of `chunk` in their `candidates` or, if that is None, in all regions."""
    options = chunk.options
    # An empty read, or one with no window, is never mapped. Clamping `cell_counts` to 1 avoids log(0).
    cell_counts = np.maximum(chunk.lengths * _count_searched_bases(chunk, candidates), 1)
    min_scores = -multiply_and_floor(-options.min_score_fraction, chunk.lengths * options.match)
    if options.max_evalue is not None:
        min_scores = np.maximum(min_scores, _compute_significant_scores(cell_counts, options.max_evalue, options))
    chance_scores = np.maximum(_compute_significant_scores(cell_counts, 1, options), 1)
    return Thresholds(min_scores, chance_scores, cell_counts, chunk.score_ranges)


def compute_evalues(scores: np.ndarray, cell_counts: np.ndarray, options: AlignOptions) -> np.ndarray:
    """Return the E-values of `scores` in `cell_counts` cells, or zeros if the scores of `options` have none."""
    statistics = options.score_statistics
    if statistics is None:
        return np.zeros(len(scores))
    return statistics.k * cell_counts * np.exp(-statistics.lambda_ * np.maximum(scores, 0))


def _compute_significant_scores(cell_counts: np.ndarray, evalue: float, options: AlignOptions) -> np.ndarray:
    """Return the lowest scores with at most `evalue` in `cell_counts` cells, or zeros if `options` have no E-values."""
    statistics = options.score_statistics
    if statistics is None:
        return np.zeros(len(cell_counts), np.int64)
    return np.ceil((np.log(statistics.k * cell_counts) - math.log(evalue)) / statistics.lambda_).astype(np.int64)


def _count_searched_bases(chunk: ReadChunk, candidates: np.ndarray | None) -> np.ndarray:
    """Return the size of each read's search space: its `candidates`, or both strands of all regions."""
    if candidates is None:
        return np.full(chunk.read_count, 2.0 * len(chunk.regions.bases))
    read_indices = candidates[:, 0]
    return np.bincount(read_indices, weights=count_candidate_columns(candidates), minlength=chunk.read_count)
