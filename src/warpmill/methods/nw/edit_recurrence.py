"""The bit-parallel edit distance on the CPU. `kernels/edits.cuh` is its GPU counterpart."""

from dataclasses import dataclass

import numpy as np

from warpmill.drivers.cpu.recurrence import Recurrence
from warpmill.drivers.cpu.vectors import Pointer, Value, get_register_bytes

AVX512_REGISTER_BYTES = 64
_MAX_BLENDED_CODE_COUNT = 6  # Up to this code count, a chain of AVX-512 blends is faster than a gather.


@dataclass(frozen=True)
class EditRecurrence(Recurrence):
    """Myers' bit-vector algorithm (J. ACM 46:395, 1999), over the masks of `build_bit_profile`.

    A driver column is one word of symbols. A cell passes down two masks: the positions where the distance increases
    along the row, and those where it decreases. It passes right the mask of the positions where the distance does not
    increase down the column, of which only the top bit is used, and the carry of the addition.
    """

    code_count: int
    dtype: str
    field_count = 2
    register_column_count = 2
    has_adaptive_band = True

    @property
    def symbols_per_column(self) -> int:  # type: ignore[override]
        return 8 * np.dtype(self.dtype).itemsize

    @property
    def block_shape(self) -> tuple[int, int]:
        return (4, 2) if get_register_bytes() == AVX512_REGISTER_BYTES else (2, 2)

    @property
    def column_feature_count(self) -> int:
        return self.code_count

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        """Return the increase mask, set at each non-padding position of `column_features`, and a zero decrease mask."""
        return [column_features[0], self.get_identity_value(parameters)]

    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        return self.get_identity_value(parameters)

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        return [self.get_identity_value(parameters)] * self.field_count

    def load_row(self, parameters: Pointer, row_features: Pointer) -> Value:
        """Return the symbol code in `row_features` as int64."""
        return row_features[0].astype("int64")

    def compute_cell(
        self, row: Value, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        increases, decreases = up
        left_non_increases, carry_in = left
        matches = self._load_match_mask(row, column_features)

        # The carry into a bit of `word_sum` is set where the distance decreases down the previous symbol's column.
        word_sum = (matches & increases) + increases + carry_in
        carries = word_sum.apply_ternary_logic(lambda a, b, c: a ^ (b & ~c), increases, matches)
        # `diagonal_zeros` has the positions where the distance equals that of the diagonal predecessor.
        diagonal_zeros = matches.apply_ternary_logic(lambda a, b, c: a | b | c, decreases, carries)
        vertical_non_increases = decreases.apply_ternary_logic(lambda a, b, c: ~a & (b | c), diagonal_zeros, increases)
        shifted_non_increases = vertical_non_increases.call_intrinsic("fshl", left_non_increases, 1)

        next_increases = carries.apply_ternary_logic(
            lambda a, b, c: a | (~b & c), diagonal_zeros, shifted_non_increases
        )
        next_decreases = diagonal_zeros & ~shifted_non_increases
        carry_out = (increases & diagonal_zeros) >> (self.symbols_per_column - 1)
        return [next_increases, next_decreases], [vertical_non_increases, carry_out]

    def get_identity_value(self, parameters: Pointer) -> Value:
        return parameters[0].create_constant(0, self.dtype)

    def combine_results(self, a: Value, b: Value) -> Value:
        return a + b

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        """Return the net change of the distance across one word of the last row, from the masks `down`."""
        increases, decreases = down
        return increases.call_intrinsic("ctpop") - decreases.call_intrinsic("ctpop")

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        """Return `accumulator` plus the distance at the start of the last row, which is the row count `n`."""
        return accumulator + n

    def _load_match_mask(self, row_code: Value, column_features: Pointer) -> Value:
        """Return the mask of the positions whose symbol has `row_code`, which is a vector in the long-pair driver."""
        uses_blends = self.code_count <= _MAX_BLENDED_CODE_COUNT and get_register_bytes() == AVX512_REGISTER_BYTES
        if not (row_code.lane_count and uses_blends):
            return column_features[row_code]
        matches = column_features[1]
        for code in range(2, self.code_count):
            matches = row_code.is_equal(code).select_values(column_features[code], matches)
        return matches
