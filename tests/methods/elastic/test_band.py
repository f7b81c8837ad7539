"""The number of table cells inside a window."""

import tracemalloc
from itertools import combinations_with_replacement, product

import numpy as np
import pytest

from tests.reference import dtw as reference_dtw
from warpmill.methods.elastic.dtw import DtwMetric
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.precision import SeriesExtent


def create_windowed_metric(window):
    return DtwMetric(DtwOptions(window=window, dtype="float32"), SeriesExtent(1, 1, 0, (0,)))


def count_expected_cells(length_pairs, window):
    return sum(
        reference_dtw.count_band_cells(n, m, reference_dtw.compute_radius(window, max(n, m))) for n, m in length_pairs
    )


@pytest.mark.parametrize("window", [None, 0, 1, 7, 59, 10**12, "0%", "0.000001%", "7%", "33.3%", "100%"])
@pytest.mark.parametrize(
    "query_lengths",
    [[1], [100] * 5, [1, 2, 2, 8, 60, 100, 9, 8, 61], np.random.default_rng(0).integers(1, 80, 40).tolist()],
    ids=len,
)
def test_cell_count_matches_enumeration_of_the_band(query_lengths, window):
    reference_lengths = [100, 3, 8, 8, 1, 45, 130]
    metric = create_windowed_metric(window)
    expected_self_count = count_expected_cells(combinations_with_replacement(query_lengths, 2), window)
    expected_cross_count = count_expected_cells(product(query_lengths, reference_lengths), window)
    assert metric.count_cells(np.array(query_lengths)) == expected_self_count
    assert metric.count_cells(np.array(query_lengths), np.array(reference_lengths)) == expected_cross_count


def test_cell_count_is_exact_when_the_table_sizes_exceed_int64():
    length = 2**29 - 1
    record_count = 1001
    pair_count = record_count * (record_count + 1) // 2
    assert create_windowed_metric(0).count_cells(np.full(record_count, length, np.int32)) == pair_count * length


def test_cell_count_of_many_distinct_lengths_uses_bounded_memory():
    max_length = 30_000
    tracemalloc.start()
    try:
        cell_count = create_windowed_metric(0).count_cells(np.arange(1, max_length + 1))
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # A pair of lengths n <= m has n * (m - n + 1) cells, whose sum over n is a tetrahedral number.
    assert cell_count == float(sum(m * (m + 1) * (m + 2) // 6 for m in range(1, max_length + 1)))
    assert peak_bytes < 30e6
