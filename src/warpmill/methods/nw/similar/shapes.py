"""Generate the sources of `kernels/band_sweep.cuh`. This module requires no GPU."""

import numpy as np

from warpmill.methods.nw.similar.scheme import CellScheme

TILE_SIZE = 16
SKETCH_SOURCE = '#include "sketches.cuh"\n'
_CELL_TYPES = {"int32": "int", "float64": "double", "int64": "long long"}
_MAX_BYTE_TABLE_CODE_COUNT = 8  # The input bytes of a permutation instruction.


def generate_sweep_source(scheme: CellScheme) -> str:
    """Return the translation unit of the kernel `sweep_bands` for `scheme`."""
    code_count = len(scheme.table)
    has_byte_entries = np.abs(scheme.table).max() <= np.iinfo(np.int8).max
    has_byte_table = scheme.dtype == "int32" and has_byte_entries and code_count <= _MAX_BYTE_TABLE_CODE_COUNT
    macros = {
        "TILE_SIZE": TILE_SIZE,
        "CODE_COUNT": code_count,
        "UNREACHABLE_VALUE": scheme.unreachable_value,
        "IS_GLOBAL": scheme.mode == "global",
        "IS_LOCAL": scheme.mode == "local",
        "IS_AFFINE": scheme.is_affine,
        "IS_BOUNDING": scheme.is_bounding,
        "HAS_UNIFORM_EXTENSION_COST": scheme.has_uniform_extension_cost,
        "HAS_BYTE_TABLE": has_byte_table,
    }
    lines = [f"using Cell = {_CELL_TYPES[scheme.dtype]};"]
    lines += [f"#define {name} {int(value)}" for name, value in macros.items()]
    return "\n".join([*lines, '#include "band_sweep.cuh"', ""])


def count_segment_bytes(scheme: CellScheme) -> int:
    """Return the size of one segment of `scheme`: a tile's side of cells and of gap values, and a corner."""
    field_count = 2 if scheme.is_affine else 1
    return (field_count * TILE_SIZE + 1) * np.dtype(scheme.dtype).itemsize
