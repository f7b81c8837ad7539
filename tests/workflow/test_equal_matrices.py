"""The combinations of a sweep share one matrix, whatever their order and history."""

import shutil
from pathlib import Path

import pandas as pd

from tests.support.workflows import run_plan


def create_config(*cluster_counts):
    sweep = {"cluster": [{"clusters": cluster_count} for cluster_count in cluster_counts]}
    return {"datasets": {"a": {"path": "series.npy"}}, "analyses": {"x": {"kind": "dtw", "query": "a", "sweep": sweep}}}


def test_new_or_deleted_first_combination_reuses_a_valid_matrix(run_cli, series, caplog):
    run_plan(create_config(2, 3))
    caplog.set_level("INFO", "warpmill")
    expected_jobs = ["x/cluster=_clusters_5_/matrix.zarr", "x/cluster=_clusters_5_/clusters.tsv", "x/summary.tsv"]
    for _ in range(2):
        caplog.clear()
        assert run_plan(create_config(5, 2, 3)) == expected_jobs
        assert "15 tiles, of which 15 are already done" in caplog.text
        shutil.rmtree("results/x/cluster=_clusters_5_")


def test_reordered_sweep_rewrites_only_the_summary(run_cli, series):
    run_plan(create_config(2, 3))
    assert run_plan(create_config(3, 2)) == ["x/summary.tsv"]
    assert pd.read_table(Path("results/x/summary.tsv")).folder[0] == "cluster=_clusters_3_"
