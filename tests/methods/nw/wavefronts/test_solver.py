"""The wavefront solver must return the reference value of every pair that it solves."""

from concurrent.futures import CancelledError

import numpy as np
import pytest

from tests.reference import nw as reference_nw
from tests.support.similar_sequences import generate_similar_sequences
from warpmill.core.collection import create_sequence_collection
from warpmill.drivers.base import Device
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.wavefronts.factory import create_solver
from warpmill.methods.nw.wavefronts.penalties import derive_penalties
from warpmill.methods.nw.wavefronts.search import Budget
from warpmill.methods.nw.wavefronts.solver import WavefrontSolver
from warpmill.methods.pruner import PairList

UNLIMITED_BUDGET = Budget(table_cell_rate=1e-9, band_cell_rate=1e-9, free_fraction=1.0)
AFFINE_SCORE = {"measure": "score", "match": 2, "mismatch": -3, "gap_open": 6, "gap_extend": 2}
SUPPORTED_OPTIONS = {
    "edits": {"measure": "edits"},
    "affine": AFFINE_SCORE,
    "linear": {"measure": "score", "match": 1, "mismatch": -2, "gap_open": 3, "gap_extend": 3},
    "cheap-gaps": {"measure": "score", "match": 1, "mismatch": -9, "gap_open": 2, "gap_extend": 0},
    "negative-match": {"measure": "score", "match": -1, "mismatch": -2, "gap_open": 9, "gap_extend": 1},
    "both-strands": {**AFFINE_SCORE, "both_strands": True},
}


def load_sequences(sequences, options):
    records = create_sequence_collection(sequences)
    metric = create_metric(NwOptions.parse_values({"alphabet": "dna", "both_strands": False, **options}), [records])
    return metric, EncodedSequences(metric.encode_strands(records), metric.scoring.unambiguous_count)


def list_pairs(record_count):
    return PairList(*np.indices((record_count, record_count), np.int32).reshape(2, -1))


@pytest.mark.parametrize("options", SUPPORTED_OPTIONS.values(), ids=SUPPORTED_OPTIONS)
@pytest.mark.parametrize("seed", range(4))
def test_values_equal_reference(seed, options):
    sequences = [*generate_similar_sequences(seed, 5, 160), "", "A", "NRN"]
    sequences[1] = reference_nw.reverse_complement(sequences[1])
    metric, batch = load_sequences(sequences, options)
    pairs = list_pairs(len(sequences))
    solver = WavefrontSolver(metric, derive_penalties(metric), Device(), 1 + seed % 2, UNLIMITED_BUDGET)
    values, is_solved = solver.solve_pairs(batch, batch, pairs)
    expected = [
        reference_nw.compute_measure(a, b, **{"mode": "global", **options}) for a in sequences for b in sequences
    ]
    assert is_solved.all()
    assert values.dtype == metric.dtype
    assert values.tolist() == expected


@pytest.mark.parametrize("both_strands", [False, True])
@pytest.mark.parametrize("options", [{"measure": "edits"}, AFFINE_SCORE], ids=["edits", "affine"])
def test_default_budget_solves_only_similar_pairs(options, both_strands):
    ancestor, unrelated_sequence = map("".join, np.random.default_rng(0).choice(list("ACGT"), (2, 30_000)))
    variant = ancestor[20:9000] + "ACG" + ancestor[9000:20_000] + "N" * 100 + ancestor[20_100:]
    if both_strands:
        variant = reference_nw.reverse_complement(variant)
    sequences = [ancestor, variant, unrelated_sequence]
    metric, batch = load_sequences(sequences, {**options, "both_strands": both_strands})
    pairs = PairList(np.int32([0, 0]), np.int32([1, 2]))
    assert create_solver(metric, Device(), 1).solve_pairs(batch, batch, pairs).is_solved.tolist() == [True, False]


@pytest.mark.parametrize(
    "options",
    [
        {"measure": "distance", "mode": "global"},
        {"measure": "score", "mode": "overlap"},
        {"measure": "score", "matrix": "EDNAFULL"},
        {"measure": "score", "match": 0, "mismatch": -1, "gap_open": 3, "gap_extend": 0},
        {"measure": "score", "match": 1001, "mismatch": -1000},
    ],
)
def test_unsupported_metric_has_no_solver(options):
    metric, _ = load_sequences(["ACGT"], options)
    assert create_solver(metric, Device(), 1) is None


def test_empty_pair_list_has_empty_result():
    metric, batch = load_sequences(["ACGT"], AFFINE_SCORE)
    assert len(create_solver(metric, Device(), 2).solve_pairs(batch, batch, list_pairs(0)).values) == 0


def test_cancelled_device_raises():
    metric, batch = load_sequences(["ACGT"], AFFINE_SCORE)
    device = Device()
    device.cancelled = True
    with pytest.raises(CancelledError):
        create_solver(metric, device, 1).solve_pairs(batch, batch, list_pairs(1))
