"""Draw consensus series, and recordings with their hits."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.patches import Polygon
from matplotlib.transforms import Affine2D

from warpmill.report.axes import (
    AXES_HEIGHT,
    AXES_WIDTH,
    NEUTRAL_COLOR,
    SMALL_FONT_SIZE,
    TOP_MARGIN,
    create_chart,
    create_locator,
)
from warpmill.report.content import ConsensusPlot, RecordingPlot, get_color

_MAX_SERIES_POINT_COUNT = 2 * AXES_WIDTH
_SPREAD_OPACITY = 0.22
_COVERAGE_HEIGHT = 22

_MEMBER_COLOR = "#c4c9d0"
_RECORDING_COLOR = "#566170"
_SPAN_OPACITY = 0.45


def draw_consensus(plot: ConsensusPlot) -> Figure:
    coverage_margin = 0 if plot.coverage is None else _COVERAGE_HEIGHT + TOP_MARGIN
    figure, axes = create_chart("sample", "", top_margin=TOP_MARGIN + coverage_margin)
    axes.add_collection(LineCollection(plot.members, colors=_MEMBER_COLOR, linewidths=0.6, zorder=0.9))
    for channel, values in enumerate(plot.values.T):
        color = get_color(channel)
        if plot.spread is not None:
            band = _compute_band(values - plot.spread[:, channel], values + plot.spread[:, channel])
            axes.add_artist(Polygon(band, color=color, alpha=_SPREAD_OPACITY, linewidth=0))
            axes.update_datalim(band)
        positions, minima, maxima = _compute_envelope(values, values)
        extremes = np.column_stack([minima, maxima]).ravel()
        marker = "o" if len(values) == 1 else ""
        axes.plot(positions.repeat(2), extremes, color=color, linewidth=1.5, marker=marker)
    axes.set_xlim(0, max(len(plot.values) - 1, 1))
    axes.xaxis.set_major_locator(create_locator(integer=True))
    if plot.coverage is not None:
        _draw_coverage(axes, plot.coverage)
    return figure


def _draw_coverage(axes: Axes, coverage: np.ndarray) -> None:
    """Draw `coverage` as an area above `axes`, which is faster than creating a second `Axes`."""
    # The x coordinate is a sample index, and the y coordinate is a fraction of the maximum coverage.
    to_points = Affine2D().scale(1, _COVERAGE_HEIGHT).translate(0, AXES_HEIGHT + TOP_MARGIN)
    transform = to_points.scale(1, 1 / AXES_HEIGHT) + axes.get_xaxis_transform()
    area = _compute_band(np.zeros(len(coverage)), coverage / (coverage.max() or 1))
    axes.add_artist(Polygon(area, color=NEUTRAL_COLOR, linewidth=0, transform=transform, clip_on=False))
    label = f"coverage {coverage.min():g}"
    if np.ptp(coverage):
        label += f" to {coverage.max():g}"
    axes.text(0, 1, label, transform=transform, fontsize=SMALL_FONT_SIZE, va="bottom")


def _compute_envelope(lower_values: np.ndarray, upper_values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the start index, minimum of `lower_values` and maximum of `upper_values` of each interval of a series.

    This bounds the size of the SVG without omitting a peak. A short series has one interval per sample.
    """
    starts = np.linspace(0, len(lower_values) - 1, min(len(lower_values), _MAX_SERIES_POINT_COUNT)).round().astype(int)
    return starts, np.minimum.reduceat(lower_values, starts), np.maximum.reduceat(upper_values, starts)


def _compute_band(lower_values: np.ndarray, upper_values: np.ndarray) -> np.ndarray:
    """Return the vertices of the polygon between the series `lower_values` and `upper_values`."""
    positions, minima, maxima = _compute_envelope(lower_values, upper_values)
    return np.concatenate([np.column_stack([positions, minima]), np.column_stack([positions, maxima])[::-1]])


def draw_recording(plot: RecordingPlot) -> Figure:
    figure, axes = create_chart("sample", "")
    for start, end, color in plot.spans:
        # The outline keeps a span visible that is narrower than a pixel.
        axes.axvspan(start, end - 1, color=color, alpha=_SPAN_OPACITY, linewidth=2)
    axes.plot(*plot.points.T, color=_RECORDING_COLOR, linewidth=0.8)
    if plot.query is not None:
        axes.plot(*plot.query.T, color=plot.query_color, linewidth=1.5)
    axes.margins(x=0.01)
    axes.xaxis.set_major_locator(create_locator(integer=True))
    return figure
