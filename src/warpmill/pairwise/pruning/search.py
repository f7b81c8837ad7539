"""The search of one tile: compute a pruner's candidates, within a budget."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import NamedTuple

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.methods.pruner import Candidates, Limits, PairList, Pruner
from warpmill.pairwise.duplicates import RecordGroups


class BudgetExceeded(Exception):
    """The dense kernel is cheaper than the search."""


class Chunk(NamedTuple):
    """The distinct `records` of a chunk, their `groups` of equal records, and the pruner's `batch` of them."""

    records: Collection
    groups: RecordGroups
    batch: object


class Search(ABC):
    """A search of `query` against `reference`, or against itself if that is None, that may cost up to `budget`.

    All indices that a pruner sees are those of groups.
    """

    limits: Limits

    def __init__(self, pruner: Pruner, query: Chunk, reference: Chunk | None, budget: float) -> None:
        self.cost = 0.0
        self.computed_pair_count = 0
        self._pruner = pruner
        self._xp = pruner.device.xp
        self._query = query
        self._reference = reference or query
        self._is_on_diagonal = reference is None
        self._budget = budget

    def find_pairs(self) -> None:
        """Compute and collect every required pair, or raise `BudgetExceeded`."""
        reference_batch = None if self._is_on_diagonal else self._reference.batch
        if self._is_on_diagonal and self._query.groups.has_duplicates:
            # Equal records are a pair too, and their value is not always that of a perfect match.
            groups = self._xp.flatnonzero(self._query.groups.sizes > 1).astype("int32")
            self._compute_candidates([Candidates(PairList(groups, groups), 0)])
        self._find_seeds()
        self._compute_candidates(self._pruner.find_candidates(self._query.batch, reference_batch, self.limits))

    def _find_seeds(self) -> None:  # noqa: B027
        """Lower the limits before the search for candidates, if they depend on the values."""

    @abstractmethod
    def _collect_pairs(self, pairs: PairList, values: DeviceArray) -> None:
        """Retain those of `pairs` whose `values` are within the limits."""

    def _add_cost(self, cost: float) -> None:
        self.cost += cost
        if self.cost > self._budget:
            raise BudgetExceeded

    def _compute_candidates(self, batches: Iterable[Candidates]) -> None:
        for pairs, cost, values in batches:
            self._pruner.device.raise_if_cancelled()
            self._add_cost(cost)
            if len(pairs.query_indices):
                self.computed_pair_count += len(pairs.query_indices)
                if values is None:
                    values = self._pruner.compute_pairs(self._query.batch, self._reference.batch, pairs, self.limits)
                self._collect_pairs(pairs, values)
