"""The compile-time parameters of the edit distance, score and difference kernels, tuned on an H100."""

from typing import NamedTuple

from warpmill.drivers.gpu.build import KernelVariant
from warpmill.methods.nw.arithmetic import INT128, KeyArithmetic
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic


class _CellLayout(NamedTuple):
    """The C++ types and the block shape for one cell dtype."""

    cell_type: str
    result_type: str
    cell_bytes: int
    linear_column_count: int  # Columns in a strip, with linear gap costs.
    affine_column_count: int
    step_row_count: int


class _BlockShape(NamedTuple):
    """The cells that a thread computes in one step, and the resident thread blocks that limit its registers."""

    column_count: int
    row_count: int
    blocks_per_multiprocessor: int


_CELL_LAYOUTS = {
    "int16": _CellLayout("unsigned", "int", 4, 64, 64, 4),  # One word packs the cells of two pairs.
    "int32": _CellLayout("int", "int", 4, 48, 32, 4),
    "uint32": _CellLayout("unsigned", "long long", 4, 48, 32, 4),
    "float64": _CellLayout("double", "long long", 8, 32, 16, 4),
    "int64": _CellLayout("long long", "long long", 8, 32, 16, 4),
    INT128: _CellLayout("__int128", "__int128", 16, 8, 8, 2),
}

# The many-pairs shape and the long-pair shape of the difference kernel, by cell bytes and by whether gaps are affine.
_DIFFERENCE_SHAPES = {
    (4, False): (_BlockShape(64, 4, 2), _BlockShape(24, 8, 4)),
    (4, True): (_BlockShape(48, 4, 2), _BlockShape(16, 4, 4)),
    (8, False): (_BlockShape(32, 4, 3), _BlockShape(32, 4, 3)),
    (8, True): (_BlockShape(16, 4, 3), _BlockShape(16, 4, 3)),
}
# Up to this size of a table row, the scores of 4 rows against all codes are in different banks of shared memory.
_MAX_ROW_PROFILE_BYTES = 32


def create_edit_variants(code_count: int) -> tuple[KernelVariant, KernelVariant]:
    """Return the many-pairs and the long-pair variant of the edit distance kernel, for `code_count` codes."""
    many_pairs_variant = KernelVariant(
        "edits.cuh",
        (("CODE_COUNT", code_count),),
        strip_column_count=16,
        step_row_count=4,
        column_alignment=1,
        blocks_per_multiprocessor=4,
        boundary_bytes=4,
    )
    return many_pairs_variant, many_pairs_variant._replace(strip_column_count=4)


def create_score_variants(
    dtype: str, code_count: int, mode: str, is_affine: bool
) -> tuple[KernelVariant, KernelVariant]:
    """Return the many-pairs and the long-pair variant of the score kernel, for cells of `dtype`."""
    many_pairs_variant = _create_score_variant(dtype, code_count, mode, is_affine)
    long_pair_variant = _create_score_variant(get_unpacked_dtype(dtype), code_count, mode, is_affine)
    return many_pairs_variant, long_pair_variant


def create_difference_variants(arithmetic: CompactKeyArithmetic, dtype: str) -> tuple[KernelVariant, KernelVariant]:
    """Return the many-pairs and the long-pair variant of the difference kernel, for `arithmetic` and `dtype`."""
    many_pairs_shape, long_pair_shape = _DIFFERENCE_SHAPES[_CELL_LAYOUTS[dtype].cell_bytes, arithmetic.is_affine]
    has_row_profiles = arithmetic.code_count * _CELL_LAYOUTS[dtype].cell_bytes <= _MAX_ROW_PROFILE_BYTES
    return (
        _create_difference_variant(arithmetic, dtype, many_pairs_shape, has_row_profiles),
        _create_difference_variant(arithmetic, dtype, long_pair_shape, has_row_profiles=False),
    )


def get_unpacked_dtype(cell_dtype: str) -> str:
    """Return the dtype of features, constants and long-pair cells for `cell_dtype`: int16 becomes int32."""
    return "int32" if cell_dtype == "int16" else cell_dtype


def is_packing_exact(arithmetic: KeyArithmetic) -> bool:
    """Return whether packed 16-bit cells support `arithmetic`.

    In local mode they use one extension cost for all symbols. In the keys of an identity, that cost is lower for an
    ambiguous symbol, whose column is not counted.
    """
    return arithmetic.mode != "local" or len(set(arithmetic.extension_costs[1:])) == 1


def _create_difference_variant(
    arithmetic: CompactKeyArithmetic, dtype: str, shape: _BlockShape, has_row_profiles: bool
) -> KernelVariant:
    layout = _CELL_LAYOUTS[dtype]
    is_affine = arithmetic.is_affine
    defines = (
        ("Cell", layout.cell_type),
        ("CODE_COUNT", arithmetic.code_count),
        ("IS_OVERLAP", int(arithmetic.mode == "overlap")),
        ("IS_AFFINE", int(is_affine)),
        ("IS_STRIP_RELATIVE", int(arithmetic.can_represent_block(dtype, shape.column_count))),
        ("HAS_ROW_PROFILES", int(has_row_profiles)),
    )
    return KernelVariant(
        "nw_differences.cuh",
        defines,
        strip_column_count=shape.column_count,
        step_row_count=shape.row_count,
        column_alignment=4,
        blocks_per_multiprocessor=shape.blocks_per_multiprocessor,
        boundary_bytes=layout.cell_bytes * (2 if is_affine else 1),
    )


def _create_score_variant(dtype: str, code_count: int, mode: str, is_affine: bool) -> KernelVariant:
    layout = _CELL_LAYOUTS[dtype]
    is_packed = dtype == "int16"
    feature_type = _CELL_LAYOUTS[get_unpacked_dtype(dtype)].cell_type if mode == "overlap" else "unsigned char"
    field_count = 2 if is_affine else 1
    defines = (
        ("Cell", layout.cell_type),
        ("Value", layout.result_type),
        ("Feature", feature_type),
        ("CODE_COUNT", code_count),
        ("MODE", mode.upper()),
        ("IS_AFFINE", int(is_affine)),
    )
    return KernelVariant(
        "nw.cuh",
        defines,
        strip_column_count=layout.affine_column_count if is_affine else layout.linear_column_count,
        step_row_count=layout.step_row_count,
        column_alignment=4,
        # With fewer resident blocks, each thread has more registers.
        blocks_per_multiprocessor=2 if is_affine and is_packed else 3,
        boundary_bytes=layout.cell_bytes * field_count,
        pairs_per_thread=2 if is_packed else 1,
    )
