"""Greedy clusters through the command and Python, from sequences and from each kind of matrix."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.reference.greedy import find_representatives
from tests.support.amplicons import generate_reads, write_fasta
from warpmill.jobs.registry import JOB_SPECS

READS = generate_reads(60)


@pytest.fixture(autouse=True)
def _write_reads(run_cli):
    write_fasta("reads.fa", READS)


def list_representatives(table):
    """Return the index of the representative of each row of `table`."""
    representatives = table[table.is_medoid]
    return table.cluster.map(dict(zip(representatives.cluster, representatives.index, strict=True))).tolist()


@pytest.mark.parametrize("dereplicate", [False, True])
def test_every_source_gives_the_reference_clusters(run_cli, device, dereplicate):
    distances = warpmill.nw_matrix(READS)
    options = {"min_identity": 0.92, "dereplicate": dereplicate}
    records = warpmill.read("reads.fa")
    table = warpmill.cluster(records, device=device, **options)
    abundances = np.ones(len(READS)) if dereplicate else None
    assert list_representatives(table) == find_representatives(READS, distances, 0.08, abundances)
    assert table["size"].tolist() == table.cluster.map(table.cluster.value_counts()).tolist()
    assert table.cluster.unique().tolist() == list(range(1, table.cluster.max() + 1))

    run_cli("nw reads.fa -o full.zarr")
    run_cli("nw reads.fa -o pairs.zarr --measure identity --min-identity 0.9")
    for source in ("reads.fa", "full.zarr", "pairs.zarr"):
        run_cli(f"cluster {source} --min-identity 0.92 {'--dereplicate' * dereplicate} -o out.tsv")
        assert pd.read_table("out.tsv").equals(table)
    assert warpmill.cluster(warpmill.nw_matrix(records, labelled=True), records=records, **options).equals(table)
    assert list_representatives(warpmill.cluster(distances, records=READS, **options)) == list_representatives(table)


def test_store_is_clustered_without_its_input(run_cli):
    run_cli("nw reads.fa -o full.zarr")
    expected = warpmill.cluster("reads.fa", threshold=0.08)
    Path("reads.fa").unlink()
    assert "mode does not apply to a matrix" in run_cli("cluster full.zarr --threshold 0.08 --mode local -o out.tsv", 1)
    assert warpmill.cluster("full.zarr", threshold=0.08).equals(expected)
    assert "--records" in run_cli("cluster full.zarr --threshold 0.08 --dereplicate -o out.tsv", 1)


def test_abundances_are_read_merged_and_written(run_cli):
    sequences = ["ACGTACGTAAC", "ACGTACGTAT", "acgu-acgtat", "GGGGCCCCGG"]
    write_fasta("in.fa", sequences, ["a;size=4", "b;size=3;", "b;size=3;", "=c;sample=x"])
    run_cli("cluster in.fa --min-identity 0.8 --dereplicate -o out.csv --representatives out.fa --counts counts.tsv")
    assert Path("out.csv").read_text().split() == [
        "id,cluster,is_medoid,size",
        "a;size=4,1,false,10",
        "b;size=3;,1,true,10",
        "b_2;size=3;,1,false,10",
        "'=c;sample=x,2,true,1",
    ]
    assert warpmill.read("out.fa").ids == ["b;size=10", "=c;sample=x;size=1"]
    assert Path("counts.tsv").read_text() == "cluster\tin\tx\n1\t10\t0\n2\t0\t1\n"
    assert "are ignored, because dereplicate" in run_cli("cluster in.fa --min-identity 0.8 -o out.csv")
    records = warpmill.read("in.fa")
    for dereplicate, expected_count in ((True, 10), (False, 3)):
        table = warpmill.cluster(records, min_identity=0.8, dereplicate=dereplicate)
        assert warpmill.count_by_sample(records, table).to_dict("list") == {"in": [expected_count, 0], "x": [0, 1]}


@pytest.mark.parametrize(
    ("arguments", "expected_header"),
    [("'runs/*/reads.fa'", "a/reads\tb/reads"), ("'runs/*/reads.fa' --labels labels.tsv", "gut\tsoil")],
)
def test_samples_are_files_or_labels(run_cli, arguments, expected_header):
    Path("runs").mkdir()
    write_fasta("runs/a/reads.fa", ["ACGTACGTAA", "GGGGCCCCGG"], ["r0", "r1"])
    write_fasta("runs/b/reads.fa", ["ACGTACGTAA"], ["r2"])
    Path("labels.tsv").write_text("r0\tgut\nr1\tgut\nr2\tsoil\n")
    run_cli(f"cluster {arguments} --min-identity 0.9 -o out.tsv --counts counts.tsv")
    assert Path("counts.tsv").read_text() == f"cluster\t{expected_header}\n1\t1\t1\n2\t1\t0\n"


@pytest.mark.parametrize("kind", ["cluster", "split"])
def test_short_sequences_cause_a_warning_unless_the_mode_is_global(run_cli, kind):
    long_reads = [read for read in READS if len(read) > 32]
    write_fasta("long.fa", [*long_reads, ""])
    write_fasta("short.fa", [*long_reads, long_reads[0][:10]])
    flags = "--min-identity 0.97 -o out.tsv --dry-run"
    assert "1 sequence of under 32 letters" in run_cli(f"{kind} short.fa {flags}")
    assert "letters" not in run_cli(f"{kind} short.fa --mode global {flags}")
    assert "letters" not in run_cli(f"{kind} long.fa {flags}")


@pytest.mark.parametrize("command", ["cluster reads.fa --representatives", "split reads.fa --train"])
def test_fastq_output_causes_a_warning(run_cli, command):
    flags = "--min-identity 0.97 -o out.tsv --dry-run"
    assert "qualities are not kept" in run_cli(f"{command} out.fq.gz {flags}")
    assert "qualities" not in run_cli(f"{command} out.fa {flags}")


@pytest.mark.parametrize("kind", ["cluster", "split"])
def test_failed_run_resumes_from_its_valid_checkpoints(run_cli, monkeypatch, kind):
    command = f"{kind} reads.fa --min-identity 0.92 -o"
    run_cli(f"{command} expected.tsv")
    with monkeypatch.context() as patch:
        patch.setattr(
            f"warpmill.jobs.{JOB_SPECS[kind].implementation.partition(':')[0]}.write_columns", raise_disk_full
        )
        run_cli(f"{command} out.tsv", 1, tile_size=16)
    corrupt_path, *valid_paths = sorted(Path(".out.tsv.work/pieces").iterdir())
    corrupt_path.write_bytes(b"corrupt")
    written_keys = []
    monkeypatch.setattr("warpmill.storage.workspace.write_chunk", lambda key, arrays: written_keys.append(key))
    assert f"resuming from {len(valid_paths) + 1} checkpoints" in run_cli(f"{command} out.tsv", tile_size=16)
    assert [Path(key).name for key in written_keys] == [corrupt_path.name]
    assert Path("out.tsv").read_bytes() == Path("expected.tsv").read_bytes()


def raise_disk_full(*arguments):
    raise warpmill.WarpmillError("the disk is full")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("reads.fa --clusters 3", "only method greedy"),
        ("reads.fa --threshold 0.97", "set min_identity to 0.97"),
        ("reads.fa --min-identity 97", "97% as 0.97"),
        ("reads.fa --threshold 3 --measure score", "requires distances"),
        ("reads.fa --min-identity 0.9 --records reads.fa", "records applies only to a matrix"),
        ("reads.fa --min-identity 0.9 --representatives out.npy", "the extension selects the format"),
        ("sizes.fa --min-identity 0.9 --dereplicate", "has size=0; expected a positive integer"),
        ("series.npy --threshold 5", "requires sequences (got series)"),
        ("missing.zarr --min-identity 0.9", "no such file"),
        ("reads.fa --clusters 3 --method greedy", "method greedy requires"),
        ("reads.fa --min-identity 0.9 --dereplicate --linkage single", "dereplicate requires method greedy"),
    ],
)
@pytest.mark.usefixtures("series")
def test_invalid_request_is_rejected(run_cli, arguments, message):
    write_fasta("sizes.fa", ["ACGT"], ["a;size=0"])
    assert message in run_cli(f"cluster {arguments} -o out.tsv", 1)
