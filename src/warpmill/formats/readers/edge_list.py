"""Read one graph from delimited text: an edge list, or an adjacency matrix."""

import logging
import re
from pathlib import Path

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import to_numpy, to_string_list, wrap_numbers
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Labels, create_single_graph
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import (
    find_columns,
    format_excerpt,
    is_fractional_attribute,
    is_missing,
    is_text,
    normalize_line_ends,
    parse_number,
    read_utf8,
)
from warpmill.formats.readers.adjacency import read_adjacency_matrix, resolve_directed
from warpmill.formats.readers.edge_layout import read_edge_table, select_edge_columns
from warpmill.formats.readers.headers import drop_titles, list_columns
from warpmill.formats.readers.molecules import is_smiles_column
from warpmill.formats.readers.table import Table
from warpmill.formats.readers.text_table import TextFile, parse_text

log = logging.getLogger(__name__)

_COMMENT_PATTERN = rb"[#%]"
_SPACED_COMMENT_PATTERN = rb"%|#(?![^\s#])"
_HASH_VERTEX = re.compile(rb'^[^\s,;]+[ \t,;]"?#\w', re.M)
_NETWORKX_ATTRIBUTES = re.compile(rb"[ \t,;](\{(?:'.*)?\})[ \t]*$", re.M)
_NETWORKX_LABEL = re.compile(rb"""'label': (?:\w+\.\w+\()?('[^']*'|"[^"]*"|[^,)}]*)""")
_NETWORKX_TUPLE = re.compile(rb"(?<![^\s,;])\([^()\n]*\)")
_NETWORKX_TUPLE_EDGE = re.compile(rb"\(.*\)[ \t,;]\(.*\)")
_DIRECTION_DECLARATION = re.compile(r"% *asym\b|# Directed graph")  # KONECT and SNAP.
_BIPARTITE_DECLARATION = re.compile(r"% *bip\b")  # KONECT.
_GEPHI_DIRECTED_TYPE = "directed"
_GEPHI_EDGE_TYPES = {_GEPHI_DIRECTED_TYPE, "undirected", "mutual"}


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the graph at `path` without vertex labels. The ids in `options.labels` help to detect a header."""
    content = normalize_line_ends(read_utf8(path))
    if _NETWORKX_TUPLE_EDGE.match(content):
        content = _NETWORKX_TUPLE.sub(rb'"\g<0>"', content)
    has_attributes = b"{" in content and bool(_NETWORKX_ATTRIBUTES.search(content))
    if has_attributes:
        content = _convert_networkx_rows(content, path)
    # `#name` is a vertex, and no comment, if such a name is also a target.
    has_hash_vertices = b"#" in content and _HASH_VERTEX.search(content)
    text = parse_text(content, path, _SPACED_COMMENT_PATTERN if has_hash_vertices else _COMMENT_PATTERN)
    if options.header is not False:
        drop_titles(text, is_edge_list=True)
    if options.format != "edge_list" and not options.columns:
        if graph := read_adjacency_matrix(text, options):
            return graph
        _reject_other_content(text)
    if has_attributes and options.header == "auto":
        options = options.model_copy(update={"header": False})
    table = read_edge_table(text, options)
    columns = select_edge_columns(table, options)
    log.info("%s: %s, with the vertices in %s", path, "; ".join(table.notes), table.describe_columns(columns[:2]))
    if any(re.match(r"#\w", comment) for line, comment in text.comments.items() if line > text.head[0].line_number):
        log.warning("%s: lines that start with # are skipped as comments; quote a vertex id that starts with #", path)
    if not options.labels:
        log.warning("%s: the vertices have no labels; set the option labels to a table of vertex labels", path)
    undirected_rows = _find_gephi_undirected_rows(table)
    has_directions = undirected_rows is not None or any(map(_DIRECTION_DECLARATION.match, text.comments.values()))
    directed = resolve_directed(options, has_directions, path)
    return _collect_edges(table, columns, directed, undirected_rows if directed else None)


def _find_gephi_undirected_rows(table: Table) -> np.ndarray | None:
    """Return the rows of `table` whose `Type` is not `Directed`, or None if no row has that type."""
    (type_column,) = find_columns(table.names, "type")
    if type_column < 0:
        return None
    codes, dictionary = table.encode_columns([type_column])
    edge_types = np.strings.lower(to_string_list(dictionary))
    if _GEPHI_DIRECTED_TYPE not in edge_types or not set(edge_types) <= {"", *_GEPHI_EDGE_TYPES}:
        return None
    return np.flatnonzero(~np.isin(edge_types, ["", _GEPHI_DIRECTED_TYPE])[codes])


def _convert_networkx_rows(content: bytes, path: Path) -> bytes:
    """Replace the attribute dictionary of each row of `content` by its `label`."""
    lines = content.split(b"\n")
    for index, line in enumerate(lines):
        if match := _NETWORKX_ATTRIBUTES.search(line):
            separator = match[0][:1]
            endpoints = line[: match.start()]
            if re.sub(rb'"[^"]*"', b"x", endpoints).count(separator) != 1:
                raise WarpmillError(
                    f"{path}: line {index + 1}: expected two vertices, found {format_excerpt(endpoints.decode())}; "
                    "write the file with a delimiter that no vertex id contains"
                )
            label_match = _NETWORKX_LABEL.search(match[1])
            label = b'"%s"' % label_match[1].strip(b"'\"") if label_match else b""
            lines[index] = endpoints + separator + label
    return b"\n".join(lines)


def _reject_other_content(text: TextFile) -> None:
    """Reject `text` if it contains molecules or measurements, or numbers two sets of vertices separately."""
    rows = text.head[1:] or text.head
    columns = [set(cells) - {""} for cells in list_columns(rows, max(len(row.cells) for row in rows))]
    if any(map(is_smiles_column, columns)):
        reason = "the file contains SMILES; to read molecules, set format to smiles"
    elif len(columns) > 3 and all(map(is_fractional_attribute, columns[1:3])):
        reason = "the file contains measurements instead of vertices"
    elif any(map(_BIPARTITE_DECLARATION.match, text.comments.values())):
        reason = "the graph is bipartite, so equal numbers in its two columns are different vertices"
    else:
        return
    raise WarpmillError(f"{text.source}: {reason}; to read it as edges between equal ids, set format to edge_list")


def _collect_edges(table: Table, columns: list[int], directed: bool, bidirectional_rows: np.ndarray | None) -> Graphs:
    """Return the graph in the source, target and optional label `columns` of `table`, with vertices in file order.

    The edges of `bidirectional_rows` get both directions.
    """
    endpoints = pa.concat_arrays(list(map(table.read_string_array, columns[:2])))
    row_major_indices = np.arange(len(endpoints)).reshape(2, -1).T
    encoded_endpoints = endpoints.take(wrap_numbers(row_major_indices)).dictionary_encode()
    edges = to_numpy(encoded_endpoints.indices).reshape(-1, 2)
    vertex_ids = to_string_list(encoded_endpoints.dictionary)
    if "" in vertex_ids:
        row = int((edges == vertex_ids.index("")).any(axis=1).argmax())
        raise WarpmillError(f"{table.locate_row(row)}: expected two vertices, but one is missing")
    _check_numeric_ids(vertex_ids, table.source)
    edge_labels = None
    if len(columns) > 2:
        label_codes, dictionary = table.encode_columns(columns[2:])
        if any(label_names := to_string_list(dictionary)):
            edge_labels = Labels.from_strings(label_names).select_items(label_codes)
    if bidirectional_rows is not None:
        edge_labels = edge_labels and edge_labels.select_items(np.append(np.arange(len(edges)), bidirectional_rows))
        edges = np.concatenate([edges, edges[bidirectional_rows, ::-1]])
    return create_single_graph(vertex_ids, edges, table.source, directed, edge_labels).simplify_edges()


def _check_numeric_ids(vertex_ids: list[str], path: str) -> None:
    """Reject a missing value, or two spellings of one integer, among `vertex_ids` that are numbers."""
    other_ids = [vertex_id for vertex_id in vertex_ids if not vertex_id.isdecimal()]
    if not 0 < len(other_ids) < len(vertex_ids) or any(map(is_text, other_ids)):
        return
    known_ids = set(vertex_ids)
    for vertex_id in other_ids:
        if is_missing(vertex_id):
            raise WarpmillError(f"{path}: the vertex {vertex_id!r} is a missing value; delete the rows that contain it")
        value = parse_number(vertex_id)
        if value is not None and (equal_id := f"{value:.17g}") != vertex_id and equal_id in known_ids:
            raise WarpmillError(f"{path}: the vertices {equal_id!r} and {vertex_id!r} are equal; use one spelling")
