"""Storage back ends. The scheme of a location selects its back end. This module is importable without NumPy."""

from collections.abc import Buffer

from warpmill.storage.backends.base import StorageBackend
from warpmill.storage.backends.local import LocalBackend
from warpmill.storage.backends.memory import MemoryBackend
from warpmill.storage.backends.s3 import S3Backend
from warpmill.storage.locations import MEMORY_SCHEME, is_s3_url

_MEMORY_BACKEND = MemoryBackend()


def open_backend(location: str) -> StorageBackend:
    """Return the back end that stores `location`."""
    if is_s3_url(location):
        return S3Backend()
    if location.startswith(MEMORY_SCHEME):
        return _MEMORY_BACKEND
    return LocalBackend()


def read_bytes(location: str) -> bytes | None:
    """Return the content of the file at `location`, or None if there is no such file."""
    try:
        with open_backend(location).open_file(location) as file:
            return file.read()
    except FileNotFoundError:
        return None


def write_bytes(location: str, content: Buffer) -> None:
    """Replace the file at `location` atomically and durably."""
    open_backend(location).write_file(location, [content])
