"""Type aliases and utilities for NumPy and CuPy arrays."""

import hashlib
import json
from collections.abc import Buffer, Sequence
from types import ModuleType
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import cupy

# An array in the memory of the device that computes: NumPy's on the CPU, and CuPy's on a GPU.
type DeviceArray = np.ndarray | cupy.ndarray

_SHORT_DIGEST_LENGTH = 32


def compute_offsets(lengths: Sequence[int] | np.ndarray) -> np.ndarray:
    """Return the prefix sums of `lengths`, starting with 0, as int64."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def expand_counts(counts: DeviceArray, xp: ModuleType = np) -> tuple[DeviceArray, DeviceArray]:
    """Return each index i repeated `counts[i]` times, and the ordinal of each repetition, starting at 0."""
    ends = counts.cumsum(dtype=np.int64)
    if xp is np:
        indices = np.repeat(np.arange(len(counts)), counts)
    else:
        indices = xp.searchsorted(ends, xp.arange(int(ends[-1]) if len(ends) else 0), side="right")
    ordinals = xp.arange(len(indices)) - (ends - counts)[indices]
    return indices, ordinals


def compute_content_digest(*parts: np.ndarray | list[str] | None) -> str:
    """Return the SHA-256 of `parts` (arrays and string lists), for records that have no input file."""
    digest = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            digest.update(np.ascontiguousarray(part).data)
        else:
            digest.update(json.dumps(part).encode())
    return digest.hexdigest()


def compute_short_digest(*buffers: Buffer | np.ndarray) -> str:
    """Return the first 128 bits of the SHA-256 of the concatenated `buffers`, in hexadecimal."""
    digest = hashlib.sha256()
    for buffer in buffers:
        digest.update(buffer.data if isinstance(buffer, np.ndarray) else buffer)
    return digest.hexdigest()[:_SHORT_DIGEST_LENGTH]
