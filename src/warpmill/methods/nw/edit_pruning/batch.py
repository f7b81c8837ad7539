"""The records of the edit pruner on a device, with a cache for the indexes that its filters build."""

from collections.abc import Callable, Hashable

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.core.collection import Collection
from warpmill.drivers.base import Device
from warpmill.drivers.cache import ThreadSafeCache
from warpmill.methods.nw.bit_profile import build_bit_profile
from warpmill.methods.nw.edit_pruning.base import WORD_BITS
from warpmill.methods.nw.kernel import EncodedSequences

_OVERRUN_BYTES = 16  # A kernel may read, and then ignore, this many bytes past the last record.


class EditBatch(ThreadSafeCache):
    """`records` and their encoding `sequences` on `device`.

    Strand s of record i is `codes[offsets[k]:offsets[k + 1]]`, where k is `s * len(records) + i`.
    """

    def __init__(self, records: Collection, sequences: EncodedSequences, device: Device) -> None:
        super().__init__()
        self.records = records
        self.sequences = sequences
        self.device = device
        self.strand_count = len(sequences.strands)
        self.mean_length = float(sequences.lengths.mean())
        self.min_length = int(sequences.lengths.min())
        self.max_code = sequences.max_code
        self.max_length = sequences.max_length
        strand_codes = [strand.values for strand in sequences.strands]
        self.codes = device.xp.asarray(np.concatenate([*strand_codes, np.zeros(_OVERRUN_BYTES, np.uint8)]))
        self.offsets = device.xp.asarray(compute_offsets(np.tile(sequences.lengths, self.strand_count)))

    def __len__(self) -> int:
        return len(self.records)

    def get_bit_profile(self, strand_index: int, code_count: int) -> tuple[DeviceArray, DeviceArray]:
        """Return the words of `build_bit_profile` for one strand and `code_count`, and the offsets of the records."""

        def build_profile() -> tuple[DeviceArray, DeviceArray]:
            profile = build_bit_profile(self.sequences.strands[strand_index], code_count, WORD_BITS, None)
            return self.device.xp.asarray(profile.values), self.device.xp.asarray(profile.offsets)

        return self.get_device_value(("bit_profile", strand_index, code_count), build_profile)

    def get_device_value[T](self, key: Hashable, create_value: Callable[[], T]) -> T:
        """Return the cached value of `key` like `get_or_create`. The streams of all threads may read its arrays."""

        def create_and_synchronize() -> T:
            value = create_value()
            self.device.synchronize()
            return value

        return self.get_or_create(key, create_and_synchronize)
