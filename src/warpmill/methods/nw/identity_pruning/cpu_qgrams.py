"""The q-gram bound of `bounds` on the CPU. A lane is one of the 64 records that share a word of the index."""

import numpy as np
from llvmlite import ir

from warpmill.drivers.cpu.scalars import compile_kernel
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, emit_loop
from warpmill.drivers.cpu.while_loop import emit_while_loop
from warpmill.methods.nw.identity_pruning.bounds import GLOBAL_MODE, LOCAL_MODE, SEGMENT_COUNT

GROUP_SIZE = 64
_BYTE_BITS = 8
_MAX_SEGMENT_LENGTH = 254  # A segment has at most 127 disjoint q-grams, so its count fits in int8.
_MAX_ERROR_COUNT = 1 << 29  # This exceeds the q-gram count of any record.
_MIN_IDENTITY = 1e-9  # Lower limits are raised to this value, to avoid a division by zero.
_KEY = register_specialization(GROUP_SIZE)


def count_checkpoints(max_length: int) -> int:
    """Return an upper bound on the number of segment boundaries in a record of up to `max_length` symbols."""
    return SEGMENT_COUNT + max_length // _MAX_SEGMENT_LENGTH + 1


def compute_error_ratios(min_identities: np.ndarray) -> np.ndarray:
    """Return the most errors per match with which an alignment reaches each of `min_identities`, in float32."""
    identities = min_identities.clip(_MIN_IDENTITY, 1)
    return (1 - identities) / identities


@compile_kernel
def encode_qgrams(
    codes: np.ndarray, offsets: np.ndarray, qgram_length: int, alphabet_size: int, symbol_bits: int, qgrams: np.ndarray
) -> None:
    """Store in `qgrams` the q-gram that ends at each position of the records `offsets`, from `offsets[0]` on.

    An incomplete or ambiguous q-gram gets the value after the last valid one.
    """
    invalid_qgram = 1 << (qgram_length * symbol_bits)
    for record_index in range(len(offsets) - 1):
        record_codes = codes[offsets[record_index] : offsets[record_index + 1]]
        record_qgrams = qgrams[offsets[record_index] - offsets[0] :]
        qgram = 0
        first_valid_position = qgram_length - 1
        for position in range(len(record_codes)):
            code = record_codes[position]
            if code > alphabet_size:
                first_valid_position = position + qgram_length
            qgram = (qgram << symbol_bits | code - 1) & (invalid_qgram - 1)
            record_qgrams[position] = qgram if position >= first_valid_position else invalid_qgram


@compile_kernel
def index_group(qgrams: np.ndarray, offsets: np.ndarray, words: np.ndarray) -> None:
    """Set bit k of the `words` of the `qgrams` of record k of `offsets`. Every record contains the invalid q-gram."""
    for lane in range(len(offsets) - 1):
        for qgram in qgrams[offsets[lane] - offsets[0] : offsets[lane + 1] - offsets[0]]:
            words[qgram] |= 1 << lane
    words[-1] = -1


@trace_intrinsic
def _count_absent_qgrams(
    lane_count: int,
    qgrams: Pointer,
    length: Value,
    segment_length: Value,
    qgram_length: Value,
    words: Pointer,
    counts: Pointer,
    max_counts: Pointer,
    scanned_segment_count: Pointer,
) -> None:
    """Greedily select disjoint `qgrams` that `words` lack, and store their number after each segment in `counts`.

    Stop once every lane exceeds `max_counts`, and store the number of scanned segments in `scanned_segment_count`.
    """
    zeros = length.create_constant(0, "int8").broadcast_to_lanes(lane_count)
    byte_vector_type = ir.VectorType(ir.IntType(_BYTE_BITS), lane_count // _BYTE_BITS)
    lane_bits = (zeros + 1) << (zeros.create_lane_indices(lane_count) & _BYTE_BITS - 1)
    checkpoints = counts.view_as_vectors(lane_count)
    checkpoints[0] = 0

    # A lane's delay is the number of following q-grams that overlap its last selected one.
    def scan_position(position: Value, delays: Value, segment_counts: Value) -> list[Value]:
        word_bytes = Value(length.builder, length.builder.bitcast(words[qgrams[position]].llvm_value, byte_vector_type))
        lane_bytes = word_bytes.shuffle_lanes([lane // _BYTE_BITS for lane in range(lane_count)], word_bytes)
        selection_mask = (lane_bytes & lane_bits | delays).is_equal(0).select_values(zeros - 1, zeros)
        delays = delays.call_intrinsic("usub.sat", 1) | (selection_mask & (qgram_length - 1))
        return [delays, segment_counts - selection_mask]

    def scan_segment(segment: Value, delays: Value) -> list[Value]:
        start = segment * segment_length
        stop = length.minimum(start + segment_length)
        delays, segment_counts = emit_loop(start, stop, [delays, zeros], scan_position)
        checkpoints[segment + 1] = checkpoints[segment] + segment_counts
        return [segment + 1, delays]

    def is_scan_required(segment: Value, delays: Value) -> Value:
        is_viable = checkpoints[segment] <= max_counts.view_as_vectors(lane_count)[0]
        viable_lanes = Value(length.builder, length.builder.bitcast(is_viable.llvm_value, ir.IntType(lane_count)))
        return (segment * segment_length < length) & ~viable_lanes.is_equal(0)

    initial_values = [length.create_constant(0, "int64"), zeros]
    scanned_segment_count[0], _ = emit_while_loop(initial_values, is_scan_required, scan_segment)


@trace_intrinsic
def _limit_counts(
    lane_count: int,
    row: tuple[Value, ...],
    lanes: tuple[Pointer, ...],
    max_matches: Pointer,
    max_counts: Pointer,
) -> None:
    """Store the `max_matches` of the pairs of `row` and `lanes`, and the `max_counts` of their absent q-grams."""
    unambiguous_count, error_ratio = row
    lane_unambiguous_counts, slacks, error_ratios = (array.view_as_vectors(lane_count)[0] for array in lanes)
    match_counts = lane_unambiguous_counts.minimum(unambiguous_count)
    error_counts = (error_ratios.maximum(error_ratio) * match_counts).minimum(_MAX_ERROR_COUNT)
    max_matches.view_as_vectors(lane_count)[0] = match_counts
    max_counts.view_as_vectors(lane_count)[0] = slacks + error_counts


@trace_intrinsic
def _raise_bounds(
    lane_count: int,
    counts: Pointer,
    excluded_counts: Pointer,
    range_length: Value,
    max_matches: Pointer,
    min_overlap: Value,
    bounds: Pointer,
) -> None:
    """Raise `bounds` to those of a range of `range_length` that has `counts - excluded_counts` errors."""
    error_counts = counts.view_as_vectors(lane_count)[0] - excluded_counts.view_as_vectors(lane_count)[0]
    match_limits = max_matches.view_as_vectors(lane_count)[0]
    match_counts = match_limits.minimum(range_length)
    denominators = (match_counts + error_counts.maximum(0)).maximum(match_limits * min_overlap.astype("float32"))
    lane_bounds = bounds.view_as_vectors(lane_count)
    lane_bounds[0] = lane_bounds[0].maximum(match_counts / denominators.maximum(1))


@compile_with_key(_KEY)
def bound_group(
    scanned: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    indexed: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    settings: tuple[int, int, np.float32],
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    bounds: np.ndarray,
    first_column: int,
) -> None:
    """Raise `bounds`, from `first_column` on, to the bounds of the records `scanned` and the group `indexed`.

    A range is skipped if it is too short, or has too many errors, for the error ratios of all pairs of its row.
    """
    qgrams, offsets, unambiguous_counts, error_ratios = scanned
    words, lane_unambiguous_counts, slacks, lane_error_ratios = indexed
    mode, qgram_length, min_overlap = settings
    counts, excluded_counts, max_matches, max_counts, scanned_segment_count = scratch
    min_lane_count = lane_unambiguous_counts[0]
    max_lane_ratio = lane_error_ratios[0]
    for lane in range(1, GROUP_SIZE):
        min_lane_count = min(min_lane_count, lane_unambiguous_counts[lane])
        max_lane_ratio = max(max_lane_ratio, lane_error_ratios[lane])
    for row in range(len(offsets) - 1):
        length = offsets[row + 1] - offsets[row]
        segment_length = min(max(-(-length // SEGMENT_COUNT), qgram_length), _MAX_SEGMENT_LENGTH)
        row_limits = (unambiguous_counts[row], error_ratios[row])
        _limit_counts(_KEY, (row_limits, (lane_unambiguous_counts, slacks, lane_error_ratios), max_matches, max_counts))
        if mode == LOCAL_MODE:  # A local range can start after any number of errors.
            max_counts[:] = _MAX_ERROR_COUNT
        scan_arguments = (qgrams[offsets[row] - offsets[0] :], length, segment_length, qgram_length, words, counts)
        _count_absent_qgrams(_KEY, (*scan_arguments, max_counts, scanned_segment_count))
        segment_count = scanned_segment_count[0]
        row_bounds = bounds[row, first_column:]
        if mode == GLOBAL_MODE:
            _raise_bounds(_KEY, (counts[segment_count], slacks, length, max_matches, min_overlap, row_bounds))
            continue
        min_length = min_overlap * min(unambiguous_counts[row], min_lane_count)
        min_length /= 1 + max(error_ratios[row], max_lane_ratio)
        skipped_segment_count = max(int(min_length / segment_length) - 1, 0)
        for first_segment in range(segment_count if mode == LOCAL_MODE else 1):
            if first_segment + skipped_segment_count >= segment_count:
                break
            for lane in range(GROUP_SIZE):
                # A local range may start anywhere in its first segment, and one q-gram may cross that segment's end.
                skipped_count = counts[first_segment + 1, lane] + 1 if mode == LOCAL_MODE else 0
                excluded_counts[lane] = slacks[lane] + skipped_count
            for last_segment in range(first_segment + skipped_segment_count, segment_count):
                range_length = min((last_segment + 1) * segment_length, length) - first_segment * segment_length
                _raise_bounds(
                    _KEY, (counts[last_segment], excluded_counts, range_length, max_matches, min_overlap, row_bounds)
                )
