"""Read series from Parquet: a table of numbers, or a column of lists."""

import logging
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from warpmill.core.arrow import wrap_numbers
from warpmill.core.collection import Collection, create_flat_series_collection
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers.roles import ColumnRoles, Role
from warpmill.formats.readers.table import ColumnTable, Table, cast_to_floats, create_choice_error, is_numeric_type
from warpmill.formats.readers.wide_table import assign_named_keys, is_ucr_split, read_keys

log = logging.getLogger(__name__)

_LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


def read_file(path: Path, options: ReadOptions) -> Table | Collection:
    """Read `path` as series if its samples are in lists, or else as a table whose first columns are a pandas index."""
    with wrap_read_errors(path, "it as Parquet"), pq.ParquetFile(path, page_checksum_verification=True) as file:
        cells, index_count = _move_index_first(file.read())
    if cells.num_columns == index_count:
        raise WarpmillError(f"{path}: the table has no columns")
    names = cells.column_names
    if index_count == 1 and names[0].startswith("__index_level_"):
        names[0] = ""
    table = ColumnTable(
        source=str(path),
        names=names,
        row_numbers=np.arange(len(cells)),
        index_count=index_count,
        decimal=options.decimal,
        cells=cells,
    )
    types = cells.schema.types
    nested_columns = [column for column, data_type in enumerate(types) if pa.types.is_nested(data_type)]
    table.temporal_columns = [column for column, data_type in enumerate(types) if pa.types.is_temporal(data_type)]
    with wrap_read_errors(path, "a column as text"):
        table.detect_text_columns(
            [
                column
                for column, data_type in enumerate(types)
                if not is_numeric_type(data_type) and column not in nested_columns
            ]
        )
    roles = ColumnRoles(table, options)
    list_columns = [column for column in nested_columns if roles.roles[column] in (Role.NUMBER, Role.SAMPLE)]
    if not list_columns or not table.row_count:
        return table
    if len(list_columns) > 1 and roles.roles[list_columns[0]] is Role.NUMBER:
        choice = {"value_column": table.format_columns(list_columns)}, "if they are channels, or to one of them"
        raise create_choice_error(table.source, "several columns contain lists", choice)
    return _collect_lists(table, roles, table.find_columns(options.value_column, "value_column") or list_columns)


def _move_index_first(cells: pa.Table) -> tuple[pa.Table, int]:
    """Return `cells` with any pandas index other than the default as the first columns, and their number."""
    levels = (cells.schema.pandas_metadata or {}).get("index_columns", [])
    if levels and isinstance(level := levels[0], dict):
        index = np.arange(level["start"], level["stop"], level["step"])
        if len(index) == len(cells) and not np.array_equal(index, np.arange(len(cells))):
            return cells.add_column(0, level.get("name") or "", wrap_numbers(index)), 1
    names = cells.column_names
    index_columns = [names.index(level) for level in levels if level in names]
    other_columns = [column for column in range(len(names)) if column not in index_columns]
    return cells.select(index_columns + other_columns) if index_columns else cells, len(index_columns)


def _collect_lists(table: ColumnTable, roles: ColumnRoles, list_columns: list[int]) -> Collection:
    """Collect one series per row, whose channels are the `list_columns`."""
    if roles.options.series_in == "columns" or roles.options.order_by:
        raise WarpmillError(f"{table.source}: series_in and order_by do not apply to a column of lists")
    if any(pa.types.is_nested(table.cells[column].type) for column in roles.find_columns(Role.ID, Role.LABEL)):
        raise WarpmillError(f"{table.source}: a column of lists cannot contain the ids or the labels")
    roles.assign_role(list_columns, Role.SAMPLE)
    assign_named_keys(roles)
    if is_ucr_split(table.source) and Role.LABEL not in roles.roles and roles.first_column not in list_columns:
        roles.roles[roles.first_column] = Role.LABEL
    integer_columns = [
        c for c in roles.find_columns(Role.NUMBER, Role.UNSELECTED) if pa.types.is_integer(table.cells[c].type)
    ]
    if not table.index_count and not roles.find_columns(Role.ID):
        roles.assign_role(sorted(integer_columns + roles.find_columns(Role.TEXT, Role.TIME))[:1], Role.ID)
    ids, labels = read_keys(roles, len(table.names))
    lengths_by_column = [_get_list_lengths(table, column, table.cells[column]) for column in list_columns]
    if (invalid_rows := np.flatnonzero(np.ptp(lengths_by_column, axis=0))).size:
        raise WarpmillError(f"{table.locate_row(invalid_rows[0])}: the channels differ in length")
    values = np.hstack([_flatten_column(table, column, lengths_by_column[0]) for column in list_columns])
    log.info(
        "%s: the samples are in %s; %s", table.source, table.describe_columns(list_columns), "; ".join(table.notes)
    )
    return create_flat_series_collection(values, lengths_by_column[0], ids, labels, table.source)


def _flatten_column(table: ColumnTable, column: int, lengths: np.ndarray) -> np.ndarray:
    """Return a `column` of lists of `lengths` as one channel, or of nested (time, channels) lists as several."""
    values = pc.list_flatten(table.cells[column])
    channel_count = 1
    if isinstance(values.type, _LIST_TYPES) and len(values):
        channel_counts = _get_list_lengths(table, column, values)
        channel_count = channel_counts[0]
        if (invalid_samples := np.flatnonzero(channel_counts != channel_count)).size:
            location = table.locate_row(int(np.searchsorted(lengths.cumsum(), invalid_samples[0], side="right")))
            raise WarpmillError(f"{location}: nested lists must be (time, channels), with {channel_count} channels")
        values = pc.list_flatten(values)
    if not is_numeric_type(values.type):
        raise WarpmillError(f"{table.source}: {table.describe_columns([column])} contains {values.type}, not numbers")
    return cast_to_floats(values).reshape(lengths.sum(), channel_count)


def _get_list_lengths(table: Table, column: int, lists: pa.ChunkedArray) -> np.ndarray:
    """Return the lengths of `lists`, which are cells of `column`, and reject any other type."""
    if not isinstance(lists.type, _LIST_TYPES):
        raise WarpmillError(f"{table.source}: {table.describe_columns([column])} contains {lists.type}, not lists")
    return pc.list_value_length(lists).fill_null(0).to_numpy().astype(np.int64)
