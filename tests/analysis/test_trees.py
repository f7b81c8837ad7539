"""Neighbour-joining and UPGMA trees in Newick format."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import warpmill
from tests.reference.trees import compute_branch_lengths
from tests.support.distances import generate_distance_matrix
from warpmill.analysis.neighbor_joining import join_neighbors


def parse_newick(text):
    return pytest.importorskip("Bio.Phylo").read(io.StringIO(text), "newick")


@pytest.mark.parametrize("leaf_count", [3, 4, 150])
def test_neighbor_joining_matches_reference(leaf_count):
    matrix = generate_distance_matrix(leaf_count, seed=leaf_count)
    _, *clades = parse_newick(warpmill.tree(matrix)).find_clades()
    branch_lengths = {}
    for clade in clades:
        leaves = frozenset(int(leaf.name) for leaf in clade.get_terminals())
        if 0 in leaves:
            leaves = frozenset(range(leaf_count)) - leaves
        branch_lengths[leaves] = clade.branch_length
    assert branch_lengths == pytest.approx(compute_branch_lengths(matrix), abs=1e-8)


def test_neighbor_joining_is_independent_of_step_size():
    matrix = generate_distance_matrix(150)
    np.testing.assert_array_equal(join_neighbors(matrix.copy(), step_entry_count=1), join_neighbors(matrix.copy()))


@pytest.mark.parametrize("leaf_count", [3, 4, 150])
def test_upgma_matches_scipy(leaf_count):
    matrix = generate_distance_matrix(leaf_count, seed=leaf_count)
    tree = parse_newick(warpmill.tree(matrix, "upgma"))
    expected = squareform(hierarchy.cophenet(hierarchy.linkage(squareform(matrix), "average")))[0]
    assert [tree.distance("0", str(leaf)) for leaf in range(leaf_count)] == pytest.approx(expected)


def test_labels_with_newick_syntax_are_quoted(run_cli):
    labels = ["a_b", "it's", "(x):1,", "plain"]
    assert warpmill.tree(pd.DataFrame(1 - np.eye(4), columns=labels)).count("'a_b'") == 1
    Path("in.fa").write_text("".join(f">{label}\nACGT\n" for label in labels))
    run_cli("nw in.fa -o m.zarr")
    run_cli("tree m.zarr --method upgma -o out.nwk")
    for branch in ("'it''s':0", "'(x):1,':0", "plain:0"):
        assert branch in Path("out.nwk").read_text()


def test_single_record_yields_one_leaf():
    assert warpmill.tree([[0]]) == "0;\n"
