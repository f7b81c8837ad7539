"""Present a pandas DataFrame as a table."""

import logging
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import infer_dtype

from warpmill.core.arrow import STRING_TYPE
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers.layouts import collect_table
from warpmill.formats.readers.named_axes import has_time_dtype
from warpmill.formats.readers.table import Table

log = logging.getLogger(__name__)

_NUMERIC_OBJECTS = ("decimal", "floating", "integer", "mixed-integer-float")


@dataclass(kw_only=True)
class FrameTable(Table):
    """A table whose columns are the index levels and then the columns of `frame`."""

    frame: pd.DataFrame

    def get_column(self, column: int) -> pd.Index | pd.Series:
        if column < self.index_count:
            return self.frame.index.get_level_values(column)
        return self.frame.iloc[:, column - self.index_count]

    def read_string_array(self, column: int) -> pa.Array:
        strings = pa.array(self.get_column(column).astype("str").fillna(""), STRING_TYPE)
        return strings.combine_chunks() if isinstance(strings, pa.ChunkedArray) else strings

    def read_keys(self, columns: list[int], separator: str = "_") -> list[str]:
        if columns == list(range(self.index_count)):
            return list(map(str, self.frame.index))
        return super().read_keys(columns, separator)

    def read_numbers(self, columns: list[int]) -> np.ndarray:
        if min(columns) < self.index_count:
            cells = pd.DataFrame({column: self.get_column(column).array for column in columns})
        else:
            cells = self.frame.iloc[:, np.array(columns) - self.index_count]
        dtypes = set(cells.dtypes)
        if all(dtype.kind in "biuf" for dtype in dtypes):
            fits_float32 = all(isinstance(dtype, np.dtype) and np.can_cast(dtype, np.float32) for dtype in dtypes)
            return cells.to_numpy(np.float32 if fits_float32 else np.float64, na_value=np.nan)
        return self.parse_columns(list(map(self.read_string_array, columns)), columns)

    def read_times(self, column: int, day_first: bool | None = None) -> list[np.ndarray]:
        if column not in self.temporal_columns:
            return super().read_times(column, day_first)
        ranks, _ = self.get_column(column).factorize(sort=True)
        return [np.where(ranks < 0, np.nan, ranks)]

    def select_rows(self, rows: slice | np.ndarray) -> Self:
        return replace(self, frame=self.frame.iloc[rows], row_numbers=self.row_numbers[rows])


def collect_frame(frame: pd.DataFrame, options: ReadOptions, source: str) -> Collection:
    """Collect the series that `options` select from `frame`, and log how its layout was interpreted."""
    if not frame.size:
        raise WarpmillError(f"{source}: the input contains no series")
    index = frame.index
    has_default_index = index.name is None and index.nlevels == 1 and index.equals(pd.RangeIndex(len(index)))
    level_names = [] if has_default_index else list(index.names)
    names = [
        str(name or f"level_{level}" if len(level_names) > 1 else name or "") for level, name in enumerate(level_names)
    ]
    names += ["_".join(map(str, name)) if isinstance(name, tuple) else str(name) for name in frame.columns]
    table = FrameTable(
        source=source,
        names=names,
        row_numbers=np.arange(len(frame)),
        index_count=len(level_names),
        decimal=options.decimal,
        is_in_memory=True,
        frame=frame,
    )
    dtypes = [*(index.get_level_values(level).dtype for level in range(len(level_names))), *frame.dtypes]
    other_columns = [column for column, dtype in enumerate(dtypes) if dtype.kind not in "biufc"]
    other_columns = [
        column for column in other_columns if infer_dtype(table.get_column(column)) not in _NUMERIC_OBJECTS
    ]
    table.temporal_columns = [column for column in other_columns if has_time_dtype(table.get_column(column))]
    table.detect_text_columns(other_columns)
    series = collect_table(table, options).series
    log.info("%s: %s", source, "; ".join(table.notes))
    return series
