"""Copy a pair of sequences between sentinels, so that word-wide and SIMD comparisons require no bounds checks."""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.expressions import trace_expression
from warpmill.drivers.cpu.scalars import compile_inline, count_trailing_zeros
from warpmill.drivers.cpu.vectors import Pointer, Value

BLOCK_LENGTH = 32  # The symbols of one SIMD comparison.
_PADDING_LENGTH = 2 * BLOCK_LENGTH
# Neither sentinel is a symbol code, and each occurs in only one buffer, so it matches nothing.
_ROW_SENTINEL = 0xFE
_COLUMN_SENTINEL = 0xFF


class PaddedPair(NamedTuple):
    """The codes of a row sequence and a column sequence, at the start of buffers that permit negative indices."""

    rows: np.ndarray
    columns: np.ndarray
    row_count: int
    column_count: int


def allocate_pair(max_row_count: int, max_column_count: int) -> PaddedPair:
    """Return an empty pair with buffers for `max_row_count` and `max_column_count` symbols.

    The column buffer has a margin of `max_row_count`, so that the first rows can be compared on every diagonal.
    """
    row_buffer = np.empty(max_row_count + 2 * _PADDING_LENGTH, np.uint8)
    row_buffer[:_PADDING_LENGTH] = _ROW_SENTINEL
    column_margin = max_row_count + _PADDING_LENGTH
    column_buffer = np.zeros(column_margin + max_column_count + _PADDING_LENGTH, np.uint8)
    return PaddedPair(row_buffer[_PADDING_LENGTH:], column_buffer[column_margin:], 0, 0)


@compile_inline
def load_pair(buffers: PaddedPair, row_codes: np.ndarray, column_codes: np.ndarray, unmatched_code: int) -> PaddedPair:
    """Copy `row_codes` and `column_codes` to `buffers`, such that `unmatched_code` does not match itself."""
    row_count = len(row_codes)
    column_count = len(column_codes)
    unmatched_byte = np.uint8(unmatched_code)
    for row in range(row_count):
        code = row_codes[row]
        buffers.rows[row] = np.uint8(_ROW_SENTINEL) if code == unmatched_byte else code
    for column in range(column_count):
        buffers.columns[column] = column_codes[column]
    buffers.rows[row_count : row_count + _PADDING_LENGTH] = _ROW_SENTINEL
    buffers.columns[column_count : column_count + _PADDING_LENGTH] = _COLUMN_SENTINEL
    return PaddedPair(buffers.rows, buffers.columns, row_count, column_count)


@trace_expression
def _compare_blocks(rows: Pointer, row: Value, columns: Pointer, column: Value) -> Value:
    """Return a bit for each mismatch between the blocks of `rows` from `row` and of `columns` from `column`."""
    row_block = (rows + row).view_as_vectors(BLOCK_LENGTH)[0]
    column_block = (columns + column).view_as_vectors(BLOCK_LENGTH)[0]
    return ~row_block.is_equal(column_block).pack_mask_bits()


@compile_inline
def count_matches(pair: PaddedPair, row: int, column: int) -> int:
    """Return the length of the common prefix of the sequences of `pair` from `row` and from `column`."""
    match_count = 0
    while True:
        mismatch_bits = _compare_blocks(pair.rows, row + match_count, pair.columns, column + match_count)
        if mismatch_bits:
            return match_count + count_trailing_zeros(mismatch_bits)
        match_count += BLOCK_LENGTH
