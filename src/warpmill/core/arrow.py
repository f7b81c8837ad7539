"""Bulk string operations and zero-copy conversions with Arrow.

Arrays are built from buffers, because `pa.array` and `pa.scalar` import pandas, which takes longer than a small job.
"""

import re
from collections.abc import Buffer, Callable, Sequence
from functools import lru_cache, partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrays import compute_offsets
from warpmill.core.thread_pool import run_in_pool

STRING_TYPE = pa.large_string()
_MAX_THREAD_COUNT = 8
_FORMULA_PREFIX_PATTERN = re.compile(r"\s*[=@+-]|[\t\r]")
_SIGNED_NUMBER_PATTERN = re.compile(r"[-+][0-9]+(\.[0-9]+)?")


def map_in_threads[ItemT, ResultT](function: Callable[[ItemT], ResultT], items: Sequence[ItemT]) -> list[ResultT]:
    """Apply `function` to `items` in parallel, within Arrow's thread count, and return the results in order.

    If several calls fail, raise the exception of the first item.
    """
    if len(items) < 2:
        return list(map(function, items))
    thread_count = min(pa.cpu_count(), _MAX_THREAD_COUNT)
    return run_in_pool(thread_count, [partial(function, item) for item in items])


def wrap_numbers(values: np.ndarray) -> pa.Array:
    """Return `values` in C order as a one-dimensional Arrow array, without a copy if they are contiguous."""
    buffers = [None, pa.py_buffer(np.ascontiguousarray(values))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(values.dtype), values.size, buffers)


def wrap_strings(buffer: Buffer | np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Return the string array whose element i is `buffer[offsets[i]:offsets[i + 1]]`. `offsets` must be int64."""
    return pa.Array.from_buffers(STRING_TYPE, len(offsets) - 1, [None, pa.py_buffer(offsets), pa.py_buffer(buffer)])


def encode_strings(strings: Sequence[str]) -> pa.Array:
    """Encode `strings` in UTF-8 as an Arrow array."""
    encoded_strings = [string.encode() for string in strings]
    offsets = compute_offsets(list(map(len, encoded_strings)))
    return wrap_strings(b"".join(encoded_strings), offsets)


@lru_cache
def encode_scalar(string: str) -> pa.Scalar:
    """Encode `string` in UTF-8 as an Arrow scalar."""
    return encode_strings([string])[0]


def format_numbers(values: np.ndarray) -> pa.Array:
    """Format `values` in C order as strings, each with the fewest digits that parse back to the same value."""
    return wrap_numbers(values).cast(STRING_TYPE)


def to_numpy(values: pa.Array) -> np.ndarray:
    """Return a NumPy view of `values`, which must be numeric and have no nulls."""
    # Arrow's name for float32 is "float", which NumPy reads as float64.
    dtype = np.dtype("float32" if values.type == pa.float32() else str(values.type))
    buffer = values.buffers()[1] or b""
    return np.frombuffer(buffer, dtype, count=len(values), offset=values.offset * dtype.itemsize)


def to_string_list(strings: pa.Array) -> list[str]:
    """Convert `strings` to a list. This is many times faster than `to_pylist`, unless a string contains NUL."""
    split_strings = join_all_strings(strings, "\0").split("\0")
    return split_strings if len(split_strings) == len(strings) else strings.to_pylist()


def join_string_runs(strings: pa.Array, offsets: np.ndarray, separator: str) -> pa.Array:
    """Return the array whose element i is `strings[offsets[i]:offsets[i + 1]]` joined by `separator`."""
    runs = pa.LargeListArray.from_arrays(wrap_numbers(offsets), strings)
    return pc.binary_join(runs, encode_scalar(separator))


def join_all_strings(strings: pa.Array, separator: str = "") -> str:
    """Join `strings` by `separator` into one Python string."""
    return _join_to_scalar(strings, separator).as_py()


def join_columns(*columns: pa.Array | str, separator: str = "") -> pa.Array:
    """Join the cells of each row of `columns` by `separator`. A `str` column has that value in every row."""
    operands = [encode_scalar(column) if isinstance(column, str) else column for column in columns]
    return pc.binary_join_element_wise(*operands, encode_scalar(separator))


def format_lines(columns: Sequence[pa.Array | str], separator: str) -> pa.Buffer:
    """Return the rows of `columns` as UTF-8 lines, with `separator` between cells and a newline after each row."""
    rows = join_columns(*columns, separator=separator)
    return _join_to_scalar(join_columns(rows, "\n"), "").as_buffer()


def escape_cell(text: str, separator: str) -> str:
    """Escape user-supplied `text` for a table that is delimited by `separator`.

    Text that a spreadsheet evaluates as a formula is prefixed with an apostrophe. Text that contains a quote, a line
    break or `separator` is quoted.
    """
    if _FORMULA_PREFIX_PATTERN.match(text) and not _SIGNED_NUMBER_PATTERN.fullmatch(text):
        text = f"'{text}"
    if re.search(f'["\r\n{separator}]', text):
        return '"' + text.replace('"', '""') + '"'
    return text


def _join_to_scalar(strings: pa.Array, separator: str) -> pa.Scalar:
    return join_string_runs(strings, np.array([0, len(strings)]), separator)[0]
