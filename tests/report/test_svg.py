import re

import matplotlib
import numpy as np
import pytest

from tests.support.report_pages import ParsedPage
from warpmill.report.content import BarChart, ConsensusPlot, Dendrogram, Heatmap, PatternDiagram, SweepPlot
from warpmill.report.svg import render_plots

pytestmark = pytest.mark.filterwarnings("error")


def create_plots(label="label"):
    """Return one plot of each kind. Four of them display `label`."""
    values = np.arange(4.0).reshape(2, 2)
    return [
        Heatmap(values, 0, 3, np.array([0, 1])),
        Dendrogram(np.array([[0, 1, 2.0]]), np.array([0, 1]), [label, "other"], None),
        BarChart(np.array([1, 2]), np.array([5, 3]), label, "patterns"),
        ConsensusPlot(values, values / 2, np.array([1.0, 2.0])),
        SweepPlot([values / 3], [label, "other"], "window", "pairs", is_fraction=False),
        PatternDiagram([label, "other"], ["red", "blue"], ((0, 1),), [None]),
    ]


def test_output_is_deterministic_and_independent_of_user_settings():
    expected = render_plots(create_plots())
    user_settings = {"text.usetex": True, "font.size": 30, "svg.image_inline": False, "image.origin": "lower"}
    with matplotlib.rc_context(user_settings):
        previous_settings = matplotlib.rcParams.copy()
        assert render_plots(create_plots()) == expected
        assert matplotlib.rcParams.copy() == previous_settings


def test_ids_are_unique_and_references_resolve_within_their_figure():
    elements = render_plots(create_plots() * 2)
    element_ids = ParsedPage("".join(elements)).get_attribute_values("id")
    assert len(element_ids) == len(set(element_ids)) > 0
    for element in elements:
        referenced_ids = re.findall(r'(?:href="|url\()#([\w-]+)', element)
        assert set(referenced_ids) <= set(ParsedPage(element).get_attribute_values("id"))


@pytest.mark.parametrize("label", [r"$\bad{$", r"\$5 or $x^2$", "配列🧬", "नमूना", '<b id="x">&amp;', "url(#a) --> ]]>"])
def test_label_is_displayed_literally_without_warnings(label, caplog):
    page = ParsedPage("".join(render_plots(create_plots(label))))
    assert sum(label in texts for texts in page.svg_texts) == 4
    assert not caplog.get_records("call")


def test_control_characters_in_label_are_replaced_by_spaces():
    page = ParsedPage("".join(render_plots(create_plots("a\x01b\nc"))))
    assert sum("a b c" in texts for texts in page.svg_texts) == 4
