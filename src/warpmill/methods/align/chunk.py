"""A chunk of encoded reads on a device, and the tables that the passes of the aligner exchange."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.core.alphabets import translate_bytes
from warpmill.core.arrays import expand_counts
from warpmill.core.collection import Collection
from warpmill.methods.align.clipping import ClipLimits
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.tables import (
    AMBIGUOUS_BASE,
    LENGTH,
    RESULT_FIELD_COUNT,
    TRACEBACK_PADDING,
    Kernels,
    KeyUnits,
    compute_key_units,
)
from warpmill.methods.align.windows import compute_score_ranges

_CODES_BY_SYMBOL = {"A": 0, "C": 1, "G": 2, "T": 3, "U": 3}
_ENCODING_TABLE = bytes(_CODES_BY_SYMBOL.get(chr(byte).upper(), AMBIGUOUS_BASE) for byte in range(256))
_COMPLEMENT_TABLE = bytes([3, 2, 1, 0]).ljust(256, bytes([AMBIGUOUS_BASE]))
_READ_LENGTH_BUCKET_SIZE = 8


class EncodedRegions(NamedTuple):
    """The base codes of all regions, concatenated, and the offset of each region in them."""

    bases: np.ndarray
    offsets: np.ndarray

    def find_region_indices(self, positions: np.ndarray) -> np.ndarray:
        """Return the index of the region that contains each of `positions` in `bases`."""
        return np.searchsorted(self.offsets, positions, "right") - 1

    def create_candidates(
        self,
        read_indices: np.ndarray,
        positions: np.ndarray,
        starts: np.ndarray,
        stops: np.ndarray,
        strands: np.ndarray,
    ) -> np.ndarray:
        """Return candidates of `read_indices` and `strands`, from `starts` to `stops` in regions at `positions`."""
        region_indices = self.find_region_indices(positions)
        region_starts = self.offsets[region_indices]
        bounds = np.clip([starts, stops], region_starts, self.offsets[region_indices + 1]) - region_starts
        return np.column_stack([read_indices, region_indices, *bounds, strands])


class Queries(NamedTuple):
    """Reads in the input format of the kernels. A query is one strand of one read, with a clip limit for each end."""

    read_indices: np.ndarray
    is_reverse: np.ndarray
    table: np.ndarray  # A read table, with a row for each query.


class Hits(NamedTuple):
    """Ranges of the concatenated regions, each of which contains the best paths of one query in a window.

    The outer range contains every path in that window whose score is within the read's score range of theirs.
    """

    query_indices: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    scores: np.ndarray
    outer_starts: np.ndarray
    outer_stops: np.ndarray

    def select_rows(self, selection: np.ndarray) -> "Hits":
        """Return the hits that `selection`, a mask or an index array, selects."""
        return Hits(*(column[selection] for column in self))


def concatenate_hits(hit_batches: Sequence[Hits]) -> Hits:
    """Concatenate `hit_batches`, which may be an empty sequence."""
    if not hit_batches:
        return Hits(*np.empty((len(Hits._fields), 0), np.int64))
    return Hits(*map(np.concatenate, zip(*hit_batches, strict=True)))


def encode_regions(regions: Collection) -> EncodedRegions:
    """Return the base codes of `regions`, as a view of a buffer that is padded for the traceback."""
    padded_bases = np.pad(translate_bytes(regions.values, _ENCODING_TABLE), TRACEBACK_PADDING)
    return EncodedRegions(padded_bases[TRACEBACK_PADDING:-TRACEBACK_PADDING], regions.offsets)


class ReadChunk:
    """The reads of one call of the aligner, with the regions, options and kernels that align them."""

    def __init__(self, reads: Collection, regions: EncodedRegions, options: AlignOptions, kernels: Kernels) -> None:
        self.regions = regions
        self.options = options
        self.kernels = kernels
        self.read_count = len(reads)
        self.lengths = reads.lengths
        self.score_ranges = compute_score_ranges(reads.lengths, options)
        self._offsets = reads.offsets
        forward_bases = translate_bytes(reads.values, _ENCODING_TABLE)
        reverse_bases = translate_bytes(forward_bases, _COMPLEMENT_TABLE)[::-1]
        self.bases = np.concatenate([forward_bases, reverse_bases])
        self.device_bases = kernels.device.xp.asarray(self.bases)

    def get_strand_offsets(self, read_indices: np.ndarray, is_reverse: np.ndarray) -> np.ndarray:
        """Return the offset in `bases` of each of the reads `read_indices`, on the strand that `is_reverse` selects."""
        return np.where(is_reverse, len(self.bases) - self._offsets[read_indices + 1], self._offsets[read_indices])

    def build_queries(self, read_indices: np.ndarray, limits: ClipLimits) -> Queries:
        """Return a query for each strand of the reads `read_indices` and each split of `limits`, longest read first."""
        sorted_indices = read_indices[np.argsort(-self.lengths[read_indices], kind="stable")]
        strand_read_indices = np.repeat(sorted_indices, 2)
        strand_indices, split_indices = expand_counts(limits.count_splits()[strand_read_indices])
        query_read_indices = strand_read_indices[strand_indices]
        is_reverse = strand_indices % 2 == 1

        lengths = self.lengths[query_read_indices]
        offsets = self.get_strand_offsets(query_read_indices, is_reverse)
        right_limits = limits.right[query_read_indices] - split_indices
        left_limits = limits.total[query_read_indices] - right_limits
        # The limits refer to the read as it was sequenced, so they swap ends on the reverse strand.
        last_start_rows = np.where(is_reverse, right_limits, left_limits)
        first_end_rows = lengths - np.where(is_reverse, left_limits, right_limits)
        table = np.stack([offsets, lengths, last_start_rows, first_end_rows], axis=1)
        return Queries(query_read_indices, is_reverse, table)

    def compute_best_keys(
        self, read_table: np.ndarray, windows: np.ndarray, break_ties: bool
    ) -> tuple[np.ndarray, KeyUnits]:
        """Return the result table of each row of `read_table` in the same row of `windows`, and its key units."""
        read_lengths = read_table[:, LENGTH]
        window_lengths = windows[:, LENGTH]
        start_count = int(window_lengths.max(initial=0)) + 1 if break_ties else None
        units, cell_bits = compute_key_units(self.options, int(read_lengths.max(initial=0)), start_count)
        results = np.empty((len(read_table), RESULT_FIELD_COUNT), np.int64)
        if len(read_table) == 0:
            return results, units

        # Adjacent pairs share a vector or a warp, so they are sorted by read length and then by window length.
        sort_keys = (read_lengths // _READ_LENGTH_BUCKET_SIZE << 32) + window_lengths
        order = np.argsort(-sort_keys).astype(np.int32)
        device = self.kernels.device
        device_order = device.xp.asarray(order)
        sorted_results = self.kernels.compute_best_keys(
            self.device_bases,
            device.xp.asarray(read_table),
            device.xp.asarray(windows),
            device_order,
            device_order,
            units,
            cell_bits,
        )
        results[order] = device.to_host(sorted_results)
        return results, units
