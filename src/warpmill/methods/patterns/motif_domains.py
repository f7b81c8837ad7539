"""The occurrences of a set of motifs on a device, and statistics of the text at fixed offsets from them.

A column is a motif with an offset. Its symbols are the codes at that offset from each occurrence of the motif. Arrays
with one element for each occurrence are on the device, and those with one for each motif or column are on the host.
"""

from collections.abc import Iterator

import numpy as np

from warpmill.core.arrays import DeviceArray, compute_offsets, expand_counts
from warpmill.drivers.base import Device
from warpmill.methods.patterns.miner import partition_by_cost
from warpmill.methods.patterns.motif_text import NO_LETTER, EncodedText
from warpmill.methods.patterns.motif_trie import select_batch_size

_BLOCK_GROWTH_FACTOR = 4
_SAMPLE_SIZE = 7  # A column is scanned for conservation only if this many of its occurrences agree.


class DeviceText:
    """A copy of `text`, whose codes are below `code_count`, on `device`. `positions_per_task` bounds a batch."""

    def __init__(self, text: EncodedText, code_count: int, device: Device, positions_per_task: int) -> None:
        self.host_text = text
        self.code_count = code_count
        self.device = device
        self.batch_size = select_batch_size(device, positions_per_task)
        with device.open_session():
            self.codes = device.xp.asarray(text.codes)
            self.record_by_position = device.xp.asarray(text.record_by_position)
            device.synchronize()


class MotifDomains:
    """The domains of motifs in `text`: consecutive ascending runs of `positions` that begin at `start_mask`.

    A group is the part of a domain in one record, so the support of a motif is its group count.
    """

    def __init__(self, text: DeviceText, positions: DeviceArray, start_mask: DeviceArray) -> None:
        xp = text.device.xp
        to_host = text.device.to_host
        self._text = text
        self._positions = positions
        records = text.record_by_position.take(positions)
        group_start_mask = start_mask.copy()
        group_start_mask[1:] |= records[1:] != records[:-1]
        self._groups = group_start_mask.cumsum(dtype=np.int64) - 1
        self._group_records = records.take(xp.flatnonzero(group_start_mask))
        domain_starts = xp.flatnonzero(start_mask)
        self._domain_starts = to_host(domain_starts)
        self._first_groups = to_host(self._groups.take(domain_starts))
        self.sizes = np.diff(self._domain_starts, append=len(positions))
        self.supports = np.diff(self._first_groups, append=len(self._group_records))
        sample_indices = self._domain_starts + np.arange(_SAMPLE_SIZE)[:, None] * self.sizes // _SAMPLE_SIZE
        self._sample_positions = to_host(positions.take(xp.asarray(sample_indices)))
        self.first_positions = self._sample_positions[0]

    def gather_positions(self, rows: np.ndarray) -> np.ndarray:
        """Return the concatenated domains of the motifs `rows`."""
        _, indices = self._expand_ranges(self._domain_starts[rows], self.sizes[rows])
        return self._text.device.to_host(self._positions.take(indices).astype(self._text.host_text.position_dtype))

    def gather_records(self, rows: np.ndarray) -> np.ndarray:
        """Return the concatenated lists of the records that contain each of the motifs `rows`."""
        _, indices = self._expand_ranges(self._first_groups[rows], self.supports[rows])
        return self._text.device.to_host(self._group_records.take(indices))

    def count_letter_supports(
        self, rows: np.ndarray, offsets: np.ndarray, width: int
    ) -> Iterator[tuple[slice, int, np.ndarray]]:
        """Yield (batch, step, counts) for each batch of the columns (`rows`, `offsets` + step), for step < `width`.

        `counts` has the shape (code, column). An element is the support of the motif with that letter added at that
        offset, or 0 for `NO_LETTER`.
        """
        text = self._text
        xp = text.device.xp
        for batch in self._split_columns(rows, 1):
            batch_rows = rows[batch]
            columns, indices = self._expand_ranges(self._domain_starts[batch_rows], self.sizes[batch_rows])
            positions = self._positions.take(indices) + xp.asarray(offsets[batch]).take(columns)
            group_bounds = compute_offsets(self.supports[batch_rows])
            group_count = int(group_bounds[-1])
            group_shifts = xp.asarray(group_bounds[:-1] - self._first_groups[batch_rows])
            groups = self._groups.take(indices) + group_shifts.take(columns)
            key_bounds = xp.arange(text.code_count)[:, None] * group_count + xp.asarray(group_bounds)
            for step in range(width):
                presence_mask = xp.zeros(text.code_count * group_count, bool)
                presence_mask[text.codes[step:].take(positions).astype(np.int64) * group_count + groups] = True
                counts = xp.diff(xp.searchsorted(xp.flatnonzero(presence_mask), key_bounds), axis=1)
                counts[NO_LETTER] = 0
                yield batch, step, text.device.to_host(counts)

    def measure_conserved_runs(self, rows: np.ndarray, offsets: np.ndarray, limits: np.ndarray) -> np.ndarray:
        """Return the number of consecutive conserved columns from each of (`rows`, `offsets`), up to `limits`.

        A column is conserved if all its symbols are the same letter.
        """
        codes = self._text.host_text.codes
        first_codes = codes[self.first_positions[rows] + offsets]
        active_indices = np.flatnonzero((first_codes != NO_LETTER) & (limits > 0))
        for positions in self._sample_positions[:0:-1]:
            sample_codes = codes[positions[rows[active_indices]] + offsets[active_indices]]
            active_indices = active_indices[sample_codes == first_codes[active_indices]]
        run_lengths = np.zeros(len(rows), np.int64)
        width = 1
        while len(active_indices):
            active_rows = rows[active_indices]
            active_offsets = offsets[active_indices] + run_lengths[active_indices]
            width = max(min(width, self._text.batch_size // int(self.sizes[active_rows].max())), 1)
            batches = self._split_columns(active_rows, width)
            steps = np.concatenate([self._scan_block(active_rows[b], active_offsets[b], width) for b in batches])
            run_lengths[active_indices] += steps
            active_indices = active_indices[(steps == width) & (run_lengths[active_indices] < limits[active_indices])]
            width *= _BLOCK_GROWTH_FACTOR
        return np.minimum(run_lengths, limits)

    def _scan_block(self, rows: np.ndarray, offsets: np.ndarray, width: int) -> np.ndarray:
        """Return the number of consecutive conserved columns from each of (`rows`, `offsets`), up to `width`."""
        text = self._text
        xp = text.device.xp
        columns, indices = self._expand_ranges(self._domain_starts[rows], self.sizes[rows])
        starts = self._positions.take(indices) + xp.asarray(offsets).take(columns)
        codes = text.codes.take(xp.minimum(starts[:, None] + xp.arange(width), len(text.codes) - 1))
        first_codes = codes.take(xp.asarray(compute_offsets(self.sizes[rows])[:-1]).take(columns), axis=0)
        mismatch_indices = xp.flatnonzero((codes != first_codes) | (codes == NO_LETTER))
        stop_mask = xp.zeros((len(rows), width + 1), bool)
        stop_mask[:, width] = True
        stop_mask[columns.take(mismatch_indices // width), mismatch_indices % width] = True
        return text.device.to_host(stop_mask).argmax(axis=1)

    def _split_columns(self, rows: np.ndarray, width: int) -> Iterator[slice]:
        """Yield the batches of `rows`, for a scan of `width` symbols from each occurrence."""
        for indices in partition_by_cost(self.sizes[rows] * width, self._text.batch_size):
            self._text.device.raise_if_cancelled()
            yield slice(indices.start, indices.stop)

    def _expand_ranges(self, starts: np.ndarray, sizes: np.ndarray) -> tuple[DeviceArray, DeviceArray]:
        """Return the range index and the value of each element of the integer ranges with `starts` and `sizes`."""
        xp = self._text.device.xp
        range_indices, ordinals = expand_counts(xp.asarray(sizes), xp)
        return range_indices, xp.asarray(starts).take(range_indices) + ordinals
