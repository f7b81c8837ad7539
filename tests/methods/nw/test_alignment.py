"""An alignment must be optimal, and replaying its CIGAR must reproduce its score."""

import math
import re
import tracemalloc
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np
import pytest

from tests.reference import nw as reference_nw
from tests.support.sequences import generate_related_sequences
from tests.support.similar_sequences import generate_similar_sequences
from warpmill import WarpmillError, nw_alignment, nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.alignment import DEFAULT_ALIGNMENT_TUNING, AlignmentTuning, align_pair, trace_similar_pair
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions

AFFINE_SCORING = {"match": 2, "mismatch": -3, "gap_open": 6, "gap_extend": 1}
LINEAR_SCORING = {"match": 2, "mismatch": -1, "gap_open": 2, "gap_extend": 2}
MIN_BLOCK_SIZES = [DEFAULT_ALIGNMENT_TUNING.min_block_size, 32]
FULL_TABLE = AlignmentTuning(min_wavefront_cells=math.inf, min_band_cells=math.inf)
WAVEFRONTS = FULL_TABLE._replace(min_wavefront_cells=1, wavefront_cell_rate=1e-9, min_checkpoint_interval=5)
BANDS = FULL_TABLE._replace(min_band_cells=1, table_cell_cost=100, initial_band_radius=2, min_checkpoint_interval=37)


class CigarTotals(NamedTuple):
    score: int
    match_count: int
    column_count: int


def align_pair_in_blocks(a, b, min_block_size, **options):
    pair = create_sequence_collection([a, b])
    return align_pair(pair, NwOptions.parse_values(options), FULL_TABLE._replace(min_block_size=min_block_size))


def generate_variant_pair(length, difference_count):
    """Return a random sequence of `length`, and a copy with `difference_count` substitutions and indels."""
    rng = np.random.default_rng(length)
    sequence = np.frombuffer(b"ACGT", np.uint8)[rng.integers(4, size=length)].tobytes().decode()
    sites = np.sort(rng.choice(length, difference_count, replace=False)).tolist()
    segments = [sequence[start + 1 : stop] for start, stop in pairwise([-1, *sites, length])]
    return sequence, "".join(segment + rng.choice(["", "A", "GT"]) for segment in segments)


def count_shortcuts_equal_to_full_table(sequences, options, tuning):
    """Assert that `tuning` changes no alignment of consecutive `sequences`, and return how many took a shortcut."""
    parsed_options = NwOptions.parse_values(options)
    shortcut_count = 0
    for sequence_pair in pairwise(sequences):
        pair = create_sequence_collection(sequence_pair)
        assert align_pair(pair, parsed_options, tuning) == align_pair(pair, parsed_options, FULL_TABLE)
        metric = create_metric(parsed_options, [pair])
        shortcut_count += trace_similar_pair(metric, metric.encode_strands(pair), tuning) is not None
    return shortcut_count


def replay_cigar(alignment, a, b, mode, match, mismatch, gap_open, gap_extend):
    """Return the totals of the CIGAR of `alignment`, and assert that it spans the reported ranges."""
    if alignment.strand == "-":
        b = reference_nw.reverse_complement(b)
    i = alignment.a_start
    j = alignment.b_start
    score = match_count = column_count = 0
    runs = [(int(length), operation) for length, operation in re.findall(r"(\d+)([MID])", alignment.cigar)]
    for run_index, (length, operation) in enumerate(runs):
        is_end_run = run_index in (0, len(runs) - 1)
        if operation == "M":
            symbol_pairs = zip(a[i : i + length], b[j : j + length], strict=True)
            run_match_count = sum(a_symbol == b_symbol != "N" for a_symbol, b_symbol in symbol_pairs)
            score += run_match_count * match + (length - run_match_count) * mismatch
            match_count += run_match_count
            column_count += length
        elif not (mode == "overlap" and is_end_run):
            score -= gap_open + (length - 1) * gap_extend
            column_count += length
        if operation != "D":
            i += length
        if operation != "I":
            j += length
    assert (i, j) == (alignment.a_end, alignment.b_end)
    if mode != "local":
        assert (alignment.a_start, i, alignment.b_start, j) == (0, len(a), 0, len(b))
    return CigarTotals(score, match_count, column_count)


@pytest.mark.parametrize("min_block_size", MIN_BLOCK_SIZES)
@pytest.mark.parametrize("scoring", [AFFINE_SCORING, LINEAR_SCORING], ids=["affine", "linear"])
@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
def test_alignment_is_optimal_and_consistent_with_cigar(mode, scoring, min_block_size):
    sequences = generate_related_sequences(0, [0, 1, 7, 64, 65, 300, 700], "ACGT" * 8 + "N")
    longest_sequence = sequences[-1]
    sequences.append(longest_sequence[:200] + longest_sequence[450:])
    sequences.append(reference_nw.reverse_complement(longest_sequence[100:400]))
    sequences.append("AC" * 90)
    options = {"measure": "score", "mode": mode, "both_strands": True, **scoring}
    for a, b in product(sequences, repeat=2):
        alignment = align_pair_in_blocks(a, b, min_block_size, alphabet="dna", **options)
        assert alignment.score == reference_nw.compute_measure(a, b, **options)
        assert alignment.score == replay_cigar(alignment, a, b, mode, **scoring).score


@pytest.mark.parametrize("min_block_size", MIN_BLOCK_SIZES)
def test_alignment_identity_equals_matrix_identity(min_block_size):
    query, *references = generate_related_sequences(1, [400, 90, 250, 390, 500], "ACGT")
    for reference in references:
        alignment = align_pair_in_blocks(query, reference, min_block_size, measure="identity")
        totals = replay_cigar(alignment, query, reference, "overlap", **LINEAR_SCORING)
        expected = nw_matrix([query], [reference], measure="identity", min_overlap=0)
        assert totals.match_count / totals.column_count == expected


def test_local_protein_alignment_has_expected_fields():
    alignment = nw_alignment("HEAGAWGHEE", "PAWHEAE", matrix="BLOSUM50", gap_open=8, gap_extend=8, mode="local")
    assert alignment == (28, "2M1I2M", 4, 9, 1, 5, "+")
    assert alignment._fields == ("score", "cigar", "a_start", "a_end", "b_start", "b_end", "strand")


def test_edit_alignment_score_is_negated_edit_distance():
    alignment = nw_alignment("kitten", "sitting", measure="edits")
    assert (alignment.score, alignment.cigar) == (-3, "6M1D")


@pytest.mark.parametrize("both_strands", [False, True])
@pytest.mark.parametrize(
    "scoring",
    [
        {"measure": "edits"},
        LINEAR_SCORING,
        AFFINE_SCORING,
        {"match": 1, "mismatch": -9, "gap_open": 2, "gap_extend": 0},
    ],
    ids=["edits", "linear", "affine", "cheap-gaps"],
)
def test_wavefront_alignment_equals_full_table(scoring, both_strands):
    options = {"measure": "score", "alphabet": "dna", "both_strands": both_strands, **scoring}
    for seed in range(4):
        sequences = [*generate_similar_sequences(seed, 4, 200), "A", "ACGT", "ACGT"]
        if both_strands:
            sequences[1] = reference_nw.reverse_complement(sequences[1])
        assert count_shortcuts_equal_to_full_table(sequences, options, WAVEFRONTS) == len(sequences) - 1


@pytest.mark.parametrize(
    "options",
    [
        {"measure": "edits"},
        {"measure": "distance", "both_strands": True},
        {"measure": "identity", "mode": "global"},
        {"measure": "distance", "mode": "local", **AFFINE_SCORING},
        {"measure": "score", "mode": "overlap", **AFFINE_SCORING},
        {"measure": "score", "mode": "global", **AFFINE_SCORING},
        {"measure": "score", "mode": "local", "matrix": "EDNAFULL"},
        {"measure": "distance", "alphabet": "protein"},
    ],
    ids=lambda options: "-".join(map(str, options.values())),
)
def test_banded_alignment_equals_full_table(options):
    for seed in range(4):
        sequences = [*generate_similar_sequences(seed, 4, 200), "A", "CCC", "N"]
        if options.get("both_strands"):
            sequences[1] = reference_nw.reverse_complement(sequences[1])
        shortcut_count = count_shortcuts_equal_to_full_table(sequences, {"alphabet": "dna", **options}, BANDS)
        assert shortcut_count == len(sequences) - 1


def test_local_tie_that_depends_on_blocks_uses_full_table():
    options = {"measure": "score", "mode": "local", "matrix": "EDNAFULL"}
    assert count_shortcuts_equal_to_full_table(["AAAACCCC", "CCCCAAAA"], options, BANDS) == 0


def test_empty_sequence_uses_full_table():
    assert count_shortcuts_equal_to_full_table(["", "ACGT", ""], {"measure": "edits"}, WAVEFRONTS) == 0


def test_alignment_of_100_000_bases_uses_bounded_memory():
    a, b = generate_related_sequences(2, [100_000, 101_000], "ACGT")
    tracemalloc.start()
    alignment = nw_alignment(a, b, **AFFINE_SCORING)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 300e6
    assert alignment.score == replay_cigar(alignment, a, b, "global", **AFFINE_SCORING).score
    assert alignment.score == nw_matrix([a], [b], measure="score", **AFFINE_SCORING)


@pytest.mark.parametrize(
    ("length", "measure", "mode"), [(2_100_000, "score", "global"), (1_000_000, "distance", "overlap")]
)
def test_similar_pair_may_exceed_size_limit(length, measure, mode):
    a, b = generate_variant_pair(length, difference_count=20)
    alignment = nw_alignment(a, b, measure=measure, **LINEAR_SCORING)
    assert alignment.score == replay_cigar(alignment, a, b, mode, **LINEAR_SCORING).score
    assert alignment.score >= 2 * length - 20 * 5


@pytest.mark.parametrize(("measure", "message"), [("score", "exceeds the limit"), ("identity", "use measure score")])
def test_oversized_dissimilar_alignment_is_rejected(measure, message):
    with pytest.raises(WarpmillError, match=f"2,000,001 and 6,000,000 symbols are too long to trace.*{message}"):
        nw_alignment("A" * 2_000_001, "C" * 6_000_000, measure=measure)
