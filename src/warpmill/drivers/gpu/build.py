"""Compile the CUDA sources in `kernels/` with NVRTC, and cache the machine code. This module requires no GPU.

CuPy's compiler interface is not used, because it flushes denormal numbers to zero, and the results of the GPU would
then differ from those of the CPU.
"""

import hashlib
import os
import struct
import uuid
from pathlib import Path
from typing import NamedTuple, TypedDict

from warpmill.core.kernel_cache import prepare_cache_directory
from warpmill.share import SHARE

KERNEL_DIRECTORY = SHARE / "kernels"
_CACHE_KEY_LENGTH = 32  # Hexadecimal digits.
_ELF_TABLE_FIELDS = struct.Struct("<32xQQ6xHHHH")  # The offsets, entry sizes and entry counts in an ELF64 header.


class _CompilerOptions(TypedDict):
    std: str
    fma: bool
    ftz: bool
    device_int128: bool
    no_source_include: bool


_COMPILER_OPTIONS = _CompilerOptions(
    std="c++17",
    fma=False,  # Implicit fused multiply-adds would round differently from the CPU.
    ftz=False,
    device_int128=True,
    no_source_include=True,  # Otherwise a header in the working directory would shadow the one in `kernels/`.
)


class KernelVariant(NamedTuple):
    """A recurrence header with its compile-time parameters, which `kernels/common.cuh` documents."""

    header: str
    defines: tuple[tuple[str, object], ...]  # An uppercase name becomes a macro, and any other name a type alias.
    strip_column_count: int
    step_row_count: int
    column_alignment: int
    blocks_per_multiprocessor: int
    boundary_bytes: int
    is_banded: bool = False
    pairs_per_thread: int = 1

    def generate_source(self, driver: str) -> str:
        """Return the translation unit that combines this recurrence with `kernels/{driver}.cuh`."""
        driver_macros = (
            ("STRIP_COLUMNS", self.strip_column_count),
            ("STEP_ROWS", self.step_row_count),
            ("COLUMN_ALIGNMENT", self.column_alignment),
            ("BLOCKS_PER_MULTIPROCESSOR", self.blocks_per_multiprocessor),
            ("IS_BANDED", int(self.is_banded)),
            ("PAIRS_PER_THREAD", self.pairs_per_thread),
        )
        lines = [f"using {name} = {value};" for name, value in self.defines if not name.isupper()]
        lines += [f"#define {name} {value}" for name, value in (*self.defines, *driver_macros) if name.isupper()]
        lines.append(f'#include "{self.header}"')
        lines.append(f'#include "{driver}.cuh"')
        lines.append(f"static_assert(sizeof(Boundary) == {self.boundary_bytes});")
        return "\n".join(lines) + "\n"


def build_cubin(source: str, architecture: int, header_directory: Path = KERNEL_DIRECTORY) -> Path:
    """Return the path of the cached cubin of `source`, and compile it first if it is missing or truncated.

    The cache is a subdirectory of CuPy's kernel cache. The other parameters are those of `compile_source`.
    """
    cache_key = _compute_cache_key(source, architecture, header_directory)
    cubin_path = prepare_cache_directory() / "warpmill" / f"{cache_key}.cubin"
    if not _is_complete_cubin(cubin_path):
        _write_cache_entry(cubin_path, compile_source(source, architecture, header_directory))
    return cubin_path


def compile_source(source: str, architecture: int, header_directory: Path = KERNEL_DIRECTORY) -> bytes:
    """Compile `source`, which may include files from `header_directory`, and return the cubin.

    `architecture` is the compute capability, such as 90 for sm_90. A compilation error includes NVRTC's log.
    """
    # The `cuda.core` import is deferred, because it is slow and a cache hit does not require it.
    from cuda.core import Program, ProgramOptions

    options = ProgramOptions(
        name="kernel.cu", arch=f"sm_{architecture}", include_path=str(header_directory), **_COMPILER_OPTIONS
    )
    program = Program(source, "c++", options)
    try:
        return bytes(program.compile("cubin").code)
    except Exception as error:  # The exception class of cuda.core is private.
        raise RuntimeError(f"NVRTC failed to compile this source for sm_{architecture}:\n{source}\n{error}") from error
    finally:
        program.close()


def _compute_cache_key(source: str, architecture: int, header_directory: Path) -> str:
    """Return a digest of `source`, `architecture`, the headers in `header_directory` and the compiler."""
    from cuda.bindings import nvrtc

    headers = [(path.name, path.read_bytes()) for path in sorted(header_directory.glob("*.cuh"))]
    key_fields = (source, headers, _COMPILER_OPTIONS, architecture, nvrtc.nvrtcVersion()[1:])
    return hashlib.sha256(repr(key_fields).encode()).hexdigest()[:_CACHE_KEY_LENGTH]


def _is_complete_cubin(path: Path) -> bool:
    """Return whether the ELF file at `path` exists and contains its header tables, which are at its end."""
    try:
        cubin = path.read_bytes()
        program_offset, section_offset, program_size, program_count, section_size, section_count = (
            _ELF_TABLE_FIELDS.unpack_from(cubin)
        )
    except (OSError, struct.error):
        return False
    table_ends = (program_offset + program_size * program_count, section_offset + section_size * section_count)
    return 0 < max(table_ends) <= len(cubin)


def _write_cache_entry(cubin_path: Path, cubin: bytes) -> None:
    """Write `cubin` to `cubin_path` atomically, because concurrent workers may compile the same kernel."""
    cubin_path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = cubin_path.with_name(uuid.uuid4().hex)
    with temporary_path.open("wb") as file:
        file.write(cubin)
        file.flush()
        os.fsync(file.fileno())
    temporary_path.replace(cubin_path)
