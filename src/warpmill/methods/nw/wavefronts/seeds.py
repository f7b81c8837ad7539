"""Bound the remaining penalty of an alignment by the substrings of the row sequence that have no exact match.

A *seed* is a substring of the row sequence that occurs on no diagonal of a band. Every path within the band thus has,
in each seed, a mismatch, the start of a horizontal gap, or part of a vertical gap. Seeds are disjoint, and so far apart
that a vertical gap pays `get_seed_penalty` for each further seed that it reaches. The rest of a path from row i
therefore costs at least that penalty for each seed that starts at i or later, less `gap_open` if a gap is open.

Each seed is the shortest substring without a match at its start, which maximises their number.
"""

import numpy as np

from warpmill.drivers.cpu.expressions import trace_expression
from warpmill.drivers.cpu.scalars import compile_inline, count_trailing_zeros
from warpmill.drivers.cpu.vectors import Pointer, Value
from warpmill.methods.nw.wavefronts.pair import BLOCK_LENGTH, PaddedPair, count_matches
from warpmill.methods.nw.wavefronts.penalties import Penalties

_PROBE_COUNT = 6  # Symbols compared before a match is verified. Random DNA passes at 1 position in 4,096.
_MIN_CHAIN_MATCH_LENGTH = 20  # A shorter match can be random, so its diagonal is ignored.
_MAX_ISOLATED_SEED_COUNT = 6  # More seeds between two long matches indicate a run of mismatches.
_NO_CODE = -1


@compile_inline
def get_seed_penalty(penalties: Penalties) -> int:
    """Return the minimum of `penalties` that a path pays for a seed."""
    return min(penalties.mismatch, penalties.gap_open + penalties.gap_extend)


@compile_inline
def find_seeds(
    pair: PaddedPair, penalties: Penalties, min_diagonal: int, max_diagonal: int, seed_starts: np.ndarray
) -> tuple[int, int, int]:
    """Store in `seed_starts` the first row of each seed of `pair` for the band from `min_diagonal` to `max_diagonal`.

    The scan stops when `seed_starts` is full. Return the seed count, the number of rows scanned, and an estimate of
    their penalty from the chain of their long matches.
    """
    seed_spacing = (get_seed_penalty(penalties) - 1) // penalties.gap_extend
    unmatched_code = _NO_CODE  # The code of the previous seed, if that was a single symbol.
    seed_count = 0
    row = 0
    chain_penalty = 0
    chain_row = 0
    chain_diagonal = 0
    chain_seed_count = 0
    while row < pair.row_count and seed_count < len(seed_starts):
        # Within a run of an unmatched symbol, only the columns that have entered the band can contain it.
        first_diagonal = max_diagonal - seed_spacing if pair.rows[row] == unmatched_code else min_diagonal
        match_length, diagonal = _find_longest_match(pair, row, chain_diagonal, first_diagonal, max_diagonal)
        unmatched_code = _NO_CODE if match_length else pair.rows[row]
        if _is_chain_match(pair, row, match_length, diagonal - chain_diagonal):
            chain_penalty += _estimate_link_penalty(
                penalties, row - chain_row, diagonal - chain_diagonal, seed_count - chain_seed_count
            )
            chain_row = row + match_length
            chain_diagonal = diagonal
            chain_seed_count = seed_count
        if row + match_length < pair.row_count:
            seed_starts[seed_count] = row
            seed_count += 1
        row = min(row + match_length + 1 + seed_spacing, pair.row_count)
    end_shift = pair.column_count - pair.row_count - chain_diagonal if row == pair.row_count else 0
    chain_penalty += _estimate_link_penalty(penalties, row - chain_row, end_shift, seed_count - chain_seed_count)
    return seed_count, row, chain_penalty


@compile_inline
def _is_chain_match(pair: PaddedPair, row: int, match_length: int, diagonal_shift: int) -> bool:
    """Return whether the best path through `pair` probably has the match of `match_length` symbols from `row`.

    A run of one symbol, such as N, is excluded if `diagonal_shift` and the return cost more than its mismatches.
    """
    if match_length < _MIN_CHAIN_MATCH_LENGTH:
        return False
    if 2 * abs(diagonal_shift) <= match_length:
        return True
    run_length = 1
    while run_length < _MIN_CHAIN_MATCH_LENGTH and pair.rows[row + run_length] == pair.rows[row]:
        run_length += 1
    return run_length < _MIN_CHAIN_MATCH_LENGTH


@compile_inline
def _estimate_link_penalty(penalties: Penalties, row_count: int, diagonal_shift: int, seed_count: int) -> int:
    """Estimate the penalty between two long matches that are `row_count` rows and `diagonal_shift` diagonals apart.

    There are `seed_count` seeds between them. Few seeds in few rows are single differences, not a run of them.
    """
    extension_penalty = abs(diagonal_shift) * penalties.gap_extend
    if seed_count > _MAX_ISOLATED_SEED_COUNT or row_count > _MAX_ISOLATED_SEED_COUNT * _MIN_CHAIN_MATCH_LENGTH:
        run_length = max(row_count + min(diagonal_shift, 0), 0)
        run_penalty = run_length * min(penalties.mismatch, 2 * penalties.gap_extend)
        return extension_penalty + run_penalty + 2 * penalties.gap_open
    gap_count = min(abs(diagonal_shift), max(seed_count, 1))
    other_penalty = penalties.max_step if seed_count > 1 else penalties.mismatch
    return extension_penalty + gap_count * penalties.gap_open + max(seed_count - gap_count, 0) * other_penalty


@compile_inline
def _find_longest_match(
    pair: PaddedPair, row: int, expected_diagonal: int, min_diagonal: int, max_diagonal: int
) -> tuple[int, int]:
    """Return the length and the diagonal of the longest match of `pair` from `row`, on at least the given diagonals.

    These are `min_diagonal` to `max_diagonal`. The search starts at `expected_diagonal`, because few positions pass
    the probes once a long match is known.
    """
    diagonal = expected_diagonal
    match_length = count_matches(pair, row, min(row + diagonal, pair.column_count))
    column = max(row + min_diagonal, 0)
    while True:
        stop_column = min(row + max_diagonal + 1, pair.column_count - match_length)
        column = _find_candidate(pair, row, match_length, column, stop_column)
        if column >= stop_column:
            return match_length, diagonal
        candidate_length = count_matches(pair, row, column)
        if candidate_length > match_length:
            match_length = candidate_length
            diagonal = column - row
        column += 1


@compile_inline
def _find_candidate(pair: PaddedPair, row: int, match_length: int, start_column: int, stop_column: int) -> int:
    """Return the first column of `pair` from `start_column` at which a match from `row` may exceed `match_length`.

    If there is none before `stop_column`, the result is at least `stop_column`.
    """
    for column in range(start_column, stop_column, BLOCK_LENGTH):
        candidate_bits = _probe_block(pair.rows, row, pair.columns, column, match_length)
        if candidate_bits:
            return column + count_trailing_zeros(candidate_bits)
    return stop_column


@trace_expression
def _probe_block(rows: Pointer, row: Value, columns: Pointer, column: Value, match_length: Value) -> Value:
    """Return a bit for each position in the block of `columns` from `column` that passes the probes.

    The probes are the last symbols of a match with `rows` from `row` that exceeds `match_length` by one.
    """
    probe_offsets = [(match_length - probe_index).maximum(0) for probe_index in range(_PROBE_COUNT)]
    is_candidate, *other_results = (
        (columns + column + offset).view_as_vectors(BLOCK_LENGTH)[0].is_equal(rows[row + offset])
        for offset in probe_offsets
    )
    for is_match in other_results:
        is_candidate &= is_match
    return is_candidate.pack_mask_bits()
