"""The CPU cores that this process may use."""

import os
from functools import cache


@cache
def count_available_cores(quota: bool) -> int:
    """Count the cores in the affinity mask. With `quota`, also apply the cgroup CPU quota, which imports Dask."""
    if not quota and hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    from dask.system import cpu_count

    return cpu_count()
