"""The stepwise linkage of large matrices, against SciPy."""

import numpy as np
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from tests.support.distances import generate_distance_matrix, renumber_clusters
from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.linkage import compute_linkage, cut_dendrogram
from warpmill.analysis.stepwise_linkage import compute_stepwise_linkage


@pytest.mark.parametrize("method", ["complete", "average", "single", "ward"])
@pytest.mark.parametrize("record_count", [2, 3, 150])
@pytest.mark.parametrize("has_ties", [False, True])
def test_stepwise_linkage_matches_scipy(method, record_count, has_ties):
    matrix = generate_distance_matrix(record_count)
    if has_ties:
        matrix = matrix.round()
    expected = hierarchy.linkage(squareform(matrix), method)
    for children, heights in (
        compute_linkage(DistanceMatrix(matrix, "clustering"), method, max_scipy_record_count=1),
        compute_stepwise_linkage(squareform(matrix), record_count, method, step_entry_count=1),
    ):
        np.testing.assert_array_equal(children, expected[:, :2])
        np.testing.assert_allclose(heights, expected[:, 2], rtol=1e-14)


def test_cut_of_a_maximally_deep_dendrogram_matches_scipy():
    positions = np.arange(40.0) ** 2
    merges = hierarchy.linkage(positions[:, None], "single")
    for merge_count in range(len(positions)):
        labels = cut_dendrogram(merges[:, :2].astype(int), merge_count)
        expected = hierarchy.fcluster(merges, len(positions) - merge_count, "maxclust")
        assert renumber_clusters(labels) == renumber_clusters(expected)
