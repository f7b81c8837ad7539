"""Sequencing reads as a Zarr store that is written and read one block at a time. Repeated ids are kept."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.core.dataset import ReadBlock
from warpmill.storage.groups import DEFAULT_CHUNK_ELEMENTS, ValidatedGroup, create_array, create_group

_BYTE_ARRAYS = ("letters", "qualities", "ids")
_READS_PER_CHUNK = 1 << 15
_SYMBOL_COLUMN = 0  # The columns of `ends`: where each read ends in `letters` and `qualities`, and in `ids`.
_ID_COLUMN = 1


def write_read_store(path: Path, blocks: Iterable[ReadBlock], origin: dict) -> None:
    group = create_group(path, "reads", {})
    arrays = {
        name: create_array(group, name, (name,), (0,), np.uint8, (DEFAULT_CHUNK_ELEMENTS,)) for name in _BYTE_ARRAYS
    }
    ends = create_array(group, "ends", ("read", "part"), (0, 2), np.int64, (_READS_PER_CHUNK, 2))
    length_counts = Counter[int]()
    for reads, qualities in blocks:
        id_lines = [f"{read_id}\n".encode() for read_id in reads.ids]
        symbol_ends = reads.offsets[1:] + arrays["letters"].shape[0]
        id_ends = compute_offsets(list(map(len, id_lines)))[1:] + arrays["ids"].shape[0]
        ends.append(np.stack([symbol_ends, id_ends], axis=1))
        arrays["letters"].append(reads.values)
        arrays["qualities"].append(qualities)
        arrays["ids"].append(np.frombuffer(b"".join(id_lines), np.uint8))
        length_counts.update(reads.lengths.tolist())
    group.update_attributes({"origin": {**origin, "records": ends.shape[0]}, "lengths": sorted(length_counts.items())})


@dataclass
class ReadStore:
    """Reads ranges of reads. It opens the store on first use, and is pickled as its location."""

    location: str

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return ReadStore, (self.location,)

    @cached_property
    def _group(self) -> ValidatedGroup:
        return ValidatedGroup(self.location, "reads")

    @property
    def origin(self) -> dict:
        return self._group.attributes["origin"]

    def count_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the distinct read lengths, and the number of reads with each."""
        lengths, read_counts = np.array(self._group.attributes["lengths"]).T
        return lengths, read_counts

    def count_id_bytes(self) -> int:
        return self._group.arrays["ids"].size

    def read_ids(self, start: int, stop: int) -> list[str]:
        offsets = self._read_offsets(start, stop)[:, _ID_COLUMN]
        text = self._group.read_array("ids", slice(offsets[0], offsets[-1])).tobytes().decode()
        return text.split("\n")[:-1]

    def read_block(self, start: int, stop: int) -> ReadBlock:
        offsets = self._read_offsets(start, stop)[:, _SYMBOL_COLUMN]
        selection = slice(offsets[0], offsets[-1])
        symbols = self._group.read_array("letters", selection)
        reads = Collection(symbols, offsets - offsets[0], self.read_ids(start, stop))
        return ReadBlock(reads, self._group.read_array("qualities", selection))

    def _read_offsets(self, start: int, stop: int) -> np.ndarray:
        ends = self._group.read_array("ends", slice(max(start - 1, 0), stop))
        return ends if start else np.vstack([[0, 0], ends])
