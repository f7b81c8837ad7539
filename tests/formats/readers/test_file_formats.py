"""The detection of formats, and the option `format`."""

import gzip

import pytest

from tests.support.readers import list_samples, read_text
from warpmill import WarpmillError, read

TSF = "# Süd\n@relation demo\n@attribute series_name string\n@attribute state string\n@data\nT1:a:1,2,4\nT2:b:2,3\n"
GRAPHML = """<?xml version="1.0"?><!-- note --><graphml><key id="k" for="node" attr.name="kind"/><graph>
<node id="a"><data key="k">{}</data></node><node id="b"><data key="k">1</data></node><edge source="a" target="b"/>
</graph></graphml>"""


@pytest.mark.parametrize(
    ("content", "format_name"),
    [
        (gzip.compress(b"BAM\x01\0\0\0\0"), "BAM"),
        (b"@HD\tVN:1.6\n", "SAM"),
        (gzip.compress(b"##fileformat=VCFv4.2\n"), "VCF"),
        (b"PK\x03\x04\x14\0[Content_Types].xml xl/workbook.xml", "Excel or OpenDocument"),
        (b"%PDF-1.7\n", "PDF"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
        (b"\n<!DOCTYPE html>\n", "HTML"),
        (b'Creator "igraph"\ngraph\n[\n', "GML"),
        (b"((a:1,b:2):1,c:3);\n", "Newick"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unsupported_file_is_named_by_content(tmp_path, content, format_name):
    (tmp_path / "x.csv").write_bytes(content)
    with pytest.raises(WarpmillError, match=f"x.csv: {format_name} files are not supported"):
        read(tmp_path / "x.csv")


def test_format_overrides_extension_of_file_and_directory(tmp_path):
    assert read_text(tmp_path / "x.json", ">a\nAC\n", format="fasta").ids == ["a"]
    assert read(tmp_path, format="fastq").ids == ["a"]


@pytest.mark.parametrize("filename", ["x.tsf", "x.txt"])
def test_tsf_attributes_provide_ids_and_labels(tmp_path, filename):
    (tmp_path / filename).write_text(TSF, encoding="cp1252")
    series = read(tmp_path / filename, label_column="state")
    assert (series.ids, series.labels) == (["T1", "T2"], ["a", "b"])
    assert list_samples(series) == [[1, 2, 4], [2, 3]]


def test_tsf_record_without_attribute_is_rejected(tmp_path):
    with pytest.raises(WarpmillError, match="line 7: expected 2 attributes, found 1"):
        read_text(tmp_path / "x.tsf", TSF.replace("b:", ""))


@pytest.mark.parametrize(("value", "expected_labels"), [("2", ["2", "1"]), ("0.51", ["*", "*"])])
def test_only_attribute_of_graphml_is_label_unless_fractional(tmp_path, value, expected_labels):
    assert read_text(tmp_path / "x.xml", GRAPHML.format(value)).vertex_labels.to_strings() == expected_labels


def test_fast5_read_without_signal_is_named(tmp_path):
    h5py = pytest.importorskip("h5py")
    with h5py.File(tmp_path / "x.fast5", "w") as file:
        file.create_group("read_r1/Raw").attrs["read_id"] = "r1"
        file.create_group("read_r1/channel_id")
    with pytest.raises(WarpmillError, match="read 'r1' has no signal"):
        read(tmp_path / "x.fast5")
