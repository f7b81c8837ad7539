"""The interface of a storage back end."""

from collections.abc import Buffer, Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NamedTuple, Protocol

from warpmill.core.errors import WarpmillError

if TYPE_CHECKING:
    from zarr.abc.store import Store


class FileStatus(NamedTuple):
    """The size and version of a file. `version` changes whenever the content may have changed."""

    byte_count: int
    version: str


class LockError(WarpmillError):
    """Another process holds the lock."""


class StorageBackend(Protocol):
    """File operations on locations. Parent directories are created as needed."""

    def open_file(self, location: str) -> BinaryIO:
        """Open the file at `location` for reading and seeking, or raise FileNotFoundError."""

    def write_file(self, location: str, buffers: Iterable[Buffer]) -> None:
        """Write the concatenated `buffers` to `location` atomically."""

    def copy_file(self, source: str, target: str) -> None:
        """Copy `source` to `target` within this back end, without transferring the content if possible."""

    def list_files(self, location: str) -> dict[str, FileStatus]:
        """Return the files below `location` by relative name. If `location` is itself a file, its name is empty."""

    def delete_tree(self, location: str) -> None:
        """Delete the file or directory at `location`, if it exists."""

    def get_free_bytes(self, directory: str) -> float:
        """Return the space that is available in `directory`, or infinity if it is unknown."""

    def is_copy_free(self, directory: str) -> bool:
        """Return whether `copy_file` takes no space within the existing `directory`."""

    def acquire_lock(self, directory: str, *, shared: bool) -> AbstractContextManager[None]:
        """Lock `directory`, or raise LockError. The lock of a killed process is released."""

    def is_locked(self, directory: str) -> bool:
        """Return whether a running process holds the exclusive lock of `directory`."""

    def publish_tree(self, staged_path: Path, target: str, links: Mapping[str, str], backup: str) -> None:
        """Replace `target` by the local file or store at `staged_path`, without exposing a partial result.

        `links` maps further relative names in the store to files of this back end. Files that a user added to the
        previous store are preserved. If the process is killed, the previous store may remain at `backup`.
        """

    def open_zarr_store(self, location: str) -> "Store":
        """Return a read-only Zarr store for `location`."""
