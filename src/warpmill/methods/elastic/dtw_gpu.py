"""The compile-time shapes of `kernels/elastic.cuh`, tuned on an H100. This module requires no GPU."""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.gpu.build import KernelVariant
from warpmill.methods.elastic.recurrence import count_features

CUDA_FLOAT_TYPES = {"float32": "float", "float64": "double"}

_STRIP_REGISTER_BYTES = 512  # The register budget of one thread for a strip's samples and costs.
_MAX_STRIP_COLUMNS = 64
_MIN_STRIP_COLUMNS = 2
_BANDED_STRIP_COLUMNS = 24  # Applies to univariate float32.
_MAX_LONG_PAIR_STRIP_COLUMNS = 24  # Does not apply to univariate float32.
_MAX_MULTI_ROW_SAMPLE_BYTES = 32  # Above this sample size, `step_row_count` is 1.


class _StripShape(NamedTuple):
    """The fields of a `KernelVariant` that are tuned for each recurrence."""

    strip_column_count: int
    step_row_count: int
    blocks_per_multiprocessor: int


# The shapes for one float32 channel without a band: that of the many-pairs driver, and that of the long-pair driver.
_UNIVARIATE_SHAPES = {
    "dtw": (_StripShape(56, 4, 3), _StripShape(48, 4, 3)),
    "wdtw": (_StripShape(40, 8, 3), _StripShape(32, 4, 3)),
    "adtw": (_StripShape(56, 8, 3), _StripShape(48, 4, 3)),
    "erp": (_StripShape(40, 8, 3), _StripShape(32, 4, 3)),
    "lcss": (_StripShape(56, 4, 3), _StripShape(48, 4, 3)),
    "msm": (_StripShape(24, 4, 3), _StripShape(24, 4, 3)),
    "twe": (_StripShape(32, 8, 3), _StripShape(32, 4, 3)),
}


def create_kernel_variants(
    dtype: str, channel_count: int, is_banded: bool, name: str = "dtw"
) -> tuple[KernelVariant, KernelVariant]:
    """Return the many-pairs and long-pair variants of the recurrence `name`, for the other parameters' values."""
    value_bytes = np.dtype(dtype).itemsize
    sample_bytes = value_bytes * count_features(name, channel_count)
    column_count = _count_strip_columns(column_bytes=sample_bytes + value_bytes)
    variant = KernelVariant(
        header=f"{name}.cuh",
        defines=(("Real", CUDA_FLOAT_TYPES[dtype]), ("CHANNEL_COUNT", channel_count)),
        strip_column_count=column_count,
        step_row_count=4 if sample_bytes <= _MAX_MULTI_ROW_SAMPLE_BYTES else 1,
        column_alignment=min(column_count, 4),
        blocks_per_multiprocessor=3,
        boundary_bytes=value_bytes,
        is_banded=is_banded,
    )
    if dtype != "float32" or channel_count > 1:
        return variant, variant._replace(strip_column_count=min(column_count, _MAX_LONG_PAIR_STRIP_COLUMNS))
    if is_banded:
        # A smaller `strip_column_count` computes fewer cells outside the band.
        variant = variant._replace(strip_column_count=_BANDED_STRIP_COLUMNS)
        if sample_bytes > value_bytes:
            return variant, variant
        variant = variant._replace(blocks_per_multiprocessor=4)
        return variant._replace(step_row_count=8), variant
    variant = variant._replace(column_alignment=8)
    many_pairs_shape, long_pair_shape = _UNIVARIATE_SHAPES[name]
    return variant._replace(**many_pairs_shape._asdict()), variant._replace(**long_pair_shape._asdict())


def _count_strip_columns(column_bytes: int) -> int:
    """Return the largest power-of-two count of `column_bytes` columns within `_STRIP_REGISTER_BYTES`, clamped."""
    column_count = _MAX_STRIP_COLUMNS
    while column_count > _MIN_STRIP_COLUMNS and column_count * column_bytes > _STRIP_REGISTER_BYTES:
        column_count //= 2
    return column_count
