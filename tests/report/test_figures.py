import numpy as np
import pytest

from warpmill.report.content import ConsensusPlot, SweepPlot
from warpmill.report.figures import draw_figure


@pytest.mark.parametrize("accuracies", [[0, 1], [1, 1], [0, 0], [0.99, 1]])
def test_accuracy_axis_is_within_unit_interval(accuracies):
    plot = SweepPlot([np.column_stack([[0, 1], accuracies])], ["a", "b"], "window", "accuracy_1nn", is_fraction=True)
    y_min, y_max = draw_figure(plot).axes[0].get_ylim()
    assert 0 <= y_min <= min(accuracies) <= max(accuracies) <= y_max <= 1
    assert y_min < y_max


@pytest.mark.parametrize("label_count", [1, 2, 30])
def test_long_sweep_labels_are_inside_figure(label_count):
    labels = [f"clusters={index}, method=average, threshold=null, seed=12345" for index in range(label_count)]
    figure = draw_figure(SweepPlot([np.array([[0, 1]])], labels, "cluster", "pairs", is_fraction=False))
    figure.draw_without_rendering()
    for label in figure.axes[0].get_xticklabels():
        assert label.get_text() in labels
        assert figure.bbox.count_contains(label.get_window_extent().corners()) == 4


def test_long_consensus_downsampling_preserves_extrema():
    values = np.zeros((100_000, 1))
    values[12_345] = 9
    values[54_321] = -4
    plotted_values = draw_figure(ConsensusPlot(values)).axes[0].lines[0].get_ydata()
    assert len(plotted_values) < 2000
    assert (plotted_values.min(), plotted_values.max()) == (-4, 9)
