"""Convert an estimate to the memory and time on given hardware, and format it for a dry run."""

import math

from warpmill.core.errors import format_byte_size, format_count
from warpmill.core.estimates import Estimate
from warpmill.core.options import DeviceName
from warpmill.execution.hardware import Hardware
from warpmill.execution.options import DEFAULT_RUN_OPTIONS

_START_SECONDS = 2.0
_PROCESS_BYTES = 2.3e8  # The interpreter with the libraries and a compiled kernel.
_GPU_CONTEXT_BYTES = 5e8  # The host memory of CuPy, NVRTC and a CUDA context.
_CLUSTER_BYTES = 2e8  # The scheduler and the fork server.
_TIME_UNITS = (("s", 1), ("min", 60), ("h", 3600))


def estimate_run_seconds(estimate: Estimate, device: DeviceName, worker_count: int) -> float:
    return _START_SECONDS + estimate.serial_seconds + _estimate_task_seconds(estimate, device, worker_count)


def estimate_peak_memory(estimate: Estimate, device: DeviceName, worker_count: int) -> float:
    """Return the host memory of all processes of a run on `worker_count` cores or GPUs, in bytes."""
    defaults = DEFAULT_RUN_OPTIONS
    hardware = Hardware(device, worker_count, _estimate_task_seconds(estimate, device, worker_count))
    byte_count = _PROCESS_BYTES + estimate.memory_bytes
    process_count = 1
    if hardware.seconds >= defaults.min_cluster_seconds:
        process_count = worker_count if device == "gpu" else math.ceil(worker_count / defaults.cores_per_process)
        byte_count += _CLUSTER_BYTES + process_count * _PROCESS_BYTES
    if device == "gpu":
        byte_count += process_count * _GPU_CONTEXT_BYTES
    tasks_per_process = hardware._replace(worker_count=worker_count // process_count).concurrent_task_count
    return byte_count + min(process_count * tasks_per_process, estimate.task_count) * estimate.task_memory_bytes


def format_estimate(estimate: Estimate, core_count: int, gpu_count: int) -> str:
    duration = f"about {_format_duration(estimate_run_seconds(estimate, 'cpu', core_count))}"
    if estimate.estimate_parallel_seconds:
        gpu_duration = _format_duration(estimate_run_seconds(estimate, "gpu", gpu_count))
        duration += f" on {format_count(core_count, 'core')}, or {gpu_duration} on {format_count(gpu_count, 'GPU')}"
    text_by_label = {
        "pairs": f"{estimate.pair_count:,.0f}" if estimate.pair_count else "",
        "cells": f"{estimate.cell_count:,.0f}" if estimate.cell_count else "",
        "disk": format_byte_size(estimate.disk_bytes),
        "memory": f"about {format_byte_size(estimate_peak_memory(estimate, 'cpu', core_count))}",
        "time": duration,
        "note": estimate.note,
    }
    return "\n".join(f"{name + ':':8}{text}" for name, text in text_by_label.items() if text)


def _estimate_task_seconds(estimate: Estimate, device: DeviceName, worker_count: int) -> float:
    if estimate.estimate_parallel_seconds is None:
        return 0
    return estimate.estimate_parallel_seconds(device) / worker_count


def _format_duration(seconds: float) -> str:
    """Format `seconds` in the smallest unit in which the value is below 120, with one decimal place below 10."""
    unit, unit_seconds = next((item for item in _TIME_UNITS if seconds < 120 * item[1]), _TIME_UNITS[-1])
    unit_count = seconds / unit_seconds
    return f"{math.ceil(unit_count):,} {unit}" if unit_count > 10 else f"{round(unit_count, 1):g} {unit}"
