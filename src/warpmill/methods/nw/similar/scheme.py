"""The constants of the two sweeps: the exact one maximises keys, and the bounding one only scores."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.methods.nw.arithmetic import KeyArithmetic
from warpmill.methods.nw.scoring import Scoring

BOUND_SCALE = 2  # A bounding sweep multiplies scores by this, which frees the lowest bit for a flag.
# The base-2 logarithm of the highest magnitude of a path's value. Unreachable cells start at twice that magnitude.
_MAGNITUDE_BITS = {"int32": 29, "float64": 52, "int64": 61}
_MAX_PADDING_LENGTH = 256  # Bounds the padding symbols on a path.
# A bounding sweep requires that its scores and gap costs have at most this magnitude, so that they fit in a byte.
_MAX_BOUNDING_MAGNITUDE = 127


class CellScheme(NamedTuple):
    """Gotoh's recurrence in cells of `dtype`. A gap costs `opening_cost`, and an extension cost for each symbol."""

    dtype: str
    mode: str
    is_bounding: bool
    table: np.ndarray  # The int64 value of each pair of codes. Code 0 is padding.
    extension_cost: int
    last_code_extension_cost: int  # The last code is ambiguous, and does not count as a column of an identity.
    opening_cost: int

    @property
    def is_affine(self) -> bool:
        return self.opening_cost > 0

    @property
    def has_uniform_extension_cost(self) -> bool:
        return self.extension_cost == self.last_code_extension_cost

    @property
    def unreachable_value(self) -> int:
        """Return a value below that of every path. int16 cells saturate, so their minimum serves."""
        if self.dtype == "int16":
            return int(np.iinfo(np.int16).min)
        return -(2 << _MAGNITUDE_BITS[self.dtype])


def create_exact_scheme(
    arithmetic: KeyArithmetic, mode: str, max_path_length: int, dtypes: Sequence[str]
) -> CellScheme | None:
    """Return the scheme of `mode` in the first of `dtypes` that suffices for `max_path_length`, or None if none does.

    `arithmetic` must be in local mode, whose table has no offsets.
    """
    extension_cost, last_code_extension_cost = (int(cost) for cost in arithmetic.extension_costs[[1, -1]])
    max_step = max(np.abs(arithmetic.table).max(), extension_cost + arithmetic.opening_cost)
    dtype = next((dtype for dtype in dtypes if _can_represent_paths(dtype, max_step, max_path_length)), None)
    if dtype is None:
        return None
    table = arithmetic.table.astype(np.int64)
    return CellScheme(dtype, mode, False, table, extension_cost, last_code_extension_cost, arithmetic.opening_cost)


def create_bounding_scheme(scoring: Scoring, mode: str, max_path_length: int, dtype: str) -> CellScheme | None:
    """Return the scheme that bounds the scores of `scoring` and `mode`, or None if they are too large for `dtype`.

    A sweep in int16 renormalises its cells, so `max_path_length` limits only wider dtypes.
    """
    table = scoring.scores.astype(np.int64) * BOUND_SCALE
    extension_cost = scoring.gap_extend * BOUND_SCALE
    opening_cost = scoring.gap_open * BOUND_SCALE - extension_cost
    max_step = int(np.abs(table).max()) + extension_cost + opening_cost
    if max_step > _MAX_BOUNDING_MAGNITUDE:
        return None
    if dtype != "int16" and not _can_represent_paths(dtype, max_step, max_path_length):
        return None
    return CellScheme(dtype, mode, True, table, extension_cost, extension_cost, opening_cost)


def _can_represent_paths(dtype: str, max_step: int, max_path_length: int) -> bool:
    """Return whether `dtype` can represent the sum of `max_path_length` steps of magnitude `max_step`."""
    return max_step * (max_path_length + _MAX_PADDING_LENGTH) < 1 << _MAGNITUDE_BITS[dtype]
