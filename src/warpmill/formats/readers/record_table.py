"""Read a table of series that warpmill wrote. Its header states the role and type of every column.

Nothing is inferred from the cells, and ids and labels are read exactly, including their white space.
"""

import logging
import re
from pathlib import Path

import numpy as np

from warpmill.core.collection import Collection, create_flat_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import TOTAL_NAMES
from warpmill.formats.readers.text_table import Row, TextFile
from warpmill.formats.record_markers import ID_COLUMN, LABEL_COLUMN, SAMPLE_DTYPES, unescape_formula

log = logging.getLogger(__name__)

# Quotes, semicolons and trailing separators are accepted, because a spreadsheet may have saved the table again.
_HEADER = re.compile(
    rf"""
    "?{ID_COLUMN}"? (?P<separator>[\t,;])
    (?P<label> "?{LABEL_COLUMN}"? (?P=separator) )?
    (?P<samples>
        "? (?P<dtype>{"|".join(SAMPLE_DTYPES)}) _[0-9]+ "?
        (?: (?P=separator) "? (?P=dtype) _[0-9]+ "? )*+
    )
    (?P=separator)*+ (?=[\r\n]|\Z)
    """.encode(),
    re.VERBOSE,
)
_COMPATIBLE_OPTIONS = {"first_column": "id", "header": True, "series_in": "rows", "label_column": LABEL_COLUMN}
_LAYOUT_OPTION_NAMES = {*_COMPATIBLE_OPTIONS, "id_column", "value_column", "order_by", "columns", "exclude_columns"}

# The groups of a row's match are the id cell, the label cell, and the text of all sample cells.
type _Row = re.Match[bytes]


def is_record_table(content: bytes) -> bool:
    """Return whether `content` starts with the header that warpmill writes."""
    return _HEADER.match(content) is not None


def parse_record_table(content: bytes, path: Path, options: ReadOptions) -> Collection:
    """Parse `content`, the content of `path`, for which `is_record_table` is true."""
    header = _HEADER.match(content)
    assert header is not None
    has_labels = header["label"] is not None
    option_names = _LAYOUT_OPTION_NAMES - {"label_column"} if options.labels else _LAYOUT_OPTION_NAMES
    for name, value in options.model_dump(exclude_defaults=True, include=option_names).items():
        if value != _COMPATIBLE_OPTIONS.get(name) or (name == "label_column" and not has_labels):
            raise WarpmillError(
                f"{path}: {name}={value} contradicts the header, which states that each row is a series "
                f"with its id in the first column; read this file without {name}"
            )
    rows = _match_rows(content, header)
    if not rows:
        raise WarpmillError(f"{path}: there are no rows of data, only a header")
    text = TextFile(str(path), b"\n".join([row["samples"] or b"nan" for row in rows]), header["separator"].decode())
    table = text.split_rows(Row(1, 0, [], 0), header_width=0, keep_empty_rows=True)
    table.row_numbers = _compute_line_numbers(content, rows)
    values, lengths = table.read_rows(list(range(len(table.names))), header["dtype"].decode())
    ids = [_decode_key(row["id"]) for row in rows]
    labels = [_decode_key(row["label"] or b"") for row in rows] if has_labels else None
    series = create_flat_series_collection(values[:, None], lengths, ids, labels, str(path))

    max_length = header["samples"].count(header["separator"]) + 1
    longest_index = int(series.lengths.argmax())
    if series.lengths[longest_index] > max_length:
        raise WarpmillError(
            f"{table.locate_row(longest_index)}: the header names {max_length} samples, "
            f"but the row has {series.lengths[longest_index]}"
        )
    if ids[-1].lower() in TOTAL_NAMES:
        log.warning("%s: %r is read as a series; delete the row if it is a total", table.locate_row(-1), ids[-1])
    log.info("%s: each row is a series, with the column roles that the header states", path)
    return series


def _match_rows(content: bytes, header: re.Match[bytes]) -> list[_Row]:
    """Match the rows that follow `header`, except for blank rows and comments."""
    separator = header["separator"].decode()
    key_cell = rf'"(?:[^"]|"")*+"(?![^{separator}\r\n])|[^{separator}\r\n]*+'
    label_cell = f"(?:{separator}(?P<label>{key_cell}))?" if header["label"] else ""
    rest_of_line = r"[^\r\n]*+" if b"\r" in content else ".*+"  # The second form is several times faster.
    row_pattern = re.compile(rf"[\r\n]++(?P<id>{key_cell}){label_cell}{separator}?(?P<samples>{rest_of_line})".encode())
    return [row for row in row_pattern.finditer(content, header.end()) if _is_record(row, header["separator"])]


def _is_record(row: _Row, separator: bytes) -> bool:
    """Return whether `row` is neither blank nor a comment. The writer quotes every id that starts with `#`."""
    if row["id"].startswith(b"#"):
        return bool(row["samples"].strip(separator))
    return bool(row["id"].strip()) or bool(row[0].strip(separator + b" \r\n"))


def _decode_key(cell: bytes) -> str:
    """Return the id or label in `cell`, without its quotes and its protective apostrophe."""
    text = cell.decode()
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1].replace('""', '"')
    return unescape_formula(text)


def _compute_line_numbers(content: bytes, rows: list[_Row]) -> np.ndarray:
    """Return the line of the samples of each of `rows`, without scanning the samples, which contain no line end."""
    line_end = b"\n" if b"\n" in content else b"\r"
    starts = [0, *(row.end() for row in rows)]
    counts = [content.count(line_end, start, row.start("samples")) for start, row in zip(starts, rows, strict=False)]
    return np.cumsum(counts) + 1
