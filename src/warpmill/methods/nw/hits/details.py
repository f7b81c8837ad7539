"""Convert the paths of pairs to the columns of a table of hits."""

import numpy as np
import pyarrow as pa

from warpmill.core.arrays import compute_offsets, expand_counts
from warpmill.core.arrow import encode_strings, format_numbers, join_columns, to_numpy, wrap_numbers, wrap_strings
from warpmill.core.collection import Collection
from warpmill.methods.nw.fractions import convert_counts_to_fractions
from warpmill.methods.nw.hits.backend import OPERATION_BITS, OPERATIONS, PathFields
from warpmill.methods.nw.hits.tracer import Paths, PathTracer
from warpmill.methods.nw.kernel import EncodedSequences

_OPERATION_MASK = (1 << OPERATION_BITS) - 1


def compute_details(
    tracer: PathTracer,
    records: tuple[Collection, Collection],
    indices: tuple[np.ndarray, np.ndarray],
    values: np.ndarray,
) -> pa.Table:
    """Return the details of the pairs `indices` of the query and reference `records`, whose measure has `values`.

    Ranges are on the forward strands, and a CIGAR string follows the reference. An empty alignment has empty ranges.
    """
    metric = tracer.metric
    max_code = metric.scoring.unambiguous_count
    query = reference = EncodedSequences(metric.encode_strands(records[1]), max_code)
    if records[0] is not records[1]:
        query = EncodedSequences(metric.encode_strands(records[0], is_forward_only=True), max_code)
    paths = tracer.trace_pairs(query, reference, indices, values)
    fields = PathFields(*paths.fields.T)
    query_lengths = query.lengths[indices[0]]
    reference_lengths = reference.lengths[indices[1]]
    is_reversed = paths.strand_indices > 0
    is_aligned = fields.run_count > 0
    column_counts = fields.match_count + fields.mismatch_count + fields.gap_count
    identities = convert_counts_to_fractions(
        fields.match_count,
        column_counts,
        query.unambiguous_counts[indices[0]],
        reference.unambiguous_counts[indices[1]],
        min_overlap=metric.options.min_overlap,
        measure="identity",
    )
    runs, run_offsets = _order_runs(paths, is_reversed)
    substitution_indices = np.flatnonzero(runs & _OPERATION_MASK == OPERATIONS.index("M"))
    substitution_offsets = np.searchsorted(substitution_indices, run_offsets)
    inserted_counts, deleted_counts = _sum_end_gaps(runs, run_offsets, substitution_indices, substitution_offsets)
    columns = {
        "identity": identities,
        "strand": encode_strings("+-").take(wrap_numbers(paths.strand_indices)),
        "query_start": fields.start_row * is_aligned,
        "query_end": fields.end_row * is_aligned,
        "reference_start": np.where(is_reversed, reference_lengths - fields.end_column, fields.start_column)
        * is_aligned,
        "reference_end": np.where(is_reversed, reference_lengths - fields.start_column, fields.end_column) * is_aligned,
        "matches": fields.match_count,
        "mismatches": fields.mismatch_count,
        "gaps": fields.gap_count,
        "columns": column_counts,
        "query_coverage": (fields.end_row - fields.start_row - inserted_counts) / np.maximum(query_lengths, 1),
        "reference_coverage": (fields.end_column - fields.start_column - deleted_counts)
        / np.maximum(reference_lengths, 1),
        "cigar": _format_cigars(runs, run_offsets),
        "query_length": query_lengths,
        "reference_length": reference_lengths,
        "alignment_length": np.diff(compute_offsets(runs >> OPERATION_BITS)[run_offsets]),
        "gap_opens": fields.run_count - np.diff(substitution_offsets),
    }
    arrays = [wrap_numbers(column) if isinstance(column, np.ndarray) else column for column in columns.values()]
    return pa.Table.from_arrays(arrays, list(columns))


def _order_runs(paths: Paths, is_reversed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the runs of `paths` along the forward strand of each reference, and the offset of each path in them.

    A path is stored from its last run on, which is already that order if it `is_reversed`.
    """
    run_counts = PathFields(*paths.fields.T).run_count
    run_offsets = compute_offsets(run_counts)
    steps = np.where(is_reversed, 1, -1)
    first_indices = paths.run_offsets + (run_counts - 1) * ~is_reversed
    indices = steps.repeat(run_counts) * np.arange(run_offsets[-1])
    indices += (first_indices - steps * run_offsets[:-1]).repeat(run_counts)
    return paths.runs.take(indices), run_offsets


def _sum_end_gaps(
    runs: np.ndarray, run_offsets: np.ndarray, substitution_indices: np.ndarray, substitution_offsets: np.ndarray
) -> list[np.ndarray]:
    """Return the total length of the I and of the D `runs` before the first and after the last M run of each path.

    `run_offsets` delimits the paths in `runs`, and `substitution_offsets` in `substitution_indices`, which are M runs.
    """
    starts, stops = run_offsets[:-1], run_offsets[1:]
    padded_indices = np.append(substitution_indices, len(runs))
    has_substitutions = np.diff(substitution_offsets) > 0
    leading_stops = np.where(has_substitutions, padded_indices[substitution_offsets[:-1]], stops)
    trailing_starts = np.where(has_substitutions, padded_indices[substitution_offsets[1:] - 1] + 1, stops)
    leading_counts = leading_stops - starts
    path_indices, ordinals = expand_counts(leading_counts + stops - trailing_starts)
    is_leading = ordinals < leading_counts[path_indices]
    end_runs = runs[
        np.where(is_leading, starts[path_indices], (trailing_starts - leading_counts)[path_indices]) + ordinals
    ]
    return [
        np.bincount(path_indices, (end_runs >> OPERATION_BITS) * (end_runs & _OPERATION_MASK == operation), len(starts))
        for operation in map(OPERATIONS.index, "ID")
    ]


def _format_cigars(runs: np.ndarray, run_offsets: np.ndarray) -> pa.Array:
    """Return the CIGAR string of each path that `run_offsets` delimits in `runs`. Equal runs are formatted once."""
    encoded_runs = wrap_numbers(runs).dictionary_encode()
    distinct_runs = to_numpy(encoded_runs.dictionary)
    operations = encode_strings(OPERATIONS).take(wrap_numbers(distinct_runs & _OPERATION_MASK))
    run_texts = join_columns(format_numbers(distinct_runs >> OPERATION_BITS), operations).take(encoded_runs.indices)
    _, offset_buffer, text_buffer = run_texts.buffers()
    return wrap_strings(text_buffer, np.frombuffer(offset_buffer, np.int64)[run_offsets])
