"""Test the chunking and resumption of alignment jobs, and their execution on a cluster."""

import errno
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.reference.reads import score_cigar
from tests.support.reads import generate_dna, write_alignment_inputs
from warpmill.execution.options import Shard
from warpmill.jobs import align as job
from warpmill.methods.align.options import AlignOptions


@pytest.mark.parametrize("extension", ["sam", "bam"])
def test_sam_and_bam_from_several_chunks_are_valid(run_cli, extension):
    pysam = pytest.importorskip("pysam")
    reads, region = write_alignment_inputs()
    assert "61 of 63 reads are mapped" in run_cli(f"align reads.fq regions.fa -o out.{extension}", max_chunk_reads=16)
    with pysam.AlignmentFile(f"out.{extension}") as file:
        assert (file.references, file.lengths) == (("chr_1_",), (500,))
        records = list(file)
    assert [record.query_name for record in records[58:]] == ["r29", "r29", "r30", "=1+1", "__x"]
    for read, record in zip(reads, records, strict=True):
        assert (record.get_forward_sequence() or "") == read.upper().replace(".", "N")
        assert list(record.get_forward_qualities() or []) == list(range(len(read)))
        if record.is_mapped:
            expected = score_cigar(record.query_sequence, region, record.reference_start, record.cigarstring)
            assert (record.get_tag("AS"), record.get_tag("NM"), record.reference_end) == expected
    pysam.sort("-o", "sorted.bam", f"out.{extension}")
    pysam.index("sorted.bam")


def test_failed_run_resumes_and_equals_cluster_run(run_cli, device, monkeypatch):
    write_alignment_inputs()
    Path("windows.csv").write_text("read,region,start,end\n" + "".join(f"r{k},chr(1),0,400\n" for k in range(30)))
    command = f"align reads.fq regions.fa --candidates windows.csv --device {device} -o"
    write_chunk = job.write_chunk

    def fail_last_two_chunks(location, arrays):
        if location.endswith(("-32", "-48")):
            raise OSError(errno.ENOSPC, "No space left on device")
        write_chunk(location, arrays)

    with monkeypatch.context() as patch:
        patch.setattr(job, "write_chunk", fail_last_two_chunks)
        run_cli(f"{command} out.tsv", 1, max_chunk_reads=16)
    assert "of which 2 are already done" in run_cli(f"{command} out.tsv", max_chunk_reads=16)
    table = pd.read_table("out.tsv")
    assert (table.score.isna().sum(), table.end.max(), table.read[61]) == (2, 400, "'=1+1")
    cluster_options = {"max_chunk_reads": 16, "min_cluster_seconds": 0, "cores_per_process": 1}
    assert "Cluster with" in run_cli(f"{command} again.tsv", **cluster_options)
    assert Path("again.tsv").read_text() == Path("out.tsv").read_text()


@pytest.mark.parametrize("extension", ["sam", "tsv"])
def test_seeded_shards_equal_full_search(run_cli, device, extension):
    if extension == "sam":
        pytest.importorskip("pysam")
    write_alignment_inputs()
    command = f"align reads.fq regions.fa --device {device} -o"
    run_cli(f"{command} full.{extension}", pruning="never")
    run_cli(f"{command} seeded.{extension}", pruning="always", max_chunk_reads=16, shard=Shard(1, 2))
    log = run_cli(f"{command} seeded.{extension}", pruning="always", max_chunk_reads=16)
    assert "of which 2 are already done" in log
    assert Path(f"seeded.{extension}").read_text() == Path(f"full.{extension}").read_text()


def test_min_seed_length_is_recorded_and_invalidates_checkpoints(run_cli):
    write_alignment_inputs()
    command = "align reads.fq regions.fa -o out.sam"
    run_cli(command, max_chunk_reads=16, shard=Shard(0, 2))
    log = run_cli(f"{command} --min-seed-length 24", max_chunk_reads=16)
    assert "already done" not in log
    assert '"min_seed_length": 24' in Path("out.sam").read_text()
    # The request digests and checkpoint keys of runs without the option do not depend on it.
    assert "min_seed_length" not in AlignOptions().model_dump()


@pytest.mark.parametrize(("flags", "expected_percentage"), [("", 100), ("--max-left-clip 0 --max-right-clip 0", 50)])
def test_dry_run_reports_the_seeded_fraction_of_a_sample(run_cli, flags, expected_percentage):
    rng = np.random.default_rng(0)
    genome = generate_dna(rng, 200_000)
    reads = [genome[100 * index : 100 * (index + 1)] if index % 2 else generate_dna(rng, 100) for index in range(512)]
    Path("genome.fa").write_text(f">genome\n{genome}\n")
    Path("reads.fa").write_text("".join(f">{index}\n{read}\n" for index, read in enumerate(reads)))
    output = run_cli(f"align reads.fa genome.fa -o out.tsv --dry-run {flags}")
    assert f"seeds replace for {expected_percentage}% of a sample of 16 reads" in output
