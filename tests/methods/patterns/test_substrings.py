"""Substring mining, compared with brute-force counts."""

import json
import math
from collections import Counter

import pytest

import warpmill
from tests.reference import patterns as reference
from tests.support.mining import mine_with_tuning
from tests.support.sequences import generate_related_sequences
from warpmill import mine_patterns
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.patterns.miner import MiningTuning


@pytest.mark.parametrize(
    ("unambiguous_symbols", "ambiguous_symbol", "min_support"),
    [("ACGTACGTACGT", "N", 3), ("ACDEFGHIKLMNPQRSTVWY", "X", 2)],
)
def test_table_matches_brute_force(unambiguous_symbols, ambiguous_symbol, min_support, device):
    lengths = [0, 1, 40, 80, 80, 90, 90, 60]
    sequences = generate_related_sequences(0, lengths, unambiguous_symbols + ambiguous_symbol)
    records = create_sequence_collection([sequence.lower() for sequence in sequences], source="sequences")
    tuning = MiningTuning(positions_per_task=100)
    table = mine_with_tuning(records, min_support, tuning, occurrences=True, device=device)

    expected = reference.mine_substrings(sequences, min_support, unambiguous_symbols, max(lengths))
    assert {row.pattern: set(map(int, json.loads(row.occurrences))) for row in table.itertuples()} == expected
    for row in table.itertuples():
        child_supports = [len(expected[child]) for child in expected if row.pattern in (child[1:], child[:-1])]
        assert row.support == len(expected[row.pattern])
        assert row.closed == (row.support not in child_supports)
        assert row.maximal == (not child_supports)
    bounded_table = mine_patterns(sequences, min_support, min_length=2, max_length=3, device=device)
    assert bounded_table.pattern.tolist() == table[table.length.between(2, 3)].pattern.tolist()


def test_ambiguous_symbols_are_excluded_from_patterns(device):
    assert mine_patterns(["NN", "N"], 1, device=device).empty


def test_supports_in_16s_genes_match_kmer_counts(data_directory, device):
    genes = warpmill.read(data_directory / "sequences" / "ten_16s.100.fa.gz")
    table = mine_patterns(genes, "50%", device=device)

    k = 12
    sequences = [sequence.upper() for sequence in genes]
    record_counts = Counter()
    for sequence in sequences:
        record_counts.update({sequence[start : start + k] for start in range(len(sequence) - k + 1)})
    min_support = math.ceil(len(sequences) / 2)
    expected = {kmer: record_count for kmer, record_count in record_counts.items() if record_count >= min_support}
    assert dict(table[table.length == k][["pattern", "support"]].values.tolist()) == expected
    longest_pattern = table.pattern.iloc[-1]
    assert table.support.iloc[-1] == sum(longest_pattern in sequence for sequence in sequences)
