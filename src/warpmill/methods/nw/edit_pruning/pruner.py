"""The `Pruner` of edit distances, on either device."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.nw.edit_pruning.distances import DistanceKernel
from warpmill.methods.nw.edit_pruning.search import EditSearch
from warpmill.methods.pruner import Candidates, Limits, PairList, Pruner

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_SYMBOL_BITS = {"dna": 2, "protein": 4}  # The approximate entropy of a symbol.


class EditPruner(Pruner[EditBatch]):
    """Searches for the close pairs of `metric`, whose distances `kernel` computes."""

    def __init__(self, metric: "NwMetric", kernel: DistanceKernel) -> None:
        self.device = kernel.metric_kernel.device
        self._metric = metric
        self._kernel = kernel

    def load_batch(self, records: Collection) -> EditBatch:
        return EditBatch(records, self._kernel.metric_kernel.load_batch(records), self.device)

    def find_seeds(self, query: EditBatch, reference: EditBatch, seed_count: int) -> Iterator[Candidates]:
        """Yield no seeds, because `find_candidates` starts with the closest pairs."""
        return iter(())

    def find_candidates(self, query: EditBatch, reference: EditBatch | None, limits: Limits) -> Iterator[Candidates]:
        has_falling_limits = self._metric.options.neighbors is not None
        sequences = (query.sequences, (reference or query).sequences)
        if has_falling_limits and self._kernel.metric_kernel.is_solver_sufficient(*sequences):
            # Each pass would verify nearly every pair, and the full matrix by wavefronts costs less than one pass.
            no_indices = self.device.xp.empty(0, "int32")
            yield Candidates(PairList(no_indices, no_indices), math.inf)
        search = EditSearch(
            self._kernel,
            query,
            reference,
            limits,
            _SYMBOL_BITS[self._metric.options.alphabet],
            has_falling_limits=has_falling_limits,
        )
        yield from search.find_candidates()

    def compute_pairs(self, query: EditBatch, reference: EditBatch, pairs: PairList, limits: Limits) -> DeviceArray:
        max_limit = max(float(limits.query.max()), float(limits.reference.max()), 0)
        radius = int(min(max_limit, max(query.max_length, reference.max_length)))
        return self._kernel.compute_pairs(query, reference, pairs, radius)
