"""Find given patterns in graphs or sequences. A task is a range of records, and its result is a checkpoint."""

import json
import logging
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from scipy import sparse

from warpmill.core.arrays import compute_content_digest, compute_short_digest
from warpmill.core.errors import WarpmillError, format_count
from warpmill.core.estimates import Estimate
from warpmill.core.graphs import Graphs
from warpmill.core.options import DeviceName
from warpmill.core.version import __version__
from warpmill.execution.base import WorkerFactory, Workload
from warpmill.execution.executors import open_executor
from warpmill.execution.options import RunOptions
from warpmill.execution.progress import format_task_count, show_progress
from warpmill.formats.writers.matches import write_matches
from warpmill.jobs.base import Job, JobReport, PendingResult, create_provenance
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.pattern_inputs import MEMORY_PER_INPUT_BYTE, LabelNames, create_tuning, read_label_names
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.methods.patterns.factory import create_matcher, rename_labels
from warpmill.methods.patterns.matcher import MatchWorker
from warpmill.methods.patterns.options import REVERSE_COMPLEMENT_COLUMN, MatchOptions
from warpmill.report.tables import iter_rows
from warpmill.storage.chunks import read_valid_chunk, write_chunk
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_BITS_PER_BYTE = 8
_PATTERN_COLUMN = "pattern"


class MatchJob(Job[MatchOptions, sparse.csr_array]):
    """The matching job. The Python API may pass a list of strings as the value of `patterns`."""

    def __init__(self, request: JobRequest, options: MatchOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        source = request.inputs["patterns"]
        self._is_pending = isinstance(source.value, PendingResult)
        if self._is_pending:
            return
        self._patterns, column_names = _load_patterns(source)
        if options.both_strands is None:
            self.options = options.model_copy(update={"both_strands": REVERSE_COMPLEMENT_COLUMN in column_names})
        self._pattern_source = source.location or "patterns"
        self._dataset = self.load_dataset("graphs", expect_graphs=True)
        self._label_names = read_label_names(options.label_names)
        self._records = rename_labels(self._dataset.records, self._label_names)
        tuning = create_tuning(run_options)
        self._matcher = create_matcher(self._patterns, self._pattern_source, self._records, self.options, tuning)
        pattern_origin = {"path": self._pattern_source, "sha256": compute_content_digest(self._patterns)}
        self._origins = {"patterns": pattern_origin, "graphs": self._dataset.origin}
        key_fields = [__version__, request.spec.version, self._matcher.options.model_dump(), self._label_names]
        job_key = compute_short_digest(json.dumps([key_fields, self._origins], sort_keys=True).encode())
        self._tasks = {f"{job_key}-{task.start}-{task.stop}": task for task in self._matcher.list_tasks()}
        self._match_count = 0

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        if self._is_pending:
            return Estimate(note="the patterns are a pending analysis, so their count is unknown", is_lower_bound=True)
        records = self._records
        input_bytes = records.edges.nbytes if isinstance(records, Graphs) else records.values.nbytes
        checkpoint_bytes = len(records) * len(self._patterns) / _BITS_PER_BYTE
        return Estimate(
            disk_bytes=checkpoint_bytes,
            memory_bytes=MEMORY_PER_INPUT_BYTE * input_bytes + checkpoint_bytes,
            task_count=len(self._tasks),
            estimate_parallel_seconds=self._matcher.estimate_seconds,
            note="these are lower bounds, since the cost depends on the match count",
            is_lower_bound=True,
        )

    def compute_checkpoints(self, workspace: Workspace) -> None:
        valid_keys = workspace.find_valid_checkpoints(self._tasks)
        log.info(
            "match: %s in %s, %s",
            format_count(len(self._patterns), "pattern"),
            format_count(len(self._records), "record"),
            format_task_count(len(self._tasks), "task", len(valid_keys)),
        )
        tasks = [(key, task) for key, task in self._tasks.items() if key not in valid_keys]
        if not tasks:
            return
        workload = Workload(
            estimate_seconds=lambda device: self._matcher.estimate_seconds(device) * len(tasks) / len(self._tasks),
            create_worker=self._matcher.create_worker,
            create_remote_factory=partial(self._share_inputs, workspace) if workspace.is_persistent else None,
            probe_location=workspace.create_temporary_location(),
        )
        with (
            open_executor(workload, self.run_options) as executor,
            show_progress(len(tasks), " tasks", visible=workspace.is_persistent) as add_progress,
        ):
            workspace.record_devices(executor.hardware.device_names)
            for key, packed_matches in executor.map_tasks(tasks):
                workspace.write_checkpoint(key, [packed_matches])
                add_progress(1)

    def load_result(self, workspace: Workspace) -> sparse.csr_array:
        return sparse.vstack(list(self._iter_blocks(workspace)), format="csr")

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        provenance = create_provenance("match", self._matcher.options, self._origins, workspace.read_devices())
        with publisher.stage_file("matches") as path:
            write_matches(self._iter_blocks(workspace), self._records.ids, self._records.labels, self._patterns, path)
        summary = {"records": len(self._records), "patterns": len(self._patterns), "matches": self._match_count}
        return JobReport(provenance, summary)

    def _iter_blocks(self, workspace: Workspace) -> Iterator[sparse.csr_array]:
        """Yield the rows of each task from its checkpoint in `workspace`, and add their entries to the match count."""
        for key, records in self._tasks.items():
            content = workspace.read_checkpoint(key)
            if content is None:
                location = workspace.get_checkpoint_location(key)
                raise WarpmillError(f"{location}: this checkpoint is missing or corrupt; rerun the command")
            block = _unpack_matches(np.frombuffer(content, np.uint8), len(records), len(self._patterns))
            self._match_count += block.nnz
            yield block
        if self._patterns and not self._match_count:
            log.warning("%s: no record contains a pattern of %s", self._records.source, self._pattern_source)

    def _share_inputs(self, workspace: Workspace) -> WorkerFactory[range, np.ndarray]:
        """Copy the inputs to `workspace`, and return a factory of remote workers that read them."""
        from warpmill.storage.collection_store import share_dataset

        pattern_location = workspace.create_temporary_location()
        write_chunk(pattern_location, [np.frombuffer(json.dumps(self._patterns).encode(), np.uint8)])
        dataset_location = share_dataset(self._dataset, workspace)
        return partial(_create_remote_worker, pattern_location, dataset_location, self.options, self._label_names)


def _load_patterns(source: InputSource) -> tuple[list[str], list[str]]:
    """Return the patterns of `source`, which are its value or a column of its table, and any column names."""
    if isinstance(source.value, list):
        return source.value, []
    patterns = []
    row = {}
    for row in iter_rows(Path(str(source.location))):
        if _PATTERN_COLUMN not in row:
            raise WarpmillError(f"{source.location}: expected a table with the column pattern (got {list(row)[:5]})")
        patterns.append(row[_PATTERN_COLUMN])
    return patterns, list(row)


def _unpack_matches(packed_matches: np.ndarray, record_count: int, pattern_count: int) -> sparse.csr_array:
    """Return the matrix of shape (`record_count`, `pattern_count`) of the flattened task result `packed_matches`."""
    byte_indices = np.flatnonzero(packed_matches)
    bit_indices = np.flatnonzero(np.unpackbits(packed_matches[byte_indices], bitorder="little").view(bool))
    pattern_indices, record_bytes = np.divmod(byte_indices.astype(np.int32), -(-record_count // _BITS_PER_BYTE))
    entry_bytes = bit_indices // _BITS_PER_BYTE
    rows = record_bytes[entry_bytes] * _BITS_PER_BYTE + bit_indices.astype(np.uint8) % _BITS_PER_BYTE
    values = np.ones(len(rows), np.int32)
    return sparse.csr_array((values, (rows, pattern_indices[entry_bytes])), (record_count, pattern_count))


def _create_remote_worker(
    pattern_location: str,
    dataset_location: str,
    options: MatchOptions,
    label_names: LabelNames,
    device: DeviceName,
    thread_count: int,
) -> MatchWorker:
    """Return a worker for `device` and `thread_count`, with the inputs at the two locations."""
    from warpmill.storage.collection_store import read_collection_store

    patterns = json.loads(read_valid_chunk(pattern_location) or b"")
    records = rename_labels(read_collection_store(dataset_location).records, label_names)
    return create_matcher(patterns, pattern_location, records, options).create_worker(device, thread_count)
