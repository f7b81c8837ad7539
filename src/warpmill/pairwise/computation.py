"""Run the tiles of a plan on an executor, and collect them in memory."""

import logging
import time
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError, format_byte_size
from warpmill.core.options import ComputeOptions, DeviceOptions
from warpmill.core.tiles import Tile
from warpmill.drivers.gpu.discovery import find_usable_gpus
from warpmill.execution.base import Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import show_progress
from warpmill.methods.base import Metric
from warpmill.pairwise.batch_cache import RecordSource
from warpmill.pairwise.grid import group_tiles_into_tasks
from warpmill.pairwise.plan import TilePlan, create_tile_plan
from warpmill.pairwise.reducers import Batches, SparseReducer
from warpmill.pairwise.results import MatrixResult, NeighborArrays, PairArrays
from warpmill.pairwise.worker import FragmentWriter, TileTask, TileWorker
from warpmill.storage.chunks import write_chunk
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_MIN_CHECKED_RESULT_BYTES = 1 << 28


class TileComputation:
    """Computes the tiles of `plan`, and writes each fragment as a checkpoint or into an in-memory full matrix."""

    def __init__(self, plan: TilePlan, workspace: Workspace, options: RunOptions) -> None:
        self._plan = plan
        self._workspace = workspace
        self._options = options
        self._matrix: np.ndarray | None = None
        if not workspace.is_persistent:
            _check_free_memory(plan.reducer.count_result_bytes())
            if not isinstance(plan.reducer, SparseReducer):
                self._matrix = np.empty(plan.grid.shape, plan.reducer.dtype)

    def compute_tiles(
        self, tiles: Sequence[Tile], share_records: Callable[[], Sequence[RecordSource]] | None = None
    ) -> None:
        """Compute `tiles`. `share_records` makes the collections available to other processes, if any are used."""
        plan = self._plan
        total_work = sum(plan.costs[tile] for tile in tiles)
        if plan.is_prunable:  # In sorted input, the diagonal has the nearest neighbours, which prune the other tiles.
            tiles = sorted(tiles, key=lambda tile: not plan.grid.is_on_diagonal(tile))
        pruning = self._options.pruning if plan.is_prunable else "never"
        create_worker = partial(TileWorker, plan.reducer, pruning=pruning, work=total_work)
        work_fraction = self._estimate_work_fraction(total_work) if share_records else 1.0
        workload: Workload[TileTask, int] = Workload(
            estimate_seconds=plan.metric.create_time_estimator(total_work * work_fraction),
            create_worker=partial(create_worker, plan.collections),
            create_remote_factory=(lambda: partial(create_worker, share_records())) if share_records else None,
            probe_location=self._workspace.create_temporary_location(),
        )
        # The cells of a pruned job are not computed, so its progress is in pairs.
        unit = "pairs" if plan.is_prunable else "cells"
        count_units = plan.grid.count_pairs if plan.is_prunable else plan.costs.__getitem__
        unit_count = sum(map(count_units, tiles))
        pruned_pair_count = 0
        start_time = time.perf_counter()
        with (
            open_executor(workload, self._options) as executor,
            show_progress(unit_count, unit, visible=self._workspace.is_persistent) as add_progress,
        ):
            self._workspace.record_devices(executor.hardware.device_names)
            tasks: Sequence[Sequence[Tile]] = [[tile] for tile in tiles]
            if executor.is_remote:
                cell_rate = plan.metric.get_cell_rate(executor.hardware.device)
                tile_seconds = {tile: plan.costs[tile] * work_fraction / cell_rate for tile in tiles}
                scheduling_seconds = self._options.scheduling_seconds
                tasks = list(group_tiles_into_tasks(tile_seconds, executor.slot_count, scheduling_seconds))
            for task_tiles, pair_count in executor.map_tasks((task, self._create_task(task)) for task in tasks):
                add_progress(sum(map(count_units, task_tiles)))
                pruned_pair_count += pair_count
        seconds = time.perf_counter() - start_time
        if pruned_pair_count:
            computed_pair_count = unit_count - pruned_pair_count
            log.info(
                "computed %.3g of %.3g pairs in %.2f s; pruning excluded the rest",
                computed_pair_count,
                unit_count,
                seconds,
            )
        else:
            log.info("computed %.3g %s in %.2f s", unit_count, unit, seconds)

    def load_result(self) -> MatrixResult:
        """Return the result of an in-memory workspace, once every tile is computed."""
        if self._matrix is not None:
            return self._matrix
        reducer = self._plan.reducer
        assert isinstance(reducer, SparseReducer)
        chunk_keys = [
            {tile: self._plan.get_computed_key(tile) for tile in reducer.list_source_tiles(query_chunk)}
            for query_chunk in range(self._plan.grid.count_chunks(0))
        ]
        get_location = self._workspace.get_checkpoint_location
        shape = reducer.get_result_shape(get_location(key) for keys in chunk_keys for key in keys.values())
        arrays = {field: np.empty(shape, reducer.dtype[field]) for field in reducer.dtype.names or ()}
        offset = 0
        for query_chunk, keys in enumerate(chunk_keys):
            for batch in reducer.merge_fragments(query_chunk, {tile: get_location(key) for tile, key in keys.items()}):
                for field, array in arrays.items():
                    array[offset : offset + len(batch)] = batch[field]
                offset += len(batch)
        return NeighborArrays(**arrays) if reducer.layout == "neighbors" else PairArrays(**arrays)

    def _estimate_work_fraction(self, work: float) -> float:
        """Return the fraction of `work` that pruning leaves, or 1 if it cannot affect the choice of executor."""
        compute = self._options.compute
        if not self._plan.is_prunable or compute.scheduler:
            return 1.0
        estimate_seconds = self._plan.metric.create_time_estimator(work)
        if estimate_seconds("cpu") < self._options.min_cluster_seconds:
            return 1.0
        has_gpu = compute.device != "cpu" and find_usable_gpus().gpu_count > 0
        if has_gpu and estimate_seconds("gpu") < self._options.min_cluster_seconds:
            return 1.0
        from warpmill.pairwise.pruning.estimates import estimate_work_fraction

        return estimate_work_fraction(self._plan)

    def _create_task(self, tiles: Sequence[Tile]) -> TileTask:
        return [(tile, list(map(self._create_writer, self._plan.reducer.list_fragments(tile)))) for tile in tiles]

    def _create_writer(self, fragment: Tile) -> FragmentWriter:
        grid = self._plan.grid
        if self._matrix is not None:
            rows = grid.get_record_range(0, fragment.row)
            columns = grid.get_record_range(1, fragment.column)
            return partial(_fill_submatrix, self._matrix[rows.start : rows.stop, columns.start : columns.stop])
        location = self._workspace.get_checkpoint_location(self._plan.get_computed_key(fragment))
        if isinstance(self._plan.reducer, SparseReducer):
            return partial(write_chunk, location)
        return partial(_write_padded_chunk, location, grid.chunk_shape)


def compute_in_memory(metric: Metric, collections: Sequence[Collection], options: DeviceOptions) -> MatrixResult:
    """Compute `metric` on `collections` in the threads of this process. Any scheduler in `options` is ignored."""
    run_options = RunOptions(ComputeOptions.model_construct(device=options.device, workers=options.workers))
    plan = create_tile_plan(metric, None, collections, run_options)
    with Workspace().acquire_lock() as workspace:
        computation = TileComputation(plan, workspace, run_options)
        computation.compute_tiles(list(plan.costs))
        return computation.load_result()


def _check_free_memory(result_bytes: int) -> None:
    if result_bytes <= _MIN_CHECKED_RESULT_BYTES:
        return
    from warpmill.execution.memory import get_free_memory

    free_bytes = get_free_memory()
    if result_bytes > free_bytes:
        raise WarpmillError(
            f"the result requires {format_byte_size(result_bytes)} of memory and "
            f"{format_byte_size(free_bytes)} is free; "
            "set neighbors or threshold, or write a store with the command line"
        )


def _fill_submatrix(submatrix: np.ndarray, batches: Batches) -> None:
    (submatrix[...],) = batches


def _write_padded_chunk(location: str, chunk_shape: tuple[int, int], batches: Batches) -> None:
    """Write the single array in `batches` to `location`, zero-padded to `chunk_shape` as Zarr requires."""
    (values,) = batches
    if values.shape != chunk_shape:
        padding = [(0, chunk_length - length) for chunk_length, length in zip(chunk_shape, values.shape, strict=True)]
        values = np.pad(values, padding)
    write_chunk(location, [values])
