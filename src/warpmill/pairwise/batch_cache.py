"""A least-recently-used cache of the batches that a worker has loaded on its device."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import NamedTuple, Protocol, cast

from warpmill.core.collection import Collection

_MAX_CACHED_RECORD_BYTES = 1 << 28  # The cache limit in raw record bytes. Loaded batches are larger.


class RecordSource(Protocol):
    def slice_records(self, start: int, stop: int) -> Collection: ...


class _CachedBatch(NamedTuple):
    batch: object
    byte_count: int


class BatchCache:
    """The batches of `sources`, which are the query and any reference. Threads may share it."""

    def __init__(self, sources: Sequence[RecordSource]) -> None:
        self._sources = sources
        self._futures: OrderedDict[tuple[object, ...], Future[_CachedBatch]] = OrderedDict()
        self._cached_bytes = 0
        self._lock = threading.Lock()

    def get_batch[T](self, axis: int, record_indices: range, load_batch: Callable[[Collection], T]) -> T:
        """Return the result of `load_batch` for the `record_indices` of `axis`, which is 0 for the query.

        On a cache miss, the first thread loads the batch, and the other threads wait for its future.
        """
        source_index = min(axis, len(self._sources) - 1)
        # A bound method in the key would form a reference cycle, which delays the release of the batches.
        key = (source_index, record_indices, load_batch.__qualname__)
        new_future: Future[_CachedBatch] = Future()
        with self._lock:
            future = self._futures.setdefault(key, new_future)
            self._futures.move_to_end(key)
        if future is new_future:
            try:
                records = self._sources[source_index].slice_records(record_indices.start, record_indices.stop)
                future.set_result(_CachedBatch(load_batch(records), records.values.nbytes))
            except BaseException as error:
                future.set_exception(error)
                with self._lock:
                    del self._futures[key]
                raise
            self._evict_batches(records.values.nbytes)
        return cast(T, future.result().batch)

    def _evict_batches(self, added_bytes: int) -> None:
        with self._lock:
            self._cached_bytes += added_bytes
            while self._cached_bytes > _MAX_CACHED_RECORD_BYTES and self._futures:
                oldest_future = next(iter(self._futures.values()))
                if not oldest_future.done() or oldest_future.exception():
                    break
                self._futures.popitem(last=False)
                self._cached_bytes -= oldest_future.result().byte_count
