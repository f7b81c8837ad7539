"""The compile-time shapes of the pruner's GPU kernels, tuned on an H100. This module requires no GPU."""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.gpu.build import KernelVariant
from warpmill.drivers.rounding import round_up_to_multiple
from warpmill.methods.elastic.band import compute_band_limits
from warpmill.methods.elastic.dtw_gpu import create_kernel_variants
from warpmill.methods.elastic.recurrence import RecurrenceSpec

FILTER_SOURCE = '#include "series_filter.cuh"'

_REGISTER_BYTES = 4
_REGISTERS_PER_THREAD_SLOT = 512  # A multiprocessor's registers, divided by the threads of a block.
_OTHER_REGISTER_COUNT = 36  # The registers of a thread apart from its samples and costs.
_MAX_REGISTER_COUNT = 255
_MAX_BLOCKS_PER_MULTIPROCESSOR = 8
_SECTOR_BYTES = 32  # The unit in which the L2 cache is read.
_MAX_STRIP_COLUMNS = 32
_MAX_COLUMN_REGISTER_BYTES = 384  # It must match `kernels/elastic.cuh`.
_MIN_PHASE_ROWS = 16
_MIN_PHASE_COUNT = 16
_RAGGED_WIDTH_ALIGNMENT = 4  # Limits the number of variants.
# The time of a row, in cells of the dense kernel, is its cells times a cost plus an overhead.
_BAND_CELL_COST = 0.9
_RAGGED_BAND_CELL_COST = 1.5
_STRIP_CELL_COST = 1.1
_ROW_OVERHEAD_CELLS = 6


class PairKernelShape(NamedTuple):
    """A `variant` of `kernels/series_tables.cuh`, in which a row of a band or strip takes the time of `row_cells`."""

    variant: KernelVariant
    band_width: int  # 0 unless the band is in registers.
    row_cells: float


def select_pair_kernel_shape(spec: RecurrenceSpec, min_length: int, max_length: int) -> PairKernelShape:
    """Return the shape of `spec` for series of `min_length` to `max_length` samples."""
    radius = spec.radius
    variant, _ = create_kernel_variants(spec.dtype, spec.channel_count, spec.is_banded, spec.name)
    min_diagonal, max_diagonal = map(int, compute_band_limits(np.array(min_length), np.array(max_length), radius))
    is_ragged = min_length < max_length
    band_width = round_up_to_multiple(max_diagonal - min_diagonal + 1, _RAGGED_WIDTH_ALIGNMENT if is_ragged else 1)
    value_bytes = np.dtype(spec.dtype).itemsize
    sample_bytes = spec.sample_bytes
    step_row_count = 1 << (max(_SECTOR_BYTES // sample_bytes, 1) - 1).bit_length()
    if sample_bytes <= _SECTOR_BYTES // 2:
        step_row_count = max(step_row_count, 4)
    slot_bytes = value_bytes * (2 if spec.has_diagonal_terms else 1)
    state_bytes = band_width * slot_bytes + (band_width + 2 * step_row_count) * sample_bytes
    register_count = state_bytes // _REGISTER_BYTES + _OTHER_REGISTER_COUNT

    if radius is None or register_count > _MAX_REGISTER_COUNT:
        return _create_strip_shape(variant, sample_bytes)

    phase_rows = 1 << (max_length // _MIN_PHASE_COUNT).bit_length() >> 1  # A power of two limits the variants.
    band_defines = (
        ("BAND_WIDTH", band_width),
        ("BAND_RADIUS", -min_diagonal),
        ("IS_RAGGED", int(is_ragged)),
        ("PHASE_STEPS", max(phase_rows, _MIN_PHASE_ROWS) // step_row_count),
    )
    variant = variant._replace(
        defines=variant.defines + band_defines,
        step_row_count=step_row_count,
        blocks_per_multiprocessor=min(_REGISTERS_PER_THREAD_SLOT // register_count, _MAX_BLOCKS_PER_MULTIPROCESSOR),
    )
    cell_cost = _RAGGED_BAND_CELL_COST if is_ragged else _BAND_CELL_COST
    return PairKernelShape(variant, band_width, band_width * cell_cost + _ROW_OVERHEAD_CELLS)


def _create_strip_shape(variant: KernelVariant, sample_bytes: int) -> PairKernelShape:
    """Return the shape of strips for samples of `sample_bytes`, derived from the dense kernel's `variant`."""
    column_count = min(variant.strip_column_count, _MAX_STRIP_COLUMNS)
    while column_count * sample_bytes > _MAX_COLUMN_REGISTER_BYTES:
        column_count //= 2
    variant = variant._replace(
        defines=(*variant.defines, ("BAND_WIDTH", 0)),
        strip_column_count=column_count,
        blocks_per_multiprocessor=4 if sample_bytes == _REGISTER_BYTES else 3,
    )
    return PairKernelShape(variant, 0, column_count * _STRIP_CELL_COST + _ROW_OVERHEAD_CELLS)
