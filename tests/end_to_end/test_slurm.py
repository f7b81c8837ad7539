"""The SLURM profile, on a real two-node SLURM that these tests start in a network namespace."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.devices import has_gpu

pytest.importorskip("snakemake_executor_plugin_slurm")
if not all(map(shutil.which, ("slurmctld", "slurmd", "munged", "ip", "unshare"))):
    pytest.skip("SLURM is not installed", allow_module_level=True)
if subprocess.run(["unshare", "--net", "--pid", "--fork", "--mount-proc", "true"]).returncode:
    pytest.skip("namespaces require root", allow_module_level=True)

SLURM_SCRIPT = Path(__file__).parents[1] / "support" / "local_slurm.sh"
MANUAL_PAGE = Path(__file__).parents[2] / "docs" / "clusters.md"
POLLING_FLAGS = [
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=6",
    "--seconds-between-status-checks=6",
]


def run_on_slurm(compute, expected_status=0):
    """Run a DTW workflow with the command of the manual, and return the `scontrol` fields of each job, by rule."""
    config = {"datasets": {"a": {"path": "series.npy"}}, "analyses": {"x": {"kind": "dtw", "query": "a"}}}
    Path("config.yaml").write_text(json.dumps({**config, "compute": compute}))
    Path("slurm").mkdir()
    manual_command = re.search(r"\$ (warpmill run config.yaml --profile slurm.*)", MANUAL_PAGE.read_text())[1]
    command = [sys.executable, "-m", *manual_command.split(), "--cores", "2", "--retries=0", *POLLING_FLAGS]
    process = subprocess.run([SLURM_SCRIPT, "slurm", *command], capture_output=True, text=True, timeout=600)
    assert process.returncode == expected_status, process.stderr
    jobs = {}
    for line in Path("slurm/jobs.txt").read_text().splitlines():
        fields = dict(word.split("=", 1) for word in line.split() if "=" in word)
        jobs.setdefault(fields["Comment"].split("_")[1], []).append(fields)
    return jobs


def test_shards_run_as_jobs(run_cli, series):
    jobs = run_on_slurm({"shards": 2})
    np.testing.assert_array_equal(warpmill.open("results/x/matrix.zarr").matrix, warpmill.dtw_matrix(series))
    assert [job["JobState"] for job in jobs["compute"]] == ["COMPLETED"] * 2
    assert sorted(job["NodeList"] for job in jobs["compute"]) == ["node1", "node2"]
    for job in jobs["compute"]:
        assert (job["NumCPUs"], job["TimeLimit"]) == ("2", "00:11:00")
        assert 2000 < int(job["MinMemoryNode"].removesuffix("M")) < 3000
        assert (job["Partition"], job["Account"]) == ("gpu", "mine")
        assert "TresPerJob" not in job
    assert jobs["merge"][0]["NumCPUs"] == "1"


def test_only_the_compute_job_requests_gpus(run_cli, series):
    jobs = run_on_slurm({"device": "gpu", "workers": 2}, expected_status=0 if has_gpu() else 1)
    assert jobs["merge"][0]["TresPerJob"].endswith("gpu:2")
    assert jobs["merge"][0]["NumNodes"] == "1"
    assert "TresPerJob" not in jobs["split"][0]
    assert all("--nodes=1" in line for line in Path("slurm/submissions.txt").read_text().splitlines())
    assert has_gpu() or "device is gpu, but" in Path("results/logs/merge/x.log").read_text()
