"""Describe the summary table of a parameter sweep."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from warpmill.core.errors import format_count
from warpmill.core.text import parse_number
from warpmill.report.content import Panel, PanelGroup, Section, SweepPlot, Table
from warpmill.report.results import SweepResult
from warpmill.report.tables import Row, iter_rows

_MAX_LISTED_ROW_COUNT = 200
_DIRECTORY_COLUMN = "folder"  # The swept options precede this column, and the results follow it.


def build_sweep_section(result: SweepResult) -> Section:
    """Return the section for `result`, with a plot of each result column against the first swept option."""
    rows = list(iter_rows(result.table))
    section = Section(result.name, [f"A sweep of {format_count(len(rows), 'combination')}."])
    heading = "Summary"
    if len(rows) > _MAX_LISTED_ROW_COUNT:
        heading = f"Summary (the first {_MAX_LISTED_ROW_COUNT} rows)"
    section.tables.append(Table(heading, rows[:_MAX_LISTED_ROW_COUNT]))
    columns = list(rows[0]) if rows else []
    if _DIRECTORY_COLUMN in columns[1:]:
        split_index = columns.index(_DIRECTORY_COLUMN)
        panels = [_build_curve_panel(rows, columns[:split_index], column) for column in columns[split_index + 1 :]]
        section.panel_groups.append(PanelGroup([panel for panel in panels if panel]))
    return section


def _build_curve_panel(rows: Sequence[Row], option_columns: Sequence[str], result_column: str) -> Panel | None:
    """Plot `result_column` against the first of `option_columns`, with a curve per combination of the others.

    Return None if `result_column` has no numeric value.
    """
    x_column, *other_columns = option_columns
    tick_index_by_cell = {cell: index for index, cell in enumerate(dict.fromkeys(row[x_column] for row in rows))}
    points_by_curve = defaultdict(list)
    for row in rows:
        value = parse_number(row[result_column])
        if value is not None and math.isfinite(value):
            curve_name = ", ".join(f"{column}={_format_option_cell(row[column])}" for column in other_columns)
            points_by_curve[curve_name].append((tick_index_by_cell[row[x_column]], value))
    if not points_by_curve:
        return None
    plot = SweepPlot(
        curves=[np.array(points) for points in points_by_curve.values()],
        tick_labels=[_format_option_cell(cell) for cell in tick_index_by_cell],
        x_label=x_column,
        y_label=result_column,
        is_fraction=result_column.startswith("accuracy"),
    )
    return Panel(plot, f"{result_column} by {x_column}", list(points_by_curve) if other_columns else [])


def _format_option_cell(cell: str) -> str:
    """Return `cell` with a JSON object shortened to `key=value, ...`. Other cells are unchanged."""
    try:
        options = json.loads(cell)
    except ValueError:
        return cell
    if not isinstance(options, dict) or not options:
        return cell
    return ", ".join(
        f"{key}={value if isinstance(value, str) else json.dumps(value)}" for key, value in options.items()
    )
