"""The CPU kernel for stretches of the query's length. Each SIMD lane has one of a group of consecutive stretches.

A cell is *live* if its cost, plus the lower bound of the remaining columns, is within the limit. The optimal path of a
stretch within the limit has only live cells, so a strip computes only the rows that a live cell of some lane can reach.
"""

from collections.abc import Callable
from functools import cache, reduce
from math import inf, sqrt

import numpy as np
from llvmlite import ir

from warpmill.drivers.base import Device
from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.drivers.cpu.while_loop import emit_while_loop
from warpmill.methods.subsequences.queries import MIN_VARIANCE, BoundedQuery, GroupFunction
from warpmill.methods.subsequences.strips_cpu import STRIP_LENGTH, StripShape, count_lanes

_CHUNK_VALUE_COUNT = 1 << 17
_MIN_CHUNK_LENGTH = 1 << 12
_EXTENSION_ROWS = 2  # The rows that a strip adds at a time while its last row is live.
_MOMENT_COUNT = 3  # The origin, the mean and the scale of a channel.


class CpuStretchKernel:
    """The kernel for `dtype` and `channel_count` on `thread_count` threads. Without `is_banded` it ignores the band."""

    min_batch_size = 32

    def __init__(self, dtype: np.dtype, channel_count: int, is_banded: bool, thread_count: int) -> None:
        self.device = Device()
        self.group_size = count_lanes(dtype)
        self.chunk_length = max(_CHUNK_VALUE_COUNT // channel_count, _MIN_CHUNK_LENGTH)
        self.thread_count = thread_count
        self._shape = StripShape(dtype.name, channel_count, self.group_size, is_banded)
        self._kernel = _compile_kernel(self._shape)

    def bind_chunk(self, query: BoundedQuery, samples: np.ndarray, start: int, start_count: int) -> GroupFunction:
        shape = self._shape
        length = len(query.values)
        chunk = np.empty((3, shape.channel_count, start_count + length))
        values, scales, shifts = chunk
        values[:] = samples[:, start : start + start_count + length]
        if query.is_normalized:
            for channel in range(shape.channel_count):
                _compute_running_moments(values[channel], length, scales[channel], shifts[channel])
        else:
            scales[:] = 1
            shifts[:] = 0
        diagonals = np.arange(-length - STRIP_LENGTH, length + STRIP_LENGTH)
        band_penalties = np.where(np.abs(diagonals) <= query.radius, 0, inf).astype(shape.dtype)
        query_arrays = (query.values, query.lower_envelope, query.upper_envelope, query.term_order, band_penalties)
        scratch = (
            shape.allocate_vectors(length + 1),
            shape.allocate_vectors(STRIP_LENGTH * shape.channel_count),
            shape.allocate_vectors(_MOMENT_COUNT * shape.channel_count, "float64"),
        )

        def compute_groups(group_starts: np.ndarray, limit: float) -> np.ndarray:
            costs = np.empty(len(group_starts) * self.group_size, shape.dtype)
            self._kernel(query_arrays, int(query.is_normalized), chunk, scratch, limit, group_starts, costs)
            return costs

        return compute_groups


@compile_kernel
def _compute_running_moments(values: np.ndarray, length: int, scales: np.ndarray, shifts: np.ndarray) -> None:
    """Set `scales` and `shifts` so that `(x - values[s]) * scales[s] - shifts[s]` normalises the stretch at s.

    Each `length` consecutive stretches share one sample. The sums run outwards from it and are relative to it, so a
    sample outside a stretch never affects that stretch.
    """
    start_count = len(values) - length
    for first_start in range(0, start_count, length):
        block_values = values[first_start:]
        block_scales = scales[first_start:]
        block_shifts = shifts[first_start:]
        origin = block_values[length - 1]
        total = square_total = 0.0
        for start in range(length - 1, -1, -1):
            deviation = block_values[start] - origin
            total += deviation
            square_total += deviation * deviation
            block_shifts[start] = total
            block_scales[start] = square_total
        total = square_total = 0.0
        block_count = min(length, start_count - first_start)
        for start in range(block_count):
            deviation = block_values[start + length - 1] - origin
            total += deviation
            square_total += deviation * deviation
            block_shifts[start] += total
            block_scales[start] += square_total
        reciprocal_length = 1 / length
        for start in range(block_count):
            mean = block_shifts[start] * reciprocal_length
            variance = block_scales[start] * reciprocal_length - mean * mean
            scale = 1 / sqrt(variance) if variance > MIN_VARIANCE else 0.0
            block_scales[start] = scale
            block_shifts[start] = (origin - block_values[start] + mean) * scale


class _StretchGroup:
    """The traced operations on the stretches of `shape`, with the arguments of `_compute_group`."""

    def __init__(self, shape: StripShape, query: tuple, settings: tuple, chunk: tuple, scratch: tuple) -> None:
        length, is_normalized, _ = settings
        self._shape = shape
        self._length = length
        self._is_normalized = is_normalized > 0
        self._query, self._lower_envelope, self._upper_envelope, self._term_order, band_penalties = query
        self._band_penalties = band_penalties + (length + STRIP_LENGTH)
        chunk_values, self._channel_stride, start = chunk
        self._values, self._scales, self._shifts = (
            (chunk_values + (self._channel_stride * (index * shape.channel_count) + start)).view_as_vectors(
                shape.lane_count, stride=1
            )
            for index in range(3)
        )
        self._state, self._strip_samples, self._moments = (array.view_as_vectors(shape.lane_count) for array in scratch)
        self._zero = length.create_constant(0, "int64")
        self._infinity = shape.create_vector(inf, length)

    def emit_lower_bound(self, limit: Value) -> Value:
        """Return LB_Keogh of each lane in float64, or a part of it once it exceeds `limit` in all lanes."""
        channel_count = self._shape.channel_count

        def add_term(term: Value, bound: Value) -> list[Value]:
            index = self._term_order[term].astype("int64")
            column = index / channel_count
            offset = (index - column * channel_count) * self._channel_stride
            deviation = self._values[offset + column] - self._is_normalized.select_values(self._values[offset], 0)
            sample = deviation * self._scales[offset] - self._shifts[offset]
            return [term + 1, bound + self._compute_term(index, sample)]

        term_count = self._length * channel_count
        initial_bound = limit.create_constant(0, "float64").broadcast_to_lanes(self._shape.lane_count)
        _, bound = emit_while_loop(
            [self._zero, initial_bound], lambda term, bound: (term < term_count) & _is_any_set(bound <= limit), add_term
        )
        return bound

    def emit_moments(self) -> None:
        """Compute the moments of each stretch from its own samples, or neutral ones without normalisation."""
        is_normalized = self._is_normalized

        def compute_channel(channel: Value) -> list[Value]:
            def add_sample(column: Value, total: Value, square_total: Value) -> list[Value]:
                deviation = values[column] - origin
                return [total + deviation, square_total + deviation * deviation]

            values = self._values + channel * self._channel_stride
            origin = is_normalized.select_values(values[0], 0)
            zeros = origin.create_constant(0, "float64").broadcast_to_lanes(origin.lane_count)
            total, square_total = emit_loop(0, is_normalized.select_values(self._length, 0), [zeros, zeros], add_sample)
            mean = total / self._length
            variance = square_total / self._length - mean * mean
            scale = (variance > MIN_VARIANCE).select_values((zeros + 1) / variance.call_intrinsic("sqrt"), 0)
            (self._moments + channel * _MOMENT_COUNT).store_items([origin, mean, is_normalized.select_values(scale, 1)])
            return []

        self._shape.emit_channels(self._length, [], compute_channel)

    def emit_table(self, allowance: Value) -> Value:
        """Return the cost of each stretch. `allowance` is the limit minus the whole lower bound."""
        length = self._length

        def clear_row(i: Value) -> None:
            self._state[i] = self._infinity

        emit_loop(0, length, [], clear_row)
        first_column = length - (length + (STRIP_LENGTH - 1)) / STRIP_LENGTH * STRIP_LENGTH
        _, start, stop, _ = emit_while_loop(
            [first_column, self._zero, self._zero + 1, allowance],
            lambda column, start, stop, _: (column < length) & (start < stop),
            self._advance_strip,
        )
        return (start < stop).select_values(self._state[length - 1], self._infinity)

    def _advance_strip(self, column: Value, start: Value, stop: Value, allowance: Value) -> list[Value]:
        """Compute the strip from `column`, right of the live rows `start:stop`, and return the next one's arguments."""
        shape = self._shape
        allowance = self._load_strip(column, allowance)
        band_penalties = self._band_penalties + column if shape.is_banded else None

        def compute_rows(start: Value, stop: Value, *costs: Value) -> list[Value]:
            new_costs = shape.emit_rows(
                self._query, self._strip_samples, self._state, (start, stop), costs, band_penalties
            )
            is_live = _is_any_set(reduce(shape.select_minimum, new_costs) <= allowance)
            return [stop, is_live.select_values((stop + _EXTENSION_ROWS).minimum(self._length), stop), *new_costs]

        def is_dead(i: Value) -> Value:
            return ~_is_any_set(self._state[i] <= allowance)

        def clear_last_row(stop: Value) -> list[Value]:
            self._state[stop - 1] = self._infinity
            return [stop - 1]

        top_costs = [(column + j).is_equal(0).select_values(0, self._infinity) for j in range(STRIP_LENGTH + 1)]
        rows = [start, (stop + STRIP_LENGTH).minimum(self._length)]
        _, stop, *_ = emit_while_loop([*rows, *top_costs], lambda start, stop, *_: start < stop, compute_rows)
        (start,) = emit_while_loop([start], lambda i: (i < stop) & is_dead(i), lambda i: [i + 1])
        (stop,) = emit_while_loop([stop], lambda i: (i > start) & is_dead(i - 1), clear_last_row)
        return [column + STRIP_LENGTH, start, stop, allowance]

    def _load_strip(self, first_column: Value, allowance: Value) -> Value:
        """Normalise the strip from `first_column`, and return `allowance` plus its terms. Padding is infinite."""
        shape = self._shape

        def load_channel(channel: Value, allowance: Value) -> list[Value]:
            origin, mean, scale = (self._moments + channel * _MOMENT_COUNT).load_items(_MOMENT_COUNT)
            for j in range(STRIP_LENGTH):
                is_padding = first_column + j < 0
                column = (first_column + j).maximum(0)
                raw_sample = self._values[channel * self._channel_stride + column]
                sample = _convert_floats((raw_sample - origin - mean) * scale, self._infinity)
                self._strip_samples[channel + j * shape.channel_count] = is_padding.select_values(inf, sample)
                term = self._compute_term(column * shape.channel_count + channel, sample)
                allowance += is_padding.select_values(0, term)
            return [allowance]

        return shape.emit_channels(first_column, [allowance], load_channel)[0]

    def _compute_term(self, index: Value, sample: Value) -> Value:
        """Return the squared distance of `sample` from the envelope of the query's element `index`."""
        lower, upper = (
            _convert_floats(envelope[index], sample) for envelope in (self._lower_envelope, self._upper_envelope)
        )
        excess = sample - sample.maximum(lower).minimum(upper)
        return excess * excess


def _is_any_set(mask: Value) -> Value:
    """Return whether any lane of `mask` is set."""
    return ~mask.pack_mask_bits().is_equal(0)


def _convert_floats(value: Value, template: Value) -> Value:
    """Convert `value` to the floating-point element type of `template`."""
    element_type = template.element_type
    if value.element_type == element_type:
        return value
    emit_cast = value.builder.fpext if isinstance(element_type, ir.DoubleType) else value.builder.fptrunc
    target_type = ir.VectorType(element_type, value.lane_count) if value.lane_count else element_type
    return Value(value.builder, emit_cast(value.llvm_value, target_type))


@trace_intrinsic
def _compute_group(
    shape: StripShape, query: tuple, settings: tuple, chunk: tuple, scratch: tuple, costs: Pointer
) -> None:
    """Store the costs of one group in `costs`. `settings` has the length, whether to normalise, and the limit.

    `chunk` has the array of values, scales and shifts, the length of its rows, and the group's first start.
    """
    *_, limit = settings
    group = _StretchGroup(shape, query, settings, chunk, scratch)
    costs = costs.view_as_vectors(shape.lane_count)
    costs[0] = inf
    bound = group.emit_lower_bound(limit)
    with bound.builder.if_then(_is_any_set(bound <= limit).llvm_value):
        group.emit_moments()
        costs[0] = group.emit_table(_convert_floats(limit - bound, costs[0]))


@cache
def _compile_kernel(shape: StripShape) -> Callable[..., None]:
    """Return the kernel of `shape`, which computes the `costs` of the groups at `group_starts`."""
    key = register_specialization(shape, shape)
    lane_count = shape.lane_count

    @compile_with_key(key)
    def compute_stretches(
        query: tuple,
        is_normalized: int,
        chunk: np.ndarray,
        scratch: tuple,
        limit: float,
        group_starts: np.ndarray,
        costs: np.ndarray,
    ) -> None:
        settings = (len(query[0]), is_normalized, limit)
        for group in range(len(group_starts)):
            group_chunk = (chunk, chunk.shape[2], group_starts[group])
            _compute_group(key, (query, settings, group_chunk, scratch, costs[group * lane_count :]))

    return compute_stretches
