"""Run tasks in the threads of this process."""

import logging
import threading
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import cycle

from warpmill.drivers.cache import ThreadSafeCache
from warpmill.drivers.gpu.discovery import select_gpu
from warpmill.execution.base import Worker, WorkerFactory
from warpmill.execution.hardware import Hardware

log = logging.getLogger(__name__)


class ThreadExecutor[TaskT, ResultT]:
    """Runs one worker on the CPU, or one on each of `gpu_ids`, which is empty for the CPU."""

    is_remote = False

    def __init__(
        self, hardware: Hardware, create_worker: WorkerFactory[TaskT, ResultT], gpu_ids: Sequence[int] = ()
    ) -> None:
        self.hardware = hardware
        worker_count = len(gpu_ids) or 1
        self.slot_count = worker_count * hardware.concurrent_task_count
        self._gpu_ids = gpu_ids
        self._create_worker = create_worker
        self._workers: list[Worker[TaskT, ResultT]] = []
        # A thread creates its worker on first use, so the GPUs start concurrently, and only if they get a task.
        self._worker_caches = [ThreadSafeCache() for _ in range(worker_count)]
        self._worker_indices = cycle(range(worker_count))
        self._thread_state = threading.local()
        self._task_counts: Counter[int] = Counter()
        self._is_closed = False
        self._pool = ThreadPoolExecutor(self.slot_count, "warpmill-task", initializer=self._assign_worker)

    def map_tasks[LabelT](self, tasks: Iterable[tuple[LabelT, TaskT]]) -> Iterator[tuple[LabelT, ResultT]]:
        pending_tasks: deque[tuple[LabelT, Future[tuple[int, ResultT]]]] = deque()

        def pop_result() -> tuple[LabelT, ResultT]:
            label, future = pending_tasks.popleft()
            worker_index, result = future.result()
            self._task_counts[worker_index] += 1
            return label, result

        for label, task in tasks:
            pending_tasks.append((label, self._pool.submit(self._run_task, task)))
            while pending_tasks and (len(pending_tasks) >= 2 * self.slot_count or pending_tasks[0][1].done()):
                yield pop_result()
        while pending_tasks:
            yield pop_result()

    def close(self) -> None:
        self._is_closed = True
        for worker in self._workers:
            worker.cancel()
        self._pool.shutdown(cancel_futures=True)
        # The pool's initializer refers to this executor, so only the garbage collector would release the workers.
        self._workers.clear()
        self._worker_caches.clear()
        if len(self._gpu_ids) > 1:
            counts = [f"{self._task_counts[index]:,} on GPU {gpu_id}" for index, gpu_id in enumerate(self._gpu_ids)]
            log.info("completed tasks: %s", ", ".join(counts))

    def _assign_worker(self) -> None:
        self._thread_state.worker_index = next(self._worker_indices)

    def _run_task(self, task: TaskT) -> tuple[int, ResultT]:
        worker_index = self._thread_state.worker_index
        if self._gpu_ids:
            select_gpu(self._gpu_ids[worker_index])
        worker = self._worker_caches[worker_index].get_or_create("worker", self._start_worker)
        return worker_index, worker.run_task(task)

    def _start_worker(self) -> Worker[TaskT, ResultT]:
        worker = self._create_worker(self.hardware.device, self.hardware.worker_count)
        self._workers.append(worker)
        if self._is_closed:
            worker.cancel()
        return worker
