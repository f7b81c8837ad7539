"""The interface of the CPU algorithms that `SimilarityKernel` tries before it computes bands."""

from typing import NamedTuple, Protocol

from warpmill.core.arrays import DeviceArray
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.pruner import PairList


class SolvedPairs(NamedTuple):
    """The `values` of a list of pairs, in the metric's dtype. A value is arbitrary where `is_solved` is false."""

    values: DeviceArray
    is_solved: DeviceArray


class PairSolver(Protocol):
    """An exact algorithm for one metric that skips the pairs on which it would be slow. Threads may share it."""

    def solve_pairs(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> SolvedPairs:
        """Return the dense kernel's values of `pairs` of `query` and `reference`, which are the best over strands."""
