"""Join records on hashed combinations of their segments, with array operations for NumPy and CuPy.

All records are extended by the same padding, which changes no distance. A prefix of each target record is divided into
p segments at fixed positions, and every combination of p - r segments is a key in the index.

For an alignment of at most r edits, let f(t) be t minus the edits in the first t segments. It rises by at most 1 in a
step, and only over a segment without edits, and f(p) >= p - r. Select the segments at which it first reaches 1, 2, ...,
p - r. Between two of them there are exactly as many edits as skipped segments, which bounds the change of their shift
in the source record. The remaining edits must change the last shift into the difference of the lengths. A source record
looks up every combination with every such series of shifts, so it finds every target within r edits.
"""

import math
from collections.abc import Iterator
from functools import cache, partial
from itertools import combinations
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray, expand_counts
from warpmill.methods.nw.edit_pruning.base import FilteredPairs, SearchKernels, split_by_total
from warpmill.methods.nw.edit_pruning.batch import EditBatch

_MAX_RADIUS = 12
_MAX_PREFIX_LENGTH = 64
_PREFIX_LENGTH_QUANTILE = 0.1  # The segments cover this quantile of the lengths, so that few keys include padding.
_MAX_KEY_SEGMENT_COUNT = 5
_MAX_INDEX_KEY_COUNT = 1 << 23
_HASH_BITS = 32
_HASH_BASE = 0x9E3779B1  # It is odd, so it has an inverse modulo 2**32.
_BUCKETS_PER_KEY = 2  # The minimum, before rounding up to a power of two.


class _Index(NamedTuple):
    """A hash table. The records in bucket b are `columns[bounds[b]:bounds[b + 1]]`."""

    bounds: DeviceArray
    columns: DeviceArray
    hash_shift: int  # A hash that is shifted right by this count is its bucket.


class SegmentJoin:
    """The `PairFilter` of `source` and `target` for `radius`. A symbol has about `symbol_bits` bits of entropy."""

    def __init__(
        self, kernels: SearchKernels, source: EditBatch, target: EditBatch, radius: int, symbol_bits: int
    ) -> None:
        self._kernels = kernels
        self._source = source
        self._target = target
        self._radius = radius
        self._symbol_bits = symbol_bits
        self._verification_time = kernels.times.estimate_verification(source, target, radius)
        self._prefix_length = target.get_or_create("prefix_length", partial(_select_prefix_length, target))
        segment_counts = range(radius + 1, radius + _MAX_KEY_SEGMENT_COUNT + 1)
        self.row_time, self._segment_count = min((self._estimate_row_time(count), count) for count in segment_counts)

    def get_max_row_count(self) -> int:
        return max(self._kernels.sizes.key_count // len(self._get_probes()), 1)

    def find_pairs(self, rows: DeviceArray, max_times: DeviceArray, first_column: int) -> Iterator[FilteredPairs]:
        max_candidate_count = self._kernels.sizes.candidate_count
        index = self._target.get_device_value(("segment_index", self._radius, self._segment_count), self._build_index)
        buckets = self._hash_keys(self._source, rows, self._get_probes()) >> index.hash_shift
        bucket_starts = index.bounds.take(buckets)
        bucket_sizes = index.bounds[1:].take(buckets) - bucket_starts
        row_sums = bucket_sizes.sum(axis=0)
        is_completed = (row_sums * self._verification_time <= max_times) & (row_sums <= max_candidate_count)
        bucket_sizes *= is_completed
        for part in split_by_total(row_sums * is_completed, max_candidate_count, self._kernels.device):
            row_indices, columns = self._list_pairs(index, bucket_starts[:, part], bucket_sizes[:, part])
            time = buckets[:, part].size * self._kernels.times.probe_key
            yield FilteredPairs(rows[part][is_completed[part]], rows[part][row_indices], columns, time)

    def _get_probes(self) -> np.ndarray:
        """Return the keys that a row looks up. The range of length differences includes 0, so there is at least one."""
        min_difference = min(max(self._source.min_length - self._target.max_length, -self._radius), 0)
        max_difference = max(min(self._source.max_length - self._target.min_length, self._radius), 0)
        return _list_probes(self._segment_count, self._radius, min_difference, max_difference)

    def _estimate_row_time(self, segment_count: int) -> float:
        """Return the time of a row with `segment_count` segments, if the source is as large as the target."""
        times = self._kernels.times
        strand_count = self._target.strand_count
        key_count = math.comb(segment_count, self._radius) * strand_count
        is_supported = self._radius <= _MAX_RADIUS and segment_count <= self._prefix_length
        if not is_supported or key_count * len(self._target) > _MAX_INDEX_KEY_COUNT:
            return math.inf
        key_segment_count = segment_count - self._radius
        key_bits = self._symbol_bits * self._prefix_length * key_segment_count / segment_count
        bucket_size = len(self._target) * strand_count / 2**key_bits + 1 / (2 * _BUCKETS_PER_KEY)
        probe_time = times.probe_key + bucket_size * self._verification_time
        return key_count * times.index_key + _count_probes(key_segment_count, self._radius) * probe_time

    def _build_index(self) -> _Index:
        xp = self._kernels.device.xp
        record_count = len(self._target)
        strands = xp.arange(self._target.strand_count * record_count)
        segment_lists = list(combinations(range(self._segment_count), self._segment_count - self._radius))
        keys = np.stack([segment_lists, np.zeros_like(segment_lists)], axis=-1)
        bucket_bits = (_BUCKETS_PER_KEY * len(keys) * len(strands)).bit_length()
        hash_shift = _HASH_BITS - bucket_bits
        buckets = (self._hash_keys(self._target, strands, keys) >> hash_shift).astype(np.int64)
        entries = xp.sort(buckets << _HASH_BITS | strands % record_count, axis=None)
        bucket_sizes = xp.bincount((entries >> _HASH_BITS) + 1, minlength=(1 << bucket_bits) + 1)
        return _Index(bucket_sizes.cumsum(dtype=np.int32), entries.astype(np.int32), hash_shift)

    def _hash_keys(self, batch: EditBatch, strands: DeviceArray, keys: np.ndarray) -> DeviceArray:
        """Return the hashes of `keys` in `strands` of `batch`, in the shape (key, strand).

        A key is a list of pairs of a segment and its shift. Its hash is the polynomial of the symbols of its segments,
        at their positions without the shift.
        """
        xp = self._kernels.device.xp
        prefix_hashes = batch.get_device_value("prefix_hashes", partial(_hash_prefixes, batch)).take(strands, axis=1)
        shifts = np.arange(-self._radius, self._radius + 1)
        segment_bounds = np.arange(self._segment_count + 1) * self._prefix_length // self._segment_count
        positions = np.clip(segment_bounds[:, None] + shifts, 0, len(prefix_hashes) - 1)
        bound_hashes = prefix_hashes.take(xp.asarray(positions), axis=0)
        segment_hashes = (bound_hashes[1:] - bound_hashes[:-1]) * xp.asarray(_compute_base_powers(-shifts))
        segment_hashes = segment_hashes.reshape(-1, len(strands))
        segment_indices = xp.asarray(keys[..., 0].T * len(shifts) + keys[..., 1].T + self._radius)
        hashes = segment_hashes.take(segment_indices[0], axis=0)
        for indices in segment_indices[1:]:
            hashes += segment_hashes.take(indices, axis=0)
        return hashes

    def _list_pairs(
        self, index: _Index, bucket_starts: DeviceArray, bucket_sizes: DeviceArray
    ) -> tuple[DeviceArray, DeviceArray]:
        """Return the distinct row indices and columns in the buckets of `index`, which have the shape (probe, row)."""
        xp = self._kernels.device.xp
        probe_indices = xp.flatnonzero(bucket_sizes > 0)
        repeats, ordinals = expand_counts(bucket_sizes.take(probe_indices), xp)
        pairs = (probe_indices % bucket_sizes.shape[1] << _HASH_BITS)[repeats]
        pairs |= index.columns[bucket_starts.take(probe_indices)[repeats] + ordinals]
        pairs.sort()
        is_distinct = xp.ones(len(pairs), bool)
        is_distinct[1:] = pairs[1:] != pairs[:-1]
        pairs = pairs[xp.flatnonzero(is_distinct)]
        return pairs >> _HASH_BITS, pairs.astype(np.int32)


def _select_prefix_length(batch: EditBatch) -> int:
    return min(int(np.quantile(batch.sequences.lengths, _PREFIX_LENGTH_QUANTILE)), _MAX_PREFIX_LENGTH)


def _compute_base_powers(exponents: np.ndarray) -> np.ndarray:
    """Return `_HASH_BASE` to the power of each of `exponents` modulo 2**32, as a column."""
    return np.array([[pow(_HASH_BASE, exponent, 1 << _HASH_BITS)] for exponent in exponents.tolist()], np.uint32)


def _hash_prefixes(batch: EditBatch) -> DeviceArray:
    """Return the polynomial hash of each prefix of each strand of `batch`, in the shape (prefix length, strand)."""
    xp = batch.device.xp
    exponents = np.arange(min(batch.max_length, _MAX_PREFIX_LENGTH + _MAX_RADIUS) + 1)
    positions = batch.offsets[:-1] + xp.asarray(exponents[:, None] - 1)
    # The last code of a batch is 0, like the padding, so it adds nothing to a hash.
    positions[positions >= batch.offsets[1:]] = -1
    positions[0] = -1
    terms = batch.codes[positions] * xp.asarray(_compute_base_powers(exponents))
    return terms.cumsum(axis=0, dtype=np.uint32)


def _count_probes(key_segment_count: int, radius: int) -> int:
    """Return the length of `_list_probes` for keys of `key_segment_count` segments, if lengths differ by any amount."""
    shift_counts = 2 * np.arange(radius + 1) + 1
    probe_counts = shift_counts  # Indexed by the number of skipped segments.
    for _ in range(key_segment_count - 1):
        probe_counts = np.convolve(probe_counts, shift_counts)[: radius + 1]
    return int(probe_counts.sum())


@cache
def _list_probes(segment_count: int, radius: int, min_difference: int, max_difference: int) -> np.ndarray:
    """Return the keys of `SegmentJoin._hash_keys` that a source record looks up.

    Its length exceeds that of a target record by `min_difference` to `max_difference`.
    """

    def extend_probe(probe: list[tuple[int, int]], segment: int, shift: int) -> Iterator[list[tuple[int, int]]]:
        remaining_edit_count = radius - (segment - len(probe))
        if not min_difference - remaining_edit_count <= shift <= max_difference + remaining_edit_count:
            return
        if len(probe) == segment_count - radius:
            yield probe
            return
        for skip_count in range(remaining_edit_count + 1):
            for next_shift in range(shift - skip_count, shift + skip_count + 1):
                next_segment = segment + skip_count
                yield from extend_probe([*probe, (next_segment, next_shift)], next_segment + 1, next_shift)

    return np.array(list(extend_probe([], 0, 0)))
