"""A sample is a seeded subset of the records, graphs or vertices."""

import numpy as np

import warpmill
from tests.support.generators import generate_dataset
from warpmill.datasets.sampling import sample_records


def test_sample_is_a_seeded_subset_in_input_order(tmp_path, series):
    path = tmp_path / "series.npy"
    sample = warpmill.read(path, sample=5, seed=0)
    assert set(sample.ids) < set(warpmill.read(path, sample=9, seed=0).ids)
    assert sample.ids != warpmill.read(path, sample=5, seed=1).ids
    assert sample.ids == sorted(sample.ids, key=int)
    np.testing.assert_array_equal(list(sample), series[list(map(int, sample.ids))])


def test_sample_of_a_graph_collection_selects_graphs(tmp_path):
    path = tmp_path / "graphs.lg"
    path.write_text("".join(f"t # g{graph_index}\nv 0 a\nv 1 b\ne 0 1\n" for graph_index in range(9)))
    assert warpmill.mine_patterns(warpmill.read(path, sample=4), 1).support.tolist() == [4]


def test_sample_of_a_single_graph_selects_vertices():
    assert len(sample_records(generate_dataset("graph", 200, 3), 20, seed=4).vertex_ids) == 20


def test_oversized_sample_returns_all_records():
    records = generate_dataset("dna", 3)
    assert sample_records(records, 5, seed=0).ids == records.ids
