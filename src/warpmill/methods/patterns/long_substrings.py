"""Detect texts whose frequent substrings are too long to enumerate, from a sample of their k-mers.

A frequent substring of length n has about n * n / 2 frequent substrings, of which few are closed. The pruned search
skips them, but takes two to three times as long for each occurrence. The choice never affects a complete table.
"""

import numpy as np

from warpmill.methods.patterns.motif_text import EncodedText

# Enumeration is used if no k-mer of _LONG_LENGTH is frequent and at most _MAX_SHORT_COUNT of _SHORT_LENGTH are.
# Then there are at most about a million frequent substrings between these lengths, which are powers of two.
_SHORT_LENGTH = 32
_LONG_LENGTH = 256
_MAX_SHORT_COUNT = 4096

_SAMPLING_INTERVAL = 16
_HASH_RANGE = 1 << 64
_HASH_MULTIPLIER = 0x9E3779B97F4A7C15
_BATCH_SIZE = 1 << 15  # The hashes of a batch stay in the CPU cache.


def has_long_substrings(text: EncodedText, min_support: int, max_length: int | None) -> bool:
    """Return whether `text` has many long substrings, of up to `max_length` symbols, in `min_support` records."""
    if max_length is not None and max_length < _LONG_LENGTH:
        return False
    short_count = _estimate_frequent_kmer_count(text, _SHORT_LENGTH, min_support)
    return short_count > _MAX_SHORT_COUNT or _estimate_frequent_kmer_count(text, _LONG_LENGTH, min_support) > 0


def _estimate_frequent_kmer_count(text: EncodedText, length: int, min_support: int) -> int:
    """Estimate the number of distinct strings of `length` codes that occur in `min_support` records of `text`."""
    record_bit_count = int(text.record_by_position[-1]).bit_length()
    batch_keys = []
    for start in range(0, len(text.codes), _BATCH_SIZE):
        hashes = _hash_kmers(text.codes[start : start + _BATCH_SIZE + length - 1], length)
        indices = np.flatnonzero(hashes < _HASH_RANGE // _SAMPLING_INTERVAL)
        records = text.record_by_position[start + indices].astype(np.uint64)
        batch_keys.append(hashes[indices] >> record_bit_count << record_bit_count | records)
    keys, _ = np.unique_counts(np.concatenate(batch_keys))
    _, supports = np.unique_counts(keys >> record_bit_count)
    return int((supports >= min_support).sum()) * _SAMPLING_INTERVAL


def _hash_kmers(codes: np.ndarray, length: int) -> np.ndarray:
    """Return a uint64 polynomial hash of each window of `codes`, whose `length` is a power of two."""
    hashes = (codes.astype(np.uint64) + 1) * _HASH_MULTIPLIER
    for exponent in range(length.bit_length() - 1):
        width = 1 << exponent
        hashes = hashes[:-width] * pow(_HASH_MULTIPLIER, width, _HASH_RANGE) + hashes[width:]
    return hashes
