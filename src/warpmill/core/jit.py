"""Compile functions with Numba, and cache them on disk where that is possible."""

import hashlib
import inspect
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.dispatcher import Dispatcher

type JitDecorator = Callable[[Callable[..., object]], Callable[..., Any]]

_DIGEST_LENGTH = 12  # Hexadecimal digits.


def compile_cached(*shared_directories: Path, **options: Any) -> JitDecorator:  # noqa: ANN401
    """Return `numba.njit` with `options`, and with a disk cache unless no cache directory is writable.

    Numba invalidates an entry only if the function's own file changes, although it inlines functions of other files.
    So the name of the entry includes a digest of the modules beside the function and in `shared_directories`.
    """

    def compile_function(function: Callable[..., object]) -> Callable[..., object]:
        source_digest = compute_source_digest(Path(inspect.getfile(function)).parent, *shared_directories)
        function.__qualname__ += f"_{source_digest}"
        try:
            dispatcher = numba.njit(cache=True, **options)(function)
        except RuntimeError:
            return numba.njit(**options)(function)
        _delete_truncated_entries(dispatcher.stats.cache_path)
        return dispatcher

    return compile_function


def is_missing_from_cache(function: Callable[..., object]) -> bool:
    """Return whether `function`, a result of `compile_cached`, is not compiled and has no entry in its disk cache.

    Without a disk cache, the result is false.
    """
    if not isinstance(function, Dispatcher) or function.signatures or not function.stats.cache_path:
        return False
    version_tag = f"py{sys.version_info.major}{sys.version_info.minor}"
    return not any(Path(function.stats.cache_path).glob(f"*.{function.py_func.__qualname__}-*.{version_tag}*.nbi"))


@cache
def compute_source_digest(*directories: Path) -> str:
    """Return a digest of the Python modules in `directories`."""
    sources = [path.read_bytes() for directory in directories for path in sorted(directory.glob("*.py"))]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:_DIGEST_LENGTH]


@cache
def _delete_truncated_entries(cache_directory: str) -> None:
    """Delete the incomplete pickles in `cache_directory`. Numba does not sync them, and fails if one is truncated."""
    for path in Path(cache_directory).glob("*.nb[ci]"):
        with suppress(OSError), path.open("rb") as file:
            file.seek(max(file.seek(0, os.SEEK_END) - 1, 0))
            if file.read() != pickle.STOP:
                path.unlink()
