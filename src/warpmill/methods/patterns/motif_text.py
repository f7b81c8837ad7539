"""The encoded text in which substrings and motifs are searched, and the representation of motifs.

The text is the concatenation of the records, with padding around each. Its codes number the letters of the alphabet
from 1. Padding and ambiguous symbols have the code `NO_LETTER`, which only a wildcard matches. The padding is longer
than any run of wildcards, so no motif spans two records.
"""

from typing import NamedTuple, Self

import numpy as np

from warpmill.core import alphabets
from warpmill.core.arrays import compute_offsets, expand_counts
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.drivers.base import Device

NO_LETTER = 0  # In a motif, this code is the wildcard.
WILDCARD = "."
BYTE_VALUE_COUNT = 256


class EncodedText(NamedTuple):
    """The uint8 `codes` of a text, with the int32 record index of each position."""

    codes: np.ndarray
    record_by_position: np.ndarray

    @property
    def position_dtype(self) -> type[np.signedinteger]:
        """The smallest of int32 and int64 that can index the text."""
        return np.int32 if len(self.codes) <= np.iinfo(np.int32).max else np.int64


class Motifs(NamedTuple):
    """A list of motifs, each described by one occurrence in the text. Its size is independent of their lengths."""

    starts: np.ndarray  # the text position of the occurrence
    lengths: np.ndarray
    wildcard_bounds: np.ndarray  # (motif + 1,): the range of each motif in `wildcard_offsets`
    wildcard_offsets: np.ndarray  # from the start of the motif

    def select_rows(self, rows: np.ndarray) -> Self:
        """Return the motifs at the indices `rows`, which may repeat."""
        first_wildcards = self.wildcard_bounds[rows]
        wildcard_counts = self.wildcard_bounds[rows + 1] - first_wildcards
        wildcard_offsets = gather_ranges(self.wildcard_offsets, first_wildcards, wildcard_counts)
        return type(self)(self.starts[rows], self.lengths[rows], compute_offsets(wildcard_counts), wildcard_offsets)

    def append_wildcards(self, counts: np.ndarray) -> Self:
        """Return the motifs, each followed by its element of `counts` wildcards."""
        rows, ordinals = expand_counts(counts)
        offsets = np.insert(self.wildcard_offsets, self.wildcard_bounds[rows + 1], self.lengths[rows] + ordinals)
        return type(self)(self.starts, self.lengths + counts, self.wildcard_bounds + compute_offsets(counts), offsets)

    def list_wildcard_rows(self) -> np.ndarray:
        """Return the index of the motif of each of `wildcard_offsets`."""
        return np.repeat(np.arange(len(self.lengths)), np.diff(self.wildcard_bounds))

    def extract_codes(self, text_codes: np.ndarray) -> np.ndarray:
        """Return the concatenated codes of the motifs, which occur in `text_codes`."""
        codes = gather_ranges(text_codes, self.starts, self.lengths)
        codes[compute_offsets(self.lengths)[self.list_wildcard_rows()] + self.wildcard_offsets] = NO_LETTER
        return codes


def gather_ranges(values: np.ndarray, starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Concatenate the ranges of `values` that have the given `starts` and `lengths`."""
    offsets = compute_offsets(lengths)
    return values.take(np.repeat(starts - offsets[:-1], lengths) + np.arange(offsets[-1]))


def list_symbols(alphabet: str) -> np.ndarray:
    """Return the ASCII value of each code of `alphabet` in a motif."""
    return np.frombuffer((WILDCARD + alphabets.UNAMBIGUOUS_SYMBOLS[alphabet]).encode(), np.uint8)


def create_code_table(alphabet: str) -> bytes:
    """Return the code in `alphabet` of each upper-case ASCII value. In DNA, U is T."""
    code_table = bytearray([NO_LETTER]) * BYTE_VALUE_COUNT
    for code, symbol in enumerate(list_symbols(alphabet)):
        code_table[symbol] = code
    if alphabet == "dna":
        code_table[ord("U")] = code_table[ord("T")]
    return bytes(code_table)


def encode_records(sequences: Collection, alphabet: str) -> Collection:
    """Return the codes in `alphabet` of `sequences`, without their gap symbols."""
    return alphabets.encode_symbols(alphabets.remove_gap_symbols(sequences), create_code_table(alphabet))


def concatenate_records(codes: np.ndarray, lengths: np.ndarray, max_gap: int, *, both_strands: bool) -> EncodedText:
    """Return the text of the records with the concatenated `codes` and `lengths`, padded for runs of `max_gap`.

    With `both_strands`, each record is followed by its reverse complement, which has the same record index.
    """
    padding = max_gap + 1
    strand_count = 2 if both_strands else 1
    strand_lengths = np.repeat(lengths, strand_count)
    if both_strands:
        strand_starts = compute_offsets(lengths)[:-1, None] + [0, len(codes)]
        strand_codes = np.concatenate([codes, reverse_complement_codes(codes, lengths)])
        codes = gather_ranges(strand_codes, strand_starts.ravel(), strand_lengths)
    text_codes = np.insert(codes, np.repeat(compute_offsets(strand_lengths), padding), NO_LETTER)
    position_counts = (lengths + padding) * strand_count
    position_counts[-1:] += padding
    return EncodedText(text_codes, np.repeat(np.arange(len(lengths), dtype=np.int32), position_counts))


def reverse_complement_codes(codes: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the reverse complement of each DNA string, given their concatenated `codes` and their `lengths`."""
    symbols = alphabets.complement_symbols(list_symbols("dna").tobytes().decode())
    complement_by_code = np.frombuffer(symbols.encode().translate(create_code_table("dna")), np.uint8)
    return complement_by_code[gather_ranges(codes[::-1], len(codes) - lengths.cumsum(), lengths)]


def check_strands(alphabet: str, *, both_strands: bool) -> None:
    """Reject `both_strands` unless `alphabet` is DNA."""
    if both_strands and alphabet != "dna":
        raise WarpmillError(f"both_strands requires DNA (the alphabet is {alphabet})")


def create_device(device_name: DeviceName) -> Device:
    """Return the device for `device_name`."""
    if device_name == "cpu":
        return Device()
    from warpmill.drivers.gpu.runtime import GpuDevice

    return GpuDevice()
