"""Divide records into a training set and a test set, so that no close pair has a record in each."""

import logging
from collections.abc import Iterable

import numpy as np
from scipy import sparse

from warpmill.core.errors import WarpmillError
from warpmill.methods.random.streams import draw_uniform
from warpmill.pairwise.close_pairs import PAIR_DTYPE, create_pair_array

log = logging.getLogger(__name__)

_MAX_ATTEMPT_COUNT = 32  # The random orders of the components that are tried for the requested test size.
_MAX_SILENT_DEVIATION = 0.05  # A warning is logged if the test size deviates by more than this fraction of itself.
_MAX_PENDING_PAIRS_PER_RECORD = 2


def reduce_to_forest(pairs: np.ndarray) -> np.ndarray:
    """Return the pair array that links each record of `pairs` to the first record of its connected component."""
    records, vertices = np.unique([pairs["query"], pairs["reference"]], return_inverse=True)
    graph = sparse.coo_array((np.ones(len(pairs), bool), tuple(vertices)), (len(records), len(records)))
    _, labels = sparse.csgraph.connected_components(graph, directed=False)
    _, first_vertices = np.unique(labels, return_index=True)
    roots = records[first_vertices[labels]]
    return create_pair_array(records, roots, 0)[records != roots]


def find_component_roots(batches: Iterable[np.ndarray], record_count: int) -> np.ndarray:
    """Return the first record in the component of each of `record_count` records, which the pair `batches` connect."""
    pending_batches = [np.empty(0, PAIR_DTYPE)]
    pending_pair_count = 0
    for batch in batches:
        pending_batches.append(batch)
        pending_pair_count += len(batch)
        if pending_pair_count > _MAX_PENDING_PAIRS_PER_RECORD * record_count:
            pending_batches = [reduce_to_forest(np.concatenate(pending_batches))]
            pending_pair_count = 0
    forest = reduce_to_forest(np.concatenate(pending_batches))
    roots = np.arange(record_count)
    roots[forest["query"]] = forest["reference"]
    return roots


def select_test_components(sizes: np.ndarray, test_fraction: float, seed: int, source: str) -> np.ndarray:
    """Return a mask of components with about `test_fraction` of the sum of `sizes`, drawn with `seed`.

    Neither set is empty. `source` names the records in messages.
    """
    record_count = int(sizes.sum())
    if record_count == 1:
        raise WarpmillError(f"{source}: split requires at least 2 records (got 1)")
    if len(sizes) == 1:
        raise WarpmillError(
            f"{source}: cannot split, because close pairs connect all {record_count:,} records; "
            "specify a higher min_identity or a stricter threshold"
        )
    requested_size = min(max(round(test_fraction * record_count), 1), record_count - 1)
    best_mask = np.zeros(len(sizes), bool)
    best_deviation = record_count
    for attempt in range(_MAX_ATTEMPT_COUNT):
        order = draw_uniform(len(sizes), dtype="float64", seed=seed, stream=attempt).argsort(kind="stable")
        mask = _fill_test_set(sizes, order, requested_size)
        deviation = abs(sizes[mask].sum() - requested_size)
        if deviation < best_deviation:
            best_mask = mask
            best_deviation = deviation
        if not deviation:
            break
    if best_deviation > _MAX_SILENT_DEVIATION * requested_size:
        test_size = sizes[best_mask].sum()
        log.warning(
            "%s: the test set has %d of %d records (%.1f%%), and test_fraction is %g, because a connected component "
            "cannot be divided and the largest has %d records; a higher min_identity gives smaller components",
            *(source, test_size, record_count, 100 * test_size / record_count, test_fraction, sizes.max()),
        )
    return best_mask


def _fill_test_set(sizes: np.ndarray, order: np.ndarray, requested_size: int) -> np.ndarray:
    """Return the mask of each component in `order` whose entry of `sizes` still fits into `requested_size`.

    The smallest other component is added if the result is then closer to `requested_size`, or is otherwise empty.
    """
    mask = np.zeros(len(sizes), bool)
    remaining_size = requested_size
    for component, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        if size <= remaining_size:
            mask[component] = True
            remaining_size -= size
    other_components = order[~mask[order]]
    smallest_component = other_components[sizes[other_components].argmin()]
    if len(other_components) > 1 and (sizes[smallest_component] < 2 * remaining_size or not mask.any()):
        mask[smallest_component] = True
    return mask
