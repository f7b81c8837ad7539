"""The nearest references of each query in a matrix of any layout, and their majority vote."""

from typing import NamedTuple

import numpy as np

from warpmill.core.top_k import TopKSelector, get_worst_value
from warpmill.storage.matrix_reader import MatrixReader

NO_RECORD = -1


class Neighbors(NamedTuple):
    """Reference indices and values of shape (query_count, k), nearest first. A row is padded with `NO_RECORD`."""

    indices: np.ndarray
    values: np.ndarray


def find_neighbors(
    matrix: MatrixReader, max_count: int, self_indices: np.ndarray | None, is_candidate: np.ndarray | None = None
) -> Neighbors:
    """Return up to `max_count` neighbours of each query of `matrix`. The lower reference index breaks ties.

    `self_indices` has the reference to exclude for each query. `is_candidate` masks the references of a full matrix or
    of a store of pairs.
    """
    if matrix.layout == "neighbors":
        return _read_stored_neighbors(matrix, max_count, self_indices)
    if is_candidate is None:
        is_candidate = np.ones(matrix.shape[1], bool)
    select_neighbors = _select_from_pairs if matrix.layout == "pairs" else _select_from_full_matrix
    indices, signed_values = select_neighbors(matrix, max_count, self_indices, is_candidate)
    return Neighbors(indices, -signed_values if matrix.higher_is_closer else signed_values)


def find_self_indices(matrix: MatrixReader) -> np.ndarray | None:
    """Return the reference index of each query of `matrix`, or None if no stored value compares a record with itself.

    Records are matched by id, because the query and the reference may be different samples of the input.
    """
    if matrix.symmetric:
        return None if matrix.reduced else np.arange(matrix.shape[0])
    if not matrix.has_identical_inputs():
        return None
    reference_indices = {record_id: index for index, record_id in enumerate(matrix.read_ids("reference"))}
    self_indices = np.array([reference_indices.get(record_id, NO_RECORD) for record_id in matrix.read_ids("query")])
    return self_indices if (self_indices != NO_RECORD).any() else None


def remove_self_matches(neighbors: Neighbors, self_indices: np.ndarray) -> Neighbors:
    """Remove from each row of `neighbors` its entry of `self_indices`, or else its last entry."""
    # The stable sort moves a self-match to the last column.
    order = np.argsort(neighbors.indices == self_indices[:, None], axis=1, kind="stable")[:, :-1]
    return Neighbors(*(np.take_along_axis(array, order, axis=1) for array in neighbors))


def select_majority_columns(neighbor_labels: np.ndarray) -> np.ndarray:
    """Return the first column with the most frequent label in each row of `neighbor_labels`, ignoring `NO_RECORD`."""
    vote_counts = np.zeros(neighbor_labels.shape, np.int64)
    for column in neighbor_labels.T:
        vote_counts += neighbor_labels == column[:, None]
    vote_counts[neighbor_labels == NO_RECORD] = 0
    return vote_counts.argmax(axis=1)


def _read_stored_neighbors(matrix: MatrixReader, max_count: int, self_indices: np.ndarray | None) -> Neighbors:
    """Return up to `max_count` of the neighbours that `matrix` stores, excluding `self_indices`."""
    column_count = max_count + (self_indices is not None)
    values = np.concatenate([band[:, :column_count].copy() for _, band in matrix.iter_row_bands()])
    neighbors = Neighbors(matrix.find_nearest(column_count), values)
    return neighbors if self_indices is None else remove_self_matches(neighbors, self_indices)


def _select_from_full_matrix(
    matrix: MatrixReader, max_count: int, self_indices: np.ndarray | None, is_candidate: np.ndarray
) -> Neighbors:
    """Apply `find_neighbors` to a full `matrix`. The values are negated if higher is closer."""
    neighbor_count = min(max_count, int(is_candidate.sum()) - (self_indices is not None))
    selector = TopKSelector(matrix.shape[0], neighbor_count, matrix.dtype, np)
    worst_value = get_worst_value(matrix.dtype)
    excluded_columns = np.flatnonzero(~is_candidate)
    for start, band in matrix.iter_row_bands():
        if matrix.higher_is_closer:
            band = -band
        band[:, excluded_columns] = worst_value
        if self_indices is not None:
            columns = self_indices[start : start + len(band)]
            rows = np.flatnonzero(columns != NO_RECORD)
            band[rows, columns[rows]] = worst_value
        selector.add_block(band, start, 0)
    return Neighbors(*selector.get_result())


def _select_from_pairs(
    matrix: MatrixReader, max_count: int, self_indices: np.ndarray | None, is_candidate: np.ndarray
) -> Neighbors:
    """Apply `find_neighbors` to a `matrix` of pairs. The values are negated if higher is closer.

    Only `max_count` pairs per query are retained between batches, so the memory does not grow with the pair count.
    """
    queries = references = ranks = np.empty(0, np.int64)
    values = np.empty(0, matrix.dtype)
    orientations = [("query", "reference"), ("reference", "query")] if matrix.symmetric else [("query", "reference")]
    for batch in matrix.iter_pairs():
        signed_values = -batch[matrix.measure] if matrix.higher_is_closer else batch[matrix.measure]
        for query_role, reference_role in orientations:
            keep_mask = is_candidate[batch[reference_role]]
            if self_indices is not None:
                keep_mask &= batch[reference_role] != self_indices[batch[query_role]]
            queries = np.append(queries, batch[query_role][keep_mask])
            references = np.append(references, batch[reference_role][keep_mask])
            values = np.append(values, signed_values[keep_mask])
        order = np.lexsort((references, values, queries))
        sorted_queries = queries[order]
        ranks = np.arange(len(order)) - np.searchsorted(sorted_queries, sorted_queries)
        order = order[ranks < max_count]
        ranks = ranks[ranks < max_count]
        queries = queries[order]
        references = references[order]
        values = values[order]
    shape = (matrix.shape[0], ranks.max(initial=0) + 1)
    neighbors = Neighbors(np.full(shape, NO_RECORD), np.zeros(shape, matrix.dtype))
    neighbors.indices[queries, ranks] = references
    neighbors.values[queries, ranks] = values
    return neighbors
