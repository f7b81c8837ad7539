"""Write a matrix as a Parquet table with one row per pair.

One column per record would not scale, because Parquet stores metadata for every column.
"""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from warpmill.storage.matrix_store import MatrixStore


def write_matrix(store: MatrixStore, path: Path) -> None:
    """Write the pairs of `store` to `path`, one batch at a time."""
    ids_by_role = {role: pa.array(store.read_ids(role), pa.string()) for role in ("query", "reference")}
    tables = (_create_pair_table(batch, ids_by_role) for batch in store.iter_pairs())
    first_table = next(tables)
    with pq.ParquetWriter(path, first_table.schema, use_dictionary=list(ids_by_role)) as writer:
        writer.write_table(first_table)
        for table in tables:
            writer.write_table(table)


def _create_pair_table(batch: Mapping[str, np.ndarray], ids_by_role: Mapping[str, pa.Array]) -> pa.Table:
    """Convert `batch` to a table, with ids instead of record indices in the query and reference columns."""
    columns = dict(batch)
    for role, ids in ids_by_role.items():
        columns[role] = ids.take(batch[role])
    return pa.table(columns)
