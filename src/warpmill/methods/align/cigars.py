"""Format the runs of paths as CIGAR strings."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warpmill.core.arrow import wrap_strings
from warpmill.drivers.cpu.scalars import compile_inline, compile_kernel
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.paths import PathRuns
from warpmill.methods.align.placements import Placements
from warpmill.methods.align.tables import CIGAR_DELETION, CIGAR_MATCH, RUN_LENGTH_UNIT

if TYPE_CHECKING:
    import pyarrow as pa

_OPERATION_SYMBOLS = tuple(b"MID")
_SOFT_CLIP_SYMBOL = ord("S")
_MAX_RUN_TEXT_LENGTH = 11  # The digits of a 32-bit length, and the operation.
# A column of the totals array has the total length of each operation, indexed by the operation, then these fields.
_GAP_COUNT, _TEXT_END = 3, 4


class Cigars(NamedTuple):
    """The CIGAR string of each path, and its number of region bases, of inserted or deleted bases, and of edits."""

    strings: "pa.Array"
    spans: np.ndarray
    gap_lengths: np.ndarray
    edit_counts: np.ndarray


def format_cigars(path_runs: PathRuns, placements: Placements, options: AlignOptions) -> Cigars:
    """Format `path_runs`. The string is empty for a path that spans no region base."""
    path_count = len(placements.read_indices)
    text = np.empty(_MAX_RUN_TEXT_LENGTH * (len(path_runs.runs) + 2 * path_count), np.uint8)
    totals = np.zeros((_TEXT_END + 1, path_count), np.int64)
    _write_cigars(path_runs.runs, path_runs.offsets, placements.leading_clips, placements.trailing_clips, text, totals)
    aligned_counts, inserted_counts, deleted_counts, gap_counts, text_ends = totals

    text_offsets = np.append(0, text_ends)
    strings = wrap_strings(text[: text_offsets[-1]].tobytes(), text_offsets)

    # `mismatch_costs` is the score deficit minus `gap_costs`, and determines `mismatch_counts`.
    gap_lengths = inserted_counts + deleted_counts
    gap_costs = gap_counts * options.gap_open + (gap_lengths - gap_counts) * options.gap_extend
    mismatch_costs = aligned_counts * options.match - gap_costs - placements.scores
    mismatch_counts = mismatch_costs // (options.match - options.mismatch)
    spans = aligned_counts + deleted_counts
    return Cigars(strings, spans, gap_lengths, mismatch_counts + gap_lengths)


@compile_inline
def _write_run(text: np.ndarray, offset: int, length: int, symbol: int) -> int:
    """Write `length` and `symbol` at `offset` in `text`, unless `length` is 0, and return the next offset."""
    if length == 0:
        return offset
    digit_count = 0
    remainder = length
    while remainder:
        digit_count += 1
        remainder //= 10
    remainder = length
    for digit_index in range(digit_count - 1, -1, -1):
        text[offset + digit_index] = ord("0") + remainder % 10
        remainder //= 10
    text[offset + digit_count] = symbol
    return offset + digit_count + 1


@compile_kernel
def _write_cigars(
    runs: np.ndarray,
    run_offsets: np.ndarray,
    leading_clips: np.ndarray,
    trailing_clips: np.ndarray,
    text: np.ndarray,
    totals: np.ndarray,
) -> None:
    """Write the CIGAR strings of `runs` consecutively into `text`, and fill a column of `totals` for each path."""
    # The casts prevent Numba from compiling a specialisation of _write_run for each literal.
    text_end = np.int64(0)
    soft_clip_symbol = np.int64(_SOFT_CLIP_SYMBOL)
    for path_index in range(len(leading_clips)):
        path_totals = totals[:, path_index]
        offset = _write_run(text, text_end, leading_clips[path_index], soft_clip_symbol)
        for run_index in range(run_offsets[path_index + 1] - 1, run_offsets[path_index] - 1, -1):
            length = runs[run_index] // RUN_LENGTH_UNIT
            operation = runs[run_index] % RUN_LENGTH_UNIT
            offset = _write_run(text, offset, length, _OPERATION_SYMBOLS[operation])
            path_totals[operation] += length
            path_totals[_GAP_COUNT] += operation != CIGAR_MATCH
        if path_totals[CIGAR_MATCH] + path_totals[CIGAR_DELETION] > 0:
            text_end = _write_run(text, offset, trailing_clips[path_index], soft_clip_symbol)
        path_totals[_TEXT_END] = text_end
