"""Select and open the executor for a workload."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

from warpmill.drivers.gpu.discovery import list_gpu_ids
from warpmill.execution.base import Executor, Workload
from warpmill.execution.hardware import Hardware, select_hardware
from warpmill.execution.options import RunOptions
from warpmill.execution.threads import ThreadExecutor
from warpmill.storage.backends import write_bytes

_MIN_SECONDS_PER_GPU = 0.5  # About the time to create a CUDA context and load the kernels.
_WORKER_MODULES = [
    "warpmill.execution.fork_server_preload",
    "distributed",
    "pandas",
    "warpmill.execution.dask_executor",
    "warpmill.pairwise.computation",
]
# Importing these creates no CUDA context, so each forked worker still selects its own GPU.
_GPU_WORKER_MODULES = ["dask_cuda", "cupy"]


@contextmanager
def open_executor[TaskT, ResultT](
    workload: Workload[TaskT, ResultT], options: RunOptions
) -> Iterator[Executor[TaskT, ResultT]]:
    """Yield an executor for `workload`.

    It uses the scheduler in `options`, a private cluster from `options.min_cluster_seconds`, or otherwise threads.
    """
    compute = options.compute
    create_remote_factory = workload.create_remote_factory
    if create_remote_factory and compute.scheduler:
        from warpmill.execution.clusters import connect_to_scheduler, inspect_workers
        from warpmill.execution.dask_executor import DaskExecutor, WorkerConfig

        with connect_to_scheduler(compute) as client:
            hardware, gpu_ids = inspect_workers(client, compute, workload.estimate_seconds)
            if workload.probe_location:
                write_bytes(workload.probe_location, b"")
            config = WorkerConfig(create_remote_factory(), compute.device, None, workload.probe_location, gpu_ids)
            yield DaskExecutor(client, hardware, config)
        return
    may_need_gpu_cluster = compute.device != "cpu" and workload.estimate_seconds("gpu") >= options.min_cluster_seconds
    if create_remote_factory and may_need_gpu_cluster:
        _start_fork_server(options, for_gpus=True)  # Its imports overlap GPU discovery, which takes 1 s.
    hardware = select_hardware(compute, workload.estimate_seconds, options.core_limit)
    if not create_remote_factory or not _is_cluster_faster(hardware, options):
        with closing(ThreadExecutor(hardware, workload.create_worker, _select_gpu_ids(hardware, options))) as executor:
            yield executor
        return
    _start_fork_server(options, for_gpus=hardware.device == "gpu")
    from warpmill.execution.clusters import start_local_cluster
    from warpmill.execution.dask_executor import DaskExecutor, WorkerConfig

    create_worker = create_remote_factory()
    with start_local_cluster(hardware, options) as (client, core_count):
        yield DaskExecutor(client, hardware, WorkerConfig(create_worker, hardware.device, core_count))


def _is_cluster_faster(hardware: Hardware, options: RunOptions) -> bool:
    """Return whether a private cluster on `hardware` outperforms threads. With one GPU, it has only one process."""
    is_single_gpu = hardware.device == "gpu" and hardware.worker_count == 1
    if is_single_gpu and options.min_cluster_seconds > 0:
        return False
    return hardware.seconds >= options.min_cluster_seconds


def _select_gpu_ids(hardware: Hardware, options: RunOptions) -> Sequence[int]:
    """Return as many of the GPUs of `hardware` as the run time amortises."""
    if hardware.device == "cpu":
        return ()
    amortized_count = hardware.seconds * hardware.worker_count / _MIN_SECONDS_PER_GPU
    return options.gpu_ids or list_gpu_ids(max(int(min(amortized_count, hardware.worker_count)), 1))


def _start_fork_server(options: RunOptions, *, for_gpus: bool) -> None:
    """Start the fork server if `options` enable it, and preload the GPU modules too if `for_gpus` is set.

    The server imports the worker modules concurrently with this process.
    """
    if options.use_fork_server:
        from multiprocessing import forkserver

        forkserver.set_forkserver_preload([*_WORKER_MODULES, *_GPU_WORKER_MODULES] if for_gpus else _WORKER_MODULES)
        forkserver.ensure_running()
