"""Publish SAM text as SAM or BAM, and the workflow step that does so for an analysis's SAM file."""

import shutil
from pathlib import Path

from warpmill.core.estimates import Estimate
from warpmill.core.options import Options
from warpmill.formats.writers.sam_conversion import INDEX_EXTENSIONS, convert_sam, index_bam
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.outputs import OutputPublisher
from warpmill.storage.locations import get_extension
from warpmill.storage.workspace import Workspace

_SAM_BYTES_PER_SECOND = 3e7
_COMPRESSION_RATIO = 3


class BamExportJob(Job[Options, None]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        sam_location = self.request.inputs["sam"].location
        byte_count = Path(sam_location).stat().st_size if sam_location else 0  # A pending input has no location.
        return Estimate(disk_bytes=byte_count / _COMPRESSION_RATIO, serial_seconds=byte_count / _SAM_BYTES_PER_SECOND)

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        publish_sam(Path(str(self.request.inputs["sam"].location)), publisher, "bam", self.request.outputs["bam"])
        return JobReport()


def list_index_locations(location: str) -> list[str]:
    """Return the locations of the indices that writing `location` may replace or delete."""
    return [location + extension for extension in INDEX_EXTENSIONS] if get_extension(location) == ".bam" else []


def publish_sam(text_path: Path, publisher: OutputPublisher, role: str, location: str, *, sort: bool = False) -> None:
    """Publish `text_path` through `publisher` as the output `role` at `location`, sorted by coordinate if `sort`.

    A sorted BAM file is indexed. The index of the file that it replaces is deleted first, so it is never stale.
    """
    index_locations = list_index_locations(location)
    with publisher.stage_file(role) as path:
        convert_sam(text_path, path, location, sort=sort)
        index_path = index_bam(path, location) if index_locations else None
        for index_location in index_locations:
            Path(index_location).unlink(missing_ok=True)
    if index_path:
        with publisher.stage_file("index", location + index_path.suffix) as path:
            shutil.move(index_path, path)
