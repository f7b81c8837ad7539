"""Describe the table of a subsequence search, and draw its hits on their recordings."""

from collections.abc import Mapping
from itertools import islice

from warpmill.core.previews import decode_curve
from warpmill.report.class_panels import group_categories
from warpmill.report.content import Panel, PanelGroup, RecordingPlot, Section, Table, get_color
from warpmill.report.results import SearchResult
from warpmill.report.tables import iter_rows

_MAX_DISPLAYED_HIT_COUNT = 24


def build_search_section(result: SearchResult, *, include_plots: bool) -> Section:
    """Return the section for `result`, with the first rows of its table and, if `include_plots`, its preview."""
    rows = list(islice(iter_rows(result.table), _MAX_DISPLAYED_HIT_COUNT))
    summary = f"Queries: {result.provenance['queries']:,}. Hits: {result.provenance['hit_count']:,}."
    section = Section(result.name, [summary], provenance=dict(result.provenance))
    section.tables.append(Table("The first hits", rows))
    if include_plots:
        section.panel_groups += _build_panel_groups(result.preview)
    return section


def _build_panel_groups(preview: Mapping) -> list[PanelGroup]:
    """Return the panels of the recordings in `preview`, and those of its hits. Each query has one colour."""
    marked_query_ids = [query_id for recording in preview["recordings"] for query_id, _, _ in recording["hits"]]
    color_indices, query_names = group_categories([*marked_query_ids, *(hit["query_id"] for hit in preview["hits"])])
    recording_panels = []
    for recording in preview["recordings"]:
        spans = [(start, end, get_color(color_indices[query_id])) for query_id, start, end in recording["hits"]]
        plot = RecordingPlot(decode_curve(recording["curve"]), spans)
        recording_panels.append(Panel(plot, f"Recording {recording['id']}. Queries:", query_names))
    hit_panels = []
    for hit in preview["hits"]:
        color = get_color(color_indices[hit["query_id"]])
        plot = RecordingPlot(decode_curve(hit["curve"]), query=decode_curve(hit["query"]), query_color=color)
        hit_panels.append(Panel(plot, hit["caption"]))
    return [
        PanelGroup(recording_panels, "Recordings", "The best hits are marked. A long recording is sampled."),
        PanelGroup(hit_panels, "Hits", "The query is drawn in colour over its hit, without warping."),
    ]
