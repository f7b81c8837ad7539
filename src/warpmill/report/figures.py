"""Draw each kind of plot as a Matplotlib figure. Lengths are in points."""

import math
from typing import assert_never

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from matplotlib.transforms import Affine2D

from warpmill.report.axes import (
    AXES_HEIGHT,
    AXES_WIDTH,
    BOTTOM_MARGIN,
    CHARACTER_WIDTH,
    LEFT_MARGIN,
    NEUTRAL_COLOR,
    SMALL_FONT_SIZE,
    compute_rectangles,
    create_chart,
    create_figure,
    create_locator,
    format_label,
)
from warpmill.report.content import (
    BarChart,
    ConfusionMatrix,
    ConsensusPlot,
    Dendrogram,
    Heatmap,
    PatternDiagram,
    Plot,
    RecordingPlot,
    SweepPlot,
    get_color,
)
from warpmill.report.pattern_figures import draw_pattern
from warpmill.report.series_figures import draw_consensus, draw_recording

LEAF_GROUP_ID = "leaves"  # The SVG group that has one element per leaf of a dendrogram, indexed by leaf.

_STRIP_THICKNESS = 8  # Thickness of the colour bar and the cluster strips.
_GAP = 3  # Spacing between adjacent elements of a figure.

_HEATMAP_SIZE = 250
_HEATMAP_BOTTOM_MARGIN = 34
_HEATMAP_COLORMAP = LinearSegmentedColormap.from_list(
    "heatmap", ["#081d58", "#225ea8", "#41b6c4", "#c7e9b4", "#ffffe5"]
)

_MIN_DARK_CELL_FRACTION = 0.5
_MAX_LABELLED_LEAF_COUNT = 40
_MAX_LEAF_LABEL_LENGTH = 18
_BAR_WIDTH_FRACTION = 0.92
_MIN_VISIBLE_BAR_COUNT = 3

_MAX_SWEEP_TICK_COUNT = 12
_SWEEP_LABEL_DEGREES = 35


def draw_figure(plot: Plot) -> Figure:
    """Return a new figure that displays `plot`."""
    match plot:
        case Heatmap():
            return _draw_heatmap(plot)
        case Dendrogram():
            return _draw_dendrogram(plot)
        case BarChart():
            return _draw_bar_chart(plot)
        case ConsensusPlot():
            return draw_consensus(plot)
        case RecordingPlot():
            return draw_recording(plot)
        case ConfusionMatrix():
            return _draw_confusion_matrix(plot)
        case SweepPlot():
            return _draw_sweep(plot)
        case PatternDiagram():
            return draw_pattern(plot)
    assert_never(plot)


def _draw_heatmap(plot: Heatmap) -> Figure:
    left = _STRIP_THICKNESS + _GAP
    right = left + _HEATMAP_SIZE
    bottom = _HEATMAP_BOTTOM_MARGIN
    top = bottom + _HEATMAP_SIZE
    height = top + _GAP + _STRIP_THICKNESS
    figure = create_figure(right, height)
    axes = figure.add_axes((0, 0, 1, 1), xlim=(0, right), ylim=(0, height))
    axes.set_axis_off()

    def draw_image(fractions: np.ndarray, image_bottom: float, image_top: float) -> None:
        # Without interpolation, the SVG embeds one pixel per cell and the browser scales it.
        extent = (left, right, image_bottom, image_top)
        axes.imshow(_HEATMAP_COLORMAP(fractions, bytes=True), extent=extent, aspect="auto", interpolation="none")

    value_range = plot.distant_value - plot.close_value
    draw_image(((plot.values - plot.close_value) / (value_range or 1)).clip(0, 1), bottom, top)
    color_bar_top = bottom - 2 * _GAP
    color_bar_bottom = color_bar_top - _STRIP_THICKNESS
    draw_image(np.linspace(0, 1, _HEATMAP_SIZE)[None], color_bar_bottom, color_bar_top)
    axes.text(left, color_bar_bottom - _GAP, f"{plot.close_value:.4g}", ha="left", va="top")
    axes.text(right, color_bar_bottom - _GAP, f"{plot.distant_value:.4g}", ha="right", va="top")

    row_strip = plot.row_classes if plot.cluster_indices is None else plot.cluster_indices
    if row_strip is not None:
        starts, stops, colors = _compute_strip_segments(row_strip)
        rectangles = compute_rectangles(0, _STRIP_THICKNESS, top - stops, top - starts)
        axes.add_collection(PolyCollection(list(rectangles), facecolors=colors, linewidths=0), autolim=False)
    if plot.column_classes is not None:
        starts, stops, colors = _compute_strip_segments(plot.column_classes)
        rectangles = compute_rectangles(left + starts, left + stops, top + _GAP, height)
        axes.add_collection(PolyCollection(list(rectangles), facecolors=colors, linewidths=0), autolim=False)
    return figure


def _compute_strip_segments(categories: np.ndarray) -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return the start, stop and colour of each run of equal `categories`, along one side of a heatmap."""
    start_indices = np.flatnonzero(np.diff(categories, prepend=-1))
    boundaries = np.append(start_indices, len(categories)) * _HEATMAP_SIZE / len(categories)
    return boundaries[:-1], boundaries[1:], [get_color(category) for category in categories[start_indices]]


def _draw_confusion_matrix(plot: ConfusionMatrix) -> Figure:
    row_count, column_count = plot.counts.shape
    labels = [format_label(name, _MAX_LEAF_LABEL_LENGTH) for name in plot.class_names]
    label_width = CHARACTER_WIDTH * max(map(len, labels))
    is_rotated = label_width > AXES_WIDTH / column_count
    left_margin = max(label_width + BOTTOM_MARGIN, LEFT_MARGIN)
    figure, axes = create_chart(
        "predicted label",
        "label",
        left_margin=left_margin,
        y_label_offset=left_margin,
        bottom_margin=BOTTOM_MARGIN + (label_width if is_rotated else 0),
    )
    fractions = plot.counts / plot.counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(fractions, cmap="Blues", vmin=0, vmax=1, aspect="auto", interpolation="none")
    axes.grid(visible=False)
    axes.set_xticks(range(column_count), labels, rotation=90 if is_rotated else 0)
    axes.set_yticks(range(row_count), labels[:row_count])
    for row, column in np.argwhere(plot.counts).tolist():
        color = "white" if fractions[row, column] > _MIN_DARK_CELL_FRACTION else "black"
        text = str(plot.counts[row, column])
        axes.text(column, row, text, color=color, fontsize=SMALL_FONT_SIZE, ha="center", va="center_baseline")
    return figure


def _draw_dendrogram(plot: Dendrogram) -> Figure:
    leaf_count = len(plot.leaf_order)
    leaf_positions = plot.leaf_order.argsort() + 0.5
    labels = []
    if leaf_count <= _MAX_LABELLED_LEAF_COUNT:
        labels = [format_label(leaf_id, _MAX_LEAF_LABEL_LENGTH) for leaf_id in plot.leaf_ids]
    label_offset = _STRIP_THICKNESS + 2 * _GAP
    label_extent = CHARACTER_WIDTH * max(map(len, labels), default=0)
    figure, axes = create_chart("", "distance", bottom_margin=max(label_offset + label_extent, BOTTOM_MARGIN))
    axes.set_xticks([])
    axes.add_line(Line2D(*_compute_links(plot.merges, leaf_positions).T, color="#333333", linewidth=0.7, clip_on=False))
    axes.set_xlim(0, leaf_count)
    axes.set_ylim(0, plot.merges[:, 2].max() or 1)

    # The x coordinate is a leaf position, and the y coordinate is in points from the bottom of the axes.
    margin_transform = Affine2D().scale(1, 1 / AXES_HEIGHT) + axes.get_xaxis_transform()
    colors = [NEUTRAL_COLOR] if plot.cluster_indices is None else [get_color(index) for index in plot.cluster_indices]
    strip_bottom = -_GAP - _STRIP_THICKNESS
    rectangles = compute_rectangles(leaf_positions - 0.5, leaf_positions + 0.5, strip_bottom, -_GAP)
    strip = PolyCollection(
        list(rectangles), facecolors=colors, linewidths=0, transform=margin_transform, clip_on=False, gid=LEAF_GROUP_ID
    )
    axes.add_collection(strip, autolim=False)
    for leaf, label in enumerate(labels):
        axes.text(
            leaf_positions[leaf],
            -label_offset,
            label,
            transform=margin_transform,
            fontsize=SMALL_FONT_SIZE,
            rotation=90,
            rotation_mode="anchor",
            ha="right",
            va="center",
        )
    return figure


def _compute_links(merges: np.ndarray, leaf_positions: np.ndarray) -> np.ndarray:
    """Return the (x, y) points of the links in `merges` as one polyline, with a NaN point after each link."""
    nodes = [(position, 0.0) for position in leaf_positions.tolist()]
    points = []
    for left_node, right_node, height in merges.tolist():
        left_x, left_y = nodes[int(left_node)]
        right_x, right_y = nodes[int(right_node)]
        nodes.append(((left_x + right_x) / 2, height))
        points += [(left_x, left_y), (left_x, height), (right_x, height), (right_x, right_y), (math.nan, math.nan)]
    return np.array(points)


def _draw_bar_chart(plot: BarChart) -> Figure:
    figure, axes = create_chart(plot.x_label, plot.y_label)
    bin_width = plot.bin_width or 1
    half_width = bin_width * _BAR_WIDTH_FRACTION / 2
    rectangles = compute_rectangles(plot.centers - half_width, plot.centers + half_width, 0, plot.counts)
    axes.add_artist(PathPatch(Path.make_compound_path_from_polys(rectangles), color=get_color(0), linewidth=0))
    padding = bin_width * max(_MIN_VISIBLE_BAR_COUNT - len(plot.centers) + 1, 1) / 2
    axes.set_xlim(plot.centers.min() - padding, plot.centers.max() + padding)
    axes.set_ylim(0, plot.counts.max())
    axes.xaxis.set_major_locator(create_locator(integer=plot.bin_width is None))
    axes.yaxis.set_major_locator(create_locator(integer=True))
    return figure


def _draw_sweep(plot: SweepPlot) -> Figure:
    figure, axes = _create_categorical_chart(plot)
    for index, curve in enumerate(plot.curves):
        axes.plot(*curve.T, color=get_color(index), linewidth=2, marker="o", markersize=6, clip_on=False)
    if plot.is_fraction:
        y_min, y_max = axes.get_ylim()
        axes.set_ylim(max(y_min, 0), min(y_max, 1))
    elif all((curve[:, 1] % 1 == 0).all() for curve in plot.curves):
        axes.yaxis.set_major_locator(create_locator(integer=True))
    return figure


def _create_categorical_chart(plot: SweepPlot) -> tuple[Figure, Axes]:
    """Return a chart with the tick labels of `plot`. Labels that would overlap are rotated, in enlarged margins."""
    category_count = len(plot.tick_labels)
    stride = math.ceil(category_count / _MAX_SWEEP_TICK_COUNT)
    positions = range(0, category_count, stride)
    labels = [format_label(label) for label in plot.tick_labels[::stride]]
    label_width = CHARACTER_WIDTH * max(map(len, labels))
    if label_width <= AXES_WIDTH / len(labels):
        figure, axes = create_chart(plot.x_label, plot.y_label)
        axes.set_xticks(positions, labels)
    else:
        angle = math.radians(_SWEEP_LABEL_DEGREES)
        first_tick_offset = AXES_WIDTH / category_count / 2
        figure, axes = create_chart(
            plot.x_label,
            plot.y_label,
            left_margin=max(LEFT_MARGIN, label_width * math.cos(angle) - first_tick_offset),
            bottom_margin=BOTTOM_MARGIN + label_width * math.sin(angle),
        )
        axes.set_xticks(positions, labels, rotation=_SWEEP_LABEL_DEGREES, rotation_mode="anchor", ha="right")
    axes.set_xlim(-0.5, category_count - 0.5)
    return figure, axes
