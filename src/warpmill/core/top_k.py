"""Select the k smallest values of each row from the blocks of a matrix, in bounded memory, with NumPy or CuPy."""

import math
from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray

_INDEX_DTYPE = np.dtype(np.int32)

# A block is processed in row bands of at most this many cells, which bounds the temporary arrays. A GPU band spans a
# full block, because every band adds kernel launches and synchronisations.
_CPU_BAND_CELLS = 1 << 20
_GPU_BAND_CELLS = 1 << 27

# The time to sort one candidate, divided by the time to partition one cell. For a large k, CuPy partitions by sorting.
_CPU_SORT_COST_RATIO = 12
_GPU_SORT_COST_RATIO = 2

# The final sort uses more temporary bytes per cell than a merge, so its bands are smaller by this factor.
_SORT_BAND_DIVISOR = 4

# Besides a copy of the values, a merge by partition uses this many bytes per cell for masks and indices.
_PARTITION_OVERHEAD_BYTES = 12


def get_worst_value(dtype: np.dtype) -> np.generic:
    """Return the value of `dtype` that marks an excluded cell: infinity, or the largest integer."""
    if dtype.kind == "f":
        return dtype.type(np.inf)
    return dtype.type(np.iinfo(dtype).max)


def estimate_selector_bytes(row_count: int, k: int, itemsize: int) -> int:
    """Estimate the peak host bytes of a `TopKSelector` with `row_count` rows of `k` values, excluding input blocks.

    The temporary arrays (16 to 20 MiB) are counted at the size that ties or a large `k` cause. A small `k` on distinct
    values, or a matrix of under a million cells, uses less.
    """
    state_bytes = row_count * (k * (itemsize + _INDEX_DTYPE.itemsize) + itemsize)
    band_cell_count = max(_CPU_BAND_CELLS, k)
    return state_bytes + band_cell_count * (itemsize + _PARTITION_OVERHEAD_BYTES)


class _Candidates(NamedTuple):
    """The coordinates of the cells of a band that may be among the k smallest of their row."""

    row_indices: DeviceArray
    column_indices: DeviceArray


class TopKSelector:
    """Select the `k` smallest values of each of `row_count` rows, with their column indices.

    The lower column index breaks ties. Cells equal to `get_worst_value(dtype)` are excluded. `xp` is the module of the
    blocks, NumPy or CuPy. `band_cell_count` overrides the number of cells that are processed at once.

    The state is k entries per row, and each band of a block is merged into it at once. Usually few cells are below
    their row's k-th value, and only those candidates are sorted. If there are many, because `k` is large or values
    tie, the band is partitioned instead, in linear time. Both merges keep a row's equal values in column order.
    """

    def __init__(
        self, row_count: int, k: int, dtype: np.dtype, xp: ModuleType, *, band_cell_count: int | None = None
    ) -> None:
        self._k = k
        self._xp = xp
        self._worst_value = get_worst_value(dtype)
        self._band_cell_count = band_cell_count or (_CPU_BAND_CELLS if xp is np else _GPU_BAND_CELLS)
        self._sort_cost_ratio = _CPU_SORT_COST_RATIO if xp is np else _GPU_SORT_COST_RATIO
        self._values = xp.full((row_count, k), self._worst_value, dtype)
        self._indices = xp.zeros((row_count, k), _INDEX_DTYPE)
        self._kth_values = xp.full(row_count, self._worst_value, dtype)

    def add_block(self, block: DeviceArray, row_offset: int, column_offset: int) -> None:
        """Merge `block`, whose first cell is at (`row_offset`, `column_offset`) of the matrix, without changing it.

        The blocks that cover a row must not overlap, and must be added in order of increasing `column_offset`.
        """
        if not self._k or not block.size:
            return
        band_width = min(block.shape[1], self._band_cell_count)
        band_height = max(self._band_cell_count // (self._k + band_width), 1)
        for first_row in range(0, block.shape[0], band_height):
            for first_column in range(0, block.shape[1], band_width):
                band = block[first_row : first_row + band_height, first_column : first_column + band_width]
                first_state_row = row_offset + first_row
                rows = slice(first_state_row, first_state_row + len(band))
                self._add_band(band, rows, column_offset + first_column)

    def get_result(self) -> tuple[DeviceArray, DeviceArray]:
        """Return the int32 column indices and the values, each of shape (row_count, k) and sorted by value.

        A row with fewer than k selectable cells is padded with index 0 and the worst value. The arrays are the state
        itself, sorted in place, so no block may be added afterwards.
        """
        xp = self._xp
        band_height = max(self._band_cell_count // _SORT_BAND_DIVISOR // max(self._k, 1), 1)
        for first_row in range(0, len(self._values), band_height):
            values = self._values[first_row : first_row + band_height]
            indices = self._indices[first_row : first_row + band_height]
            order = _argsort_stably(values, xp)
            order += xp.arange(len(values))[:, None] * self._k
            values[...] = values.take(order)
            indices[...] = indices.take(order)
        return self._indices, self._values

    def _add_band(self, band: DeviceArray, rows: slice, column_offset: int) -> None:
        """Merge `band` into the state of `rows` by the fastest applicable method."""
        if column_offset + band.shape[1] <= self._k:
            self._store_leading_columns(band, rows, column_offset)
            return
        candidates = self._find_candidates(band, rows, column_offset)
        if candidates is None:
            self._merge_by_partition(band, rows, column_offset)
        elif len(candidates.row_indices):
            self._merge_by_sort(band, rows, column_offset, candidates)

    def _store_leading_columns(self, band: DeviceArray, rows: slice, column_offset: int) -> None:
        """Copy a `band` within the first k columns. No merge has run on `rows`, so entry j is free for column j."""
        xp = self._xp
        column_stop = column_offset + band.shape[1]
        column_indices = xp.arange(column_offset, column_stop, dtype=_INDEX_DTYPE)
        self._values[rows, column_offset:column_stop] = xp.fmin(band, self._worst_value)
        self._indices[rows, column_offset:column_stop] = xp.where(band < self._worst_value, column_indices, 0)

    def _find_candidates(self, band: DeviceArray, rows: slice, column_offset: int) -> _Candidates | None:
        """Return the cells that may enter the state, or None if sorting them is slower than partitioning `band`."""
        xp = self._xp
        k = self._k
        row_count, width = band.shape
        max_row_candidates = width // self._sort_cost_ratio - k
        if max_row_candidates <= 0:
            return None
        max_count = row_count * max_row_candidates
        # A later column must be less than the k-th value. On a tie, the existing entry is retained.
        limits = _decrement_values(self._kth_values[rows], xp)

        # For columns in random order, about k * width / column_offset cells of a row are within the limit.
        if k * width <= max_row_candidates * column_offset:
            candidates = _find_cells_within_limits(band, limits, max_count, xp)
            if candidates is not None:
                return candidates

        # By the coupon collector's problem, about k * (1 + ln k) cells of a row are within the class bound.
        if k * (1 + math.log(k)) > max_row_candidates:
            return None
        limits = xp.fmin(limits, _compute_class_bounds(band, k))
        return _find_cells_within_limits(band, limits, max_count, xp)

    def _merge_by_sort(self, band: DeviceArray, rows: slice, column_offset: int, candidates: _Candidates) -> None:
        """Sort the state of `rows` and the `candidates` together, by row and then by value, and keep k of each row."""
        xp = self._xp
        k = self._k
        state_rows = xp.arange(len(band) * k, dtype=_INDEX_DTYPE) // k
        candidate_values = band[candidates.row_indices, candidates.column_indices]
        row_indices = xp.concatenate([state_rows, candidates.row_indices])
        values = xp.concatenate([self._values[rows].ravel(), candidate_values])
        indices = xp.concatenate([self._indices[rows].ravel(), candidates.column_indices + column_offset])

        order = _argsort_stably(values, xp)
        order = order.take(_argsort_stably(row_indices.take(order), xp))
        # Every row has at least its k entries of the state, so the selection has a fixed shape and needs no mask.
        row_starts = xp.searchsorted(row_indices.take(order), state_rows[::k].copy())
        selection = order.take(row_starts[:, None] + xp.arange(k))
        self._values[rows] = values.take(selection)
        self._indices[rows] = indices.take(selection)
        self._kth_values[rows] = self._values[rows, -1]

    def _merge_by_partition(self, band: DeviceArray, rows: slice, column_offset: int) -> None:
        """Find the k-th value of the state of `rows` and `band` together, and keep the k entries up to it, unsorted."""
        xp = self._xp
        k = self._k
        shape = (len(band), k + band.shape[1])
        values = xp.empty(shape, self._values.dtype)
        values[:, :k] = self._values[rows]
        values[:, k:] = band
        self._kth_values[rows] = xp.partition(values, k - 1, axis=1)[:, k - 1]
        selection = xp.flatnonzero(_mask_smallest(values, self._kth_values[rows], k, xp)).reshape(-1, k)
        self._values[rows] = values.take(selection)

        indices = xp.empty(shape, _INDEX_DTYPE)
        indices[:, :k] = self._indices[rows]
        indices[:, k:] = xp.arange(column_offset, column_offset + band.shape[1], dtype=_INDEX_DTYPE)
        self._indices[rows] = indices.take(selection)


def _is_column_major(band: DeviceArray) -> bool:
    return abs(band.strides[0]) < abs(band.strides[1])


def _decrement_values(values: DeviceArray, xp: ModuleType) -> DeviceArray:
    """Return the largest representable value below each of `values`."""
    if values.dtype.kind == "f":
        return xp.nextafter(values, values.dtype.type(-np.inf))
    # The smallest integer wraps around. That admits more candidates, which the merge then rejects.
    return values - 1


def _compute_class_bounds(band: DeviceArray, k: int) -> DeviceArray:
    """Return an upper bound on the k-th smallest value of each row of `band`, in one pass over it.

    The columns are divided into `k` classes. The largest of the class minimums is at least as large as k cells.
    """
    class_size = band.shape[1] // k
    if _is_column_major(band):
        return band.T[: class_size * k].reshape(class_size, k, -1).min(axis=0).max(axis=0)
    return band[:, : class_size * k].reshape(-1, k, class_size).min(axis=2).max(axis=1)


def _find_cells_within_limits(
    band: DeviceArray, limits: DeviceArray, max_count: int, xp: ModuleType
) -> _Candidates | None:
    """Return the cells of `band` that are at most their row's limit, or None if there are more than `max_count`.

    The cells are in memory order, so those of one row are in column order.
    """
    is_column_major = _is_column_major(band)
    mask = limits >= band.T if is_column_major else limits[:, None] >= band
    flat_indices = xp.flatnonzero(mask)
    if len(flat_indices) > max_count:
        return None
    flat_indices = flat_indices.astype(_INDEX_DTYPE)
    major_indices = flat_indices // mask.shape[1]
    minor_indices = flat_indices % mask.shape[1]
    if is_column_major:
        return _Candidates(row_indices=minor_indices, column_indices=major_indices)
    return _Candidates(row_indices=major_indices, column_indices=minor_indices)


def _mask_smallest(values: DeviceArray, kth_values: DeviceArray, k: int, xp: ModuleType) -> DeviceArray:
    """Return a mask of exactly `k` cells per row: those below the row's k-th value, and the first that equal it."""
    mask = values <= kth_values[:, None]
    if xp.count_nonzero(mask) == len(values) * k:
        return mask
    tie_mask = values == kth_values[:, None]
    mask ^= tie_mask
    free_counts = k - mask.sum(axis=1, dtype=_INDEX_DTYPE)
    tie_mask &= xp.cumsum(tie_mask, axis=1, dtype=_INDEX_DTYPE) <= free_counts[:, None]
    mask |= tie_mask
    return mask


def _argsort_stably(values: DeviceArray, xp: ModuleType) -> DeviceArray:
    """Return the indices of a stable sort of `values` along the last axis."""
    if xp is not np or values.dtype not in (np.float32, np.int32):
        return xp.argsort(values, axis=-1, kind="stable")
    # NumPy's SIMD sort is five times as fast as its stable argsort. A key with the value in its upper 32 bits and the
    # index in its lower 32 bits is unique, so the result is stable.
    keys = map_to_ordered_integers(values, np).astype(np.int64)
    keys <<= 32
    keys |= np.arange(values.shape[-1])
    keys.sort(axis=-1)
    keys &= 0xFFFF_FFFF
    return keys


def map_to_ordered_integers(values: DeviceArray, xp: ModuleType) -> DeviceArray:
    """Map float32 or int32 `values` to int32 values in the same order. Both zeros map to 0."""
    if values.dtype == np.int32:
        return values
    bits = values.view(np.int32)
    magnitudes = bits & np.iinfo(np.int32).max
    return xp.where(bits < 0, -magnitudes, magnitudes)
