"""Find the close pairs between subsets of the records of a computed matrix."""

from collections.abc import Iterator

import numpy as np

from warpmill.analysis.distances import DistanceMatrix
from warpmill.pairwise.close_pairs import create_pair_array

_MAX_CACHED_PAIR_COUNT = 1 << 25
_ABSENT = -1


class StoredPairFinder:
    """A `PairFinder` of the pairs of `distances` within `max_distance`. Its values are distances.

    If there are more than `max_cached_pair_count` such pairs, each search reads the matrix again.
    """

    def __init__(
        self, distances: DistanceMatrix, max_distance: float, max_cached_pair_count: int = _MAX_CACHED_PAIR_COUNT
    ) -> None:
        self._distances = distances
        self._max_distance = max_distance
        self._cached_batches = self._read_cache(max_cached_pair_count)

    def find_pairs(
        self, queries: np.ndarray, references: np.ndarray | None, limits: np.ndarray
    ) -> Iterator[np.ndarray]:
        query_positions = self._index_positions(queries)
        reference_positions = query_positions if references is None else self._index_positions(references)
        if not len(queries) or reference_positions.max() == _ABSENT:
            return
        for batch in self._cached_batches or self._read_pairs():
            for query_field, reference_field in (("query", "reference"), ("reference", "query")):
                pairs = batch[reference_positions[batch[reference_field]] != _ABSENT]
                positions = query_positions[pairs[query_field]]
                is_selected = positions > (
                    reference_positions[pairs[reference_field]] if references is None else _ABSENT
                )
                pairs = pairs[is_selected & (pairs["value"] <= limits[positions])]
                yield create_pair_array(pairs[query_field], pairs[reference_field], pairs["value"])

    def _index_positions(self, indices: np.ndarray) -> np.ndarray:
        """Return the position of each record in `indices`, or `_ABSENT`."""
        positions = np.full(len(self._distances.ids), _ABSENT)
        positions[indices] = np.arange(len(indices))
        return positions

    def _read_cache(self, max_pair_count: int) -> list[np.ndarray] | None:
        """Return all pair arrays, or None if they have more than `max_pair_count` pairs."""
        batches = []
        pair_count = 0
        for batch in self._read_pairs():
            pair_count += len(batch)
            if pair_count > max_pair_count:
                return None
            batches.append(batch)
        return batches

    def _read_pairs(self) -> Iterator[np.ndarray]:
        """Yield the pair arrays of the pairs i < j within `max_distance`."""
        store = self._distances.store
        if store is not None and store.layout == "pairs":
            for batch in store.iter_pairs():
                values = self._distances.convert_to_distances(batch[store.measure])
                yield create_pair_array(batch["query"], batch["reference"], values)[values <= self._max_distance]
            return
        for start, band in self._distances.iter_row_bands():
            rows, columns = np.triu(band <= self._max_distance, start + 1).nonzero()
            yield create_pair_array(rows + start, columns, band[rows, columns])
