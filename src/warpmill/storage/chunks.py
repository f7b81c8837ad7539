"""Files in the format of a Zarr chunk with the crc32c codec: the payload, then its checksum.

Zarr does not call fsync, so after a power failure a chunk that it wrote could be empty. These functions do.
"""

import os
from collections.abc import Buffer, Iterable, Iterator

import google_crc32c
import numpy as np

from warpmill.storage.backends import open_backend

CHECKSUM_BYTES = 4
_READ_BLOCK_BYTES = 1 << 24


def write_chunk(location: str, arrays: Iterable[np.ndarray]) -> None:
    """Write the concatenated bytes of `arrays` and their checksum to `location`, one array at a time."""

    def generate_buffers() -> Iterator[Buffer]:
        checksum = 0
        for array in arrays:
            content = np.ascontiguousarray(array).reshape(-1).view(np.uint8)  # `tobytes` would copy with the GIL held.
            checksum = google_crc32c.extend(checksum, content)
            yield content.data
        yield encode_checksum(checksum)

    open_backend(location).write_file(location, generate_buffers())


def read_valid_chunk(location: str) -> bytes | None:
    """Return the payload of the chunk at `location`, or None if the file is missing or corrupt."""
    blocks: list[bytes] = []
    if _verify_chunk(location, blocks) is None:
        return None
    return b"".join(blocks)


def read_verified_checksum(location: str) -> int | None:
    """Return the checksum of the chunk at `location`, or None if the file is missing or corrupt."""
    return _verify_chunk(location, None)


def read_chunk_range(location: str, dtype: np.dtype, start: int, stop: int) -> np.ndarray:
    """Return the elements from `start` to `stop` of the chunk at `location`, without verifying its checksum."""
    with open_backend(location).open_file(location) as file:
        file.seek(start * dtype.itemsize)
        return np.frombuffer(file.read((stop - start) * dtype.itemsize), dtype)


def count_chunk_elements(location: str, dtype: np.dtype) -> int:
    with open_backend(location).open_file(location) as file:
        return (file.seek(0, os.SEEK_END) - CHECKSUM_BYTES) // dtype.itemsize


def encode_checksum(checksum: int) -> bytes:
    return checksum.to_bytes(CHECKSUM_BYTES, "little")


def _verify_chunk(location: str, blocks: list[bytes] | None) -> int | None:
    """Return the verified checksum of `location` or None, and append the payload to `blocks` if that is a list."""
    try:
        file = open_backend(location).open_file(location)
    except FileNotFoundError:
        return None
    with file:
        payload_bytes = file.seek(0, os.SEEK_END) - CHECKSUM_BYTES
        file.seek(0)
        checksum = 0
        for offset in range(0, payload_bytes, _READ_BLOCK_BYTES):
            block = file.read(min(_READ_BLOCK_BYTES, payload_bytes - offset))
            checksum = google_crc32c.extend(checksum, block)
            if blocks is not None:
                blocks.append(block)
        return checksum if file.read() == encode_checksum(checksum) else None
