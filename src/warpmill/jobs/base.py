"""The interface that every job implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import NamedTuple

from pydantic import JsonValue

from warpmill.core.arrays import compute_content_digest
from warpmill.core.collection import Collection
from warpmill.core.dataset import Dataset
from warpmill.core.estimates import Estimate, MatrixSize
from warpmill.core.graphs import Graphs
from warpmill.core.options import Options
from warpmill.core.version import __version__
from warpmill.execution.options import RunOptions
from warpmill.jobs.outputs import OutputPublisher
from warpmill.jobs.request import JobRequest
from warpmill.storage.workspace import Workspace

PROVENANCE_ATTRIBUTE = "warpmill"  # The key of the provenance in the `attrs` of a returned DataFrame.
MEMORY_PATH = "records in memory"
VALUES_DIGEST_KEY = "values_sha256"  # The key of the digest of records in memory without their ids and labels.


class JobReport(NamedTuple):
    """The metadata of a result in its manifest. `summary` has the values for sweep summaries and the report."""

    provenance: Mapping[str, JsonValue] = {}
    summary: Mapping[str, int | float] = {}
    preview: Mapping[str, JsonValue] = {}


class PendingResult(NamedTuple):
    """A placeholder, in an estimate, for an input that an upstream job has not written yet."""

    matrix_size: MatrixSize | None = None


class Job[OptionsT: Options, ResultT](ABC):
    """The runner calls `compute_checkpoints`, and then `write_outputs` or, without outputs, `load_result`."""

    def __init__(self, request: JobRequest, options: OptionsT, run_options: RunOptions) -> None:
        self.request = request
        self.options = options
        self.run_options = run_options

    @abstractmethod
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        """Estimate the remaining work. `workspace` is not locked, and must not be changed."""

    def compute_checkpoints(self, workspace: Workspace) -> None:  # noqa: B027 (most jobs have no checkpoints)
        """Compute the checkpoints missing from `workspace`, restricted to `run_options.shard` if it is set."""

    def load_result(self, workspace: Workspace) -> ResultT:
        """Return the in-memory result, reading any checkpoints from `workspace`."""
        raise NotImplementedError(f"the job {self.request.kind} requires an output")

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        """Write each output through `publisher`."""
        raise NotImplementedError(f"the job {self.request.kind} has no outputs")

    def load_dataset(self, role: str, *, expect_graphs: bool = False) -> Dataset:
        """Return the input `role`, from its file, store or generator, or from the records in memory."""
        source = self.request.inputs[role]
        if isinstance(source.value, Collection | Graphs):
            records = source.value
            if not (self.request.outputs or self.request.is_labelled):
                return Dataset(records, {})
            origin: dict[str, JsonValue] = {
                "path": MEMORY_PATH,
                "sha256": records.compute_digest(),
                "records": len(records),
            }
            if isinstance(records, Collection):
                origin[VALUES_DIGEST_KEY] = compute_content_digest(records.offsets, records.values)
            return Dataset(records, origin)
        from warpmill.datasets.loading import load_dataset

        return load_dataset(source.describe_dataset(), expect_graphs=expect_graphs)


def create_provenance(
    method: str, options: Options, origins: Mapping[str, JsonValue], device_names: Iterable[str]
) -> dict[str, JsonValue]:
    """Return the provenance of a result: `method`, resolved `options`, input `origins` and `device_names`."""
    import platform
    from importlib.metadata import version

    return {
        "method": method,
        "options": options.model_dump(mode="json"),
        "inputs": dict(origins),
        "devices": [*sorted(device_names)],
        "warpmill_version": __version__,
        "versions": {"python": platform.python_version(), "numpy": version("numpy"), "numba": version("numba")},
    }
