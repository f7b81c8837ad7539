"""Read a table of series from CSV, TSV or space-separated text."""

import re
from pathlib import Path

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import COLUMN_RANGE_MARK, ReadOptions, split_column_names
from warpmill.core.text import format_excerpt, is_missing, is_text, read_utf8
from warpmill.formats.readers import headers
from warpmill.formats.readers.record_table import is_record_table, parse_record_table
from warpmill.formats.readers.table import Table, create_choice_error
from warpmill.formats.readers.text_table import DEFAULT_BATCH_BYTES, Row, TextFile, parse_text, resembles_record
from warpmill.formats.readers.wide_table import is_ucr_split

# A number with an optional decimal comma.
_DECIMAL_COMMA_ROW = re.compile(r"[-+]?[0-9]+(,[0-9]+([eE][-+]?[0-9]+)?)?")
_MAX_FOOTER_BYTES = 2000


def read_file(path: Path, options: ReadOptions, batch_bytes: int = DEFAULT_BATCH_BYTES) -> Table | Collection:
    """Read `path` as series if warpmill wrote it, or else as a table without its title and header rows."""
    content = read_utf8(path)
    if is_record_table(content):
        return parse_record_table(content, path, options)
    has_key_column = options.first_column in ("id", "label") or bool(options.id_column or options.value_column)
    text = parse_text(content, path, keeps_records=has_key_column)
    text.batch_bytes = batch_bytes
    del content
    for line_number, comment in text.comments.items():
        if resembles_record(comment, text.separator):
            reason = f"{format_excerpt(comment)} could be a record or a comment, which requires a space after the #"
            choice = {"first_column": "id"}, "if it is a record"
            raise create_choice_error(f"{path}: line {line_number}", reason, choice)
    if options.header is not False:
        headers.drop_titles(text)
    names, rows = _split_header(text, options, has_key_column)
    text.notes.append("the first row is a header" if names else "the first row is data")
    if not rows:
        raise WarpmillError(f"{path}: there are no rows of data, only a header or lines of text")
    if (
        (not names or len(text.head[0].cells) < 2)
        and options.first_column == "auto"
        and _has_split_decimals(text, rows, options)
    ):
        text.separator = ";"
        names = names[-1:]
    if len(names) > 1:
        _drop_footer(text)
    table = text.read_table(rows[0], names, options.series_in == "columns")
    table.decimal = options.decimal
    rows = [row for row in rows if row.offset < len(text.content)]
    table.text_columns = [column for column in headers.find_text_columns(rows) if column < len(table.names)]
    return table


def _split_header(text: TextFile, options: ReadOptions, has_key_column: bool) -> tuple[list[str], list[Row]]:
    """Return the column names of `text`, which are none without a header, and its first rows of data."""
    first_row, *rows = text.head
    label_column = None if options.labels else options.label_column
    values = (options.id_column, options.value_column, label_column, options.columns, options.exclude_columns)
    references = {
        end for value in values for item in split_column_names(value) for end in item.split(COLUMN_RANGE_MARK)
    }
    width = max(row.width for row in text.head)
    has_names = not all(re.fullmatch(r"-?[1-9][0-9]*", name) and int(name) <= width for name in references - {""})
    if options.header is False:
        if has_names:
            raise WarpmillError(f"{text.source}: the options name columns, so header cannot be false")
        return [], text.head
    is_cited = bool(options.value_column) and references <= set(first_row.cells)
    if options.header is True or has_names or (is_cited and is_text(first_row.cells[0])):
        commented_names = text.get_commented_header(allows_space=has_names)
        has_words = all(is_text(cell) or not cell for cell in first_row.cells)
        if commented_names and not has_words and not references & set(first_row.cells):
            return commented_names, text.head
    elif not headers.has_header(text, has_key_column):
        if is_cited:
            raise headers.create_header_error(
                text, "the options could refer to cells of the first row, or to positions"
            )
        return [], text.head
    if unit_row_count := headers.count_unit_rows(rows):
        text.notes.append(f"skipped the text between the header and line {rows[unit_row_count].line_number}")
    rows = rows[unit_row_count:]
    return headers.get_column_names([first_row, *rows]), rows


def _has_split_decimals(text: TextFile, rows: list[Row], options: ReadOptions) -> bool:
    """Return whether `rows` of two comma-separated integers are one column. Reject them unless `options` tell."""
    if text.separator != "," or len(rows) < 2 or is_ucr_split(text.source) or options.decimal == "point":
        return False
    pairs = [row for row in rows if len(row.cells) == 2]
    lines = (",".join(row.cells) for row in rows)
    if not pairs or not all(_DECIMAL_COMMA_ROW.fullmatch(line) or is_missing(line) for line in lines):
        return False
    if options.decimal == "comma":
        return True
    reason = f"{format_excerpt(','.join(pairs[0].cells))} could be one number with a decimal comma or two numbers"
    choices = ({"decimal": "comma"}, "if it is one"), ({"decimal": "point"}, "if it is two")
    raise create_choice_error(f"{text.source}: line {pairs[0].line_number}", reason, *choices)


def _drop_footer(text: TextFile) -> None:
    """Remove the last lines of `text` if they follow a blank row and have one cell of several words each."""
    separator = text.separator
    note = rf'\n(?:"[^"\n]* [^"\n]*"|[^{separator}\n]* [^{separator}\n]*){separator}*'
    pattern = re.compile(rf"\n{separator}*(?:{note})+\n?\Z".encode())
    footer = pattern.search(text.content, max(0, len(text.content) - _MAX_FOOTER_BYTES))
    if footer and separator != " " and footer.start() > text.head[1].offset:
        text.notes.append("skipped the text below the table")
        text.content = text.content[: footer.start()].rstrip(f"{separator}\n".encode())
