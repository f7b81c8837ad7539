"""Reference implementation of neighbour joining."""

import numpy as np


def compute_branch_lengths(matrix):
    """Return the length of each branch of the tree, keyed by the set of leaves that it separates from leaf 0."""
    matrix = np.array(matrix, float)
    all_leaves = frozenset(range(len(matrix)))
    nodes = [frozenset([leaf]) for leaf in range(len(matrix))]
    branch_lengths = {}
    while len(nodes) > 2:
        divergences = matrix.sum(axis=1) / (len(nodes) - 2)
        criteria = matrix - divergences - divergences[:, None]
        np.fill_diagonal(criteria, np.inf)
        i, j = divmod(criteria.argmin(), len(nodes))
        branch_lengths[nodes[i]] = (matrix[i, j] + divergences[i] - divergences[j]) / 2
        branch_lengths[nodes[j]] = (matrix[i, j] + divergences[j] - divergences[i]) / 2
        parent_distances = (matrix[i] + matrix[j] - matrix[i, j]) / 2
        matrix[i] = parent_distances
        matrix[:, i] = parent_distances
        matrix = np.delete(np.delete(matrix, j, axis=0), j, axis=1)
        nodes[i] |= nodes[j]
        del nodes[j]
    branch_lengths[nodes[0]] = matrix[0, 1]
    return {all_leaves - leaves if 0 in leaves else leaves: max(length, 0) for leaves, length in branch_lengths.items()}
