"""The translation units of `kernels/subsequences.cuh`. This module requires no GPU."""

import numpy as np

from warpmill.methods.subsequences.queries import MIN_VARIANCE

STEP_ROW_COUNT = 4
OPEN_STRIP_LENGTH = 32
FIXED_STRIP_LENGTH = 8
_MAX_STRIP_BYTES = 256  # The registers of a strip's samples and costs.
_MIN_STRIP_LENGTH = 4
_C_TYPES = {"float32": "float", "float64": "double"}


def generate_source(
    dtype: np.dtype, sample_dtype: np.dtype, channel_count: int, strip_length: int, is_banded: bool = False
) -> str:
    """Return the source for costs of `dtype`, and samples of `sample_dtype` with `channel_count` channels.

    `strip_length`, a power of two, is halved until a strip fits the registers. `is_banded` enables the band's mask.
    """
    while strip_length > _MIN_STRIP_LENGTH and strip_length * (channel_count + 1) * dtype.itemsize > _MAX_STRIP_BYTES:
        strip_length //= 2
    macros = {
        "CHANNEL_COUNT": channel_count,
        "STRIP_COLUMNS": strip_length,
        "STEP_ROWS": STEP_ROW_COUNT,
        "IS_BANDED": int(is_banded),
        "MIN_VARIANCE": MIN_VARIANCE,
    }
    lines = [f"using Real = {_C_TYPES[dtype.name]};", f"using StoredSample = {_C_TYPES[sample_dtype.name]};"]
    lines += [f"#define {name} {value}" for name, value in macros.items()]
    return "\n".join([*lines, '#include "subsequences.cuh"\n'])
