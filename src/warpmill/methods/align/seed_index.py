"""An index of the regions that lists the positions of any seed up to a maximum length.

Positions are sorted by the code of the `key_length` bases that start there, with the first base in the highest bits, so
the positions of a shorter seed are a range of consecutive codes. An ambiguous base is coded as A, and codes continue
across the end of a region. A lookup thus returns a superset of the exact matches.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel
from warpmill.methods.align.options import MIN_SEED_LENGTH
from warpmill.methods.align.tables import AMBIGUOUS_BASE

BITS_PER_BASE = 2

_BASE_MASK = (1 << BITS_PER_BASE) - 1
_MAX_KEY_LENGTH = 12
_MAX_CACHED_KEY_LENGTH = 9  # The offsets of keys up to this length fit in a second-level cache.
_POSITION_BYTES = 4
_POSITION_BITS = 8 * _POSITION_BYTES
_ENTRY_BYTES = 8


class SeedIndex(NamedTuple):
    """The positions with the code c are `positions[offsets[c] : offsets[c + 1]]`."""

    key_length: int
    offsets: np.ndarray
    positions: np.ndarray


def select_key_length(base_count: int) -> int:
    """Return a key length at which a random key has at most one position among `base_count`, if memory allows."""
    unique_length = -(-max(base_count - 1, 1).bit_length() // BITS_PER_BASE)
    cached_length = min(unique_length + 1, _MAX_CACHED_KEY_LENGTH)
    return min(max(unique_length, cached_length, MIN_SEED_LENGTH), _MAX_KEY_LENGTH)


def estimate_index_bytes(base_count: int) -> int:
    """Return the peak memory of building the index of `base_count` bases."""
    code_count = 1 << BITS_PER_BASE * select_key_length(base_count)
    return (_ENTRY_BYTES + _POSITION_BYTES) * base_count + _POSITION_BYTES * code_count


def build_seed_index(region_bases: np.ndarray) -> SeedIndex:
    """Return the index of `region_bases`.

    The positions are first partitioned by their first bases, so that the counting sort has few cache misses.
    """
    key_length = select_key_length(len(region_bases))
    entries = np.empty(len(region_bases), np.int64)
    partition_offsets = np.zeros((1 << BITS_PER_BASE * MIN_SEED_LENGTH) + 1, np.uint32)
    _partition_positions(region_bases, key_length, partition_offsets, entries)
    offsets = np.zeros((1 << BITS_PER_BASE * key_length) + 1, np.uint32)
    positions = np.empty(partition_offsets[-1], np.uint32)
    _sort_entries(entries[: len(positions)], offsets, positions)
    return SeedIndex(key_length, offsets, positions)


@compile_inline
def _accumulate_counts(counts: np.ndarray) -> None:
    """Replace `counts` with their inclusive prefix sums."""
    total_count = 0
    for count_index in range(len(counts)):
        total_count += counts[count_index]
        counts[count_index] = total_count


@compile_kernel
def _partition_positions(region_bases: np.ndarray, key_length: int, offsets: np.ndarray, entries: np.ndarray) -> None:
    """Sort the positions of `region_bases` into `entries` by MIN_SEED_LENGTH bases, and fill the zeroed `offsets`.

    An entry has the code of `key_length` bases above the position. Those with an ambiguous base among the first
    MIN_SEED_LENGTH are omitted.
    """
    first_base_shift = BITS_PER_BASE * (key_length - 1)
    partition_shift = BITS_PER_BASE * (key_length - MIN_SEED_LENGTH)
    for is_counting in (True, False):
        code = 0
        unambiguous_count = 0
        for position in range(len(region_bases) - 1, -1, -1):
            base = region_bases[np.uint64(position)]
            code = code >> BITS_PER_BASE | (base & _BASE_MASK) << first_base_shift
            unambiguous_count = 0 if base == AMBIGUOUS_BASE else unambiguous_count + 1
            if unambiguous_count < MIN_SEED_LENGTH:
                continue
            partition = np.uint64(code >> partition_shift)
            if is_counting:
                offsets[partition] += 1
            else:
                offsets[partition] -= 1
                entries[offsets[partition]] = code << _POSITION_BITS | position
        if is_counting:
            _accumulate_counts(offsets)


@compile_kernel
def _sort_entries(entries: np.ndarray, offsets: np.ndarray, positions: np.ndarray) -> None:
    """Fill `positions` and the zeroed `offsets` with a counting sort of `entries` by their codes."""
    for entry in entries:
        offsets[np.uint64(entry >> _POSITION_BITS)] += 1
    _accumulate_counts(offsets)
    for entry in entries:
        code = np.uint64(entry >> _POSITION_BITS)
        offsets[code] -= 1
        positions[offsets[code]] = np.uint32(entry)
