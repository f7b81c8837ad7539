"""A pruner with perfect bounds, which tests the pruning stage independently of any metric's bounds."""

import numpy as np

from warpmill.core.top_k import get_worst_value
from warpmill.methods.base import Metric
from warpmill.methods.pruner import Candidates, PairList, Pruner


class OraclePruner(Pruner):
    """Yields exactly the required pairs in random order, and returns the worst value for every other pair."""

    def __init__(self, metric, kernel):
        self.device = kernel.device
        self._metric = metric
        self._kernel = kernel
        self._sign = -1 if metric.higher_is_closer else 1
        self._rng = np.random.default_rng(0)

    def load_batch(self, records):
        return self._kernel.load_batch(records)

    def find_seeds(self, query, reference, seed_count):
        random_values = self._rng.random(self._kernel.compute_matrix(query, reference).shape)
        is_seed = random_values.argsort(axis=1) < seed_count
        yield self._create_candidates(*map(self.device.xp.asarray, np.nonzero(is_seed)))

    def find_candidates(self, query, reference, limits):
        xp = self.device.xp
        matrix = self._kernel.compute_matrix(query, reference)
        is_pair = xp.ones(matrix.shape, bool)
        rows, columns = xp.nonzero(xp.triu(is_pair, 1) if reference is None else is_pair)
        for indices in map(xp.asarray, np.array_split(self._rng.permutation(len(rows)), 3)):
            pairs = PairList(rows[indices], columns[indices])
            indices = indices[self._is_required(matrix[pairs], pairs, limits)]
            yield self._create_candidates(rows[indices], columns[indices])

    def compute_pairs(self, query, reference, pairs, limits):
        values = self._kernel.compute_matrix(query, reference)[pairs]
        values[~self._is_required(values, pairs, limits)] = self._sign * get_worst_value(values.dtype)
        return values

    def _is_required(self, values, pairs, limits):
        pair_limits = self.device.xp.maximum(limits.query[pairs[0]], limits.reference[pairs[1]])
        return self._sign * values <= pair_limits

    def _create_candidates(self, rows, columns):
        self._metric.candidate_count += len(rows)
        return Candidates(PairList(rows.astype("int32"), columns.astype("int32")), self._metric.pair_cost * len(rows))


class OracleMetric(Metric):
    """`metric` with an `OraclePruner` whose pairs each cost `pair_cost`. Any job is long enough to be pruned."""

    def __init__(self, metric, pair_cost=1):
        self.options = metric.options
        self.dtype = metric.dtype
        self.higher_is_closer = metric.higher_is_closer
        self.has_frequent_duplicates = metric.has_frequent_duplicates
        self.create_dense_kernel = metric.create_kernel
        self.pair_cost = pair_cost
        self.candidate_count = 0

    def create_kernel(self, device, thread_count):
        return self.create_dense_kernel(device, thread_count)

    def create_pruner(self, device, thread_count):
        return OraclePruner(self, self.create_kernel(device, thread_count))

    def estimate_pruner_load_cost(self, mean_length):
        return 0

    def get_cell_rate(self, device):
        return 1
