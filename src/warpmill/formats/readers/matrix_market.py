"""Read a square Matrix Market matrix as a graph, through SciPy. Vertex ids count from 1, as in the file."""

import io
import re
from pathlib import Path

import numpy as np
from scipy.io import mmread
from scipy.sparse import coo_array

from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.graphs import Graphs, create_single_graph
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import normalize_line_ends, read_utf8
from warpmill.formats.readers.adjacency import resolve_directed

_BANNER = re.compile(rb"\A\s*%+MatrixMarket", re.I)  # Network Repository's files have one percent sign.


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the graph at `path`, which has an edge for each non-zero entry."""
    content = _BANNER.sub(b"%%MatrixMarket", normalize_line_ends(read_utf8(path)))
    with wrap_read_errors(path, "it as Matrix Market"):
        matrix = coo_array(mmread(io.BytesIO(content.rstrip() + b"\n"), spmatrix=False))
    row_count, column_count = matrix.shape
    if row_count != column_count:
        raise WarpmillError(f"{path}: an adjacency matrix must be square (got {row_count} x {column_count})")
    edge_mask = matrix != 0
    directed = resolve_directed(options, bool((edge_mask != edge_mask.T).nnz), path)
    vertex_ids = list(map(str, range(1, row_count + 1)))
    graph = create_single_graph(vertex_ids, np.stack(matrix.nonzero(), axis=1), str(path), directed)
    return graph.simplify_edges(has_both_directions=True)
