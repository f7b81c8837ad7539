"""The Sakoe-Chiba band, widened by the difference in length so that it contains the last cell of the table.

For lengths n and m and the radius r, the band has the cells with `-r - max(0, n - m) <= j - i <= r + max(0, m - n)`.
"""

from typing import Literal

import numpy as np

from warpmill.drivers.base import Radius

_FULL_TABLE_RADIUS = (1, 0, 1)  # The radius equals the longer length.


def compute_band_limits(
    row_lengths: np.ndarray, column_lengths: np.ndarray, radius: Radius | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the minimum and maximum of `j - i` for each pair of `row_lengths` and `column_lengths`.

    If `radius` is None, the band covers the table.
    """
    radii = _compute_radii(np.maximum(row_lengths, column_lengths), radius or _FULL_TABLE_RADIUS)
    length_differences = column_lengths - row_lengths
    return np.minimum(length_differences, 0) - radii, np.maximum(length_differences, 0) + radii


def count_band_cells(query_lengths: np.ndarray, reference_lengths: np.ndarray | None, radius: Radius) -> int:
    """Count the cells inside the bands of all pairs. Without `reference_lengths`, count the pairs with i <= j.

    For lengths n <= m, the band excludes two triangles with `(n - r) * (n - r - 1)` cells in total if n > r. That is a
    polynomial in n, so prefix sums give its sum over all n, in memory proportional to the number of distinct lengths.
    """
    query = _LengthHistogram(query_lengths)
    if reference_lengths is not None:
        return _count_cross_cells(query, _LengthHistogram(reference_lengths), radius)
    # The full matrix has each pair twice, except for the pairs of a record with itself.
    return (_count_cross_cells(query, query, radius) + _count_self_pair_cells(query, radius)) // 2


class _LengthHistogram:
    """The distinct lengths in ascending order, with their record counts.

    Sums use Python integers (dtype object), because they can exceed 2^63 and would cancel in floating point.
    """

    def __init__(self, lengths: np.ndarray) -> None:
        distinct_lengths, record_counts = np.unique(lengths, return_counts=True)
        self.lengths = distinct_lengths.astype(np.int64)
        self.record_counts = record_counts.astype(object)
        self.total_length = int((self.record_counts * self.lengths).sum())

    def sum_length_powers(self, exponent: int, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Sum `length ** exponent` over the records of each range of bins from `starts` up to `stops`."""
        terms = self.record_counts * self.lengths**exponent
        prefix_sums = np.insert(np.cumsum(terms), 0, 0)
        return prefix_sums[stops] - prefix_sums[starts]


def _compute_radii(longer_lengths: np.ndarray, radius: Radius) -> np.ndarray:
    numerator, offset, denominator = radius
    return (numerator * longer_lengths + offset) // denominator


def _count_cross_cells(query: _LengthHistogram, reference: _LengthHistogram, radius: Radius) -> int:
    """Count the band cells of every pair of a record of `query` and a record of `reference`."""
    excluded_count = _count_excluded_cells(query, reference, radius, include_equal_lengths=True)
    excluded_count += _count_excluded_cells(reference, query, radius, include_equal_lengths=False)
    return query.total_length * reference.total_length - excluded_count


def _count_excluded_cells(
    longer_histogram: _LengthHistogram,
    shorter_histogram: _LengthHistogram,
    radius: Radius,
    *,
    include_equal_lengths: bool,
) -> int:
    """Count the cells outside `radius`, for the pairs whose record of `shorter_histogram` is the shorter one."""
    radii = _compute_radii(longer_histogram.lengths, radius)
    search_side: Literal["left", "right"] = "right" if include_equal_lengths else "left"
    stops = np.searchsorted(shorter_histogram.lengths, longer_histogram.lengths, side=search_side)
    starts = np.minimum(np.searchsorted(shorter_histogram.lengths, radii, side="right"), stops)
    pair_counts = shorter_histogram.sum_length_powers(0, starts, stops)
    length_sums = shorter_histogram.sum_length_powers(1, starts, stops)
    square_sums = shorter_histogram.sum_length_powers(2, starts, stops)
    excluded_counts = square_sums - (2 * radii + 1) * length_sums + radii * (radii + 1) * pair_counts
    return int((longer_histogram.record_counts * excluded_counts).sum())


def _count_self_pair_cells(histogram: _LengthHistogram, radius: Radius) -> int:
    """Count the cells within `radius` of the pairs of each record of `histogram` with itself."""
    excess_lengths = np.maximum(histogram.lengths - _compute_radii(histogram.lengths, radius), 0)
    cell_counts = histogram.lengths**2 - excess_lengths * (excess_lengths - 1)
    return int((histogram.record_counts * cell_counts).sum())
