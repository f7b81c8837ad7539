"""Select the series that the report draws for a consensus and a search. Only the first channel is recorded."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue

from warpmill.core.collection import Collection
from warpmill.core.previews import MAX_PREVIEW_SERIES_COUNT, PREVIEW_INTERVAL_COUNT, encode_curve
from warpmill.core.recordings import Recordings
from warpmill.formats.writers.subsequences import HitTable
from warpmill.methods.elastic.options import DtwOptions
from warpmill.methods.elastic.preprocessing import encode_series

if TYPE_CHECKING:
    from warpmill.analysis.consensus import Consensus

_MAX_MEMBER_COUNT = 12
_MAX_RECORDING_COUNT = 6
_MAX_MARKED_HIT_COUNT = 200
_MAX_DETAILED_HIT_COUNT = 9
_MAX_INTERVAL_SAMPLE_COUNT = 1 << 12
_CONTEXT_FRACTION = 0.5  # The samples that are shown on each side of a hit, relative to its length.


def preview_members(results: Sequence["Consensus"], series: Collection, options: DtwOptions) -> dict[str, JsonValue]:
    """Return curves of some members of each of `results`, which are in `series` and preprocessed with `options`.

    A member spans the positions of the consensus that it is aligned to.
    """
    rows_by_id = {record_id: row for row, record_id in enumerate(series.ids)}
    clusters: list[JsonValue] = []
    for result in results[:MAX_PREVIEW_SERIES_COUNT]:
        indices = range(0, len(result.members), -(-len(result.members) // _MAX_MEMBER_COUNT))
        members = series.take_records(np.array([rows_by_id[result.members[index]] for index in indices]))
        members = encode_series(members, np.dtype(np.float64), missing=options.missing, znorm=options.znorm)
        member_values = np.split(members.values[:, 0], members.offsets[1:-1])
        spans = [result.paths[index][[0, -1], 0].tolist() for index in indices]
        clusters.append([encode_curve(values, *span) for values, span in zip(member_values, spans, strict=True)])
    return {"members": clusters}


def preview_hits(table: HitTable, queries: Collection, recordings: Recordings, *, znorm: bool) -> dict[str, JsonValue]:
    """Return curves of some `recordings` with their hits in `table`, and of some hits with their `queries`.

    The hits of the lowest ranks are selected. With `znorm`, a query is scaled to the mean and deviation of its hit.
    """
    rows = np.argsort(table.rank, kind="stable")[:_MAX_MARKED_HIT_COUNT].tolist()
    recording_indices = {recording_id: index for index, recording_id in enumerate(recordings.ids)}
    overviews: list[JsonValue] = []
    for recording_id in list(dict.fromkeys(table.recording[row] for row in rows))[:_MAX_RECORDING_COUNT]:
        spans: JsonValue = [
            [table.query[row], int(table.start[row]), int(table.end[row])]
            for row in rows
            if table.recording[row] == recording_id
        ]
        curve = _encode_range(recordings, recording_indices[recording_id], 0, None)
        overviews.append({"id": recording_id, "curve": curve, "hits": spans})

    details: list[JsonValue] = []
    for row in sorted(rows[:_MAX_DETAILED_HIT_COUNT]):
        index = recording_indices[table.recording[row]]
        start = int(table.start[row])
        end = int(table.end[row])
        query = queries.take_records(np.array([queries.ids.index(table.query[row])])).values[:, 0].astype(np.float64)
        if znorm:
            offset = int(recordings.offsets[index])
            query = _rescale_values(query, _sample_range(recordings, offset + start, offset + end))
        margin = int(_CONTEXT_FRACTION * (end - start)) + 1
        details.append(
            {
                "caption": f"Query {table.query[row]}, rank {table.rank[row]}, recording {table.recording[row]}",
                "query_id": table.query[row],
                "query": encode_curve(query, start, end - 1),
                "curve": _encode_range(recordings, index, max(start - margin, 0), end + margin),
            }
        )
    return {"recordings": overviews, "hits": details}


def _encode_range(recordings: Recordings, index: int, start: int, stop: int | None) -> dict[str, JsonValue]:
    """Return the curve of the recording `index` from `start` to `stop`, which is limited to its length."""
    offset, next_offset = recordings.offsets[index : index + 2].tolist()
    stop = min(stop or next_offset, next_offset - offset)
    return encode_curve(_sample_range(recordings, offset + start, offset + stop), start, stop - 1)


def _sample_range(recordings: Recordings, start: int, stop: int) -> np.ndarray:
    """Return the samples of `recordings` from `start` to `stop`, or evenly spaced blocks of a long range."""
    if stop - start <= PREVIEW_INTERVAL_COUNT * _MAX_INTERVAL_SAMPLE_COUNT:
        return recordings.read_values(start, stop)[:, 0]
    block_starts = np.linspace(start, stop - _MAX_INTERVAL_SAMPLE_COUNT, PREVIEW_INTERVAL_COUNT).astype(int).tolist()
    blocks = [recordings.read_values(first, first + _MAX_INTERVAL_SAMPLE_COUNT)[:, 0] for first in block_starts]
    return np.concatenate(blocks)


def _rescale_values(values: np.ndarray, target_values: np.ndarray) -> np.ndarray:
    """Return `values` with the mean and standard deviation of `target_values`, ignoring their missing samples."""
    target_values = target_values[~np.isnan(target_values)].astype(np.float64)
    if not len(target_values):
        return values
    return (values - np.nanmean(values)) / (np.nanstd(values) or 1) * target_values.std() + target_values.mean()
