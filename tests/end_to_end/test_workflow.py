"""The workflow, through the real Snakemake."""

import json
import os
import re
import shutil
import tomllib
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from snakemake.common.configfile import load_configfile

import warpmill
from tests.support.files import read_files
from tests.support.processes import run_module, run_workflow
from tests.support.workflows import read_results, run_plan
from warpmill import dtw_matrix
from warpmill.share import SHARE
from warpmill.workflow.config import load_example_config, parse_config
from warpmill.workflow.plan import WorkflowPlan

MINIMAL_CONFIG = {"datasets": {"a": {"path": "series.npy"}}, "analyses": {"x": {"kind": "dtw", "query": "a"}}}


def test_example_runs_every_kind_from_any_directory(tmp_path):
    command = ("snakemake", "--snakefile", SHARE / "Snakefile", "--cores", 2, "--directory", tmp_path)
    run_module(*command)
    results = tmp_path / "results"
    assert warpmill.accuracy(results / "shapes" / "matrix.zarr") > 0.8
    assert len(warpmill.read(results / "shapes" / "consensus.tsv")) == 3
    assert (results / "similarity" / "tree.nwk").read_text().count(",") == 11
    provenance = json.loads((results / "mapping" / "provenance.json").read_text())
    assert (provenance["mapped"], provenance["inputs"]["reads"]["seed"], len(provenance["devices"])) == (500, 0, 1)
    page = (results / "report.html").read_text()
    for expected_text in ("ordered by cluster", "Consensus", "maximal patterns", "500 of 500", "Timings", "sha256"):
        assert expected_text in page
    config = parse_config({**load_example_config(load_configfile), "output": str(results)})
    plan = WorkflowPlan(config)
    assert set(map(plan.get_log_path, plan.requests.values())) == set(map(str, results.glob("logs/**/*.log")))
    run_module(*command, "--report", "all.html")
    assert "report.html" in (tmp_path / "all.html").read_text()


def test_sweep_and_analysis_graph_match_the_api_and_rerun_incrementally(run_cli):
    windows = {"kind": "dtw", "query": "a", "sweep": {"window": [0, "10%"], "znorm": [True]}}
    config = {
        "seed": 3,
        "datasets": {"a": {"generate": "cbf", "count": 40, "length": 64, "sample": 30}},
        "analyses": {
            "near": {"kind": "patterns", "graph": "all", "graph_neighbors": 2, "min_support": 3, "max_edges": 2},
            "all": {"kind": "dtw", "query": "a", "cluster": {"clusters": 2}},
            "windows": windows,
        },
    }
    assert [job for job in run_workflow(config) if job.startswith("split")] == ["split/a"]
    summary = pd.read_table("results/windows/summary.tsv")
    assert summary.folder.tolist() == ["window=0,znorm=true", "window=10%,znorm=true"]
    stores = [f"results/windows/{directory}/matrix.zarr" for directory in summary.folder]
    assert summary.accuracy_1nn.tolist() == pytest.approx(list(map(warpmill.accuracy, stores)), abs=1e-6)
    assert warpmill.open(stores[0]).attrs["inputs"]["query"]["seed"] == 3
    graph = warpmill.read("results/all/matrix.zarr", graph_neighbors=2, labels="results/all/clusters.tsv")
    assert pd.read_table("results/near/patterns.tsv").equals(warpmill.mine_patterns(graph, 3, max_edges=2))

    config["analyses"]["all"]["cluster"]["clusters"] = 3
    assert run_workflow(config, "--dry-run") == ["cluster/all", "patterns/near"]
    removed_texts = ("ordered by cluster", "maximal patterns", "window=10%,znorm=true</h")
    assert all(text in Path("results/report.html").read_text() for text in removed_texts)
    del config["analyses"]["near"], config["analyses"]["all"]["cluster"], windows["sweep"]["window"][1]
    assert run_workflow(config) == ["summary/windows"]
    page = Path("results/report.html").read_text()
    assert "window=0,znorm=true</h" in page
    assert not any(text in page for text in removed_texts)
    assert Path("results/near/patterns.tsv").exists()


def test_run_prints_a_line_for_each_step_and_shares_equal_matrices(run_cli, series):
    analysis = {"kind": "dtw", "query": "a", "sweep": {"tree": ["nj", "upgma"]}}
    Path("config.json").write_text(json.dumps({**MINIMAL_CONFIG, "analyses": {"x": analysis}}))
    lines = run_module("warpmill", "run", "config.json").splitlines()
    assert [line.split()[1] for line in lines[:8]] == [*["wrote"] * 7, "results:"]
    assert (len(lines), lines[-1]) == (14, "  results/report.html")
    assert "1 tile, of which 1 are already done" in Path("results/logs/merge/x/tree=upgma.log").read_text()
    np.testing.assert_array_equal(warpmill.open("results/x/tree=upgma/matrix.zarr").matrix, dtw_matrix(series))
    assert run_module("warpmill", "run", "config.json") == "warpmill: all results in results are up to date\n"
    shutil.rmtree("results/x/tree=nj")
    assert run_module("warpmill", "run", "config.json", "-q") == ""
    assert Path("results/x/tree=nj/tree.nwk").exists()


def test_failure_in_a_snakemake_job_prints_only_its_cause_and_log(run_cli):
    np.save("series.npy", [[1, np.inf]])
    Path("config.json").write_text(json.dumps({**MINIMAL_CONFIG, "compute": {"shards": 2}}))
    cause, log_line = run_module("warpmill", "run", "config.json", "--cores", 1, "-q", status=1).splitlines()
    assert "record '0' has an infinite value" in cause
    assert log_line.startswith("warpmill: error: a step failed; see results/logs/compute/x.")


def test_init_writes_a_valid_config_and_does_not_overwrite_files(run_cli):
    run_cli("init study")
    output = run_module("warpmill", "run", "study/config.yaml", "--directory", "study", "--dry-run")
    assert "rule merge" in output
    assert "shapes: compute\n  pairs:  465\n" in output
    assert "shapes: cluster\n  pairs:  435\n" in output
    assert "validation failed" not in output
    assert "does not overwrite" in run_cli("init study", 1)


def test_only_changed_jobs_are_rerun(run_cli, series):
    special_character_filename = "it's $(b) {c}.npy"
    np.save(special_character_filename, series[:9])
    config = {
        "output": "my results",
        "compute": {"shards": 2},
        "datasets": {"a": {"path": "series.npy"}, "b": {"path": special_character_filename}},
        "analyses": {"x": {"kind": "dtw", "query": "a"}, "y": {"kind": "dtw", "query": "a", "reference": "b"}},
    }
    jobs = {name: [f"compute/{name}.0", f"compute/{name}.1", f"merge/{name}"] for name in "xy"}
    assert run_workflow(config) == sorted([*jobs["x"], *jobs["y"], "split/a", "split/b"])
    np.testing.assert_array_equal(warpmill.open("my results/y/matrix.zarr").matrix, dtw_matrix(series, series[:9]))
    Path("series.npy").touch()
    config["compute"] |= {"device": "cpu", "workers": 1}
    assert run_workflow(config) == []

    config["analyses"]["x"]["window"] = 2
    assert run_workflow(config) == jobs["x"]
    np.testing.assert_array_equal(warpmill.open("my results/x/matrix.zarr").matrix, dtw_matrix(series, window=2))

    np.save(special_character_filename, [[1, np.inf]])
    assert run_workflow(config, "--dry-run") == [*jobs["y"], "split/b"]
    output = run_module("warpmill", "run", "my config.json", status=1)
    assert f"{special_character_filename}: record '0' has an infinite value" in output
    assert len(output.splitlines()) < 5
    run_cli("verify 'my results/y/matrix.zarr'")


def test_interrupted_rerun_and_deleted_metadata_match_clean_run(run_cli, series):
    config = {**MINIMAL_CONFIG, "analyses": {"x": {"kind": "dtw", "query": "a", "tree": "upgma"}}}
    run_workflow(config, "--keep-going")  # With this option, Snakemake runs every step.
    status = Path("series.npy").stat()
    np.save("series.npy", series[::-1])
    os.utime("series.npy", ns=(status.st_atime_ns, status.st_mtime_ns))
    shutil.rmtree(".snakemake")
    files_before = read_files("results")
    assert run_workflow(config, "--dry-run") == ["merge/x", "split/a", "tree/x"]
    assert read_files("results") == files_before
    assert run_workflow(config, "--until", "merge") == ["merge/x", "split/a"]
    assert run_workflow(config) == ["tree/x"]
    run_plan({**config, "output": "clean"})
    assert read_results("results") == read_results("clean")
    shutil.rmtree(".snakemake")
    Path("results/datasets/a/.collection.zarr.done").touch()  # A copy of the results reorders the mtimes.
    assert run_workflow(config, "--keep-going") == []


def test_sharded_alignment_equals_unsharded_alignment_and_is_exported(run_cli):
    config = {
        "datasets": {
            "genome": {"generate": "dna", "count": 1, "length": 300},
            "reads": {"generate": "reads", "regions": "genome", "count": 40_000, "length": 30},
        },
        "analyses": {
            "x": {"kind": "align", "reads": "reads", "regions": "genome", "export": ["bam"]},
            "y": {"kind": "nw", "query": "genome", "export": ["csv"]},
            "z": {"kind": "nw", "query": "genome"},
        },
    }
    jobs = run_workflow({**config, "compute": {"shards": 2}})
    assert {"align/x", "compute/x.0", "compute/x.1", "export_bam/x", "export/y.csv"} < set(jobs)
    assert "compute/z.0" not in jobs
    assert "already done" in Path("results/logs/merge/z.log").read_text()
    assert pytest.importorskip("pysam").view("-c", "results/x/alignments.bam") == "40000\n"
    assert pd.read_csv("results/y/matrix.csv", index_col=0).to_numpy().tolist() == [[0]]
    assert "2 chunks, of which 2 are already done" in Path("results/logs/align/x.log").read_text()
    run_plan({**config, "output": "unsharded"})
    assert Path("unsharded/x/alignments.sam").read_text() == Path("results/x/alignments.sam").read_text()


def test_documented_snakefile_imports_the_workflow_as_a_module(run_cli, series):
    text = re.search("```snakemake\n(.*?)```", (SHARE / "docs" / "workflow.md").read_text(), re.DOTALL)[1]
    Path("Snakefile").write_text(f'configfile: "config.json"\nshell.prefix("echo >>prefix.txt; ")\n{text}')
    analyses = {"shapes": {"kind": "dtw", "query": "a", "cluster": {"clusters": 4}}}
    Path("config.json").write_text(json.dumps({"warpmill": {**MINIMAL_CONFIG, "analyses": analyses}}))
    run_module("snakemake", "--cores", 2)
    assert Path("count.txt").read_text() == "4\n"
    assert Path("prefix.txt").read_text() == "\n" * 4  # The host's prefix precedes its own rule and the module's three.
    assert sorted(path.name for path in Path("results").iterdir()) == ["datasets", "logs", "shapes"]


@pytest.mark.parametrize(
    ("change", "expected_message"),
    [({"outptu": "x"}, "did you mean 'output'"), ({"output": "."}, "report.html: this file is not a warpmill report")],
)
def test_invalid_config_stops_the_workflow_before_any_change(run_cli, series, change, expected_message):
    Path("report.html").write_text("mine")
    Path("config.json").write_text(json.dumps({**MINIMAL_CONFIG, **change}))
    output = run_module("warpmill", "run", "config.json", status=1)
    assert expected_message in output
    assert "Traceback" not in output
    assert Path("report.html").read_text() == "mine"


@pytest.mark.parametrize("device_name", ["cpu", "gpu"])
def test_conda_environment_has_the_dependencies_of_the_package(device_name):
    project = tomllib.loads((SHARE / "pyproject.toml").read_text())["project"]
    extras = (project["optional-dependencies"].get(name, []) for name in ("s3", "chem", "nanopore", device_name))
    expected = {item for item in chain(project["dependencies"], *extras) if not item.startswith("snakemake")}
    environment = yaml.safe_load((SHARE / "envs" / f"{device_name}.yaml").read_text())
    assert set(environment["dependencies"][-1]["pip"]) == expected
