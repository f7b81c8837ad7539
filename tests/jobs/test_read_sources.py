"""Paired inputs, and their SAM and BAM output."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.support.read_pairs import simulate_pairs
from tests.support.reads import generate_dna
from warpmill import WarpmillError
from warpmill.execution.options import Shard

PAIR_COUNT = 21


def write_fastq(path, names, sequences):
    """Write `sequences` with `names` to `path`, with qualities that differ between positions."""
    qualities = ["".join(chr(ord("!") + index) for index in range(len(sequence))) for sequence in sequences]
    Path(path).write_text("".join(map("@{}\n{}\n+\n{}\n".format, names, sequences, qualities)))


@pytest.fixture
def reads(run_cli):
    """Write pairs of every kind as two files and as an interleaved one, with their regions, and return the reads."""
    rng = np.random.default_rng(0)
    regions = [generate_dna(rng, 2000), generate_dna(rng, 300)]
    reads = list(simulate_pairs(rng, regions[0], PAIR_COUNT, 50, 0.02).sequence)
    reads[:8] = ["N" * 9, reads[1], "", "NN", reads[4], regions[1][:40], regions[0][:45], regions[0][100:150]]
    names = [f"p{index // 2}/{index % 2 + 1}" for index in range(len(reads))]
    Path("regions.fa").write_text(">a\n{}\n>b\n{}\n".format(*regions))
    write_fastq("R1.fq", names[::2], reads[::2])
    write_fastq("R2.fq", names[1::2], reads[1::2])
    write_fastq("both.fq", [name[:-2] for name in names], reads)
    return reads


def read_sam_records(path):
    return [line.split("\t") for line in Path(path).read_text().splitlines() if not line.startswith("@")]


def test_pair_fields_equal_those_of_samtools_fixmate(reads, run_cli):
    pysam = pytest.importorskip("pysam")
    log = run_cli("align R1.fq regions.fa --mates R2.fq -o out.sam", max_chunk_reads=7)
    assert "34 of 39 mapped reads are properly paired" in log
    records = read_sam_records("out.sam")
    assert [int(record[1]) & ~0x30 for record in records[:8]] == [69, 137, 77, 141, 65, 129, 65, 129]
    pysam.fixmate("-O", "sam", "out.sam", "fixed.sam")
    assert [record[:11] for record in read_sam_records("fixed.sam")] == [record[:11] for record in records]
    assert list(map(sorted, read_sam_records("fixed.sam")[4:])) == list(map(sorted, records[4:]))
    with pysam.AlignmentFile("out.sam") as file:
        for index, (read, record) in enumerate(zip(reads, file, strict=True)):
            assert (record.query_name, record.get_forward_sequence() or "") == (f"p{index // 2}", read)
            assert list(record.get_forward_qualities() or []) == list(range(len(read)))


@pytest.mark.usefixtures("reads")
def test_shards_interleaved_reads_and_python_give_equal_tables(run_cli, device):
    command = f"align R1.fq regions.fa --mates R2.fq --device {device} -o two.tsv"
    run_cli(command, max_chunk_reads=8, shard=Shard(1, 2))
    assert "of which 3 are already done" in run_cli(command, max_chunk_reads=8)
    run_cli("align both.fq regions.fa --interleaved -o one.tsv")
    assert Path("one.tsv").read_text() == Path("two.tsv").read_text()
    regions = warpmill.read("regions.fa")
    table = warpmill.align_reads(warpmill.read("R1.fq"), regions, mates=warpmill.read("R2.fq"))
    pd.testing.assert_frame_equal(pd.read_table("one.tsv").astype(table.dtypes), table)
    assert warpmill.align_reads(warpmill.read("both.fq"), regions, interleaved=True).equals(table)


def test_changed_mates_invalidate_checkpoints(reads, run_cli):
    command = "align R1.fq regions.fa --mates R2.fq -o out.tsv"
    run_cli(command, max_chunk_reads=8, shard=Shard(0, 2))
    write_fastq("R2.fq", [f"p{index}/2" for index in range(PAIR_COUNT)], reads[::2])
    assert "already done" not in run_cli(command, max_chunk_reads=8)


@pytest.mark.usefixtures("reads")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("R1.fq regions.fa --mates both.fq", "R1.fq and both.fq: the reads of pair 1 have different names ('p0/1' and"),
        ("R1.fq regions.fa --interleaved", "R1.fq: the reads of pair 1 have different names ('p0/1' and 'p1/1')"),
        ("R1.fq regions.fa --mates short.fq", "the read counts differ (21 and 1)"),
        ("short.fq regions.fa --interleaved", "an even number of reads (got 1)"),
        ("R1.fq regions.fa --mates R2.fq --interleaved", "mates or interleaved, not both"),
        ("R1.fq R2.fq", "`warpmill align R1.fq REFERENCE.fa --mates R2.fq`"),
        ("R2.fq R1.fq", "`warpmill align R1.fq REFERENCE.fa --mates R2.fq`"),
        ("R1.fq regions.fa --mates R1.fq", "reads and mates have the same content"),
        ("both.fq copy.fastq.gz", "the regions were detected as the mates of both.fq"),
        ("R1.fq regions.fa --sort", "sort requires a .sam or .bam output (got out.tsv)"),
        ("R1.fq regions.fa --read-group @RG", "read_group: expected an id"),
    ],
)
def test_invalid_arguments_are_rejected(arguments, message, run_cli):
    write_fastq("short.fq", ["p0/2"], ["ACGT"])
    Path("copy.fastq.gz").write_bytes(gzip.compress(Path("both.fq").read_bytes()))
    assert message in run_cli(f"align {arguments} -o out.tsv", 1)


@pytest.mark.usefixtures("reads")
def test_swapped_reads_and_regions_cause_a_warning(run_cli):
    assert "the order of the arguments is READS REGIONS" in run_cli("align regions.fa R2.fq -o out.tsv --dry-run")


@pytest.mark.usefixtures("reads")
def test_mates_in_memory_are_not_accepted_as_regions():
    mates = warpmill.read("R2.fq")
    with pytest.raises(WarpmillError, match="detected as the mates"):
        warpmill.align_reads(warpmill.read("R1.fq"), mates[mates.lengths > 0])


@pytest.mark.usefixtures("reads")
@pytest.mark.parametrize(("read_group", "sample"), [("lane 1", "lane 1"), (r"@RG\tSM:x\tID:lane 1", "x")])
def test_sorted_bam_has_an_index_until_it_is_replaced(read_group, sample, run_cli):
    pysam = pytest.importorskip("pysam")
    warpmill.align_files("R1.fq", "regions.fa", "out.bam", mates="R2.fq", read_group=read_group, sort=True)
    with pysam.AlignmentFile("out.bam") as file:
        assert file.header.to_dict()["RG"] == [{"ID": "lane 1", "SM": sample}]
        assert [record.get_tag("RG") for record in file] == ["lane 1"] * 2 * PAIR_COUNT
        assert [record.query_name for record in file.fetch("b")] == ["p2"]
    run_cli("align R1.fq regions.fa -o out.bam")
    assert not Path("out.bam.bai").exists()
