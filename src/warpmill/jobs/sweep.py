"""The summary of a sweep: a row for each combination, with its option values, its directory and its results."""

from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.options import SweepOptions
from warpmill.jobs.outputs import OutputPublisher
from warpmill.storage.manifest import get_manifest_location, read_manifest
from warpmill.storage.workspace import Workspace


class SweepSummaryJob(Job[SweepOptions, None]):
    """The role of each input is the path of a result, relative to the summary: `COMBINATION/FILENAME`."""

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return Estimate()

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        directory = Path(self.request.outputs["summary"]).parent
        rows = {name: {**values, "folder": name} for name, values in self.options.combinations.items()}
        for relative_path in map(Path, self.request.inputs):
            manifest = read_manifest(get_manifest_location(str(directory / relative_path)))
            if manifest is None:
                raise WarpmillError(f"{directory / relative_path}: its manifest is missing; rerun the workflow")
            rows[relative_path.parent.name] |= {key: value for key, value in manifest.summary.items() if key != "reads"}
        columns = list(dict.fromkeys(column for row in rows.values() for column in row))
        with publisher.stage_file("summary") as path:
            write_rows(path, columns, ([row.get(column, "") for column in columns] for row in rows.values()))
        return JobReport()
