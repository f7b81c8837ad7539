"""The SAM, TSV and Arrow formatters serialise mapped, reversed, unmapped and empty reads."""

import numpy as np
import pandas as pd

from warpmill.core.alignments import UNSCORED, ReadAlignments
from warpmill.core.arrow import encode_strings
from warpmill.core.collection import create_sequence_collection
from warpmill.formats.writers.alignments import (
    COLUMN_NAMES,
    ArrowFormatter,
    SamFormatter,
    TsvFormatter,
    read_alignment_frame,
)

REGIONS = create_sequence_collection(["ACGTACGT", "TTTGTTT"], ["=chr 1", "chr2"])
READS = create_sequence_collection(["acgu", "AACX", "GG", ""], ["@forward", "reverse", "unmapped", "empty"])
QUALITIES = np.frombuffer(b"ABCDEFGH\0\0", np.uint8)
ALIGNMENTS = ReadAlignments(
    score=np.array([8, 6, 2, UNSCORED]),
    region=np.array([0, 1, -1, -1]),
    reverse=np.array([False, True, True, False]),
    start=np.array([4, 3, 0, 0]),
    end=np.array([8, 6, 0, 0]),
    left_clip=np.array([0, 0, 0, 0]),
    right_clip=np.array([0, 1, 0, 0]),
    mapq=np.array([3, 60, 0, 0]),
    edits=np.array([0, 0, 0, 0]),
    proper_pair=np.zeros(4, bool),
    cigar=encode_strings(["4M", "1S3M", "", ""]),
)


def format_text_lines(formatter):
    header = formatter.format_header({"kind": "align"})
    return (header + bytes(formatter.format_alignments(ALIGNMENTS, READS, QUALITIES)).decode()).splitlines()


def test_sam_lines_have_valid_names_and_forward_strand_sequences():
    lines = format_text_lines(SamFormatter(REGIONS))
    assert lines[1:3] == ["@SQ\tSN:_chr_1\tLN:8", "@SQ\tSN:chr2\tLN:7"]
    assert lines[4:] == [
        '@CO\t{"kind": "align"}',
        "_forward\t0\t_chr_1\t5\t3\t4M\t*\t0\t0\tACGT\tABCD\tAS:i:8\tNM:i:0",
        "reverse\t16\tchr2\t4\t60\t1S3M\t*\t0\t0\tNGTT\tHGFE\tAS:i:6\tNM:i:0",
        "unmapped\t4\t*\t0\t0\t*\t*\t0\t0\tGG\t*",
        "empty\t4\t*\t0\t0\t*\t*\t0\t0\t*\t*",
    ]


def test_tsv_lines_have_escaped_names_and_empty_cells_for_nulls():
    assert format_text_lines(TsvFormatter(REGIONS)) == [
        "\t".join(COLUMN_NAMES),
        "'@forward\ttrue\t'=chr 1\t+\t4\t8\t8\t4M\t3\t0\t0\t0",
        "reverse\ttrue\tchr2\t-\t3\t6\t6\t1S3M\t60\t0\t0\t1",
        "unmapped\tfalse\t\t\t\t\t2\t\t\t\t\t",
        "empty\tfalse\t\t\t\t\t\t\t\t\t\t",
    ]


def test_arrow_chunks_form_a_frame_with_unescaped_names_and_nullable_integers():
    chunk = ArrowFormatter(REGIONS).format_alignments(ALIGNMENTS, READS, QUALITIES)
    unaligned_chunk = memoryview(b"\0" + bytes(chunk))[1:]
    frame = read_alignment_frame(iter([chunk, unaligned_chunk, np.frombuffer(chunk, np.uint8)]))
    assert tuple(frame.columns) == COLUMN_NAMES
    assert frame.index.tolist() == list(range(12))
    assert frame.read.tolist() == READS.ids * 3
    assert frame.region[:2].tolist() == REGIONS.ids
    assert frame.mapped.tolist() == [True, True, False, False] * 3
    pd.testing.assert_extension_array_equal(frame.start.array, pd.array([4, 3, None, None] * 3, "Int64"))
    pd.testing.assert_extension_array_equal(frame.score.array, pd.array([8, 6, 2, None] * 3, "Int64"))
