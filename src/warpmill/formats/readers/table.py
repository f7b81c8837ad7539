"""The interface that text, Parquet and DataFrame tables share, and references to their columns."""

import logging
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import filterfalse, groupby
from typing import Self
from unicodedata import normalize

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrow import (
    STRING_TYPE,
    encode_scalar,
    join_columns,
    map_in_threads,
    to_numpy,
    to_string_list,
    wrap_numbers,
)
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import COLUMN_RANGE_MARK, ChoiceError, split_column_names
from warpmill.core.text import GROUPED_NUMBER, format_excerpt, is_missing, is_text, normalize_label
from warpmill.formats.readers.numeric_text import InvalidNumberError, parse_batches
from warpmill.formats.readers.times import convert_times, parse_dates, parse_iso_dates

log = logging.getLogger(__name__)

HEAD_ROW_COUNT = 100  # The type of a column is inferred from this number of rows.
_MAX_LISTED_COLUMN_COUNT = 12
_PLAIN_NUMBERS = re.compile(r"(-?[0-9]++(\.[0-9]++)?+(,|\Z))*+")
_QUANTITY = re.compile(r"[-+(<>$€£]*[0-9]+([.,][0-9]+)* ?[^0-9]{0,5}|#.*[!?]|[-.*]+")
_NUMERIC_TYPE_TESTS = (pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean)

# Read options, and the condition under which they are the right ones.
type Choice = tuple[Mapping[str, object], str]


def create_choice_error(location: str, reason: str, *choices: Choice) -> WarpmillError:
    """Return an error at `location` that states `reason` and advises one of `choices`."""

    def format_setting(name: str, value: object) -> str:
        text = str(value).lower() if isinstance(value, bool) else str(value)
        return f"{name} to {text if re.fullmatch(r'\w+', text) else repr(text)}"

    advice = [
        f"{' and '.join(map(format_setting, options, options.values()))} {case}".strip() for options, case in choices
    ]
    return ChoiceError(f"{location}: {reason}; set {', or '.join(advice)}")


def is_text_column(cells: Iterable[str], is_first: bool) -> bool:
    """Return whether most distinct `cells` of a column are text.

    Unless the column `is_first`, cells such as `5%` or `#REF!` count as invalid samples, which must not be skipped.
    """
    distinct_cells = set(cells)
    if _PLAIN_NUMBERS.fullmatch(",".join(distinct_cells)):
        return False
    other_cells = set(filterfalse(is_text, distinct_cells))
    words = distinct_cells - other_cells
    word_count = len(words) if is_first else len(list(filterfalse(_QUANTITY.fullmatch, words)))
    return 2 * word_count > len(distinct_cells) - sum(map(is_missing, other_cells))


@dataclass(kw_only=True)
class Table(ABC):
    """The data rows of a file or DataFrame.

    `names` has one item per column, which is "" without a header. The first `index_count` columns are a pandas index.
    `row_numbers` are the line numbers of text, which has a `separator`, and otherwise the row indices.
    `temporal_columns` are the `text_columns` with a declared type of time. `notes` collects statements for the log.
    """

    source: str
    names: list[str]
    row_numbers: np.ndarray
    has_header: bool = True
    index_count: int = 0
    text_columns: list[int] = field(default_factory=list)
    temporal_columns: list[int] = field(default_factory=list)
    excluded_columns: list[int] = field(default_factory=list)
    separator: str = ""
    decimal: str = "auto"
    is_in_memory: bool = False
    notes: list[str] = field(default_factory=list)

    @property
    def row_count(self) -> int:
        return len(self.row_numbers)

    @abstractmethod
    def read_string_array(self, column: int) -> pa.Array:
        """Return the cells of `column` as trimmed strings, with "" for an empty cell."""

    @abstractmethod
    def read_numbers(self, columns: list[int]) -> np.ndarray:
        """Return the numbers in `columns` as (rows, columns)."""

    @abstractmethod
    def select_rows(self, rows: slice | np.ndarray) -> Self:
        """Return the `rows`, a slice or indices, as a table that shares the names and the notes."""

    def read_rows(self, columns: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the numbers of the sorted `columns` in row order, and how many of them each row has."""
        return self.read_numbers(columns).ravel(), np.full(self.row_count, len(columns))

    def count_cells(self) -> np.ndarray:
        """Return the number of cells in each row."""
        return np.full(self.row_count, len(self.names))

    def check_row_widths(self, width: int, allows_short_rows: bool) -> None:
        """Reject a row with more cells than `width`, or with fewer unless `allows_short_rows`."""
        widths = self.count_cells()
        invalid_rows = np.flatnonzero(widths > width if allows_short_rows else widths != width)
        if invalid_rows.size:
            row = invalid_rows[0]
            raise WarpmillError(f"{self.locate_row(row)}: expected {width} cells, found {widths[row]}")

    def detect_text_columns(self, columns: list[int]) -> None:
        """Set `text_columns` to those of the non-numeric `columns` that are keys or do not spell numbers."""
        head = self.select_rows(slice(HEAD_ROW_COUNT))
        is_typed = len(columns) < len(self.names)
        self.text_columns = [
            column
            for column in columns
            if column < self.index_count + is_typed
            or column in self.temporal_columns
            or is_text_column(head.read_strings(column), column == self.index_count)
        ]

    def read_strings(self, column: int) -> list[str]:
        strings = self.read_string_array(column)
        return to_string_list(strings) if self.row_count > HEAD_ROW_COUNT else strings.to_pylist()

    def read_keys(self, columns: list[int], separator: str = "_") -> list[str]:
        """Return the non-empty cells of `columns` in each row, joined by `separator`."""
        if len(columns) == 1:
            return self.read_strings(columns[0])
        return [separator.join(filter(None, cells)) for cells in zip(*map(self.read_strings, columns), strict=True)]

    def read_times(self, column: int, day_first: bool | None = None) -> list[np.ndarray]:
        """Return each interpretation of a `column` of numbers or dates as numbers with the same order."""
        if column in self.text_columns and (interpretations := parse_dates(self.read_string_array(column), day_first)):
            return interpretations
        with suppress(WarpmillError):
            return [self.read_numbers([column])[:, 0]]
        return []

    def encode_columns(self, columns: list[int]) -> tuple[np.ndarray, pa.Array]:
        """Return a code for each row of `columns`, and the distinct rows in order of first appearance."""
        arrays = list(map(self.read_string_array, columns))
        dictionary_array = (join_columns(*arrays, separator="_") if len(arrays) > 1 else arrays[0]).dictionary_encode()
        return to_numpy(dictionary_array.indices), dictionary_array.dictionary

    def count_keys(self, columns: list[int]) -> int:
        """Return the number of distinct rows in `columns`."""
        return len(self.encode_columns(columns)[1])

    def has_repeated_head(self, column: int) -> bool:
        """Return whether a cell in the first rows of `column` occurs twice, without hashing all distinct cells."""
        strings = self.read_string_array(column)
        head_strings = strings[:HEAD_ROW_COUNT].unique()
        return pc.is_in(strings, head_strings).true_count > len(head_strings)

    def read_categories(self, columns: list[int], noun: str) -> tuple[np.ndarray, list[str]]:
        """Encode `columns` as `encode_columns` does, and reject an empty cell, which the error calls `noun`."""
        codes, dictionary = self.encode_columns(columns)
        categories = to_string_list(dictionary)
        if "" in categories:
            raise WarpmillError(
                f"{self.locate_row(int((codes == categories.index('')).argmax()))}: the {noun} is empty"
            )
        self.warn_about_similar_keys(categories)
        return codes, categories

    def warn_about_similar_keys(self, keys: Iterable[str]) -> None:
        """Warn if two of the distinct ids or labels `keys` differ only in case, Unicode form or a final point."""
        key_by_form: dict[str, str] = {}
        for key in keys:
            if (other_key := key_by_form.setdefault(normalize("NFKC", key).casefold().rstrip("."), key)) != key:
                log.warning("%s: %r and %r are similar, but are read as different values", self.source, other_key, key)
                return

    def read_labels(self, column: int) -> list[str]:
        """Return the normalised class labels in `column`."""
        codes, categories = self.read_categories([column], "label")
        return np.array(list(map(normalize_label, categories)), object)[codes].tolist()

    def locate_row(self, row: int) -> str:
        """Return the source and the line or row number of `row`, for messages."""
        row_number = self.row_numbers[row]
        return f"{self.source}: line {row_number}" if self.separator else f"{self.source}: row {row_number} (from 0)"

    def find_columns(self, references: str | list[str] | None, option_name: str) -> list[int]:
        """Return the columns of the names, numbers and ranges in `references`, the value of `option_name`."""
        if references in self.names:
            references = [str(references)]  # A name may contain commas.
        columns: list[int] = []
        for reference in split_column_names(references):
            first, mark, last = reference.partition(COLUMN_RANGE_MARK)
            if not mark or reference in self.names:
                columns.append(self.find_column(reference, option_name))
                continue
            start, end = sorted(
                [self.find_column(first or "1", option_name), self.find_column(last or "-1", option_name)]
            )
            columns += range(start, end + 1)
        return columns

    def find_column(self, reference: str, option_name: str) -> int:
        """Return the column with the name `reference`, preferably in the same case, or else with that number."""
        for normalize_name in (str, lambda name: re.sub(r"[\s_]", "", name).casefold()):
            name = normalize_name(reference)
            columns = [column for column, other in enumerate(self.names) if other and normalize_name(other) == name]
            if len(columns) == 1:
                return columns[0]
            if columns:
                raise WarpmillError(f"{self.source}: {option_name}: more than one column is named {reference!r}")
        if re.fullmatch(r"-?[1-9][0-9]*", reference):
            with suppress(IndexError):
                return range(self.index_count, len(self.names))[int(reference) - (int(reference) > 0)]
        names = self.describe_columns(range(len(self.names)))
        raise WarpmillError(f"{self.source}: {option_name}: there is no column {reference!r} among {names}")

    def format_columns(self, columns: Iterable[int]) -> str:
        """Return the references for which `find_columns` returns `columns`."""

        def format_column(column: int) -> str:
            name = self.names[column]
            is_usable = name and self.names.count(name) == 1 and "," not in name and COLUMN_RANGE_MARK not in name
            return name if is_usable else str(column - self.index_count + 1)

        references = []
        for _, items in groupby(enumerate(columns), lambda item: item[1] - item[0]):
            run = [column for _, column in items]
            if len(run) > 2:
                references.append(f"{format_column(run[0])}{COLUMN_RANGE_MARK}{format_column(run[-1])}")
            else:
                references += map(format_column, run)
        return ",".join(references)

    def describe_columns(self, columns: Sequence[int]) -> str:
        """Return the quoted names or the numbers of the first of `columns`, for messages."""
        descriptions = [
            format_excerpt(self.names[column]) if self.names[column] else f"column {column - self.index_count + 1}"
            for column in columns[:_MAX_LISTED_COLUMN_COUNT]
        ]
        return ", ".join(descriptions) + (", ..." if len(columns) > _MAX_LISTED_COLUMN_COUNT else "")

    def create_exclusion(self, columns: list[int]) -> dict[str, str]:
        """Return the option that excludes `columns` in addition to `excluded_columns`."""
        return {"exclude_columns": self.format_columns(sorted({*self.excluded_columns, *columns}))}

    def parse_columns(self, batches: list[pa.Array], columns: list[int]) -> np.ndarray:
        """Parse `batches`, the cells of `columns` in column order, as (rows, columns)."""
        values = self.parse_cells(batches, lambda index: (index % self.row_count, columns[index // self.row_count]))
        return values.reshape(len(columns), -1).T

    def parse_cells(
        self, batches: list[pa.Array], find_cell: Callable[[int], tuple[int, int]], dtype: str = "float64"
    ) -> np.ndarray:
        """Parse `batches` into a flat array. `find_cell` maps an index in it to a row and a column, for an error."""
        try:
            return parse_batches(batches, self.decimal, self.separator, dtype)
        except InvalidNumberError as error:
            row, column = find_cell(error.index)
            cell = error.cell.strip()
        excerpt = format_excerpt(cell)
        choices: list[Choice] = [(self.create_exclusion([column]), "to skip its column")]
        if column == 0 and len(self.names) > 1:
            choices = [({"first_column": "id"}, "if the column contains ids or times")]
        reason = (
            f"{excerpt} is not a number" if is_text(cell) else f"{excerpt} has another decimal mark than other cells"
        )
        if self.decimal == "auto" and GROUPED_NUMBER.fullmatch(cell):
            reason = f"{excerpt} could have a decimal mark or a thousands separator"
            choices = [({"decimal": "point"}, "for numbers like 1,234.5"), ({"decimal": "comma"}, "for 1.234,5")]
        raise create_choice_error(self.locate_row(row), reason, *choices)


@dataclass(kw_only=True)
class ColumnTable(Table):
    """A table whose `cells` are Arrow columns, of any type if `separator` is empty and otherwise of strings."""

    cells: pa.Table

    def read_string_array(self, column: int) -> pa.Array:
        def convert_chunk(cells: pa.Array) -> pa.Array:
            strings = cells.cast(STRING_TYPE)
            return pc.utf8_trim_whitespace(strings) if self.separator else pc.coalesce(strings, encode_scalar(""))

        return pa.chunked_array(map_in_threads(convert_chunk, self.cells[column].chunks), STRING_TYPE).combine_chunks()

    def encode_columns(self, columns: list[int]) -> tuple[np.ndarray, pa.Array]:
        if len(columns) > 1 or not self.separator:
            return super().encode_columns(columns)
        # Chunks are encoded in parallel, and only their distinct cells are trimmed.
        chunks = map_in_threads(pc.dictionary_encode, self.cells[columns[0]].chunks)
        raw_cells = pa.chunked_array(chunks).combine_chunks()
        trimmed_cells = pc.utf8_trim_whitespace(raw_cells.dictionary.cast(STRING_TYPE)).dictionary_encode()
        return to_numpy(trimmed_cells.indices)[to_numpy(raw_cells.indices)], trimmed_cells.dictionary

    def read_numbers(self, columns: list[int]) -> np.ndarray:
        if self.separator:
            batches = [chunk for column in columns for chunk in self.cells[column].chunks]
            return self.parse_columns(batches, columns)
        arrays = self.cells.select(columns).columns
        if all(map(is_numeric_type, {array.type for array in arrays})):
            return np.stack(list(map(cast_to_floats, arrays))).T
        return self.parse_columns(list(map(self.read_string_array, columns)), columns)

    def read_times(self, column: int, day_first: bool | None = None) -> list[np.ndarray]:
        if column in self.temporal_columns:
            return [convert_times(self.cells[column].combine_chunks())]
        if self.separator and column in self.text_columns and (times := parse_iso_dates(self.cells[column].chunks)):
            return times
        return super().read_times(column, day_first)

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        return replace(self, cells=select_arrow_rows(self.cells, rows), row_numbers=self.row_numbers[rows])


def select_arrow_rows[RowsT: (pa.Table, pa.ChunkedArray)](cells: RowsT, rows: slice | np.ndarray) -> RowsT:
    """Return the `rows` of `cells`, without a copy if they are a slice."""
    return cells[rows] if isinstance(rows, slice) else cells.take(wrap_numbers(rows))


@cache
def is_numeric_type(data_type: pa.DataType) -> bool:
    return pa.types.is_null(data_type) or any(has_type(data_type) for has_type in _NUMERIC_TYPE_TESTS)


def cast_to_floats(values: pa.ChunkedArray) -> np.ndarray:
    """Cast the numeric `values` to float32 if that is their precision, or else to float64."""
    if pa.types.is_float64(values.type):
        return values.to_numpy()
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.string())  # The direct cast to a float is not correctly rounded.
    fits_float32 = values.type in (pa.float16(), pa.float32())
    return values.cast(pa.float32() if fits_float32 else pa.float64(), safe=False).to_numpy()
