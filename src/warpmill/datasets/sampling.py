"""Select a seeded random subset of a dataset."""

import logging

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.graphs import Graphs
from warpmill.datasets.generators import RandomStream
from warpmill.methods.random.streams import draw_uniform

log = logging.getLogger(__name__)


def sample_records(records: Collection | Graphs, sample_size: int, seed: int) -> Collection | Graphs:
    """Return `sample_size` of `records` in input order, or the subgraph on that many vertices of a single graph.

    With the same `seed`, a larger sample contains every smaller one.
    """
    if isinstance(records, Collection):
        return records.take_records(_sample_indices(len(records), sample_size, seed, records.source))
    if len(records) == 1:
        return records.induce_subgraph(_sample_indices(int(records.offsets[-1]), sample_size, seed, records.source))
    graph_indices = _sample_indices(len(records), sample_size, seed, records.source)
    return records.induce_subgraph(np.flatnonzero(np.isin(records.get_graph_indices(), graph_indices)))


def _sample_indices(population_size: int, sample_size: int, seed: int, source: str) -> np.ndarray:
    """Return the sorted indices of the `sample_size` smallest of `population_size` random keys."""
    if sample_size > population_size:
        log.warning("%s: sample (%d) exceeds the item count (%d); using all", source, sample_size, population_size)
    keys = draw_uniform(population_size, dtype="float64", seed=seed, stream=RandomStream.SAMPLE_KEYS.value)
    return np.sort(np.argsort(keys, kind="stable")[:sample_size])
