"""Preprocess raw signals as they are read: trim a leader, and segment the remainder into events."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from warpmill.core.collection import Collection, create_series_collection
from warpmill.core.errors import WarpmillError
from warpmill.datasets.events import compute_event_means
from warpmill.datasets.leaders import check_leader, check_leader_units, find_trim_lengths

log = logging.getLogger(__name__)

type _NamedSignal = tuple[str, np.ndarray]

_BATCH_SAMPLE_COUNT = 1 << 22


def preprocess_signals(
    signals: Iterable[_NamedSignal], leader: Collection | None, min_event_length: int | None, source: str
) -> Collection:
    """Collect (id, samples) `signals`, trimming `leader` and segmenting into events where those are not None.

    Only one batch of raw signals is in memory at a time. The result's `trim_lengths` has the trimmed sample counts.
    """
    if leader is not None:
        check_leader(leader)
    ids: list[str] = []
    series: list[np.ndarray] = []
    trim_lengths: list[int] = []
    for batch in _iter_batches(signals):
        if leader is not None or min_event_length:
            for record_id, signal in batch:
                _check_signal(record_id, signal, source)
        if leader is None:
            batch_trim_lengths = [0] * len(batch)
        else:
            batch_trim_lengths = _find_batch_trim_lengths(batch, leader, is_first_batch=not ids)
        for (record_id, signal), trim_length in zip(batch, batch_trim_lengths, strict=True):
            trimmed_signal = signal[trim_length:]
            ids.append(record_id)
            series.append(compute_event_means(trimmed_signal, min_event_length) if min_event_length else trimmed_signal)
        trim_lengths += batch_trim_lengths
    collection = create_series_collection(series, ids, source=source)
    return replace(collection, trim_lengths=None if leader is None else trim_lengths)


def _iter_batches(signals: Iterable[_NamedSignal]) -> Iterator[list[_NamedSignal]]:
    """Group `signals` into batches of about _BATCH_SAMPLE_COUNT samples."""
    batch = []
    sample_count = 0
    for record_id, signal in signals:
        batch.append((record_id, signal))
        sample_count += len(signal)
        if sample_count > _BATCH_SAMPLE_COUNT:
            yield batch
            batch = []
            sample_count = 0
    if batch:
        yield batch


def _check_signal(record_id: str, signal: np.ndarray, source: str) -> None:
    if signal.ndim != 1 or not len(signal) or not np.isfinite(signal).all():
        raise WarpmillError(
            f"{source}: record {record_id!r}: trim_leader and segment require one channel, at least one sample "
            "and no missing values"
        )


def _find_batch_trim_lengths(batch: list[_NamedSignal], leader: Collection, is_first_batch: bool) -> list[int]:
    """Return the number of samples to trim from each signal of `batch`, and log it."""
    signals = [signal for _, signal in batch]
    trim_lengths = find_trim_lengths(leader[0], signals)
    if is_first_batch and not any(trim_lengths):
        check_leader_units(leader, signals)
    for index, (record_id, signal) in enumerate(batch):
        if trim_lengths[index] == len(signal):
            log.warning("%s: the leader matches the whole read, so it is not trimmed", record_id)
            trim_lengths[index] = 0
        elif trim_lengths[index] == 0:
            log.info("%s: no leader was detected; trimmed 0 of %d samples", record_id, len(signal))
        else:
            log.info("%s: trimmed %d of %d samples as the leader", record_id, trim_lengths[index], len(signal))
    return trim_lengths
