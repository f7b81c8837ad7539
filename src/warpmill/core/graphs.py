"""Labelled graphs in flat arrays: the output of the graph readers and the input of pattern mining."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np

from warpmill.core.arrays import compute_content_digest, compute_offsets
from warpmill.core.collection import Collection, make_ids_unique
from warpmill.core.errors import WarpmillError, format_count

if TYPE_CHECKING:
    import networkx

log = logging.getLogger(__name__)

UNLABELLED = "*"
GRAPH_FLAG_NAMES = ("directed", "are_molecules")


class Labels(NamedTuple):
    """Dictionary-encoded labels: item i has the label `names[codes[i]]`.

    `names` is sorted, so codes compare as their strings do.
    """

    codes: np.ndarray
    names: list[str]

    @classmethod
    def from_strings(cls, labels: Sequence[str]) -> "Labels":
        """Encode `labels`, which has one string per item."""
        names = sorted(set(labels))
        code_by_name = {name: code for code, name in enumerate(names)}
        return cls(np.fromiter(map(code_by_name.__getitem__, labels), np.int32, len(labels)), names)

    def rename_labels(self, new_names: Mapping[str, str]) -> "Labels":
        """Replace each label that is a key of `new_names` by its value."""
        renamed_labels = Labels.from_strings([new_names.get(name, name) for name in self.names])
        return Labels(renamed_labels.codes[self.codes], renamed_labels.names)

    def select_items(self, indices: np.ndarray) -> "Labels":
        """Return the labels of the items at `indices`, which may be a mask."""
        return Labels(self.codes[indices], self.names)

    def to_strings(self) -> list[str]:
        """Return the label of each item."""
        return [self.names[code] for code in self.codes.tolist()]


@dataclass(frozen=True, eq=False, repr=False)
class Graphs:
    """One graph without loops and repeated edges, or a collection of them.

    Attributes
    ----------
    offsets : numpy.ndarray
        Graph `g` has the vertex indices from `offsets[g]` to `offsets[g + 1]`.
    vertex_ids : list of str
        The id of each vertex in the input.
    vertex_labels : Labels
        The label of each vertex.
    edges : numpy.ndarray
        Vertex indices of shape (edges, 2): the source and the target if `directed`, or else in increasing order.
    edge_labels : Labels or None
        The label of each edge.
    ids : list of str
        The unique id of each graph.
    labels : list of str or None
        The class label of each graph.
    source : str
        The file or argument that the graphs came from, for messages.
    directed : bool
        Whether edges have a direction. If so, `u -> v` and `v -> u` are two edges, each with its own label.
    are_molecules : bool
        Whether the vertices are atoms and the edges are bonds, with labels such as `c`, `N+` and `double`.
    """

    offsets: np.ndarray
    vertex_ids: list[str]
    vertex_labels: Labels
    edges: np.ndarray
    edge_labels: Labels | None
    ids: list[str]
    labels: list[str] | None = None
    source: str = "input"
    directed: bool = False
    are_molecules: bool = False
    kind = "graphs"

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        size_description = (
            f"{len(self.vertex_ids):,} vertices and {len(self.edges):,} {'directed ' * self.directed}edges"
        )
        return f"<{format_count(len(self), 'graph')} of {size_description} from {self.source}>"

    def compute_digest(self) -> str:
        """Return the SHA-256 of the structure, ids and labels."""
        vertex_labels = self.vertex_labels.to_strings()
        edge_labels = self.edge_labels.to_strings() if self.edge_labels else None
        flag_lists = [[name] for name in GRAPH_FLAG_NAMES if getattr(self, name)]
        return compute_content_digest(
            self.offsets, self.edges, self.vertex_ids, self.ids, vertex_labels, edge_labels, self.labels, *flag_lists
        )

    def get_graph_indices(self) -> np.ndarray:
        """Return the index of the graph that each vertex belongs to."""
        return np.repeat(np.arange(len(self), dtype=np.int32), np.diff(self.offsets))

    def induce_subgraph(self, vertices: np.ndarray) -> "Graphs":
        """Return the subgraph induced by the sorted indices `vertices`, without the graphs that have none of them."""
        new_indices = np.full(len(self.vertex_ids), -1, np.int32)
        new_indices[vertices] = np.arange(len(vertices))
        edge_mask = (new_indices[self.edges] >= 0).all(axis=1)
        graph_indices, vertex_counts = np.unique(self.get_graph_indices()[vertices], return_counts=True)
        return replace(
            self,
            offsets=compute_offsets(vertex_counts),
            vertex_ids=[self.vertex_ids[vertex] for vertex in vertices.tolist()],
            vertex_labels=self.vertex_labels.select_items(vertices),
            edges=new_indices[self.edges[edge_mask]],
            edge_labels=self.edge_labels and self.edge_labels.select_items(edge_mask),
            ids=[self.ids[index] for index in graph_indices],
            labels=self.labels and [self.labels[index] for index in graph_indices],
        )

    def simplify_edges(self, has_both_directions: bool = False) -> "Graphs":
        """Remove loops and repeated edges, and log their counts.

        With `has_both_directions`, for formats that list both directions of an edge, one repeat per edge is not logged.
        """
        edges = self.edges.astype(np.int64)
        if not self.directed:
            edges.sort(axis=1)
        non_loop_indices = np.flatnonzero(edges[:, 0] != edges[:, 1])
        edge_keys = edges[non_loop_indices, 0] * len(self.vertex_ids) + edges[non_loop_indices, 1]
        _, first_occurrences = np.unique(edge_keys, return_index=True)
        retained_indices = np.sort(non_loop_indices[first_occurrences])
        expected_copy_count = 2 if has_both_directions and not self.directed else 1
        repeat_count = max(len(non_loop_indices) - len(retained_indices) * expected_copy_count, 0)
        loop_count = len(edges) - len(non_loop_indices)
        if repeat_count or loop_count:
            message = "%s: dropped %d loops and %d repeated edges; an edge keeps its first label"
            log.info(message, self.source, loop_count, repeat_count)
        edge_labels = self.edge_labels and self.edge_labels.select_items(retained_indices)
        return replace(self, edges=edges[retained_indices].astype(np.int32), edge_labels=edge_labels)


type Records = Collection | Graphs


def create_single_graph(
    vertex_ids: list[str], edges: np.ndarray, source: str, directed: bool, edge_labels: Labels | None = None
) -> Graphs:
    """Return the graph of `edges` between the unlabelled `vertex_ids`. The caller must simplify its edges."""
    vertex_labels = Labels(np.zeros(len(vertex_ids), np.int32), [UNLABELLED])
    offsets = np.array([0, len(vertex_ids)])
    return Graphs(offsets, vertex_ids, vertex_labels, edges, edge_labels, ["0"], source=source, directed=directed)


class GraphBuilder:
    """Accumulate graphs whose vertices have arbitrary string ids.

    Each `position` locates an item in `source` for error messages, and counts the `position_unit`.
    """

    def __init__(self, source: str, position_unit: str = "line") -> None:
        self._source = source
        self._position_unit = position_unit
        self._graph_ids: list[str] = []
        self._graph_labels: list[str | None] = []
        self._vertex_counts: list[int] = []
        self._vertex_ids: list[str] = []
        self._vertex_labels: list[str] = []
        self._edge_endpoints: list[int] = []
        self._edge_labels: list[str] = []
        # The state of the current graph, whose edges are resolved to vertex indices when it ends.
        self._vertex_index_by_id: dict[str, int] = {}
        self._pending_edges: list[tuple[str, str, int]] = []

    def start_graph(self, graph_id: str = "", label: str | None = None) -> None:
        """End the current graph and start one with `graph_id` and `label`. Optional for the first graph."""
        self._end_graph()
        self._graph_ids.append(graph_id)
        self._graph_labels.append(label)

    def add_vertex(self, vertex_id: str, label: str, position: int) -> None:
        """Add a vertex to the current graph. A repeated `vertex_id` must have the same `label`."""
        if vertex_id not in self._vertex_index_by_id:
            self._vertex_index_by_id[vertex_id] = len(self._vertex_ids)
            self._vertex_ids.append(vertex_id)
            self._vertex_labels.append(label)
            return
        previous_label = self._vertex_labels[self._vertex_index_by_id[vertex_id]]
        if previous_label != label:
            raise self.create_error(position, f"the vertex {vertex_id!r} already has the label {previous_label!r}")

    def add_edge(self, source_id: str, target_id: str, label: str, position: int) -> None:
        """Add an edge from `source_id` to `target_id`, which may be added later. An empty `label` means unlabelled."""
        self._pending_edges.append((source_id, target_id, position))
        self._edge_labels.append(label)

    def create_error(self, position: int, reason: str) -> WarpmillError:
        """Return an error that names the source and `position`, followed by `reason`."""
        return WarpmillError(f"{self._source}: {self._position_unit} {position}: {reason}")

    def build_graphs(self, directed: bool = False) -> Graphs:
        """Return the graphs, which are `directed` or not, without loops and repeated edges.

        The result has class labels only if there are multiple graphs and all are labelled.
        """
        self._end_graph()
        if not self._vertex_ids:
            raise WarpmillError(f"{self._source}: the input contains no vertices")
        graph_labels = [label for label in self._graph_labels if label is not None]
        graphs = Graphs(
            offsets=compute_offsets(self._vertex_counts),
            vertex_ids=self._vertex_ids,
            vertex_labels=Labels.from_strings(self._vertex_labels),
            edges=np.array(self._edge_endpoints, np.int32).reshape(-1, 2),
            edge_labels=Labels.from_strings(self._edge_labels) if any(self._edge_labels) else None,
            ids=make_ids_unique(self._graph_ids, len(self._vertex_counts), self._source),
            labels=graph_labels if 1 < len(graph_labels) == len(self._graph_ids) else None,
            source=self._source,
            directed=directed,
        )
        return graphs.simplify_edges()

    def _end_graph(self) -> None:
        index_by_id = self._vertex_index_by_id
        for source_id, target_id, position in self._pending_edges:
            if source_id not in index_by_id or target_id not in index_by_id:
                unknown_id = target_id if source_id in index_by_id else source_id
                raise self.create_error(position, f"the edge references {unknown_id!r}, which is not a known vertex")
            self._edge_endpoints += index_by_id[source_id], index_by_id[target_id]
        if index_by_id and not self._graph_ids:
            self._graph_ids.append("")
            self._graph_labels.append(None)
        if self._graph_ids:
            self._vertex_counts.append(len(index_by_id))
        self._vertex_index_by_id = {}
        self._pending_edges = []


def convert_networkx_graphs(
    graphs: "Sequence[networkx.Graph]", source: str = "graph", directed: Literal["auto"] | bool = "auto"
) -> Graphs:
    """Convert NetworkX `graphs`. The attribute `label` contains the labels of vertices, edges and graphs.

    With `directed` "auto", the result is directed if any graph is. An undirected edge then has both directions.
    """
    is_directed = any(graph.is_directed() for graph in graphs) if directed == "auto" else directed
    builder = GraphBuilder(source, "index")
    attribute_names: set[str] = set()
    for index, graph in enumerate(graphs):
        graph_label = str(graph.graph["label"]) if "label" in graph.graph else None
        builder.start_graph(str(graph.name), graph_label)
        for vertex, label in graph.nodes(data="label", default=UNLABELLED):
            builder.add_vertex(str(vertex), str(label), index)
        edge_view = (graph.to_directed(as_view=True) if is_directed else graph).edges
        for source_vertex, target_vertex, label in edge_view(data="label", default=""):
            builder.add_edge(str(source_vertex), str(target_vertex), str(label), index)
        attribute_names.update(*graph.nodes.values())
    if attribute_names and "label" not in attribute_names:
        message = "%s: no vertex has the attribute label, so all vertices are unlabelled; their attributes are %s"
        log.warning(message, source, list(attribute_names))
    return builder.build_graphs(is_directed)
