"""The process-wide thread pools that run CPU kernels."""

import operator
import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache


def run_in_pool[T](thread_count: int, tasks: Iterable[Callable[[], T]]) -> list[T]:
    """Start `tasks` in order on `thread_count` threads, and return their results in the same order.

    Callers with the same `thread_count` use the same pool, so together they occupy at most that many cores.
    """
    return list(_get_pool(thread_count).map(operator.call, tasks))


@cache
def _get_pool(thread_count: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(thread_count, thread_name_prefix="warpmill")


# A forked child inherits the pools but not their threads.
os.register_at_fork(after_in_child=_get_pool.cache_clear)
