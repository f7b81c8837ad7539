"""Format subgraph patterns as table columns.

Each distinct row of the DFS codes is formatted once, and Arrow joins the strings, so no Python code runs per pattern.
"""

import json
import re

import numpy as np
import pyarrow as pa

from warpmill.core.arrays import compute_offsets
from warpmill.core.arrow import encode_strings, format_numbers, join_columns, join_string_runs, wrap_numbers
from warpmill.core.graphs import Graphs
from warpmill.methods.patterns.dfs_codes import CODE_COLUMN_COUNT, INCOMING, TO_VERTEX, extract_vertex_labels
from warpmill.methods.patterns.smarts import create_smarts_formatter

UNLABELLED_EDGE_TEXT = "-"
UNQUOTED_LABEL_REGEX = r'[^\s(),"]+'
# The text between the two vertices of a row.
UNDIRECTED_MARK = ","
DIRECTION_MARKS = (">", "<")  # Indexed by the bit INCOMING of the edge label.


class PatternFormatter:
    """Format DFS codes with the label names of `graphs`."""

    def __init__(self, graphs: Graphs) -> None:
        vertex_label_names = graphs.vertex_labels.names
        edge_label_names = graphs.edge_labels.names if graphs.edge_labels else [""]
        self._is_directed = graphs.directed
        self._marks = encode_strings(DIRECTION_MARKS if graphs.directed else [UNDIRECTED_MARK])
        self._vertex_label_texts = encode_strings(list(map(_quote_label, vertex_label_names)))
        self._edge_label_texts = encode_strings(
            [_quote_label(name) if name else UNLABELLED_EDGE_TEXT for name in edge_label_names]
        )
        self._json_vertex_labels = encode_strings(list(map(_encode_json, vertex_label_names)))
        self._json_edge_labels = encode_strings([_encode_json(name or None) for name in edge_label_names])
        self._smarts_formatter = create_smarts_formatter(graphs)

    def format_columns(self, codes: np.ndarray, supports: np.ndarray) -> dict[str, pa.Array]:
        """Return the columns for the patterns with the DFS `codes` and `supports`."""
        pattern_count, edge_count = codes.shape[:2]
        vertex_counts = codes[:, :, TO_VERTEX].max(axis=1).astype(np.int64) + 1
        edge_offsets = np.arange(pattern_count + 1) * edge_count
        distinct_rows, row_indices = _encode_rows(codes)
        row_texts, json_edges = self._format_rows(distinct_rows)
        vertex_labels = extract_vertex_labels(codes)[np.arange(edge_count + 1) < vertex_counts[:, None]]
        json_vertex_labels = _look_up_texts(self._json_vertex_labels, vertex_labels)
        vertex_offsets = compute_offsets(vertex_counts)
        columns = {
            "pattern": join_string_runs(row_texts.take(row_indices), edge_offsets, ""),
            "vertices": wrap_numbers(vertex_counts),
            "edges": wrap_numbers(np.full(pattern_count, edge_count)),
            "support": wrap_numbers(supports),
            "vertex_labels": join_columns("[", join_string_runs(json_vertex_labels, vertex_offsets, ", "), "]"),
            "edge_list": join_columns("[", join_string_runs(json_edges.take(row_indices), edge_offsets, ", "), "]"),
        }
        if self._smarts_formatter:
            columns["smarts"] = self._smarts_formatter.format_codes(codes)
        return columns

    def _format_rows(self, rows: np.ndarray) -> tuple[pa.Array, pa.Array]:
        """Return the text of each of the DFS code `rows` in the columns `pattern` and `edge_list`."""
        from_vertices, to_vertices, from_labels, code_labels, to_labels = rows.T
        edge_labels, directions = np.divmod(code_labels, 2 if self._is_directed else 1)
        label_texts = join_columns(
            _look_up_texts(self._vertex_label_texts, from_labels),
            _look_up_texts(self._edge_label_texts, edge_labels),
            _look_up_texts(self._vertex_label_texts, to_labels),
            separator=",",
        )
        marks = _look_up_texts(self._marks, directions)
        row_texts = join_columns(
            "(", format_numbers(from_vertices), marks, format_numbers(to_vertices), ",", label_texts, ")"
        )
        sources = format_numbers(np.where(directions == INCOMING, to_vertices, from_vertices))
        targets = format_numbers(np.where(directions == INCOMING, from_vertices, to_vertices))
        json_labels = _look_up_texts(self._json_edge_labels, edge_labels)
        return row_texts, join_columns("[", sources, ", ", targets, ", ", json_labels, "]")


def _encode_rows(codes: np.ndarray) -> tuple[np.ndarray, pa.Array]:
    """Return the distinct rows of `codes`, and the index among them of each row, in C order."""
    rows = np.ascontiguousarray(codes).reshape(-1, CODE_COLUMN_COUNT)
    row_type = pa.binary(CODE_COLUMN_COUNT * rows.itemsize)
    encoded_rows = pa.Array.from_buffers(row_type, len(rows), [None, pa.py_buffer(rows)]).dictionary_encode()
    distinct_rows = encoded_rows.dictionary
    values = np.frombuffer(distinct_rows.buffers()[1] or b"", rows.dtype, len(distinct_rows) * CODE_COLUMN_COUNT)
    return values.reshape(-1, CODE_COLUMN_COUNT), encoded_rows.indices


def _look_up_texts(texts: pa.Array, indices: np.ndarray) -> pa.Array:
    """Return `texts[i]` for each i of `indices`, in C order."""
    return texts.take(wrap_numbers(indices))


def _encode_json(name: str | None) -> str:
    """Return `name` as a JSON value, without escaping non-ASCII characters."""
    return json.dumps(name, ensure_ascii=False)


def _quote_label(name: str) -> str:
    """Quote `name` if it is ambiguous within a DFS code, so that different patterns never have the same text."""
    is_unambiguous = re.fullmatch(UNQUOTED_LABEL_REGEX, name) and name != UNLABELLED_EDGE_TEXT
    return name if is_unambiguous else _encode_json(name)
