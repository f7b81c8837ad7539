"""Read alignment by brute force, with a full matrix for each strand, window, start and leading clip."""

import math
import re
from fractions import Fraction
from typing import NamedTuple

import numba
import numpy as np

DEFAULT_SCORES = {"match": 1, "mismatch": -4, "gap_open": 7, "gap_extend": 1}
CLIP_OPTION_NAMES = ("max_left_clip", "max_right_clip", "max_total_clip")
AMBIGUOUS_BASE = ord("N")
NEGATIVE_INFINITY = -(10**9)


class Placement(NamedTuple):
    """An optimal alignment. The fields are in the order of the tie rule."""

    clipped_count: int
    is_reverse: bool
    region_index: int
    start: int
    end: int


def reverse_complement(read):
    return read[::-1].translate(str.maketrans("ACGT", "TGCA"))


def encode_bases(text):
    return np.frombuffer(text.encode(), np.uint8)


def get_scores(options):
    """Return `match`, `mismatch`, `gap_open` and `gap_extend` from `options`, or their defaults."""
    return tuple(options.get(name, default) for name, default in DEFAULT_SCORES.items())


@numba.njit
def compute_prefix_scores(read, window, match, mismatch, gap_open, gap_extend):
    """Return the global alignment score of each prefix of `read` against each prefix of `window`."""
    scores, insertions, deletions = np.full((3, len(read) + 1, len(window) + 1), NEGATIVE_INFINITY)
    scores[0, 0] = 0
    for i in range(len(read) + 1):
        for j in range(len(window) + 1):
            if i:
                insertions[i, j] = max(insertions[i - 1, j] - gap_extend, scores[i - 1, j] - gap_open)
            if j:
                deletions[i, j] = max(deletions[i, j - 1] - gap_extend, scores[i, j - 1] - gap_open)
            if i and j:
                is_match = read[i - 1] == window[j - 1] != AMBIGUOUS_BASE
                scores[i, j] = scores[i - 1, j - 1] + (match if is_match else mismatch)
            scores[i, j] = max(scores[i, j], insertions[i, j], deletions[i, j])
    return scores


@numba.njit
def find_best_ends(read, window, max_leading_clip, max_trailing_clip, max_total_clip, scoring):
    """Return the score, clipped bases and span of each best path that starts at the first base of `window`."""
    best_score = NEGATIVE_INFINITY
    best_ends = [(0, 0, 0)]
    for leading_clip in range(min(max_leading_clip, max_total_clip) + 1):
        prefix_scores = compute_prefix_scores(read[leading_clip:], window, *scoring)
        aligned_length = len(read) - leading_clip
        for trailing_clip in range(min(max_trailing_clip, max_total_clip - leading_clip) + 1):
            for span, score in enumerate(prefix_scores[aligned_length - trailing_clip]):
                if score > best_score:
                    best_score = score
                    best_ends.clear()
                if score == best_score:
                    best_ends.append((score, leading_clip + trailing_clip, span))
    return best_ends


def find_best_placements(read, regions, windows=None, **options):
    """Return the best score of `read`, and the sorted placements that have it.

    An item of `windows` is (region index, start, end, strands). The default is both strands of all `regions`.
    """
    left_limit, right_limit, total_limit = (
        math.floor(Fraction(str(options.get(name, 1))) * len(read)) for name in CLIP_OPTION_NAMES
    )
    if windows is None:
        windows = [(index, 0, len(region), "+-") for index, region in enumerate(regions)]
    scored_placements = []
    for region_index, window_start, window_end, strands in windows:
        for strand in strands:
            is_reverse = strand == "-"
            oriented_read = encode_bases(reverse_complement(read) if is_reverse else read)
            end_limits = (right_limit, left_limit) if is_reverse else (left_limit, right_limit)
            for start in range(window_start, window_end):
                window = encode_bases(regions[region_index][start:window_end])
                best_ends = find_best_ends(oriented_read, window, *end_limits, total_limit, get_scores(options))
                scored_placements += [
                    (score, Placement(clipped_count, is_reverse, region_index, start, start + span))
                    for score, clipped_count, span in best_ends
                ]
    best_score = max(score for score, _ in scored_placements)
    return best_score, sorted(placement for score, placement in scored_placements if score == best_score)


def score_cigar(read, region, start, cigar, **options):
    """Return the score, the edit count and the end of the alignment `cigar` of `read` at `start` in `region`."""
    match, mismatch, gap_open, gap_extend = get_scores(options)
    score = edit_count = read_offset = 0
    region_offset = start
    for digits, operation in re.findall(r"(\d+)(\D)", cigar):
        length = int(digits)
        if operation == "M":
            pairs = zip(read[read_offset:][:length], region[region_offset : region_offset + length], strict=True)
            mismatch_count = sum(read_base != region_base or read_base == "N" for read_base, region_base in pairs)
            score += match * (length - mismatch_count) + mismatch * mismatch_count
            edit_count += mismatch_count
        elif operation in "ID":
            score -= gap_open + (length - 1) * gap_extend
            edit_count += length
        if operation != "D":
            read_offset += length
        if operation in "MD":
            region_offset += length
    assert read_offset == len(read)
    assert not re.search(r"^(\d+S)?\d+D|D(\d+S)?$", cigar), "the alignment starts or ends with a deletion"
    return score, edit_count, region_offset
