"""The lock of a directory on S3."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from warpmill.storage.backends.base import LockError

if TYPE_CHECKING:
    from s3fs import S3FileSystem

log = logging.getLogger(__name__)

LEASE_SUFFIX = ".lease"


class Lease:
    """A numbered file in `directory` that its holder rewrites. It expires if it is unchanged for `timeout_seconds`.

    A conditional write grants each number to exactly one run. After a stall, the holder competes for the next number
    like any other run, so it loses the lock only if another run has taken it. `list_names` lists `directory`.
    """

    def __init__(
        self,
        file_system: "S3FileSystem",
        directory: str,
        list_names: Callable[[], Iterable[str]],
        renewal_seconds: float,
        timeout_seconds: float,
    ) -> None:
        self._file_system = file_system
        self._directory = directory
        self._list_names = list_names
        self._renewal_seconds = renewal_seconds
        self._timeout_seconds = timeout_seconds
        self._locations: list[str] = []  # The expired lease files, followed by the current one.
        self._renewal_time = 0.0
        self._is_lost = False
        self._lock = threading.Lock()

    @property
    def location(self) -> str:
        return self._locations[-1]

    @contextmanager
    def hold(self) -> Iterator[None]:
        """Acquire the lease and renew it in a thread, or raise LockError."""
        self._locations = self._list_locations()
        if self._locations:
            message = "waiting for the lease on %s to expire (timeout: %.0f s)"
            log.info(message, self._directory, self._timeout_seconds)
        if (self._locations and self._is_renewed(self.location)) or not self._claim_next_number():
            raise LockError(f"{self._directory} is locked")
        release_event = threading.Event()
        renewal_thread = threading.Thread(target=self._renew_until_released, args=(release_event,), daemon=True)
        renewal_thread.start()
        try:
            yield
        finally:
            release_event.set()
            renewal_thread.join()
            if self.is_valid():
                for location in self._locations:
                    self._file_system.rm_file(location)

    def is_held_by_other_run(self) -> bool:
        locations = self._list_locations()
        return bool(locations) and self._is_renewed(locations[-1])

    def is_valid(self) -> bool:
        """Return whether this run holds the lease, after reacquiring it if it has expired."""
        with self._lock:
            if self._has_expired() and not self._is_lost:
                self._is_lost = self._list_locations() != self._locations or not self._claim_next_number()
            return not self._is_lost

    def _has_expired(self) -> bool:
        return time.time() - self._renewal_time >= self._timeout_seconds

    def _list_locations(self) -> list[str]:
        return sorted(f"{self._directory}/{name}" for name in self._list_names() if name.endswith(LEASE_SUFFIX))

    def _claim_next_number(self) -> bool:
        """Create the lease file that follows `_locations`, and return whether no other run has created one."""
        lease_number = int(Path(self.location).stem) + 1 if self._locations else 0
        location = f"{self._directory}/{lease_number:09}{LEASE_SUFFIX}"
        request_time = time.time()
        try:
            self._file_system.pipe_file(location, uuid.uuid4().bytes, mode="create")
        except FileExistsError:
            return False
        self._locations.append(location)
        if not set(self._list_locations()) <= set(self._locations):
            self._file_system.rm_file(location)
            return False
        self._renewal_time = request_time
        return True

    def _renew_until_released(self, release_event: threading.Event) -> None:
        while not release_event.wait(self._renewal_seconds):
            with suppress(Exception):  # The next iteration retries, and `is_valid` handles an expiry.
                if not self.is_valid():
                    return
                request_time = time.time()
                self._file_system.pipe_file(self.location, uuid.uuid4().bytes)
                with self._lock:
                    if not self._has_expired():
                        self._renewal_time = max(self._renewal_time, request_time)

    def _is_renewed(self, location: str) -> bool:
        """Return whether the content of `location` changes within the timeout. Polling is immune to clock skew."""
        deadline = time.monotonic() + self._timeout_seconds
        with suppress(FileNotFoundError):
            initial_content = self._file_system.cat_file(location)
            while time.monotonic() < deadline:
                time.sleep(self._renewal_seconds / 4)
                if self._file_system.cat_file(location) != initial_content:
                    return True
        return False
