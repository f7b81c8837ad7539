"""A thread-safe cache creates each value once."""

from concurrent.futures import ThreadPoolExecutor
from time import sleep

from warpmill.drivers.cache import ThreadSafeCache


def test_concurrent_requests_share_one_value():
    cache = ThreadSafeCache()

    def create_value():
        sleep(0.01)
        return object()

    with ThreadPoolExecutor(4) as executor:
        futures = [executor.submit(cache.get_or_create, "key", create_value) for _ in range(4)]
    assert len({future.result() for future in futures}) == 1


def test_full_cache_evicts_the_oldest_entry():
    cache = ThreadSafeCache()
    values = {key: cache.get_or_create(key, object, max_entry_count=2) for key in "abc"}
    assert cache.get_or_create("b", object) is values["b"]
    assert cache.get_or_create("c", object) is values["c"]
    assert cache.get_or_create("a", object) is not values["a"]
