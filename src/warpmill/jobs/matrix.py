"""The matrix of a metric, for every kind in METRIC_SPECS."""

import logging
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import JsonValue

from warpmill.core.estimates import DISK_BYTES_PER_SECOND, Estimate, MatrixSize
from warpmill.core.options import MatrixOptions
from warpmill.core.tiles import Tile
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import format_task_count
from warpmill.formats.writers.matrix import (
    STORE_EXTENSION,
    check_matrix_format,
    estimate_export_bytes,
    export_matrix,
)
from warpmill.jobs.base import Job, JobReport, create_provenance
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import JobRequest
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.batch_cache import RecordSource
from warpmill.pairwise.computation import TileComputation
from warpmill.pairwise.grid import select_shard_tiles
from warpmill.pairwise.plan import create_tile_plan
from warpmill.pairwise.progress import record_plan
from warpmill.pairwise.reducers import SparseReducer
from warpmill.pairwise.results import MatrixResult
from warpmill.storage.backends.local import LocalBackend
from warpmill.storage.locations import get_extension
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas
    import xarray

    from warpmill.jobs.learned_window import WindowResolver
    from warpmill.storage.matrix_store import MatrixStore

log = logging.getLogger(__name__)

_RECORD_COPY_COUNT = 3  # The records as they were read, encoded, and laid out for the kernel.
_BYTES_PER_ID = 200
_ASSUMED_PAIRS_PER_RECORD = 100  # Pairs within `threshold`, for the estimates of downstream jobs.
_SPACE_HINT = ", or reduce the output size with neighbors or threshold"


class MatrixJob(Job[MatrixOptions, "MatrixResult | xarray.Dataset | pandas.DataFrame"]):
    """The all-pairs matrix job. Modules that import Zarr are imported lazily, only for a stored result."""

    def __init__(self, request: JobRequest, options: MatrixOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        spec = METRIC_SPECS[request.kind]
        self._output = request.main_output or ""
        check_format = partial(
            check_matrix_format,
            self._output,
            reduced=options.is_reduced,
            symmetric=len(request.inputs) == 1,
            has_details=getattr(options, "details", False),
        )
        check_format(higher_is_closer=False)
        self._datasets = {role: self.load_dataset(role) for role in request.inputs}
        collections = [dataset.get_collection(spec.name, spec.record_kind) for dataset in self._datasets.values()]
        learns_window = getattr(options, "window", None) == "learn"
        if learns_window:  # Until the window is learned, the plan is that of the widest one.
            options = options.model_copy(update={"window": "100%"})
        metric = spec.create_metric(options, collections)
        check_format(higher_is_closer=metric.higher_is_closer)
        self._metric_id = (spec.name, spec.version) if self._output else None
        self._plan = create_tile_plan(metric, self._metric_id, collections, run_options)
        self._window_resolver: WindowResolver | None = None
        if learns_window:
            from warpmill.jobs import learned_window

            self._window_resolver = learned_window.WindowResolver(metric, (spec.name, spec.version), collections[-1])

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        resolver = self._window_resolver
        if resolver and (result := resolver.load_window(workspace, self._get_previous_location(workspace))):
            self._apply_window(result.window)
        previous_store = self._reuse_tile_size(workspace)
        plan = self._plan
        row_count, column_count = plan.grid.shape
        lengths = [records.lengths for records in plan.collections]
        remaining_work = plan.metric.estimate_work(*lengths)
        notes = []
        if previous_store or workspace.list_checkpoints():
            missing_tiles = self._find_missing_tiles(list(plan.costs), workspace, previous_store, dry_run=True)
            remaining_work = sum(plan.costs[tile] for tile in missing_tiles)
            if len(missing_tiles) < len(plan.costs):
                notes.append(f"{len(plan.costs) - len(missing_tiles):,} of {len(plan.costs):,} tiles are already done")
        if plan.is_prunable and remaining_work:
            from warpmill.pairwise.pruning.estimates import estimate_work_fraction

            work_fraction = estimate_work_fraction(plan)
            remaining_work *= work_fraction
            if work_fraction < 1:
                notes.append(f"in a sample of the queries, pruning reduced the time {1 / work_fraction:,.1f}-fold")
        if resolver and resolver.result is None:
            remaining_work += resolver.estimate_work()
            notes.append("the window is not learned yet, so the estimate assumes 100%")
        value_count = plan.reducer.count_result_bytes() // plan.reducer.dtype.itemsize
        if plan.metric.options.has_threshold:
            notes.append("each pair within the threshold adds about 40 bytes of disk")
            value_count = _ASSUMED_PAIRS_PER_RECORD * row_count
        fragment_count = plan.grid.count_chunks(0) * plan.grid.count_chunks(1)
        disk_bytes = fragment_count * plan.reducer.count_fragment_bytes() + self._estimate_merged_bytes()
        return Estimate(
            pair_count=row_count * (row_count + 1) // 2 if plan.grid.symmetric else row_count * column_count,
            cell_count=plan.metric.count_cells(*lengths),
            disk_bytes=disk_bytes,
            memory_bytes=sum(
                _RECORD_COPY_COUNT * records.values.nbytes + _BYTES_PER_ID * len(records)
                for records in plan.collections
            ),
            task_memory_bytes=plan.reducer.estimate_task_bytes(),
            task_count=plan.grid.count_computed_tiles(),
            serial_seconds=disk_bytes / DISK_BYTES_PER_SECOND,
            estimate_parallel_seconds=plan.metric.create_time_estimator(remaining_work),
            note="; ".join(notes),
            matrix_size=MatrixSize(row_count, value_count, plan.metric.dtype.itemsize),
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        if resolver := self._window_resolver:
            result = resolver.resolve_window(workspace, self._get_previous_location(workspace), self.run_options)
            self._apply_window(result.window)
        if not workspace.is_persistent:
            self._computation = TileComputation(self._plan, workspace, self.run_options)
            self._computation.compute_tiles(list(self._plan.costs))
            return
        previous_store = self._reuse_tile_size(workspace)
        plan = self._plan
        reducer = plan.reducer
        # Check the free space before evaluating `plan.costs`, which is slow for an oversized matrix.
        self._check_free_space(workspace, reducer.count_result_bytes() - workspace.count_reusable_bytes())
        record_plan(plan, workspace)
        shard = self.run_options.shard
        tiles = select_shard_tiles(plan.costs, shard) if shard else list(plan.costs)
        missing_tiles = self._find_missing_tiles(tiles, workspace, previous_store, dry_run=False)
        tile_counts = format_task_count(len(tiles), "tile", len(tiles) - len(missing_tiles))
        log.info("%s: %d x %d in %s", self.request.kind, *plan.grid.shape, tile_counts)
        fragment_count = sum(len(reducer.list_fragments(tile)) for tile in missing_tiles)
        self._check_free_space(workspace, fragment_count * reducer.count_fragment_bytes())
        if missing_tiles:
            computation = TileComputation(plan, workspace, self.run_options)
            computation.compute_tiles(missing_tiles, partial(self._share_records, workspace))

    def load_result(self, workspace: Workspace) -> "MatrixResult | xarray.Dataset | pandas.DataFrame":
        result = self._load_arrays()
        if not self.request.is_labelled:
            return result
        from warpmill.storage.labelled_matrix import create_labelled_matrix

        arrays = result if isinstance(result, tuple) else [result]
        plan = self._plan
        return create_labelled_matrix(plan.reducer.layout, arrays, plan.collections, self._create_attributes(workspace))

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        from warpmill.jobs.accuracy import write_accuracy
        from warpmill.storage.matrix_store import MatrixStore

        attributes = self._create_attributes(workspace)
        staged_path = workspace.create_temporary_path("matrix.zarr")
        links = self._merge_checkpoints(workspace, staged_path, attributes)
        if get_extension(self._output) != STORE_EXTENSION:
            LocalBackend().link_files(staged_path, links)
            with publisher.stage_file("matrix") as path:
                export_matrix(MatrixStore(staged_path), path)
            return JobReport(attributes)
        publisher.publish_store("matrix", staged_path, links)
        if publisher.is_requested("pointer"):
            publisher.write_marker("pointer", f"{workspace.target}\n")
            publisher.write_marker("marker")
        store = MatrixStore(workspace.target)
        summary: dict[str, int | float] = {"pairs": store.value_count} if store.layout == "pairs" else {}
        if self._window_resolver:
            summary |= self._window_resolver.create_summary()
        if publisher.is_requested("accuracy"):
            summary |= write_accuracy(store, publisher)
        return JobReport(attributes, summary)

    def _load_arrays(self) -> MatrixResult:
        """Return the result of a run in memory."""
        return self._computation.load_result()

    def _merge_checkpoints(
        self, workspace: Workspace, path: Path, attributes: Mapping[str, JsonValue]
    ) -> dict[str, str]:
        """Apply `merge_checkpoints` to the plan, with `workspace`, `path` and `attributes`."""
        from warpmill.pairwise.merge import merge_checkpoints

        return merge_checkpoints(self._plan, workspace, path, attributes)

    def _create_attributes(self, workspace: Workspace) -> dict[str, JsonValue]:
        """Return the store attributes, preserving the user attributes of the store at `workspace.target`."""
        from warpmill.storage.matrix_store import read_user_attributes

        metric = self._plan.metric
        origins = {role: dataset.origin for role, dataset in self._datasets.items()}
        attributes = create_provenance(self.request.kind, metric.options, origins, workspace.read_devices())
        attributes |= {
            "measure": metric.measure,
            "higher_is_closer": metric.higher_is_closer,
            "symmetric": self._plan.grid.symmetric,
        }
        user_attributes = read_user_attributes(workspace.target) if workspace.is_persistent else {}
        user_attributes.pop("learned_window", None)
        if self._window_resolver:
            attributes |= self._window_resolver.create_attributes()
        return user_attributes | attributes

    def _apply_window(self, window: str) -> None:
        """Replace the plan by that of the learned `window`."""
        from warpmill.analysis.window_search import replace_metric_options

        metric = replace_metric_options(self._plan.metric, window=window)
        self._plan = create_tile_plan(metric, self._metric_id, self._plan.collections, self.run_options)

    def _get_previous_location(self, workspace: Workspace) -> str:
        """Return the location of the store whose results the run in `workspace` can reuse."""
        return self.request.equal_result or workspace.target

    def _reuse_tile_size(self, workspace: Workspace) -> "MatrixStore | None":
        """Reuse the tile size of any previous run in `workspace`, and return the previous store or None."""
        from warpmill.pairwise.reuse import open_previous_store, reuse_tile_size

        previous_store = None
        if workspace.is_persistent:
            previous_store = open_previous_store(self._get_previous_location(workspace))
        self._plan = reuse_tile_size(self._plan, workspace, previous_store)
        return previous_store

    def _find_missing_tiles(
        self, tiles: list[Tile], workspace: Workspace, previous_store: "MatrixStore | None", *, dry_run: bool
    ) -> list[Tile]:
        from warpmill.pairwise.reuse import find_missing_tiles

        return find_missing_tiles(self._plan, tiles, workspace, previous_store, dry_run=dry_run)

    def _share_records(self, workspace: Workspace) -> Sequence[RecordSource]:
        from warpmill.storage.collection_store import CollectionStore, share_dataset

        return [CollectionStore(share_dataset(dataset, workspace)) for dataset in self._datasets.values()]

    def _estimate_merged_bytes(self) -> int:
        """Return the disk bytes that the merged result requires in addition to the checkpoints."""
        reducer = self._plan.reducer
        result_bytes = reducer.count_result_bytes()
        itemsize = self._plan.metric.dtype.itemsize
        export_bytes = estimate_export_bytes(self._output, result_bytes // itemsize, itemsize)
        return export_bytes + result_bytes if isinstance(reducer, SparseReducer) else export_bytes

    def _check_free_space(self, workspace: Workspace, checkpoint_bytes: int) -> None:
        merged_bytes = self._estimate_merged_bytes()
        if not isinstance(self._plan.reducer, SparseReducer) and not workspace.is_copy_free():
            merged_bytes += self._plan.reducer.count_result_bytes()
        workspace.check_free_space(checkpoint_bytes + merged_bytes, _SPACE_HINT)
