"""Dry runs of the commands."""

from pathlib import Path

import pytest

from tests.support.files import read_files


def test_dry_run_reports_exact_pair_cell_and_byte_counts_without_a_gpu(run_cli, series):
    lines = run_cli("dtw series.npy -o out.zarr --device gpu --workers 2 --dry-run --quiet").splitlines()
    assert lines[:3] == ["pairs:  703", f"cells:  {703 * 24 * 24:,}", "disk:   5.48 kB"]
    assert "on 2 cores, or 2 s on 2 GPUs" in lines[-1]
    assert "pairs:  1,369" in run_cli("dtw series.npy series.npy -o out.zarr -n")
    assert "each pair within the threshold" in run_cli("dtw series.npy -o out.zarr --threshold 1 -n")
    assert "no such file" in run_cli("dtw absent.npy -o out.zarr -n", 1)


@pytest.mark.parametrize(
    ("command", "expected_line"),
    [
        ("dtw series.npy --window 1 -o out.zarr", f"cells:  {703 * (3 * 24 - 2):,}"),
        ("nw genes.fa -o new/out.phy", "cells:  15,000"),
        ("align genes.fa genes.fa -o out.sam", "cells:  45,000"),
        ("patterns genes.fa --min-support 2 -o out.tsv", "lower bounds"),
        ("generate walk --count 1000 --length 500 -o out.npy", "disk:   2.01 MB"),
        ("cluster dtw.zarr --clusters 2 -o out.tsv", "pairs:  666"),
        ("tree dtw.zarr -o out.nwk", "pairs:  666"),
        ("accuracy dtw.zarr", "pairs:  1,369"),
        ("consensus series.npy -o out.tsv", "upper bounds"),
        ("export dtw.zarr -o out.npy", "disk:   5.48 kB"),
        ("verify dtw.zarr", "disk:   0 bytes"),
        ("report .", "a sample"),
    ],
)
def test_dry_run_does_not_modify_files(run_cli, series, command, expected_line):
    run_cli("dtw series.npy -o dtw.zarr")
    run_cli("generate dna --count 3 --length 50 -o genes.fa")
    files_before = read_files(".")
    paths_before = set(Path().rglob("*"))
    output = run_cli(f"{command} --dry-run")
    for expected_text in (expected_line, "disk:", "memory:", "time:"):
        assert expected_text in output
    assert read_files(".") == files_before
    assert set(Path().rglob("*")) == paths_before


def test_generate_rejects_the_gpu(run_cli):
    assert "generated on the CPU" in run_cli("generate walk --count 2 --length 5 --device gpu -o out.npy", 1)
