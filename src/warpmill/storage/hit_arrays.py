"""The details of the hits in a matrix store: one array for each column, in the order of the neighbours or pairs."""

from collections.abc import Iterable, Iterator

import numpy as np
import pyarrow as pa
import zarr

from warpmill.core.arrow import STRING_TYPE, encode_strings, to_numpy, to_string_list, wrap_numbers
from warpmill.storage.groups import ValidatedGroup, create_array, plan_row_chunks
from warpmill.storage.layout import HIT_ARRAYS, HIT_DIMENSION

_CHUNK_HIT_COUNT = 1 << 16


def convert_hit_columns(table: pa.Table) -> dict[str, np.ndarray]:
    """Return the columns of `table` by the names of their arrays."""
    arrays = {}
    for name in table.column_names:
        column = table[name].combine_chunks()
        is_text = column.type == STRING_TYPE
        arrays[HIT_ARRAYS[name]] = (
            np.array(to_string_list(column), np.dtypes.StringDType()) if is_text else to_numpy(column)
        )
    return arrays


def write_hit_arrays(group: zarr.Group, hit_count: int, tables: Iterable[pa.Table]) -> None:
    """Write the `hit_count` rows of `tables`, of which there is at least one, to `group`."""
    shape = (hit_count,)
    chunk_shape = plan_row_chunks(shape, _CHUNK_HIT_COUNT)
    arrays: dict[str, zarr.Array] = {}
    offset = 0
    for table in tables:
        for name, values in convert_hit_columns(table).items():
            if name not in arrays:
                arrays[name] = create_array(group, name, (HIT_DIMENSION,), shape, values.dtype, chunk_shape)
            arrays[name][offset : offset + len(table)] = values
        offset += len(table)


def iter_hit_tables(location: str) -> Iterator[pa.Table]:
    """Yield at least one table of the hits in the store at `location`, which must have details."""
    group = ValidatedGroup(location, "matrix")
    array_names = {column: name for column, name in HIT_ARRAYS.items() if name in group.arrays}
    hit_count = group.arrays[HIT_ARRAYS["query"]].size
    for start in range(0, max(hit_count, 1), _CHUNK_HIT_COUNT):
        arrays = (group.read_array(name, slice(start, start + _CHUNK_HIT_COUNT)) for name in array_names.values())
        columns = [
            wrap_numbers(array) if array.dtype.kind in "if" else encode_strings(array.tolist()) for array in arrays
        ]
        yield pa.Table.from_arrays(columns, list(array_names))
