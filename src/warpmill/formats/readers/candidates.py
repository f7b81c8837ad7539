"""Read the candidate windows of reads: rows of read, region, start, end and optional strand, in the reads' order."""

import csv
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice, repeat, zip_longest
from operator import itemgetter
from pathlib import Path
from typing import TYPE_CHECKING, cast

import numpy as np
from xopen import xopen

from warpmill.core.arrays import expand_counts
from warpmill.core.collection import Collection, has_declared_attribute
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.text import find_columns

if TYPE_CHECKING:
    import pandas

_BOTH_STRANDS = 2
_STRAND_CODES = {"+": 0, "-": 1} | dict.fromkeys((".", "*", "", "None"), _BOTH_STRANDS)
_REQUIRED_COLUMNS = ("read", "region", "start", "end")
_WINDOW_FIELD_COUNT = 4  # Region index, start, end and strand code.
_MAX_HEADER_LINE_COUNT = 10  # The header is searched for in this number of lines, so that a title may precede it.
_DEFAULT_BLOCK_SIZE = 512  # Rows that are parsed at a time.

# A line number or row index, and the cells of that row.
type Row = tuple[int, Sequence[object]]


def read_candidate_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of the file at `path`. A header may name the columns in any order, among other columns."""
    with wrap_read_errors(path), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        lines = (
            (line_number, line) for line_number, line in enumerate(file, 1) if line.strip("\t;, \n") and line[0] != "#"
        )
        first_lines = list(islice(lines, _MAX_HEADER_LINE_COUNT))
        if not first_lines:
            raise WarpmillError(f"{path}: the file is empty")
        header_index, columns = _find_header([line for _, line in first_lines])
        separator = _detect_separator(first_lines[header_index][1])
        for line_number, line in chain(first_lines[header_index:], lines):
            cells = _split_line(line, separator)
            if columns:
                cells = [cells[column] for column in columns if column < len(cells)]
            yield line_number, cells


def enumerate_candidate_rows(rows: "Iterable[Sequence[object]] | pandas.DataFrame") -> Iterable[Row]:
    """Enumerate a list of `rows`, or a DataFrame, whose columns may be named like those of a file."""
    if not has_declared_attribute(rows, "itertuples"):
        return enumerate(rows)
    frame = cast("pandas.DataFrame", rows)
    columns = _find_candidate_columns(list(map(str, frame.columns)))
    if columns:
        frame = frame.iloc[:, columns]
    return enumerate(frame.astype(object).fillna("").to_numpy().tolist())


def _find_header(lines: list[str]) -> tuple[int, list[int]]:
    """Return the index of the header among `lines` and the columns that it names, or 0 and no columns."""
    for index, line in enumerate(lines):
        columns = _find_candidate_columns(_split_line(line, _detect_separator(line)))
        if columns:
            return index, columns
    return 0, []


def _find_candidate_columns(header: list[str]) -> list[int]:
    """Return the columns of read, region, start, end and any strand, or none if `header` lacks a required name."""
    *required_columns, strand_column = find_columns(header, *_REQUIRED_COLUMNS, "strand")
    if min(required_columns) < 0:
        return []
    return required_columns if strand_column < 0 else [*required_columns, strand_column]


def _detect_separator(line: str) -> str | None:
    """Return the character that separates the required columns of `line`, or None for white space."""
    return next((separator for separator in "\t;," if line.count(separator) >= len(_REQUIRED_COLUMNS) - 1), None)


def _split_line(line: str, separator: str | None) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator or " ")) if '"' in line else line.split(separator)
    return list(map(str.strip, cells))


class CandidateReader:
    """Match a stream of candidate `rows` with a stream of reads in the same order.

    Consecutive reads with one id, such as mates, all get the windows of that id. An error message starts with
    `error_prefix` and the row's number.
    """

    def __init__(
        self, rows: Iterable[Row], regions: Collection, error_prefix: str, block_size: int = _DEFAULT_BLOCK_SIZE
    ) -> None:
        self._error_prefix = error_prefix
        self._region_lengths = regions.lengths
        self._region_index_by_id = {region_id: index for index, region_id in enumerate(regions.ids)}
        self._blocks = batched(self._skip_header(iter(rows)), block_size)
        # The buffered rows, of which the first `_last_read_row_count` belong to the read `_last_read_id`.
        self._row_numbers: list[int] = []
        self._read_ids: list[str] = []
        self._window_blocks = [np.empty((0, _WINDOW_FIELD_COUNT), np.int64)]
        self._last_read_id = ""
        self._last_read_row_count = 0

    def read_windows(self, ids: Sequence[str]) -> np.ndarray:
        """Return the windows of the reads `ids` as rows of (index in `ids`, region index, start, end, strand code)."""
        buffered_ids = self._read_ids
        last_read_id = self._last_read_id
        start = 0
        stop = self._last_read_row_count
        row_ranges: list[int] = []
        for read_id in ids:
            if read_id != last_read_id:
                last_read_id = read_id
                start = stop
                while (stop < len(buffered_ids) or self._buffer_next_block()) and buffered_ids[stop] == read_id:
                    stop += 1
            row_ranges += start, stop
        windows = np.concatenate(self._window_blocks)
        # The last read's rows stay in the buffer, because the next call may start with the same id.
        del buffered_ids[:start]
        del self._row_numbers[:start]
        self._window_blocks = [windows[start:]]
        self._last_read_id = last_read_id
        self._last_read_row_count = stop - start
        starts, stops = np.array(row_ranges, int).reshape(-1, 2).T
        read_indices, ordinals = expand_counts(stops - starts)
        return np.column_stack([read_indices, windows[starts[read_indices] + ordinals]])

    def check_exhausted(self) -> None:
        """Reject any row that remains after the last read."""
        index = self._last_read_row_count
        if index < len(self._read_ids) or self._buffer_next_block():
            reason = f"{self._read_ids[index]!r} is not a read id, or is not in the order of the reads"
            raise self._create_error(self._row_numbers[index], reason)

    def _skip_header(self, rows: Iterator[Row]) -> Iterator[Row]:
        first_row = next(rows, None)
        if first_row is None or self._is_header(first_row[1]):
            return rows
        return chain([first_row], rows)

    def _is_header(self, cells: Sequence[object]) -> bool:
        try:
            _, region_id, start, end, *_ = map(str, cells)
        except (ValueError, TypeError):
            return False
        return region_id not in self._region_index_by_id and not any(map(str.isdigit, start + end))

    def _buffer_next_block(self) -> bool:
        """Parse the next block of rows into the buffer, and return whether there was one."""
        block = next(self._blocks, None)
        if not block:
            return False
        try:
            read_ids, windows = self._parse_block(block)
        except WarpmillError:
            # An error describes the block's first row, so parse the rows singly to find the invalid one.
            for row in block:
                self._parse_block([row])
            raise
        self._row_numbers += map(itemgetter(0), block)
        self._read_ids += read_ids
        self._window_blocks.append(windows)
        return True

    def _parse_block(self, block: Sequence[Row]) -> tuple[list[str], np.ndarray]:
        """Return the read ids of `block`, and its windows as rows of (region index, start, end, strand code)."""
        row_number = block[0][0]
        try:
            columns = zip_longest(*map(itemgetter(1), block), fillvalue="")
            read_ids, region_ids, start_cells, end_cells, *strand_columns = (list(map(str, cells)) for cells in columns)
            region_indices = list(map(self._region_index_by_id.get, region_ids, repeat(-1)))
            strand_codes = _parse_strands(strand_columns, len(block))
            fields = [region_indices, _parse_positions(start_cells), _parse_positions(end_cells), strand_codes]
            windows = np.array(fields, np.int64).T
        except (ValueError, KeyError, TypeError, OverflowError):
            reason = "expected a read, a region, two integers and an optional + or -"
            raise self._create_error(row_number, reason) from None
        self._check_windows(windows, region_ids[0], row_number)
        return read_ids, windows

    def _check_windows(self, windows: np.ndarray, first_region_id: str, first_row_number: int) -> None:
        region_indices, starts, ends, _ = windows.T
        if (region_indices < 0).any():
            raise self._create_error(first_row_number, f"there is no region {first_region_id!r}")
        lengths = self._region_lengths[region_indices]
        if ((starts < 0) | (starts >= ends) | (ends > lengths)).any():
            reason = f"{starts[0]} to {ends[0]} is not a window of {first_region_id!r}, which has length {lengths[0]}"
            raise self._create_error(first_row_number, reason)

    def _create_error(self, row_number: int, reason: str) -> WarpmillError:
        return WarpmillError(f"{self._error_prefix} {row_number}: {reason}")


def _parse_positions(cells: list[str]) -> list[float]:
    """Parse integer `cells` as floats, because R writes 100000 as 1e+05."""
    positions = list(map(float, cells))
    if not all(map(float.is_integer, positions)):
        raise ValueError("a position is not an integer")
    return positions


def _parse_strands(columns: list[list[str]], row_count: int) -> list[int]:
    """Return `row_count` strand codes from the `columns` after the end position, which may be padded with "" cells."""
    if not columns:
        return [_BOTH_STRANDS] * row_count
    return list(map(_STRAND_CODES.__getitem__, map("".join, zip(*columns, strict=True))))
