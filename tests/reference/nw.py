"""A reference implementation of the Needleman-Wunsch measures, written directly from their definitions."""

from fractions import Fraction

import numba
import numpy as np

DNA_SYMBOLS = "ACGT"
# The key of an alignment is (score, matches, -columns, -mismatches). The optimal alignment has the greatest key.
_EMPTY_KEY = (0, 0, 0, 0)
_UNREACHABLE_KEY = (-(2**60), 0, 0, 0)


def compute_matrix(query, reference=None, **options):
    """Return `compute_measure` for every pair. Without `reference`, compare `query` with itself."""
    if reference is None:
        reference = query
    return np.array([[compute_measure(a, b, **options) for b in reference] for a in query])


def compute_measure(
    a,
    b,
    measure="distance",
    mode=None,
    *,
    substitution_matrix=None,
    match=2,
    mismatch=-1,
    gap_open=2,
    gap_extend=2,
    both_strands=False,
    min_overlap=0.5,
    unambiguous_symbols=DNA_SYMBOLS,
):
    """Return `measure` for two upper-case sequences without gap characters.

    `substitution_matrix`, if given, maps a pair of symbols to its score and replaces `match` and `mismatch`.
    """
    counts_columns = measure in ("distance", "identity", "mismatches")
    if mode is None:
        mode = "overlap" if counts_columns and unambiguous_symbols == DNA_SYMBOLS else "global"
    if measure == "edits":
        gap_open = gap_extend = 1

    def score_symbols(first_symbol, second_symbol):
        if measure == "edits":
            return 0 if first_symbol == second_symbol else -1
        is_unambiguous = first_symbol in unambiguous_symbols and second_symbol in unambiguous_symbols
        if counts_columns and not is_unambiguous:
            return 0
        if substitution_matrix is not None:
            return int(substitution_matrix[first_symbol, second_symbol])
        return match if first_symbol == second_symbol and is_unambiguous else mismatch

    strands = [b, reverse_complement(b)] if both_strands else [b]
    symbols = sorted(set(a).union(*strands))
    scores = np.zeros((len(symbols), len(symbols)), int)
    for i, j in np.ndindex(scores.shape):
        scores[i, j] = score_symbols(symbols[i], symbols[j])
    column_weights = np.array([symbol in unambiguous_symbols for symbol in symbols], int)

    def encode_sequence(sequence):
        return np.array([symbols.index(symbol) for symbol in sequence], int)

    score, match_count, negated_column_count, negated_mismatch_count = max(
        _compute_best_key(
            encode_sequence(a),
            encode_sequence(strand),
            scores,
            column_weights,
            gap_open,
            gap_extend,
            has_free_ends=mode != "global",
            is_local=mode == "local",
        )
        for strand in strands
    )
    if measure == "edits":
        return -score
    if measure == "score":
        return score
    if measure == "mismatches":
        return -negated_mismatch_count
    unambiguous_count = min(sum(symbol in unambiguous_symbols for symbol in sequence) for sequence in (a, b))
    denominator = max(-negated_column_count, Fraction(str(min_overlap)) * unambiguous_count)
    identity = Fraction(match_count) / denominator if denominator else 0
    return float(identity if measure == "identity" else 1 - identity)


def reverse_complement(sequence):
    return sequence[::-1].translate(str.maketrans("ACGTRYKMBVDH", "TGCAYRMKVBHD"))


@numba.njit(cache=True)
def _select_greater_key(a, b):
    return a if a > b else b


@numba.njit(cache=True)
def _compute_best_key(row_codes, column_codes, scores, column_weights, gap_open, gap_extend, has_free_ends, is_local):
    """Return the key of the optimal alignment, by Gotoh's algorithm. A column weight is 0 for an ambiguous symbol."""

    def compute_gap_key(previous_cell, previous_gap, code):
        opened_gap = (previous_cell[0] - gap_open, previous_cell[1], previous_cell[2], previous_cell[3])
        extended_gap = (previous_gap[0] - gap_extend, previous_gap[1], previous_gap[2], previous_gap[3])
        score, match_count, negated_column_count, negated_mismatch_count = _select_greater_key(opened_gap, extended_gap)
        return score, match_count, negated_column_count - column_weights[code], negated_mismatch_count

    def compute_substitution_key(diagonal_cell, row_code, column_code):
        score, match_count, negated_column_count, negated_mismatch_count = diagonal_cell
        weight = column_weights[row_code] * column_weights[column_code]
        if row_code == column_code:
            match_count += weight
        else:
            negated_mismatch_count -= weight
        return score + scores[row_code, column_code], match_count, negated_column_count - weight, negated_mismatch_count

    n = len(row_codes)
    m = len(column_codes)
    previous_row = [_UNREACHABLE_KEY] * (m + 1)
    vertical_gaps = [_UNREACHABLE_KEY] * (m + 1)
    best_key = _UNREACHABLE_KEY
    for i in range(n + 1):
        row = [_UNREACHABLE_KEY] * (m + 1)
        horizontal_gap = _UNREACHABLE_KEY
        for j in range(m + 1):
            is_valid_start = is_local or (i == 0 and j == 0) or (has_free_ends and (i == 0 or j == 0))
            cell = _EMPTY_KEY if is_valid_start else _UNREACHABLE_KEY
            if i > 0:
                vertical_gaps[j] = compute_gap_key(previous_row[j], vertical_gaps[j], row_codes[i - 1])
                cell = _select_greater_key(cell, vertical_gaps[j])
            if j > 0:
                horizontal_gap = compute_gap_key(row[j - 1], horizontal_gap, column_codes[j - 1])
                cell = _select_greater_key(cell, horizontal_gap)
            if i > 0 and j > 0:
                substitution = compute_substitution_key(previous_row[j - 1], row_codes[i - 1], column_codes[j - 1])
                cell = _select_greater_key(cell, substitution)
            row[j] = cell
            is_valid_end = is_local or (i == n and j == m) or (has_free_ends and (i == n or j == m))
            if is_valid_end:
                best_key = _select_greater_key(best_key, cell)
        previous_row = row
    return best_key
