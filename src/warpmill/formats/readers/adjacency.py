"""Detect and read an adjacency matrix in delimited text. A cell that is neither zero nor empty is an edge."""

import logging
from functools import cache
from itertools import islice
from pathlib import Path

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, create_single_graph
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import is_missing, is_text, parse_number
from warpmill.formats.readers.headers import list_columns
from warpmill.formats.readers.text_table import Row, TextFile

log = logging.getLogger(__name__)

_MAX_EDGE_LIST_WIDTH = 4  # Two vertices, a weight and a time, as in KONECT.
_MIN_MATRIX_WIDTH = 3
_BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}
_EDGE_LIST_HINT = "to read each row as an edge, set format to edge_list"


def read_adjacency_matrix(text: TextFile, options: ReadOptions) -> Graphs | None:
    """Return the graph of `text` if it is an adjacency matrix, or None. Reject a table that could be one."""
    is_stated = options.format == "adjacency"
    width = max(len(row.cells) for row in text.head)
    if width < _MIN_MATRIX_WIDTH and not is_stated:
        return None
    rows = list(islice(text.iterate_rows(text.head[0].offset), width + 2))
    square_matrix = _extract_square_matrix(rows, width)
    if square_matrix is None:
        if is_stated or _resembles_matrix(text.head, abs(len(rows) - width) <= 1):
            raise WarpmillError(
                f"{text.source}: an adjacency matrix must be square and numeric, with the same names for its rows and "
                f"columns; {_EDGE_LIST_HINT}"
            )
        return None
    vertex_ids, values = square_matrix
    if not is_stated and not np.isin(values, (0, 1)).all():
        has_matrix_structure = (values == values.T).all() or not np.ptp(values.diagonal())
        has_names = _MIN_MATRIX_WIDTH <= len(values) < max(len(rows), width)
        if len(values) <= _MAX_EDGE_LIST_WIDTH and not has_matrix_structure and not has_names:
            return None
        raise WarpmillError(
            f"{text.source}: the file was detected as a matrix of weights; to read each non-zero cell as an edge, "
            f"set format to adjacency; {_EDGE_LIST_HINT}"
        )
    log.info("%s: an adjacency matrix of %d vertices", text.source, len(values))
    directed = resolve_directed(options, bool(((values != 0) != (values.T != 0)).any()), text.source)
    graph = create_single_graph(vertex_ids, np.argwhere(values), text.source, directed)
    return graph.simplify_edges(has_both_directions=True)


def resolve_directed(options: ReadOptions, has_directions: bool, path: Path | str) -> bool:
    """Return `options.directed`, or if it is "auto" `has_directions`: whether the file `path` indicates directions."""
    if options.directed != "auto":
        return options.directed
    if has_directions:
        log.info("%s: the edges are directed; to ignore their directions, set directed to false", path)
    return has_directions


def _parse_columns(columns: list[list[str]]) -> np.ndarray:
    """Return the cells of `columns` as (rows, columns), with 0 for a missing value and NaN for text."""

    @cache
    def parse_cell(cell: str) -> float:
        value = 0.0 if is_missing(cell) else parse_number(cell)
        return _BOOLEAN_VALUES.get(cell.lower(), np.nan) if value is None else value

    return np.array([list(map(parse_cell, cells)) for cells in columns]).T


def _extract_square_matrix(rows: list[Row], width: int) -> tuple[list[str], np.ndarray] | None:
    """Return the vertex ids and the values of `rows` of `width` cells, or None unless they are a square of numbers."""
    if abs(len(rows) - width) > 1:
        return None
    columns = list_columns(rows, width)
    values = _parse_columns(columns)
    header = rows[0].cells
    row_names = columns[0]
    # Each candidate has vertex ids and values. R omits the first cell of the header.
    unnamed_candidate = (list(map(str, range(len(rows)))), values)
    candidates = [unnamed_candidate] if header[0] and len(header) == width else []
    for column_names in (header[1:], header):
        if sorted(column_names) == sorted(row_names[1:]) and len(set(column_names)) == width - 1:
            column_by_name = {name: column for column, name in enumerate(column_names, 1)}
            candidates.append((row_names[1:], values[1:, [column_by_name[name] for name in row_names[1:]]]))
    if len(set(header)) == len(header) > _MAX_EDGE_LIST_WIDTH or np.isin(values[1:], (0, 1)).all():
        candidates.append((header, values[1:]))
    if np.isnan(values[:, 0]).all():
        candidates.append((row_names, values[:, 1:]))
    for vertex_ids, matrix in [*candidates, unnamed_candidate]:
        if matrix.shape == (len(set(vertex_ids)),) * 2 and matrix.any() and not np.isnan(matrix).any():
            return vertex_ids, matrix
    return None


def _resembles_matrix(head: list[Row], is_square: bool) -> bool:
    """Return whether the rows `head`, of a table that `is_square` or not, are an invalid matrix and not edges."""
    header, *rows = head
    widths = [len(row.cells) for row in rows]
    if len(head) < _MIN_MATRIX_WIDTH or min(widths) < _MAX_EDGE_LIST_WIDTH:
        return False
    columns = list_columns(rows, max(widths))
    row_names = set(filter(is_text, columns[0]))
    if len(row_names.intersection(header.cells)) >= max(_MIN_MATRIX_WIDTH, len(rows) / 2):
        return True
    values = _parse_columns(columns[1:])
    has_matrix_rows = (is_square and len(columns) > _MAX_EDGE_LIST_WIDTH) or len(row_names) == len(rows)
    return (has_matrix_rows and not np.isnan(values).any()) or bool(np.isin(values, (0, 1)).all())
