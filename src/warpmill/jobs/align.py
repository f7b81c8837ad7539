"""Read alignment. Each chunk of reads is a task, and its formatted alignments are a checkpoint."""

import json
import logging
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from pydantic import JsonValue

from warpmill.core.arrays import compute_short_digest
from warpmill.core.collection import Collection, concatenate_collections
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.core.options import DeviceName
from warpmill.core.version import __version__
from warpmill.execution.base import WorkerFactory, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import PruningMode, RunOptions, Shard
from warpmill.execution.progress import format_task_count, show_progress
from warpmill.formats.readers.candidates import CandidateReader, enumerate_candidate_rows, read_candidate_rows
from warpmill.formats.writers.alignments import (
    AlignmentFormatter,
    ArrowFormatter,
    SamFormatter,
    TsvFormatter,
    read_alignment_frame,
)
from warpmill.formats.writers.sam_conversion import SORT_MEMORY_BYTES
from warpmill.jobs.bam_export import list_index_locations, publish_sam
from warpmill.jobs.base import PROVENANCE_ATTRIBUTE, Job, JobReport, create_provenance
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.read_sources import (
    PairedReads,
    ReadsInMemory,
    ReadSource,
    check_input_files,
    check_regions_are_not_mates,
)
from warpmill.jobs.request import JobRequest
from warpmill.jobs.safety import check_inputs_are_preserved
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.checks import check_min_seed_length, check_regions
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.sampling import ReadSample
from warpmill.methods.align.seed_finder import SeedFinder
from warpmill.methods.align.seed_index import estimate_index_bytes
from warpmill.methods.align.workload import AlignmentWorkload
from warpmill.storage.chunks import read_valid_chunk, write_chunk
from warpmill.storage.locations import get_extension
from warpmill.storage.sources import compute_source_digest, read_store_type
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_FORMATTERS: dict[str, type[AlignmentFormatter]] = {
    ".sam": SamFormatter,
    ".bam": SamFormatter,
    ".tsv": TsvFormatter,
    "": ArrowFormatter,
}
_CANDIDATE_COLUMN_COUNT = 5
_HEADER_BYTES = 16  # A checkpoint starts with its counts of mapped and of properly paired reads, as int64.
_MIN_PROPER_FRACTION = 0.5  # A warning is logged if fewer of the mapped reads are properly paired.
_LINE_OVERHEAD_BYTES = 40
_DISK_COPY_COUNT = 2.5  # The stored reads, the checkpoints and the output.
_TASK_MEMORY_BYTES = 1e8
_MEMORY_PER_REGION_BASE = 8
_SEED_BUFFER_BYTES_PER_BASE = 10  # The hit counts and bitmaps of the four cores that share a task.
_MIN_TASKS_PER_PROCESS = 4  # Each process of a cluster has its own index, and at least this many tasks.
_SAMPLE_BLOCK_COUNT = 8
_SEED_USE_BY_PRUNING_MODE: dict[PruningMode, bool | None] = {"auto": None, "always": True, "never": False}
_FORMATTED_BYTES_PER_SECOND = 5e7


class _AlignmentTask(NamedTuple):
    start: int
    stop: int
    candidates_location: str | None
    checkpoint_location: str


class _AlignmentWorker:
    """A worker that aligns chunks of `reads`.

    `regions` is a collection, or the location of its store. `finder`, if not None, is this process's index of them.
    """

    def __init__(
        self,
        reads: ReadSource,
        regions: Collection | str,
        finder: SeedFinder | None,
        options: AlignOptions,
        pruning: PruningMode,
        formatter_class: type[AlignmentFormatter],
        device: DeviceName,
        thread_count: int,
    ) -> None:
        if isinstance(regions, str):
            from warpmill.storage.collection_store import read_collection_store

            regions = read_collection_store(regions).get_collection("align", "sequences")
        self._reads = reads
        self._is_paired = isinstance(reads, PairedReads)
        self._formatter = formatter_class(regions, self._is_paired, options.read_group)
        self._aligner = ReadAligner(
            finder or regions,
            options,
            device,
            thread_count,
            uses_seeds=_SEED_USE_BY_PRUNING_MODE[pruning],
            scores_unmapped_reads=_reports_unmapped_scores(formatter_class),
        )

    def run_task(self, task: _AlignmentTask) -> None:
        reads, qualities = self._reads.read_block(task.start, task.stop)
        candidates = None
        if task.candidates_location:
            content = _read_required_chunk(task.candidates_location)
            candidates = np.frombuffer(content, np.int64).reshape(-1, _CANDIDATE_COLUMN_COUNT)
        alignments = self._aligner(reads, candidates, is_paired=self._is_paired)
        text = self._formatter.format_alignments(alignments, reads, qualities)
        read_counts = np.array([(alignments.region >= 0).sum(), alignments.proper_pair.sum()], np.int64)
        write_chunk(task.checkpoint_location, [read_counts, np.frombuffer(text, np.uint8)])

    def cancel(self) -> None:
        self._aligner.cancel()


class AlignJob(Job[AlignOptions, object]):
    """The read alignment job. The Python API may pass candidates as the input `candidates` instead of the option."""

    def __init__(self, request: JobRequest, options: AlignOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        self._extension = get_extension(request.main_output or "")
        self._formatter_class = _FORMATTERS[self._extension]
        self._is_paired = options.interleaved or "mates" in request.inputs
        self._check_request()
        self._regions_dataset = self.load_dataset("regions")
        self._regions = self._regions_dataset.get_collection("align", "sequences")
        check_regions(self._regions)
        check_min_seed_length(options, self._regions, bool(options.candidates) or "candidates" in request.inputs)

    def _check_request(self) -> None:
        """Reject conflicting options, and mates in place of the regions, before any input is loaded."""
        inputs = self.request.inputs
        if self.options.interleaved and "mates" in inputs:
            raise WarpmillError("specify mates or interleaved, not both")
        for name in ("read_group", "sort"):
            if getattr(self.options, name) and self._formatter_class is not SamFormatter:
                raise WarpmillError(f"{name} requires a .sam or .bam output (got {self.request.main_output})")
        if index_locations := list_index_locations(self.request.main_output or ""):
            check_inputs_are_preserved(index_locations, self.request.list_input_locations().values())
        check_input_files(inputs["reads"].location or "", inputs["regions"].location or "")

    @cached_property
    def _finder(self) -> SeedFinder:
        return SeedFinder(self._regions)

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        with Workspace().acquire_lock() as scratch_workspace:
            reads = self._open_reads(scratch_workspace)
            workload, window_counts = self._plan_chunks(reads, len)
            disk_bytes = _DISK_COPY_COUNT * _estimate_text_bytes(reads)
            self._sample_reads(reads, workload, "cpu")
        base_count = len(self._regions.values)
        index_bytes = estimate_index_bytes(base_count) if workload.uses_seeds("cpu") else 0
        buffer_bytes = _SEED_BUFFER_BYTES_PER_BASE * base_count if index_bytes else 0
        return Estimate(
            pair_count=sum(window_counts) if window_counts else workload.read_count * len(self._regions),
            cell_count=workload.cell_count,
            disk_bytes=disk_bytes,
            memory_bytes=_MEMORY_PER_REGION_BASE * base_count
            + index_bytes
            + self.options.sort * min(disk_bytes, SORT_MEMORY_BYTES),
            task_memory_bytes=_TASK_MEMORY_BYTES + buffer_bytes + index_bytes / _MIN_TASKS_PER_PROCESS,
            task_count=-(-workload.read_count // workload.chunk_size),
            serial_seconds=disk_bytes / _FORMATTED_BYTES_PER_SECOND,
            estimate_parallel_seconds=workload.estimate_seconds,
            note=workload.describe_sample(),
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        def store_candidates(candidates: np.ndarray) -> str:
            location = workspace.create_temporary_location()
            write_chunk(location, [candidates])
            return location

        reads = self._open_reads(workspace)
        workload, candidate_locations = self._plan_chunks(reads, store_candidates)
        chunk_size = workload.chunk_size
        self._read_count = workload.read_count
        self._origins = self._describe_inputs(reads)
        job_key = self._compute_job_key(chunk_size)
        shard = self.run_options.shard or Shard(0, 1)
        starts = range(0, workload.read_count, chunk_size)[shard.shard_index :: shard.shard_count]
        self._checkpoint_keys = [f"{job_key}-{start}" for start in starts]
        valid_keys = workspace.find_valid_checkpoints(self._checkpoint_keys)
        log.info("align: %d reads in %s", self._read_count, format_task_count(len(starts), "chunk", len(valid_keys)))
        tasks = [
            _AlignmentTask(
                start=start,
                stop=min(start + chunk_size, workload.read_count),
                candidates_location=candidate_locations[start // chunk_size] if candidate_locations else None,
                checkpoint_location=workspace.get_checkpoint_location(key),
            )
            for start, key in zip(starts, self._checkpoint_keys, strict=True)
            if key not in valid_keys
        ]
        if workspace.is_persistent:
            missing_fraction = min(len(tasks) * chunk_size / workload.read_count, 1)
            workspace.check_free_space(_estimate_text_bytes(reads) * (1 + missing_fraction))
        if tasks:
            self._run_tasks(tasks, reads, workload, workspace)

    def load_result(self, workspace: Workspace) -> object:
        table = read_alignment_frame(text for _, text in self._iter_checkpoints(workspace))
        table.attrs[PROVENANCE_ATTRIBUTE] = {"method": "align", "options": self.options.model_dump(mode="json")}
        return table

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        provenance = create_provenance("align", self.options, self._origins, workspace.read_devices())
        if self._extension == ".tsv":
            with publisher.stage_file("alignments") as path:
                read_counts = self._write_text(path, provenance, workspace)
        else:
            path = workspace.create_temporary_path("alignments.txt")
            read_counts = self._write_text(path, provenance, workspace)
            publish_sam(path, publisher, "alignments", str(self.request.main_output), sort=self.options.sort)
        return JobReport(provenance, self._summarize_counts(*read_counts))

    def _write_text(self, path: Path, provenance: Mapping[str, JsonValue], workspace: Workspace) -> list[int]:
        """Write a header with `provenance` and the checkpoints in `workspace` to `path`, and return their counts."""
        formatter = self._formatter_class(self._regions, self._is_paired, self.options.read_group)
        chunk_counts = []
        with path.open("wb") as file:
            file.write(formatter.format_header(provenance).encode())
            for read_counts, text in self._iter_checkpoints(workspace):
                chunk_counts.append(read_counts)
                file.write(text)
        return np.sum(chunk_counts, axis=0).tolist()

    def _summarize_counts(self, mapped_count: int, proper_count: int) -> dict[str, int]:
        """Log `mapped_count` and `proper_count`, the number of properly paired reads, and return them as a summary."""
        log.info("%d of %d reads are mapped", mapped_count, self._read_count)
        summary = {"reads": self._read_count, "mapped": mapped_count}
        if not self._is_paired:
            return summary
        log.log(
            logging.WARNING if proper_count < _MIN_PROPER_FRACTION * mapped_count else logging.INFO,
            "%d of %d mapped reads are properly paired, facing their mate within max_insert_size=%d",
            proper_count,
            mapped_count,
            self.options.max_insert_size,
        )
        return summary | {"properly_paired": proper_count}

    def _open_reads(self, workspace: Workspace) -> ReadSource:
        """Return the reads, and their mates if they are paired. Files are stored in `workspace`."""
        reads = self._open_input("reads", workspace)
        regions_path = self._regions_dataset.origin.get("path", self._regions.source)
        check_regions_are_not_mates(reads.read_ids(0, 1)[0], reads.origin["path"], self._regions.ids[0], regions_path)
        if not self._is_paired:
            return reads
        paired_reads = PairedReads(reads, None if self.options.interleaved else self._open_input("mates", workspace))
        paired_reads.check_pairs()
        return paired_reads

    def _open_input(self, role: str, workspace: Workspace) -> ReadSource:
        """Return the reads of the input `role`. A file is stored in `workspace`."""
        source = self.request.inputs[role]
        if source.value is not None:
            return ReadsInMemory(self.load_dataset(role).get_collection("align", "sequences"))
        from warpmill.datasets.loading import store_reads
        from warpmill.storage.collection_store import snapshot_store
        from warpmill.storage.read_store import ReadStore

        if source.location and read_store_type(source.location) == "reads":
            requires_snapshot = workspace.is_persistent
            return ReadStore(str(snapshot_store(source.location, workspace)) if requires_snapshot else source.location)
        path = workspace.create_temporary_path("reads.zarr")
        store_reads(source.describe_dataset(), path)
        return ReadStore(str(path))

    def _open_candidates(self) -> CandidateReader | None:
        if path := self.options.candidates:
            return CandidateReader(read_candidate_rows(Path(path)), self._regions, f"{path}: line")
        if source := self.request.inputs.get("candidates"):
            return CandidateReader(enumerate_candidate_rows(source.value), self._regions, "candidates: row")
        return None

    def _plan_chunks[T](
        self, reads: ReadSource, process_candidates: Callable[[np.ndarray], T]
    ) -> tuple[AlignmentWorkload, list[T]]:
        """Return the workload of `reads`, and the result of `process_candidates` for each chunk's candidates."""
        candidate_reader = self._open_candidates()
        region_length = 0 if candidate_reader else len(self._regions.values)
        lengths, read_counts = reads.count_lengths()
        max_chunk_reads = self.run_options.max_chunk_reads
        workload = AlignmentWorkload(lengths, read_counts, region_length, self.options, max_chunk_reads)
        if self._is_paired:
            workload.chunk_size += workload.chunk_size % 2
        results = []
        if candidate_reader:
            for start in range(0, workload.read_count, workload.chunk_size):
                candidates = candidate_reader.read_windows(reads.read_ids(start, start + workload.chunk_size))
                workload.add_candidates(candidates)
                results.append(process_candidates(candidates))
            candidate_reader.check_exhausted()
        return workload, results

    def _sample_reads(self, reads: ReadSource, workload: AlignmentWorkload, device: DeviceName) -> None:
        """Probe evenly spaced blocks of `reads` for the estimates of `workload`, if seeds are used on `device`."""
        if self.run_options.pruning == "never" or not workload.uses_seeds(device):
            return
        block_count = min(_SAMPLE_BLOCK_COUNT, workload.sample_size)
        block_size = workload.sample_size // block_count
        starts = (block_index * workload.read_count // block_count for block_index in range(block_count))
        sample = concatenate_collections([reads.read_block(start, start + block_size).reads for start in starts])
        workload.set_sample(
            ReadSample(sample, self._finder, self.options, _reports_unmapped_scores(self._formatter_class))
        )

    def _describe_inputs(self, reads: ReadSource) -> dict[str, JsonValue]:
        origins: dict[str, JsonValue] = {"reads": reads.origin, "regions": self._regions_dataset.origin}
        if isinstance(reads, PairedReads) and reads.mates:
            origins["mates"] = reads.mates.origin
        if path := self.options.candidates:
            origins["candidates"] = {"path": path, "sha256": compute_source_digest(path)}
        return origins

    def _compute_job_key(self, chunk_size: int) -> str:
        versions = [__version__, self.request.spec.version]
        options = self.options.model_dump(exclude={"max_hours", "sort"})
        key_fields = [versions, self._formatter_class.__name__, chunk_size, options, self._origins]
        return compute_short_digest(json.dumps(key_fields, sort_keys=True).encode())

    def _run_tasks(
        self, tasks: list[_AlignmentTask], reads: ReadSource, workload: AlignmentWorkload, workspace: Workspace
    ) -> None:
        def create_factory(regions: Collection | str, finder: SeedFinder | None) -> WorkerFactory[_AlignmentTask, None]:
            pruning = self.run_options.pruning
            return partial(_AlignmentWorker, reads, regions, finder, self.options, pruning, self._formatter_class)

        def create_remote_factory() -> WorkerFactory[_AlignmentTask, None]:
            from warpmill.storage.collection_store import share_dataset

            return create_factory(share_dataset(self._regions_dataset, workspace), None)

        self._sample_reads(reads, workload, "gpu" if self.run_options.compute.device == "gpu" else "cpu")
        task_read_count = sum(task.stop - task.start for task in tasks)
        task_fraction = task_read_count / workload.read_count
        executor_workload = Workload(
            estimate_seconds=lambda device: task_fraction * workload.estimate_seconds(device),
            create_worker=create_factory(self._regions, self._finder),
            create_remote_factory=create_remote_factory if workspace.is_persistent else None,
            probe_location=workspace.create_temporary_location(),
        )
        with (
            open_executor(executor_workload, self.run_options) as executor,
            show_progress(task_read_count, " reads", visible=workspace.is_persistent) as add_progress,
        ):
            workload.check_time_limit(executor.hardware.seconds)
            workspace.record_devices(executor.hardware.device_names)
            for task_index, _ in executor.map_tasks(enumerate(tasks)):
                add_progress(tasks[task_index].stop - tasks[task_index].start)

    def _iter_checkpoints(self, workspace: Workspace) -> Iterator[tuple[np.ndarray, memoryview]]:
        """Yield the read counts and the formatted alignments of each checkpoint in `workspace`."""
        for key in self._checkpoint_keys:
            content = _read_required_chunk(workspace.get_checkpoint_location(key))
            yield np.frombuffer(content[:_HEADER_BYTES], np.int64), memoryview(content)[_HEADER_BYTES:]


def _reports_unmapped_scores(formatter_class: type[AlignmentFormatter]) -> bool:
    """Return whether the output of `formatter_class` contains the score of an unmapped read."""
    return formatter_class is not SamFormatter


def _estimate_text_bytes(reads: ReadSource) -> int:
    """Return the approximate byte count of the SAM lines of `reads`, including bases and qualities."""
    lengths, read_counts = reads.count_lengths()
    return int((2 * lengths + _LINE_OVERHEAD_BYTES) @ read_counts) + reads.count_id_bytes()


def _read_required_chunk(location: str) -> bytes:
    content = read_valid_chunk(location)
    if content is None:
        raise WarpmillError(f"{location}: this checkpoint is missing or corrupt; rerun the command to compute it")
    return content
