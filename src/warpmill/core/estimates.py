"""The estimated cost of a job, which dry runs print and the workflow requests from a cluster."""

from collections.abc import Callable
from typing import NamedTuple

from warpmill.core.options import DeviceName

# Returns the run time of a workload in seconds on one CPU core or one GPU.
type TimeEstimator = Callable[[DeviceName], float]

DISK_BYTES_PER_SECOND = 5e8


class MatrixSize(NamedTuple):
    """The size of a matrix store, which may not have been computed yet."""

    record_count: int
    value_count: int
    bytes_per_value: int


class Estimate(NamedTuple):
    """The resource estimate of a job.

    `pair_count` and `cell_count` are exact. Memory and time derive from rates measured on an H200 and a CPU core.
    """

    pair_count: float = 0
    cell_count: float = 0
    disk_bytes: float = 0
    memory_bytes: float = 0  # Excludes the interpreter, the libraries and the tasks.
    task_memory_bytes: float = 0  # For each task in progress.
    task_count: float = float("inf")
    serial_seconds: float = 0
    estimate_parallel_seconds: TimeEstimator | None = None
    note: str = ""  # Describes the costs that the estimate excludes.
    is_lower_bound: bool = False
    matrix_size: MatrixSize | None = None  # The result size, for the estimates of downstream jobs.
