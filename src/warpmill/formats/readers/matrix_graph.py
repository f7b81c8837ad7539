"""Read a matrix store as a graph, whose edges join each record to its neighbours or to those within a threshold."""

from pathlib import Path

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import UNLABELLED, Graphs, Labels
from warpmill.core.read_options import ReadOptions
from warpmill.core.thresholds import check_threshold
from warpmill.formats.readers.labels import look_up_labels
from warpmill.storage.matrix_store import MatrixStore


def read_file(path: Path | str, options: ReadOptions) -> Graphs:
    """Read the store at `path`, which may be an S3 URL. `options.labels` overrides its labels."""
    store = MatrixStore(path)
    if not store.symmetric:
        raise WarpmillError(f"{path}: a graph requires a symmetric all-pairs matrix (got a query-reference matrix)")
    edge_criteria = [store.reduced, options.graph_neighbors is not None, options.graph_threshold is not None]
    if sum(edge_criteria) != 1:
        raise WarpmillError(
            f"{path}: a graph requires either a store of neighbors or a threshold, "
            "or a full matrix with one of graph_neighbors and graph_threshold"
        )
    check_threshold(options.graph_threshold, store.options, "graph_threshold")
    edges = _read_edges(store, options)
    ids = store.read_ids("query")
    labels = (
        look_up_labels(ids, Path(options.labels), str(path), label_column=options.label_column)
        if options.labels
        else store.read_labels("query")
    )
    graph = Graphs(
        offsets=np.array([0, len(ids)]),
        vertex_ids=ids,
        vertex_labels=Labels.from_strings(labels or [UNLABELLED] * len(ids)),
        edges=edges,
        edge_labels=None,
        ids=["0"],
        source=str(path),
    )
    return graph.simplify_edges(has_both_directions=True)


def _read_edges(store: MatrixStore, options: ReadOptions) -> np.ndarray:
    """Return the record index pairs of `store` that `options` selects as edges, with shape (edges, 2)."""
    if store.reduced:
        batches = [(batch["query"], batch["reference"]) for batch in store.iter_pairs()]
    elif options.graph_neighbors:
        neighbor_indices = store.find_nearest(options.graph_neighbors)
        query_indices = np.indices(neighbor_indices.shape)[0]
        batches = [(query_indices.ravel(), neighbor_indices.ravel())]
    else:
        batches = list(store.iter_pairs_within(options.graph_threshold or 0))
    return np.concatenate([np.stack(batch, axis=1) for batch in batches])
