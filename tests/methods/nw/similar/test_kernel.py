"""`SimilarityKernel` returns the dense kernel's values, and calls that kernel only where it is faster."""

import numpy as np
import pytest

from tests.support.similar_sequences import (
    DNA,
    PROTEIN,
    generate_edge_case_family,
    generate_random_sequence,
    list_all_pairs,
    mutate_sequence,
)
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.base import Kernel
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.similar.aligner import BandAligner
from warpmill.methods.nw.similar.backend import BandList
from warpmill.methods.nw.similar.dense_pairs import DenseModel, DensePairKernel
from warpmill.methods.nw.similar.kernel import create_backend, create_similarity_kernel
from warpmill.methods.nw.similar.plan import Bands, create_plan
from warpmill.methods.nw.similar.scheme import BOUND_SCALE
from warpmill.methods.pruner import PairList


class RecordingKernel(Kernel):
    """Records the shape of each matrix that `dense_kernel` computes."""

    def __init__(self, dense_kernel):
        self.device = dense_kernel.device
        self.dense_kernel = dense_kernel
        self.shapes = []

    def load_batch(self, records):
        return self.dense_kernel.load_batch(records)

    def compute_matrix(self, query, reference=None):
        matrix = self.dense_kernel.compute_matrix(query, reference)
        self.shapes.append(matrix.shape)
        return matrix


class KernelHarness:
    """The similarity kernel and the dense kernel of `options` on `device`, with `sequences` as their batch."""

    def __init__(self, sequences, device, thread_count=1, **options):
        records = create_sequence_collection(sequences)
        metric = self.metric = create_metric(NwOptions(**options), [records])
        self.recorder = RecordingKernel(metric.create_dense_kernel(device, thread_count))
        self.kernel = create_similarity_kernel(metric, self.recorder, thread_count)
        self.device = self.kernel.device
        self.batch = self.kernel.load_batch(records)

    def create_pairs(self, rows, columns):
        return PairList(*self.device.xp.asarray(np.array([rows, columns], np.int32)))

    def assert_values_equal_dense(self, actual, rows, columns):
        expected = self.device.to_host(self.recorder.dense_kernel.compute_matrix(self.batch))[rows, columns]
        np.testing.assert_array_equal(self.device.to_host(actual).ravel(), expected, strict=True)

    def assert_pairs_equal_dense(self, rows, columns):
        actual = self.kernel.compute_pairs(self.batch, self.batch, self.create_pairs(rows, columns))
        self.assert_values_equal_dense(actual, rows, columns)


@pytest.mark.parametrize(
    ("length", "options"),
    [
        (1100, {}),
        (900, {"both_strands": True, "match": 1, "mismatch": -3, "min_overlap": 0}),
        (250, {"mode": "global", "gap_open": 5, "gap_extend": 1}),
        (400, {"measure": "edits"}),
        (300, {"measure": "score", "mode": "local", "alphabet": "protein"}),
    ],
    ids=str,
)
def test_band_values_equal_dense_values(device, length, options):
    alphabet = (PROTEIN, "X") if options.get("alphabet") == "protein" else (DNA, "N")
    sequences = generate_edge_case_family(0, length, *alphabet)
    harness = KernelHarness(sequences, device, **options)
    rows, columns = np.random.default_rng(0).permutation(list_all_pairs(len(sequences), len(sequences)), axis=1)
    backend = create_backend(harness.device, thread_count=2)
    plan = create_plan(harness.metric, harness.device, backend, harness.batch, harness.batch)
    aligner = BandAligner(harness.metric, harness.device, backend, plan, harness.create_pairs(rows, columns))
    actual, is_solved = aligner.solve_pairs(DenseModel(cell_rate=1, call_seconds=1))
    assert is_solved.all()
    harness.assert_values_equal_dense(actual, rows, columns)


@pytest.mark.parametrize("options", [{"mode": "overlap"}, {"mode": "global", "gap_open": 5, "gap_extend": 1}], ids=str)
def test_bounding_sweep_keeps_and_flags_optimal_path_outside_inner_band(device, options):
    sequences = generate_edge_case_family(4, 700)
    harness = KernelHarness(sequences, device, measure="score", both_strands=False, **options)
    backend = create_backend(harness.device, thread_count=1)
    plan = create_plan(harness.metric, harness.device, backend, harness.batch, harness.batch)
    xp = harness.device.xp
    rows, columns = xp.asarray(list_all_pairs(len(sequences), len(sequences)), np.int64)
    radii = xp.full(len(rows), harness.batch.max_length // backend.tile_size + 1)
    bands = plan.bounding_sweep.align_bands(Bands(-radii, radii))
    min_values = harness.recorder.compute_matrix(harness.batch).ravel().astype(np.int64) * BOUND_SCALE
    band_list = BandList(rows, columns, *bands, bands.highs + 1, bands.highs + 1, min_values)
    bounds = backend.sweep_bands(plan.bounding_sweep.scheme, plan.query.sketches, plan.reference.sketches, band_list)
    assert (bounds == min_values + 1).all()


def test_list_of_similar_and_unrelated_pairs_mixes_bands_and_dense_kernel():
    rng = np.random.default_rng(0)
    ancestors = [generate_random_sequence(rng, 7000) for _ in range(2)]
    sequences = [*ancestors, mutate_sequence(rng, ancestors[0], 20)]
    harness = KernelHarness(sequences, "cpu", thread_count=16, match=1, mismatch=-3)
    harness.assert_pairs_equal_dense([0, 0, 2, 1], [2, 1, 0, 1])
    assert harness.recorder.shapes == [(1, 1)]


def test_empty_pair_list_has_no_values(device):
    KernelHarness(["ACGT"], device).assert_pairs_equal_dense(np.empty(0, int), np.empty(0, int))


def test_keys_beyond_64_bits_use_dense_kernel():
    sequences = [generate_random_sequence(np.random.default_rng(0), 12_000), "ACGTTGCA"]
    harness = KernelHarness(sequences, "cpu", match=10**6, mismatch=-(10**6))
    harness.assert_pairs_equal_dense([1, 1], [0, 1])
    assert harness.recorder.shapes == [(1, 2)]


@pytest.mark.parametrize("is_symmetric", [True, False])
def test_matrix_of_similar_genomes_equals_dense_matrix_without_dense_calls(device, is_symmetric):
    rng = np.random.default_rng(1)
    # At 9,000 symbols, the scores exceed the int16 cells of the CPU. A GPU requires more pairs to gain from bands.
    ancestor = generate_random_sequence(rng, 9000 if device == "cpu" else 20_000)
    sequences = []
    for start in rng.integers(8000, size=3 if device == "cpu" else 70):
        genome = ancestor[:start] + "N" * 100 + ancestor[start + 100 :]
        sequences.append(mutate_sequence(rng, genome[start % 50 :], 10))
    if device == "cpu":
        sequences.append(ancestor[1000:] + ancestor[:1000])
    harness = KernelHarness(sequences, device)
    actual = harness.kernel.compute_matrix(harness.batch, None if is_symmetric else harness.batch)
    harness.assert_values_equal_dense(actual, *list_all_pairs(len(sequences), len(sequences)))
    assert harness.recorder.shapes == []


@pytest.mark.parametrize("length", [100, 2500])
def test_matrix_of_unrelated_sequences_uses_one_dense_call(device, length):
    rng = np.random.default_rng(2)
    harness = KernelHarness([generate_random_sequence(rng, length) for _ in range(14)], device)
    harness.kernel.compute_matrix(harness.batch)
    assert harness.recorder.shapes == [(14, 14)]


@pytest.mark.parametrize(("call_seconds", "expected_shapes"), [(0, [(1, 2), (1, 1), (1, 1)]), (1, [(3, 4)])])
def test_dense_pairs_use_rows_or_one_matrix_by_cost(device, call_seconds, expected_shapes):
    harness = KernelHarness(generate_edge_case_family(3, 200), device)
    rows, columns = [4, 0, 2, 0], [1, 3, 5, 6]
    dense_pairs = DensePairKernel(harness.recorder, DenseModel(1e9, call_seconds), len(DNA))
    actual = dense_pairs.compute_pairs(harness.batch, harness.batch, harness.create_pairs(rows, columns))
    harness.assert_values_equal_dense(actual, rows, columns)
    assert harness.recorder.shapes == expected_shapes
