"""Read consensus series, with their coverage and spread, into plots."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.previews import MAX_PREVIEW_SERIES_COUNT, decode_curve
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers.dispatch import read_source, resolve_source
from warpmill.report.content import ConsensusPlot, Panel, PanelGroup
from warpmill.report.tables import Row, iter_rows


def build_consensus_panels(consensus_path: Path, coverage_path: Path | None, members: Sequence = ()) -> PanelGroup:
    """Return a panel for each of the first `MAX_PREVIEW_SERIES_COUNT` series in `consensus_path`.

    The table at `coverage_path` must have one row per sample, in the order of the series. `members` has the
    preview curves of each series.
    """
    series = _read_series(consensus_path)
    plotted_count = min(len(series), MAX_PREVIEW_SERIES_COUNT)
    channel_count = series.values.shape[1]
    legend = [f"channel {channel}" for channel in range(channel_count)] if channel_count > 1 else []
    coverage_rows = iter_rows(coverage_path) if coverage_path else iter(())
    panels = []
    for index in range(plotted_count):
        values = series.values[series.offsets[index] : series.offsets[index + 1]].astype(np.float64)
        plot = ConsensusPlot(values)
        if coverage_path:
            plot = _parse_coverage(values, list(islice(coverage_rows, len(values))), coverage_path)
        if members:
            plot = replace(plot, members=list(map(decode_curve, members[index])))
        # In a format without ids, the id of a record is its row index.
        has_id = series.ids[index] != str(index)
        panels.append(Panel(plot, series.ids[index] if has_id else f"cluster_{index + 1}", legend))

    notes = ["The grey lines are a sample of the members, without warping."] if members else []
    if coverage_path:
        notes.append(
            "The band shows the spread of the aligned samples, and the grey area the number of aligned members."
        )
    if plotted_count < len(series):
        notes.append(f"The first {plotted_count} of {len(series):,} series are drawn.")
    return PanelGroup(panels, "Consensus", " ".join(notes))


def _read_series(path: Path) -> Collection:
    """Return the series in the file at `path`, and reject any other kind of record."""
    records = read_source(resolve_source(str(path)), ReadOptions())
    if not isinstance(records, Collection) or records.kind != "series":
        raise WarpmillError(f"{path}: expected consensus series, but the file contains {records.kind}")
    return records


def _parse_coverage(values: np.ndarray, rows: Sequence[Row], path: Path) -> ConsensusPlot:
    """Return the plot of the series `values`, with the coverage and spread in `rows` of the table at `path`."""
    sample_count, channel_count = values.shape
    spread_columns = [f"spread_{channel}" for channel in range(channel_count)] if channel_count > 1 else ["spread"]
    with wrap_read_errors(path):
        if len(rows) != sample_count or len({row["cluster"] for row in rows}) != 1:
            raise WarpmillError(
                f"{path}: expected {sample_count:,} consecutive rows of one cluster, one per sample of its consensus"
            )
        coverage = np.array([float(row["coverage"]) for row in rows])
        spread = np.array([[float(row[column] or 0) for column in spread_columns] for row in rows])
    # The spread is NaN where the coverage is 0, and the band has no width there.
    return ConsensusPlot(values, np.nan_to_num(spread), coverage)
