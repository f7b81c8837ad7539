"""The arguments and constants that the CPU and GPU generators share."""

from enum import IntEnum
from functools import cache
from typing import NamedTuple

WORDS_PER_BLOCK = 4  # One Threefry block yields this many values.
DEFAULT_ROUND_COUNT = 12
MAX_ROUND_COUNT = 72

THREADS_PER_CUDA_BLOCK = 256
BLOCKS_PER_THREAD = 8  # The Threefry blocks that one GPU thread generates.

_CUDA_TYPES = {"float32": "float", "float64": "double", "int64": "long long"}


class DistributionKind(IntEnum):
    """The kind of a distribution. The values match the enum in `kernels/threefry.cuh`."""

    UNIFORM = 0
    NORMAL = 1
    INTEGERS = 2


class Distribution(NamedTuple):
    """The transformation of random words to values of `dtype`.

    An integer is `minimum + k` with 0 <= k < `span`. Both fields are modulo 2^64, so a `span` of 0 represents 2^64.
    A float is `shift + scale * x` for a standard uniform or normal x. A uniform float is clamped to `maximum`.
    """

    kind: DistributionKind
    dtype: str
    minimum: int = 0
    span: int = 0
    shift: float = 0
    scale: float = 0
    maximum: float = 0


class BlockRange(NamedTuple):
    """Consecutive Threefry blocks of one stream."""

    seed: int
    stream: int
    first_block: int
    block_count: int


@cache
def generate_cuda_source(kind: int, dtype: str) -> str:
    """Return the source of `kernels/threefry.cuh`, specialised for a `DistributionKind` and `dtype`."""
    return (
        f"using Value = {_CUDA_TYPES[dtype]};\n"
        f"#define DISTRIBUTION_KIND {kind:d}\n"
        f"#define THREADS_PER_CUDA_BLOCK {THREADS_PER_CUDA_BLOCK}\n"
        f"#define BLOCKS_PER_THREAD {BLOCKS_PER_THREAD}\n"
        '#include "threefry.cuh"\n'
    )
