"""Validation of clustering options, alone and against the options of a matrix."""

import pytest

from warpmill import WarpmillError
from warpmill.analysis.cluster_options import ClusterOptions
from warpmill.analysis.options import check_tree_matrix_options


@pytest.mark.parametrize("options", [{}, {"clusters": 2, "min_identity": 0.9}, {"threshold": 0, "min_identity": 0}])
def test_cluster_options_require_exactly_one_criterion(options):
    with pytest.raises(WarpmillError, match="exactly one of clusters, threshold and min_identity"):
        ClusterOptions.parse_values(options)


@pytest.mark.parametrize(
    ("options", "matrix_options"),
    [
        ({"clusters": 2, "method": "kmedoids"}, {}),
        ({"threshold": 7}, {"threshold": 7, "neighbors": None}),
        ({"threshold": 0.03}, {"measure": "distance", "min_identity": 0.97}),
        ({"threshold": 0.6}, {"measure": "distance", "alphabet": "auto"}),
        ({"min_identity": 0.97}, {"measure": "distance", "threshold": 0.03}),
        ({"min_identity": 0.1}, {"measure": "distance", "alphabet": "dna", "threshold": 0.97}),
        ({"min_identity": 0.2, "linkage": "single"}, {"measure": "identity", "min_identity": 0.1}),
    ],
)
def test_compatible_matrix_options_are_accepted(options, matrix_options):
    ClusterOptions.parse_values(options).check_matrix_options(matrix_options)


@pytest.mark.parametrize(
    ("options", "matrix_options", "message"),
    [
        ({"clusters": 2}, {"measure": "score"}, "set measure to distance"),
        ({"clusters": 2}, {"neighbors": 3}, "full matrix, but the matrix was computed with neighbors 3"),
        ({"clusters": 2, "method": "kmedoids"}, {"threshold": 0}, "full matrix"),
        ({"clusters": 2, "linkage": "average"}, {"measure": "identity", "min_identity": 0.9}, "full matrix"),
        ({"clusters": "2-3"}, {"threshold": 1}, "range of clusters requires the full matrix"),
        ({"threshold": 2}, {"threshold": 1}, "threshold 1 excludes"),
        ({"threshold": 0.8}, {"measure": "identity", "threshold": 0.9}, "excludes"),
        ({"min_identity": 0.8}, {"measure": "distance", "min_identity": 0.9}, "min_identity 0.9 excludes"),
        ({"threshold": 0.6}, {"measure": "distance", "alphabet": "dna"}, "set min_identity"),
        ({"min_identity": 97}, {"measure": "identity"}, "write 97% as 0.97"),
        ({"min_identity": 0.9}, {"measure": "edits"}, "measure distance or identity"),
    ],
)
def test_incompatible_matrix_options_are_rejected(options, matrix_options, message):
    with pytest.raises(WarpmillError, match=message):
        ClusterOptions.parse_values(options).check_matrix_options(matrix_options)


@pytest.mark.parametrize(
    ("options", "matrix_options", "expected"),
    [
        ({"clusters": 2}, {}, "kmedoids"),
        ({"clusters": "2-4"}, {"window": 3, "threshold": None}, "kmedoids"),
        ({"clusters": 2, "linkage": "complete"}, {}, "hierarchical"),
        ({"clusters": 2, "method": "hierarchical"}, {}, "hierarchical"),
        ({"clusters": 2}, {"measure": "distance"}, "hierarchical"),
        ({"clusters": 2}, {"threshold": 1}, "hierarchical"),
        ({"threshold": 2}, {}, "hierarchical"),
    ],
)
def test_default_method_is_kmedoids_only_for_a_count_of_series_clusters(options, matrix_options, expected):
    assert ClusterOptions.parse_values(options).resolve_method(matrix_options) == expected


@pytest.mark.parametrize("clusters", ["2-4", "4,2, 3", [2, 3, 3, 4], range(2, 5)])
def test_cluster_range_is_parsed_to_sorted_counts(clusters):
    assert ClusterOptions.parse_values({"clusters": clusters}).cluster_counts == (2, 3, 4)


@pytest.mark.parametrize("clusters", [0, -1, 2.5, True, "x", "1-3", "5-2", "2-", [], [2, None], "2-99999999999"])
def test_invalid_cluster_count_is_rejected(clusters):
    with pytest.raises(WarpmillError, match=r"^clusters: .*range"):
        ClusterOptions.parse_values({"clusters": clusters})


def test_tree_requires_a_full_matrix_of_distances():
    check_tree_matrix_options({"measure": "identity", "threshold": None})
    for matrix_options in ({"measure": "score"}, {"neighbors": 1}, {"threshold": 0}, {"min_identity": 0.9}):
        with pytest.raises(WarpmillError, match=r"a tree .*(distances|full matrix)"):
            check_tree_matrix_options(matrix_options)
