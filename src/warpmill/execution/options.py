"""The execution options of a job. This module is importable without NumPy."""

from typing import Literal, NamedTuple

from warpmill.core.options import ComputeOptions

type PruningMode = Literal["auto", "always", "never"]  # Only `auto` compares the cost with the dense kernel's.


class Shard(NamedTuple):
    """One of `shard_count` processes that divide the tasks of a job between them."""

    shard_index: int
    shard_count: int


class RunOptions(NamedTuple):
    """Execution options, which do not affect results. Users set `compute`, and tests set the sizes and limits."""

    compute: ComputeOptions = ComputeOptions.model_construct()
    core_limit: int | None = None  # The core count that Snakemake allocated.
    shard: Shard | None = None  # If set, the run only computes this shard's checkpoints.
    use_fork_server: bool = False  # Set only in a process that warpmill started, because the server outlives the run.
    min_cluster_seconds: float = 10.0  # Below this run time, Dask start-up outweighs the gain. 0 forces a cluster.
    cores_per_process: int = 16  # The kernels release the GIL, but the Python code that calls them does not.
    scheduling_seconds: float = 0.001  # The time that the scheduler spends on a task.
    gpu_ids: tuple[int, ...] = ()  # Overrides the GPUs that threads use. A repeated id is a logical device.
    tile_size: int | None = None
    block_size: int | None = None
    pruning: PruningMode = "auto"
    max_block_hits: int | None = None
    max_chunk_reads: int | None = None
    mining_task_size: int | None = None


DEFAULT_RUN_OPTIONS = RunOptions()
