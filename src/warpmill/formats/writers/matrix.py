"""The file formats of a matrix. The extension selects one. This module is importable without NumPy."""

from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from warpmill.core.errors import WarpmillError
from warpmill.storage.locations import get_extension

if TYPE_CHECKING:
    from warpmill.storage.matrix_store import MatrixStore


class MatrixFormat(NamedTuple):
    """`module` defines `write_matrix(store, path)`. Without `bytes_per_value`, a value is as large as in the store."""

    module: str
    bytes_per_value: int | None


STORE_EXTENSION = ".zarr"
EXPORT_FORMATS = {
    ".npy": MatrixFormat("npy", None),
    ".tsv": MatrixFormat("delimited", 11),
    ".csv": MatrixFormat("delimited", 11),
    ".phy": MatrixFormat("phylip", 11),
    ".parquet": MatrixFormat("parquet", 8),
    ".b6": MatrixFormat("hits", 80),
    ".paf": MatrixFormat("hits", 120),
}
HIT_EXTENSIONS = (".b6", ".paf")  # These require `details`.
MATRIX_EXTENSIONS = (STORE_EXTENSION, *EXPORT_FORMATS)


def check_matrix_format(
    output: str, *, reduced: bool, symmetric: bool, higher_is_closer: bool, has_details: bool = False
) -> None:
    """Reject an `output` whose format does not support `reduced`, `symmetric`, `higher_is_closer` or `has_details`."""
    extension = get_extension(output)
    if extension in HIT_EXTENSIONS and not has_details:
        raise WarpmillError(
            f"{output}: {extension} requires kind nw with details, and with neighbors, threshold or min_identity"
        )
    if reduced and extension in (".npy", ".phy"):
        raise WarpmillError(
            f"{output}: {extension} requires a full matrix; use .tsv, .csv, .parquet or .zarr for a sparse result"
        )
    if extension == ".phy" and not symmetric:
        raise WarpmillError(f"{output}: PHYLIP requires a symmetric all-pairs matrix (got a query-reference matrix)")
    if extension == ".phy" and higher_is_closer:
        raise WarpmillError(f"{output}: PHYLIP requires distances, not similarities; set measure to distance")


def estimate_export_bytes(output: str, value_count: int, itemsize: int) -> int:
    """Estimate the size of `output` for `value_count` values of `itemsize` bytes, or return 0 for a store."""
    matrix_format = EXPORT_FORMATS.get(get_extension(output))
    if matrix_format is None:
        return 0
    return value_count * (matrix_format.bytes_per_value or itemsize)


def export_matrix(store: "MatrixStore", path: Path) -> None:
    """Write `store` to `path` in the format that the extension of `path` selects."""
    module_name = "hits" if store.options.get("details") else EXPORT_FORMATS[path.suffix.lower()].module
    import_module(f"warpmill.formats.writers.{module_name}").write_matrix(store, path)
