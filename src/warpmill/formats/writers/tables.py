"""Write tables as TSV, CSV or Parquet."""

import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

import pyarrow as pa

from warpmill.core.arrow import STRING_TYPE, escape_cell, format_lines

_BATCH_ROW_COUNT = 1 << 16
_METADATA_KEY = "warpmill"


def write_table(table: pa.Table, path: Path, provenance: Mapping[str, object]) -> None:
    """Write `table` to `path` as Parquet with `provenance` in its metadata, or as TSV, by the extension.

    TSV cells are not escaped, so they must not contain a tab or a line break, or start with a quote.
    """
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        pq.write_table(table.replace_schema_metadata({_METADATA_KEY: json.dumps(provenance)}), path)
        return
    with path.open("wb") as file:
        file.write(_format_row(table.column_names, "\t").encode())
        for batch in table.to_batches(_BATCH_ROW_COUNT):
            if len(batch):
                file.write(format_lines([column.cast(STRING_TYPE) for column in batch.columns], "\t"))


def is_warpmill_table(path: Path, column_names: Iterable[str]) -> bool:
    """Return whether `write_table` wrote `path`, judging by the Parquet metadata or by `column_names` in the header."""
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        try:
            return _METADATA_KEY.encode() in (pq.read_schema(path).metadata or {})
        except pa.ArrowInvalid:
            return False
    with path.open("rb") as file:
        header = file.readline().rstrip(b"\n").split(b"\t")
    return all(name.encode() in header for name in column_names)


def write_rows(path: Path, column_names: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a small table of JSON-serialisable values to `path`, as CSV if the extension is `.csv`, or else as TSV."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    with path.open("w", encoding="utf-8", newline="") as file:
        file.writelines(_format_row(row, separator) for row in chain([column_names], rows))


def _format_row(row: Iterable[object], separator: str) -> str:
    return separator.join([_format_cell(value, separator) for value in row]) + "\n"


def _format_cell(value: object, separator: str) -> str:
    # An exact type test excludes bool, which is written in its JSON form.
    if type(value) in (int, float):
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value)
    return escape_cell(text, separator)
