"""Render plots as SVG elements that can share one HTML page."""

import hashlib
import io
import pickle
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING
from xml.etree import ElementTree

import matplotlib
from matplotlib.backends.backend_svg import FigureCanvasSVG

from warpmill.report.content import Dendrogram, Plot
from warpmill.report.figures import LEAF_GROUP_ID, draw_figure

if TYPE_CHECKING:
    from matplotlib.typing import RcKeyType

_TEXT_COLOR = "#1c2430"
_GRID_COLOR = "#dfe3e8"
_STYLE: dict["RcKeyType", object] = {
    "svg.fonttype": "none",  # Text remains text instead of glyph outlines.
    "svg.hashsalt": "warpmill",  # Without a salt, element ids are random.
    "text.parse_math": False,  # A record id may contain dollar signs.
    "text.color": _TEXT_COLOR,
    "font.sans-serif": ["DejaVu Sans"],  # Matplotlib bundles this font, so text metrics are the same on every machine.
    "font.size": 11,
    "image.composite_image": False,
    "path.snap": False,
    "axes.titley": 1.0,  # A fixed position skips the measurement of all tick labels.
    "axes.facecolor": "none",
    "axes.edgecolor": _GRID_COLOR,
    "axes.spines.left": False,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": _GRID_COLOR,
    "xtick.color": _GRID_COLOR,
    "xtick.labelcolor": _TEXT_COLOR,
    "ytick.labelcolor": _TEXT_COLOR,
    "axes.labelcolor": _TEXT_COLOR,
    "ytick.left": False,
}
_NO_METADATA = {"Creator": None, "Date": None, "Format": None, "Type": None}
_EXCESS_DIGITS = re.compile(r"(?<=\.\d\d)\d+")
_style_lock = threading.Lock()  # rcParams are global, so overlapping contexts would restore each other's values.


def render_plots(plots: Sequence[Plot]) -> list[str]:
    """Return an `<svg>` element for each of `plots`. Element ids are unique across the list."""
    document_by_digest: dict[bytes, str] = {}
    elements = []
    with _apply_style():
        for index, plot in enumerate(plots):
            # The combinations of a sweep often have identical plots, which are drawn only once.
            digest = hashlib.sha256(pickle.dumps(plot)).digest()
            if digest not in document_by_digest:
                document_by_digest[digest] = _render_document(plot)
            elements.append(_convert_to_inline(document_by_digest[digest], plot, f"figure{index}-"))
    return elements


@contextmanager
def _apply_style() -> Iterator[None]:
    """Replace the caller's Matplotlib settings by the defaults and `_STYLE`, until the context exits."""
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with _style_lock, matplotlib.rc_context(defaults | _STYLE), warnings.catch_warnings():
        # The browser renders the text with its own fonts, so a glyph that Matplotlib lacks is still displayed.
        warnings.filterwarnings("ignore", r"Glyph \d+ .*missing from|Matplotlib currently does not support")
        yield


def _render_document(plot: Plot) -> str:
    """Return `plot` as a standalone SVG document."""
    buffer = io.StringIO()
    FigureCanvasSVG(draw_figure(plot)).print_svg(buffer, metadata=_NO_METADATA)
    return buffer.getvalue()


def _convert_to_inline(document: str, plot: Plot, id_prefix: str) -> str:
    """Convert the SVG `document` of `plot` to an HTML element whose ids start with `id_prefix`."""
    root = ElementTree.fromstring(document)
    for element in root.iter():
        element.tag = _strip_namespace(element.tag)
        element.attrib = {_strip_namespace(name): value for name, value in element.attrib.items()}
        element.tail = None
        if element.tag != "text":
            # This removes indentation, and a style sheet that would apply to the whole page.
            element.text = None
    if isinstance(plot, Dendrogram):
        _add_leaf_tooltips(root, plot.leaf_ids)
    for element in root.iter():
        _prefix_ids(element, id_prefix)
        if path_data := element.get("d"):
            element.set("d", " ".join(_EXCESS_DIGITS.sub("", path_data).split()))
    for dimension in ("width", "height"):
        root.set(dimension, root.attrib[dimension].removesuffix("pt"))
    return ElementTree.tostring(root, encoding="unicode")


def _strip_namespace(name: str) -> str:
    return name.rpartition("}")[2]


def _add_leaf_tooltips(root: ElementTree.Element, leaf_ids: Sequence[str]) -> None:
    """Add `leaf_ids` as tooltips to the leaves of the dendrogram `root`. Matplotlib has no API for tooltips."""
    leaf_elements = root.findall(f".//g[@id='{LEAF_GROUP_ID}']/path")
    for element, leaf_id in zip(leaf_elements, leaf_ids, strict=True):
        ElementTree.SubElement(element, "title").text = leaf_id


def _prefix_ids(element: ElementTree.Element, id_prefix: str) -> None:
    """Prepend `id_prefix` to the id of `element` and to its references. Remove group ids, which are unreferenced."""
    element_id = element.attrib.pop("id", None)
    if element_id and element.tag != "g":
        element.set("id", id_prefix + element_id)
    for name in ("href", "clip-path"):
        if name in element.attrib:
            element.set(name, element.attrib[name].replace("#", f"#{id_prefix}"))
