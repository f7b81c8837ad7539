"""Sequence symbols are validated, encoded and complemented, and their alphabet is detected."""

import numpy as np
import pytest

from warpmill.core import alphabets
from warpmill.core.collection import Collection, create_sequence_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.options import MAX_SEQUENCE_LENGTH


def count_string_symbols(sequence, source="input"):
    return alphabets.count_symbols(create_sequence_collection([sequence], source=source))


@pytest.mark.parametrize("length", [0, 1, 2, 7, 300_001])
@pytest.mark.parametrize("stride", [1, -2])
def test_translation_equals_bytes_translate(length, stride):
    rng = np.random.default_rng(0)
    table = rng.bytes(256)
    values = np.frombuffer(rng.bytes(length), np.uint8)[::stride]
    assert alphabets.translate_bytes(values, table).tobytes() == values.tobytes().translate(table)


def test_gaps_and_a_trailing_stop_are_removed():
    sequences = create_sequence_collection(["A-C.G T", "--", "M*K*-", "*", "", "A?"])
    assert list(alphabets.remove_gap_symbols(sequences)) == ["ACGT", "", "M*K", "", "", "A?"]


def test_encoding_ignores_case():
    code_table = bytes.maketrans(b"ACGT", bytes(range(4)))
    assert alphabets.encode_symbols(create_sequence_collection(["AcgT"]), code_table).values.tolist() == [0, 1, 2, 3]


def test_reverse_complement_preserves_record_order():
    sequences = create_sequence_collection(["aacU", "", "RYKMBVDHNSW"])
    assert list(alphabets.reverse_complement(sequences)) == ["AGTT", "", "WSNDHBVKMRY"]
    assert alphabets.complement_symbols("ACGTUN") == "TGCAAN"


def test_counts_exclude_gaps_and_masked_symbols():
    assert count_string_symbols("ACgu-Nry.LxX*?") == alphabets.SymbolCounts(
        source="input", total_count=8, common_nucleotide_count=5, non_nucleotide_count=1
    )


@pytest.mark.parametrize(
    ("sequence", "expected"),
    [("AAAAAAAAAL", "dna"), ("AAAAAAAALL", "protein"), ("AAAAARRRRR", "dna"), ("AAAARRRRRR", "protein"), ("", "dna")],
)
def test_alphabet_depends_on_the_nucleotide_fraction(sequence, expected):
    assert alphabets.guess_alphabet([count_string_symbols(sequence)]) == expected


def test_conflicting_alphabets_are_rejected_only_if_conclusive():
    dna_counts = count_string_symbols("A" * 1000, "query")
    assert alphabets.guess_alphabet([dna_counts, count_string_symbols("L" * 99, "reference")]) == "dna"
    with pytest.raises(WarpmillError, match="query was detected as DNA and reference as protein"):
        alphabets.guess_alphabet([dna_counts, count_string_symbols("L" * 100, "reference")])


def test_invalid_symbol_is_rejected_with_its_position():
    with pytest.raises(WarpmillError, match="record '1' has '7' at position 3"):
        alphabets.count_symbols(create_sequence_collection(["ACGT", "AC7T"]))


def test_oversized_sequence_is_rejected():
    length = MAX_SEQUENCE_LENGTH + 1
    values = np.broadcast_to(np.uint8(ord("A")), length)
    with pytest.raises(WarpmillError, match=f"has length {length:,}"):
        alphabets.count_symbols(Collection(values, np.array([0, length]), ["long"]))
