"""The recordings as one sequence of samples, with an infinite sample between consecutive recordings.

No warping path of finite cost crosses an infinite sample, so the kernels need no other record boundaries.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.recordings import Recordings
from warpmill.core.thread_pool import run_in_pool
from warpmill.methods.elastic.options import MissingValuePolicy

_SCAN_VALUE_COUNT = 1 << 20
_INDEX_INTERVAL = 1 << 14  # With missing=drop, the number of retained samples is recorded at this interval.
_NEIGHBOR_SCAN_LENGTH = 1 << 16


class StreamLayout(NamedTuple):
    """The result of `validate_recordings`. `missing` is "error" if the recordings have no NaN.

    With `missing` "drop", `retained_offsets[k]` counts the retained samples before the raw index
    `k * _INDEX_INTERVAL`. A raw index counts the separators and the dropped samples.
    """

    max_magnitude: float
    missing: MissingValuePolicy = "error"
    retained_offsets: np.ndarray = np.zeros(1, np.int64)


class SampleStream:
    """The samples of `recordings` after the policy of `layout` for missing values, indexed from 0 to `length`."""

    def __init__(self, recordings: Recordings, layout: StreamLayout) -> None:
        self.recordings = recordings
        self.layout = layout
        self._raw_starts = recordings.offsets + np.arange(len(recordings.offsets))
        self._raw_length = int(self._raw_starts[-1]) - 1
        self.length = int(layout.retained_offsets[-1]) if layout.missing == "drop" else self._raw_length

    def read_samples(self, start: int, stop: int, dtype: np.dtype | None = None) -> np.ndarray:
        """Return the samples from `start` to `stop` as (channels, time), with infinity outside the stream.

        The result has `dtype`, or by default the type that represents it exactly. It may be a read-only view.
        """
        inner_start = min(max(start, 0), stop)
        inner_stop = max(min(stop, self.length), inner_start)
        if self.layout.missing == "drop":
            samples = self._read_retained_samples(inner_start, inner_stop)
        elif self.layout.missing == "interpolate":
            samples = self._read_interpolated_samples(inner_start, inner_stop)
        else:
            samples = self._read_raw_samples(inner_start, inner_stop)
        if (inner_start, inner_stop) == (start, stop):
            return np.ascontiguousarray(samples.T, dtype)
        padded_samples = np.empty((samples.shape[1], stop - start), dtype or samples.dtype)
        padded_samples[:, : inner_start - start] = np.inf
        padded_samples[:, inner_start - start : inner_stop - start] = samples.T
        padded_samples[:, inner_stop - start :] = np.inf
        return padded_samples

    def locate_samples(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the recording of each of the stream's `indices`, and the sample's original index in that recording."""
        raw_indices = indices
        if self.layout.missing == "drop":
            raw_indices = np.array(list(map(self._find_raw_index, indices.tolist())), np.int64)
        recording_indices = np.searchsorted(self._raw_starts, raw_indices, side="right") - 1
        return recording_indices, raw_indices - self._raw_starts[recording_indices]

    def count_retained_samples(self, raw_start: int, raw_stop: int) -> np.ndarray:
        """Count the samples without NaN in each `_INDEX_INTERVAL` from `raw_start` to `raw_stop`."""
        is_retained = ~np.isnan(self._read_raw_samples(raw_start, raw_stop)).any(axis=1)
        return np.add.reduceat(is_retained, np.arange(0, len(is_retained), _INDEX_INTERVAL), dtype=np.int64)

    def _read_raw_samples(self, raw_start: int, raw_stop: int) -> np.ndarray:
        """Return the samples and separators from `raw_start` to `raw_stop`, or to the end, as (time, channels)."""
        raw_stop = min(raw_stop, self._raw_length)
        if raw_start >= raw_stop:
            return self.recordings.read_values(0, 0)
        first, last = np.searchsorted(self._raw_starts[1:], [raw_start, raw_stop], side="right").tolist()
        values = self.recordings.read_values(raw_start - first, raw_stop - last)
        if first == last:
            return values
        return np.insert(values, self.recordings.offsets[first + 1 : last + 1] - (raw_start - first), np.inf, axis=0)

    def _read_retained_samples(self, start: int, stop: int) -> np.ndarray:
        """Return the samples from `start` to `stop`, which count only the samples without NaN."""
        offsets = self.layout.retained_offsets
        arrays = [self.recordings.read_values(0, 0)]
        if start >= stop:
            return arrays[0]
        first = int(np.searchsorted(offsets, start, side="right")) - 1
        raw_stop = int(np.searchsorted(offsets, stop)) * _INDEX_INTERVAL
        scan_length = _get_scan_length(self.recordings)
        for raw_start in range(first * _INDEX_INTERVAL, raw_stop, scan_length):
            samples = self._read_raw_samples(raw_start, min(raw_start + scan_length, raw_stop))
            arrays.append(samples.compress(~np.isnan(samples).any(axis=1), axis=0))
        return np.concatenate(arrays)[start - offsets[first] : stop - offsets[first]]

    def _find_raw_index(self, index: int) -> int:
        """Return the raw index of the retained sample `index`."""
        interval = int(np.searchsorted(self.layout.retained_offsets, index, side="right")) - 1
        raw_start = interval * _INDEX_INTERVAL
        is_retained = ~np.isnan(self._read_raw_samples(raw_start, raw_start + _INDEX_INTERVAL)).any(axis=1)
        return raw_start + int(np.flatnonzero(is_retained)[index - self.layout.retained_offsets[interval]])

    def _read_interpolated_samples(self, start: int, stop: int) -> np.ndarray:
        """Return the samples from `start` to `stop` in float64, with each NaN interpolated within its recording."""
        samples = self._read_raw_samples(start, stop).astype(np.float64)
        for channel in np.flatnonzero(np.isnan(samples).any(axis=0)).tolist():
            values = samples[:, channel]
            is_missing = np.isnan(values)
            left_index, left_value = self._find_neighbor(start, channel, -1) if is_missing[0] else (-1, np.inf)
            right_index, right_value = self._find_neighbor(stop, channel, 1) if is_missing[-1] else (stop, np.inf)
            known_indices = np.concatenate([[left_index], start + np.flatnonzero(~is_missing), [right_index]])
            known_values = np.concatenate([[left_value], values[~is_missing], [right_value]])
            indices = start + np.flatnonzero(is_missing)
            right = np.searchsorted(known_indices, indices)
            left = right - 1
            # Next to a separator, a gap takes the value on its other side.
            left_values = np.where(np.isinf(known_values[left]), known_values[right], known_values[left])
            right_values = np.where(np.isinf(known_values[right]), left_values, known_values[right])
            if np.isinf(left_values).any():
                recording_indices, _ = self.locate_samples(indices[np.isinf(left_values)])
                reason = f"cannot be interpolated: channel {channel} contains only NaN"
                raise self.recordings.create_record_error(recording_indices[0], reason)
            slopes = (right_values - left_values) / (known_indices[right] - known_indices[left])
            values[is_missing] = slopes * (indices - known_indices[left]) + left_values
        return samples

    def _find_neighbor(self, boundary: int, channel: int, direction: int) -> tuple[int, float]:
        """Return the index and value of the nearest number in `channel` in `direction` (1 or -1) from `boundary`."""
        while boundary > 0 if direction < 0 else boundary < self.length:
            next_boundary = max(boundary + direction * _NEIGHBOR_SCAN_LENGTH, 0)
            start, stop = sorted((boundary, next_boundary))
            values = self._read_raw_samples(start, stop)[:, channel]
            if (indices := np.flatnonzero(~np.isnan(values))[::direction]).size:
                return start + int(indices[0]), float(values[indices[0]])
            boundary = next_boundary
        return (-1 if direction < 0 else self.length), np.inf


def validate_recordings(recordings: Recordings, missing: MissingValuePolicy, thread_count: int) -> StreamLayout:
    """Check every value of `recordings` under the policy `missing`, on `thread_count` threads."""

    def map_ranges[T](function: Callable[[int, int], T], length: int) -> list[T]:
        scan_length = _get_scan_length(recordings)
        starts = range(0, length, scan_length)
        return run_in_pool(
            thread_count, [partial(function, start, min(start + scan_length, length)) for start in starts]
        )

    def check_interpolation(start: int, stop: int) -> None:
        stream.read_samples(start, stop)

    results = map_ranges(partial(_validate_range, recordings, missing), int(recordings.offsets[-1]))
    magnitudes, missing_flags = zip(*results, strict=True)
    layout = StreamLayout(max(magnitudes))
    if not any(missing_flags):
        return layout
    if missing == "interpolate":
        stream = SampleStream(recordings, layout._replace(missing=missing))
        map_ranges(check_interpolation, stream.length)
        return stream.layout
    stream = SampleStream(recordings, layout)
    counts = np.concatenate(map_ranges(stream.count_retained_samples, stream.length))
    if not counts.any():
        raise recordings.create_record_error(0, "is empty after missing=drop removes its NaN samples")
    return layout._replace(missing=missing, retained_offsets=compute_offsets(counts))


def _get_scan_length(recordings: Recordings) -> int:
    """Return the number of samples of `recordings` to read at a time, as a multiple of `_INDEX_INTERVAL`."""
    return max(_SCAN_VALUE_COUNT // recordings.channel_count // _INDEX_INTERVAL, 1) * _INDEX_INTERVAL


def _validate_range(recordings: Recordings, missing: MissingValuePolicy, start: int, stop: int) -> tuple[float, bool]:
    """Return the maximum magnitude from `start` to `stop` of `recordings`, and whether `missing` applies to a value."""

    def reject_values(invalid_mask: np.ndarray, description: str, hint: str = "") -> None:
        if invalid_mask.any():
            index = start + int(invalid_mask.any(axis=1).argmax())
            recording_index = int(np.searchsorted(recordings.offsets, index, side="right")) - 1
            reason = f"has {description} at sample {index - recordings.offsets[recording_index]} (zero-based){hint}"
            raise recordings.create_record_error(recording_index, reason)

    values = recordings.read_values(start, stop)
    magnitude = np.maximum(-values.min(), values.max())
    if np.isfinite(magnitude):
        return float(magnitude), False
    reject_values(np.isinf(values), "an infinite value")
    if missing == "error":
        reject_values(np.isnan(values), "a missing value", "; set missing to drop or interpolate")
    return float(np.fmax.reduce(np.abs(values), axis=None, initial=0)), True
