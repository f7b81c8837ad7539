"""Time DTW neighbours and thresholds with pruning, and with the dense kernel."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import find_data_file, generate_collection, generate_series
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_walks
from benchmarks.timing import measure_seconds
from warpmill import dtw_matrix, read
from warpmill.core.options import ComputeOptions
from warpmill.execution.options import PruningMode, RunOptions
from warpmill.formats.readers.in_memory import collect_series
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job

_LENGTH = 128
_CPU_OPTIONS = {"device": "cpu", "workers": 1}
_GPU_OPTIONS = {"device": "gpu"}
_NEAREST = {"neighbors": 1}
_BANDED_NEAREST = {"window": "10%", "neighbors": 1}
# The record count, the length, the window and the neighbour count.
_GPU_WALK_CASES = [(200_000, 128, 6, 1), (200_000, 128, 13, 10), (50_000, 512, 26, 1)]
_UCR_FILENAMES = ["Lightning7_TEST.tsv", "FaceFour_TEST.tsv", "Rock_TRAIN.tsv"]


def measure_cpu_series_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of generated series and the files in `data_directory` on one core, and yield their rows."""
    walks = [generate_walks(128, 256, seed=1), generate_walks(5000, 256)]
    yield (
        "128 x 5,000 walks of 256, window 10%, 1 neighbour",
        *_compare_with_dense(walks, _BANDED_NEAREST, _CPU_OPTIONS),
    )
    yield from _measure_other_data(1300, _CPU_OPTIONS)
    for filename in _UCR_FILENAMES:
        if path := find_data_file(data_directory, "series", filename):
            yield f"{filename}, 1 neighbour", *_compare_with_dense([read(path)], _NEAREST, _CPU_OPTIONS)


def measure_gpu_series_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of generated series on the GPU, and yield their rows. `data_directory` has too few series."""
    for record_count, length, window, neighbor_count in _GPU_WALK_CASES:
        walks = generate_walks(record_count, length)
        seconds = measure_seconds(partial(dtw_matrix, walks, window=window, neighbors=neighbor_count, device="gpu"), 1)
        yield f"{record_count:,} walks of {length}, window {window}, neighbors {neighbor_count}", f"{seconds:.3f} s"
    yield from _measure_other_data(16_000, _GPU_OPTIONS)


def _measure_other_data(record_count: int, compute_options: Mapping[str, object]) -> Iterator[Row]:
    """Yield the rows of `record_count` series of other kinds and options, computed with `compute_options`."""
    walks = generate_walks(record_count, _LENGTH)
    lengths = np.random.default_rng(0).integers(_LENGTH * 3 // 4, _LENGTH + 1, record_count)
    cbf_series = generate_collection({"generate": "cbf", "count": record_count, "length": _LENGTH})
    noise = generate_series([_LENGTH] * record_count)
    channels = np.stack([walks, generate_walks(record_count, _LENGTH, seed=1)], axis=2)
    cases = {
        "walks, window 10%, threshold 3": (walks, {"window": "10%", "threshold": 3}),
        "walks, no window": (walks, _NEAREST),
        "walks of unequal lengths, window 10%": (
            [walk[:n] for walk, n in zip(walks, lengths, strict=True)],
            _BANDED_NEAREST,
        ),
        "walks with 2 channels, window 10%": (channels, _BANDED_NEAREST),
        "CBF series, window 10%": (cbf_series, _BANDED_NEAREST),
        "CBF series, no window": (cbf_series, _NEAREST),
        "series of white noise, window 10%": (noise, _BANDED_NEAREST),
        "series of white noise, no window": (noise, _NEAREST),
    }
    for title, (records, options) in cases.items():
        yield f"{record_count:,} {title}", *_compare_with_dense([records], options, compute_options)


def _compare_with_dense(
    collections: Sequence[object], options: Mapping[str, object], compute_options: Mapping[str, object]
) -> tuple[str, str]:
    """Return the time of a search of `collections` with `options` and `compute_options`, and the dense kernel's."""
    inputs = {
        name: InputSource(value=collect_series(records, name))
        for name, records in zip(("query", "reference"), collections, strict=False)
    }
    results = {}

    def run_search(pruning: PruningMode) -> None:
        run_options = RunOptions(ComputeOptions.parse_values(compute_options), pruning=pruning)
        results[pruning] = run_job(JobRequest("dtw", dict(options), inputs), run_options)

    seconds = measure_seconds(partial(run_search, "auto"), repeat_count=1)
    dense_seconds = measure_seconds(partial(run_search, "never"), repeat_count=1)
    np.testing.assert_equal(results["auto"], results["never"])
    return f"{seconds:.3f} s", f"dense: {dense_seconds:.3f} s, {dense_seconds / seconds:.1f}x"
