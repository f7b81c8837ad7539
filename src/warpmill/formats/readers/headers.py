"""Detect the titles and the header in the first rows of delimited text."""

import re
from itertools import pairwise, takewhile, zip_longest

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.text import KEY_NAMES, format_excerpt, is_fraction, is_text, parse_number
from warpmill.formats.readers.table import create_choice_error, is_text_column
from warpmill.formats.readers.text_table import Row, TextFile
from warpmill.formats.readers.times import is_evenly_spaced, is_monotonic, is_whole, is_year_range

_EDGE_COLUMN_COUNT = 40  # Text is searched for in this number of columns at each end of a table.
_YEAR = re.compile(r"(19|20)[0-9]{2}")
_ZERO_PADDED_LINE = re.compile(r"^0[0-9]+$", re.M)
_ID_COLUMN_NAME = re.compile(
    r"gene|sample|country|subject|patient|sensor|station|symbol|probe|.*[ _.](id|name|code)", re.I
)
# Evenly spaced integers are an axis if there are _MIN_AXIS_LENGTH of them, or if they start at _MIN_LARGE_AXIS_VALUE.
_MIN_AXIS_LENGTH = 5
_MIN_LARGE_AXIS_VALUE = 100


def list_columns(rows: list[Row], width: int) -> list[list[str]]:
    """Return the first `width` columns of `rows`, with "" for the cells that a short row lacks."""
    columns = zip_longest(range(width), *(row.cells[:width] for row in rows), fillvalue="")
    return [list(map(str, cells)) for _, *cells in columns]


def drop_titles(text: TextFile, is_edge_list: bool = False) -> None:
    """Drop the titles from `text.head`: narrow rows above a header, and rows of text above a blank line.

    With `is_edge_list`, a row whose first cell occurs again is an edge.
    """
    rows = [row for row in text.head if any(row.cells)]
    table_width = max((len(row.cells) for row in rows[1:]), default=1)
    start = None
    could_be_title = True
    for index, (row, next_row) in enumerate(pairwise(rows)):
        cells = list(filter(None, row.cells))
        next_cells = next_row.cells[:_EDGE_COLUMN_COUNT]
        has_only_words = all(map(is_text, cells[:_EDGE_COLUMN_COUNT]))
        is_above_blank = next_row.line_number > row.line_number + 1
        is_sentence = text.separator == " " and is_above_blank and has_only_words and _is_name(next_cells[-1])
        if not is_text(cells[0]) or (len(cells) == table_width > 1 and not is_sentence):
            break
        if is_edge_list and len(cells) > 1 and any(cells[0] in later_row.cells for later_row in rows[index + 1 :]):
            break
        could_be_title &= len(cells) == 1 or any(map(is_text, cells[1:_EDGE_COLUMN_COUNT]))
        if table_width == 1:
            is_title = _is_name(next_cells[0]) and (is_above_blank or is_text(next_cells[0].split()[-1]))
        elif len(cells) == 1:
            is_title = is_above_blank or is_edge_list or not next_cells[0] or any(map(is_text, next_cells[1:]))
        else:
            is_title = is_above_blank
        # pandas and R write a header without a name for the first column.
        could_be_names = not row.cells[0] or (index == 0 and row.width + 1 == table_width and not is_above_blank)
        has_names = all(is_text(cell) or (has_only_words and _YEAR.fullmatch(cell)) for cell in next_cells)
        has_names &= any(not all(map(is_text, later_row.cells)) for later_row in rows[index + 2 : index + 5])
        if (could_be_title and is_title) or (
            has_names and len(next_row.cells) == table_width > 1 and not could_be_names
        ):
            start = next_row
        elif len(row.cells) == table_width:
            break
    if start:
        text.notes.append(f"skipped the title above line {start.line_number}")
        text.head = text.head[text.head.index(start) :]


def find_text_columns(rows: list[Row]) -> list[int]:
    """Return the columns at either end of `rows` in which most cells are text, or zero-padded ids."""
    width = max((len(row.cells) for row in rows), default=0)
    columns = sorted({*range(width)[:_EDGE_COLUMN_COUNT], *range(width)[-_EDGE_COLUMN_COUNT:]})
    text_columns = []
    for column in columns:
        cells = (row.cells[column] for row in rows if column < len(row.cells) and row.cells[column])
        first_cell = next(cells, "")
        if (column == 0 or is_text(first_cell)) and is_text_column([first_cell, *cells], column == 0):
            text_columns.append(column)
    first_cells, last_cells = ("\n".join([row.cells[column] for row in rows]) for column in (0, -1))
    has_padded_ids = _ZERO_PADDED_LINE.search(first_cells) and not _ZERO_PADDED_LINE.search(last_cells)
    return sorted({0, *text_columns}) if has_padded_ids else text_columns


def get_column_names(rows: list[Row]) -> list[str]:
    """Return the first of `rows` as a header, with an empty name for R's column of distinct row names."""
    names = rows[0].cells
    row_names = [row.cells[0] for row in rows[1:]]
    is_wider = max((len(row.cells) for row in rows[1:]), default=0) == len(names) + 1
    has_row_names = names[0] and is_wider and all(row.width > len(names) for row in rows[1:])
    if has_row_names and len(set(row_names)) == len(row_names) and not any(map(is_fraction, row_names)):
        return ["", *names]
    return names


def has_header(text: TextFile, has_key_column: bool) -> bool:
    """Return whether the first row of `text` is a header, and reject an ambiguous row.

    `has_key_column` is true if the options declare that the first column contains ids or labels.
    """
    first_row, *rows = text.head
    cells = first_row.cells[:_EDGE_COLUMN_COUNT]
    if all(map(is_text, cells)) and rows and not is_text(rows[0].cells[-1]) and len(cells) > 1:
        return True
    text_columns = find_text_columns(rows)
    has_key_column = has_key_column or 0 in text_columns
    has_row_names = len(get_column_names(text.head)) > len(first_row.cells)
    numbers = _parse_row(cells[has_key_column:])
    words = [cell for column, cell in enumerate(cells) if column and column not in text_columns and is_text(cell)]
    word_count = sum(map(is_text, cells))
    has_years = len(numbers) > 1 and is_year_range(numbers) and is_monotonic(numbers)
    has_years = has_years and not any(is_year_range(_parse_row(row.cells[1:_EDGE_COLUMN_COUNT])) for row in rows[:1])

    if len(cells) == 1:
        if word_count and has_key_column and not has_row_names:
            raise create_header_error(text, f"{format_excerpt(cells[0])} could be a title or a series with no samples")
        return _is_name(cells[0]) or (bool(word_count) and cells[0][-1].isalpha())
    if (words or word_count > 1) and not any(parse_number(cell) is not None for cell in cells):
        return True
    if rows and (cells[0].lower() in KEY_NAMES - {"t"} or (has_years and (words or word_count > 1))):
        return True
    if words:
        if is_text(cells[0]) and is_evenly_spaced(numbers) and is_whole(numbers):
            return True
        raise create_header_error(text, f"{format_excerpt(words[0])} is not a number, but other cells of the row are")
    if _is_range_header(text, has_row_names, 0 in text_columns):
        return True
    is_increasing = len(numbers) > 1 and (np.diff(_parse_row(cells[1:])) > 0).all()
    if rows and is_increasing and _ID_COLUMN_NAME.fullmatch(cells[0]):
        return True
    if rows and (has_years or _is_axis(numbers, rows)):
        raise create_header_error(text, "the first row increases in equal steps, so it could be times or a series")
    if not cells[0] and has_key_column:
        raise create_header_error(text, "the first row has numbers but no id, so it could be a header or a series")
    if rows and is_text(cells[0]) and not has_key_column and not any(is_text(row.cells[0]) for row in rows):
        reason = f"{format_excerpt(cells[0])} is not a number, but the other cells of its row and column are"
        raise create_header_error(text, reason)
    return False


def count_unit_rows(rows: list[Row]) -> int:
    """Return how many `rows` directly below a header contain only text, as units do, and cannot be records."""
    text_rows = list(takewhile(lambda row: all(map(_is_name, filter(None, row.cells))), rows))
    if len(text_rows) == len(rows) or not any(is_text(cell) for row in text_rows for cell in row.cells[1:]):
        return 0
    has_ids = any(row.cells[0] for row in text_rows) and not re.match(r"[-+]?\d", rows[len(text_rows)].cells[0])
    return 0 if has_ids else len(text_rows)


def create_header_error(text: TextFile, reason: str) -> WarpmillError:
    choices = ({"header": True}, "if the row names the columns"), ({"header": False}, "if it is data")
    return create_choice_error(f"{text.source}: line {text.head[0].line_number}", reason, *choices)


def _is_name(cell: str) -> bool:
    """Return whether `cell` is text that does not start with a digit, as a malformed number does."""
    return is_text(cell) and not re.match(r"\W*\d", cell)


def _parse_row(cells: list[str]) -> np.ndarray:
    return np.array([number for number in map(parse_number, cells) if number is not None])


def _has_fractions(rows: list[Row]) -> bool:
    return any(is_fraction(cell) for row in rows for cell in row.cells)


def _is_range_header(text: TextFile, has_row_names: bool, has_text_ids: bool) -> bool:
    """Return whether the first row of `text` is pandas' default header 0, 1, 2, ..., and reject an ambiguous row."""
    first_row, *rows = text.head
    cells = first_row.cells
    has_index_name = not cells[0] or (is_text(cells[0]) and len(cells) > 2)
    if not all(cell == str(index) for index, cell in enumerate(cells[has_index_name:])):
        return False
    spans_table = all(len(row.cells) <= len(cells) for row in rows)
    if not cells[0] or (has_text_ids and has_row_names) or (spans_table and _has_fractions(rows)):
        return True
    if spans_table or has_row_names:
        raise create_header_error(text, "the first row is the range 0, 1, 2, ..., so it could be a header or a series")
    return False


def _is_axis(numbers: np.ndarray, rows: list[Row]) -> bool:
    """Return whether the `numbers` of a first row resemble times or wavelengths, unlike the `rows` below."""
    if not is_evenly_spaced(numbers):
        return False
    is_long = len(numbers) >= _MIN_AXIS_LENGTH
    if is_whole(numbers) and 0 <= numbers[0] < numbers[1] and _has_fractions(rows):
        return is_long or numbers[0] >= _MIN_LARGE_AXIS_VALUE
    samples = [_parse_row(row.cells[1:_EDGE_COLUMN_COUNT]) for row in rows]
    is_distant = is_long and numbers.min() >= _MIN_LARGE_AXIS_VALUE
    return is_distant and not any(is_evenly_spaced(row) or (row >= numbers.min()).any() for row in samples)
