"""Compute one optimal alignment of a pair of sequences, on the CPU."""

from collections.abc import Sequence
from typing import NamedTuple

from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.methods.nw.alignment_path import AlignmentPath, count_columns
from warpmill.methods.nw.arithmetic import INT128, KeyArithmetic, create_key_arithmetic
from warpmill.methods.nw.band_search import trace_band
from warpmill.methods.nw.checkpointed_table import CheckpointedTable
from warpmill.methods.nw.metric import NwMetric, create_metric
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.wavefronts.penalties import derive_penalties
from warpmill.methods.nw.wavefronts.search import Budget
from warpmill.methods.nw.wavefronts.traceback import trace_wavefronts

_MAX_TABLE_SIZE = 2_000_000  # For a square table of this size, a block and the checkpoints require a few gigabytes.
_MAX_BAND_CELLS = 1e12  # For a band of this size, the moves and the checkpoints also require a few gigabytes.
_BLOCK_CELL_COST = 3  # The time of a cell in a traceback block of the full table, relative to a cell of a band.
# Unprofitable wavefronts are abandoned after the time of this fraction of the table's cells, or of `_MAX_FREE_CELLS`.
_FREE_FRACTION = 0.01
_MAX_FREE_CELLS = 5e8


class AlignmentTuning(NamedTuple):
    """The sizes and cost ratios that select an algorithm. They affect speed and memory use, never the score."""

    min_block_size: int = 2048  # The minimum side length of a traceback block of the full table.
    min_checkpoint_interval: int = 448  # In wavefronts or anti-diagonals.
    min_wavefront_cells: float = 1e7  # Smaller tables do not use wavefronts.
    wavefront_cell_rate: float = 4.0  # The cells of a band that take the time of one wavefront offset.
    min_band_cells: float = 5e5  # Smaller tables do not use a band.
    table_cell_cost: float = 0.5  # The time of a cell of the full table, on two threads, relative to one of a band.
    initial_band_radius: int = 16


DEFAULT_ALIGNMENT_TUNING = AlignmentTuning()


class Alignment(NamedTuple):
    """An optimal alignment of ``a[a_start:a_end]`` with ``b[b_start:b_end]``.

    Positions start at 0, and do not count gap characters of the input. Except in local mode, the two ranges are the
    complete sequences, and `cigar` includes any free end gaps.

    Attributes
    ----------
    score : int
        Alignment score. With ``measure="edits"``, it is the negated edit distance. With the measures "distance",
        "identity" and "mismatches", ambiguous symbols score 0.
    cigar : str
        Run-length encoded operations: ``M`` aligns two symbols, ``I`` consumes a symbol of `a` only, and ``D``
        consumes a symbol of `b` only.
    a_start, a_end : int
        Half-open range of the aligned symbols of `a`.
    b_start, b_end : int
        Half-open range of the aligned symbols of `b`, or of its reverse complement if `strand` is ``"-"``.
    strand : {"+", "-"}
        Orientation of `b`. It can be ``"-"`` only with ``both_strands=True``.
    """

    score: int
    cigar: str
    a_start: int
    a_end: int
    b_start: int
    b_end: int
    strand: str


def align_pair(pair: Collection, options: NwOptions, tuning: AlignmentTuning = DEFAULT_ALIGNMENT_TUNING) -> Alignment:
    """Align the two sequences of `pair` with `options`, by the fastest algorithm under `tuning`."""
    metric = create_metric(options, [pair])
    strands = metric.encode_strands(pair)
    strand_index, score, path = trace_pair(metric, strands, tuning)
    strand = "-" if strand_index else "+"
    if metric.options.mode == "local":
        return Alignment(score, path.cigar, path.start_row, path.end_row, path.start_column, path.end_column, strand)
    row_count, column_count = strands[0].lengths.tolist()
    leading_gap = _format_end_gap(path.start_row, path.start_column)
    trailing_gap = _format_end_gap(row_count - path.end_row, column_count - path.end_column)
    return Alignment(score, leading_gap + path.cigar + trailing_gap, 0, row_count, 0, column_count, strand)


def trace_pair(
    metric: NwMetric, strands: Sequence[Collection], tuning: AlignmentTuning = DEFAULT_ALIGNMENT_TUNING
) -> tuple[int, int, AlignmentPath]:
    """Align the first record of `strands[0]` with the second record of the best of `strands`, under `metric`.

    Return that strand's index, the score and the path, by the fastest algorithm under `tuning`.
    """
    lengths = strands[0].lengths.tolist()

    def trace_with_keys(max_difference_count: int | None) -> tuple[int, int, AlignmentPath]:
        mode = metric.options.mode
        arithmetic = create_key_arithmetic(metric.scoring, mode, metric.counts_matches, lengths, max_difference_count)
        shortcut_result = trace_similar_pair(metric, strands, tuning, max_difference_count)
        strand_index, path = shortcut_result or _trace_table(arithmetic, metric.options, strands, tuning)
        return strand_index, arithmetic.decode_score(path.key), path

    strand_index, score, path = trace_with_keys(None)
    if metric.measure != "mismatches":
        return strand_index, score, path
    row_codes = strands[0].values[: lengths[0]]
    counts = count_columns(path, row_codes, strands[strand_index].values[lengths[0] :], metric.scoring)
    return trace_with_keys(counts.mismatch_count + counts.gap_count)


def trace_similar_pair(
    metric: NwMetric, strands: Sequence[Collection], tuning: AlignmentTuning, max_difference_count: int | None = None
) -> tuple[int, AlignmentPath] | None:
    """Return the result of `_trace_table` for `strands` under `metric`, or None if `tuning` permits no shortcut.

    `max_difference_count` is that of `create_key_arithmetic`.
    """
    row_count, column_count = strands[0].lengths.tolist()
    cell_count = row_count * column_count
    penalties = derive_penalties(metric)
    if penalties is not None and cell_count >= tuning.min_wavefront_cells:
        free_fraction = min(_FREE_FRACTION, _MAX_FREE_CELLS / cell_count)
        budget = Budget(tuning.wavefront_cell_rate, tuning.wavefront_cell_rate, free_fraction)
        result = trace_wavefronts(penalties, budget, strands, tuning.min_checkpoint_interval)
        if result is not None:
            return result
    if cell_count < tuning.min_band_cells:
        return None
    block_cell_count = min((row_count + column_count) * tuning.min_block_size, cell_count)
    max_cell_count = min(tuning.table_cell_cost * cell_count + _BLOCK_CELL_COST * block_cell_count, _MAX_BAND_CELLS)
    return trace_band(
        metric,
        strands,
        max_cell_count,
        tuning.initial_band_radius,
        tuning.min_checkpoint_interval,
        max_difference_count,
    )


def _trace_table(
    arithmetic: KeyArithmetic, options: NwOptions, strands: Sequence[Collection], tuning: AlignmentTuning
) -> tuple[int, AlignmentPath]:
    """Align the first record of `strands[0]` with the second record of the best of `strands`, in the full table.

    Return that strand's index and the path. `arithmetic` is that of `options`, and `tuning` has the block size.
    """
    shorter_length, longer_length = sorted(strands[0].lengths.tolist())
    cell_dtype = arithmetic.select_cell_dtype(["int32", "int64", INT128])
    error_prefix = (
        f"{strands[0].source}: sequences of {shorter_length:,} and {longer_length:,} symbols are too long to trace"
    )
    if cell_dtype == INT128:
        raise WarpmillError(f"{error_prefix} with measure {options.measure}; use measure score")
    if shorter_length * longer_length > _MAX_TABLE_SIZE**2:
        raise WarpmillError(
            f"{error_prefix}; the table exceeds the limit of {_MAX_TABLE_SIZE:,} by {_MAX_TABLE_SIZE:,}, "
            "which only similar sequences may exceed"
        )

    encoded_a = strands[0].slice_records(0, 1)
    paths = [
        CheckpointedTable(
            arithmetic, cell_dtype, encoded_a, strand.slice_records(1, 2), tuning.min_block_size
        ).trace_path()
        for strand in strands
    ]
    strand_index = max(range(len(paths)), key=lambda index: paths[index].key)  # A tie selects the forward strand.
    return strand_index, paths[strand_index]


def _format_end_gap(row_count: int, column_count: int) -> str:
    """Return the CIGAR string of a gap of `row_count` or of `column_count` symbols. One of them must be 0."""
    if row_count:
        return f"{row_count}I"
    return f"{column_count}D" if column_count else ""
