"""Labels from metadata tables and node tables."""

from functools import partial

import pytest

from tests.support.readers import read_text, write_text
from warpmill import WarpmillError, read
from warpmill.datasets.reference import resolve_reference_options

FASTA = ">s1\nACGTACGTAC\n>s2\nACGTACGTAA\n"
METADATA = "strain\tdate\tregion\ns1\t2020-01-01\tnorth\ns2\t2020-02-01\tsouth\n"


@pytest.mark.parametrize(
    ("text", "label_column"),
    [
        (METADATA, "region"),
        (METADATA, 3),
        (f"#{METADATA}", "Region"),
        ("region,year,accession\nsouth,2020,s2\nnorth,2021,s1\n", "region"),
        ("s1 north\ns2 south\n", None),
        ("My samples\n\nname;class;note\ns2;south;x\ns1;north;x\n", None),
        (",strain,region\n0,s1,north\n1,s2,south\n", None),
        ('"region"\n"s1" "north"\n"s2" "south"\n', None),
    ],
)
def test_labels_are_read_from_metadata_table(tmp_path, text, label_column):
    path = write_text(tmp_path / "meta.txt", text)
    assert read_text(tmp_path / "x.fa", FASTA, labels=path, label_column=label_column).labels == ["north", "south"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (METADATA, "could be in any of 'date', 'region'; set label_column to date, or label_column to region"),
        ("s1,a\ns2,b\ns1,c\n", "line 3: 's1' already has another label"),
        ("id,label\ns1,a\ns2,b,c\n", "line 3: expected 2 cells, found 3"),
        ("id,label\ns1,a\ns2,\n", "record 's2' has no label"),
    ],
)
def test_invalid_or_ambiguous_metadata_table_is_rejected(tmp_path, text, message):
    with pytest.raises(WarpmillError, match=message):
        read_text(tmp_path / "x.fa", FASTA, labels=write_text(tmp_path / "meta.txt", text))


def test_label_column_without_table_is_rejected(tmp_path):
    with pytest.raises(WarpmillError, match="label_column does not apply"):
        read_text(tmp_path / "x.fa", FASTA, label_column="region")


def test_label_column_selects_column_of_node_table(tmp_path, caplog):
    edges_path = write_text(tmp_path / "edges.csv", "Source,Target\n0,1\n1,2\n")
    nodes_path = write_text(tmp_path / "nodes.csv", "Id,Label,party\n0,Ida,red\n1,Jon,red\n2,Kai,red\n")
    read_graph = partial(read, edges_path, edge_list=True, labels=nodes_path)
    assert read_graph(label_column="party").vertex_labels.to_strings() == ["red"] * 3
    assert "set label_column" not in caplog.text
    assert read_graph().vertex_labels.to_strings() == ["Ida", "Jon", "Kai"]
    assert "set label_column" in caplog.text


def test_reference_inherits_label_column_only_with_labels(tmp_path):
    path = str(write_text(tmp_path / "x.fa", FASTA))
    options = {"labels": "meta.tsv", "label_column": "region"}
    assert resolve_reference_options(path, options, path, {}) == options
    assert resolve_reference_options(path, options, path, {"labels": None}) == {"labels": None}
