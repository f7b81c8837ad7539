"""The search for close pairs of sequences, for the jobs that do not store a matrix."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from pydantic import JsonValue

from warpmill.core.alphabets import count_ungapped_symbols, remove_gap_symbols, translate_bytes
from warpmill.core.collection import Collection
from warpmill.core.dataset import Dataset
from warpmill.core.errors import format_count
from warpmill.core.estimates import Estimate
from warpmill.core.options import Options
from warpmill.execution.options import RunOptions
from warpmill.jobs.base import create_provenance
from warpmill.jobs.registry import JobSpec
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.registry import METRIC_SPECS
from warpmill.pairwise.close_pairs import ComputedPairFinder, PairReducer, convert_to_limit, open_pair_finder
from warpmill.pairwise.duplicates import RecordGroups, merge_equal_sequences
from warpmill.pairwise.plan import create_tile_plan
from warpmill.storage.workspace import Workspace

log = logging.getLogger(__name__)

_METRIC_SPEC = METRIC_SPECS["nw"]
_UPPERCASE_TABLE = bytes(range(256)).upper()
_RECORD_COPY_COUNT = 4  # The peak while the records are read, and while equal ones are detected.
_MEMORY_BYTES_PER_RECORD = 400
_DISK_BYTES_PER_RECORD = 80  # A row of the table, and about two pairs in the checkpoints.
_TASK_BYTES = 2e8
_MAX_SAMPLE_SIZE = 8192  # The records on which the effect of pruning is estimated.
_SYMBOLS_PER_SECOND = 5e7  # The rate of reading, grouping and writing.
_MIN_SPECIFIC_LENGTH = 32  # A shorter sequence, such as a primer, can occur in unrelated ones.


def group_equal_sequences(sequences: Collection, alphabet: str) -> RecordGroups:
    """Group the `sequences` that differ only in case, in gap symbols and, if `alphabet` is dna, in U for T."""
    sequences = remove_gap_symbols(sequences)
    table = _UPPERCASE_TABLE.replace(b"U", b"T") if alphabet == "dna" else _UPPERCASE_TABLE
    return merge_equal_sequences(replace(sequences, values=translate_bytes(sequences.values, table)), np)[1]


def _warn_about_short_sequences(sequences: Collection) -> None:
    """Warn about the `sequences` that are short enough to be contained in many of the others."""
    lengths = count_ungapped_symbols(sequences)
    short_indices = np.flatnonzero((lengths > 0) & (lengths < min(_MIN_SPECIFIC_LENGTH, lengths.max() / 2)))
    if len(short_indices):
        log.warning(
            "%s: %s of under %d letters, such as %r, can join unrelated sequences, because a sequence has identity 1 "
            "with each one that contains it; remove short sequences, or set mode to global",
            sequences.source,
            format_count(len(short_indices), "sequence"),
            _MIN_SPECIFIC_LENGTH,
            sequences.ids[short_indices[0]],
        )


class SequenceSearch:
    """The pairs of `dataset` within the threshold of `options`, which has fields of `NwOptions`, for the job `spec`."""

    def __init__(self, spec: JobSpec, dataset: Dataset, options: Options, run_options: RunOptions) -> None:
        self._spec = spec
        self._origin = dataset.origin
        self._run_options = run_options
        consumer = "cluster without a matrix store" if spec.name == "cluster" else spec.name
        self.records = dataset.get_collection(consumer, "sequences")
        self._metric = _METRIC_SPEC.create_metric(NwOptions.parse_known_options(dict(options)), [self.records])
        self._resolved_options = options.model_copy(
            update=self._metric.options.model_dump(include=set(type(options).model_fields) - {"threshold"})
        )
        threshold = self._metric.options.threshold
        assert threshold is not None
        self.limit = convert_to_limit(threshold, self._metric.dtype, self._metric.higher_is_closer)
        self.groups = group_equal_sequences(self.records, self._resolved_options.model_dump()["alphabet"])
        if self._resolved_options.model_dump()["mode"] != "global":
            _warn_about_short_sequences(self.records)

    def estimate_cost(self) -> Estimate:
        """Estimate the cost of searching all pairs of distinct records."""
        from warpmill.pairwise.pruning.estimates import estimate_work_fraction

        group_count = self.groups.group_count
        sample_step = -(-group_count // _MAX_SAMPLE_SIZE)
        sample = self.records.take_records(self.groups.first_members[::sample_step])
        work_fraction = estimate_work_fraction(create_tile_plan(self._metric, None, [sample], self._run_options))
        lengths = self.records.lengths[self.groups.first_members]
        symbol_count = len(self.records.values)
        return Estimate(
            pair_count=group_count * (group_count - 1) // 2,
            cell_count=self._metric.count_cells(lengths),
            disk_bytes=symbol_count + _DISK_BYTES_PER_RECORD * len(self.records),
            memory_bytes=_RECORD_COPY_COUNT * symbol_count + _MEMORY_BYTES_PER_RECORD * len(self.records),
            task_memory_bytes=min(_TASK_BYTES, _MEMORY_BYTES_PER_RECORD * group_count**2),
            serial_seconds=symbol_count / _SYMBOLS_PER_SECOND,
            estimate_parallel_seconds=self._metric.create_time_estimator(
                self._metric.estimate_work(lengths) * work_fraction
            ),
        )

    @contextmanager
    def open_finder(self, workspace: Workspace, reduce_pairs: PairReducer = np.asarray) -> Iterator[ComputedPairFinder]:
        """Yield a finder whose checkpoints are in `workspace`. See `open_pair_finder` for `reduce_pairs`."""
        message = (
            f"{self._spec.name}: {len(self.records):,} sequences, of which {self.groups.group_count:,} are distinct"
        )
        if checkpoint_count := len(workspace.list_checkpoints()):
            message += f"; resuming from {format_count(checkpoint_count, 'checkpoint')}"
        log.info("%s", message)
        versions: list[str | int] = [self._spec.name, self._spec.version, _METRIC_SPEC.version]
        with open_pair_finder(
            self._metric, self.records, workspace, self._run_options, versions, reduce_pairs
        ) as finder:
            yield finder

    def describe_matrix(self) -> JsonValue:
        """Return the method, options and inputs of the store that would have the same pairs."""
        options = self._metric.options.model_dump(mode="json")
        return {"method": _METRIC_SPEC.name, "options": options, "inputs": {"query": self._origin}}

    def create_provenance(self, workspace: Workspace) -> dict[str, JsonValue]:
        """Return the provenance of the job's result, with the devices that `workspace` records."""
        origins = {"records": self._origin}
        return create_provenance(self._spec.name, self._resolved_options, origins, workspace.read_devices())
