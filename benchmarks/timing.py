"""Time Python calls, kernels and child processes."""

import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.options import Options
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.methods.base import Metric
from warpmill.methods.nw.metric import NwMetric
from warpmill.methods.registry import METRIC_SPECS

_MEMORY_POLL_SECONDS = 0.1


class CommandUsage(NamedTuple):
    """The wall time of a command, and the peak of the total resident memory of its processes."""

    seconds: float
    peak_gigabytes: float


def measure_seconds(function: Callable[[], object], repeat_count: int = 3, *, warm_up: bool = True) -> float:
    """Return the median seconds of `repeat_count` calls of `function`, after an untimed call if `warm_up` is true."""
    if warm_up:
        function()
    durations = []
    for _ in range(repeat_count):
        start_time = time.perf_counter()
        function()
        durations.append(time.perf_counter() - start_time)
    return statistics.median(durations)


def create_metric(metric_name: str, records: Collection, options: Options) -> Metric:
    """Return the metric `metric_name`, with `options` resolved for `records`."""
    spec = METRIC_SPECS[metric_name]
    return spec.create_metric(spec.options_model.parse_values(options), [records])


def measure_kernel_seconds(
    metric_name: str, records: Collection, options: Options, repeat_count: int = 3, device: DeviceName = "gpu"
) -> float:
    """Time the matrix of all pairs of `records`, excluding the copies to and from `device`."""
    metric = create_metric(metric_name, records, options)
    # The other NW kernel skips cells of similar pairs, so it has no meaningful cell rate.
    kernel = metric.create_dense_kernel(device, 1) if isinstance(metric, NwMetric) else metric.create_kernel(device, 1)
    batch = kernel.load_batch(records)

    def compute_matrix() -> None:
        with kernel.device.open_session():  # Closing the session waits for the kernel.
            kernel.compute_matrix(batch)

    return measure_seconds(compute_matrix, repeat_count)


def measure_command(*arguments: object, working_directory: Path | None = None) -> CommandUsage:
    """Run `python -m` with `arguments`. If the command fails, exit with its output."""
    command = [sys.executable, "-m", *map(str, arguments)]
    peak_bytes = 0
    with tempfile.TemporaryFile("w+") as output_file, ThreadPoolExecutor(1) as pool:
        start_time = time.perf_counter()
        child = subprocess.Popen(command, cwd=working_directory, stdout=output_file, stderr=output_file)
        process = psutil.Process(child.pid)
        exit_future = pool.submit(child.wait)  # `Popen.wait` with a timeout polls, which would overstate the time.
        while not wait([exit_future], _MEMORY_POLL_SECONDS).done:
            with suppress(psutil.Error):  # A process may exit while it is inspected.
                peak_bytes = max(peak_bytes, _sum_resident_bytes(process))
        elapsed_seconds = time.perf_counter() - start_time
        if exit_future.result():
            output_file.seek(0)
            sys.exit(f"{' '.join(command)} exited with status {exit_future.result()}:\n{output_file.read()}")
    return CommandUsage(elapsed_seconds, peak_bytes / 1e9)


def _sum_resident_bytes(root_process: psutil.Process) -> int:
    return sum(process.memory_info().rss for process in (root_process, *root_process.children(recursive=True)))
