"""The inner loop that each device supplies to `PathTracer`, and the layout of its arguments.

A *table* is a pair with one strand of its reference. The loop computes it row by row, in the keys of `KeyArithmetic`,
and stores the move into each cell. It skips the cells that are not *live*. A cell is live if a path through it can
reach a target score: the symbols after it add at most the lower of the two records' sums of maximum symbol scores, and
in global mode their difference in number costs a gap. If any path reaches the target, then every optimal path has only
live cells, so the traceback equals that of the full table, ties included.

A cell is stored with the sum of the extension costs of its columns, so a horizontal gap is a prefix maximum.
"""

from typing import NamedTuple, Protocol

import numpy as np

from warpmill.core.arrays import DeviceArray

GPU_SOURCE = '#include "hit_paths.cuh"\n'

# The rest of this module must match `kernels/hit_paths.cuh`.
# The keys of a table in which no path reaches the target, and of one whose moves exceed the buffer.
MISSED_KEY = -(2**62)
OVERFLOW_KEY = MISSED_KEY - 1
OPERATIONS = "MID"
OPERATION_BITS = 2  # A run is its length, followed by this many bits for its index in `OPERATIONS`.


class TraceSettings(NamedTuple):
    """The scalars of a scoring scheme. `opening_cost` is in keys, and a score of 1 is a key of `score_unit`."""

    is_global: int
    is_local: int
    code_count: int
    unambiguous_count: int
    opening_cost: int
    gap_extend: int
    score_unit: int
    column_radix: int


class TraceScheme(NamedTuple):
    """The int64 `table` of substitution keys, and the extension cost and maximum score of each code."""

    settings: TraceSettings
    table: np.ndarray
    extension_costs: np.ndarray
    max_scores: np.ndarray
    dtype: str  # "float64" if that represents every key exactly, or else "int64".


class TableFields[T](NamedTuple):
    """The columns of an int64 matrix with one row per table.

    The target is `slack` below the bound of the first cell, and at least `min_score`. The optimal paths stay on the
    diagonals from `low_diagonal` to `high_diagonal`, so other cells are live only on the top and left boundaries.
    """

    query_offset: T
    query_length: T
    reference_offset: T
    reference_length: T
    slack: T
    min_score: T
    low_diagonal: T
    high_diagonal: T
    run_offset: T


class PathFields[T](NamedTuple):
    """The columns of an int64 matrix with one row per path, excluding free end gaps. Counts omit ambiguous symbols."""

    key: T
    start_row: T
    start_column: T
    end_row: T
    end_column: T
    match_count: T
    mismatch_count: T
    gap_count: T
    run_count: T


class Backend(Protocol):
    """The inner loop of one device."""

    def trace_tables(
        self,
        scheme: TraceScheme,
        query_codes: DeviceArray,
        reference_codes: DeviceArray,
        tables: np.ndarray,
        runs: DeviceArray,
    ) -> np.ndarray:
        """Return the paths of `tables`, and store the int32 `runs` of each from its last cell to its first."""
