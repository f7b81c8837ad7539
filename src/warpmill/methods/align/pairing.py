"""Select the loci of mates together. Reads 2i and 2i + 1 of a chunk are a pair.

Two loci are proper if they face each other in one region, within `max_insert_size` bases. The score of two loci is the
sum of theirs, minus a penalty unless they are proper. The penalty just exceeds the smaller score range of the mates, so
only listed loci can make the best pair.
"""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import expand_counts
from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.loci import Loci, merge_loci
from warpmill.methods.align.mapq import Selection, compute_phred_scales, compute_weights
from warpmill.methods.align.placements import MAX_LOCI, rank_within_groups
from warpmill.methods.align.thresholds import Thresholds, compute_evalues
from warpmill.methods.align.windows import STRAND_COUNT, compute_sort_positions


class _ProperPairs(NamedTuple):
    """The indices of the proper pairs among some loci, sorted by pair of reads and then best first."""

    first_indices: np.ndarray
    second_indices: np.ndarray
    pair_indices: np.ndarray
    deficits: np.ndarray  # The sum of the score deficits of both loci.


def list_rescue_candidates(chunk: ReadChunk, loci: Loci) -> np.ndarray:
    """Return the candidates near the `loci` of each read's mate, for the reads of `chunk` whose loci may not suffice.

    They suffice if they are complete, and a proper pair has the best scores of both mates.
    """
    pairs = _find_proper_pairs(chunk, loci, _compute_deficits(loci))
    has_best_pair = np.zeros(chunk.read_count // 2, bool)
    has_best_pair[pairs.pair_indices[pairs.deficits == 0]] = True
    is_truncated = np.bincount(loci.read_indices, minlength=chunk.read_count) >= MAX_LOCI
    needs_rescue = is_truncated | ~np.repeat(has_best_pair, 2)
    anchors = loci.select_rows(np.flatnonzero(needs_rescue[loci.read_indices ^ 1]))

    read_indices = anchors.read_indices ^ 1
    # A mate may extend beyond the start of its anchor, if the fragment is shorter than the reads.
    overhangs = chunk.lengths[read_indices]
    max_insert_size = chunk.options.max_insert_size
    starts = np.where(anchors.is_reverse, anchors.stops - max_insert_size, anchors.starts - overhangs)
    stops = np.where(anchors.is_reverse, anchors.stops + overhangs, anchors.starts + max_insert_size)
    return chunk.regions.create_candidates(read_indices, anchors.starts, starts, stops, ~anchors.is_reverse)


def select_paired_loci(chunk: ReadChunk, loci: Loci, rescued_loci: Loci | None, thresholds: Thresholds) -> Selection:
    """Return the best pair of loci of each pair of reads of `chunk`, whose search spaces are those of `thresholds`.

    `rescued_loci` are those in the windows of `list_rescue_candidates`, or None if they were not searched.
    """
    max_unlisted_scores = _get_scores_at_rank(chunk, loci, MAX_LOCI - 1)
    if rescued_loci is not None:
        loci = _add_rescued_loci(chunk, loci, rescued_loci)
    deficits = _compute_deficits(loci)
    pairs = _find_proper_pairs(chunk, loci, deficits)
    penalties = np.minimum(chunk.score_ranges, _swap_mates(chunk.score_ranges)) + 1
    selected_indices, is_proper = _select_best_pairs(loci, pairs, penalties)
    selected_loci = loci.select_rows(selected_indices)
    read_indices = selected_loci.read_indices

    phred_scales = np.zeros(chunk.read_count)
    phred_scales[read_indices] = compute_phred_scales(chunk, selected_loci)
    weights = compute_weights(deficits, phred_scales[loci.read_indices])
    improper_weights = compute_weights(penalties, np.minimum(phred_scales, _swap_mates(phred_scales)))
    # A mate is no better evidence for a locus than the probability that it aligns nearby by chance.
    nearby_evalues = _compute_read_evalues(chunk, selected_loci, chunk.lengths * chunk.options.max_insert_size)
    improper_weights = np.clip(_swap_mates(nearby_evalues), improper_weights, 1)
    joint_weights = _compute_joint_weights(loci, pairs, weights, improper_weights)
    selected_weights = joint_weights[selected_indices]
    joint_weights[selected_indices] = 0
    other_weights = np.bincount(loci.read_indices, joint_weights, chunk.read_count)

    # A proper pair of two unlisted loci is never found, and without a rescue neither is a pair with one.
    unlisted_deficits = _get_scores_at_rank(chunk, loci, 0) - max_unlisted_scores
    unlisted_weights = np.nan_to_num(compute_weights(unlisted_deficits, phred_scales))
    mate_weights = _swap_mates(unlisted_weights)
    missed_weights = unlisted_weights + mate_weights if rescued_loci is None else unlisted_weights * mate_weights

    # The E-value of a properly paired read is at most that of its mate plus its own near the mate.
    evalues = _compute_read_evalues(chunk, selected_loci, thresholds.cell_counts)
    evalues = np.where(is_proper, np.minimum(evalues, nearby_evalues + _swap_mates(evalues)), evalues)
    error_odds = (other_weights + missed_weights)[read_indices] / selected_weights + evalues[read_indices]
    return Selection(selected_loci, error_odds, is_proper[read_indices])


def _swap_mates(values: np.ndarray) -> np.ndarray:
    """Return the element of `values` of each read's mate."""
    return values.reshape(-1, 2)[:, ::-1].ravel()


def _compute_deficits(loci: Loci) -> np.ndarray:
    """Return the best score of the read of each of the sorted `loci`, minus the score of that locus."""
    return loci.scores[np.arange(len(loci.scores)) - rank_within_groups(loci.read_indices)] - loci.scores


def _get_scores_at_rank(chunk: ReadChunk, loci: Loci, rank: int) -> np.ndarray:
    """Return the score at `rank` among the sorted `loci` of each read of `chunk`, or NaN if it has fewer."""
    scores = np.full(chunk.read_count, np.nan)
    has_rank = rank_within_groups(loci.read_indices) == rank
    scores[loci.read_indices[has_rank]] = loci.scores[has_rank]
    return scores


def _select_best_pairs(loci: Loci, pairs: _ProperPairs, penalties: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index in `loci` of the selected locus of each mapped read, and whether each read is properly paired.

    A read takes its first locus, unless the deficit of the best of its proper `pairs` is below its `penalties`.
    """
    is_best_pair = (rank_within_groups(pairs.pair_indices) == 0) & (pairs.deficits < penalties[2 * pairs.pair_indices])
    proper_indices = np.concatenate([pairs.first_indices[is_best_pair], pairs.second_indices[is_best_pair]])
    is_proper = np.zeros(len(penalties), bool)
    is_proper[loci.read_indices[proper_indices]] = True
    is_selected = (rank_within_groups(loci.read_indices) == 0) & ~is_proper[loci.read_indices]
    is_selected[proper_indices] = True
    return np.flatnonzero(is_selected), is_proper


def _find_proper_pairs(chunk: ReadChunk, loci: Loci, deficits: np.ndarray) -> _ProperPairs:
    """Return the proper pairs among the sorted `loci` of `chunk`, which have the score `deficits`."""
    max_insert_size = chunk.options.max_insert_size
    forward_indices = np.flatnonzero(~loci.is_reverse)
    reverse_indices = np.flatnonzero(loci.is_reverse)
    stops = compute_sort_positions(loci.read_indices, loci.stops)[reverse_indices]
    order = np.argsort(stops)
    starts = compute_sort_positions(loci.read_indices ^ 1, loci.starts)[forward_indices]
    first_ranks, stop_ranks = np.searchsorted(stops[order], [starts, starts + max_insert_size], "right")
    forward_ranks, ordinals = expand_counts(stop_ranks - first_ranks)
    indices = np.stack([forward_indices[forward_ranks], reverse_indices[order[first_ranks[forward_ranks] + ordinals]]])

    first_regions, second_regions = chunk.regions.find_region_indices(loci.starts[indices])
    insert_sizes = loci.stops[indices].max(axis=0) - loci.starts[indices].min(axis=0)
    indices = indices[:, (first_regions == second_regions) & (insert_sizes <= max_insert_size)]
    first_indices, second_indices = indices.min(axis=0), indices.max(axis=0)
    pair_indices = loci.read_indices[first_indices] // 2
    pair_deficits = deficits[indices].sum(axis=0)
    order = np.lexsort((second_indices, first_indices, pair_deficits, pair_indices))
    return _ProperPairs(first_indices[order], second_indices[order], pair_indices[order], pair_deficits[order])


def _add_rescued_loci(chunk: ReadChunk, loci: Loci, rescued_loci: Loci) -> Loci:
    """Return the `loci` of `chunk`, and those of `rescued_loci` that overlap none of them and are in a proper pair."""
    if len(rescued_loci.scores) == 0:
        return loci
    strand_keys = STRAND_COUNT * loci.read_indices + loci.is_reverse
    rescued_keys = STRAND_COUNT * rescued_loci.read_indices + rescued_loci.is_reverse
    starts = np.sort(compute_sort_positions(strand_keys, loci.starts))
    stops = np.sort(compute_sort_positions(strand_keys, loci.stops))
    started_counts = np.searchsorted(starts, compute_sort_positions(rescued_keys, rescued_loci.stops))
    stopped_counts = np.searchsorted(stops, compute_sort_positions(rescued_keys, rescued_loci.starts), "right")
    all_loci = merge_loci([loci, rescued_loci.select_rows(np.flatnonzero(started_counts == stopped_counts))])

    all_keys = STRAND_COUNT * all_loci.read_indices + all_loci.is_reverse
    is_retained = np.isin(compute_sort_positions(all_keys, all_loci.starts), starts)
    pairs = _find_proper_pairs(chunk, all_loci, all_loci.scores)
    is_retained[pairs.first_indices] = is_retained[pairs.second_indices] = True
    return all_loci.select_rows(np.flatnonzero(is_retained))


def _compute_joint_weights(
    loci: Loci, pairs: _ProperPairs, weights: np.ndarray, improper_weights: np.ndarray
) -> np.ndarray:
    """Return the `weights` of `loci`, each multiplied by the total weight of the loci of its mate.

    A locus of the mate that makes none of the proper `pairs` with it is scaled by the read's `improper_weights`.
    """
    proper_weights = np.bincount(pairs.first_indices, weights[pairs.second_indices], len(weights))
    proper_weights = proper_weights + np.bincount(pairs.second_indices, weights[pairs.first_indices], len(weights))
    mate_weights = _swap_mates(np.bincount(loci.read_indices, weights, len(improper_weights)))[loci.read_indices]
    improper_fractions = improper_weights[loci.read_indices]
    # The maximum gives an unmapped mate the weight 1, which is that of the best locus of a mapped one.
    return weights * (improper_fractions * np.maximum(mate_weights, 1) + (1 - improper_fractions) * proper_weights)


def _compute_read_evalues(chunk: ReadChunk, loci: Loci, cell_counts: np.ndarray) -> np.ndarray:
    """Return the E-value of each read of `chunk` in its `cell_counts`, at its one row of `loci`, or 0 without one."""
    evalues = np.zeros(chunk.read_count)
    evalues[loci.read_indices] = compute_evalues(loci.scores, cell_counts[loci.read_indices], chunk.options)
    return evalues
