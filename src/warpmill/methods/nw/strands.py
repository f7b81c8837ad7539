"""Detect whether DNA sequences have opposite orientations, from a sample of the k-mers of every record.

A k-mer is sampled if it has AT, TA, CG or GC at a few offsets that are symmetric about its centre. Its reverse
complement is then sampled too, so two records select the same k-mers wherever they agree. A record is *opposite* if a
k-mer of it has its reverse complement in the other collection, but not in the record itself, which excludes inverted
repeats. Where one such match could be chance, two distant k-mers must match.
"""

import logging
import math
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from warpmill.core.alphabets import remove_gap_symbols
from warpmill.core.collection import Collection

log = logging.getLogger(__name__)

_WORD_BYTES = 8
# The shorter k-mers detect more divergent records. They are used where there are too few symbols for chance matches.
_SHORT_KMER_LENGTH = 2 * _WORD_BYTES
_LONG_KMER_LENGTH = 3 * _WORD_BYTES
_MAX_SHORT_KMER_SYMBOL_COUNT = 1 << 14
_MAX_SINGLE_MATCH_KMER_COUNT = 1 << 17  # Among this many long k-mers, a chance match has a probability under 1%.
_MIN_KMER_DISTANCE = 8  # One chance match can contain two k-mers that are closer than this.
# The sample has at least this many k-mers of a typical record, and of all records together.
_MIN_KMERS_PER_RECORD = 6
_MIN_KMER_COUNT = 1 << 12
_MAX_DENSE_SYMBOL_COUNT = 1 << 22  # Of more symbols than this, at most one k-mer in 16 is sampled.
_MAX_OFFSET_COUNT = 4
# The temporary arrays of this many symbols, or of this many k-mers, stay in the CPU cache.
_SYMBOL_BATCH_SIZE = 120_000
_KMER_BATCH_SIZE = 5000
# These bits of an ASCII letter identify a base in either case, and one of them distinguishes it from its complement.
# U has the bits of T. An ambiguous symbol has those of some base, which can only cause or prevent a single match.
_BASE_BITS = 0b110
_COMPLEMENT_BIT = 0b100
_BYTE_ONES = 0x0101010101010101


class _Kmers(NamedTuple):
    """The `positions` of some k-mers in the values of a collection, and their `keys`.

    The keys of a k-mer and of its reverse complement differ only in the lowest bit.
    """

    positions: np.ndarray
    keys: np.ndarray


def has_opposite_strands(collections: Sequence[Collection]) -> bool:
    """Return and log whether a record of the first of `collections` is opposite to a record of the last."""
    opposite_ids = _find_opposite_records([remove_gap_symbols(records) for records in collections])
    if opposite_ids is None:
        log.info("both_strands: false, because no records with opposite orientations were detected")
    else:
        log.info("both_strands: true, because %r and %r have opposite orientations", *opposite_ids)
    return opposite_ids is not None


def _find_opposite_records(collections: Sequence[Collection]) -> tuple[str, str] | None:
    """Return the ids of two opposite records, of the first and the last of `collections`, or None if there are none."""
    symbol_count = sum(len(records.values) for records in collections)
    kmer_length = _SHORT_KMER_LENGTH if symbol_count <= _MAX_SHORT_KMER_SYMBOL_COUNT else _LONG_KMER_LENGTH
    if min(records.lengths.max() for records in collections) < kmer_length + _MIN_KMER_DISTANCE:
        return None
    kmers_per_record = min(float(np.median(records.lengths)) for records in collections) - kmer_length
    offsets = _select_offsets(kmer_length, symbol_count, kmers_per_record)
    samples = [_sample_kmers(records.values, kmer_length, offsets) for records in collections]
    sorted_keys = np.concatenate([sample.keys for sample in samples])
    sorted_keys.sort()
    shared_keys = sorted_keys[1:][sorted_keys[1:] ^ sorted_keys[:-1] == 1]
    if not len(shared_keys):
        return None
    occurrences = [
        _select_oriented_kmers(records, sample, kmer_length, shared_keys)
        for records, sample in zip(collections, samples, strict=True)
    ]
    query_indices, (positions, keys) = occurrences[0]
    reference_indices, (_, reference_keys) = occurrences[-1]
    is_opposite = np.isin(keys ^ 1, reference_keys)
    if kmer_length == _SHORT_KMER_LENGTH or len(sorted_keys) > _MAX_SINGLE_MATCH_KMER_COUNT:
        query_indices, positions, keys = (array[is_opposite] for array in (query_indices, positions, keys))
        first_indices = np.searchsorted(query_indices, query_indices)
        is_opposite = (positions - positions[first_indices] >= _MIN_KMER_DISTANCE) & (keys != keys[first_indices])
    if not is_opposite.any():
        return None
    index = is_opposite.argmax()
    reference_index = reference_indices[(reference_keys == keys[index] ^ 1).argmax()]
    return collections[0].ids[query_indices[index]], collections[-1].ids[reference_index]


def _select_offsets(kmer_length: int, symbol_count: int, kmers_per_record: float) -> list[int]:
    """Return the offsets that select a k-mer of `kmer_length`, for `symbol_count` and `kmers_per_record`.

    Each offset divides the size of the sample by about 4. Without offsets, every k-mer is selected.
    """
    if kmer_length == _SHORT_KMER_LENGTH:
        return []
    max_interval = min(kmers_per_record / _MIN_KMERS_PER_RECORD, symbol_count / _MIN_KMER_COUNT)
    min_offset_count = 2 if symbol_count > _MAX_DENSE_SYMBOL_COUNT else 1
    offset_count = min(max(int(math.log(max(max_interval, 1), 4)), min_offset_count), _MAX_OFFSET_COUNT)
    return [kmer_length // 2 + 2 * index - offset_count for index in range(offset_count)]


def _sample_kmers(values: np.ndarray, kmer_length: int, offsets: list[int]) -> _Kmers:
    """Return the k-mers of `kmer_length` that `offsets` select in `values`, including those that span two records."""
    values = np.ascontiguousarray(values)
    kmer_count = len(values) - kmer_length + 1
    position_batches = []
    for start in range(0, kmer_count, _SYMBOL_BATCH_SIZE):
        batch_size = min(_SYMBOL_BATCH_SIZE, kmer_count - start)
        symbols = values[start : start + batch_size + kmer_length]
        differences = symbols[:-1] ^ symbols[1:]
        differences &= _BASE_BITS
        is_palindrome = differences == _COMPLEMENT_BIT
        is_sampled = np.ones(batch_size, bool)
        for offset in offsets:
            is_sampled &= is_palindrome[offset : offset + batch_size]
        position_batches.append(is_sampled.nonzero()[0] + start)
    positions = np.concatenate(position_batches)
    windows = np.ndarray(kmer_count, f"V{kmer_length}", values.data, strides=(1,))
    keys = np.empty(len(positions), np.uint64)
    for start in range(0, len(positions), _KMER_BATCH_SIZE):
        batch = slice(start, start + _KMER_BATCH_SIZE)
        keys[batch] = _compute_keys(windows[positions[batch]])
    return _Kmers(positions, keys)


def _compute_keys(kmers: np.ndarray) -> np.ndarray:
    """Return the key of each element of `kmers`, whose bytes are its symbols."""
    words = [column & _BASE_BITS * _BYTE_ONES for column in kmers.view(np.uint64).reshape(len(kmers), -1).T]
    forward_bases = _interleave_words(words)
    reverse_bases = _interleave_words([word ^ _COMPLEMENT_BIT * _BYTE_ONES for word in reversed(words)]).byteswap()
    return np.minimum(forward_bases, reverse_bases) | (reverse_bases < forward_bases)


def _interleave_words(words: list[np.ndarray]) -> np.ndarray:
    """Interleave the `_BASE_BITS` in each byte of up to three `words`. The lowest bit remains 0."""
    return reduce(lambda high_bits, word: high_bits << 2 | word, words)


def _select_oriented_kmers(
    records: Collection, sample: _Kmers, kmer_length: int, shared_keys: np.ndarray
) -> tuple[np.ndarray, _Kmers]:
    """Return the k-mers of `sample` that are in the sorted `shared_keys` in either orientation, with their records.

    A k-mer of `kmer_length` is omitted if it spans two `records`, or if its record contains it in both orientations.
    """
    ranks = np.searchsorted(shared_keys[:-1], sample.keys)
    indices = np.flatnonzero(shared_keys[ranks] == sample.keys | 1)
    record_indices = np.searchsorted(records.offsets, sample.positions[indices], "right") - 1
    is_within_record = sample.positions[indices] + kmer_length <= records.offsets[record_indices + 1]
    indices = indices[is_within_record]
    record_indices = record_indices[is_within_record]
    record_keys = 2 * (record_indices * len(shared_keys) + ranks[indices]) + (sample.keys[indices] & 1).astype(bool)
    is_oriented = ~np.isin(record_keys ^ 1, record_keys)
    return record_indices[is_oriented], _Kmers(*(array[indices[is_oriented]] for array in sample))
