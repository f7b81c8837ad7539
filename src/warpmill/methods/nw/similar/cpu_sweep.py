"""Sweep the bands of a list of pairs on one CPU core. `kernels/band_sweep.cuh` is the GPU counterpart."""

from collections.abc import Callable
from functools import cache

import numpy as np

from warpmill.drivers.cpu.tracing import compile_with_key, register_specialization
from warpmill.drivers.cpu.vectors import allocate_aligned, get_register_bytes
from warpmill.methods.nw.similar.backend import NO_KEY, BandList, Sketches
from warpmill.methods.nw.similar.cpu_band import RESULT_FIELD, TOTAL_FIELD_COUNT, StateLayout, advance_band, start_band
from warpmill.methods.nw.similar.cpu_planes import PlaneLayout
from warpmill.methods.nw.similar.cpu_tiles import TILE_SIZE, TileSpecialization
from warpmill.methods.nw.similar.scheme import CellScheme

_TILES_PER_CALL = 1 << 26  # The kernel returns after about this many tiles, so that it can be cancelled.
# An interval is one call of `advance_band`. A bounding sweep narrows its band and updates its base after each.
_INTERVALS_PER_PAIR = 32
_MIN_INTERVAL_STEPS = 24
_MAX_INTERVAL_STEPS = 2048
_MAX_INTERVAL_GAIN = 30000  # The highest increase of an int16 cell within an interval.
_NOT_STARTED = NO_KEY  # The step of a pair that has no state yet.
_NO_CODE = -1


class CpuSweep:
    """The sweep of `scheme`. Threads may share it."""

    def __init__(self, scheme: CellScheme) -> None:
        table = scheme.table
        match, mismatch, ambiguous_score = table[1, 1], table[1, 2], table[1, -1]
        compared_table = np.where(np.eye(len(table), dtype=bool), match, mismatch)
        compared_table[0] = compared_table[:, 0] = 0
        has_ambiguous_code = not (scheme.has_uniform_extension_cost and np.array_equal(compared_table, table))
        if has_ambiguous_code:
            compared_table[-1, 1:] = compared_table[1:, -1] = ambiguous_score
        self.specialization = TileSpecialization(
            dtype=scheme.dtype,
            lane_count=get_register_bytes() // np.dtype(scheme.dtype).itemsize,
            mode=scheme.mode,
            is_affine=scheme.is_affine,
            is_bounding=scheme.is_bounding,
            has_uniform_extension_cost=scheme.has_uniform_extension_cost,
            compares_codes=np.array_equal(compared_table, table),
        )
        offset = 2 * scheme.extension_cost
        scores = np.array([match, mismatch, ambiguous_score, 0]) + offset
        costs = (scheme.extension_cost, scheme.extension_cost - scheme.last_code_extension_cost, scheme.opening_cost)
        constants = np.array(
            [table.max(), *scores, *costs, scheme.unreachable_value], scheme.dtype
        )  # The fields of `Constants`.
        ambiguous_code = len(table) - 1 if has_ambiguous_code else _NO_CODE
        self._parameters = (constants, (table + offset).astype(scheme.dtype).ravel(), len(table), ambiguous_code)
        self._max_interval_steps = _MAX_INTERVAL_STEPS
        if scheme.is_bounding:  # A path can cross two tiles in a step.
            step_gain = 2 * TILE_SIZE * max(int(table.max()), 1)
            self._max_interval_steps = min(_MAX_INTERVAL_GAIN // step_gain, _MAX_INTERVAL_STEPS)

    def sweep_bands(
        self, query: Sketches, reference: Sketches, bands: BandList, raise_if_cancelled: Callable[[], None]
    ) -> np.ndarray:
        """Return the results of `Backend.sweep_bands` for `bands` of `query` and `reference`."""
        specialization = self.specialization
        query_starts, query_lengths = query.starts[bands.query_indices], query.lengths[bands.query_indices]
        reference_starts = reference.starts[bands.reference_indices]
        reference_lengths = reference.lengths[bands.reference_indices]
        ranges = (bands.lows, bands.highs, bands.inner_lows, bands.inner_highs, bands.min_values)
        pair_table = np.stack([query_starts, reference_starts, query_lengths, reference_lengths, *ranges], axis=1)
        layout = PlaneLayout(specialization.lane_count)
        planes = tuple(
            allocate_aligned(layout.count_elements(int(lengths.max())), specialization.code_dtype)
            for lengths in (query_lengths, reference_lengths)
        )
        # Each sentinel block has two tile diagonals for each lane.
        tile_diagonal_count = int((bands.highs - bands.lows).max()) + 1 + 4 * specialization.lane_count
        state = allocate_aligned(
            tile_diagonal_count * StateLayout(specialization.is_affine).item_count, specialization.dtype
        )
        totals = np.empty(TOTAL_FIELD_COUNT, np.int64)
        results = np.empty(len(pair_table), np.int64)
        arguments = (query.codes, reference.codes, pair_table, self._parameters, self._max_interval_steps)
        kernel = _compile_kernel(specialization)
        pair_index, step = 0, _NOT_STARTED
        while pair_index < len(results):
            raise_if_cancelled()
            pair_index, step = kernel(*arguments, planes, state, totals, results, pair_index, step)
        return results


@cache
def _compile_kernel(specialization: TileSpecialization) -> Callable[..., tuple[int, int]]:
    """Return the kernel of `specialization`. It resumes at `pair_index` and `step`, and returns where it stopped."""
    layouts = (StateLayout(specialization.is_affine), PlaneLayout(specialization.lane_count))
    key = register_specialization(specialization, specialization, *layouts)

    @compile_with_key(key)
    def sweep_pairs(
        query_codes: np.ndarray,
        reference_codes: np.ndarray,
        pair_table: np.ndarray,
        parameters: tuple[np.ndarray, np.ndarray, int, int],
        max_interval_steps: int,
        planes: tuple[np.ndarray, np.ndarray],
        state: np.ndarray,
        totals: np.ndarray,
        results: np.ndarray,
        pair_index: int,
        step: int,
    ) -> tuple[int, int]:
        remaining_tile_count = _TILES_PER_CALL
        while pair_index < len(results) and remaining_tile_count > 0:
            fields = pair_table[pair_index]
            n, m, low, high = fields[2], fields[3], fields[4], fields[5]
            pair = (n, m, low, high, fields[6], fields[7], fields[8])
            if step == _NOT_STARTED:
                records = ((query_codes, fields[0]), (reference_codes, fields[1]))
                start_band(key, (pair, parameters, state, planes, records, totals))
                step = (max(low, -high, 0) - 2 - low) >> 1
            last_row, last_column = (n - 1) // TILE_SIZE, (m - 1) // TILE_SIZE
            last_step = (min(last_row + last_column, 2 * last_row + high, 2 * last_column - low) - low) >> 1
            interval_steps = min(
                max(max(n, m) // (TILE_SIZE * _INTERVALS_PER_PAIR), _MIN_INTERVAL_STEPS), max_interval_steps
            )
            stop_step = min(step + interval_steps, last_step + 1)
            advance_band(key, (pair, parameters, state, planes, (step, stop_step), totals))
            remaining_tile_count -= (stop_step - step) * (high - low)
            step = stop_step
            if step > last_step:
                results[pair_index] = totals[RESULT_FIELD]
                pair_index += 1
                step = _NOT_STARTED
        return pair_index, step

    return sweep_pairs
