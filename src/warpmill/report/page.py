"""Render results as one HTML page that has no scripts and loads no other file."""

from collections.abc import Sequence
from importlib.resources import files
from typing import assert_never

import jinja2

from warpmill.core.version import __version__
from warpmill.report.content import Section, Table, get_color
from warpmill.report.matrix_section import build_matrix_section
from warpmill.report.pattern_section import build_pattern_section
from warpmill.report.results import (
    AlignmentResult,
    MatrixResult,
    PatternResult,
    Result,
    SearchResult,
    SummaryResult,
    SweepResult,
)
from warpmill.report.search_section import build_search_section
from warpmill.report.sweep_section import build_sweep_section

MAX_PLOTTED_RESULT_COUNT = 24


def render_report(
    title: str,
    results: Sequence[Result],
    timings: Sequence[tuple[str, float]],
    *,
    max_plotted_result_count: int = MAX_PLOTTED_RESULT_COUNT,
) -> str:
    """Return the HTML page with one section per item of `results`, and `timings` as (step, seconds) rows.

    At most `max_plotted_result_count` results are plotted, which bounds the run time and the page
    size of a large sweep. The first 1,000 bytes contain `<title>warpmill: `, which identifies a generated report.
    """
    ranked_indices = _rank_plottable_results(results)
    unplotted_indices = set(ranked_indices[max_plotted_result_count:])
    sections = [
        _build_section(result, include_plots=index not in unplotted_indices) for index, result in enumerate(results)
    ]
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string(files("warpmill.report").joinpath("page.html").read_text("utf-8"))
    return template.render(
        title=title,
        version=__version__,
        sections=sections,
        svg_by_panel_id=_render_panels(sections),
        get_panel_id=id,
        get_color=get_color,
        plottable_count=len(ranked_indices),
        unplotted_indices=unplotted_indices,
        timings=timings,
    )


def _rank_plottable_results(results: Sequence[Result]) -> list[int]:
    """Return the indices of the plottable `results`, in order of their priority for figures.

    The combinations of sweeps rank last, so that a large sweep does not displace the figures of other analyses.
    """
    sweep_prefixes = tuple(f"{result.name}/" for result in results if isinstance(result, SweepResult))
    plottable_types = MatrixResult | PatternResult | SearchResult
    indices = [index for index, result in enumerate(results) if isinstance(result, plottable_types)]
    return sorted(indices, key=lambda index: results[index].name.startswith(sweep_prefixes))


def _build_section(result: Result, *, include_plots: bool) -> Section:
    match result:
        case MatrixResult():
            return build_matrix_section(result, include_plots=include_plots)
        case PatternResult():
            return build_pattern_section(result, include_plots=include_plots)
        case SearchResult():
            return build_search_section(result, include_plots=include_plots)
        case SummaryResult():
            return Section(
                result.name, [], tables=[Table("Summary", [result.summary])], provenance={**result.provenance}
            )
        case SweepResult():
            return build_sweep_section(result)
        case AlignmentResult():
            summary = f"{result.mapped_count:,} of {result.read_count:,} reads are mapped."
            return Section(result.name, [summary], provenance=dict(result.provenance))
    assert_never(result)


def _render_panels(sections: Sequence[Section]) -> dict[int, str]:
    """Return the SVG element of every panel in `sections`, keyed by `id(panel)`."""
    panels = [panel for section in sections for group in section.panel_groups for panel in group.panels]
    if not panels:
        return {}
    # Importing Matplotlib takes about half a second, which a page without figures avoids.
    from warpmill.report.svg import render_plots

    return dict(zip(map(id, panels), render_plots([panel.plot for panel in panels]), strict=True))
