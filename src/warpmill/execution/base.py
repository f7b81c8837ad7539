"""The interfaces of workers and executors."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, Protocol

from warpmill.core.estimates import TimeEstimator
from warpmill.core.options import DeviceName
from warpmill.execution.hardware import Hardware


class Worker[TaskT, ResultT](Protocol):
    """The state that one process keeps on its device. Threads share it. Tasks are idempotent."""

    def run_task(self, task: TaskT) -> ResultT: ...

    def cancel(self) -> None:
        """Cancel the running tasks."""


# Creates a worker for a device and a number of CPU cores.
type WorkerFactory[TaskT, ResultT] = Callable[[DeviceName, int], Worker[TaskT, ResultT]]


class Workload[TaskT, ResultT](NamedTuple):
    """The description of a job for an executor.

    `create_remote_factory` returns a factory that is small when pickled. Without it, the tasks refer to the memory of
    this process and always run in threads. `probe_location` is an unused location in the workspace.
    """

    estimate_seconds: TimeEstimator
    create_worker: WorkerFactory[TaskT, ResultT]
    create_remote_factory: Callable[[], WorkerFactory[TaskT, ResultT]] | None = None
    probe_location: str | None = None


class Executor[TaskT, ResultT](Protocol):
    """Runs the tasks of one workload, with one worker for each process or GPU."""

    hardware: Hardware
    is_remote: bool  # Whether tasks are pickled, and pass through a scheduler.
    slot_count: int  # The number of tasks that can be in progress at once.

    def map_tasks[LabelT](self, tasks: Iterable[tuple[LabelT, TaskT]]) -> Iterator[tuple[LabelT, ResultT]]:
        """Yield the label and result of each of `tasks`, in any order. `tasks` is consumed with bounded lookahead."""
