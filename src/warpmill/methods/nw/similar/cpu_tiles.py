"""The traced SIMD code of one tile of a band sweep on the CPU. Each lane computes a different tile.

Within a tile, cell (i, j) is stored with an offset of i + j extension costs, where the corner above and left of the
tile is (0, 0). Extending a gap then adds 0, and the costs move into the substitution scores. The sides that tiles pass
on have the offsets of the tile that receives them.
"""

from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.vectors import Pointer, Value

TILE_SIZE = 4


@dataclass(frozen=True)
class TileSpecialization:
    """The compile-time parameters of a sweep, most of which are those of `CellScheme`.

    If `compares_codes`, a score depends only on whether two codes are equal, are padding or are ambiguous.
    """

    dtype: str
    lane_count: int
    mode: str
    is_affine: bool
    is_bounding: bool
    has_uniform_extension_cost: bool
    compares_codes: bool

    @property
    def code_dtype(self) -> str:
        return f"int{8 * np.dtype(self.dtype).itemsize}"


class Constants(NamedTuple):
    """The run-time parameters of a sweep, in its cell dtype. The scores include the offset of two extension costs."""

    max_score: Value  # The highest entry of the table, without the offset.
    match: Value
    mismatch: Value
    ambiguous_score: Value
    padding_score: Value
    extension_cost: Value
    ambiguous_discount: Value  # The extension cost minus that of the ambiguous code.
    opening_cost: Value
    unreachable_value: Value


class Side(NamedTuple):
    """The cells along one side of a tile and, if the scheme is affine, the values of their gaps across that side."""

    cells: list[Value]
    gaps: list[Value]


class Tile(NamedTuple):
    """The recurrence of one sweep. `table` has `code_count` columns and the offset of `Constants`."""

    specialization: TileSpecialization
    constants: Constants
    table: Pointer
    code_count: Value
    ambiguous_code: Value
    empty_value: Value  # The value of an empty alignment.

    def compute_cells(
        self, row_codes: list[Value], column_codes: list[Value], corner: Value, top: Side, left: Side, is_plain: bool
    ) -> tuple[Side, Side, Value]:
        """Return the bottom side, the right side and the highest cell of the tile of `row_codes` and `column_codes`.

        `corner` is the last cell of the previous tile on the diagonal. If `is_plain`, no code is padding or ambiguous.
        """
        specialization = self.specialization
        has_discounts = not is_plain and not specialization.has_uniform_extension_cost
        cells = list(top.cells)
        vertical_gaps = list(top.gaps or top.cells)
        right = Side([], [])
        cells_by_offset: dict[int, list[Value]] = {}
        for i, row_code in enumerate(row_codes):
            diagonal = left.cells[i - 1] if i else self.add_offset(corner, -TILE_SIZE)
            horizontal = (left.gaps or left.cells)[i]
            for j, column_code in enumerate(column_codes):
                substitution = self._add_values(diagonal, self._look_up_score(row_code, column_code, is_plain))
                if specialization.mode == "local":
                    substitution = substitution.maximum(self.add_offset(self.empty_value, i + j + 2))
                diagonal = cells[j]
                vertical = vertical_gaps[j]
                if has_discounts:
                    vertical += self._select_discount(row_code)
                    horizontal += self._select_discount(column_code)
                cells[j] = substitution.maximum(vertical).maximum(horizontal)
                cells_by_offset.setdefault(i + j + 2, []).append(cells[j])
                if specialization.is_affine:
                    opened_gap = self._add_values(cells[j], 0 - self.constants.opening_cost)
                    vertical_gaps[j] = opened_gap.maximum(vertical)
                    horizontal = opened_gap.maximum(horizontal)
                else:
                    vertical_gaps[j] = horizontal = cells[j]
            right.cells.append(cells[-1])
            right.gaps.append(horizontal)
        maxima = [self.add_offset(find_maximum(group), -offset) for offset, group in cells_by_offset.items()]
        return self._finish_side(Side(cells, vertical_gaps)), self._finish_side(right), find_maximum(maxima)

    def add_offset(self, value: Value, extension_count: int) -> Value:
        """Return `value` plus `extension_count` extension costs."""
        return self._add_values(value, self.constants.extension_cost * extension_count)

    def _finish_side(self, side: Side) -> Side:
        """Return `side` with the offsets of the next tile, and without gaps unless the scheme is affine."""
        gaps = side.gaps if self.specialization.is_affine else []
        return Side(*([self.add_offset(value, -TILE_SIZE) for value in values] for values in (side.cells, gaps)))

    def _look_up_score(self, row_code: Value, column_code: Value, is_plain: bool) -> Value:
        if not self.specialization.compares_codes:
            return self.table[row_code * self.code_count + column_code]
        constants = self.constants
        score = row_code.is_equal(column_code).select_values(constants.match, constants.mismatch)
        if is_plain:
            return score
        is_ambiguous = row_code.is_equal(self.ambiguous_code) | column_code.is_equal(self.ambiguous_code)
        score = is_ambiguous.select_values(constants.ambiguous_score, score)
        return (row_code.is_equal(0) | column_code.is_equal(0)).select_values(constants.padding_score, score)

    def _select_discount(self, code: Value) -> Value:
        return code.is_equal(self.ambiguous_code).select_values(self.constants.ambiguous_discount, 0)

    def _add_values(self, value: Value, addend: Value) -> Value:
        return value.call_intrinsic("sadd.sat", addend) if self.specialization.is_bounding else value + addend


def find_maximum(values: list[Value]) -> Value:
    """Return the elementwise maximum of `values`."""
    return reduce(Value.maximum, values)
