"""k-nearest-neighbour classification accuracy."""

import subprocess
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import warpmill
from warpmill import WarpmillError, dtw_matrix
from warpmill.analysis.accuracy import compute_accuracy, get_unsupported_reason
from warpmill.storage.matrix_store import MatrixStore


def compute_reference_accuracy(matrix, query_labels, reference_labels, k):
    neighbors = matrix.argsort(axis=1, kind="stable")[:, :k]
    predictions = [Counter(reference_labels[row]).most_common(1)[0][0] for row in neighbors]
    return (query_labels == predictions).mean()


def write_labeled_series(path, series):
    """Write `series` to `path` in the UCR layout with random labels, and return the labels."""
    labels = np.random.default_rng(0).integers(1, 4, len(series))
    rows = ["\t".join(map(str, [label, *values])) for label, values in zip(labels, series, strict=True)]
    Path(path).write_text("\n".join(rows) + "\n")
    return labels


def test_accuracy_matches_reference_vote(run_cli, series):
    labels = np.random.default_rng(0).choice(list("abc"), len(series))
    Path("labels.csv").write_text("".join(f"{row},{label}\n" for row, label in enumerate(labels)))
    matrix = dtw_matrix(series)
    np.fill_diagonal(matrix, np.inf)
    for flags in ("", "--neighbors 4"):
        run_cli(f"dtw series.npy --labels labels.csv {flags} -o m.zarr")
        for k in (1, 4):
            assert warpmill.accuracy("m.zarr", k) == compute_reference_accuracy(matrix, labels, labels, k)
    assert "3-NN accuracy" in run_cli("accuracy m.zarr")
    assert "k (5) exceeds the 4 neighbours" in run_cli("accuracy m.zarr --k 5", 1)


@pytest.mark.parametrize("flags", ["", "--neighbors 6"])
def test_same_file_as_query_and_reference_matches_symmetric_store(run_cli, series, flags):
    # With 9 duplicates and --neighbors 6, some records are absent from their own stored neighbours.
    series[:9] = series[0]
    write_labeled_series("in_TRAIN.tsv", series)
    run_cli("dtw in_TRAIN.tsv -o symmetric.zarr")
    run_cli(f"dtw in_TRAIN.tsv in_TRAIN.tsv {flags} -o m.zarr")
    expected = compute_accuracy(MatrixStore("symmetric.zarr"), None)
    assert [row["k"] for row in expected] == [1, 3, 5]
    assert compute_accuracy(MatrixStore("m.zarr"), None) == expected


def test_self_match_is_excluded_from_neighbor_count(run_cli, series):
    write_labeled_series("in_TRAIN.tsv", series)
    run_cli("dtw in_TRAIN.tsv in_TRAIN.tsv --neighbors 3 -o m.zarr")
    assert [row["k"] for row in compute_accuracy(MatrixStore("m.zarr"), None)] == [1]
    with pytest.raises(WarpmillError, match=r"k \(3\) exceeds the 2 neighbours"):
        warpmill.accuracy("m.zarr", 3)
    run_cli("dtw in_TRAIN.tsv in_TRAIN.tsv --neighbors 1 -o m.zarr")
    assert "not its own neighbour" in get_unsupported_reason(MatrixStore("m.zarr"))
    assert "set neighbors to at least 2" in run_cli("accuracy m.zarr", 1)


def test_self_match_is_detected_by_id_across_samples(tmp_path, monkeypatch, series):
    monkeypatch.chdir(tmp_path)
    labels = write_labeled_series("in_TRAIN.tsv", series)
    Path("config.yaml").write_text(
        "datasets:\n"
        "  a: {path: in_TRAIN.tsv, sample: 20, seed: 1}\n"
        "  b: {path: in_TRAIN.tsv, sample: 25, seed: 2}\n"
        "analyses:\n"
        "  full: {kind: dtw, query: a, reference: b}\n"
        "  nearest: {kind: dtw, query: a, reference: b, neighbors: 4}\n"
    )
    subprocess.run([sys.executable, "-m", "warpmill", "run", "config.yaml", "--cores", "1"], check=True)
    store = MatrixStore("results/full/matrix.zarr")
    query_rows = np.array(store.read_ids("query"), int)
    reference_rows = np.array(store.read_ids("reference"), int)
    assert 0 < np.isin(query_rows, reference_rows).sum() < len(query_rows)
    matrix = dtw_matrix(series[query_rows], series[reference_rows])
    matrix[query_rows[:, None] == reference_rows] = np.inf
    for k in (1, 3):
        expected = compute_reference_accuracy(matrix, labels[query_rows], labels[reference_rows], k)
        for analysis in ("full", "nearest"):
            assert warpmill.accuracy(f"results/{analysis}/matrix.zarr", k) == expected


def test_equal_ids_in_different_files_are_neighbors(run_cli, series):
    write_labeled_series("a_TRAIN.tsv", series)
    write_labeled_series("b_TRAIN.tsv", series + 0.001)
    run_cli("dtw a_TRAIN.tsv b_TRAIN.tsv -o m.zarr")
    assert warpmill.accuracy("m.zarr") == 1
