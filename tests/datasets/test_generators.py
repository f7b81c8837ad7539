"""Generated datasets are reproducible, and have the properties that their options request."""

from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.generators import DEFAULT_SEED, generate_dataset


@pytest.mark.parametrize(
    ("kind", "extension", "options"),
    [
        ("dna", "fa", {}),
        ("protein", "fa.gz", {"families": 7, "indels": 0.1}),
        ("reads", "fq", {"indels": 0.05}),
        ("walk", "npy", {}),
        ("cbf", "ts", {}),
    ],
)
def test_records_are_independent_of_count_chunk_size_and_worker_count(run_cli, kind, extension, options):
    expected = generate_dataset(kind, **options)
    assert generate_dataset(kind, 11, **options).compute_digest() == expected.slice_records(0, 11).compute_digest()
    assert generate_dataset(kind, seed=5, **options).compute_digest() != expected.compute_digest()
    chunked_records = generate_dataset(kind, worker_count=3, chunk_value_count=100, **options)
    assert chunked_records.compute_digest() == expected.compute_digest()

    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    run_cli(f"generate {kind} --count 50 --length 30 --seed {DEFAULT_SEED} {flags} -o out.{extension}")
    saved_records = warpmill.read(f"out.{extension}")
    assert saved_records.ids == expected.ids
    assert saved_records.values.astype(expected.values.dtype).tolist() == expected.values.tolist()


def test_sequences_of_a_seed_are_stable_across_releases():
    assert list(generate_dataset("dna", 2, 12)) == ["TCTCCTGGGATG", "ACAGCAAGATAT"]


def test_records_of_different_lengths_are_independent():
    assert warpmill.nw_matrix(generate_dataset("dna", 5, 100), generate_dataset("dna", 5, 1000)).min() > 0.2
    short_walk_steps = np.diff(generate_dataset("walk", 1, 500)[0])
    long_walk_steps = np.diff(generate_dataset("walk", 1, 1000)[0][:500])
    assert abs(np.corrcoef(short_walk_steps, long_walk_steps)[0, 1]) < 0.2


def test_family_members_have_the_requested_divergence():
    members = generate_dataset("dna", 6, 4000, families=3, divergence=0.1, indels=0)
    ancestors = generate_dataset("dna", 3, 4000).values.reshape(3, -1)
    mismatch_fractions = (members.values.reshape(6, -1) != np.tile(ancestors, (2, 1))).mean(axis=1)
    np.testing.assert_allclose(mismatch_fractions, 0.1, atol=0.015)
    assert members.labels[:4] == ["family_0", "family_1", "family_2", "family_0"]


def test_read_ids_contain_the_true_positions():
    regions = generate_dataset("dna", 3, 500, seed=0)
    table = warpmill.align_reads(generate_dataset("reads", length=60, divergence=0, regions=regions), regions)
    assert table.read.tolist() == [f"{row.Index}|{row.region}|{row.start}|{row.strand}" for row in table.itertuples()]
    assert set(table.strand) == {"+", "-"}
    assert set(table.region) == {"0", "1", "2"}


def test_cbf_classes_are_separable(run_cli):
    run_cli("generate cbf --count 90 --length 128 -o cbf_TRAIN.tsv")
    run_cli("dtw cbf_TRAIN.tsv --znorm -o m.zarr")
    assert warpmill.accuracy("m.zarr") > 0.95


def test_smaller_graph_is_an_induced_subgraph_of_a_larger_one(run_cli):
    graph = generate_dataset("graph", 200, 3)
    run_cli(f"generate graph --count 200 --length 3 --seed {DEFAULT_SEED} -o out.lg")
    assert warpmill.read("out.lg").compute_digest() == graph.compute_digest()
    assert graph.induce_subgraph(np.arange(50)).compute_digest() == generate_dataset("graph", 50, 3).compute_digest()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("walk --count 1 --length 1 -o out.fa", "must be one of .tsv"),
        ("walk --count 1 --length 1 --families 2 -o out.npy", "families does not apply to walk"),
        ("dna --count 1 -o out.fa", "generate requires length"),
        ("reads --count 1 --length 20000 -o out.fq", "longest region, 10,000 (got 20,000)"),
        ("dna --count 100000000 --length 100000 -o out.fa", "exceeds the limit"),
    ],
)
def test_invalid_options_are_rejected_without_output(run_cli, arguments, message):
    assert message in run_cli(f"generate {arguments}", 1)
    assert not list(Path().iterdir())
