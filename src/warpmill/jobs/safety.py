"""Reject outputs that would replace or delete an input. This module is importable without NumPy."""

import glob
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.datasets.options import list_dataset_files
from warpmill.formats.writers.matrix import STORE_EXTENSION
from warpmill.jobs.recorded_inputs import has_recorded_content, list_candidate_paths
from warpmill.jobs.request import JobRequest
from warpmill.storage.locations import get_extension, is_local_path, is_s3_url
from warpmill.storage.manifest import get_manifest_location, read_manifest
from warpmill.storage.sources import (
    is_glob_pattern,
    list_input_files,
    list_members,
    read_root_metadata,
    read_store_type,
)

# Identifies a file by its device and inode if it exists, so that equivalent paths and links compare equal.
type FileIdentity = tuple[int, int] | str


def check_request_outputs(request: JobRequest) -> None:
    """Check that each output of `request` has a valid extension and overlaps no input or other output."""
    for output_spec in request.spec.outputs:
        output = request.outputs.get(output_spec.role)
        if output is None:
            continue
        extension = get_extension(output)
        if output_spec.extensions and extension not in output_spec.extensions:
            extensions = " ".join(output_spec.extensions)
            raise WarpmillError(f"{output}: the extension selects the format, and must be one of {extensions}")
        if is_s3_url(output) and not (output_spec.store_type and extension == STORE_EXTENSION):
            raise WarpmillError(f"{output}: only a .zarr store can be written to S3; export converts it to a file")
    outputs = list_written_locations(request)
    inputs = list(request.list_input_locations().values())
    check_disjoint_outputs(outputs)
    check_inputs_are_preserved(outputs, inputs)
    for location in inputs:
        _check_recorded_inputs_are_preserved(outputs, location)


def list_written_locations(request: JobRequest) -> list[str]:
    """Return every location that `request` may write or delete, excluding hidden files."""
    locations = list(request.outputs.values())
    for output_spec in request.spec.outputs:
        if output_spec.role in request.outputs:
            locations += output_spec.list_alternatives(request.outputs[output_spec.role], request.is_workflow_step)
    return locations


def check_disjoint_outputs(outputs: Iterable[str]) -> None:
    seen_outputs: dict[FileIdentity, str] = {}
    for output in outputs:
        identity, *ancestors = _list_identities(output)
        if identity in seen_outputs:
            raise WarpmillError(f"{output}: two outputs have this path; specify distinct paths")
        seen_outputs[identity] = output
        if not seen_outputs.keys().isdisjoint(ancestors):
            raise WarpmillError(f"{output}: the path is inside another output; specify a different path")


def check_inputs_are_preserved(outputs: Iterable[str], inputs: Iterable[str]) -> None:
    """Reject any of `outputs` that equals, contains or is inside one of `inputs`, or that a glob would match."""
    members: dict[FileIdentity, str] = {}
    member_ancestors: dict[FileIdentity, str] = {}
    directories: dict[FileIdentity, str] = {}
    sources = list(dict.fromkeys(inputs))
    for source in sources:
        if is_local_path(source) and Path(source).is_dir():
            directories[_get_identity(Path(source))] = source
        for member in _expand_source(source):
            identity, *ancestors = _list_identities(member)
            members.setdefault(identity, member)
            member_ancestors.update(dict.fromkeys(ancestors, member))
    for output in outputs:
        identity, *ancestors = _list_identities(output)
        overlaps = [members.get(candidate) for candidate in (identity, *ancestors)]
        overlaps.append(member_ancestors.get(identity))
        overlaps += map(directories.get, ancestors[:1])
        overlaps += [source for source in sources if _is_matched_by_glob(output, source)]
        if source := next(filter(None, overlaps), ""):
            raise WarpmillError(f"{output}: this output would change the input {source}; specify a different path")
        _check_outside_stores(output)


def _check_outside_stores(output: str) -> None:
    for directory in Path(output).resolve().parents if is_local_path(output) else ():
        if read_store_type(directory):
            raise WarpmillError(f"{output}: the path is inside the store {directory}; specify a different path")


def _is_matched_by_glob(output: str, source: str) -> bool:
    """Return whether `source` is a glob pattern that will match the file `output` once that exists."""
    if not (is_glob_pattern(source) and is_local_path(source) and is_local_path(output)):
        return False
    pattern = os.path.normpath(Path(glob.escape(str(Path.cwd())), source))
    path = os.path.normpath(Path(output).absolute())
    if "**" in pattern:  # In `fnmatch`, an asterisk also matches separators.
        return fnmatchcase(path, pattern.replace("**/", "*"))
    return Path(path).match(pattern)


def _check_recorded_inputs_are_preserved(outputs: list[str], result: str) -> None:
    """Reject `outputs` that would change a file from which `result`, a matrix store or its clusters, was computed."""
    origins = _read_matrix_origins(result)
    if not origins:
        return
    recorded_paths = [path for origin in origins for path in list_dataset_files(origin).values()]
    # A manifest has exact locations. Without one, assume the working directory of the original run.
    check_inputs_are_preserved(outputs, filter(is_local_path, list(_iter_manifest_inputs(result)) or recorded_paths))
    for origin in origins:
        for key, recorded_path in list_dataset_files(origin).items():
            namesakes = [output for output in outputs if Path(output).name == Path(recorded_path).name]
            for path in [*list_candidate_paths(recorded_path, result), *filter(os.path.isfile, namesakes)]:
                try:
                    check_inputs_are_preserved(outputs, [path])
                except WarpmillError:
                    if has_recorded_content(path, origin, key):
                        raise


def _read_matrix_origins(result: str) -> list[dict]:
    """Return the origins of the inputs of the matrix that `result` is or was computed from, or [] if there is none."""
    if read_store_type(result) == "matrix":
        matrix = (read_root_metadata(result) or {})["attributes"]
    else:
        manifest = read_manifest(get_manifest_location(result)) if is_local_path(result) else None
        matrix = manifest.provenance.get("matrix") if manifest else None
    return list(matrix.get("inputs", {}).values()) if isinstance(matrix, dict) else []


def _iter_manifest_inputs(result: str) -> Iterator[str]:
    """Yield the inputs in the manifest of `result` and, recursively, those of its stores. Skip matrix stores."""
    manifest = read_manifest(get_manifest_location(result))
    inputs: Mapping = manifest.inputs if manifest else {}
    for record in inputs.values():
        store_type = read_store_type(record.location)
        if store_type != "matrix":
            yield record.location
        if store_type:
            yield from _iter_manifest_inputs(record.location)


def _expand_source(source: str) -> list[str]:
    """Return the members of `source`, and the targets of links inside them. A missing source is reported later."""
    if is_local_path(source) and not read_store_type(source):
        with suppress(WarpmillError):
            return list(map(str, dict.fromkeys([*list_members(source), *list_input_files(source)])))
    return [source]


def _list_identities(location: str) -> list[FileIdentity]:
    """Return the identity of the resolved `location`, followed by those of its ancestors."""
    if is_local_path(location):
        path = Path(location).resolve()
        return list(map(_get_identity, (path, *path.parents)))
    parts = location.split("/")
    return ["/".join(parts[:length]) for length in range(len(parts), 2, -1)]


def _get_identity(path: Path) -> FileIdentity:
    try:
        status = path.stat()
    except OSError:
        return str(path)
    return status.st_dev, status.st_ino
