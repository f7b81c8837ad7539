"""Find the required pairs of one tile, in passes of increasing radius.

Each record has a *completed radius*: all its required pairs within that distance have been yielded. A pass computes
exact distances, and yields a pair only if its distance exceeds the completed radii of both records, so no pair is
yielded twice. A record is finished when its completed radius reaches its limit. A threshold takes one pass. Neighbours
take several, each of which lowers limits. Records for which no filter pays are left to the dense kernel.
"""

import math
from collections.abc import Iterator

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.methods.nw.edit_pruning.base import FilteredPairs, PairFilter
from warpmill.methods.nw.edit_pruning.batch import EditBatch
from warpmill.methods.nw.edit_pruning.distances import DistanceKernel
from warpmill.methods.nw.edit_pruning.segment_join import SegmentJoin
from warpmill.methods.nw.edit_pruning.signature_scan import SignatureScan
from warpmill.methods.pruner import Candidates, Limits, PairList

_SYMBOLS_PER_INITIAL_EDIT = 128  # At this ratio of length to radius, verification costs little more than reading.
_RADIUS_GROWTH = 1.5
_MAX_ROW_COST = 0.5  # The time that a pass may spend on a row, as a fraction of the dense kernel's time.
# A pass is speculative for a row whose limit exceeds its radius. Such passes may take these fractions of the dense
# kernel's time for the tile, and of that for the finished rows.
_SPECULATION_COST = 0.04
_REINVESTED_SAVING = 0.5
_MAX_FILTER_LOSS = 0.01  # A filter stops when its time exceeds its saving by this fraction of the dense time.
_MAX_JOIN_SLOWDOWN = 2  # A join leaves a row to the scan if its candidates take this multiple of the scan's time.
# Above this fraction of the target, the dense kernel computes all columns, because their batches are cached.
_MAX_COLUMN_SUBSET_FRACTION = 0.9


class _Side:
    """The state of the records of `batch`, whose inclusive `limits` the caller of a search lowers."""

    def __init__(self, batch: EditBatch, limits: DeviceArray) -> None:
        xp = batch.device.xp
        self.batch = batch
        self.limits = limits
        self.completed_radii = xp.full(len(batch), -1.0)
        self.is_filterable = xp.ones(len(batch), bool)  # False after a pass at the record's limit has rejected it.
        self.is_speculating = xp.ones(len(batch), bool)  # False after any pass has rejected the record.

    def get_pending_mask(self) -> DeviceArray:
        """Return the mask of the records whose limit admits a distance beyond their completed radius."""
        return self.batch.device.xp.floor(self.limits) > self.completed_radii

    def round_limits(self, indices: DeviceArray) -> DeviceArray:
        """Return the limits of the records at `indices` in int32, which is faster to compare with distances."""
        return self.batch.device.xp.floor(self.limits[indices]).clip(-1, np.iinfo(np.int32).max).astype(np.int32)


class EditSearch:
    """The search of `Pruner.find_candidates` for `query`, `reference` and `limits`.

    A symbol has about `symbol_bits` bits of entropy. `has_falling_limits` is whether the caller lowers the limits.
    """

    def __init__(
        self,
        kernel: DistanceKernel,
        query: EditBatch,
        reference: EditBatch | None,
        limits: Limits,
        symbol_bits: int,
        *,
        has_falling_limits: bool,
    ) -> None:
        self._kernel = kernel
        self._xp = query.device.xp
        self._symbol_bits = symbol_bits
        self._has_falling_limits = has_falling_limits
        self._query = _Side(query, limits.query)
        self._reference = self._query if reference is None else _Side(reference, limits.reference)
        self._directions = [(self._query, self._reference)]
        # If no reference limit exceeds a query limit, every required pair is required by its query.
        min_query_limit = -math.inf if has_falling_limits else float(limits.query.min())
        if reference is not None and float(limits.reference.max()) > min_query_limit:
            self._directions.append((self._reference, self._query))
        self._times = kernel.search_kernels.times
        self._dense_pair_time = self._times.estimate_dense_pair(query, self._reference.batch)
        pair_count = len(query) * len(self._reference.batch) / (2 if reference is None else 1)
        self._speculation_time = _SPECULATION_COST * pair_count * self._dense_pair_time

    def find_candidates(self) -> Iterator[Candidates]:
        """Yield every required pair once."""
        batches = (self._query.batch, self._reference.batch)
        max_distance = max(batch.max_length for batch in batches)
        radius = max_distance
        if self._has_falling_limits:
            radius = max(int(min(batch.mean_length for batch in batches)) // _SYMBOLS_PER_INITIAL_EDIT, 1)
        while (max_limit := self._get_max_filterable_limit()) >= 0:
            radius = int(min(radius, max_limit, max_distance))
            for source, target in self._directions:
                yield from self._run_pass(source, target, radius)
            if radius >= min(max_limit, max_distance):
                break
            radius = max(int(radius * _RADIUS_GROWTH), radius + 1)
        yield from self._compute_pending_rows()

    def _get_max_filterable_limit(self) -> float:
        """Return the highest limit of a record that a later pass can include, or -1 if there is none."""
        max_limit = -1.0
        for side, _ in self._directions:
            is_active = side.is_speculating | (side.is_filterable & self._xp.isfinite(side.limits))
            active_limits = self._xp.where(is_active & side.get_pending_mask(), side.limits, -1)
            max_limit = max(max_limit, float(active_limits.max()))
        return max_limit

    def _run_pass(self, source: _Side, target: _Side, radius: int) -> Iterator[Candidates]:
        """Complete `radius` for those pending records of `source` for which a filter pays."""
        xp = self._xp
        is_final = source.limits < radius + 1
        is_eligible = xp.where(is_final, source.is_filterable, source.is_speculating)
        is_selected = is_eligible & source.get_pending_mask() & (source.completed_radii < radius)
        rows = xp.flatnonzero(is_selected).astype(np.int32)
        if not len(rows):
            return
        dense_row_time = len(target.batch) * self._dense_pair_time
        speculative_count = int((~is_final[rows]).sum())
        max_final_time = _MAX_ROW_COST * dense_row_time
        max_speculative_time = min(self._speculation_time / max(speculative_count, 1), max_final_time)
        max_times = xp.where(is_final, np.float64(max_final_time), np.float64(max_speculative_time))

        pass_time = 0.0
        for candidates in self._apply_filters(source, target, rows, radius, max_times):
            pass_time += candidates.cost * self._dense_pair_time
            yield candidates

        is_rejected = is_selected & (source.completed_radii < radius)
        source.is_speculating &= ~is_rejected
        source.is_filterable &= ~(is_rejected & is_final)
        xp.maximum(target.completed_radii, source.completed_radii.min(), out=target.completed_radii)
        if speculative_count:
            finished_count = int((is_selected & ~is_final & ~source.get_pending_mask()).sum())
            self._speculation_time += _REINVESTED_SAVING * finished_count * dense_row_time
            self._speculation_time -= pass_time * speculative_count / len(rows) + self._times.fixed_overhead

    def _apply_filters(
        self, source: _Side, target: _Side, rows: DeviceArray, radius: int, max_times: DeviceArray
    ) -> Iterator[Candidates]:
        """Offer each of `rows` to the filters, cheapest first. `max_times` has the allowance of each source record."""
        arguments = (self._kernel.search_kernels, source.batch, target.batch, radius, self._symbol_bits)
        join = SegmentJoin(*arguments)
        scan = SignatureScan(*arguments)
        attempts: list[tuple[PairFilter, DeviceArray]] = [(scan, max_times), (join, max_times)]
        if join.row_time < scan.row_time:
            attempts = [(join, self._xp.minimum(max_times, _MAX_JOIN_SLOWDOWN * scan.row_time)), (scan, max_times)]
        for pair_filter, filter_times in attempts:
            is_offered = (source.completed_radii[rows] < radius) & (filter_times[rows] >= pair_filter.row_time)
            if len(filter_rows := rows[is_offered]):
                yield from self._apply_filter(pair_filter, source, target, filter_rows, radius, filter_times)

    def _apply_filter(
        self,
        pair_filter: PairFilter,
        source: _Side,
        target: _Side,
        rows: DeviceArray,
        radius: int,
        max_times: DeviceArray,
    ) -> Iterator[Candidates]:
        """Offer blocks of `rows` to `pair_filter`, with `max_times`, and stop if it completes too few of them."""
        block_size = pair_filter.get_max_row_count()
        saved_time = 0.0
        for start in range(0, len(rows), block_size):
            block_rows = rows[start : start + block_size]
            first_column = int((target.completed_radii < radius).argmax())
            for pairs in pair_filter.find_pairs(block_rows, max_times[block_rows], first_column):
                saved_time += len(pairs.completed_rows) * len(target.batch) * self._dense_pair_time - pairs.time
                yield self._verify_pairs(source, target, pairs, radius)
            if -saved_time > _MAX_FILTER_LOSS * len(rows) * len(target.batch) * self._dense_pair_time:
                return

    def _verify_pairs(self, source: _Side, target: _Side, pairs: FilteredPairs, radius: int) -> Candidates:
        """Return the new required pairs among `pairs`, and record that their rows have completed `radius`."""
        xp = self._xp
        is_open = target.completed_radii[pairs.columns] < radius
        if source is target:  # A pair of two rows belongs to the earlier one.
            is_row = xp.zeros(len(source.batch), bool)
            is_row[pairs.completed_rows] = True
            is_open &= (pairs.rows < pairs.columns) | ~is_row[pairs.columns]
        indices = xp.flatnonzero(is_open)
        open_pairs = PairList(pairs.rows[indices], pairs.columns[indices])
        distances = self._kernel.compute_pairs(source.batch, target.batch, open_pairs, radius)
        indices = xp.flatnonzero(distances <= radius)
        close_pairs = PairList(open_pairs.query_indices[indices], open_pairs.reference_indices[indices])
        time = pairs.time + len(distances) * self._times.estimate_verification(source.batch, target.batch, radius)
        candidates = self._select_new_pairs(source, target, close_pairs, distances[indices], time)
        source.completed_radii[pairs.completed_rows] = radius
        return candidates

    def _select_new_pairs(
        self, source: _Side, target: _Side, pairs: PairList, distances: DeviceArray, time: float
    ) -> Candidates:
        """Return those of `pairs` whose `distances` exceed the completed radii, at the cost of `time`."""
        xp = self._xp
        rows, columns = pairs
        indices = xp.flatnonzero(distances > xp.maximum(source.completed_radii[rows], target.completed_radii[columns]))
        rows = rows[indices]
        columns = columns[indices]
        if source is target:
            pairs = PairList(xp.minimum(rows, columns), xp.maximum(rows, columns))
        else:
            pairs = PairList(rows, columns) if source is self._query else PairList(columns, rows)
        return Candidates(pairs, time / self._dense_pair_time, distances[indices])

    def _compute_pending_rows(self) -> Iterator[Candidates]:
        """Compute the unfinished records with the dense kernel. Its cost is reported first, so the caller can stop."""
        xp = self._xp
        pending_counts = [int(source.get_pending_mask().sum()) for source, _ in self._directions]
        if not any(pending_counts):
            return
        cost: float = pending_counts[0] * len(self._reference.batch)
        if self._query is self._reference:
            cost -= pending_counts[0] ** 2 / 2
        elif len(pending_counts) > 1:
            cost += pending_counts[1] * (len(self._query.batch) - pending_counts[0])
        no_indices = xp.empty(0, np.int32)
        yield Candidates(PairList(no_indices, no_indices), cost, no_indices)
        for source, target in self._directions:
            yield from self._compute_dense_rows(source, target)

    def _compute_dense_rows(self, source: _Side, target: _Side) -> Iterator[Candidates]:
        """Yield all new required pairs of the pending records of `source`."""
        xp = self._xp
        device = source.batch.device
        is_row = source.get_pending_mask()
        rows = np.flatnonzero(device.to_host(is_row))
        if not len(rows):
            return
        columns = np.flatnonzero(device.to_host(~is_row if source is target else target.completed_radii < math.inf))
        is_subset = len(columns) < _MAX_COLUMN_SUBSET_FRACTION * len(target.batch)
        if not is_subset:
            columns = np.arange(len(target.batch))
        adds_triangle = is_subset and source is target
        blocks = self._kernel.compute_blocks(
            source.batch,
            target.batch,
            rows,
            columns,
            adds_triangle=adds_triangle,
            starts_narrow=self._has_falling_limits,
        )
        for block in blocks:
            is_required = block.distances <= source.round_limits(block.rows)[:, None]
            is_required |= block.distances <= target.round_limits(block.columns)
            indices = xp.flatnonzero(is_required)
            pair_rows = block.rows[indices // len(block.columns)]
            pair_columns = block.columns[indices % len(block.columns)]
            distances = block.distances.take(indices)
            if source is target:  # A pair of two rows belongs to the later one. No completed radius is below -1.
                distances[is_row[pair_columns] & (pair_columns >= pair_rows)] = -1
            yield self._select_new_pairs(source, target, PairList(pair_rows, pair_columns), distances, 0)
        source.completed_radii[is_row] = math.inf
