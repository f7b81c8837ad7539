"""Search a tile for nearest neighbours. All values in this module are signed, so the lowest is the nearest."""

from types import ModuleType

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.top_k import get_worst_value, map_to_ordered_integers
from warpmill.methods.base import Metric
from warpmill.methods.pruner import Candidates, Limits, PairList, Pruner
from warpmill.pairwise.pruning.search import Chunk, Search

# Entries from other tiles have indices from here on, so they lose every tie and displace no entry that may be stored.
_EXTERNAL_INDEX = 1 << 30
_INDEX_BITS = 32


class NeighborTable:
    """The nearest records of `reference` that are known so far, for each group of `query`.

    `known_values` has the k lowest values of each record of `query` in other tiles, in ascending order. If
    `is_on_diagonal`, a group of several records is its own neighbour, and has one more entry, for the record itself.
    """

    def __init__(
        self, query: Chunk, reference: Chunk, known_values: np.ndarray, xp: ModuleType, *, is_on_diagonal: bool
    ) -> None:
        self._query_groups = query.groups
        self._reference_groups = reference.groups
        self._xp = xp
        self._k = known_values.shape[1]
        self._worst_value = get_worst_value(known_values.dtype)
        self._includes_self = is_on_diagonal and query.groups.has_duplicates
        self._width = self._k + self._includes_self
        group_count = query.groups.group_count
        self._values = xp.full((group_count, self._width), self._worst_value)
        self._values[:, : self._k] = xp.asarray(known_values)[query.groups.first_members]
        self._indices = xp.tile(xp.arange(self._width, dtype=np.int32) + _EXTERNAL_INDEX, (group_count, 1))
        self._limit_columns = self._k - 1 + ((query.groups.sizes > 1) & self._includes_self)
        self.requires_seeds = is_on_diagonal or bool((known_values[:, -1] == self._worst_value).any())
        self.limits = xp.empty(group_count, np.float64)
        self._update_limits(xp.arange(group_count))

    def add_pairs(self, rows: DeviceArray, groups: DeviceArray, values: DeviceArray) -> None:
        """Merge the `values` of the query groups `rows` and the reference `groups`. A pair may be added repeatedly."""
        xp = self._xp
        positions = xp.flatnonzero(values <= self.limits[rows])
        if not len(positions):
            return
        indices = groups[positions]
        if self._reference_groups.has_duplicates:
            member_positions, indices = self._reference_groups.list_members(indices, self._width)
            positions = positions[member_positions]
        rows = rows[positions]
        is_changed = xp.zeros(len(self.limits), bool)
        is_changed[rows] = True
        changed_rows = xp.flatnonzero(is_changed)

        keys = xp.concatenate([
            (changed_rows[:, None] << _INDEX_BITS | self._indices[changed_rows]).ravel(),
            rows.astype(np.int64) << _INDEX_BITS | indices,
        ])  # fmt: skip
        values = xp.concatenate([self._values[changed_rows].ravel(), values[positions]])
        order = xp.argsort(keys)
        order = order[xp.diff(keys[order], prepend=-1) != 0]
        order = order[_argsort_within_rows(keys[order] >> _INDEX_BITS, values[order], xp)]
        keys = keys[order]
        selection = xp.searchsorted(keys >> _INDEX_BITS, changed_rows)[:, None] + xp.arange(self._width)
        self._indices[changed_rows] = keys[selection].astype(np.int32)
        self._values[changed_rows] = values[order[selection]]
        self._update_limits(changed_rows)

    def get_result(self) -> tuple[DeviceArray, DeviceArray]:
        """Return the k indices and values of each record. An entry that is not from this tile has the worst value."""
        xp = self._xp
        indices = self._indices[self._query_groups.group_indices]
        values = self._values[self._query_groups.group_indices]
        if self._includes_self:
            is_self = indices == xp.arange(len(indices))[:, None]
            is_shifted = is_self.cumsum(axis=1)[:, :-1] > 0
            indices = xp.where(is_shifted, indices[:, 1:], indices[:, :-1])
            values = xp.where(is_shifted, values[:, 1:], values[:, :-1])
        is_external = indices >= _EXTERNAL_INDEX
        return xp.where(is_external, 0, indices), xp.where(is_external, self._worst_value, values)

    def _update_limits(self, rows: DeviceArray) -> None:
        kth_values = self._values[rows, self._limit_columns[rows]]
        self.limits[rows] = self._xp.where(kth_values == self._worst_value, np.inf, kth_values)


class NeighborSearch(Search):
    """`known_values` has those of `NeighborTable` for `query` and, if its neighbours are required too, `reference`."""

    def __init__(
        self,
        metric: Metric,
        pruner: Pruner,
        query: Chunk,
        reference: Chunk | None,
        budget: float,
        known_values: list[np.ndarray],
    ) -> None:
        super().__init__(pruner, query, reference, budget)
        self._higher_is_closer = metric.higher_is_closer
        self._seed_count = known_values[0].shape[1] + self._is_on_diagonal
        orientations = [(query, self._reference), (self._reference, query)]
        self.tables = [
            NeighborTable(*chunks, values, self._xp, is_on_diagonal=self._is_on_diagonal)
            for chunks, values in zip(orientations, known_values, strict=False)
        ]
        self._is_symmetric = self._is_on_diagonal or len(self.tables) > 1
        reference_limits = self.tables[-1].limits
        if not self._is_symmetric:
            reference_limits = self._xp.full(self._reference.groups.group_count, -np.inf)
        self.limits = Limits(self.tables[0].limits, reference_limits)

    def _find_seeds(self) -> None:
        query_batch = self._query.batch
        reference_batch = self._reference.batch
        if self.tables[0].requires_seeds:
            seeds = self._pruner.find_seeds(query_batch, reference_batch, self._seed_count)
            self._compute_candidates(map(self._remove_self_pairs, seeds) if self._is_on_diagonal else seeds)
        if len(self.tables) > 1 and self.tables[1].requires_seeds:
            seeds = self._pruner.find_seeds(reference_batch, query_batch, self._seed_count)
            self._compute_candidates(batch._replace(pairs=PairList(*reversed(batch.pairs))) for batch in seeds)

    def _collect_pairs(self, pairs: PairList, values: DeviceArray) -> None:
        rows, columns = pairs
        signed_values = -values if self._higher_is_closer else values
        if self._is_on_diagonal:
            arrays = ([rows, columns], [columns, rows], [signed_values, signed_values])
            self.tables[0].add_pairs(*map(self._xp.concatenate, arrays))
            return
        self.tables[0].add_pairs(rows, columns, signed_values)
        if self._is_symmetric:
            self.tables[1].add_pairs(columns, rows, signed_values)

    def _remove_self_pairs(self, candidates: Candidates) -> Candidates:
        rows, columns = candidates.pairs
        indices = self._xp.flatnonzero(rows != columns)
        values = None if candidates.values is None else candidates.values[indices]
        return Candidates(PairList(rows[indices], columns[indices]), candidates.cost, values)


def _argsort_within_rows(rows: DeviceArray, values: DeviceArray, xp: ModuleType) -> DeviceArray:
    """Return the indices of a stable sort by `rows` and then by `values`."""
    if values.dtype in (np.float32, np.int32):
        ranks = map_to_ordered_integers(values, xp).astype(np.int64)
        return xp.argsort((rows << _INDEX_BITS) + ranks, kind="stable")
    order = xp.argsort(values, kind="stable")
    return order[xp.argsort(rows[order], kind="stable")]
