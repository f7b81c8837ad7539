from tests.support.report_pages import render_page
from warpmill.report.results import SweepResult
from warpmill.report.sweep_section import build_sweep_section


def test_each_result_column_has_a_curve_per_combination_of_other_options(tmp_path):
    path = tmp_path / "summary.tsv"
    path.write_text(
        "window\tznorm\tfolder\taccuracy_1nn\tpairs\tclusters\n"
        "0\ttrue\ta\t0.5\t7\t\n"
        "0\tfalse\tb\t0.25\t\t\n"
        "5%\ttrue\tc\t1.0\t9\t\n"
    )
    accuracy_panel, pairs_panel = build_sweep_section(SweepResult("sweep", path)).panel_groups[0].panels
    assert accuracy_panel.legend == ["znorm=true", "znorm=false"]
    assert [curve.tolist() for curve in accuracy_panel.plot.curves] == [[[0, 0.5], [1, 1]], [[0, 0.25]]]
    assert accuracy_panel.plot.is_fraction
    assert pairs_panel.legend == ["znorm=true"]
    assert not pairs_panel.plot.is_fraction


def test_json_object_is_shortened_in_tick_label(tmp_path):
    path = tmp_path / "summary.tsv"
    path.write_text('cluster\tfolder\tclusters\n"{""clusters"": 3, ""method"": ""average""}"\ta\t3\n')
    (tick_texts,) = render_page(SweepResult("sweep", path)).svg_texts
    assert "clusters=3, method=average" in tick_texts
