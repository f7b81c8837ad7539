"""TopKSelector equals a stable sort of the full matrix, for any blocks, in bounded memory."""

import tracemalloc
from importlib import import_module
from itertools import pairwise

import numpy as np
import pytest

from warpmill.core.top_k import TopKSelector, estimate_selector_bytes, get_worst_value

DISTRIBUTIONS = ("distinct", "ties", "constant", "ascending", "descending", "excluded")
MAX_TEMPORARY_BYTES = 30_000_000


@pytest.fixture
def xp(device):
    return np if device == "cpu" else import_module("cupy")


def generate_matrix(rng, distribution, shape, dtype):
    if distribution == "constant":
        return np.ones(shape, dtype)
    if distribution == "ties":
        # Negation turns 0.0 into -0.0, which must tie with 0.0.
        return rng.integers(0, 3, shape).astype(dtype) * rng.choice([-1, 1], shape).astype(dtype)
    matrix = rng.uniform(-30_000, 30_000, shape).astype(dtype)
    if distribution == "ascending":
        matrix.sort(axis=1)
    elif distribution == "descending":
        matrix = -np.sort(matrix, axis=1)
    elif distribution == "excluded":
        excluded_fractions = np.linspace(0, 1, shape[0])[:, None] ** 0.05
        matrix[rng.random(shape) < excluded_fractions] = get_worst_value(matrix.dtype)
    return matrix


def select_by_stable_sort(matrix, k):
    worst_value = get_worst_value(matrix.dtype)
    padded_matrix = np.hstack([matrix, np.full((len(matrix), k), worst_value)])
    indices = np.argsort(padded_matrix, axis=1, kind="stable")[:, :k]
    values = np.take_along_axis(padded_matrix, indices, axis=1)
    return np.where(values == worst_value, 0, indices), values


def draw_intervals(rng, length):
    """Split range(length) at up to four random offsets. An interval may be empty."""
    offsets = rng.integers(0, length + 1, rng.integers(5)).tolist()
    return pairwise([0, *sorted(offsets), length])


def add_random_blocks(rng, selector, matrix, xp):
    """Add `matrix` in blocks of random shapes, as strided views, contiguous arrays and transposed views."""
    device_matrix = xp.asarray(matrix)
    for column_start, column_stop in draw_intervals(rng, matrix.shape[1]):
        for row_start, row_stop in draw_intervals(rng, matrix.shape[0]):
            view = device_matrix[row_start:row_stop, column_start:column_stop]
            layouts = [view, view.copy(), view.T.copy().T]
            selector.add_block(layouts[rng.integers(len(layouts))], row_start, column_start)
    assert device_matrix.tobytes() == matrix.tobytes()


def assert_equals_stable_sort(selector, matrix, k):
    for actual, expected, dtype in zip(
        selector.get_result(), select_by_stable_sort(matrix, k), (np.int32, matrix.dtype), strict=True
    ):
        host_array = actual if isinstance(actual, np.ndarray) else actual.get()
        np.testing.assert_array_equal(host_array, expected.astype(dtype), strict=True)


def measure_peak_bytes(block, block_count, k):
    """Return the peak memory of a selector over `block_count` copies of `block`, concatenated along the columns."""
    tracemalloc.start()
    try:
        selector = TopKSelector(len(block), k, block.dtype, np)
        for block_index in range(block_count):
            selector.add_block(block, 0, block_index * block.shape[1])
        selector.get_result()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("dtype", ["float32", "float64", "int32", "int64"])
@pytest.mark.parametrize("distribution", DISTRIBUTIONS)
def test_selection_equals_stable_sort(xp, distribution, dtype):
    rng = np.random.default_rng(0)
    matrix = generate_matrix(rng, distribution, (23, 3001), dtype)
    for k in (0, 1, 2, 10, 100, 1500, 3000, 3001, 3010):
        for band_cell_count in (None, 700, 10_000):
            selector = TopKSelector(len(matrix), k, matrix.dtype, xp, band_cell_count=band_cell_count)
            add_random_blocks(rng, selector, matrix, xp)
            assert_equals_stable_sort(selector, matrix, k)


@pytest.mark.parametrize("k", [1, 10, 300])
@pytest.mark.parametrize("distribution", ["distinct", "ties", "descending"])
def test_selection_from_wide_blocks_equals_stable_sort(xp, distribution, k):
    # CuPy has a separate partition kernel for long rows.
    block_width = 8192
    matrix = generate_matrix(np.random.default_rng(1), distribution, (70, 3 * block_width), "float32")
    selector = TopKSelector(len(matrix), k, matrix.dtype, xp)
    for column_offset in range(0, matrix.shape[1], block_width):
        selector.add_block(xp.asarray(matrix[:, column_offset : column_offset + block_width]), 0, column_offset)
    assert_equals_stable_sort(selector, matrix, k)


@pytest.mark.parametrize(("dtype", "minimum"), [("int32", np.iinfo(np.int32).min), ("float32", -np.inf)])
def test_minimum_of_dtype_is_selected(xp, dtype, minimum):
    rng = np.random.default_rng(2)
    matrix = generate_matrix(rng, "excluded", (9, 900), dtype)
    matrix[:, ::100] = minimum
    selector = TopKSelector(len(matrix), 2, matrix.dtype, xp)
    add_random_blocks(rng, selector, matrix, xp)
    assert_equals_stable_sort(selector, matrix, 2)


def test_rows_without_blocks_are_padded(xp):
    selector = TopKSelector(2, 2, np.dtype(np.float32), xp)
    selector.add_block(xp.ones((1, 1), np.float32), 1, 7)
    indices, values = selector.get_result()
    assert indices.tolist() == [[0, 0], [7, 0]]
    assert values.tolist() == [[np.inf, np.inf], [1, np.inf]]


@pytest.mark.parametrize("k", [1, 300, 5000])
@pytest.mark.parametrize("distribution", ["distinct", "constant", "descending"])
def test_temporary_memory_is_bounded(distribution, k):
    block = generate_matrix(np.random.default_rng(3), distribution, (2048, 1024), "float64").T
    state_bytes = len(block) * k * (block.itemsize + 4)
    assert measure_peak_bytes(block, 3, k) < state_bytes + MAX_TEMPORARY_BYTES


def test_temporary_memory_is_bounded_for_one_wide_row():
    assert measure_peak_bytes(np.ones((1, 8_000_000), np.float32), 1, 3) < MAX_TEMPORARY_BYTES


@pytest.mark.parametrize("dtype", ["float32", "int64"])
@pytest.mark.parametrize(
    ("distribution", "k"), [("constant", 1), ("ties", 300), ("distinct", 1000), ("distinct", 4000)]
)
def test_memory_estimate_is_within_20_percent(distribution, k, dtype):
    block = generate_matrix(np.random.default_rng(4), distribution, (2048, 2048), dtype)
    estimated_bytes = estimate_selector_bytes(len(block), k, block.itemsize)
    assert estimated_bytes == pytest.approx(measure_peak_bytes(block, 2, k), rel=0.2)
