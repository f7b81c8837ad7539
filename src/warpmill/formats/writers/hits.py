"""Write the details of hits as a table, as BLAST's tabular format or as PAF."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrow import (
    STRING_TYPE,
    encode_scalar,
    encode_strings,
    escape_cell,
    format_lines,
    format_numbers,
    join_columns,
    to_numpy,
    wrap_numbers,
)
from warpmill.storage.layout import HIT_ARRAYS, TEXT_ARRAYS

if TYPE_CHECKING:
    import pandas

    from warpmill.storage.matrix_store import MatrixStore

type Columns = Mapping[str, pa.Array]

_ROLES = ("query", "reference")
_PERCENTAGE_DECIMALS = 3
_UNKNOWN_EVALUE = "-1"  # This and the next value are those that vsearch writes.
_UNKNOWN_BIT_SCORE = "0"
_UNKNOWN_MAPPING_QUALITY = "255"


def name_hits(table: pa.Table, texts: Mapping[str, pa.Array], measure: str) -> dict[str, pa.Array]:
    """Return the columns that users see for the hits of `table`, whose values are of `measure`.

    `texts` has the ids and any labels, by their names in `TEXT_ARRAYS`.
    """
    columns = {}
    for name in HIT_ARRAYS:
        if name in table.column_names:
            columns[measure if name == "value" else name] = table[name].combine_chunks()
    return columns | {name: strings.take(columns[name.removesuffix("_label")]) for name, strings in texts.items()}


def join_hit_batches(batches: Iterable[Columns]) -> "pandas.DataFrame":
    """Concatenate `batches` of `name_hits`, of which there is at least one."""
    return pa.concat_tables(map(pa.table, batches)).to_pandas()


def write_matrix(store: "MatrixStore", path: Path) -> None:
    """Write the hits of `store` to `path`, in the format that its extension selects."""
    extension = path.suffix.lower()
    if extension == ".parquet":
        _write_parquet(path, iter_named_hits(store))
        return
    with path.open("wb") as file:
        if extension in _LINE_FORMATS:
            for columns in iter_named_hits(store, partial(re.sub, r"\s", "_")):
                # These formats have no coordinates for an empty alignment.
                indices = wrap_numbers(np.flatnonzero(to_numpy(columns["alignment_length"])))
                aligned_columns = {name: column.take(indices) for name, column in columns.items()}
                file.write(_format_rows(_LINE_FORMATS[extension](aligned_columns), "\t"))
            return
        separator = "\t" if extension == ".tsv" else ","
        for batch_index, columns in enumerate(iter_named_hits(store, partial(escape_cell, separator=separator))):
            if batch_index == 0:
                file.write(f"{separator.join(columns)}\n".encode())
            file.write(_format_rows(columns.values(), separator))


def iter_named_hits(store: "MatrixStore", format_text: Callable[[str], str] = str) -> Iterator[dict[str, pa.Array]]:
    """Yield at least one batch of `name_hits` for `store`. `format_text` converts each id and label."""
    from warpmill.storage.hit_arrays import iter_hit_tables

    strings = [*map(store.read_ids, _ROLES), *map(store.read_labels, _ROLES)]
    texts = {
        name: encode_strings(list(map(format_text, items)))
        for name, items in zip(TEXT_ARRAYS, strings, strict=True)
        if items is not None
    }
    return (name_hits(table, texts, store.measure) for table in iter_hit_tables(store.location))


def _write_parquet(path: Path, batches: Iterator[dict[str, pa.Array]]) -> None:
    """Write `batches`, of which there is at least one, to `path`."""
    import pyarrow.parquet as pq

    tables = map(pa.table, batches)
    first_table = next(tables)
    with pq.ParquetWriter(path, first_table.schema) as writer:
        for table in chain([first_table], tables):
            writer.write_table(table)


def _format_rows(columns: Iterable[pa.Array | str], separator: str) -> pa.Buffer:
    """Return the lines of `columns`, with `separator` between cells."""
    return format_lines(
        [column if isinstance(column, str) else column.cast(STRING_TYPE) for column in columns], separator
    )


def _list_blast_columns(hits: Columns) -> list[pa.Array | str]:
    """Return the 12 columns of BLAST's `-outfmt 6` for `hits`. A range on the minus strand has its end first."""
    is_reversed = pc.equal(hits["strand"], encode_scalar("-"))
    query_first, reference_first = (wrap_numbers(to_numpy(hits[f"{role}_start"]) + 1) for role in _ROLES)
    scale = 10**_PERCENTAGE_DECIMALS
    units, decimals = np.divmod(np.rint(to_numpy(hits["identity"]) * (100 * scale)).astype(np.int64), scale)
    padded_decimals = pc.ascii_lpad(format_numbers(decimals), _PERCENTAGE_DECIMALS, "0")
    return [
        hits["query"],
        hits["reference"],
        join_columns(format_numbers(units), padded_decimals, separator="."),
        hits["alignment_length"],
        hits["mismatches"],
        hits["gap_opens"],
        query_first,
        hits["query_end"],
        pc.if_else(is_reversed, hits["reference_end"], reference_first),
        pc.if_else(is_reversed, reference_first, hits["reference_end"]),
        _UNKNOWN_EVALUE,
        _UNKNOWN_BIT_SCORE,
    ]


def _list_paf_columns(hits: Columns) -> list[pa.Array | str]:
    """Return the 12 columns of PAF for `hits`, and the tags of the edit distance and the CIGAR string."""
    edit_counts = to_numpy(hits["alignment_length"]) - to_numpy(hits["matches"])
    return [
        *(hits[name] for name in ("query", "query_length", "query_start", "query_end", "strand")),
        *(hits[name] for name in ("reference", "reference_length", "reference_start", "reference_end")),
        hits["matches"],
        hits["columns"],
        _UNKNOWN_MAPPING_QUALITY,
        join_columns("NM:i:", format_numbers(edit_counts)),
        join_columns("cg:Z:", hits["cigar"]),
    ]


_LINE_FORMATS = {".b6": _list_blast_columns, ".paf": _list_paf_columns}
