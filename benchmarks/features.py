"""Time each feature case through the Python API, the command line and the workflow.

The environment variable CASES selects the cases whose names contain its value.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, cast
from unittest.mock import patch

import warpmill
from benchmarks.commands import write_config
from benchmarks.feature_cases import CASES, Case
from benchmarks.inputs import SCALE_FACTORS, create_temporary_directory
from benchmarks.options import format_flags
from benchmarks.reporting import Row, format_measurements
from benchmarks.timing import CommandUsage, measure_command, measure_seconds
from warpmill.core.collection import Collection
from warpmill.core.graphs import Graphs, Records
from warpmill.core.options import DeviceName
from warpmill.formats.writers.records import write_records

COLUMNS = ("peer", "Python", "large", "command, cold", "warm", "large", "GB", "workflow", "large")


class _JobKind(NamedTuple):
    function: Callable[..., object]
    output_filename: str
    input_roles: tuple[str, ...]


class _CaseTimings(NamedTuple):
    """`cold_command_seconds` includes compiling the kernels, and is measured only for the small input."""

    python_seconds: float
    cold_command_seconds: float | None
    warm_command: CommandUsage
    workflow_seconds: float


_JOB_KINDS = {
    "dtw": _JobKind(warpmill.dtw_matrix, "matrix.zarr", ("query", "reference")),
    "nw": _JobKind(warpmill.nw_matrix, "matrix.zarr", ("query", "reference")),
    "elastic": _JobKind(warpmill.pairwise_distances, "matrix.zarr", ("query", "reference")),
    "search": _JobKind(warpmill.search_subsequences, "hits.tsv", ("queries", "recordings")),
    "cluster": _JobKind(warpmill.cluster, "clusters.tsv", ("records",)),
    "split": _JobKind(warpmill.split, "split.tsv", ("records",)),
    "align": _JobKind(warpmill.align_reads, "alignments.sam", ("reads", "regions")),
    "patterns": _JobKind(warpmill.mine_patterns, "patterns.tsv", ("graph",)),
}
_EXTENSION_BY_RECORD_KIND = {"series": ".npy", "sequences": ".fa", "graphs": ".lg"}


def measure_features(device: DeviceName, data_directory: Path | None) -> Iterator[Row]:
    """Time each case of `CASES` on `device`, and yield the rows of the `cpu-features` or `gpu-features` group."""
    name_pattern = os.environ.get("CASES", "")
    for case in CASES:
        if not re.search(name_pattern, case.name):
            continue
        peer_seconds = _measure_peer_seconds(case) if device == "cpu" else None
        small_timings, large_timings = (_measure_interfaces(case, device, scale) for scale in SCALE_FACTORS)
        cells = format_measurements(
            peer_seconds,
            small_timings.python_seconds,
            large_timings.python_seconds,
            small_timings.cold_command_seconds,
            small_timings.warm_command.seconds,
            large_timings.warm_command.seconds,
            large_timings.warm_command.peak_gigabytes,
            small_timings.workflow_seconds,
            large_timings.workflow_seconds,
        )
        yield case.name, *cells


def _measure_peer_seconds(case: Case) -> float | None:
    if case.peer is None:
        return None
    record_lists = [list(cast(Collection, records)) for records in case.create_inputs(1)]
    return measure_seconds(partial(case.peer, *record_lists), 1)


def _measure_interfaces(case: Case, device: DeviceName, scale: int) -> _CaseTimings:
    job_kind = _JOB_KINDS[case.kind]
    inputs = case.create_inputs(scale)
    options = {**case.options, "device": device}
    is_base_scale = scale == 1
    with create_temporary_directory() as directory:
        input_paths = _write_inputs(inputs, job_kind.input_roles, directory)
        config_path = write_config(directory, case.kind, input_paths, case.options, device)
        run_warpmill = partial(measure_command, "warpmill", working_directory=directory)
        arguments = (case.kind, *input_paths.values(), *format_flags(options))

        python_seconds = measure_seconds(partial(job_kind.function, *inputs, **options), 3 if is_base_scale else 1)
        cold_seconds = None
        if is_base_scale:
            with patch.dict(os.environ, NUMBA_CACHE_DIR=str(directory), CUPY_CACHE_DIR=str(directory)):
                cold_seconds = run_warpmill(*arguments, "-o", f"cold-{job_kind.output_filename}").seconds
        workflow_seconds = run_warpmill("run", config_path).seconds
        warm_usage = run_warpmill(*arguments, "-o", job_kind.output_filename)
    return _CaseTimings(python_seconds, cold_seconds, warm_usage, workflow_seconds)


def _write_inputs(inputs: Sequence[Records], roles: Sequence[str], directory: Path) -> dict[str, Path]:
    """Write `inputs` to `directory`, and return their paths by role. `inputs` can omit the last of `roles`."""
    paths = {}
    for role, records in zip(roles, inputs, strict=False):
        paths[role] = directory / f"{role}{_EXTENSION_BY_RECORD_KIND[records.kind]}"
        write_records(records if isinstance(records, Graphs) else [records], paths[role])
    return paths
