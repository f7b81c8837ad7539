"""Validate the inputs, before any read is aligned."""

import numpy as np

from warpmill.core import alphabets
from warpmill.core.collection import Collection, check_record_kind
from warpmill.core.errors import WarpmillError
from warpmill.methods.align.options import MAX_INDEXED_BASES, MAX_READ_LENGTH, AlignOptions


def check_reads(reads: Collection) -> None:
    """Raise a WarpmillError unless `reads` are valid sequences of at most MAX_READ_LENGTH bases."""
    check_record_kind(reads, "align", "sequences")
    oversized_indices = np.flatnonzero(reads.lengths > MAX_READ_LENGTH)
    if len(oversized_indices):
        index = oversized_indices[0]
        raise reads.create_record_error(
            index, f"has {reads.lengths[index]:,} bases, which exceeds the maximum read length ({MAX_READ_LENGTH:,})"
        )
    alphabets.count_symbols(reads)  # This rejects invalid symbols.


def check_regions(regions: Collection) -> None:
    """Raise a WarpmillError unless `regions` are non-empty DNA sequences."""
    check_record_kind(regions, "align", "sequences")
    symbol_counts = alphabets.count_symbols(regions)
    empty_indices = np.flatnonzero(regions.lengths == 0)
    if len(empty_indices):
        raise regions.create_record_error(empty_indices[0], "is empty")
    if symbol_counts.is_conclusive and symbol_counts.alphabet == "protein":
        raise WarpmillError(f"{regions.source}: align requires DNA regions, but the input was detected as protein")


def check_min_seed_length(options: AlignOptions, regions: Collection, has_candidates: bool) -> None:
    """Raise a WarpmillError if `options` set `min_seed_length` with `has_candidates`, or for too large `regions`."""
    if options.min_seed_length is None:
        return
    if has_candidates:
        raise WarpmillError(
            f"min_seed_length={options.min_seed_length} cannot be combined with candidates, because both select the "
            "windows to search"
        )
    if len(regions.values) > MAX_INDEXED_BASES:
        raise WarpmillError(
            f"min_seed_length requires regions of at most {MAX_INDEXED_BASES:,} bases (got {len(regions.values):,})"
        )
