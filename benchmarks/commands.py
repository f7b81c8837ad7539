"""Time commands and workflows from process start to exit. Each runs in an empty directory, with compiled kernels."""

import json
import statistics
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from benchmarks.inputs import GENE_FILENAME, PROTEIN_FILENAME, create_temporary_directory, find_data_file
from benchmarks.options import OVERLAP_DISTANCE, Options
from benchmarks.reporting import Row
from benchmarks.timing import measure_command
from warpmill.core.options import DeviceName
from warpmill.share import SHARE

ANALYSIS_NAME = "benchmark"
_REPEAT_COUNT = 3
_WORKFLOW_CORE_COUNT = 16
_WARM_UP_RECORD_COUNT = 512


def measure_small_commands(data_directory: Path | None) -> Iterator[Row]:
    """Time the commands and the example workflow on small inputs, and yield the rows of the `commands` group."""
    yield "warpmill --help", _measure_warm_command("warpmill", "--help")
    with create_temporary_directory() as directory:
        series_path = directory / "series.tsv"
        np.savetxt(series_path, np.random.default_rng(0).normal(size=(50, 150)), delimiter="\t")
        for extension in (".zarr", ".tsv"):
            duration = _measure_warm_command("warpmill", "dtw", series_path, "-o", f"matrix{extension}")
            yield f"warpmill dtw, 50 x 150, to {extension}", duration
    snakefile_path = SHARE / "Snakefile"
    yield "the example workflow", _measure_warm_command("snakemake", "--snakefile", snakefile_path, "--cores", 2)
    if gunpoint_path := find_data_file(data_directory, "series", "GunPoint_TEST.tsv"):
        sweep = {"cluster": [{"clusters": cluster_count} for cluster_count in range(2, 22)]}
        with create_temporary_directory() as directory:
            config_path = write_config(directory, "dtw", {"query": gunpoint_path}, {"sweep": sweep}, "cpu")
            duration = _measure_warm_command("warpmill", "run", config_path, "--cores", 2)
        yield "warpmill run: 20 cluster counts on GunPoint", duration


def measure_gpu_workflows(data_directory: Path | None) -> Iterator[Row]:
    """Time GPU workflows on generated series and the files in `data_directory`, and yield the `gpu-workflow` rows."""
    with create_temporary_directory() as directory:
        series_path = directory / "series.npy"
        np.save(series_path, np.random.default_rng(0).standard_normal((20_000, 1024), np.float32))
        seconds = measure_matrix_workflow("dtw", series_path, {}, "gpu")
    yield "warpmill run: dtw, 20,000 x 1,024", f"{seconds:.1f} s", "DTW-C++ 660 s, its call alone (quoted)"

    for filename in (GENE_FILENAME, PROTEIN_FILENAME):
        sequence_path = find_data_file(data_directory, "sequences", filename)
        if sequence_path:
            seconds = measure_matrix_workflow("nw", sequence_path, OVERLAP_DISTANCE, "gpu")
            yield f"warpmill run: nw distance, {filename}", f"{seconds:.1f} s"


def measure_matrix_workflow(kind: str, input_path: Path, options: Options, device: DeviceName) -> float:
    """Return the wall time in seconds of `warpmill run` for the `kind` matrix of `input_path` on `device`.

    The last row of the result is verified against the CPU. The logs of the compute and merge rules are printed to
    standard error, because they contain the time of each phase.
    """
    records = cast(warpmill.Collection, warpmill.read(input_path))
    compute_matrix = getattr(warpmill, f"{kind}_matrix")
    compute_matrix(records.slice_records(0, _WARM_UP_RECORD_COUNT), device=device, **options)  # Compile the kernels.
    expected_row = compute_matrix([records[len(records) - 1]], records, device="cpu", **options)[0]

    with create_temporary_directory() as directory:
        config_path = write_config(directory, kind, {"query": input_path}, options, device)
        arguments = ("warpmill", "run", config_path, "--cores", _WORKFLOW_CORE_COUNT)
        usage = measure_command(*arguments, working_directory=directory)
        results_directory = directory / "results"
        for rule in ("compute", "merge"):
            for log_path in sorted(results_directory.glob(f"logs/{rule}/*.log")):
                print(log_path.read_text(), end="", file=sys.stderr)
        store = warpmill.open(results_directory / ANALYSIS_NAME / "matrix.zarr")
        np.testing.assert_array_equal(store["matrix"][-1], expected_row)
    return usage.seconds


def write_config(
    directory: Path, kind: str, input_paths: Mapping[str, Path], options: Options, device: DeviceName
) -> Path:
    """Write a config with one analysis of `kind` to `directory`, and return its path.

    `input_paths` maps each input role to its file, and `options` contains the options of the analysis.
    """
    dataset_names = {role: role for role in input_paths}
    config = {
        "compute": {"device": device},
        "datasets": {role: {"path": str(path)} for role, path in input_paths.items()},
        "analyses": {ANALYSIS_NAME: {"kind": kind, **dataset_names, **options}},
    }
    config_path = directory / "config.json"
    config_path.write_text(json.dumps(config))
    return config_path


def _measure_warm_command(*arguments: object) -> str:
    """Return the formatted median wall time of the command `arguments`, excluding one warm-up run."""
    durations = []
    for _ in range(1 + _REPEAT_COUNT):
        with create_temporary_directory() as directory:
            durations.append(measure_command(*arguments, working_directory=directory).seconds)
    return f"{statistics.median(durations[1:]):.2f} s"
