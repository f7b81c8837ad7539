"""The sequence formats that Biopython parses, and the options of sequence files."""

import io
from pathlib import Path

import pytest
from Bio import SeqIO
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from tests.support.readers import read_text, write_text
from warpmill import WarpmillError, read

SEQUENCE_BY_ID = {"one": "ACGT-ACGTAC" * 9, "two": "ACGTTACGTAC" * 9}
CLUSTAL = """CLUSTAL W (1.83) multiple sequence alignment

one   ACGT-ACGTAC
two   ACGTTACGTAC
      **** ******

one   GGA
two   GGA
      ***
"""
PIR = ">P1;ONE\nheat shock protein\nMKWLEEHHKLPQ*\n>P1;TWO\nsmall chaperone from yeast\nMKWLEEHHKLPQ*\n"
MSF = """!!NA_MULTIPLE_ALIGNMENT 1.0

  x.msf MSF: 6 Type: N 01/01/20 CompCheck: 1 ..

  Name: one Len: 6 Check: 1 Weight: 1.00
  Name: two Len: 6 Check: 2 Weight: 1.00

//

one ACG.AC
two ACGTAC
"""
SWISS_PROT = """ID   A_HUMAN                 Reviewed;           5 AA.
AC   P12345;
SQ   SEQUENCE   5 AA;  600 MW;  ABCDEF0123456789 CRC64;
     MKVLA
//
"""


def format_records(format_name):
    """Return SEQUENCE_BY_ID in Biopython's format `format_name`."""
    records = [
        SeqRecord(Seq(sequence), record_id, record_id, annotations={"molecule_type": "DNA"})
        for record_id, sequence in SEQUENCE_BY_ID.items()
    ]
    text_file = io.StringIO()
    SeqIO.write(records, text_file, format_name)
    return text_file.getvalue()


@pytest.mark.parametrize(
    "format_name",
    ["clustal", "stockholm", "pir", "genbank", "embl", "nexus", "phylip", "phylip-relaxed", "phylip-sequential"],
)
def test_format_is_detected_by_content(tmp_path, format_name):
    records = read_text(tmp_path / "x.txt.gz", "\ufeff\n" + format_records(format_name).replace("\n", "\r\n"))
    assert dict(zip(records.ids, records, strict=True)) == SEQUENCE_BY_ID


@pytest.mark.parametrize(
    ("text", "expected"),
    [(MSF, {"one": "ACG-AC", "two": "ACGTAC"}), (SWISS_PROT, {"P12345": "MKVLA"})],
    ids=["msf", "swiss"],
)
def test_format_without_biopython_writer_is_detected_by_content(tmp_path, text, expected):
    records = read_text(tmp_path / "x.dat", text)
    assert dict(zip(records.ids, records, strict=True)) == expected


@pytest.mark.parametrize(
    ("filename", "text", "edit_count"), [("x.aln", CLUSTAL, 1), ("x.pir", PIR, 0), ("x.fa", PIR, 0)]
)
def test_edit_distance_excludes_gaps_and_descriptions(run_cli, filename, text, edit_count):
    write_text(Path(filename), text)
    run_cli(f"nw {filename} --measure edits --device cpu -o out.tsv")
    assert Path("out.tsv").read_text().splitlines()[1].split("\t")[2] == str(edit_count)


@pytest.mark.parametrize(
    ("filename", "text", "expected_id"),
    [
        ("x.fa", ">P1;size=3\nMKWL\nEEHH*\n", "P1;size=3"),
        ("x.pir", ">a\nMKWLEEHH*\n", "a"),
        ("x.aln", ">a\nMKWLEEHH*", "a"),
    ],
)
def test_fasta_is_not_detected_as_another_format(tmp_path, filename, text, expected_id):
    records = read_text(tmp_path / filename, text)
    assert (records.ids, records[0]) == ([expected_id], "MKWLEEHH*")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (format_records("genbank")[:-30], "truncated"),
        (format_records("genbank").replace("acgt-acgta", "", 1), "Expected sequence length"),
        (format_records("genbank").partition("ORIGIN")[0] + "CONTIG      join(A.1:1..99)\n//\n", "no sequence"),
        (format_records("phylip-relaxed").replace("99", "98", 1), "PHYLIP alignment"),
        (CLUSTAL.replace("two   GGA", "six   GGA"), "cannot read it as clustal"),
        (PIR + ">P1;THREE\n", "lacks its description line"),
    ],
    ids=["truncated", "length", "contig", "phylip", "clustal", "pir"],
)
def test_invalid_file_is_rejected(tmp_path, text, message):
    with pytest.raises(WarpmillError, match=message):
        read_text(tmp_path / "x.txt", text)


@pytest.mark.parametrize("record", [">{}\nAC\n", "@{}\nAC\n+\nII\n"], ids=["fasta", "fastq"])
def test_full_titles_match_label_table(tmp_path, record):
    titles = ["vir/New Town/1/2020|A1", "vir/New Town/2/2020|A2"]
    labels_path = write_text(tmp_path / "labels.tsv", f"{titles[0]}\tearly\n{titles[1]}\tlate\n")
    records = read_text(tmp_path / "x.fa", "".join(map(record.format, titles)), full_titles=True, labels=labels_path)
    assert (records.ids, records.labels) == (titles, ["early", "late"])
    with pytest.raises(WarpmillError, match="set full_titles"):
        read(tmp_path / "x.fa", labels=labels_path)


def test_index_files_in_directory_are_skipped(tmp_path):
    for filename, text in {
        "a.fa": ">a\nAC\n",
        "a.fa.fai": "a\t2\t3\t2\t3\n",
        "a.dict": "@HD",
        "b.fa": ">b\nAA",
    }.items():
        write_text(tmp_path / filename, text)
    assert read(tmp_path).ids == read(tmp_path / "*").ids == ["a", "b"]
    write_text(tmp_path / "c.csv", "1.5,2\n")
    with pytest.raises(WarpmillError, match=r"a\.fa contains sequences, but c\.csv contains series"):
        read(tmp_path)
