"""No output replaces or deletes an input."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from tests.support.files import read_files
from warpmill.storage.manifest import get_manifest_location


@pytest.fixture
def inputs(run_cli, series):
    """Write input files of every kind, and the stores m.zarr, of a glob, and t.zarr, of a table with labels."""
    Path("d").mkdir()
    for name, values in zip("abc", series, strict=False):
        np.savetxt(f"d/{name}.csv", values)
    np.savetxt("table.tsv", series[:3], delimiter="\t")
    np.savetxt("leader.tsv", series[0, :3])
    Path("labels.tsv").write_text("0\tx\n1\ty\n2\tx\n")
    Path("link.tsv").symlink_to("table.tsv")
    Path("links").mkdir()
    Path("links/a.csv").symlink_to("../d/a.csv")
    Path("net.partial.tsv").write_text("a\tb\nb\tc\n")
    Path("genes.fa").write_text(">a\nACGT\n")
    zarr.save_array("array.zarr", series)
    run_cli("dtw 'd/*.csv' -o m.zarr")
    run_cli("dtw table.tsv --labels labels.tsv -o t.zarr")


@pytest.mark.parametrize(
    "command",
    [
        "dtw series.npy -o series.npy",
        "dtw 'd/*.csv' -o d/a.csv",
        "dtw d -o d/new.csv",
        "dtw 'd/*.csv' -o d/new.csv",
        "dtw './**/[abc].csv' -o d/new/a.csv",
        "cluster m.zarr --clusters 2 -o c.tsv --representatives d/new.csv",
        "dtw link.tsv -o table.tsv",
        "dtw table.tsv -o link.tsv",
        "dtw links -o d/a.csv",
        "dtw series.npy table.tsv -o d/../table.tsv",
        "dtw table.tsv --labels labels.tsv -o labels.tsv",
        "dtw series.npy table.tsv --reference-labels labels.tsv -o labels.tsv",
        "dtw table.tsv --trim-leader leader.tsv -o leader.tsv",
        "dtw array.zarr -o array.zarr/out.tsv",
        "cluster m.zarr --clusters 2 -o c.tsv --representatives d/b.csv",
        "cluster m.zarr --clusters 2 -o d/b.csv",
        "cluster t.zarr --clusters 2 -o labels.tsv",
        "export t.zarr -o table.tsv",
        "export t.zarr -o t.zarr",
        "tree t.zarr -o t.zarr/tree.nwk",
        "consensus table.tsv -o c.tsv --paths link.tsv",
        "consensus table.tsv --clusters-from labels.tsv -o labels.tsv",
        "patterns net.partial.tsv --min-support 1 -o net.tsv",
        "align genes.fa genes.fa --candidates labels.tsv -o labels.tsv",
        "generate reads --regions genes.fa --count 1 --length 2 -o genes.fa",
    ],
)
def test_output_that_overlaps_an_input_is_rejected(run_cli, inputs, command):
    files_before = read_files(".")
    assert "would change the input" in run_cli(command, 1)
    assert read_files(".") == files_before


@pytest.mark.parametrize("has_manifest", [True, False])
def test_recorded_input_is_protected_from_another_directory(run_cli, inputs, monkeypatch, has_manifest):
    if not has_manifest:
        Path(get_manifest_location("t.zarr")).unlink()
    monkeypatch.chdir("links")
    assert "would change the input" in run_cli("export ../t.zarr -o ../table.tsv", 1)


def test_recorded_glob_is_protected_in_a_copied_project(run_cli, inputs, monkeypatch):
    for name in ("d", "m.zarr"):
        shutil.copytree(name, f"copy/{name}")
    monkeypatch.chdir("copy/d")
    assert "would change the input" in run_cli("export ../m.zarr -o b.csv", 1)
    run_cli("cluster ../m.zarr --clusters 2 -o ../clusters.tsv --representatives ../medoids.tsv")


@pytest.mark.parametrize("flags", ["-o leader.tsv", "-o consensus.tsv --coverage labels.tsv"])
def test_consensus_preserves_the_inputs_of_its_clusters(run_cli, inputs, flags):
    run_cli("dtw table.tsv --labels labels.tsv --trim-leader leader.tsv -o trimmed.zarr")
    run_cli("cluster trimmed.zarr --clusters 2 -o clusters.tsv")
    assert "would change the input" in run_cli(f"consensus table.tsv --clusters-from clusters.tsv {flags}", 1)


def test_representatives_can_replace_their_source_matrix(run_cli, inputs):
    run_cli("cluster t.zarr --clusters 2 -o clusters.tsv --representatives medoids.tsv")
    run_cli("dtw medoids.tsv -o t.zarr")
    assert zarr.open_array("t.zarr/matrix").shape == (2, 2)


@pytest.mark.parametrize("extension", ["tsv", "parquet"])
def test_foreign_file_with_the_name_of_a_partial_table_is_preserved(run_cli, extension):
    Path("genes.fa").write_text(">a\nACGT\n")
    foreign_path = Path(f"out.partial.{extension}")
    foreign_path.write_text("user data")
    command = f"patterns genes.fa --min-support 1 -o out.{extension}"
    assert "will not be replaced" in run_cli(f"{command} --max-patterns 5", 1)
    run_cli(command)
    assert foreign_path.read_text() == "user data"
    foreign_path.unlink()
    run_cli(f"{command} --max-patterns 5", 1)
    assert foreign_path.exists()
    run_cli(command)
    assert not foreign_path.exists()


@pytest.mark.parametrize(
    ("command", "expected_message"),
    [
        ("dtw series.npy -o array.zarr", "will not be replaced"),
        ("dtw series.npy -o t.zarr/out.tsv", "inside the store"),
        ("report . -o t.zarr/report.html", "inside the store"),
        ("cluster t.zarr --clusters 2 -o c.tsv --representatives ./c.tsv", "two outputs"),
        ("dtw series.npy --reference-segment 5 -o out.tsv", "--reference-segment requires a reference file"),
        ("dtw series.npy -o out.txt", "the extension selects the format"),
    ],
)
def test_other_invalid_outputs_are_rejected(run_cli, inputs, command, expected_message):
    files_before = read_files(".")
    assert expected_message in run_cli(command, 1)
    assert read_files(".") == files_before


def test_output_in_the_directory_of_a_glob_input_is_allowed(run_cli, inputs):
    run_cli("dtw 'd/*.csv' -o d/out.npy")
    shutil.rmtree("m.zarr")
    assert np.load("d/out.npy").shape == (3, 3)
