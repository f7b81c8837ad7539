"""Parse batches of text cells as correctly rounded numbers, with Arrow."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrow import encode_scalar, encode_strings, map_in_threads, to_numpy, wrap_numbers
from warpmill.core.text import GROUP_SPACES, MISSING_VALUES, UNICODE_MINUS

# An Arrow cast continues after an invalid cell, and each one is slow, so this many cells are cast first as a probe.
CAST_PROBE_SIZE = 64
# Beside decimal commas, a point could be a thousands separator, so it becomes a character that does not parse.
_DECIMAL_COMMA_TRANSLATION = bytes.maketrans(b".,", b"!.")
# A comma in a position where a thousands separator cannot be.
_DECIMAL_COMMA = r",(\d\d?|\d{4,})(\D|$)|,\d{3}[eE]|(^|\D)0,\d|\d{4},\d"


class _Notation(NamedTuple):
    decimal_mark: str
    thousands_separators: str


_NOTATION_BY_DECIMAL = {"point": _Notation(".", f",{GROUP_SPACES}"), "comma": _Notation(",", f".{GROUP_SPACES}")}


class InvalidNumberError(Exception):
    """`cell`, at `index` in the concatenated batches, is not a number in the notation of the other cells."""

    def __init__(self, index: int, cell: str) -> None:
        super().__init__(index, cell)
        self.index = index
        self.cell = cell


def parse_batches(batches: Sequence[pa.Array], decimal: str, separator: str, dtype: str = "float64") -> np.ndarray:
    """Parse `batches` into one flat array of `dtype`, with NaN for missing values.

    `decimal` is the read option. If it is "auto", the notation follows from the cells and the file's `separator`.
    """
    for notation in _iterate_notations(batches, decimal, separator):
        arrays = map_in_threads(partial(_cast_cells, notation=notation, dtype=dtype), batches)
        valid_arrays = [array for array in arrays if array is not None]
        if len(valid_arrays) == len(arrays):
            return np.concatenate(valid_arrays)
    batch_index = [array is None for array in arrays].index(True)
    cells = batches[batch_index]
    index = bisect_left(range(len(cells)), True, key=lambda row: _cast_cells(cells[: row + 1], notation, dtype) is None)
    raise InvalidNumberError(sum(map(len, batches[:batch_index])) + index, cells[index].as_py())


def _iterate_notations(batches: Sequence[pa.Array], decimal: str, separator: str) -> Iterator[_Notation]:
    """Yield the notation of `decimal`, or else the plain notation and each that a cell of `batches` proves."""
    if decimal != "auto":
        yield _NOTATION_BY_DECIMAL[decimal]
        return
    yield _Notation(".", GROUP_SPACES)
    for pattern, notation in (
        (r",\d" if separator == ";" else _DECIMAL_COMMA, _Notation(",", GROUP_SPACES)),
        (r"\d\.\d{3}(,|\.\d{3})", _NOTATION_BY_DECIMAL["comma"]),
        (r"\d,\d{3}(\.|,\d{3})", _NOTATION_BY_DECIMAL["point"]),
    ):
        probes = [cells[:CAST_PROBE_SIZE] for cells in batches[:1]]
        if any(pc.any(pc.match_substring_regex(cells, pattern)).as_py() for cells in [*probes, *batches]):
            yield notation


def _cast_cells(cells: pa.Array, notation: _Notation, dtype: str) -> np.ndarray | None:
    """Return the values of `cells` in `notation`, or None if any cell is invalid."""

    def cast_normalized_cells(strings: pa.Array, step_count: int) -> pa.Array:
        for normalize_cells in steps[:step_count]:
            strings = normalize_cells(strings)
        if notation.decimal_mark == ",":
            # Concatenation copies a slice, whose buffers would otherwise be those of the whole batch.
            _, offsets, text = pa.concat_arrays([strings]).buffers()
            text = pa.py_buffer(text.to_pybytes().translate(_DECIMAL_COMMA_TRANSLATION))
            strings = pa.Array.from_buffers(strings.type, len(strings), [None, offsets, text])
        return strings.cast(dtype)

    # Most files require none of these steps, so each is added only after a cast without it fails.
    steps = (pc.ascii_trim_whitespace, _replace_missing_values, partial(_remove_digit_grouping, notation=notation))
    probe = cells.take(wrap_numbers(np.arange(0, len(cells), len(cells) // CAST_PROBE_SIZE + 1)))
    for step_count in range(len(steps) + 1):
        try:
            cast_normalized_cells(probe, step_count)
            return to_numpy(cast_normalized_cells(cells, step_count))
        except pa.ArrowInvalid:
            continue
    return None


def _replace_missing_values(cells: pa.Array) -> pa.Array:
    missing_mask = pc.is_in(pc.ascii_lower(cells), encode_strings(list(MISSING_VALUES)))
    return pc.if_else(missing_mask, encode_scalar("nan").cast(cells.type), cells)


def _remove_digit_grouping(cells: pa.Array, notation: _Notation) -> pa.Array:
    """Remove the thousands separators of `notation` from `cells`, and normalise Unicode spaces and minus signs."""
    cells = _replace_missing_values(pc.replace_substring(pc.utf8_trim_whitespace(cells), UNICODE_MINUS, "-"))
    separator = f"[{notation.thousands_separators}]"
    pattern = rf"^[-+]?[1-9]\d{{0,2}}({separator}\d{{3}})+([{notation.decimal_mark}]\d*)?$"
    return pc.if_else(pc.match_substring_regex(cells, pattern), pc.replace_substring_regex(cells, separator, ""), cells)
