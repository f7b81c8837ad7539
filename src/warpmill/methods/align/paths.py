"""The traceback pass: compute the CIGAR runs of the preferred paths."""

from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.jit import compile_cached
from warpmill.methods.align.chunk import ReadChunk
from warpmill.methods.align.placements import Placements
from warpmill.methods.align.tables import (
    AMBIGUOUS_BASE,
    CIGAR_MATCH,
    RUN_LENGTH_UNIT,
    TRACEBACK_PADDING,
    TracebackSizes,
)
from warpmill.methods.align.windows import compute_max_gap_length


class PathRuns(NamedTuple):
    """The CIGAR runs of path i are `runs[offsets[i] : offsets[i + 1]]`, in reverse order and padded with zeros."""

    runs: np.ndarray
    offsets: np.ndarray


def trace_placements(chunk: ReadChunk, placements: Placements) -> PathRuns:
    """Return the runs of each of `placements`. A path without gaps is preferred, and skips the traceback."""
    options = chunk.options
    row_counts = placements.aligned_lengths
    column_counts = placements.max_stops - placements.starts
    score_deficits = row_counts * options.match - placements.scores
    is_gapless = _detect_gapless_paths(
        chunk.bases,
        placements.base_offsets,
        row_counts,
        chunk.regions.bases,
        placements.starts,
        column_counts,
        score_deficits,
        options.match - options.mismatch,
    )

    # `score_deficits` bounds the gap lengths, and therefore the band. An inserted base also costs `options.match`.
    max_insertions = compute_max_gap_length(score_deficits, options.gap_extend + options.match, options)
    lower_diagonal_counts = np.minimum(max_insertions, row_counts)
    max_deletions = compute_max_gap_length(score_deficits, options.gap_extend, options)
    upper_diagonal_counts = np.minimum(max_deletions, np.maximum(column_counts - row_counts + lower_diagonal_counts, 0))
    band_widths = lower_diagonal_counts + upper_diagonal_counts + 1
    max_gap_counts = np.where(is_gapless, 0, np.minimum(score_deficits // options.gap_open, band_widths - 1))
    run_counts = 2 * max_gap_counts + 1

    run_offsets = compute_offsets(run_counts)
    runs = np.zeros(run_offsets[-1], np.int32)
    runs[run_offsets[:-1]] = row_counts * RUN_LENGTH_UNIT + CIGAR_MATCH
    gapped_indices = np.flatnonzero(~is_gapless)
    if len(gapped_indices):
        bands = (placements.base_offsets, row_counts, placements.starts, column_counts, lower_diagonal_counts)
        band_table = np.column_stack([column[gapped_indices] for column in (*bands, band_widths)])
        move_counts = row_counts * band_widths + TRACEBACK_PADDING
        cell_counts = band_widths + 1 + TRACEBACK_PADDING
        buffer_sizes = np.column_stack([counts[gapped_indices] for counts in (move_counts, cell_counts, run_counts)])
        runs[np.repeat(~is_gapless, run_counts)] = _trace_bands(chunk, band_table, buffer_sizes)
    return PathRuns(runs, run_offsets)


def _trace_bands(chunk: ReadChunk, band_table: np.ndarray, buffer_sizes: np.ndarray) -> np.ndarray:
    """Return the concatenated runs of the paths in `band_table`, traced in batches that fit the device's memory.

    `band_table` has the first six columns of `Kernels.trace_paths`, and `buffer_sizes` those of TracebackSizes.
    """
    kernels = chunk.kernels
    move_counts = buffer_sizes[:, 0]  # A move takes one byte.
    batch_starts = np.flatnonzero(np.diff(move_counts.cumsum() // kernels.max_buffer_bytes)) + 1
    batch_runs = []
    for bands, sizes in zip(np.split(band_table, batch_starts), np.split(buffer_sizes, batch_starts), strict=True):
        kernels.device.raise_if_cancelled()
        buffer_ends = sizes.cumsum(axis=0)
        paths = np.column_stack([bands, buffer_ends - sizes])
        total_sizes = TracebackSizes(*buffer_ends[-1].tolist())
        batch_runs.append(kernels.trace_paths(chunk.device_bases, paths, total_sizes, chunk.options))
    return np.concatenate(batch_runs)


@compile_cached(nogil=True)
def _detect_gapless_paths(
    read_bases: np.ndarray,
    read_offsets: np.ndarray,
    row_counts: np.ndarray,
    region_bases: np.ndarray,
    window_offsets: np.ndarray,
    column_counts: np.ndarray,
    score_deficits: np.ndarray,
    mismatch_cost: int,
) -> np.ndarray:
    """Return whether each of `score_deficits` equals `mismatch_cost` times the mismatches on the main diagonal."""
    is_gapless = np.zeros(len(read_offsets), np.bool_)
    for path_index in np.flatnonzero(row_counts <= column_counts):
        read = read_bases[read_offsets[path_index] :]
        window = region_bases[window_offsets[path_index] :]
        mismatch_count = 0
        for base_index in range(np.uint64(row_counts[path_index])):
            mismatch_count += (read[base_index] != window[base_index]) | (read[base_index] == AMBIGUOUS_BASE)
        is_gapless[path_index] = mismatch_count * mismatch_cost == score_deficits[path_index]
    return is_gapless
