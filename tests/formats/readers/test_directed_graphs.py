"""The option `directed`, and the flags of graphs in a collection store."""

import networkx
import pytest

from tests.support.readers import read_text
from warpmill import read
from warpmill.core.dataset import Dataset
from warpmill.formats.readers.graph_objects import collect_graph_input
from warpmill.storage.collection_store import read_collection_store, write_collection_store

DIRECTED_EDGES = [[0, 1], [1, 0], [2, 1]]
UNDIRECTED_EDGES = [[0, 1], [1, 2]]


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("x.edges", "a b\nb a\nc b\nc b\n"),
        ("x.lg", "v 0 A\nv 1 A\nv 2 A\ne 0 1\ne 1 0\ne 2 1\n"),
    ],
    ids=["edge_list", "gspan"],
)
def test_format_without_declaration_is_directed_only_by_option(tmp_path, filename, text):
    assert read_text(tmp_path / filename, text).edges.tolist() == UNDIRECTED_EDGES
    graph = read(tmp_path / filename, directed=True)
    assert graph.directed
    assert graph.edges.tolist() == DIRECTED_EDGES


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("x.edges", "% asym unweighted\n1 2\n2 1\n3 2\n"),
        ("x.edges", "# Directed graph: x.txt\n1 2\n2 1\n3 2\n"),
        ("x.edges", "Source,Target,Type\na,b,Undirected\nc,b,Directed\n"),
        ("x.edges", "0 1 0\n1 0 0\n0 1 0\n"),
        ("x.mtx", "%%MatrixMarket matrix coordinate pattern general\n3 3 3\n1 2\n2 1\n3 2\n"),
    ],
    ids=["konect", "snap", "gephi", "adjacency", "matrix_market"],
)
def test_declared_directions_are_followed_by_default(tmp_path, filename, text):
    graph = read_text(tmp_path / filename, text)
    assert graph.directed
    assert sorted(graph.edges.tolist()) == DIRECTED_EDGES
    assert read(tmp_path / filename, directed=False).edges.tolist() == UNDIRECTED_EDGES


def test_graphml_and_networkx_declare_direction(tmp_path):
    graph = networkx.DiGraph(DIRECTED_EDGES)
    networkx.write_graphml(graph, tmp_path / "x.graphml")
    for actual in (read(tmp_path / "x.graphml"), collect_graph_input(graph, "graph")):
        assert actual.directed
        assert actual.edges.tolist() == DIRECTED_EDGES
        assert collect_graph_input(actual, "graph", False).edges.tolist() == UNDIRECTED_EDGES
    for actual in (read(tmp_path / "x.graphml", directed=False), collect_graph_input(graph, "graph", False)):
        assert not actual.directed
        assert actual.edges.tolist() == UNDIRECTED_EDGES


def test_undirected_edge_in_directed_graphml_has_both_directions(tmp_path):
    text = """<graphml><graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>
    <edge source="a" target="b" directed="false"/><edge source="c" target="b"/></graph></graphml>"""
    assert read_text(tmp_path / "x.graphml", text).edges.tolist() == DIRECTED_EDGES


def test_direction_is_preserved_by_sample_and_store(tmp_path):
    graph = read_text(tmp_path / "x.edges", "a b\nb a\nc b\n", directed=True, sample=3)
    write_collection_store(tmp_path / "x.zarr", Dataset(graph, {"path": "x"}))
    actual = read_collection_store(str(tmp_path / "x.zarr")).records
    assert (actual.directed, actual.are_molecules) == (True, False)
    assert actual.compute_digest() == graph.compute_digest()
