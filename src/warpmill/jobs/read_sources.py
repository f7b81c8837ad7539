"""The reads of an alignment job, single or paired, as sources of blocks."""

import logging
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
import pyarrow as pa

from warpmill.core.arrays import compute_offsets
from warpmill.core.arrow import wrap_numbers, wrap_strings
from warpmill.core.collection import Collection
from warpmill.core.dataset import ReadBlock
from warpmill.core.errors import WarpmillError
from warpmill.methods.align.checks import check_reads

log = logging.getLogger(__name__)

_MATE_SUFFIXES = {("/1", "/2"), (".1", ".2"), ("_1", "_2")}
_SUFFIX_LENGTH = 2
_DUPLICATE_SUFFIX = "_2"  # `warpmill.read` appends this to the second of two equal ids.
_READS_PER_CHECKED_BLOCK = 1 << 18
_FASTQ_NAME_PATTERN = re.compile(r"\.f(ast)?q(\.\w+)?$", re.IGNORECASE)
_MAX_TITLE_LENGTH = 1 << 12


class ReadSource(Protocol):
    @property
    def origin(self) -> dict: ...

    def count_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        """Return read lengths, and the number of reads with each."""

    def count_id_bytes(self) -> int: ...

    def read_ids(self, start: int, stop: int) -> list[str]: ...

    def read_block(self, start: int, stop: int) -> ReadBlock: ...


class ReadsInMemory:
    """The source of the collection `reads`, which has no qualities."""

    def __init__(self, reads: Collection) -> None:
        check_reads(reads)
        self._reads = reads
        self.origin = {"path": reads.source}

    def count_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self._reads.lengths, return_counts=True)

    def count_id_bytes(self) -> int:
        return sum(map(len, self._reads.ids))

    def read_ids(self, start: int, stop: int) -> list[str]:
        return self._reads.ids[start:stop]

    def read_block(self, start: int, stop: int) -> ReadBlock:
        reads = self._reads.slice_records(start, stop)
        return ReadBlock(reads, np.zeros(len(reads.values), np.uint8))


@dataclass
class PairedReads:
    """The source in which `reads` alternate with their `mates`, or already do so if that is None.

    Both reads of a pair have the name of the pair as their id. A range is widened to whole pairs.
    """

    reads: ReadSource
    mates: ReadSource | None

    @property
    def origin(self) -> dict:
        return self.reads.origin

    @cached_property
    def _sources(self) -> list[ReadSource]:
        return [self.reads, self.mates] if self.mates else [self.reads]

    def count_lengths(self) -> tuple[np.ndarray, np.ndarray]:
        lengths, read_counts = np.hstack([source.count_lengths() for source in self._sources])
        return lengths, read_counts

    def count_id_bytes(self) -> int:
        return sum(source.count_id_bytes() for source in self._sources)

    def read_ids(self, start: int, stop: int) -> list[str]:
        source_ids = [source.read_ids(*self._convert_range(start, stop)) for source in self._sources]
        return self._name_pairs(source_ids, start // 2)

    def read_block(self, start: int, stop: int) -> ReadBlock:
        blocks = [source.read_block(*self._convert_range(start, stop)) for source in self._sources]
        ids = self._name_pairs([block.reads.ids for block in blocks], start // 2)
        block_offsets = [block.reads.offsets for block in blocks]
        symbols = _interleave_records([block.reads.values for block in blocks], block_offsets)
        qualities = _interleave_records([block.qualities for block in blocks], block_offsets)
        offsets = compute_offsets(np.column_stack([block.reads.lengths for block in blocks]).ravel())
        return ReadBlock(Collection(symbols, offsets, ids), qualities)

    def check_pairs(self) -> None:
        """Raise a WarpmillError unless every read has a mate with the same name, and the inputs differ."""
        if self.mates and (digest := self.origin.get("sha256")) and digest == self.mates.origin.get("sha256"):
            raise self._create_error("reads and mates have the same content; specify the second reads as mates")
        read_counts = [int(source.count_lengths()[1].sum()) for source in self._sources]
        paired_count = 2 * min(read_counts) if self.mates else read_counts[0] // 2 * 2
        # The names are checked first, because the first difference shows where a read is missing.
        for start in range(0, paired_count, _READS_PER_CHECKED_BLOCK):
            self.read_ids(start, min(start + _READS_PER_CHECKED_BLOCK, paired_count))
        if paired_count == sum(read_counts):
            return
        if self.mates:
            raise self._create_error(f"the read counts differ ({read_counts[0]:,} and {read_counts[1]:,})")
        raise self._create_error(f"interleaved requires an even number of reads (got {read_counts[0]:,})")

    def _convert_range(self, start: int, stop: int) -> tuple[int, int]:
        """Return the range, in each of the sources, of the pairs that contain the reads `start` to `stop`."""
        reads_per_pair = 1 if self.mates else 2
        return start // 2 * reads_per_pair, (stop + 1) // 2 * reads_per_pair

    def _name_pairs(self, source_ids: list[list[str]], first_pair_index: int) -> list[str]:
        """Return the name of each pair twice, from the `source_ids` of the pairs from `first_pair_index` on."""
        first_ids, second_ids = source_ids if self.mates else (source_ids[0][::2], source_ids[0][1::2])
        names: list[str] = []
        for pair_index, (first_id, second_id) in enumerate(zip(first_ids, second_ids, strict=True), first_pair_index):
            name = _get_pair_name(first_id, second_id)
            if name is None and (first_id, second_id) == (str(2 * pair_index), str(2 * pair_index + 1)):
                name = str(pair_index)  # Reads without ids are named by their index.
            if name is None:
                raise self._create_error(
                    f"the reads of pair {pair_index + 1:,} have different names ({first_id!r} and {second_id!r}); "
                    "mates must be in the same order, with names that are equal or end in /1 and /2"
                )
            names += name, name
        return names

    def _create_error(self, reason: str) -> WarpmillError:
        """Return an error that names the sources, followed by `reason`."""
        paths = " and ".join(source.origin["path"] for source in self._sources)
        return WarpmillError(f"{paths}: {reason}")


def _get_pair_name(first_id: str, second_id: str) -> str | None:
    """Return the name of the pair of reads with `first_id` and `second_id`, or None if those are not ids of mates."""
    if second_id in (first_id, first_id + _DUPLICATE_SUFFIX):
        return first_id
    name = first_id[:-_SUFFIX_LENGTH]
    has_suffixes = (first_id[-_SUFFIX_LENGTH:], second_id[-_SUFFIX_LENGTH:]) in _MATE_SUFFIXES
    return name if name and has_suffixes and second_id[:-_SUFFIX_LENGTH] == name else None


def _interleave_records(byte_arrays: list[np.ndarray], offset_arrays: list[np.ndarray]) -> np.ndarray:
    """Return the bytes of the first record of each of `byte_arrays`, then of the second, at their `offset_arrays`."""
    records = pa.concat_arrays(list(map(wrap_strings, byte_arrays, offset_arrays)))
    order = np.arange(len(records)).reshape(len(byte_arrays), -1).T
    _, _, record_bytes = records.take(wrap_numbers(order)).buffers()
    return np.frombuffer(record_bytes, np.uint8, sum(map(len, byte_arrays)))


def check_regions_are_not_mates(read_id: str, reads_path: str, region_id: str, regions_path: str) -> None:
    """Reject regions whose first id, `region_id` in `regions_path`, is that of the mate of `read_id` in `reads_path`.

    Equal ids are also common in files of genes, so they identify mates only in FASTQ.
    """
    if reads_path == regions_path:
        return
    if _get_pair_name(read_id, region_id) is not None:
        first_path, second_path = reads_path, regions_path
    elif _get_pair_name(region_id, read_id) is not None:
        first_path, second_path = regions_path, reads_path
    else:
        return
    if region_id.endswith(("/1", "/2")) or _FASTQ_NAME_PATTERN.search(regions_path):
        raise WarpmillError(
            f"{regions_path}: the regions were detected as the mates of {reads_path}; specify the reference as the "
            f"regions, as in `warpmill align {first_path} REFERENCE.fa --mates {second_path}`"
        )


def check_input_files(reads_path: str, regions_path: str) -> None:
    """Reject a file of mates at `regions_path`, and warn if it may be swapped with `reads_path`, before loading."""
    if (read_id := _read_first_id(reads_path)) and (region_id := _read_first_id(regions_path)):
        check_regions_are_not_mates(read_id, reads_path, region_id, regions_path)
    if _FASTQ_NAME_PATTERN.search(regions_path) and reads_path != regions_path:
        log.warning("%s: the regions are FASTQ; the order of the arguments is READS REGIONS", regions_path)


def _read_first_id(location: str) -> str | None:
    """Return the id on the first line of the FASTA or FASTQ file at `location`, or None if there is none."""
    if not Path(location).is_file():
        return None
    from xopen import xopen

    with suppress(Exception), xopen(location, "rt", threads=0) as file:  # The reader reports a corrupt file.
        if match := re.match(r"[>@](\S+)", file.readline(_MAX_TITLE_LENGTH)):
            return match[1]
    return None
