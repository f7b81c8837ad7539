"""Python functions that write files start no cluster, whose workers would run the caller's script again."""

import logging

import warpmill
from warpmill.execution import executors


def test_long_alignment_runs_in_threads(run_cli, monkeypatch, caplog):
    run_cli("generate dna --count 1 --length 500 -o genome.fa")
    run_cli("generate reads --regions genome.fa --count 5 --length 50 -o reads.fq")
    select_hardware = executors.select_hardware
    monkeypatch.setattr(executors, "select_hardware", lambda *values: select_hardware(*values)._replace(seconds=100))
    with caplog.at_level(logging.INFO, "warpmill"):
        warpmill.align_files("reads.fq", "genome.fa", "out.sam", device="cpu", workers=1)
    assert "5 of 5 reads are mapped" in caplog.text
    assert "Cluster" not in caplog.text
