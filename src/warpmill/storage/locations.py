"""Locations: local paths, S3 URLs and in-memory URLs, as strings. This module is importable without NumPy."""

import os
from pathlib import Path, PurePosixPath

from warpmill.core.errors import WarpmillError

S3_SCHEME = "s3://"
MEMORY_SCHEME = "memory://"
STORE_URL_FILENAME = "matrix.url"  # Contains the location of an analysis's matrix, if that is outside its directory.


def is_s3_url(location: object) -> bool:
    return str(location).startswith(S3_SCHEME)


def is_local_path(location: str) -> bool:
    return not location.startswith((S3_SCHEME, MEMORY_SCHEME))


def parse_location(value: object) -> str:
    """Validate the path or S3 URL `value`, expand `~`, and remove any trailing slash."""
    if not isinstance(value, str | os.PathLike):
        raise WarpmillError(f"expected a path, found {type(value).__name__}")
    location = os.fspath(value)
    if is_s3_url(location):
        return location.rstrip("/")
    if "://" in location:
        raise WarpmillError(f"{location}: expected a local path or an s3:// URL")
    return str(Path(os.path.expanduser(location)))  # noqa: PTH111 (Path.expanduser raises for an unknown user)


def resolve_location(location: str) -> str:
    """Return `location` as an absolute path without symbolic links. A URL is returned unchanged."""
    return os.path.realpath(location) if is_local_path(location) else location


def get_extension(location: str) -> str:
    """Return the last suffix of `location`, in lower case."""
    return PurePosixPath(location).suffix.lower()


def get_hidden_sibling(location: str, suffix: str) -> str:
    """Return the location `.NAME.suffix` in the directory of `location`."""
    directory, separator, name = location.rpartition("/")
    return f"{directory}{separator}.{name}.{suffix}"
