"""Needleman-Wunsch matrices, through the Python API and the command line."""

import json
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from tests.reference import nw as reference_nw
from tests.support.sequences import generate_related_sequences
from tests.support.tiles import compute_tiled_matrix
from warpmill import WarpmillError, nw_matrix
from warpmill.methods.nw.options import MATRIX_DIRECTORY

REFERENCE_CASES = json.loads((CASES_DIRECTORY / "nw.json").read_text())
AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
MATRIX_FILE_LINES = [
    "# Transitions score higher than transversions.",
    "  A  C  G  T",
    "A 3 -3 -1 -3",
    "C -3 3 -3 -1",
    "G -1 -3 3 -3",
    "T -3 -1 -3 3",
]


@pytest.mark.parametrize("case", REFERENCE_CASES, ids=[case["why"] for case in REFERENCE_CASES])
def test_reference_cases_have_expected_values(device, case):
    for measure in ("score", "distance", "identity"):
        matrix = nw_matrix([case["a"], case["b"]], measure=measure, device=device, **case["options"])
        assert matrix[0, 1] == matrix[1, 0] == pytest.approx(case[measure], abs=1e-12)


def test_mitochondrial_genomes_have_expected_score_and_identity(device, data_directory):
    human = warpmill.read(data_directory / "sequences" / "MT-human.fa")
    orangutan = warpmill.read(data_directory / "sequences" / "MT-orang.fa")
    assert nw_matrix(human, orangutan, measure="score", device=device) == 23_123
    assert nw_matrix(human, orangutan, measure="identity", device=device) == pytest.approx(0.856940, abs=5e-7)


def test_dna_identity_ignores_end_gaps(device, data_directory):
    genes = warpmill.read(data_directory / "sequences" / "ten_16s.100.fa.gz")

    def select_genes(gi_number):
        return [gene for gene_id, gene in zip(genes.ids, genes, strict=True) if gi_number in gene_id]

    assert len(genes) == 3994
    identity = nw_matrix(select_genes("699005448"), select_genes("219857654"), measure="identity", device=device)
    assert identity == pytest.approx(0.995717, abs=5e-7)


def test_distance_ignores_runs_of_n(device, data_directory):
    genomes = list(warpmill.read(data_directory / "sequences" / "zika.fasta"))
    assert nw_matrix(genomes[:1], genomes[1:2], device=device) == pytest.approx(0.001691, abs=5e-7)
    most_ambiguous_genomes = sorted(genomes, key=lambda genome: genome.count("n"))[-6:]
    assert nw_matrix(most_ambiguous_genomes, device=device).max() < 0.005


@pytest.mark.parametrize(("filename", "expected_sum"), [("ls_orchid.fasta", 3_916_626), ("globins45.fa", 305_036)])
def test_scores_of_public_data_have_expected_sum(device, data_directory, filename, expected_sum):
    scores = nw_matrix(warpmill.read(data_directory / "sequences" / filename), measure="score", device=device)
    assert np.triu(scores, 1).sum() == expected_sum


@pytest.mark.parametrize(("mode", "parasail_function"), [("global", "nw"), ("overlap", "sg"), ("local", "sw")])
@pytest.mark.parametrize(
    ("matrix_name", "parasail_matrix_name", "symbols"),
    [
        ("BLOSUM62", "blosum62", AMINO_ACIDS + "BZX"),
        ("pam250", "pam250", AMINO_ACIDS),
        ("EDNAFULL", "dnafull", "ACGTACGTNRY"),
    ],
)
def test_scores_match_parasail(device, mode, parasail_function, matrix_name, parasail_matrix_name, symbols):
    parasail = pytest.importorskip("parasail")
    align_sequences = getattr(parasail, parasail_function)
    parasail_matrix = getattr(parasail, parasail_matrix_name)
    sequences = generate_related_sequences(3, [1, 15, 31, 33, 64, 65, 129, 300], symbols)
    expected = np.array([[align_sequences(a, b, 9, 2, parasail_matrix).score for b in sequences] for a in sequences])
    if mode != "global":  # parasail excludes the empty alignment, whose score is 0.
        expected = np.maximum(expected, 0)
    actual = nw_matrix(
        sequences, measure="score", mode=mode, matrix=matrix_name, gap_open=9, gap_extend=2, device=device
    )
    np.testing.assert_array_equal(actual, expected)


def test_built_in_protein_matrices_match_parasail():
    parasail = pytest.importorskip("parasail")
    references = [AMINO_ACIDS, AMINO_ACIDS[::-1]]
    matrix_names = [path.name for path in MATRIX_DIRECTORY.iterdir() if path.name != "EDNAFULL"]
    for matrix_name in matrix_names:
        parasail_matrix = getattr(parasail, matrix_name.lower())
        expected = [parasail.nw(AMINO_ACIDS, reference, 11, 1, parasail_matrix).score for reference in references]
        assert nw_matrix([AMINO_ACIDS], references, matrix=matrix_name, measure="score").tolist() == [expected]


@pytest.mark.parametrize(("measure", "expected"), [("score", 15), ("edits", 0), ("distance", 0)])
def test_value_is_independent_of_case_uracil_and_gap_characters(measure, expected):
    equivalent_sequences = ["GATTACANA", "gauuacana", "GA-TT..ACA NA*\n", b"GATTACANA", "GATTACAN-A*--"]
    assert (nw_matrix(equivalent_sequences, measure=measure) == expected).all()


def test_symbols_missing_from_matrix_score_as_x():
    assert nw_matrix(["MKWUE", "MKWJE", "MKW?E"], ["MKWXE"], measure="score").tolist() == [[25]] * 3


def test_alphabet_is_detected_once_for_all_sequences():
    assert nw_matrix(["ACGT"], measure="score") == 8
    assert nw_matrix(["ACGT", "MKWLEEF"], measure="score")[0, 0] == 24
    assert nw_matrix(["ACGTRYKM"], measure="score") == 4
    with pytest.raises(WarpmillError, match="query was detected as DNA and reference as protein"):
        nw_matrix(["ACGT" * 30], [AMINO_ACIDS * 6])


def test_edited_matrix_file_invalidates_stored_tiles(run_cli):
    command = "nw in.fa -o out.zarr --measure score --matrix scores"
    Path("in.fa").write_text(">a\nAACN\n>b\nAGCN\n")
    Path("scores").write_text("\n".join(MATRIX_FILE_LINES))
    run_cli(command)
    assert warpmill.open("out.zarr").matrix.values.tolist() == [[6, 2], [2, 6]]
    Path("scores").write_text("\n".join(MATRIX_FILE_LINES).replace("-1", "-2.0"))
    run_cli(command)
    assert warpmill.open("out.zarr").matrix[0, 1] == 1


@pytest.mark.parametrize(
    ("last_line", "message"),
    [
        ("T -3 0 -3 3", "not symmetric"),
        ("T 1 2", "line 6: expected a symbol followed by 4 integers"),
        ("T -3 -1 -3 3.5", "line 6: expected a symbol followed by 4 integers"),
        ("T -3 -1 -3 1000001", "line 6: score 1,000,001 is outside"),
        ("", "exactly one row for each symbol"),
    ],
)
def test_invalid_matrix_file_is_rejected(run_cli, last_line, message):
    Path("in.fa").write_text(">a\nAACN\n>b\nAGCN\n")
    Path("scores").write_text("\n".join([*MATRIX_FILE_LINES[:-1], last_line]))
    assert message in run_cli("nw in.fa -o out.zarr --measure score --matrix scores", 1)


@pytest.mark.parametrize(("measure", "sign"), [("score", -1), ("identity", -1), ("edits", 1), ("distance", 1)])
def test_neighbors_and_threshold_use_sort_order_of_measure(device, measure, sign):
    sequences = generate_related_sequences(5, range(30, 70), "ACGT")
    full_matrix = reference_nw.compute_matrix(sequences, measure=measure)
    dissimilarities = sign * full_matrix
    options = {"measure": measure, "device": device, "tile_size": 16}

    indices, values = compute_tiled_matrix("nw", sequences, neighbors=3, **options)
    diagonal_penalty = np.diag(np.full(len(sequences), np.inf))
    expected_indices = np.argsort(dissimilarities + diagonal_penalty, axis=1, kind="stable")[:, :3]
    np.testing.assert_array_equal(indices, expected_indices)
    np.testing.assert_array_equal(values, np.take_along_axis(full_matrix, expected_indices, 1))

    threshold = full_matrix[3, 9].item()
    pairs = compute_tiled_matrix("nw", sequences, threshold=threshold, **options)
    np.testing.assert_array_equal(pairs[:2], np.triu(dissimilarities <= sign * threshold, 1).nonzero())


def test_command_line_exports_distances_and_rejects_incompatible_requests(run_cli, device):
    Path("in.fa").write_text(">one x\nGATTACA\n>two\ngact\naca\n>empty\n")
    assert "alphabet: dna" in run_cli(f"nw in.fa -o out.phy --device {device}")
    assert Path("out.phy").read_text().split()[:5] == ["3", "one", "0", str(1 / 7), "1"]
    assert "set measure to distance" in run_cli("nw in.fa -o out.phy --measure score", 1)
    assert "dtw requires series (got sequences)" in run_cli("dtw in.fa -o out.tsv", 1)


@pytest.mark.parametrize(
    ("sequences", "options", "message"),
    [
        (["AC1T"], {}, "record '0' has '1' at position 3"),
        (["ACGÅ"], {}, "not ASCII"),
        ("ACGT", {}, "list of sequences"),
        ([1, 2], {}, "must be a string"),
        (["ACGT"], {"gap_open": 1}, r"gap_open \(1\) is less than gap_extend \(2\)"),
        (["ACGT"], {"gap_open": -5}, "greater than or equal to 0"),
        (["ACGT"], {"mismatch": 3}, "must be greater than mismatch"),
        (["ACGT"], {"match": 1.5}, "integer"),
        (["ACGT"], {"measure": "edits", "mode": "local"}, "requires mode global"),
        (["ACGT"], {"measure": "edits", "match": 1}, "does not apply"),
        (["ACGT"], {"matrix": "EDNAFULL", "match": 1}, "not both"),
        (["ACGT"], {"matrix": "BLOSUM63"}, "no such file"),
        (["ACGT"], {"matrix": "BLOSUM62"}, "set alphabet to protein"),
        (["MKWLE"], {"matrix": "EDNAFULL"}, "symbol E of alphabet protein is missing"),
        (["MKWLE"], {"match": 1}, "specify both"),
        (["MKWLE"], {"both_strands": True}, "requires alphabet dna"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_input_is_rejected_with_reason(sequences, options, message):
    with pytest.raises(WarpmillError, match=message):
        nw_matrix(sequences, **options)
