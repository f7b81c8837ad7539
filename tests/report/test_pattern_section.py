from pathlib import Path

import pytest

from tests.support.report_pages import render_page
from warpmill.report.results import PatternResult

pytestmark = pytest.mark.parametrize("filename", ["patterns.tsv", "patterns.parquet"])


def test_maximal_subgraph_is_drawn(run_cli, filename):
    Path("in.lg").write_text("v 0 C\nv 1 N\nv 2 O\ne 0 1 single\ne 1 2 double\n")
    run_cli(f"patterns in.lg --edge-labels --min-support 1 -o {filename}")
    page = render_page(PatternResult("motifs", Path(filename), {}))
    assert "3 frequent patterns." in page.text
    _, diagram_texts = page.svg_texts
    assert sorted(diagram_texts) == ["C", "N", "O", "double", "single"]


def test_directions_are_drawn_as_arrowheads(run_cli, filename):
    Path("in.lg").write_text("v 0 a\nv 1 b\nv 2 c\ne 0 1\ne 1 2\n")
    path_counts = []
    for directed in ("false", "true"):
        run_cli(f"patterns in.lg --directed {directed} --min-support 1 -o {filename}")
        path_counts.append(render_page(PatternResult("motifs", Path(filename), {})).count_elements("path"))
    assert path_counts[1] == path_counts[0] + 2


def test_molecule_is_drawn_as_structural_formula(run_cli, filename):
    pytest.importorskip("rdkit")
    Path("in.smi").write_text("c1ccncc1C(=O)[O-] a\nc1ccncc1C(=O)[O-] b\n")
    run_cli(f"patterns in.smi --min-support 2 -o {filename}")
    _, diagram_texts = render_page(PatternResult("motifs", Path(filename), {})).svg_texts
    assert sorted(diagram_texts) == ["C", "O", "O-", *"ccccc", "n"]


def test_maximal_substring_is_listed(run_cli, filename):
    Path("in.fa").write_text(">a\nGATTACA\n>b\nCCGATTACA\n")
    run_cli(f"patterns in.fa --min-support 2 -o {filename}")
    page = render_page(PatternResult("motifs", Path(filename), {}))
    assert "<td>GATTACA</td><td>7</td><td>2</td>" in page.html


def test_empty_table_has_no_figures(run_cli, filename):
    Path("in.lg").write_text("v 0 C\nv 1 N\ne 0 1\n")
    run_cli(f"patterns in.lg --min-support 2 -o {filename}")
    page = render_page(PatternResult("motifs", Path(filename), {}))
    assert "0 frequent patterns." in page.text
    assert page.count_elements("svg") == 0
