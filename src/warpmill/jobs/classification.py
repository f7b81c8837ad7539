"""The predicted label or the assigned cluster of each query of a matrix."""

import logging
import operator
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.analysis.classification import assign_to_medoids, classify_queries
from warpmill.analysis.membership import resolve_medoid_clusters
from warpmill.analysis.neighbors import NO_RECORD
from warpmill.analysis.options import ClassifyOptions
from warpmill.core.arrow import format_numbers, to_string_list
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import MEMORY_PATH, VALUES_DIGEST_KEY, Job, JobReport
from warpmill.jobs.cluster_input import read_matrix_provenance
from warpmill.jobs.matrix_input import get_input_size, open_input_reader
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import InputSource
from warpmill.storage.matrix_reader import MatrixReader
from warpmill.storage.workspace import Workspace

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

_DECIMAL_PLACES = 6
_VALUES_PER_SECOND = 1e8
_OUTPUT_BYTES_PER_RECORD = 100
_MEMORY_BYTES_PER_RECORD = 500
_MEMORY_BYTES_PER_NEIGHBOR = 50
_MAX_BAND_MEMORY_BYTES = 1 << 29
# These options select pairs or a precision, so an assignment may differ from its clusters in them.
_UNCOMPARED_OPTIONS = ("neighbors", "threshold", "min_identity", "dtype", "details")


class _PredictionTable(NamedTuple):
    """The columns of the table. A missing string is None, and `value` is undefined where `neighbor` is None."""

    id: list[str]
    predicted_label: list[str | None]
    label: list[str | None]
    neighbor: list[str | None]
    value: np.ndarray


class ClassifyJob(Job[ClassifyOptions, "pandas.DataFrame"]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        size = get_input_size(self.request)
        band_bytes = min(size.value_count * size.bytes_per_value, _MAX_BAND_MEMORY_BYTES)
        record_bytes = _MEMORY_BYTES_PER_RECORD + _MEMORY_BYTES_PER_NEIGHBOR * self.options.k
        return Estimate(
            pair_count=size.value_count,
            disk_bytes=_OUTPUT_BYTES_PER_RECORD * size.record_count,
            memory_bytes=band_bytes + record_bytes * size.record_count,
            serial_seconds=size.value_count / _VALUES_PER_SECOND,
        )

    def load_result(self, workspace: Workspace) -> "pandas.DataFrame":
        import pandas

        columns = self._compute_table(open_input_reader(self.request))._asdict()
        table = pandas.DataFrame(columns).astype({name: "str" for name in columns if name != "value"})
        table["value"] = table["value"].where(table["neighbor"].notna())
        return table

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        matrix = open_input_reader(self.request)
        table = self._compute_table(matrix)
        with publisher.stage_file("predictions") as path:
            _write_table(table, path)
        query_count = len(table.id)
        summary: dict[str, int | float] = {"classified": query_count - table.neighbor.count(None)}
        log.info("classified %d of %d records", summary["classified"], query_count)
        is_assignment = "clusters" in self.request.inputs
        if matrix.has_labels("query") and not is_assignment:
            correct_count = sum(map(operator.eq, table.label, table.predicted_label))
            summary["accuracy"] = round(correct_count / query_count, _DECIMAL_PLACES)
            log.info("accuracy: %.4f", summary["accuracy"])
        provenance = {
            "options": self.options.model_dump(mode="json"),
            "predicts": "cluster" if is_assignment else "label",
            "matrix": {key: matrix.attributes[key] for key in ("method", "options", "inputs")},
        }
        return JobReport(provenance, summary)

    def _compute_table(self, matrix: MatrixReader) -> _PredictionTable:
        """Classify the queries of `matrix` by the labels of its references, or by the input `clusters`."""
        reference_ids = matrix.read_ids("reference")
        if clusters := self.request.inputs.get("clusters"):
            self.options.check_assignment(is_symmetric=matrix.symmetric)
            labels, is_medoid = resolve_medoid_clusters(clusters.location or clusters.value, reference_ids)
            _check_cluster_provenance(matrix, clusters, has_all_members=not is_medoid.all())
            predictions = assign_to_medoids(matrix, is_medoid)
        else:
            labels = matrix.read_labels("reference") or []
            if not labels:
                raise WarpmillError(
                    f"{matrix.location}: cannot classify: the reference has no labels; recompute the matrix with "
                    "reference_labels, or with labels for a single input"
                )
            predictions = classify_queries(matrix, labels, self.options.k)
        query_labels = matrix.read_labels("query")
        indices = predictions.neighbor_indices.tolist()
        return _PredictionTable(
            id=matrix.read_ids("query"),
            predicted_label=[None if index == NO_RECORD else labels[index] for index in indices],
            label=[None] * len(indices) if query_labels is None else [*query_labels],
            neighbor=[None if index == NO_RECORD else reference_ids[index] for index in indices],
            value=predictions.values,
        )


def _write_table(table: _PredictionTable, path: Path) -> None:
    """Write `table` to `path`, with an empty cell for each missing value."""
    value_cells = to_string_list(format_numbers(table.value))
    rows = (
        (record_id, predicted_label or "", label or "", neighbor or "", "" if neighbor is None else value)
        for record_id, predicted_label, label, neighbor, value in zip(*table[:-1], value_cells, strict=True)
    )
    write_rows(path, table._fields, rows)


def _check_cluster_provenance(matrix: MatrixReader, clusters: InputSource, *, has_all_members: bool) -> None:
    """Warn if `matrix` has other options than the matrix of `clusters`, and reject a reference with other content.

    The content is compared only if `has_all_members`, because the representatives are a different file.
    """
    provenance = read_matrix_provenance(clusters)
    if not provenance:
        return
    clustered_origin = provenance["inputs"]["query"]
    *_, reference_origin = matrix.attributes["inputs"].values()
    if has_all_members and _has_other_content(clustered_origin, reference_origin, matrix.read_ids("reference")):
        raise WarpmillError(f"{matrix.location}: the reference differs from the records that were clustered")
    expected_options: Mapping[str, object] = provenance["options"]
    differences = [
        f"{name}={matrix.options[name]} instead of {value}"
        for name, value in expected_options.items()
        if name not in _UNCOMPARED_OPTIONS and matrix.options.get(name, value) != value
    ]
    if differences:
        log.warning("%s has other options than the clustered matrix: %s", matrix.location, ", ".join(differences))


def _has_other_content(clustered_origin: Mapping, reference_origin: Mapping, reference_ids: list[str]) -> bool:
    """Return whether `reference_origin` is the input of `clustered_origin` with other content.

    Records in memory are compared only if `reference_ids` are row indices, because other ids permit any order.
    """
    if clustered_origin.get("path") != reference_origin.get("path"):
        return False
    if reference_origin.get("path") != MEMORY_PATH:
        return clustered_origin.get("sha256") != reference_origin.get("sha256")
    has_row_indices = reference_ids == list(map(str, range(clustered_origin["records"])))
    return has_row_indices and clustered_origin.get(VALUES_DIGEST_KEY) != reference_origin.get(VALUES_DIGEST_KEY)
