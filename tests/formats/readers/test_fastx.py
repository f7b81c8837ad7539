"""FASTA and FASTQ."""

import gzip
import io

import pytest
from Bio import SeqIO

from tests.support.readers import read_text, write_text
from warpmill import WarpmillError, read
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers import fastx

FASTA = ">a first\nACGT\nacgu\n>b\n>c\nNNRY\n"
FASTQ = "@a first\nACGTacgu\n+\n@IIIIII+\n@b\n\n+\n\n@c\nNNRY\n+c\nIIII\n"
EXPECTED_SEQUENCES = ["ACGTacgu", "", "NNRY"]
DIALECTS = {
    "x.fa": FASTA,
    "windows.fasta": "\ufeff" + FASTA.replace("\n", "\r\n"),
    "no extension": "; a comment\n\n" + FASTA.replace("acgu\n", "#note\n ac gu \n\n").rstrip(),
    "title.txt": FASTA.replace("first", "Ærø"),
    "x.fq": FASTQ,
    "wrapped.fastq": FASTQ.replace("ACGT", "ACGT\n").replace("@III", "@\nIII\n").replace("\n", "\r\n") + "\n",
}


def parse_with_biopython(path):
    """Return Biopython's records of the file at `path`."""
    content = path.read_bytes()
    if path.suffix in (".gz", ".bgz"):
        content = gzip.decompress(content)
    if ".fastq" in path.name:
        file_format = "fastq"
    elif "pearson" in path.name:
        file_format = "fasta-pearson"
    else:
        file_format = "fasta-blast"
    return list(SeqIO.parse(io.StringIO(content.decode(), newline=None), file_format))


@pytest.mark.parametrize("compression_suffix", ["", ".gz"])
@pytest.mark.parametrize("filename", DIALECTS)
def test_dialects_parse_to_equal_records(tmp_path, filename, compression_suffix):
    records = read_text(tmp_path / f"{filename}{compression_suffix}", DIALECTS[filename])
    assert records.ids == ["a", "b", "c"]
    assert list(records) == EXPECTED_SEQUENCES


def test_repeated_ids_in_directory_are_suffixed(tmp_path, caplog):
    write_text(tmp_path / "1.fa", FASTA)
    write_text(tmp_path / "2.fq", FASTQ)
    assert read(tmp_path).ids == ["a", "b", "c", "a_2", "b_2", "c_2"]
    assert caplog.text.count("repeated ids") == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (FASTQ[:-3].encode(), "line 9: record 3, 'c': the record is truncated"),
        (FASTQ.replace("+c", "+d").encode(), "record 3, 'c': the title after . differs"),
        (FASTQ.replace("NNRY", "NN Y").encode(), "record 3, 'c': its sequence or qualities contain the character ' '"),
        (b"ACGT\n>a\nAC\n", "line 1: 'ACGT' was detected as a sequence"),
        (b"1,2,3\n", "neither FASTA nor FASTQ"),
        (gzip.compress(FASTA.encode())[:-9], "cannot read it"),
        (b"", "empty"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_invalid_file_is_rejected(tmp_path, content, message):
    path = tmp_path / "invalid.fa"
    path.write_bytes(content)
    with pytest.raises(WarpmillError, match=f"invalid.fa: .*{message}"):
        read(path)


def test_records_match_biopython_on_its_test_files(data_directory):
    paths = [path for path in (data_directory / "formats").glob("*/*") if path.name != "README"]
    assert len(paths) > 50
    for path in paths:
        if path.name.startswith("error_"):
            with pytest.raises(WarpmillError, match=r"record \d+, '"):
                read(path)
            continue
        expected = parse_with_biopython(path)
        actual = read(path)
        assert list(actual) == [str(record.seq) for record in expected], path
        for record_id, record in zip(actual.ids, expected, strict=True):
            assert record_id in (record.id, f"{record.id}_2"), path


@pytest.mark.parametrize("block_size", [1, 30, 100])
def test_records_and_line_numbers_are_independent_of_block_size(tmp_path, block_size):
    def read_fasta_in_blocks(text):
        return fastx.read_file(write_text(tmp_path / "x.fa", text), ReadOptions(), block_size)

    regular_fastq = "".join(f"@r{index}\nAC\n+\nII\n" for index in range(20))
    for text in (regular_fastq + DIALECTS["wrapped.fastq"], ">r\nA\nC\n" * 20 + FASTA):
        assert list(read_fasta_in_blocks(text)) == ["AC"] * 20 + EXPECTED_SEQUENCES
    with pytest.raises(WarpmillError, match="line 89: record 23, 'c'"):
        read_fasta_in_blocks(regular_fastq + FASTQ[:-3])
