"""The back end for S3, which has no locks, links or renames."""

import math
from collections.abc import Buffer, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.storage.backends.base import FileStatus
from warpmill.storage.backends.local import LocalBackend
from warpmill.storage.backends.s3_lease import Lease
from warpmill.storage.layout import ROOT_METADATA, is_store_entry
from warpmill.storage.locations import S3_SCHEME

if TYPE_CHECKING:
    from s3fs import S3FileSystem
    from zarr.abc.store import Store

LEASE_RENEWAL_SECONDS = 2.0
LEASE_TIMEOUT_SECONDS = 15.0
_COPY_THREAD_COUNT = 16
_FILE_SYSTEM_OPTIONS = {"use_listings_cache": False}  # Other processes write to the bucket too.


class S3Backend:
    """The storage back end for `s3://` URLs. A lock is a `Lease`."""

    def __init__(
        self, renewal_seconds: float = LEASE_RENEWAL_SECONDS, timeout_seconds: float = LEASE_TIMEOUT_SECONDS
    ) -> None:
        self._renewal_seconds = renewal_seconds
        self._timeout_seconds = timeout_seconds
        self._lease: Lease | None = None

    @cached_property
    def _file_system(self) -> "S3FileSystem":
        try:
            from s3fs import S3FileSystem
        except ImportError:
            raise WarpmillError("S3 support is not installed (pip install 'warpmill[s3]')") from None
        return S3FileSystem(**_FILE_SYSTEM_OPTIONS)

    def open_file(self, location: str) -> BinaryIO:
        return self._file_system.open(location, "rb", cache_type="none")

    def write_file(self, location: str, buffers: Iterable[Buffer]) -> None:
        file = self._file_system.open(location, "wb", autocommit=False)
        try:
            for buffer in buffers:
                file.write(buffer)
            file.close()
        except BaseException:
            with suppress(Exception):
                file.discard()
            file.closed = True  # Otherwise its finaliser would upload the partial content.
            raise
        file.commit()

    def copy_file(self, source: str, target: str) -> None:
        self._file_system.cp_file(source, target)

    def list_files(self, location: str) -> dict[str, FileStatus]:
        bucket, _, key = location.removeprefix(S3_SCHEME).partition("/")
        request = {"Bucket": bucket, "Prefix": key}
        files = {}
        while True:
            with wrap_read_errors(location, "its bucket"):
                response = self._file_system.call_s3("list_objects_v2", **request)
            for entry in response.get("Contents", ()):
                name = entry["Key"].removeprefix(key)
                is_within_prefix = not key or not name or name.startswith("/")
                if is_within_prefix and not name.endswith("/"):
                    files[name.removeprefix("/")] = FileStatus(entry["Size"], entry["ETag"])
            if not response.get("IsTruncated"):
                return files
            request["ContinuationToken"] = response["NextContinuationToken"]

    def delete_tree(self, location: str) -> None:
        if self._lease and not self._lease.is_valid():  # The files now belong to the current lease holder.
            return
        self._delete_files([f"{location}/{name}".removesuffix("/") for name in self.list_files(location)])

    def get_free_bytes(self, directory: str) -> float:
        return math.inf

    def is_copy_free(self, directory: str) -> bool:
        return False

    @contextmanager
    def acquire_lock(self, directory: str, *, shared: bool) -> Iterator[None]:
        """Acquire the lease on `directory` and renew it in a thread, or raise LockError.

        With `shared`, no lease is acquired: shards only add checkpoints, which are identical in every run.
        """
        if shared:
            yield
            return
        lease = self._create_lease(directory)
        with lease.hold():
            self._lease = lease
            try:
                yield
            finally:
                self._lease = None

    def is_locked(self, directory: str) -> bool:
        return self._create_lease(directory).is_held_by_other_run()

    def publish_tree(self, staged_path: Path, target: str, links: Mapping[str, str], backup: str) -> None:
        """Upload `staged_path` and copy `links` to `target`.

        The root metadata is deleted first and written last, so that the store cannot be opened during the copy.
        """
        staged_names = set(LocalBackend().list_files(str(staged_path)))
        previous_names = set(filter(is_store_entry, self.list_files(target)))

        def upload_file(name: str) -> None:
            if name in links:
                self.copy_file(links[name], f"{target}/{name}")
            else:
                self._file_system.pipe_file(f"{target}/{name}", (staged_path / name).read_bytes())

        self._check_lease(target)
        lease_location = self._lease.location if self._lease else None
        self._delete_files([f"{target}/{ROOT_METADATA}"])
        with ThreadPoolExecutor(_COPY_THREAD_COUNT) as pool:
            list(pool.map(upload_file, (staged_names | set(links)) - {ROOT_METADATA}))
        self._check_lease(target, lease_location)
        self._delete_files([f"{target}/{name}" for name in previous_names - staged_names - set(links)])
        upload_file(ROOT_METADATA)

    def open_zarr_store(self, location: str) -> "Store":
        from zarr.storage import FsspecStore

        return FsspecStore.from_url(location, _FILE_SYSTEM_OPTIONS, read_only=True)

    def _delete_files(self, locations: list[str]) -> None:
        # `rm` would expand a name with brackets or asterisks as a glob.
        with ThreadPoolExecutor(_COPY_THREAD_COUNT) as pool:
            list(pool.map(self._file_system.rm_file, locations))

    def _create_lease(self, directory: str) -> Lease:
        list_names = partial(self.list_files, directory)
        return Lease(self._file_system, directory, list_names, self._renewal_seconds, self._timeout_seconds)

    def _check_lease(self, target: str, expected_location: str | None = None) -> None:
        """Reject a lost lease and, if `expected_location` is set, a lease that has expired since it was there."""
        if self._lease and not (self._lease.is_valid() and expected_location in (None, self._lease.location)):
            raise WarpmillError(
                f"{target}: the S3 lease was not renewed within {self._timeout_seconds:g} s; "
                "rerun the command to resume"
            )
