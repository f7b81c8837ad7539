"""Encode the keys of an identity in fewer bits, for kernels that return only the optimal key of a pair.

Radixes. The optimal alignment keeps the highest key, and can be decoded, if its last field is in a known interval of
`column_radix` values and no other alignment's last field is better than that interval. Let n <= m be the lengths.

- In global mode, the column count is the number of unambiguous symbols of the pair, minus at most n.
- In the other modes, the last field counts only the X mismatches and G gap columns, which gives the same order. With
  M matches, 0 <= score <= a M + b X - g G, where a and b are the highest scores of equal and of different symbols and g
  is `gap_extend`. So X + G <= t a M + (1 + t b) X + (1 - t g) G for any t >= 0, which M + X <= n and
  2 (M + X) + G <= n + m bound.

Differences. In global and overlap mode, let H be the keys with their offsets, T the highest table entry and o the
opening cost. A gap of any length lowers H by at most o. A diagonal step raises it by at most T: an alignment that ends
in (i, j) loses at most that much if its last substitution, or else a step along the border, is removed. A table entry
below -2 o is raised to that key of two gaps. Relative to a corner, and whatever the lengths:

- The keys and gap keys of k rows and k columns are at most k T + o.
- Those of one cell are at least -3 o: a gap in each direction, and the opening of the next gap.
- Those of a larger block are at least -T - 5 o. The lowest is a gap that opens after a substitution of -2 o, from a
  predecessor that is T + 2 o below the corner of the next step.
"""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.methods.nw.arithmetic import ColumnEncoding, KeyArithmetic
from warpmill.methods.nw.scoring import Scoring

# The highest magnitude of each dtype of the difference recurrences. Their results are int64.
_MAX_DIFFERENCES = {"uint32": 2**32 - 1, "int32": 2**31 - 1, "float64": 2**53, "int64": 2**63 - 1}


class CompactKeyArithmetic(KeyArithmetic):
    """The encoding of scores, matches and columns with the smallest `column_radix` that the module proves."""

    def __init__(self, scoring: Scoring, mode: str, shorter_length: int, longer_length: int) -> None:
        super().__init__(scoring, mode, True, shorter_length, longer_length)
        # Unlike a cell, a result of the difference recurrences has no offset in overlap mode.
        max_gap_cost = (shorter_length if mode == "overlap" else shorter_length + longer_length) + 1
        self._max_key_magnitude = max(
            self._max_cell - (self._max_offset if mode == "overlap" else 0),
            max_gap_cost * self.extension_costs.max() + 2 * self.opening_cost,
        )

    def select_difference_dtype(self, candidate_dtypes: Sequence[str]) -> str | None:
        """Return the dtype of the differences that fit an earlier one of `candidate_dtypes` than the keys, or None."""
        if self.mode == "local" or self._max_key_magnitude > _MAX_DIFFERENCES["int64"]:
            return None
        for cell_dtype in candidate_dtypes:
            if self.can_represent_keys(cell_dtype):
                break
            # With linear gap costs, no difference is negative.
            dtype = "uint32" if cell_dtype == "int32" and not self.is_affine else cell_dtype
            if dtype in _MAX_DIFFERENCES and self.can_represent_block(dtype, 1):
                return dtype
        return None

    def can_represent_block(self, dtype: str, block_size: int) -> bool:
        """Return whether `dtype` represents the keys of `block_size` rows and columns, relative to their corner."""
        block_increase = block_size * self.table.max()
        if block_size == 1:
            return max(block_increase + self.opening_cost, 3 * self.opening_cost) <= _MAX_DIFFERENCES[dtype]
        return block_increase + 5 * self.opening_cost <= _MAX_DIFFERENCES[dtype]

    def decode_optimal_counts(
        self, keys: DeviceArray, query_unambiguous_counts: DeviceArray, reference_unambiguous_counts: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the match counts and the column counts of optimal `keys`. The unambiguous counts broadcast to them."""
        if self.mode != "global":
            match_counts, difference_counts = self.decode_counts(keys)
            return match_counts, match_counts + difference_counts
        column_counts = query_unambiguous_counts + reference_unambiguous_counts
        column_counts = column_counts - (keys + column_counts) % self.column_radix
        return (keys + column_counts) // self.column_radix % self.match_radix, column_counts

    def _select_column_encoding(self, shorter_length: int, longer_length: int) -> ColumnEncoding:
        if self.mode == "global":
            return ColumnEncoding(shorter_length + 1)
        return ColumnEncoding(_bound_differing_columns(self.scoring, shorter_length, longer_length) + 1, match_weight=0)

    def _build_table(self, substitution_keys: np.ndarray) -> np.ndarray:
        table = super()._build_table(substitution_keys)
        return table if self.mode == "local" else np.maximum(table, np.array(-2 * self.opening_cost, object))


def _bound_differing_columns(scoring: Scoring, shorter_length: int, longer_length: int) -> int:
    """Return a bound on the mismatches plus gap columns of an alignment whose score under `scoring` is at least 0."""
    symbol_codes = slice(1, scoring.unambiguous_count + 1)
    scores = scoring.scores[symbol_codes, symbol_codes]
    match_score = int(scores.diagonal().max())
    mismatch_score = int(scores[~np.eye(len(scores), dtype=bool)].max())

    def compute_bound(multiplier: Fraction) -> int:
        gap_weight = max(1 - multiplier * scoring.gap_extend, Fraction(0))
        substitution_weight = max(multiplier * match_score, 1 + multiplier * mismatch_score)
        excess_weight = max(substitution_weight - 2 * gap_weight, Fraction(0))
        return int(gap_weight * (shorter_length + longer_length) + excess_weight * shorter_length)

    # The bound is piecewise linear in the multiplier t, and these are the breakpoints of its two weights.
    divisors = (match_score - mismatch_score, scoring.gap_extend)
    multipliers = [Fraction(0), *(Fraction(1, divisor) for divisor in divisors if divisor > 0)]
    return min(map(compute_bound, multipliers))
