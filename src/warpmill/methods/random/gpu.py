"""Launch the kernels of `kernels/threefry.cuh` on the caller's CUDA stream."""

import struct

import cupy
import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.gpu.runtime import load_kernel, pack_struct_argument
from warpmill.methods.random.draws import (
    BLOCKS_PER_THREAD,
    THREADS_PER_CUDA_BLOCK,
    WORDS_PER_BLOCK,
    BlockRange,
    Distribution,
    DistributionKind,
    generate_cuda_source,
)

_DRAW_PARAMETERS_LAYOUT = struct.Struct("6Q3d")  # The struct DrawParameters of the kernel.


def compute_blocks(counters: np.ndarray, keys: np.ndarray, round_count: int) -> DeviceArray:
    """Return the Threefry block of each row of `counters` and `keys`, after `round_count` rounds."""
    device_counters = cupy.ascontiguousarray(cupy.asarray(counters))
    device_keys = cupy.ascontiguousarray(cupy.asarray(keys))
    blocks = cupy.empty_like(device_keys)
    # Every specialisation of the source contains this kernel.
    kernel = load_kernel(generate_cuda_source(DistributionKind.UNIFORM, "float32"), "compute_blocks")
    grid_size = len(keys) // THREADS_PER_CUDA_BLOCK + 1
    arguments = (device_counters, device_keys, np.int32(round_count), np.uint64(len(keys)), blocks)
    kernel((grid_size,), (THREADS_PER_CUDA_BLOCK,), arguments)
    return blocks


def draw_blocks(distribution: Distribution, blocks: BlockRange, thread_count: int) -> DeviceArray:
    """Return the values of `blocks`, with one row per block. Only the CPU counterpart uses `thread_count`."""
    parameters = _DRAW_PARAMETERS_LAYOUT.pack(
        blocks.seed,
        blocks.stream,
        blocks.first_block,
        blocks.block_count,
        distribution.minimum,
        distribution.span,
        distribution.shift,
        distribution.scale,
        distribution.maximum,
    )
    values = cupy.empty((blocks.block_count, WORDS_PER_BLOCK), distribution.dtype)
    kernel = load_kernel(generate_cuda_source(distribution.kind, distribution.dtype), "draw_blocks")
    grid_size = blocks.block_count // (THREADS_PER_CUDA_BLOCK * BLOCKS_PER_THREAD) + 1
    arguments = (pack_struct_argument(np.frombuffer(parameters, np.int64)), values)
    kernel((grid_size,), (THREADS_PER_CUDA_BLOCK,), arguments)
    return values
