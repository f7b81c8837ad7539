"""Run tasks on a Dask cluster."""

import threading
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from distributed import Client, Future, KilledWorker, as_completed, get_worker
from distributed.client import FutureCancelledError
from distributed.comm import CommClosedError

from warpmill.core.errors import WarpmillError
from warpmill.drivers.gpu.discovery import find_usable_gpus, select_gpu
from warpmill.execution.base import Worker, WorkerFactory
from warpmill.execution.hardware import Hardware
from warpmill.storage.backends import read_bytes

_SLOT_REFRESH_SECONDS = 1  # The interval for updating `slot_count`, since the worker count may change.
_PROBE_ATTEMPTS = 10  # The probe file is polled, since a network file system may delay its visibility.
_PROBE_RETRY_SECONDS = 0.2


class WorkerConfig(NamedTuple):
    """The configuration that all tasks of a run share. `core_count` defaults to the worker's thread count.

    If `probe_location` is set, it is a file of this run that each worker must be able to read. `gpu_ids` has the
    GPU of each worker by address. Any other worker uses its first GPU.
    """

    create_worker: WorkerFactory
    device: str
    core_count: int | None = None
    probe_location: str | None = None
    gpu_ids: Mapping[str, int] | None = None


class DaskExecutor[TaskT, ResultT]:
    is_remote = True

    def __init__(self, client: Client, hardware: Hardware, config: WorkerConfig) -> None:
        self.hardware = hardware
        self._client = client
        self._config = config
        self._run_id = uuid.uuid4().hex
        self.slot_count = self._count_slots()

    def map_tasks[LabelT](self, tasks: Iterable[tuple[LabelT, TaskT]]) -> Iterator[tuple[LabelT, ResultT]]:
        remaining_tasks = iter(tasks)
        running_futures = as_completed(loop=self._client.loop)
        labels: dict[Future, LabelT] = {}
        refresh_time = time.monotonic()
        try:
            while True:
                if time.monotonic() - refresh_time > _SLOT_REFRESH_SECONDS:
                    self.slot_count = self._count_slots()
                    refresh_time = time.monotonic()
                for label, task in islice(remaining_tasks, max(2 * self.slot_count - len(labels), 0)):
                    future = self._client.submit(_run_remote_task, self._run_id, self._config, task, pure=False)
                    labels[future] = label
                    running_futures.add(future)
                if not labels:
                    return
                completed_futures = running_futures.next_batch()  # One round trip per result would idle the workers.
                results = self._client.gather(completed_futures)
                yield from zip(map(labels.pop, completed_futures), results, strict=True)
        except KilledWorker:
            raise WarpmillError(
                "workers terminated repeatedly on one task (possibly out of memory); the checkpoints are preserved"
            ) from None
        except (FutureCancelledError, CommClosedError) as error:
            reason = " ".join(str(error).split())
            raise WarpmillError(f"the scheduler connection was lost ({reason}); checkpoints are preserved") from None
        finally:
            if self._client.status == "running":
                self._client.cancel(list(labels))

    def _count_slots(self) -> int:
        return max(sum(self._client.nthreads().values()), 1)


# The workers of the two latest runs in this process, by run id.
_workers: dict[str, Worker] = {}
_workers_lock = threading.Lock()


def _run_remote_task(run_id: str, config: WorkerConfig, task: object) -> object:
    if config.gpu_ids and get_worker().address in config.gpu_ids:
        select_gpu(config.gpu_ids[get_worker().address])
    with _workers_lock:
        if run_id not in _workers:
            for old_run_id in list(_workers)[:-1]:
                del _workers[old_run_id]
            _workers[run_id] = _create_remote_worker(config)
        worker = _workers[run_id]
    return worker.run_task(task)


def _create_remote_worker(config: WorkerConfig) -> Worker:
    if config.probe_location and not _is_readable(config.probe_location):
        raise WarpmillError(
            f"the worker {get_worker().address} cannot read {config.probe_location}; write to a file system that all "
            "workers share at the same path, or to an s3:// store that they have credentials for"
        )
    uses_gpu = config.device == "gpu" or (config.device == "auto" and find_usable_gpus().gpu_count > 0)
    core_count = config.core_count or get_worker().state.nthreads
    return config.create_worker("gpu" if uses_gpu else "cpu", core_count)


def _is_readable(location: str) -> bool:
    for _ in range(_PROBE_ATTEMPTS):
        with suppress(Exception):
            if read_bytes(location) is not None:
                return True
        time.sleep(_PROBE_RETRY_SECONDS)
    return False
