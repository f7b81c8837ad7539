"""List the files of a source and call their readers.

A reader module is imported only when it is needed, because several of them load large libraries.
"""

import logging
from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Records
from warpmill.core.read_options import FormatName, ReadOptions
from warpmill.core.text import NotTextError
from warpmill.formats.readers import directory, signals
from warpmill.formats.readers.file_formats import (
    EDGE_LIST,
    FASTX,
    MATRIX_STORE,
    MULTI_FORMAT_MODULES,
    SIGNALS,
    SUPPORTED_FORMATS_HINT,
    TABLE,
    FileFormat,
    detect_format,
)
from warpmill.storage.locations import is_s3_url
from warpmill.storage.sources import is_single_source, list_members, read_store_type

log = logging.getLogger(__name__)


_COMMON_OPTIONS = ("labels", "sample", "seed")
_PREPROCESSING_OPTIONS = ("trim_leader", "segment")


@dataclass(frozen=True)
class Source:
    """A path, glob or URL, with the local `paths` that it names.

    `file_format` is None for a directory or glob in which each file's format is detected separately.
    """

    name: str
    paths: list[Path]
    file_format: FileFormat | None

    @property
    def has_signals(self) -> bool:
        """Whether the source contains nanopore signals, which `stream_signals` reads."""
        return self.file_format is SIGNALS

    @property
    def reader_applies_labels(self) -> bool:
        """Whether the reader itself applies the option `labels`, to the vertices of its graph."""
        return self.file_format is MATRIX_STORE


class _ParsedFile(NamedTuple):
    """The records of one file, with `notes` for the log on how its layout was interpreted."""

    records: Records
    notes: list[str]
    has_series_in_columns: bool


def resolve_source(source: str, is_edge_list: bool = False, format_option: FormatName = "auto") -> Source:
    """List the files of `source` and detect their format, unless `format_option` states it.

    With `is_edge_list`, delimited text is an edge list.
    """
    if is_s3_url(source) and read_store_type(source) == "matrix":
        return Source(source, [], MATRIX_STORE)
    paths = list_members(source)
    if format_option == "auto" and all(path.suffix.lower() in signals.EXTENSIONS for path in paths):
        return Source(source, paths, SIGNALS)
    if not is_single_source(source):
        return Source(source, paths, None)
    file_format = detect_format(paths[0], format_option)
    if file_format is SIGNALS:
        raise WarpmillError(f"{source}: compressed nanopore files are not supported; decompress the file")
    if file_format is TABLE and is_edge_list:
        file_format = EDGE_LIST
    return Source(source, paths, file_format)


def list_applicable_options(source: str) -> set[str]:
    """Return the fields of ReadOptions that apply to the format of the file, directory or glob `source`.

    For files of several formats, return the fields that apply to any of them.
    """
    resolved_source = resolve_source(source)
    if resolved_source.file_format:
        file_formats = {resolved_source.file_format}
    else:
        file_formats = set(map(detect_format, resolved_source.paths))
    option_names = set(_COMMON_OPTIONS)
    for file_format in file_formats:
        option_names.update(file_format.option_names)
        if file_format.record_kind == "series":
            option_names.update(_PREPROCESSING_OPTIONS)
    if resolved_source.file_format is TABLE:
        option_names.add("edge_list")
    return option_names


def is_fastx_source(source: str, format_option: FormatName) -> bool:
    """Return whether every file of `source` is FASTA or FASTQ, given `format_option`."""
    return all(detect_format(path, format_option) is FASTX for path in list_members(source))


def stream_signals(source: Source, options: ReadOptions) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the id and the samples of each nanopore read in `source`."""
    check_options(source.paths[0], SIGNALS, options)
    signals.check_slow5_headers(source.paths)
    log.info("%s: signal_units is %s", source.name, options.signal_units)
    for path in source.paths:
        yield from signals.read_file(path, options)


def read_source(source: Source, options: ReadOptions) -> Records:
    """Read the records of a `source` that has no nanopore signals, and log how its layout was interpreted."""
    if source.file_format is None:
        records, notes = _read_directory(source, options)
    else:
        location = source.paths[0] if source.paths else source.name
        records, notes, _ = _parse_file(location, source.file_format, options, expects_one_series=False)
    if notes:
        log.info("%s: %s", source.name, "; ".join(notes))
    return replace(records, source=source.name)


def check_options(location: Path | str, file_format: FileFormat, options: ReadOptions) -> None:
    """Reject an option that differs from its default and does not apply to `file_format`."""
    accepted_names = {"format", *_COMMON_OPTIONS, *_PREPROCESSING_OPTIONS, *file_format.option_names}
    if options.labels:
        accepted_names.add("label_column")
    other_names = set(ReadOptions.model_fields) - accepted_names
    invalid_names = list(options.model_dump(exclude_defaults=True, include=other_names))
    if invalid_names:
        name = invalid_names[0]
        hint = "; label_column selects a column of the labels table" if name == "label_attribute" else ""
        raise WarpmillError(f"{location}: the option {name} does not apply to {file_format.name} files{hint}")


def _read_directory(source: Source, options: ReadOptions) -> tuple[Records, list[str]]:
    """Read the files of `source`, except for `options.labels`, and return the records and notes for the log."""
    paths = source.paths
    if options.labels:
        labels_path = Path(options.labels).resolve()
        paths = [path for path in paths if path.resolve() != labels_path]
    if not paths:
        raise WarpmillError(f"{source.name}: the only file is the table of labels")
    members = []
    notes = [f"read {len(paths):,} files"]
    for path in paths:
        file_format = detect_format(path, options.format)
        if file_format is SIGNALS:
            raise WarpmillError(f"{path}: a directory or glob with nanopore files must contain no other files")
        records, file_notes, has_series_in_columns = _parse_file(path, file_format, options, expects_one_series=True)
        if isinstance(records, Graphs):
            raise WarpmillError(f"{source.name}: a collection of graphs must be one file or a TU directory")
        members.append(directory.Member(path, records, has_series_in_columns))
        notes += file_notes
    return directory.join_members(members, source.name), list(dict.fromkeys(notes))


def _parse_file(
    location: Path | str, file_format: FileFormat, options: ReadOptions, expects_one_series: bool
) -> _ParsedFile:
    """Parse `location` with the reader of `file_format`. `expects_one_series` is true in a directory or glob."""
    check_options(location, file_format, options)
    if file_format.module_name in MULTI_FORMAT_MODULES:
        options = options.model_copy(update={"format": file_format.option_value})
    reader = import_module(f"warpmill.formats.readers.{file_format.module_name}")
    try:
        content = reader.read_file(location, options)
    except NotTextError as error:
        raise WarpmillError(f"{error}; {SUPPORTED_FORMATS_HINT}") from None
    if isinstance(content, Collection | Graphs):
        return _ParsedFile(content, [], options.series_in == "columns")
    from warpmill.formats.readers.layouts import collect_table

    series, has_series_in_columns = collect_table(content, options, expects_one_series)
    return _ParsedFile(series, content.notes, has_series_in_columns)
