"""Sort the rows of a table by time, or check that they are in order of time."""

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.formats.readers.roles import ColumnRoles, Role
from warpmill.formats.readers.table import create_choice_error
from warpmill.formats.readers.times import TIME_UNITS

_UNITS_WITHIN_YEAR = frozenset(TIME_UNITS) - {"year", "date"}


def order_rows(roles: ColumnRoles, series_indices: np.ndarray, time_columns: list[int]) -> np.ndarray | slice:
    """Return the rows grouped by `series_indices`, each group sorted by the option `order_by` or else in file order.

    Without that option, reject a file order that contradicts `time_columns`.
    """
    table, order_by = roles.table, roles.options.order_by
    row_order = _group_rows(series_indices)
    if order_by is None and (row := find_time_decrease(roles, series_indices, time_columns)) is not None:
        references = select_sort_columns(roles, series_indices, time_columns)
        choices = ({"order_by": references}, "to sort the samples"), ({"order_by": "none"}, "to keep the file's order")
        raise create_choice_error(table.locate_row(row), f"{references!r} decreases within a series", *choices)
    if order_by in (None, "none"):
        return row_order
    keys = [_read_sort_key(roles, column) for column in table.find_columns(order_by, "order_by")]
    if len(keys) == 1 and ((np.diff(keys[0][row_order]) >= 0) | (np.diff(series_indices[row_order]) > 0)).all():
        return row_order
    ranks = [np.unique(key, return_inverse=True)[1] for key in reversed(keys)]
    return np.lexsort(list(map(_narrow_integers, [*ranks, series_indices])))


def find_time_decrease(roles: ColumnRoles, series_indices: np.ndarray, columns: list[int]) -> int | None:
    """Return the first row at which, within a series, one of the time `columns` decreases and none increases."""
    row_order = _group_rows(series_indices)
    same_series_mask = np.diff(series_indices[row_order]) == 0
    increase_mask, decrease_mask = np.zeros((2, len(same_series_mask)), bool)
    year_mask = np.zeros_like(same_series_mask)  # A later month does not compensate for an earlier year.
    for column in columns:
        all_steps = [np.diff(times[row_order]) for times in roles.table.read_times(column, roles.options.day_first)]
        if all_steps:
            steps = min(all_steps, key=lambda steps: np.count_nonzero((steps < 0) & same_series_mask))
            increase_mask |= (steps > 0) & same_series_mask
            decrease_mask |= (steps < 0) & same_series_mask
            if _rank_unit(roles.table.names[column]) == 0:
                year_mask |= steps < 0
        else:
            roles.warn_about_columns([column], "cannot parse the times, so the order of the samples is not checked")
    increase_mask &= ~year_mask
    invalid_mask = decrease_mask & ~increase_mask
    # Columns of series that are newest first keep that order, which is the same for every series.
    if not invalid_mask.any() or (roles.has_series_in_columns and not (increase_mask & ~decrease_mask).any()):
        return None
    return int(np.arange(len(series_indices))[row_order][invalid_mask.argmax() + 1])


def select_sort_columns(roles: ColumnRoles, series_indices: np.ndarray, columns: list[int]) -> str:
    """Return `order_by` for one of the time `columns` that is distinct within each series, or else for all of them."""
    table = roles.table
    columns = [column for column in columns if table.read_times(column)]
    rank_by_column = {column: _rank_unit(table.names[column]) for column in columns}
    for column in sorted(columns, key=lambda column: roles.roles[column] is not Role.TIME):
        is_part_of_year = 0 in rank_by_column.values() and table.names[column].lower() in _UNITS_WITHIN_YEAR
        codes, cells = table.encode_columns([column])
        sample_count = len(np.unique(series_indices.astype(np.int64) * len(cells) + codes))
        if sample_count == table.row_count and not is_part_of_year:
            return table.format_columns([column])
    return table.format_columns(sorted(columns, key=rank_by_column.__getitem__))


def _rank_unit(name: str) -> int:
    """Return the index of the first of TIME_UNITS in the column `name`, or their number if it has none."""
    return next((rank for rank, unit in enumerate(TIME_UNITS) if unit in name.lower()), len(TIME_UNITS))


def _group_rows(series_indices: np.ndarray) -> np.ndarray | slice:
    is_grouped = (series_indices[1:] >= series_indices[:-1]).all()
    return slice(None) if is_grouped else np.argsort(_narrow_integers(series_indices), kind="stable")


def _narrow_integers(values: np.ndarray) -> np.ndarray:
    """Cast the non-negative `values` to their smallest type, because NumPy has a radix sort for up to 16 bits."""
    return values.astype(np.min_scalar_type(values.max()))


def _read_sort_key(roles: ColumnRoles, column: int) -> np.ndarray:
    table = roles.table
    description = table.describe_columns([column])
    times, *other_interpretations = table.read_times(column, roles.options.day_first) or [np.array([np.nan])]
    if np.isnan(times).any():
        reason = f"every cell of {description} must be a number or an ISO date, or a date in one other notation"
        raise WarpmillError(f"{table.source}: order_by: {reason}")
    if any((np.diff(other_times[times.argsort()]) < 0).any() for other_times in other_interpretations):
        reason = f"order_by: the order of {description} depends on whether the day or the month is first"
        choices = ({"day_first": True}, "if 01/02 is in February"), ({"day_first": False}, "if it is in January")
        raise create_choice_error(table.source, reason, *choices)
    return times
