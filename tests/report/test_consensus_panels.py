from pathlib import Path

import numpy as np
import pytest

from warpmill.core.errors import WarpmillError
from warpmill.report.consensus_panels import build_consensus_panels
from warpmill.report.svg import render_plots

COVERAGE_HEADER = "cluster\tconsensus_index\tcoverage\tspread\n"


@pytest.fixture
def consensus_path(tmp_path):
    path = tmp_path / "consensus.tsv"
    path.write_text("cluster_1\t0.5\t1.5\t2.5\ncluster_2\t4.5\t3.5\n")
    return path


def test_coverage_rows_are_split_between_series(consensus_path):
    coverage_path = consensus_path.with_name("coverage.tsv")
    coverage_path.write_text(COVERAGE_HEADER + "1\t0\t2\t0.1\n1\t1\t5\t0.2\n1\t2\t4\t0.3\n2\t0\t1\t0\n2\t1\t0\tnan\n")
    panels = build_consensus_panels(consensus_path, coverage_path).panels
    assert [panel.caption for panel in panels] == ["cluster_1", "cluster_2"]
    assert [panel.plot.coverage.tolist() for panel in panels] == [[2, 5, 4], [1, 0]]
    assert [panel.plot.spread.ravel().tolist() for panel in panels] == [[0.1, 0.2, 0.3], [0, 0]]
    assert "coverage 2 to 5" in render_plots([panels[0].plot])[0]


def test_spread_is_parsed_per_channel(tmp_path):
    consensus_path = tmp_path / "consensus.ts"
    consensus_path.write_text("@univariate false\n@classLabel false\n@data\n1,2:3,4\n")
    coverage_path = tmp_path / "coverage.tsv"
    coverage_path.write_text("cluster\tconsensus_index\tcoverage\tspread_0\tspread_1\n1\t0\t3\t1\t2\n1\t1\t3\t3\t4\n")
    (panel,) = build_consensus_panels(consensus_path, coverage_path).panels
    assert panel.caption == "cluster_1"
    assert panel.legend == ["channel 0", "channel 1"]
    np.testing.assert_array_equal(panel.plot.spread, [[1, 2], [3, 4]])


@pytest.mark.parametrize("rows", ["1\t0\t2\t0\n", "1\t0\t2\t0\n1\t1\t2\t0\n2\t0\t2\t0\n"])
def test_mismatched_coverage_table_is_rejected(consensus_path, rows):
    coverage_path = consensus_path.with_name("coverage.tsv")
    coverage_path.write_text(COVERAGE_HEADER + rows)
    with pytest.raises(WarpmillError, match=r"coverage\.tsv: expected 3 consecutive rows"):
        build_consensus_panels(consensus_path, coverage_path)


def test_written_consensus_is_plotted_without_coverage(run_cli, series):
    run_cli("consensus series.npy -o consensus.tsv")
    (panel,) = build_consensus_panels(Path("consensus.tsv"), None).panels
    assert panel.plot.values.shape == (24, 1)
    assert panel.plot.coverage is None
