"""Segment a signal into events by penalised least squares, with PELT (Killick et al. 2012)."""

import numpy as np

from warpmill.core.jit import compile_cached

_EVENT_PENALTY = 16  # A new event must lower the squared error by this many noise variances.
_MAX_CANDIDATE_COUNT = 256  # Candidate starts of the last event. The limit keeps the time linear in a long event.
_MEDIAN_ABSOLUTE_DIFFERENCE = 0.954  # Of two independent standard normal variates.
_MIN_NOISE_FRACTION = 1e-6  # The noise variance of a noiseless signal, as a fraction of its total variance.
_MIN_PENALTY = 1e-300  # A positive penalty keeps a constant signal in one event.
_STEP_SAMPLE_COUNT = 1 << 17  # Samples per compiled call. Python handles SIGINT only between calls.


def compute_event_means(
    signal: np.ndarray, min_event_length: int, step_sample_count: int = _STEP_SAMPLE_COUNT
) -> np.ndarray:
    """Return the means of a piecewise constant fit of `signal`, in events of at least `min_event_length` samples."""
    centered_signal = signal - np.mean(signal, dtype=float)
    # Scaling by a power of two is exact, and keeps the squares from overflowing or underflowing.
    _, exponent = np.frexp(np.abs(centered_signal).max())
    centered_signal = np.ldexp(centered_signal, -exponent)
    noise_deviation = 0.0
    if len(signal) > 1:
        noise_deviation = np.median(np.abs(np.diff(centered_signal))) / _MEDIAN_ABSOLUTE_DIFFERENCE
    noise_variance = max(noise_deviation**2, _MIN_NOISE_FRACTION * centered_signal.var())
    penalty = _EVENT_PENALTY * noise_variance + _MIN_PENALTY
    starts = _find_event_starts(centered_signal, min_event_length, penalty, step_sample_count)
    event_lengths = np.diff(starts, append=len(signal))
    return (np.add.reduceat(signal, starts, dtype=float) / event_lengths).astype(signal.dtype)


def _find_event_starts(signal: np.ndarray, min_event_length: int, penalty: float, step_sample_count: int) -> np.ndarray:
    """Return the index of the first sample of each event of `signal`, where each event costs `penalty`."""
    prefix_sums = np.append(0, signal.cumsum(dtype=float))
    prefix_costs = np.zeros(len(prefix_sums))
    last_starts = np.zeros(len(prefix_sums), np.int64)
    candidate_starts = np.zeros(_MAX_CANDIDATE_COUNT + 1, np.int64)
    candidate_count = 1
    for first_end in range(min_event_length, len(prefix_sums), step_sample_count):
        candidate_count = _segment_prefixes(
            prefix_sums,
            min_event_length,
            penalty,
            prefix_costs,
            last_starts,
            candidate_starts,
            candidate_count,
            first_end,
            min(first_end + step_sample_count, len(prefix_sums)),
        )
    reversed_starts = np.empty(len(signal) // min_event_length + 1, np.int64)
    event_count = _trace_event_starts(last_starts, reversed_starts)
    return reversed_starts[:event_count][::-1]


@compile_cached(nogil=True)
def _segment_prefixes(
    prefix_sums: np.ndarray,
    min_event_length: int,
    penalty: float,
    prefix_costs: np.ndarray,
    last_starts: np.ndarray,
    candidate_starts: np.ndarray,
    candidate_count: int,
    first_end: int,
    stop_end: int,
) -> int:
    """Segment the prefixes of lengths `first_end` to `stop_end`, and return the new `candidate_count`.

    `prefix_costs` gets the optimal cost of each prefix, and `last_starts` the start of its last event. The costs omit
    the sum of the squared samples, which is the same for every segmentation.
    """
    costs = np.empty(len(candidate_starts))
    for end in range(first_end, stop_end):
        if end >= 2 * min_event_length:
            candidate_starts[candidate_count] = end - min_event_length
            candidate_count += 1
        for k in range(candidate_count):
            start = candidate_starts[k]
            costs[k] = prefix_costs[start] - (prefix_sums[end] - prefix_sums[start]) ** 2 / (end - start)
        best_index = costs[:candidate_count].argmin()
        evicted_index = -1
        if candidate_count > _MAX_CANDIDATE_COUNT:
            evicted_index = candidate_count - 1 - int(costs[:candidate_count][::-1].argmax())
        prefix_costs[end] = costs[best_index] + penalty
        last_starts[end] = candidate_starts[best_index]
        retained_count = 0
        for k in range(candidate_count):
            # PELT's pruning rule is valid only once the event is long enough to be split.
            is_viable = costs[k] < prefix_costs[end] or end - candidate_starts[k] < 2 * min_event_length
            if k == best_index or (is_viable and k != evicted_index):
                candidate_starts[retained_count] = candidate_starts[k]
                retained_count += 1
        candidate_count = retained_count
    return candidate_count


@compile_cached(nogil=True)
def _trace_event_starts(last_starts: np.ndarray, reversed_starts: np.ndarray) -> int:
    """Write the event starts to `reversed_starts`, from the last to the first, and return their number."""
    event_count = 0
    start = len(last_starts) - 1
    while start > 0:
        start = last_starts[start]
        reversed_starts[event_count] = start
        event_count += 1
    return event_count
