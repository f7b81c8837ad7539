"""Split delimited text into a table of cells, for series, labels, edge lists and molecules.

The csv module reads the first rows, from which the layout is inferred, and Arrow reads the whole table.
"""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain, islice, pairwise
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrays import expand_counts
from warpmill.core.arrow import encode_scalar, map_in_threads, to_numpy, wrap_numbers, wrap_strings
from warpmill.core.errors import WarpmillError
from warpmill.core.text import is_missing, is_text, normalize_line_ends, parse_number
from warpmill.formats.readers.table import HEAD_ROW_COUNT, ColumnTable, Table, select_arrow_rows

DEFAULT_BATCH_BYTES = 1 << 19
# Arrow's CSV reader has a fixed cost per column and batch, so the rows of a wider table are split instead.
_MAX_CSV_READER_WIDTH = 32
_MAX_QUOTED_CSV_READER_WIDTH = 5000
_MAX_HEAD_BYTES = 1 << 16
_SEPARATORS = "\t;,"
_UNQUOTED_SEPARATOR = "\0"  # It cannot occur in the text.
_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|(DIV/0|NULL|NUM|REF|VALUE)!)")
# The size of the sample from which the separator is detected.
_SAMPLE_LINE_COUNT = 20
_SAMPLE_BYTES_PER_LINE = 2000
_SAMPLE_CELLS_PER_LINE = 30


class Row(NamedTuple):
    """A row at the byte `offset`. `cells` are trimmed, and omit the trailing empty cells that `width` counts."""

    line_number: int
    offset: int
    cells: list[str]
    width: int


@dataclass(kw_only=True)
class RowTable(Table):
    """A table whose `rows` are Arrow lists of strings, which suits rows that are long or differ in length."""

    rows: pa.ChunkedArray
    header_width: int = 0

    def read_string_array(self, column: int) -> pa.Array:
        cells = pc.binary_join(pc.list_slice(self.rows, column, column + 1), encode_scalar(""))
        return pc.utf8_trim_whitespace(cells.combine_chunks())

    def count_cells(self) -> np.ndarray:
        return to_numpy(pc.list_value_length(self.rows).combine_chunks())

    def read_numbers(self, columns: list[int]) -> np.ndarray:
        # Runs of spaces do not show which cell of a short row is missing.
        self.check_row_widths(self.header_width or len(self.names), allows_short_rows=self.separator != " ")
        sorted_columns = sorted(set(columns))
        values, lengths = self._parse_rows(sorted_columns, "float64")
        if values.size < self.row_count * len(sorted_columns):
            padded_values = np.full((self.row_count, len(sorted_columns)), np.nan)
            padded_values[np.arange(len(sorted_columns)) < lengths[:, None]] = values
            values = padded_values
        values = values.reshape(self.row_count, -1)
        return values if columns == sorted_columns else values[:, np.searchsorted(sorted_columns, columns)]

    def read_rows(self, columns: list[int], dtype: str = "float64") -> tuple[np.ndarray, np.ndarray]:
        if len(columns) < len(self.names) - columns[0]:
            return super().read_rows(columns)
        return self._parse_rows(columns, dtype)

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        selected_rows = select_arrow_rows(self.rows, rows)
        return replace(self, rows=selected_rows, row_numbers=self.row_numbers[rows])

    def _parse_rows(self, columns: list[int], dtype: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the sorted `columns` in row order, and how many of them each row has."""
        column_array = np.array(columns)

        def select_cells(rows: pa.Array) -> tuple[pa.Array, np.ndarray]:
            offsets = to_numpy(rows.offsets)
            lengths = np.searchsorted(column_array, np.diff(offsets))
            if len(columns) == len(self.names):
                return rows.flatten(), lengths
            row_indices, ordinals = expand_counts(lengths)
            return rows.values.take(wrap_numbers(offsets[row_indices] + column_array[ordinals])), lengths

        def find_cell(index: int) -> tuple[int, int]:
            row = int(np.searchsorted(lengths.cumsum(), index, "right"))
            return row, columns[index - lengths[:row].sum()]

        batches, batch_lengths = zip(*map_in_threads(select_cells, self.rows.chunks), strict=True)
        lengths = np.concatenate(batch_lengths)
        return self.parse_cells(list(batches), find_cell, dtype), lengths


@dataclass
class TextFile:
    """Delimited `content` with blank lines for its `comments`. `head` has its first non-blank rows."""

    source: str
    content: bytes
    separator: str
    comments: dict[int, str] = field(default_factory=dict)
    head: list[Row] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    batch_bytes: int = DEFAULT_BATCH_BYTES

    def iterate_rows(self, offset: int = 0, line_number: int = 1) -> Iterator[Row]:
        """Yield the non-blank rows from `offset`, which is at `line_number`. A quoted empty cell is a row."""
        for row_line_number, row_offset, raw_cells in self._parse_rows(offset, line_number):
            cells = list(map(str.strip, raw_cells))
            while cells and not cells[-1]:
                cells.pop()
            if cells or self.content.startswith(b'""\n', row_offset):
                yield Row(row_line_number, row_offset, cells or [""], len(raw_cells))

    def get_commented_header(self, allows_space: bool) -> list[str]:
        """Return the cells of a comment directly above the first row, if they are as many as that row's.

        Without `allows_space`, a space after the # marks an ordinary comment.
        """
        comment = self.comments.get(self.head[0].line_number - 1, "")
        if not comment.startswith("#") or (comment.startswith("# ") and not allows_space):
            return []
        cells = [cell.strip('" ') for cell in comment[1:].split(self.separator.strip(" ") or None)]
        return cells if len(cells) == self.head[0].width else []

    def read_table(self, start: Row, names: list[str], keep_empty_rows: bool = False) -> Table:
        """Return the rows from `start` under the header `names`, which may be empty.

        With `keep_empty_rows`, a row of only separators is a row of missing values.
        """
        table = self._read_columns(start, len(names)) or self.split_rows(start, len(names), keep_empty_rows)
        table.names[: len(names)] = names
        table.has_header = bool(names)
        table.notes = self.notes
        return table

    def split_rows(self, start: Row, header_width: int, keep_empty_rows: bool) -> RowTable:
        """Split the content from `start` into rows of any length. The other parameters are as in `read_table`."""
        content, offset, separator = self.content, start.offset, self.separator
        if content.find(b'"', offset) >= 0:
            content, offset, separator = self._remove_quotes(start), 0, _UNQUOTED_SEPARATOR

        def split_batch(bounds: tuple[int, int]) -> tuple[pa.Array, np.ndarray]:
            first, stop = bounds[0] + 1, bounds[1]
            line_starts = np.flatnonzero(np.frombuffer(content, np.uint8)[first:stop] == ord("\n")) + first + 1
            raw_lines = wrap_strings(content, np.concatenate([[first], line_starts, [stop]]))
            lines = pc.ascii_rtrim(raw_lines, f"{separator} \t\n")
            keep_mask = pc.binary_length(lines).cast(pa.bool_())
            if keep_empty_rows and separator != " ":
                keep_mask = pc.or_(keep_mask, pc.match_substring(raw_lines, separator))
            if keep_mask.false_count:
                lines = lines.filter(keep_mask)
            if separator == " ":
                rows = pc.ascii_split_whitespace(pc.ascii_ltrim_whitespace(lines))
            else:
                rows = pc.split_pattern(lines, separator)
            return rows, to_numpy(keep_mask.cast(pa.uint8()))

        positions = range(offset + self.batch_bytes, len(content), self.batch_bytes)
        line_ends = {content.find(b"\n", position) for position in positions}
        bounds = [offset - 1, *sorted(line_ends - {-1}), len(content)]
        batches, keep_masks = zip(*map_in_threads(split_batch, list(pairwise(bounds))), strict=True)
        rows = pa.chunked_array(batches)
        return RowTable(
            source=self.source,
            names=[""] * (pc.max(pc.list_value_length(rows)).as_py() or 0),
            row_numbers=np.flatnonzero(np.concatenate(keep_masks)) + start.line_number,
            separator=self.separator,
            rows=rows,
            header_width=header_width,
        )

    def _read_columns(self, start: Row, header_width: int) -> ColumnTable | None:
        """Read the content from `start` with Arrow's CSV reader, or return None unless it is a large, regular table."""
        content = self.content
        has_quotes = b'"' in content
        max_width = _MAX_QUOTED_CSV_READER_WIDTH if has_quotes else _MAX_CSV_READER_WIDTH
        if len(content) <= self.batch_bytes or self.separator == " " or not header_width <= start.width <= max_width:
            return None
        from pyarrow import csv as arrow_csv

        names = list(map(str, range(start.width)))
        block_size = self.batch_bytes * max(1, start.width // _MAX_CSV_READER_WIDTH)
        try:
            cells = arrow_csv.read_csv(
                pa.BufferReader(pa.py_buffer(content)[start.offset :]),
                arrow_csv.ReadOptions(column_names=names, block_size=block_size, use_threads=pa.cpu_count() > 1),
                arrow_csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
            )
        except pa.ArrowInvalid:
            return None
        if has_quotes:  # A quoted cell may span lines, or follow a space.
            line_count = np.count_nonzero(np.frombuffer(content, np.uint8)[start.offset : -1] == ord("\n")) + 1
            if line_count != len(cells) or (b" " in content and f'{self.separator} "'.encode() in content):
                return None

        def measure_cells(column: int) -> pa.ChunkedArray:
            return pc.binary_length(pc.ascii_trim_whitespace(cells[column]))

        width = max(len(start.cells), header_width)
        if any(pc.max(measure_cells(column)).as_py() for column in range(width, start.width)):
            return None
        has_blank_start = not pc.min(cells[0]).as_py()[:1].strip()
        if has_blank_start and not pc.min(pc.add(measure_cells(0), measure_cells(len(start.cells) - 1))).as_py():
            return None  # A row may be blank.
        row_numbers = np.arange(start.line_number, start.line_number + len(cells))
        return ColumnTable(
            source=self.source, names=[""] * width, row_numbers=row_numbers, separator=self.separator, cells=cells
        )

    def _parse_rows(self, offset: int, line_number: int) -> Iterator[tuple[int, int, list[str]]]:
        """Yield the line number, the offset and the unquoted cells of each row from `offset`."""
        stream = io.BytesIO(self.content)
        stream.seek(offset)
        lines: Iterator[str] = map(bytes.decode, stream)
        if self.separator == " ":
            lines = (line.replace("\t", " ").strip() + "\n" for line in lines)
        # An unterminated cell extends over these lines, which distinguishes it from a cell with a line break.
        lines = chain(lines, ["\n", f"{self.separator}\n"])
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        line_count = 0
        try:
            for cells in reader:
                is_multiline = reader.line_num > line_count + 1
                if is_multiline and any(self.separator in cell and cell.count("\n") > 1 for cell in cells):
                    raise csv.Error
                yield line_number + line_count, offset, cells
                line_count = reader.line_num
                offset = stream.tell()
        except csv.Error:
            raise WarpmillError(f"{self.source}: line {line_number + line_count}: unterminated quoted cell") from None

    def _remove_quotes(self, start: Row) -> bytes:
        """Return the content from `start` without quotes, with _UNQUOTED_SEPARATOR, and with the same line numbers."""
        lines = []
        for _, offset, cells in self._parse_rows(start.offset, start.line_number):
            line = "nan" if cells == [""] and self.content.startswith(b'"', offset) else _UNQUOTED_SEPARATOR.join(cells)
            lines.append(line.replace("\n", " ") + "\n" * line.count("\n") if "\n" in line else line)
        return "\n".join(lines[:-2]).encode()


def parse_text(
    content: bytes, path: Path, comment_pattern: bytes = b"#", keeps_records: bool = False, separator: str = ""
) -> TextFile:
    """Parse the first rows of `content`, the content of `path`, and detect the `separator` if it is empty.

    Lines that start with `comment_pattern` are comments, except with `keeps_records` those that resemble records.
    """
    content = normalize_line_ends(content)
    if content[:4].lower() == b"sep=":  # Excel's hint.
        content = b"\n" + content.partition(b"\n")[2]
    text = TextFile(str(path), content, separator or _detect_separator(content))
    if b"#" in content or b"%" in content:
        _remove_comments(text, comment_pattern, keeps_records)
    # Blank rows at the end would make the table irregular for Arrow's CSV reader.
    tail = text.content[-_MAX_HEAD_BYTES:]
    last_cell_end = len(text.content) - len(tail) + len(tail.rstrip(f"{text.separator} \t\n".encode()))
    if 0 <= (end := text.content.find(b"\n", last_cell_end)) < len(text.content) - 1:
        text.content = text.content[: end + 1]
    for row in islice(text.iterate_rows(), HEAD_ROW_COUNT + 1):
        text.head.append(row)
        if len(text.head) > 1 and text.head[-2].offset > _MAX_HEAD_BYTES:
            break
    if not text.head:
        raise WarpmillError(f"{path}: there are no rows of data")
    return text


def resembles_record(comment: str, separator: str) -> bool:
    """Return whether `comment` has no space after its #, and a number after a `separator`, as in `#7,1,2`."""
    cells = comment.split(separator)[1:]
    return comment[1:2] not in " \t#" and any(parse_number(cell.strip('"')) is not None for cell in cells)


def _detect_separator(content: bytes) -> str:
    """Return the separator that yields the most numbers in the first lines of `content` and in evenly spaced ones."""
    stride = len(content) // _SAMPLE_LINE_COUNT
    line_starts = [0]
    while line_start := content.find(b"\n", line_starts[-1] + stride * (len(line_starts) > _SAMPLE_LINE_COUNT)) + 1:
        line_starts.append(line_start)
    sample = b"\n".join(content[start : start + _SAMPLE_BYTES_PER_LINE].partition(b"\n")[0] for start in line_starts)
    lines = re.sub(r'"[^"\n]*"', '"', sample.decode(errors="ignore")).split("\n")
    lines = list(filter(None, map(str.rstrip, lines)))
    lines = [line.lstrip(" ") for line in lines if line[0] not in "#%"] or lines
    lines_by_separator = {separator: [line for line in lines if separator in line] for separator in _SEPARATORS}
    spaced_lines = [line for line in lines if " " in line and not any(map(line.__contains__, _SEPARATORS))]
    if 2 * len(spaced_lines) >= len(lines):  # In fewer lines, the spaces are in a title or a column's name.
        lines_by_separator[" "] = spaced_lines
    separators = [separator for separator, lines in lines_by_separator.items() if lines] or [","]

    def score_separator(separator: str) -> tuple[bool, int, int]:
        line_count = len(lines_by_separator[separator])
        rows = (line.split(separator)[:_SAMPLE_CELLS_PER_LINE] for line in lines_by_separator[separator])
        number_count = sum(not is_text(cell) and not is_missing(cell) for row in rows for cell in row)
        return line_count > 1, number_count, line_count  # A separator that only one line has is in a title.

    return max(separators, key=score_separator) if len(separators) > 1 else separators[0]


def _remove_comments(text: TextFile, comment_pattern: bytes, keeps_records: bool) -> None:
    """Move the comments of `text` to `text.comments`. The other parameters are as in `parse_text`."""
    line_number = 0
    previous_offset = 0

    def remove_comment(match: re.Match[bytes]) -> bytes:
        nonlocal line_number, previous_offset
        line_number += match.string.count(b"\n", previous_offset, match.start() + 1)
        previous_offset = match.start() + 1
        line = match[0].decode().strip()
        if error := _SPREADSHEET_ERROR.match(line):
            raise WarpmillError(f"{text.source}: line {line_number}: {error[0]!r} is a spreadsheet error")
        if keeps_records and resembles_record(line, text.separator):
            return match[0]
        text.comments[line_number] = line
        return b"\n"

    pattern = rb"\n[ \t]*(?!#[Nn]/[Aa])(?:%s).*" % comment_pattern
    text.content = re.sub(pattern, remove_comment, b"\n" + text.content)[1:]
