"""A seeded synthetic dataset, as a file."""

from pathlib import Path

from warpmill.core.collection import Collection
from warpmill.core.dataset import Dataset
from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import Estimate
from warpmill.core.graphs import Graphs
from warpmill.core.read_options import ReadOptions
from warpmill.core.system import count_available_cores
from warpmill.datasets.generators import generate_chunks, generate_records
from warpmill.datasets.reading import read_records
from warpmill.execution.options import RunOptions
from warpmill.formats.writers.records import check_record_format, write_records
from warpmill.jobs.base import Job, JobReport
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import JobRequest
from warpmill.methods.random.options import GenerateOptions
from warpmill.storage.locations import get_extension
from warpmill.storage.workspace import Workspace

_RECORD_KINDS = {"walk": "series", "cbf": "series", "graph": "graphs"}  # The default kind is "sequences".
_BYTES_PER_VALUE = {".fa": 1, ".fasta": 1, ".fq": 2, ".fastq": 2, ".npy": 4}
_TEXT_BYTES_PER_VALUE = 12
_BYTES_PER_ID = 10
_MEMORY_PER_EDGE = 100
_MEMORY_PER_VALUE = 50
_MAX_CHUNK_MEMORY = 5e8
_WRITTEN_BYTES_PER_SECOND = 5e7


class GenerateJob(Job[GenerateOptions, None]):
    def __init__(self, request: JobRequest, options: GenerateOptions, run_options: RunOptions) -> None:
        super().__init__(request, options, run_options)
        self._output = request.outputs["records"]
        check_record_format(Path(self._output), _RECORD_KINDS.get(str(options.generate), "sequences"))
        if run_options.compute.device == "gpu":
            raise WarpmillError(
                "device is gpu, but datasets are generated on the CPU, so that a seed is reproducible on any "
                "machine; set device to auto or cpu"
            )

    def estimate_cost(self, workspace: Workspace) -> Estimate:
        record_count = self.options.count or 0
        value_count = record_count * (self.options.length or 0)
        value_bytes = value_count * _BYTES_PER_VALUE.get(get_extension(self._output), _TEXT_BYTES_PER_VALUE)
        memory_bytes = min(_MEMORY_PER_VALUE * value_count, _MAX_CHUNK_MEMORY)
        if self.options.generate == "graph":
            memory_bytes = _MEMORY_PER_EDGE * value_count
        return Estimate(
            disk_bytes=value_bytes + _BYTES_PER_ID * record_count,
            memory_bytes=memory_bytes,
            serial_seconds=value_bytes / _WRITTEN_BYTES_PER_SECOND,
        )

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        worker_count = self.run_options.compute.workers or count_available_cores(quota=True)
        regions = self._read_regions()
        with publisher.stage_file("records") as path:
            if self.options.generate == "graph":
                graph = generate_records(self.options, regions, worker_count)
                assert isinstance(graph, Graphs)
                write_records(graph, path)
            else:
                write_records(generate_chunks(self.options, regions, worker_count), path)
        return JobReport()

    def _read_regions(self) -> Collection | None:
        if not self.options.regions:
            return None
        records = read_records(self.options.regions, ReadOptions.parse_values({}))
        return Dataset(records, {}).get_collection("generate reads", "sequences")
