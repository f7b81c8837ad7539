"""The bit-parallel edit distance with a cutoff, over a list of pairs. `kernels/edit_search.cuh` is its GPU counterpart.

Each lane has one pair. The lanes share the row record, and their column records end in the same column, so they also
share the final diagonal. A strip of 64 columns computes only the rows of Ukkonen's band: a path that visits a diagonal
has at least as many edits as the distances of that diagonal from the first and the final one. Cells outside the band
get the values of paths of gaps, which are upper bounds, so a result within the cutoff is exact. Values never decrease
along the final diagonal, so the computation ends when the value on it exceeds the cutoff in every lane.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop, get_register_bytes
from warpmill.methods.nw.edit_pruning.base import WORD_BITS
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.nw.edit_recurrence import EditRecurrence

_REGISTERS_PER_VECTOR = 2  # Two independent registers hide the latency of the recurrence.
_TOP_BIT = WORD_BITS - 1
_RECURRENCE = EditRecurrence(code_count=0, dtype="int64")  # A scalar row code makes `code_count` irrelevant.


class _BandShape(NamedTuple):
    lane_count: int


def get_lane_count() -> int:
    """Return the number of pairs that are computed together."""
    return _REGISTERS_PER_VECTOR * get_register_bytes() * 8 // WORD_BITS


def compute_bands(
    source: EditBatch, target: EditBatch, rows: np.ndarray, columns: np.ndarray, cutoff: int
) -> np.ndarray:
    """Return the result of `SearchKernels.compute_bands` for the same parameters, on the calling thread."""
    lane_count = get_lane_count()
    code_count = max(source.max_code, target.max_code) + 1
    distances = np.full(len(rows), cutoff + 1, np.int32)
    scratch = (
        np.empty(lane_count, np.int64),
        allocate_aligned(lane_count, np.int64),
        allocate_aligned(code_count * lane_count, np.uint64),
        allocate_aligned((2 * (cutoff + WORD_BITS) + 1) * lane_count, np.int64),
    )
    for strand_index in range(target.strand_count):
        target_arrays = (*target.get_bit_profile(strand_index, code_count), target.sequences.lengths, columns)
        _compile_kernel()((source.codes, source.offsets, rows), target_arrays, cutoff, scratch, distances)
    return distances


@cache
def _compile_kernel() -> Callable[..., None]:
    """Return the kernel for the vector width of this CPU."""
    lane_count = get_lane_count()
    shape = _BandShape(lane_count)
    key = register_specialization(shape, shape, _RECURRENCE)

    @compile_with_key(key)
    def compute_groups(source: tuple, target: tuple, cutoff: int, scratch: tuple, distances: np.ndarray) -> None:
        """Lower each of `distances` to the distance of its pair, if that is within `cutoff`."""
        codes, offsets, rows = source
        profile, word_offsets, lengths, columns = target
        lane_pairs, scores, masks, boundaries = scratch
        pair_index = 0
        while pair_index < len(rows):
            row = rows[pair_index]
            row_codes = codes[offsets[row] : offsets[row + 1]]
            row_count = len(row_codes)
            used_lane_count = 0
            min_length = row_count + cutoff
            max_length = 0
            while pair_index < len(rows) and rows[pair_index] == row and used_lane_count < lane_count:
                length = lengths[columns[pair_index]]
                if abs(length - row_count) <= cutoff:
                    lane_pairs[used_lane_count] = pair_index
                    used_lane_count += 1
                    min_length = min(min_length, length)
                    max_length = max(max_length, length)
                pair_index += 1
            if not used_lane_count:
                continue

            strip_count = max((max_length + WORD_BITS - 1) // WORD_BITS, 1)
            final_diagonal = strip_count * WORD_BITS - row_count
            min_diagonal = final_diagonal + (row_count - max_length - cutoff) // 2
            max_diagonal = final_diagonal + (row_count - min_length + cutoff) // 2
            scores[:] = 0
            scored_row = 0
            stop_row = 0
            for strip in range(strip_count):
                for lane in range(used_lane_count):
                    column = columns[lane_pairs[lane]]
                    word_index = word_offsets[column + 1] - strip_count + strip
                    if word_index < word_offsets[column]:
                        masks[lane::lane_count] = 0
                        continue
                    for code in range(profile.shape[1]):
                        masks[np.uint64(code * lane_count + lane)] = profile[np.uint64(word_index), code]
                stop_column = (strip + 1) * WORD_BITS
                left_rows = (scored_row, stop_row)
                scored_row = max(stop_column - final_diagonal, 0)
                stop_row = min(max(stop_column - min_diagonal, 0), row_count)
                band_start = stop_column - WORD_BITS - max_diagonal
                _advance_strip(
                    key, (row_codes, masks, boundaries, scores, band_start, left_rows, (scored_row, stop_row))
                )
                min_score = cutoff + 1
                for lane in range(used_lane_count):
                    min_score = min(min_score, scores[lane])
                if min_score > cutoff:
                    break
            for lane in range(used_lane_count):
                distances[lane_pairs[lane]] = min(distances[lane_pairs[lane]], scores[lane])

    return compute_groups


@trace_intrinsic
def _advance_strip(
    shape: _BandShape,
    row_codes: Pointer,
    masks: Pointer,
    boundaries: Pointer,
    scores: Pointer,
    band_start: Value,
    left_rows: tuple[Value, Value],
    right_rows: tuple[Value, Value],
) -> None:
    """Compute the strip of `masks` from the row `band_start`, which can be negative, and advance `scores` across it.

    `left_rows` and `right_rows` are the row of the final diagonal and the end of the band, at each edge of the strip.
    An item of `boundaries` has the top bit set if the distance does not increase down the edge, and the lowest bit if
    it decreases. Items move by one strip's rows, so that the buffer is as long as the band.
    """
    masks, boundaries, scores = (pointer.view_as_vectors(shape.lane_count) for pointer in (masks, boundaries, scores))
    right_edge = boundaries + (0 - band_start)
    left_edge = right_edge + WORD_BITS
    left_scored_row, left_stop_row = left_rows
    right_scored_row, right_stop_row = right_rows

    def initialize_row(row: Value) -> None:
        left_edge[row] = 0

    def add_row(row: Value, score: Value) -> list[Value]:
        return [score + 1 - (left_edge[row] >> _TOP_BIT) - (left_edge[row] & 1)]

    def compute_row(row: Value, *up: Value) -> list[Value]:
        left = [left_edge[row], left_edge[row] & 1]
        down, (non_increases, carry) = _RECURRENCE.compute_cell(row_codes[row].astype("int64"), masks, row, [*up], left)
        right_edge[row] = non_increases & -(1 << _TOP_BIT) | carry
        return down

    emit_loop(left_stop_row, right_stop_row, [], initialize_row)
    (score,) = emit_loop(left_scored_row, right_scored_row, [scores[0]], add_row)
    increases, decreases = emit_loop(band_start.maximum(0), right_scored_row, [masks[0], masks[0] & 0], compute_row)
    scores[0] = score + increases.call_intrinsic("ctpop") - decreases.call_intrinsic("ctpop")
    emit_loop(right_scored_row, right_stop_row, [increases, decreases], compute_row)
