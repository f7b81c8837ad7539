"""Find the equal reads or pairs of a chunk, which are frequent among amplicons and need only one alignment."""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrow import to_numpy, wrap_strings
from warpmill.core.collection import Collection

_SAMPLE_SIZE = 4096
_MAX_DISTINCT_FRACTION = 0.95  # If more of the sample is distinct, copying the reads costs as much as it saves.


class DistinctReads(NamedTuple):
    """The indices of the distinct reads, and for each read the index of its equal among those."""

    read_indices: np.ndarray
    inverse_indices: np.ndarray


def find_distinct_reads(reads: Collection, is_paired: bool) -> DistinctReads | None:
    """Return the distinct `reads`, or those of the distinct pairs if `is_paired`. Return None if nearly all are."""
    sequences = wrap_strings(np.ascontiguousarray(reads.values), reads.offsets)
    sample = sequences[:_SAMPLE_SIZE]
    if len(sample.unique()) > _MAX_DISTINCT_FRACTION * len(sample):
        return None
    group_size = 2 if is_paired else 1
    codes = to_numpy(sequences.dictionary_encode().indices).reshape(-1, group_size)
    _, group_indices, inverse_indices = np.unique(codes, return_index=True, return_inverse=True, axis=0)
    read_indices = np.arange(len(reads)).reshape(-1, group_size)
    return DistinctReads(read_indices[group_indices].ravel(), read_indices[inverse_indices].ravel())
