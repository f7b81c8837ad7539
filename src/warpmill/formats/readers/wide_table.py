"""Collect a table that has one series per row, and infer which of its columns contain ids, labels or metadata."""

import re
from pathlib import Path

import numpy as np

from warpmill.core.collection import Collection, create_flat_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.core.text import ID_NAMES, LABEL_NAMES, TIME_NAMES, TOTAL_NAMES
from warpmill.formats.readers.roles import ColumnRoles, Role
from warpmill.formats.readers.table import Choice, create_choice_error
from warpmill.formats.readers.times import is_monotonic, is_whole

_UCR_SPLIT_NAME = re.compile(r"_(TRAIN|TEST)(\.|$)")
_TOTAL_WARNING = "skipped as the total of the samples; set columns to override this"
_TOTAL_TOLERANCE = 1e-3  # Relative, because the terms of a sum are rounded.
# The rows and the other columns from which chance no longer explains a sum, or repeated integers beside fractions.
_MIN_EVIDENCE_COUNT = 3
_MIN_SINGLE_CLASS_ROW_COUNT = 10
_MIN_DISTINCT_RATIO = 5  # A class column among integers has this many times fewer distinct values than its neighbour.
_MAX_INSPECTED_CELL_COUNT = 10_000
_MAX_RAGGED_COLUMN_COUNT = 64


def is_ucr_split(source: str) -> bool:
    """Return whether `source` is named like a table of the UCR archive, whose first column contains labels."""
    return bool(_UCR_SPLIT_NAME.search(Path(source).name))


def collect_rows(roles: ColumnRoles, expects_one_series: bool) -> Collection:
    """Collect each row as a series. With `expects_one_series`, there is one row, whose integers are samples."""
    table = roles.table
    assign_named_keys(roles)
    _skip_named_totals(roles)
    _assign_header_outliers(roles)
    has_ucr_labels = is_ucr_split(table.source) and roles.roles[0] in (Role.NUMBER, Role.TEXT)
    has_ucr_labels = has_ucr_labels and Role.LABEL not in roles.roles and bool(table.names[0] or not table.has_header)
    if has_ucr_labels:
        roles.roles[0] = Role.LABEL
    columns = roles.find_sample_columns()
    _reject_text_among_samples(roles, columns)
    values, lengths = table.read_rows(columns)
    if not expects_one_series and len(columns) > 1 and not roles.has_dated_header:
        is_ragged = bool(np.ptp(lengths))
        samples = _select_row_starts(values, lengths) if is_ragged else values.reshape(len(lengths), -1)
        if roles.roles[columns[0]] is Role.NUMBER and columns[0] == roles.first_column:
            check_first_column(roles, samples, _list_first_column_choices(roles, samples))
        if not is_ragged and samples.shape[1] > 1 and roles.roles[columns[-1]] is Role.NUMBER:
            if table.has_header and not roles.is_named_like(columns[-1], columns[-2]) and _is_certain_total(samples):
                roles.warn_about_columns(columns[-1:], _TOTAL_WARNING)
                values, lengths = samples[:, :-1].ravel(), lengths - 1
            else:
                _reject_class_columns(roles, columns, samples, has_ucr_labels)
    ids, labels = read_keys(roles, columns[-1])
    return create_flat_series_collection(values[:, None], lengths, ids, labels, table.source)


def assign_named_keys(roles: ColumnRoles) -> None:
    """Give the roles of id and label to columns that have such a name, unless the options state those roles."""
    table = roles.table
    id_columns = [column for column in roles.find_named_columns(ID_NAMES) if roles.roles[column] is not Role.LABEL]
    has_stated_ids = Role.ID in roles.roles
    roles.assign_role([column for column in id_columns if roles.roles[column] is not Role.ID], Role.UNSELECTED)
    if not has_stated_ids:
        roles.assign_role(id_columns[-1:], Role.ID)
    label_columns = [column for column in roles.find_named_columns(LABEL_NAMES) if roles.roles[column] is not Role.ID]
    if label_columns[:1] == [0] and roles.roles[0] is Role.TEXT and Role.ID not in roles.roles:
        label_columns = label_columns[1:]  # The only names of the rows are their ids.
    if Role.LABEL in roles.roles:
        roles.assign_role(
            [column for column in label_columns if roles.roles[column] is not Role.LABEL], Role.UNSELECTED
        )
    elif len(label_columns) > 1:
        choices = [({"label_column": table.format_columns([column])}, "to use that") for column in label_columns]
        raise create_choice_error(table.source, "more than one column contains labels", *choices)
    else:
        roles.assign_role(label_columns, Role.LABEL)


def read_keys(roles: ColumnRoles, last_sample_column: int) -> tuple[list[str] | None, list[str] | None]:
    """Return the ids and the labels of the rows. Text columns provide those for which no column has the role."""
    table = roles.table
    text_columns = roles.find_columns(Role.TEXT, Role.TIME)
    id_columns = roles.find_columns(Role.ID) or _select_id_columns(roles, text_columns, last_sample_column)
    label_columns = roles.find_columns(Role.LABEL)
    other_columns = [column for column in text_columns if column not in id_columns]
    if not label_columns and not roles.options.labels:
        label_columns = _select_label_columns(roles, other_columns, last_sample_column)
    first_role = "ids" if 0 in id_columns else "labels" if 0 in label_columns else ""
    table.notes.append("each row is a series" + (first_role and f", and the first column contains {first_role}"))
    for noun, columns in (("ids", id_columns), ("labels", label_columns)):
        if any(columns):
            table.notes.append(f"the {noun} are in {table.describe_columns(columns)}")
    if skipped_columns := [column for column in other_columns if column not in label_columns]:
        table.notes.append(f"skipped the text in {table.describe_columns(skipped_columns)}")
    if len(label_columns) > 1:
        raise WarpmillError(
            f"{table.source}: more than one column contains labels: {table.describe_columns(label_columns)}"
        )
    ids = table.read_keys(id_columns) if id_columns else None
    return ids, table.read_labels(label_columns[0]) if label_columns else None


def _select_id_columns(roles: ColumnRoles, text_columns: list[int], last_sample_column: int) -> list[int]:
    """Return the index or the fewest of `text_columns` that identify the rows, or else the first names of the rows."""
    table = roles.table
    index_columns = [column for column in range(table.index_count) if roles.roles[column] is not Role.EXCLUDED]
    if any(table.names[column] or column in text_columns for column in index_columns):
        return index_columns
    leading_columns = [column for column in text_columns if column < last_sample_column]
    row_numbers = roles.find_columns(Role.ROW_NUMBER)
    if len(text_columns) == 1 and leading_columns and not row_numbers:
        return leading_columns
    candidates = [[column] for column in (text_columns if table.has_header else leading_columns)]
    candidates += [leading_columns[:count] for count in range(2, len(leading_columns) + 1)]
    for columns in candidates:
        keys = table.read_keys(columns)
        if all(keys) and len(set(keys)) == len(keys):
            return columns
    return row_numbers or leading_columns[:1]


def _select_label_columns(roles: ColumnRoles, text_columns: list[int], last_sample_column: int) -> list[int]:
    """Return the one of `text_columns`, if there is only one, that is complete and repeats or follows the samples."""
    label_columns = []
    for column in text_columns:
        cells = set(roles.table.read_strings(column))
        is_last = column > last_sample_column and (not roles.table.has_header or len(cells) < _MIN_EVIDENCE_COUNT)
        has_classes = is_last or len(cells) < roles.table.row_count
        if roles.roles[column] is Role.TEXT and len(cells) > 1 and all(cells) and has_classes:
            label_columns.append(column)
    return label_columns if len(label_columns) == 1 else []


def _skip_named_totals(roles: ColumnRoles) -> None:
    columns = [column for column in roles.find_named_columns(TOTAL_NAMES) if roles.roles[column] is Role.NUMBER]
    roles.warn_about_columns(columns, _TOTAL_WARNING)
    roles.assign_role(columns, Role.UNSELECTED)


def _assign_header_outliers(roles: ColumnRoles) -> None:
    """Skip the numeric columns beside dated samples, and reject those beside other samples with numbered names."""
    table = roles.table
    family = set(roles.header_family)
    outliers = [column for column in roles.find_columns(Role.NUMBER) if column not in family and table.names[column]]
    if not family or not outliers or (outliers[0] == 0 and is_ucr_split(table.source) and len(outliers) == 1):
        return
    has_ids = any(role in (Role.ID, Role.TEXT) for role in roles.roles)
    first_sample, last_sample = min(family), max(family)
    if not roles.has_dated_header or any(first_sample < column < last_sample for column in outliers):
        example = table.describe_columns([first_sample])
        reason = f"the name of {table.describe_columns(outliers)} differs from those of the samples, such as {example}"
        raise create_choice_error(
            table.source, reason, *_list_column_choices(roles, outliers, Role.ID not in roles.roles)
        )
    values = roles.read_head_numbers(outliers[0])
    if not has_ids and is_whole(values) and len(np.unique(values)) == roles.head.row_count:
        roles.roles[outliers.pop(0)] = Role.ID
    roles.warn_about_columns(outliers, "skipped, because the samples are named by dates; set columns to override this")
    roles.assign_role(outliers, Role.UNSELECTED)


def _list_column_choices(roles: ColumnRoles, columns: list[int], offers_ids: bool) -> list[Choice]:
    """Return the choices for numeric `columns` that may not be samples."""
    table = roles.table
    choices: list[Choice] = [(table.create_exclusion(columns), "to skip that")]
    if len(columns) == 1 and Role.LABEL not in roles.roles and not roles.options.labels:
        choices.append(({"label_column": table.format_columns(columns)}, "if it contains labels"))
    if len(columns) == 1 and offers_ids:
        choices.append(({"id_column": table.format_columns(columns)}, "if it contains ids"))
    return [*choices, roles.create_sample_choice("if all of these are samples")]


def _reject_text_among_samples(roles: ColumnRoles, columns: list[int]) -> None:
    """Reject a text column among the sample `columns` or named like them, because it has invalid samples."""
    table = roles.table
    selected_columns = table.find_columns(roles.options.columns, "columns") or range(len(table.names))
    for column in roles.find_columns(Role.TEXT, Role.TIME):
        is_candidate = column > columns[0] and column in selected_columns
        if is_candidate and (
            roles.is_named_like(column, columns[0]) or (column < columns[-1] and not table.has_header)
        ):
            table.read_numbers([column])


def _select_row_starts(values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the first samples of each row, given their concatenated `values` and `lengths`, padded with NaN."""
    ordinals = np.arange(min(lengths.max(), _MAX_RAGGED_COLUMN_COUNT))
    indices = (lengths.cumsum() - lengths)[:, None] + ordinals
    return np.where(ordinals < lengths[:, None], values.take(indices, mode="clip"), np.nan)


def _reject_class_columns(roles: ColumnRoles, columns: list[int], samples: np.ndarray, has_ucr_labels: bool) -> None:
    """Reject a first or last of the `columns` of `samples` that resembles labels, unless another column has them."""
    table = roles.table
    if has_ucr_labels and 0 not in table.text_columns and not is_whole(roles.read_head_numbers(0)):
        roles.roles[0] = Role.NUMBER if _has_classes(samples[:, ::-1]) else Role.LABEL
    if Role.LABEL in roles.roles:
        return
    edges = [(columns[-1], samples[:, ::-1])]
    if roles.roles[columns[0]] is Role.NUMBER and columns[0] > roles.first_column:
        edges.append((columns[0], samples))
    for column, edge_samples in edges:
        if _has_classes(edge_samples):
            reason = f"{table.describe_columns([column])} contains few distinct integers, unlike the other columns"
            raise create_choice_error(table.source, reason, *_list_column_choices(roles, [column], False))


def _list_first_column_choices(roles: ColumnRoles, samples: np.ndarray) -> list[Choice]:
    """Return the choices for a first column of `samples` that contains no samples."""
    choices: list[Choice] = [({"first_column": role}, f"if it contains {role}s") for role in ("label", "id")]
    if roles.options.series_in == "auto" and len(samples) > 2 and is_monotonic(samples[:, 0]):
        choices.append(({"series_in": "columns", "first_column": "id"}, "if it contains times"))
    return choices


def check_first_column(roles: ColumnRoles, samples: np.ndarray, choices: list[Choice]) -> None:
    """Reject a first column of `samples` that is unlike the others, and advise `choices` for its other roles."""
    table = roles.table
    name = table.names[roles.first_column]
    if name.lower() in TIME_NAMES - {"t"}:
        reason = f"the first column contains numbers but is named {name!r}"
    elif not is_whole(samples[:, :1]):
        return
    elif samples.shape[1] > 1 and _has_classes(samples, allows_single_class=False):
        reason = "the first column contains few distinct integers while the other columns do not"
    elif not table.is_in_memory and not is_whole(samples):
        reason = "the first column contains integers while the other columns do not"
    else:
        return
    raise create_choice_error(table.source, reason, *choices, ({"first_column": "value"}, "if it contains samples"))


def is_total(samples: np.ndarray) -> bool:
    """Return whether, in the first rows of `samples`, the last column is the sum or the mean of several others."""
    head = _select_head(samples)
    terms, totals = head[:, :-1], head[:, -1]
    if terms.shape[1] < 2 or (terms[:, -1] == totals).all():
        return False
    sums = np.nansum(terms, axis=1)
    is_mean = np.allclose(sums / terms.shape[1], totals, _TOTAL_TOLERANCE**2) and not np.isin(totals, terms).all()
    return bool(is_mean or np.allclose(sums, totals, _TOTAL_TOLERANCE))


def _is_certain_total(samples: np.ndarray) -> bool:
    """Return whether the last column of `samples` is a total of too many rows and columns to be one by chance."""
    has_evidence = min(len(samples), samples.shape[1] - 1) >= _MIN_EVIDENCE_COUNT
    return has_evidence and np.ptp(_select_head(samples)[:, -1]) > 0 and is_total(samples)


def _select_head(samples: np.ndarray) -> np.ndarray:
    return samples[: max(_MIN_EVIDENCE_COUNT, _MAX_INSPECTED_CELL_COUNT // samples.shape[1])]


def _has_classes(samples: np.ndarray, allows_single_class: bool = True) -> bool:
    """Return whether the first column of `samples` contains repeated integers, unlike the other columns."""
    values = samples[:, 0]
    if len(values) < _MIN_EVIDENCE_COUNT or not (np.floor(values) == values).all():
        return False
    class_count = len(np.unique(values))
    is_single_class = allows_single_class and values[0] != 0 and len(values) >= _MIN_SINGLE_CLASS_ROW_COUNT
    if class_count == len(values) or (class_count == 1 and not is_single_class):
        return False
    others = _select_head(samples)[:, 1:]
    fraction_count = np.count_nonzero(np.floor(others) < others)
    has_fractions = fraction_count >= _MIN_EVIDENCE_COUNT**2 and 2 * fraction_count > np.count_nonzero(abs(others) > 0)
    return bool(has_fractions or len(np.unique(samples[:, 1])) >= _MIN_DISTINCT_RATIO * class_count)
