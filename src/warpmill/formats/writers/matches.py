"""Write the sparse matrix of (record, pattern) that `match` computes."""

import zipfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse

from warpmill.core.arrow import encode_strings, escape_cell, format_lines, wrap_numbers

_BATCH_ROW_COUNT = 1 << 16


def write_matches(
    blocks: Iterable[sparse.csr_array], ids: list[str], labels: list[str] | None, patterns: Sequence[str], path: Path
) -> None:
    """Write the consecutive `blocks` of rows to `path`, in the format of its extension.

    The rows have `ids` and any class `labels`, and the columns are `patterns`.
    """
    extension = path.suffix.lower()
    if extension == ".tsv":
        _write_pairs(blocks, ids, patterns, path)
        return
    matrix = sparse.vstack(list(blocks), format="csr")
    if extension == ".mtx":
        from scipy.io import mmwrite

        with path.open("wb") as file:
            mmwrite(file, matrix, symmetry="general")
        return
    with path.open("wb") as file:
        sparse.save_npz(file, matrix, compressed=False)
    with zipfile.ZipFile(path, "a") as archive:
        for name, strings in (("ids", ids), ("labels", labels)):
            if strings:
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, strings)


def _write_pairs(blocks: Iterable[sparse.csr_array], ids: list[str], patterns: Sequence[str], path: Path) -> None:
    """Write one of `ids` and one of `patterns` to `path` for each non-zero entry of `blocks`."""
    id_cells = encode_strings([escape_cell(record_id, "\t") for record_id in ids])
    pattern_cells = encode_strings(patterns)
    first_row = 0
    with path.open("wb") as file:
        file.write(b"id\tpattern\n")
        for block in blocks:
            rows, columns = block.nonzero()
            for start in range(0, len(rows), _BATCH_ROW_COUNT):
                batch = slice(start, start + _BATCH_ROW_COUNT)
                cells = id_cells.take(wrap_numbers(rows[batch] + first_row))
                file.write(format_lines([cells, pattern_cells.take(wrap_numbers(columns[batch]))], "\t"))
            first_row += block.shape[0]
