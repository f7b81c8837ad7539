"""Compute the warping paths of one pair or of many pairs, in bounded memory."""

import numpy as np

from warpmill.core.arrays import compute_offsets, expand_counts
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError, format_byte_size
from warpmill.core.options import DeviceName
from warpmill.methods.elastic.blocks import BlockKernel, split_into_batches
from warpmill.methods.elastic.blocks_cpu import CpuBlockKernel
from warpmill.methods.elastic.distances import ElasticMetric
from warpmill.methods.elastic.dtw import DtwMetric, describe_dtw_recurrence
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.path_tables import (
    OPEN_COLUMNS,
    OPEN_NEITHER,
    OPEN_ROWS,
    PathPairs,
    PathTables,
    WarpingPaths,
)
from warpmill.methods.elastic.recurrence import RecurrenceSpec

__all__ = [
    "OPEN_COLUMNS",
    "OPEN_NEITHER",
    "OPEN_ROWS",
    "WarpingPaths",
    "compute_elastic_path",
    "compute_open_paths",
    "compute_pair_path",
    "compute_paths",
]

MIN_BLOCK_SIZE = 1024
_MAX_BLOCK_SIZE = 16384
BATCH_BOUNDARY_CELLS = 1 << 26  # The target number of stored boundary cells for a batch of pairs.
_MAX_PAIR_BOUNDARY_CELLS = 1 << 31


def compute_pair_path(
    metric: DtwMetric, pair: Collection, device: DeviceName, thread_count: int, *, min_block_size: int = MIN_BLOCK_SIZE
) -> tuple[float, np.ndarray]:
    """Encode the two series of `pair`, and return their distance and their warping path as rows of (i, j)."""
    encoded_pair = metric.encode_series(pair)
    paths = compute_paths(
        encoded_pair, np.array([0]), np.array([1]), metric.options, device, thread_count, min_block_size=min_block_size
    )
    return metric.finalize_distance(paths.costs[0], encoded_pair.lengths), paths.cells


def compute_elastic_path(
    metric: ElasticMetric,
    pair: Collection,
    device: DeviceName,
    thread_count: int,
    *,
    min_block_size: int = MIN_BLOCK_SIZE,
) -> tuple[float, np.ndarray]:
    """Return the distance and the path of the two series of `pair`, as `compute_pair_path` does for DTW."""
    spec = metric.describe_recurrence()
    if spec.channel_count != metric.channel_count:
        raise WarpmillError(
            f"{metric.options.metric} has a separate path for each channel; "
            f"specify series of one channel (got {metric.channel_count})"
        )
    encoded_pair = metric.encode_series(pair)
    pairs = PathPairs(*np.array([[0], [1], [OPEN_NEITHER], [OPEN_NEITHER]]))
    paths = _trace_paths(spec, encoded_pair, pairs, device, thread_count, min_block_size, BATCH_BOUNDARY_CELLS)
    cost = paths.costs[0]
    return metric.finalize_distance(cost, encoded_pair.lengths), metric.convert_path(paths.cells, cost, encoded_pair)


def compute_paths(
    series: Collection,
    row_records: np.ndarray,
    column_records: np.ndarray,
    options: DtwOptions,
    device: DeviceName,
    thread_count: int,
    *,
    min_block_size: int = MIN_BLOCK_SIZE,
) -> WarpingPaths:
    """Return the paths of the pairs `(series[row_records[p]], series[column_records[p]])` of encoded `series`.

    In an open mode, a path may skip the ends of the longer series. A pair of equal lengths takes the orientation with
    the lower cost, and on a tie skips the ends of the column series.
    """
    pair_count = len(row_records)
    if options.mode == "global":
        open_axes = np.full(pair_count, OPEN_NEITHER)
        return compute_open_paths(
            series, row_records, column_records, open_axes, options, device, thread_count, min_block_size=min_block_size
        )
    n = series.lengths[row_records]
    m = series.lengths[column_records]
    # The pairs of equal lengths are appended again, with the other orientation.
    equal_pairs = np.flatnonzero(n == m)
    pairs = np.append(np.arange(pair_count), equal_pairs)
    open_axes = np.append(np.where(m >= n, OPEN_COLUMNS, OPEN_ROWS), np.full(len(equal_pairs), OPEN_ROWS))
    candidate_paths = compute_open_paths(
        series,
        row_records[pairs],
        column_records[pairs],
        open_axes,
        options,
        device,
        thread_count,
        min_block_size=min_block_size,
    )
    repeated_pairs = np.arange(pair_count, len(pairs))
    has_lower_repeated_cost = candidate_paths.costs[repeated_pairs] < candidate_paths.costs[equal_pairs]
    selected_indices = np.arange(pair_count)
    selected_indices[equal_pairs] = np.where(has_lower_repeated_cost, repeated_pairs, equal_pairs)
    return _select_paths(candidate_paths, selected_indices)


def compute_open_paths(
    series: Collection,
    row_records: np.ndarray,
    column_records: np.ndarray,
    open_axes: np.ndarray,
    options: DtwOptions,
    device: DeviceName,
    thread_count: int,
    *,
    min_block_size: int = MIN_BLOCK_SIZE,
    batch_boundary_cells: int = BATCH_BOUNDARY_CELLS,
) -> WarpingPaths:
    """Return paths as `compute_paths` does, but apply `options.mode` to `open_axes[p]`, whichever series is longer.

    `min_block_size` and `batch_boundary_cells` affect the speed and the memory use, never a path.
    """
    spec = describe_dtw_recurrence(options, series.values.dtype, series.values.shape[1])
    open_start_axes = np.where(options.open_start, open_axes, OPEN_NEITHER)
    pairs = PathPairs(row_records, column_records, open_start_axes, np.where(options.open_end, open_axes, OPEN_NEITHER))
    return _trace_paths(spec, series, pairs, device, thread_count, min_block_size, batch_boundary_cells)


def _trace_paths(
    spec: RecurrenceSpec,
    series: Collection,
    pairs: PathPairs,
    device: DeviceName,
    thread_count: int,
    min_block_size: int,
    batch_boundary_cells: int,
) -> WarpingPaths:
    """Return the paths of `pairs` of encoded `series` under `spec`, in batches of `batch_boundary_cells`."""
    n = series.lengths[pairs.row_records]
    m = series.lengths[pairs.column_records]
    block_size = _select_block_size(int((n * m).max()), min_block_size, batch_boundary_cells)
    boundary_cell_counts = 2 * (n * m // block_size + n + m)
    largest_pair = boundary_cell_counts.argmax()
    if boundary_cell_counts[largest_pair] > _MAX_PAIR_BOUNDARY_CELLS:
        cell_bytes = series.values.itemsize
        raise WarpmillError(
            f"a warping path between series of {n[largest_pair]:,} and {m[largest_pair]:,} samples requires "
            f"{format_byte_size(cell_bytes * float(boundary_cell_counts[largest_pair]))} of memory, "
            f"which exceeds the limit of {format_byte_size(cell_bytes * _MAX_PAIR_BOUNDARY_CELLS)}"
        )
    kernel = _create_block_kernel(spec, device, series.values, thread_count)

    def compute_batch_paths(indices: np.ndarray) -> WarpingPaths:
        batch = PathPairs(*(field[indices] for field in pairs))
        return PathTables(kernel, series, batch, spec.radius, block_size).compute_paths()

    with kernel.device.open_session():
        batches = split_into_batches(boundary_cell_counts, batch_boundary_cells)
        batch_paths = [compute_batch_paths(indices) for indices in batches]
    return _concatenate_paths(batch_paths)


def _select_block_size(max_table_cells: int, min_block_size: int, batch_boundary_cells: int) -> int:
    """Double `min_block_size` until the boundaries of `max_table_cells` cells fit `batch_boundary_cells`."""
    block_size = min_block_size
    while block_size < _MAX_BLOCK_SIZE and 2 * max_table_cells > batch_boundary_cells * block_size:
        block_size *= 2
    return block_size


def _create_block_kernel(
    spec: RecurrenceSpec, device: DeviceName, values: np.ndarray, thread_count: int
) -> BlockKernel:
    if device == "gpu":
        from warpmill.methods.elastic.blocks_gpu import GpuBlockKernel  # CuPy is optional.

        return GpuBlockKernel(spec, values)
    return CpuBlockKernel(spec, values, thread_count)


def _select_paths(paths: WarpingPaths, indices: np.ndarray) -> WarpingPaths:
    path_lengths = np.diff(paths.offsets)[indices]
    path_indices, cell_ordinals = expand_counts(path_lengths)
    cells = paths.cells[paths.offsets[indices][path_indices] + cell_ordinals]
    return WarpingPaths(paths.costs[indices], cells, compute_offsets(path_lengths))


def _concatenate_paths(batch_paths: list[WarpingPaths]) -> WarpingPaths:
    if len(batch_paths) == 1:  # This avoids a copy of the cells.
        return batch_paths[0]
    costs = np.concatenate([paths.costs for paths in batch_paths])
    cells = np.concatenate([paths.cells for paths in batch_paths])
    path_lengths = np.concatenate([np.diff(paths.offsets) for paths in batch_paths])
    return WarpingPaths(costs, cells, compute_offsets(path_lengths))
