import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from tests.support.report_pages import ParsedPage, render_page
from warpmill.report.page import render_report
from warpmill.report.results import AlignmentResult, MatrixResult, PatternResult, SweepResult

MARKUP = "<script>alert(1)</script>\"'&"


def test_page_is_self_contained_and_escapes_user_text(run_cli):
    Path("in.fa").write_text(f">{MARKUP}\nACGTAC\n>b\nACGTTC\n>c\nTTTTTT\n")
    Path("in.lg").write_text(f"v 0 {MARKUP}\nv 1 b\ne 0 1 {MARKUP}\n")
    run_cli("nw in.fa -o matrix.zarr")
    run_cli("cluster matrix.zarr --clusters 2 -o clusters.tsv")
    run_cli("patterns in.lg --edge-labels --min-support 1 -o patterns.tsv")
    page = render_page(
        MatrixResult("genes", "matrix.zarr", clusters=Path("clusters.tsv")),
        PatternResult("motifs", Path("patterns.tsv"), {"input": MARKUP}),
    )
    assert page.count_elements("script") == 0
    assert all(re.match("#|data:image/png", link) for link in page.get_attribute_values("href", "xlink:href", "src"))
    assert "http" not in re.sub(r'"data:[^"]*"', "", page.html).replace("http-equiv", "")
    assert page.text.count(MARKUP) == 4  # A dendrogram tooltip, a medoid, a vertex and an edge.


def test_title_timings_and_alignment_counts_are_displayed():
    html = render_report(MARKUP, [AlignmentResult(MARKUP, 1200, 1100, {"seed": 7})], [("align/mapping", 1.234)])
    assert b"<title>warpmill: " in html.encode()[:1000]
    page = ParsedPage(html)
    assert page.count_elements("script") == 0
    for expected in ("1,100 of 1,200 reads are mapped.", '"seed": 7', "align/mapping", "1.23"):
        assert expected in page.text


def test_figure_limit_applies_to_sweep_combinations_first(run_cli, series):
    np.save("few.npy", series[:3])
    run_cli("dtw few.npy -o matrix.zarr")
    Path("summary.tsv").write_text("window\tfolder\tpairs\n0\twindow=0\t3\n")
    matrices = [MatrixResult(name, "matrix.zarr") for name in ("sweep/a", "sweep/b", "sweep/c", "single")]
    page = render_page(SweepResult("sweep", Path("summary.tsv")), *matrices, max_plotted_result_count=2)
    sections = page.html.split("<section")[1:]
    assert [section.count("<svg") for section in sections] == [1, 3, 0, 0, 3]
    assert ["Figures are omitted" in section for section in sections] == [False, False, True, True, False]
    assert "Figures are drawn for 2 of 4 " in page.text


@pytest.mark.parametrize(
    ("result_expression", "unexpected_module"),
    [("AlignmentResult('a', 1, 1, {})", "matplotlib"), ("MatrixResult('a', 'matrix.zarr')", "matplotlib.pyplot")],
)
def test_rendering_imports_only_required_modules(run_cli, series, result_expression, unexpected_module):
    run_cli("dtw series.npy -o matrix.zarr")
    script = (
        "import sys\n"
        "from warpmill.report.page import render_report\n"
        "from warpmill.report.results import AlignmentResult, MatrixResult\n"
        f"render_report('test', [{result_expression}], [])\n"
        f"assert not {{{unexpected_module!r}, 'scipy.cluster'}} & set(sys.modules)\n"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
