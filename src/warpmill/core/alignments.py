"""The alignments of a chunk of reads, the output of the aligner and the input of the writers."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pyarrow as pa

UNSCORED = np.iinfo(np.int64).min


class ReadAlignments(NamedTuple):
    """One element per read. `region` is -1 for an unmapped read, and `score` is UNSCORED for a read with no window.

    `start` and `end` are 0-based offsets in the region. The clips refer to the read as it was sequenced.
    `proper_pair` is false for single reads.
    """

    score: np.ndarray
    region: np.ndarray
    reverse: np.ndarray
    start: np.ndarray
    end: np.ndarray
    left_clip: np.ndarray
    right_clip: np.ndarray
    mapq: np.ndarray
    edits: np.ndarray
    proper_pair: np.ndarray
    cigar: "pa.Array"
