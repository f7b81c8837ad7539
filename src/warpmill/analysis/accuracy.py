"""k-nearest-neighbour classification accuracy of a matrix store."""

import numpy as np

from warpmill.analysis.classification import check_neighbor_count
from warpmill.analysis.neighbors import NO_RECORD, find_neighbors, find_self_indices, select_majority_columns
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Labels
from warpmill.storage.matrix_reader import MatrixReader

_DEFAULT_K_VALUES = (1, 3, 5)


def get_unsupported_reason(store: MatrixReader) -> str:
    """Return why no accuracy can be computed from `store`, or an empty string if it can."""
    if not (store.has_labels("query") and store.has_labels("reference")):
        return "the records have no labels"
    if store.symmetric and store.shape[0] == 1:
        return "the store contains only one record"
    if store.layout == "pairs":
        return "a store computed with threshold or min_identity can exclude nearest neighbours"
    has_one_value_per_query = store.value_count == store.shape[0]
    if has_one_value_per_query and find_self_indices(store) is not None:
        hint = "set neighbors to at least 2" if store.shape[1] > 1 else "the reference requires at least 2 records"
        return f"the query and the reference are the same input, and a record is not its own neighbour; {hint}"
    return ""


def compute_accuracy(store: MatrixReader, k: int | None) -> list[dict[str, float]]:
    """Return the accuracy table of `store`: one row for `k`, or one per supported default if `k` is None.

    A record is excluded from its own neighbours. A tied vote is resolved by the nearest neighbour with a tied label.
    """
    reason = get_unsupported_reason(store)
    if reason:
        raise WarpmillError(f"{store.location}: cannot compute the accuracy: {reason}")
    k_values = _DEFAULT_K_VALUES if k is None else (k,)
    neighbors = find_neighbors(store, max(k_values), find_self_indices(store))
    query_count, neighbor_count = neighbors.indices.shape
    check_neighbor_count(store, neighbors, min(k_values))
    labels = [*(store.read_labels("query") or ()), *(store.read_labels("reference") or ())]
    label_codes = Labels.from_strings(labels).codes
    query_labels = label_codes[:query_count]
    neighbor_labels = np.where(neighbors.indices == NO_RECORD, NO_RECORD, label_codes[query_count:][neighbors.indices])
    rows: list[dict[str, float]] = []
    for voter_count in k_values:
        if voter_count <= neighbor_count:
            columns = select_majority_columns(neighbor_labels[:, :voter_count])
            error_count = int((neighbor_labels[np.arange(query_count), columns] != query_labels).sum())
            accuracy = (query_count - error_count) / query_count
            rows.append({"k": voter_count, "errors": error_count, "records": query_count, "accuracy": accuracy})
    return rows
