"""Bound the span of an alignment, and split long windows into overlapping segments."""

import numpy as np

from warpmill.core.arrays import expand_counts
from warpmill.methods.align.options import AlignOptions

FORWARD_STRAND, REVERSE_STRAND, BOTH_STRANDS = range(3)  # The strand codes of a candidates table.
STRAND_COUNT = 2

_UNBOUNDED_GAP_LENGTH = 1 << 40
_MIN_SEGMENT_STEP = 512
_MAX_STEP_TO_OVERLAP_RATIO = 16  # At this ratio, the overlap, which is computed twice, is a negligible cost.
_POSITION_BITS = 40
# The score range rises with the read length beyond _MAX_SHORT_READ_LENGTH, from _MIN_RANGE_MISMATCHES to twice that. A
# wider range requires shorter seeds, which a long read can afford.
_MIN_RANGE_MISMATCHES = 3
_MAX_SHORT_READ_LENGTH = 150
_BASES_PER_RANGE_MISMATCH = 30


def compute_score_ranges(read_lengths: np.ndarray, options: AlignOptions) -> np.ndarray:
    """Return the largest score deficit at which a locus affects MAPQ and pairing, for reads of `read_lengths`."""
    min_base_count = _MIN_RANGE_MISMATCHES * _BASES_PER_RANGE_MISMATCH
    base_counts = min_base_count + np.clip(read_lengths - _MAX_SHORT_READ_LENGTH, 0, min_base_count)
    return base_counts * (options.match - options.mismatch) // _BASES_PER_RANGE_MISMATCH


def compute_sort_positions(group_keys: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return integers that sort by `group_keys`, which are below 2**23, and then by `positions` in the regions."""
    return (group_keys << _POSITION_BITS) + positions


def count_candidate_columns(candidates: np.ndarray) -> np.ndarray:
    """Return the number of bases searched for each row (read, region, start, end, strand) of `candidates`."""
    _, _, starts, ends, strands = candidates.T
    return (ends - starts) * np.where(strands == BOTH_STRANDS, 2, 1)


def compute_max_gap_length(score_deficits: np.ndarray, cost_per_base: int, options: AlignOptions) -> np.ndarray:
    """Return the maximum total gap length of paths that are `score_deficits` below a perfect score.

    Each base of a gap lowers the score by `cost_per_base`, in addition to the cost of opening the gap.
    """
    extension_budgets = score_deficits - (options.gap_open - options.gap_extend)
    if cost_per_base == 0:
        return np.where(extension_budgets >= 0, _UNBOUNDED_GAP_LENGTH, 0)
    return np.maximum(extension_budgets // cost_per_base, 0)


def compute_max_span(read_lengths: np.ndarray, scores: np.ndarray, options: AlignOptions) -> np.ndarray:
    """Return the maximum number of columns that reads of `read_lengths` span with at least `scores`."""
    return read_lengths + compute_max_gap_length(read_lengths * options.match - scores, options.gap_extend, options)


def split_windows(
    offsets: np.ndarray, lengths: np.ndarray, max_read_length: int, target_segment_count: float, options: AlignOptions
) -> tuple[np.ndarray, np.ndarray]:
    """Return a window table of about `target_segment_count` segments, and the index of the window of each segment.

    The overlap is the maximum span of a read of `max_read_length` bases, so one segment contains each optimal path.
    """
    min_score = -options.gap_open - max_read_length * options.gap_extend  # At most the score of a full insertion.
    overlap = int(compute_max_span(np.array(max_read_length), np.array(min_score), options))
    target_step = np.clip(lengths.sum() / target_segment_count, overlap, _MAX_STEP_TO_OVERLAP_RATIO * overlap)
    max_step = max(int(target_step), _MIN_SEGMENT_STEP)

    stepped_lengths = np.maximum(lengths - overlap, 0)
    segment_counts = np.maximum(-(-stepped_lengths // max_step), 1)
    window_indices, ordinals = expand_counts(segment_counts)
    steps = (-(-stepped_lengths // segment_counts))[window_indices]
    relative_offsets = ordinals * steps
    segment_offsets = offsets[window_indices] + relative_offsets
    segment_lengths = np.minimum(steps + overlap, lengths[window_indices] - relative_offsets)
    slacks = np.full(len(window_indices), max_read_length)
    return np.stack([segment_offsets, segment_lengths, slacks], axis=1), window_indices
