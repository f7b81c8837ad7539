"""Run the matrix job of a public function, and return its arrays, a labelled dataset or a store."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from warpmill.api.arguments import PathLike, parse_device_options, run_with_outputs, select_options
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Records
from warpmill.core.text import normalize_label
from warpmill.execution.options import RunOptions
from warpmill.formats.writers.matrix import STORE_EXTENSION
from warpmill.jobs.registry import JOB_SPECS
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job
from warpmill.pairwise.results import MatrixResult
from warpmill.storage.locations import get_extension, parse_location

if TYPE_CHECKING:
    import xarray

type MatrixOrDataset = MatrixResult | xarray.Dataset

# The string forms of None, NaN, and pandas' NA and NaT.
_MISSING_LABEL_STRINGS = frozenset(("None", "nan", "<NA>", "NaT"))


def compute_matrix(kind: str, arguments: Mapping[str, object], inputs: Mapping[str, Records]) -> MatrixOrDataset:
    """Run the job `kind` on the records of `inputs`, which are keyed by role.

    `arguments` has the job and device options, `query_labels`, `reference_labels`, `labelled` and `output`.
    """
    if arguments["reference_labels"] is not None and "reference" not in inputs:
        raise WarpmillError("reference_labels requires reference")
    sources = {
        role: InputSource(value=_attach_labels(records, arguments[f"{role}_labels"], role))
        for role, records in inputs.items()
    }
    request = JobRequest(kind, select_options(JOB_SPECS[kind].options_model, arguments), sources)
    if arguments["output"] is None:
        run_options = RunOptions(parse_device_options(arguments))
        return cast(MatrixOrDataset, run_job(replace(request, is_labelled=bool(arguments["labelled"])), run_options))
    from warpmill.storage.matrix_store import MatrixStore

    location = _parse_store_location(arguments["output"])
    run_with_outputs(replace(request, outputs={"matrix": location}), arguments)
    return MatrixStore(location).open_dataset()


def _attach_labels(records: Records, labels: object, role: str) -> Records:
    """Return `records` with `labels` as strings, or unchanged if `labels` is None."""
    if labels is None or not isinstance(records, Collection):
        return records
    if isinstance(labels, str | bytes | Mapping) or not isinstance(labels, Iterable):
        raise WarpmillError(f"{role}_labels must be a list of one label per record (got {type(labels).__name__})")
    strings = [_format_label(label, role, index) for index, label in enumerate(labels)]
    if len(strings) != len(records):
        raise WarpmillError(f"{role}_labels has {len(strings):,} labels, and {role} has {len(records):,} records")
    return replace(records, labels=strings)


def _format_label(label: object, role: str, index: int) -> str:
    """Return `label`, of record `index` of `role`, as the readers write it, so that 1, 1.0 and b"1" are one class."""
    text = label.decode(errors="backslashreplace") if isinstance(label, bytes) else str(label)
    is_missing = not text or (text in _MISSING_LABEL_STRINGS and not isinstance(label, str | bytes))
    if is_missing or isinstance(label, list | np.ndarray):
        raise WarpmillError(f"{role}_labels[{index}] must be a number or a non-empty string (got {label!r})")
    return normalize_label(text)


def _parse_store_location(output: object) -> str:
    if isinstance(output, str | os.PathLike):
        location = parse_location(cast(PathLike, output))
        if get_extension(location) == STORE_EXTENSION:
            return location
    raise WarpmillError(f"output must be a path or S3 URL that ends in {STORE_EXTENSION} (got {output!r})")
