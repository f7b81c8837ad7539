"""The jobs that export, verify and describe a matrix store."""

from warpmill.core.errors import WarpmillError
from warpmill.core.estimates import DISK_BYTES_PER_SECOND, Estimate
from warpmill.core.options import Options
from warpmill.formats.writers.matrix import (
    STORE_EXTENSION,
    check_matrix_format,
    estimate_export_bytes,
    export_matrix,
)
from warpmill.jobs.base import Job, JobReport, PendingResult
from warpmill.jobs.matrix_input import open_input_store
from warpmill.jobs.outputs import OutputPublisher
from warpmill.pairwise.progress import count_completed_tiles
from warpmill.storage.locations import get_extension, resolve_location
from warpmill.storage.manifest import delete_manifest, get_manifest_location
from warpmill.storage.matrix_store import MatrixStore
from warpmill.storage.sources import read_store_type
from warpmill.storage.workspace import Workspace, copy_store

_FORMATTED_VALUES_PER_SECOND = 5e6
_MAX_SCAN_BYTES = 5e8
_BAND_COPY_COUNT = 4


class ExportJob(Job[Options, None]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        pending_input = self.request.inputs["store"].value
        if isinstance(pending_input, PendingResult) and pending_input.matrix_size:
            _, value_count, itemsize = pending_input.matrix_size
        else:
            store = self._open_store()
            value_count = store.value_count
            itemsize = store.dtype.itemsize
        estimate = _estimate_scan(value_count, itemsize)
        store_bytes = value_count * itemsize
        disk_bytes = estimate_export_bytes(self.request.outputs["matrix"], value_count, itemsize) or store_bytes
        write_seconds = disk_bytes / DISK_BYTES_PER_SECOND
        if disk_bytes > store_bytes:
            write_seconds = value_count / _FORMATTED_VALUES_PER_SECOND
        return estimate._replace(disk_bytes=disk_bytes, serial_seconds=estimate.serial_seconds + write_seconds)

    def write_outputs(self, workspace: Workspace, publisher: OutputPublisher) -> JobReport:
        store = self._open_store()
        store.verify_chunks()
        if get_extension(self.request.outputs["matrix"]) == STORE_EXTENSION:
            staged_path = workspace.create_temporary_path("matrix.zarr")
            copy_store(store.location, str(staged_path))
            publisher.publish_store("matrix", staged_path)
        else:
            with publisher.stage_file("matrix") as path:
                export_matrix(store, path)
        return JobReport()

    def _open_store(self) -> MatrixStore:
        store = open_input_store(self.request)
        check_matrix_format(
            self.request.outputs["matrix"],
            reduced=store.reduced,
            symmetric=store.symmetric,
            higher_is_closer=store.higher_is_closer,
            has_details=bool(store.options.get("details")),
        )
        return store


class VerifyJob(Job[Options, str]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return estimate_store_scan(open_input_store(self.request))

    def load_result(self, workspace: Workspace) -> str:
        location = self.request.inputs["store"].location or ""
        try:
            chunk_count = MatrixStore(location, allow_missing_chunks=True).verify_chunks()
        except WarpmillError:
            if read_store_type(location) == "matrix":  # Silent data corruption does not change the mtime.
                delete_manifest(get_manifest_location(resolve_location(location)))
            raise
        return f"{location}: all {chunk_count:,} chunks are valid"


class StatusJob(Job[Options, str]):
    def estimate_cost(self, workspace: Workspace) -> Estimate:
        return Estimate()

    def load_result(self, workspace: Workspace) -> str:
        location = self.request.inputs["store"].location or ""
        store_workspace = Workspace(location)
        completed_count, tile_count = count_completed_tiles(store_workspace)
        if not tile_count:
            return "\n".join([f"{location}: complete", *_describe_store(MatrixStore(location))])
        state = "running" if store_workspace.is_locked() else "stopped; the same command resumes it"
        lines = [f"{location}: {completed_count:,} of {tile_count:,} tiles are done ({state})"]
        if read_store_type(location):
            lines += [f"{location}: the previous result is complete", *_describe_store(MatrixStore(location))]
        return "\n".join(lines)


def estimate_store_scan(store: MatrixStore) -> Estimate:
    """Estimate one pass over the values of `store`."""
    return _estimate_scan(store.value_count, store.dtype.itemsize)


def _estimate_scan(value_count: int, itemsize: int) -> Estimate:
    byte_count = value_count * itemsize
    return Estimate(
        pair_count=value_count,
        memory_bytes=min(_BAND_COPY_COUNT * byte_count, _MAX_SCAN_BYTES),
        serial_seconds=byte_count / DISK_BYTES_PER_SECOND,
    )


def _describe_store(store: MatrixStore) -> list[str]:
    options = ", ".join(f"{key}={value}" for key, value in store.options.items() if value is not None)
    lines = [
        f"{store.attributes['method']} {store.measure}, {store.shape[0]:,} x {store.shape[1]:,}",
        f"options: {options}",
    ]
    for role, origin in store.attributes["inputs"].items():
        lines.append(f"{role}: {origin['path']} (sha256 {origin['sha256']})")
    return [f"  {line}" for line in (*lines, *store.describe_value_arrays())]
