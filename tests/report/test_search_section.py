"""The report lists the hits of a search."""

from pathlib import Path

import numpy as np

from tests.support.workflows import run_plan
from warpmill.report.discovery import describe_results, scan_directory
from warpmill.report.search_section import build_search_section


def test_workflow_with_only_a_search_writes_its_report(run_cli):
    config = {
        "datasets": {"walks": {"generate": "walk", "count": 2, "length": 20}},
        "analyses": {
            "events": {"kind": "search", "queries": "walks", "recordings": "walks", "sweep": {"hits": [1, 2]}}
        },
    }
    run_plan(config, with_report=True)
    assert "Queries: 2. Hits: 4." in Path("results/report.html").read_text()


def test_hit_is_drawn_on_its_recording(run_cli):
    recordings = np.random.default_rng(0).normal(size=(2, 1000))
    recordings[1, 300] = np.nan
    np.save("recordings.npy", recordings)
    np.save("queries.npy", 5 + 2 * recordings[1:, 960:990])
    run_cli("search queries.npy recordings.npy --znorm --missing drop -o hits.tsv")
    (result,) = describe_results(Path(), list(scan_directory(Path())))
    (overview,), (detail,) = (group.panels for group in build_search_section(result, include_plots=True).panel_groups)
    assert overview.caption.startswith("Recording 1.")
    assert overview.plot.spans[0][:2] == (960, 990)
    assert abs(overview.plot.points[:, 1].max() - np.nanmax(recordings[1])) < 1e-3
    np.testing.assert_allclose(detail.plot.points, np.c_[944:1000, recordings[1, 944:]], atol=1e-3)
    np.testing.assert_allclose(detail.plot.query, np.c_[960:990, recordings[1, 960:990]], atol=1e-3)
