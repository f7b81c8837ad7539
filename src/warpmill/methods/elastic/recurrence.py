"""The description of a recurrence over series, from which each device creates its kernels.

A recurrence reads a fixed number of features for each sample. The channels are always the first features. A path
starts in the first cell of the table, and its cost never decreases.

A series is padded at the front with the largest float, in every feature. The cost of a cell must be 0 for a diagonal
move between two padding samples, and a padding sample must not offer a cheaper path to any cell of two real samples.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.base import Radius

# For each recurrence, the features per channel and the additional features of a sample.
_FEATURE_LAYOUTS = {
    "dtw": (1, 0),
    "wdtw": (1, 0),
    "adtw": (1, 0),
    "erp": (1, 1),
    "lcss": (1, 0),
    "msm": (3, 0),
    "twe": (2, 1),
}


class RecurrenceSpec(NamedTuple):
    """The recurrence of `kernels/{name}.cuh` and of its CPU counterpart, with run-time `parameters` and `radius`."""

    name: str
    dtype: str
    channel_count: int
    parameters: list[bool] | np.ndarray  # The flags of DTW, or an array of `dtype`.
    radius: Radius | None

    @property
    def is_banded(self) -> bool:
        return self.radius is not None

    @property
    def has_diagonal_terms(self) -> bool:
        """Whether the cost of a cell depends on `j - i`."""
        return self.name in ("wdtw", "twe")

    @property
    def sample_bytes(self) -> int:
        return count_features(self.name, self.channel_count) * np.dtype(self.dtype).itemsize


def count_features(name: str, channel_count: int) -> int:
    """Return the features that the recurrence `name` reads for a sample of `channel_count` channels."""
    features_per_channel, additional_count = _FEATURE_LAYOUTS[name]
    return features_per_channel * channel_count + additional_count
