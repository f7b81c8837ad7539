"""Find the minimum penalty of a pair by raising a threshold until the wavefronts reach the last cell.

The threshold exceeds the lower bound of `seeds` by a *slack*, to which the width of the wavefronts is proportional.
Scans for seeds cover ever more rows and diagonals, and each estimates the penalty, and so the total cost. The first
threshold is that estimate. If it is too low, the slack grows by the ratio of all rows to those that were reached.

The estimates affect only the time. Costs are in units of the time of one offset.
"""

from typing import NamedTuple

import numpy as np

from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel, expand_inline
from warpmill.methods.nw.wavefronts.pair import PaddedPair, allocate_pair, load_pair
from warpmill.methods.nw.wavefronts.penalties import Penalties
from warpmill.methods.nw.wavefronts.ring import (
    NOT_REACHED,
    Ring,
    Target,
    advance_ring,
    allocate_ring,
    count_offsets,
    create_empty_ring,
)
from warpmill.methods.nw.wavefronts.seeds import find_seeds, get_seed_penalty

NO_LIMIT = 2**62  # In place of an upper limit on a penalty.
_MAX_RING_BYTES = 64 << 20
_INITIAL_SEED_COUNT = 16  # The first scan stops after this many seeds.
_MAX_SEED_COUNT = 1 << 22
_STEP_COST = 60  # The fixed cost of a wavefront or of a seed.
_SEED_DIAGONALS_PER_UNIT = 16  # The diagonals on which a seed is searched at unit cost.
_BAND_ROW_CELLS = 100  # The fixed cost of a row of a proven band, in its cells.
_MIN_SLACK_STEPS = 4  # The minimum slack, in units of `Penalties.max_step`.
_ESTIMATE_MARGIN = 1.01  # The first threshold is this multiple of the estimated penalty, plus the minimum slack.
_BAND_MARGIN = 1.15  # Seeds are found for this multiple of the threshold, so that they remain valid if it rises.
_FIRST_SLACK_GROWTH = 1.25  # The minimum ratio of the second slack to the first, which is usually almost sufficient.
_MIN_GROWTH = 2  # The minimum ratio of later slacks, and the ratio of successive scans of an unprofitable pair.
_MAX_SLACK_GROWTH = 4
_MAX_BAND_GROWTH = 16  # An extrapolation from few seeds is imprecise, so it is refined in steps of at most this ratio.


class Budget(NamedTuple):
    """When to abandon a pair. The rates are the cells that the full table and a proven band compute at unit cost.

    Attempts continue up to `free_fraction` of the cost of the full table, and beyond that only while their
    extrapolated cost is below those of the full table and of a proven band.
    """

    table_cell_rate: float
    band_cell_rate: float
    free_fraction: float


class Workspace(NamedTuple):
    """The buffers of one thread."""

    pair: PaddedPair
    ring: Ring
    seed_starts: np.ndarray


class _Seeds(NamedTuple):
    """The `starts` of the seeds for the paths of up to `threshold`, and estimates for the complete pair."""

    starts: np.ndarray
    threshold: int
    is_complete: bool  # Whether the scan ended before it reached its limit on the seed count.
    expected_bound: float
    expected_penalty: float


def allocate_workspace(penalties: Penalties, max_row_count: int, max_column_count: int) -> Workspace:
    """Return the buffers for `penalties` and for tables of up to `max_row_count` by `max_column_count` symbols."""
    return Workspace(
        allocate_pair(max_row_count, max_column_count),
        allocate_ring(penalties, penalties.max_step + 1, max_row_count + max_column_count + 1, _MAX_RING_BYTES),
        np.empty(min(max_row_count + 1, _MAX_SEED_COUNT), np.int32),
    )


@compile_kernel
def find_penalties(
    workspace: Workspace,
    penalties: Penalties,
    budget: Budget,
    row_codes: np.ndarray,
    column_codes: np.ndarray,
    code_ranges: np.ndarray,
    results: np.ndarray,
) -> int:
    """Replace each upper limit in `results` by the minimum penalty of a pair, and return the last pair's seed count.

    A row of `code_ranges` has a pair's start and stop in `row_codes`, then those in `column_codes`. The result is the
    limit plus 1 if the penalty exceeds the limit, and `NOT_REACHED` if the pair exceeds `budget`.
    """
    seed_count = 0
    for index in range(len(results)):
        pair_rows = row_codes[code_ranges[index, 0] : code_ranges[index, 1]]
        pair_columns = column_codes[code_ranges[index, 2] : code_ranges[index, 3]]
        pair = load_pair(workspace.pair, pair_rows, pair_columns, penalties.unmatched_code)
        results[index], seed_count = _find_penalty(workspace, pair, penalties, budget, results[index])
    return seed_count


@expand_inline
def _find_penalty(
    workspace: Workspace, pair: PaddedPair, penalties: Penalties, budget: Budget, max_penalty: int
) -> tuple[int, int]:
    """Return the result of `find_penalties` for `pair` with the limit `max_penalty`, and the number of seeds."""
    gap_bound = abs(pair.column_count - pair.row_count) * penalties.gap_extend
    if gap_bound > max_penalty:
        return max_penalty + 1, 0
    free_cost = budget.free_fraction * pair.row_count * pair.column_count / budget.table_cell_rate
    min_threshold = gap_bound + _MIN_SLACK_STEPS * penalties.max_step
    min_growth = _FIRST_SLACK_GROWTH
    seeds = _Seeds(workspace.seed_starts[:0], -1, False, 0.0, 0.0)
    while True:
        threshold = int(min(max(seeds.expected_penalty, min_threshold), max_penalty))
        cost = _estimate_cost(penalties, gap_bound, seeds.expected_bound, threshold)
        is_profitable = cost <= _estimate_alternative_cost(pair, penalties, budget, threshold)
        max_growth = _MAX_BAND_GROWTH if is_profitable else _MIN_GROWTH
        threshold = min(threshold, max(min_threshold, seeds.threshold * max_growth))

        if threshold > seeds.threshold or not seeds.is_complete:
            seed_threshold = min(int(threshold * _BAND_MARGIN), max_penalty)
            max_seed_count = min(seed_threshold // get_seed_penalty(penalties), pair.row_count) + 1
            max_seed_count = min(max_seed_count, max(len(seeds.starts) * max_growth, _INITIAL_SEED_COUNT))
            free_cost -= _estimate_scan_cost(penalties, max_seed_count, seed_threshold)
            if max_seed_count > len(workspace.seed_starts) or (free_cost < 0 and not is_profitable):
                return NOT_REACHED, 0
            seeds = _scan_band(pair, penalties, seed_threshold, workspace.seed_starts[:max_seed_count])
            if seed_threshold == max_penalty < len(seeds.starts) * get_seed_penalty(penalties):
                return max_penalty + 1, 0
            continue

        min_diagonal, max_diagonal = find_band(pair, penalties, threshold)
        seed_bound = len(seeds.starts) * get_seed_penalty(penalties)
        free_cost -= cost
        is_ring_too_small = count_offsets(workspace.ring, max_diagonal - min_diagonal + 1) > len(workspace.ring.offsets)
        if is_ring_too_small or (free_cost < 0 and not is_profitable):
            return NOT_REACHED, 0
        ring = create_empty_ring(workspace.ring, min_diagonal, max_diagonal)
        target = Target(pair.row_count, pair.column_count - pair.row_count, threshold)
        penalty, last_row = advance_ring(ring, pair, penalties, seeds.starts, target, np.int64(0), threshold + 1)
        if penalty != NOT_REACHED:
            return penalty, len(seeds.starts)
        if threshold == max_penalty:
            return max_penalty + 1, 0
        slack = threshold - max(gap_bound, seed_bound)
        growth = min(min_growth * (pair.row_count + 1) / (last_row + 1), _MAX_SLACK_GROWTH)
        min_growth = _MIN_GROWTH
        min_threshold = threshold + int(slack * (growth - 1)) + penalties.max_step


@expand_inline
def _scan_band(pair: PaddedPair, penalties: Penalties, threshold: int, seed_starts: np.ndarray) -> _Seeds:
    """Find up to `len(seed_starts)` seeds of `pair` for the paths whose `penalties` are at most `threshold`."""
    min_diagonal, max_diagonal = find_band(pair, penalties, threshold)
    seed_count, row_count, chain_penalty = find_seeds(pair, penalties, min_diagonal, max_diagonal, seed_starts)
    extrapolation_factor = (pair.row_count + 1) / (row_count + 1)
    expected_bound = seed_count * get_seed_penalty(penalties) * extrapolation_factor
    expected_penalty = max(chain_penalty * extrapolation_factor, expected_bound) * _ESTIMATE_MARGIN
    expected_penalty += _MIN_SLACK_STEPS * penalties.max_step
    is_complete = seed_count < len(seed_starts)
    if row_count < pair.row_count:  # `chain_penalty` lacks the gap to the last diagonal.
        expected_penalty += abs(pair.column_count - pair.row_count) * penalties.gap_extend
    return _Seeds(seed_starts[:seed_count], threshold, is_complete, expected_bound, expected_penalty)


@compile_kernel
def find_band(pair: PaddedPair, penalties: Penalties, threshold: int) -> tuple[int, int]:
    """Return the first and last diagonals of the paths through `pair` whose `penalties` are at most `threshold`."""
    end_diagonal = pair.column_count - pair.row_count
    radius = (threshold // penalties.gap_extend - abs(end_diagonal)) // 2
    min_diagonal = max(min(end_diagonal, 0) - radius, -pair.row_count)
    return min_diagonal, min(max(end_diagonal, 0) + radius, pair.column_count)


@compile_inline
def _estimate_scan_cost(penalties: Penalties, seed_count: float, threshold: int) -> float:
    """Return the cost of finding `seed_count` seeds in the band of the paths with `penalties` up to `threshold`."""
    return seed_count * (_STEP_COST + threshold / penalties.gap_extend / _SEED_DIAGONALS_PER_UNIT)


@compile_inline
def _estimate_cost(penalties: Penalties, gap_bound: int, seed_bound: float, threshold: int) -> float:
    """Return the cost of the seeds and wavefronts for `threshold`, given the bounds `gap_bound` and `seed_bound`."""
    seed_bound = min(seed_bound, threshold)
    band_area = float(threshold - gap_bound) * (threshold + gap_bound) / 2
    seed_area = threshold * (threshold - seed_bound)
    scan_cost = _estimate_scan_cost(penalties, seed_bound / get_seed_penalty(penalties), threshold)
    return scan_cost + threshold * _STEP_COST + min(band_area, seed_area) / penalties.gap_extend


@compile_inline
def _estimate_alternative_cost(pair: PaddedPair, penalties: Penalties, budget: Budget, penalty: float) -> float:
    """Return the cost of the full table of `pair`, or of the band for `penalty` if that is lower."""
    band_width = penalty / penalties.gap_extend + _BAND_ROW_CELLS
    shorter_length = min(pair.row_count, pair.column_count) + 1
    longer_length = max(pair.row_count, pair.column_count) + 1
    return shorter_length * min(band_width / budget.band_cell_rate, longer_length / budget.table_cell_rate)
