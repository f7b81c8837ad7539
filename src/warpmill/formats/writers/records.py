"""Write series, sequences or graphs so that `read` returns the same records without any reading options."""

import json
import logging
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import numpy as np
import pyarrow as pa
from xopen import xopen

from warpmill.core.arrow import STRING_TYPE, encode_strings, format_lines, join_string_runs, wrap_numbers
from warpmill.core.collection import Collection, concatenate_collections, sanitize_ids
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs
from warpmill.core.text import normalize_label
from warpmill.formats.record_markers import ID_COLUMN, LABEL_COLUMN, TITLE_ID_PREFIX, TS_METADATA_PREFIX, escape_formula
from warpmill.storage.sources import split_extension

log = logging.getLogger(__name__)

_SEPARATOR_BY_EXTENSION = {".tsv": "\t", ".csv": ","}
_MULTIVARIATE_EXTENSIONS = (".ts", ".npy")
_FASTQ_EXTENSIONS = (".fq", ".fastq")
RECORD_EXTENSIONS = {
    "series": (*_SEPARATOR_BY_EXTENSION, *_MULTIVARIATE_EXTENSIONS),
    "sequences": (".fa", ".fasta", ".fna", ".faa", *_FASTQ_EXTENSIONS),
    "graphs": (".lg",),
}
_FASTQ_QUALITY = "I"  # Phred 40.
_WHITE_SPACE = re.compile(r"\s")
_INVALID_IN_TS_LABEL = r"[\s:]+|\A\Z"
# Without quotes, a row could be parsed as a comment or a blank line.
_REQUIRES_QUOTING = re.compile(r'\A[#\s]|["\r\n]')


def check_record_format(output_path: Path, kind: str, channel_count: int = 1) -> None:
    """Reject an `output_path` whose extension does not support records of `kind`. Only text may be compressed."""
    _, extension = split_extension(output_path)
    extensions = _MULTIVARIATE_EXTENSIONS if channel_count > 1 else RECORD_EXTENSIONS[kind]
    if extension not in extensions or (extension == ".npy" and output_path.suffix != ".npy"):
        raise WarpmillError(
            f"{output_path}: the extension selects the format, and must be one of {' '.join(extensions)}"
        )


def warn_about_qualities(output_path: Path) -> None:
    """Warn if `output_path`, which is for records of an input, is FASTQ. A collection does not keep their qualities."""
    if split_extension(output_path)[1] in _FASTQ_EXTENSIONS:
        log.warning("%s: the input's qualities are not kept, so every base has Phred 40; use FASTA", output_path)


def write_records(parts: Iterable[Collection] | Graphs, path: Path) -> None:
    """Write the records of `parts`, which share one dtype, in the format that the extension of `path` selects.

    `.npy` contains neither ids nor labels, and the other formats always contain the ids.
    """
    _, extension = split_extension(path)
    if isinstance(parts, Graphs):
        _write_lines(_format_graphs(parts), path)
    elif extension == ".npy":
        np.save(path, _pad_series(concatenate_collections(list(parts))))
    elif extension == ".ts":
        _write_lines(_format_ts(concatenate_collections(list(parts))), path)
    elif extension in _SEPARATOR_BY_EXTENSION:
        _write_table(parts, path, _SEPARATOR_BY_EXTENSION[extension])
    else:
        is_fastq = extension in _FASTQ_EXTENSIONS
        _write_lines((record for part in parts for record in _format_sequences(part, is_fastq)), path)


def _write_lines(lines: Iterable[str], path: Path) -> None:
    with xopen(path, "wt", encoding="utf-8", threads=0) as file:
        file.writelines(lines)


def _pad_series(series: Collection) -> np.ndarray:
    """Return `series` as (series, time) or (series, time, channels), padded with NaN."""
    channel_count = series.values.shape[1]
    # An array with more channels than samples could be read only with channel_axis.
    padded_length = max(series.lengths.max(), channel_count)
    array = np.full((len(series), padded_length, channel_count), np.nan, series.values.dtype)
    array[np.arange(padded_length) < series.lengths[:, None]] = series.values
    return array[..., 0] if channel_count == 1 else array


def _format_channel(series: Collection, channel: int, separator: str) -> pa.Array:
    """Return `channel` of each of `series` as one string, with the shortest round-trip digits per sample."""
    cells = wrap_numbers(series.values[:, channel]).cast(STRING_TYPE)
    return join_string_runs(cells, series.offsets, separator)


def _write_table(parts: Iterable[Collection], path: Path, separator: str) -> None:
    """Write a header and one row per series of `parts` to `path`, with cells delimited by `separator`."""
    key_columns = [ID_COLUMN]
    dtype_name = "float64"
    max_length = 1
    # The header depends on the longest series, and `parts` may not fit in memory, so the rows are buffered on disk.
    with tempfile.TemporaryFile(dir=path.parent) as row_file:
        for part in parts:
            key_columns = [ID_COLUMN, LABEL_COLUMN] if part.labels else [ID_COLUMN]
            dtype_name = part.values.dtype.name
            max_length = max(max_length, part.lengths.max())
            row_file.write(_format_table_rows(part, separator))
        sample_columns = [f"{dtype_name}_{index}" for index in range(max_length)]
        row_file.seek(0)
        with xopen(path, "wb", threads=0) as file:
            file.write(f"{separator.join(key_columns + sample_columns)}\n".encode())
            shutil.copyfileobj(row_file, file)


def _format_table_rows(series: Collection, separator: str) -> pa.Buffer:
    key_columns = [series.ids, series.labels] if series.labels else [series.ids]
    columns = [encode_strings([_format_key_cell(key, separator) for key in keys]) for keys in key_columns]
    return format_lines([*columns, _format_channel(series, 0, separator)], separator)


def _format_key_cell(key: str, separator: str) -> str:
    """Escape and, if necessary, quote the id or label `key`."""
    if key.isalnum():
        return key
    cell = escape_formula(key)
    if separator in cell or _REQUIRES_QUOTING.search(cell):
        return '"' + cell.replace('"', '""') + '"'
    return cell


def _format_ts(series: Collection) -> Iterator[str]:
    """Yield the `.ts` lines of `series`. A comment stores the dtype, ids and exact labels, which the format lacks."""
    labels = sorted(set(series.labels or ()))
    class_names = sanitize_ids(labels, _INVALID_IN_TS_LABEL, series.source)
    class_by_label = dict(zip(labels, class_names, strict=True))
    label_names = {name: label for label, name in class_by_label.items() if normalize_label(name) != label}
    metadata = {"dtype": series.values.dtype.name, "ids": series.ids, "label_names": label_names}
    # Some readers of this format look for tags such as @data anywhere in a line.
    yield TS_METADATA_PREFIX + json.dumps(metadata).replace("@", "\\u0040") + "\n"
    channel_count = series.values.shape[1]
    yield "@problemName warpmill\n@timeStamps false\n"
    yield f"@univariate {json.dumps(channel_count == 1)}\n"
    yield f"@classLabel true {' '.join(class_names)}\n" if labels else "@classLabel false\n"
    yield "@data\n"
    columns = []
    for channel in range(channel_count):
        # An empty series is one missing sample, because a blank line is not a record.
        columns.append([samples or "?" for samples in _format_channel(series, channel, ",").to_pylist()])
    if series.labels:
        columns.append([class_by_label[label] for label in series.labels])
    for fields in zip(*columns, strict=True):
        yield ":".join(fields) + "\n"


def _format_sequences(records: Collection, is_fastq: bool) -> Iterator[str]:
    """Yield each of `records` as FASTQ if `is_fastq`, or else as FASTA, with its label as the description."""
    titles = records.ids
    if _WHITE_SPACE.search("".join(titles)):
        titles = list(map(_encode_title_id, titles))
    if records.labels:
        titles = [" ".join([title, *label.split()]) for title, label in zip(titles, records.labels, strict=True)]
    symbols = records.values.tobytes().decode("ascii")
    for title, (start, stop) in zip(titles, pairwise(records.offsets.tolist()), strict=True):
        if is_fastq:
            yield f"@{title}\n{symbols[start:stop]}\n+\n{_FASTQ_QUALITY * (stop - start)}\n"
        else:
            yield f">{title}\n{symbols[start:stop]}\n"


def _encode_title_id(record_id: str) -> str:
    """Return `record_id` as one word, followed by its exact form if it contains white space."""
    first_word = _WHITE_SPACE.sub("_", record_id)
    if first_word == record_id:
        return record_id
    return first_word + TITLE_ID_PREFIX + quote(record_id)


def _format_graphs(graphs: Graphs) -> Iterator[str]:
    """Yield the `.lg` lines of `graphs`."""
    vertex_ids = graphs.vertex_ids
    _check_lg_tokens([*graphs.ids, *(graphs.labels or ()), *vertex_ids], graphs.source)
    vertex_labels = graphs.vertex_labels.to_strings()
    edge_lines = [f"e {vertex_ids[source]} {vertex_ids[target]}\n" for source, target in graphs.edges.tolist()]
    if graphs.edge_labels:
        edge_labels = graphs.edge_labels.to_strings()
        edge_lines = [f"{line[:-1]} {label}\n" for line, label in zip(edge_lines, edge_labels, strict=True)]
    edge_graph_indices = graphs.get_graph_indices()[graphs.edges[:, 0]]
    edge_order = np.argsort(edge_graph_indices, kind="stable")
    edge_offsets = np.searchsorted(edge_graph_indices[edge_order], np.arange(len(graphs) + 1))
    for index, graph_id in enumerate(graphs.ids):
        yield f"t # {graph_id} {graphs.labels[index]}\n" if graphs.labels else f"t # {graph_id}\n"
        vertices = slice(graphs.offsets[index], graphs.offsets[index + 1])
        yield from map("v {} {}\n".format, vertex_ids[vertices], vertex_labels[vertices])
        yield from map(edge_lines.__getitem__, edge_order[edge_offsets[index] : edge_offsets[index + 1]].tolist())


def _check_lg_tokens(tokens: list[str], source: str) -> None:
    """Reject `tokens` (ids and class labels) that contain white space, the field separator of `.lg`."""
    if _WHITE_SPACE.search("".join(tokens)):
        invalid_token = next(filter(_WHITE_SPACE.search, tokens))
        raise WarpmillError(f"{source}: .lg cannot contain {invalid_token!r}, because it contains white space")
