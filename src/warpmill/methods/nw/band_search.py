"""Find a band that contains every optimal path of a pair, and trace the best path in it.

The best path in a trial band has a score S, from which `similar.proof` gives the diagonals of every path that scores at
least S. The trial band grows until it contains them, or until they are few enough to be computed next.
"""

from collections.abc import Sequence

import numpy as np

from warpmill.core.collection import Collection
from warpmill.methods.nw.alignment_path import AlignmentPath
from warpmill.methods.nw.arithmetic import create_key_arithmetic
from warpmill.methods.nw.banded_table import Band, BandedTable, select_band_dtype
from warpmill.methods.nw.metric import NwMetric
from warpmill.methods.nw.similar.proof import BandProver, PairSide, compute_max_symbol_scores, count_symbols

_RADIUS_GROWTH = 4
_MAX_PROVEN_RATIO = 8  # The proven band is computed next if it has at most this many times the cells of the trial band.
# The limits on the cells of the first trial band and of the later ones, relative to the limit for the proven band.
_MAX_FIRST_TRIAL_FRACTION = 0.25
_MAX_TRIAL_FRACTION = 0.03
_MAX_TRIAL_CELLS = 1e10  # This bounds the time before a dissimilar pair is rejected as too long.


def trace_band(
    metric: NwMetric,
    strands: Sequence[Collection],
    max_cell_count: float,
    initial_radius: int,
    min_interval: int,
    max_difference_count: int | None,
) -> tuple[int, AlignmentPath] | None:
    """Align the first record of `strands[0]` with the second record of the best of `strands`, under `metric`.

    Return that strand's index and the path, or None if no band of up to `max_cell_count` cells determines the path. The
    first trial band has `initial_radius`, and checkpoints are at least `min_interval` anti-diagonals apart.
    `max_difference_count` is that of `create_key_arithmetic`.
    """
    mode = metric.options.mode
    shape = strands[0].lengths.tolist()
    arithmetic = create_key_arithmetic(metric.scoring, "local", metric.counts_matches, shape, max_difference_count)
    row_codes = strands[0].values[: shape[0]]
    radius = initial_radius
    band = _create_trial_band(shape, radius)
    if band.count_cells(*shape) > max_cell_count * _MAX_FIRST_TRIAL_FRACTION:
        band = Band(-shape[0], shape[1])
    max_trial_cell_count = min(max_cell_count * _MAX_TRIAL_FRACTION, _MAX_TRIAL_CELLS)
    while band.count_cells(*shape) <= max_cell_count:
        dtype = select_band_dtype(arithmetic, band, min(shape))
        if dtype is None:
            return None
        tables = [
            BandedTable(arithmetic, mode, dtype, row_codes, strand.values[shape[0] :], band, min_interval)
            for strand in strands
        ]
        strand_end_cells = [table.list_end_cells() for table in tables]
        strand_index = int(np.argmax([end_cells[0].key for end_cells in strand_end_cells]))
        end_cell, *tied_cells = strand_end_cells[strand_index]
        score = arithmetic.decode_score(end_cell.key)
        proven_band = _widen_to_proven_band(band, metric, strands, score)
        if proven_band == band:
            return None if tied_cells else (strand_index, tables[strand_index].trace_path(end_cell))
        del tables
        radius *= _RADIUS_GROWTH
        trial_band = _create_trial_band(shape, radius)
        is_proven_band_small = proven_band.count_cells(*shape) <= _MAX_PROVEN_RATIO * band.count_cells(*shape)
        is_trial_band_large = trial_band.count_cells(*shape) > max_trial_cell_count
        band = proven_band if is_proven_band_small or is_trial_band_large else trial_band
    return None


def _create_trial_band(shape: Sequence[int], radius: int) -> Band:
    """Return the diagonals within `radius` of those between the corners of a table of `shape` symbols."""
    row_count, column_count = shape
    end_diagonal = column_count - row_count
    return Band(max(min(end_diagonal, 0) - radius, -row_count), min(max(end_diagonal, 0) + radius, column_count))


def _widen_to_proven_band(band: Band, metric: NwMetric, strands: Sequence[Collection], score: int) -> Band:
    """Return `band` with the diagonals of every path of at least `score` under `metric`, on any of `strands`."""
    scoring = metric.scoring
    max_symbol_scores = compute_max_symbol_scores(scoring)

    def create_side(strand: Collection, record_index: int) -> PairSide:
        record = strand.slice_records(record_index, record_index + 1)
        slack = max_symbol_scores.take(record.values).sum(keepdims=True) - score
        return PairSide(count_symbols(record.values, record.offsets, scoring), np.zeros(1, int), record.lengths, slack)

    prover = BandProver(scoring, metric.options.mode, np)
    row_side = create_side(strands[0], 0)
    row_count, column_count = strands[0].lengths.tolist()
    low, high = band
    for strand in strands:
        low_diagonals, high_diagonals = prover.prove_diagonals(row_side, create_side(strand, 1))
        low = min(low, low_diagonals.item())
        high = max(high, high_diagonals.item())
    return Band(max(low, -row_count), min(high, column_count))
