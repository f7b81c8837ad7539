"""Series that are read one range at a time, because they may not fit in memory."""

from collections.abc import Callable, Sequence
from typing import Protocol, Self

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError, wrap_read_errors

_AXIS_ORDER = "stc"  # Series, time and channel.
_PADDING_SCAN_SAMPLE_COUNT = 1 << 20


class SliceableArray(Protocol):
    """A NumPy or Zarr array."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, selection: tuple[slice, ...], /) -> object: ...


class _Part(Protocol):
    """Consecutive series, which a `Recordings` object joins."""

    lengths: np.ndarray
    channel_count: int
    dtype: np.dtype

    def read_values(self, start: int, stop: int) -> np.ndarray: ...


class _CollectionPart:
    """The series of `collection`, which is in memory."""

    def __init__(self, collection: Collection) -> None:
        self._values = collection.values
        self.lengths = collection.lengths
        self.channel_count = collection.values.shape[1]
        self.dtype = collection.values.dtype

    def read_values(self, start: int, stop: int) -> np.ndarray:
        return self._values[start:stop]


class ArrayPart:
    """The series of the array that `open_array` returns, without their trailing NaN. `source` is for messages.

    `axes` names each axis of the array: "s" for series, "t" for time and "c" for channel. `open_array` is called for
    each read, so that it can return a new memory map, whose pages are released with the result.
    """

    def __init__(self, open_array: Callable[[], SliceableArray], axes: str, source: str) -> None:
        self._open_array = open_array
        self._axes = axes
        self._source = source
        array = open_array()
        sizes = dict(zip(axes, array.shape, strict=True))
        self.dtype = array.dtype
        self.channel_count = sizes.get("c", 1)
        self.lengths = self._measure_lengths(sizes.get("s", 1), sizes["t"])
        self._offsets = compute_offsets(self.lengths)

    def read_values(self, start: int, stop: int) -> np.ndarray:
        """Return the samples from `start` to `stop` of the concatenated series, as (samples, channels)."""
        offsets = self._offsets
        first, last = (np.searchsorted(offsets, [start, stop - 1], side="right") - 1).tolist()
        head_times = slice(int(start - offsets[first]), int(min(stop, offsets[first + 1]) - offsets[first]))
        arrays = [self._read_block(slice(first, first + 1), head_times)[0]]
        if last == first:
            return arrays[0]
        if (lengths := self.lengths[first + 1 : last]).size:
            block = self._read_block(slice(first + 1, last), slice(0, int(lengths.max())))
            is_ragged = lengths.min() < lengths.max()
            samples = block[np.arange(lengths.max()) < lengths[:, None]] if is_ragged else block
            arrays.append(samples.reshape(-1, self.channel_count))
        arrays.append(self._read_block(slice(last, last + 1), slice(0, int(stop - offsets[last])))[0])
        return np.concatenate(arrays)

    def _read_block(self, series: slice, times: slice) -> np.ndarray:
        """Return the `times` of `series` as (series, time, channels)."""
        selections = {"s": series, "t": times, "c": slice(None)}
        with wrap_read_errors(self._source):
            block = np.asarray(self._open_array()[tuple(selections[axis] for axis in self._axes)])
        axes = self._axes + "".join(axis for axis in _AXIS_ORDER if axis not in self._axes)
        block = np.expand_dims(block, tuple(range(block.ndim, len(axes))))
        return block.transpose([axes.index(axis) for axis in _AXIS_ORDER])

    def _measure_lengths(self, series_count: int, padded_length: int) -> np.ndarray:
        """Return the lengths of `series_count` series of `padded_length`, by scanning backwards from their ends."""
        lengths = np.zeros(series_count, np.int64)
        batch_size = max(_PADDING_SCAN_SAMPLE_COUNT // padded_length, 1)
        for first in range(0, series_count, batch_size):
            series = slice(first, first + batch_size)
            stop = padded_length
            sample_count = 1
            while stop and not lengths[series].all():
                start = max(stop - sample_count, 0)
                is_present = ~np.isnan(self._read_block(series, slice(start, stop))).all(axis=2)
                block_lengths = (is_present * np.arange(start + 1, stop + 1)).max(axis=1)
                lengths[series] = np.maximum(lengths[series], block_lengths)
                stop = start
                sample_count = _PADDING_SCAN_SAMPLE_COUNT
        return lengths


class Recordings:
    """The series of `parts`, with `ids`. `source` is the file or argument that they came from, for messages.

    `offsets` delimits the series in their concatenation, and `dtype` is the smallest float type that is exact for it.
    """

    def __init__(self, parts: Sequence[_Part], ids: list[str], source: str) -> None:
        self._parts = parts
        self._part_offsets = compute_offsets([part.lengths.sum() for part in parts])
        self.ids = ids
        self.source = source
        self.offsets = compute_offsets(np.concatenate([part.lengths for part in parts]))
        self.channel_count = parts[0].channel_count
        self.dtype = np.dtype(np.float32 if all(np.can_cast(part.dtype, np.float32) for part in parts) else np.float64)
        is_empty = np.diff(self.offsets) == 0
        if is_empty.any():
            raise self.create_record_error(int(is_empty.argmax()), "is empty")

    @classmethod
    def wrap_collection(cls, collection: Collection) -> Self:
        """Return the series of `collection`, without copying them."""
        return cls([_CollectionPart(collection)], collection.ids, collection.source)

    def read_values(self, start: int, stop: int) -> np.ndarray:
        """Return the samples from `start` to `stop` of the concatenated series, as (samples, channels) of `dtype`."""
        if start == stop:
            return np.empty((0, self.channel_count), self.dtype)
        offsets = self._part_offsets
        first, last = np.searchsorted(offsets, [start, stop - 1], side="right") - 1
        arrays = [
            self._parts[index].read_values(
                int(max(start - offsets[index], 0)), int(min(stop, offsets[index + 1]) - offsets[index])
            )
            for index in range(first, last + 1)
        ]
        return (arrays[0] if first == last else np.concatenate(arrays)).astype(self.dtype, copy=False)

    def create_record_error(self, index: int, reason: str) -> WarpmillError:
        """Return an error that names the source and the id of series `index`, followed by `reason`."""
        return WarpmillError(f"{self.source}: record {self.ids[index]!r} {reason}")
