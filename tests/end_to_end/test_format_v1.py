"""The results of release 0.1, in format version 1, open and are reused."""

import re
import tarfile
from pathlib import Path

import pytest
import yaml

from tests.reference import CASES_DIRECTORY
from tests.support.processes import run_workflow

ANALYSES = ("full", "neighbors", "pairs")


@pytest.fixture(autouse=True)
def released_results(run_cli):
    with tarfile.open(CASES_DIRECTORY / "format_v1.tar.gz") as archive:
        archive.extractall(filter="data")


def assert_exports_are_unchanged(run_cli):
    for name in ANALYSES:
        run_cli(f"verify results/{name}/matrix.zarr")
        run_cli(f"export results/{name}/matrix.zarr -o actual.tsv")
        assert Path("actual.tsv").read_bytes() == Path(f"{name}.tsv").read_bytes()


def test_stores_verify_export_and_appear_in_a_report(run_cli):
    assert_exports_are_unchanged(run_cli)
    run_cli("report results")
    assert "ordered by cluster" in Path("results/report.html").read_text()


def test_workflow_reruns_without_computing_a_tile(run_cli):
    expected_clusters = Path("results/full/clusters.tsv").read_bytes()
    config = yaml.safe_load(Path("config.yaml").read_text())
    config["analyses"]["full"]["cluster"]["linkage"] = "complete"  # The upgrade step in the changelog.
    run_workflow(config)
    for name in ANALYSES:
        log = Path(f"results/logs/merge/{name}.log").read_text()
        assert re.search(r"in (\d+) tiles?, of which \1 are already done", log)
        assert "computed" not in log
    assert_exports_are_unchanged(run_cli)
    assert Path("results/full/clusters.tsv").read_bytes() == expected_clusters
