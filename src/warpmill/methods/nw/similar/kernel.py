"""A kernel for matrices and lists of pairs, which gives each pair to the fastest exact algorithm.

A pair goes to the wavefront solver if there is one, then to the proven bands, and then to the dense kernel. Each of the
first two leaves the pairs on which it would be slow. A matrix takes this route only if a sample predicts a gain.
"""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, Device, DriverTuning
from warpmill.methods.base import Kernel
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.similar.aligner import BandAligner
from warpmill.methods.nw.similar.backend import Backend
from warpmill.methods.nw.similar.dense_pairs import LIST_SLOWDOWN, DenseModel, DensePairKernel
from warpmill.methods.nw.similar.plan import create_plan
from warpmill.methods.nw.similar.solver import PairSolver, SolvedPairs
from warpmill.methods.nw.wavefronts.factory import create_solver
from warpmill.methods.pruner import PairList

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_MIN_SOLVER_LENGTH = 2000  # Below this mean record length, the wavefront solver does not repay its compilation.
_SAMPLE_PAIR_COUNT = 64
_SOLVER_SAMPLE_PAIR_COUNT = 16
_MIN_SOLVED_FRACTION = 0.9
_MAX_SAMPLE_COST_FRACTION = 0.03  # A sample may take this fraction of the dense kernel's time.
_MAX_PREDICTED_COST_FRACTION = 0.7  # A matrix is computed as a list if that takes less than this fraction of the time.
_SOLVER_CALL_SECONDS = 1.5e-4
_DENSE_CALL_SECONDS = 1e-3
# With fewer pairs for each record, the dense CPU kernel computes one pair at a time, which is slower by this factor.
_MIN_LANE_PAIR_COUNT = 8
_SINGLE_PAIR_SLOWDOWN = 2.5


class _DeviceProfile(NamedTuple):
    """The limits and the costs of bands on one device."""

    min_matrix_length: int  # Below this mean record length, a matrix always uses the dense kernel.
    max_pair_count: int  # The pairs of one `BandAligner`.
    estimate_seconds: float  # The fixed time of a sample's cost estimate.
    sketch_seconds: float  # The time to sketch one symbol.


_DEVICE_PROFILES = {
    "cpu": _DeviceProfile(1000, 1 << 16, 8e-4, 2e-9),
    "gpu": _DeviceProfile(4000, 1 << 20, 1.5e-3, 5e-10),
}


class _Sample(NamedTuple):
    """The `pairs` of a matrix's sample that the solver has solved, and their `values`."""

    pairs: PairList
    values: DeviceArray


class SimilarityKernel(Kernel[EncodedSequences]):
    """Computes the values of `dense_kernel`, which is a kernel of `metric` with `thread_count` threads.

    If `has_dense_matrices`, only `compute_pairs` uses the algorithms for similar sequences.
    """

    def __init__(
        self, metric: "NwMetric", dense_kernel: Kernel[EncodedSequences], thread_count: int, has_dense_matrices: bool
    ) -> None:
        self.device = dense_kernel.device
        self._metric = metric
        self._thread_count = thread_count
        self._has_dense_matrices = has_dense_matrices
        self._is_on_cpu = self.device.xp is np
        device_name: DeviceName = "cpu" if self._is_on_cpu else "gpu"
        self._profile = _DEVICE_PROFILES[device_name]
        cell_rate = metric.get_cell_rate(device_name) * (thread_count if self._is_on_cpu else 1)
        dense_model = DenseModel(cell_rate, _DENSE_CALL_SECONDS)
        self._dense = DensePairKernel(dense_kernel, dense_model, metric.scoring.unambiguous_count)

    def load_batch(self, records: Collection) -> EncodedSequences:
        return self._dense.kernel.load_batch(records)

    def compute_matrix(self, query: EncodedSequences, reference: EncodedSequences | None = None) -> DeviceArray:
        sample = self._sample_matrix(query, reference)
        if sample is None:
            return self._dense.kernel.compute_matrix(query, reference)
        columns = reference or query
        matrix = self.device.xp.empty((len(query.lengths), len(columns.lengths)), self._metric.dtype)

        def store_values(pairs: PairList, values: DeviceArray) -> None:
            matrix[pairs.query_indices, pairs.reference_indices] = values
            if reference is None:
                matrix[pairs.reference_indices, pairs.query_indices] = values

        if len(sample.values):
            store_values(*sample)
        for pairs in self._iter_open_pairs(matrix.shape, reference is None, sample.pairs):
            store_values(pairs, self.compute_pairs(query, columns, pairs))
        return matrix

    def compute_pairs(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> DeviceArray:
        """Return the exact values of `pairs` of `query` and `reference`, in the metric's dtype."""
        values = self.device.xp.empty(len(pairs.query_indices), self._metric.dtype)
        for start in range(0, len(values), self._profile.max_pair_count):
            indices = slice(start, start + self._profile.max_pair_count)
            values[indices] = self._compute_pair_batch(query, reference, _take_pairs(pairs, indices))
        return values

    def is_solver_sufficient(self, query: EncodedSequences, reference: EncodedSequences) -> bool:
        """Return whether the wavefront solver solves nearly all of a sample of the pairs of `query` and `reference`."""
        if not self._is_on_cpu or _compute_mean_length(query, reference) < _MIN_SOLVER_LENGTH:
            return False
        shape = (len(query.lengths), len(reference.lengths))
        indices = np.random.default_rng(0).integers(shape, size=(_SOLVER_SAMPLE_PAIR_COUNT, 2), dtype=np.int32)
        _, is_solved = self._try_solver(query, reference, PairList(*indices.T.copy()))
        return bool(is_solved.mean() >= _MIN_SOLVED_FRACTION)

    @cached_property
    def _backend(self) -> Backend:
        return create_backend(self.device, self._thread_count)

    @cached_property
    def _solver(self) -> PairSolver | None:
        return create_solver(self._metric, self.device, self._thread_count) if self._is_on_cpu else None

    def _sample_matrix(self, query: EncodedSequences, reference: EncodedSequences | None) -> _Sample | None:
        """Return a sample of the matrix of `query` and `reference`, or None if the dense kernel is probably faster."""
        columns = reference or query
        if self._has_dense_matrices or _compute_mean_length(query, columns) < self._profile.min_matrix_length:
            return None
        dense_cells = self._metric.count_cells(query.lengths, reference.lengths if reference else None)
        shape = (len(query.lengths), len(columns.lengths))
        dense_model = self._select_dense_model(max(shape))
        dense_seconds = dense_cells / dense_model.cell_rate
        budget_seconds = dense_seconds * _MAX_SAMPLE_COST_FRACTION
        sketch_seconds = float(query.lengths.sum() + columns.lengths.sum()) * self._profile.sketch_seconds
        tries_bands = self._profile.estimate_seconds + sketch_seconds < budget_seconds
        # On the CPU, the bit-parallel dense kernel has its own bands, which are faster in a matrix.
        tries_bands &= not (self._is_on_cpu and self._metric.is_bit_parallel)
        if not tries_bands and not (self._is_on_cpu and budget_seconds > _SOLVER_CALL_SECONDS):
            return None

        indices = np.random.default_rng(0).integers(shape, size=(_SAMPLE_PAIR_COUNT, 2), dtype=np.int32)
        if reference is None:
            indices.sort()
        pairs = PairList(*self.device.xp.asarray(np.unique(indices, axis=0).T.copy()))
        values, is_solved = self._try_solver(query, columns, pairs)
        open_pairs = _take_pairs(pairs, self.device.xp.flatnonzero(~is_solved))
        open_fraction = len(open_pairs.query_indices) / len(values)
        seconds = open_fraction * dense_seconds * LIST_SLOWDOWN
        if open_fraction and tries_bands and (aligner := self._create_aligner(query, columns, open_pairs)):
            pair_count = shape[0] * (shape[1] if reference else (shape[1] + 1) / 2)
            seconds = aligner.estimate_seconds(dense_model, math.ceil(pair_count * open_fraction))
        if seconds > dense_seconds * _MAX_PREDICTED_COST_FRACTION:
            return None
        solved_indices = self.device.xp.flatnonzero(is_solved)
        return _Sample(_take_pairs(pairs, solved_indices), values[solved_indices])

    def _iter_open_pairs(self, shape: tuple[int, int], is_symmetric: bool, known_pairs: PairList) -> Iterator[PairList]:
        """Yield the pairs of a matrix of `shape` except `known_pairs`, or only those with i <= j if `is_symmetric`."""
        is_open = np.triu(np.ones(shape, bool)) if is_symmetric else np.ones(shape, bool)
        is_open[tuple(self.device.to_host(indices) for indices in known_pairs)] = False
        rows_per_list = max(self._profile.max_pair_count // shape[1], 1)
        for first_row in range(0, shape[0], rows_per_list):
            rows, columns = np.nonzero(is_open[first_row : first_row + rows_per_list])
            yield PairList(*self.device.xp.asarray(np.array([rows + first_row, columns], np.int32)))

    def _select_dense_model(self, pairs_per_record: float) -> DenseModel:
        """Return the model of the dense kernel for calls with `pairs_per_record`."""
        model = self._dense.model
        if self._is_on_cpu and not self._metric.is_bit_parallel and pairs_per_record < _MIN_LANE_PAIR_COUNT:
            return model._replace(cell_rate=model.cell_rate / _SINGLE_PAIR_SLOWDOWN)
        return model

    def _try_solver(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> SolvedPairs:
        """Return the solver's result for `pairs` of `query` and `reference`. Without a solver, none is solved."""
        if _compute_mean_length(query, reference) >= _MIN_SOLVER_LENGTH and self._solver:
            return self._solver.solve_pairs(query, reference, pairs)
        pair_count = len(pairs.query_indices)
        return SolvedPairs(self.device.xp.empty(pair_count, self._metric.dtype), self.device.xp.zeros(pair_count, bool))

    def _compute_pair_batch(self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList) -> DeviceArray:
        """Return the values of at most `max_pair_count` `pairs` of `query` and `reference`."""
        values, is_solved = self._try_solver(query, reference, pairs)
        open_indices = self.device.xp.flatnonzero(~is_solved)
        if len(open_indices) and (aligner := self._create_aligner(query, reference, _take_pairs(pairs, open_indices))):
            dense_model = self._select_dense_model(len(open_indices) / len(query.lengths))
            values[open_indices], is_solved = aligner.solve_pairs(dense_model)
            open_indices = open_indices[self.device.xp.flatnonzero(~is_solved)]
        if len(open_indices):
            values[open_indices] = self._dense.compute_pairs(query, reference, _take_pairs(pairs, open_indices))
        return values

    def _create_aligner(
        self, query: EncodedSequences, reference: EncodedSequences, pairs: PairList
    ) -> BandAligner | None:
        """Create the aligner of `pairs` of `query` and `reference`, or return None if its cells are too narrow."""
        plan = create_plan(self._metric, self.device, self._backend, query, reference)
        return BandAligner(self._metric, self.device, self._backend, plan, pairs) if plan else None


def create_backend(device: Device, thread_count: int) -> Backend:
    """Create the inner loops of `device` for `thread_count` threads. The imports are deferred: CuPy is optional."""
    if device.xp is np:
        from warpmill.methods.nw.similar.cpu import CpuBackend

        return CpuBackend(device, thread_count)
    from warpmill.methods.nw.similar.gpu import GpuBackend

    return GpuBackend()


def _take_pairs(pairs: PairList, indices: DeviceArray | slice) -> PairList:
    """Return the `pairs` at `indices`."""
    return PairList(pairs.query_indices[indices], pairs.reference_indices[indices])


def _compute_mean_length(query: EncodedSequences, reference: EncodedSequences) -> float:
    """Return the lower of the mean record lengths of `query` and `reference`."""
    return min(len(batch.strands[0].values) / max(len(batch.lengths), 1) for batch in (query, reference))


def create_similarity_kernel(
    metric: "NwMetric", dense_kernel: Kernel[EncodedSequences], thread_count: int, tuning: DriverTuning = DEFAULT_TUNING
) -> SimilarityKernel:
    """Wrap `dense_kernel`, which `metric` created with `thread_count` and `tuning`.

    A `tuning` that selects one of the dense drivers also selects the dense kernel for every matrix.
    """
    return SimilarityKernel(metric, dense_kernel, thread_count, tuning.many_pairs_max_row_length is not None)
