"""Measure the time and the peak memory of commands on the largest inputs. `gpu-large-matrix` requires 41 GB of disk."""

import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from benchmarks.commands import ANALYSIS_NAME, write_config
from benchmarks.inputs import create_temporary_directory
from benchmarks.options import READ_ALIGNMENT, format_flags
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_walks
from benchmarks.timing import CommandUsage, measure_command
from warpmill.core.options import DeviceName

_RANDOM_CHECKED_ROW_COUNT = 3


def measure_large_matrix(data_directory: Path | None) -> Iterator[Row]:
    """Time a full DTW matrix of 100,000 series on the GPU, and yield the row of the `gpu-large-matrix` group."""
    yield "warpmill dtw, 100,000 x 64", measure_dtw_command(100_000, 64, "gpu")


def measure_large_neighbors(data_directory: Path | None) -> Iterator[Row]:
    """Time a top-10 DTW search of 1,000,000 series on the GPU, and yield the row of `gpu-large-neighbors`."""
    yield "warpmill dtw, 1,000,000 x 32, neighbors 10", measure_dtw_command(1_000_000, 32, "gpu", neighbor_count=10)


def measure_search_workflow(
    data_directory: Path | None, series_count: int = 1_000_000, device: DeviceName = "gpu"
) -> Iterator[Row]:
    """Time the workflow for the nearest neighbours of `series_count` walks, and verify some rows on the CPU."""
    walks = generate_walks(series_count, 128)
    checked_rows = np.random.default_rng(1).choice(series_count, _RANDOM_CHECKED_ROW_COUNT)
    distances = cast(np.ndarray, warpmill.dtw_matrix(walks[checked_rows], walks, window=6, device="cpu"))
    distances[np.arange(len(checked_rows)), checked_rows] = np.inf
    with create_temporary_directory() as directory:
        walks_path = directory / "walks.npy"
        np.save(walks_path, walks)
        config_path = write_config(directory, "dtw", {"query": walks_path}, {"window": 6, "neighbors": 1}, device)
        usage = measure_command("warpmill", "run", config_path, working_directory=directory)
        print((directory / "results" / "logs" / "merge" / f"{ANALYSIS_NAME}.log").read_text(), end="", file=sys.stderr)
        store = warpmill.open(directory / "results" / ANALYSIS_NAME / "matrix.zarr")
        np.testing.assert_array_equal(store["neighbor_index"][checked_rows, 0], distances.argmin(axis=1))
    yield f"warpmill run: {series_count:,} walks of 128, window 6, 1 neighbour", _format_usage(usage)


def measure_dtw_command(series_count: int, length: int, device: DeviceName, neighbor_count: int | None = None) -> str:
    """Return the formatted time and peak memory of `warpmill dtw` on `series_count` series of `length`.

    The command runs on `device`, with `--neighbors` if `neighbor_count` is set. The last row and
    `_RANDOM_CHECKED_ROW_COUNT` random rows are verified against the CPU.
    """
    values = np.random.default_rng(0).standard_normal((series_count, length), np.float32)
    last_row = series_count - 1
    checked_rows = np.append(np.random.default_rng(1).choice(last_row, _RANDOM_CHECKED_ROW_COUNT), last_row)
    expected = cast(np.ndarray, warpmill.dtw_matrix(values[checked_rows], values, device="cpu"))
    array_name = "matrix"
    flags = [f"--device={device}"]
    if neighbor_count:
        # The nearest record is the query itself, which the store omits.
        expected = np.argsort(expected, kind="stable")[:, 1 : neighbor_count + 1]
        array_name = "neighbor_index"
        flags.append(f"--neighbors={neighbor_count}")

    with create_temporary_directory() as directory:
        np.save(directory / "series.npy", values)
        usage = measure_command("warpmill", "dtw", "series.npy", "-o", "dtw.zarr", *flags, working_directory=directory)
        np.testing.assert_array_equal(warpmill.open(directory / "dtw.zarr")[array_name][checked_rows], expected)
    return f"{usage.seconds:.0f} s, {usage.peak_gigabytes:.1f} GB"


def measure_peak_memory(data_directory: Path | None) -> Iterator[Row]:
    """Measure the peak memory of alignment, mining and `dtw_path`, and yield the rows of the `memory` group."""
    for read_count in (100_000, 10_000_000):
        yield f"warpmill align, {read_count:,} reads", _format_usage(_measure_align_command(read_count))
    hub_usage = _measure_patterns_command(hub_degree=100_000)
    yield "warpmill patterns, a hub of degree 100,000, up to 4 edges", _format_usage(hub_usage)
    yield "dtw_path, 200,000 x 200,000", _format_usage(_measure_path_process(length=200_000))


def _measure_align_command(read_count: int) -> CommandUsage:
    with create_temporary_directory() as directory:
        run_warpmill = partial(measure_command, "warpmill", working_directory=directory)
        run_warpmill("generate", "dna", "--count=1", "--length=300", "-o", "region.fa")
        run_warpmill(
            "generate", "reads", "--regions=region.fa", f"--count={read_count}", "--length=50", "-o", "reads.fq"
        )
        return run_warpmill("align", "reads.fq", "region.fa", *format_flags(READ_ALIGNMENT), "-o", "alignments.bam")


def _measure_patterns_command(hub_degree: int) -> CommandUsage:
    """Measure `warpmill patterns` on a fan graph, whose vertex 0 is adjacent to a path of `hub_degree` vertices."""
    path_vertices = np.arange(1, hub_degree + 1)
    hub_edges = np.column_stack([np.zeros_like(path_vertices), path_vertices])
    path_edges = np.column_stack([path_vertices[1:], path_vertices[:-1]])
    with create_temporary_directory() as directory:
        np.savetxt(directory / "hub.edges", np.vstack([hub_edges, path_edges]), "%d")
        arguments = ("patterns", "hub.edges", "--min-support=1", "--max-edges=4", "-o", "patterns.tsv")
        return measure_command("warpmill", *arguments, working_directory=directory)


def _measure_path_process(length: int) -> CommandUsage:
    """Measure `dtw_path` on two series of `length`, in a subprocess that isolates its peak memory."""
    setup = f"import numpy, warpmill; query, reference = numpy.random.default_rng(0).normal(size=(2, {length}))"
    return measure_command("timeit", "-n1", "-r1", "-s", setup, "warpmill.dtw_path(query, reference)")


def _format_usage(usage: CommandUsage) -> str:
    return f"{usage.seconds:.1f} s, {usage.peak_gigabytes:.2f} GB"
