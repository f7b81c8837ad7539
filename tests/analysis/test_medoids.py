"""k-medoids clustering."""

import numpy as np

import warpmill
from tests.support.distances import generate_distance_matrix, renumber_clusters
from warpmill.analysis.medoids import cluster_by_medoids


def test_no_swap_lowers_the_total_distance():
    matrix = generate_distance_matrix(60, dimension_count=2)
    table = warpmill.cluster(matrix, clusters=5, method="kmedoids")
    medoids = np.flatnonzero(table.is_medoid)
    assert table.cluster.tolist() == renumber_clusters(matrix[medoids].argmin(axis=0))
    swap_costs = [
        matrix[[candidate, *np.delete(medoids, index)]].min(axis=0).sum()
        for index in range(len(medoids))
        for candidate in range(len(matrix))
    ]
    assert min(swap_costs) >= matrix[medoids].min(axis=0).sum() - 1e-9


def test_clusters_are_independent_of_step_size():
    matrix = generate_distance_matrix(60)
    np.testing.assert_array_equal(cluster_by_medoids(matrix, 5, step_entry_count=1), cluster_by_medoids(matrix, 5))
