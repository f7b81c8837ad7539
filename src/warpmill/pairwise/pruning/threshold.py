"""Search a tile for the pairs within a threshold."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from warpmill.core.arrays import DeviceArray, expand_counts
from warpmill.core.thresholds import is_within_threshold, round_threshold
from warpmill.methods.base import Metric
from warpmill.methods.pruner import Limits, PairList, Pruner
from warpmill.pairwise.pruning.search import BudgetExceeded, Chunk, Search

_MAX_RETAINED_PAIRS = 1 << 23  # Above this count, a tile uses the dense kernel, which streams its pairs.
_INDEX_BITS = 32

type PairColumns = tuple[DeviceArray, DeviceArray, DeviceArray]  # Query indices, reference indices and values.


class ThresholdSearch(Search):
    """`expansion_cost` is the cost of expanding pairs of groups to one pair of records."""

    def __init__(
        self,
        metric: Metric,
        pruner: Pruner,
        query: Chunk,
        reference: Chunk | None,
        budget: float,
        expansion_cost: float,
    ) -> None:
        super().__init__(pruner, query, reference, budget)
        self._expansion_cost = expansion_cost
        self._threshold = metric.options.threshold or 0
        self._higher_is_closer = metric.higher_is_closer
        self._batches: list[PairColumns] = []
        self._retained_count = 0
        limit = float(round_threshold(self._threshold, metric.dtype))
        signed_limit = -limit if metric.higher_is_closer else limit
        query_limits = self._xp.full(query.groups.group_count, signed_limit)
        reference_limits = self._xp.full(reference.groups.group_count, signed_limit) if reference else query_limits
        self.limits = Limits(query_limits, reference_limits)

    def generate_record_pairs(self, batch_size: int) -> Iterator[PairColumns]:
        """Yield the pairs of records, sorted by query and then by reference, in batches of about `batch_size`."""
        if not self._retained_count:
            return
        xp = self._xp
        query_groups = self._query.groups
        reference_groups = self._reference.groups
        rows, columns, values = self._sort_group_pairs()
        if not query_groups.has_duplicates and not reference_groups.has_duplicates:
            yield rows, columns, values
            return

        # Each record has the pairs of its group, and each of those expands to the members of the other group.
        row_bounds = xp.searchsorted(rows, xp.arange(query_groups.group_count + 1))
        member_bounds = xp.pad(reference_groups.sizes[columns].cumsum(), (1, 0))[row_bounds]
        record_pair_counts = self._pruner.device.to_host(xp.diff(member_bounds)[query_groups.group_indices])
        batch_indices = record_pair_counts.cumsum() // batch_size
        for start, stop in pairwise([0, *np.flatnonzero(np.diff(batch_indices)) + 1, len(batch_indices)]):
            groups = query_groups.group_indices[start:stop]
            record_offsets, ordinals = expand_counts(row_bounds[groups + 1] - row_bounds[groups], xp)
            pair_indices = row_bounds[groups][record_offsets] + ordinals
            positions, references = reference_groups.list_members(columns[pair_indices])
            queries = record_offsets[positions] + start
            if self._is_on_diagonal:
                upper_indices = xp.flatnonzero(queries < references)
                queries, references, positions = (
                    queries[upper_indices],
                    references[upper_indices],
                    positions[upper_indices],
                )
            yield self._sort_pairs(queries, references, values[pair_indices[positions]])

    def _collect_pairs(self, pairs: PairList, values: DeviceArray) -> None:
        indices = self._xp.flatnonzero(is_within_threshold(values, self._threshold, self._higher_is_closer))
        self._retained_count += len(indices)
        if self._retained_count > _MAX_RETAINED_PAIRS:
            raise BudgetExceeded
        rows = pairs.query_indices[indices]
        columns = pairs.reference_indices[indices]
        self._batches.append((rows, columns, values[indices]))
        if self._query.groups.has_duplicates or self._reference.groups.has_duplicates:
            record_pair_counts = self._query.groups.sizes[rows] * self._reference.groups.sizes[columns]
            self._add_cost(self._expansion_cost * int(record_pair_counts.sum()))

    def _sort_group_pairs(self) -> PairColumns:
        """Return the collected pairs in row-major order.

        On the diagonal, the members of two groups can be in either order, so each pair is then listed in both.
        """
        batches = list(self._batches)
        if self._is_on_diagonal and self._query.groups.has_duplicates:
            for rows, columns, values in self._batches:
                indices = self._xp.flatnonzero(rows != columns)
                batches.append((columns[indices], rows[indices], values[indices]))
        return self._sort_pairs(*(self._xp.concatenate(arrays) for arrays in zip(*batches, strict=True)))

    def _sort_pairs(self, rows: DeviceArray, columns: DeviceArray, values: DeviceArray) -> PairColumns:
        order = self._xp.argsort(rows.astype(np.int64) << _INDEX_BITS | columns)
        return rows[order], columns[order], values[order]
