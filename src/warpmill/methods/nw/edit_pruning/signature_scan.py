"""Filter all pairs by their lengths, and by bitsets of their hashed q-grams.

An edit changes a length by at most 1, and overlaps at most q of a record's q-grams. Every other q-gram also occurs in
the other record. So within r edits, each bitset has at most `q * r` bits that the other lacks, for any hash function.
"""

import math
from collections.abc import Iterator
from functools import partial

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.nw.edit_pruning.base import WORD_BITS, FilteredPairs, SearchKernels, Signatures, split_by_total
from warpmill.methods.nw.edit_pruning.batch import EditBatch

_MIN_BITS_PER_SYMBOL = 2  # A denser bitset shares too many bits with that of an unrelated record.
_OVERHEAD_WORD_COUNT = 3  # The time to test a pair and scan the mask, in comparisons of a word.


class SignatureScan:
    """The `PairFilter` of `source` and `target` for `radius`. A symbol has about `symbol_bits` bits of entropy."""

    def __init__(
        self, kernels: SearchKernels, source: EditBatch, target: EditBatch, radius: int, symbol_bits: int
    ) -> None:
        self._kernels = kernels
        self._source = source
        self._target = target
        self._radius = radius
        self._symbol_bits = symbol_bits
        min_bit_count = max(_MIN_BITS_PER_SYMBOL * min(source.mean_length, target.mean_length), WORD_BITS)
        hash_bits = math.ceil(math.log2(min_bit_count))
        self._word_count = (1 << hash_bits) // WORD_BITS
        self._gram_length = divide_rounding_up(hash_bits, symbol_bits)
        word_time = kernels.times.signature_word
        self._pair_time = target.strand_count * (self._word_count + _OVERHEAD_WORD_COUNT) * word_time
        self.row_time = len(target) * self._pair_time

    def get_max_row_count(self) -> int:
        sizes = self._kernels.sizes
        return max(min(sizes.mask_size, sizes.word_count // self._word_count) // len(self._target), 1)

    def find_pairs(self, rows: DeviceArray, max_times: DeviceArray, first_column: int) -> Iterator[FilteredPairs]:
        device = self._kernels.device
        verification_time = self._kernels.times.estimate_verification(self._source, self._target, self._radius)
        mask, row_sums = self._compare_rows(rows, first_column)
        is_completed = row_sums * verification_time <= max_times
        mask[device.xp.flatnonzero(~is_completed)] = False
        for part in split_by_total(row_sums * is_completed, self._kernels.sizes.candidate_count, device):
            indices = device.xp.flatnonzero(mask[part])
            yield FilteredPairs(
                rows[part][is_completed[part]],
                rows[part][indices // mask.shape[1]],
                (indices % mask.shape[1] + first_column).astype(np.int32),
                mask[part].size * self._pair_time,
            )

    def _compare_rows(self, rows: DeviceArray, first_column: int) -> tuple[DeviceArray, DeviceArray]:
        """Return the candidate mask of `rows` against the columns from `first_column`, and a bound on its row sums."""
        signatures = (self._get_signatures(self._source), self._get_signatures(self._target))
        record_count = len(self._target)

        def compare_strand(strand_index: int) -> tuple[DeviceArray, DeviceArray]:
            columns = range(strand_index * record_count + first_column, (strand_index + 1) * record_count)
            return self._kernels.compare_signatures(*signatures, rows, columns, self._radius, self._gram_length)

        mask, row_sums = compare_strand(0)
        if self._target.strand_count > 1:
            reverse_mask, reverse_sums = compare_strand(1)
            mask |= reverse_mask
            row_sums += reverse_sums
        return mask, row_sums

    def _get_signatures(self, batch: EditBatch) -> Signatures:
        build_signatures = partial(_build_signatures, batch, self._word_count, self._symbol_bits, self._gram_length)
        return batch.get_device_value(("signatures", self._word_count), build_signatures)


def _build_signatures(batch: EditBatch, word_count: int, symbol_bits: int, gram_length: int) -> Signatures:
    """Return the signatures of `word_count` words of every strand of `batch`."""
    words = np.zeros((batch.strand_count * len(batch), word_count), np.uint64)
    for strand, strand_words in zip(batch.sequences.strands, np.split(words, batch.strand_count), strict=True):
        _set_gram_bits(strand.values, strand.offsets, symbol_bits, gram_length, strand_words)
    sizes = np.bitwise_count(words).sum(axis=1, dtype=np.int32)
    lengths = np.tile(batch.sequences.lengths, batch.strand_count).astype(np.int32)
    return Signatures(*map(batch.device.xp.asarray, (np.ascontiguousarray(words.T), sizes, lengths)))


@compile_kernel
def _set_gram_bits(
    codes: np.ndarray, offsets: np.ndarray, symbol_bits: int, gram_length: int, words: np.ndarray
) -> None:
    """Set the bit of each q-gram of each record in `words`. A symbol is shifted out after `gram_length` steps."""
    hash_mask = words.shape[1] * WORD_BITS - 1
    for record_index in range(len(words)):
        record_codes = codes[offsets[record_index] : offsets[record_index + 1]]
        gram_hash = 0
        for position in range(len(record_codes)):
            gram_hash = ((gram_hash << symbol_bits) + record_codes[position]) & hash_mask
            if position >= gram_length - 1:
                words[record_index, gram_hash // WORD_BITS] |= np.uint64(1) << np.uint64(gram_hash % WORD_BITS)
