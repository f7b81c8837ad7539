"""Encode sequences as the match masks of the bit-parallel edit distance."""

from dataclasses import replace

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.drivers.cpu.scalars import compile_kernel


def build_bit_profile(
    encoded_records: Collection, code_count: int, word_bits: int, unmatched_code: int | None
) -> Collection:
    """Convert `encoded_records` to words of `word_bits` symbols, with `code_count` masks per word.

    The mask of a code has the bits of the positions where it occurs. Records are left-padded to complete words, and the
    mask of code 0 has the bits that are not padding. The mask of `unmatched_code` is empty, so it matches no symbol.
    """
    word_counts = -(-encoded_records.lengths // word_bits)
    word_offsets = compute_offsets(word_counts)
    profile = np.zeros((word_offsets[-1], code_count), f"uint{word_bits}")
    _set_profile_bits(encoded_records.values, encoded_records.offsets, word_offsets, word_bits, profile)
    if unmatched_code is not None:
        profile[:, unmatched_code] = 0
    return replace(encoded_records, values=profile, offsets=word_offsets)


@compile_kernel
def _set_profile_bits(
    codes: np.ndarray, code_offsets: np.ndarray, word_offsets: np.ndarray, word_bits: int, profile: np.ndarray
) -> None:
    for record_index in range(len(code_offsets) - 1):
        stop_word = word_offsets[record_index + 1]
        for word_index in range(word_offsets[record_index], stop_word):
            word_start = code_offsets[record_index + 1] - (stop_word - word_index) * word_bits
            padding_length = max(code_offsets[record_index] - word_start, 0)
            symbol_mask = 0
            for bit in range(padding_length, word_bits):
                profile[word_index, codes[word_start + bit]] |= 1 << bit
                symbol_mask |= 1 << bit
            profile[word_index, 0] = symbol_mask
