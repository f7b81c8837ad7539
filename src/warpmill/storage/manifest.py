"""The manifest `.NAME.done`: the inputs and outputs of a job. This module is importable without NumPy."""

import hashlib
import json
import os
import time
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError

from warpmill.core.errors import WarpmillError
from warpmill.storage.backends import open_backend, read_bytes, write_bytes
from warpmill.storage.backends.local import get_file_version
from warpmill.storage.layout import ROOT_METADATA, is_store_entry, is_value_chunk
from warpmill.storage.locations import get_hidden_sibling, is_local_path, resolve_location
from warpmill.storage.sources import compute_file_digest, list_input_files, read_root_metadata, read_store_type

# A file system's timestamps may be this coarse, so a second edit within this time could leave them unchanged.
_TIMESTAMP_RESOLUTION_SECONDS = 2.0
# The root attributes that a matrix's digest covers. It does not cover the devices and library versions.
_CONTENT_ATTRIBUTES = ("format_version", "method", "measure", "higher_is_closer", "symmetric", "options", "inputs")


class FileRecord(BaseModel):
    """A file, store, directory or glob. In a manifest file, a local `location` is relative to the manifest.

    `digest` covers the content. `fingerprint` covers the file metadata: while it is unchanged, so is the content.
    """

    model_config = ConfigDict(frozen=True, defer_build=True)

    location: str
    digest: str
    fingerprint: str


class Manifest(BaseModel):
    """The record of a completed job, written after its outputs. `inputs` and `outputs` are keyed by role."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    kind: str
    request_digest: str
    inputs: dict[str, FileRecord]
    outputs: dict[str, FileRecord]
    provenance: dict[str, JsonValue]
    summary: dict[str, int | float]
    elapsed_seconds: float
    preview: dict[str, JsonValue] = {}  # Curves of the inputs, for the report.


def get_manifest_location(output: str) -> str:
    return get_hidden_sibling(output, "done")


def get_backup_location(manifest_location: str) -> str:
    """Return the location of the copy of a workflow manifest, which lists the outputs after the manifest is deleted."""
    return f"{manifest_location.removesuffix('.done')}.outputs"


def delete_manifest(location: str) -> None:
    """Delete the manifest at `location`, if any, so that the workflow reruns its job."""
    open_backend(location).delete_tree(location)


def read_manifest(location: str) -> Manifest | None:
    """Return the manifest at `location` with absolute locations, or None if it is missing or invalid."""
    try:
        manifest = Manifest.model_validate(json.loads(read_bytes(location) or b""))
    except (ValidationError, ValueError):
        return None
    return _rebase_locations(manifest, location, make_relative=False)


def write_manifest(location: str, manifest: Manifest) -> None:
    content = _rebase_locations(manifest, location, make_relative=True).model_dump()
    write_bytes(location, f"{json.dumps(content, indent=1)}\n".encode())


def describe_input(location: str) -> FileRecord:
    """Return the record of the input at `location`. An unchanged output of another job is not hashed again."""
    fingerprint = compute_fingerprint(location)
    manifest = read_manifest(get_manifest_location(location))
    for output in manifest.outputs.values() if manifest else ():
        if output.fingerprint == fingerprint:
            return FileRecord(location=location, digest=output.digest, fingerprint=fingerprint)
    if _is_recently_modified(location):
        fingerprint = ""
    return FileRecord(location=location, digest=compute_content_digest(location), fingerprint=fingerprint)


def describe_output(location: str) -> FileRecord:
    fingerprint = compute_fingerprint(location)
    return FileRecord(location=location, digest=compute_content_digest(location), fingerprint=fingerprint)


def revalidate_record(record: FileRecord, location: str, *, is_output: bool) -> FileRecord | None:
    """Return `record` with the current fingerprint of `location`, or None if the content is missing or differs."""
    try:
        if compute_fingerprint(location) == record.fingerprint:
            return record
        current_record = describe_output(location) if is_output else describe_input(location)
        if current_record.digest != record.digest:
            return None
        if is_output and read_store_type(location) == "matrix":
            from warpmill.storage.matrix_store import MatrixStore

            MatrixStore(location).verify_chunks()
    except WarpmillError:
        return None
    return record.model_copy(update={"fingerprint": current_record.fingerprint})


def compute_fingerprint(location: str) -> str:
    """Hash the name, size, timestamps and inode of each file of `location`, without reading any."""
    if read_store_type(location):
        files = open_backend(location).list_files(location)
        versions = sorted((name, status.version) for name, status in files.items() if is_store_entry(name))
    elif is_local_path(location):
        versions = [
            (name, get_file_version(path.stat())) for name, path in _list_files_by_relative_name(location).items()
        ]
    else:
        versions = [(name, status.version) for name, status in open_backend(location).list_files(location).items()]
    return _hash_json(versions)


def compute_content_digest(location: str) -> str:
    """Hash the content of `location`. For multiple files, include their names, which become record ids."""
    store_type = read_store_type(location)
    if store_type is None and is_local_path(location):
        digests = {name: compute_file_digest(path) for name, path in _list_files_by_relative_name(location).items()}
        return digests.get("") or _hash_json(digests)
    names = sorted(open_backend(location).list_files(location))
    parts: dict[str, object] = {}
    if store_type:
        names = list(filter(is_store_entry, names))
    if store_type == "matrix":  # The metadata of the value array has the checksums of its chunks.
        attributes = (read_root_metadata(location) or {})["attributes"]
        parts[ROOT_METADATA] = {key: attributes.get(key) for key in _CONTENT_ATTRIBUTES}
        names = [name for name in names if name != ROOT_METADATA and not is_value_chunk(name)]
    for name in names:
        parts[name] = hashlib.sha256(read_bytes(f"{location}/{name}".removesuffix("/")) or b"").hexdigest()
    return _hash_json(parts)


def _list_files_by_relative_name(location: str) -> dict[str, Path]:
    """Return the files of the local `location`, keyed by relative name. A single file has the empty name."""
    prefix = str(Path(location))
    return {str(path).removeprefix(prefix): path for path in list_input_files(location)}


def _is_recently_modified(location: str) -> bool:
    if not is_local_path(location):
        return False
    last_change_time = max(path.stat().st_ctime for path in list_input_files(location))
    return abs(time.time() - last_change_time) < _TIMESTAMP_RESOLUTION_SECONDS


def _hash_json(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()


def _rebase_locations(manifest: Manifest, manifest_location: str, *, make_relative: bool) -> Manifest:
    """Return `manifest` with local paths relative to `manifest_location` if `make_relative`, or else absolute.

    Relative paths keep a manifest valid when its directory is moved or copied.
    """
    if not is_local_path(manifest_location):
        return manifest
    directory = resolve_location(str(Path(manifest_location).parent))

    def rebase_record(record: FileRecord) -> FileRecord:
        if not is_local_path(record.location):
            return record
        path = Path(record.location)
        if make_relative:
            location = os.path.relpath(path.parent.resolve() / path.name, directory)
        else:
            location = os.path.normpath(directory / path)
        return record.model_copy(update={"location": location})

    inputs = {role: rebase_record(record) for role, record in manifest.inputs.items()}
    outputs = {role: rebase_record(record) for role, record in manifest.outputs.items()}
    return manifest.model_copy(update={"inputs": inputs, "outputs": outputs})
