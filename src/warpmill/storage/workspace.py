"""The hidden directory `.NAME.work` of an output, with the lock, the checkpoints and the staged output."""

import json
import stat
import tempfile
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

import numpy as np

from warpmill.core.arrays import compute_short_digest
from warpmill.core.errors import WarpmillError, format_byte_size
from warpmill.storage.backends import open_backend, read_bytes, write_bytes
from warpmill.storage.backends.base import LockError
from warpmill.storage.backends.local import LOCK_FILENAME, PARTIAL_SUFFIX, LocalBackend
from warpmill.storage.backends.s3_lease import LEASE_SUFFIX
from warpmill.storage.chunks import read_valid_chunk, read_verified_checksum, write_chunk
from warpmill.storage.layout import is_store_entry
from warpmill.storage.locations import MEMORY_SCHEME, get_hidden_sibling, is_local_path, resolve_location
from warpmill.storage.sources import read_root_metadata, read_store_type

IO_THREAD_COUNT = 4
_DEVICE_SUFFIX = ".device"
_RUN_PREFIX = "run-"


class Workspace:
    """The work directory of `target`, or an in-memory workspace if `target` is None.

    Checkpoints persist after a failed run, and temporary files do not.

    A checkpoint's key is a hash of all of its inputs, so a valid checkpoint is correct for any run.
    """

    def __init__(self, target: str | None = None) -> None:
        self.is_persistent = target is not None
        self.target = resolve_location(target or f"{MEMORY_SCHEME}{uuid.uuid4().hex}/result")
        self.directory = get_hidden_sibling(self.target, "work")
        self._backend = open_backend(self.target)
        self._checkpoint_directory = f"{self.directory}/pieces"
        self._backup = f"{self.directory}/previous"
        self._run_directory = f"{self.directory}/{_RUN_PREFIX}{uuid.uuid4().hex}"
        self._cleanup = ExitStack()
        self._temporary_directory: Path | None = None

    @contextmanager
    def acquire_lock(self, *, shared: bool = False) -> Iterator[Self]:
        """Lock the workspace, and remove it on exit unless it has checkpoints. The shards of a job set `shared`."""
        with ExitStack() as stack:
            try:
                stack.enter_context(self._backend.acquire_lock(self.directory, shared=shared))
            except LockError:
                raise WarpmillError(
                    f"{self.target}: another run is writing this output; wait for it, or choose another output"
                ) from None
            stack.enter_context(self._cleanup)
            self._recover_interrupted_run(shared)
            try:
                yield self
            finally:
                self._backend.delete_tree(self._run_directory)
                self._restore_backup()
                if not shared and not (self.is_persistent and self.list_checkpoints()):
                    self.delete_contents()

    def is_locked(self) -> bool:
        return self._backend.is_locked(self.directory)

    def check_target(self, store_type: str | None) -> None:
        """Reject an existing target that is not a previous output of `store_type`, which is None for a file."""
        names = self._backend.list_files(self.target)
        if store_type is None:
            is_replaceable = "" in names or not Path(self.target).exists()
        elif read_root_metadata(self.target) is None:  # An empty directory, or a store with corrupt root metadata.
            is_replaceable = not names or any(map(is_store_entry, names))
        else:
            is_replaceable = read_store_type(self.target) == store_type
        if not is_replaceable:
            raise WarpmillError(f"{self.target}: path exists and is not a previous result; it will not be replaced")

    def check_free_space(self, byte_count: float, hint: str = "") -> None:
        free_bytes = self._backend.get_free_bytes(self.directory)
        if byte_count > free_bytes:
            raise WarpmillError(
                f"{self.target}: the result requires {format_byte_size(byte_count)} more disk space, and "
                f"{format_byte_size(free_bytes)} is free; choose another output{hint}"
            )

    def is_copy_free(self) -> bool:
        """Return whether linking a checkpoint into a store takes no space. The workspace must be locked."""
        return self._backend.is_copy_free(self._run_directory)

    def count_reusable_bytes(self) -> int:
        """Return the size of the checkpoints and the previous output, which a run may not have to write again."""
        listings = map(self._backend.list_files, (self._checkpoint_directory, self.target))
        return sum(status.byte_count for files in listings for status in files.values())

    def get_checkpoint_location(self, key: str) -> str:
        return f"{self._checkpoint_directory}/{key}"

    def list_checkpoints(self) -> set[str]:
        """Return the keys of the existing checkpoints, without validating them."""
        return {key for key in self._backend.list_files(self._checkpoint_directory) if not key.endswith(PARTIAL_SUFFIX)}

    def find_valid_checkpoints(self, keys: Iterable[str]) -> set[str]:
        """Return those of `keys` whose checkpoint exists and passes its checksum."""
        existing_keys = list(self.list_checkpoints().intersection(keys))
        if not self.is_persistent:
            return set(existing_keys)
        with ThreadPoolExecutor(IO_THREAD_COUNT) as pool:
            checksums = pool.map(read_verified_checksum, map(self.get_checkpoint_location, existing_keys))
            return {key for key, checksum in zip(existing_keys, checksums, strict=True) if checksum is not None}

    def write_checkpoint(self, key: str, arrays: Iterable[np.ndarray]) -> None:
        write_chunk(self.get_checkpoint_location(key), arrays)

    def read_checkpoint(self, key: str) -> bytes | None:
        """Return the payload of the checkpoint `key`, or None if it is missing or corrupt."""
        return read_valid_chunk(self.get_checkpoint_location(key))

    def link_checkpoint(self, key: str, source: str) -> None:
        """Link `source`, a chunk of the previous output, as the checkpoint `key`."""
        self._backend.copy_file(source, self.get_checkpoint_location(key))

    def delete_checkpoint(self, key: str) -> None:
        self._backend.delete_tree(self.get_checkpoint_location(key))

    def write_plan(self, plan: Mapping[str, object]) -> None:
        """Write the `plan` of the current run, for `warpmill status` and for a later run."""
        write_bytes(f"{self.directory}/plan.json", json.dumps(plan).encode())

    def read_plan(self) -> dict:
        """Return the plan of the latest unfinished run, or an empty dictionary."""
        try:
            return json.loads(read_bytes(f"{self.directory}/plan.json") or b"{}")
        except ValueError:
            return {}

    def record_devices(self, device_names: Iterable[str]) -> None:
        """Add `device_names` to the devices that computed the checkpoints, in any run or shard."""
        for name in map(str.encode, device_names):
            write_bytes(f"{self.directory}/{compute_short_digest(name)}{_DEVICE_SUFFIX}", name)

    def read_devices(self) -> list[str]:
        filenames = [name for name in self._list_entries() if name.endswith(_DEVICE_SUFFIX)]
        return sorted((read_bytes(f"{self.directory}/{name}") or b"").decode() for name in filenames)

    def create_temporary_location(self) -> str:
        """Return an unused location that workers can access, and that is deleted when the run ends."""
        return f"{self._run_directory}/{uuid.uuid4().hex}"

    def create_temporary_path(self, name: str) -> Path:
        """Return an unused local path that ends in `name`, and that is deleted when the run ends."""
        if self._temporary_directory is None:
            if is_local_path(self.target):
                self._temporary_directory = Path(self._run_directory)
            else:
                directory = self._cleanup.enter_context(tempfile.TemporaryDirectory(prefix="warpmill-"))
                self._temporary_directory = Path(directory)
        path = self._temporary_directory / uuid.uuid4().hex / name
        path.parent.mkdir(parents=True)
        return path

    def share_with_workers(self, temporary_path: Path) -> str:
        """Return a location at which other machines can read the store at `temporary_path`."""
        if is_local_path(self.target):
            return str(temporary_path)
        location = self.create_temporary_location()
        copy_store(str(temporary_path), location)
        return location

    def publish_output(self, staged_path: Path, links: Mapping[str, str] | None = None) -> None:
        """Move `staged_path` to the target. `links` maps additional names in the store to checkpoints."""
        self._backend.publish_tree(staged_path, self.target, links or {}, self._backup)

    def delete_contents(self) -> None:
        """Delete all entries of the workspace except the lock."""
        for name in self._list_entries():
            if name != LOCK_FILENAME and not name.endswith(LEASE_SUFFIX):
                self._backend.delete_tree(f"{self.directory}/{name}")

    def _list_entries(self) -> set[str]:
        if is_local_path(self.directory):  # This includes empty directories, and does not visit every checkpoint.
            return {path.name for path in Path(self.directory).glob("*")}
        return {name.partition("/")[0] for name in self._backend.list_files(self.directory)}

    def _recover_interrupted_run(self, shared: bool) -> None:
        if not is_local_path(self.target):
            return
        self._restore_backup()
        directory = Path(self.directory)
        if Path(self.target).is_dir():  # The checkpoints must be as private as the store.
            with suppress(OSError):
                directory.chmod(stat.S_IMODE(Path(self.target).stat().st_mode) | stat.S_IRWXU)
        if not shared:
            for path in (*directory.glob(f"{_RUN_PREFIX}*"), *directory.glob(f"*/*{PARTIAL_SUFFIX}")):
                self._backend.delete_tree(str(path))
        Path(self._run_directory).mkdir()

    def _restore_backup(self) -> None:
        """Undo a publication that was interrupted between its two renames."""
        if is_local_path(self.target) and not Path(self.target).exists():
            with suppress(FileNotFoundError):
                Path(self._backup).rename(self.target)


def copy_store(source: str, target: str, *, link: bool = False) -> None:
    """Copy the store entries of `source` to `target`. With `link`, hard-link the local files instead."""

    def copy_file(name: str) -> None:
        if link:
            LocalBackend().copy_file(f"{source}/{name}", f"{target}/{name}")
        else:
            write_bytes(f"{target}/{name}", read_bytes(f"{source}/{name}") or b"")

    with ThreadPoolExecutor(IO_THREAD_COUNT) as pool:
        list(pool.map(copy_file, filter(is_store_entry, open_backend(source).list_files(source))))
