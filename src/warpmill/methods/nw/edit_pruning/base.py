"""The interfaces between the search for close pairs, its filters and its kernels.

A search compares records of a *source* batch, its rows, with all records of a *target* batch, its columns. A *radius*
is an inclusive limit on the edit distance. All times are estimates in nanoseconds, and affect no result.
"""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.base import Device

if TYPE_CHECKING:
    from warpmill.methods.nw.edit_pruning.batch import EditBatch

WORD_BITS = 64  # The width of a word of a signature or a bit profile.
# The limits of the cutoffs of `SearchKernels`. They must equal those in `kernels/edit_search.cuh`.
MAX_TRANSITION_CUTOFF = 124
MAX_BAND_CUTOFF = 768
_EXIT_LENGTH_PER_EDIT = 5  # The band of a distant pair is abandoned after about this many symbols for each edit.
_MEAN_PADDING = WORD_BITS // 2
_EXTRA_STRIP_ROWS = 96  # The rows of a strip beyond the width of its band, including the time to load its masks.


class SearchTimes(NamedTuple):
    """The nanoseconds of each operation on one device."""

    dense_pair: float  # A pair in the dense kernel and the reducer, without its cells.
    dense_cell: float
    fixed_overhead: float  # The overhead of applying a filter, or of one call of the dense kernel.
    index_key: float  # Inserting a key into the index of a join.
    probe_key: float  # Looking a key up.
    signature_word: float  # Comparing one word of two signatures.
    candidate: float  # Listing a pair that passes a filter, and starting its verification.
    diagonal_step: float  # Advancing one diagonal by one edit.
    matched_symbol: float
    band_word: float  # Advancing one word of a band by one row, if all lanes are in use.

    def estimate_dense_pair(self, source: "EditBatch", target: "EditBatch") -> float:
        """Return the dense kernel's time for an average pair of `source` and `target`."""
        return target.strand_count * (self.dense_pair + self.dense_cell * source.mean_length * target.mean_length)

    def estimate_transitions(self, source: "EditBatch", target: "EditBatch", cutoff: int) -> float:
        """Return the time of `SearchKernels.compute_transitions` for a pair of `source` and `target`, at `cutoff`."""
        if cutoff > MAX_TRANSITION_CUTOFF:
            return math.inf
        step_count = (cutoff + 1) ** 2 / 2
        return target.strand_count * (self.diagonal_step * step_count + self.matched_symbol * source.mean_length)

    def estimate_band(self, target: "EditBatch", cutoff: int, length: float) -> float:
        """Return the time of `SearchKernels.compute_bands` for `length` symbols of `target`, at `cutoff`."""
        if cutoff > MAX_BAND_CUTOFF:
            return math.inf
        strip_count = (length + _MEAN_PADDING) / WORD_BITS
        return target.strand_count * self.band_word * strip_count * (cutoff + _EXTRA_STRIP_ROWS)

    def estimate_verification(self, source: "EditBatch", target: "EditBatch", radius: int) -> float:
        """Return the time to decide whether a pair of `source` and `target` is within `radius`."""
        if radius > MAX_BAND_CUTOFF:
            return self.candidate + self.estimate_dense_pair(source, target)
        band_time = self.estimate_band(target, radius, min(source.mean_length, _EXIT_LENGTH_PER_EDIT * radius))
        return self.candidate + min(self.estimate_transitions(source, target, radius), band_time)


class BatchSizes(NamedTuple):
    """The element counts that bound the memory of one step of a search."""

    key_count: int  # The keys of a join that are looked up together.
    candidate_count: int
    mask_size: int  # The pairs whose signatures are compared together.
    word_count: int  # The signature words that are compared together, in all pairs.
    dense_side: int  # The side length of a block of the dense kernel.


class Signatures(NamedTuple):
    """The sets of hashed q-grams of some strands, as bitsets."""

    words: DeviceArray  # int64, of shape (word, strand).
    sizes: DeviceArray  # The number of set bits of each strand, in int32.
    lengths: DeviceArray  # The number of symbols of each strand, in int32.


class SearchKernels(Protocol):
    """The inner loops of a search on one device."""

    device: Device
    times: SearchTimes
    sizes: BatchSizes

    def compute_transitions(
        self, source: "EditBatch", target: "EditBatch", rows: DeviceArray, columns: DeviceArray, cutoff: int
    ) -> DeviceArray:
        """Return `min(distance, cutoff + 1)` for the pairs of `rows` and `columns`, by diagonal transition.

        All three arrays are int32, and are not empty.
        """

    def compute_bands(
        self, source: "EditBatch", target: "EditBatch", rows: DeviceArray, columns: DeviceArray, cutoff: int
    ) -> DeviceArray:
        """Return the result of `compute_transitions` for the same parameters, from bit-parallel bands."""

    def count_band_lanes(self, rows: DeviceArray) -> int:
        """Return the number of lanes that `compute_bands` occupies for `rows`, including the idle ones."""

    def compare_signatures(
        self, source: Signatures, target: Signatures, rows: DeviceArray, columns: range, radius: int, gram_length: int
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the mask of the pairs of `rows` and `columns` that can be within `radius`, and its row sums."""


class FilteredPairs(NamedTuple):
    """Distinct pairs, in int32, that include every pair within the radius of each of `completed_rows`."""

    completed_rows: DeviceArray
    rows: DeviceArray
    columns: DeviceArray
    time: float  # The time of the filter, without the verification.


class PairFilter(Protocol):
    """A necessary condition for the records of a source and a target to be within a radius."""

    row_time: float  # The expected time for a row, including the verification.

    def get_max_row_count(self) -> int:
        """Return the number of rows for which one call of `find_pairs` fits in memory."""

    def find_pairs(self, rows: DeviceArray, max_times: DeviceArray, first_column: int) -> Iterator[FilteredPairs]:
        """Yield the pairs of those ascending `rows` whose candidates take at most their `max_times` to verify.

        Pairs whose column precedes `first_column` may be omitted.
        """


def split_by_total(counts: DeviceArray, max_total: int, device: Device) -> list[slice]:
    """Return consecutive slices of `counts`, whose totals without their first count are less than `max_total`."""
    part_indices = device.to_host(counts.cumsum()) // max_total
    bounds = [0, *(np.flatnonzero(np.diff(part_indices)) + 1).tolist(), len(counts)]
    return [slice(start, stop) for start, stop in pairwise(bounds)]
