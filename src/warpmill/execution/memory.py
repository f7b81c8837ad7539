"""The memory that this process may still allocate."""

import psutil


def get_free_memory() -> int:
    """Return the available bytes, within the memory limit of a container or a SLURM job."""
    from distributed.system import memory_limit

    return min(psutil.virtual_memory().available, memory_limit() - psutil.Process().memory_info().rss)
