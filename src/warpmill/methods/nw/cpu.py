"""Create the CPU drivers of the edit distance and score recurrences."""

from dataclasses import replace

import numpy as np

from warpmill.drivers.base import DEFAULT_TUNING, Device, Drivers, DriverTuning
from warpmill.drivers.cpu.pairs import CpuDrivers
from warpmill.drivers.cpu.recurrence import Recurrence
from warpmill.drivers.cpu.vectors import get_register_bytes
from warpmill.methods.nw.arithmetic import INT128, KeyArithmetic, get_result_dtype
from warpmill.methods.nw.compact_keys import CompactKeyArithmetic
from warpmill.methods.nw.difference_recurrences import DifferenceRecurrence, KeyDifferenceRecurrence
from warpmill.methods.nw.edit_recurrence import AVX512_REGISTER_BYTES, EditRecurrence
from warpmill.methods.nw.score_recurrences import ScoreLookup, ScoreRecurrence

_RELATIVE_COLUMN_COUNT = 48  # A wider strip has less overhead per cell, but its keys require more bits.


class CpuDriverFactory:
    """The `DriverFactory` of the CPU."""

    word_sizes: tuple[int, ...] = (16, 32, 64)

    def __init__(self, thread_count: int, tuning: DriverTuning = DEFAULT_TUNING) -> None:
        self._thread_count = thread_count
        self._tuning = tuning
        self.device = Device()

    def list_cell_dtypes(self, arithmetic: KeyArithmetic) -> list[str]:
        # Only AVX-512 has a maximum instruction for 64-bit integers. Without it, float64 cells are faster.
        if get_register_bytes() >= AVX512_REGISTER_BYTES:
            return ["int16", "int32", "int64", INT128]
        return ["int16", "int32", "float64", "int64", INT128]

    def get_feature_dtype(self, cell_dtype: str) -> str:
        return cell_dtype

    def create_edit_drivers(self, code_count: int, word_bits: int) -> Drivers:
        recurrence = EditRecurrence(code_count, f"int{word_bits}")
        return CpuDrivers(
            self.device, recurrence, recurrence, self._thread_count, np.dtype(np.int32), [], tuning=self._tuning
        )

    def create_score_drivers(self, arithmetic: KeyArithmetic, cell_dtype: str) -> Drivers:
        biased_minimum = np.iinfo(np.int16).min if cell_dtype == "int16" else None
        constants = arithmetic.build_constants(cell_dtype, biased_minimum)
        long_pair_recurrence = create_long_pair_recurrence(arithmetic, cell_dtype)
        many_pairs_recurrence: Recurrence
        if _has_int8_differences(arithmetic):
            many_pairs_recurrence = DifferenceRecurrence(long_pair_recurrence, arithmetic.table.astype(np.int8))
        else:
            many_pairs_recurrence = ScoreRecurrence(
                cell_dtype, arithmetic.code_count, arithmetic.mode, arithmetic.is_affine, "profile", constants
            )
        return CpuDrivers(
            self.device,
            many_pairs_recurrence,
            long_pair_recurrence,
            self._thread_count,
            get_result_dtype(cell_dtype),
            constants,
            tuning=self._tuning,
        )

    def create_difference_drivers(self, arithmetic: CompactKeyArithmetic, dtype: str) -> Drivers:
        constants = arithmetic.build_constants(dtype)
        long_pair_scores = replace(create_long_pair_recurrence(arithmetic, dtype), mode="global")
        many_pairs_scores = replace(long_pair_scores, lookup="profile", constants=constants)
        is_overlap = arithmetic.mode == "overlap"
        is_strip_relative = arithmetic.can_represent_block(dtype, _RELATIVE_COLUMN_COUNT)
        relative_column_count = _RELATIVE_COLUMN_COUNT if is_strip_relative else 0
        return CpuDrivers(
            self.device,
            KeyDifferenceRecurrence(dtype, many_pairs_scores, is_overlap, relative_column_count),
            KeyDifferenceRecurrence(dtype, long_pair_scores, is_overlap),
            self._thread_count,
            np.dtype(np.int64),
            constants,
            tuning=self._tuning,
        )


def create_long_pair_recurrence(arithmetic: KeyArithmetic, cell_dtype: str) -> ScoreRecurrence:
    """Return the long-pair recurrence for `arithmetic` in cells of `cell_dtype`.

    Its lanes are in different rows, so it cannot use the "profile" lookup.
    """
    lookup: ScoreLookup = "compare" if arithmetic.scoring.is_match_mismatch() else "gather"
    return ScoreRecurrence(cell_dtype, arithmetic.code_count, arithmetic.mode, arithmetic.is_affine, lookup)


def _has_int8_differences(arithmetic: KeyArithmetic) -> bool:
    """Return whether `arithmetic` is in global mode and every difference between adjacent cells fits in int8."""
    if arithmetic.mode != "global":
        return False
    return np.ptp(arithmetic.table) + 2 * arithmetic.opening_cost <= np.iinfo(np.int8).max
