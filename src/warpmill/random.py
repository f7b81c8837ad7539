"""Counter-based random numbers.

Element i of a stream depends only on the seed, the stream and i, so chunking, call order and the worker count do not
affect it.
"""

from collections.abc import Sequence

from numpy.typing import ArrayLike, DTypeLike

from warpmill.core.arrays import DeviceArray
from warpmill.core.options import DeviceName
from warpmill.methods.random import streams

__all__ = ["integers", "normal", "threefry", "uniform"]


def uniform(
    shape: int | Sequence[int],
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
    """Draw floats from a uniform distribution.

    Parameters
    ----------
    shape : int or sequence of int
        Shape of the array.
    low : float, default 0
        Inclusive lower bound.
    high : float, default 1
        Exclusive upper bound.
    dtype : {"float32", "float64"} or numpy.dtype, default "float32"
        Floating-point type of the array.
    seed : int, default 0
        Seed, from 0 to 2^64 - 1.
    stream : int, default 0
        Index of an independent stream of the seed, from 0 to 2^32 - 1. Generated datasets use those from 2^31 on.
    offset : int, default 0
        Index in the stream of the first element. The elements fill the array in C order.
    device : {"cpu", "gpu"}, default "cpu"
        Device that computes and stores the array.
    workers : int, optional
        Number of CPU threads, by default one per available core. It does not affect the values.

    Returns
    -------
    numpy.ndarray or cupy.ndarray
        Values in [`low`, `high`), bit-identical on both devices. A CuPy array if `device` is "gpu".

    Raises
    ------
    WarpmillError
        If `low` is not less than `high`, `high - low` overflows `dtype`, another argument is out of range, or
        `device` is "gpu" and no GPU is usable.

    Examples
    --------
    >>> values = uniform((3, 4), seed=7)
    >>> bool((values[2] == uniform(4, seed=7, offset=8)).all())
    True
    """
    return streams.draw_uniform(
        shape, low, high, dtype=dtype, seed=seed, stream=stream, offset=offset, device=device, workers=workers
    )


def normal(
    shape: int | Sequence[int],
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
    """Draw floats from a normal distribution.

    Parameters
    ----------
    shape : int or sequence of int
        Shape of the array.
    mean : float, default 0
        Mean of the distribution.
    deviation : float, default 1
        Standard deviation of the distribution.
    dtype : {"float32", "float64"} or numpy.dtype, default "float32"
        Floating-point type of the array.
    seed : int, default 0
        Seed, from 0 to 2^64 - 1.
    stream : int, default 0
        Index of an independent stream of the seed, from 0 to 2^32 - 1. Generated datasets use those from 2^31 on.
    offset : int, default 0
        Index in the stream of the first element. The elements fill the array in C order.
    device : {"cpu", "gpu"}, default "cpu"
        Device that computes and stores the array.
    workers : int, optional
        Number of CPU threads, by default one per available core. It does not affect the values.

    Returns
    -------
    numpy.ndarray or cupy.ndarray
        Finite values within 6.8 standard deviations of `mean`. Standard normal values agree within 1e-6 between
        devices. A CuPy array if `device` is "gpu".

    Raises
    ------
    WarpmillError
        If `deviation` is negative, the values could overflow `dtype`, another argument is out of range, or `device`
        is "gpu" and no GPU is usable.

    Examples
    --------
    >>> values = normal(100_000, mean=5, deviation=2, seed=7)
    >>> round(float(values.mean()), 1), round(float(values.std()), 1)
    (5.0, 2.0)
    """
    return streams.draw_normal(
        shape, mean, deviation, dtype=dtype, seed=seed, stream=stream, offset=offset, device=device, workers=workers
    )


def integers(
    shape: int | Sequence[int],
    low: int,
    high: int,
    *,
    seed: int = 0,
    stream: int = 0,
    offset: int = 0,
    device: DeviceName = "cpu",
    workers: int | None = None,
) -> DeviceArray:
    """Draw integers from a uniform distribution, without modulo bias.

    Parameters
    ----------
    shape : int or sequence of int
        Shape of the array.
    low : int
        Inclusive lower bound, at least -2^63.
    high : int
        Exclusive upper bound, at most 2^63.
    seed : int, default 0
        Seed, from 0 to 2^64 - 1.
    stream : int, default 0
        Index of an independent stream of the seed, from 0 to 2^32 - 1. Generated datasets use those from 2^31 on.
    offset : int, default 0
        Index in the stream of the first element. The elements fill the array in C order.
    device : {"cpu", "gpu"}, default "cpu"
        Device that computes and stores the array.
    workers : int, optional
        Number of CPU threads, by default one per available core. It does not affect the values.

    Returns
    -------
    numpy.ndarray or cupy.ndarray
        int64 values from `low` to `high - 1`, identical on both devices. A CuPy array if `device` is "gpu".

    Raises
    ------
    WarpmillError
        If `low` is not less than `high`, an argument is out of range, or `device` is "gpu" and no GPU is usable.

    Examples
    --------
    >>> sorted(set(integers(1000, 1, 7, seed=7).tolist()))
    [1, 2, 3, 4, 5, 6]
    """
    return streams.draw_integers(
        shape, low, high, seed=seed, stream=stream, offset=offset, device=device, workers=workers
    )


def threefry(counter: ArrayLike, key: ArrayLike, rounds: int = 12, *, device: DeviceName = "cpu") -> DeviceArray:
    """Compute raw Threefry-4x32 blocks (Salmon et al. 2011).

    Parameters
    ----------
    counter, key : array_like of int, shape (..., 4)
        Words from 0 to 2^32 - 1. The two arrays are broadcast against each other.
    rounds : int, default 12
        Number of rounds, from 0 to 72.
    device : {"cpu", "gpu"}, default "cpu"
        Device that computes and stores the array.

    Returns
    -------
    numpy.ndarray or cupy.ndarray
        uint32 words with the broadcast shape. A CuPy array if `device` is "gpu".

    Raises
    ------
    WarpmillError
        If the last axis of `counter` or `key` does not have length 4, a word or `rounds` is out of range, or `device`
        is "gpu" and no GPU is usable.

    Examples
    --------
    >>> threefry([[0, 0, 0, 0], [1, 0, 0, 0]], key=[7, 0, 0, 0]).shape
    (2, 4)
    """
    return streams.compute_threefry(counter, key, rounds, device=device)
