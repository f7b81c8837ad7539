"""The selection of a number of clusters by the silhouette, and the adjusted Rand index."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score, silhouette_score

import warpmill
from warpmill.analysis.cluster_scores import create_cluster_scores
from warpmill.storage.manifest import get_manifest_location, read_manifest


@pytest.mark.parametrize(("method", "counts"), [("kmedoids", [2, 3, 4, 25]), ("hierarchical", list(range(2, 18)))])
def test_range_selects_the_highest_silhouette_and_scores_match_scikit_learn(run_cli, method, counts):
    run_cli("generate cbf --count 30 --length 48 -o shapes.ts")
    run_cli("dtw shapes.ts -o m.zarr", tile_size=8)
    run_cli(f"cluster m.zarr --clusters {','.join(map(str, counts))} --method {method} -o out.tsv --scores s.tsv")
    shapes = warpmill.read("shapes.ts")
    matrix = warpmill.dtw_matrix(shapes)
    scores = pd.read_table("s.tsv")
    assert scores.clusters.tolist() == counts
    for row in scores.itertuples():
        labels = warpmill.cluster(matrix, clusters=row.clusters, method=method).cluster
        assert row.silhouette == pytest.approx(silhouette_score(matrix, labels, metric="precomputed"), abs=2e-6)
        assert row.adjusted_rand_index == pytest.approx(adjusted_rand_score(shapes.labels, labels), abs=1e-6)
    selected_scores = scores.loc[scores.silhouette.idxmax()].to_dict()
    assert read_manifest(get_manifest_location("out.tsv")).summary == selected_scores
    expected = warpmill.cluster(matrix, clusters=selected_scores["clusters"], method=method)
    assert pd.read_table("out.tsv", dtype={"id": str}).values.tolist() == expected.values.tolist()
    actual = warpmill.cluster("m.zarr", clusters=scores.clusters, method=method)
    assert actual.attrs["scores"] == scores.to_dict("records")


def test_tied_silhouettes_select_the_lowest_count():
    table = warpmill.cluster(np.zeros((5, 5)), clusters=range(2, 6))
    assert table.cluster.max() == 2
    assert [scores["silhouette"] for scores in table.attrs["scores"]] == [0, 0, 0, 0]


def test_single_cluster_has_no_silhouette():
    assert warpmill.cluster([[0, 1], [1, 0]], clusters=1).attrs["scores"] == [{"clusters": 1}]


@pytest.mark.parametrize(("partition", "labels"), [([1, 1, 2, 2], ["a", "a", "", "b"]), ([1, 1], ["a", "a"])])
def test_adjusted_rand_index_of_equal_labelled_partitions_is_one(partition, labels):
    assert create_cluster_scores(np.array(partition), labels)["adjusted_rand_index"] == 1
