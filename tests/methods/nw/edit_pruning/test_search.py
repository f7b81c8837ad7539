"""The search yields every required pair once, whichever filter finds it, and reports its cost."""

from itertools import product

import numpy as np
import pytest

from tests.support.edit_pruning import (
    AMINO_ACIDS,
    collect_sequences,
    compute_dense_distances,
    create_edit_metric,
    create_search_kernels,
    generate_variants,
)
from tests.support.tiles import assert_pruned_equals_dense
from warpmill.methods.nw.edit_pruning.base import BatchSizes, SearchTimes
from warpmill.methods.nw.edit_pruning.distances import DistanceKernel
from warpmill.methods.nw.edit_pruning.pruner import EditPruner
from warpmill.methods.nw.edit_pruning.segment_join import SegmentJoin
from warpmill.methods.nw.edit_pruning.signature_scan import SignatureScan
from warpmill.methods.pruner import Limits

UNIT_TIMES = SearchTimes(*[1.0] * len(SearchTimes._fields))._replace(fixed_overhead=0, dense_cell=0, matched_symbol=0)
# These estimates make the search prefer one method, or divide the records among all three.
ROUTE_TIMES = {
    "join": UNIT_TIMES._replace(dense_pair=1e9, signature_word=1e4),
    "scan": UNIT_TIMES._replace(dense_pair=1e9, probe_key=1e9),
    "dense": UNIT_TIMES._replace(dense_pair=1e-3),
    "mixed": UNIT_TIMES._replace(dense_pair=2, signature_word=0.05, probe_key=0.01, index_key=0),
}
SMALL_SIZES = BatchSizes(key_count=600, candidate_count=400, mask_size=1500, word_count=3000, dense_side=40)
MEDIUM_SIZES = BatchSizes(*[1 << 18] * 4, dense_side=1024)
# Each case has the lengths of the ancestors, their symbols, and the options.
CASES = {
    "barcodes": ([16] * 12, "ACGT", {}),
    "ragged": ([0, 1, 3, 12, 14, 20, 30, 31, 90], "ACGTN", {}),
    "low_complexity": ([24] * 6, "AAAAAAAT", {}),
    "both_strands": ([18, 20, 22, 70], "ACGT", {"both_strands": True}),
    "peptides": (range(8, 20), AMINO_ACIDS, {"alphabet": "protein"}),
}


def generate_case(case):
    """Return the query, the reference and the options of `case`."""
    lengths, symbols, options = CASES[case]
    both_strands = options.get("both_strands", False)
    query = generate_variants(1, 70, lengths, symbols, both_strands=both_strands)
    return query, generate_variants(2, 50, lengths, symbols, both_strands=both_strands), options


def create_pruner(metric, device_name, **overrides):
    metric_kernel = metric.create_kernel(device_name, 1)
    search_kernels = create_search_kernels(device_name, metric_kernel.device, **overrides)
    return EditPruner(metric, DistanceKernel(search_kernels, metric_kernel))


def count_yields(pruner, query, reference, host_limits, expected):
    """Return how often the search yields each pair, and its cost. Assert that the values equal `expected`."""
    limit_arrays = [pruner.device.xp.asarray(limits) for limits in host_limits]
    query_batch = pruner.load_batch(collect_sequences(query))
    reference_batch = reference and pruner.load_batch(collect_sequences(reference))
    yield_counts = np.zeros(expected.shape, int)
    total_cost = 0
    for pairs, cost, values in pruner.find_candidates(
        query_batch, reference_batch, Limits(limit_arrays[0], limit_arrays[-1])
    ):
        indices = tuple(map(pruner.device.to_host, pairs))
        np.testing.assert_array_equal(pruner.device.to_host(values), expected[indices], strict=True)
        np.add.at(yield_counts, indices, 1)
        total_cost += cost
    return yield_counts, total_cost


@pytest.mark.parametrize("route", ROUTE_TIMES)
@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_search_yields_each_required_pair_once(device, route, case, is_symmetric):
    query, reference, options = generate_case(case)
    sides = [query] if is_symmetric else [query, reference]
    rng = np.random.default_rng(3)
    ragged_limits = [rng.choice([-np.inf, 0, 1, 2, 2.5, 3, 5, 8, np.inf], len(side)) for side in sides]
    searches = [({"threshold": limit}, [np.full(len(side), float(limit)) for side in sides]) for limit in (0, 2, 4)]
    searches += [({"threshold": 1}, ragged_limits), ({"neighbors": 1}, ragged_limits)]
    expected = compute_dense_distances(create_edit_metric(query, **options), device, query, sides[-1])
    for reduction, limits in searches:
        metric = create_edit_metric(query, **options, **reduction)
        pruner = create_pruner(metric, device, times=ROUTE_TIMES[route], sizes=SMALL_SIZES)
        yield_counts, _ = count_yields(pruner, query, None if is_symmetric else reference, limits, expected)
        is_required = expected <= np.maximum(limits[0][:, None], limits[-1])
        if is_symmetric:
            assert not np.tril(yield_counts).any()
            is_required = np.triu(is_required, 1)
        assert yield_counts.max() == 1
        assert yield_counts[is_required].all()


@pytest.mark.parametrize("filter_class", [SegmentJoin, SignatureScan])
@pytest.mark.parametrize("radius", [0, 1, 2, 3])
def test_fixed_overheades_every_close_pair_of_all_short_binary_strings(device, filter_class, radius):
    sequences = ["".join(symbols) for length in (6, 7, 8) for symbols in product("AC", repeat=length)]
    metric = create_edit_metric(sequences)
    pruner = metric.create_pruner(device, 1)
    xp = pruner.device.xp
    batch = pruner.load_batch(collect_sequences(sequences))
    pair_filter = filter_class(create_search_kernels(device, pruner.device), batch, batch, radius, 2)
    is_missing = compute_dense_distances(metric, device, sequences, sequences) <= radius
    for pairs in pair_filter.find_pairs(xp.arange(len(batch), dtype=np.int32), xp.full(len(batch), np.inf), 0):
        is_missing[pruner.device.to_host(pairs.rows), pruner.device.to_host(pairs.columns)] = False
    assert not is_missing.any()


def test_join_rejects_rows_whose_candidates_exceed_the_batch_size(device):
    unrelated_sequences = generate_variants(4, 100, [40] * 100)
    sequences = unrelated_sequences + generate_variants(5, 500, [40], "A" * 100 + "T", max_edit_count=1)
    pruner = create_edit_metric(sequences).create_pruner(device, 1)
    xp = pruner.device.xp
    batch = pruner.load_batch(collect_sequences(sequences))
    join = SegmentJoin(create_search_kernels(device, pruner.device, sizes=SMALL_SIZES), batch, batch, 2, 2)
    parts = list(join.find_pairs(xp.arange(len(batch), dtype=np.int32), xp.full(len(batch), np.inf), 0))
    assert max(len(part.rows) for part in parts) < 2 * SMALL_SIZES.candidate_count
    completed_rows = xp.concatenate([part.completed_rows for part in parts])
    assert int(completed_rows.max()) < len(unrelated_sequences)
    assert len(completed_rows) > 0.9 * len(unrelated_sequences)  # Other rows can share a bucket with the repeats.


@pytest.mark.parametrize(
    ("length", "record_count", "threshold", "min_cost", "max_cost"),
    [(30, 2000, 2, 0, 0.1), (600, 200, 20, 0, 0.1), (30, 3000, 10, 1, 1.1), (600, 40, 600, 1, 1.1)],
)
def test_cost_is_low_only_for_a_selective_threshold(device, length, record_count, threshold, min_cost, max_cost):
    sequences = generate_variants(6, record_count, [length] * record_count)
    metric = create_edit_metric(sequences, threshold=threshold)
    expected = compute_dense_distances(metric, device, sequences, sequences)
    limits = [np.full(record_count, float(threshold))]
    _, cost = count_yields(create_pruner(metric, device, sizes=MEDIUM_SIZES), sequences, None, limits, expected)
    assert min_cost <= cost / (record_count**2 / 2) <= max_cost


@pytest.mark.parametrize("reduction", [{"threshold": 2}, {"neighbors": 1}, {"neighbors": 4}], ids=str)
@pytest.mark.parametrize(("lengths", "options"), [([30] * 150, {}), (range(280, 320), {"both_strands": True})])
@pytest.mark.parametrize("is_symmetric", [False, True])
def test_pruned_result_equals_dense_result(device, reduction, lengths, options, is_symmetric):
    query = generate_variants(7, 8 * len(lengths), lengths, **options)
    reference = None if is_symmetric else generate_variants(8, 5 * len(lengths), lengths, **options)
    tile_size = 1024 if len(query) > 1024 else 256
    assert_pruned_equals_dense(
        "nw", query, reference, tile_size=tile_size, measure="edits", device=device, **reduction, **options
    )
