"""Give each column of a table a role, from the read options, the header and the cells."""

import logging
import re
from collections import defaultdict
from contextlib import suppress
from enum import Enum, auto
from functools import cached_property

import numpy as np

from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import ID_NAMES, LABEL_NAMES, TIME_NAMES
from warpmill.formats.readers.table import HEAD_ROW_COUNT, Choice, Table
from warpmill.formats.readers.times import (
    MONTH_NAME,
    has_time_word,
    is_compact_date,
    is_evenly_spaced,
    is_monotonic,
    is_timestamp,
    is_whole,
    is_year_range,
)

log = logging.getLogger(__name__)

_MIN_FAMILY_SIZE = 3
_MAX_NAMED_TIME_WIDTH = 2000  # The columns of a wider table are not searched for names of time.
_NEIGHBOR_COUNT = 3
_TIMESTAMP_SAMPLE_SIZE = 3
# The rows from which chance no longer explains years, a monotonic column, an evenly spaced one, and a counter.
_MIN_YEAR_COUNT = 3
_MIN_MONOTONIC_LENGTH = 8
_MIN_EVEN_LENGTH = 4
_MIN_COUNTER_LENGTH = 10
_WEEKDAY_NAME = "(Mon|Tues?|Wed(nes)?|Thu(rs)?|Fri|Sat(ur)?|Sun)(day)?"
_NUMBER_IN_NAME = re.compile(rf"-?\d+([.,]\d+)?(e[-+]\d+)?|\b({MONTH_NAME}|{_WEEKDAY_NAME})\b", re.I)
_DATE_IN_NAME = re.compile(rf"X?(\d+[-/.]\d+[-/.]\d+([ T].*)?|(1[7-9]|20)\d\d(\.0)?)|.*\b{MONTH_NAME}\b.*", re.I)


class Role(Enum):
    NUMBER = auto()  # Numbers that are samples unless the layout shows otherwise.
    SAMPLE = auto()
    ID = auto()
    LABEL = auto()
    TIME = auto()
    TEXT = auto()
    ROW_NUMBER = auto()  # A numeric index, or a numeric first column without a name.
    UNSELECTED = auto()  # Numbers outside the option `columns` or `value_column`.
    EXCLUDED = auto()


_ROLE_BY_FIRST_COLUMN = {"value": Role.SAMPLE, "id": Role.ID, "label": Role.LABEL}


class ColumnRoles:
    """The role of each column of `table` that `options` state, or else that its type implies."""

    def __init__(self, table: Table, options: ReadOptions) -> None:
        self.table = table
        self.options = options
        self.head = table.select_rows(slice(HEAD_ROW_COUNT))
        self.first_column = table.index_count
        self.has_series_in_columns = False
        has_selection = bool(options.columns or options.value_column)
        self.roles = [Role.UNSELECTED if has_selection else Role.NUMBER] * len(table.names)
        self.assign_role(table.find_columns(options.columns, "columns"), Role.SAMPLE)
        has_row_names = table.has_header and not table.names[0] and self.roles[0] is not Role.SAMPLE
        self.assign_role(list(range(table.index_count or has_row_names)), Role.ROW_NUMBER)
        for column in table.text_columns:
            self.roles[column] = Role.TIME if self._has_timestamps(column) else Role.TEXT
        if self.roles[0] is Role.ROW_NUMBER and all(map(is_compact_date, self.head.read_strings(0))):
            self.roles[0] = Role.TIME
        self._timestamp_columns = self.find_columns(Role.TIME)
        self._assign_stated_roles()

    def find_columns(self, *roles: Role) -> list[int]:
        return [column for column, role in enumerate(self.roles) if role in roles]

    def find_named_columns(self, names: frozenset[str]) -> list[int]:
        """Return the columns without a stated role whose name, in lower case, is one of `names`."""
        columns = [column for column, name in enumerate(self.table.names) if name.lower() in names]
        return [column for column in columns if self.roles[column] not in (Role.SAMPLE, Role.EXCLUDED)]

    def assign_role(self, columns: list[int], role: Role) -> None:
        for column in columns:
            self.roles[column] = role

    def find_sample_columns(self) -> list[int]:
        columns = self.find_columns(Role.NUMBER, Role.SAMPLE)
        if not columns:
            raise WarpmillError(f"{self.table.source}: no column contains samples")
        return columns

    def is_named_like(self, column: int, other_column: int) -> bool:
        """Return whether the names of `column` and `other_column` differ only in a number or a date."""
        pattern, other_pattern = (
            _NUMBER_IN_NAME.sub("\0", self.table.names[index]) for index in (column, other_column)
        )
        return "\0" in pattern and pattern == other_pattern

    def warn_about_columns(self, columns: list[int], message: str) -> None:
        if columns:
            log.warning("%s: %s: %s", self.table.source, self.table.describe_columns(columns), message)

    def create_sample_choice(self, condition: str) -> Choice:
        """Return the choice that, under `condition`, makes samples of all columns that are candidates."""
        return {"columns": self.table.format_columns(self.find_columns(Role.NUMBER, Role.SAMPLE))}, condition

    @cached_property
    def named_time_columns(self) -> list[int]:
        """The columns of timestamps, and those other than samples whose name contains a word of time."""
        names = self.table.names[:_MAX_NAMED_TIME_WIDTH]
        columns = {column for column, name in enumerate(names) if name and has_time_word(name)}
        columns.update(self._timestamp_columns)
        return sorted(column for column in columns if self.roles[column] not in (Role.SAMPLE, Role.EXCLUDED))

    @cached_property
    def header_family(self) -> list[int]:
        """The numeric columns whose names differ only in a number or a date, if they dominate the header."""
        columns = self.find_columns(Role.NUMBER, Role.SAMPLE)
        if not self.table.has_header:
            return []
        names = [self.table.names[column] for column in columns]
        patterns = _NUMBER_IN_NAME.sub("\0", "\n".join(name.replace("\n", " ") for name in names)).split("\n")
        columns_by_pattern = defaultdict(list)
        for column, pattern in zip(columns, patterns, strict=False):
            if "\0" in pattern:
                columns_by_pattern[pattern].append(column)
        largest_group = max(columns_by_pattern.values(), key=len, default=[])
        if len(largest_group) < 2:
            return []
        if self._has_date_names(largest_group):
            return largest_group
        if len(largest_group) < _MIN_FAMILY_SIZE:
            return largest_group if 2 * len(largest_group) >= len(columns) else []
        return sorted(column for group in columns_by_pattern.values() if len(group) > 1 for column in group)

    @cached_property
    def has_dated_header(self) -> bool:
        """Whether the samples' columns are named by dates or years, so that each row must be a series."""
        return self._has_date_names(self.header_family)

    def infer_time_columns(self) -> tuple[list[int], list[int]]:
        """Return the columns that contain the time of each row, and a numeric column that possibly does."""
        time_columns = [column for column in self.named_time_columns if self._is_named_time(column)]
        if self.first_column == 1 and self.table.names[0] and not time_columns:
            values = self.read_head_numbers(0)
            if is_evenly_spaced(values) and (is_year_range(values) or not is_whole(values)):
                return [0], []
        numeric_columns = self.find_columns(Role.NUMBER)[: 1 + _NEIGHBOR_COUNT]
        if len(numeric_columns) < 2 or not set(self.roles[: numeric_columns[0]]) <= {Role.ROW_NUMBER}:
            return time_columns, []
        column, *neighbors = numeric_columns
        name = self.table.names[column].lower()
        if column in time_columns or name in ID_NAMES | LABEL_NAMES:
            return time_columns, []
        is_certain, is_possible = self._compare_with_neighbors(column, neighbors)
        if is_certain and column not in self.header_family:
            return [column, *time_columns], []
        return time_columns, [column] if is_possible or name in TIME_NAMES - {"t"} else []

    def read_head_numbers(self, column: int) -> np.ndarray:
        """Return the numbers in the first rows of `column`, or one NaN if it contains text or no number."""
        values = np.empty(0)
        if column not in self.table.text_columns:
            with suppress(WarpmillError):
                values = self.head.read_numbers([column])[:, 0]
        return values[np.isfinite(values)] if np.isfinite(values).any() else np.array([np.nan])

    def _assign_stated_roles(self) -> None:
        table, options = self.table, self.options
        option_by_column: dict[int, str] = {}
        for name, references, role in (
            ("first_column", None, _ROLE_BY_FIRST_COLUMN.get(options.first_column, Role.NUMBER)),
            ("id_column", options.id_column, Role.ID),
            ("label_column", None if options.labels else options.label_column, Role.LABEL),
            ("order_by", None if options.order_by == "none" else options.order_by, Role.TIME),
            ("value_column", options.value_column, Role.SAMPLE),
            ("exclude_columns", options.exclude_columns, Role.EXCLUDED),
        ):
            is_first_column = name == "first_column" and options.first_column != "auto"
            for column in [self.first_column] if is_first_column else table.find_columns(references, name):
                other_name = option_by_column.setdefault(column, name)
                if other_name != name and len({self.roles[column], role} - {Role.TIME}) > 1:
                    description = table.describe_columns([column])
                    raise WarpmillError(f"{table.source}: {other_name} and {name} both name {description}")
                self.roles[column] = role
        table.excluded_columns[:] = self.find_columns(Role.EXCLUDED)

    def _compare_with_neighbors(self, column: int, neighbors: list[int]) -> tuple[bool, bool]:
        """Return whether the numbers of `column`, unlike those of `neighbors`, are certainly and possibly times."""
        values = self.read_head_numbers(column)
        if len(values) < _MIN_YEAR_COUNT or not is_monotonic(values):
            return False, False
        others = list(map(self.read_head_numbers, neighbors))
        is_years = is_year_range(values) and not is_year_range(others[0])
        is_typical = any(is_evenly_spaced(other) or np.isin(other, values).all() for other in others)
        is_even = len(values) >= _MIN_EVEN_LENGTH and is_evenly_spaced(values) and not is_typical
        is_certain = is_years or (is_even and (len(values) >= _MIN_COUNTER_LENGTH or not is_whole(np.diff(values))))
        is_sorted = len(values) >= _MIN_MONOTONIC_LENGTH and not all(map(is_monotonic, others))
        return is_certain, is_years or is_even or is_sorted

    def _has_timestamps(self, column: int) -> bool:
        if column in self.table.temporal_columns:
            return True
        cells = list(filter(None, self.head.read_strings(column)))[:_TIMESTAMP_SAMPLE_SIZE]
        return len(cells) > 1 and all(map(is_timestamp, cells))

    def _has_date_names(self, columns: list[int]) -> bool:
        names = (self.table.names[column] for column in columns)
        return bool(columns) and all(_DATE_IN_NAME.fullmatch(name) or is_timestamp(name) for name in names)

    def _is_named_time(self, column: int) -> bool:
        """Return whether `column`, one of `named_time_columns`, contains times and not durations or counts."""
        if column in self._timestamp_columns or column < self.first_column or self.roles[column] is Role.TIME:
            return True
        is_leading = all(role is Role.ROW_NUMBER for role in self.roles[:column])
        if column in self.table.text_columns:
            return is_leading and self.head.read_strings(column)[0][:1].isdigit()
        values = self.read_head_numbers(column)
        if len(values) < 2 or not ((np.diff(values) >= 0).all() or (np.diff(values) <= 0).all()):
            return False
        has_exact_name = self.table.names[column].lower() in TIME_NAMES and len(values) > 2 and is_monotonic(values)
        is_regular = is_year_range(values) or is_evenly_spaced(values)
        return has_exact_name or is_regular or (is_leading and np.ptp(values) > 0)
