"""The CPU recurrence that maximises the keys of `arithmetic`. `kernels/nw.cuh` is its GPU counterpart."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from warpmill.drivers.cpu.recurrence import Recurrence
from warpmill.drivers.cpu.vectors import Pointer, Value, get_register_bytes
from warpmill.methods.nw.arithmetic import (
    CODE_FEATURE,
    INT128,
    OVERLAP_FEATURE_COUNT,
    PREFIX_COST_FEATURE,
    SUFFIX_COST_FEATURE,
    get_result_dtype,
)
from warpmill.methods.nw.edit_recurrence import AVX512_REGISTER_BYTES

# The lookup method of a substitution score. "profile" indexes scores that were precomputed for each column, "compare"
# selects among match and mismatch scores by comparing codes, and "gather" indexes the table separately in each lane.
type ScoreLookup = Literal["profile", "compare", "gather"]

_PADDING_CODE = 0
_FIRST_CODE = 1  # With match and mismatch scores, the first two codes represent all unambiguous symbols.
_SECOND_CODE = 2


class _MatchScores(NamedTuple):
    """The scores of a row's symbol against each class of column symbol, for the "compare" lookup."""

    match: Value
    mismatch: Value
    ambiguous: Value
    padding: Value


class ScoreRow(NamedTuple):
    """The values that are loaded once for all the cells of a row."""

    code: Value
    constants: Pointer
    match_scores: _MatchScores
    bias: Value
    opening_cost: Value
    extension_cost: Value


@dataclass(frozen=True)
class ScoreRecurrence(Recurrence):
    """Gotoh's recurrence. A cell passes on its best key and, if `is_affine`, the best key that continues in a gap.

    The run-time parameters are the array from `KeyArithmetic.build_constants`. The "profile" lookup also requires that
    array as `constants`, to expand the columns.
    """

    dtype: str
    code_count: int
    mode: str
    is_affine: bool
    lookup: ScoreLookup
    constants: np.ndarray | None = field(default=None, compare=False, repr=False)

    @property
    def block_shape(self) -> tuple[int, int]:
        # Only AVX-512 has enough registers for affine cells that are two registers wide.
        if self.is_affine and get_register_bytes() < AVX512_REGISTER_BYTES:
            return 1, 4
        return 2, 4

    @property
    def field_count(self) -> int:
        return 2 if self.is_affine else 1

    @property
    def row_feature_count(self) -> int:
        return OVERLAP_FEATURE_COUNT if self.mode == "overlap" else 1

    @property
    def column_feature_count(self) -> int:
        """Return the row feature count, plus one score per code and the extension cost if `lookup` is "profile"."""
        if self.lookup == "profile":
            return self.row_feature_count + self.code_count + 1
        return self.row_feature_count

    @property
    def tracks_all_cells(self) -> bool:
        return self.mode == "local"

    @property
    def tracks_last_column(self) -> bool:
        return self.mode == "overlap"

    def expand_columns(self, columns: np.ndarray) -> np.ndarray:
        """Append the profile to the features of `columns`, whose axes are (column, feature, lane)."""
        assert self.constants is not None
        # The extension costs follow the table in the constants, so they are the last row here.
        profile_table = self.constants[: self._bias_index].reshape(-1, self.code_count)
        codes = columns[:, CODE_FEATURE]
        codes = codes.view(np.int64)[:, ::2] if codes.dtype == INT128 else codes.astype(np.intp)
        expanded_columns = np.empty((len(columns), self.column_feature_count, columns.shape[2]), self.dtype)
        if self.mode == "overlap":  # The other modes read only the profile.
            expanded_columns[:, : self.row_feature_count] = columns
        expanded_columns[:, self.row_feature_count :] = profile_table.take(codes, axis=1).swapaxes(0, 1)
        return expanded_columns

    def compute_top_boundary(self, parameters: Pointer, column_features: Pointer, j: Value) -> list[Value]:
        if self.mode == "overlap":
            return self._build_boundary(parameters, column_features[PREFIX_COST_FEATURE])
        return self._build_boundary(parameters, self.load_padding_score(parameters, column_features))

    def compute_corner(self, parameters: Pointer, column_features: Pointer, j: Value) -> Value:
        top_cell = self.compute_top_boundary(parameters, column_features, j)[0]
        if self.mode == "overlap":
            return top_cell - self.load_padding_score(parameters, column_features)
        return (j > 0).select_values(top_cell, self._load_bias(parameters))

    def compute_left_boundary(self, parameters: Pointer, row_features: Pointer) -> list[Value]:
        if self.mode == "overlap":
            return self._build_boundary(parameters, row_features[PREFIX_COST_FEATURE])
        # In the other modes, every symbol has the same score against padding.
        return self._build_boundary(parameters, parameters.view(self.dtype)[_FIRST_CODE])

    def load_row(self, parameters: Pointer, row_features: Pointer) -> ScoreRow:
        code = row_features[CODE_FEATURE].astype("int16")
        constants = parameters.view(self.dtype)
        return ScoreRow(
            code=code,
            constants=constants,
            match_scores=self._load_match_scores(constants, code),
            bias=self._load_bias(parameters),
            opening_cost=self.load_opening_cost(parameters),
            extension_cost=self._load_extension_cost(constants, code),
        )

    def compute_cell(
        self, row: ScoreRow, column_features: Pointer, diagonal: Value, up: list[Value], left: list[Value]
    ) -> tuple[list[Value], list[Value]]:
        score, column_extension_cost = self.look_up_column(row, column_features)
        substitution = diagonal + score
        vertical_gap = up[-1]
        horizontal_gap = left[-1]
        if self.mode == "local":  # Local cells have no offset, so the extension costs are subtracted here.
            substitution = substitution.maximum(row.bias)
            vertical_gap = vertical_gap - row.extension_cost
            horizontal_gap = horizontal_gap - column_extension_cost
        down, right = maximize_cell(substitution, vertical_gap, horizontal_gap, row.opening_cost)
        return down[: self.field_count], right[: self.field_count]

    def get_identity_value(self, parameters: Pointer) -> Value:
        cell_bits = 8 * np.dtype(self.dtype).itemsize
        return parameters[0].create_constant(-(2 ** (cell_bits - 1)), self.dtype)

    def combine_results(self, a: Value, b: Value) -> Value:
        return a.maximum(b)

    def compute_last_row_term(
        self, parameters: Pointer, column_features: Pointer, j: Value, m: Value, down: list[Value]
    ) -> Value:
        if self.mode == "global":
            return m.is_equal(j + 1).select_values(down[0], self.get_identity_value(parameters))
        if self.mode == "overlap":  # Adding the suffix cost converts a cell's offset to that of the final cell.
            return down[0] + column_features[SUFFIX_COST_FEATURE]
        return down[0]

    def compute_last_column_term(self, parameters: Pointer, row_features: Pointer, right: list[Value]) -> Value:
        if self.mode == "overlap":
            return right[0] + row_features[SUFFIX_COST_FEATURE]
        return self.get_identity_value(parameters)

    def finalize_result(self, parameters: Pointer, accumulator: Value, n: Value, m: Value) -> Value:
        return accumulator.astype(get_result_dtype(self.dtype).name) - self._load_bias(parameters)

    def load_opening_cost(self, parameters: Pointer) -> Value:
        return parameters.view(self.dtype)[self._bias_index + 1]

    @property
    def _ambiguous_code(self) -> int:
        return self.code_count - 1

    @property
    def _bias_index(self) -> int:
        """Return the index of the bias in `constants`, after the table and the extension costs."""
        return (self.code_count + 1) * self.code_count

    def _load_bias(self, parameters: Pointer) -> Value:
        return parameters.view(self.dtype)[self._bias_index]

    def _build_boundary(self, parameters: Pointer, unbiased_key: Value) -> list[Value]:
        """Return the fields of a boundary cell whose value is `unbiased_key`."""
        cell = self._load_bias(parameters) + unbiased_key
        return [cell, cell - self.load_opening_cost(parameters)][: self.field_count]

    def load_padding_score(self, parameters: Pointer, column_features: Pointer) -> Value:
        """Return the score of the symbol of `column_features` against padding, from the first row of the table."""
        if self.lookup == "profile":
            return column_features[self.row_feature_count + _PADDING_CODE]
        return parameters.view(self.dtype)[column_features[CODE_FEATURE].astype("int16")]

    def _load_extension_cost(self, constants: Pointer, code: Value) -> Value:
        """Select the extension cost of `code` without a gather: only the last code's cost can differ."""
        costs = constants + self.code_count * self.code_count
        return code.is_equal(self._ambiguous_code).select_values(costs[self._ambiguous_code], costs[_FIRST_CODE])

    def _load_match_scores(self, constants: Pointer, row_code: Value) -> _MatchScores:
        ambiguous_code = self._ambiguous_code
        is_ambiguous = row_code.is_equal(ambiguous_code)
        ambiguous_scores = constants + ambiguous_code * self.code_count
        unambiguous_scores = constants + _FIRST_CODE * self.code_count
        return _MatchScores(
            match=is_ambiguous.select_values(ambiguous_scores[ambiguous_code], unambiguous_scores[_FIRST_CODE]),
            mismatch=is_ambiguous.select_values(ambiguous_scores[_FIRST_CODE], unambiguous_scores[_SECOND_CODE]),
            ambiguous=is_ambiguous.select_values(ambiguous_scores[ambiguous_code], unambiguous_scores[ambiguous_code]),
            padding=is_ambiguous.select_values(ambiguous_scores[_PADDING_CODE], unambiguous_scores[_PADDING_CODE]),
        )

    def look_up_column(self, row: ScoreRow, column_features: Pointer) -> tuple[Value, Value]:
        """Return the score of the symbol of `column_features` against that of `row`, and its extension cost."""
        if self.lookup == "profile":
            score = column_features[row.code + self.row_feature_count]
            return score, column_features[self.row_feature_count + self.code_count]
        column_code = column_features[CODE_FEATURE].astype("int16")
        if self.lookup == "gather":
            score = row.constants[row.code * self.code_count + column_code]
        else:
            scores = row.match_scores
            score = column_code.is_equal(self._ambiguous_code).select_values(scores.ambiguous, scores.mismatch)
            score = column_code.is_equal(_PADDING_CODE).select_values(scores.padding, score)
            score = column_code.is_equal(row.code).select_values(scores.match, score)
        return score, self._load_extension_cost(row.constants, column_code)


def maximize_cell(
    substitution: Value, vertical_gap: Value, horizontal_gap: Value, opening_cost: Value
) -> tuple[list[Value], list[Value]]:
    """Maximise over `substitution`, `vertical_gap` and `horizontal_gap`, and return the cell's two outputs.

    They are [cell, vertical gap] for the cell below, and [cell, horizontal gap] for the cell to the right.

    Two adjacent gaps have the same score in either order, so no gap has to open after a vertical gap. Omitting that
    case shortens the dependency chain between consecutive rows.
    """
    non_vertical_maximum = substitution.maximum(horizontal_gap)
    opened_gap = non_vertical_maximum - opening_cost
    cell = non_vertical_maximum.maximum(vertical_gap)
    return [cell, opened_gap.maximum(vertical_gap)], [cell, opened_gap.maximum(horizontal_gap)]
