"""The back end for Python calls, whose checkpoints exist only in the memory of this process."""

import io
import math
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from warpmill.storage.backends.base import FileStatus, LockError

if TYPE_CHECKING:
    from zarr.abc.store import Store


class MemoryBackend:
    """Stores files in a dictionary. It supports no Zarr stores, because a Python call returns its result."""

    def __init__(self) -> None:
        self._files: dict[str, tuple[bytes, int]] = {}  # The content and the version.
        self._versions = count()
        self._locked_directories: set[str] = set()

    def open_file(self, location: str) -> BinaryIO:
        if location not in self._files:
            raise FileNotFoundError(location)
        return io.BytesIO(self._files[location][0])

    def write_file(self, location: str, buffers: Iterable[Buffer]) -> None:
        file = io.BytesIO()
        file.writelines(buffers)
        self._files[location] = (file.getvalue(), next(self._versions))

    def copy_file(self, source: str, target: str) -> None:
        self._files[target] = self._files[source]

    def list_files(self, location: str) -> dict[str, FileStatus]:
        files = {}
        for key, (content, version) in self._files.copy().items():
            if key == location or key.startswith(f"{location}/"):
                files[key[len(location) + 1 :]] = FileStatus(len(content), str(version))
        return files

    def delete_tree(self, location: str) -> None:
        for name in self.list_files(location):
            del self._files[f"{location}/{name}" if name else location]

    def get_free_bytes(self, directory: str) -> float:
        return math.inf

    def is_copy_free(self, directory: str) -> bool:
        return True

    @contextmanager
    def acquire_lock(self, directory: str, *, shared: bool) -> Iterator[None]:
        if directory in self._locked_directories:
            raise LockError(f"{directory} is locked")
        if not shared:
            self._locked_directories.add(directory)
        try:
            yield
        finally:
            self._locked_directories.discard(directory)

    def is_locked(self, directory: str) -> bool:
        return directory in self._locked_directories

    def publish_tree(self, staged_path: Path, target: str, links: Mapping[str, str], backup: str) -> None:
        raise io.UnsupportedOperation(f"{target}: an in-memory location cannot be an output")

    def open_zarr_store(self, location: str) -> "Store":
        raise io.UnsupportedOperation(f"{location}: an in-memory location cannot be a store")
