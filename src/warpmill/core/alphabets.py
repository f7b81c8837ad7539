"""Validate, encode and complement sequence symbols, and detect whether they are DNA or protein."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from string import ascii_uppercase
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import MAX_SEQUENCE_LENGTH

log = logging.getLogger(__name__)

SYMBOLS = ascii_uppercase + "*?"
UNAMBIGUOUS_SYMBOLS = {"dna": "ACGT", "protein": "ACDEFGHIKLMNPQRSTVWY"}

_GAP_SYMBOLS = b"-. \t\r\n"
_STOP_SYMBOL = ord("*")
_VALID_SYMBOLS = SYMBOLS.encode() + SYMBOLS.lower().encode() + _GAP_SYMBOLS
_COMMON_NUCLEOTIDES = b"ACGTUNacgtun"
_AMBIGUOUS_NUCLEOTIDES = b"RYSWKMBDHV"
# X masks residues in both alphabets, so it does not indicate either.
_UNINFORMATIVE_SYMBOLS = _GAP_SYMBOLS + b"Xx*?"

_UPPERCASE_TABLE = bytes(range(256)).upper()
_COMPLEMENT_TABLE = bytes.maketrans(b"ACGTURYKMBVDH", b"TGCAAYRMKVBHD")
_BATCH_SIZE = 1 << 16  # The temporary arrays of a batch of this many elements stay in the CPU cache.

# The minimum fraction of ACGTUN in DNA, with and without symbols that are not nucleotide codes.
_MIN_DNA_FRACTION = 0.9
_MIN_DNA_FRACTION_OF_NUCLEOTIDE_CODES = 0.5
_MIN_CONCLUSIVE_SYMBOL_COUNT = 100


def translate_bytes(values: np.ndarray, table: bytes) -> np.ndarray:
    """Map the uint8 `values` through the 256-byte `table`.

    Looking up two bytes at a time is twice as fast as `bytes.translate`, and releases the GIL.
    """
    values = np.ascontiguousarray(values)
    translated_values = np.empty(len(values), np.uint8)
    even_length = len(values) - len(values) % 2
    input_pairs = values[:even_length].view(np.uint16)
    output_pairs = translated_values[:even_length].view(np.uint16)
    for start in range(0, len(input_pairs), _BATCH_SIZE):
        batch = slice(start, start + _BATCH_SIZE)
        _build_pair_table(table).take(input_pairs[batch], out=output_pairs[batch], mode="clip")
    translated_values[even_length:] = np.frombuffer(table, np.uint8)[values[even_length:]]
    return translated_values


@lru_cache(16)
def _build_pair_table(table: bytes) -> np.ndarray:
    """Expand the byte translation `table` to all pairs of bytes, as uint16."""
    all_pairs = np.arange(256 * 256, dtype=np.uint16)
    return np.frombuffer(all_pairs.tobytes().translate(table), np.uint16)


def remove_gap_symbols(sequences: Collection) -> Collection:
    """Return `sequences` without gap symbols, white space and a trailing `*`."""
    # Every removable symbol precedes "?" and the letters in ASCII, so the minimum shows whether there are any.
    if not sequences.values.size or sequences.values.min() >= ord("?"):
        return sequences
    gap_positions = np.flatnonzero(np.isin(sequences.values, list(_GAP_SYMBOLS)))
    sequences = _delete_positions(sequences, gap_positions)
    last_positions = sequences.offsets[1:][sequences.lengths > 0] - 1
    stop_positions = last_positions[sequences.values[last_positions] == _STOP_SYMBOL]
    return _delete_positions(sequences, stop_positions)


def count_ungapped_symbols(sequences: Collection) -> np.ndarray:
    """Return the length of each of `sequences` after `remove_gap_symbols`."""
    return remove_gap_symbols(sequences).lengths


def _delete_positions(sequences: Collection, positions: np.ndarray) -> Collection:
    """Return `sequences` without the symbols at `positions`, which are increasing indices into their values."""
    offsets = sequences.offsets - np.searchsorted(positions, sequences.offsets)
    return replace(sequences, values=np.delete(sequences.values, positions), offsets=offsets)


def encode_symbols(sequences: Collection, code_table: bytes) -> Collection:
    """Replace each symbol of `sequences` by the entry of its upper-case form in the 256-byte `code_table`."""
    return replace(sequences, values=translate_bytes(sequences.values, _UPPERCASE_TABLE.translate(code_table)))


def reverse_complement(sequences: Collection) -> Collection:
    """Return the upper-case reverse complement of each of `sequences`, which must have no gap symbols."""
    complements = encode_symbols(sequences, _COMPLEMENT_TABLE).values
    # A position and its reversed position add up to the sum of their record's first and last positions.
    position_sums = np.repeat(sequences.offsets[:-1] + sequences.offsets[1:] - 1, sequences.lengths)
    return replace(sequences, values=complements[position_sums - np.arange(len(complements))])


def complement_symbols(symbols: str) -> str:
    """Replace each upper-case nucleotide code in `symbols` by its complement."""
    return symbols.encode().translate(_COMPLEMENT_TABLE).decode()


class SymbolCounts(NamedTuple):
    """The symbol counts of `source` that determine its alphabet. Gaps, `X`, `*` and `?` are not counted."""

    source: str
    total_count: int
    common_nucleotide_count: int  # A, C, G, T, U and N.
    non_nucleotide_count: int  # Letters that are not IUPAC nucleotide codes.

    @property
    def alphabet(self) -> str:
        """The detected alphabet: "dna" for 90% ACGTUN, or for 50% if all symbols are nucleotide codes; or "protein"."""
        min_fraction = _MIN_DNA_FRACTION if self.non_nucleotide_count else _MIN_DNA_FRACTION_OF_NUCLEOTIDE_CODES
        return "dna" if self.common_nucleotide_count >= min_fraction * self.total_count else "protein"

    @property
    def is_conclusive(self) -> bool:
        """Whether there are enough symbols for `alphabet` to be conclusive."""
        return self.total_count >= _MIN_CONCLUSIVE_SYMBOL_COUNT


def count_symbols(sequences: Collection) -> SymbolCounts:
    """Count the symbols of `sequences`. Raise `WarpmillError` for an invalid symbol or a record that is too long."""
    values = sequences.values
    batches = (values[start : start + _BATCH_SIZE].tobytes() for start in range(0, len(values), _BATCH_SIZE))
    other_symbols = b"".join(batch.translate(None, delete=_COMMON_NUCLEOTIDES) for batch in batches)
    _check_symbols(sequences, other_symbols)
    _check_lengths(sequences)
    common_nucleotide_count = len(values) - len(other_symbols)
    informative_symbols = other_symbols.translate(_UPPERCASE_TABLE, delete=_UNINFORMATIVE_SYMBOLS)
    return SymbolCounts(
        source=sequences.source,
        total_count=common_nucleotide_count + len(informative_symbols),
        common_nucleotide_count=common_nucleotide_count,
        non_nucleotide_count=len(informative_symbols.translate(None, delete=_AMBIGUOUS_NUCLEOTIDES)),
    )


def _check_symbols(sequences: Collection, symbols: bytes) -> None:
    """Reject the first invalid byte in `symbols`, a subsequence of the values of `sequences`, with its position."""
    invalid_symbols = symbols.translate(None, delete=_VALID_SYMBOLS)
    if not invalid_symbols:
        return
    symbol = invalid_symbols[0]
    record_index, position = sequences.locate_value(int((sequences.values == symbol).argmax()))
    raise sequences.create_record_error(
        record_index, f"has {chr(symbol)!r} at position {position + 1}, which is not a valid sequence symbol"
    )


def _check_lengths(sequences: Collection) -> None:
    """Reject the first of `sequences` that is longer than MAX_SEQUENCE_LENGTH."""
    oversized_indices = np.flatnonzero(sequences.lengths > MAX_SEQUENCE_LENGTH)
    if len(oversized_indices):
        record_index = int(oversized_indices[0])
        length = sequences.lengths[record_index]
        raise sequences.create_record_error(
            record_index, f"has length {length:,}, which exceeds the limit of {MAX_SEQUENCE_LENGTH:,}"
        )


def guess_alphabet(symbol_counts: Sequence[SymbolCounts]) -> str:
    """Return and log the alphabet of the sum of `symbol_counts`. Reject inputs whose alphabets conclusively differ."""
    source_by_alphabet = {counts.alphabet: counts.source for counts in symbol_counts if counts.is_conclusive}
    if len(source_by_alphabet) > 1:
        raise WarpmillError(
            f"{source_by_alphabet['dna']} was detected as DNA and {source_by_alphabet['protein']} as protein; "
            "set alphabet to dna or protein"
        )
    totals = SymbolCounts(
        source="",
        total_count=sum(counts.total_count for counts in symbol_counts),
        common_nucleotide_count=sum(counts.common_nucleotide_count for counts in symbol_counts),
        non_nucleotide_count=sum(counts.non_nucleotide_count for counts in symbol_counts),
    )
    percentage = 100 * totals.common_nucleotide_count / totals.total_count if totals.total_count else 100
    log.info("alphabet: %s, because %.0f%% of the symbols are ACGTUN", totals.alphabet, percentage)
    return totals.alphabet
