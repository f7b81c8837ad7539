"""Launch the GPU drivers `kernels/many_pairs.cuh` and `kernels/long_pairs.cuh`."""

from collections.abc import Sequence
from itertools import pairwise

import cupy
import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.drivers.base import DEFAULT_TUNING, CostModel, Drivers, DriverTuning, Radius
from warpmill.drivers.batch import Batch
from warpmill.drivers.gpu.build import KernelVariant
from warpmill.drivers.gpu.runtime import (
    THREADS_PER_BLOCK,
    WARP_SIZE,
    GpuDevice,
    copy_to_device,
    load_kernel,
    pack_struct_argument,
    query_device_resources,
    synchronize_stream,
)
from warpmill.drivers.rounding import divide_rounding_up

_WARPS_PER_BLOCK = THREADS_PER_BLOCK // WARP_SIZE
_SCRATCH_MEMORY_DIVISOR = 48  # Each stream may use the device memory divided by this for its boundaries.
# The bands of lanes with unequal lengths overlap little, so a band multiplies `concurrent_item_count` by this.
_BANDED_CONCURRENCY_FACTOR = 16
_RING_MARGIN_STEPS = 3  # Covers the partial steps at both ends of a band, and the step that has the corner.

# A warp claims work items of up to `_CELLS_PER_CLAIM` cells at once, to reduce contention on the work counter.
_CELLS_PER_CLAIM = 8192
_MIN_ITEM_CELLS = 256
_MIN_CLAIMS_PER_WARP = 8

# The scratch bytes of one strip of a long pair, excluding the boundaries.
_MAX_ACCUMULATOR_BYTES = 32
_PROGRESS_BYTES = 4

# The columns of n and m in the pair table of `launch_long_pairs`.
_ROW_LENGTH_FIELD = 2
_COLUMN_LENGTH_FIELD = 3


class DeviceParameters:
    """The `words` that represent `parameters` in the settings of a kernel, which are valid while this object exists.

    An array of `parameters` is copied to the current GPU, and the kernel receives its address.
    """

    def __init__(self, parameters: Sequence[int] | np.ndarray) -> None:
        self.words = parameters
        if isinstance(parameters, np.ndarray):
            (self._device_array,) = copy_to_device(parameters)
            self.words = [self._device_array.data.ptr]


class GpuDrivers(Drivers):
    """The drivers of the current GPU. They pass `parameters` to the kernel as `DeviceParameters` does."""

    def __init__(
        self,
        many_pairs_variant: KernelVariant,
        long_pair_variant: KernelVariant,
        dtype: np.dtype,
        parameters: Sequence[int] | np.ndarray,
        radius: Radius | None = None,
        tuning: DriverTuning = DEFAULT_TUNING,
    ) -> None:
        self._parameters = DeviceParameters(parameters)
        super().__init__(dtype, self._parameters.words, radius, tuning)
        self.device = GpuDevice(tuning.gpu_block_size)
        self._many_pairs_variant = many_pairs_variant
        self._long_pair_variant = long_pair_variant
        self.cost_model = _create_cost_model(many_pairs_variant, long_pair_variant)

    def run_many_pairs(
        self, rows: Batch, columns: Batch, first_ranks: np.ndarray, matrix: cupy.ndarray, mirror: bool
    ) -> None:
        variant = self._many_pairs_variant
        # The kernel counts ranks in units of `pairs_per_thread` interleaved row records.
        stop_rank = divide_rounding_up(len(rows), variant.pairs_per_thread)
        group_item_counts = stop_rank - divide_rounding_up(first_ranks, variant.pairs_per_thread)
        group_count = len(first_ranks)
        item_count = int(group_item_counts.sum())
        first_group = int(np.argmax(group_item_counts > 0))
        column_groups = _load_column_groups(columns, variant, first_group)

        max_row_length = int(rows.row_lengths[first_ranks.min()])
        step_count = self._count_scratch_steps(rows, columns, max_row_length)
        block_count = _count_thread_blocks(variant, item_count)
        step_bytes = variant.step_row_count * variant.boundary_bytes
        scratch = cupy.empty(block_count * THREADS_PER_BLOCK * step_count * step_bytes, np.uint8)

        item_cells = max(max_row_length * int(columns.column_lengths[0]), _MIN_ITEM_CELLS)
        min_claim_count = _MIN_CLAIMS_PER_WARP * block_count * _WARPS_PER_BLOCK
        items_per_claim = max(1, min(_CELLS_PER_CLAIM // item_cells, item_count // min_claim_count))
        work_plan = np.concatenate([[0], group_item_counts.cumsum(), np.full(group_count, stop_rank)], dtype=np.int32)
        arguments = (
            cupy.asarray(work_plan),
            np.int32(group_count),
            np.int32(items_per_claim),
            *_load_row_layout(rows, variant),
            *column_groups,
            scratch,
            np.int32(step_count - 1),
        )
        _run_driver(variant, "many_pairs", block_count, self.settings, _describe_output(matrix, mirror), arguments)

    def run_long_pairs(
        self,
        rows: Batch,
        columns: Batch,
        row_ranks: np.ndarray,
        column_ranks: np.ndarray,
        matrix: cupy.ndarray,
        mirror: bool,
    ) -> None:
        variant = self._long_pair_variant
        column_values, strip_offsets = _load_column_strips(columns, variant, int(column_ranks.max()) + 1)
        row_values = _load_row_layout(rows, variant)[0]
        pair_fields = [
            rows.compute_row_starts()[row_ranks],
            strip_offsets[column_ranks] * variant.strip_column_count,
            rows.row_lengths[row_ranks],
            columns.column_lengths[column_ranks],
            rows.order[row_ranks],
            columns.order[column_ranks],
        ]
        pair_table = np.stack(pair_fields, axis=1)
        output_fields = _describe_output(matrix, mirror)
        launch_long_pairs(variant, self.settings, output_fields, pair_table, row_values, column_values)

    def _count_scratch_steps(self, rows: Batch, columns: Batch, max_row_length: int) -> int:
        """Return the boundary steps that one many-pairs thread stores, for `rows` of up to `max_row_length`."""
        variant = self._many_pairs_variant
        step_count = divide_rounding_up(max(max_row_length, 1), variant.step_row_count)
        if not variant.is_banded:
            return step_count
        # The boundaries of a band are in a ring buffer, whose size must be a power of two.
        strip_height = self.compute_band_height(rows, columns) + variant.strip_column_count
        band_step_count = strip_height // variant.step_row_count + _RING_MARGIN_STEPS
        return 1 << (min(step_count, band_step_count) - 1).bit_length()


def launch_long_pairs(
    variant: KernelVariant,
    settings: np.ndarray,
    output_fields: list[int],
    pair_table: np.ndarray,
    row_values: cupy.ndarray,
    column_values: cupy.ndarray,
) -> None:
    """Compute the pairs of `pair_table` with the long-pair driver, in as many launches as the scratch memory requires.

    A row of `pair_table` has the offsets of a pair in `row_values` and `column_values`, its lengths n and m, and the
    row and column of its result. `output_fields` has the fields of `OutputMatrix` in `kernels/steps.cuh`.
    """
    descending_order = np.lexsort((-pair_table[:, _ROW_LENGTH_FIELD], -pair_table[:, _COLUMN_LENGTH_FIELD]))
    pair_table = pair_table[descending_order]
    step_counts = divide_rounding_up(pair_table[:, _ROW_LENGTH_FIELD], variant.step_row_count)
    strip_width = WARP_SIZE * variant.strip_column_count
    strip_counts = divide_rounding_up(np.maximum(pair_table[:, _COLUMN_LENGTH_FIELD], 1), strip_width)
    step_bytes = variant.step_row_count * variant.boundary_bytes
    pair_bytes = step_counts * step_bytes + strip_counts * (_MAX_ACCUMULATOR_BYTES + _PROGRESS_BYTES)
    launch_indices = pair_bytes.cumsum() // _get_scratch_limit()

    for start, stop in pairwise([0, *np.flatnonzero(np.diff(launch_indices)) + 1, len(pair_table)]):
        boundary_offsets = compute_offsets(step_counts[start:stop])
        pairs_per_strip_index = np.searchsorted(-strip_counts[start:stop], -np.arange(strip_counts[start]))
        work_plan = compute_offsets(pairs_per_strip_index).astype(np.int32)
        item_count = int(work_plan[-1])
        device_pair_table = cupy.asarray(np.column_stack([pair_table[start:stop], boundary_offsets[:-1]]))
        scratch = cupy.empty(boundary_offsets[-1] * step_bytes, np.uint8)
        progress = cupy.zeros(item_count, np.int32)
        accumulators = cupy.empty(item_count * _MAX_ACCUMULATOR_BYTES, np.uint8)
        arguments = (
            cupy.asarray(work_plan),
            np.int32(len(pairs_per_strip_index)),
            device_pair_table,
            row_values,
            column_values,
            scratch,
            progress,
            accumulators,
        )
        block_count = _count_thread_blocks(variant, item_count)
        _run_driver(variant, "long_pairs", block_count, settings, output_fields, arguments)


def _create_cost_model(many_pairs_variant: KernelVariant, long_pair_variant: KernelVariant) -> CostModel:
    """Return the cost model of `many_pairs_variant` and `long_pair_variant` on the current GPU."""
    warp_count = _count_resident_blocks(many_pairs_variant) * _WARPS_PER_BLOCK
    concurrent_item_count = warp_count
    if many_pairs_variant.is_banded:
        concurrent_item_count *= _BANDED_CONCURRENCY_FACTOR
    idle_rows_per_lane = long_pair_variant.step_row_count
    if long_pair_variant.is_banded:
        idle_rows_per_lane += long_pair_variant.strip_column_count
    return CostModel(
        lane_count=WARP_SIZE,
        concurrent_item_count=concurrent_item_count,
        negligible_item_cells=2e7,
        max_boundary_rows=_get_scratch_limit() // (warp_count * WARP_SIZE * many_pairs_variant.boundary_bytes),
        long_pair_column_alignment=WARP_SIZE * long_pair_variant.strip_column_count,
        long_pair_idle_rows=WARP_SIZE * idle_rows_per_lane,
        long_pair_cell_cost=1.2,
        long_pair_setup_cells=1e6,
        pairs_per_lane=many_pairs_variant.pairs_per_thread,
    )


def _get_scratch_limit() -> int:
    """Return the bytes of scratch memory that one launch may use on the current GPU."""
    return query_device_resources(cupy.cuda.Device().id).memory_bytes // _SCRATCH_MEMORY_DIVISOR


def _count_resident_blocks(variant: KernelVariant) -> int:
    """Return the number of thread blocks of `variant` that the current GPU runs concurrently."""
    return query_device_resources(cupy.cuda.Device().id).multiprocessor_count * variant.blocks_per_multiprocessor


def _count_thread_blocks(variant: KernelVariant, item_count: int) -> int:
    """Return the grid size for `item_count` work items, each of which occupies one warp."""
    return min(_count_resident_blocks(variant), divide_rounding_up(item_count, _WARPS_PER_BLOCK))


def _describe_output(matrix: cupy.ndarray, mirror: bool) -> list[int]:
    """Return the fields of `OutputMatrix` in `kernels/steps.cuh` for `matrix` and `mirror`."""
    element_strides = [stride // matrix.itemsize for stride in matrix.strides]
    return [matrix.data.ptr, *element_strides, mirror]


def _run_driver(
    variant: KernelVariant,
    driver: str,
    block_count: int,
    settings: np.ndarray,
    output_fields: list[int],
    arguments: tuple[object, ...],
) -> None:
    """Launch the kernel `driver` of `variant` with `block_count` blocks, and synchronize the stream.

    Without synchronization, another thread could free the batches that the kernel reads.
    """
    kernel = load_kernel(variant.generate_source(driver), driver)
    struct_arguments = (pack_struct_argument(settings), pack_struct_argument(output_fields))
    kernel((block_count,), (THREADS_PER_BLOCK,), (*struct_arguments, *arguments))
    synchronize_stream()


def _load_row_layout(batch: Batch, variant: KernelVariant) -> list[cupy.ndarray]:
    """Return cached device copies of the fields of the `RowLayout` of `batch`."""
    return batch.get_or_create(
        ("gpu_rows", variant.pairs_per_thread),
        lambda: copy_to_device(*batch.build_row_layout(variant.pairs_per_thread, variant.step_row_count)),
    )


def _load_column_groups(batch: Batch, variant: KernelVariant, first_group: int) -> list[cupy.ndarray]:
    """Return cached device copies of the fields of the `ColumnGroups` of `batch`."""
    return batch.get_or_create(
        ("gpu_groups", variant.column_alignment, first_group),
        lambda: copy_to_device(*batch.build_column_groups(WARP_SIZE, variant.column_alignment, first_group)),
    )


def _load_column_strips(batch: Batch, variant: KernelVariant, rank_count: int) -> tuple[cupy.ndarray, np.ndarray]:
    """Return the cached strips of the first `rank_count` ranks on the device, and the first strip of each rank."""

    def copy_strips() -> tuple[cupy.ndarray, np.ndarray]:
        strips = [batch.build_column_strips(rank, WARP_SIZE, variant.strip_column_count) for rank in range(rank_count)]
        (device_strips,) = copy_to_device(np.concatenate(strips))
        return device_strips, compute_offsets([len(record_strips) for record_strips in strips])

    return batch.get_or_create(("gpu_strips", variant.strip_column_count, rank_count), copy_strips)
