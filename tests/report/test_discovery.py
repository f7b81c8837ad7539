"""Result discovery and the default output path of the report."""

import os
from pathlib import Path

import pytest

import warpmill
from warpmill.report.discovery import describe_results, scan_directory
from warpmill.report.results import AlignmentResult, PatternResult


def discover_results(directory="out"):
    root = Path(directory)
    return {result.name: result for result in describe_results(root, list(scan_directory(root)))}


def test_every_kind_of_result_is_discovered(run_cli, series):
    Path("in.fa").write_text(">a\nACGTACGGTCATGCATTAGC\n")
    Path("in.lg").write_text("v 0 a\nv 1 b\ne 0 1\n")
    run_cli("dtw series.npy --neighbors 2 -o out/near.zarr")
    run_cli("align in.fa in.fa -o out/reads/mapped.bam")
    run_cli("patterns in.lg --min-support 1 -o out/motifs/patterns.parquet")
    results = discover_results()
    assert list(results) == ["out/near", "motifs", "reads/mapped"]
    assert isinstance(results["motifs"], PatternResult)
    assert results["reads/mapped"] == AlignmentResult("reads/mapped", 1, 1, results["reads/mapped"].provenance)
    run_cli("report out")
    assert all(text in Path("out/report.html").read_text() for text in ("neighbours only", "maximal patterns"))
    Path("empty").mkdir()
    assert "no results" in run_cli("report empty", 1)


def test_derived_results_are_matched_with_their_matrix_by_digest(run_cli, series):
    run_cli("dtw series.npy -o out/a.zarr")
    run_cli("dtw series.npy --window 0 -o out/b.zarr")
    run_cli("cluster out/b.zarr --clusters 2 -o out/groups.csv")
    run_cli("consensus series.npy --clusters-from out/groups.csv -o out/means.tsv --coverage out/depth.tsv")
    results = discover_results()
    assert (results["out/a"].clusters, results["out/a"].consensus) == (None, None)
    files = (results["out/b"].clusters, results["out/b"].consensus, results["out/b"].coverage)
    assert [path.name for path in files] == ["groups.csv", "means.tsv", "depth.tsv"]
    run_cli("cluster out/b.zarr --clusters 3 -o out/groups.csv")
    assert discover_results()["out/b"].consensus is None
    run_cli("dtw series.npy --window 1 -o out/b.zarr")
    assert discover_results()["out/b"].clusters is None


def test_table_without_a_manifest_is_shown_if_it_is_newer_and_unambiguous(run_cli, series):
    run_cli("dtw series.npy -o out/a.zarr")
    table = warpmill.cluster("out/a.zarr", clusters=2).replace({"cluster": {2: "spikes"}})
    table.to_csv("out/clusters.tsv", sep="\t", index=False)
    run_cli("report out")
    assert "spikes" in Path("out/report.html").read_text()
    os.utime("out/clusters.tsv", (0, 0))
    assert discover_results()["out/a"].clusters is None
    run_cli("dtw series.npy --window 0 -o out/b.zarr")
    Path("out/clusters.tsv").touch()
    assert "clusters omitted; use a separate directory for each matrix" in run_cli("report out")
    assert "spikes" not in Path("out/report.html").read_text()


def test_report_of_a_store_is_written_to_its_parent_directory(run_cli, series):
    run_cli("dtw series.npy -o m.zarr")
    warpmill.write_report("m.zarr")
    assert "37 x 37" in Path("report.html").read_text()
    assert not Path("m.zarr/report.html").exists()


def test_default_path_does_not_overwrite_a_user_file(run_cli, series):
    run_cli("dtw series.npy -o out/m.zarr")
    Path("out/report.html").write_text("user content")
    assert "is not a warpmill report" in run_cli("report out", 1)
    with pytest.raises(warpmill.WarpmillError, match="is not a warpmill report"):
        warpmill.write_report("out")
    assert Path("out/report.html").read_text() == "user content"
