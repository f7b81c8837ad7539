"""Integer division that rounds up, for scalars and arrays."""

import numpy as np


def divide_rounding_up[T: (int, np.ndarray)](dividend: T, divisor: int) -> T:
    """Return the ceiling of `dividend / divisor`, without floating-point arithmetic."""
    return -(-dividend // divisor)


def round_up_to_multiple[T: (int, np.ndarray)](value: T, factor: int) -> T:
    """Return the smallest multiple of `factor` that is at least `value`."""
    return divide_rounding_up(value, factor) * factor
