"""Build a tree from a distance matrix, in Newick format."""

import re

import numpy as np

from warpmill.analysis.distances import DistanceMatrix
from warpmill.analysis.linkage import compute_linkage
from warpmill.analysis.options import TreeMethod, check_tree_matrix_options

# The underscore is excluded, because Newick reads it as a space unless it is quoted.
_UNQUOTED_LABEL = re.compile(r"[A-Za-z0-9.|/+-]+")


def build_newick_tree(distances: DistanceMatrix, method: TreeMethod) -> str:
    """Return the tree of `distances` as Newick text, with negative branch lengths replaced by 0.

    A neighbour-joining tree is unrooted, so its top node has three children.
    """
    distances.check_store_options(check_tree_matrix_options)
    leaf_count = len(distances.ids)
    if method == "nj" and leaf_count > 2:
        from warpmill.analysis.neighbor_joining import join_neighbors

        children, branch_lengths = join_neighbors(distances.read_square(np.float64))
    else:
        children, merge_distances = compute_linkage(distances, "average")
        node_heights = np.append(np.zeros(leaf_count), merge_distances / 2)
        branch_lengths = node_heights[leaf_count:, None] - node_heights[children]
    return _format_newick(distances.ids, children.tolist(), branch_lengths.tolist())


def _format_newick(leaf_ids: list[str], children: list[list[int]], branch_lengths: list[list[float]]) -> str:
    """Format a tree in which row i of `children` describes node `len(leaf_ids) + i`. A negative child is absent."""
    leaf_count = len(leaf_ids)
    root = leaf_count + len(children) - 1
    tokens: list[str] = []
    # The stack contains nodes to expand and text to emit. A tree can be deeper than Python's recursion limit.
    stack: list[int | str] = [";\n", root]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            tokens.append(item)
        elif item < leaf_count:
            tokens.append(_quote_label(leaf_ids[item]))
        else:
            subtree: list[int | str] = []
            for child, length in zip(children[item - leaf_count], branch_lengths[item - leaf_count], strict=True):
                if child >= 0:
                    separator = "," if subtree else "("
                    subtree += [separator, child, f":{max(0.0, length):.10g}"]
            stack += [")", *reversed(subtree)]
    return "".join(tokens)


def _quote_label(label: str) -> str:
    if _UNQUOTED_LABEL.fullmatch(label):
        return label
    return "'" + label.replace("'", "''") + "'"
