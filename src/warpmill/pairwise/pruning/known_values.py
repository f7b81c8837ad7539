"""The nearest values that a worker has found so far, which are the initial limits of its next neighbour search."""

import threading

import numpy as np

from warpmill.core.tiles import Tile
from warpmill.core.top_k import get_worst_value
from warpmill.pairwise.reducers import TopKReducer

_MAX_STORED_BYTES = 1 << 28


class KnownValues:
    """The k lowest signed values of each query record of `reducer` in the fragments added so far, in ascending order.

    A scheduler may run a tile twice. Its own values must then neither count twice nor displace its entries.
    """

    def __init__(self, reducer: TopKReducer) -> None:
        self._reducer = reducer
        self._values_by_chunk: dict[int, np.ndarray] = {}
        self._added_fragments: set[Tile] = set()
        self._lock = threading.RLock()

    def get_values(self, fragment: Tile) -> np.ndarray:
        """Return values for the records of `fragment` from other fragments only, padded with the worst value."""
        with self._lock:
            if fragment.row in self._values_by_chunk and fragment not in self._added_fragments:
                return self._values_by_chunk[fragment.row]
        row_count = len(self._reducer.grid.get_record_range(0, fragment.row))
        return np.full((row_count, self._reducer.neighbor_count), get_worst_value(self._reducer.metric.dtype))

    def add_fragment(self, fragment: Tile, values: np.ndarray) -> None:
        """Merge the `values` of `fragment`, unless they were added before or the memory limit is reached."""
        with self._lock:
            stored_bytes = sum(array.nbytes for array in self._values_by_chunk.values())
            is_full = fragment.row not in self._values_by_chunk and stored_bytes > _MAX_STORED_BYTES
            if is_full or fragment in self._added_fragments:
                return
            merged_values = np.sort(np.hstack([self.get_values(fragment), values]), axis=1)
            self._values_by_chunk[fragment.row] = merged_values[:, : values.shape[1]].copy()
            self._added_fragments.add(fragment)
