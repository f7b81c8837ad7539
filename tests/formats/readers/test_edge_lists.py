"""Edge lists and adjacency matrices, as graph tools and databases write them."""

import networkx
import pytest

from tests.support.readers import read_text, write_text
from warpmill import WarpmillError, read

# The path a-b-c-d, with the options that the file requires.
PATH_FILES = {
    "string_export": (
        "#node1\tnode2\tid1\tid2\tscore\na\tb\t1.P\t2.P\t0.9\nb\tc\t2.P\t3.P\t0.5\nc\td\t3.P\t4.P\t1\n",
        {},
    ),
    "string_links": ("protein1 protein2 combined_score\na b 900\nb c 150\nc d 400\n", {}),
    "commented_header": ("#node1\tnode2\na\tb\nb\tc\nc\td\n", {"header": True}),
    "commented_column_order": ("# weight,target,source\n0.5,b,a\n0.25,c,b\n1,d,c\n", {}),
    "spaced_commented_header": ("# source target\na b\nb c\nc d\n", {"header": True}),
    "konect": ("% sym positive\n% 3 4 4\na b 1 1200\nb c 1 1300\nc d 2 1400\n", {}),
    "networkx": ("a b {'weight': 3}\nb c {}\nc d {'weight': 2, 'note': 'x, y'}\n", {}),
    "gephi": (
        "Source,Target,Type,Id,Label,Weight\na,b,Undirected,0,,1\nb,c,Undirected,1,,1\nc,d,Undirected,2,,1\n",
        {},
    ),
    "quoted_line_break": ('from,to,note\na,b,"x\ny"\nb,c,z\nc,d,z\n', {}),
    "edge_ids": ("edge,regulator,gene\n0,a,b\n1,b,c\n2,c,d\n", {}),
    "title": ("Exported interactions, 2024, all\n\nfrom;to\na;b\nb;c\nc;d\n", {}),
    "named_columns": ("kind,TF,gene\nx,a,b\ny,b,c\nx,c,d\n", {"columns": "tf,gene"}),
    "adjacency": (",a,b,c,d\na,0,1,0,0\nb,1,0,1,0\nc,0,1,0,1\nd,0,0,1,0\n", {}),
    "permuted_adjacency": ("id,d,c,b,a\na,0,0,1,0\nb,0,1,0,1\nc,1,0,1,0\nd,0,1,0,0\n", {}),
    "adjacency_from_r": ('"a" "b" "c" "d"\n"a" 0 1 0 0\n"b" 1 0 1 0\n"c" 0 1 0 1\n"d" 0 0 1 0\n', {}),
}


def list_edges(graph):
    """Return the sorted edges of `graph` as pairs of vertex ids."""
    return sorted((graph.vertex_ids[source], graph.vertex_ids[target]) for source, target in graph.edges.tolist())


@pytest.mark.parametrize("dialect", PATH_FILES)
def test_dialects_parse_to_equal_edges(tmp_path, dialect):
    text, options = PATH_FILES[dialect]
    assert list_edges(read_text(tmp_path / "x.edges", text, **options)) == [("a", "b"), ("b", "c"), ("c", "d")]


@pytest.mark.parametrize(
    ("filename", "text"),
    [
        ("out.konect", "% sym unweighted\n% 3 4 4\n1 2\n2 3\n3 4\n"),
        ("x.csv", "u,v\n1,2\n2,3\n3,4\n"),
        ("x.mtx", "%%MatrixMarket matrix coordinate pattern symmetric\n% note\n4 4 3\n2 1\n3 2\n4 3\n"),
        ("x.edges", "%MatrixMarket matrix coordinate real general\r\n4 4 4\r\n1 2 .5\r\n2 3 2\r\n3 4 1\r\n1 4 0"),
    ],
    ids=["konect", "header", "matrix_market", "network_repository"],
)
def test_numbered_vertices_parse_to_equal_edges(tmp_path, filename, text):
    assert list_edges(read_text(tmp_path / filename, text, edge_list=True)) == [("1", "2"), ("2", "3"), ("3", "4")]


@pytest.mark.parametrize(
    ("text", "message", "options", "edge_count"),
    [
        ("TF,Target\nAAA1,BBB2\nBBB2,CCC3\n", "set header", {"header": True}, 2),
        ("# two edges\nID1 ID2\nAB1 AB2\nAB2 AB3\n", "set header", {"header": True}, 2),
        ("origin,goal,2020\nNOR,SWE,5\nSWE,FIN,7\n", "set header", {"header": True}, 2),
        ("0,1\n5,6\n6,7\n", "set header", {"header": True}, 2),
        ("% bip unweighted\n1 2\n2 3\n", "bipartite", {"format": "edge_list"}, 2),
        ("Ida,Jon\nKai,Lea\nLea,Max\n", "set header", {"header": False}, 3),
        ("a pp b\nb pp c\nc pp d\n", "in columns 1,3; set columns", {"columns": "1,3,2"}, 3),
        ("edge,u,v\n0,5,6\n1,6,7\n2,7,5\n3,7,8\n", "in columns 2,3; set columns", {"columns": [2, 3]}, 4),
        ("0 .5 0\n.5 0 2\n0 2 0\n", "set format to adjacency", {"format": "adjacency"}, 2),
        ("0 1 2\n1 2 0\n2 0 1\n", "set format to edge_list", {"format": "edge_list"}, 3),
        ("CCO,CC=O\nCC=O,CC(=O)O\n", "set format to edge_list", {"format": "edge_list"}, 2),
    ],
)
def test_ambiguous_file_is_read_with_advised_option(tmp_path, text, message, options, edge_count):
    path = write_text(tmp_path / "x.edges", text)
    with pytest.raises(WarpmillError, match=message):
        read(path)
    assert len(read(path, **options).edges) == edge_count


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",x,y,z\na,0,1,0\nb,1,0,1\n", "must be square"),
        ("1,0.5,0.25,0.75\n2,0.1,0.2,0.3\n", "measurements"),
        (",P,Q,R\nP,0,1,0\nQ,1,0,x\nR,0,1,0\n", "must be square"),
        ("1 2\n2 NA\n", "'NA' is a missing value"),
        ("1 2.0\n2 3.0\n", "'2' and '2.0' are equal"),
        ("1 2\n2E+00 3\n", r"'2' and '2E\+00' are equal"),
        ("1 2\n#REF! 3\n", "line 2: '#REF!' is a spreadsheet error"),
        ("a b\nb\nc d\n", "line 2: expected two vertices"),
        ("a b c d\nb c\n", "line 1: expected two vertices and an optional label"),
        ("New York Boston {}\n", "line 1: expected two vertices"),
        ('a,b\n"b,c\nc,d\n', "quoted cell"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 3 1\n1 3\n", r"square \(got 2 x 3"),
    ],
)
def test_invalid_file_is_rejected(tmp_path, text, message):
    with pytest.raises(WarpmillError, match=message):
        read_text(tmp_path / "x.edges", text)


def test_first_edge_that_equals_pandas_header_logs_warning(tmp_path, caplog):
    assert len(read_text(tmp_path / "x.edges", "0,1\n1,2\n2,0\n").edges) == 3
    assert "set header to true if pandas wrote it" in caplog.text


def test_fractional_column_is_not_label(tmp_path):
    assert read_text(tmp_path / "x.edges", "a b 0.5\nb c 1\n").edge_labels is None
    assert read_text(tmp_path / "x.edges", "a b 2\nb c 1\nc d\n").edge_labels.to_strings() == ["2", "1", ""]


def test_networkx_tuples_and_labels_are_read(tmp_path):
    graph = networkx.grid_2d_graph(1, 3)
    networkx.set_edge_attributes(graph, {((0, 0), (0, 1)): "a, b", ((0, 1), (0, 2)): 7}, "label")
    networkx.write_edgelist(graph, tmp_path / "x.edgelist")
    actual = read(tmp_path / "x.edgelist")
    assert actual.vertex_ids == list(map(str, graph))
    assert actual.edge_labels.to_strings() == ["a, b", "7"]


def test_hashtags_are_vertices(tmp_path):
    graph = read_text(tmp_path / "x.edges", "# note\n#a,#b\n#b,#c\n")
    assert list_edges(graph) == [("#a", "#b"), ("#b", "#c")]


def test_blank_vertex_label_is_reported_with_label_table(tmp_path):
    labels_path = write_text(tmp_path / "blank.csv", "id,label\nn1,A\nn2,\nn3,A\n")
    with pytest.raises(WarpmillError, match=r"'n2' has no label in .*blank\.csv"):
        read_text(tmp_path / "x.edges", "n1 n2\nn2 n3\n", labels=labels_path)
