"""Test option inheritance and the outputs of the consensus job."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import RunOptions
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job


def assert_consensus_equals(path, expected_results):
    for actual, expected in zip(warpmill.read(path), expected_results, strict=True):
        np.testing.assert_array_equal(actual, expected.series)


@pytest.mark.parametrize(
    ("flags", "expected_options"),
    [
        ("", {"window": 2, "znorm": True}),
        ("--window 5", {"window": 5, "znorm": True}),
        ("--window none --no-znorm", {}),
        ("--mode open_end", {"mode": "open_end", "znorm": True}),
    ],
)
def test_dtw_options_are_inherited_unless_overridden(run_cli, series, flags, expected_options):
    run_cli("dtw series.npy --window 2 --znorm -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv")
    run_cli(f"consensus series.npy --clusters-from clusters.tsv {flags} -o consensus.tsv")
    plain_table = pd.read_table("clusters.tsv")
    assert_consensus_equals("consensus.tsv", warpmill.consensus(series, plain_table, **expected_options))


def test_python_inherits_from_a_path_and_from_a_data_frame(run_cli, series):
    run_cli("dtw series.npy --window 2 --znorm -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv")
    expected = warpmill.consensus(series, pd.read_table("clusters.tsv"), window=2, znorm=True)
    for clusters in ("clusters.tsv", warpmill.cluster("m.zarr", clusters=2)):
        assert [result.costs for result in warpmill.consensus(series, clusters)] == [item.costs for item in expected]


def test_reading_options_are_inherited_for_the_same_input(run_cli):
    levels = np.random.default_rng(0).normal(size=(6, 8))
    np.save("signals.npy", levels.repeat(10, axis=1))
    run_cli("dtw signals.npy --segment 5 --sample 4 -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv")
    run_cli("consensus signals.npy --clusters-from clusters.tsv -o consensus.tsv")
    events = warpmill.read("signals.npy", segment=5, sample=4)
    assert_consensus_equals("consensus.tsv", warpmill.consensus(events, "clusters.tsv"))
    run_cli("consensus signals.npy --clusters-from clusters.tsv --segment none -o consensus.tsv")
    signals = warpmill.read("signals.npy", sample=4)
    assert_consensus_equals("consensus.tsv", warpmill.consensus(signals, "clusters.tsv"))


def test_clusters_of_an_earlier_version_of_the_input_are_rejected(run_cli, series):
    run_cli("dtw series.npy -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv")
    np.save("series.npy", series[::-1])
    assert "has changed since" in run_cli("consensus series.npy --clusters-from clusters.tsv -o consensus.tsv", 1)


def test_inherited_leader_is_located_and_validated(run_cli, series, monkeypatch):
    np.savetxt("leader.tsv", series[0, :3])
    run_cli("dtw series.npy --trim-leader leader.tsv -o out/m.zarr")
    run_cli("cluster out/m.zarr --clusters 2 -o out/clusters.tsv")
    monkeypatch.chdir("out")
    command = "consensus ../series.npy --clusters-from clusters.tsv -o consensus.tsv"
    assert "trim_leader=" in run_cli(command)
    np.savetxt("../leader.tsv", series[1, :3])
    assert "leader.tsv, has changed" in run_cli(command, 1)


def test_coverage_has_a_row_for_each_position(run_cli, series):
    run_cli("consensus series.npy -o consensus.tsv --coverage coverage.csv")
    table = pd.read_csv("coverage.csv")
    assert table.columns.tolist() == ["cluster", "consensus_index", "coverage", "spread"]
    assert table.coverage.tolist() == [37] * 24


def test_scheduler_does_not_change_the_medoid(series, tmp_path):
    request = JobRequest("consensus", {"rounds": 0}, {"series": InputSource(str(tmp_path / "series.npy"))})
    compute = ComputeOptions.parse_values({"scheduler": str(Path(tmp_path, "absent.json"))})
    (result,) = run_job(request, RunOptions(compute))
    np.testing.assert_array_equal(result.series, series[warpmill.dtw_matrix(series).sum(axis=1).argmin()])
