"""The pruning stage gives the dense result with any valid pruner, and falls back where a search does not pay."""

import numpy as np
import pytest

from tests.support.oracle_pruner import OracleMetric
from warpmill.core.collection import create_sequence_collection, create_series_collection
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.computation import TileComputation
from warpmill.pairwise.plan import create_tile_plan
from warpmill.storage.workspace import Workspace


def create_metric(kind, collections, pair_cost=1, **options):
    spec = METRIC_SPECS[kind]
    return OracleMetric(spec.create_metric(spec.options_model.parse_values(options), collections), pair_cost)


def compute_result(metric, collections, device="cpu", repeat_count=1, **run_options):
    options = RunOptions(ComputeOptions.parse_values({"device": device, "workers": 1}), **run_options)
    plan = create_tile_plan(metric, None, collections, options)
    with Workspace().acquire_lock() as workspace:
        computation = TileComputation(plan, workspace, options)
        computation.compute_tiles(list(plan.costs) * repeat_count)
        return computation.load_result()


def assert_results_equal(actual, expected):
    for actual_array, expected_array in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(actual_array, expected_array, strict=True)


def generate_records(kind, record_count, rng):
    """Return short records of few symbols, so that many records are equal and many values tie."""
    codes = [rng.choice(3, rng.integers(1, 5), p=[0.6, 0.3, 0.1]) for _ in range(record_count)]
    if kind == "dtw":
        return create_series_collection([record.astype(float) for record in codes])
    return create_sequence_collection(["".join("ACN"[code] for code in record) for record in codes])


def generate_noise(record_count):
    return [create_series_collection(np.random.default_rng(0).normal(size=(record_count, 4)))]


@pytest.mark.parametrize("record_counts", [(30,), (13, 21), (21, 2)])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("dtw", {"neighbors": 3}),
        ("dtw", {"threshold": 1}),
        ("nw", {"measure": "edits", "neighbors": 1}),
        ("nw", {"measure": "edits", "neighbors": 11}),
        ("nw", {"measure": "edits", "threshold": 1}),
        ("nw", {"measure": "score", "neighbors": 2}),
        ("nw", {"measure": "identity", "neighbors": 4}),
        ("nw", {"measure": "identity", "threshold": 0.5}),
    ],
)
def test_pruned_result_equals_dense_result(device, kind, options, record_counts):
    rng = np.random.default_rng(1)
    collections = [generate_records(kind, record_count, rng) for record_count in record_counts]
    metric = create_metric(kind, collections, **options, **({"alphabet": "dna"} if kind == "nw" else {}))
    expected = compute_result(metric, collections, device, pruning="never")
    assert metric.candidate_count == 0
    for tile_size in (8, 32):
        assert_results_equal(
            compute_result(metric, collections, device, pruning="always", tile_size=tile_size), expected
        )
    assert metric.candidate_count > 0


def test_repeated_tile_does_not_lower_the_limits():
    collections = generate_noise(24)
    metric = create_metric("dtw", collections, neighbors=4)
    expected = compute_result(metric, collections, pruning="never")
    assert_results_equal(compute_result(metric, collections, repeat_count=2, pruning="always", tile_size=8), expected)


def test_neighbors_of_previous_tiles_prune_later_tiles():
    collections = generate_noise(256)
    metric = create_metric("dtw", collections, neighbors=1)
    compute_result(metric, collections, pruning="always", tile_size=32)
    # Independent tiles would require at least one candidate for each record in each of the 8 tiles of its row.
    independent_metric = create_metric("dtw", collections, neighbors=1)
    for start in range(0, 256, 32):
        compute_result(independent_metric, [collections[0], collections[0].slice_records(start, start + 32)])
    assert metric.candidate_count < independent_metric.candidate_count / 2


@pytest.mark.parametrize("options", [{"threshold": 100}, {"neighbors": 2, "pair_cost": 100}])
def test_search_without_yield_stops_after_few_probes(options):
    collections = generate_noise(512)
    metric = create_metric("dtw", collections, **options)
    expected = compute_result(metric, collections, pruning="never")
    assert_results_equal(compute_result(metric, collections, tile_size=64), expected)
    assert 0 < metric.candidate_count < 0.01 * 512 * 511 / 2


def test_equal_records_are_searched_once():
    collections = [create_sequence_collection(["ACGT", "ACGA", "TTTT"] * 600)]
    metric = create_metric("nw", collections, measure="edits", threshold=1)
    actual = compute_result(metric, collections)
    assert metric.candidate_count == 1
    assert len(actual.value) == 1200 * 1199 // 2 + 600 * 599 // 2
    assert_results_equal(actual, compute_result(metric, collections, pruning="never"))
