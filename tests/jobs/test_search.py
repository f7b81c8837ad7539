"""Test the outputs, shards and resumption of search jobs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.support.workflows import run_plan
from warpmill.execution.options import Shard
from warpmill.jobs import search as job

COMMAND = "search queries.npy recording.npy --hits 3"


@pytest.fixture
def series(run_cli):
    """Return two queries and a recording, which are also saved in the working directory."""
    rng = np.random.default_rng(0)
    arrays = rng.normal(size=(2, 12)), rng.normal(size=640)
    np.save("queries.npy", arrays[0])
    np.save("recording.npy", arrays[1])
    return arrays


def read_hits(path):
    return pd.read_table(path, dtype={"query": str, "recording": str, "distance": np.float32})


@pytest.mark.parametrize(("flags", "options"), [("", {}), ("--znorm --window 2", {"znorm": True, "window": 2})])
def test_resumed_shards_equal_python_result(run_cli, series, device, flags, options):
    command = f"{COMMAND} {flags} --device {device} -o hits.tsv"
    run_cli(command, tile_size=64, shard=Shard(0, 3))
    run_cli(command, tile_size=64, shard=Shard(2, 3))
    assert "10 tasks, of which 7 are already done" in run_cli(command, tile_size=64)
    assert read_hits("hits.tsv").equals(warpmill.search_subsequences(*series, 3, device="cpu", **options))


def test_cluster_workers_stream_the_recording(run_cli, series):
    assert "Cluster with" in run_cli(f"{COMMAND} --device cpu --workers 1 -o hits.tsv", min_cluster_seconds=0)
    assert read_hits("hits.tsv").equals(warpmill.search_subsequences(*series, 3))


def test_checkpoints_of_another_recording_are_not_reused(run_cli, series):
    run_cli(f"{COMMAND} -o hits.parquet", tile_size=64, shard=Shard(0, 2))
    np.save("recording.npy", series[1][::-1])
    assert "already done" not in run_cli(f"{COMMAND} -o hits.parquet", tile_size=64)
    assert pd.read_parquet("hits.parquet").equals(warpmill.search_subsequences(series[0], "recording.npy", 3))


def test_recording_that_changes_during_the_search_is_rejected(run_cli, series, monkeypatch):
    write_chunk = job.write_chunk

    def modify_recording(location, arrays):
        write_chunk(location, arrays)
        np.save("recording.npy", np.zeros(700))

    monkeypatch.setattr(job, "write_chunk", modify_recording)
    assert "was modified during the search" in run_cli(f"{COMMAND} -o hits.tsv", 1)
    assert not Path(".hits.tsv.work").exists()


def test_ids_are_escaped(run_cli, series):
    Path("queries.csv").write_text("id,1,2,3\n=1+1,0.5,0.1,0.7\nb,0.2,0.3,0.1\n")
    run_cli("search queries.csv recording.npy --first-column id --header true -o hits.csv")
    assert pd.read_csv("hits.csv")["query"].tolist() == ["'=1+1", "b"]


def test_workflow_reads_the_recording_in_place(series):
    config = {
        "datasets": {"queries": {"path": "queries.npy"}, "day": {"path": "recording.npy"}},
        "analyses": {"events": {"kind": "search", "queries": "queries", "recordings": "day", "hits": 3}},
    }
    assert run_plan(config) == ["datasets/queries/collection.zarr", "events/subsequences.tsv"]
    assert read_hits("results/events/subsequences.tsv").equals(warpmill.search_subsequences(*series, 3))
    assert run_plan(config) == []
    np.save("recording.npy", series[1][::-1])
    assert run_plan(config) == ["events/subsequences.tsv"]
