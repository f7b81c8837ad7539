"""The base class of the CPU recurrences over series. `kernels/elastic.cuh` is the GPU counterpart."""

from abc import abstractmethod
from dataclasses import dataclass
from math import inf
from typing import ClassVar, NamedTuple, Protocol

import numpy as np

from warpmill.drivers.cpu.recurrence import Recurrence
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop, get_register_bytes
from warpmill.methods.elastic.recurrence import count_features

_MAX_UNROLLED_CHANNELS = 8
_AVX512_REGISTER_BYTES = 64
_COST_LIMIT_SLACK = 16  # In units of eps. It exceeds the rounding errors of a distance and of its conversion to a cost.


class MoveSelector(Protocol):
    def __call__(self, diagonal: Value, up: Value, left: Value, penalty: Value | None = None) -> Value:
        """Return the minimum of the costs `diagonal`, `up + penalty` and `left + penalty`."""


class Row(NamedTuple):
    """The inputs that the cells of a row share. `bind_diagonal_term` appends that of one cell to `parameters`."""

    features: Pointer | list[Value]
    parameters: list[Value]


class Cell(NamedTuple):
    """The inputs of a cell. A recurrence calls `select_move` once, with the cost of arriving from each neighbour."""

    row: Row
    column: Pointer
    diagonal: Value
    up: Value
    left: Value
    select_move: MoveSelector


@dataclass(frozen=True)
class SeriesRecurrence(Recurrence[Row]):
    """A minimum-cost path from the first cell to the last, as `recurrence` specifies.

    A subclass defines `compute_cost`. Its first `parameter_count` run-time parameters are loaded into each `Row`.
    """

    dtype: str
    channel_count: int
    is_banded: bool = False

    name: ClassVar[str]
    parameter_count: ClassVar[int] = 0
    takes_root: ClassVar[bool] = False  # Whether the distance is the square root of the cost.
    # The `block_shape` for one float32 channel without AVX-512, if the default one requires too many registers.
    compact_block_shape: ClassVar[tuple[int, int] | None] = None

    @abstractmethod
    def compute_cost(self, cell: Cell) -> Value:
        """Return the cost of the optimal path to `cell`."""

    @property
    def block_shape(self) -> tuple[int, int]:
        if self.channel_count > _MAX_UNROLLED_CHANNELS:
            # The channels of a cell form one dependency chain, so only more lanes can hide its latency.
            return 4, 2
        if self.dtype != "float32" or get_register_bytes() >= _AVX512_REGISTER_BYTES:
            return 2, 4
        if self.channel_count == 1 and self.compact_block_shape:
            return self.compact_block_shape
        return 2, 3

    @property
    def row_feature_count(self) -> int:
        return count_features(self.name, self.channel_count)

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        return [(j < 0).select_values(0, self.get_identity_value(parameters))]

    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        return self.compute_top_boundary(parameters, column_features, j - 1)[0]

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        return [self.get_identity_value(parameters)]

    def load_row(self, parameters: Pointer, row_features: Pointer) -> Row:
        """Return the row of `row_features`, which are loaded into registers if `channel_count` is 1."""
        # Rows that exceed the registers are spilled, and unaligned spill slots can halve the speed. Inlining the kernel
        # into Numba's wrapper would discard its alignment.
        attributes = parameters.builder.function.attributes
        attributes.alignstack = _AVX512_REGISTER_BYTES
        attributes.add("noinline")
        if self.block_shape == self.compact_block_shape:
            attributes.add("optsize")  # It prevents unrolling, which would spill the costs.
        features = row_features.load_items(self.row_feature_count) if self.channel_count == 1 else row_features
        return Row(features, parameters.view(self.dtype).load_items(self.parameter_count))

    def bind_diagonal_term(self, row: Row, diagonal_term: Value) -> Row:
        return Row(row.features, [*row.parameters, diagonal_term])

    def compute_cell(
        self, row: Row, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        cost = [self.compute_cost(Cell(row, column_features, diagonal, up[0], left[0], self._select_move))]
        return cost, cost

    def get_identity_value(self, parameters: Pointer) -> Value:
        return parameters[0].create_constant(inf, self.dtype)

    def combine_results(self, a: Value, b: Value) -> Value:
        """Return the minimum of the costs `a` and `b`."""
        if self.dtype == "float32":
            # Non-negative floats have the order of their bit patterns, and the integer minimum has more throughput.
            return a.view("int32").minimum(b.view("int32")).view("float32")
        return a.minimum(b)

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        return m.is_equal(j + 1).select_values(down[0], inf)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        return accumulator.call_intrinsic("sqrt") if self.takes_root else accumulator

    def compute_cost_limit(self, parameters: Pointer, limit: Value, n: Value, m: Value) -> Value:
        """Return a cost above which the distance of `n` and `m` samples exceeds `limit`."""
        if not self.takes_root:
            return limit
        float_info = np.finfo(self.dtype)
        relative_slack = _COST_LIMIT_SLACK * float(float_info.eps)
        return limit * limit.call_intrinsic("fabs") * (1 + relative_slack) + float(float_info.smallest_normal)

    def _select_move(self, diagonal: Value, up: Value, left: Value, penalty: Value | None = None) -> Value:
        if penalty is None:
            return self.combine_results(self.combine_results(diagonal, left), up)
        # This chain is limited by latency, to which integer minima between float additions would add.
        return (left.minimum(up) + penalty).minimum(diagonal)

    def _add_squares(self, cell: Cell, total: Value, first_channel: int = 0, first_feature: int = 0) -> Value:
        """Add the squared differences of `cell` from `first_channel` on to `total`. Channel 0 is `first_feature`."""

        def add_square(channel: int, partial_total: Value) -> list[Value]:
            difference = cell.column[first_feature + channel] - cell.row.features[first_feature + channel]
            return [difference.call_intrinsic("fma", difference, partial_total)]

        if self.channel_count > _MAX_UNROLLED_CHANNELS:
            return emit_loop(first_channel, total.create_constant(self.channel_count, "int64"), [total], add_square)[0]
        for channel in range(first_channel, self.channel_count):
            (total,) = add_square(channel, total)
        return total

    def _compute_squared_distance(self, cell: Cell, first_feature: int = 0) -> Value:
        """Return the squared Euclidean distance of the channels of `cell` that start at `first_feature`."""
        difference = cell.column[first_feature] - cell.row.features[first_feature]
        return self._add_squares(cell, difference * difference, 1, first_feature)

    def _compute_distance(self, cell: Cell, first_feature: int = 0) -> Value:
        """Return the Euclidean distance of the channels of `cell` that start at `first_feature`."""
        if self.channel_count == 1:
            return (cell.column[first_feature] - cell.row.features[first_feature]).call_intrinsic("fabs")
        return self._compute_squared_distance(cell, first_feature).call_intrinsic("sqrt")
