"""Group equal records, so that each pair of distinct records is computed once."""

from types import ModuleType

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets, expand_counts
from warpmill.core.collection import Collection


class RecordGroups:
    """The groups of equal records of a chunk, in order of their first member, as arrays of the module `xp`.

    `group_indices` has the group of each record.
    """

    def __init__(self, group_indices: np.ndarray, group_count: int, xp: ModuleType) -> None:
        self.record_count = len(group_indices)
        self.group_count = group_count
        self.has_duplicates = group_count < self.record_count
        sizes = np.bincount(group_indices)
        members = np.argsort(group_indices, kind="stable")
        member_starts = compute_offsets(sizes)[:-1]
        self.group_indices = xp.asarray(group_indices)
        self.sizes = xp.asarray(sizes)
        self.first_members = xp.asarray(members[member_starts])
        self._members = xp.asarray(members)
        self._member_starts = xp.asarray(member_starts)
        self._xp = xp

    def list_members(self, groups: DeviceArray, max_count: int | None = None) -> tuple[DeviceArray, DeviceArray]:
        """Return the position in `groups` and the record index of the first `max_count` members of each of `groups`."""
        member_counts = self.sizes[groups]
        if max_count is not None:
            member_counts = self._xp.minimum(member_counts, max_count)
        positions, ordinals = expand_counts(member_counts, self._xp)
        return positions, self._members[self._member_starts[groups][positions] + ordinals]


def keep_all_records(records: Collection, xp: ModuleType) -> tuple[Collection, RecordGroups]:
    """Return `records`, and a group for each of them."""
    return records, RecordGroups(np.arange(len(records)), len(records), xp)


def merge_equal_sequences(sequences: Collection, xp: ModuleType) -> tuple[Collection, RecordGroups]:
    """Return the first member of each group of equal `sequences`, and the groups."""
    import pyarrow as pa

    buffers = [None, pa.py_buffer(sequences.offsets), pa.py_buffer(sequences.values)]
    encoded = pa.Array.from_buffers(pa.large_binary(), len(sequences), buffers).dictionary_encode()
    group_count = len(encoded.dictionary)
    _, offset_buffer, value_buffer = encoded.dictionary.buffers()
    offsets = np.frombuffer(offset_buffer, np.int64, group_count + 1)
    values = np.frombuffer(value_buffer, np.uint8, offsets[-1])
    group_indices = np.frombuffer(encoded.indices.buffers()[1], np.int32, len(sequences))
    # Kernels never read the ids.
    distinct_sequences = Collection(values, offsets, sequences.ids[:group_count], source=sequences.source)
    return distinct_sequences, RecordGroups(group_indices, group_count, xp)
