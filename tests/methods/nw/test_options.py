"""The default mode, the thresholds and the tile key fields of Needleman-Wunsch."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from warpmill import WarpmillError, nw_alignment, nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions

SEQUENCES_BY_ALPHABET = {"dna": ["GATTACA", "GACTACA"], "protein": ["MKWLEEF", "MKWLQEF"]}


def create_test_metric(alphabet, **options):
    """Return the metric for two sequences from which `alphabet` is detected."""
    return create_metric(NwOptions.parse_values(options), [create_sequence_collection(SEQUENCES_BY_ALPHABET[alphabet])])


def substitute_symbols(sequence, substitution_count):
    """Replace `substitution_count` isolated interior symbols of `sequence`."""
    symbols = list(sequence)
    for index in range(10, 10 * (substitution_count + 1), 10):
        symbols[index] = "C" if symbols[index] == "A" else "A"
    return "".join(symbols)


@pytest.mark.parametrize(
    ("alphabet", "measure", "expected_mode"),
    [
        ("dna", "distance", "overlap"),
        ("dna", "identity", "overlap"),
        ("dna", "score", "global"),
        ("dna", "edits", "global"),
        *(("protein", measure, "global") for measure in ("distance", "identity", "score", "edits")),
    ],
)
def test_default_mode_depends_on_alphabet_and_measure(alphabet, measure, expected_mode):
    assert create_test_metric(alphabet, measure=measure).options.mode == expected_mode


def test_unrelated_proteins_have_low_identity_by_default(device):
    proteins = warpmill.read(CASES_DIRECTORY / "unrelated.fa")
    assert nw_matrix(proteins, measure="identity", device=device)[0, 1] < 0.25
    assert nw_matrix(proteins, device=device)[0, 1] > 0.75
    assert nw_matrix(proteins, measure="identity", mode="overlap", device=device)[0, 1] > 0.25


@pytest.mark.parametrize("measure", ["identity", "distance"])
def test_protein_alignment_is_global_by_default(measure):
    a, b = warpmill.read(CASES_DIRECTORY / "unrelated.fa")
    alignment = nw_alignment(a, b, measure=measure)
    assert alignment == nw_alignment(a, b, measure=measure, mode="global")
    assert alignment != nw_alignment(a, b, measure=measure, mode="overlap")


def test_default_identity_separates_protein_families(data_directory):
    globins = list(warpmill.read(data_directory / "sequences" / "globins45.fa"))
    gtpases = list(warpmill.read(data_directory / "sequences" / "PF00009.1000.fa"))[:45]
    assert nw_matrix(globins, gtpases, measure="identity").max() < 0.25
    for family, min_median in ((globins, 0.4), (gtpases, 0.2)):
        identities = nw_matrix(family, measure="identity")
        assert np.median(identities[np.triu_indices(len(family), 1)]) > min_median


@pytest.mark.parametrize("measure", ["distance", "identity"])
@pytest.mark.parametrize("symbols", ["ACGT", "ACDEFGHIKLMNPQRSTVWY"])
@pytest.mark.parametrize(("min_identity", "substitution_count"), [(0.97, 3), (0.93, 7), (1, 0)])
def test_min_identity_includes_pair_at_limit(device, measure, symbols, min_identity, substitution_count):
    original_sequence = "".join(np.random.default_rng(0).choice(list(symbols), 100))
    variants = [
        substitute_symbols(original_sequence, substitution_count),
        substitute_symbols(original_sequence, substitution_count + 1),
    ]
    pairs = nw_matrix([original_sequence], variants, measure=measure, min_identity=min_identity, device=device)
    assert pairs.reference.tolist() == [0]
    assert pairs.value.tolist() == [min_identity if measure == "identity" else substitution_count / 100]


@pytest.mark.parametrize("measure", ["distance", "identity"])
def test_min_identity_of_zero_selects_every_pair(measure):
    assert len(nw_matrix(["AAAA", "CCCC", "GGGG"], measure=measure, min_identity=0).value) == 3


@pytest.mark.parametrize(
    ("measure", "min_identity", "expected_threshold"),
    [("distance", 0.97, 0.03), ("identity", 0.97, 0.97), ("distance", 0.1, 0.9), ("identity", 0.1, 0.1)],
)
def test_resolved_options_have_threshold_in_measure(measure, min_identity, expected_threshold):
    metric = create_test_metric("dna", measure=measure, min_identity=min_identity)
    options = pickle.loads(pickle.dumps(metric)).options
    assert options.threshold == expected_threshold
    assert options.min_identity == min_identity


def test_min_identity_marks_unresolved_options_as_reduced():
    assert NwOptions(min_identity=0).has_threshold
    assert NwOptions(min_identity=0).is_reduced
    assert not NwOptions().is_reduced


def test_min_identity_flag_writes_pair_store(run_cli):
    Path("in.fa").write_text(">a\nGATTACAGAT\n>b\nGATTTCAGAT\n>c\nCCCCCCCCCC\n")
    run_cli("nw in.fa -o out.zarr --min-identity 0.9")
    assert warpmill.open("out.zarr").pair_value.values.tolist() == [0.1]


@pytest.mark.parametrize(
    ("alphabet", "measure", "limit_threshold", "invalid_threshold"),
    [
        ("dna", "distance", 0.5, 0.51),
        ("dna", "identity", 0.5, 0.49),
        ("protein", "distance", 0.85, 0.86),
        ("protein", "identity", 0.15, 0.14),
    ],
)
def test_threshold_limit_depends_on_detected_alphabet(alphabet, measure, limit_threshold, invalid_threshold):
    metric = create_test_metric(alphabet, measure=measure, threshold=limit_threshold)
    assert metric.options.threshold == limit_threshold
    with pytest.raises(WarpmillError, match=r"includes unrelated sequences.*min_identity"):
        create_test_metric(alphabet, measure=measure, threshold=invalid_threshold)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"threshold": 0.97}, "set min_identity to 0.97"),
        ({"threshold": 0.03, "measure": "identity"}, "set min_identity or threshold to 0.97"),
        ({"threshold": 0.6, "alphabet": "dna"}, "limit: 0.5"),
        ({"min_identity": 97}, "write 97% as 0.97"),
        ({"min_identity": -0.1}, "greater than or equal to 0"),
        ({"min_identity": 0.97, "threshold": 0}, "specify threshold or min_identity, not both"),
        ({"min_identity": 0, "neighbors": 3}, r"specify neighbors or min_identity, not both \(got 0\)$"),
        ({"min_identity": 0.97, "measure": "score"}, "measure distance or identity"),
        ({"min_identity": 0.97, "measure": "edits"}, "measure distance or identity"),
    ],
    ids=str,
)
def test_invalid_threshold_is_rejected_before_reading_input(options, message):
    with pytest.raises(WarpmillError, match=message):
        NwOptions.parse_values(options)


@pytest.mark.parametrize("options", [{"neighbors": 1}, {"threshold": 0.9}, {"min_identity": 0.9}], ids=str)
def test_alignment_rejects_matrix_reductions(options):
    with pytest.raises(WarpmillError, match=f"unknown option '{next(iter(options))}'"):
        nw_alignment("ACGT", "ACGT", measure="identity", **options)


@pytest.mark.parametrize("options", [{}, {"threshold": 0.03}, {"min_identity": 0.97}], ids=str)
def test_key_fields_match_stored_tiles(options):
    """Check the key fields for `options`. A change to them prevents the reuse of tiles in existing stores."""
    assert create_test_metric("protein", mode="overlap", **options).get_key_fields() == {
        "measure": "distance",
        "mode": "overlap",
        "alphabet": "protein",
        "match": None,
        "mismatch": None,
        "matrix": "BLOSUM62",
        "gap_open": 11,
        "gap_extend": 1,
        "both_strands": False,
        "min_overlap": 0.5,
        "scores": "a44e9f871b3f06d5d7052d14f886a05243a209c59a3414bb0f595aa2ed7539a5",
    }
