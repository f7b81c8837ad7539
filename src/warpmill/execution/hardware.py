"""Select the device and the number of workers, and log the reason."""

import logging
from typing import NamedTuple

from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import TimeEstimator
from warpmill.core.options import DeviceName, DeviceOptions
from warpmill.core.system import count_available_cores
from warpmill.drivers.gpu.discovery import find_usable_gpus

log = logging.getLogger(__name__)

CPU_NAME = "CPU"
_GPU_START_SECONDS = 1.0  # The time to import CuPy and create a CUDA context.
_GPU_CALL_SECONDS = 0.003  # The overhead of each call once the context exists.
_TASKS_PER_GPU = 4
_MIN_SECONDS_FOR_QUOTA = 1  # Below this run time, the cgroup quota is ignored, to avoid importing Dask.


class Hardware(NamedTuple):
    """The selected hardware. `worker_count` counts CPU cores or GPUs, and `seconds` is the estimated run time."""

    device: DeviceName
    worker_count: int
    seconds: float
    device_names: tuple[str, ...] = (CPU_NAME,)

    @property
    def concurrent_task_count(self) -> int:
        """The number of concurrent tasks per process, so that the I/O of one overlaps the kernel of another."""
        if self.device == "gpu":
            return _TASKS_PER_GPU
        return min(self.worker_count, 2 + self.worker_count // 4)


class _GpuStartCost:
    """The unamortised GPU start-up time. Small jobs run on the CPU until their total run time exceeds it."""

    remaining_seconds = _GPU_START_SECONDS


def select_hardware(options: DeviceOptions, estimate_seconds: TimeEstimator, core_limit: int | None = None) -> Hardware:
    single_core_seconds = estimate_seconds("cpu")
    available_core_count = count_available_cores(quota=single_core_seconds > _MIN_SECONDS_FOR_QUOTA)
    core_count = min(filter(None, (core_limit, options.workers, available_core_count)))
    cpu_hardware = Hardware("cpu", core_count, single_core_seconds / core_count)
    gpu_overhead_seconds = max(_GpuStartCost.remaining_seconds, _GPU_CALL_SECONDS)
    if options.device == "cpu":
        reason = "device is set to cpu"
    elif options.device == "auto" and cpu_hardware.seconds < gpu_overhead_seconds:
        reason = "the job is too small to amortise the GPU overhead"
        _GpuStartCost.remaining_seconds -= cpu_hardware.seconds
    else:
        gpus = find_usable_gpus()
        reason = gpus.description
        if gpus.gpu_count:
            gpu_count = min(gpus.gpu_count, options.workers or gpus.gpu_count)
            _GpuStartCost.remaining_seconds = 0
            log.info("device: gpu, because %s", reason)
            return Hardware("gpu", gpu_count, estimate_seconds("gpu") / gpu_count, (gpus.model_name,))
        if options.device == "gpu":
            raise WarpmillError(f"device is gpu, but {reason}; set device to auto or cpu")
    log.info("device: cpu with %s, because %s", format_count(core_count, "core"), reason)
    return cpu_hardware
