"""Read the tables that jobs write, as rows of strings."""

import csv
from collections.abc import Iterator
from pathlib import Path

from warpmill.core.errors import wrap_read_errors

type Row = dict[str, str]

# The `occurrences` cell of a pattern can exceed the csv module's default limit. 2**31 - 1 is the portable maximum.
_MAX_CELL_LENGTH = 2**31 - 1


def iter_rows(path: Path) -> Iterator[Row]:
    """Yield the rows of the TSV, CSV or Parquet table at `path`, keyed by column name."""
    suffix = path.suffix.lower()
    with wrap_read_errors(path):
        if suffix == ".parquet":
            yield from _iter_parquet_rows(path)
            return
        csv.field_size_limit(_MAX_CELL_LENGTH)
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from csv.DictReader(file, delimiter="," if suffix == ".csv" else "\t", restval="")


def is_true(cell: str) -> bool:
    """Return whether `cell` is the Boolean value true, in any letter case."""
    return cell.lower() == "true"


def _iter_parquet_rows(path: Path) -> Iterator[Row]:
    import pyarrow.parquet as pq

    with pq.ParquetFile(path) as file:
        for batch in file.iter_batches():
            for row in batch.to_pylist():
                yield {column: str(value) for column, value in row.items()}
