"""The HTML report of a directory of results."""

from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.options import ReportOptions
from warpmill.jobs.outputs import OutputPublisher
from warpmill.report.discovery import Entry, describe_results, read_entry, scan_directory
from warpmill.storage.workspace import Workspace


class ReportJob(Job[ReportOptions, None]):
    """The report job. A workflow lists the results as inputs, by relative path, to exclude obsolete results."""

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        note = "a report reads a sample, so these estimates apply to each matrix"
        return Estimate(disk_bytes=1e6, memory_bytes=2e8, serial_seconds=2, note=note)

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        from warpmill.report.page import render_report

        directory = Path(self.options.directory)
        entries = self._list_entries(directory)
        results = list(describe_results(directory, entries))
        if not results:
            raise WarpmillError(f"{directory}: the directory contains no results")
        timings = [
            (f"{entry.path.parent.name}/{entry.path.name}", entry.manifest.elapsed_seconds)
            for entry in entries
            if entry.manifest
        ]
        with publisher.stage_file("report") as path:
            path.write_text(render_report(directory.resolve().name, results, timings), "utf-8")
        return JobReport()

    def _list_entries(self, directory: Path) -> list[Entry]:
        if self.request.inputs:
            return [read_entry(directory / name, source.location) for name, source in self.request.inputs.items()]
        if not directory.is_dir():
            raise WarpmillError(f"{directory}: no such directory")
        return list(scan_directory(directory))
