"""Write a table that has a row for each record, and may thus be long, as TSV or CSV."""

import re
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa

from warpmill.core.arrow import encode_strings, escape_cell, format_lines, format_numbers, wrap_numbers
from warpmill.formats.writers.tables import write_rows

type Column = list[str] | np.ndarray

_BATCH_ROW_COUNT = 1 << 16
# In cells that each follow a NUL, this matches wherever `escape_cell` may change one.
_ESCAPE_TRIGGER = re.compile(r'\0[\s=@+-]|["\r\n\t,]')


def write_columns(path: Path, columns: Mapping[str, Column]) -> None:
    """Write `columns` of strings, numbers or booleans to `path`, in the format of `write_rows`."""
    separator = "," if path.suffix.lower() == ".csv" else "\t"
    write_rows(path, list(columns), [])
    row_count = len(next(iter(columns.values())))
    with path.open("ab") as file:
        for start in range(0, row_count, _BATCH_ROW_COUNT):
            cells = [_format_cells(column[start : start + _BATCH_ROW_COUNT], separator) for column in columns.values()]
            file.write(format_lines(cells, separator))


def _format_cells(column: Column, separator: str) -> pa.Array:
    """Return the cells of `column` in a table that is delimited by `separator`."""
    if isinstance(column, list):
        if _ESCAPE_TRIGGER.search("\0".join(["", *column])):
            column = [escape_cell(text, separator) for text in column]
        return encode_strings(column)
    if column.dtype == bool:
        return encode_strings(["false", "true"]).take(wrap_numbers(column.view(np.uint8)))
    return format_numbers(column)
