"""The interface between a dynamic-programming method and the CPU drivers."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.vectors import Pointer, Value, get_register_bytes

_MIN_REGISTER_BYTES = 32  # On a CPU with narrower registers, LLVM splits each vector.
_STRIP_BYTES = 28 * 1024  # Most of a 32 KiB L1 data cache.
_MAX_CACHED_FEATURES = 4  # A step reads at most about this many features of a column, such as one score per row.


class Recurrence[RowT](ABC):
    """The cell update and the borders of a table of n rows and m columns.

    A subclass is a frozen dataclass whose fields are its compile-time parameters. Its methods are traced (see
    `tracing`), except for `expand_columns`. They share these arguments:

    - `parameters` points to the run-time parameters.
    - `row_features` points to the features of a row, which are scalars if all lanes share the row.
    - `column_features` points to the features of a column.
    - `j` is a column index. It can be negative, because column records are padded at the front.

    A cell passes `field_count` values down and as many to the right. The first value is also passed diagonally.
    """

    dtype: str  # The type of a cell.
    is_banded: bool = False
    # A difference recurrence has no diagonal input, and its result is a sum. A positive value selects the many-pairs
    # loop in `differences`, which keeps this many columns in registers.
    register_column_count = 0
    # True selects the loops in `wide_sums`, for a difference recurrence whose terms are int64 and not `dtype`.
    has_wide_terms = False
    # If positive, the maximum width of a many-pairs strip of `wide_sums` whose cells are relative to its corner.
    relative_column_count = 0
    symbols_per_column = 1
    # True for an edit distance, where a path that deviates by r diagonals costs 2r more than the length difference.
    # Each pair is then computed in the band that the previous pairs required, and recomputed if it is too narrow.
    has_adaptive_band = False
    # True if a cell depends on its diagonal. The drivers then tabulate `compute_diagonal_term` outside the inner loop.
    has_diagonal_terms = False

    @property
    def block_shape(self) -> tuple[int, int]:
        """Return the registers per vector and the rows per step. Their cells are independent, which hides latency."""
        return 2, 4

    @property
    def field_count(self) -> int:
        """Return the number of values that a cell passes to each adjacent cell."""
        return 1

    @property
    def row_feature_count(self) -> int:
        """Return the number of features per row."""
        return 1

    @property
    def column_feature_count(self) -> int:
        """Return the number of features per column, after `expand_columns`."""
        return self.row_feature_count

    @property
    def tracks_all_cells(self) -> bool:
        """Return whether every cell contributes to the result."""
        return False

    @property
    def tracks_last_column(self) -> bool:
        """Return whether `compute_last_column_term` contributes to the result."""
        return False

    @abstractmethod
    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        """Return the top boundary values of column `j`, whose features are `column_features`."""

    @abstractmethod
    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        """Return the diagonal input of the first cell of column `j`."""

    @abstractmethod
    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        """Return the left boundary values of the row whose features are `row_features`."""

    @abstractmethod
    def load_row(self, parameters: Pointer, row_features: Pointer) -> RowT:
        """Load the values of `row_features` that all cells of a row share, as the `row` of `compute_cell`."""

    @abstractmethod
    def compute_cell(
        self, row: RowT, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        """Return the values that a cell passes down and to the right, from the inputs `diagonal`, `up` and `left`."""

    @abstractmethod
    def get_identity_value(self, parameters: Pointer) -> Value:
        """Return the identity element of `combine_results`, which is also the value of a cell outside the band."""

    @abstractmethod
    def combine_results(self, a: Value, b: Value, /) -> Value:
        """Reduce the partial results `a` and `b` to one value."""

    @abstractmethod
    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        """Return the partial result of column `j`, from the output `down` of its last cell."""

    def compute_last_column_term(self, parameters: Pointer, row_features: Pointer, right: list[Value]) -> Value:
        """Return the partial result of a row, from the output `right` of its last cell."""
        return self.get_identity_value(parameters)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        """Return the result of a pair from `accumulator`, the reduction of all its partial results."""
        return accumulator

    def compute_diagonal_term(self, parameters: Pointer, diagonal: Value, n: Value, m: Value) -> Value:
        """Return the term of the cells with `j - i` equal to `diagonal`, which can be outside the table."""
        raise NotImplementedError(f"{type(self).__name__} has no diagonal terms")

    def bind_diagonal_term(self, row: RowT, diagonal_term: Value) -> RowT:
        """Return the `row` of `compute_cell` for a cell with `diagonal_term`."""
        raise NotImplementedError(f"{type(self).__name__} has no diagonal terms")

    def expand_columns(self, columns: np.ndarray) -> np.ndarray:
        """Convert `columns`, of shape (column, feature, lane), to `column_feature_count` features."""
        return columns


class Sweep(NamedTuple):
    """A recurrence with the compile-time shape in which a driver traverses its table.

    A strip is a range of columns that fits the L1 cache, and a step is a few rows of a strip.
    """

    recurrence: Recurrence
    is_skewed: bool  # Whether all lanes compute one pair, each one step behind the previous lane.
    lane_count: int
    step_row_count: int
    strip_column_count: int

    @classmethod
    def from_recurrence(cls, recurrence: Recurrence, is_skewed: bool) -> "Sweep":
        """Derive the shape for `recurrence` from the vector width of this CPU."""
        register_count, step_row_count = recurrence.block_shape
        vector_bytes = register_count * max(get_register_bytes(), _MIN_REGISTER_BYTES)
        lane_count = vector_bytes // np.dtype(recurrence.dtype).itemsize
        vectors_per_column = recurrence.field_count + min(recurrence.column_feature_count, _MAX_CACHED_FEATURES)
        strip_column_count = _STRIP_BYTES // (vector_bytes * vectors_per_column)
        return cls(recurrence, is_skewed, lane_count, step_row_count, strip_column_count)
