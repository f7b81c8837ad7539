"""Expand an input path to its files, and hash them. This module is importable without NumPy."""

import glob
import hashlib
import json
import os
import re
from functools import cache
from pathlib import Path

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.storage.backends import read_bytes
from warpmill.storage.backends.local import get_file_version
from warpmill.storage.layout import ROOT_METADATA
from warpmill.storage.locations import is_s3_url

COMPRESSION_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
_GLOB_CHARACTERS = "*?["
# Indices and checksums that samtools, slow5tools, aligners and BLAST write next to data, and Windows' metadata.
_AUXILIARY_FILENAME = re.compile(
    r".*\.(fai|fqi|fxi|gzi|idx|index|ssi|dict|bai|crai|csi|tbi|amb|ann|bwt|pac|sa|0123|bwt\.2bit\.64|mmi|[bh]t2l?"
    r"|[np](hr|in|sq|db|ot|tf|to|js|og|os)|readdb|dmnd|md5|sha256)|md5sums?(\.txt)?|thumbs\.db|desktop\.ini",
    re.IGNORECASE,
)


def list_members(source: str) -> list[Path]:
    """Return the sorted files, Zarr stores and TU directories of `source`, without index files.

    An existing path is not globbed.
    """
    if is_s3_url(source):
        raise WarpmillError(f"{source}: only matrix stores are read from S3; copy this file to a local path")
    with wrap_read_errors(source):
        if is_single_source(source):
            return [Path(source)]
        if source and Path(source).is_dir():
            candidates = list(Path(source).glob("[!.]*"))
            reason = "the directory has no files"
        elif is_glob_pattern(source):
            candidates = list(map(Path, glob.glob(source, recursive=True)))  # noqa: PTH207
            reason = "no file matches"
        else:
            reason = "not a regular file" if source and Path(source).exists() else "no such file"
            raise WarpmillError(f"{source}: {reason}")
        broken_links = sorted(path for path in candidates if not path.exists())
        if broken_links:
            raise WarpmillError(f"{broken_links[0]}: the target of this symbolic link does not exist")
        members = sorted(filter(is_single_source, candidates))
        if not members:
            raise WarpmillError(f"{source}: {reason}")
        return [path for path in members if not _AUXILIARY_FILENAME.fullmatch(path.name)] or members


def is_glob_pattern(source: str) -> bool:
    """Return whether `source` contains a wildcard and is not the name of an existing path."""
    return any(character in source for character in _GLOB_CHARACTERS) and not os.path.exists(source)  # noqa: PTH110


def list_input_files(source: str) -> list[Path]:
    """Return the sorted regular files of `source`, which is a file, a Zarr store, a directory or a glob."""
    paths: list[Path] = []
    with wrap_read_errors(source):
        for member in list_members(source):
            paths += member.rglob("*") if member.is_dir() else [member]
        return sorted(path for path in paths if path.is_file())


def compute_source_digest(source: str) -> str:
    """Return the SHA-256 of `source`: that of its single file, or of the concatenated digests of its files."""
    digests = list(map(compute_file_digest, list_input_files(source)))
    if len(digests) == 1:
        return digests[0]
    return hashlib.sha256("".join(digests).encode()).hexdigest()


def compute_file_digest(path: Path) -> str:
    """Return the SHA-256 of the file at `path`, cached per file version until `clear_digest_cache` is called."""
    with wrap_read_errors(path):
        return _hash_file(path.absolute(), get_file_version(path.stat()))


def clear_digest_cache() -> None:
    _hash_file.cache_clear()


@cache
def _hash_file(path: Path, version: str) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def is_single_source(path: str | Path) -> bool:
    """Return whether `path` is one input of a reader: a file, a Zarr store or a TU directory."""
    return os.path.isfile(path) or is_zarr_store(path) or is_tu_directory(path)  # noqa: PTH113 (Path may raise)


def is_tu_directory(path: str | Path) -> bool:
    """Return whether `path` is a directory of graphs in the TUDataset format."""
    patterns = ("*_A.txt", "*_graph_indicator.txt")
    return bool(path) and all(glob.glob(pattern, root_dir=path) for pattern in patterns)  # noqa: PTH207


def is_zarr_store(path: str | Path) -> bool:
    return any(os.path.isfile(Path(path, name)) for name in (ROOT_METADATA, ".zarray", ".zgroup"))  # noqa: PTH113


def read_root_metadata(location: str | os.PathLike[str]) -> dict | None:
    """Return the root metadata of the Zarr v3 store at `location`, or None if it is missing or corrupt."""
    try:
        metadata = json.loads(read_bytes(f"{os.fspath(location)}/{ROOT_METADATA}") or b"")
    except (ValueError, OSError):
        return None
    return metadata if isinstance(metadata, dict) and "zarr_format" in metadata else None


def read_store_type(location: str | os.PathLike[str]) -> str | None:
    """Return "matrix", "collection" or "reads" if `location` is a warpmill store, and otherwise None."""
    attributes = (read_root_metadata(location) or {}).get("attributes")
    return attributes.get("warpmill_store") if isinstance(attributes, dict) else None


def split_extension(path: Path) -> tuple[str, str]:
    """Return the stem and the lower-case extension of `path`. A compression suffix is ignored."""
    if path.suffix.lower() in COMPRESSION_SUFFIXES:
        path = Path(path.stem)
    return path.stem, path.suffix.lower()
