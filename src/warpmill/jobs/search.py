"""Subsequence search. A task is one tile of the recordings for a group of queries, and its result is a checkpoint."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from warpmill.core.arrays import compute_short_digest, expand_counts
from warpmill.core.dataset import Dataset
from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import DISK_BYTES_PER_SECOND, Estimate
from warpmill.core.options import DeviceName
from warpmill.core.recordings import Recordings
from warpmill.core.system import count_available_cores
from warpmill.core.version import __version__
from warpmill.execution.base import WorkerFactory, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions, Shard
from warpmill.execution.progress import format_task_count, show_progress
from warpmill.formats.writers.subsequences import HitTable
from warpmill.jobs.base import PROVENANCE_ATTRIBUTE, Job, JobReport, create_provenance
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.previews import preview_hits
from warpmill.jobs.request import JobRequest
from warpmill.methods.subsequences.base import Hit, SubsequenceSearch
from warpmill.methods.subsequences.factory import create_search, prepare_search
from warpmill.methods.subsequences.options import SearchOptions
from warpmill.methods.subsequences.stream import SampleStream, StreamLayout
from warpmill.storage.chunks import write_chunk
from warpmill.storage.manifest import compute_fingerprint
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_HIT_BYTES = 300  # A row of the table, in memory or in the checkpoints and the output.
_SECONDS_PER_HIT = 1e-3
_MERGE_MEMORY_BYTES = 2e8
_TILE_COPY_COUNT = 4
_SAMPLE_BYTES = 8


class _SearchTask(NamedTuple):
    tile_index: int
    query_range: range
    checkpoint_location: str


class _SearchWorker:
    """A worker that computes tasks of `search` on `device`, with `thread_count` cores."""

    def __init__(self, search: SubsequenceSearch, device: DeviceName, thread_count: int) -> None:
        self._scanner = search.create_scanner(device, thread_count)

    def run_task(self, task: _SearchTask) -> None:
        write_chunk(task.checkpoint_location, self._scanner.scan_tile(task.tile_index, task.query_range))

    def cancel(self) -> None:
        self._scanner.device.cancelled = True


class _RemoteSearch(NamedTuple):
    """A search that another process can recreate. `recordings` is a description for `open_recordings`."""

    queries_location: str
    recordings: Mapping[str, object]
    layout: StreamLayout
    options: SearchOptions
    tile_length: int | None

    def create_worker(self, device: DeviceName, thread_count: int) -> _SearchWorker:
        from warpmill.datasets.recordings import open_recordings
        from warpmill.storage.collection_store import read_collection_store

        queries = read_collection_store(self.queries_location).get_collection("search", "series")
        stream = SampleStream(open_recordings(self.recordings).recordings, self.layout)
        return _SearchWorker(create_search(queries, stream, self.options, self.tile_length), device, thread_count)


class SearchJob(Job[SearchOptions, object]):
    """The subsequence search job. The Python API may pass a `Recordings` object as the value of `recordings`."""

    def __init__(self, request: JobRequest, options: SearchOptions, run_options: RunOptions) -> None:
        from warpmill.datasets.recordings import RecordingSource, open_recordings, wrap_dataset

        super().__init__(request, options, run_options)
        self._queries_dataset = self.load_dataset("queries")
        source = request.inputs["recordings"]
        if isinstance(source.value, Recordings):
            self._source = RecordingSource(source.value, dict)
        elif source.value is not None:
            self._source = wrap_dataset(self.load_dataset("recordings"))
        else:
            self._source = open_recordings(source.describe_dataset())
        self._streamed_path = None if self._source.dataset else source.location
        self._fingerprint = self._streamed_path and compute_fingerprint(self._streamed_path)
        limits = (run_options.core_limit, run_options.compute.workers if run_options.compute.device != "gpu" else None)
        self._thread_count = min(filter(None, (*limits, count_available_cores(quota=False))))
        queries = self._queries_dataset.get_collection("search", "series")
        recordings = self._source.recordings
        self._search = prepare_search(queries, recordings, options, self._thread_count, run_options.tile_size)
        self._job_key = ""

    @cached_property
    def _origins(self) -> dict[str, JsonValue]:
        return {"queries": self._queries_dataset.origin, "recordings": self._source.describe_origin()}

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        search = self._search
        recordings = self._source.recordings
        hit_count = len(search.queries) * min(self.options.hits, search.stream.length)
        input_bytes = search.stream.length * recordings.channel_count * recordings.dtype.itemsize
        return Estimate(
            pair_count=len(search.queries) * len(recordings.ids),
            cell_count=search.count_cells(),
            disk_bytes=search.estimate_checkpoint_bytes() + _HIT_BYTES * hit_count,
            memory_bytes=(input_bytes if self._source.dataset else 0) + _HIT_BYTES * hit_count + _MERGE_MEMORY_BYTES,
            task_memory_bytes=_TILE_COPY_COUNT * _SAMPLE_BYTES * search.tile_length * recordings.channel_count,
            task_count=search.tile_count * len(search.list_query_ranges()),
            serial_seconds=input_bytes / DISK_BYTES_PER_SECOND + _SECONDS_PER_HIT * hit_count,
            estimate_parallel_seconds=search.estimate_seconds,
            note="" if self.options.is_open_ended else "the time assumes typical pruning, which depends on the data",
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        search = self._search
        if workspace.is_persistent:
            key_fields = [__version__, self.request.spec.version, search.tile_length, search.options.model_dump()]
            key_text = json.dumps([key_fields, self._origins], sort_keys=True)
            self._job_key = compute_short_digest(key_text.encode())
        shard = self.run_options.shard or Shard(0, 1)
        task_ranges = [(tile, queries) for tile in range(search.tile_count) for queries in search.list_query_ranges()]
        shard_ranges = {self._get_key(*item): item for item in task_ranges[shard.shard_index :: shard.shard_count]}
        valid_keys = workspace.find_valid_checkpoints(shard_ranges)
        log.info(
            "search: %d query series against %s with %s, in %s",
            len(search.queries),
            format_count(len(self._source.recordings.ids), "recording"),
            format_count(int(self._source.recordings.offsets[-1]), "sample"),
            format_task_count(len(shard_ranges), "task", len(valid_keys)),
        )
        tasks = [
            _SearchTask(*item, workspace.get_checkpoint_location(key))
            for key, item in shard_ranges.items()
            if key not in valid_keys
        ]
        if tasks:
            with self._check_input_is_unchanged(workspace):
                self._run_tasks(tasks, len(tasks) / len(task_ranges), workspace)

    def load_result(self, workspace: Workspace) -> object:
        frame = self._create_table(workspace).create_frame()
        options = self._search.options.model_dump(mode="json")
        frame.attrs[PROVENANCE_ATTRIBUTE] = {"method": "search", "options": options}
        return frame

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        provenance = create_provenance("search", self._search.options, self._origins, workspace.read_devices())
        table = self._create_table(workspace)
        with publisher.stage_file("subsequences") as path:
            table.write_file(path, provenance)
        queries = self._queries_dataset.get_collection("search", "series")
        preview = preview_hits(table, queries, self._source.recordings, znorm=self.options.znorm)
        return JobReport(provenance, {"queries": len(queries), "hit_count": len(table.rank)}, preview)

    def _get_key(self, tile_index: int, query_range: range) -> str:
        return f"{self._job_key}-{tile_index}-{query_range.start}"

    @contextmanager
    def _check_input_is_unchanged(self, workspace: Workspace) -> Iterator[None]:
        """On exit, delete the checkpoints in `workspace` and fail if a streamed file differs from its initial state."""
        try:
            yield
        finally:
            if self._streamed_path and compute_fingerprint(self._streamed_path) != self._fingerprint:
                for key in workspace.list_checkpoints():
                    workspace.delete_checkpoint(key)
                raise WarpmillError(
                    f"{self._streamed_path}: the input was modified during the search; rerun the command"
                )

    def _run_tasks(self, tasks: list[_SearchTask], task_fraction: float, workspace: Workspace) -> None:
        """Compute `tasks`, which are `task_fraction` of the search, into `workspace`."""
        search = self._search
        workload = Workload(
            estimate_seconds=lambda device: task_fraction * search.estimate_seconds(device),
            create_worker=partial(_SearchWorker, search),
            create_remote_factory=partial(self._share_search, workspace) if workspace.is_persistent else None,
            probe_location=workspace.create_temporary_location(),
        )
        with (
            open_executor(workload, self.run_options) as executor,
            show_progress(len(tasks), " tasks", visible=workspace.is_persistent) as add_progress,
        ):
            workspace.record_devices(executor.hardware.device_names)
            for _ in executor.map_tasks(enumerate(tasks)):
                add_progress(1)

    def _share_search(self, workspace: Workspace) -> WorkerFactory[_SearchTask, None]:
        """Return a factory of remote workers, which read the files of streamed recordings, or a copy in `workspace`."""
        from warpmill.storage.collection_store import share_dataset

        search = self._search
        description: Mapping[str, object]
        if self._source.dataset:
            description = {"path": share_dataset(self._source.dataset, workspace)}
        else:
            description = {
                **self.request.inputs["recordings"].options,
                "path": str(Path(str(self._streamed_path)).absolute()),
            }
        queries_location = share_dataset(Dataset(search.queries, self._queries_dataset.origin), workspace)
        tile_length = self.run_options.tile_size
        return _RemoteSearch(
            queries_location, description, search.stream.layout, search.options, tile_length
        ).create_worker

    def _create_table(self, workspace: Workspace) -> HitTable:
        """Select the hits of every query from the checkpoints in `workspace`."""
        search = self._search
        query_hits: list[list[Hit]] = []
        with self._check_input_is_unchanged(workspace):
            for query_range in search.list_query_ranges():
                checkpoints = self._iter_checkpoints(workspace, query_range)
                query_hits += search.select_hits(query_range, checkpoints, self._thread_count)
            hits = [hit for hits in query_hits for hit in hits]
            recording_indices, starts = search.stream.locate_samples(np.array([hit.start for hit in hits], np.int64))
            _, last_indices = search.stream.locate_samples(np.array([hit.end - 1 for hit in hits], np.int64))
        query_indices, ordinals = expand_counts(np.array(list(map(len, query_hits))))
        return HitTable(
            query=[search.queries.ids[index] for index in query_indices],
            recording=[self._source.recordings.ids[index] for index in recording_indices],
            rank=ordinals + 1,
            start=starts,
            end=last_indices + 1,
            distance=search.compute_distances(np.array([hit.cost for hit in hits], search.dtype), query_indices),
        )

    def _iter_checkpoints(self, workspace: Workspace, query_range: range) -> Iterator[bytes]:
        """Yield the checkpoint of each tile for `query_range` from `workspace`."""
        for tile_index in range(self._search.tile_count):
            key = self._get_key(tile_index, query_range)
            content = workspace.read_checkpoint(key)
            if content is None:
                location = workspace.get_checkpoint_location(key)
                raise WarpmillError(
                    f"{location}: this checkpoint is missing or corrupt; rerun the command to compute it"
                )
            yield content
