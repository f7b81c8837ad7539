"""Read a TUDataset directory, in which line i of each file describes vertex, edge or graph i, counting from 1."""

from pathlib import Path

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.graphs import UNLABELLED, Graphs, Labels
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import read_lines


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the graphs in the directory `path`, with any vertex, edge and graph labels."""
    edge_path, *other_edge_paths = sorted(path.glob("[!.]*_A.txt"))
    if other_edge_paths:
        raise WarpmillError(
            f"{path}: contains both {edge_path.name} and {other_edge_paths[0].name}; use one directory per dataset"
        )
    dataset_name = edge_path.name.removesuffix("_A.txt")
    indicator_path = path / f"{dataset_name}_graph_indicator.txt"
    vertex_graph_ids = _read_integers(indicator_path, 1)[:, 0]
    vertex_count = len(vertex_graph_ids)
    edges = _read_integers(edge_path, 2)
    is_zero_based = edges.min() == 0 and edges.max() < vertex_count
    first_vertex_id = 0 if is_zero_based else 1
    edges -= first_vertex_id
    _check_edges(edges, vertex_graph_ids, edge_path, indicator_path)

    graph_ids, vertex_counts = np.unique(vertex_graph_ids, return_counts=True)
    vertex_order = np.argsort(vertex_graph_ids, kind="stable")
    vertex_labels = _read_labels(path / f"{dataset_name}_node_labels.txt", vertex_count, "vertices")
    edge_labels = _read_labels(path / f"{dataset_name}_edge_labels.txt", len(edges), "edges")
    graphs = Graphs(
        offsets=compute_offsets(vertex_counts),
        vertex_ids=list(map(str, (vertex_order + first_vertex_id).tolist())),
        vertex_labels=Labels.from_strings(vertex_labels or [UNLABELLED] * vertex_count).select_items(vertex_order),
        edges=np.argsort(vertex_order)[edges],
        edge_labels=Labels.from_strings(edge_labels) if edge_labels else None,
        ids=list(map(str, graph_ids.tolist())),
        labels=_read_labels(path / f"{dataset_name}_graph_labels.txt", len(graph_ids), "graphs"),
        source=str(path),
        directed=options.directed is True,
    )
    return graphs.simplify_edges(has_both_directions=True)


def _check_edges(edges: np.ndarray, vertex_graph_ids: np.ndarray, edge_path: Path, indicator_path: Path) -> None:
    """Reject `edges` whose vertex indices are out of range or differ in `vertex_graph_ids`."""
    vertex_count = len(vertex_graph_ids)
    invalid_rows = np.flatnonzero(((edges < 0) | (edges >= vertex_count)).any(axis=1))
    if invalid_rows.size:
        raise WarpmillError(
            f"{edge_path}: line {invalid_rows[0] + 1}: the edge references an unknown vertex: "
            f"{indicator_path.name} lists {vertex_count:,}"
        )
    invalid_rows = np.flatnonzero(vertex_graph_ids[edges[:, 0]] != vertex_graph_ids[edges[:, 1]])
    if invalid_rows.size:
        raise WarpmillError(f"{edge_path}: line {invalid_rows[0] + 1}: the edge connects vertices of different graphs")


def _read_labels(path: Path, item_count: int, item_noun: str) -> list[str] | None:
    """Return the `item_count` labels at `path`, one per line, or None if the file does not exist."""
    if not path.exists():
        return None
    labels = [line.strip() for line in read_lines(path)]
    while not labels[-1]:
        labels.pop()
    if len(labels) != item_count:
        raise WarpmillError(f"{path}: the file has {len(labels):,} labels for {item_count:,} {item_noun}")
    return labels


def _read_integers(path: Path, column_count: int) -> np.ndarray:
    """Return the integers at `path` as (lines, `column_count`)."""
    with wrap_read_errors(path, "it as integers"):
        values = np.loadtxt([line.replace(",", " ") for line in read_lines(path)], np.int64, ndmin=2)
    if values.shape[1] != column_count:
        raise WarpmillError(f"{path}: expected {column_count} integers in each line, found {values.shape[1]}")
    return values
