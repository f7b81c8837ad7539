"""The host kernels that group the hits of seeds into clusters. `seed_bounds` derives the bound that they evaluate.

Both kernels append rows to a cluster table. They stop after the read with which it reaches `min_stop_count` rows, and
return the number of reads and of rows. The table must have capacity for the rows of one more read.
"""

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel
from warpmill.methods.align.chunk import EncodedRegions
from warpmill.methods.align.seed_bounds import BOUND_UNIT
from warpmill.methods.align.seed_hits import (
    SeedBuffers,
    count_hits,
    encode_seeds,
    is_marked,
    look_up_seeds,
    pop_hit_count,
    set_mark,
    sort_marks,
)
from warpmill.methods.align.seed_index import SeedIndex
from warpmill.methods.align.tables import AMBIGUOUS_BASE, LENGTH, OFFSET
from warpmill.methods.align.windows import STRAND_COUNT

# The columns of a cluster table. A cluster is a range of diagonals with its highest bound, or a range of positions.
CLUSTER_FIELD_COUNT = 5
CLUSTER_READ, CLUSTER_STRAND, CLUSTER_FIRST, CLUSTER_LAST, CLUSTER_BOUND = range(CLUSTER_FIELD_COUNT)

# The columns of a summary table: the number of hits of a read, the score from which its clusters are complete, and the
# strand and the diagonal with the most hits. The last two are 0 if the hits were too many to count, or absent.
SUMMARY_FIELD_COUNT = 4
SUMMARY_HIT_COUNT, SUMMARY_THRESHOLD, SUMMARY_STRAND, SUMMARY_DIAGONAL = range(SUMMARY_FIELD_COUNT)

_NEGATIVE_INFINITY = -(1 << 40)
_DEFICIT_RATIO = 1.6  # The typical ratio of a deficit to that of its bound, which charges each seed only once.


@compile_inline
def _find_region(regions: EncodedRegions, position: int) -> int:
    """Return the index of the one of `regions` that is nearest to `position`."""
    first_index = 0
    last_index = len(regions.offsets) - 2
    while first_index < last_index:
        middle_index = (first_index + last_index + 1) >> 1
        if regions.offsets[middle_index] <= position:
            first_index = middle_index
        else:
            last_index = middle_index - 1
    return first_index


@compile_inline
def _score_diagonal(
    regions: EncodedRegions,
    read_bases: np.ndarray,
    query: np.ndarray,
    diagonal: int,
    match: int,
    mismatch: int,
) -> int:
    """Return the best score, for `match` and `mismatch`, of a gapless path of `query` on `diagonal` of `regions`.

    `query` is a row of a read table for `read_bases`. Only the region at the middle of the read is searched.
    """
    offset, read_length, last_start_row, first_end_row = query[0], query[1], query[2], query[3]
    first_position = diagonal - read_length
    region_index = _find_region(regions, first_position + read_length // 2)
    first_row = max(regions.offsets[region_index] - first_position, 0)
    stop_row = min(regions.offsets[region_index + 1] - first_position, read_length)
    score = best_score = _NEGATIVE_INFINITY
    for row in range(first_row, stop_row):
        base = read_bases[np.uint64(offset + row)]
        is_match = (base == regions.bases[np.uint64(first_position + row)]) & (base != AMBIGUOUS_BASE)
        score = max(score, 0 if row <= last_start_row else _NEGATIVE_INFINITY) + (match if is_match else mismatch)
        best_score = max(best_score, score if row + 1 >= first_end_row else _NEGATIVE_INFINITY)
    return best_score


@compile_inline
def _write_cluster(clusters: np.ndarray, cluster_index: int, values: tuple[int, int, int, int, int]) -> None:
    """Write `values` to the row `cluster_index` of `clusters`."""
    for field in range(CLUSTER_FIELD_COUNT):
        clusters[cluster_index, field] = values[field]


@compile_inline
def _filter_clusters(clusters: np.ndarray, min_bound: int) -> int:
    """Move the rows of `clusters` whose bound is at least `min_bound` to the front, and return their number."""
    retained_count = 0
    for cluster_index in range(len(clusters)):
        if clusters[cluster_index, CLUSTER_BOUND] >= min_bound:
            for field in range(CLUSTER_FIELD_COUNT):
                clusters[retained_count, field] = clusters[cluster_index, field]
            retained_count += 1
    return retained_count


@compile_kernel
def find_bounded_clusters(
    index: SeedIndex,
    regions: EncodedRegions,
    read_bases: np.ndarray,
    buffers: SeedBuffers,
    clusters: np.ndarray,
    min_stop_count: int,
    queries: np.ndarray,
    plans: np.ndarray,
    score_ranges: np.ndarray,
    summaries: np.ndarray,
    scoring: tuple[int, int, int],
) -> tuple[int, int]:
    """Write the `clusters` of diagonals whose bound reaches the threshold of their read, and fill `summaries`.

    `queries[i, strand]` is a row of a read table for `read_bases`. `plans[i]` has the fields of a SeedScheme, then the
    seed count, the seedless bound, the lowest threshold and the maximum hit count. `scoring` is the match score, the
    mismatch score and a margin. A threshold is raised to the gapless score of the diagonal with the most hits, and to
    the score that the highest bound predicts, minus the margin. Both are first lowered by `score_ranges[i]`, but not to
    the seedless bound.
    """
    match, mismatch, prediction_margin = scoring
    zero = int(np.int64(0))  # A literal would make Numba compile a second specialisation of each callee.
    read_index = cluster_count = zero
    while read_index < len(queries) and cluster_count < min_stop_count:
        seed_length, stride, hit_gain, shift_cost, diagonal_cost = plans[read_index, :5]
        seed_count, seedless_bound, threshold, max_hit_count = plans[read_index, 5:]
        read_length = queries[read_index, 0, LENGTH]
        for strand in range(STRAND_COUNT):
            read = read_bases[queries[read_index, strand, OFFSET] :]
            encode_seeds(index, read, seed_length, stride, seed_count, buffers.seed_ranges[strand])
        hit_count = 0
        for strand in range(STRAND_COUNT):
            hit_count += look_up_seeds(index, seed_count, buffers.seed_ranges[strand])

        first_cluster = cluster_count
        min_marked_count = diagonal_cost // hit_gain + 1
        best_strand = best_diagonal = best_count = best_bound = zero
        for strand in range(STRAND_COUNT if hit_count <= max_hit_count else 0):
            count_hits(index, buffers, buffers.seed_ranges[strand, :seed_count], read_length, stride, min_marked_count)
            gain = previous_diagonal = 0
            merge_limit = 0  # A diagonal below this one joins the last cluster.
            for mark_index in range(sort_marks(buffers)):
                diagonal = buffers.sorted_marks[mark_index]
                diagonal_count = pop_hit_count(buffers, diagonal, seed_count)
                gain = max(gain - shift_cost * (diagonal - previous_diagonal), 0)
                gain += max(hit_gain * diagonal_count - diagonal_cost, 0)
                previous_diagonal = diagonal
                bound = seedless_bound + gain
                best_bound = max(best_bound, bound)
                if diagonal_count > best_count:
                    best_strand, best_diagonal, best_count = strand, diagonal, diagonal_count
                if bound < threshold * BOUND_UNIT:
                    continue
                if diagonal < merge_limit:
                    clusters[cluster_count - 1, CLUSTER_LAST] = diagonal
                    clusters[cluster_count - 1, CLUSTER_BOUND] = max(clusters[cluster_count - 1, CLUSTER_BOUND], bound)
                else:
                    _write_cluster(clusters, cluster_count, (read_index, strand, diagonal, diagonal, bound))
                    cluster_count += 1
                merge_limit = diagonal + read_length

        if best_count:
            query = queries[read_index, best_strand]
            predicted_deficit = int(_DEFICIT_RATIO * max(read_length * match - best_bound // BOUND_UNIT, 0))
            score = _score_diagonal(regions, read_bases, query, best_diagonal, match, mismatch)
            score = max(score, read_length * match - predicted_deficit - prediction_margin)
            threshold = max(threshold, score - score_ranges[read_index], min(score, seedless_bound // BOUND_UNIT + 1))
        cluster_count = first_cluster + _filter_clusters(clusters[first_cluster:cluster_count], threshold * BOUND_UNIT)
        summaries[read_index, SUMMARY_HIT_COUNT] = hit_count
        summaries[read_index, SUMMARY_THRESHOLD] = threshold
        summaries[read_index, SUMMARY_STRAND] = best_strand
        summaries[read_index, SUMMARY_DIAGONAL] = best_diagonal
        read_index += 1
    return read_index, cluster_count


@compile_kernel
def find_match_clusters(
    index: SeedIndex,
    regions: EncodedRegions,
    read_bases: np.ndarray,
    buffers: SeedBuffers,
    clusters: np.ndarray,
    min_stop_count: int,
    queries: np.ndarray,
    flank_lengths: np.ndarray,
    match_length: int,
) -> tuple[int, int]:
    """Write the `clusters` of positions within `flank_lengths[i]` of an exact match of `match_length` bases of read i.

    `queries[i, strand]` is a row of a read table for `read_bases`. A cluster lies in one of `regions`, and overlapping
    or adjacent clusters are merged.
    """
    seed_length = min(match_length, index.key_length)
    seed_ranges = buffers.seed_ranges[0]
    stride = np.int64(1)  # The cast prevents Numba from compiling a specialisation for the literal.
    read_index = 0
    cluster_count = 0
    while read_index < len(queries) and cluster_count < min_stop_count:
        seed_count = queries[read_index, 0, LENGTH] - match_length + 1
        flank_length = flank_lengths[read_index]
        for strand in range(STRAND_COUNT):
            read = read_bases[queries[read_index, strand, OFFSET] :]
            encode_seeds(index, read, seed_length, stride, seed_count, seed_ranges)
            look_up_seeds(index, seed_count, seed_ranges)
            for row in range(seed_count):
                for rank in range(seed_ranges[row, 0], seed_ranges[row, 1]):
                    position = int(np.int64(index.positions[np.uint64(rank)]))
                    max_matched_count = min(match_length, len(regions.bases) - position)
                    matched_count = 0
                    while matched_count < max_matched_count:
                        base = read[np.uint64(row + matched_count)]
                        if base != regions.bases[np.uint64(position + matched_count)] or base == AMBIGUOUS_BASE:
                            break
                        matched_count += 1
                    if matched_count < match_length:
                        continue
                    if is_marked(buffers, position):
                        break  # An equal substring of the read has marked all of its matches.
                    set_mark(buffers, position)

            first_cluster = cluster_count
            region_start = region_stop = 0
            for mark_index in range(sort_marks(buffers)):
                position = buffers.sorted_marks[mark_index]
                if position >= region_stop:
                    region_index = _find_region(regions, position)
                    region_start, region_stop = regions.offsets[region_index], regions.offsets[region_index + 1]
                    first_cluster = cluster_count
                if position + match_length > region_stop:
                    continue
                first = max(position - flank_length, region_start)
                last = min(position + match_length + flank_length, region_stop) - 1
                if cluster_count > first_cluster and first <= clusters[cluster_count - 1, CLUSTER_LAST] + 1:
                    clusters[cluster_count - 1, CLUSTER_LAST] = last
                else:
                    _write_cluster(clusters, cluster_count, (read_index, strand, first, last, np.int64(0)))
                    cluster_count += 1
        read_index += 1
    return read_index, cluster_count
