"""The interface between a kind of pattern and the job that finds given patterns in records."""

from typing import Protocol

import numpy as np

from warpmill.core.options import DeviceName
from warpmill.methods.patterns.options import MatchOptions


class MatchWorker(Protocol):
    """Runs the tasks of a `Matcher` on one device. Several threads may call it at once."""

    def run_task(self, records: range) -> np.ndarray:
        """Return the Boolean matrix of (pattern, `records`), with each row packed into bytes in little-endian order."""

    def cancel(self) -> None:
        """Stop the running tasks, whose results are then invalid."""


class Matcher(Protocol):
    """The search for a list of patterns in one dataset."""

    options: MatchOptions  # with every "auto" resolved

    def estimate_seconds(self, device: DeviceName) -> float:
        """Return a rough estimate of the run time on one core or one GPU, according to `device`."""

    def list_tasks(self) -> list[range]:
        """Partition the record indices into consecutive ranges, independently of the hardware."""

    def create_worker(self, device: DeviceName, thread_count: int) -> MatchWorker:
        """Return a worker for `device`, which on the CPU has `thread_count` threads."""
