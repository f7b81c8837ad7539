"""The traced DTW cells that both kinds of search use. `kernels/subsequences.cuh` is the GPU counterpart.

A table has a row for each sample of the query. It is computed in strips of `STRIP_LENGTH` columns, and its *state* is
the last computed column.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop, get_register_bytes

STRIP_LENGTH = 4
_REGISTERS_PER_VECTOR = 2
_MAX_UNROLLED_CHANNELS = 8


class StripShape(NamedTuple):
    """The specialization of the traced functions. Each of `lane_count` lanes has a table, and 0 means scalar code."""

    dtype: str
    channel_count: int
    lane_count: int
    is_banded: bool = False

    def allocate_vectors(self, vector_count: int, dtype: str | None = None) -> np.ndarray:
        """Return `vector_count` aligned vectors of zeros, of `dtype` or by default of the type of the costs."""
        return allocate_aligned(vector_count * max(self.lane_count, 1), dtype or self.dtype)

    def create_vector(self, constant: float, context: Value) -> Value:
        """Return `constant` in every lane, in the function that `context` belongs to."""
        return context.create_constant(constant, self.dtype).broadcast_to_lanes(self.lane_count)

    def emit_channels(
        self, context: Value, values: Sequence[Value], body: Callable[..., Sequence[Value]]
    ) -> Sequence[Value]:
        """Emit `values = body(channel, *values)` for each channel, in the function that `context` belongs to."""
        if self.channel_count > _MAX_UNROLLED_CHANNELS:
            return emit_loop(0, context.create_constant(self.channel_count, "int64"), values, body)
        for channel in range(self.channel_count):
            values = body(context.create_constant(channel, "int64"), *values)
        return values

    def select_minimum(self, first_cost: Value, second_cost: Value) -> Value:
        """Return the minimum of `first_cost` and `second_cost`, as integers where that is faster."""
        if self.dtype == "float32" and self.lane_count:
            return first_cost.view("int32").minimum(second_cost.view("int32")).view("float32")
        return first_cost.minimum(second_cost)

    def emit_rows(
        self,
        query: Pointer,
        strip_samples: Pointer,
        state: Pointer,
        rows: tuple[Value | int, Value],
        costs: Sequence[Value],
        band_penalties: Pointer | None = None,
    ) -> list[Value]:
        """Compute the range `rows` of the strip of `strip_samples`, update `state`, and return the new `costs`.

        `costs` is the preceding row, starting with the cell left of the strip. `band_penalties[j - i]` is infinite if
        the band excludes row i in column j of the strip, and otherwise 0.
        """

        def compute_row(i: Value, *upper_costs: Value) -> list[Value]:
            def add_squared_difference(channel: Value, cost: Value) -> list[Value]:
                difference = strip_samples[channel + j * self.channel_count] - query[i * self.channel_count + channel]
                return [difference.call_intrinsic("fma", difference, cost)]

            row_costs = [state[i]]
            for j in range(STRIP_LENGTH):
                minimum = self.select_minimum(self.select_minimum(*upper_costs[j : j + 2]), row_costs[j])
                (cost,) = self.emit_channels(i, [minimum], add_squared_difference)
                row_costs.append(cost if band_penalties is None else cost + band_penalties[j - i])
            state[i] = row_costs[-1]
            return row_costs

        return emit_loop(*rows, costs, compute_row)


def count_lanes(dtype: np.dtype) -> int:
    """Return the number of tables of `dtype` that one core computes at a time."""
    return _REGISTERS_PER_VECTOR * get_register_bytes() // dtype.itemsize
