"""The table of a subsequence search."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    import pandas


class HitTable(NamedTuple):
    """The columns of the table. `query` and `recording` contain ids, and `rank` starts at 1."""

    query: Sequence[str]
    recording: Sequence[str]
    rank: np.ndarray
    start: np.ndarray
    end: np.ndarray
    distance: np.ndarray

    def create_frame(self) -> "pandas.DataFrame":
        import pandas as pd

        ids = {"query": pd.array(self.query, "str"), "recording": pd.array(self.recording, "str")}
        return pd.DataFrame(self._asdict() | ids)

    def write_file(self, path: Path, provenance: Mapping[str, object]) -> None:
        """Write the table to `path`, as TSV, CSV, or Parquet with `provenance`, by the extension."""
        import pyarrow as pa

        from warpmill.core.arrow import encode_strings, wrap_numbers
        from warpmill.formats.writers.tables import write_rows, write_table

        numbers = (self.rank, self.start, self.end, self.distance)
        if path.suffix.lower() == ".parquet":
            columns = [encode_strings(self.query), encode_strings(self.recording), *map(wrap_numbers, numbers)]
            write_table(pa.Table.from_arrays(columns, names=self._fields), path, provenance)
            return
        distances = map(float, map(str, self.distance))  # These have the fewest digits that identify a float32.
        integers = (column.tolist() for column in numbers[:-1])
        write_rows(path, self._fields, zip(self.query, self.recording, *integers, distances, strict=True))
