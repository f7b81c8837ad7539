"""Infer the header row and the roles of the columns of an edge list."""

import logging
import re
import string
from itertools import combinations
from pathlib import Path

import pyarrow.compute as pc

from warpmill.core.arrow import encode_strings, to_string_list
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions, split_column_names
from warpmill.core.text import find_columns, format_excerpt, is_fractional_attribute, is_text, parse_number
from warpmill.formats.readers.headers import create_header_error, get_column_names, list_columns
from warpmill.formats.readers.labels import read_labels
from warpmill.formats.readers.table import Table
from warpmill.formats.readers.text_table import TextFile

log = logging.getLogger(__name__)

_ENDPOINT_NAMES = [("source", "target"), ("from", "to"), ("src", "dst"), ("node1", "node2"), ("vertex1", "vertex2")]
_EDGE_FIELD_COUNT = 3  # Two vertices and a label.
_SAMPLE_ROW_COUNT = 5000  # The columns of vertices are inferred from this number of rows.
_MAX_COMPARED_COLUMN_COUNT = 8
_MAX_EXAMPLE_ROW_COUNT = 10  # A longer list whose only vertex 0 is in a first row 0,1 may count its vertices from 1.
_MIN_OVERLAP_RATIO = 4  # Another pair of columns competes with the first two if it overlaps this many times more.
_CHARACTER_CLASSES = str.maketrans(string.ascii_letters + string.digits, "a" * 26 + "A" * 26 + "0" * 10)
_YEAR = re.compile("(19|20)[0-9]{2}")  # A number that may name a column.
_COLUMNS_HINT = "set columns to the source, the target and optionally the edge label, by name or by number from 1"


def read_edge_table(text: TextFile, options: ReadOptions) -> Table:
    """Return the edges of `text`, under the names of its header row or of the comment above its first edge.

    Such a comment satisfies `options.header`.
    """
    table = text.read_table(text.head[0], [])
    names = [] if options.header is False else text.get_commented_header(allows_space=True)
    has_header = None if options.header == "auto" else options.header
    if has_header is None or names:
        detected_header = _detect_header(text, table, options)
        if detected_header is not None or _find_named_endpoints(names):
            has_header = bool(detected_header)
    if has_header is None:
        excerpt = format_excerpt(" ".join(text.head[0].cells))
        raise create_header_error(text, f"the first row, {excerpt}, could be a header or an edge")
    if has_header:
        table = table.select_rows(slice(1, None))
        has_row_numbers = all(row.cells[0].isdecimal() for row in text.head[1:])
        names = get_column_names(text.head) if has_row_numbers else text.head[0].cells
    if not table.row_count:
        raise WarpmillError(f"{text.source}: there are no edges")
    table.notes.append(f"an edge list whose first row is {'a header' if has_header else 'an edge'}")
    table.names[: len(names)] = names
    table.has_header = bool(names)
    if not options.columns:
        _check_widths(table, len(names))
    return table


def select_edge_columns(table: Table, options: ReadOptions) -> list[int]:
    """Return the source, the target and any label column of `table`, which `options.columns` may state."""
    if options.columns:
        columns = table.find_columns(options.columns, "columns")
        if not 2 <= len(set(columns)) == len(columns) <= _EDGE_FIELD_COUNT:
            raise WarpmillError(f"{table.source}: {_COLUMNS_HINT} (got {options.columns!r})")
        return columns
    endpoint_columns = _find_named_endpoints(table.names) or _infer_endpoints(table)
    first_column = int(table.has_header and not table.names[0])
    candidates = [*find_columns(table.names, "label"), *range(first_column, len(table.names))]
    label_columns = [column for column in candidates if column not in (-1, *endpoint_columns)][:1]
    if label_columns and is_fractional_attribute(to_string_list(table.encode_columns(label_columns)[1])):
        return endpoint_columns
    return endpoint_columns + label_columns


def _detect_header(text: TextFile, table: Table, options: ReadOptions) -> bool | None:
    """Return whether the first row of `text` and of its `table` is a header, or None if that is ambiguous."""
    names = text.head[0].cells
    stated_names = [name.lower() for name in split_column_names(options.columns) if not name.isdecimal()]
    is_named = max(find_columns(names, set(stated_names))) >= 0 or _find_named_endpoints(names)
    if is_named or (len(names) > 2 and not names[0]):
        return True
    if table.row_count == 1:
        return False
    columns = list_columns(text.head[1:], len(names))
    is_numeric = [any(cells) and not any(map(is_text, cells)) for cells in columns]
    name_mask = [is_text(name) and has_numbers for name, has_numbers in zip(names, is_numeric, strict=True)]
    if any(name_mask[2:]):
        return True
    recurring_names = _find_recurring_names(text, table)
    if names == list(map(str, range(len(names)))):
        return _detect_pandas_header(text, recurring_names) if all(is_numeric[:2]) else not recurring_names
    if not recurring_names.isdisjoint(names[:2]):
        return False
    if any(name_mask):
        return True
    vertex_ids = [cell for cells in columns[:2] for cell in cells]
    label_by_id = {}
    if options.labels:
        label_by_id = read_labels(Path(options.labels), label_column=options.label_column, ids=names + vertex_ids)
    value_names = names[:2] + [name for name in names[2:] if not _YEAR.fullmatch(name)]
    has_numbers = any(parse_number(name) is not None for name in value_names)
    if recurring_names or has_numbers or label_by_id.keys() >= set(names[:2]):
        return False
    if label_by_id:
        return True
    return False if _resembles_vertices(names[:2], vertex_ids) else None


def _find_recurring_names(text: TextFile, table: Table) -> set[str]:
    """Return the cells of the first row of `text` that occur in later rows, or in any later edge of its `table`."""
    names = text.head[0].cells
    recurring_names = set(names).intersection(cell for row in text.head[1:] for cell in row.cells)
    if not recurring_names.issuperset(names[:2]):
        for column in range(min(len(table.names), _EDGE_FIELD_COUNT)):
            cells = table.read_string_array(column)[1:]
            recurring_names.update(to_string_list(cells.filter(pc.is_in(cells, encode_strings(names))).unique()))
    return recurring_names


def _detect_pandas_header(text: TextFile, recurring_names: set[str]) -> bool | None:
    """Return None if the first row of `text`, 0,1 above numbers, may be pandas' header, and otherwise False."""
    if text.separator == " " or text.comments:
        return False
    if "0" not in recurring_names and ("1" not in recurring_names or len(text.head) > _MAX_EXAMPLE_ROW_COUNT):
        return None
    log.warning("%s: the first row, 0 and 1, is read as an edge; set header to true if pandas wrote it", text.source)
    return False


def _resembles_vertices(names: list[str], vertex_ids: list[str]) -> bool:
    """Return whether `names` have the character classes of `vertex_ids`, the endpoints of other edges.

    Without digits that is weak evidence, so then the other edges must be isolated too.
    """
    stem = names[0][:-1]
    if names == [f"{stem}1", f"{stem}2"] and not any(vertex_id.startswith(stem) for vertex_id in vertex_ids):
        return False
    vertex_shapes = {vertex_id.translate(_CHARACTER_CLASSES) for vertex_id in vertex_ids}
    if any(name.translate(_CHARACTER_CLASSES) not in vertex_shapes for name in names):
        return False
    return all(re.search("[0-9]", name) for name in names) or len(set(vertex_ids)) == len(vertex_ids)


def _check_widths(table: Table, name_count: int) -> None:
    """Reject a row that is wider than an edge, unless `name_count` column names or all rows of `table` are as wide."""
    widths = table.count_cells()
    row = int(widths.argmax())
    if widths[row] > max(_EDGE_FIELD_COUNT, name_count or widths.min()):
        raise WarpmillError(
            f"{table.locate_row(row)}: expected two vertices and an optional label, found {widths[row]} cells; "
            f"if the other cells are attributes, {_COLUMNS_HINT}"
        )


def _find_named_endpoints(names: list[str]) -> list[int]:
    """Return the columns that `names` declare as the source and the target, or an empty list."""
    pairs = (find_columns(names, *endpoint_names) for endpoint_names in _ENDPOINT_NAMES)
    return next((pair for pair in pairs if min(pair) >= 0), [])


def _infer_endpoints(table: Table) -> list[int]:
    """Return the first two columns of `table` after any row index, and reject them if the content contradicts that."""
    if len(table.names) < 2:
        raise WarpmillError(f"{table.locate_row(0)}: expected two vertices, found one cell")
    sample = table.select_rows(slice(_SAMPLE_ROW_COUNT))
    columns = list(map(sample.read_strings, range(min(len(table.names), _MAX_COMPARED_COLUMN_COUNT))))
    if len(columns) > 2:
        has_row_index = _is_row_index(columns[0]) and all(any(map(is_text, cells)) for cells in columns[1:3])
        if table.has_header and (has_row_index or not table.names[0]):
            return [1, 2]
        if pair := _find_competing_endpoints(table, columns):
            reason = f"the vertices could be in columns 1,2 or in columns {pair[0] + 1},{pair[1] + 1}"
            raise WarpmillError(f"{table.source}: {reason}; {_COLUMNS_HINT}")
    fractional_column_count = sum(is_fractional_attribute(set(cells)) for cells in columns[:2])
    if fractional_column_count == 1 or (fractional_column_count and set(columns[0]).isdisjoint(columns[1])):
        raise WarpmillError(f"{table.source}: columns 1,2 contain fractions instead of vertices; {_COLUMNS_HINT}")
    return [0, 1]


def _find_competing_endpoints(table: Table, columns: list[list[str]]) -> tuple[int, int] | None:
    """Return a pair of `columns`, the first rows of `table`, that could be the endpoints instead of the first two."""

    def compute_overlap(pair: tuple[int, int]) -> float:
        first_cells, second_cells = (cell_sets[column] for column in pair)
        return len(first_cells & second_cells) / max(len(first_cells), len(second_cells), 1)

    cell_sets = [set(cells) - {""} for cells in columns]
    has_text = [any(map(is_text, cells)) for cells in cell_sets]
    min_overlap = _MIN_OVERLAP_RATIO * compute_overlap((0, 1))
    # Integer columns share values by chance, so only text columns are compared.
    text_pairs = [pair for pair in combinations(range(len(columns)), 2) if has_text[pair[0]] and has_text[pair[1]]]
    if text_pairs and compute_overlap(best_pair := max(text_pairs, key=compute_overlap)) > min_overlap:
        return best_pair
    if is_fractional_attribute(cell_sets[2]):
        return None
    names = table.names
    row_count = len(columns[0])
    if table.has_header and len(cell_sets[0]) == row_count and has_text[1] == has_text[2]:
        # The first column could contain edge ids, unless the names form a pair such as gene1 and gene2.
        has_paired_names = len(names[0]) > 1 and names[0][:-1] == names[1][:-1]
        is_edge_id = _is_row_index(columns[0]) or compute_overlap((1, 2)) > min_overlap
        if is_edge_id and not has_paired_names and names[2].lower() != "label":
            return 1, 2
    if not min_overlap and has_text[1] and has_text[0] == has_text[2]:
        # The second column could be a relation, as in SIF, or the rest of an id that contains a space.
        has_repeated_pairs = 2 * len(set(zip(*columns[:2], strict=True))) <= row_count
        if 2 * len(cell_sets[1]) <= len(cell_sets[2]) or (has_repeated_pairs and len(cell_sets[2]) > 1):
            return 0, 2
    return None


def _is_row_index(cells: list[str]) -> bool:
    """Return whether `cells` count from 0 or from 1."""
    return any(cells == list(map(str, range(start, start + len(cells)))) for start in (0, 1))
