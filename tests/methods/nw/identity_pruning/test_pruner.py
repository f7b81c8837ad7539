"""The pruner of identities yields every required pair once, and few others."""

import numpy as np
import pytest

from tests.support.tiles import assert_pruned_equals_dense
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.nw.identity_pruning.pruner import IdentityPruner, PrunerTuning
from warpmill.methods.nw.metric import create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.pruner import Limits

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
SMALL_BLOCKS = PrunerTuning(block_pair_count=1, skips_edit_bounds=False)
SCHEMES = {
    "overlap": (DNA, {}),
    "short_overlap": (DNA, {"min_overlap": 0.05, "measure": "identity"}),
    "full_overlap": (DNA, {"min_overlap": 1}),
    "both_strands": (DNA, {"both_strands": True}),
    "local": (DNA, {"mode": "local", "min_overlap": 0.7}),
    "global_protein": (PROTEIN, {"alphabet": "protein"}),
}


def generate_random_sequence(rng, length, symbols=DNA):
    return "".join(rng.choice(list(symbols), length))


def mutate_sequence(rng, sequence, symbols, edit_count, max_edit_length=1):
    """Return `sequence` after `edit_count` substitutions, insertions and deletions of `symbols`."""
    for _ in range(edit_count):
        start = rng.integers(len(sequence) + 1)
        deleted_length, inserted_length = rng.integers(1, max_edit_length + 1) * rng.permutation([0, 1, 1])[:2]
        insertion = generate_random_sequence(rng, inserted_length, symbols)
        sequence = sequence[:start] + insertion + sequence[start + deleted_length :]
    return sequence


def generate_edge_cases(seed, symbols, length=300):
    """Return relatives of one ancestor of `length` with every kind of difference, and degenerate records."""
    rng = np.random.default_rng(seed)
    ambiguous_symbol = "N" if symbols == DNA else "X"
    ancestor = generate_random_sequence(rng, length, symbols)
    sequences = ["", symbols[0], ambiguous_symbol * 9, ancestor, ancestor, symbols[0] * length, symbols[:3] * 50]
    for _ in range(8):
        relative = mutate_sequence(rng, ancestor, symbols, rng.integers(length // 8 + 1))
        start, stop = np.sort(rng.integers(length, size=2))
        flank = generate_random_sequence(rng, rng.integers(length), symbols)
        sequences += [
            relative,
            relative[start:stop],
            relative[start:] + flank,
            flank + relative[:stop],
            relative[start:] + relative[:start],
            mutate_sequence(rng, relative, symbols, 1, max_edit_length=length // 2),
            mutate_sequence(rng, relative, ambiguous_symbol, 8),
            mutate_sequence(rng, ancestor, ambiguous_symbol, 2, max_edit_length=length // 4),
            relative.translate(str.maketrans(DNA, DNA[::-1]))[::-1],
        ]
    return sequences


def generate_families(seed, family_count, family_size, symbols=DNA, length=400):
    """Return families of close relatives. Members of different families differ at about a fifth of their sites."""
    rng = np.random.default_rng(seed)
    ancestor = generate_random_sequence(rng, length, symbols)
    founders = [mutate_sequence(rng, ancestor, symbols, length // 8) for _ in range(family_count)]
    return [mutate_sequence(rng, founder, symbols, 2) for founder in founders for _ in range(family_size)]


def create_nw_metric(sequences, **options):
    return create_metric(NwOptions.parse_values(options), [create_sequence_collection(sequences)])


def compute_signed_values(metric, device, query, reference):
    """Return the dense kernel's matrix of `query` and `reference`, negated if higher is closer."""
    kernel = metric.create_dense_kernel(device, 1)
    batches = [kernel.load_batch(create_sequence_collection(sequences)) for sequences in (query, reference)]
    values = kernel.device.to_host(kernel.compute_matrix(*batches))
    return -values if metric.higher_is_closer else values


def count_candidates(pruner, query, reference, query_limits, reference_limits):
    """Return how often `pruner` yields each pair of `query` and `reference`, which may be None, and the total cost."""
    query_batch = pruner.load_batch(create_sequence_collection(query))
    reference_batch = reference and pruner.load_batch(create_sequence_collection(reference))
    limits = Limits(*map(pruner.device.xp.asarray, (query_limits, reference_limits)))
    counts = np.zeros((len(query_limits), len(reference_limits)), int)
    total_cost = 0
    for candidates in pruner.find_candidates(query_batch, reference_batch, limits):
        np.add.at(counts, tuple(map(pruner.device.to_host, candidates.pairs)), 1)
        total_cost += candidates.cost
    return counts, total_cost


def assert_required_pairs_are_candidates(device, sequences, options):
    """Assert that the pruner yields the pairs of `sequences` whose value is exactly at a limit, or within it."""
    metric = create_nw_metric(sequences, **options)
    pruner = IdentityPruner(metric, device, 2, pruner_tuning=SMALL_BLOCKS)
    values = compute_signed_values(metric, device, sequences, sequences)
    no_limits = np.full(len(sequences), -np.inf)
    for limits in np.sort(values, axis=0)[:: len(sequences) // 6]:
        counts, _ = count_candidates(pruner, sequences, sequences, no_limits, limits)
        assert counts.max() == 1
        assert counts[values <= limits].all()
        counts, _ = count_candidates(pruner, sequences, None, limits, limits)
        assert counts.max() <= 1
        assert not np.tril(counts).any()
        assert counts[np.triu(values <= np.maximum.outer(limits, limits), 1)].all()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_required_pairs_are_candidates(device, scheme):
    symbols, options = SCHEMES[scheme]
    assert_required_pairs_are_candidates(device, generate_edge_cases(1, symbols), options)


@pytest.mark.parametrize("scheme", ["overlap", "both_strands", "global_protein"])
def test_edit_bound_excludes_pairs_slightly_beyond_the_limit(device, scheme):
    symbols, options = SCHEMES[scheme]
    sequences = generate_families(2, 10, 4, symbols)
    metric = create_nw_metric(sequences, **options)
    values = compute_signed_values(metric, device, sequences, sequences)
    limit = 0.8 * np.median(values)
    limits = np.full(len(sequences), limit)
    counts, _ = count_candidates(IdentityPruner(metric, device, 1), sequences, sequences, limits, limits)
    assert values[counts > 0].max() < 1.2 * limit


@pytest.mark.parametrize("mode", ["overlap", "local"])
def test_qgram_bound_excludes_other_families_at_a_low_cost(device, mode):
    sequences = generate_families(3, 35, 2)
    limits = np.full(len(sequences), 0.015)
    pruner = IdentityPruner(create_nw_metric(sequences, mode=mode), device, 1)
    counts, cost = count_candidates(pruner, sequences, sequences, limits, limits)
    assert counts.sum() == 2 * len(sequences)
    assert cost < 0.2 * counts.size


def test_long_records_exclude_other_families(device):
    rng = np.random.default_rng(7)
    founders = [generate_random_sequence(rng, 9000) for _ in range(2)]
    sequences = [mutate_sequence(rng, founder, DNA, 20) for founder in founders for _ in range(2)]
    limits = np.full(len(sequences), 0.01)
    pruner = IdentityPruner(create_nw_metric(sequences), device, 1)
    counts, _ = count_candidates(pruner, sequences, None, limits, limits)
    assert np.argwhere(counts).tolist() == [[0, 1], [2, 3]]


def test_cost_exceeds_the_dense_cost_if_every_pair_is_required(device):
    sequences = generate_families(4, 3, 3)
    limits = np.full(len(sequences), np.inf)
    pruner = IdentityPruner(create_nw_metric(sequences), device, 1)
    counts, cost = count_candidates(pruner, sequences, sequences, limits, limits)
    assert counts.all()
    assert cost >= counts.size


def test_seeds_are_the_members_of_the_same_family(device):
    sequences = generate_families(5, 20, 4)
    pruner = IdentityPruner(create_nw_metric(sequences), device, 1, pruner_tuning=SMALL_BLOCKS)
    batch = pruner.load_batch(create_sequence_collection(sequences))
    seeds = [np.stack(list(map(pruner.device.to_host, item.pairs))) for item in pruner.find_seeds(batch, batch, 3)]
    rows, columns = np.hstack(seeds)
    assert len(set(zip(rows, columns, strict=True))) == 4 * len(sequences)
    np.testing.assert_array_equal(rows // 4, columns // 4)


@pytest.mark.parametrize(("mode", "has_pruner"), [("global", True), ("overlap", False), ("local", False)])
def test_only_global_mode_has_a_pruner_without_min_overlap(mode, has_pruner):
    metric = create_nw_metric(["ACGT"], mode=mode, min_overlap=0)
    assert (metric.estimate_pruner_load_cost(4) is not None) == has_pruner


@pytest.mark.parametrize(
    "options",
    [{"neighbors": 3}, {"neighbors": 10, "measure": "identity", "both_strands": True}, {"min_identity": 0.9}],
    ids=["neighbors", "identity_neighbors", "threshold"],
)
def test_pruned_result_equals_dense_result(device, options):
    sequences = generate_edge_cases(6, DNA)
    assert_pruned_equals_dense("nw", sequences, tile_size=64, device=device, **options)
    assert_pruned_equals_dense("nw", sequences[::5], sequences[1::2], device=device, **options)
