"""Time subsequence searches, beside dtaidistance on the CPU."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from numpy.lib.stride_tricks import sliding_window_view

from benchmarks.reporting import Row
from benchmarks.timing import measure_command, measure_seconds
from warpmill import search_subsequences

_QUERY_LENGTH = 256
_RADIUS = 26
_PEER_LENGTH = 50_000
_CPU_LENGTH = 2_000_000
_GPU_LENGTH = 20_000_000
_STREAMED_LENGTH = 1_000_000_000
_WRITE_LENGTH = 10_000_000
_BANDED_ZNORM = {"znorm": True, "window": _RADIUS}


def measure_cpu_subsequences(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of generated series on one core, and yield their rows. `data_directory` has no long recording."""
    search = partial(search_subsequences, device="cpu", workers=1)
    query = _generate_walk(_QUERY_LENGTH, seed=1)
    recording = _generate_walk(_CPU_LENGTH)
    cases = {"walk": (query, recording), "white noise": (np.diff(query, prepend=0), np.diff(recording))}
    for name, (case_query, samples) in cases.items():
        for radius in (_RADIUS, None):
            run_search = partial(search, case_query, samples[:_PEER_LENGTH], znorm=True, window=radius)
            seconds = measure_seconds(run_search)
            peer_seconds, start, distance = _run_peer(case_query, samples[:_PEER_LENGTH], radius)
            np.testing.assert_allclose(run_search().loc[0, ["start", "distance"]].tolist(), [start, distance], 1e-4)
            title = f"{name} of {_PEER_LENGTH:,}, znorm, window {radius}"
            yield title, f"{seconds:.3f} s", f"dtaidistance: {peer_seconds:.2f} s, {peer_seconds / seconds:.0f}x"
    for title, options in {"open-ended": {}, f"znorm, window {_RADIUS}": _BANDED_ZNORM}.items():
        seconds = measure_seconds(partial(search, query, recording, 10, **options))
        yield f"walk of {_CPU_LENGTH:,}, {title}, 10 hits", f"{seconds:.3f} s"


def measure_gpu_subsequences(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of a generated walk on the GPU, and yield their rows. `data_directory` has no long recording."""
    recording = _generate_walk(_GPU_LENGTH)
    queries = _generate_walk(100 * _QUERY_LENGTH, seed=1).reshape(-1, _QUERY_LENGTH)
    cases: dict[str, tuple[np.ndarray, dict]] = {
        "1 query, open-ended": (queries[0], {}),
        "100 queries, open-ended": (queries, {}),
        f"1 query, znorm, window {_RADIUS}": (queries[0], _BANDED_ZNORM),
        "1 query, znorm": (queries[0], {"znorm": True}),
    }
    for title, (case_queries, options) in cases.items():
        seconds = measure_seconds(partial(search_subsequences, case_queries, recording, device="gpu", **options))
        yield f"walk of {_GPU_LENGTH:,}, {title}", f"{seconds:.3f} s"


def measure_streamed_search(data_directory: Path | None, length: int = _STREAMED_LENGTH) -> Iterator[Row]:
    """Yield the time and peak memory of the command for a .npy file of `length` samples. `data_directory` is unused."""
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        np.save(directory / "query.npy", _generate_walk(_QUERY_LENGTH, seed=1))
        recording = open_memmap(directory / "recording.npy", "w+", np.float32, (length,))
        for start in range(0, length, _WRITE_LENGTH):
            recording[start : start + _WRITE_LENGTH] = _generate_walk(min(_WRITE_LENGTH, length - start), seed=start)
        recording.flush()
        arguments = ("search", "query.npy", "recording.npy", "--hits", 10, "-o", "hits.tsv")
        usage = measure_command("warpmill", *arguments, working_directory=directory)
    yield f"walk of {length:,}, open-ended, 10 hits", f"{usage.seconds:.1f} s, {usage.peak_gigabytes:.2f} GB"


def _generate_walk(length: int, seed: int = 0) -> np.ndarray:
    """Return a Gaussian random walk of `length` samples from `seed`, in float32."""
    return np.random.default_rng(seed).standard_normal(length, np.float32).cumsum()


def _run_peer(query: np.ndarray, recording: np.ndarray, radius: int | None) -> tuple[float, int, float]:
    """Return dtaidistance's time, and its best start and distance, for `query` in `recording` within `radius`.

    The time excludes the normalisation of the stretches, which the peer leaves to its caller.
    """
    from dtaidistance.subsequence.subsequencesearch import SubsequenceSearch

    series = np.vstack([query, sliding_window_view(recording, len(query))], dtype=np.float64)
    series = (series - series.mean(axis=1, keepdims=True)) / series.std(axis=1, keepdims=True)
    options = {"window": None if radius is None else radius + 1}
    search = SubsequenceSearch(series[0], series[1:], dists_options=options, use_c=True)
    seconds = measure_seconds(partial(search.align, 1), repeat_count=1, warm_up=False)
    distance, start = search.kbest_distances[0]
    return seconds, start, distance
