"""The nearest-neighbour accuracy of a matrix store."""

from typing import NamedTuple

from warpmill.analysis.accuracy import compute_accuracy, get_unsupported_reason
from warpmill.analysis.options import AccuracyOptions
from warpmill.core.estimates import Estimate
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import Job
from warpmill.jobs.matrix_input import open_input_reader, open_input_store
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.stores import estimate_store_scan
from warpmill.storage.matrix_reader import MatrixReader
from warpmill.storage.workspace import Workspace

_DECIMAL_PLACES = 6


class AccuracyTable(NamedTuple):
    """Each row has k, errors, records and accuracy. The command prints the table as a string."""

    rows: list[dict[str, float]]

    def __str__(self) -> str:
        line = "{k}-NN accuracy: {accuracy:.4f} ({errors} errors in {records} records)"
        return "\n".join(map(line.format_map, self.rows))


class AccuracyJob(Job[AccuracyOptions, AccuracyTable]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return estimate_store_scan(open_input_store(self.request))

    def load_result(self, workspace: Workspace) -> AccuracyTable:
        return AccuracyTable(compute_accuracy(open_input_reader(self.request), self.options.k))


def write_accuracy(store: MatrixReader, publisher: OutputPublisher) -> dict[str, float]:
    """Write the output `accuracy` through `publisher` if `store` supports it, and return the summary values."""
    if get_unsupported_reason(store):
        return {}
    rows = compute_accuracy(store, None)
    rows = [{column: round(value, _DECIMAL_PLACES) for column, value in row.items()} for row in rows]
    with publisher.stage_file("accuracy") as path:
        write_rows(path, list(rows[0]), (row.values() for row in rows))
    return {f"accuracy_{row['k']}nn": row["accuracy"] for row in rows}
