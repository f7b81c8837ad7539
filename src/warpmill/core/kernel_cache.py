"""Locate the cache of compiled GPU kernels, which warpmill shares with CuPy."""

import os
from contextlib import suppress
from pathlib import Path


def prepare_cache_directory() -> Path:
    """Return the directory of CuPy's kernel cache. If it is not writable, point CuPy to a temporary one."""
    directory = Path(os.path.expanduser(os.environ.get("CUPY_CACHE_DIR") or "~/.cupy/kernel_cache"))  # noqa: PTH111
    with suppress(OSError):
        directory.mkdir(parents=True, exist_ok=True)
    if os.access(directory, os.W_OK):
        return directory
    import atexit
    import shutil
    import tempfile

    directory = Path(tempfile.mkdtemp(prefix="warpmill-kernels-"))
    atexit.register(shutil.rmtree, directory, ignore_errors=True)
    os.environ["CUPY_CACHE_DIR"] = str(directory)
    return directory
