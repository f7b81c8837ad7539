"""Write a matrix as TSV or CSV: a full matrix with row and column ids, or one row per stored pair."""

from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import (
    encode_strings,
    escape_cell,
    format_lines,
    format_numbers,
    join_string_runs,
    wrap_numbers,
)
from warpmill.storage.matrix_store import MatrixStore

_THREAD_COUNT = 4


def write_matrix(store: MatrixStore, path: Path) -> None:
    """Write `store` to `path`, separated by tabs if the extension is `.tsv`, and otherwise by commas."""
    separator = "\t" if path.suffix.lower() == ".tsv" else ","
    ids_by_role = {role: _read_escaped_ids(store, role, separator) for role in ("query", "reference")}
    with path.open("wb") as file:
        if store.reduced:
            _write_pairs(file, ids_by_role, store.iter_pairs(), separator)
        else:
            _write_header(file, ["", *ids_by_role["reference"]], separator)
            write_row_bands(file, ids_by_role["query"], store.iter_row_bands(), separator)


def write_row_bands(
    file: BinaryIO, row_names: Sequence[str], bands: Iterable[tuple[int, np.ndarray]], separator: str
) -> None:
    """Write each row of `bands`, which are (row offset, rows) tuples, as a line that starts with its name.

    The bands are formatted in parallel. The queue of pending bands is bounded, and so is the memory.
    """
    pending_bands: deque[Future[pa.Buffer]] = deque()
    with ThreadPoolExecutor(_THREAD_COUNT) as pool:
        for row_offset, band in bands:
            band_names = row_names[row_offset : row_offset + len(band)]
            pending_bands.append(pool.submit(_format_band, band_names, band, separator))
            if len(pending_bands) > _THREAD_COUNT:
                file.write(pending_bands.popleft().result())
        for future in pending_bands:
            file.write(future.result())


def _read_escaped_ids(store: MatrixStore, role: str, separator: str) -> list[str]:
    return [escape_cell(record_id, separator) for record_id in store.read_ids(role)]


def _write_header(file: BinaryIO, column_names: Iterable[str], separator: str) -> None:
    file.write(f"{separator.join(column_names)}\n".encode())


def _format_band(row_names: Sequence[str], band: np.ndarray, separator: str) -> pa.Buffer:
    row_offsets = np.arange(0, band.size + 1, band.shape[1])
    rows = join_string_runs(format_numbers(band), row_offsets, separator)
    return format_lines([encode_strings(row_names), rows], separator)


def _write_pairs(
    file: BinaryIO, ids_by_role: Mapping[str, list[str]], batches: Iterable[Mapping[str, np.ndarray]], separator: str
) -> None:
    """Write a header and one line per pair of `batches`, with ids instead of record indices."""
    id_arrays = {role: encode_strings(ids) for role, ids in ids_by_role.items()}
    for batch_index, batch in enumerate(batches):
        if batch_index == 0:
            _write_header(file, batch.keys(), separator)
        columns = [
            id_arrays[name].take(wrap_numbers(values)) if name in id_arrays else format_numbers(values)
            for name, values in batch.items()
        ]
        file.write(format_lines(columns, separator))
