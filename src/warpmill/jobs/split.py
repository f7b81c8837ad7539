"""The workflow's first steps, which store a dataset in chunks."""

from collections.abc import Mapping

from warpmill.core.collection import Collection
from warpmill.core.estimates import Estimate
from warpmill.core.options import Options
from warpmill.datasets.loading import store_reads
from warpmill.datasets.options import list_dataset_files
from warpmill.formats.writers.tables import write_rows
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.options import SplitOptions
from warpmill.jobs.outputs import OutputPublisher
from warpmill.storage.collection_store import write_collection_store
from warpmill.storage.sources import list_input_files
from warpmill.storage.workspace import Workspace

_MEMORY_PER_FILE_BYTE = 13  # The file may be compressed, and a reader keeps both text and values in memory.
_FILE_BYTES_PER_SECOND = 2e6


class SplitJob(Job[SplitOptions, None]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return _estimate_read_cost(self.request.inputs["dataset"].describe_dataset(), is_streamed=False)

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        dataset = self.load_dataset("dataset", expect_graphs=self.options.expect_graphs)
        staged_path = workspace.create_temporary_path("collection.zarr")
        write_collection_store(staged_path, dataset)
        publisher.publish_store("collection", staged_path)
        records = dataset.records
        if isinstance(records, Collection) and records.trim_lengths:
            with publisher.stage_file("cuts") as path:
                write_rows(path, ("id", "cut"), zip(records.ids, records.trim_lengths, strict=True))
        return JobReport({"inputs": {"dataset": dataset.origin}})


class SplitReadsJob(Job[Options, None]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        description = self.request.inputs["dataset"].describe_dataset()
        return _estimate_read_cost(description, is_streamed=not description.get("sample"))

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        staged_path = workspace.create_temporary_path("reads.zarr")
        store_reads(self.request.inputs["dataset"].describe_dataset(), staged_path)
        publisher.publish_store("reads", staged_path)
        return JobReport()


def _estimate_read_cost(description: Mapping, *, is_streamed: bool) -> Estimate:
    paths = [path for source in list_dataset_files(description).values() for path in list_input_files(source)]
    generated_count = description.get("count", 0) * description.get("length", 0)
    byte_count = sum(path.stat().st_size for path in paths) + generated_count
    return Estimate(
        disk_bytes=byte_count,
        memory_bytes=0 if is_streamed else _MEMORY_PER_FILE_BYTE * byte_count,
        serial_seconds=byte_count / _FILE_BYTES_PER_SECOND,
    )
