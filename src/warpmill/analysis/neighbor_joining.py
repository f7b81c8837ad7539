"""Neighbour joining (Saitou and Nei 1987), with lower bounds that skip most rows of the matrix.

The active nodes occupy the first rows and columns of the matrix. A node's divergence is its sum of distances divided by
`active_count - 2`, and each iteration joins the pair that minimises `distance - divergence[i] - divergence[j]`.
`row_bounds[i]` is at most the minimum over j < i of `matrix[i, j] - reference_divergences[j]`, where the reference
divergences are those of the last full scan. A row is pruned if its bound is not below the current minimum criterion.
"""

import numpy as np

from warpmill.analysis.distances import STEP_ENTRY_COUNT
from warpmill.core.jit import compile_cached

_ROOT_DEGREE = 3
_FULL_SCAN_INTERVAL = 64  # Number of joins between full scans, which tighten row_bounds.
_UPDATE_PASS_COUNT = 4  # Number of strided passes over the active nodes per join, added to entry_count.


def join_neighbors(matrix: np.ndarray, step_entry_count: int = STEP_ENTRY_COUNT) -> tuple[np.ndarray, np.ndarray]:
    """Return the children and the branch lengths of each internal node. Overwrite the float64 `matrix`.

    Of n leaves, row i describes node n + i. The last row has three children, and the others have -1 as their third.
    """
    leaf_count = len(matrix)
    children = np.full((leaf_count - 2, _ROOT_DEGREE), -1)
    branch_lengths = np.zeros(children.shape)
    nodes = np.arange(leaf_count)
    row_bounds = np.empty(leaf_count)
    reference_divergences = np.empty(leaf_count)
    row_sums = np.zeros(leaf_count)
    for row in matrix:
        row_sums += row
    active_count = leaf_count
    while active_count > _ROOT_DEGREE:
        active_count = _run_joins(
            matrix,
            nodes,
            row_sums,
            row_bounds,
            reference_divergences,
            children,
            branch_lengths,
            active_count,
            step_entry_count,
        )
    for i in range(_ROOT_DEGREE):
        j = (i + 1) % _ROOT_DEGREE
        k = (i + 2) % _ROOT_DEGREE
        children[-1, i] = nodes[i]
        branch_lengths[-1, i] = (matrix[i, j] + matrix[i, k] - matrix[j, k]) / 2
    return children, branch_lengths


@compile_cached(nogil=True)
def _run_joins(
    matrix: np.ndarray,
    nodes: np.ndarray,
    row_sums: np.ndarray,
    row_bounds: np.ndarray,
    reference_divergences: np.ndarray,
    children: np.ndarray,
    branch_lengths: np.ndarray,
    active_count: int,
    step_entry_count: int,
) -> int:
    """Join pairs until about `step_entry_count` entries have been read, and return the number of active nodes.

    The arrays are outputs and not return values: Numba crashes if a signal is pending while it boxes arrays.
    """
    leaf_count = len(matrix)
    divergences = np.empty(leaf_count)
    entry_count = 0
    while active_count > _ROOT_DEGREE and entry_count < step_entry_count:
        join_index = leaf_count - active_count
        for i in range(active_count):
            divergences[i] = row_sums[i] / (active_count - 2)
            if join_index % _FULL_SCAN_INTERVAL == 0:
                row_bounds[i] = -np.inf
                reference_divergences[i] = divergences[i]
        i, j, scanned_count = _find_best_pair(matrix, divergences[:active_count], row_bounds, reference_divergences)
        children[join_index, 0] = nodes[i]
        children[join_index, 1] = nodes[j]
        branch_lengths[join_index, 0] = (matrix[i, j] + divergences[i] - divergences[j]) / 2
        branch_lengths[join_index, 1] = (matrix[i, j] + divergences[j] - divergences[i]) / 2
        _merge_rows(matrix, row_sums, active_count, i, j)
        active_count -= 1
        # The new node replaces node i, and the last active node has moved to row j.
        nodes[i] = leaf_count + join_index
        nodes[j] = nodes[active_count]
        reference_divergences[i] = row_sums[i] / max(active_count - 2, 1)
        reference_divergences[j] = reference_divergences[active_count]
        for changed_row in (i, j):
            row_bounds[changed_row] = -np.inf
            for k in range(changed_row + 1, active_count):
                row_bounds[k] = min(row_bounds[k], matrix[changed_row, k] - reference_divergences[changed_row])
        entry_count += scanned_count + _UPDATE_PASS_COUNT * active_count
    return active_count


@compile_cached(nogil=True)
def _find_best_pair(
    matrix: np.ndarray, divergences: np.ndarray, row_bounds: np.ndarray, reference_divergences: np.ndarray
) -> tuple[int, int, int]:
    """Return the rows i < j of `matrix` to join and the number of entries read. Tighten `row_bounds` in place."""
    active_count = len(divergences)
    max_drift = -np.inf
    for i in range(active_count):
        max_drift = max(max_drift, divergences[i] - reference_divergences[i])
    criterion_bounds = np.empty(active_count)
    for i in range(active_count):
        criterion_bounds[i] = row_bounds[i] - divergences[i] - max_drift
    # The row with the lowest bound is read first, because a low min_criterion prunes more rows.
    first_row = int(criterion_bounds[1:].argmin()) + 1
    min_criterion = np.inf
    best_column = 0
    best_row = 0
    entry_count = 0
    for iteration in range(-1, active_count):
        i = first_row if iteration < 0 else iteration
        if criterion_bounds[i] < min_criterion:
            row = matrix[i]
            row_bound = np.inf
            for j in range(i):
                row_bound = min(row_bound, row[j] - reference_divergences[j])
                criterion = row[j] - divergences[j] - divergences[i]
                if criterion < min_criterion:
                    min_criterion = criterion
                    best_column = j
                    best_row = i
            row_bounds[i] = row_bound
            entry_count += i
    return best_column, best_row, entry_count


@compile_cached(nogil=True)
def _merge_rows(matrix: np.ndarray, row_sums: np.ndarray, active_count: int, i: int, j: int) -> None:
    """Replace row and column `i` by the parent of nodes `i` and `j`, and move the last active node to index `j`."""
    pair_distance = matrix[i, j]
    parent_sum = 0.0
    for k in range(active_count):
        distance = (matrix[i, k] + matrix[j, k] - pair_distance) / 2
        row_sums[k] += distance - matrix[i, k] - matrix[j, k]
        if k in (i, j):
            distance = 0.0
        matrix[i, k] = distance
        parent_sum += distance
    row_sums[i] = parent_sum
    for k in range(active_count):
        matrix[k, i] = matrix[i, k]
    last_row = active_count - 1
    row_sums[j] = row_sums[last_row]
    for k in range(active_count):
        matrix[j, k] = matrix[last_row, k]
    for k in range(active_count):
        matrix[k, j] = matrix[j, k]
    matrix[j, j] = 0.0
