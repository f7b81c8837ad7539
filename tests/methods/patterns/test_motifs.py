"""Motif mining and matching, compared with a plain enumeration and regular expressions."""

import json
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import warpmill
from tests.reference import motifs as reference
from tests.support.mining import mine_with_tuning
from tests.support.sequences import generate_related_sequences
from warpmill import PartialResult, WarpmillError, match_patterns, mine_patterns
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.patterns.miner import MiningTuning

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
LENGTHS = [0, 1, 10, 14, 14, 12, 14]
CASES = [
    (DNA, {"both_strands": True}),
    (DNA, {"max_length": 4, "both_strands": True}),
    (DNA, {"max_gap": 1, "both_strands": True}),
    (DNA, {"max_gap": 3, "max_length": 6}),
    (PROTEIN, {"max_gap": 2}),
]


def generate_sequences(letters, seed=0):
    """Return related sequences of `letters` and an ambiguous symbol, for the random `seed`."""
    return generate_related_sequences(seed, LENGTHS, letters * 3 + ("N" if letters == DNA else "X"))


@pytest.mark.parametrize("positions_per_level", [1, 1000])
@pytest.mark.parametrize(("letters", "options"), CASES)
def test_table_matches_enumeration(letters, options, positions_per_level, device):
    sequences = generate_sequences(letters)
    records = create_sequence_collection(sequences, source="sequences")
    tuning = MiningTuning(positions_per_task=100, positions_per_level=positions_per_level)
    expected_rows = reference.mine_motifs(sequences, 3, letters, **options)
    table = mine_with_tuning(records, 3, tuning, occurrences=True, device=device, **options)

    rows = {
        row.pattern: (list(map(int, json.loads(row.occurrences))), row.closed, row.maximal)
        for row in table.itertuples()
    }
    assert rows == expected_rows
    assert table.pattern.tolist() == sorted(rows, key=lambda motif: (len(motif), -len(rows[motif][0]), motif))
    for keep in ("closed", "maximal"):
        pruned_table = mine_with_tuning(records, 3, tuning, occurrences=True, keep=keep, device=device, **options)
        pd.testing.assert_frame_equal(pruned_table, table[table[keep]].reset_index(drop=True))


@pytest.mark.parametrize(("letters", "options"), CASES)
def test_matches_equal_regular_expression_matches(letters, options, device):
    sequences = generate_sequences(letters)
    table = mine_patterns(sequences, 2, device=device, **options)
    assert match_patterns(table, sequences, device=device).sum(axis=0).tolist() == table.support.tolist()

    sample = table.sample(30, replace=True, random_state=0)
    new_sequences = sequences + generate_sequences(letters, seed=1)
    matches = match_patterns(sample, new_sequences, device=device).toarray()
    both_strands = "both_strands" in options
    expected = [reference.find_records(motif, new_sequences, both_strands=both_strands) for motif in sample.pattern]
    assert [column.nonzero()[0].tolist() for column in matches.T] == expected


@pytest.mark.parametrize("max_length", [None, 300])
def test_pruned_search_of_long_substrings_matches_enumeration(max_length, device):
    (sequence,) = generate_related_sequences(0, [400], DNA)
    sequences = [sequence, sequence[20:] + "ACAC", sequence[:90] + "N" + sequence[70:200]]
    table = mine_patterns(sequences, 2, max_length=max_length, device="cpu")
    closed_table = mine_patterns(sequences, 2, max_length=max_length, keep="closed", max_patterns=2000, device=device)
    pd.testing.assert_frame_equal(closed_table, table[table.closed].reset_index(drop=True))


@pytest.mark.parametrize("keep", ["closed", "maximal"])
def test_equal_records_stay_below_max_patterns(keep, device):
    (sequence,) = generate_related_sequences(0, [10_000], DNA)
    table = mine_patterns([sequence, sequence], 2, keep=keep, max_patterns=20_000, device=device)
    assert table.pattern.tolist() == [sequence]
    assert match_patterns(table, [sequence[:-1], sequence], device=device).toarray().tolist() == [[0], [1]]


def test_p_loop_support_equals_regular_expression_count(data_directory, device):
    proteins = warpmill.read(data_directory / "sequences" / "PF00009.1000.fa")
    table = mine_patterns(proteins, 559, max_gap=4, min_length=7, max_length=7, device=device)
    assert table.support[table.pattern == "G....GK"].tolist() == [559]
    assert len(reference.find_records("G....GK", list(proteins))) == 559


def test_class_supports_count_each_record_once(device):
    records = replace(create_sequence_collection(["AACAAC", "GATT", "ATC"], source="sequences"), labels=["x", "y", "y"])
    table = mine_patterns(records, 3, max_gap=1, both_strands=True, min_length=3, device=device)
    columns = ["pattern", "reverse_complement", "support_x", "support_y"]
    assert table[columns].to_numpy().tolist() == [["A.C", "G.T", 1, 2]]


def test_max_patterns_counts_rows_and_keeps_completed_levels():
    sequences = generate_sequences(DNA)
    options = {"max_gap": 1, "both_strands": True}
    table = mine_patterns(sequences, 3, **options)
    expected = table[table.pattern.str.count("[ACGT]") <= 3].reset_index(drop=True)
    with pytest.raises(PartialResult, match="3 complete levels") as error:
        mine_patterns(sequences, 3, max_patterns=len(expected), **options)
    pd.testing.assert_frame_equal(error.value.table, expected)


@pytest.mark.parametrize(("max_length", "is_resumed"), [(5, True), (6, False)])
def test_stopped_run_resumes_only_with_equal_max_length(run_cli, max_length, is_resumed):
    sequences = generate_sequences(DNA)[1:]
    Path("in.fa").write_text("".join(f">{index}\n{sequence}\n" for index, sequence in enumerate(sequences)))
    command = "patterns in.fa --min-support 3 --max-gap 2 --both-strands -o out.tsv"
    assert "out.partial.tsv" in run_cli(f"{command} --max-length 5 --max-patterns 20", 1)
    assert ("resuming after" in run_cli(f"{command} --max-length {max_length}")) == is_resumed
    expected = mine_patterns(sequences, 3, max_gap=2, both_strands=True, max_length=max_length)
    pd.testing.assert_frame_equal(pd.read_table("out.tsv"), expected)


def test_no_frequent_motif_gives_empty_table(device):
    table = mine_patterns(["NN", "A"], 2, max_gap=1, both_strands=True, occurrences=True, device=device)
    assert table.empty
    assert match_patterns(table, ["ACGT"], device=device).shape == (1, 0)


def test_both_strands_is_rejected_for_proteins():
    with pytest.raises(WarpmillError, match="both_strands requires DNA"):
        mine_patterns([PROTEIN], 1, both_strands=True)


@pytest.mark.parametrize("pattern", ["", ".A", "A.", "AN", "A" + "." * 101 + "C", "(0,1,a,-,a)"])
def test_invalid_motif_is_rejected(pattern):
    with pytest.raises(WarpmillError, match="is not a motif"):
        match_patterns([pattern], ["ACGT"], alphabet="dna")
