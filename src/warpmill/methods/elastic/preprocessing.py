"""Convert series to the values that the kernels compare. The result for a series does not depend on the others."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.collection import Collection
from warpmill.methods.elastic.options import MAX_SERIES_LENGTH, MissingValuePolicy

_CHUNK_SAMPLE_COUNT = 1 << 18  # Keeps the temporary arrays in the CPU cache.
_MIN_DIFFERENTIABLE_LENGTH = 3


def encode_series(
    series: Collection, dtype: np.dtype, *, missing: MissingValuePolicy, znorm: bool, differentiate: bool = False
) -> Collection:
    """Return the preprocessed `series` with values of `dtype`."""
    chunks = list(preprocess_in_chunks(series, missing=missing, znorm=znorm, differentiate=differentiate))
    values = np.concatenate([chunk.values for chunk in chunks], dtype=dtype)
    lengths = np.concatenate([chunk.lengths for chunk in chunks])
    return replace(series, values=values, offsets=compute_offsets(lengths))


def preprocess_in_chunks(
    series: Collection, *, missing: MissingValuePolicy, znorm: bool, differentiate: bool = False
) -> Iterator[Collection]:
    """Validate `series`, apply `missing`, `znorm` and `differentiate`, and yield chunks of complete records."""
    for chunk in _split_into_chunks(series):
        _check_lengths(chunk)
        finite_chunk = _handle_missing_values(chunk, missing)
        scaled_chunk = _z_normalize_series(finite_chunk) if znorm else finite_chunk
        yield _differentiate_series(scaled_chunk) if differentiate else scaled_chunk


def reduce_by_series(series: Collection, operation: np.ufunc, sample_values: np.ndarray) -> np.ndarray:
    """Reduce `sample_values`, which has one row per sample of `series`, to one row per series."""
    return operation.reduceat(sample_values, series.offsets[:-1], axis=0)


def broadcast_to_samples(series: Collection, series_values: np.ndarray) -> np.ndarray:
    """Repeat `series_values`, which has one row per series, to one row per sample of `series`."""
    return np.repeat(series_values, series.lengths, axis=0)


def _split_into_chunks(series: Collection) -> Iterator[Collection]:
    sample_offsets = np.arange(_CHUNK_SAMPLE_COUNT, series.offsets[-1], _CHUNK_SAMPLE_COUNT)
    split_indices = np.searchsorted(series.offsets, sample_offsets)
    bounds = np.unique([0, *split_indices, len(series)]).tolist()
    return map(series.slice_records, bounds[:-1], bounds[1:])


def _check_lengths(series: Collection) -> None:
    is_empty = series.lengths == 0
    if is_empty.any():
        raise series.create_record_error(is_empty.argmax(), "is empty")
    is_too_long = series.lengths > MAX_SERIES_LENGTH
    if is_too_long.any():
        index = is_too_long.argmax()
        reason = f"has {series.lengths[index]:,} samples, which exceeds the limit of {MAX_SERIES_LENGTH:,}"
        raise series.create_record_error(index, reason)


def _handle_missing_values(series: Collection, missing: MissingValuePolicy) -> Collection:
    """Reject infinite values in `series`, and apply the policy `missing` to NaN."""
    if np.isfinite(series.values).all():
        return series
    _reject_values(series, np.isinf(series.values), "an infinite value")
    missing_mask = np.isnan(series.values)
    if missing == "error":
        _reject_values(series, missing_mask, "a missing value", hint="; set missing to drop or interpolate")
    if missing == "drop":
        return _drop_missing_samples(series, missing_mask)
    return _interpolate_missing_values(series, missing_mask)


def _reject_values(series: Collection, invalid_mask: np.ndarray, description: str, hint: str = "") -> None:
    """Raise an error that names the first sample in `invalid_mask`, if there is one."""
    if invalid_mask.any():
        index, sample_index = series.locate_value(int(invalid_mask.any(axis=1).argmax()))
        raise series.create_record_error(index, f"has {description} at sample {sample_index} (zero-based){hint}")


def _drop_missing_samples(series: Collection, missing_mask: np.ndarray) -> Collection:
    """Return `series` without the samples for which `missing_mask` is set in any channel."""
    keep_mask = ~missing_mask.any(axis=1)
    lengths = reduce_by_series(series, np.add, keep_mask.astype(np.int64))
    is_empty = lengths == 0
    if is_empty.any():
        raise series.create_record_error(is_empty.argmax(), "is empty after missing=drop removes its NaN samples")
    return replace(series, values=series.values[keep_mask], offsets=compute_offsets(lengths))


def _interpolate_missing_values(series: Collection, missing_mask: np.ndarray) -> Collection:
    """Interpolate `series` linearly per channel at `missing_mask`. Leading and trailing NaN use the nearest value."""
    values = series.values.astype(np.float64)
    for index, channel in np.argwhere(reduce_by_series(series, np.logical_or, missing_mask)):
        samples = values[series.offsets[index] : series.offsets[index + 1], channel]
        is_missing = np.isnan(samples)
        if is_missing.all():
            raise series.create_record_error(index, f"cannot be interpolated: channel {channel} contains only NaN")
        samples[is_missing] = np.interp(np.flatnonzero(is_missing), np.flatnonzero(~is_missing), samples[~is_missing])
    return replace(series, values=values)


def _z_normalize_series(series: Collection) -> Collection:
    """Scale each channel of `series` to mean 0 and standard deviation 1. A constant channel becomes zeros."""
    sample_counts = series.lengths[:, None]
    # Scaling by a power of two is exact, and prevents overflow and underflow of the squares.
    _, exponents = np.frexp(reduce_by_series(series, np.maximum, np.abs(series.values)))
    values = np.ldexp(series.values, broadcast_to_samples(series, -exponents), dtype=np.float64)
    # Subtracting the first sample makes a constant series exactly zero, whereas its rounded mean would not.
    values -= broadcast_to_samples(series, values[series.offsets[:-1]])
    means = reduce_by_series(series, np.add, values) / sample_counts
    values -= broadcast_to_samples(series, means)
    deviations = np.sqrt(reduce_by_series(series, np.add, values * values) / sample_counts)
    values /= broadcast_to_samples(series, np.where(deviations > 0, deviations, 1))
    return replace(series, values=values)


def _differentiate_series(series: Collection) -> Collection:
    """Return the derivative of Keogh and Pazzani at each sample of `series`, except the first and the last."""
    is_too_short = series.lengths < _MIN_DIFFERENTIABLE_LENGTH
    if is_too_short.any():
        index = is_too_short.argmax()
        raise series.create_record_error(
            index, f"is too short for ddtw, which requires 3 samples (got {series.lengths[index]})"
        )
    quarters = series.values.astype(np.float64) / 4
    previous_quarters = np.roll(quarters, 1, axis=0)
    derivatives = 2 * (quarters - previous_quarters) + (np.roll(quarters, -1, axis=0) - previous_quarters)
    end_samples = np.append(series.offsets[:-1], series.offsets[1:] - 1)
    offsets = compute_offsets(series.lengths - 2)
    return replace(series, values=np.delete(derivatives, end_samples, axis=0), offsets=offsets)
