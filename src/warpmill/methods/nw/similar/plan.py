"""The sweeps for two batches of sequences, the estimates of their costs, and the batches' form on a device."""

import math
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.core.alphabets import UNAMBIGUOUS_SYMBOLS
from warpmill.core.arrays import DeviceArray, compute_offsets
from warpmill.drivers.base import Device
from warpmill.methods.nw.arithmetic import KeyArithmetic
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.similar.backend import Backend, Sketches, SweepModel
from warpmill.methods.nw.similar.proof import SymbolCounts, compute_max_symbol_scores, count_symbols
from warpmill.methods.nw.similar.scheme import CellScheme, create_bounding_scheme, create_exact_scheme

if TYPE_CHECKING:
    from warpmill.methods.nw.metric import NwMetric

_KMERS_PER_POSITION = 2048  # The number of possible k-mers exceeds a record's length by at least this factor.
_WIDTH_PER_OVERHEAD_ROW = 256  # The state updates of this many tile diagonals cost about as much as one row.
_SMALL_CODE_COUNT = 8  # A score table is truncated to this size if the records have no higher code.


class Bands(NamedTuple):
    """An inclusive range of tile diagonals for each pair."""

    lows: DeviceArray
    highs: DeviceArray

    @property
    def widths(self) -> DeviceArray:
        return self.highs - self.lows + 1

    def take_pairs(self, indices: DeviceArray) -> "Bands":
        """Return the bands at `indices`."""
        return Bands(self.lows[indices], self.highs[indices])

    def merge_bands(self, other: "Bands") -> "Bands":
        """Return the smallest bands that contain these and `other`. NumPy's ufuncs dispatch to CuPy."""
        return Bands(np.minimum(self.lows, other.lows), np.maximum(self.highs, other.highs))


class Sweep(NamedTuple):
    """A `scheme` with its `model` on a device whose tiles have the side `tile_size`."""

    scheme: CellScheme
    model: SweepModel
    tile_size: int

    def align_bands(self, bands: Bands) -> Bands:
        """Widen `bands` on both sides to the width alignment of this sweep."""
        extra_widths = -bands.widths % self.model.width_alignment
        low_extensions = extra_widths // 2
        return Bands(bands.lows - low_extensions, bands.highs + extra_widths - low_extensions)

    def align_around(self, bands: Bands, inner_bands: Bands) -> Bands:
        """Widen `bands` to whole units of the width alignment, one of which is centred on `inner_bands`.

        A band that narrows during its sweep then ends in one unit.
        """
        alignment = self.model.width_alignment
        unit_starts = (inner_bands.lows + inner_bands.highs + (1 - alignment)) // 2
        lows = bands.lows - (bands.lows - unit_starts) % alignment
        return Bands(lows, bands.highs + (lows - bands.highs - 1) % alignment)

    def estimate_seconds(self, widths: DeviceArray, shorter_lengths: DeviceArray, pair_count: int) -> DeviceArray:
        """Return the time of each band of `widths` and `shorter_lengths`, in a sweep of `pair_count` such pairs."""
        model = self.model
        aligned_widths = widths + -widths % model.width_alignment
        row_counts = shorter_lengths + model.width_alignment * self.tile_size + widths // _WIDTH_PER_OVERHEAD_ROW
        step_tile_counts = np.minimum(aligned_widths // 2, row_counts // self.tile_size)
        thread_counts = np.minimum(step_tile_counts, model.max_threads_per_pair) * pair_count
        idle_factors = np.maximum(model.thread_count / thread_counts, 1.0)
        return aligned_widths * row_counts * idle_factors * (self.tile_size / model.cell_rate)


class SketchedSequences(NamedTuple):
    """The records of all strands of a batch on a device. Record i of strand s has the index `s * record_count + i`."""

    record_count: int
    sketches: Sketches
    symbol_counts: SymbolCounts


class BandPlan(NamedTuple):
    """The arguments of the sweeps for two batches. `bounding_sweep` is None if the scores are too large for it."""

    arithmetic: KeyArithmetic
    exact_sweep: Sweep
    bounding_sweep: Sweep | None
    kmer_length: int
    query: SketchedSequences
    reference: SketchedSequences

    def decode_scores(self, keys: DeviceArray) -> DeviceArray:
        """Return the alignment scores of `keys`."""
        column_radix = self.arithmetic.column_radix
        return (keys + (column_radix - 1)) // (column_radix * self.arithmetic.match_radix)


def create_plan(
    metric: "NwMetric", device: Device, backend: Backend, query: EncodedSequences, reference: EncodedSequences
) -> BandPlan | None:
    """Return the plan of `metric` for `query` and `reference`, or None if its keys exceed the cells of `backend`."""
    scoring = metric.scoring
    if not metric.counts_matches and max(query.max_code, reference.max_code) < _SMALL_CODE_COUNT:
        scoring = scoring._replace(scores=scoring.scores[:_SMALL_CODE_COUNT, :_SMALL_CODE_COUNT])
    mode = metric.options.mode
    shorter_length, longer_length = sorted((query.max_length, reference.max_length))
    arithmetic = KeyArithmetic(scoring, "local", metric.counts_matches, shorter_length, longer_length)
    exact_scheme = create_exact_scheme(arithmetic, mode, shorter_length + longer_length, backend.key_dtypes)
    if exact_scheme is None:
        return None
    bounding_scheme = create_bounding_scheme(scoring, mode, shorter_length + longer_length, backend.bounding_dtype)
    alphabet_size = len(UNAMBIGUOUS_SYMBOLS[metric.options.alphabet])
    kmer_length = math.ceil(math.log((longer_length + 1) * _KMERS_PER_POSITION, alphabet_size))

    def create_sweep(scheme: CellScheme) -> Sweep:
        return Sweep(scheme, backend.get_sweep_model(scheme), backend.tile_size)

    def get_sketches(sequences: EncodedSequences) -> SketchedSequences:
        return sequences.get_or_create(
            ("sketches", kmer_length), lambda: _sketch_sequences(metric, device, backend, sequences, kmer_length)
        )

    bounding_sweep = create_sweep(bounding_scheme) if bounding_scheme else None
    return BandPlan(
        arithmetic,
        create_sweep(exact_scheme),
        bounding_sweep,
        kmer_length,
        get_sketches(query),
        get_sketches(reference),
    )


def _sketch_sequences(
    metric: "NwMetric", device: Device, backend: Backend, sequences: EncodedSequences, kmer_length: int
) -> SketchedSequences:
    """Load all strands of `sequences` on `device`, with sketches of their k-mers of `kmer_length`."""
    codes = np.concatenate([strand.values for strand in sequences.strands])
    offsets = compute_offsets(np.tile(sequences.lengths, len(sequences.strands)))
    host_counts = count_symbols(codes, offsets, metric.scoring)
    symbol_counts = SymbolCounts(*(device.xp.asarray(field) for field in host_counts))
    sketches = backend.build_sketches(codes, offsets, kmer_length, compute_max_symbol_scores(metric.scoring))
    return SketchedSequences(len(sequences.lengths), sketches, symbol_counts)
