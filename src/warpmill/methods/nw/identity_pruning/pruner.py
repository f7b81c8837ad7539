"""Filter pairs by the q-gram bound and then by the edit bound of `bounds`, and align the rest in best-first order."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.drivers.base import DEFAULT_TUNING, Device, DriverTuning
from warpmill.methods.nw.identity_pruning.bounds import (
    BLOCK_ALIGNMENT,
    GLOBAL_MODE,
    LOCAL_MODE,
    MODE_CODES,
    OVERLAP_MODE,
    BoundKernels,
    BoundSettings,
    Strand,
)
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.pruner import Candidates, Limits, PairList, Pruner

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_ROUNDING_MARGIN = 2e-6  # This exceeds the float32 error of a bound, and the error of `min_overlap` as a fraction.
_EXTRA_SEED_COUNT = 1
_FIRST_PAIRS_PER_OWNER = 8  # These lower the limits before the other candidates are filtered again.
_LISTED_CELL_COST = 1.5  # The time of a cell in a list of pairs, relative to one in a matrix.
_LISTED_PAIR_SECONDS = {"cpu": 1.5e-5, "gpu": 2e-8}  # The time of a listed pair, in addition to that of its cells.
_BLOCK_PAIR_SECONDS = {"cpu": 1e-8, "gpu": 1e-10}  # The array operations on one pair of a block.
# From a mean length of `_MIN_LONG_LENGTH` on, aligning a similar pair in a band is faster than its edit bound. A pair
# is similar if the absent q-grams of its bound cover at most `_MAX_SIMILAR_COVERAGE` of the aligned range.
_MIN_LONG_LENGTH = 4000
_MAX_SIMILAR_COVERAGE = 0.2
_NEGLIGIBLE_SECONDS = 0.005  # Up to this time for a single pair, the edit bound runs for any number of pairs.


class PrunerTuning(NamedTuple):
    """The sizes and heuristics of `IdentityPruner`. They affect speed and memory use, never a result."""

    block_pair_count: int  # The pairs whose q-gram bounds are in memory together.
    skips_edit_bounds: bool = True  # Whether to skip the edit bound where it is unlikely to save time.


_DEFAULT_TUNINGS = {"cpu": PrunerTuning(1 << 21), "gpu": PrunerTuning(1 << 24)}


class IndexedSequences(NamedTuple):
    """A batch of records, as the `encoded` input of the exact kernel and as the `strands` that the bounds take."""

    encoded: EncodedSequences
    strands: list[Strand]


class _BoundedPairs(NamedTuple):
    """Pairs of records, with an upper bound on the identity of each strand of the reference in `bounds[strand]`."""

    rows: DeviceArray
    columns: DeviceArray
    bounds: DeviceArray

    def select_pairs(self, indices: DeviceArray) -> "_BoundedPairs":
        return _BoundedPairs(self.rows[indices], self.columns[indices], self.bounds[:, indices])


class IdentityPruner(Pruner[IndexedSequences]):
    """The pruner of `metric`. `pruner_tuning` overrides the default of `device`."""

    def __init__(
        self,
        metric: "NwMetric",
        device: DeviceName,
        thread_count: int,
        tuning: DriverTuning = DEFAULT_TUNING,
        pruner_tuning: PrunerTuning | None = None,
    ) -> None:
        self._exact_kernel = metric.create_kernel(device, thread_count, tuning)
        self.device = self._exact_kernel.device
        self._xp = self.device.xp
        min_overlap = max(metric.options.min_overlap - _ROUNDING_MARGIN, 0.0)
        self._settings = BoundSettings(MODE_CODES[metric.options.mode], min_overlap, metric.scoring.unambiguous_count)
        self._kernels = _create_bound_kernels(self._settings, device, self.device, thread_count)
        self._tuning = pruner_tuning or _DEFAULT_TUNINGS[device]
        self._perfect_value = -1 if metric.higher_is_closer else 0  # The signed value of identity 1.
        self._cell_rate = metric.get_cell_rate(device)
        self._listed_pair_seconds = _LISTED_PAIR_SECONDS[device]
        self._block_pair_seconds = _BLOCK_PAIR_SECONDS[device]

    def load_batch(self, records: Collection) -> IndexedSequences:
        encoded = self._exact_kernel.load_batch(records)
        counts = encoded.unambiguous_counts
        strands = [Strand(strand, counts, self._settings, self.device) for strand in encoded.strands]
        return IndexedSequences(encoded, strands)

    def find_seeds(self, query: IndexedSequences, reference: IndexedSequences, seed_count: int) -> Iterator[Candidates]:
        xp = self._xp
        columns = slice(0, len(reference.encoded.lengths))
        selected_count = min(seed_count + _EXTRA_SEED_COUNT, columns.stop)
        for rows in self._split_rows(query, reference):
            similarities = self._bound_block(query, rows, reference, columns, None).max(axis=0)
            seeds = xp.argpartition(-similarities, selected_count - 1, axis=1)[:, :selected_count]
            query_indices = xp.arange(rows.start, rows.stop, dtype=np.int32).repeat(selected_count)
            pairs = PairList(query_indices, seeds.astype(np.int32).ravel())
            seconds = self._estimate_block_seconds(query, reference, similarities.size)
            yield Candidates(pairs, self._estimate_cost(query, reference, pairs, seconds))

    def find_candidates(
        self, query: IndexedSequences, reference: IndexedSequences | None, limits: Limits
    ) -> Iterator[Candidates]:
        xp = self._xp
        is_symmetric = reference is None
        reference = query if reference is None else reference
        for rows in self._split_rows(query, reference):
            columns = slice(rows.start if is_symmetric else 0, len(reference.encoded.lengths))
            bounds = self._bound_block(query, rows, reference, columns, limits)
            best_bounds = bounds[0] if len(bounds) == 1 else bounds.max(axis=0)
            keep_mask = best_bounds >= self._convert_limits(limits.query[rows])[:, None]
            keep_mask |= best_bounds >= self._convert_limits(limits.reference[columns])
            # NumPy's `nonzero` is several times slower on a matrix than on a vector.
            flat_indices = xp.flatnonzero(xp.triu(keep_mask, 1) if is_symmetric else keep_mask)
            row_offsets, column_offsets = xp.divmod(flat_indices, keep_mask.shape[1])
            pairs = _BoundedPairs(
                (row_offsets + rows.start).astype(np.int32),
                (column_offsets + columns.start).astype(np.int32),
                bounds[:, row_offsets, column_offsets],
            )
            seconds = self._estimate_block_seconds(query, reference, keep_mask.size)
            if self._settings.mode != LOCAL_MODE:
                seconds += self._apply_edit_bounds(query, reference, pairs, limits)
            pairs = self._filter_pairs(pairs, limits)
            # The first round reports the cost of both, so that a search that is too slow stops before it aligns a pair.
            cost = self._estimate_cost(query, reference, PairList(pairs.rows, pairs.columns), seconds)
            for round_pairs in self._order_best_first(pairs, limits):
                yield Candidates(round_pairs, cost)
                cost = 0

    def compute_pairs(
        self, query: IndexedSequences, reference: IndexedSequences, pairs: PairList, limits: Limits
    ) -> DeviceArray:
        return self._exact_kernel.compute_pairs(query.encoded, reference.encoded, pairs)

    def _split_rows(self, query: IndexedSequences, reference: IndexedSequences) -> list[slice]:
        """Return the rows of `query` in each block against `reference`."""
        query_count = len(query.encoded.lengths)
        group_count = self._tuning.block_pair_count // (len(reference.encoded.lengths) * BLOCK_ALIGNMENT)
        row_count = max(group_count, 1) * BLOCK_ALIGNMENT
        return [slice(start, min(start + row_count, query_count)) for start in range(0, query_count, row_count)]

    def _bound_block(
        self, query: IndexedSequences, rows: slice, reference: IndexedSequences, columns: slice, limits: Limits | None
    ) -> DeviceArray:
        """Return the q-gram bounds of `rows` of `query` and `columns` of `reference`, by strand, row and column.

        A bound outside `limits` may get any such value. If `limits` is None, return similarities that are not bounds:
        those of whole records, without any slack.
        """
        xp = self._xp
        is_estimate = limits is None
        has_symmetric_limits = limits is None or limits.query is limits.reference
        if limits is None:
            limits = Limits(xp.full(rows.stop, np.inf), xp.full(columns.stop, np.inf))
        min_identities = (self._convert_limits(limits.query[rows]), self._convert_limits(limits.reference[columns]))
        mode = GLOBAL_MODE if is_estimate else self._settings.mode
        # In overlap mode, either record may supply the prefix. In the other modes, both directions are bounds.
        combine_directions = xp.maximum if self._settings.mode == OVERLAP_MODE else xp.minimum

        def bound_direction(
            scanned: Strand,
            scanned_range: slice,
            indexed: Strand,
            indexed_range: slice,
            identities: tuple[DeviceArray, ...],
        ) -> DeviceArray:
            slacks = xp.zeros_like(indexed.qgram_slacks) if is_estimate else indexed.qgram_slacks
            return self._kernels.compute_qgram_bounds(
                scanned, scanned_range, indexed, indexed_range, slacks, mode, identities
            )

        query_strand = query.strands[0]
        bounds = xp.empty((len(reference.strands), rows.stop - rows.start, columns.stop - columns.start), np.float32)
        for strand, strand_bounds in zip(reference.strands, bounds, strict=True):
            forward_bounds = bound_direction(query_strand, rows, strand, columns, min_identities)
            reverse_bounds = forward_bounds
            if not (strand is query_strand and rows == columns and has_symmetric_limits):
                reverse_bounds = bound_direction(strand, columns, query_strand, rows, min_identities[::-1])
            combine_directions(forward_bounds, reverse_bounds.T, out=strand_bounds)
        return bounds

    def _convert_limits(self, signed_limits: DeviceArray) -> DeviceArray:
        """Return the least bound that a pair within `signed_limits` can have, in float32."""
        return (1 + self._perfect_value - _ROUNDING_MARGIN - signed_limits).astype(np.float32)

    def _compute_min_identities(self, pairs: _BoundedPairs, limits: Limits) -> DeviceArray:
        """Return the least bound with which each of `pairs` can be within `limits`."""
        return self._convert_limits(self._xp.maximum(limits.query[pairs.rows], limits.reference[pairs.columns]))

    def _apply_edit_bounds(
        self, query: IndexedSequences, reference: IndexedSequences, pairs: _BoundedPairs, limits: Limits
    ) -> float:
        """Lower the bounds of `pairs` by the edit bound where that may exclude them, and return the estimated seconds.

        The *owner* of a pair is its record with the higher of `limits`. Owners with high limits have most of the pairs.
        """
        xp = self._xp
        min_identities = self._compute_min_identities(pairs, limits)
        is_query_owner = limits.query[pairs.rows] >= limits.reference[pairs.columns]
        cell_count = 0.0
        for reference_strand, bounds in zip(reference.strands, pairs.bounds, strict=True):
            is_selected = self._select_uncertain_pairs(query.strands[0], reference_strand, bounds, min_identities)
            sides = [(query.strands[0], pairs.rows), (reference_strand, pairs.columns)]
            for is_owned, ((owners, owner_indices), (partners, partner_indices)) in (
                (is_query_owner, sides),
                (~is_query_owner, sides[::-1]),
            ):
                indices = xp.flatnonzero(is_selected & is_owned)
                if not len(indices):
                    continue
                # Pairs with similar bounds stop at similar columns, so adjacent lanes do similar work.
                indices = indices[_argsort_by_owner(owner_indices[indices], bounds[indices])]
                edit_bounds = self._kernels.compute_edit_bounds(
                    owners, owner_indices[indices], partners, partner_indices[indices], min_identities[indices]
                )
                bounds[indices] = xp.minimum(bounds[indices], edit_bounds.identities)
                cell_count += edit_bounds.cell_count
        return cell_count / self._kernels.edit_rate

    def _select_uncertain_pairs(
        self, query: Strand, reference: Strand, bounds: DeviceArray, min_identities: DeviceArray
    ) -> DeviceArray:
        """Return the mask of the pairs of `query` and `reference` whose `bounds` may fall below `min_identities`."""
        is_selected = (bounds >= min_identities) & (min_identities > 0)
        if not self._tuning.skips_edit_bounds:
            return is_selected
        if min(query.mean_length, reference.mean_length) >= _MIN_LONG_LENGTH:
            is_selected &= (1 - bounds) * reference.qgram_length > _MAX_SIMILAR_COVERAGE
        # A pair is sequential work, so the exact kernel is faster for a few long pairs on a GPU.
        exact_seconds = int(is_selected.sum()) * query.mean_length * reference.mean_length / self._cell_rate
        max_cell_count = float(query.records.lengths.max()) * float(reference.records.lengths.max())
        return is_selected & (max_cell_count / self._kernels.edit_pair_rate <= max(exact_seconds, _NEGLIGIBLE_SECONDS))

    def _order_best_first(self, pairs: _BoundedPairs, limits: Limits) -> Iterator[PairList]:
        """Yield the best of `pairs` of each owner, and then the others that are still within `limits`."""
        xp = self._xp
        # The limits of a threshold are all equal and do not fall, so the order of its pairs does not matter.
        is_threshold = limits.query.min() == limits.query.max() == limits.reference.max()
        if len(pairs.rows) and not is_threshold:
            is_query_owner = limits.query[pairs.rows] >= limits.reference[pairs.columns]
            owners = xp.where(is_query_owner, pairs.rows, pairs.columns + len(limits.query))
            order = _argsort_by_owner(owners, pairs.bounds.max(axis=0))
            is_first = xp.arange(len(order)) < xp.searchsorted(owners[order], owners[order]) + _FIRST_PAIRS_PER_OWNER
            first_pairs = pairs.select_pairs(order[is_first])
            yield PairList(first_pairs.rows, first_pairs.columns)
            pairs = self._filter_pairs(pairs.select_pairs(order[~is_first]), limits)
        yield PairList(pairs.rows, pairs.columns)

    def _filter_pairs(self, pairs: _BoundedPairs, limits: Limits) -> _BoundedPairs:
        """Return those of `pairs` whose bounds are within `limits`."""
        is_within_limits = pairs.bounds.max(axis=0) >= self._compute_min_identities(pairs, limits)
        return pairs.select_pairs(self._xp.flatnonzero(is_within_limits))

    def _estimate_block_seconds(self, query: IndexedSequences, reference: IndexedSequences, pair_count: int) -> float:
        """Return the seconds of the q-gram bounds of `pair_count` pairs of `query` and `reference`."""
        symbol_count = query.strands[0].mean_length + reference.strands[0].mean_length
        return pair_count * len(query.strands) * (symbol_count / self._kernels.qgram_rate + self._block_pair_seconds)

    def _estimate_cost(
        self, query: IndexedSequences, reference: IndexedSequences, pairs: PairList, seconds: float
    ) -> float:
        """Return the cost of aligning `pairs` of `query` and `reference`, plus that of the `seconds` to find them."""
        query_strand = query.strands[0]
        reference_strand = reference.strands[0]
        query_lengths = self._xp.diff(query_strand.offsets)[pairs.query_indices].astype(float)
        reference_lengths = self._xp.diff(reference_strand.offsets)[pairs.reference_indices]
        cell_count = _LISTED_CELL_COST * float((query_lengths * reference_lengths).sum())
        total_seconds = seconds + len(query_lengths) * self._listed_pair_seconds
        cell_count += total_seconds * self._cell_rate / len(query.strands)
        return cell_count / max(query_strand.mean_length * reference_strand.mean_length, 1)


def _argsort_by_owner(owners: DeviceArray, bounds: DeviceArray) -> DeviceArray:
    """Return the indices that sort by `owners`, and then by descending `bounds`, which are from 0 to about 1."""
    return (owners - bounds.astype(float) / 2).argsort()


def _create_bound_kernels(
    settings: BoundSettings, device_name: DeviceName, device: Device, thread_count: int
) -> BoundKernels:
    """Create the kernels of `settings` on `device`. The imports are deferred, because CuPy is optional."""
    if device_name == "gpu":
        from warpmill.methods.nw.identity_pruning.gpu import GpuBoundKernels

        return GpuBoundKernels(settings, device)
    from warpmill.methods.nw.identity_pruning.cpu import CpuBoundKernels

    return CpuBoundKernels(settings, device, thread_count)
