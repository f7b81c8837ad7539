"""The edit bound of `bounds` on the CPU.

The lanes of a group share the text, whose symbols are the columns, and each has a pattern, whose symbols are the rows.
Patterns are padded at the top to the same number of words. A tile is one word of rows by one chunk of columns.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, count_set_bits
from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization, trace_intrinsic
from warpmill.drivers.cpu.vectors import Pointer, Value, allocate_aligned, emit_loop

LANE_COUNT = 8
WORD_BITS = 64
_CHUNK_COLUMNS = 64
_KEY = register_specialization(LANE_COUNT)

# The bit vectors of a word, and the carries of a column: where the edit distance rises and where it falls, and where
# the common subsequence grows. A word stores the complement of the last.
_RISES, _FALLS, _GAINS = range(3)
_VECTOR_COUNT = 3


class Workspace(NamedTuple):
    """The tables of one group. The last axis of each array is the lane."""

    masks: np.ndarray  # By word and code: the rows that match the code.
    deltas: np.ndarray  # By word and bit vector: the vertical differences in the current column.
    carries: np.ndarray  # By column and bit vector: the horizontal differences below the last computed tile.
    edit_counts: np.ndarray  # By word: the edit distance above it in the current column.
    match_counts: np.ndarray  # By word: the common subsequence above it, minus the padding rows below that.
    word_rise_counts: np.ndarray  # By word: the number of rises in `deltas`.
    carry_rise_counts: np.ndarray  # The number of rises in `carries`.
    slacks: np.ndarray  # The number of ambiguous symbols in the pair.
    max_matches: np.ndarray
    min_denominators: np.ndarray
    min_identities: np.ndarray
    identities: np.ndarray


def allocate_workspace(max_word_count: int, code_count: int) -> Workspace:
    """Return a workspace for patterns of up to `max_word_count` words of `code_count` masks."""

    def allocate_lanes(*shape: int, dtype: type = np.int64) -> np.ndarray:
        return allocate_aligned(int(np.prod(shape)) * LANE_COUNT, dtype).reshape(*shape, LANE_COUNT)

    return Workspace(
        masks=allocate_lanes(max_word_count, code_count),
        deltas=allocate_lanes(max_word_count, _VECTOR_COUNT),
        carries=allocate_lanes(_CHUNK_COLUMNS, _VECTOR_COUNT),
        edit_counts=allocate_lanes(max_word_count + 1),
        match_counts=allocate_lanes(max_word_count + 1),
        word_rise_counts=allocate_lanes(max_word_count),
        carry_rise_counts=allocate_lanes(),
        slacks=allocate_lanes(),
        max_matches=allocate_lanes(),
        min_denominators=allocate_lanes(dtype=np.float64),
        min_identities=allocate_lanes(dtype=np.float64),
        identities=allocate_lanes(dtype=np.float64),
    )


@trace_intrinsic
def _compute_tile(
    lane_count: int, text: Pointer, column_count: Value, bits: tuple[Pointer, ...], counts: tuple[Pointer, ...]
) -> None:
    """Advance a word by `column_count` symbols of `text`. `bits` and `counts` are from `Workspace`, at that word."""
    masks, deltas, carries = (array.view_as_vectors(lane_count) for array in bits)
    edit_counts, match_counts, word_rise_counts, carry_rise_counts = (
        array.view_as_vectors(lane_count) for array in counts
    )

    def compute_column(column: Value, rises: Value, falls: Value, plateaus: Value, rise_count: Value) -> list[Value]:
        matches = masks[text[column]]
        column_carries = carries + column * _VECTOR_COUNT
        rise_carry, fall_carry, gain_carry = column_carries.load_items(_VECTOR_COUNT)

        # The edit distance, by Myers's recurrence.
        sources = matches | fall_carry
        equal_diagonals = (((sources & rises) + rises) ^ rises) | sources | falls
        horizontal_rises = falls | ~(equal_diagonals | rises)
        horizontal_falls = rises & equal_diagonals
        shifted_rises = horizontal_rises << 1 | rise_carry
        shifted_falls = horizontal_falls << 1 | fall_carry

        # The longest common subsequence, by the recurrence of Crochemore and others.
        matched_plateaus = plateaus & matches
        total = plateaus + matched_plateaus + gain_carry
        gains = matched_plateaus | (plateaus & ~total)

        column_carries.store_items([vector >> WORD_BITS - 1 for vector in (horizontal_rises, horizontal_falls, gains)])
        return [
            shifted_falls | ~(equal_diagonals | shifted_rises),
            shifted_rises & equal_diagonals,
            total | (plateaus ^ matched_plateaus),
            rise_count + (horizontal_rises >> WORD_BITS - 1),
        ]

    zeros = column_count.create_constant(0, "int64").broadcast_to_lanes(lane_count)
    initial_values = [*deltas.load_items(_VECTOR_COUNT), zeros]
    rises, falls, plateaus, carry_rise_counts[0] = emit_loop(0, column_count, initial_values, compute_column)
    deltas.store_items([rises, falls, plateaus])
    word_rise_counts[0] = rises.call_intrinsic("ctpop")
    edit_counts[1] = edit_counts[0] + word_rise_counts[0] - falls.call_intrinsic("ctpop")
    match_counts[1] = match_counts[0] + (~plateaus).call_intrinsic("ctpop")


@compile_inline
def _bound_identity(workspace: Workspace, lane: int, match_count: int, edit_count: int) -> float:
    """Return the highest identity in `lane` with at most `match_count` matches and at least `edit_count` edits."""
    match_count = min(match_count, workspace.max_matches[lane])
    column_count = match_count + max(edit_count - workspace.slacks[lane], 0)
    return match_count / max(column_count, workspace.min_denominators[lane])


@compile_inline
def _is_edge_viable(workspace: Workspace, word: int, rise_counts: np.ndarray, gap_length: int, max_gain: int) -> bool:
    """Return whether a required alignment can cross an edge that has `rise_counts` and ends below `word`.

    After that edge, the alignment has at least `gap_length` edits and at most `max_gain` matches.
    """
    for lane in range(LANE_COUNT):
        edit_count = workspace.edit_counts[word + 1, lane] - rise_counts[lane] + gap_length
        match_count = max(workspace.match_counts[word + 1, lane], 0) + max_gain
        if _bound_identity(workspace, lane, match_count, edit_count) >= workspace.min_identities[lane]:
            return True
    return False


@compile_inline
def _is_word_viable(workspace: Workspace, word: int, word_count: int, column_count: int, is_global: bool) -> bool:
    """Return whether a required alignment can cross `word` of `word_count` before the last `column_count` columns."""
    row_count = (word_count - word) * WORD_BITS
    gap_length = is_global * max(row_count - WORD_BITS - column_count, column_count - row_count, 0)
    return _is_edge_viable(workspace, word, workspace.word_rise_counts[word], gap_length, min(row_count, column_count))


@compile_inline
def _is_bottom_viable(workspace: Workspace, word: int, word_count: int, column_count: int, is_global: bool) -> bool:
    """Return whether a required alignment can leave the last tile, of `word`, downwards.

    The table has `word_count` words, and `column_count` columns from the start of that tile on.
    """
    row_count = (word_count - word - 1) * WORD_BITS
    gap_length = is_global * max(row_count - column_count, column_count - _CHUNK_COLUMNS - row_count, 0)
    return _is_edge_viable(workspace, word, workspace.carry_rise_counts, gap_length, min(row_count, column_count))


@compile_inline
def _load_pattern(workspace: Workspace, lane: int, profile: np.ndarray, word_count: int, is_global: bool) -> None:
    """Initialise the first column of `lane` for the bit `profile` of a pattern, padded to `word_count` words.

    Padding rows repeat the top boundary: they match every symbol in overlap mode, and none in global mode.
    """
    padding_word_count = word_count - len(profile)
    workspace.edit_counts[0, lane] = 0
    workspace.match_counts[word_count, lane] = 0
    for word in range(word_count):
        is_padding = word < padding_word_count
        symbol_mask = 0 if is_padding else profile[word - padding_word_count, 0]
        wildcard_mask = 0 if is_global else ~symbol_mask
        for code in range(1, profile.shape[1]):
            code_mask = 0 if is_padding else profile[word - padding_word_count, code]
            workspace.masks[word, code, lane] = code_mask | wildcard_mask
        rises = symbol_mask if is_global else 0
        workspace.deltas[word, _RISES, lane] = rises
        workspace.deltas[word, _FALLS, lane] = 0
        workspace.deltas[word, _GAINS, lane] = symbol_mask
        workspace.word_rise_counts[word, lane] = count_set_bits(rises)
        workspace.edit_counts[word + 1, lane] = workspace.edit_counts[word, lane] + count_set_bits(rises)
    for word in range(word_count - 1, -1, -1):
        padding_row_count = count_set_bits(~workspace.deltas[word, _GAINS, lane])
        workspace.match_counts[word, lane] = workspace.match_counts[word + 1, lane] - padding_row_count


@compile_inline
def _bound_last_row(workspace: Workspace, word_count: int, column_count: int) -> None:
    """Raise the identities to the bounds of the last row of `word_count` words, in `column_count` columns."""
    for lane in range(LANE_COUNT):
        edit_count = workspace.edit_counts[word_count, lane]
        match_count = workspace.match_counts[word_count, lane]
        identity = workspace.identities[lane]
        for column in range(column_count - 1, -1, -1):
            identity = max(identity, _bound_identity(workspace, lane, match_count, edit_count))
            edit_count += workspace.carries[column, _FALLS, lane] - workspace.carries[column, _RISES, lane]
            match_count -= workspace.carries[column, _GAINS, lane]
        workspace.identities[lane] = identity


@compile_inline
def _bound_last_column(workspace: Workspace, word: int) -> None:
    """Raise the identities to the bounds of the rows of `word`, in the current column."""
    for lane in range(LANE_COUNT):
        edit_count = workspace.edit_counts[word, lane]
        match_count = workspace.match_counts[word, lane]
        identity = workspace.identities[lane]
        for bit in range(WORD_BITS):
            edit_count += workspace.deltas[word, _RISES, lane] >> bit & 1
            edit_count -= workspace.deltas[word, _FALLS, lane] >> bit & 1
            match_count += ~workspace.deltas[word, _GAINS, lane] >> bit & 1
            identity = max(identity, _bound_identity(workspace, lane, max(match_count, 0), edit_count))
        workspace.identities[lane] = identity


@compile_with_key(_KEY)
def _sweep_columns(workspace: Workspace, text: np.ndarray, word_count: int, is_global: bool) -> int:
    """Compute the identities of `text` and the patterns of `word_count` words, and return the number of tiles."""
    masks, deltas, carries, edit_counts, match_counts, word_rise_counts, carry_rise_counts = workspace[:7]
    stop_word = word_count
    first_word = min(stop_word, 0)  # A literal 0 would make Numba compile each callee twice.
    tile_count = 0
    for start in range(0, len(text), _CHUNK_COLUMNS):
        remaining_columns = len(text) - start
        while not _is_word_viable(workspace, first_word, word_count, remaining_columns, is_global):
            first_word += 1
            if first_word == stop_word:
                return tile_count
        while not _is_word_viable(workspace, stop_word - 1, word_count, remaining_columns, is_global):
            stop_word -= 1
        column_count = min(remaining_columns, _CHUNK_COLUMNS)
        top_rise = int(is_global or first_word > 0)
        for column in range(column_count):
            for lane in range(LANE_COUNT):
                carries[column, _RISES, lane] = top_rise
                carries[column, _FALLS, lane] = 0
                carries[column, _GAINS, lane] = 0
        for lane in range(LANE_COUNT):
            edit_counts[first_word, lane] += top_rise * column_count

        for word in range(first_word, word_count):
            if word == stop_word:
                if not _is_bottom_viable(workspace, word - 1, word_count, remaining_columns, is_global):
                    break
                for lane in range(LANE_COUNT):
                    deltas[word, _RISES, lane] = -1
                    deltas[word, _FALLS, lane] = 0
                    deltas[word, _GAINS, lane] = -1
                stop_word += 1
            counts = (edit_counts[word], match_counts[word], word_rise_counts[word], carry_rise_counts)
            _compute_tile(_KEY, (text[start:], column_count, (masks[word], deltas[word], carries), counts))
        tile_count += stop_word - first_word
        if stop_word == word_count and (not is_global or column_count == remaining_columns):
            _bound_last_row(workspace, word_count, 1 if is_global else column_count)
    if not is_global:
        for word in range(first_word, stop_word):
            _bound_last_column(workspace, word)
    return tile_count


@compile_with_key(_KEY)
def bound_pairs(
    texts: tuple[np.ndarray, np.ndarray, np.ndarray],
    patterns: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    pairs: tuple[np.ndarray, np.ndarray, np.ndarray],
    settings: tuple[bool, float],
    workspace: Workspace,
    identities: np.ndarray,
) -> int:
    """Store the bounds of `pairs` of `texts` and `patterns` in `identities`, and return the computed cell count."""
    codes, code_offsets, text_unambiguous_counts = texts
    profiles, word_offsets, pattern_lengths, pattern_unambiguous_counts = patterns
    text_indices, pattern_indices, min_identities = pairs
    is_global, min_overlap = settings
    tile_count = 0
    start = 0
    while start < len(text_indices):
        text_index = text_indices[start]
        text = codes[code_offsets[text_index] : code_offsets[text_index + 1]]
        stop = start
        word_count = np.int64(1)  # A literal would make Numba compile each callee twice.
        while stop < min(start + LANE_COUNT, len(text_indices)) and text_indices[stop] == text_index:
            word_count = max(word_count, word_offsets[pattern_indices[stop] + 1] - word_offsets[pattern_indices[stop]])
            stop += 1
        for lane in range(LANE_COUNT):
            pair_index = min(start + lane, stop - 1)
            pattern_index = pattern_indices[pair_index]
            profile = profiles[word_offsets[pattern_index] : word_offsets[pattern_index + 1]]
            _load_pattern(workspace, lane, profile, word_count, is_global)
            text_count = text_unambiguous_counts[text_index]
            pattern_count = pattern_unambiguous_counts[pattern_index]
            workspace.slacks[lane] = len(text) + pattern_lengths[pattern_index] - text_count - pattern_count
            workspace.max_matches[lane] = min(text_count, pattern_count)
            workspace.min_denominators[lane] = max(min_overlap * workspace.max_matches[lane], 1)
            workspace.min_identities[lane] = min_identities[pair_index]
            workspace.identities[lane] = 0
        tile_count += _sweep_columns(workspace, text, word_count, is_global)
        for pair_index in range(start, stop):
            identities[pair_index] = workspace.identities[pair_index - start]
        start = stop
    return tile_count * LANE_COUNT * WORD_BITS * _CHUNK_COLUMNS
