"""Find the input files that a result's provenance records. This module is importable without NumPy.

A recorded path is relative to the working directory of the run that read it. That directory is not recorded, because
projects are moved, so a file is identified by its recorded digest.
"""

from collections.abc import Iterable, Mapping
from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.storage.locations import is_local_path
from warpmill.storage.sources import compute_source_digest, list_members


def list_candidate_paths(recorded_path: str, result: str) -> list[str]:
    """Resolve `recorded_path` from the working directory and from each ancestor of `result`, where it exists."""
    is_recursive_glob = "**" in recorded_path  # From the root directory, it would scan the whole file system.
    directories = Path(result).resolve().parents if is_local_path(result) and not is_recursive_glob else ()
    paths = [recorded_path, *(str(directory / recorded_path) for directory in directories)]
    return list(filter(_is_existing_source, dict.fromkeys(paths)))


def has_recorded_content(path: str, origin: Mapping, key: str) -> bool:
    """Return whether `path` has the digest that `origin` records for the file option `key`."""
    digest_key = "sha256" if key == "path" else f"{key}_sha256"
    return compute_source_digest(path) == origin.get(digest_key)


def find_recorded_file(origin: Mapping, key: str, result: str, advice: str) -> str:
    """Return the current path of the file `origin[key]` of `result`. An error message ends with `advice`."""
    candidates = list_candidate_paths(origin[key], result)
    for path in candidates:
        if has_recorded_content(path, origin, key):
            return path
    reason = "has changed" if candidates else "does not exist"
    raise WarpmillError(f"{result}: its input, {origin[key]}, {reason}; {advice}")


def get_recorded_read_options(origin: Mapping, result: str, overridden_keys: Iterable[str] = ()) -> dict:
    """Return the read options in `origin`, except for `labels` and `overridden_keys`."""
    keys = origin.keys() - {"labels", *overridden_keys}
    if "labels" in origin:
        keys.discard("label_column")  # It names a column of that table.
    options = {key: origin[key] for key in ReadOptions.model_fields if key in keys}
    if "trim_leader" in options:
        options["trim_leader"] = find_recorded_file(origin, "trim_leader", result, "restore the original file")
    return options


def _is_existing_source(path: str) -> bool:
    try:
        return bool(list_members(path))
    except WarpmillError:
        return False
