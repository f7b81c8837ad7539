"""The DTW pruner yields every required pair once, and computes it exactly as the dense kernel does."""

import numpy as np
import pytest

from tests.support.tiles import assert_pruned_equals_dense
from warpmill.formats.readers.in_memory import collect_series
from warpmill.methods.elastic.dtw import create_metric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.pruning.factory import DEFAULT_TUNINGS, create_series_pruner
from warpmill.methods.pruner import Limits, PairList

SMALL_BLOCKS = {"min_block_records": 20, "max_block_records": 150, "max_batch_pairs": 2000}


def generate_walks(record_count, min_length, max_length, channel_count=1, seed=0):
    rng = np.random.default_rng(seed)
    lengths = rng.integers(min_length, max_length + 1, record_count)
    return [rng.normal(size=(length, channel_count)).cumsum(axis=0) for length in lengths]


def generate_constants(levels, length=40):
    """Return a constant series for each of `levels`. The bound of two such series equals their distance."""
    return [np.full(length, level) for level in levels]


def generate_steps(record_count, length=40):
    """Return series of two integer levels, among which are exact ties and equal records."""
    rng = np.random.default_rng(1)
    is_after_step = np.arange(length) >= rng.integers(0, length, (record_count, 1))
    return list(np.where(is_after_step, *rng.integers(0, 4, (2, record_count, 1))).astype(float))


LEVELS = np.random.default_rng(2).random(90)
# Each case has records, options, and the largest fraction of the pairs that may be candidates.
CASES = {
    "narrow window": (generate_walks(200, 61, 61), {"window": 3}, 0.1),
    "window 0": (generate_walks(70, 32, 32), {"window": 0, "normalize": "length"}, 0.2),
    "wide window": (generate_walks(60, 300, 300), {"window": "30%", "znorm": True}, 0.7),
    "no window": (generate_walks(140, 70, 70), {"znorm": True}, 0.6),
    "similar lengths": (generate_walks(140, 50, 60), {"window": "10%", "normalize": "rms"}, 0.3),
    "lengths from 1": (generate_walks(140, 1, 150), {"window": 2, "normalize": "length"}, 0.9),
    "lengths from 1, no window": (generate_walks(70, 1, 70), {"normalize": "rms"}, 0.9),
    "one sample": (generate_walks(40, 1, 1), {}, 1),
    "channels": (generate_walks(70, 20, 23, channel_count=3), {"window": 2, "dtype": "float64"}, 0.4),
    "ties": (generate_steps(140), {"window": 3}, 0.3),
    "tight bound": (generate_constants(LEVELS), {"window": 3}, 0.1),
    "large offset": (generate_constants(1e6 + LEVELS * 20), {"window": 3, "dtype": "float32"}, 0.2),
    "distant origin": (generate_constants([*LEVELS * 1e-3, *LEVELS + 1e4]), {"window": 3, "dtype": "float32"}, 0.5),
    "denormal squares": (generate_constants([1e-11, *LEVELS * 1e-21]), {"window": 3, "dtype": "float32"}, 1),
    "large magnitude": (generate_constants(LEVELS * 1e17), {"window": 3, "dtype": "float32"}, 0.1),
}


def create_pruner(records, options, device, **tuning):
    """Return the metric of `records` and `options`, and its pruner on `device` with the overrides `tuning`."""
    metric = create_metric(DtwOptions(**options), [collect_series(records, "query")])
    return metric, create_series_pruner(metric, device, 1, DEFAULT_TUNINGS[device]._replace(**tuning))


def compute_dense_matrix(metric, records, device):
    kernel = metric.create_kernel(device, 1)
    return kernel.device.to_host(kernel.compute_matrix(kernel.load_batch(collect_series(records, "query"))))


def count_candidates(pruner, query, reference, limits, expected):
    """Return how often each pair is a candidate, and assert that the required ones have their `expected` values."""
    device = pruner.device
    device_limits = Limits(*map(device.xp.asarray, limits))
    counts = np.zeros(expected.shape, int)
    for candidates in pruner.find_candidates(query, reference, device_limits):
        pairs, cost, device_values = candidates
        assert cost > 0 or not len(pairs.query_indices)
        if device_values is None:
            device_values = pruner.compute_pairs(query, reference or query, pairs, device_limits)
        values = device.to_host(device_values)
        rows, columns = map(device.to_host, pairs)
        np.add.at(counts, (rows, columns), 1)
        pair_limits = np.maximum(limits.query[rows], limits.reference[columns])
        is_required = expected[rows, columns] <= pair_limits
        np.testing.assert_array_equal(values[is_required], expected[rows, columns][is_required], strict=True)
        assert (values[~is_required] > pair_limits[~is_required]).all()
    return counts


@pytest.mark.parametrize(("records", "options", "max_fraction"), CASES.values(), ids=CASES)
def test_candidates_include_each_pair_at_its_limit_once(device, records, options, max_fraction):
    metric, pruner = create_pruner(records, options, device, **SMALL_BLOCKS)
    matrix = compute_dense_matrix(metric, records, device)
    limits = np.sort(matrix, axis=1)[:, 2].astype(np.float64)
    batch = pruner.load_batch(collect_series(records, "query"))

    counts = count_candidates(pruner, batch, None, Limits(limits, limits), matrix)
    assert (counts >= np.triu(matrix <= np.maximum(limits[:, None], limits), 1)).all()
    assert (counts <= np.triu(np.ones_like(counts), 1)).all()
    assert 2 * counts.mean() <= max_fraction

    query = pruner.load_batch(collect_series(records[:33], "query"))
    counts = count_candidates(pruner, query, batch, Limits(limits[:33], np.full(len(records), -np.inf)), matrix[:33])
    assert (counts >= (matrix[:33] <= limits[:33, None])).all()
    assert counts.max() == 1


@pytest.mark.parametrize("case", ["wide window", "similar lengths", "lengths from 1", "lengths from 1, no window"])
def test_infinite_limits_give_the_dense_matrix(device, case):
    records, options, _ = CASES[case]
    metric, pruner = create_pruner(records, options, device)
    batch = pruner.load_batch(collect_series(records, "query"))
    limits = np.full(len(records), np.inf)
    counts = count_candidates(
        pruner, batch, batch, Limits(-limits, limits), compute_dense_matrix(metric, records, device)
    )
    assert (counts == 1).all()


@pytest.mark.parametrize("window", [3, None])
def test_pair_beyond_its_limit_is_abandoned(device, window):
    records = generate_constants([0, 1], length=200)
    _, pruner = create_pruner(records, {"window": window}, device)
    xp = pruner.device.xp
    batch = pruner.load_batch(collect_series(records, "query"))
    pairs = PairList(xp.zeros(1, np.int32), xp.ones(1, np.int32))
    assert pruner.compute_pairs(batch, batch, pairs, Limits(xp.ones(2), xp.ones(2))).tolist() == [np.inf]


@pytest.mark.parametrize(("record_count", "seed_count"), [(5, 8), (300, 1), (300, 40)])
def test_seeds_are_distinct_and_include_an_equal_record(device, record_count, seed_count):
    records = generate_walks(record_count, 20, 30)
    _, pruner = create_pruner(records, {"window": 3}, device, **SMALL_BLOCKS)
    batch = pruner.load_batch(collect_series(records, "query"))
    counts = np.zeros((record_count, record_count), int)
    for candidates in pruner.find_seeds(batch, batch, seed_count):
        np.add.at(counts, tuple(map(pruner.device.to_host, candidates.pairs)), 1)
    assert counts.max() == 1
    assert counts.diagonal().all()
    assert counts.sum(axis=1).min() >= min(seed_count, record_count)


@pytest.mark.parametrize("case", ["similar lengths", "ties"])
@pytest.mark.parametrize("reduction", [{"neighbors": 3}, {"threshold": 2}], ids=str)
def test_pruned_result_equals_dense_result(device, case, reduction):
    records, options, _ = CASES[case]
    assert_pruned_equals_dense("dtw", records, tile_size=64, device=device, **options, **reduction)
    assert_pruned_equals_dense("dtw", records[:30], records[30:], device=device, **options, **reduction)


@pytest.mark.parametrize(
    ("shape", "options"), [((30, 1), {"mode": "open"}), ((20_000, 1), {}), ((30, 25), {"dtype": "float64"})]
)
def test_open_modes_and_large_series_have_no_pruner(shape, options):
    metric = create_metric(DtwOptions(**options), [collect_series([np.ones(shape)], "query")])
    assert metric.estimate_pruner_load_cost(shape[0]) is None
