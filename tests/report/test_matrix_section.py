from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.report_pages import render_page
from warpmill.report.matrix_section import build_matrix_section
from warpmill.report.results import MatrixResult


@pytest.mark.parametrize(
    ("arguments", "expected_text", "expected_figure_count"),
    [
        ("one.npy", "1 x 1.", 1),
        ("one.npy series.npy", "1 x 37.", 2),
        ("identical.npy", "an even sample", 3),
        ("series.npy --neighbors 2", "neighbours only", 1),
        ("series.npy --threshold 0", "close pairs only", 0),
    ],
)
@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_every_store_layout_is_described(run_cli, series, arguments, expected_text, expected_figure_count):
    np.save("one.npy", series[:1])
    np.save("identical.npy", np.ones((500, 2)))
    run_cli(f"dtw {arguments} -o matrix.zarr")
    page = render_page(MatrixResult("matrix", "matrix.zarr"))
    assert expected_text in page.text
    assert page.count_elements("svg") == expected_figure_count


@pytest.mark.parametrize("filename", ["clusters.tsv", "clusters.csv"])
def test_heatmap_is_ordered_by_cluster(run_cli, series, filename):
    run_cli("dtw series.npy -o matrix.zarr", tile_size=8)
    run_cli(f"cluster matrix.zarr --clusters 3 -o {filename}")
    section = build_matrix_section(MatrixResult("matrix", "matrix.zarr", Path(filename)), include_plots=True)
    heatmap, dendrogram, histogram = (panel.plot for panel in section.panel_groups[0].panels)
    leaves = sorted(dendrogram.leaf_order, key=lambda leaf: dendrogram.cluster_indices[leaf])
    record_indices = [int(dendrogram.leaf_ids[leaf]) for leaf in leaves]
    expected = warpmill.dtw_matrix(series)[np.ix_(record_indices, record_indices)]
    np.testing.assert_array_equal(heatmap.values, expected)
    member_counts = [row["members"] for row in section.tables[0].rows]
    assert sorted(np.bincount(heatmap.cluster_indices), reverse=True) == member_counts
    assert histogram.counts.sum() == 37 * 36 // 2


def test_cluster_table_with_mismatched_ids_is_ignored(run_cli, series):
    run_cli("dtw series.npy -o matrix.zarr")
    Path("clusters.tsv").write_text("id\tcluster\tis_medoid\nother\t1\ttrue\n")
    assert "by cluster" not in render_page(MatrixResult("matrix", "matrix.zarr", Path("clusters.tsv"))).text


def test_tables_are_displayed_without_plots(run_cli, series):
    run_cli("dtw series.npy -o matrix.zarr")
    Path("accuracy.tsv").write_text("k\taccuracy\n1\t0.875\n")
    result = MatrixResult("matrix", "matrix.zarr", accuracy=Path("accuracy.tsv"))
    page = render_page(result, max_plotted_result_count=0)
    assert page.count_elements("svg") == 0
    assert "0.875" in page.text
