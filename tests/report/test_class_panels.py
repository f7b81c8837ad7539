"""Class strips, confusion matrices, and the figures that depend on the clustering method."""

from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.report_pages import render_page
from warpmill.report.class_panels import group_categories
from warpmill.report.discovery import describe_results, scan_directory
from warpmill.report.matrix_section import build_matrix_section

LABELS = np.array(["10", "9", "<b>"])[np.arange(37) % 3]
CLASS_NAMES = ["<b>", "9", "10"]


def describe_directory():
    (result,) = describe_results(Path(), list(scan_directory(Path())))
    return result


def get_plots_by_caption():
    section = build_matrix_section(describe_directory(), include_plots=True)
    return {panel.caption: panel.plot for group in section.panel_groups for panel in group.panels}


def test_least_frequent_categories_share_the_last_index():
    assert group_categories("aabbbcd", 3) == ({"a": 0, "b": 1, "c": 2, "d": 2}, ["a", "b", "(other)"])
    assert group_categories(["10", "9"], 2) == ({"9": 0, "10": 1}, ["9", "10"])


def test_strips_and_confusion_matrix_match_the_labels(run_cli, series):
    warpmill.dtw_matrix(
        series[:20], series[20:], query_labels=LABELS[:20], reference_labels=LABELS[20:], output="m.zarr"
    )
    distances = warpmill.dtw_matrix(series[:20], series[20:])
    classes = np.array([CLASS_NAMES.index(label) for label in LABELS])
    plots = get_plots_by_caption()
    heatmap = plots["The matrix. Classes:"]
    rows, columns = (np.argsort(part, kind="stable") for part in (classes[:20], classes[20:]))
    np.testing.assert_array_equal(heatmap.values, distances[np.ix_(rows, columns)])
    np.testing.assert_array_equal(heatmap.row_classes, classes[:20][rows])
    np.testing.assert_array_equal(heatmap.column_classes, classes[20:][columns])
    expected = np.zeros((3, 3), int)
    np.add.at(expected, (classes[:20], classes[20:][distances.argmin(axis=1)]), 1)
    np.testing.assert_array_equal(plots["Confusion matrix of the nearest neighbours"].counts, expected)
    assert render_page(describe_directory()).html.count("<b>") == 0


def test_confusion_matrix_counts_queries_without_a_prediction(run_cli, series):
    warpmill.dtw_matrix(series, query_labels=LABELS, threshold=3.3, output="m.zarr")
    run_cli("classify m.zarr -o predictions.tsv")
    plot = get_plots_by_caption()["Confusion matrix of the predictions"]
    assert plot.class_names == [*CLASS_NAMES, "(none)"]
    assert plot.counts.sum() == 37
    assert plot.counts[:, -1].sum() == warpmill.classify("m.zarr").predicted_label.isna().sum()


@pytest.mark.parametrize(
    ("flags", "expected_captions"),
    [
        ("--clusters 2-4", ["Values", "Scores by number of clusters"]),
        ("--clusters 3 --linkage ward", ["Ward linkage", "Values"]),
    ],
)
def test_dendrogram_is_drawn_only_for_hierarchical_clusters(run_cli, series, flags, expected_captions):
    run_cli("dtw series.npy -o m.zarr")
    run_cli(f"cluster m.zarr {flags} -o clusters.tsv")
    assert list(get_plots_by_caption())[1:] == expected_captions


def test_members_are_drawn_without_their_input_file(run_cli, series):
    np.save("series.npy", 1e4 + series[:5].astype(float))
    run_cli("dtw series.npy -o m.zarr")
    run_cli("consensus series.npy -o consensus.tsv")
    Path("series.npy").unlink()
    members = np.array(get_plots_by_caption()["cluster_1"].members)
    np.testing.assert_allclose(members[..., 1] - 1e4, series[:5], atol=1e-3)
    np.testing.assert_allclose(members[0, :, 0], np.arange(24))


def test_clusters_without_a_matrix_are_summarized(run_cli):
    run_cli("generate dna --count 6 --length 80 --families 2 -o genes.fa")
    run_cli("cluster genes.fa --min-identity 0.8 -o clusters.tsv")
    result = describe_directory()
    assert result.summary["clusters"] == 2
    assert "Summary" in render_page(result).text


def test_section_states_the_learned_window(run_cli, series):
    dataset = warpmill.dtw_matrix(series, query_labels=LABELS, window="learn", output="m.zarr")
    section = build_matrix_section(describe_directory(), include_plots=False)
    assert f"The learned window is {dataset.attrs['options']['window']}, with" in section.sentences[1]


def test_section_counts_the_assignments_to_clusters(run_cli, series):
    clusters = warpmill.cluster(warpmill.dtw_matrix(series), clusters=3)
    clusters.to_csv("table.csv", index=False)
    warpmill.dtw_matrix(series[clusters.cluster != 2], series, output="m.zarr")
    run_cli("classify m.zarr --clusters-from table.csv -o assigned.tsv")
    table = build_matrix_section(describe_directory(), include_plots=False).tables[0]
    expected = {name: (clusters.cluster == int(name)).sum() for name in ("1", "3")}
    assert {row["cluster"]: row["queries"] for row in table.rows} == expected
