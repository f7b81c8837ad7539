"""Test the input formats of reads, regions and candidates."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from Bio.Seq import Seq
from Bio.SeqRecord import SeqRecord

from tests.support.reads import write_alignment_inputs
from warpmill import WarpmillError, align_reads
from warpmill.core.collection import create_sequence_collection
from warpmill.formats.readers.candidates import CandidateReader


@pytest.mark.parametrize("chunk_size", [1, 2, 3, 100, 10_000])
def test_candidates_are_matched_to_reads_across_blocks_and_chunks(chunk_size):
    rng = np.random.default_rng(0)
    names = [f"r{index}" for index in range(500)]
    read_ids = [name for name in names for _ in range(rng.integers(1, 4))]
    # `rows` spans several blocks of the reader, and the rows of read r250 exceed two blocks.
    starts_by_name = {name: range(1200 if name == "r250" else rng.integers(7)) for name in names}
    rows = [(name, 0, start, 2000) for name in names for start in starts_by_name[name]]
    reader = CandidateReader(enumerate([*rows, ("r3", 0, 0, 9)]), create_sequence_collection(["A" * 2000]), "row")
    actual = [
        (chunk_start + read_index, start)
        for chunk_start in range(0, len(read_ids), chunk_size)
        for read_index, _, start, _, _ in reader.read_windows(read_ids[chunk_start : chunk_start + chunk_size]).tolist()
    ]
    assert actual == [(read_index, start) for read_index, name in enumerate(read_ids) for start in starts_by_name[name]]
    with pytest.raises(WarpmillError, match=f"row {len(rows)}: 'r3' is not a read id"):
        reader.check_exhausted()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r1\tchr(1)\t0\t9\nr0\tchr(1)\t0\t9\n", "line 2: 'r0' is not a read id, or is not in the order of the reads"),
        ("r1\tchr2\t0\t9\n", "line 1: there is no region 'chr2'"),
        ("r1\tchr(1)\t0\t9\nr1\tchr(1)\t0\t501\nr2\tchr2\tx\n", "line 2: 0 to 501 is not a window"),
        ("r1\tchr(1)\t0\t9\tx\n", "line 1: expected a read"),
    ],
)
def test_invalid_candidate_is_reported_with_its_line(run_cli, text, message):
    write_alignment_inputs()
    Path("windows.tsv").write_text(text)
    assert message in run_cli("align reads.fq regions.fa --candidates windows.tsv -o out.sam", 1)
    assert sorted(path.name for path in Path().iterdir()) == ["reads.fq", "regions.fa", "windows.tsv"]


def test_candidates_file_with_title_extra_columns_and_floats_is_parsed(tmp_path):
    def compute_starts(text):
        path = tmp_path / "windows.csv"
        path.write_text(text)
        return align_reads(["GATTACAGG"], ["GATTACAGGCCCGATTACAGG"], candidates=path).start.tolist()

    assert compute_starts("My windows\n\n,End,Start,Read,Region,note\n0,21.0,5.0,0,0,good\n") == [12]
    assert compute_starts("0,0,1e+01,2.1e+01\n") == [12]
    with pytest.raises(WarpmillError, match="the file is empty"):
        compute_starts("")


def test_candidates_in_memory_are_accepted_and_validated():
    def compute_mapped_flags(candidates):
        return align_reads(["GATTACAGG"] * 2, ["CCGATTACAGG"] * 2, candidates=candidates).mapped.tolist()

    frame = pd.DataFrame({"Region": [0], "read": [1], "end": [11], "start": [1], "note": ["x"]})
    assert compute_mapped_flags(frame) == [False, True]
    assert compute_mapped_flags([(0, 1, 1, 11, None)]) == [True, False]
    for window in ((5, 2), (-1, 4), (3, 3), (0, 12)):
        with pytest.raises(WarpmillError, match="is not a window of '0', which has length 11"):
            compute_mapped_flags([(0, 0, *window)])
    for row in ((0, 0, None, None), 5, (0, 0, 1.5, 9), (0, 0, 1, math.inf), (0, 0, 1, 1e30)):
        with pytest.raises(WarpmillError, match="row 0: expected a read, a region"):
            compute_mapped_flags([row])


def test_biopython_record_ids_are_preserved():
    reads = [SeqRecord(Seq("GATTACAGG"), "first"), SeqRecord(Seq("CCGATTACA"))]
    table = align_reads(reads, [SeqRecord(Seq("CCCGATTACAGGCC"), "chr1")])
    assert table[["read", "region"]].values.tolist() == [["first", "chr1"], ["1", "chr1"]]


def test_sanitized_region_name_does_not_replace_a_valid_name(run_cli):
    Path("reads.fa").write_text(">r\nGATTACAGG\n")
    Path("regions.fa").write_text(">c(1)\nTTTT\n>c_1_\nGATTACAGG\n")
    run_cli("align reads.fa regions.fa -o out.sam")
    assert Path("out.sam").read_text().splitlines()[-1].split("\t")[2] == "c_1_"
