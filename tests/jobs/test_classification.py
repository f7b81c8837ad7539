"""Predicted labels, and the assignment of new records to clusters."""

from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from warpmill import WarpmillError, dtw_matrix
from warpmill.analysis.classification import classify_queries
from warpmill.storage.manifest import get_manifest_location, read_manifest
from warpmill.storage.matrix_store import MatrixStore
from warpmill.workflow.config import parse_config
from warpmill.workflow.plan import WorkflowPlan

LABELS = np.random.default_rng(0).choice(list("abc"), 37)
THRESHOLD = 3.6


def predict_neighbor(distances, labels, k, threshold):
    """Return the index of the nearest reference with the majority label, or None if none is within `threshold`."""
    indices = [index for index in distances.argsort(kind="stable")[:k] if distances[index] <= threshold]
    if not indices:
        return None
    label = Counter(labels[indices]).most_common(1)[0][0]
    return next(index for index in indices if labels[index] == label)


@pytest.mark.parametrize("inputs", ["symmetric", "repeated", "distinct"])
@pytest.mark.parametrize("reduction", [{}, {"neighbors": 5}, {"threshold": THRESHOLD}])
def test_predictions_match_reference_vote(series, reduction, inputs):
    series[5:8] = series[20]
    reference = series[::-1] + 0.5 * np.sin(series) if inputs == "distinct" else series
    matrix = dtw_matrix(series, reference)
    if inputs != "distinct":
        np.fill_diagonal(matrix, np.inf)
    arguments = {} if inputs == "symmetric" else {"reference": reference, "reference_labels": LABELS}
    result = dtw_matrix(series, query_labels=LABELS, labelled=True, **arguments, **reduction)
    for k in (1, 4):
        table = warpmill.classify(result, k)
        assert table.label.tolist() == LABELS.tolist()
        for row, distances in zip(table.itertuples(), matrix, strict=True):
            index = predict_neighbor(distances, LABELS, k, reduction.get("threshold", np.inf))
            actual = (row.predicted_label, row.neighbor, row.value)
            if index is None:
                assert pd.isna(list(actual)).all()
            else:
                assert actual == (LABELS[index], str(index), distances[index])
        if "threshold" not in reduction:
            assert (table.label == table.predicted_label).mean() == warpmill.accuracy(result, k)


def test_predictions_are_independent_of_batch_size(tmp_path, series):
    dtw_matrix(series, threshold=4.5, output=tmp_path / "m.zarr")
    actual, expected = (classify_queries(MatrixStore(tmp_path / "m.zarr", size), LABELS, 3) for size in (40, 1000))
    np.testing.assert_array_equal(actual, expected)


def test_unlabelled_reads_get_the_taxon_of_the_most_similar_sequence(run_cli):
    Path("genes.fa").write_text(">g1\nGATTACAGATTACA\n>g2\nCCCCGGGGCCCCGG\n")
    Path("taxa.csv").write_text("g1,=alpha\ng2,beta\n")
    Path("reads.fa").write_text(">r1\nCCCCGGGGCCCCGG\n>r2\nGATTACAGATTACA\n>r3\nTCTCTCTCTCTCTC\n")
    command = "nw reads.fa genes.fa --measure identity --mode global --min-identity 0.9 -o m.zarr"
    run_cli(command)
    assert "the reference has no labels" in run_cli("classify m.zarr -o out.csv", 1)
    run_cli(f"{command} --reference-labels taxa.csv")
    run_cli("classify m.zarr --k 2 -o out.csv")
    expected = "id,predicted_label,label,neighbor,value\nr1,beta,,g2,1\nr2,'=alpha,,g1,1\nr3,,,,\n"
    assert Path("out.csv").read_text() == expected
    assert read_manifest(get_manifest_location("out.csv")).summary == {"classified": 2}


def test_new_series_are_assigned_to_the_nearest_medoid(run_cli, series):
    np.save("new.npy", series[:9] ** 2)
    run_cli("dtw series.npy -o m.zarr")
    run_cli("cluster m.zarr --clusters 4 -o clusters.tsv --representatives medoids.tsv")
    clusters = warpmill.cluster("m.zarr", clusters=4)
    medoids = clusters[clusters.is_medoid]
    expected = medoids.cluster.iloc[dtw_matrix(series[:9] ** 2, series[medoids.index]).argmin(axis=1)].tolist()
    for arguments in ("series.npy", "series.npy --threshold 99", "medoids.tsv --neighbors 1"):
        run_cli(f"dtw new.npy {arguments} -o new.zarr")
        assert "warning" not in run_cli("classify new.zarr --clusters-from clusters.tsv -o out.tsv")
        assert pd.read_table("out.tsv").predicted_label.tolist() == expected
        assert warpmill.classify("new.zarr", clusters=clusters).predicted_label.astype(int).tolist() == expected
    np.save("subset.npy", series[:2])
    np.save("series.npy", series[::-1])
    for arguments, status, message in (
        ("medoids.tsv --window 2", 0, "window=2 instead of None"),
        ("subset.npy", 1, "of the 4 medoids"),
        ("series.npy", 1, "differs from the records that were clustered"),
    ):
        run_cli(f"dtw new.npy {arguments} -o new.zarr")
        assert message in run_cli("classify new.zarr --clusters-from clusters.tsv -o out.tsv", status)


def test_invalid_arguments_are_rejected(series):
    result = dtw_matrix(series[:3], series, reference_labels=LABELS, neighbors=2, labelled=True)
    clusters = warpmill.cluster(dtw_matrix(series, labelled=True), clusters=2)
    for arguments, message in (
        ({"k": 3}, r"k \(3\) exceeds the 2 neighbours"),
        ({"k": 2, "clusters": clusters}, "k must be 1"),
        ({"clusters": clusters}, "can exclude the nearest medoid"),
        ({"clusters": clusters[["id", "cluster"]]}, "is_medoid"),
        ({"clusters": [1, 2]}, "must be a table"),
    ):
        with pytest.raises(WarpmillError, match=message):
            warpmill.classify(result, **arguments)


def test_labelled_result_has_the_clusters_and_tree_of_its_store(tmp_path, series):
    dtw_matrix(series, query_labels=LABELS, output=tmp_path / "m.zarr")
    result = dtw_matrix(series, query_labels=LABELS, labelled=True)
    actual, expected = (warpmill.cluster(matrix, clusters=3) for matrix in (result, tmp_path / "m.zarr"))
    assert actual.equals(expected)
    assert actual.attrs["scores"] == expected.attrs["scores"]
    assert warpmill.tree(result) == warpmill.tree(tmp_path / "m.zarr")


def test_config_assigns_to_the_clusters_of_an_earlier_analysis():
    datasets = {name: {"generate": "cbf", "count": 9, "length": 32, "seed": len(name)} for name in ("a", "bb")}
    analyses = {
        "shapes": {"kind": "dtw", "query": "a", "cluster": {"clusters": 2}, "classify": True},
        "new": {"kind": "dtw", "query": "bb", "reference": "a", "classify": {"clusters_from": "shapes"}},
    }
    plan = WorkflowPlan(parse_config({"datasets": datasets, "analyses": analyses}))
    upstream_requests = plan.list_upstream_requests(plan.analysis_requests["new"][-1])
    assert [request.kind for request in upstream_requests] == ["dtw", "cluster"]
    analyses["new"]["reference"] = "bb"
    with pytest.raises(WarpmillError, match="clusters the dataset bb"):
        parse_config({"datasets": datasets, "analyses": analyses})


def test_array_of_medoids_without_their_ids_is_rejected(series):
    clusters = warpmill.cluster(warpmill.dtw_matrix(series), clusters=4)
    distances = warpmill.dtw_matrix(series[:3], series[clusters.is_medoid], labelled=True)
    with pytest.raises(warpmill.WarpmillError, match="pass all the clustered series"):
        warpmill.classify(distances, clusters=clusters)


def test_array_in_another_order_than_the_clustered_one_is_rejected(series):
    clusters = warpmill.cluster(dtw_matrix(series, query_labels=np.arange(37) % 2, labelled=True), clusters=4)
    assignments = warpmill.classify(dtw_matrix(series[:5], series, labelled=True), clusters=clusters)
    assert assignments.predicted_label.astype(int).tolist() == clusters.cluster[:5].tolist()
    with pytest.raises(WarpmillError, match="differs from the records that were clustered"):
        warpmill.classify(dtw_matrix(series[:5], series[::-1], labelled=True), clusters=clusters)
