"""A cache of derived values that threads share."""

import threading
from collections.abc import Callable, Hashable
from typing import cast


class ThreadSafeCache:
    """A mapping that creates each value once, even if several threads request it concurrently."""

    def __init__(self) -> None:
        self._cache_entries: dict[Hashable, object] = {}
        self._cache_lock = threading.RLock()

    def get_or_create[T](self, key: Hashable, create_value: Callable[[], T], max_entry_count: int | None = None) -> T:
        """Return the value of `key`, and call `create_value` if there is none.

        If the cache already has `max_entry_count` entries, a new entry evicts the oldest one.
        """
        with self._cache_lock:
            if key not in self._cache_entries:
                if max_entry_count and len(self._cache_entries) >= max_entry_count:
                    oldest_key = next(iter(self._cache_entries))
                    del self._cache_entries[oldest_key]
                self._cache_entries[key] = create_value()
            return cast(T, self._cache_entries[key])
