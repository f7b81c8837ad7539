"""The tables and keys that the CPU and GPU kernels share.

The dynamic programming matrix of a pair has a row for each base of a read and a column for each base of a window. A
path may start in any column of the rows up to LAST_START_ROW, and end in any column of the rows from FIRST_END_ROW on.
The kernels maximise the key of a path,

    zero + (score * clip_count - clipped bases) * start_count - start column

where `clip_count` and `start_count` exceed any number of clipped bases and any start column, so that the maximum obeys
the tie rule. A score-only key omits the clip and start terms. The offset `zero` keeps every key positive, and a key of
0 means that there is no path.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.errors import WarpmillError
from warpmill.drivers.base import Device
from warpmill.drivers.gpu.build import KernelVariant
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.windows import compute_score_ranges

AMBIGUOUS_BASE = 4  # The codes of A, C, G and T are 0 to 3.

# The columns of a read table. A window table has OFFSET, LENGTH and a slack: the number of diagonals on either side of
# those that contain the entire read. Paths outside that band may be missed.
OFFSET, LENGTH, LAST_START_ROW, FIRST_END_ROW = range(4)
SLACK = 2

# The columns of a result table. For score-only keys, every optimal path ends between the matrix columns FIRST_END and
# LAST_END, and every path within `key_range` of the best key between FIRST_RANGE_END and LAST_RANGE_END. For
# tie-breaking keys, FIRST_END is the first matrix row in which the best key occurs.
RESULT_FIELD_COUNT = 5
BEST_KEY, FIRST_END, LAST_END, FIRST_RANGE_END, LAST_RANGE_END = range(RESULT_FIELD_COUNT)

# A CIGAR run is encoded as `length * RUN_LENGTH_UNIT + operation`.
CIGAR_MATCH, CIGAR_INSERTION, CIGAR_DELETION = range(3)
RUN_LENGTH_UNIT = 4

# The elements that a vectorised traceback may access beyond either end of the regions, or of a path's buffers.
TRACEBACK_PADDING = 16

CELLS_PER_SECOND = {"cpu": 2.5e10, "gpu": 4e12}  # The throughput of the full search on one core or one GPU.

_ROW_PADDING = 8  # An upper bound on the rows that a kernel computes beyond the end of a read.


class KeyUnits(NamedTuple):
    """The scores and costs, scaled to units of the key. `kernels/clipped.cuh` depends on the field order."""

    match: int
    mismatch: int
    gap_open: int
    gap_extend: int
    zero: int  # The key of a score of 0.
    floor: int  # No optimal path has a lower key, so cells are clamped to it and never become negative.
    clip: int  # The cost of a clipped base, or 0 for score-only keys.
    start: int  # The cost of starting one column later, or 0 for score-only keys.
    key_range: int  # The score range of the longest read. Tie-breaking keys do not use it.


class TracebackSizes(NamedTuple):
    """The lengths of the three buffers of a traceback call."""

    move_count: int
    cell_count: int
    run_count: int


class GpuTuning(NamedTuple):
    """The thresholds that assign a pair to one GPU thread or to whole warps. They never affect a result."""

    max_short_pair_cells: int = 1 << 17  # A pair of at most this many cells always runs on one thread.
    # A longer pair runs on whole warps if its cells, multiplied by this, exceed the cells of all pairs in the call.
    min_concurrent_pair_count: float = 8192


DEFAULT_GPU_TUNING = GpuTuning()


class Kernels(Protocol):
    """The score and traceback kernels of one device, bound to the bases of the regions."""

    device: Device
    concurrent_pair_count: int  # The number of pairs that saturates the device.
    max_buffer_bytes: int
    host_thread_count: int

    def run_on_host[T](self, tasks: Sequence[Callable[[], T]]) -> list[T]:
        """Run `tasks` on `host_thread_count` threads, and return their results in order."""

    def compute_best_keys(
        self,
        read_bases: DeviceArray,
        reads: DeviceArray,
        windows: DeviceArray,
        read_indices: DeviceArray,
        window_indices: DeviceArray,
        units: KeyUnits,
        cell_bits: int,
    ) -> DeviceArray:
        """Return a result table with a row for each pair of `reads[read_indices]` and `windows[window_indices]`."""

    def trace_paths(
        self, read_bases: DeviceArray, paths: np.ndarray, sizes: TracebackSizes, options: AlignOptions
    ) -> np.ndarray:
        """Return the CIGAR runs of each path in reverse order, padded with zeros.

        A row of `paths` contains the read offset, the row count, the window offset, the column count, the number of
        diagonals below the main diagonal, the band width, and the path's offsets in the move, cell and run buffers.
        """


def compute_key_units(options: AlignOptions, max_read_length: int, start_count: int | None) -> tuple[KeyUnits, int]:
    """Return the key units for `options` and `max_read_length`, and the bit width of a cell: 16, 32 or 64.

    `start_count` is the number of possible start columns for tie-breaking keys, or None for score-only keys.
    """
    if start_count is None:
        score_unit = 1
        clip_unit = start_unit = 0
    else:
        score_unit = (2 * max_read_length + 2) * start_count
        clip_unit = start_count
        start_unit = 1
    floor = options.gap_open + options.gap_extend + abs(options.mismatch) + 1
    zero = floor + options.gap_open + max_read_length * options.gap_extend + 1
    max_key = (zero + (max_read_length + _ROW_PADDING) * options.match) * score_unit
    if max_key >= 2**62:
        raise WarpmillError(
            f"match={options.match} and gap_extend={options.gap_extend} would overflow 64-bit cells on reads of "
            f"{max_read_length:,} bases; divide all scores by a common factor"
        )
    units = KeyUnits(
        match=options.match * score_unit,
        mismatch=options.mismatch * score_unit,
        gap_open=options.gap_open * score_unit,
        gap_extend=options.gap_extend * score_unit,
        zero=zero * score_unit,
        floor=floor * score_unit,
        clip=clip_unit,
        start=start_unit,
        key_range=int(compute_score_ranges(np.array(max_read_length), options)),
    )
    if start_count is None and max_key < 2**15:
        return units, 16
    return units, 32 if max_key < 2**30 else 64


class _CellLayout(NamedTuple):
    cuda_type: str
    strip_column_count: int
    boundary_bytes: int
    pairs_per_thread: int


_CELL_LAYOUTS_BY_BITS = {
    16: _CellLayout("unsigned", strip_column_count=24, boundary_bytes=12, pairs_per_thread=2),
    32: _CellLayout("int", strip_column_count=32, boundary_bytes=12, pairs_per_thread=1),
    64: _CellLayout("long long", strip_column_count=16, boundary_bytes=24, pairs_per_thread=1),
}


def create_gpu_variant(cell_bits: int, for_long_pairs: bool = False) -> KernelVariant:
    """Return the kernel variant with `cell_bits` bits per cell. With `for_long_pairs`, cells have at least 32."""
    if for_long_pairs:
        return create_gpu_variant(max(cell_bits, 32))._replace(strip_column_count=16)
    layout = _CELL_LAYOUTS_BY_BITS[cell_bits]
    return KernelVariant(
        header="clipped.cuh",
        defines=(("Cell", layout.cuda_type),),
        strip_column_count=layout.strip_column_count,
        step_row_count=4,
        column_alignment=8,
        blocks_per_multiprocessor=3,
        boundary_bytes=layout.boundary_bytes,
        pairs_per_thread=layout.pairs_per_thread,
    )
