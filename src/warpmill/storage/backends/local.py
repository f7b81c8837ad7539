"""The back end for a local or network file system."""

import fcntl
import os
import shutil
import stat
import time
import uuid
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from warpmill.core.errors import WarpmillError
from warpmill.storage.backends.base import FileStatus, LockError
from warpmill.storage.layout import is_store_entry

if TYPE_CHECKING:
    from zarr.abc.store import Store

LOCK_FILENAME = "lock"
PARTIAL_SUFFIX = ".partial"
_LOCK_ATTEMPTS = 10
_LOCK_RETRY_SECONDS = 0.05


class LocalBackend:
    """Uses fsync and rename for atomic writes, hard links for copies, and flock for locks."""

    def open_file(self, location: str) -> BinaryIO:
        try:
            return Path(location).open("rb")
        except (NotADirectoryError, IsADirectoryError) as error:
            raise FileNotFoundError(error.errno, error.strerror, location) from None

    def write_file(self, location: str, buffers: Iterable[Buffer]) -> None:
        try:
            with _replace_atomically(Path(location)) as partial_path, partial_path.open("wb") as file:
                file.writelines(buffers)
                file.flush()
                os.fsync(file.fileno())
        except OSError as error:
            if error.errno is None:
                raise
            raise OSError(error.errno, error.strerror, location) from None

    def copy_file(self, source: str, target: str) -> None:
        with _replace_atomically(Path(target)) as partial_path:
            try:
                os.link(source, partial_path, follow_symlinks=False)
            except OSError:
                shutil.copy2(source, partial_path, follow_symlinks=False)

    def list_files(self, location: str) -> dict[str, FileStatus]:
        paths = {"": location}
        for directory, _, filenames in os.walk(location):
            prefix = directory.removeprefix(location).strip("/")
            for filename in filenames:
                paths[f"{prefix}/{filename}".lstrip("/")] = f"{directory}/{filename}"
        files = {}
        for name, path in paths.items():
            with suppress(FileNotFoundError, NotADirectoryError):
                status = Path(path).stat()
                if stat.S_ISREG(status.st_mode):
                    files[name] = FileStatus(status.st_size, get_file_version(status))
        return files

    def delete_tree(self, location: str) -> None:
        shutil.rmtree(location, ignore_errors=True)
        with suppress(OSError):
            Path(location).unlink()

    def get_free_bytes(self, directory: str) -> float:
        return shutil.disk_usage(directory).free

    def is_copy_free(self, directory: str) -> bool:
        path = Path(directory, uuid.uuid4().hex)
        link_path = path.with_suffix(".link")
        path.touch()
        try:
            os.link(path, link_path)
        except OSError:
            return False
        finally:
            path.unlink()
        link_path.unlink()
        return True

    @contextmanager
    def acquire_lock(self, directory: str, *, shared: bool) -> Iterator[None]:
        lock_path = Path(directory, LOCK_FILENAME)
        with _open_locked_file(lock_path, fcntl.LOCK_SH if shared else fcntl.LOCK_EX):
            try:
                yield
            finally:
                # NFS temporarily retains a deleted open file, so removing the directory may fail.
                with suppress(OSError):
                    if not shared and list(lock_path.parent.iterdir()) == [lock_path]:
                        lock_path.unlink()
                        lock_path.parent.rmdir()

    def is_locked(self, directory: str) -> bool:
        try:
            with Path(directory, LOCK_FILENAME).open("r+b") as file:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            return isinstance(error, BlockingIOError)
        return False

    def publish_tree(self, staged_path: Path, target: str, links: Mapping[str, str], backup: str) -> None:
        target_path = Path(target)
        self.link_files(staged_path, links)
        _sync_tree(staged_path)
        if target_path.is_dir():
            self._link_user_files(target_path, staged_path)
        _copy_permissions(target_path, staged_path)
        if target_path.is_dir():
            self.delete_tree(backup)
            target_path.rename(backup)
        staged_path.replace(target_path)
        _sync_path(target_path.parent)
        self.delete_tree(backup)

    def link_files(self, directory: Path, links: Mapping[str, str]) -> None:
        """Link each file in `links` into `directory`, under its relative name."""
        for name, source in links.items():
            self.copy_file(source, str(directory / name))

    def open_zarr_store(self, location: str) -> "Store":
        from zarr.storage import LocalStore

        return LocalStore(Path(location).absolute(), read_only=True)

    def _link_user_files(self, previous_store: Path, staged_store: Path) -> None:
        for path in previous_store.rglob("*"):
            name = path.relative_to(previous_store).as_posix()
            if is_store_entry(name):
                continue
            staged_path = staged_store / name
            if path.is_dir() and not path.is_symlink():
                staged_path.mkdir(parents=True, exist_ok=True)
            else:
                self.copy_file(str(path), str(staged_path))
            if not path.is_symlink():
                _sync_path(staged_path)
            _sync_path(staged_path.parent)


def get_file_version(status: os.stat_result) -> str:
    """Return a version string from `status` that changes with every write. Unlike mtime, ctime cannot be reset."""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"


@contextmanager
def _replace_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path, and rename it to `path` unless an exception occurs."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial_path = path.with_name(f".{uuid.uuid4().hex}{PARTIAL_SUFFIX}")
    try:
        yield partial_path
        partial_path.replace(path)
    finally:
        partial_path.unlink(missing_ok=True)


def _open_locked_file(path: Path, mode: int) -> BinaryIO:
    # `is_locked` acquires the lock briefly, and an exiting run deletes the file, so a failed attempt is retried.
    for _ in range(_LOCK_ATTEMPTS):
        with suppress(FileNotFoundError):
            path.parent.mkdir(parents=True, exist_ok=True)
            file = path.open("a+b")
            try:
                fcntl.flock(file, mode | fcntl.LOCK_NB)
                if os.path.samestat(os.fstat(file.fileno()), path.stat()):
                    return file
            except (BlockingIOError, FileNotFoundError):
                pass
            except OSError as error:
                file.close()
                raise WarpmillError(
                    f"{path.parent}: the file system does not support flock ({error.strerror}); write the output to "
                    "another file system or to S3, or mount Lustre with the option flock"
                ) from None
            file.close()
        time.sleep(_LOCK_RETRY_SECONDS)
    raise LockError(f"{path.parent} is locked")


def _copy_permissions(previous_root: Path, staged_root: Path) -> None:
    """Copy the mode and group of each entry of `previous_root` to the corresponding entry of `staged_root`."""
    for staged_path in (*staged_root.rglob("*"), staged_root):
        previous_path = previous_root / staged_path.relative_to(staged_root)
        if previous_path.exists() and not staged_path.is_symlink():
            previous_status = previous_path.stat()
            staged_status = staged_path.stat()
            with suppress(OSError):  # The user may not be in the group, and some file systems have no modes.
                if previous_status.st_gid != staged_status.st_gid:
                    os.chown(staged_path, -1, previous_status.st_gid)
            with suppress(OSError):
                if previous_status.st_mode != staged_status.st_mode:
                    staged_path.chmod(stat.S_IMODE(previous_status.st_mode))


def _sync_path(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _sync_tree(root: Path) -> None:
    for path in (*root.rglob("*"), root):
        _sync_path(path)
