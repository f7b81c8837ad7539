"""Validate the inputs of a search, resolve its options, and create it."""

from dataclasses import replace

import numpy as np

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.core.recordings import Recordings
from warpmill.methods.elastic.precision import compute_series_statistics, resolve_dtype
from warpmill.methods.elastic.preprocessing import encode_series
from warpmill.methods.subsequences.base import SubsequenceSearch
from warpmill.methods.subsequences.options import SearchOptions
from warpmill.methods.subsequences.queries import z_normalize_query
from warpmill.methods.subsequences.stream import SampleStream, validate_recordings

_MAX_QUERY_LENGTH = 1 << 20  # The kernels use 32-bit indices within a tile, which is several queries long.
_ZNORM_MAGNITUDE_RANGE = (1e-100, 1e140)  # Within it, the variance of a stretch neither overflows nor underflows.
# Above this ratio of a query's magnitude to its standard deviation, rounding the recordings to float32 changes hits.
_MAX_OFFSET_RATIO = 2.0**12


def prepare_search(
    queries: Collection, recordings: Recordings, options: SearchOptions, thread_count: int, tile_length: int | None
) -> SubsequenceSearch:
    """Return the search for `queries` in `recordings`, after validating both on `thread_count` threads."""
    if queries.values.shape[1] != recordings.channel_count:
        raise WarpmillError(
            f"{recordings.source}: expected {queries.values.shape[1]} channels, as in {queries.source} "
            f"(got {recordings.channel_count})"
        )
    queries = encode_series(queries, np.dtype(np.float64), missing=options.missing, znorm=False)
    _check_query_lengths(queries, recordings, options)
    stream = SampleStream(recordings, validate_recordings(recordings, options.missing, thread_count))
    if options.znorm:
        _check_magnitude(queries.source, float(np.abs(queries.values).max()))
        _check_magnitude(recordings.source, stream.layout.max_magnitude)
        records = np.split(queries.values, queries.offsets[1:-1])
        queries = replace(queries, values=np.concatenate(list(map(z_normalize_query, records))))
    normalize = options.normalize
    if normalize == "auto":
        normalize = "rms" if options.is_open_ended else "none"
    dtype = _resolve_search_dtype(queries, stream, options)
    options = options.model_copy(update={"normalize": normalize, "dtype": dtype})
    return create_search(replace(queries, values=queries.values.astype(dtype)), stream, options, tile_length)


def create_search(
    queries: Collection, stream: SampleStream, options: SearchOptions, tile_length: int | None
) -> SubsequenceSearch:
    """Return the search of the resolved `options` for the encoded `queries` in `stream`, with `tile_length`."""
    if options.is_open_ended:
        from warpmill.methods.subsequences.open_ended import OpenEndedSearch

        return OpenEndedSearch(queries, stream, options, tile_length)
    from warpmill.methods.subsequences.fixed_length import FixedLengthSearch

    return FixedLengthSearch(queries, stream, options, tile_length)


def _check_query_lengths(queries: Collection, recordings: Recordings, options: SearchOptions) -> None:
    """Reject the longest of `queries` if it exceeds the limit, or if `options` allow it no hit in `recordings`."""
    index = queries.lengths.argmax()
    length = queries.lengths[index]
    if length > _MAX_QUERY_LENGTH:
        reason = f"has {length:,} samples, which exceeds the limit of {_MAX_QUERY_LENGTH:,} for a query"
        raise queries.create_record_error(index, f"{reason}; the queries precede the recordings")
    max_length = np.diff(recordings.offsets).max()
    if length > max_length and not options.is_open_ended:
        reason = f"has {length:,} samples, and the longest series of {recordings.source} has {max_length:,}"
        raise queries.create_record_error(index, f"{reason}; with window or znorm, a hit has the query's length")


def _check_magnitude(source: str, magnitude: float) -> None:
    """Reject the maximum `magnitude` of `source` if a stretch cannot be normalised in float64."""
    minimum, maximum = _ZNORM_MAGNITUDE_RANGE
    if magnitude and not minimum <= magnitude <= maximum:
        raise WarpmillError(
            f"{source}: znorm requires a maximum magnitude from {minimum:g} to {maximum:g} (got {magnitude:.3g}); "
            "rescale the series"
        )


def _resolve_search_dtype(queries: Collection, stream: SampleStream, options: SearchOptions) -> str:
    """Resolve `options.dtype` for the preprocessed `queries` and `stream`.

    A close hit has about the values of its query. So the queries determine the precision, and the recordings only the
    range. With `znorm`, stretches are normalised in float64, and the recordings have no influence.
    """
    statistics = compute_series_statistics([queries], missing="error", znorm=False)
    if options.znorm:
        statistics.float64_reason = None
        return resolve_dtype(options.dtype, statistics)
    if stream.layout.max_magnitude > statistics.max_magnitude:
        statistics.max_magnitude = stream.layout.max_magnitude
        statistics.max_magnitude_record = stream.recordings.source
    if statistics.has_underflow("float32"):
        statistics.float64_reason = "squares of the values would underflow float32"
    elif stream.recordings.dtype != np.float32 and not statistics.has_overflow("float32"):
        records = np.split(queries.values, queries.offsets[1:-1])
        if any((np.abs(record).max(axis=0) > _MAX_OFFSET_RATIO * record.std(axis=0)).any() for record in records):
            statistics.float64_reason = "the offset of a query is large relative to its variation"
    return resolve_dtype(options.dtype, statistics)
