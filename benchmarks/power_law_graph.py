"""Generate the graph of the subgraph mining benchmarks. `python -m benchmarks.power_law_graph FILE.lg` writes it.

It is a Chung-Lu graph with communities: an endpoint is drawn in proportion to a vertex weight that follows a power law,
and most targets are drawn among the vertices with the label of the source.
"""

import sys
from pathlib import Path

import numpy as np

from warpmill.core.graphs import Graphs, Labels

VERTEX_COUNT = 100_000
_DRAWN_EDGE_COUNT = 1_090_000  # 1,082,025 remain without loops and repeats.
_LABEL_COUNT = 29
_LABEL_RANK_OFFSET = 3  # Label i has a frequency proportional to 1 / (i + _LABEL_RANK_OFFSET).
_WEIGHT_RANK_OFFSET = 20
_WEIGHT_EXPONENT = -0.5
_SAME_LABEL_PROBABILITY = 0.7


def generate_power_law_graph(seed: int = 1) -> Graphs:
    """Return the graph of `seed`, which is the same with every NumPy version."""
    rng = np.random.RandomState(seed)  # NumPy guarantees the stream of this generator only.
    label_weights = 1 / np.arange(_LABEL_RANK_OFFSET, _LABEL_RANK_OFFSET + _LABEL_COUNT)
    sorted_labels = np.sort(rng.choice(_LABEL_COUNT, VERTEX_COUNT, p=label_weights / label_weights.sum()))
    vertex_weights = (rng.permutation(VERTEX_COUNT) + _WEIGHT_RANK_OFFSET) ** _WEIGHT_EXPONENT

    # Each vertex has an interval as long as its weight, and the intervals of a label are adjacent.
    interval_ends = vertex_weights.cumsum()
    label_ends = interval_ends[np.bincount(sorted_labels).cumsum() - 1]
    label_starts = np.append(0, label_ends[:-1])
    sources = interval_ends.searchsorted(rng.uniform(0, interval_ends[-1], _DRAWN_EDGE_COUNT))
    same_label_mask = rng.uniform(size=_DRAWN_EDGE_COUNT) < _SAME_LABEL_PROBABILITY
    target_starts = np.where(same_label_mask, label_starts[sorted_labels[sources]], 0)
    target_ends = np.where(same_label_mask, label_ends[sorted_labels[sources]], interval_ends[-1])
    targets = interval_ends.searchsorted(rng.uniform(target_starts, target_ends))

    vertex_indices = rng.permutation(VERTEX_COUNT)
    return Graphs(
        offsets=np.array([0, VERTEX_COUNT]),
        vertex_ids=list(map(str, range(VERTEX_COUNT))),
        vertex_labels=Labels.from_strings(list(map(str, sorted_labels[vertex_indices.argsort()]))),
        edges=_sort_edges(vertex_indices[sources], vertex_indices[targets]),
        edge_labels=None,
        ids=["0"],
        source="the power-law graph",
    ).simplify_edges()


def _sort_edges(sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Return the edges between `sources` and `targets`, sorted by their lower and then their higher vertex."""
    edge_keys = np.sort(np.minimum(sources, targets) * VERTEX_COUNT + np.maximum(sources, targets))
    return np.stack(np.divmod(edge_keys, VERTEX_COUNT), axis=1)


def write_graph(graph: Graphs, path: Path) -> None:
    """Write the single `graph` to `path` in the .lg format, with the edge label 1, which other miners require."""
    with path.open("w") as file:
        file.write("t # 1\n")
        file.writelines(f"v {vertex} {label}\n" for vertex, label in enumerate(graph.vertex_labels.to_strings()))
        file.writelines(f"e {u} {v} 1\n" for u, v in graph.edges.tolist())


if __name__ == "__main__":
    write_graph(generate_power_law_graph(), Path(sys.argv[1]))
