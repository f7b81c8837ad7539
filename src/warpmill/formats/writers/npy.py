"""Write a full matrix as a NumPy `.npy` file, without ids."""

from pathlib import Path

from numpy.lib.format import write_array_header_1_0

from warpmill.storage.matrix_store import MatrixStore


def write_matrix(store: MatrixStore, path: Path) -> None:
    """Write the full matrix of `store` to `path`, one row band at a time."""
    header = {"descr": store.dtype.str, "fortran_order": False, "shape": store.shape}
    with path.open("wb") as file:
        write_array_header_1_0(file, header)
        for _, band in store.iter_row_bands():
            file.write(band.tobytes())
