import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from warpmill.report.layout import compute_linkage, compute_vertex_positions


@pytest.mark.parametrize("leaf_count", [2, 3, 400])
@pytest.mark.parametrize("linkage", ["complete", "single", "average", "ward"])
def test_linkage_matches_scipy(leaf_count, linkage):
    distances = pdist(np.random.default_rng(0).normal(size=(leaf_count, 3)))
    expected = hierarchy.linkage(distances, linkage)
    merges, leaf_order = compute_linkage(squareform(distances), linkage)
    np.testing.assert_allclose(merges, expected[:, :3], rtol=1e-12)
    np.testing.assert_array_equal(leaf_order, hierarchy.leaves_list(expected))


def test_complete_linkage_includes_every_leaf_when_distances_tie():
    merges, leaf_order = compute_linkage(np.zeros((5, 5)))
    assert sorted(leaf_order) == [0, 1, 2, 3, 4]
    assert sorted(merges[:, :2].ravel()) == list(range(8))


@pytest.mark.parametrize(
    "edges",
    [((0, 1),), ((0, 1), (0, 2), (0, 3), (0, 4)), ((0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (5, 0))],
    ids=["edge", "star", "cycle"],
)
def test_vertices_are_separated_and_edges_have_about_unit_length(edges):
    distances = pdist(compute_vertex_positions(int(np.max(edges)) + 1, edges))
    assert distances.min() > 0.8
    assert max(squareform(distances)[edge] for edge in edges) < 1.3
