"""The user-facing exceptions, and the formatting of quantities in messages."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas


class WarpmillError(ValueError):
    """An invalid input, option or environment. The message names the file, the record or line, and the reason."""


class PartialResult(WarpmillError):
    """A pattern search reached `max_patterns` or `time_limit`.

    Attributes
    ----------
    table : pandas.DataFrame
        The patterns of the completed levels.
    """

    def __init__(self, message: str, table: "pandas.DataFrame | None" = None) -> None:
        super().__init__(message)
        self.table = table


@contextmanager
def wrap_read_errors(path: str | os.PathLike[str], subject: str = "it") -> Iterator[None]:
    """Convert any exception to a WarpmillError that names `path`.

    Decompressors and file libraries have no common exception type for corrupt input.
    """
    try:
        yield
    except (WarpmillError, MemoryError):
        raise
    except Exception as error:
        reason = getattr(error, "strerror", None) or " ".join(str(error).split()) or type(error).__name__
        raise WarpmillError(f"{path}: cannot read {subject}: {reason}") from error


def import_optional_module(module_name: str, extra_name: str, path: str | os.PathLike[str]) -> ModuleType:
    """Import `module_name` to read `path`, or raise an error that names the extra `extra_name` that installs it."""
    try:
        return import_module(module_name)
    except ImportError:
        package_name = module_name.partition(".")[0]
        raise WarpmillError(
            f"{path}: reading this file requires {package_name} (pip install 'warpmill[{extra_name}]')"
        ) from None


def format_byte_size(byte_count: float) -> str:
    """Format `byte_count` in decimal units, with three significant digits."""
    for unit in ("bytes", "kB", "MB", "GB", "TB"):
        if byte_count < 999.5:
            return f"{byte_count:.3g} {unit}"
        byte_count /= 1000
    return f"{byte_count:,.0f} PB"


def format_count(item_count: int, noun: str) -> str:
    """Format `item_count` followed by the singular or plural of `noun`."""
    suffix = "" if item_count == 1 else "s"
    return f"{item_count:,} {noun}{suffix}"
