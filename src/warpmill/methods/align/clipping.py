"""Convert the clip limits from fractions of a read to numbers of bases."""

from fractions import Fraction
from typing import NamedTuple

import numpy as np

from warpmill.methods.align.options import AlignOptions


class ClipLimits(NamedTuple):
    """The maximum number of clipped bases of each read: at its start, at its end, and in total.

    `left` and `right` are at most `total`, which is at most their sum.
    """

    left: np.ndarray
    right: np.ndarray
    total: np.ndarray

    def count_splits(self) -> np.ndarray:
        """Return the number of ways to divide each total limit between the two ends.

        The kernels limit each end separately, so enforcing the total limit takes one score pass for each split.
        """
        return self.left + self.right - self.total + 1


def multiply_and_floor(fraction: float, lengths: np.ndarray) -> np.ndarray:
    """Return `floor(fraction * lengths)` in exact decimal arithmetic."""
    exact_fraction = Fraction(str(fraction))
    unique_lengths, inverse_indices = np.unique(lengths, return_inverse=True)
    return np.array([exact_fraction * length // 1 for length in unique_lengths.tolist()], np.int64)[inverse_indices]


def compute_clip_limits(lengths: np.ndarray, options: AlignOptions) -> ClipLimits:
    """Return the clip limits in bases that `options` specifies for reads of `lengths`."""
    total_limits = multiply_and_floor(options.max_total_clip, lengths)
    left_limits = np.minimum(multiply_and_floor(options.max_left_clip, lengths), total_limits)
    right_limits = np.minimum(multiply_and_floor(options.max_right_clip, lengths), total_limits)
    # The clips of an alignment never overlap, so a total limit of the full read length is no constraint.
    total_limits = np.where(
        total_limits < lengths, np.minimum(total_limits, left_limits + right_limits), left_limits + right_limits
    )
    return ClipLimits(left_limits, right_limits, total_limits)
