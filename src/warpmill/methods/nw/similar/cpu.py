"""Run the sketches and the band sweeps of the CPU in the thread pool."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.drivers.cpu.vectors import get_register_bytes
from warpmill.methods.nw.edit_recurrence import AVX512_REGISTER_BYTES
from warpmill.methods.nw.similar import cpu_sketches
from warpmill.methods.nw.similar.backend import (
    EMPTY_BUCKET,
    SKETCH_BUCKET_COUNT,
    Anchors,
    BandList,
    Sketches,
    SweepModel,
)
from warpmill.methods.nw.similar.cpu_sweep import CpuSweep
from warpmill.methods.nw.similar.cpu_tiles import TILE_SIZE
from warpmill.methods.nw.similar.scheme import CellScheme

_TASKS_PER_THREAD = 4
# The minimum work of a task, in symbols to sketch, in pairs of sketches to compare, and in cells.
_MIN_TASK_SYMBOLS = 1e6
_MIN_TASK_PAIRS = 2e4
_MIN_TASK_CELLS = 1e7

# The approximate speed of one core with linear gap costs: in vectors of cells, and in cells that index the table.
_VECTOR_RATE = 1.1e9
_INDEXING_CELL_RATE = 1.5e9
_AFFINE_SLOWDOWN = 1.7


class CpuBackend:
    """The `Backend` of `thread_count` cores. It stops if `device` is cancelled."""

    tile_size = TILE_SIZE
    bounding_dtype = "int16"

    def __init__(self, device: Device, thread_count: int) -> None:
        self._device = device
        self._thread_count = thread_count
        # Only AVX-512 has a maximum instruction for 64-bit integers. Without it, float64 cells are faster.
        has_int64_maximum = get_register_bytes() >= AVX512_REGISTER_BYTES
        self.key_dtypes: tuple[str, ...] = ("int32", "int64") if has_int64_maximum else ("int32", "float64", "int64")

    def build_sketches(
        self, codes: np.ndarray, offsets: np.ndarray, kmer_length: int, max_symbol_scores: np.ndarray
    ) -> Sketches:
        lengths = np.diff(offsets)
        buckets = np.full((len(lengths), SKETCH_BUCKET_COUNT), EMPTY_BUCKET)
        max_scores = np.empty(len(lengths), np.int64)

        def sketch_records(indices: slice) -> None:
            outputs = (buckets[indices], max_scores[indices])
            record_offsets = offsets[indices.start : indices.stop + 1]
            cpu_sketches.build_sketches(codes, record_offsets, kmer_length, max_symbol_scores, *outputs)

        self._run_ranges(sketch_records, lengths, _MIN_TASK_SYMBOLS)
        readable_codes = np.pad(codes, (0, get_register_bytes() * TILE_SIZE))  # A sweep loads whole blocks of tiles.
        return Sketches(readable_codes, offsets, lengths, buckets, max_scores)

    def find_anchors(
        self, query: Sketches, reference: Sketches, query_indices: np.ndarray, reference_indices: np.ndarray
    ) -> Anchors:
        fields = np.empty((len(query_indices), len(Anchors._fields)), np.int64)

        def compare_sketches(indices: slice) -> None:
            pairs = (query_indices[indices], reference_indices[indices])
            cpu_sketches.find_anchors(query.buckets, reference.buckets, *pairs, fields[indices])

        self._run_ranges(compare_sketches, np.ones(len(fields)), _MIN_TASK_PAIRS)
        return Anchors(*fields.T)

    def get_sweep_model(self, scheme: CellScheme) -> SweepModel:
        specialization = CpuSweep(scheme).specialization
        cell_rate = _VECTOR_RATE * specialization.lane_count
        if scheme.is_affine:
            cell_rate /= _AFFINE_SLOWDOWN
        if not specialization.compares_codes:
            cell_rate = min(cell_rate, _INDEXING_CELL_RATE)
        return SweepModel(2 * specialization.lane_count, cell_rate * self._thread_count, self._thread_count, 1)

    def sweep_bands(self, scheme: CellScheme, query: Sketches, reference: Sketches, bands: BandList) -> np.ndarray:
        sweep = CpuSweep(scheme)
        results = np.empty(len(bands.lows), np.int64)

        def sweep_pairs(indices: slice) -> None:
            task_bands = BandList(*(field[indices] for field in bands))
            results[indices] = sweep.sweep_bands(query, reference, task_bands, self._device.raise_if_cancelled)

        row_counts = np.minimum(query.lengths[bands.query_indices], reference.lengths[bands.reference_indices])
        self._run_ranges(sweep_pairs, (bands.highs - bands.lows + 1.0) * TILE_SIZE * row_counts, _MIN_TASK_CELLS)
        return results

    def _run_ranges(self, run_range: Callable[[slice], None], costs: np.ndarray, min_task_cost: float) -> None:
        """Call `run_range` in the pool for ranges of the indices of `costs`, whose total costs are about equal."""
        start_costs = np.cumsum(costs, dtype=float) - costs
        task_cost = max(costs.sum() / (_TASKS_PER_THREAD * self._thread_count), min_task_cost)
        bounds = [*np.flatnonzero(np.diff(start_costs // task_cost, prepend=-1)).tolist(), len(costs)]
        run_in_pool(self._thread_count, [partial(run_range, slice(*pair)) for pair in pairwise(bounds)])
