"""Manage streams, host-to-device copies and loaded kernels on the current GPU."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

import cupy
import numpy as np

from warpmill.drivers.base import Device
from warpmill.drivers.gpu.build import build_cubin

# `WARP_SIZE` and `THREADS_PER_BLOCK` must match `kernels/warps.cuh`.
WARP_SIZE = 32
THREADS_PER_BLOCK = 128

_kernel_load_lock = threading.Lock()


class DeviceResources(NamedTuple):
    """The capacity of one GPU."""

    multiprocessor_count: int
    memory_bytes: int  # The memory that was free at the first query, because other processes may share the GPU.


class GpuDevice(Device):
    """The GPU that is current at construction. A `block_size` overrides the class default."""

    xp = cupy
    block_size = 8192

    def __init__(self, block_size: int | None = None) -> None:
        if block_size is not None:
            self.block_size = block_size
        self._device_id = cupy.cuda.Device().id

    @contextmanager
    def open_session(self) -> Iterator[None]:
        """Assign an exclusive stream to the calling thread, so that copies overlap the kernels of other tiles."""
        idle_streams = _get_idle_streams(self._device_id)
        with cupy.cuda.Device(self._device_id):
            try:
                stream = idle_streams.pop()
            except IndexError:
                stream = cupy.cuda.Stream(non_blocking=True)
            with stream:
                yield
                synchronize_stream()
            idle_streams.append(stream)

    def synchronize(self) -> None:
        synchronize_stream()

    def to_host(self, array: cupy.ndarray) -> np.ndarray:
        """Wait for the current stream, and copy `array` to host memory."""
        synchronize_stream()
        return array.get()


@cache
def _get_idle_streams(device_id: int) -> list[cupy.cuda.Stream]:
    """Return the stream pool of `device_id`. Streams are reused because CuPy pools memory per stream."""
    return []


def synchronize_stream() -> None:
    """Block until the current stream is idle. A blocking event is used because `Stream.synchronize` busy-waits."""
    event = cupy.cuda.Event(block=True, disable_timing=True)
    event.record()
    event.synchronize()


def copy_to_device(*arrays: np.ndarray) -> list[cupy.ndarray]:
    """Copy `arrays` to the GPU and wait for the transfer, so that any stream may read the copies."""
    device_arrays = [cupy.asarray(array) for array in arrays]
    synchronize_stream()
    return device_arrays


def pack_struct_argument(words: Sequence[int] | np.ndarray) -> np.ndarray:
    """Pack the 64-bit integers `words` into one kernel argument that CuPy passes by value, as a struct."""
    word_array = np.array(words, np.int64)
    return word_array.view([("words", np.int64, len(word_array))])


def pack_addresses(*arrays: cupy.ndarray) -> np.ndarray:
    """Pack the addresses of the contiguous `arrays` into one kernel argument, a struct of pointers."""
    return pack_struct_argument([array.data.ptr for array in arrays])


def load_kernel(source: str, kernel_name: str) -> cupy.RawKernel:
    """Return the kernel `kernel_name` on the current GPU. `source` may include files from `kernels/`."""
    with _kernel_load_lock:
        return _load_kernel_on_device(source, kernel_name, cupy.cuda.runtime.getDevice())


@cache
def _load_kernel_on_device(source: str, kernel_name: str, device_id: int) -> cupy.RawKernel:
    architecture = int(cupy.cuda.Device(device_id).compute_capability)
    module = cupy.RawModule(path=str(build_cubin(source, architecture)))
    return module.get_function(kernel_name)


@cache
def query_device_resources(device_id: int) -> DeviceResources:
    """Return the resources of `device_id`, within the limit of CuPy's memory pool if one is set."""
    with cupy.cuda.Device(device_id) as device:
        free_bytes, _ = device.mem_info
        pool_limit_bytes = cupy.get_default_memory_pool().get_limit() or free_bytes
        return DeviceResources(device.attributes["MultiProcessorCount"], min(free_bytes, pool_limit_bytes))
