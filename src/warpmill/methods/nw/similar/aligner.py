"""Compute a list of pairs in proven bands. All arrays are on one device.

1. The k-mers that two sketches share position a narrow inner band.
2. An exact sweep of it gives a key, whose score S proves a band: see `proof`.
3. A bounding sweep of the proven band, in narrower cells, maximises 2 * score + flag, where the flag marks the paths
   that leave the inner band. If the result is at most 2 S, each of them scores less than S, so the key is optimal,
   ties included.
4. Otherwise the inner band grows and the steps repeat. It becomes the proven band as soon as that is cheaper.

The keys of `mismatches` have one more field, whose size depends on the differences that these steps find. So that
measure takes one more exact sweep of the last inner bands, which contain every optimal path.

A *table* is a pair with one strand of its reference. Each table has its own bands, and S is the best of both strands.
"""

from typing import TYPE_CHECKING, NamedTuple

from warpmill.core.arrays import DeviceArray
from warpmill.drivers.base import Device
from warpmill.methods.nw.arithmetic import MismatchKeyArithmetic
from warpmill.methods.nw.fractions import convert_counts_to_fractions
from warpmill.methods.nw.similar.backend import NO_KEY, SKETCH_BUCKET_COUNT, Backend, BandList
from warpmill.methods.nw.similar.dense_pairs import LIST_SLOWDOWN, DenseModel
from warpmill.methods.nw.similar.plan import BandPlan, Bands, SketchedSequences, Sweep
from warpmill.methods.nw.similar.proof import BandProver, PairSide
from warpmill.methods.nw.similar.scheme import BOUND_SCALE, create_exact_scheme
from warpmill.methods.nw.similar.solver import SolvedPairs
from warpmill.methods.pruner import PairList

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

# The first band extends this many diagonals beyond the anchors, plus the square root of the estimated differences.
_MIN_MARGIN = 2
_MIN_LENGTH_TO_ANCHOR_RANGE = 4  # Below this ratio, one alignment is unlikely to pass through all anchors.
_MIN_ANCHOR_COUNT = 0.25  # Replaces an anchor count of 0 in the estimate of the differences.
_DIAGONALS_PER_DIFFERENCE = 3  # The approximate width of a proven band, for each difference between the records.
_MAX_BOUNDING_COST_RATIO = 0.7  # A bounding sweep runs only if it costs less than this fraction of the exact sweep.
_RETRY_COST_RATIO = 0.7  # After a failed proof, the inner band grows to this fraction of the bounding sweep's cost.


class PathBands(NamedTuple):
    """The `scores` of pairs and, by strand and pair, the inclusive range of diagonals that has every optimal path.

    A range is empty if the other strand is better.
    """

    scores: DeviceArray
    low_diagonals: DeviceArray
    high_diagonals: DeviceArray


class BandAligner:
    """Computes `metric` for `pairs` of the batches of `plan`, which must not be empty."""

    def __init__(self, metric: "NwMetric", device: Device, backend: Backend, plan: BandPlan, pairs: PairList) -> None:
        xp = self._xp = device.xp
        self._metric = metric
        self._device = device
        self._backend = backend
        self._plan = plan
        self._prover = BandProver(metric.scoring, metric.options.mode, xp)
        self._pair_count = len(pairs.query_indices)
        self._strand_count = 2 if metric.options.both_strands else 1
        strand_offsets = [strand * plan.reference.record_count for strand in range(self._strand_count)]
        reference_indices = pairs.reference_indices.astype("int64")
        # These arrays are indexed by table, which is `strand * pair_count + pair`.
        self._query_indices = xp.concatenate([pairs.query_indices.astype("int64")] * self._strand_count)
        self._reference_indices = xp.concatenate([reference_indices + offset for offset in strand_offsets])
        self._query_lengths = plan.query.sketches.lengths[self._query_indices]
        self._reference_lengths = plan.reference.sketches.lengths[self._reference_indices]
        self._shorter_lengths = xp.minimum(self._query_lengths, self._reference_lengths)
        self._anchors = backend.find_anchors(
            plan.query.sketches, plan.reference.sketches, self._query_indices, self._reference_indices
        )
        self._best_anchor_counts = xp.concatenate([self._reduce_strands(self._anchors.counts)] * self._strand_count)
        self._difference_counts = self._estimate_differences()
        self._is_solved = xp.ones(self._pair_count, bool)

    def estimate_seconds(self, dense_model: DenseModel, pair_count: int) -> float:
        """Return the approximate time of `pair_count` pairs like these, of which some may use `dense_model`."""
        xp = self._xp
        plan = self._plan
        table_count = pair_count * self._strand_count
        ambiguous_counts = plan.query.symbol_counts.ambiguous_counts[self._query_indices]
        ambiguous_counts += plan.reference.symbol_counts.ambiguous_counts[self._reference_indices]
        longer_lengths = xp.maximum(self._query_lengths, self._reference_lengths)
        diagonal_counts = self._difference_counts * _DIAGONALS_PER_DIFFERENCE + ambiguous_counts
        diagonal_counts += longer_lengths - self._shorter_lengths
        inner_widths = self._guess_bands().widths
        widths = xp.maximum(xp.minimum(diagonal_counts, longer_lengths) // self._backend.tile_size, inner_widths)
        seconds = (plan.bounding_sweep or plan.exact_sweep).estimate_seconds(widths, self._shorter_lengths, table_count)
        seconds += plan.exact_sweep.estimate_seconds(inner_widths, self._shorter_lengths, table_count)
        dense_seconds = self._estimate_dense_seconds(dense_model, slice(None))
        seconds = xp.where(self._best_anchor_counts > 0, xp.minimum(seconds, dense_seconds), dense_seconds)
        return float(seconds.sum()) * pair_count / self._pair_count

    def solve_pairs(self, dense_model: DenseModel) -> SolvedPairs:
        """Return the values of the pairs, except those that are faster with `dense_model`."""
        keys, bands = self._solve_tables(dense_model)
        if self._metric.measure == "mismatches":
            return SolvedPairs(self._count_mismatches(keys, bands), self._is_solved)
        return SolvedPairs(self._convert_keys(self._reduce_strands(keys)), self._is_solved)

    def find_path_bands(self) -> PathBands:
        """Return narrow bands for the pairs, even where a wider one would be faster to prove."""
        keys, bands = self._solve_tables(None)
        best_keys = self._reduce_strands(keys)
        shape = (self._strand_count, self._pair_count)
        tile_size = self._backend.tile_size
        low_diagonals = (bands.lows.reshape(shape) - 1) * tile_size + 1
        high_diagonals = (bands.highs.reshape(shape) + 1) * tile_size - 1
        high_diagonals = self._xp.where(keys.reshape(shape) == best_keys, high_diagonals, low_diagonals - 1)
        return PathBands(self._plan.decode_scores(best_keys), low_diagonals, high_diagonals)

    def _solve_tables(self, dense_model: DenseModel | None) -> tuple[DeviceArray, Bands]:
        """Return the key and the last inner band of each table, except those that are faster with `dense_model`.

        If that is None, every table is solved, and its band grows only until it contains every optimal path.
        """
        xp = self._xp
        exact_sweep = self._plan.exact_sweep
        tables = xp.arange(len(self._query_indices))
        keys = self._create_min_keys(len(tables))
        bands = self._guess_bands()
        last_bands = Bands(bands.lows.copy(), bands.highs.copy())
        while len(tables):
            bands = exact_sweep.align_bands(bands)
            seconds = exact_sweep.estimate_seconds(bands.widths, self._shorter_lengths[tables], len(tables))
            indices = self._defer_slow_tables(dense_model, tables, seconds)
            tables, bands = tables[indices], bands.take_pairs(indices)
            if not len(tables):
                break
            keys[tables] = xp.maximum(keys[tables], self._run_sweep(exact_sweep, tables, bands, bands, keys[tables]))
            last_bands.lows[tables], last_bands.highs[tables] = bands
            scores = self._plan.decode_scores(self._reduce_strands(keys))[tables % self._pair_count]
            tables, bands = self._plan_next_round(dense_model, tables, bands, scores)
        return keys, last_bands

    def _create_min_keys(self, table_count: int) -> DeviceArray:
        """Return a lower bound on the key of each of `table_count` tables."""
        return self._xp.full(table_count, NO_KEY if self._metric.options.mode == "global" else 0, "int64")

    def _count_mismatches(self, keys: DeviceArray, bands: Bands) -> DeviceArray:
        """Return the mismatch count of each pair, from the `keys` of its tables and the `bands` of their optimal paths.

        A pair whose differences do not fit in the keys is marked as unsolved.
        """
        xp = self._xp
        metric = self._metric
        best_keys = self._reduce_strands(keys)
        match_counts, column_counts = self._plan.arithmetic.decode_counts(best_keys)
        difference_counts = (column_counts - match_counts) * self._is_solved
        lengths = sorted((int(self._query_lengths.max()), int(self._reference_lengths.max())))
        max_difference_count = int(difference_counts.max())
        while True:
            arithmetic = MismatchKeyArithmetic(metric.scoring, "local", lengths[0], lengths[1], max_difference_count)
            if scheme := create_exact_scheme(arithmetic, metric.options.mode, sum(lengths), self._backend.key_dtypes):
                break
            max_difference_count //= 2
        self._is_solved &= difference_counts <= max_difference_count
        pairs = xp.arange(len(keys)) % self._pair_count
        tables = xp.flatnonzero((keys == best_keys[pairs]) & (self._is_solved & (difference_counts > 0))[pairs])
        mismatch_keys = self._create_min_keys(len(keys))
        if len(tables):
            sweep = Sweep(scheme, self._backend.get_sweep_model(scheme), self._backend.tile_size)
            bands = sweep.align_bands(bands.take_pairs(tables))
            mismatch_keys[tables] = self._run_sweep(sweep, tables, bands, bands, mismatch_keys[tables])
        mismatch_counts = arithmetic.decode_mismatches(self._reduce_strands(mismatch_keys))
        return (mismatch_counts * (difference_counts > 0)).astype(metric.dtype)

    def _estimate_differences(self) -> DeviceArray:
        """Return the approximate difference count of each table, from the shared k-mers of its pair's better strand."""
        anchor_counts = self._xp.maximum(self._best_anchor_counts, _MIN_ANCHOR_COUNT)
        shared_fractions = 2 * anchor_counts / (anchor_counts + SKETCH_BUCKET_COUNT)
        divergences = 1 - shared_fractions ** (1 / self._plan.kmer_length)
        return (divergences * self._shorter_lengths).astype("int64")

    def _guess_bands(self) -> Bands:
        """Return the first inner band of each table, which contains its anchors and, in global mode, its corners."""
        xp = self._xp
        counts = self._anchors.counts
        # The anchors of a strand that has far fewer than the other strand are random.
        is_better_strand = 2 * counts >= self._best_anchor_counts
        low_diagonals = self._anchors.low_diagonals * is_better_strand
        high_diagonals = self._anchors.high_diagonals * is_better_strand
        length_differences = self._reference_lengths - self._query_lengths
        if self._metric.options.mode == "global":
            low_diagonals = xp.minimum(low_diagonals, xp.minimum(length_differences, 0))
            high_diagonals = xp.maximum(high_diagonals, xp.maximum(length_differences, 0))
        else:
            # Distant anchors indicate a rotation or a repeat. The diagonal with the longer overlap is then selected.
            is_distant = (high_diagonals - low_diagonals) * _MIN_LENGTH_TO_ANCHOR_RANGE > self._shorter_lengths
            longer_diagonals = xp.where(
                low_diagonals + high_diagonals > length_differences, low_diagonals, high_diagonals
            )
            low_diagonals = xp.where(is_distant, longer_diagonals, low_diagonals)
            high_diagonals = xp.where(is_distant, longer_diagonals, high_diagonals)
        margins = (self._difference_counts**0.5).astype("int64") + _MIN_MARGIN
        return self._cover_diagonals(low_diagonals - margins, high_diagonals + margins)

    def _plan_next_round(
        self, dense_model: DenseModel | None, tables: DeviceArray, inner_bands: Bands, scores: DeviceArray
    ) -> tuple[DeviceArray, Bands]:
        """Return those `tables` whose `scores` are not proven optimal, with the bands that replace `inner_bands`."""
        xp = self._xp
        exact_sweep, bounding_sweep = self._plan.exact_sweep, self._plan.bounding_sweep
        outer_bands = self._prove_bands(tables, inner_bands, scores)
        indices = xp.flatnonzero(outer_bands.widths > inner_bands.widths)
        tables, scores = tables[indices], scores[indices]
        inner_bands, outer_bands = inner_bands.take_pairs(indices), outer_bands.take_pairs(indices)
        if bounding_sweep is None or not len(tables):
            return tables, outer_bands

        cost_arguments = (outer_bands.widths, self._shorter_lengths[tables], len(tables))
        bounding_seconds = bounding_sweep.estimate_seconds(*cost_arguments)
        is_bounded = bounding_seconds < exact_sweep.estimate_seconds(*cost_arguments) * _MAX_BOUNDING_COST_RATIO
        is_bounded |= dense_model is None
        bounded_indices = xp.flatnonzero(is_bounded)
        is_open = ~is_bounded
        indices = self._defer_slow_tables(dense_model, tables[bounded_indices], bounding_seconds[bounded_indices])
        indices = bounded_indices[indices]
        if len(indices):
            unflagged_bands = inner_bands.take_pairs(indices)
            swept_bands = bounding_sweep.align_around(outer_bands.take_pairs(indices), unflagged_bands)
            min_values = scores[indices] * BOUND_SCALE
            bounds = self._run_sweep(bounding_sweep, tables[indices], swept_bands, unflagged_bands, min_values)
            # If only the score is required, a tie outside the inner band is harmless.
            permits_ties = dense_model is not None and not self._metric.counts_matches
            is_open[indices] = bounds > min_values + permits_ties

        indices = xp.flatnonzero(is_open)
        tables = tables[indices]
        inner_bands, outer_bands = inner_bands.take_pairs(indices), outer_bands.take_pairs(indices)
        if not len(tables):
            return tables, outer_bands
        margins = inner_bands.widths
        if dense_model is not None:
            margins = self._select_margins(bounding_sweep, tables, inner_bands, outer_bands)
        lows = xp.maximum(inner_bands.lows - margins, outer_bands.lows)
        return tables, Bands(lows, xp.minimum(inner_bands.highs + margins, outer_bands.highs))

    def _select_margins(
        self, bounding_sweep: Sweep, tables: DeviceArray, inner_bands: Bands, outer_bands: Bands
    ) -> DeviceArray:
        """Return how far `inner_bands` of `tables` grow: to `outer_bands`, or less if that repays `bounding_sweep`."""
        xp = self._xp
        exact_sweep = self._plan.exact_sweep
        rate_ratio = exact_sweep.model.cell_rate / bounding_sweep.model.cell_rate
        balanced_widths = (outer_bands.widths * (rate_ratio * _RETRY_COST_RATIO)).astype("int64")
        margins = xp.maximum(inner_bands.widths, balanced_widths - inner_bands.widths) // 2
        cost_arguments = (self._shorter_lengths[tables], len(tables))
        retry_seconds = exact_sweep.estimate_seconds(inner_bands.widths + 2 * margins, *cost_arguments)
        retry_seconds += bounding_sweep.estimate_seconds(outer_bands.widths, *cost_arguments)
        outer_seconds = exact_sweep.estimate_seconds(outer_bands.widths, *cost_arguments)
        return xp.where(retry_seconds < outer_seconds * _MAX_BOUNDING_COST_RATIO, margins, outer_bands.widths)

    def _prove_bands(self, tables: DeviceArray, inner_bands: Bands, scores: DeviceArray) -> Bands:
        """Return bands that contain `inner_bands`, and every path of `tables` that scores at least `scores`."""

        def describe_side(sequences: SketchedSequences, indices: DeviceArray) -> PairSide:
            slacks = sequences.sketches.max_scores[indices] - scores
            return PairSide(sequences.symbol_counts, indices, sequences.sketches.lengths[indices], slacks)

        low_diagonals, high_diagonals = self._prover.prove_diagonals(
            describe_side(self._plan.query, self._query_indices[tables]),
            describe_side(self._plan.reference, self._reference_indices[tables]),
        )
        return self._cover_diagonals(low_diagonals, high_diagonals).merge_bands(inner_bands)

    def _cover_diagonals(self, low_diagonals: DeviceArray, high_diagonals: DeviceArray) -> Bands:
        """Return the bands whose tiles contain every cell from `low_diagonals` to `high_diagonals`."""
        tile_size = self._backend.tile_size
        return Bands(low_diagonals // tile_size, (high_diagonals + (tile_size - 1)) // tile_size)

    def _run_sweep(
        self, sweep: Sweep, tables: DeviceArray, bands: Bands, inner_bands: Bands, min_values: DeviceArray
    ) -> DeviceArray:
        """Return the results of `sweep` for `tables` in `bands`, with `inner_bands` and `min_values` of `BandList`."""
        self._device.raise_if_cancelled()
        band_list = BandList(
            self._query_indices[tables], self._reference_indices[tables], *bands, *inner_bands, min_values
        )
        plan = self._plan
        return self._backend.sweep_bands(sweep.scheme, plan.query.sketches, plan.reference.sketches, band_list)

    def _defer_slow_tables(
        self, dense_model: DenseModel | None, tables: DeviceArray, seconds: DeviceArray
    ) -> DeviceArray:
        """Mark the pairs of `tables` as unsolved if `dense_model` beats their `seconds`, and return the other indices.

        The saving must exceed the cost of one dense call for each query.
        """
        xp = self._xp
        if dense_model is None:
            return xp.arange(len(tables))
        savings = seconds - self._estimate_dense_seconds(dense_model, tables)
        slow_indices = xp.flatnonzero(savings > 0)
        call_count = min(len(slow_indices), self._plan.query.record_count)
        if not call_count or float(savings[slow_indices].sum()) <= call_count * dense_model.call_seconds:
            return xp.arange(len(tables))
        self._is_solved[tables[slow_indices] % self._pair_count] = False
        return xp.flatnonzero(self._is_solved[tables % self._pair_count])

    def _estimate_dense_seconds(self, dense_model: DenseModel, tables: DeviceArray | slice) -> DeviceArray:
        """Return the time of each of `tables` with `dense_model`, excluding the fixed cost of the calls."""
        cell_counts = self._query_lengths[tables] * self._reference_lengths[tables]
        return cell_counts * (LIST_SLOWDOWN / dense_model.cell_rate)

    def _reduce_strands(self, table_values: DeviceArray) -> DeviceArray:
        """Return the maximum of `table_values` for each pair."""
        return self._xp.maximum(table_values[: self._pair_count], table_values[-self._pair_count :])

    def _convert_keys(self, keys: DeviceArray) -> DeviceArray:
        """Return the values of the metric for the `keys` of the pairs."""
        metric = self._metric
        if not metric.counts_matches:
            return (-keys if metric.measure == "edits" else keys).astype(metric.dtype)

        def count_unambiguous_symbols(sequences: SketchedSequences, table_indices: DeviceArray) -> DeviceArray:
            indices = table_indices[: self._pair_count]
            return sequences.sketches.lengths[indices] - sequences.symbol_counts.ambiguous_counts[indices]

        return convert_counts_to_fractions(
            *self._plan.arithmetic.decode_counts(keys),
            count_unambiguous_symbols(self._plan.query, self._query_indices),
            count_unambiguous_symbols(self._plan.reference, self._reference_indices),
            min_overlap=metric.options.min_overlap,
            measure=metric.measure,
        )
