"""The axes, margins and labels that all figures share.

Lengths are in points, which the page displays as CSS pixels. Margins are fixed, and repeated shapes share one artist,
because layout engines and artist creation dominate Matplotlib's run time.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

POINTS_PER_INCH = 72
AXES_WIDTH = 330
AXES_HEIGHT = 190
LEFT_MARGIN = 70
_RIGHT_MARGIN = 20
TOP_MARGIN = 18
BOTTOM_MARGIN = 42
_AXIS_LABEL_INSET = 14  # Distance from the edge of the figure to the inner edge of an axis label.
_MAX_TICK_INTERVAL_COUNT = 5
_TICK_STEPS = (1, 2, 5, 10)
SMALL_FONT_SIZE = 9
CHARACTER_WIDTH = 7  # Approximate width of one character at the default font size.
_MAX_LABEL_LENGTH = 80
NEUTRAL_COLOR = "#bbbbbb"


def create_figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width / POINTS_PER_INCH, height / POINTS_PER_INCH), dpi=POINTS_PER_INCH, frameon=False)


def create_chart(
    x_label: str,
    y_label: str,
    *,
    left_margin: float = LEFT_MARGIN,
    bottom_margin: float = BOTTOM_MARGIN,
    top_margin: float = TOP_MARGIN,
    y_label_offset: float = LEFT_MARGIN,
) -> tuple[Figure, Axes]:
    """Return a figure and its axes, labelled `x_label` and `y_label`. The margins and offset are in points."""
    width = left_margin + AXES_WIDTH + _RIGHT_MARGIN
    height = bottom_margin + AXES_HEIGHT + top_margin
    figure = create_figure(width, height)
    axes = figure.add_axes((left_margin / width, bottom_margin / height, AXES_WIDTH / width, AXES_HEIGHT / height))
    axes.set_xlabel(format_label(x_label))
    axes.set_ylabel(format_label(y_label))
    axes.xaxis.set_label_coords(0.5, (_AXIS_LABEL_INSET - bottom_margin) / AXES_HEIGHT)
    axes.yaxis.set_label_coords((_AXIS_LABEL_INSET - y_label_offset) / AXES_WIDTH, 0.5)
    axes.xaxis.set_major_locator(create_locator())
    axes.yaxis.set_major_locator(create_locator())
    return figure, axes


def create_locator(*, integer: bool = False) -> MaxNLocator:
    return MaxNLocator(_MAX_TICK_INTERVAL_COUNT, steps=_TICK_STEPS, integer=integer, min_n_ticks=1 if integer else 2)


def format_label(text: str, max_length: int = _MAX_LABEL_LENGTH) -> str:
    """Return `text` as one line that is valid in XML, with its middle elided if it exceeds `max_length`."""
    if len(text) > max_length:
        suffix_length = (max_length - 1) // 2
        prefix_length = max_length - 1 - suffix_length
        text = f"{text[:prefix_length]}\N{HORIZONTAL ELLIPSIS}{text[-suffix_length:]}"
    return "".join(character if character.isprintable() else " " for character in text)


def compute_rectangles(
    left: np.ndarray | float, right: np.ndarray | float, bottom: np.ndarray | float, top: np.ndarray | float
) -> np.ndarray:
    """Broadcast `left`, `right`, `bottom` and `top` to rectangle corners of shape (rectangles, 4, 2)."""
    coordinates = np.broadcast_arrays(left, bottom, left, top, right, top, right, bottom)
    return np.stack(coordinates, axis=-1).reshape(-1, 4, 2)
