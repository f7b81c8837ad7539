"""Describe a table of frequent subgraphs or substrings."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from warpmill.core.errors import format_count
from warpmill.report.content import BarChart, Panel, PanelGroup, PatternDiagram, Section, Table, get_color
from warpmill.report.results import PatternResult
from warpmill.report.tables import Row, is_true, iter_rows

_MAX_DISPLAYED_PATTERN_COUNT = 24
_DIRECTED_CODE_PREFIXES = ("(0>", "(0<")
_SUBSTRING_COLUMNS = ("pattern", "length", "support")


def build_pattern_section(result: PatternResult, *, include_plots: bool) -> Section:
    """Return the section for `result`, with only text and tables if `include_plots` is false."""
    count_by_size, largest_rows = _scan_patterns(result.table)
    summary = f"{format_count(count_by_size.total(), 'frequent pattern')}."
    section = Section(result.name, [summary], provenance=dict(result.provenance))
    if include_plots and count_by_size:
        chart = BarChart(np.array(list(count_by_size)), np.array(list(count_by_size.values())), "size", "patterns")
        section.panel_groups.append(PanelGroup([Panel(chart, "Patterns by size")]))
    has_subgraphs = any("edges" in row for row in largest_rows)
    if not has_subgraphs:
        rows = [{column: row[column] for column in _SUBSTRING_COLUMNS} for row in largest_rows]
        section.tables.append(Table("The longest maximal substrings", rows))
    elif include_plots:
        section.panel_groups.append(PanelGroup(_build_diagram_panels(largest_rows), "The largest maximal patterns"))
    return section


def _scan_patterns(path: Path) -> tuple[Counter[int], list[Row]]:
    """Return the number of patterns of each size in the table at `path`, and its largest maximal patterns."""
    count_by_size: Counter[int] = Counter()
    maximal_rows_by_size: defaultdict[int, list[Row]] = defaultdict(list)
    for row in iter_rows(path):
        pattern_size = int(row.get("edges") or row["length"])
        count_by_size[pattern_size] += 1
        if is_true(row["maximal"]) and len(maximal_rows_by_size[pattern_size]) < _MAX_DISPLAYED_PATTERN_COUNT:
            maximal_rows_by_size[pattern_size].append(row)
    descending_sizes = sorted(maximal_rows_by_size, reverse=True)
    maximal_rows = [row for pattern_size in descending_sizes for row in maximal_rows_by_size[pattern_size]]
    return count_by_size, maximal_rows[:_MAX_DISPLAYED_PATTERN_COUNT]


def _build_diagram_panels(rows: Sequence[Row]) -> list[Panel]:
    """Return a diagram for each subgraph in `rows`. A vertex label has the same colour in all of them."""
    distinct_labels = sorted({label for row in rows for label in json.loads(row["vertex_labels"])})
    color_by_label = {label: get_color(index) for index, label in enumerate(distinct_labels)}
    panels = []
    for row in rows:
        vertex_labels = json.loads(row["vertex_labels"])
        labelled_edges = json.loads(row["edge_list"])
        diagram = PatternDiagram(
            vertex_labels=vertex_labels,
            vertex_colors=[color_by_label[label] for label in vertex_labels],
            edges=tuple((source, target) for source, target, _ in labelled_edges),
            edge_labels=[label for _, _, label in labelled_edges],
            is_directed=row["pattern"].startswith(_DIRECTED_CODE_PREFIXES),
            is_molecule="smarts" in row,
        )
        panels.append(Panel(diagram, f"support {row['support']}"))
    return panels
