"""Find the GPUs that the installed CUDA can compile for, and select one of them."""

from collections.abc import Collection
from functools import cache
from typing import NamedTuple

_MIN_ARCHITECTURE = 70  # The kernels use the warp synchronisation of compute capability 7.0.


class GpuInventory(NamedTuple):
    """The usable GPUs. `description` is a message clause that lists them, or states why `gpu_count` is 0."""

    gpu_count: int
    description: str
    model_name: str = ""


@cache
def find_usable_gpus() -> GpuInventory:
    """Return the inventory of usable GPUs.

    The query creates no CUDA context, so that each forked worker can still select its GPU.
    """
    try:
        import cupy
        from cuda.bindings import nvrtc
    except ImportError:
        return GpuInventory(0, "GPU support is not installed (pip install 'warpmill[gpu]')")
    try:
        gpu_count = cupy.cuda.runtime.getDeviceCount()
        gpu_properties = [cupy.cuda.runtime.getDeviceProperties(index) for index in range(gpu_count)]
        _, supported_architectures = nvrtc.nvrtcGetSupportedArchs()
    except (RuntimeError, OSError) as error:
        return GpuInventory(0, f"no usable GPU was found ({str(error).splitlines()[0]})")
    if not gpu_count:
        return GpuInventory(0, "no GPU was found")
    for properties in gpu_properties:
        reason = get_unsupported_reason(properties["major"] * 10 + properties["minor"], supported_architectures)
        if reason:
            return GpuInventory(0, f"the {properties['name'].decode()} {reason}")
    model_name = gpu_properties[0]["name"].decode()
    return GpuInventory(gpu_count, f"CUDA detected {gpu_count} x {model_name}", model_name)


def get_unsupported_reason(architecture: int, supported_architectures: Collection[int]) -> str | None:
    """Return why a GPU of `architecture` is unusable with an NVRTC for `supported_architectures`, or None."""
    description = f"has compute capability {architecture / 10:.1f}"
    if architecture < _MIN_ARCHITECTURE:
        return f"{description}, and warpmill requires {_MIN_ARCHITECTURE / 10:.1f}"
    if architecture < min(supported_architectures):
        return f"{description}, which requires CUDA 12; install warpmill[gpu-cuda12] in place of warpmill[gpu]"
    if architecture not in supported_architectures:
        return f"{description}, for which the installed CUDA cannot compile"
    return None


def list_gpu_ids(gpu_count: int) -> list[int]:
    """Return the ids of `gpu_count` usable GPUs, starting with the current GPU of the calling thread."""
    import cupy

    first_id = cupy.cuda.runtime.getDevice()
    return [(first_id + offset) % find_usable_gpus().gpu_count for offset in range(gpu_count)]


def select_gpu(gpu_id: int) -> None:
    """Make `gpu_id` the current GPU of the calling thread."""
    import cupy

    cupy.cuda.runtime.setDevice(gpu_id)
