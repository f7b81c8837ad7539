"""The DTW recurrence for the CPU drivers. `kernels/dtw.cuh` is the GPU counterpart."""

from math import inf

from warpmill.drivers.cpu.vectors import Pointer, Value
from warpmill.methods.elastic.recurrence_cpu import Cell, SeriesRecurrence

# Indices of the flags in `parameters`.
_OPEN_START, _OPEN_END, _NORMALIZE_RMS, _NORMALIZE_LENGTH = range(4)


class DtwRecurrence(SeriesRecurrence):
    """`D(i, j) = |a_i - b_j|^2 + min(diagonal, up, left)`, with open ends and normalisation."""

    name = "dtw"
    takes_root = True

    def compute_cost(self, cell: Cell) -> Value:
        return self._add_squares(cell, cell.select_move(cell.diagonal, cell.up, cell.left))

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        is_path_start = (j < 0) | (parameters[_OPEN_START] > 0)
        return [is_path_start.select_values(0, self.get_identity_value(parameters))]

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        is_path_end = m.is_equal(j + 1) | (parameters[_OPEN_END] > 0)
        return is_path_end.select_values(down[0], inf)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        """Convert the sum of squares `accumulator` to a distance, which is infinite in an open mode if `n > m`."""
        is_open = (parameters[_OPEN_START] | parameters[_OPEN_END]) > 0
        length = is_open.select_values(n, m.maximum(n)).astype(self.dtype)
        cost_divisor = (parameters[_NORMALIZE_RMS] > 0).select_values(length, 1)
        root = (accumulator / cost_divisor).call_intrinsic("sqrt")
        distance = root / (parameters[_NORMALIZE_LENGTH] > 0).select_values(length, 1)
        return ((m < n) & is_open).select_values(inf, distance)

    def compute_cost_limit(self, parameters: Pointer, limit: Value, n: Value, m: Value) -> Value:
        """Return a sum of squares above which the distance of `n` and `m` samples exceeds `limit`, in global mode."""
        length = m.maximum(n).astype(self.dtype)
        root = limit * (parameters[_NORMALIZE_LENGTH] > 0).select_values(length, 1)
        root *= (parameters[_NORMALIZE_RMS] > 0).select_values(length.call_intrinsic("sqrt"), 1)
        return super().compute_cost_limit(parameters, root, n, m)
