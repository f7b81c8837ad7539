"""Simulate many GPUs: the real tile plan, executor and Dask scheduler, with workers that sleep for measured times.

On a GPU, `python -m benchmarks.scaling > benchmarks/tile_times.json` measures those times again.
"""

import json
import logging
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import dask
import numpy as np
from distributed import Client, LocalCluster, get_worker

from benchmarks.inputs import draw_log_uniform_lengths, generate_series
from benchmarks.reporting import Row, describe_hardware
from benchmarks.timing import create_metric
from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.tiles import Tile, TileGrid
from warpmill.execution.clusters import DASK_SETTINGS
from warpmill.execution.dask_executor import DaskExecutor, WorkerConfig
from warpmill.execution.hardware import Hardware
from warpmill.execution.options import DEFAULT_RUN_OPTIONS
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.grid import group_tiles_into_tasks
from warpmill.pairwise.plan import TilePlan, create_tile_plan
from warpmill.pairwise.reducers import Batches
from warpmill.pairwise.worker import TileWorker

_TILE_TIMES_PATH = Path(__file__).with_name("tile_times.json")
_MIN_LENGTH = 64
_MAX_LENGTH = 2048
_MEASURED_CHUNK_COUNT = 6
_WARM_UP_TILE_COUNT = 3
# All workers share one process with the scheduler, so _MONITOR_SETTINGS reduces the monitoring overhead.
_MONITOR_SETTINGS = {"distributed.admin.tick.interval": "10s", "distributed.admin.system-monitor.interval": "10s"}


class SimulationResult(NamedTuple):
    """The result of a simulated run. `efficiency` is the total tile time / (worker count * `wall_seconds`)."""

    efficiency: float
    tile_count: int
    wall_seconds: float


class SleepingWorker:
    """Simulates the GPUs of all Dask workers in this process. A task lists the seconds of each of its tiles."""

    def __init__(self, device: DeviceName, thread_count: int) -> None:
        self._gpu_lock_by_address: dict[str, threading.Lock] = {}

    def run_task(self, task: Sequence[float]) -> None:
        """Sleep for each duration in `task`, under a per-worker lock, because a worker's threads share one GPU."""
        gpu_lock = self._gpu_lock_by_address.setdefault(get_worker().address, threading.Lock())
        for tile_seconds in task:
            with gpu_lock:
                time.sleep(tile_seconds)

    def cancel(self) -> None:
        """Ignore the cancellation request, because a task runs for at most about 1 s."""


def measure_scaling(data_directory: Path | None) -> Iterator[Row]:
    """Simulate runs on 8 and 64 GPUs, and yield their parallel efficiency as the rows of the `scaling` group."""
    for worker_count, series_count in ((8, 100_000), (64, 300_000)):
        random_lengths = draw_series_lengths(series_count)
        lengths_by_order = {"in random order": random_lengths, "sorted by length": np.sort(random_lengths)}
        with start_simulated_cluster(worker_count) as client:
            for order, lengths in lengths_by_order.items():
                result = simulate_run(client, worker_count, lengths)
                summary = f"{result.efficiency:.1%} ({result.tile_count:,} tiles, {result.wall_seconds:.0f} s)"
                yield f"{worker_count} workers, {series_count:,} series {order}", summary


def draw_series_lengths(series_count: int) -> np.ndarray:
    """Return the lengths of `series_count` simulated series."""
    return draw_log_uniform_lengths(_MIN_LENGTH, _MAX_LENGTH, series_count, seed=0)


@contextmanager
def start_simulated_cluster(worker_count: int) -> Iterator[Client]:
    """Yield a client of `worker_count` Dask workers in this process, each with the threads of a GPU worker."""
    with (
        dask.config.set({**DASK_SETTINGS, **_MONITOR_SETTINGS}),
        LocalCluster(
            n_workers=worker_count,
            threads_per_worker=Hardware("gpu", worker_count, 0).concurrent_task_count,
            processes=False,
            protocol="tcp",
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,
            silence_logs=logging.ERROR,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


def simulate_run(client: Client, worker_count: int, lengths: np.ndarray) -> SimulationResult:
    """Schedule the DTW matrix of series with `lengths` on `client`, as `TileComputation` does."""
    plan = _create_plan(lengths)
    simulated_seconds = _interpolate_tile_seconds(plan.costs)
    executor: DaskExecutor[Sequence[float], None] = DaskExecutor(
        client, Hardware("gpu", worker_count, 0), WorkerConfig(SleepingWorker, "cpu")
    )

    start_time = time.perf_counter()
    cell_rate = plan.metric.get_cell_rate("gpu")
    estimated_seconds = {tile: cell_count / cell_rate for tile, cell_count in plan.costs.items()}
    tasks = group_tiles_into_tasks(estimated_seconds, executor.slot_count, DEFAULT_RUN_OPTIONS.scheduling_seconds)
    for _ in executor.map_tasks((None, [simulated_seconds[tile] for tile in tiles]) for tiles in tasks):
        pass
    wall_seconds = time.perf_counter() - start_time
    efficiency = sum(simulated_seconds.values()) / worker_count / wall_seconds
    return SimulationResult(efficiency, len(plan.costs), wall_seconds)


def measure_tile_times(device: DeviceName = "gpu", tile_size: int = 2048) -> list[tuple[float, float]]:
    """Return the cell count and seconds of each tile of `tile_size` on `device`, sorted by cell count.

    The time includes the copy to the host.
    """
    records = generate_series(np.sort(draw_series_lengths(_MEASURED_CHUNK_COUNT * tile_size)))
    grid = TileGrid((len(records), len(records)), tile_size, symmetric=True)
    plan = TilePlan(create_metric("dtw", records, {}), None, [records], grid)
    worker = TileWorker(plan.reducer, plan.collections, device, 1)

    def measure_tile_seconds(tile: Tile) -> float:
        writers = [_discard_fragment for _ in plan.reducer.list_fragments(tile)]
        start_time = time.perf_counter()
        worker.run_task([(tile, writers)])
        return round(time.perf_counter() - start_time, 5)

    warm_up_tiles = list(plan.costs)[-_WARM_UP_TILE_COUNT:]
    for tile in reversed(warm_up_tiles):  # Compile the kernels.
        measure_tile_seconds(tile)
    return sorted((cell_count, measure_tile_seconds(tile)) for tile, cell_count in plan.costs.items())


def _create_plan(lengths: np.ndarray) -> TilePlan:
    """Return the tile plan for series of `lengths`. Planning uses only the byte count, so no values are allocated."""
    values = np.broadcast_to(np.float32(0), int(lengths.sum()))
    records = Collection(values, compute_offsets(lengths), ids=list(map(str, range(len(lengths)))))
    metric = create_metric("dtw", generate_series([_MIN_LENGTH]), {})
    return create_tile_plan(metric, ("dtw", METRIC_SPECS["dtw"].version), [records], DEFAULT_RUN_OPTIONS)


def _interpolate_tile_seconds(cell_counts: Mapping[Tile, float]) -> dict[Tile, float]:
    """Return the GPU seconds of each tile in `cell_counts`, interpolated from the measured time per cell."""
    measured_cells, measured_seconds = np.array(json.loads(_TILE_TIMES_PATH.read_text())["tiles"]).T
    seconds_per_cell = measured_seconds / measured_cells
    return {
        tile: cell_count * float(np.interp(cell_count, measured_cells, seconds_per_cell))
        for tile, cell_count in cell_counts.items()
    }


def _discard_fragment(batches: Batches) -> None:
    """Discard `batches`, which the dense reducer has already copied to the host."""


if __name__ == "__main__":
    print(json.dumps({"hardware": describe_hardware(), "tiles": measure_tile_times()}))
