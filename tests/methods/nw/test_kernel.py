"""Compare each recurrence and driver with the reference, at lengths around every word, strip and step size."""

from functools import cache

import numpy as np
import pytest
from Bio.Align import substitution_matrices

from tests.reference import nw as reference_nw
from tests.support.drivers import DRIVER_TUNINGS, compute_matrix_with_driver
from tests.support.sequences import generate_related_sequences
from warpmill import nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.arithmetic import INT128
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions

EDGE_LENGTHS = [0, 1, 2, 3, 4, 5, 8, 15, 16, 17, 31, 32, 33, 47, 48, 49, 63, 64, 65, 95, 96, 97, 127, 128, 129, 257]
RAGGED_QUERY_LENGTHS = EDGE_LENGTHS + EDGE_LENGTHS[::2]
RAGGED_REFERENCE_LENGTHS = [200, 64, 33, 7, 0]
SELF_MATRIX_ROW_STEP = 3  # The reference is slow, so it computes only a subset of the rows of a symmetric matrix.

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"
# Sequences are sampled from these strings, so the repetitions make ambiguous symbols rare.
SYMBOL_POOLS = {"dna": "ACGT" * 6 + "NR", "protein": AMINO_ACIDS * 2 + "XBZ"}
AFFINE_SCORING = {"match": 2, "mismatch": -3, "gap_open": 5, "gap_extend": 2}
LINEAR_SCORING = {"match": 1, "mismatch": -1, "gap_open": 1, "gap_extend": 1}
PROTEIN_REFERENCE_OPTIONS = {
    "substitution_matrix": substitution_matrices.load("BLOSUM62"),
    "gap_open": 11,
    "gap_extend": 1,
    "unambiguous_symbols": AMINO_ACIDS,
}
OPTION_SETS = {
    "edits": {"measure": "edits"},
    "score": {"measure": "score"},
    "score_both_strands": {"measure": "score", "both_strands": True},
    "score_linear": {"measure": "score", **LINEAR_SCORING},
    "score_local": {"measure": "score", "mode": "local", **LINEAR_SCORING},
    "score_affine": {"measure": "score", **AFFINE_SCORING},
    "score_overlap": {"measure": "score", "mode": "overlap", **AFFINE_SCORING},
    "distance": {"measure": "distance"},
    "identity_global": {"measure": "identity", "mode": "global", "both_strands": True, **AFFINE_SCORING},
    "distance_local": {"measure": "distance", "mode": "local", "min_overlap": 0.07, **AFFINE_SCORING},
    "protein_score": {"measure": "score", "alphabet": "protein"},
    "protein_score_local": {"measure": "score", "alphabet": "protein", "mode": "local"},
    "protein_distance": {"measure": "distance", "alphabet": "protein"},
    "protein_distance_overlap": {"measure": "distance", "alphabet": "protein", "mode": "overlap"},
}


@cache
def generate_case(query_lengths, reference_lengths, option_set):
    """Return sequences of `query_lengths` and `reference_lengths`, and their expected values for `option_set`.

    The expected values are a subset of the rows of the self matrix, and the cross matrix.
    """
    options = dict(OPTION_SETS[option_set])
    alphabet = options.pop("alphabet", "dna")
    if alphabet == "protein":
        options |= PROTEIN_REFERENCE_OPTIONS
    query = generate_related_sequences(0, query_lengths, SYMBOL_POOLS[alphabet])
    reference = generate_related_sequences(1, reference_lengths, SYMBOL_POOLS[alphabet])
    expected_self_rows = reference_nw.compute_matrix(query[::SELF_MATRIX_ROW_STEP], query, **options)
    return query, reference, expected_self_rows, reference_nw.compute_matrix(query, reference, **options)


def assert_matches_reference(device, driver, query_lengths, reference_lengths, option_set, cell_dtypes=None):
    """Assert that the self and cross matrices for `query_lengths` and `reference_lengths` equal the reference."""
    query, reference, expected_self_rows, expected_cross_matrix = generate_case(
        tuple(query_lengths), tuple(reference_lengths), option_set
    )

    def compute_matrix(*sequence_lists):
        collections = [create_sequence_collection(sequences) for sequences in sequence_lists]
        metric = create_metric(NwOptions.parse_values(OPTION_SETS[option_set]), collections)
        kernel = metric.create_dense_kernel(device, 2, DRIVER_TUNINGS[driver], cell_dtypes=cell_dtypes)
        with kernel.device.open_session():
            return kernel.device.to_host(kernel.compute_matrix(*map(kernel.load_batch, collections)))

    self_matrix = compute_matrix(query)
    np.testing.assert_array_equal(self_matrix[::SELF_MATRIX_ROW_STEP], expected_self_rows)
    np.testing.assert_array_equal(self_matrix, self_matrix.T)
    np.testing.assert_array_equal(compute_matrix(query, reference), expected_cross_matrix)


@pytest.mark.parametrize("option_set", OPTION_SETS)
def test_ragged_sequences_match_reference(device, driver, option_set):
    assert_matches_reference(device, driver, RAGGED_QUERY_LENGTHS, RAGGED_REFERENCE_LENGTHS, option_set)


@pytest.mark.parametrize("option_set", ["edits", "score_both_strands", "score_affine", "identity_global"])
def test_length_outliers_match_reference(device, driver, option_set):
    assert_matches_reference(device, driver, [700, 9, 650, 600, *range(70)], [5, 400, 0, 30, 31], option_set)


@pytest.mark.parametrize("option_set", ["edits", "score"])
@pytest.mark.parametrize("max_length", [16, 17, 32, 33])
def test_lengths_around_word_size_match_reference(device, driver, option_set, max_length):
    assert_matches_reference(device, driver, [*range(max_length + 1)] * 3, [max_length, 16, 7, 0], option_set)


@pytest.mark.parametrize("option_set", ["edits", "score", "score_affine", "score_overlap", "distance"])
def test_long_sequences_match_reference(device, driver, option_set):
    assert_matches_reference(device, driver, [511, 513, 1025, 4097], [1537, 9], option_set)


@pytest.mark.parametrize("option_set", ["score_overlap", "identity_global", "distance_local"])
@pytest.mark.parametrize("cell_dtype", ["float64", "int64", INT128])
def test_wide_cell_dtypes_match_reference(device, option_set, cell_dtype):
    assert_matches_reference(
        device, "mixed", RAGGED_QUERY_LENGTHS, RAGGED_REFERENCE_LENGTHS, option_set, cell_dtypes=[cell_dtype]
    )


@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
def test_identity_of_short_sequences_ignores_gap_at_ambiguous_symbol(device, mode):
    """Check keys that fit in 16 bits, but that packed GPU cells cannot represent if `mode` is local."""
    sequences = ["ACGTCNATGCA", "ACGTCATGCA", "ACGNNTCATGCA"]
    identities = compute_matrix_with_driver(
        "nw", sequences, None, device, "many", measure="identity", mode=mode, alphabet="dna"
    )
    assert identities[0, 1] == 1
    np.testing.assert_array_equal(identities, reference_nw.compute_matrix(sequences, measure="identity", mode=mode))


@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
def test_scores_near_dtype_limits_do_not_saturate(device, mode):
    """Check the extreme scores of identical and disjoint sequences, with `scale` crossing each cell dtype's limit."""
    sequences = ["A" * 127, "A" * 128, "C" * 128, "AC" * 60, ""]
    for scale in (*range(60, 135, 3), 250, 260, 10**6 // 4):
        scoring = {"match": 2 * scale, "mismatch": -4 * scale, "gap_open": 3 * scale, "gap_extend": scale}
        actual = nw_matrix(sequences, measure="score", mode=mode, device=device, **scoring)
        expected = reference_nw.compute_matrix(sequences, measure="score", mode=mode, **scoring)
        np.testing.assert_array_equal(actual, expected)


def test_scores_over_32_bits_and_keys_over_64_bits_are_exact(device):
    sequences = generate_related_sequences(0, [9000, 8000], "ACGT")
    scale = 10**6
    scaled_scoring = {name: value * scale for name, value in LINEAR_SCORING.items()}
    for measure, expected_ratio in (("score", scale), ("identity", 1)):
        expected = nw_matrix(sequences, measure=measure, device="cpu", **LINEAR_SCORING).astype(float) * expected_ratio
        np.testing.assert_array_equal(nw_matrix(sequences, measure=measure, device=device, **scaled_scoring), expected)
    padded_sequence = "N" * 300_000 + sequences[0][:4000]
    subsequence = sequences[0][1000:4000]
    assert nw_matrix([padded_sequence], [subsequence], measure="identity", device=device, **scaled_scoring) == 1


@pytest.mark.parametrize(("record_count", "max_length"), [(150, 400), (20, 6000)])
def test_edit_distance_is_independent_of_adaptive_band(device, record_count, max_length):
    """Check `record_count` duplicate, rotated and unrelated sequences, which force retries of the adaptive band."""
    parasail = pytest.importorskip("parasail")
    rng = np.random.default_rng(record_count)
    ancestors = ["".join(rng.choice(list(symbols), max_length)) for symbols in ("ACGT", "ACGT", "AC", "GT")]
    records = []
    for _ in range(record_count):
        ancestor = ancestors[rng.choice(len(ancestors), p=[0.85, 0.05, 0.05, 0.05])]
        rotation = rng.choice([0, 0, 0, 1, 33, 64, 130])
        trim_length = rng.choice([0, 0, 1, 17, 70, max_length // 2])
        records.append((ancestor[rotation:] + ancestor[:rotation])[: max_length - trim_length])
    checked_records = records[:9]
    unit_cost_matrix = parasail.matrix_create("ACGT", 0, -1)
    expected = [[-parasail.nw_scan_32(a, b, 1, 1, unit_cost_matrix).score for b in checked_records] for a in records]
    for reference in (None, checked_records):
        actual = compute_matrix_with_driver("nw", records, reference, device, "many", measure="edits")
        np.testing.assert_array_equal(actual[:, : len(checked_records)], expected)


@pytest.mark.parametrize("opening_cost", [0, 1, 20, 42, 43, 62, 63])
def test_int8_differences_do_not_overflow(device, opening_cost):
    """Check tables whose range plus twice `opening_cost` is 127, the limit for int8 differences, or 128."""
    sequences = ["A" * 70, "C" * 69, "AC" * 40, "A" * 9 + "C" * 30 + "A" * 9, "", "N"]
    sequences += generate_related_sequences(0, [50] * 9, "ACN")
    gap_extend = 1
    table_offset = 2 * gap_extend  # A table entry includes the extension costs of both symbols.
    for table_range in (127 - 2 * opening_cost, 128 - 2 * opening_cost):
        for mismatch_penalty in {min(opening_cost, table_range), table_range // 2, table_range}:
            scoring = {
                "match": table_range - mismatch_penalty - table_offset,
                "mismatch": -mismatch_penalty - table_offset,
                "gap_open": gap_extend + opening_cost,
                "gap_extend": gap_extend,
            }
            actual = compute_matrix_with_driver("nw", sequences, None, device, "many", measure="score", **scoring)
            np.testing.assert_array_equal(actual, reference_nw.compute_matrix(sequences, measure="score", **scoring))
