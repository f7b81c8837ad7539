"""Launch the kernels of `kernels/edit_search.cuh`."""

import cupy
import numpy as np

from warpmill.drivers.base import Device
from warpmill.drivers.gpu.runtime import THREADS_PER_BLOCK, load_kernel
from warpmill.drivers.rounding import divide_rounding_up
from warpmill.methods.nw.edit_pruning.base import BatchSizes, SearchTimes, Signatures
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.pruner import PairList

_SOURCE = '#include "edit_search.cuh"'
_SATURATING_THREAD_COUNT = 1 << 15  # A launch with fewer threads takes about as long as one with this many.
_ROWS_PER_THREAD = 8  # It must equal `ROWS_PER_THREAD` in `kernels/edit_search.cuh`.
_TIMES = SearchTimes(
    dense_pair=0.08,
    dense_cell=1 / 50_000,
    fixed_overhead=3e6,
    index_key=0.5,
    probe_key=0.1,
    signature_word=0.002,
    candidate=0.5,
    diagonal_step=0.02,
    matched_symbol=0.002,
    band_word=0.003,
)
_SIZES = BatchSizes(key_count=1 << 23, candidate_count=1 << 23, mask_size=1 << 26, word_count=1 << 31, dense_side=8192)


class GpuSearchKernels:
    """The `SearchKernels` of the current GPU."""

    def __init__(self, device: Device, times: SearchTimes = _TIMES, sizes: BatchSizes = _SIZES) -> None:
        self.device = device
        self.times = times
        self.sizes = sizes

    def compute_transitions(
        self, source: EditBatch, target: EditBatch, rows: cupy.ndarray, columns: cupy.ndarray, cutoff: int
    ) -> cupy.ndarray:
        return _compute_pairs("compute_transitions", (source.codes,), source, target, PairList(rows, columns), cutoff)

    def compute_bands(
        self, source: EditBatch, target: EditBatch, rows: cupy.ndarray, columns: cupy.ndarray, cutoff: int
    ) -> cupy.ndarray:
        code_count = max(source.max_code, target.max_code) + 1
        profile = (*source.get_bit_profile(0, code_count), np.int32(code_count))
        return _compute_pairs("compute_bands", profile, source, target, PairList(rows, columns), cutoff)

    def count_band_lanes(self, rows: cupy.ndarray) -> int:
        return max(len(rows), _SATURATING_THREAD_COUNT)

    def compare_signatures(
        self, source: Signatures, target: Signatures, rows: cupy.ndarray, columns: range, radius: int, gram_length: int
    ) -> tuple[cupy.ndarray, cupy.ndarray]:
        mask = cupy.empty((len(rows), len(columns)), bool)
        row_sums = cupy.zeros(len(rows), np.int32)
        arguments = (
            *(*source, np.int32(len(source.sizes))),
            *(*target, np.int32(len(target.sizes))),
            rows,
            *map(np.int32, (len(rows), columns.start, len(columns), len(source.words), radius, gram_length)),
            mask,
            row_sums,
        )
        grid = (divide_rounding_up(len(rows), _ROWS_PER_THREAD), divide_rounding_up(len(columns), THREADS_PER_BLOCK))
        load_kernel(_SOURCE, "compare_signatures")(grid, (THREADS_PER_BLOCK,), arguments)
        return mask, row_sums


def _compute_pairs(
    kernel_name: str, encoding: tuple[object, ...], source: EditBatch, target: EditBatch, pairs: PairList, cutoff: int
) -> cupy.ndarray:
    """Return the distances of `pairs` from the kernel `kernel_name`, which reads `source` in its own `encoding`."""
    rows, columns = map(cupy.ascontiguousarray, pairs)
    distances = cupy.empty(len(rows), np.int32)
    arguments = (
        *(*encoding, source.offsets, rows),
        *(target.codes, target.offsets, columns),
        *map(np.int32, (len(target), target.strand_count, len(rows), cutoff)),
        distances,
    )
    block_count = divide_rounding_up(len(rows), THREADS_PER_BLOCK)
    load_kernel(_SOURCE, kernel_name)((block_count,), (THREADS_PER_BLOCK,), arguments)
    return distances
