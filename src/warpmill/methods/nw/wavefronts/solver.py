"""Compute the edit distances or the global scores of a list of similar pairs."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.similar.solver import SolvedPairs
from warpmill.methods.nw.wavefronts.penalties import Penalties
from warpmill.methods.nw.wavefronts.ring import NOT_REACHED
from warpmill.methods.nw.wavefronts.search import NO_LIMIT, Budget, Workspace, allocate_workspace, find_penalties
from warpmill.methods.pruner import PairList

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

# The approximate speeds of one core. Affine gaps halve that of a band.
_OFFSETS_PER_SECOND = 6e8
_BAND_CELLS_PER_SECOND = 1.2e10
_FREE_FRACTION = 0.03
_STRAND_TRIAL_FRACTION = 0.1  # The part of `Budget.free_fraction` with which each of two strands is tried first.
_MAX_TASK_CELLS = 3e11  # A task has about this many table cells at most, so that cancellation is prompt.
_TASKS_PER_THREAD = 4


class WavefrontSolver:
    """The `PairSolver` of `metric`, whose scores are equivalent to `penalties`."""

    def __init__(
        self, metric: "NwMetric", penalties: Penalties, device: Device, thread_count: int, budget: Budget | None = None
    ) -> None:
        self._metric = metric
        self._penalties = penalties
        self._device = device
        self._thread_count = thread_count
        self._budget = budget or Budget(
            table_cell_rate=metric.get_cell_rate("cpu") / _OFFSETS_PER_SECOND,
            band_cell_rate=_BAND_CELLS_PER_SECOND / _OFFSETS_PER_SECOND / (2 if penalties.gap_open else 1),
            free_fraction=_FREE_FRACTION,
        )

    def solve_pairs(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> SolvedPairs:
        query_starts = query.strands[0].offsets[pairs.query_indices]
        reference_starts = reference.strands[0].offsets[pairs.reference_indices]
        query_lengths = query.lengths[pairs.query_indices]
        reference_lengths = reference.lengths[pairs.reference_indices]
        code_ranges = np.column_stack(
            [query_starts, query_starts + query_lengths, reference_starts, reference_starts + reference_lengths]
        )
        task_count = int(np.dot(query_lengths, reference_lengths.astype(float)) / _MAX_TASK_CELLS) + 1
        if self._thread_count > 1:
            task_count = max(task_count, _TASKS_PER_THREAD * self._thread_count)
        task_count = min(task_count, len(query_lengths))
        penalties = np.empty(len(query_lengths), np.int64)

        def solve_subset(subset: slice) -> None:
            self._device.raise_if_cancelled()
            workspace = allocate_workspace(
                self._penalties, query_lengths[subset].max(), reference_lengths[subset].max()
            )
            penalties[subset] = find_strand_penalties(
                workspace, self._penalties, self._budget, query.strands[0], reference.strands, code_ranges[subset]
            ).min(axis=0)

        subsets = (slice(task_index, None, task_count) for task_index in range(task_count))
        run_in_pool(self._thread_count, [partial(solve_subset, subset) for subset in subsets])
        scores = self._penalties.convert_to_scores(penalties, query_lengths + reference_lengths)
        values = -scores if self._metric.measure == "edits" else scores
        return SolvedPairs(values.astype(self._metric.dtype), penalties != NOT_REACHED)


def find_strand_penalties(
    workspace: Workspace,
    penalties: Penalties,
    budget: Budget,
    query: Collection,
    reference_strands: Sequence[Collection],
    code_ranges: np.ndarray,
) -> np.ndarray:
    """Return the (strand, pair) array of the minimum penalties of `code_ranges` of `query` and `reference_strands`.

    An entry is `NOT_REACHED` if it exceeds `budget`. One above that of the other strand may be only a lower bound,
    because proving a dissimilar strand worse is much faster than aligning it.
    """
    attempts = [(0, budget)]
    if len(reference_strands) > 1:
        trial_budget = budget._replace(free_fraction=budget.free_fraction * _STRAND_TRIAL_FRACTION)
        attempts = [(0, trial_budget), (1, trial_budget), (0, budget), (1, budget), (0, trial_budget)]
    strand_penalties = np.full((len(reference_strands), len(code_ranges)), NOT_REACHED)
    for strand_index, attempt_budget in attempts:
        pending_indices = np.flatnonzero(strand_penalties[strand_index] == NOT_REACHED)
        results = strand_penalties.max(axis=0)[pending_indices]
        results[results == NOT_REACHED] = NO_LIMIT
        column_codes = reference_strands[strand_index].values
        find_penalties(
            workspace, penalties, attempt_budget, query.values, column_codes, code_ranges[pending_indices], results
        )
        strand_penalties[strand_index, pending_indices] = results
    return strand_penalties
