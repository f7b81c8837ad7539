"""Read a source, then trim, segment, label and sample its records."""

import logging
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from warpmill.core.collection import Collection, check_record_kind
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs, Labels, Records
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers import dispatch
from warpmill.formats.readers.file_formats import TABLE

if TYPE_CHECKING:
    import pandas

log = logging.getLogger(__name__)

_FRAME_SOURCE = "DataFrame"
_FRAME_FORMAT = TABLE._replace(name="DataFrame", option_names=tuple(set(TABLE.option_names) - {"header"}))


def read_records(source: str, options: ReadOptions, is_edge_list: bool = False) -> Records:
    """Read `source` and apply all of `options`. With `is_edge_list`, read a delimited table as an edge list."""
    resolved_source = dispatch.resolve_source(source, options.edge_list or is_edge_list, options.format)
    records: Records
    if resolved_source.has_signals:
        # Signals are preprocessed as they stream in, so the raw samples are never all in memory.
        records = _preprocess_series(dispatch.stream_signals(resolved_source, options), options, source)
    else:
        records = dispatch.read_source(resolved_source, options)
        _warn_about_single_samples(records)
        if options.trim_leader or options.segment:
            records = _preprocess_records(records, options)
    return apply_read_options(records, options, has_labels=resolved_source.reader_applies_labels)


def read_frame(frame: "pandas.DataFrame", options: ReadOptions) -> Records:
    """Read the series of `frame` as those of a Parquet table, and apply all of `options`."""
    from warpmill.formats.readers.frames import collect_frame

    dispatch.check_options(_FRAME_SOURCE, _FRAME_FORMAT, options)
    series = collect_frame(frame, options, _FRAME_SOURCE)
    if options.trim_leader or options.segment:
        series = _preprocess_records(series, options)
    return apply_read_options(series, options)


def apply_read_options(records: Records, options: ReadOptions, has_labels: bool = False) -> Records:
    """Attach the labels of `options.labels`, unless `has_labels` is true, and apply `options.sample`."""
    if options.labels and not has_labels:
        records = _attach_labels(records, Path(options.labels), options.label_column)
    if not options.sample:
        return records
    from warpmill.datasets.sampling import sample_records

    return sample_records(records, options.sample, options.seed)


def _attach_labels(records: Records, labels_path: Path, label_column: str | None) -> Records:
    """Label the vertices of a single graph, or otherwise the records, from the table at `labels_path`."""
    from warpmill.formats.readers.labels import look_up_labels

    look_up = partial(look_up_labels, path=labels_path, source=records.source, label_column=label_column)
    if isinstance(records, Graphs) and len(records) == 1:
        vertex_labels = look_up(records.vertex_ids)
        return replace(records, vertex_labels=Labels.from_strings(vertex_labels))
    return replace(records, labels=look_up(records.ids))


def _warn_about_single_samples(records: Records) -> None:
    if not isinstance(records, Collection) or records.kind != "series":
        return
    if len(records) > 1 and records.lengths.max() == 1:
        log.warning("%s: every series has one sample; if each column is a series, set series_in", records.source)


def _preprocess_records(records: Records, options: ReadOptions) -> Collection:
    """Trim and segment `records`, which must be series, and keep their labels."""
    check_record_kind(records, "trim_leader" if options.trim_leader else "segment", "series")
    assert isinstance(records, Collection)
    preprocessed_series = _preprocess_series(zip(records.ids, records, strict=True), options, records.source)
    return replace(preprocessed_series, labels=records.labels)


def _preprocess_series(series: Iterable[tuple[str, np.ndarray]], options: ReadOptions, source: str) -> Collection:
    """Apply `options.trim_leader` and `options.segment` to a stream of (id, samples) pairs."""
    from warpmill.datasets.signals import preprocess_signals

    if not options.trim_leader:
        return preprocess_signals(series, None, options.segment, source)
    leader = read_records(options.trim_leader, ReadOptions.parse_values({}))
    if isinstance(leader, Graphs):
        raise WarpmillError(f"{leader.source}: trim_leader must be one series, but the file contains graphs")
    return preprocess_signals(series, leader, options.segment, source)
