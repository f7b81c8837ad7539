"""`measure: mismatches` is the fewest substituted unambiguous sites among the alignments that `distance` uses."""

import numpy as np
import pytest

from tests.reference import nw as reference_nw
from tests.support.similar_sequences import generate_edge_case_family, generate_random_sequence, list_all_pairs
from warpmill import WarpmillError, nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.similar.aligner import BandAligner
from warpmill.methods.nw.similar.dense_pairs import DenseModel
from warpmill.methods.nw.similar.kernel import create_backend
from warpmill.methods.nw.similar.plan import create_plan
from warpmill.methods.pruner import PairList

SLOW_DENSE_MODEL = DenseModel(cell_rate=1, call_seconds=1e9)


def test_gaps_ambiguous_symbols_and_ragged_ends_are_not_counted(device):
    genome = generate_random_sequence(np.random.default_rng(0), 120)
    substitutes = genome.translate(str.maketrans("ACGT", "CGTA"))
    variant = "".join(substitutes[site] if site in (20, 70, 100) else genome[site] for site in range(120))
    variant = variant[7:40] + variant[41:55] + "NNNNRY" + variant[61:]
    actual = nw_matrix([genome, variant], measure="mismatches", device=device)
    np.testing.assert_array_equal(actual, np.array([[0, 3], [3, 0]], np.int32), strict=True)


def test_dense_kernel_and_bands_equal_reference(device):
    sequences = generate_edge_case_family(4, 130)
    options = {"measure": "mismatches", "both_strands": True}
    expected = reference_nw.compute_matrix(sequences, **options)
    np.testing.assert_array_equal(expected, expected.T)
    np.testing.assert_array_equal(nw_matrix(sequences, device=device, **options), expected)

    records = create_sequence_collection(sequences)
    metric = create_metric(NwOptions(**options), [records])
    kernel = metric.create_kernel(device, 1)
    batch = kernel.load_batch(records)
    backend = create_backend(kernel.device, 1)
    plan = create_plan(metric, kernel.device, backend, batch, batch)
    pairs = PairList(*kernel.device.xp.asarray(list_all_pairs(*expected.shape)))
    values, is_solved = BandAligner(metric, kernel.device, backend, plan, pairs).solve_pairs(SLOW_DENSE_MODEL)
    assert is_solved.all()
    np.testing.assert_array_equal(kernel.device.to_host(values), expected.ravel())


def test_min_identity_is_rejected():
    with pytest.raises(WarpmillError, match=r"min_identity requires .* \(got 'mismatches'\)"):
        nw_matrix(["ACGT"], measure="mismatches", min_identity=0.9)
