"""Time clustering, tree building and the report."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from benchmarks.inputs import MATRIX_RECORD_COUNTS, create_temporary_directory, generate_collection
from benchmarks.reporting import Row, format_measurements
from benchmarks.timing import measure_command, measure_seconds

_LINKAGES = ("complete", "average", "single", "ward")
_CLUSTER_COUNT = 10
_SERIES_LENGTH = 32


def measure_commands(data_directory: Path | None, series_count: int = 20_000) -> Iterator[Row]:
    """Time the `cluster` and `report` commands on `series_count` series, and yield the rows of `clusters`."""
    with create_temporary_directory() as directory:
        series_path = directory / "series.npy"
        store_path = directory / "matrix.zarr"
        generator_flags = (f"--count={series_count}", f"--length={_SERIES_LENGTH}")
        measure_command("warpmill", "generate", "cbf", *generator_flags, "-o", series_path)
        measure_command("warpmill", "dtw", series_path, "-o", store_path)
        cluster_flags = ("--clusters=3", "--linkage=complete")
        arguments_by_title = {
            "complete linkage": ("cluster", store_path, *cluster_flags, "-o", directory / "clusters.tsv"),
            "the report": ("report", directory),
        }
        for title, arguments in arguments_by_title.items():
            usage = measure_command("warpmill", *arguments)
            yield f"{title}, {series_count:,} series", f"{usage.seconds:.1f} s, {usage.peak_gigabytes:.1f} GB"


def measure_calls(data_directory: Path | None) -> Iterator[Row]:
    """Time `warpmill.cluster` and `warpmill.tree` at each of `MATRIX_RECORD_COUNTS`, for `cluster-calls`."""
    matrices = [_compute_distances(record_count) for record_count in MATRIX_RECORD_COUNTS]

    def measure_row(title: str, analyze_matrix: Callable[..., object], scipy_linkage: str | None = None) -> Row:
        peer_name = ""
        peer_seconds = None
        if scipy_linkage:
            peer_name = "SciPy"
            peer_seconds = measure_seconds(partial(_cluster_with_scipy, matrices[0], scipy_linkage))
        durations = [measure_seconds(partial(analyze_matrix, matrix)) for matrix in matrices]
        return title, peer_name, *format_measurements(peer_seconds, *durations)

    cluster_matrix: Callable[..., object] = partial(warpmill.cluster, clusters=_CLUSTER_COUNT)
    for linkage in _LINKAGES:
        yield measure_row(f"{linkage} linkage", partial(cluster_matrix, linkage=linkage), linkage)
    yield measure_row("k-medoids", partial(cluster_matrix, method="kmedoids"))
    yield measure_row("UPGMA", partial(warpmill.tree, method="upgma"), "average")
    yield measure_row("Neighbour joining", partial(warpmill.tree, method="nj"))


def _compute_distances(record_count: int) -> np.ndarray:
    records = generate_collection({"generate": "cbf", "count": record_count, "length": _SERIES_LENGTH})
    return cast(np.ndarray, warpmill.dtw_matrix(records))


def _cluster_with_scipy(matrix: np.ndarray, linkage: str) -> np.ndarray:
    from scipy.cluster import hierarchy
    from scipy.spatial.distance import squareform

    return hierarchy.fcluster(hierarchy.linkage(squareform(matrix), linkage), _CLUSTER_COUNT, "maxclust")
