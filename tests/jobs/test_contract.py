"""Every job returns the same result on every supported executor and storage backend."""

import shlex
from pathlib import Path

import pandas as pd
import pytest
import xarray
from distributed import LocalCluster

import warpmill
from tests.support.files import read_files
from warpmill.cli import main
from warpmill.core.options import ComputeOptions
from warpmill.jobs.registry import JOB_SPECS
from warpmill.storage.manifest import get_manifest_location, read_manifest, revalidate_record

SMALL_TASKS = {"tile_size": 8, "max_chunk_reads": 16, "mining_task_size": 20, "scheduling_seconds": 0}
# The arguments of each command, and its main output. {inputs} is a directory, and {store} a matrix store.
COMMANDS = {
    "dtw": ("{inputs}/shapes.ts --window 3", "out.zarr"),
    "elastic": ("{inputs}/shapes.ts --metric msm", "out.zarr"),
    "nw": ("{inputs}/genes.fa --neighbors 2", "out.zarr"),
    "search": ("{inputs}/shapes.ts {inputs}/shapes.ts --hits 2", "out.tsv"),
    "align": ("{inputs}/reads.fq {inputs}/genes.fa", "out.tsv"),
    "patterns": ("{inputs}/graph.lg --min-support 5 --max-edges 2", "out.tsv"),
    "match": ("{inputs}/patterns.tsv {inputs}/graph.lg", "out.tsv"),
    "generate": ("walk --count 3 --length 5", "out.tsv"),
    "cluster": ("{store} --clusters 3", "out.tsv"),
    "split": ("{inputs}/genes.fa --min-identity 0.8", "out.tsv"),
    "tree": ("{store}", "out.nwk"),
    "accuracy": ("{store}", None),
    "classify": ("{store} --k 3", "out.tsv"),
    "consensus": ("{inputs}/shapes.ts", "out.tsv"),
    "report": ("{inputs}", "out.html"),
    "export": ("{store}", "out.zarr"),
    "status": ("{store}", None),
    "verify": ("{store}", None),
}
DISTRIBUTED_KINDS = [name for name, spec in JOB_SPECS.items() if spec.compute_model is ComputeOptions]
STORE_KINDS = [name for name, (arguments, output) in COMMANDS.items() if "{store}" in arguments or output == "out.zarr"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("inputs")
    for command in (
        "generate cbf --count 21 --length 32 -o {0}/shapes.ts",
        "generate dna --count 12 --length 200 --families 3 -o {0}/genes.fa",
        "generate reads --regions {0}/genes.fa --count 40 --length 50 -o {0}/reads.fq",
        "generate graph --count 60 --length 2 -o {0}/graph.lg",
        "patterns {0}/graph.lg --min-support 5 --max-edges 2 -o {0}/patterns.tsv",
        "dtw {0}/shapes.ts -o {0}/matrix.zarr",
    ):
        main(shlex.split(command.format(directory)))
    return directory


@pytest.fixture(scope="module")
def scheduler():
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    with LocalCluster(n_workers=2, threads_per_worker=2, **settings) as cluster:
        yield cluster.scheduler_address


@pytest.fixture
def run_kind(run_cli, inputs):
    """Return a function that runs the command of a kind, and returns its log and its result."""

    def run_command(kind, directory, flags="", store=None, **run_options):
        arguments, filename = COMMANDS[kind]
        store = store or f"{inputs}/matrix.zarr"
        command = f"{kind} {arguments.format(inputs=inputs, store=store)} {flags}"
        if filename is None:
            return "", run_cli(command).replace(store, "STORE")
        output = f"{directory}/{filename}"
        log = run_cli(f"{command} -o {output}", **run_options)
        return log, warpmill.open(output).load() if filename == "out.zarr" else Path(output).read_bytes()

    return run_command


def assert_results_equal(actual, expected):
    if isinstance(expected, xarray.Dataset):
        xarray.testing.assert_equal(actual, expected)
    else:
        assert actual == expected


def test_every_command_has_a_case():
    assert set(COMMANDS) == {name for name, spec in JOB_SPECS.items() if spec.summary}


@pytest.mark.parametrize("kind", COMMANDS)
def test_job_is_repeatable_and_writes_only_its_output_and_a_valid_manifest(run_kind, kind):
    _, expected = run_kind(kind, "results")
    assert expected
    assert_results_equal(run_kind(kind, "results")[1], expected)
    filename = COMMANDS[kind][1]
    assert {path.parts[1] for path in read_files(".")} <= {filename, f".{filename}.done"}
    manifest = read_manifest(get_manifest_location(f"results/{filename}"))
    assert (manifest is None) == (filename is None or JOB_SPECS[kind].manifest_extensions == ())
    for record in [*manifest.inputs.values(), *manifest.outputs.values()] if manifest else []:
        unknown_record = record.model_copy(update={"fingerprint": ""})
        assert revalidate_record(unknown_record, record.location, is_output=True)


@pytest.mark.parametrize("kind", DISTRIBUTED_KINDS)
def test_private_cluster_result_equals_thread_result(run_kind, kind, device):
    if device == "cpu" and kind not in ("dtw", "patterns"):
        pytest.skip("the test of an external scheduler runs this kind on CPU workers")
    run_options = {**SMALL_TASKS, "min_cluster_seconds": 0, "cores_per_process": 1}
    log, actual = run_kind(kind, "cluster", f"--device {device} --workers 2", **run_options)
    assert {"cpu": "LocalCluster", "gpu": "LocalCUDACluster"}[device] in log
    assert_results_equal(actual, run_kind(kind, "threads", "--device cpu")[1])


@pytest.mark.parametrize("kind", DISTRIBUTED_KINDS)
def test_external_scheduler_result_equals_thread_result(run_kind, kind, scheduler):
    log, actual = run_kind(kind, "scheduler", f"--scheduler {scheduler}", **SMALL_TASKS)
    assert "of the 2 workers" in log
    assert_results_equal(actual, run_kind(kind, "threads")[1])


@pytest.mark.parametrize("kind", STORE_KINDS)
def test_s3_result_equals_local_result(run_cli, run_kind, inputs, bucket, kind):
    run_cli(f"export {inputs}/matrix.zarr -o {bucket}/matrix.zarr")
    directory = bucket if COMMANDS[kind][1] == "out.zarr" else "from_s3"
    _, actual = run_kind(kind, directory, store=f"{bucket}/matrix.zarr", **SMALL_TASKS)
    assert_results_equal(actual, run_kind(kind, "disk")[1])


def test_in_memory_result_equals_file_result(run_kind, inputs):
    shapes, genes, reads, graph = (
        warpmill.read(inputs / name) for name in ("shapes.ts", "genes.fa", "reads.fq", "graph.lg")
    )
    store = inputs / "matrix.zarr"

    def read_table(kind):
        run_kind(kind, kind)
        return pd.read_table(f"{kind}/out.tsv", dtype={"id": str, "region": str})

    assert (warpmill.dtw_matrix(shapes, window=3) == run_kind("dtw", "dtw")[1].matrix).all()
    assert (warpmill.nw_matrix(genes, neighbors=2).index == run_kind("nw", "nw")[1].neighbor_index).all()
    assert warpmill.align_reads(reads, genes).values.tolist() == read_table("align").values.tolist()
    assert warpmill.mine_patterns(graph, 5, max_edges=2).equals(read_table("patterns"))
    assert warpmill.cluster(store, clusters=3).values.tolist() == read_table("cluster").values.tolist()
    assert warpmill.tree(store).encode() == run_kind("tree", "tree")[1]
    assert f"1-NN accuracy: {warpmill.accuracy(store):.4f}" in run_kind("accuracy", None)[1]
    run_kind("consensus", "consensus")
    assert (warpmill.consensus(shapes)[0].series == warpmill.read("consensus/out.tsv")[0]).all()
