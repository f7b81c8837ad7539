"""Greedy clustering: in priority order, each record joins the closest earlier representative, or becomes one.

Of equally close representatives, the earliest is selected. The result does not depend on `GreedyTuning`.

A batch of records is compared with the earlier representatives. Then, in rounds, the first unassigned records are
compared with each other to select new representatives, and the rest of the batch is compared with those.
"""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from warpmill.analysis.abundances import sum_by_group
from warpmill.pairwise.close_pairs import PAIR_DTYPE, PairFinder, create_pair_array
from warpmill.pairwise.duplicates import RecordGroups

_UNASSIGNED = -1
_CANDIDATES_PER_REPRESENTATIVE = 4  # The size of a round, relative to the representatives that the last one selected.


class GreedyTuning(NamedTuple):
    """The sizes of the steps of `assign_representatives`, in records."""

    batch_size: int = 1 << 16
    min_round_size: int = 64
    max_round_size: int = 2048  # All close pairs of a round are in memory together.
    # The first representatives attract most records, whose lower limits then exclude more pairs with the others.
    first_block_size: int = 512


DEFAULT_GREEDY_TUNING = GreedyTuning()


class GreedyInput(NamedTuple):
    """The `lengths` of the records, and the `groups` of equal records, of which only one member is searched.

    With `abundances`, each group is one record with the sum of its abundances. Without them, all abundances are 1.
    """

    lengths: np.ndarray
    groups: RecordGroups
    abundances: np.ndarray | None


def assign_representatives(
    records: GreedyInput,
    finder: PairFinder,
    limit: float,
    tuning: GreedyTuning = DEFAULT_GREEDY_TUNING,
    add_progress: Callable[[float], None] = lambda group_count: None,
) -> np.ndarray:
    """Return the index of the representative of each of `records`, within the signed `limit` on the values of `finder`.

    The priority is by abundance, then length, then index. `add_progress` receives the group count of each batch.
    """
    lengths, groups, abundances = records
    sort_keys = [-lengths] if abundances is None else [-lengths, -sum_by_group(abundances, groups.group_indices)]
    order = np.lexsort(sort_keys)
    first_members = groups.first_members[groups.group_indices]
    assignment = _Assignment(finder, order, limit, tuning)
    distinct_records = order[first_members[order] == order]
    for start in range(0, len(distinct_records), tuning.batch_size):
        batch = distinct_records[start : start + tuning.batch_size]
        assignment.assign_batch(batch)
        add_progress(len(batch))
    if abundances is not None:
        return assignment.representatives[first_members]
    assignment.assign_duplicates(groups)
    return assignment.representatives


class _Assignment:
    """The state of clustering the records of `finder` at `limit`. `order` has all record indices, by priority."""

    def __init__(self, finder: PairFinder, order: np.ndarray, limit: float, tuning: GreedyTuning) -> None:
        self._finder = finder
        self._selected_records = order[:0]  # The representatives, in order.
        self._tuning = tuning
        self._round_size = tuning.min_round_size
        self._ranks = order.argsort()
        # For each record, the closest representative so far and its value, or _UNASSIGNED and `limit`.
        self.representatives = np.full(len(order), _UNASSIGNED)
        self._limits = np.full(len(order), limit)

    def assign_batch(self, batch: np.ndarray) -> None:
        """Assign the records `batch`, which follow those of the previous batches in the order."""
        for block in np.split(self._selected_records, [self._tuning.first_block_size]):
            self._assign_pairs(self._finder.find_pairs(batch, block, self._limits[batch]))
        self._run_rounds(batch)
        self._selected_records = np.append(self._selected_records, batch[self.representatives[batch] == batch])

    def assign_duplicates(self, groups: RecordGroups) -> None:
        """Assign the other members of `groups`, whose first members are assigned.

        A duplicate can join a representative that follows the first member of its group.
        """
        queries = groups.first_members[groups.sizes > 1]
        for pairs in self._finder.find_pairs(queries, self._selected_records, self._limits[queries]):
            positions, members = groups.list_members(groups.group_indices[pairs["query"]])
            self._assign_pairs([create_pair_array(members, pairs["reference"][positions], pairs["value"][positions])])
        # A record without unambiguous symbols has an identity of 0 with its duplicates.
        unassigned_records = np.flatnonzero(self.representatives == _UNASSIGNED)
        self.representatives[unassigned_records] = unassigned_records

    def _run_rounds(self, batch: np.ndarray) -> None:
        """Select the representatives among the unassigned records of `batch`, and assign the later records to them."""
        while len(positions := np.flatnonzero(self.representatives[batch] == _UNASSIGNED)[: self._round_size]):
            representatives = self._select_representatives(batch[positions])
            later_records = np.delete(batch[positions[0] :], positions - positions[0])
            self._assign_pairs(self._finder.find_pairs(later_records, representatives, self._limits[later_records]))
            round_size = max(_CANDIDATES_PER_REPRESENTATIVE * len(representatives), self._tuning.min_round_size)
            self._round_size = min(round_size, self._tuning.max_round_size)

    def _select_representatives(self, candidates: np.ndarray) -> np.ndarray:
        """Assign `candidates`, which are close to no earlier representative, and return the new representatives."""
        batches = self._finder.find_pairs(candidates, None, self._limits[candidates])
        pairs = np.concatenate([np.empty(0, PAIR_DTYPE), *batches])
        pairs = pairs[self._ranks[pairs["reference"]].argsort()]
        self.representatives[candidates] = candidates
        run_bounds = np.flatnonzero(np.diff(pairs["reference"], prepend=-1, append=-1))
        for start, stop in pairwise(run_bounds.tolist()):
            if self.representatives[pairs["reference"][start]] != _UNASSIGNED:
                self.representatives[pairs["query"][start:stop]] = _UNASSIGNED
        self._assign_pairs([pairs[self.representatives[pairs["reference"]] != _UNASSIGNED]])
        return candidates[self.representatives[candidates] == candidates]

    def _assign_pairs(self, batches: Iterable[np.ndarray]) -> None:
        """Assign each query in the pair arrays `batches` to its best earlier reference, unless it has a better one."""
        for batch in batches:
            pairs = batch[self._ranks[batch["reference"]] < self._ranks[batch["query"]]]
            queries = np.unique(pairs["query"])
            queries = queries[self.representatives[queries] != _UNASSIGNED]
            current_pairs = create_pair_array(queries, self.representatives[queries], self._limits[queries])
            pairs = np.concatenate([pairs, current_pairs])
            pairs = pairs[np.lexsort((self._ranks[pairs["reference"]], pairs["value"], pairs["query"]))]
            best_pairs = pairs[np.diff(pairs["query"], prepend=-1) > 0]
            self.representatives[best_pairs["query"]] = best_pairs["reference"]
            self._limits[best_pairs["query"]] = best_pairs["value"]
