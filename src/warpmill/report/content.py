"""The content of a report as plain data. `figures` draws the plots, and `page` lays out the sections."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

# The palette of Okabe and Ito, which readers with a colour vision deficiency can distinguish.
_PALETTE = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#f0e442", "#777777")
COLOR_COUNT = len(_PALETTE)


def get_color(index: int) -> str:
    """Return the colour of the category `index`. Colours repeat when the palette is exhausted."""
    return _PALETTE[index % len(_PALETTE)]


@dataclass(frozen=True)
class Heatmap:
    """A matrix whose colour scale runs from `close_value` (dark) to `distant_value` (light)."""

    values: np.ndarray
    close_value: float
    distant_value: float
    cluster_indices: np.ndarray | None  # One cluster index per row of `values`, in ascending order.
    row_classes: np.ndarray | None = None  # The colour index of each row's class, shown if there are no clusters.
    column_classes: np.ndarray | None = None


@dataclass(frozen=True)
class ConfusionMatrix:
    """`counts` by label (row) and predicted label (column). Both are indices into `class_names`."""

    counts: np.ndarray
    class_names: Sequence[str]


@dataclass(frozen=True)
class Dendrogram:
    """A hierarchical clustering. `leaf_ids` and `cluster_indices` are indexed by leaf, not by `leaf_order`."""

    merges: np.ndarray
    leaf_order: np.ndarray
    leaf_ids: Sequence[str]
    cluster_indices: np.ndarray | None


@dataclass(frozen=True)
class BarChart:
    """Counts as bars at `centers`. A `bin_width` of None means that the x values are integers."""

    centers: np.ndarray
    counts: np.ndarray
    x_label: str
    y_label: str
    bin_width: float | None = None


@dataclass(frozen=True)
class ConsensusPlot:
    """A consensus series. `values` and `spread` have shape (samples, channels), and `coverage` (samples,)."""

    values: np.ndarray
    spread: np.ndarray | None = None
    coverage: np.ndarray | None = None
    members: Sequence[np.ndarray] = ()  # The (x, y) points of each member that is drawn behind the consensus.


@dataclass(frozen=True)
class RecordingPlot:
    """The (x, y) `points` of a recording, with `spans` of (start, end, colour) or the points of a `query`."""

    points: np.ndarray
    spans: Sequence[tuple[int, int, str]] = ()
    query: np.ndarray | None = None
    query_color: str = _PALETTE[0]


@dataclass(frozen=True)
class SweepPlot:
    """One result column against one swept option. Each curve has rows of (index into `tick_labels`, value)."""

    curves: Sequence[np.ndarray]
    tick_labels: Sequence[str]
    x_label: str
    y_label: str
    is_fraction: bool


@dataclass(frozen=True)
class PatternDiagram:
    """A connected, labelled graph. `edges` contains pairs of vertex indices, as (source, target) if `is_directed`.

    With `is_molecule`, the labels are those of atoms and bonds.
    """

    vertex_labels: Sequence[str]
    vertex_colors: Sequence[str]
    edges: tuple[tuple[int, int], ...]
    edge_labels: Sequence[str | None]
    is_directed: bool = False
    is_molecule: bool = False


type Plot = (
    Heatmap | ConfusionMatrix | Dendrogram | BarChart | ConsensusPlot | RecordingPlot | SweepPlot | PatternDiagram
)


@dataclass(frozen=True)
class Panel:
    """A plot with its caption. Item `i` of `legend` names the curve that has the colour `get_color(i)`."""

    plot: Plot
    caption: str
    legend: Sequence[str] = ()


@dataclass(frozen=True)
class PanelGroup:
    """Panels that are displayed side by side, with an optional heading and explanation."""

    panels: Sequence[Panel]
    heading: str = ""
    note: str = ""


@dataclass(frozen=True)
class Table:
    """A table whose columns are the keys of its first row."""

    heading: str
    rows: Sequence[Mapping[str, object]]


@dataclass
class Section:
    """The part of the page that describes one result. `sentences` form its first paragraph."""

    name: str
    sentences: list[str]
    panel_groups: list[PanelGroup] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    provenance: dict[str, object] = field(default_factory=dict)
