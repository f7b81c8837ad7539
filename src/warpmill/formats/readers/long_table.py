"""Recognise and collect a long table, which has one sample per row."""

import numpy as np

from warpmill.core.collection import Collection, create_flat_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.roles import ColumnRoles, Role
from warpmill.formats.readers.sample_order import find_time_decrease, order_rows, select_sort_columns
from warpmill.formats.readers.table import create_choice_error
from warpmill.formats.readers.times import is_evenly_spaced, is_whole

_MAX_CANDIDATE_COUNT = 8  # The columns that are tested for ids, or for times without a name of time.
_MAX_SHORT_ROW_COUNT = 10_000
_MIN_EPOCH_TIME = 1e9
_MIN_GRID_LENGTH = 4  # Fewer times are too often evenly spaced or shared by chance.


def collect_long_table(roles: ColumnRoles) -> Collection:
    """Group the samples in the option `value_column` by `id_column`, or collect them as one series."""
    table, options = roles.table, roles.options
    if options.first_column != "auto" or options.series_in == "columns" or options.columns:
        raise WarpmillError(f"{table.source}: first_column, series_in and columns do not apply with value_column")
    series_indices, ids = np.zeros(table.row_count, np.int32), None
    if id_columns := table.find_columns(options.id_column, "id_column"):
        table.notes.append(f"a long table with ids in {options.id_column!r} and samples in {options.value_column!r}")
        series_indices, ids = table.read_categories(id_columns, "id")
    else:
        table.notes.append(f"the samples of one series are in {options.value_column!r}")
    values = table.read_numbers(table.find_columns(options.value_column, "value_column"))
    time_columns = [] if options.order_by else _find_time_columns(roles, series_indices, id_columns)
    _reject_repeated_times(roles, id_columns, time_columns)
    row_order = order_rows(roles, series_indices, time_columns)
    labels = None
    for label_column in roles.find_columns(Role.LABEL):
        row_labels = np.array(table.read_labels(label_column), object)
        first_labels = row_labels[np.unique(series_indices, return_index=True)[1]]
        if (invalid_rows := np.flatnonzero(first_labels[series_indices] != row_labels)).size:
            raise WarpmillError(f"{table.locate_row(invalid_rows[0])}: the label changes within a series")
        labels = first_labels.tolist()
    return create_flat_series_collection(values[row_order], np.bincount(series_indices), ids, labels, table.source)


def infer_long_options(roles: ColumnRoles) -> tuple[dict[str, str], bool]:
    """Return the options that read the table as a long one, if its ids repeat, and whether its times repeat too."""
    table = roles.table
    last_level = [] if roles.header_family else list(range(1, table.index_count))[-1:]
    time_columns = roles.named_time_columns or last_level
    numeric_columns = [column for column in roles.find_columns(Role.NUMBER, Role.SAMPLE) if column not in time_columns]
    if not table.has_header or not numeric_columns:
        return {}, False
    candidates = roles.find_columns(Role.ID, Role.TEXT, Role.ROW_NUMBER)
    # In a short table, distinct times exclude numeric ids more cheaply than a test of each column does.
    has_distinct_times = (
        table.row_count < _MAX_SHORT_ROW_COUNT and table.count_keys(time_columns or [0]) == table.row_count
    )
    if (time_columns or not candidates) and not has_distinct_times:
        leading_columns = numeric_columns[:-1][: _MAX_CANDIDATE_COUNT if time_columns else 1]
        candidates += [column for column in leading_columns if is_whole(roles.read_head_numbers(column))]
    candidates = [column for column in candidates if column not in time_columns and table.has_repeated_head(column)]
    has_repeated_times = bool(candidates and time_columns) and table.count_keys(time_columns) < table.row_count
    if time_columns and not has_repeated_times:
        candidates = [column for column in candidates if column in table.text_columns]
    id_columns = []
    for column in candidates:
        if table.count_keys([column]) > 1 and all(roles.head.read_strings(column)):
            id_columns.append(column)
            if not time_columns or table.count_keys(id_columns + time_columns) == table.row_count:
                break
    else:
        id_columns = [column for column in id_columns if column in table.text_columns][:1]
    if not id_columns:
        return {}, False
    series_indices = table.encode_columns(id_columns)[0]
    value_columns = [column for column in numeric_columns if column not in id_columns]
    time_columns = time_columns or _find_unnamed_times(roles, series_indices, value_columns[:-1])[:1]
    value_columns = [column for column in value_columns if column not in time_columns]
    if not time_columns and len(value_columns) > 1 and "value" not in map(str.lower, table.names):
        return {}, False
    options = {"id_column": table.format_columns(id_columns), "value_column": table.format_columns(value_columns)}
    if not roles.options.order_by and find_time_decrease(roles, series_indices, time_columns) is not None:
        options["order_by"] = select_sort_columns(roles, series_indices, time_columns)
    return options, has_repeated_times


def _reject_repeated_times(roles: ColumnRoles, id_columns: list[int], time_columns: list[int]) -> None:
    """Reject `time_columns` that repeat within the series of `id_columns`, if a text column separates those rows."""
    head = roles.head
    key_columns = id_columns + time_columns
    for column in roles.find_columns(Role.TEXT) if time_columns else []:
        key_count = max(head.count_keys(key_columns), head.count_keys([column]))
        if key_count < head.count_keys([*key_columns, column]) == head.row_count:
            reason = f"the times repeat within a series, once for each value of {head.describe_columns([column])}"
            id_choice = {"id_column": head.format_columns([*id_columns, column])}, "to separate the series"
            raise create_choice_error(head.source, reason, id_choice, ({"order_by": "none"}, "to keep the rows"))


def _find_time_columns(roles: ColumnRoles, series_indices: np.ndarray, id_columns: list[int]) -> list[int]:
    """Return the columns of timestamps or with a name of time, or else those that have the content of times."""
    table = roles.table
    columns = [column for column in roles.named_time_columns if column not in id_columns]
    columns = [column for column in columns if column not in table.text_columns or roles.roles[column] is Role.TIME]
    first_series_rows = np.flatnonzero(series_indices[: roles.head.row_count] == 0)
    if any(np.ptp(roles.head.encode_columns([column])[0][first_series_rows]) for column in columns):
        return columns
    other_columns = [column for column in roles.find_columns(Role.UNSELECTED) if column not in columns]
    return columns + _find_unnamed_times(roles, series_indices, other_columns + list(range(1, table.index_count)))


def _find_unnamed_times(roles: ColumnRoles, series_indices: np.ndarray, columns: list[int]) -> list[int]:
    """Return the `columns` whose values are distinct within a series, and are shared, evenly spaced or epoch times."""
    row_masks = [series_indices == index for index in range(min(2, series_indices.max() + 1))]
    time_columns = []
    for column in columns[:_MAX_CANDIDATE_COUNT]:
        for values in roles.table.read_times(column)[:1]:
            groups = sorted((np.sort(values[mask]) for mask in row_masks), key=len)
            if len(groups[0]) < 2 or not all((np.diff(group) > 0).all() for group in groups):
                continue
            shared_count = np.isin(groups[0], groups[1]).sum() if len(groups) > 1 else 0
            is_shared = shared_count == len(groups[0]) or shared_count >= max(_MIN_GRID_LENGTH, len(groups[0]) / 2)
            is_even = len(groups[0]) >= _MIN_GRID_LENGTH and all(map(is_evenly_spaced, groups))
            if is_shared or is_even or groups[0][0] >= _MIN_EPOCH_TIME:
                time_columns.append(column)
    return time_columns
