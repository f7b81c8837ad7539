"""Choose whether the series of a table are its rows, its columns, or groups of rows, and collect them."""

import logging
from itertools import compress
from typing import NamedTuple

import numpy as np

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import ID_NAMES, LABEL_NAMES, TIME_NAMES, TOTAL_NAMES, format_excerpt
from warpmill.formats.readers.long_table import collect_long_table, infer_long_options
from warpmill.formats.readers.roles import ColumnRoles, Role
from warpmill.formats.readers.sample_order import order_rows
from warpmill.formats.readers.table import HEAD_ROW_COUNT, Choice, Table, create_choice_error
from warpmill.formats.readers.times import TIME_UNITS, is_whole
from warpmill.formats.readers.wide_table import check_first_column, collect_rows, is_total, is_ucr_split

log = logging.getLogger(__name__)

_LONG_CONDITION = "if each row is one sample"
_COUNTER_NAMES = frozenset({"record", "rec", "recno", "#", "no", "no.", "row", "scan", "sample", "counter", "index"})
_MIN_COUNTER_LENGTH = 10
_MIN_UNIT_STEP_FRACTION = 0.9  # The other steps of a counter are gaps or restarts.


class TableSeries(NamedTuple):
    series: Collection
    has_series_in_columns: bool = False


def collect_table(table: Table, options: ReadOptions, expects_one_series: bool = False) -> TableSeries:
    """Collect the series of `table` that `options` select. With `expects_one_series`, require one, or its channels."""
    if not table.row_count:
        raise WarpmillError(f"{table.source}: there are no rows of data, only a header or lines of text")
    table = _drop_totals(table)
    is_tall = table.has_header and table.row_count > len(table.names) and not options.id_column
    has_series_in_columns = options.series_in == "columns" or (expects_one_series and is_tall)
    if options.value_column:
        return TableSeries(collect_long_table(ColumnRoles(table, options)))
    if len(table.names) == table.index_count + 1 and table.index_count < 2 and not options.columns:
        if options.first_column in ("id", "label"):
            raise WarpmillError(f"{table.source}: first_column is {options.first_column}, but there is no other column")
        if not options.order_by and not options.id_column:
            table.notes.append("the only column is one series")
            ids = table.names[-1:] if options.series_in == "columns" else None
            samples = table.read_numbers([table.index_count])
            return TableSeries(create_series_collection(samples.T, ids, source=table.source))
    if has_series_in_columns:
        return TableSeries(_collect_columns(ColumnRoles(table, options)), has_series_in_columns=True)
    if options.order_by and table.index_count < 2:
        raise WarpmillError(f"{table.source}: order_by requires value_column, or series_in set to columns")
    roles = ColumnRoles(table, options)
    if expects_one_series and table.row_count > 1:
        reason = f"expected one series, found {table.row_count} rows of {len(table.names)} columns"
        value_options = {"value_column": table.format_columns(roles.find_sample_columns()[-1:])}
        choices = ({"series_in": "columns"}, "if the columns are its channels"), (value_options, "to read only that")
        raise create_choice_error(table.source, reason, *choices)
    if options.series_in == "auto" and not expects_one_series and table.row_count > 1:
        long_options: dict[str, str] = {}
        has_repeated_times = False
        if options.first_column == "auto" and not roles.has_dated_header:
            long_options, has_repeated_times = infer_long_options(roles)
        if long_options and _has_long_index(roles, long_options):
            return collect_table(table, options.model_copy(update=long_options))
        _reject_rows_of_samples(roles, long_options, has_repeated_times)
    return TableSeries(collect_rows(roles, expects_one_series))


def _drop_totals(table: Table) -> Table:
    """Return `table` without the rows whose first cell is the name of a total, if its last row is one of them."""
    if len(table.names) == 1:
        return table
    name = table.select_rows(slice(table.row_count - 1, None)).read_strings(0)[0]
    if name.lower() not in TOTAL_NAMES:
        return table
    other_rows = np.flatnonzero(np.array(table.read_strings(0), object) != name)
    if not other_rows.size:
        return table
    log.warning("%s: %r is skipped as a total; rename it to read it", table.locate_row(-1), name)
    return table.select_rows(other_rows)


def _has_long_index(roles: ColumnRoles, long_options: dict[str, str]) -> bool:
    """Return whether the table has an index of ids and then times, as in sktime, that `long_options` describe."""
    table = roles.table
    time_column = table.index_count - 1
    has_times = time_column in roles.named_time_columns or len(table.names) == table.index_count + 1
    has_index_ids = table.find_columns(long_options["id_column"], "id_column")[-1] < time_column
    return has_times and has_index_ids and not roles.options.columns


def _reject_rows_of_samples(roles: ColumnRoles, long_options: dict[str, str], has_repeated_times: bool) -> None:
    """Reject a table whose rows have times, or which `long_options` would read, because rows may not be series."""
    table = roles.table
    time_columns, possible_columns = roles.infer_time_columns()
    if is_ucr_split(table.source) or roles.has_dated_header:
        possible_columns = []
    columns = [*time_columns, *possible_columns, *roles.find_named_columns(TIME_NAMES - {"t"} | frozenset(TIME_UNITS))]
    if roles.has_dated_header:
        columns = [column for column in columns if column <= roles.first_column]
    if not columns and not long_options:
        return
    reason = "the ids repeat as in a long table"
    choices: list[Choice] = [(long_options, _LONG_CONDITION)] if long_options else []
    if columns and not has_repeated_times:
        verb = "could have" if columns == possible_columns else "has"
        reason = f"each row {verb} a time, such as {format_excerpt(roles.head.read_strings(columns[0])[0])}"
        exclusion = table.create_exclusion(possible_columns) if possible_columns else {}
        choices.insert(0, ({"series_in": "columns", **exclusion}, "if each column is a series"))
    rows_options = {"series_in": "rows"}
    if roles.roles[roles.first_column] is Role.NUMBER and roles.first_column in columns:
        choices.append((rows_options | {"first_column": "id"}, "if each row is a series with an id"))
        rows_options["first_column"] = "value"
    raise create_choice_error(table.source, reason, *choices, (rows_options, "if each row is a series"))


def _collect_columns(roles: ColumnRoles) -> Collection:
    """Collect each numeric column that contains neither times nor row names as a series."""
    table, options = roles.table, roles.options
    if Role.LABEL in roles.roles or options.id_column:
        raise WarpmillError(f"{table.source}: no column can contain labels or ids if each column is a series")
    time_columns, possible_columns = roles.infer_time_columns()
    long_options, has_repeated_times = infer_long_options(roles) if time_columns else ({}, False)
    if has_repeated_times and not options.order_by:
        choices = (long_options | {"series_in": "auto"}, _LONG_CONDITION), ({"order_by": "none"}, "to read the columns")
        raise create_choice_error(table.source, "the times repeat as in a long table", *choices)
    if possible_columns:
        raise _create_time_error(roles, possible_columns)
    if any(roles.roles[column] is Role.NUMBER for column in time_columns):
        # Months or hours, which are not monotonic, may be in further columns.
        unit_columns = roles.find_named_columns(frozenset(TIME_UNITS))
        unit_columns = [column for column in unit_columns if is_whole(roles.read_head_numbers(column))]
        time_columns = sorted({*time_columns, *unit_columns})
    text_columns = [column for column in roles.find_columns(Role.TEXT) if column not in time_columns]
    roles.assign_role(time_columns, Role.TIME)
    roles.has_series_in_columns = True
    if roles.first_column in roles.find_named_columns(ID_NAMES | LABEL_NAMES):
        roles.roles[roles.first_column] = Role.ID
    roles.warn_about_columns([column for column in text_columns if column > roles.first_column], "skipped as text")
    columns = roles.find_sample_columns()
    samples = table.read_numbers(columns)
    if roles.roles[roles.first_column] is Role.NUMBER and not time_columns and len(columns) > 1:
        check_first_column(roles, samples, [({"first_column": "id"}, "if it contains times or row numbers")])
    if time_columns and len(columns) > 1 and (skipped_columns := _find_counters_and_total(roles, columns, samples)):
        roles.warn_about_columns(skipped_columns, "skipped as a counter or a total; set columns to override this")
        samples = samples[:, ~np.isin(columns, skipped_columns)]
        columns = [column for column in columns if column not in skipped_columns]
    row_order = order_rows(roles, np.zeros(table.row_count, np.int32), time_columns)
    table.notes.append("each column is a series")
    if time_columns:
        table.notes.append(f"the times are in {table.describe_columns(time_columns)}")
    ids = [table.names[column] for column in columns]
    return create_series_collection(samples[row_order].T, ids, source=table.source)


def _find_counters_and_total(roles: ColumnRoles, columns: list[int], samples: np.ndarray) -> list[int]:
    """Return those `columns` of `samples` that count the rows or sum the others, and are named accordingly.

    Reject a counter with another name among the leading columns of integers.
    """
    head = samples[:HEAD_ROW_COUNT]
    is_counter = (np.diff(head, axis=0) == 1).sum(axis=0) >= _MIN_UNIT_STEP_FRACTION * (len(head) - 1)
    counters = [column for column in compress(columns, is_counter) if roles.roles[column] is Role.NUMBER]
    skipped_columns = [column for column in counters if roles.table.names[column].lower() in _COUNTER_NAMES]
    if len(counters) < len(columns) and len(head) >= _MIN_COUNTER_LENGTH:
        for column in counters:
            stop = columns.index(column) + 1
            if column not in skipped_columns and stop < len(columns) and is_whole(head[:, :stop]):
                raise _create_time_error(roles, columns[:stop])
    if columns[-1] in roles.find_named_columns(TOTAL_NAMES) and is_total(head[:, ~np.isin(columns, skipped_columns)]):
        skipped_columns.append(columns[-1])
    return skipped_columns


def _create_time_error(roles: ColumnRoles, columns: list[int]) -> WarpmillError:
    """Return the error for numeric `columns` that are either times or series."""
    table = roles.table
    reason = f"{table.describe_columns(columns)} could contain times or be a series"
    exclusion = table.create_exclusion(columns), "to skip it"
    return create_choice_error(table.source, reason, exclusion, roles.create_sample_choice("if it is a series"))
