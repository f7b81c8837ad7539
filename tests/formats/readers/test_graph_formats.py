"""The graph readers, alone and through `warpmill patterns`."""

import json
from pathlib import Path

import networkx
import numpy as np
import pandas as pd
import pytest

from tests.support.readers import read_text, write_text
from warpmill import WarpmillError, dtw_matrix, mine_patterns, read
from warpmill.formats.readers.labels import read_label_names

GRAPHML = """<?xml version="1.0"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">
<key id="d" for="node" attr.name="label"><default>C</default></key><key id="w" for="node" attr.name="size"/>
<graph edgedefault="undirected"><edge source="a" target="b"/><node id="a"/><node id="b"><data key="d">N</data></node>
<node id="c"/><node id="d"/><edge source="c" target="b"/>
<edge source="c" target="d"/></graph></graphml>"""
VERTEX_LABELS = "node,label\na,C\nb,N\nc,C\nd,C\n"
# The path graph C-N-C-C in each format.
PATH_GRAPH_FILES = {
    "from 0.lg": "t # 1\nv 0 C\nv 1 N\nv 2 C\nv 3 C\ne 0 1 0.5\ne 1 2 0.7\ne 2 3 1\n",
    "from 1": "\ufeff# note\r\nt # 0\r\nv 1 C\r\nv 2 N\r\nv 3 C\r\nv 4 C\r\ne 1 2\r\ne 2 3\r\ne 4 3\r\nt # -1\r\n",
    "gaps, loops.txt": "v 90 C\nv 7 N\nv x C\ne 90 7\ne 7 90\ne x x\ne x 7\ne x 5\nv 5 C\n",
    "degrees.graph": "t 4 3\nv 0 C 1\nv 1 N 2\nv 2 C 2\nv 3 C 1\ne 0 1\ne 1 2\ne 2 3\n",
    "g.graphml": GRAPHML,
    "plain.edges": "a b\nb c\nc d\n",
    "header.csv": "gene A;gene B;weight\na;b;0,5\nb;c;1\n\nc;d;2\n",
    "pandas.csv": ",0,1\n0,a,b\n1,b,c\n2,c,d\n",
}


@pytest.mark.parametrize("filename", PATH_GRAPH_FILES)
def test_formats_produce_equal_pattern_table(run_cli, filename):
    write_text(Path(filename), PATH_GRAPH_FILES[filename])
    command = f"patterns '{filename}' --min-support 1 -o out.tsv --keep maximal"
    if filename.endswith((".edges", ".csv")):
        command += f" --labels {write_text(Path('labels.csv'), VERTEX_LABELS)}"
    run_cli(command)
    assert Path("out.tsv").read_text().splitlines() == [
        "pattern\tvertices\tedges\tsupport\tvertex_labels\tedge_list\tclosed\tmaximal",
        '(0,1,C,-,C)(1,2,C,-,N)(2,3,N,-,C)\t4\t3\t1\t["C", "C", "N", "C"]\t'
        "[[0, 1, null], [1, 2, null], [2, 3, null]]\ttrue\ttrue",
    ]


@pytest.mark.parametrize(
    ("filename", "message"), [("gaps, loops.txt", "1 loops and 1 repeated"), ("from 0.lg", "edge labels are ignored")]
)
def test_dropped_edges_and_ignored_labels_are_logged(run_cli, filename, message):
    write_text(Path(filename), PATH_GRAPH_FILES[filename])
    assert message in run_cli(f"patterns '{filename}' --min-support 1 -o out.tsv")


def test_tu_directory_provides_class_labels_and_accepts_label_names(run_cli):
    text_by_suffix = {
        "A": "1, 2\n2, 1\n3, 4\n4, 3\n",
        "graph_indicator": "1\n1\n2\n2\n2\n",
        "node_labels": "0\n1\n1\n0\n0\n",
        "edge_labels": "5\n5\n5\n5\n",
        "graph_labels": "-1\n1\n",
    }
    for suffix, text in text_by_suffix.items():
        write_text(Path(f"set/S_{suffix}.txt"), text)
    write_text(Path("names.tsv"), "kind\tlabel\tname\nvertex\t0\tO\nvertex\t1\tC\nedge\t5\tdouble\nclass\t1\ttoxic\n")
    run_cli("patterns set --min-support 100% --label-names names.tsv --occurrences -o out.parquet")
    (row,) = pd.read_parquet("out.parquet").to_dict("records")
    assert (row["pattern"], row["support_-1"], row["support_toxic"]) == ("(0,1,C,double,O)", 1, 1)
    assert json.loads(row["occurrences"]) == ["1", "2"]
    write_text(Path("set/S_A.txt"), "1, 2\n2, 6\n")
    assert "S_A.txt: line 2: the edge references an unknown vertex" in run_cli(
        "patterns set --min-support 1 -o out.tsv", 1
    )


@pytest.mark.parametrize(
    ("filename", "text", "message"),
    [
        ("a.lg", "t # 0\nv 0 a\nt # 1\nv 1 a\ne 1 0\n", "line 5: the edge references '0', which is not a known vertex"),
        ("a.lg", "v 0 a\nv 0 b\n", "line 2: the vertex '0' already has the label 'a'"),
        ("a.lg", "v 0 a\ne 0\n", "line 2: expected"),
        ("a.edges", "a b\nb z\n", "'z' has no label in .*labels.csv"),
        ("a.graphml", GRAPHML.replace('target="d"', 'target="e"'), "line 5: the edge references 'e'"),
        ("a.graphml", GRAPHML.replace('"label"', '"kind"'), "set label_attribute"),
        ("a.graphml", GRAPHML[:-9], "cannot read it as GraphML"),
    ],
    ids=lambda value: value if value.isprintable() else "",
)
def test_invalid_file_is_rejected(tmp_path, filename, text, message):
    labels_path = write_text(tmp_path / "labels.csv", VERTEX_LABELS) if filename.endswith(".edges") else None
    with pytest.raises(WarpmillError, match=message):
        read_text(tmp_path / filename, text, labels=labels_path)


@pytest.mark.parametrize(("option", "value"), [("neighbors", 2), ("threshold", 3.5)])
def test_matrix_store_is_read_as_neighbor_or_threshold_graph(run_cli, series, option, value):
    write_text(Path("labels.tsv"), "".join(f"{row}\t{row % 2}\n" for row in range(len(series))))
    run_cli(f"dtw series.npy --labels labels.tsv --{option} {value} -o sparse.zarr")
    run_cli("dtw series.npy --labels labels.tsv -o dense.zarr")
    graph = read("sparse.zarr")
    result = dtw_matrix(series, **{option: value})
    if option == "neighbors":
        expected_pairs = zip(np.arange(len(series)).repeat(value), result.index.ravel(), strict=True)
    else:
        expected_pairs = zip(result.query, result.reference, strict=True)
    assert set(map(frozenset, graph.edges.tolist())) == set(map(frozenset, expected_pairs))
    table = mine_patterns(read("dense.zarr", **{f"graph_{option}": value}), 2, max_edges=2)
    assert table.equals(mine_patterns(graph, 2, max_edges=2))
    assert "(0,1,0,-,1)" in table.pattern.tolist()
    assert "graph_neighbors" in run_cli("patterns dense.zarr --min-support 1 -o out.tsv", 1)


@pytest.mark.parametrize(
    "text", ["kind,target,source\nx,b,a\ny,c,b\n", "Source,weight,Target,Label\na,1,b,x\nb,2,c,y\n"]
)
def test_header_selects_columns_of_edge_list(tmp_path, text):
    graph = read_text(tmp_path / "graph.edges", text)
    assert graph.vertex_ids == ["a", "b", "c"]
    assert graph.edges.tolist() == [[0, 1], [1, 2]]
    assert graph.edge_labels.to_strings() == ["x", "y"]


def test_header_selects_columns_of_label_names(tmp_path):
    path = write_text(tmp_path / "names.csv", "name,label,note\ncarbon,0,common\n")
    assert read_label_names(path)["vertex"]["0"] == "carbon"


def test_row_names_from_r_are_not_vertices(tmp_path):
    labels_path = write_text(tmp_path / "labels.txt", '"id" "label"\n"1" "c" "z"\n"2" "b" "y"\n"3" "a" "x"\n')
    graph = read_text(tmp_path / "x.edges", '"from" "to"\n"1" "a" "b"\n"2" "b" "c"\n', labels=labels_path)
    assert graph.vertex_ids == list("abc")
    assert graph.vertex_labels.to_strings() == list("xyz")
    assert graph.edges.tolist() == [[0, 1], [1, 2]]


def test_graphml_from_networkx_preserves_labels_of_mixed_types(tmp_path):
    graph = networkx.path_graph(3)
    networkx.set_node_attributes(graph, dict(enumerate([6, "O", 2.5])), "element")
    networkx.set_edge_attributes(graph, {(0, 1): {"bond": "single", "weight": 3, "length": 1.5}, (1, 2): {"bond": 2}})
    networkx.write_graphml(graph, tmp_path / "g.graphml")
    table = mine_patterns(read(tmp_path / "g.graphml"), 1, max_edges=1, edge_labels=True)
    assert sorted(table.pattern) == ["(0,1,2.5,2,O)", "(0,1,6,single,O)"]
