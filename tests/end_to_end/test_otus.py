"""The config's greedy clusters and splits run under Snakemake, and agree with the commands."""

from pathlib import Path

import pytest

from tests.support.amplicons import generate_reads, write_fasta
from tests.support.processes import run_workflow
from warpmill import WarpmillError
from warpmill.workflow.config import parse_config

DATASETS = {"reads": {"path": "reads"}}


def test_config_results_equal_command_results(run_cli):
    reads = generate_reads(60)
    write_fasta("reads/gut.fa", reads[:40])
    write_fasta("reads/soil.fa", reads[40:])
    options = {"min_identity": 0.92, "dereplicate": True, "counts": True}
    analyses = {
        "direct": {"kind": "cluster", "records": "reads", **options},
        "stored": {"kind": "nw", "query": "reads", "cluster": options},
        "sets": {"kind": "split", "records": "reads", "min_identity": 0.96, "seed": 2},
    }
    assert {"cluster/direct", "holdout/sets"} <= set(run_workflow({"datasets": DATASETS, "analyses": analyses}))
    outputs = "-o clusters.tsv --representatives representatives.fa --counts counts.tsv"
    run_cli(f"cluster reads --min-identity 0.92 --dereplicate {outputs}")
    run_cli("split reads --min-identity 0.96 --seed 2 -o split.tsv --train train.fa --test test.fa")
    assert Path("counts.tsv").read_text().startswith("cluster\tgut\tsoil\n")
    cluster_filenames = ("clusters.tsv", "representatives.fa", "counts.tsv")
    filenames = {"direct": cluster_filenames, "stored": cluster_filenames, "sets": ("split.tsv", "train.fa", "test.fa")}
    for analysis in analyses:
        for filename in filenames[analysis]:
            assert Path("results", analysis, filename).read_bytes() == Path(filename).read_bytes()


def test_cluster_count_without_a_matrix_is_rejected():
    analyses = {"otus": {"kind": "cluster", "records": "reads", "clusters": 3}}
    with pytest.raises(WarpmillError, match="only method greedy"):
        parse_config({"datasets": DATASETS, "analyses": analyses})
