"""The CPU recurrences whose cells store differences between nearby scores or keys, which fit narrower cells."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.recurrence import Recurrence
from warpmill.drivers.cpu.vectors import Pointer, Value
from warpmill.methods.nw.arithmetic import (
    CODE_FEATURE,
)
from warpmill.methods.nw.score_recurrences import ScoreRecurrence, ScoreRow, maximize_cell

_UINT32_MASK = 2**32 - 1


class _DifferenceRow(NamedTuple):
    """The values that are loaded once for all the cells of a row."""

    code: Value
    opening_cost: Value


@dataclass(frozen=True)
class DifferenceRecurrence(Recurrence):
    """Global alignment of any length in int8 cells, after Suzuki and Kasahara (BMC Bioinformatics 19:45, 2018).

    The inputs of a cell are those that it has in `score_recurrence`, minus the value of its diagonal predecessor.
    The run-time parameters are those of `score_recurrence`, and `table` is the substitution table as int8.
    """

    score_recurrence: ScoreRecurrence
    table: np.ndarray = field(compare=False, repr=False)
    dtype = "int8"

    @property
    def block_shape(self) -> tuple[int, int]:
        return 1, 1

    @property
    def register_column_count(self) -> int:  # type: ignore[override]
        return 4 if self.score_recurrence.is_affine else 8

    @property
    def field_count(self) -> int:
        return self.score_recurrence.field_count

    @property
    def column_feature_count(self) -> int:
        return self.score_recurrence.code_count

    def expand_columns(self, columns: np.ndarray) -> np.ndarray:
        """Replace the code of each of `columns` by its scores against every code."""
        return self.table.take(columns[:, CODE_FEATURE], axis=1).swapaxes(0, 1)

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        """Return the left boundary's fields, minus the opening cost if `j` is 0, where the leading gap opens."""
        opening_cost = j.is_equal(0).select_values(self._load_opening_cost(parameters), 0)
        return [difference - opening_cost for difference in self.compute_left_boundary(parameters, column_features)]

    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        """Return the opening cost, which the driver subtracts from the left boundary of the first row."""
        return self._load_opening_cost(parameters)

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        return [self.get_identity_value(parameters), 0 - self._load_opening_cost(parameters)][: self.field_count]

    def load_row(self, parameters: Pointer, row_features: Pointer) -> _DifferenceRow:
        return _DifferenceRow(row_features[CODE_FEATURE], self._load_opening_cost(parameters))

    def compute_cell(
        self, row: _DifferenceRow, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        down, right = maximize_cell(column_features[row.code], up[-1], left[-1], row.opening_cost)
        # The left cell is the diagonal predecessor of the cell below, and the upper cell that of the cell to the right.
        down_differences = [value - left[0] for value in down[: self.field_count]]
        right_differences = [value - up[0] for value in right[: self.field_count]]
        return down_differences, right_differences

    def get_identity_value(self, parameters: Pointer) -> Value:
        return parameters[0].create_constant(0, self.dtype)

    def combine_results(self, a: Value, b: Value) -> Value:
        return a + b

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        return down[0]

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        """Return `accumulator`, the sum of the last row's differences, plus its first cell: a gap of `n` symbols."""
        return accumulator - (n > 0).select_values(self._load_opening_cost(parameters), 0)

    def _load_opening_cost(self, parameters: Pointer) -> Value:
        return self.score_recurrence.load_opening_cost(parameters).astype(self.dtype)


@dataclass(frozen=True)
class KeyDifferenceRecurrence(Recurrence[ScoreRow]):
    """Global or overlap alignment with int64 keys, in cells of `dtype`.

    The inputs of a cell are relative to its diagonal predecessor or, with a `relative_column_count`, to the corner of
    its strip. `compact_keys` proves their bounds. `score_recurrence` looks up the scores, and must be in global mode.
    The result of an overlap has no offset.
    """

    dtype: str
    score_recurrence: ScoreRecurrence
    is_overlap: bool
    relative_column_count: int = 0
    has_wide_terms = True

    @property
    def block_shape(self) -> tuple[int, int]:
        return 1, 4

    @property
    def field_count(self) -> int:
        return self.score_recurrence.field_count

    @property
    def column_feature_count(self) -> int:
        return self.score_recurrence.column_feature_count

    @property
    def tracks_last_column(self) -> bool:
        return self.is_overlap

    def expand_columns(self, columns: np.ndarray) -> np.ndarray:
        return self.score_recurrence.expand_columns(columns)

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        if self.is_overlap:
            return self._build_boundary(parameters, self._load_column_cost(parameters, column_features))
        opening_cost = self.score_recurrence.load_opening_cost(parameters)
        return self._build_boundary(parameters, j.is_equal(0).select_values(0 - opening_cost, 0))

    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        """Return the cost of opening a leading gap, which the driver subtracts from the first left boundary."""
        if self.is_overlap:
            return self.get_identity_value(parameters)
        return self.score_recurrence.load_opening_cost(parameters)

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        if self.is_overlap:
            return self._build_boundary(parameters, self.load_row(parameters, row_features).extension_cost)
        return self._build_boundary(parameters, self.get_identity_value(parameters))

    def load_row(self, parameters: Pointer, row_features: Pointer) -> ScoreRow:
        return self.score_recurrence.load_row(parameters, row_features)

    def compute_cell(
        self, row: ScoreRow, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        score, _ = self.score_recurrence.look_up_column(row, column_features)
        if self.relative_column_count:
            # As in `maximize_cell`, no gap opens after a vertical gap.
            opening_cell = self._select_maximum(diagonal + score, left[-1])
            cell = self._select_maximum(opening_cell, up[-1])
        else:  # Opening gaps from `cell` gives the differences a narrower range.
            cell = self._select_maximum(self._select_maximum(score, left[-1]), up[-1])
            opening_cell = cell
        opened_gap = opening_cell - row.opening_cost
        down = [cell, opened_gap.maximum(up[-1])][: self.field_count]
        right = [cell, opened_gap.maximum(left[-1])][: self.field_count]
        if self.relative_column_count:
            return down, right
        return [value - left[0] for value in down], [value - up[0] for value in right]

    def get_identity_value(self, parameters: Pointer) -> Value:
        return parameters[0].create_constant(0, self.dtype)

    def combine_results(self, a: Value, b: Value) -> Value:
        return a + b

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        if self.is_overlap:
            return self._widen_cell(down[0]) - self._widen_cell(self._load_column_cost(parameters, column_features))
        return self._widen_cell(down[0])

    def compute_last_column_term(self, parameters: Pointer, row_features: Pointer, right: list[Value]) -> Value:
        return self._widen_cell(right[0]) - self._widen_cell(self.load_row(parameters, row_features).extension_cost)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        """Return `accumulator` plus the first cell of the last row: a leading gap of `n` symbols."""
        return accumulator - (n > 0).select_values(self.compute_corner(parameters, parameters, n), 0)

    def _build_boundary(self, parameters: Pointer, difference: Value) -> list[Value]:
        """Return the fields of a border cell that exceeds the previous one by `difference`."""
        return [difference, difference - self.score_recurrence.load_opening_cost(parameters)][: self.field_count]

    def _load_column_cost(self, parameters: Pointer, column_features: Pointer) -> Value:
        """Return the extension cost of the symbol of `column_features`: in an overlap, its score against padding."""
        return self.score_recurrence.load_padding_score(parameters, column_features)

    def _select_maximum(self, a: Value, b: Value) -> Value:
        return a.call_intrinsic("umax", b) if self.dtype == "uint32" else a.maximum(b)

    def _widen_cell(self, cell: Value) -> Value:
        """Convert `cell` to int64."""
        return cell.astype("int64") & _UINT32_MASK if self.dtype == "uint32" else cell.astype("int64")
