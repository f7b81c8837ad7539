"""The CPU recurrences of `distances`. Each has a GPU counterpart `kernels/NAME.cuh` with the same operations."""

from warpmill.drivers.cpu.vectors import Pointer, Value
from warpmill.methods.elastic.dtw_cpu import DtwRecurrence
from warpmill.methods.elastic.recurrence import RecurrenceSpec
from warpmill.methods.elastic.recurrence_cpu import Cell, Row, SeriesRecurrence

_UNMATCHED_SAMPLE_COST = 0.5  # The cost of LCSS for a sample that has no match.


class WdtwRecurrence(SeriesRecurrence):
    """`D(i, j) = weight(|i - j|) * |a_i - b_j|^2 + min(diagonal, up, left)`."""

    name = "wdtw"
    takes_root = True
    has_diagonal_terms = True

    def compute_diagonal_term(self, parameters: Pointer, diagonal: Value, n: Value, m: Value) -> Value:
        table = parameters.view(self.dtype)
        longer_length = m.maximum(n)
        offset = diagonal.maximum(0 - diagonal).minimum(longer_length)
        return (table + 1 + table[0].astype("int64"))[2 * offset - longer_length]

    def compute_cost(self, cell: Cell) -> Value:
        (weight,) = cell.row.parameters
        previous_cost = cell.select_move(cell.diagonal, cell.up, cell.left)
        return self._compute_squared_distance(cell).call_intrinsic("fma", weight, previous_cost)


class AdtwRecurrence(SeriesRecurrence):
    """`D(i, j) = |a_i - b_j|^2 + min(diagonal, up + penalty, left + penalty)`."""

    name = "adtw"
    takes_root = True
    parameter_count = 1

    def compute_cost(self, cell: Cell) -> Value:
        (penalty,) = cell.row.parameters
        return self._add_squares(cell, cell.select_move(cell.diagonal, cell.up, cell.left, penalty))


class ErpRecurrence(SeriesRecurrence):
    """`D(i, j) = min(diagonal + |a_i - b_j|, up + |a_i - gap_value|, left + |b_j - gap_value|)`."""

    name = "erp"
    compact_block_shape = (2, 2)

    def compute_cost(self, cell: Cell) -> Value:
        up = cell.up + cell.row.features[self.channel_count]
        left = cell.left + cell.column[self.channel_count]
        return cell.select_move(cell.diagonal + self._compute_distance(cell), up, left)


class LcssRecurrence(SeriesRecurrence):
    """`D(i, j) = min(diagonal + (|a_i - b_j| > epsilon), up + 1/2, left + 1/2)`."""

    name = "lcss"
    parameter_count = 1

    def compute_cost(self, cell: Cell) -> Value:
        (epsilon,) = cell.row.parameters
        gap_cost = epsilon.create_constant(_UNMATCHED_SAMPLE_COST, self.dtype)
        pair_cost = (self._compute_distance(cell) > epsilon).select_values(2 * gap_cost, 0)
        return cell.select_move(cell.diagonal + pair_cost, cell.up, cell.left, gap_cost)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        shorter_length, min_cost = self._measure_table(n, m)
        return (accumulator - min_cost) / shorter_length

    def compute_cost_limit(self, parameters: Pointer, limit: Value, n: Value, m: Value) -> Value:
        shorter_length, min_cost = self._measure_table(n, m)
        return limit * shorter_length + min_cost + _UNMATCHED_SAMPLE_COST  # The last term allows for rounding.

    def _measure_table(self, n: Value, m: Value) -> tuple[Value, Value]:
        """Return the shorter of `n` and `m` without the leading sample, and the cost of their difference."""
        length_difference = (m.maximum(n) - m.minimum(n)).astype(self.dtype)
        return (m.minimum(n) - 1).astype(self.dtype), length_difference * _UNMATCHED_SAMPLE_COST


class MsmRecurrence(SeriesRecurrence):
    """`D(i, j) = min(diagonal + |a_i - b_j|, up + cost + excess(a_i), left + cost + excess(b_j))`, for one channel.

    The excess of a sample is its distance from the interval between its predecessor and the other series' sample.
    """

    name = "msm"
    compact_block_shape = (1, 3)
    parameter_count = 1

    def compute_cost(self, cell: Cell) -> Value:
        (split_cost,) = cell.row.parameters
        row_value, row_rise, row_fall = (cell.row.features[index] for index in range(self.row_feature_count))
        column_value, column_rise, column_fall = cell.column.load_items(self.row_feature_count)
        difference = row_value - column_value
        distance = difference.call_intrinsic("fabs")
        is_row_lower = difference.view(self.dtype.replace("float", "int")) < 0  # A blend reads the sign bit directly.
        up = cell.up + self.combine_results(is_row_lower.select_values(row_fall, row_rise), distance)
        left = cell.left + self.combine_results(is_row_lower.select_values(column_rise, column_fall), distance)
        return cell.select_move(cell.diagonal + distance, up, left, split_cost)


class TweRecurrence(SeriesRecurrence):
    """`D(i, j) = min(diagonal + match, up + deletion(a_i), left + deletion(b_j))`.

    `match` is `|a_(i-1) - b_(j-1)| + |a_i - b_j| + 2 * stiffness * |i - j|`.
    """

    name = "twe"
    compact_block_shape = (1, 4)
    parameter_count = 1
    has_diagonal_terms = True

    def compute_diagonal_term(self, parameters: Pointer, diagonal: Value, n: Value, m: Value) -> Value:
        return diagonal.astype(self.dtype).call_intrinsic("fabs")

    def compute_cost(self, cell: Cell) -> Value:
        previous_distance = self._compute_distance(cell, self.channel_count)
        return self._complete_match(cell, cell.diagonal + previous_distance + self._compute_distance(cell))

    def _complete_match(self, cell: Cell, matched_cost: Value) -> Value:
        """Return the cost of `cell`, where `matched_cost` is that of its diagonal move without the time difference."""
        doubled_stiffness, time_difference = cell.row.parameters
        diagonal = doubled_stiffness.call_intrinsic("fma", time_difference, matched_cost)
        deletion_feature = 2 * self.channel_count
        up = cell.up + cell.row.features[deletion_feature]
        return cell.select_move(diagonal, up, cell.left + cell.column[deletion_feature])


class DenseTweRecurrence(TweRecurrence):
    """TWE for the matrix drivers, which computes each distance once. A cell's fields are `D + |a_i - b_j|` and `D`."""

    @property
    def field_count(self) -> int:
        return 2

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        return super().compute_top_boundary(parameters, column_features, j) * self.field_count

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        return super().compute_left_boundary(parameters, row_features) * self.field_count

    def compute_cell(
        self, row: Row, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        cell = Cell(row, column_features, diagonal, up[1], left[1], self._select_move)
        distance = self._compute_distance(cell)
        cost = self._complete_match(cell, diagonal + distance)
        fields = [cost + distance, cost]
        return fields, fields

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        return super().compute_last_row_term(parameters, column_features, j, m, down[1:])


_RECURRENCE_CLASSES: dict[str, type[SeriesRecurrence]] = {
    "dtw": DtwRecurrence,
    "wdtw": WdtwRecurrence,
    "adtw": AdtwRecurrence,
    "erp": ErpRecurrence,
    "lcss": LcssRecurrence,
    "msm": MsmRecurrence,
    "twe": TweRecurrence,
}


def create_recurrence(spec: RecurrenceSpec, *, is_dense: bool = False) -> SeriesRecurrence:
    """Return the CPU recurrence of `spec`. Its cells have one field, unless `is_dense` selects the matrix drivers."""
    recurrence_class = DenseTweRecurrence if is_dense and spec.name == "twe" else _RECURRENCE_CLASSES[spec.name]
    return recurrence_class(spec.dtype, spec.channel_count, spec.is_banded)
