"""Read the labels of records from a metadata table, and tables that map labels to display names."""

import logging
from collections.abc import Sequence
from pathlib import Path

from warpmill.core.errors import WarpmillError
from warpmill.core.text import ID_NAMES, LABEL_NAMES, find_columns, read_utf8
from warpmill.formats.readers.headers import drop_titles, get_column_names
from warpmill.formats.readers.table import Table, create_choice_error
from warpmill.formats.readers.text_table import TextFile, parse_text

log = logging.getLogger(__name__)

_ID_COLUMN_NAMES = ID_NAMES | {"node", "vertex"}
_LABEL_COLUMN_NAMES = LABEL_NAMES | {"cluster"}
_LABEL_KINDS = ("vertex", "edge", "class")
_MAX_ADVISED_COLUMN_COUNT = 3


def look_up_labels(
    ids: Sequence[str], path: Path, source: str, optional_column: str | None = None, label_column: str | None = None
) -> list[str]:
    """Return the label of each of `ids`, the records of `source`, from the table at `path`.

    The columns are as in `read_labels`. The labels are empty if the table lacks `optional_column`.
    """
    label_by_id = read_labels(path, optional_column, label_column, ids)
    if optional_column and not label_by_id:
        return [""] * len(ids)
    labels = []
    for record_id in ids:
        # In a table that warpmill wrote, an apostrophe precedes an id that a spreadsheet would evaluate as a formula.
        label = label_by_id.get(record_id) or label_by_id.get(f"'{record_id}")
        if label is None:
            is_title_start = any(key.startswith(f"{record_id} ") for key in label_by_id)
            hint = "; if the table has whole FASTA or FASTQ titles, set full_titles" if is_title_start else ""
            raise WarpmillError(f"{source}: record {record_id!r} has no label in {path}{hint}")
        labels.append(label)
    return labels


def read_labels(
    path: Path, optional_column: str | None = None, label_column: str | None = None, ids: Sequence[str] = ()
) -> dict[str, str]:
    """Return the non-empty labels at `path` by id. The id column is the one that contains the most of `ids`.

    The labels are in `label_column`, or in the column named `optional_column`, without which there are none.
    """
    table, has_header = _read_metadata(path)
    if optional_column and optional_column not in map(str.lower, table.names):
        return {}
    reference = optional_column or label_column
    stated_column = table.find_column(reference, "label_column") if reference else None
    id_column = _select_id_column(table, set(ids), stated_column)
    record_ids = table.read_strings(id_column)
    labels = table.read_strings(_select_label_column(table, id_column) if stated_column is None else stated_column)
    # Any other header is returned like a row, which is harmless because no record looks it up.
    is_header = table.names[0].lower() in {"0", *_ID_COLUMN_NAMES} and labels[0].lower() in {"1", *_LABEL_COLUMN_NAMES}
    first_row = int(has_header or (is_header and record_ids.count(record_ids[0]) > 1))
    label_by_id: dict[str, str] = {}
    for row in range(first_row, table.row_count):
        if labels[row] and record_ids[row] and label_by_id.setdefault(record_ids[row], labels[row]) != labels[row]:
            reason = f"{record_ids[row]!r} already has another label, {label_by_id[record_ids[row]]!r}"
            raise WarpmillError(f"{table.locate_row(row)}: {reason}")
    table.warn_about_similar_keys(set(labels[1:]))
    return label_by_id


def read_label_names(path: Path) -> dict[str, dict[str, str]]:
    """Return the display name of each label in the table at `path`, by label kind: vertex, edge or class.

    A header is returned like any other row, which has no effect because no vertex, edge or class has that label.
    """
    text = _parse_without_titles(path)
    first_row = text.head[0]
    columns = find_columns(first_row.cells, "kind", "label", "name")
    if columns[0] < 0:  # A first column with any other name contains the kinds.
        columns[0] = 0 if first_row.cells[0] and 0 not in columns else -1
    names_by_kind: dict[str, dict[str, str]] = {}
    for line_number, _, cells, _ in text.iterate_rows(first_row.offset, first_row.line_number):
        location = f"{path}: line {line_number}"
        if min(columns[1:]) >= 0:
            cells = [cells[column] for column in columns if 0 <= column < len(cells)]
        kind = cells[0].lower() if len(cells) == 3 else "vertex"
        if len(cells) not in (2, 3) or (line_number > first_row.line_number and kind not in _LABEL_KINDS):
            raise WarpmillError(f"{location}: expected a label and its name, optionally after vertex, edge or class")
        label, name = cells[-2:]
        if names_by_kind.setdefault(kind, {}).setdefault(label, name) != name:
            raise WarpmillError(f"{location}: the label {label!r} already has another name")
    return names_by_kind


def _parse_without_titles(path: Path) -> TextFile:
    text = parse_text(read_utf8(path), path, keeps_records=True)
    drop_titles(text)
    return text


def _read_metadata(path: Path) -> tuple[Table, bool]:
    """Return the table at `path`, and whether its first row is certainly a header. That row is also its names."""
    text = _parse_without_titles(path)
    first_row = text.head[0]
    names = first_row.cells
    start = first_row
    if min(find_columns(names, _ID_COLUMN_NAMES, _LABEL_COLUMN_NAMES)) >= 0 or text.content[start.offset] == ord('"'):
        names = get_column_names(text.head)
        start = text.head[len(names) > len(first_row.cells)]
    elif len(names) > 2:
        names = text.get_commented_header(allows_space=False) or names
    table = text.read_table(start, names + [""] * (2 - len(names)))
    table.check_row_widths(max(len(names), 2), allows_short_rows=True)
    return table, start is first_row and not names[0] and len(names) > 2


def _select_id_column(table: Table, ids: set[str], label_column: int | None) -> int:
    """Return the column other than `label_column` that contains `ids`, preferring one with the name of an id."""
    columns = [column for column in range(len(table.names)) if column != label_column]
    is_plain_pair = len(table.names) == 2 and min(find_columns(table.names, _ID_COLUMN_NAMES, _LABEL_COLUMN_NAMES)) < 0
    if is_plain_pair and not ids.isdisjoint(table.read_strings(columns[0])):
        return columns[0]

    def rank_column(column: int) -> tuple[bool, int, bool]:
        match_count = len(ids.intersection(table.read_strings(column)))
        is_named = table.names[column].lower() in _ID_COLUMN_NAMES
        return is_named and (match_count > 0 or not ids), match_count, bool(table.names[column])

    return max(columns, key=rank_column)


def _select_label_column(table: Table, id_column: int) -> int:
    """Return the only column that can contain labels beside `id_column`, or else the one with the name of a label."""
    columns = [column for column in range(len(table.names)) if column != id_column]
    if len(columns) > 1 and not table.names[0] and id_column:
        columns = columns[1:]  # The row names of pandas or R.
    named_columns = [column for column in columns if table.names[column].lower() in _LABEL_COLUMN_NAMES]
    if len(columns) > 1 and not named_columns:
        choices = [({"label_column": table.format_columns([column])}, "") for column in columns]
        reason = f"the labels could be in any of {table.describe_columns(columns)}"
        raise create_choice_error(table.source, reason, *choices[:_MAX_ADVISED_COLUMN_COUNT])
    column = (named_columns or columns)[0]
    has_display_names = table.names[column].lower() == "label" and len(columns) > 1
    if has_display_names and table.count_keys([column]) == table.row_count:
        message = "%s: every row has a different value in %r; set label_column to take the labels from another column"
        log.warning(message, table.source, table.names[column])
    return column
