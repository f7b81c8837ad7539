"""Trace the optimal paths of a list of pairs on one device.

The slack of a pair is first estimated from its value, and doubles until a path reaches the target: see `backend`.
For a long pair, that would leave many live cells, so `BandAligner` first finds its score and a narrow band. A pair
whose keys or moves exceed the limits of the inner loop is traced alone, on the CPU.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets, expand_counts
from warpmill.core.collection import Collection
from warpmill.core.options import DeviceName
from warpmill.core.thread_pool import run_in_pool
from warpmill.drivers.base import Device
from warpmill.methods.nw.alignment_path import count_columns
from warpmill.methods.nw.arithmetic import create_key_arithmetic
from warpmill.methods.nw.hits.backend import (
    MISSED_KEY,
    OPERATION_BITS,
    OPERATIONS,
    OVERFLOW_KEY,
    Backend,
    PathFields,
    TableFields,
    TraceScheme,
    TraceSettings,
)
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.metric import NwMetric
from warpmill.methods.nw.similar.aligner import BandAligner, PathBands
from warpmill.methods.nw.similar.kernel import create_backend
from warpmill.methods.nw.similar.plan import create_plan
from warpmill.methods.nw.similar.proof import compute_max_symbol_scores
from warpmill.methods.nw.similar.scheme import create_exact_scheme
from warpmill.methods.pruner import PairList

_MAX_LENGTH = 1 << 18
_SLACK_MARGIN = 1.15  # The initial slack exceeds the estimate by this factor, and by `_EXTRA_DIFFERENCE_COUNT`.
_EXTRA_DIFFERENCE_COUNT = 2
_SLACK_GROWTH = 2


class TracerTuning(NamedTuple):
    """The limits that select an algorithm. They affect speed and memory use, never a path."""

    max_cell_count: int  # The computed cells of one table, whose moves take half a byte each.
    min_banded_length: int = 4000  # From this length on, a pair uses `BandAligner` first.


_DEFAULT_TUNINGS = {"cpu": TracerTuning(1 << 27), "gpu": TracerTuning(1 << 29)}


class Paths(NamedTuple):
    """The path of each pair, as the rows of `fields`, with the index of its strand and of its first run in `runs`."""

    fields: np.ndarray
    strand_indices: np.ndarray
    run_offsets: np.ndarray
    runs: np.ndarray


class _Side(NamedTuple):
    """One record of each pair, as its index in `sequences`."""

    sequences: EncodedSequences
    indices: np.ndarray

    @property
    def lengths(self) -> np.ndarray:
        return self.sequences.lengths[self.indices]

    @property
    def unambiguous_counts(self) -> np.ndarray:
        return self.sequences.unambiguous_counts[self.indices]


class PathTracer:
    """Traces the paths of `metric` on `device_name`. `tuning` overrides the default of that device."""

    def __init__(
        self, metric: NwMetric, device_name: DeviceName, thread_count: int, tuning: TracerTuning | None = None
    ) -> None:
        self.metric = metric
        self.thread_count = thread_count
        self.tuning = tuning or _DEFAULT_TUNINGS[device_name]
        self.device, self.backend = _create_backend(device_name, thread_count, self.tuning.max_cell_count)

    def trace_pairs(
        self,
        query: EncodedSequences,
        reference: EncodedSequences,
        indices: tuple[np.ndarray, np.ndarray],
        values: np.ndarray,
    ) -> Paths:
        """Return the paths of the pairs `indices` of `query` and `reference`, whose measure has `values`."""
        trace = _Trace(self, _Side(query, indices[0]), _Side(reference, indices[1]), values)
        trace.narrow_bands()
        trace.find_paths(np.arange(len(values)), None)
        if self.metric.measure == "mismatches":
            # Another alignment with the same key has fewer mismatches, and the same number of differences.
            fields = PathFields(*trace.paths.T)
            pairs = np.flatnonzero(fields.mismatch_count != values)
            trace.find_paths(pairs, int((fields.mismatch_count + fields.gap_count)[pairs].max(initial=0)))
        return Paths(trace.paths, trace.strand_indices, trace.run_offsets, np.concatenate(trace.run_arrays))


class _Trace:
    """The state of one call of `tracer` for the pairs of `query` and `reference`, whose measure has `values`."""

    def __init__(self, tracer: PathTracer, query: _Side, reference: _Side, values: np.ndarray) -> None:
        self._tracer = tracer
        self._metric = tracer.metric
        self._query = query
        self._reference = reference
        self._lengths = np.array([query.lengths, reference.lengths])
        self._max_scores = compute_max_symbol_scores(self._metric.scoring)
        self._is_global = self._metric.options.mode == "global"
        xp = tracer.device.xp
        self._reference_codes = xp.concatenate([xp.asarray(strand.values) for strand in reference.sequences.strands])
        self._query_codes = self._reference_codes
        if query.sequences is not reference.sequences:
            self._query_codes = xp.asarray(query.sequences.strands[0].values)
        self._min_scores = self._compute_min_scores(values)
        self._max_slacks = self._max_scores.max() * self._lengths.min(axis=0) - self._min_scores
        self._slacks = self._estimate_slacks(values) if self._metric.counts_matches else self._max_slacks.copy()
        strand_shape = (len(reference.sequences.strands), 1)
        self._low_diagonals = np.tile(-self._lengths[0], strand_shape)
        self._high_diagonals = np.tile(self._lengths[1], strand_shape)
        self.paths = np.zeros((len(values), len(PathFields._fields)), np.int64)
        self.strand_indices = np.zeros(len(values), np.int64)
        self.run_offsets = np.zeros(len(values), np.int64)
        self.run_arrays = [np.empty(0, np.int32)]

    def find_paths(self, pairs: np.ndarray, max_difference_count: int | None) -> None:
        """Store the paths of `pairs`, in the keys of `create_key_arithmetic` with `max_difference_count`."""
        max_length = _MAX_LENGTH
        while True:
            is_short = self._lengths[:, pairs].max(axis=0) <= max_length
            if scheme := self._create_scheme(pairs[is_short], max_difference_count):
                break
            max_length //= 2
        oversized_pairs = pairs[~is_short].tolist()
        pairs = pairs[is_short]
        while len(pairs):
            keys = self._trace_tables(scheme, pairs)
            oversized_pairs += pairs[keys == OVERFLOW_KEY].tolist()
            pairs = pairs[keys == MISSED_KEY]
            if (self._slacks[pairs] >= self._max_slacks[pairs]).any():
                raise AssertionError("no path reaches the minimum score of its pair")
            self._slacks[pairs] = self._slacks[pairs] * _SLACK_GROWTH + 1
        if oversized_pairs:
            tasks = [partial(self._trace_alone, pair) for pair in oversized_pairs]
            strand_indices, paths, runs = zip(*run_in_pool(self._tracer.thread_count, tasks), strict=True)
            self._store_paths(np.array(oversized_pairs), np.array(strand_indices), np.array(paths), np.hstack(runs))

    def narrow_bands(self) -> None:
        """Store the exact score and the diagonals of each long pair that the inner loop can trace."""
        tracer = self._tracer
        device = tracer.device
        is_long = self._lengths.min(axis=0) >= tracer.tuning.min_banded_length
        pairs = np.flatnonzero(is_long & (self._lengths.max(axis=0) <= _MAX_LENGTH))
        if not len(pairs):
            return
        backend = create_backend(device, tracer.thread_count)
        plan = create_plan(self._metric, device, backend, self._query.sequences, self._reference.sequences)
        if plan is None:
            return
        pair_list = PairList(*(device.xp.asarray(side.indices[pairs]) for side in (self._query, self._reference)))
        aligner = BandAligner(self._metric, device, backend, plan, pair_list)
        bands = PathBands(*map(device.to_host, aligner.find_path_bands()))
        # An empty alignment is outside its band.
        is_narrowed = (bands.scores > 0) | self._is_global
        pairs = pairs[is_narrowed]
        self._low_diagonals[:, pairs] = bands.low_diagonals[:, is_narrowed]
        self._high_diagonals[:, pairs] = bands.high_diagonals[:, is_narrowed]
        self._max_slacks[pairs] -= bands.scores[is_narrowed] - self._min_scores[pairs]
        self._min_scores[pairs] = bands.scores[is_narrowed]
        self._slacks[pairs] = self._max_slacks[pairs]

    def _compute_min_scores(self, values: np.ndarray) -> np.ndarray:
        """Return a lower bound on the score of each pair, which is exact if `values` are scores or edits."""
        scoring = self._metric.scoring
        if not self._metric.counts_matches:
            return values.astype(np.int64) * (-1 if self._metric.measure == "edits" else 1)
        return -(2 * scoring.gap_open + scoring.gap_extend * self._lengths.sum(axis=0)) * self._is_global

    def _estimate_slacks(self, values: np.ndarray) -> np.ndarray:
        """Return the approximate slack of each pair with `values`, if it is aligned over its shorter record."""
        metric = self._metric
        symbol_codes = slice(1, metric.scoring.unambiguous_count + 1)
        losses = self._max_scores[symbol_codes, None] - metric.scoring.scores[symbol_codes, symbol_codes]
        mismatch_loss = losses.sum() / (losses.size - len(losses))
        counts = np.array([self._query.unambiguous_counts, self._reference.unambiguous_counts])
        difference_counts = values
        if metric.measure != "mismatches":
            difference_counts = (1 - values if metric.higher_is_closer else values) * counts.min(axis=0)
        # An ambiguous symbol of the record with the higher bound covers a symbol of the other.
        ambiguous_counts = np.where(counts[0] > counts[1], *(self._lengths - counts))
        slacks = (difference_counts * _SLACK_MARGIN + _EXTRA_DIFFERENCE_COUNT) * mismatch_loss
        return (slacks + ambiguous_counts * self._max_scores.max()).astype(np.int64) + metric.scoring.gap_open

    def _create_scheme(self, pairs: np.ndarray, max_difference_count: int | None) -> TraceScheme | None:
        """Return the scheme for `pairs` and `max_difference_count`, or None if its keys exceed 64 bits."""
        scoring = self._metric.scoring
        mode = self._metric.options.mode
        lengths = np.sort(self._lengths[:, pairs], axis=0).max(axis=1, initial=0).tolist()
        arithmetic = create_key_arithmetic(scoring, "local", self._metric.counts_matches, lengths, max_difference_count)
        cell_scheme = create_exact_scheme(arithmetic, mode, sum(lengths), ("float64", "int64"))
        if cell_scheme is None:
            return None
        settings = TraceSettings(
            is_global=int(self._is_global),
            is_local=int(mode == "local"),
            code_count=arithmetic.code_count,
            unambiguous_count=scoring.unambiguous_count,
            opening_cost=arithmetic.opening_cost,
            gap_extend=scoring.gap_extend,
            score_unit=arithmetic.match_radix * arithmetic.column_radix,
            column_radix=arithmetic.column_radix,
        )
        extension_costs = arithmetic.extension_costs.astype(np.int64)
        return TraceScheme(settings, cell_scheme.table, extension_costs, self._max_scores, cell_scheme.dtype)

    def _trace_tables(self, scheme: TraceScheme, pairs: np.ndarray) -> np.ndarray:
        """Trace every strand of `pairs` under `scheme`, store the paths that reach the target, and return the keys."""
        device = self._tracer.device
        strands = self._reference.sequences.strands
        table_pairs = np.tile(pairs, len(strands))
        strand_offsets = np.arange(len(strands)).repeat(len(pairs)) * len(strands[0].values)
        slacks = np.minimum(self._slacks, self._max_slacks)[table_pairs]
        run_offsets = compute_offsets(self._bound_run_counts(table_pairs, slacks))
        tables = TableFields(
            query_offset=self._query.sequences.strands[0].offsets[self._query.indices[table_pairs]],
            query_length=self._lengths[0, table_pairs],
            reference_offset=strands[0].offsets[self._reference.indices[table_pairs]] + strand_offsets,
            reference_length=self._lengths[1, table_pairs],
            slack=slacks,
            min_score=self._min_scores[table_pairs],
            low_diagonal=self._low_diagonals[:, pairs].ravel(),
            high_diagonal=self._high_diagonals[:, pairs].ravel(),
            run_offset=run_offsets[:-1],
        )
        runs = device.xp.empty(int(run_offsets[-1]), np.int32)
        codes = (self._query_codes, self._reference_codes)
        paths = self._tracer.backend.trace_tables(scheme, *codes, np.stack(tables, axis=1), runs)

        strand_keys = PathFields(*paths.T).key.reshape(len(strands), -1)
        keys = np.where(strand_keys.min(axis=0) == OVERFLOW_KEY, OVERFLOW_KEY, strand_keys.max(axis=0))
        positions = np.flatnonzero(keys > MISSED_KEY)
        strand_indices = strand_keys.argmax(axis=0)[positions]  # A tie selects the forward strand.
        table_indices = strand_indices * len(pairs) + positions
        paths = paths[table_indices]
        path_indices, ordinals = expand_counts(device.xp.asarray(PathFields(*paths.T).run_count), device.xp)
        run_indices = device.xp.asarray(run_offsets[table_indices])[path_indices] + ordinals
        self._store_paths(pairs[positions], strand_indices, paths, device.to_host(runs[run_indices]))
        return keys

    def _bound_run_counts(self, pairs: np.ndarray, slacks: np.ndarray) -> np.ndarray:
        """Return the maximum run count of a path of each of `pairs` that is within `slacks`."""
        scoring = self._metric.scoring
        query_lengths, reference_lengths = self._lengths[:, pairs]
        run_counts = query_lengths + reference_lengths
        if not scoring.gap_open:
            return run_counts
        gap_costs = slacks + self._is_global * scoring.gap_extend * abs(query_lengths - reference_lengths)
        return np.minimum(run_counts, 2 * (gap_costs // scoring.gap_open) + 1)

    def _store_paths(self, pairs: np.ndarray, strand_indices: np.ndarray, paths: np.ndarray, runs: np.ndarray) -> None:
        """Store the `strand_indices`, the `paths` and the concatenated `runs` of `pairs`."""
        self.paths[pairs] = paths
        self.strand_indices[pairs] = strand_indices
        self.run_offsets[pairs] = compute_offsets(PathFields(*paths.T).run_count)[:-1] + sum(map(len, self.run_arrays))
        self.run_arrays.append(runs)

    def _trace_alone(self, pair: int) -> tuple[int, PathFields[int], np.ndarray]:
        """Return the strand index, the path and the runs of `pair`, by the algorithms of `nw_alignment`."""
        from warpmill.methods.nw.alignment import trace_pair

        self._tracer.device.raise_if_cancelled()
        rows, *column_strands = (
            strand.slice_records(side.indices[pair], side.indices[pair] + 1)
            for side, strand_count in ((self._query, 1), (self._reference, None))
            for strand in side.sequences.strands[:strand_count]
        )
        offsets = compute_offsets(self._lengths[:, pair])
        strands = [
            Collection(np.append(rows.values, columns.values), offsets, rows.ids + columns.ids, source=rows.source)
            for columns in column_strands
        ]
        strand_index, _, path = trace_pair(self._metric, strands)
        counts = count_columns(path, rows.values, column_strands[strand_index].values, self._metric.scoring)
        runs = [
            length << OPERATION_BITS | OPERATIONS.index(operation) for length, operation in reversed(path.list_runs())
        ]
        cells = (path.start_row, path.start_column, path.end_row, path.end_column)
        return strand_index, PathFields(path.key, *cells, *counts, len(runs)), np.array(runs, np.int32)


def _create_backend(device_name: DeviceName, thread_count: int, max_cell_count: int) -> tuple[Device, Backend]:
    """Create the device `device_name` and its inner loop. The imports are deferred, because CuPy is optional."""
    if device_name == "gpu":
        from warpmill.drivers.gpu.runtime import GpuDevice
        from warpmill.methods.nw.hits.gpu import GpuBackend

        gpu = GpuDevice()
        return gpu, GpuBackend(gpu, max_cell_count)
    from warpmill.methods.nw.hits.cpu import CpuBackend

    cpu = Device()
    return cpu, CpuBackend(cpu, thread_count, max_cell_count)
