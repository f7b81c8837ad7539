"""Look up seeds, and count their hits by diagonal, within Numba kernels.

Diagonal d of a read of m bases pairs its base i with the position `d - m + i` of the concatenated regions. The
diagonals with hits are marked in a bitmap of three levels, which sorts them in time proportional to their number.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.prefetch import prefetch_element
from warpmill.drivers.cpu.scalars import compile_inline, count_trailing_zeros
from warpmill.methods.align.options import MAX_READ_LENGTH
from warpmill.methods.align.seed_index import BITS_PER_BASE, SeedIndex
from warpmill.methods.align.tables import AMBIGUOUS_BASE
from warpmill.methods.align.windows import STRAND_COUNT

_WORD_SHIFT = 6
_BIT_INDEX_MASK = (1 << _WORD_SHIFT) - 1
_BITMAP_LEVEL_COUNT = 3
_MAX_COUNT = 255  # A count in `hit_counts` saturates at this value, which then stands for all seeds.
_PREFETCH_DISTANCE = 32
_BIN_SHIFT = 16  # A bin has the hits of 2**_BIN_SHIFT consecutive diagonals.
_BIN_MASK = (1 << _BIN_SHIFT) - 1
_BIN_CAPACITY = 32_784  # An odd number of cache lines, so that the bins use different cache sets.


class SeedBuffers(NamedTuple):
    """The scratch memory of one thread. The kernels leave the counts, the bitmaps and `bin_sizes` zeroed."""

    hit_counts: np.ndarray  # One byte for each diagonal.
    marks: np.ndarray  # One bit for each diagonal or position.
    word_marks: np.ndarray  # One bit for each word of `marks`.
    block_marks: np.ndarray  # One bit for each word of `word_marks`.
    sorted_marks: np.ndarray
    bins: np.ndarray  # The diagonals of the hits that are not counted yet, with a row for each range of diagonals.
    bin_sizes: np.ndarray
    bin_counts: np.ndarray  # One byte for each diagonal of a bin.
    seed_ranges: np.ndarray  # The start and the stop in `SeedIndex.positions` for each strand and seed.


def allocate_seed_buffers(base_count: int) -> SeedBuffers:
    """Allocate the buffers for regions of `base_count` bases."""
    diagonal_count = base_count + MAX_READ_LENGTH + 1
    marks, word_marks, block_marks = (
        np.zeros((diagonal_count >> _WORD_SHIFT * (level + 1)) + 1, np.int64) for level in range(_BITMAP_LEVEL_COUNT)
    )
    hit_counts = np.zeros(diagonal_count, np.uint8)
    sorted_marks = np.empty(diagonal_count, np.int64)
    bins = np.empty(((diagonal_count >> _BIN_SHIFT) + 1, _BIN_CAPACITY), np.uint32)
    bin_sizes = np.zeros(len(bins), np.uint32)
    bin_counts = np.zeros(1 << _BIN_SHIFT, np.uint8)
    seed_ranges = np.empty((STRAND_COUNT, MAX_READ_LENGTH, 2), np.uint32)
    return SeedBuffers(
        hit_counts, marks, word_marks, block_marks, sorted_marks, bins, bin_sizes, bin_counts, seed_ranges
    )


@compile_inline
def set_mark(buffers: SeedBuffers, index: int) -> None:
    """Set the bit `index` in the bitmaps of `buffers`."""
    word_index = index >> _WORD_SHIFT
    block_index = word_index >> _WORD_SHIFT
    buffers.marks[np.uint64(word_index)] |= 1 << (index & _BIT_INDEX_MASK)
    buffers.word_marks[np.uint64(block_index)] |= 1 << (word_index & _BIT_INDEX_MASK)
    buffers.block_marks[np.uint64(block_index >> _WORD_SHIFT)] |= 1 << (block_index & _BIT_INDEX_MASK)


@compile_inline
def is_marked(buffers: SeedBuffers, index: int) -> bool:
    """Return whether the bit `index` is set in `buffers`."""
    return buffers.marks[np.uint64(index >> _WORD_SHIFT)] >> (index & _BIT_INDEX_MASK) & 1 != 0


@compile_inline
def _pop_lowest_bit(words: np.ndarray, word_index: int) -> int:
    """Clear the lowest set bit of `words[word_index]`, and return its index in the bitmap `words`."""
    word = words[np.uint64(word_index)]
    words[np.uint64(word_index)] = word & (word - 1)
    return (word_index << _WORD_SHIFT) + count_trailing_zeros(word)


@compile_inline
def sort_marks(buffers: SeedBuffers) -> int:
    """Move the set bits of `buffers` to `sorted_marks` in ascending order, and return their number."""
    mark_count = 0
    for top_index in range(len(buffers.block_marks)):
        while buffers.block_marks[top_index]:
            block_index = _pop_lowest_bit(buffers.block_marks, top_index)
            while buffers.word_marks[np.uint64(block_index)]:
                word_index = _pop_lowest_bit(buffers.word_marks, block_index)
                while buffers.marks[np.uint64(word_index)]:
                    buffers.sorted_marks[np.uint64(mark_count)] = _pop_lowest_bit(buffers.marks, word_index)
                    mark_count += 1
    return mark_count


@compile_inline
def encode_seeds(
    index: SeedIndex, read: np.ndarray, seed_length: int, stride: int, seed_count: int, seed_ranges: np.ndarray
) -> None:
    """Write the range of codes in `index` of each of `seed_count` seeds of `read` to `seed_ranges`.

    Seeds have `seed_length` bases and are `stride` apart. One with an ambiguous base has an empty range.
    """
    shift = BITS_PER_BASE * (index.key_length - seed_length)
    for seed_index in range(seed_count):
        code = 0
        base_bits = 0
        for row in range(seed_index * stride, seed_index * stride + seed_length):
            code = code << BITS_PER_BASE | read[np.uint64(row)]
            base_bits |= read[np.uint64(row)]
        is_unambiguous = base_bits < AMBIGUOUS_BASE
        seed_ranges[seed_index, 0] = code << shift if is_unambiguous else 0
        seed_ranges[seed_index, 1] = (code + 1) << shift if is_unambiguous else 0
        prefetch_element(index.offsets, code << shift)


@compile_inline
def look_up_seeds(index: SeedIndex, seed_count: int, seed_ranges: np.ndarray) -> int:
    """Convert `seed_count` of `seed_ranges` from codes to ranges of `index.positions`, and return their total size."""
    hit_count = 0
    for seed_index in range(seed_count):
        start = np.int64(index.offsets[seed_ranges[seed_index, 0]])
        stop = np.int64(index.offsets[seed_ranges[seed_index, 1]])
        prefetch_element(index.positions, start)
        seed_ranges[seed_index, 0] = start
        seed_ranges[seed_index, 1] = stop
        hit_count += int(stop - start)
    return hit_count


@compile_inline
def _filter_bin(buffers: SeedBuffers, bin_index: int, min_count: int) -> None:
    """Empty the bin `bin_index` of `buffers`, and count and mark only its diagonals with at least `min_count` hits."""
    diagonals = buffers.bins[bin_index]
    retained_count = np.uint64(0)
    for hit_index in range(buffers.bin_sizes[bin_index]):
        diagonal = diagonals[hit_index]
        hit_count = min(buffers.bin_counts[np.uint64(diagonal & _BIN_MASK)] + 1, _MAX_COUNT)
        buffers.bin_counts[np.uint64(diagonal & _BIN_MASK)] = hit_count
        diagonals[retained_count] = diagonal
        retained_count += np.uint64(hit_count == min_count)
    for retained_index in range(retained_count):
        diagonal = diagonals[retained_index]
        buffers.hit_counts[diagonal] = buffers.bin_counts[np.uint64(diagonal & _BIN_MASK)]
        set_mark(buffers, np.int64(diagonal))
    buffers.bin_sizes[bin_index] = 0
    bin_counts = buffers.bin_counts
    for reset_index in range(len(bin_counts)):
        bin_counts[reset_index] = 0


@compile_inline
def _flush_bin(buffers: SeedBuffers, bin_index: int) -> None:
    """Move the hits in the bin `bin_index` of `buffers` to `hit_counts`, and mark their diagonals."""
    diagonals = buffers.bins[bin_index]
    for hit_index in range(buffers.bin_sizes[bin_index]):
        prefetch_element(buffers.hit_counts, np.int64(diagonals[hit_index]))
    for hit_index in range(buffers.bin_sizes[bin_index]):
        diagonal = diagonals[hit_index]
        buffers.hit_counts[diagonal] = min(buffers.hit_counts[diagonal] + 1, _MAX_COUNT)
        set_mark(buffers, np.int64(diagonal))
    buffers.bin_sizes[bin_index] = 0


@compile_inline
def count_hits(
    index: SeedIndex, buffers: SeedBuffers, seed_ranges: np.ndarray, read_length: int, stride: int, min_count: int
) -> None:
    """Count and mark in `buffers` at least the diagonals with `min_count` of the hits of `seed_ranges` in `index`.

    The seeds are `stride` apart in a read of `read_length` bases. If `min_count` exceeds 1, the hits are binned by
    diagonal and filtered within the cache. That requires all hits of a bin, so it is skipped once a bin overflows.
    """
    is_filtered = min_count > 1
    bin_count = len(buffers.bins) if is_filtered else 1
    bin_index_mask = -1 if is_filtered else 0
    for seed_index in range(len(seed_ranges)):
        diagonal_offset = read_length - seed_index * stride
        for rank in range(seed_ranges[seed_index, 0], seed_ranges[seed_index, 1]):
            diagonal = index.positions[np.uint64(rank)] + diagonal_offset
            bin_index = np.uint64(diagonal >> _BIN_SHIFT & bin_index_mask)
            bin_size = buffers.bin_sizes[bin_index]
            buffers.bins[bin_index, bin_size] = diagonal
            prefetch_element(buffers.bins, np.int64(bin_index) * _BIN_CAPACITY + bin_size + _PREFETCH_DISTANCE)
            buffers.bin_sizes[bin_index] = bin_size + 1
            if bin_size == _BIN_CAPACITY - 1:
                _flush_bin(buffers, np.int64(bin_index))
                is_filtered = False
    for flushed_index in range(bin_count):
        if is_filtered:
            _filter_bin(buffers, flushed_index, min_count)
        else:
            _flush_bin(buffers, flushed_index)


@compile_inline
def pop_hit_count(buffers: SeedBuffers, diagonal: int, seed_count: int) -> int:
    """Reset the count of `diagonal` in `buffers`, and return it, or `seed_count` if it is saturated."""
    hit_count = buffers.hit_counts[np.uint64(diagonal)]
    buffers.hit_counts[np.uint64(diagonal)] = 0
    return seed_count if hit_count == _MAX_COUNT else hit_count
