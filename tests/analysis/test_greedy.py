"""Greedy clusters equal the reference for any step sizes and any source of pairs."""

import numpy as np
import pytest

from tests.reference.greedy import find_representatives
from tests.support.amplicons import generate_reads
from warpmill import nw_matrix
from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.greedy import GreedyInput, GreedyTuning, assign_representatives
from warpmill.analysis.stored_pairs import StoredPairFinder
from warpmill.core.collection import create_sequence_collection
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.pairwise.close_pairs import open_pair_finder
from warpmill.pairwise.duplicates import keep_all_records, merge_equal_sequences
from warpmill.storage.workspace import Workspace

READS = generate_reads(150)
RECORDS = create_sequence_collection(READS)
SMALL_STEPS = GreedyTuning(batch_size=40, min_round_size=3, max_round_size=10, first_block_size=4)
ABUNDANCES = [None, np.random.default_rng(0).integers(1, 4, len(READS))]


@pytest.mark.parametrize("abundances", ABUNDANCES, ids=["reads", "dereplicated"])
@pytest.mark.parametrize("pruning", ["always", "never"])
def test_computed_pairs_give_the_reference_clusters(device, pruning, abundances):
    metric = create_metric(NwOptions(threshold=0.08), [RECORDS])
    run_options = RunOptions(ComputeOptions(device=device), tile_size=24, pruning=pruning)
    records = GreedyInput(RECORDS.lengths, merge_equal_sequences(RECORDS, np)[1], abundances)
    with (
        Workspace().acquire_lock() as workspace,
        open_pair_finder(metric, RECORDS, workspace, run_options, []) as finder,
    ):
        actual = assign_representatives(records, finder, 0.08, SMALL_STEPS)
    assert actual.tolist() == find_representatives(READS, nw_matrix(READS), 0.08, abundances)


@pytest.mark.parametrize("max_cached_pair_count", [0, 10**6])
@pytest.mark.parametrize("tuning", [SMALL_STEPS, GreedyTuning()])
def test_stored_pairs_give_the_reference_clusters(tuning, max_cached_pair_count):
    distances = nw_matrix(READS)
    finder = StoredPairFinder(DistanceMatrix(distances, "clustering"), 0.08, max_cached_pair_count)
    records = GreedyInput(RECORDS.lengths, keep_all_records(RECORDS, np)[1], None)
    actual = assign_representatives(records, finder, 0.08, tuning)
    assert actual.tolist() == find_representatives(READS, distances, 0.08)
