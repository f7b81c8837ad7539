"""The details of a pair describe the alignment of `nw_alignment`, and reproduce the pair's value."""

import re

import numpy as np
import pytest

from tests.reference import nw as reference_nw
from tests.support.similar_sequences import DNA, PROTEIN, generate_edge_case_family, list_all_pairs
from warpmill import nw_alignment, nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.drivers.gpu.build import compile_source
from warpmill.methods.nw.hits.backend import GPU_SOURCE
from warpmill.methods.nw.hits.details import compute_details
from warpmill.methods.nw.hits.tracer import PathTracer, TracerTuning
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.substitution_matrix import load_substitution_matrix

AFFINE_SCORING = {"match": 2, "mismatch": -3, "gap_open": 5, "gap_extend": 1}
FREE_GAP_SCORING = {"match": 1, "mismatch": -1, "gap_open": 0, "gap_extend": 0}
INT64_SCORING = {"match": 999_983, "mismatch": -700_001, "gap_open": 10**6, "gap_extend": 500_009}


def list_details(sequences, values, device, tuning=None, **options):
    """Return the details of all pairs of `sequences`, whose matrix has `values`, as dictionaries."""
    records = create_sequence_collection(sequences)
    tracer = PathTracer(create_metric(NwOptions(**options), [records]), device, 2, tuning)
    indices = tuple(list_all_pairs(len(sequences), len(sequences)))
    return compute_details(tracer, (records, records), indices, values.ravel()).to_pylist()


def expand_cigar(cigar):
    return "".join(operation * int(length) for length, operation in re.findall(r"(\d+)(\D)", cigar))


def assert_hit_matches_cigar(hit, query, reference, unambiguous_symbols):
    """Assert that the ranges, counts and coverages of `hit` are those of its CIGAR string."""
    query_range = query[hit["query_start"] : hit["query_end"]]
    query_symbols = iter(reference_nw.reverse_complement(query_range) if hit["strand"] == "-" else query_range)
    reference_symbols = iter(reference[hit["reference_start"] : hit["reference_end"]])
    operations = expand_cigar(hit["cigar"])
    columns = [
        ("" if operation == "D" else next(query_symbols), "" if operation == "I" else next(reference_symbols))
        for operation in operations
    ]
    assert not [*query_symbols, *reference_symbols]
    counted_columns = [(a, b) for a, b in columns if a in unambiguous_symbols and b in unambiguous_symbols]
    assert hit["columns"] == len(counted_columns) == hit["matches"] + hit["mismatches"] + hit["gaps"]
    assert hit["matches"] == sum(a == b for a, b in counted_columns)
    assert hit["gaps"] == sum("" in column for column in counted_columns)
    assert (hit["alignment_length"], hit["gap_opens"]) == (len(operations), len(re.findall("[ID]", hit["cigar"])))
    covered_operations = operations.strip("ID")
    assert hit["query_coverage"] == len(covered_operations.replace("D", "")) / max(len(query), 1)
    assert hit["reference_coverage"] == len(covered_operations.replace("I", "")) / max(len(reference), 1)


def assert_hit_matches_alignment(hit, alignment, query, reference, mode):
    """Assert that `hit` is `alignment` of `query` and `reference` in `mode`, without its free end gaps."""
    assert hit["strand"] == alignment.strand
    operations = expand_cigar(hit["cigar"])
    reference_start = hit["reference_start"]
    if hit["strand"] == "-":
        operations = operations[::-1]
        reference_start = len(reference) - hit["reference_end"]
    expected_operations = expand_cigar(alignment.cigar)
    if mode != "overlap":
        assert operations == expected_operations
        assert not operations or (hit["query_start"], reference_start) == (alignment.a_start, alignment.b_start)
    elif operations:
        assert expected_operations.startswith("I" * hit["query_start"] + "D" * reference_start + operations)
    else:
        assert "M" not in expected_operations


@pytest.mark.parametrize(
    ("measure", "mode", "scoring"),
    [
        ("distance", "overlap", {"both_strands": True}),
        ("identity", "global", AFFINE_SCORING),
        ("identity", "local", {"both_strands": True, **AFFINE_SCORING}),
        ("distance", "overlap", FREE_GAP_SCORING),
        ("mismatches", "overlap", {"both_strands": True}),
        ("mismatches", "local", AFFINE_SCORING),
        ("mismatches", "global", FREE_GAP_SCORING),
        ("score", "global", {}),
        ("score", "overlap", AFFINE_SCORING),
        ("edits", "global", {"both_strands": True}),
        ("identity", "global", {"alphabet": "protein", "gap_open": 11, "gap_extend": 1}),
    ],
)
def test_details_match_the_value_and_the_alignment(device, measure, mode, scoring):
    is_protein = scoring.get("alphabet") == "protein"
    symbols = PROTEIN if is_protein else DNA
    sequences = generate_edge_case_family(1, 56, symbols, "X" if is_protein else "N")[1:]
    options = {"measure": measure, "mode": mode, "alphabet": "dna", "both_strands": False, **scoring}
    reference_options = {name: value for name, value in options.items() if name != "alphabet"}
    if is_protein:
        reference_options["substitution_matrix"] = load_substitution_matrix("BLOSUM62", "protein", False)
    values = reference_nw.compute_matrix(sequences, unambiguous_symbols=symbols, **reference_options)
    hits = list_details(sequences, values, device, **options)
    for index, ((i, j), hit) in enumerate(zip(np.ndindex(values.shape), hits, strict=True)):
        assert_hit_matches_cigar(hit, sequences[i], sequences[j], symbols + "N" * (measure == "edits"))
        hit_values = {"distance": 1 - hit["identity"], "edits": hit["mismatches"] + hit["gaps"], **hit}
        assert measure == "score" or hit_values[measure] == pytest.approx(values[i, j], abs=1e-12)
        if index % 3 == 0:
            alignment = nw_alignment(sequences[i], sequences[j], **options)
            assert_hit_matches_alignment(hit, alignment, sequences[i], sequences[j], mode)


@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
def test_tables_over_the_move_limit_get_equal_details(device, mode):
    sequences = generate_edge_case_family(2, 48)[::2]
    options = {"measure": "mismatches", "mode": mode, "both_strands": True}
    values = reference_nw.compute_matrix(sequences, **options)
    assert list_details(sequences, values, device, TracerTuning(640), **options) == list_details(
        sequences, values, device, **options
    )


def test_proven_bands_change_no_details(device):
    sequences = generate_edge_case_family(4, 400)
    options = {"measure": "mismatches", "both_strands": True}
    values = nw_matrix(sequences, device=device, **options)
    expected = list_details(sequences, values, device, **options)
    assert list_details(sequences, values, device, TracerTuning(1 << 20, min_banded_length=1), **options) == expected


def test_keys_over_53_bits_are_exact(device):
    sequences = generate_edge_case_family(3, 1200)[:3]
    values = reference_nw.compute_matrix(sequences, measure="identity", **INT64_SCORING)
    hits = list_details(sequences, values, device, measure="identity", both_strands=False, **INT64_SCORING)
    assert [hit["identity"] for hit in hits] == values.ravel().tolist()


@pytest.mark.parametrize("architecture", [75, 90])
def test_source_compiles(architecture):
    pytest.importorskip("cuda.core")
    assert compile_source(GPU_SOURCE, architecture).startswith(b"\x7fELF")
