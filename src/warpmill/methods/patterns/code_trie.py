"""Parse the column `pattern` of a subgraph table into a trie of DFS codes.

A node is a prefix of a code, and so a connected subpattern. A graph can contain a node only if it contains its parent.
"""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.text import format_excerpt
from warpmill.methods.patterns.dfs_codes import (
    CODE_COLUMN_COUNT,
    EDGE_LABEL,
    FROM_LABEL,
    FROM_VERTEX,
    INCOMING,
    TO_LABEL,
    TO_VERTEX,
    extract_vertex_labels,
)
from warpmill.methods.patterns.notation import (
    DIRECTION_MARKS,
    UNDIRECTED_MARK,
    UNLABELLED_EDGE_TEXT,
    UNQUOTED_LABEL_REGEX,
)
from warpmill.methods.patterns.options import MAX_VERTICES

_LABEL_REGEX = rf'(?:{UNQUOTED_LABEL_REGEX}|"(?:[^"\\\0-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{{4}})*")'
_ROW_TEXT = re.compile(rf"\([0-9]{{1,2}}[,<>][0-9]{{1,2}}(?:,{_LABEL_REGEX}){{3}}\)")
_ROW_FIELDS = re.compile(rf"\(([0-9]+)(.)([0-9]+),({_LABEL_REGEX}),({_LABEL_REGEX}),({_LABEL_REGEX})\)")


class CodeRow(NamedTuple):
    """A row of a DFS code, with the names of its labels. The name of an absent edge label is empty."""

    from_vertex: int
    to_vertex: int
    mark: str  # UNDIRECTED_MARK or one of DIRECTION_MARKS
    from_label: str
    edge_label: str
    to_label: str


class TrieLevel(NamedTuple):
    """The nodes with the same edge count."""

    codes: np.ndarray  # (node, edge, column)
    parents: np.ndarray  # (node, 1): the index in the previous level
    pattern_indices: np.ndarray  # the patterns with this edge count
    pattern_nodes: np.ndarray  # the node of each of `pattern_indices`


class CodeTrie:
    """The trie of the DFS codes `patterns`, which come from `source`. `rows` contains their distinct rows."""

    def __init__(self, patterns: Sequence[str], source: str) -> None:
        self._patterns = patterns
        self._source = source
        self._row_indices: dict[str, int] = {}
        self._nodes_by_level: list[dict[tuple[int, int], int]] = []  # Maps (parent, row index) to a node.
        self._nodes_by_pattern: dict[str, tuple[int, int]] = {}  # Maps a code to its edge count and its node.
        pattern_nodes = [self._insert_pattern(pattern_index, text) for pattern_index, text in enumerate(patterns)]
        self._edge_counts, self._pattern_nodes = np.array(pattern_nodes, np.int64).reshape(-1, 2).T
        self.rows = list(map(_parse_row, self._row_indices))

    def encode_levels(self, vertex_label_names: list[str], edge_label_names: list[str] | None) -> list[TrieLevel]:
        """Validate the codes, and return them with indices into the label names, or no edge labels if that is None."""
        encoded_rows = _encode_rows(self.rows, vertex_label_names, edge_label_names)
        levels = []
        codes = np.empty((1, 0, CODE_COLUMN_COUNT), np.int32)
        for edge_count, nodes in enumerate(self._nodes_by_level, 1):
            parents, row_indices = np.array(list(nodes), np.int32).T
            codes = np.hstack([codes[parents], encoded_rows[row_indices, None]])
            pattern_indices = np.flatnonzero(self._edge_counts == edge_count)
            pattern_nodes = self._pattern_nodes[pattern_indices]
            levels.append(TrieLevel(codes, parents.reshape(-1, 1).copy(), pattern_indices, pattern_nodes))
            valid_mask = _validate_last_rows(codes, self.rows[0].mark != UNDIRECTED_MARK)
            if not valid_mask.all():
                raise self._create_prefix_error(edge_count, int(valid_mask.argmin()))
        return levels

    def _insert_pattern(self, pattern_index: int, text: str) -> tuple[int, int]:
        """Add the prefixes of `text`, the code of `pattern_index`, and return its edge count and its node."""
        # In a complete table, the prefix without the last row is an earlier pattern, so it is not parsed again.
        prefix = text[: text.rfind(")(") + 1]
        edge_count, node = self._nodes_by_pattern.get(prefix, (0, 0))
        suffix = text[len(prefix) :] if edge_count else text
        row_texts = _ROW_TEXT.findall(suffix)
        if not row_texts or "".join(row_texts) != suffix:
            raise self._create_error(pattern_index)
        for row_text in row_texts:
            if edge_count == len(self._nodes_by_level):
                self._nodes_by_level.append({})
            nodes = self._nodes_by_level[edge_count]
            row_index = self._row_indices.setdefault(row_text, len(self._row_indices))
            node = nodes.setdefault((node, row_index), len(nodes))
            edge_count += 1
        self._nodes_by_pattern[text] = edge_count, node
        return edge_count, node

    def _create_prefix_error(self, edge_count: int, node: int) -> WarpmillError:
        """Return the error for the first pattern that starts with `node` of the level `edge_count`."""
        row_texts = list(self._row_indices)
        prefix = ""
        for nodes in reversed(self._nodes_by_level[:edge_count]):
            node, row_index = list(nodes)[node]
            prefix = row_texts[row_index] + prefix
        return self._create_error(next(index for index, text in enumerate(self._patterns) if text.startswith(prefix)))

    def _create_error(self, pattern_index: int) -> WarpmillError:
        return WarpmillError(
            f"{self._source}: pattern {pattern_index + 1}: expected the DFS code of a subgraph with at most "
            f"{MAX_VERTICES} vertices, such as (0,1,C,-,N) (got {format_excerpt(self._patterns[pattern_index])})"
        )


def _parse_row(text: str) -> CodeRow:
    """Return the fields of `text`, which matches `_ROW_TEXT`."""
    ((from_vertex, mark, to_vertex, *label_texts),) = _ROW_FIELDS.findall(text)
    from_label, edge_label, to_label = (json.loads(label) if label[0] == '"' else label for label in label_texts)
    if label_texts[1] == UNLABELLED_EDGE_TEXT:
        edge_label = ""
    return CodeRow(int(from_vertex), int(to_vertex), mark, from_label, edge_label, to_label)


def _encode_rows(rows: list[CodeRow], vertex_label_names: list[str], edge_label_names: list[str] | None) -> np.ndarray:
    """Return `rows` as an array whose labels are indices into `vertex_label_names` and any `edge_label_names`."""
    vertex_labels = {name: index for index, name in enumerate(vertex_label_names)}
    edge_labels = {name: index for index, name in enumerate(edge_label_names or ())}
    encoded_rows = np.empty((len(rows), CODE_COLUMN_COUNT), np.int32)
    for encoded_row, row in zip(encoded_rows, rows, strict=True):
        edge_label = edge_labels.get(row.edge_label, 0)
        if row.mark != UNDIRECTED_MARK:
            edge_label = 2 * edge_label + DIRECTION_MARKS.index(row.mark)
        from_label = vertex_labels[row.from_label]
        encoded_row[:] = row.from_vertex, row.to_vertex, from_label, edge_label, vertex_labels[row.to_label]
    return encoded_rows


def _validate_last_rows(codes: np.ndarray, is_directed: bool) -> np.ndarray:
    """Return the mask of `codes` whose last row adds a new edge to a vertex of the earlier rows, with its label."""
    earlier_rows = codes[:, :-1]
    from_vertices, to_vertices = codes[:, -1, FROM_VERTEX], codes[:, -1, TO_VERTEX]
    vertex_counts = earlier_rows[:, :, TO_VERTEX].max(axis=1, initial=0) + 1
    forward_mask = to_vertices == vertex_counts
    valid_mask = (from_vertices < vertex_counts) & (forward_mask | (to_vertices < from_vertices))
    valid_mask &= to_vertices < MAX_VERTICES
    if codes.shape[1] == 1 or not valid_mask.all():
        return valid_mask
    vertex_labels = extract_vertex_labels(earlier_rows)
    indices = np.arange(len(codes))
    valid_mask &= vertex_labels[indices, from_vertices] == codes[:, -1, FROM_LABEL]
    valid_mask &= forward_mask | (vertex_labels[indices, to_vertices % vertex_counts] == codes[:, -1, TO_LABEL])

    sources, targets = codes[:, :, FROM_VERTEX], codes[:, :, TO_VERTEX]
    reversed_mask = codes[:, :, EDGE_LABEL] & INCOMING if is_directed else sources > targets
    edge_keys = np.where(reversed_mask, targets * MAX_VERTICES + sources, sources * MAX_VERTICES + targets)
    return valid_mask & (edge_keys[:, :-1] != edge_keys[:, -1:]).all(axis=1)
