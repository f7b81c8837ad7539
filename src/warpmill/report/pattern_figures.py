"""Draw a subgraph pattern as a diagram, or as a structural formula. Lengths are in points."""

import numpy as np
from matplotlib.collections import LineCollection, PathCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.path import Path
from matplotlib.transforms import Affine2D, Transform

from warpmill.report.axes import CHARACTER_WIDTH, POINTS_PER_INCH, SMALL_FONT_SIZE, create_figure, format_label
from warpmill.report.content import PatternDiagram
from warpmill.report.edge_shapes import compute_arrowheads, compute_bond_lines, separate_antiparallel_edges
from warpmill.report.layout import compute_vertex_positions

_PADDING = 6
_MIN_EDGE_LENGTH = 40
_ARROWHEAD_MARGIN = 16
_BOND_LENGTH = 32
_VERTEX_DIAMETER = 19
_MIN_FIGURE_SIZE = (160, 60)
_MAX_LABEL_LENGTH = 32
_EDGE_COLOR = "#888899"
_BOND_COLOR = "#333344"
_LABEL_ALIGNMENT = {"ha": "center", "va": "center_baseline"}
_LABEL_BOX = {"facecolor": "white", "linewidth": 0, "pad": 0.5}


def draw_pattern(plot: PatternDiagram) -> Figure:
    """Draw `plot` directly on a figure, because a diagram needs no axes."""
    vertex_labels = [format_label(label, _MAX_LABEL_LENGTH) for label in plot.vertex_labels]
    edge_labels = [format_label(label or "", _MAX_LABEL_LENGTH) for label in plot.edge_labels]
    vertex_width = max(CHARACTER_WIDTH * max(map(len, vertex_labels)), _VERTEX_DIAMETER)
    edge_label_width = CHARACTER_WIDTH * max(map(len, edge_labels))
    # edge_length must fit an edge label between two vertex labels.
    edge_length = max(vertex_width + edge_label_width + _PADDING, _MIN_EDGE_LENGTH)
    if plot.is_directed:
        edge_length += _ARROWHEAD_MARGIN
    if plot.is_molecule:
        edge_length = _BOND_LENGTH
    positions = compute_vertex_positions(len(vertex_labels), plot.edges) * edge_length
    padding = np.array([vertex_width, _VERTEX_DIAMETER]) + _PADDING
    figure_size = np.maximum(np.ptp(positions, axis=0) + padding, _MIN_FIGURE_SIZE).round()
    figure = create_figure(*figure_size)
    positions = positions + figure_size / 2
    transform = Affine2D().scale(1 / POINTS_PER_INCH) + figure.dpi_scale_trans
    if plot.is_molecule:
        _draw_structure(figure, plot, positions, transform)
        return figure

    segments = positions[np.array(plot.edges)]
    label_positions = segments.mean(axis=1)
    if plot.is_directed:
        segments, label_positions = separate_antiparallel_edges(segments, plot.edges)
        arrowheads = list(compute_arrowheads(segments, _VERTEX_DIAMETER / 2))
        figure.add_artist(PolyCollection(arrowheads, facecolors=_EDGE_COLOR, linewidths=0, transform=transform))
    figure.add_artist(LineCollection(list(segments), colors=_EDGE_COLOR, linewidths=1, transform=transform))
    circles = [Path.circle(position, _VERTEX_DIAMETER / 2) for position in positions]
    vertices = PathCollection(
        circles, facecolors="white", edgecolors=plot.vertex_colors, linewidths=2, transform=transform, zorder=2
    )
    figure.add_artist(vertices)
    for (x, y), label in zip(positions, vertex_labels, strict=True):
        figure.text(x, y, label, _LABEL_ALIGNMENT, transform=transform)
    for (x, y), edge_label in zip(label_positions, edge_labels, strict=True):
        if edge_label:
            figure.text(x, y, edge_label, _LABEL_ALIGNMENT, transform=transform, size=SMALL_FONT_SIZE, bbox=_LABEL_BOX)
    return figure


def _draw_structure(figure: Figure, plot: PatternDiagram, positions: np.ndarray, transform: Transform) -> None:
    """Draw `plot` on `figure` as a structural formula, with its atoms at `positions` in `transform`."""
    lines, line_styles = compute_bond_lines(positions, plot.edges, plot.edge_labels)
    figure.add_artist(
        LineCollection(lines, colors=_BOND_COLOR, linewidths=1.2, linestyles=line_styles, transform=transform)
    )
    for (x, y), label, color in zip(positions, plot.vertex_labels, plot.vertex_colors, strict=True):
        figure.text(x, y, label, _LABEL_ALIGNMENT, transform=transform, color=color, weight="bold", bbox=_LABEL_BOX)
