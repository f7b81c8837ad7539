"""Validate the arguments of a random draw, and run it on the CPU or a GPU.

`warpmill.random` documents the parameters, and is the public interface of these functions.
"""

import math
import operator
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from importlib import import_module
from typing import Protocol, SupportsIndex, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from warpmill.core.arrays import DeviceArray
from warpmill.core.errors import WarpmillError
from warpmill.core.options import DeviceName
from warpmill.core.system import count_available_cores
from warpmill.drivers.gpu.discovery import find_usable_gpus
from warpmill.methods.random.draws import (
    DEFAULT_ROUND_COUNT,
    MAX_ROUND_COUNT,
    WORDS_PER_BLOCK,
    BlockRange,
    Distribution,
    DistributionKind,
)

type Shape = int | Sequence[int]

_MAX_UINT32 = 2**32 - 1
_MAX_UINT64 = 2**64 - 1
_MIN_INT64 = -(2**63)
_MAX_INT64 = 2**63 - 1
_STREAM_LENGTH = 2**64
_MAX_AXIS_LENGTH = 2**62
_MAX_STANDARD_SCORE = 7  # The Box-Muller transform of 32-bit words stays within 6.8 standard deviations.


class _Backend(Protocol):
    """The interface of the modules `cpu` and `gpu`."""

    def compute_blocks(self, counters: np.ndarray, keys: np.ndarray, round_count: int) -> DeviceArray:
        """Return the Threefry block of each row of `counters` and `keys`, after `round_count` rounds."""

    def draw_blocks(self, distribution: Distribution, blocks: BlockRange, thread_count: int) -> DeviceArray:
        """Return the values of `distribution` for `blocks`, one row per block."""


def compute_threefry(
    counter: ArrayLike, key: ArrayLike, rounds: int = DEFAULT_ROUND_COUNT, *, device: DeviceName = "cpu"
) -> DeviceArray:
    """Return the Threefry-4x32 blocks of `counter` and `key`, which have shape (..., 4) and are broadcast."""
    counters, keys = np.broadcast_arrays(_parse_words("counter", counter), _parse_words("key", key))
    round_count = _parse_integer("rounds", rounds, 0, MAX_ROUND_COUNT)
    flat_shape = (-1, WORDS_PER_BLOCK)
    blocks = _load_backend(device).compute_blocks(counters.reshape(flat_shape), keys.reshape(flat_shape), round_count)
    return blocks.reshape(keys.shape)


def draw_uniform(
    shape: Shape,
    low: float = 0,
    high: float = 1,
    *,
    dtype: DTypeLike = "float32",
    seed: int = 0,
    stream: int = 0,
    offset: int = 0,
    device: DeviceName = "cpu",
    workers: int | None = None,
) -> DeviceArray:
    """Draw floats from the uniform distribution on [`low`, `high`)."""
    distribution = _create_uniform_distribution(float(low), float(high), _parse_float_type(dtype).__name__)
    return _draw_array(distribution, shape, seed, stream, offset, device, workers)


def draw_normal(
    shape: Shape,
    mean: float = 0,
    deviation: float = 1,
    *,
    dtype: DTypeLike = "float32",
    seed: int = 0,
    stream: int = 0,
    offset: int = 0,
    device: DeviceName = "cpu",
    workers: int | None = None,
) -> DeviceArray:
    """Draw finite floats from the normal distribution with `mean` and the standard deviation `deviation`."""
    float_type = _parse_float_type(dtype)
    max_magnitude = abs(mean) + _MAX_STANDARD_SCORE * deviation
    if not (deviation >= 0 and max_magnitude <= float(np.finfo(float_type).max)):
        raise WarpmillError(
            f"deviation must not be negative, and |mean| + {_MAX_STANDARD_SCORE} * deviation must be finite in "
            f"{float_type.__name__} (got mean={mean}, deviation={deviation})"
        )
    distribution = Distribution(DistributionKind.NORMAL, float_type.__name__, shift=mean, scale=deviation)
    return _draw_array(distribution, shape, seed, stream, offset, device, workers)


def draw_integers(
    shape: Shape,
    low: int,
    high: int,
    *,
    seed: int = 0,
    stream: int = 0,
    offset: int = 0,
    device: DeviceName = "cpu",
    workers: int | None = None,
) -> DeviceArray:
    """Draw int64 values from the uniform distribution on `low`, ..., `high - 1`."""
    low = _parse_integer("low", low, _MIN_INT64, _MAX_INT64)
    high = _parse_integer("high", high, low + 1, _MAX_INT64 + 1)
    distribution = Distribution(
        DistributionKind.INTEGERS, "int64", minimum=low & _MAX_UINT64, span=(high - low) & _MAX_UINT64
    )
    return _draw_array(distribution, shape, seed, stream, offset, device, workers)


def _draw_array(
    distribution: Distribution,
    shape: Shape,
    seed: int,
    stream: int,
    offset: int,
    device: DeviceName,
    workers: int | None,
) -> DeviceArray:
    """Draw the blocks that contain the elements from `offset` on, and return those elements with `shape`."""
    axis_lengths = _parse_shape(shape)
    element_count = math.prod(axis_lengths)
    offset = _parse_integer("offset", offset, 0, _STREAM_LENGTH - element_count)
    first_block, start = divmod(offset, WORDS_PER_BLOCK)
    stop = start + element_count
    blocks = BlockRange(
        seed=_parse_integer("seed", seed, 0, _MAX_UINT64),
        stream=_parse_integer("stream", stream, 0, _MAX_UINT32),
        first_block=first_block,
        block_count=(stop + WORDS_PER_BLOCK - 1) // WORDS_PER_BLOCK,
    )
    thread_count = workers or count_available_cores(quota=False)
    values = _load_backend(device).draw_blocks(distribution, blocks, thread_count)
    if values.size != element_count:
        values = values.ravel()[start:stop]
    return values.reshape(axis_lengths)


@lru_cache(64)  # An uncached call has the latency of drawing 10^7 values on a GPU.
def _create_uniform_distribution(low: float, high: float, dtype: str) -> Distribution:
    """Round `low` and `high` to `dtype`, so that no value is less than `low` or equal to `high`."""
    float_type = np.dtype(dtype).type
    with np.errstate(over="ignore", invalid="ignore"):
        minimum = float_type(low)
        upper_bound = float_type(high)
        if float(minimum) < low:
            minimum = np.nextafter(minimum, upper_bound)
        maximum = np.nextafter(upper_bound, float_type(-np.inf))
        scale = upper_bound - minimum
    if not (np.isfinite(scale) and minimum <= maximum):
        raise WarpmillError(
            f"low must be less than high, and high - low must be finite in {dtype} (got low={low}, high={high})"
        )
    return Distribution(
        DistributionKind.UNIFORM, dtype, shift=float(minimum), scale=float(scale), maximum=float(maximum)
    )


@cache
def _load_backend(device: str) -> _Backend:
    """Import the module for `device` on first use, because Numba and CuPy are slow to import."""
    if device not in ("cpu", "gpu"):
        raise WarpmillError(f"device must be cpu or gpu (got {device!r})")
    if device == "gpu":
        gpus = find_usable_gpus()
        if not gpus.gpu_count:
            raise WarpmillError(f"device is gpu, but {gpus.description}")
    return cast(_Backend, import_module(f"warpmill.methods.random.{device}"))


def _parse_shape(shape: Shape) -> list[int]:
    """Validate `shape`, an integer or a sequence of integers, and return its axis lengths."""
    axis_lengths = cast(Iterable[object], shape) if np.iterable(shape) else [shape]
    return [_parse_integer("each axis length in shape", length, 0, _MAX_AXIS_LENGTH) for length in axis_lengths]


def _parse_words(name: str, words: ArrayLike) -> np.ndarray:
    """Validate `words`, the value of the parameter `name`, and return it as a uint32 array in host memory."""
    if hasattr(words, "get"):  # A CuPy array does not convert implicitly.
        words = words.get()
    array = np.asarray(words)
    if array.shape[-1:] != (WORDS_PER_BLOCK,):
        raise WarpmillError(f"{name} must have shape (..., {WORDS_PER_BLOCK}) (got {array.shape})")
    if array.dtype.kind not in "iu":
        raise WarpmillError(f"{name} must contain integers from 0 to 2^32 - 1 (got dtype {array.dtype})")
    invalid_words = array[(array < 0) | (array > _MAX_UINT32)]
    if invalid_words.size:
        raise WarpmillError(f"{name} must contain integers from 0 to 2^32 - 1 (got {invalid_words[0]})")
    return array.astype(np.uint32)


def _parse_float_type(dtype: DTypeLike) -> type[np.floating]:
    """Return the scalar type of `dtype`, which must be float32 or float64."""
    float_type = np.dtype(dtype).type
    if float_type not in (np.float32, np.float64):
        raise WarpmillError(f"dtype must be float32 or float64 (got {dtype!r})")
    return float_type


def _parse_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value`, the value of the parameter `name`, as a Python integer in [`minimum`, `maximum`]."""
    if hasattr(value, "__index__"):  # An isinstance check against SupportsIndex is much slower.
        integer = operator.index(cast(SupportsIndex, value))
        if minimum <= integer <= maximum:
            return integer
    raise WarpmillError(f"{name} must be an integer from {minimum} to {maximum} (got {value!r})")
