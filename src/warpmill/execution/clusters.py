"""Start a private Dask cluster, or connect to a running one."""

import json
import logging
import os
import socket
import tempfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple

import dask
from distributed import Client, LocalCluster, Security

from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import TimeEstimator
from warpmill.core.options import ComputeOptions
from warpmill.core.version import __version__
from warpmill.drivers.gpu.discovery import GpuInventory, find_usable_gpus
from warpmill.execution.hardware import CPU_NAME, Hardware
from warpmill.execution.options import RunOptions

log = logging.getLogger(__name__)

# Any client of a scheduler can run code through it, and by default Dask listens on every interface.
_PRIVATE_CLUSTER_ARGUMENTS = {
    "host": "127.0.0.1",
    "protocol": "tls",
    "security": True,
    "dashboard_address": "127.0.0.1:0",
    "scheduler_kwargs": {"dashboard": False},
    "memory_limit": 0,
    "silence_logs": logging.CRITICAL,  # Errors return with their tasks, and a closing worker logs spurious ones.
}
DASK_SETTINGS = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    "distributed.worker.profile.enabled": False,
    "distributed.diagnostics.nvml": False,  # NVML fails under MIG and after a driver update, even without GPU work.
}


@contextmanager
def start_local_cluster(hardware: Hardware, options: RunOptions) -> Iterator[tuple[Client, int]]:
    """Start a cluster on `hardware`, and yield its client and the CPU core count of each worker."""
    start_method = "forkserver" if options.use_fork_server else "spawn"
    with ExitStack() as stack:
        stack.enter_context(
            dask.config.set({**DASK_SETTINGS, "distributed.worker.multiprocessing-method": start_method})
        )
        local_directory = stack.enter_context(tempfile.TemporaryDirectory(prefix="warpmill-"))
        arguments = {**_PRIVATE_CLUSTER_ARGUMENTS, "local_directory": local_directory}
        if hardware.device == "gpu":
            from dask_cuda import LocalCUDACluster

            process_count = hardware.worker_count
            core_count = 1
            thread_count = hardware.concurrent_task_count
            # The defaults of these two arguments query NVML.
            visible_devices = os.environ.get("CUDA_VISIBLE_DEVICES") or list(range(find_usable_gpus().gpu_count))
            arguments |= {"CUDA_VISIBLE_DEVICES": visible_devices, "device_memory_limit": None}
            cluster = LocalCUDACluster(n_workers=process_count, threads_per_worker=thread_count, data=dict, **arguments)
        else:
            process_count = -(-hardware.worker_count // options.cores_per_process)
            core_count = hardware.worker_count // process_count
            thread_count = hardware._replace(worker_count=core_count).concurrent_task_count
            cluster = LocalCluster(n_workers=process_count, threads_per_worker=thread_count, **arguments)
        stack.enter_context(cluster)
        log.info("started a %s with %s", type(cluster).__name__, format_count(process_count, "worker"))
        yield stack.enter_context(Client(cluster, set_as_default=False)), core_count


def connect_to_scheduler(options: ComputeOptions) -> Client:
    scheduler = str(options.scheduler)
    tls_files = {
        "tls_ca_file": options.tls_ca_file,
        "tls_client_cert": options.tls_cert,
        "tls_client_key": options.tls_key,
    }
    uses_tls = any(tls_files.values())
    try:
        for path in filter(None, tls_files.values()):
            Path(path).stat()
        security = Security(require_encryption=True, **tls_files) if uses_tls else None
        address = json.loads(Path(scheduler).read_bytes())["address"] if scheduler.endswith(".json") else scheduler
        return Client(address, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, KeyError, RuntimeError) as error:
        # Dask raises TypeError for a tls:// address without an SSL context.
        lacks_tls = isinstance(error, TypeError) and not uses_tls
        reason = "specify tls_ca_file, tls_cert and tls_key" if lacks_tls else str(error)
        raise WarpmillError(f"scheduler {scheduler}: cannot connect: {reason}") from None


class WorkerDescription(NamedTuple):
    """Workers with the same `gpu_namespace`, which is the host name and CUDA_VISIBLE_DEVICES, have the same GPU ids."""

    version: str
    gpus: GpuInventory
    gpu_namespace: tuple[str, str | None]


def inspect_workers(
    client: Client, options: ComputeOptions, estimate_seconds: TimeEstimator
) -> tuple[Hardware, dict[str, int]]:
    """Check the workers of `client`, and return their combined hardware and the GPU id for each worker address."""
    if not client.nthreads():
        log.info("waiting for a worker to join %s", options.scheduler)
        client.wait_for_workers(1)
    try:
        descriptions: dict[str, WorkerDescription] = client.run(_describe_worker, options.device)
    except ImportError as error:
        raise WarpmillError(
            f"scheduler {options.scheduler}: a worker cannot import warpmill {__version__}: {error}"
        ) from None
    for address, (version, gpus, _) in descriptions.items():
        if version != __version__:
            raise WarpmillError(f"the worker {address} has warpmill {version}, and this process has {__version__}")
        if options.device == "gpu" and not gpus.gpu_count:
            raise WarpmillError(f"device is gpu, but on the worker {address}, {gpus.description}")
    inventories = [description.gpus for description in descriptions.values()]
    gpu_worker_count = sum(gpus.gpu_count > 0 for gpus in inventories)
    reasons = "; ".join(sorted({gpus.description for gpus in inventories}))
    message = "device: gpu on %d of the %d workers at %s, because %s"
    log.info(message, gpu_worker_count, len(inventories), options.scheduler, reasons)
    device_names = tuple(sorted({gpus.model_name or CPU_NAME for gpus in inventories}))
    if gpu_worker_count:
        seconds = estimate_seconds("gpu") / gpu_worker_count
        return Hardware("gpu", gpu_worker_count, seconds, device_names), assign_gpus(descriptions)
    core_count = max(sum(client.nthreads().values()), 1)
    return Hardware("cpu", core_count, estimate_seconds("cpu") / core_count, device_names), {}


def assign_gpus(descriptions: Mapping[str, WorkerDescription]) -> dict[str, int]:
    """Return a GPU id for each address in `descriptions`, so that the workers that share GPUs use them in turn.

    A dask-cuda worker gets GPU 0, because it has its own order of CUDA_VISIBLE_DEVICES.
    """
    worker_counts: Counter[object] = Counter()
    gpu_ids = {}
    for address, (_, gpus, gpu_namespace) in sorted(descriptions.items()):
        if gpus.gpu_count:
            gpu_ids[address] = worker_counts[gpu_namespace] % gpus.gpu_count
            worker_counts[gpu_namespace] += 1
    return gpu_ids


def _describe_worker(device: str) -> WorkerDescription:
    gpus = GpuInventory(0, "device is set to cpu") if device == "cpu" else find_usable_gpus()
    return WorkerDescription(__version__, gpus, (socket.gethostname(), os.environ.get("CUDA_VISIBLE_DEVICES")))
