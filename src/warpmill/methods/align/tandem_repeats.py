"""The odds that a read in a tandem repeat belongs to a shifted position, which overlaps its locus and is not listed.

A read is in a tandem repeat if the bases at the middle of its path nearly match on another nearby diagonal. Its shifts
are then scored in a window on either side, which contains too little of the path for that to be within the score range.
"""

import numpy as np

from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.clipping import compute_clip_limits
from warpmill.methods.align.loci import Loci
from warpmill.methods.align.mapq import compute_phred_scales, compute_weights
from warpmill.methods.align.search import build_relaxed_queries
from warpmill.methods.align.thresholds import Thresholds
from warpmill.methods.align.window_search import search_candidates

_PROBE_LENGTH = 16
_MIN_PROBE_MATCHES = 12  # About 1% of random reads of 150 bases reach this on some diagonal.
_SHIFTS_PER_VECTOR = 32
_MAX_SHIFT = 1024  # Bounds the time of a long read.


def compute_shift_odds(chunk: ReadChunk, loci: Loci, thresholds: Thresholds) -> np.ndarray:
    """Return the relative weight of the best shift of each of `loci`, or 0 if none reaches its cutoff in `thresholds`.

    `loci` has at most one locus for each read of `chunk`.
    """
    lengths = chunk.lengths[loci.read_indices]
    max_shifts = np.minimum(round_up_to_multiple(lengths, _SHIFTS_PER_VECTOR), _MAX_SHIFT)
    probe_rows = (loci.leading_clips + lengths - loci.trailing_clips - _PROBE_LENGTH) // 2
    is_repeated = (probe_rows >= 0) & (probe_rows + _PROBE_LENGTH <= lengths)
    probe_offsets = chunk.get_strand_offsets(loci.read_indices, loci.is_reverse) + probe_rows
    probe_positions = loci.starts - loci.leading_clips + probe_rows
    _match_probes(
        chunk.bases, chunk.regions.bases, probe_offsets, probe_positions, loci.gap_lengths, max_shifts, is_repeated
    )
    odds = np.zeros(len(lengths))
    if is_repeated.any():
        repeated_loci = loci.select_rows(np.flatnonzero(is_repeated))
        cutoffs = thresholds.compute_cutoffs(repeated_loci.scores, repeated_loci.read_indices)
        scores = _score_shifts(chunk, repeated_loci, cutoffs, max_shifts[is_repeated])
        deficits = np.maximum(repeated_loci.scores - scores, 0)
        odds[is_repeated] = compute_weights(deficits, compute_phred_scales(chunk, repeated_loci)) * (scores >= cutoffs)
    return odds


def _score_shifts(chunk: ReadChunk, loci: Loci, cutoffs: np.ndarray, max_shifts: np.ndarray) -> np.ndarray:
    """Return the best score within `max_shifts` beside each of `loci` of `chunk`, if it reaches its `cutoffs`."""
    min_spans = -(-cutoffs // chunk.options.match)
    starts = np.concatenate([loci.starts - max_shifts, loci.stops - min_spans + 1])
    stops = np.concatenate([loci.starts + min_spans - 1, loci.stops + max_shifts])
    read_indices, positions, strands = np.tile([loci.read_indices, loci.starts, loci.is_reverse], 2)
    candidates = chunk.regions.create_candidates(read_indices, positions, starts, stops, strands)
    queries = build_relaxed_queries(chunk, loci.read_indices, compute_clip_limits(chunk.lengths, chunk.options))
    slacks = np.tile(chunk.lengths[loci.read_indices] - np.maximum(min_spans, 0), 2)
    is_searched = stops > starts
    scores = np.zeros(chunk.read_count, np.int64)
    query_indices = np.arange(len(queries.table))
    for hits in search_candidates(chunk, queries, query_indices, candidates[is_searched], slacks[is_searched]):
        np.maximum.at(scores, queries.read_indices[hits.query_indices], hits.scores)
    return scores[loci.read_indices]


@compile_kernel
def _match_probes(
    read_bases: np.ndarray,
    region_bases: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
    gap_lengths: np.ndarray,
    max_shifts: np.ndarray,
    is_repeated: np.ndarray,
) -> None:
    """Clear `is_repeated` for each probe at `offsets` in `read_bases` that matches no shift of its `positions`.

    A shift in `region_bases` exceeds the `gap_lengths` of the probe's path, by at most its `max_shifts`.
    """
    last_position = len(region_bases) - _PROBE_LENGTH
    for probe_index in range(len(offsets)):
        if not is_repeated[probe_index]:
            continue
        probe = read_bases[offsets[probe_index] :]
        position, gap_length, max_shift = positions[probe_index], gap_lengths[probe_index], max_shifts[probe_index]
        max_match_count = np.uint8(0)
        for start in (position - gap_length - max_shift, position + gap_length + 1):
            window = region_bases[max(start, 0) :]
            # The unsigned indices avoid the wraparound check, so that this loop is vectorised.
            for column in range(np.uint64(max(min(start + max_shift, last_position + 1) - max(start, 0), 0))):
                match_count = np.uint8(0)
                for row in range(np.uint64(_PROBE_LENGTH)):
                    match_count = np.uint8(match_count + (window[column + row] == probe[row]))
                max_match_count = max(max_match_count, match_count)
        is_repeated[probe_index] = max_match_count >= _MIN_PROBE_MATCHES
