"""Parse the comma-separated samples of `.ts`, `.tsf` and ARFF records with Arrow."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from warpmill.core.arrays import compute_offsets
from warpmill.core.arrow import encode_strings, to_numpy
from warpmill.core.errors import WarpmillError
from warpmill.core.text import format_excerpt
from warpmill.formats.readers.numeric_text import InvalidNumberError, parse_batches

DEFAULT_BATCH_SIZE = 1 << 20  # Characters that are parsed at a time, which keeps temporary arrays small.


class TextRecord(NamedTuple):
    """One string of comma-separated numbers per channel. `location` names the file and the line, for messages."""

    location: str
    channels: list[str]


def parse_records(
    records: Sequence[TextRecord], dtype: str = "float64", batch_size: int = DEFAULT_BATCH_SIZE
) -> Iterator[np.ndarray]:
    """Yield each of `records` as an array of (time, channels) of `dtype`."""
    end_offsets = np.cumsum([sum(map(len, record.channels)) for record in records])
    batch_starts = np.flatnonzero(np.diff(end_offsets // batch_size)) + 1
    for start, stop in pairwise([0, *batch_starts, len(records)]):
        yield from _parse_batch(records[start:stop], dtype)


def _parse_batch(records: Sequence[TextRecord], dtype: str) -> Iterator[np.ndarray]:
    channels = pc.split_pattern(encode_strings([channel for record in records for channel in record.channels]), ",")
    channel_offsets = to_numpy(channels.offsets)
    first_channels = compute_offsets([len(record.channels) for record in records])
    channel_lengths = np.diff(channel_offsets).tolist()
    try:
        values = parse_batches([channels.values], "point", ",", dtype)
    except InvalidNumberError as error:
        location = records[int(np.searchsorted(channel_offsets[first_channels], error.index, "right")) - 1].location
        raise WarpmillError(f"{location}: {format_excerpt(error.cell)} is not a number") from None
    for record, (start, stop) in zip(records, pairwise(first_channels.tolist()), strict=True):
        lengths = channel_lengths[start:stop]
        if len(set(lengths)) > 1:
            raise WarpmillError(f"{record.location}: the channels differ in length ({', '.join(map(str, lengths))})")
        yield values[channel_offsets[start] : channel_offsets[stop]].reshape(len(lengths), -1).T
