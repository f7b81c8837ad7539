"""Encode a scoring scheme as the integer keys that the kernels maximise, and decode the resulting keys.

The key of an alignment is `(score * match_radix + matches) * column_radix - columns`. Maximising it selects the best
score, then the most matches, then the fewest columns, which is the tie rule of identity, without a traceback. If only
the score is needed, both radixes are 1 and the key is the score.

Except in local mode, each cell is stored with an offset: the sum of the gap extension costs of all the symbols in its
row prefix and its column prefix. Extending a gap then adds 0, and the costs move into the substitution table. Records
are left-padded with code 0, whose table entries make the top and left boundaries propagate through padding unchanged.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.methods.nw.scoring import Scoring

INT128 = "complex128"  # NumPy has no 128-bit integer, so this dtype of equal size stores the bits of one.
# The base-2 logarithm of the widest range of keys that each cell dtype supports. Only int16 cells are biased, which
# makes their full range usable.
_RANGE_BITS = {"int16": 16, "int32": 30, "float64": 52, "int64": 62, INT128: 126}
_RESULT_DTYPES = {"int16": "int32", "float64": "int64"}
_WORD_MODULUS = 2**64

# The features of a symbol. In overlap mode, its code is followed by the sum of the gap extension costs up to and
# including the symbol, and by the sum of those after it.
CODE_FEATURE, PREFIX_COST_FEATURE, SUFFIX_COST_FEATURE = range(3)
OVERLAP_FEATURE_COUNT = 3


class ColumnEncoding(NamedTuple):
    """The last field of a key: its `radix`, and the amount that each kind of counted column subtracts from it."""

    radix: int
    match_weight: int = 1
    mismatch_weight: int = 1
    gap_weight: int = 1


class KeyArithmetic:
    """The key encoding for pairs whose sequences have at most `shorter_length` and `longer_length` symbols.

    `table`, `extension_costs` and `opening_cost` are in key units. They contain Python integers, which cannot overflow.
    """

    def __init__(
        self, scoring: Scoring, mode: str, counts_matches: bool, shorter_length: int, longer_length: int
    ) -> None:
        self.scoring = scoring
        self.mode = mode
        self.code_count = len(scoring.scores)
        self.match_radix = shorter_length + 1 if counts_matches else 1
        encoding = self._select_column_encoding(shorter_length, longer_length) if counts_matches else ColumnEncoding(1)
        self.column_radix = encoding.radix
        score_unit = self.match_radix * self.column_radix

        # A column is counted only if all its symbols are unambiguous.
        column_weights = np.zeros(self.code_count, object)
        if counts_matches:
            column_weights[1 : scoring.unambiguous_count + 1] = 1
        self.extension_costs = column_weights * encoding.gap_weight
        self.extension_costs[1:] += scoring.gap_extend * score_unit
        # The cost of opening a gap, in addition to the extension cost of its first symbol.
        self.opening_cost = (scoring.gap_open - scoring.gap_extend) * score_unit
        self.is_affine = self.opening_cost > 0

        substitution_keys = scoring.scores.astype(object) * score_unit
        match_gain = self.column_radix + encoding.mismatch_weight - encoding.match_weight
        substitution_keys += np.diag(column_weights * match_gain)
        substitution_keys -= np.outer(column_weights, column_weights) * encoding.mismatch_weight
        self.table = self._build_table(substitution_keys)

        # Bound every cell and intermediate value, for the selection of a dtype.
        max_extension_cost = self.extension_costs.max()
        self._max_offset = (shorter_length + longer_length) * max_extension_cost
        self._min_cell = min(self.table.min(), 0) - 3 * self.opening_cost - 2 * max_extension_cost
        diagonal_steps = self.table if mode == "global" else substitution_keys
        self._max_cell = (shorter_length + 1) * max(diagonal_steps.max(), 0)
        if mode == "overlap":
            self._max_cell += self._max_offset

    def can_represent_keys(self, cell_dtype: str) -> bool:
        """Return whether `cell_dtype` can represent every cell, and its result dtype every key."""
        cell_range = self._max_cell - self._min_cell
        result_range_bits = _RANGE_BITS[get_result_dtype(cell_dtype).name]
        return cell_range < 2 ** _RANGE_BITS[cell_dtype] and cell_range + self._max_offset < 2**result_range_bits

    def select_cell_dtype(self, candidate_dtypes: Sequence[str]) -> str:
        """Return the first of `candidate_dtypes` that can represent the keys."""
        for dtype in candidate_dtypes:
            if self.can_represent_keys(dtype):
                return dtype
        raise OverflowError(f"keys of up to {int(self._max_cell).bit_length()} bits exceed each of {candidate_dtypes}")

    def build_constants(self, dtype: str, biased_minimum: int | None = None) -> np.ndarray:
        """Return the flattened table, the extension costs, the bias and the opening cost, as one array of `dtype`.

        The bias is the cell value that represents 0. It maps the lowest possible cell to `biased_minimum`, if set.
        """
        bias = 0 if biased_minimum is None else biased_minimum - self._min_cell
        return _convert_to_cells([*self.table.ravel(), *self.extension_costs, bias, self.opening_cost], dtype)

    def build_features(self, encoded_records: Collection, dtype: str) -> Collection:
        """Return `encoded_records` with the prefix and suffix costs in overlap mode, and unchanged otherwise."""
        if self.mode != "overlap":
            return encoded_records
        codes = encoded_records.values
        cumulative_costs = np.append(0, self._cast_extension_costs(dtype)[codes].cumsum())
        start_costs = np.repeat(cumulative_costs[encoded_records.offsets[:-1]], encoded_records.lengths)
        end_costs = np.repeat(cumulative_costs[encoded_records.offsets[1:]], encoded_records.lengths)
        features = [codes, cumulative_costs[1:] - start_costs, end_costs - cumulative_costs[1:]]
        values = np.stack([_convert_to_cells(feature, dtype) for feature in features], axis=1)
        return replace(encoded_records, values=values)

    def compute_key_offsets(self, lengths: np.ndarray, unambiguous_counts: np.ndarray, dtype: str) -> np.ndarray:
        """Return each record's term of the key offset, from its `lengths` and `unambiguous_counts` entries.

        The caller subtracts the offset from a kernel's result.
        """
        costs = self._cast_extension_costs(dtype)
        if self.mode == "local":
            return np.zeros(len(lengths), costs.dtype)
        ambiguous_counts = lengths - unambiguous_counts
        return unambiguous_counts.astype(costs.dtype) * costs[1] + ambiguous_counts.astype(costs.dtype) * costs[-1]

    def decode_counts(self, keys: DeviceArray) -> tuple[DeviceArray, DeviceArray]:
        """Return the match counts and the column counts of `keys`."""
        column_counts = -keys % self.column_radix
        match_counts = (keys + column_counts) // self.column_radix % self.match_radix
        return match_counts, column_counts

    def decode_score(self, key: int) -> int:
        """Return the alignment score of `key`."""
        column_count = -key % self.column_radix
        return (key + column_count) // self.column_radix // self.match_radix

    def _select_column_encoding(self, shorter_length: int, longer_length: int) -> ColumnEncoding:
        """Return the encoding of the columns of sequences of up to `shorter_length` and `longer_length`."""
        return ColumnEncoding(shorter_length + longer_length + 1)

    def _build_table(self, substitution_keys: np.ndarray) -> np.ndarray:
        """Return the diagonal increment of each pair of codes: `substitution_keys` plus the change of cell offset."""
        if self.mode == "local":
            return substitution_keys
        table = substitution_keys + self.extension_costs + self.extension_costs[:, None]
        if self.mode == "global":
            table[0, 1:] = -self.opening_cost
            table[1:, 0] = -self.opening_cost
        return table

    def _cast_extension_costs(self, dtype: str) -> np.ndarray:
        """Return `extension_costs` as int64 unless `dtype` is wider. Sums may overflow, but differences are exact."""
        return self.extension_costs if dtype == INT128 else self.extension_costs.astype(np.int64)


class MismatchKeyArithmetic(KeyArithmetic):
    """Keys that select the fewest mismatches among the alignments of the best score, matches and columns.

    The last field is `differences * mismatch_radix + mismatches`, where the differences are the mismatches and the gap
    columns. The optimal alignment must have at most `max_difference_count` of them. Another alignment may overflow the
    field, which only lowers its key.
    """

    def __init__(
        self, scoring: Scoring, mode: str, shorter_length: int, longer_length: int, max_difference_count: int
    ) -> None:
        self._max_difference_count = max_difference_count
        self._mismatch_radix = min(max_difference_count, shorter_length) + 1
        super().__init__(scoring, mode, True, shorter_length, longer_length)

    def decode_mismatches(self, keys: DeviceArray) -> DeviceArray:
        """Return the mismatch counts of optimal `keys`."""
        return (-keys % self._mismatch_radix).astype(np.int64)

    def _select_column_encoding(self, shorter_length: int, longer_length: int) -> ColumnEncoding:
        radix = self._mismatch_radix
        return ColumnEncoding((self._max_difference_count + 1) * radix, 0, radix + 1, radix)


def create_key_arithmetic(
    scoring: Scoring, mode: str, counts_matches: bool, lengths: Sequence[int], max_difference_count: int | None
) -> KeyArithmetic:
    """Return the keys for sequences of up to two `lengths`. They have mismatches if `max_difference_count` is set."""
    shorter_length, longer_length = sorted(lengths)
    if max_difference_count is None:
        return KeyArithmetic(scoring, mode, counts_matches, shorter_length, longer_length)
    return MismatchKeyArithmetic(scoring, mode, shorter_length, longer_length, max_difference_count)


def get_result_dtype(cell_dtype: str) -> np.dtype:
    """Return the dtype of the drivers' results for cells of `cell_dtype`."""
    return np.dtype(_RESULT_DTYPES.get(cell_dtype, cell_dtype))


def unpack_int128(cells: np.ndarray) -> np.ndarray:
    """Convert `cells`, a matrix of dtype `INT128`, to a matrix of Python integers."""
    words = np.ascontiguousarray(cells).view(np.int64).astype(object)
    low_words = words[:, ::2] % _WORD_MODULUS
    high_words = words[:, 1::2]
    return low_words + high_words * _WORD_MODULUS


def _pack_int128(integers: np.ndarray) -> np.ndarray:
    """Convert the Python `integers` to dtype `INT128`, in little-endian two's complement."""
    low_words = (integers & (_WORD_MODULUS - 1)).astype(np.uint64).view(np.int64)
    high_words = (integers >> 64).astype(np.int64)
    return np.stack([low_words, high_words], axis=1).view(INT128)[:, 0]


def _convert_to_cells(integers: Sequence[int] | np.ndarray, dtype: str) -> np.ndarray:
    if dtype == INT128:
        return _pack_int128(np.asarray(integers, object))
    return np.asarray(integers, np.int64).astype(dtype)
