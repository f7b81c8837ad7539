"""Two upper bounds on the identity of a pair, which hold for every alignment and so for every scoring scheme.

An alignment with M matches and E other counted columns has the identity `M / max(M + E, min_overlap * u)`, where u is
the smaller count of unambiguous symbols. That rises with M and falls with E, so an upper bound on M and a lower bound
on E suffice. M is at most u.

**Q-grams.** Select disjoint unambiguous q-grams of one record that are absent from the other. If the alignment covers
one, it contains a counted error or an ambiguous symbol of the other record, and a run of r ambiguous symbols extends
into at most `(r + 2q - 2) // q` of them. That bounds E for each aligned range, whose length bounds M. The range is the
whole record in global mode, a prefix of one of the two records in overlap mode, and any range in local mode.

**Edits.** For an alignment that ends in the cell (i, j), M is at most the length of a longest common subsequence of the
two prefixes. E is at least the cell's edit distance, with free starts in overlap mode, minus the ambiguous symbols of
both records. Both tables are bit-parallel. The same bound, with every remaining symbol as a match, shows which cells an
alignment of the required identity can contain, and only the range of words with such cells is computed.
"""

from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.drivers.base import Device
from warpmill.drivers.cache import ThreadSafeCache

GLOBAL_MODE, OVERLAP_MODE, LOCAL_MODE = range(3)  # These must equal the constants in `kernels/identity_bounds.cuh`.
MODE_CODES = {"global": GLOBAL_MODE, "overlap": OVERLAP_MODE, "local": LOCAL_MODE}
BLOCK_ALIGNMENT = 64  # A multiple of the records that share a word of a q-gram index, on both devices.
SEGMENT_COUNT = 32  # The q-gram bound rounds an aligned range to this many segments of its record.

_MIN_QGRAMS_PER_SYMBOL = 6  # The minimum ratio of the possible q-grams to the mean length of the indexed records.
_MIN_QGRAM_LENGTH = 2
_MAX_QGRAM_BITS = 18  # This limits an index to 32 KiB per record.


class BoundSettings(NamedTuple):
    """The properties of a metric on which the bounds depend. Symbol codes are those of `Scoring`."""

    mode: int
    min_overlap: float
    alphabet_size: int  # The number of unambiguous symbols.

    @property
    def symbol_bits(self) -> int:
        return (self.alphabet_size - 1).bit_length()

    @property
    def code_count(self) -> int:
        """The number of codes, including padding and the ambiguous symbol."""
        return self.alphabet_size + 2

    def select_qgram_length(self, mean_length: float) -> int:
        """Return the least q for which a record of `mean_length` contains few of the possible q-grams."""
        max_qgram_length = _MAX_QGRAM_BITS // self.symbol_bits
        for qgram_length in range(_MIN_QGRAM_LENGTH, max_qgram_length):
            if self.alphabet_size**qgram_length >= _MIN_QGRAMS_PER_SYMBOL * mean_length:
                return qgram_length
        return max_qgram_length


class Strand(ThreadSafeCache):
    """One strand of the encoded `records`, on `device`, with a cache of the indices that are built from it."""

    def __init__(
        self, records: Collection, unambiguous_counts: np.ndarray, settings: BoundSettings, device: Device
    ) -> None:
        super().__init__()
        self.records = records
        self.mean_length = len(records.values) / len(records)
        self.qgram_length = settings.select_qgram_length(self.mean_length)
        self.codes = device.xp.asarray(records.values)
        self.offsets = device.xp.asarray(records.offsets)
        self.unambiguous_counts = device.xp.asarray(unambiguous_counts)
        qgram_slacks = _compute_qgram_slacks(records, settings.alphabet_size, self.qgram_length)
        self.qgram_slacks = device.xp.asarray(qgram_slacks)


class EditBounds(NamedTuple):
    """Upper bounds on `identities` in float32, and the number of table cells that were computed for them."""

    identities: DeviceArray
    cell_count: float


class BoundKernels(Protocol):
    """Computes the bounds on one device. They are float32, and exact except for a few roundings."""

    # The throughput of one core or GPU, in scanned symbols of a pair and in table cells per second.
    qgram_rate: float
    edit_rate: float
    edit_pair_rate: float  # The table cells per second of a single pair.

    def compute_qgram_bounds(
        self,
        scanned: Strand,
        rows: slice,
        indexed: Strand,
        columns: slice,
        slacks: DeviceArray,
        mode: int,
        min_identities: tuple[DeviceArray, ...],
    ) -> DeviceArray:
        """Return the matrix of bounds from the q-grams of the `rows` of `scanned` that `columns` of `indexed` lack.

        In overlap `mode`, they hold for the alignments that contain a prefix of the scanned record. `slacks` has the
        number of absent q-grams that each indexed record's ambiguous symbols can cause. `columns` starts at a multiple
        of `BLOCK_ALIGNMENT`. `min_identities` has a float32 array for the rows and one for the columns. A bound that
        is below both of its entries may be replaced by any value that is also below them.
        """

    def compute_edit_bounds(
        self,
        owners: Strand,
        owner_indices: DeviceArray,
        partners: Strand,
        partner_indices: DeviceArray,
        min_identities: DeviceArray,
    ) -> EditBounds:
        """Bound the pairs of `owner_indices` of `owners`, which are sorted, and `partner_indices` of `partners`.

        A pair whose identity is below its entry of `min_identities` may get any value. The mode must not be local.
        """


def _compute_qgram_slacks(records: Collection, alphabet_size: int, qgram_length: int) -> np.ndarray:
    """Return, for each of `records`, the most disjoint q-grams that can be aligned with its ambiguous symbols."""
    positions = np.flatnonzero(records.values > alphabet_size)
    record_indices = np.searchsorted(records.offsets, positions, "right") - 1
    # Adding `record_indices` separates the runs of adjacent records.
    run_starts = np.flatnonzero(np.diff(positions + record_indices, prepend=-2) > 1)
    run_lengths = np.diff(run_starts, append=len(positions))
    run_slacks = (run_lengths + 2 * qgram_length - 2) // qgram_length
    return np.bincount(record_indices[run_starts], run_slacks, len(records)).astype(np.int32)
