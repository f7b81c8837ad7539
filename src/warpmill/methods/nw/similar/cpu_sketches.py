"""Summarise records by their k-mers of lowest hash, and compare the summaries of pairs.

`kernels/sketches.cuh` is the GPU counterpart. The summaries only position the first band, so they affect no value.
"""

import numpy as np

from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.methods.nw.similar.backend import EMPTY_BUCKET, MAX_ANCHOR_DISTANCE, POSITION_BITS, SKETCH_BUCKET_COUNT

_HASH_MULTIPLIER = 0x1E3779B97F4A7C15
_HASH_MASK = (2**31 - 1) << POSITION_BITS
_NO_DIAGONAL = 2**40


@compile_kernel
def build_sketches(
    codes: np.ndarray,
    offsets: np.ndarray,
    kmer_length: int,
    max_symbol_scores: np.ndarray,
    buckets: np.ndarray,
    max_scores: np.ndarray,
) -> None:
    """Lower the `buckets` and set the `max_scores` of the records that `offsets` delimits in `codes`."""
    # After `kmer_length` shifts, a symbol has left the window. Symbols may overlap in it, which only adds collisions.
    symbol_bits = 64 // kmer_length
    unused_bits = 64 - symbol_bits * kmer_length
    for record_index in range(len(offsets) - 1):
        record = codes[offsets[record_index] : offsets[record_index + 1]]
        record_buckets = buckets[record_index]
        window = 0
        max_score = 0
        for position in range(len(record)):
            max_score += max_symbol_scores[record[position]]
            window = (window << symbol_bits) + record[position]
            kmer = window << unused_bits
            kmer_hash = ((kmer ^ (kmer >> POSITION_BITS)) * _HASH_MULTIPLIER) & _HASH_MASK
            bucket_index = (kmer_hash >> POSITION_BITS) & (SKETCH_BUCKET_COUNT - 1)
            if position >= kmer_length - 1:
                record_buckets[bucket_index] = min(record_buckets[bucket_index], kmer_hash + position)
        max_scores[record_index] = max_score


@compile_kernel
def find_anchors(
    query_buckets: np.ndarray,
    reference_buckets: np.ndarray,
    query_indices: np.ndarray,
    reference_indices: np.ndarray,
    anchors: np.ndarray,
) -> None:
    """Write the three fields of `Anchors` to the columns of `anchors`, for `query_indices` and `reference_indices`."""
    for pair_index in range(len(query_indices)):
        lowest = second_lowest = _NO_DIAGONAL
        highest = second_highest = -_NO_DIAGONAL
        anchor_count = 0
        for bucket_index in range(SKETCH_BUCKET_COUNT):
            query_entry = query_buckets[query_indices[pair_index], bucket_index]
            reference_entry = reference_buckets[reference_indices[pair_index], bucket_index]
            if (query_entry ^ reference_entry) >> POSITION_BITS or query_entry == EMPTY_BUCKET:
                continue
            diagonal = reference_entry - query_entry
            second_lowest = min(second_lowest, max(lowest, diagonal))
            second_highest = max(second_highest, min(highest, diagonal))
            lowest = min(lowest, diagonal)
            highest = max(highest, diagonal)
            anchor_count += 1
        if anchor_count > 2 and second_lowest - lowest > MAX_ANCHOR_DISTANCE:
            lowest = second_lowest
        if anchor_count > 2 and highest - second_highest > MAX_ANCHOR_DISTANCE:
            highest = second_highest
        anchors[pair_index, 0] = anchor_count
        anchors[pair_index, 1] = lowest if anchor_count else 0
        anchors[pair_index, 2] = highest if anchor_count else 0
