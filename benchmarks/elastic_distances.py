"""Time the elastic distances: against aeon on one core, in GPU kernels, and in pruned searches."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import count_cells, generate_series
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_walks
from benchmarks.timing import measure_kernel_seconds, measure_seconds
from warpmill import pairwise_distances
from warpmill.methods.elastic.options import MetricName

_METRICS: tuple[MetricName, ...] = ("ddtw", "wdtw", "adtw", "erp", "lcss", "msm", "twe")
_LENGTH = 512
_CPU_RECORD_COUNT = 128
_PEER_RECORD_COUNT = 12
_GPU_RECORD_COUNT = 2048
_SEARCH_LENGTH = 256
_SEARCH_RECORD_COUNTS = (32, 1024)  # The queries and the references.


def measure_cpu_elastic(data_directory: Path | None) -> Iterator[Row]:
    """Time `pairwise_distances` and aeon on one core, and yield the rows of the `cpu-elastic` group."""
    from aeon.distances import pairwise_distance

    walks = generate_walks(_CPU_RECORD_COUNT, _LENGTH).astype(np.float64)
    peer_walks = walks[:_PEER_RECORD_COUNT]
    for metric in _METRICS:
        compute_matrix = partial(pairwise_distances, metric=metric, device="cpu", workers=1)
        compute_peer_matrix = partial(pairwise_distance, peer_walks, peer_walks, method=metric)
        exponent = 0.5 if metric.endswith("dtw") else 1
        np.testing.assert_allclose(np.asarray(compute_matrix(peer_walks)), compute_peer_matrix() ** exponent, rtol=1e-4)
        gcups = (len(walks) * _LENGTH) ** 2 / measure_seconds(partial(compute_matrix, walks, walks), 1) / 1e9
        peer_gcups = (len(peer_walks) * _LENGTH) ** 2 / measure_seconds(compute_peer_matrix, 1, warm_up=False) / 1e9
        yield f"{metric}, length {_LENGTH}", f"{gcups:.1f} GCUPS, {gcups / peer_gcups:.0f}x", f"aeon {peer_gcups:.2f}"
    yield from _measure_searches()


def measure_gpu_elastic(data_directory: Path | None) -> Iterator[Row]:
    """Time the kernel of each metric on generated float32 series, and yield the rows of the `gpu-elastic` group."""
    records = generate_series([_LENGTH] * _GPU_RECORD_COUNT)
    for metric in _METRICS:
        seconds = measure_kernel_seconds("elastic", records, {"metric": metric}, repeat_count=1)
        yield f"{metric}, length {_LENGTH}", f"{count_cells(records) / seconds / 1e9:,.0f} GCUPS"


def _measure_searches() -> Iterator[Row]:
    """Yield the time of a nearest-neighbour search with each metric on one core, and that of its full matrix."""
    query, reference = (generate_walks(count, _SEARCH_LENGTH, seed=count) for count in _SEARCH_RECORD_COUNTS)
    for metric in _METRICS:
        compute_matrix = partial(pairwise_distances, query, reference, metric, device="cpu", workers=1)
        seconds = measure_seconds(partial(compute_matrix, neighbors=1), 1)
        dense_seconds = measure_seconds(compute_matrix, 1)
        title = f"{metric}, {len(query)} x {len(reference):,} walks of {_SEARCH_LENGTH}, 1 neighbour"
        yield title, f"{seconds:.3f} s", f"dense: {dense_seconds:.3f} s, {dense_seconds / seconds:.1f}x"
