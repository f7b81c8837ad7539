"""After any change sequence, a run matches a clean run and repeats only the stale jobs."""

import copy
import logging
import os
import random
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from tests.support.files import fill_with_zeros, flip_bit
from tests.support.workflows import read_results, run_plan
from warpmill.jobs.registry import JOB_SPECS
from warpmill.storage import manifest, sources

CONFIG = {
    "datasets": {"a": {"path": "series.npy", "labels": "labels.csv"}, "b": {"path": "genes"}},
    "analyses": {
        "x": {"kind": "dtw", "query": "a", "cluster": {"clusters": 2}, "tree": "upgma", "consensus": {"rounds": 1}},
        "y": {"kind": "nw", "query": "b", "sweep": {"neighbors": [1, 2]}},
        "z": {"kind": "patterns", "graph": "x", "graph_neighbors": 2, "min_support": 3, "max_edges": 1},
    },
}
DERIVED_JOBS = ["x/clusters.tsv", "x/tree.nwk", "x/consensus.tsv", "z/patterns.tsv"]
HISTORY_COUNT = int(os.environ.get("WARPMILL_HISTORIES", 3))


def write_series(series_count):
    np.save("series.npy", np.random.default_rng(0).normal(size=(series_count, 24)).astype(np.float32))


def write_labels(class_count):
    Path("labels.csv").write_text("".join(f"{index},class {index % class_count}\n" for index in range(30)))


@pytest.fixture(scope="module")
def completed_run_directory(tmp_path_factory):
    """Return a directory with the inputs and the results of CONFIG."""
    directory = tmp_path_factory.mktemp("study")
    with chdir(directory):
        write_series(20)
        write_labels(2)
        Path("genes").mkdir()
        for index, sequence in enumerate(["ACGTACGT", "ACGTTCGT", "TTGTACGA"]):
            Path(f"genes/{index}.fa").write_text(f">gene{index}\n{sequence}\n")
        run_plan(CONFIG)
    return directory


@pytest.fixture
def config(completed_run_directory, tmp_path, monkeypatch):
    """Change to a copy of `completed_run_directory`, and return a copy of its config."""
    monkeypatch.chdir(shutil.copytree(completed_run_directory, tmp_path / "study"))
    assert run_plan(CONFIG) == []
    return copy.deepcopy(CONFIG)


def edit_series_in_place(seed=0):
    """Set the last value of series.npy to `10 + seed`, preserving the size, mtime and inode of the file."""
    status = Path("series.npy").stat()
    with Path("series.npy").open("r+b") as file:
        file.seek(-4, os.SEEK_END)
        file.write(np.float32(10 + seed).tobytes())
    os.utime("series.npy", ns=(status.st_atime_ns, status.st_mtime_ns))


def assert_equals_clean_run(config):
    shutil.rmtree("clean", ignore_errors=True)
    run_plan({**config, "output": "clean"})
    assert read_results("results") == read_results("clean")


def test_rerun_is_triggered_by_content_and_not_by_mtime(config):
    for path in Path().rglob("*"):
        os.utime(path)
    assert run_plan(config) == []
    edit_series_in_place()
    assert run_plan(config) == ["datasets/a/collection.zarr", "x/matrix.zarr", *DERIVED_JOBS]
    assert_equals_clean_run(config)


def test_unchanged_files_are_not_read(config, monkeypatch):
    def fail_on_read(*arguments):
        raise AssertionError(arguments)

    later_time = manifest.time.time() + 60
    monkeypatch.setattr(manifest.time, "time", lambda: later_time)
    run_plan(config)
    sources.clear_digest_cache()
    monkeypatch.setattr(manifest, "compute_content_digest", fail_on_read)
    assert run_plan(config) == []


def test_renaming_a_file_in_an_input_directory_triggers_a_rerun(config):
    Path("genes/0.fa").rename("genes/3.fa")
    assert run_plan(config)[0] == "datasets/b/collection.zarr"
    assert_equals_clean_run(config)


@pytest.mark.parametrize(
    ("corrupt_file", "name", "expected_first_job"),
    [
        (Path.unlink, "x/representatives.tsv", "x/clusters.tsv"),
        (Path.unlink, "x/accuracy.tsv", "x/matrix.zarr"),
        (Path.unlink, "x/coverage.tsv", "x/consensus.tsv"),
        (Path.unlink, "x/matrix.zarr/matrix/c/0/1", "x/matrix.zarr"),
        (flip_bit, "x/matrix.zarr/matrix/c/0/1", "x/matrix.zarr"),
        (flip_bit, "x/tree.nwk", "x/tree.nwk"),
        (flip_bit, "datasets/a/collection.zarr/values/c/0/0", "datasets/a/collection.zarr"),
        (fill_with_zeros, "datasets/a/collection.zarr/zarr.json", "datasets/a/collection.zarr"),
        (fill_with_zeros, "x/.tree.nwk.done", "x/tree.nwk"),
    ],
)
def test_missing_or_corrupt_output_is_rebuilt(config, corrupt_file, name, expected_first_job):
    expected = read_results("results")
    corrupt_file(Path("results", name))
    assert run_plan(config)[0] == expected_first_job
    assert read_results("results") == expected


def test_new_kernel_version_reruns_its_analyses(config, monkeypatch):
    monkeypatch.setitem(JOB_SPECS, "dtw", JOB_SPECS["dtw"]._replace(version=1000))
    assert run_plan(config) == ["x/matrix.zarr", *DERIVED_JOBS]


def test_optional_outputs_are_deleted_when_they_no_longer_apply(config):
    config["analyses"]["x"]["consensus"]["paths"] = True
    run_plan(config)
    assert Path("results/x/paths.tsv").exists()
    del config["analyses"]["x"]["consensus"]["paths"], config["datasets"]["a"]["labels"]
    np.save("series.npy", np.load("series.npy").reshape(20, 12, 2))
    run_plan(config)
    assert Path("results/x/consensus.ts").exists()
    assert_equals_clean_run(config)


def test_unrequested_result_is_deleted_without_its_manifest(config):
    for manifest_path in Path("results").rglob(".*.done"):  # As `snakemake --delete-all-output` does.
        manifest_path.unlink()
    del config["analyses"]["x"]["tree"]
    edit_series_in_place()
    run_plan(config)
    assert_equals_clean_run(config)


def test_unrequested_result_is_retained_until_its_matrix_changes(config, caplog):
    caplog.set_level(logging.INFO)
    del config["analyses"]["x"]["tree"], config["analyses"]["x"]["consensus"]
    Path("results/x/accuracy.tsv").unlink()
    run_plan(config)
    assert Path("results/x/tree.nwk").exists()
    Path("results/x/coverage.tsv").write_text("edited by the user")
    edit_series_in_place()
    run_plan(config)
    assert "deleted" in caplog.text
    Path("results/x/coverage.tsv").unlink()
    assert_equals_clean_run(config)


def apply_random_change(config, generator):
    """Change an input file, an option of `config` or a result file, selected by `generator`."""
    analysis = config["analyses"]["x"]
    result_files = sorted(path for path in Path("results").rglob("*") if path.is_file() and path.stat().st_size)
    match generator.choice(["edit", "resize", "labels", "gene", "window", "clusters", "paths", "delete", "corrupt"]):
        case "edit":
            edit_series_in_place(generator.randrange(3))
        case "resize":
            write_series(generator.choice([9, 20, 30]))
        case "labels":
            write_labels(generator.choice([2, 3]))
            config["datasets"]["a"]["labels"] = generator.choice([None, "labels.csv"])
        case "gene":
            Path("genes/9.fa").write_text(f">gene9\n{''.join(generator.choices('ACGT', k=8))}\n")
        case "window":
            analysis["window"] = generator.choice([None, 0, 2])
        case "clusters":
            analysis["cluster"]["clusters"] = generator.choice([2, 3])
        case "paths":
            analysis["consensus"]["paths"] = generator.choice([True, False])
        case "delete":
            generator.choice(result_files).unlink()
        case "corrupt":
            generator.choice([flip_bit, fill_with_zeros])(generator.choice(result_files))


@pytest.mark.parametrize("seed", range(HISTORY_COUNT))
def test_random_history_matches_clean_run(config, seed):
    """Apply random changes from `seed`. WARPMILL_HISTORIES sets the seed count (100 for a stress test)."""
    generator = random.Random(seed)
    for _ in range(2):
        for _ in range(generator.randint(1, 4)):
            apply_random_change(config, generator)
            if generator.random() < 0.5:
                run_plan(config, max_job_count=generator.randrange(5))
        run_plan(config)
        assert_equals_clean_run(config)
        assert run_plan(config) == []
