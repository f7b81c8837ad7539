"""Read and corrupt files."""

import shutil
from pathlib import Path


def read_files(directory):
    """Return the content of every file below `directory`, by relative path."""
    return {path.relative_to(directory): path.read_bytes() for path in Path(directory).rglob("*") if path.is_file()}


def flip_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 4
    path.write_bytes(content)


def fill_with_zeros(path):
    path.write_bytes(bytes(path.stat().st_size))


def truncate_file(path):
    path.write_bytes(b"")


def overwrite_with_sibling(path):
    """Replace the chunk at `path` by the valid chunk `0` in the same directory."""
    shutil.copyfile(path.with_name("0"), path)
