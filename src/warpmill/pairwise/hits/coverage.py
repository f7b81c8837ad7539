"""Apply `min_coverage` to hits, and find the nearest references that satisfy it."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import pyarrow as pa

from warpmill.core.alphabets import count_ungapped_symbols
from warpmill.core.arrow import to_numpy, wrap_numbers
from warpmill.core.log_filter import suppress_computation_log
from warpmill.core.options import DeviceOptions
from warpmill.methods.nw.kernel import EncodedSequences
from warpmill.methods.nw.metric import NwMetric
from warpmill.pairwise.computation import compute_in_memory
from warpmill.pairwise.hits.tracing import Hits, HitTracer
from warpmill.pairwise.results import MatrixResult, NeighborArrays

_CANDIDATES_PER_NEIGHBOR = 8  # The second search has this many times the neighbours, and at least the next count.
_MIN_CANDIDATE_COUNT = 32
_ROUNDING_MARGIN = 1e-9  # The filters lower `min_coverage` by this much.
_MAX_RANKED_PAIRS = 1 << 22  # The pairs whose values are in memory together.


def read_column(table: pa.Table, name: str) -> np.ndarray:
    """Return the numeric column `name` of `table`."""
    return to_numpy(table[name].combine_chunks())


def filter_by_coverage(table: pa.Table, min_coverage: float) -> pa.Table:
    """Return the hits of `table` that cover at least `min_coverage` of both sequences."""
    coverages = np.minimum(read_column(table, "query_coverage"), read_column(table, "reference_coverage"))
    return table.take(wrap_numbers(np.flatnonzero(coverages >= min_coverage)))


def compute_ranks(sorted_queries: np.ndarray) -> np.ndarray:
    """Return the position of each of `sorted_queries` among the equal ones, from 0."""
    return np.arange(len(sorted_queries)) - np.searchsorted(sorted_queries, sorted_queries)


class CoverageSearch:
    """Finds the `neighbor_count` nearest references whose alignments under `metric` satisfy its `min_coverage`.

    A query that lacks some is searched again with more neighbours, and then against every reference, on the hardware of
    `device_options`. `tracer` aligns the candidates in order of their value until enough of them qualify.
    """

    def __init__(self, metric: NwMetric, tracer: HitTracer, neighbor_count: int, device_options: DeviceOptions) -> None:
        self._metric = metric
        self._tracer = tracer
        self._neighbor_count = neighbor_count
        self._device_options = device_options
        self._min_coverage = metric.options.min_coverage or 0
        self._lowered_coverage = self._min_coverage - _ROUNDING_MARGIN
        self._query = tracer.collections[0]
        self._reference = tracer.collections[-1]
        self._query_lengths = count_ungapped_symbols(self._query)
        self._reference_lengths = count_ungapped_symbols(self._reference)
        self._is_symmetric = len(tracer.collections) == 1
        self._has_free_ends = metric.options.mode != "global"
        # Outside global mode a score is at least 0, so the substitutions of one sequence pay for a limited gap length.
        scoring = metric.scoring
        self._min_length_ratio = 0.0
        if self._has_free_ends and scoring.gap_extend:
            self._min_length_ratio = self._lowered_coverage / (1 + scoring.scores.max() / scoring.gap_extend)

    def complete_hits(self, table: pa.Table, queries: np.ndarray) -> pa.Table:
        """Return the hits of the sorted `queries`, nearest first. `table` has the qualifying ones of a first search."""
        candidate_count = max(_CANDIDATES_PER_NEIGHBOR * self._neighbor_count, _MIN_CANDIDATE_COUNT)
        reference_count = len(self._reference)
        for column_count in sorted({min(candidate_count, reference_count), reference_count}):
            hit_queries = read_column(table, "query")
            hit_counts = np.searchsorted(hit_queries, queries, "right") - np.searchsorted(hit_queries, queries)
            queries = queries[(hit_counts < self._neighbor_count) & self._has_compatible_reference(queries)]
            tables = [table.take(wrap_numbers(np.flatnonzero(~np.isin(hit_queries, queries))))]
            row_count = max(_MAX_RANKED_PAIRS // column_count, 1)
            for start in range(0, len(queries), row_count):
                tables += self._trace_candidates(queries[start : start + row_count], column_count)
            table = pa.concat_tables(tables)
            hit_queries = read_column(table, "query")
            order = np.argsort(hit_queries, kind="stable")
            table = table.take(wrap_numbers(order[compute_ranks(hit_queries[order]) < self._neighbor_count]))
        return table

    def _has_compatible_reference(self, queries: np.ndarray) -> np.ndarray:
        """Return for each of `queries` whether the range of the reference lengths permits `min_coverage`."""
        lengths = self._query_lengths[queries]
        nearest_lengths = lengths.clip(self._reference_lengths.min(), self._reference_lengths.max())
        return self._are_lengths_compatible(lengths, nearest_lengths)

    def _are_lengths_compatible(self, query_lengths: np.ndarray, reference_lengths: np.ndarray) -> np.ndarray:
        """Return whether an optimal alignment of `query_lengths` and `reference_lengths` can have `min_coverage`."""
        longer_lengths = np.maximum(query_lengths, reference_lengths)
        return np.minimum(query_lengths, reference_lengths) >= self._min_length_ratio * longer_lengths

    def _have_enough_columns(self, queries: np.ndarray) -> np.ndarray:
        """Return whether the alignment of each of `queries` with each reference has the columns for `min_coverage`.

        The dense kernel counts them many times faster than a traceback. It omits those with an ambiguous symbol.
        """
        column_counts = np.asarray(self._compare_queries(queries, self._metric.create_variant(None, "columns")))
        query_counts, reference_counts = self._ambiguous_counts[0], self._ambiguous_counts[-1]
        longer_lengths = np.maximum(self._query_lengths[queries, None], self._reference_lengths)
        return column_counts + query_counts[queries, None] + reference_counts >= self._lowered_coverage * longer_lengths

    @cached_property
    def _ambiguous_counts(self) -> list[np.ndarray]:
        """The number of ambiguous symbols in each record of each collection."""
        max_code = self._metric.scoring.unambiguous_count
        batches = (
            EncodedSequences(self._metric.encode_strands(records, is_forward_only=True), max_code)
            for records in self._tracer.collections
        )
        return [batch.lengths - batch.unambiguous_counts for batch in batches]

    def _trace_candidates(self, queries: np.ndarray, column_count: int) -> Iterator[pa.Table]:
        """Yield the qualifying hits among the `column_count` nearest of `queries`, until each query has enough."""
        indices, values = self._rank_references(queries, column_count)
        is_candidate = self._are_lengths_compatible(
            self._query_lengths[queries, None], self._reference_lengths[indices]
        )
        if column_count == len(self._reference) and self._metric.counts_matches and self._has_free_ends:
            is_candidate &= np.take_along_axis(self._have_enough_columns(queries), indices, axis=1)
        if self._is_symmetric:
            is_candidate &= indices != queries[:, None]
        hit_counts = np.zeros(len(queries), np.int64)
        start = 0
        while start < column_count:
            stop = 2 * start + self._neighbor_count + 1
            rows, columns = np.nonzero(is_candidate[:, start:stop] & (hit_counts < self._neighbor_count)[:, None])
            cells = (rows, columns + start)
            start = stop
            if len(rows):
                table = self._tracer.trace_hits(Hits(queries[rows], indices[cells], values[cells]))
                table = filter_by_coverage(table, self._min_coverage)
                hit_counts += np.bincount(np.searchsorted(queries, read_column(table, "query")), minlength=len(queries))
                yield table

    def _rank_references(self, queries: np.ndarray, column_count: int) -> NeighborArrays:
        """Return the `column_count` nearest references of `queries`, whatever their coverage."""
        metric = self._metric.create_variant(column_count if column_count < len(self._reference) else None)
        result = self._compare_queries(queries, metric)
        if isinstance(result, NeighborArrays):
            return result
        matrix = np.asarray(result)
        indices = np.argsort(-matrix if metric.higher_is_closer else matrix, axis=1, kind="stable")
        return NeighborArrays(indices, np.take_along_axis(matrix, indices, axis=1))

    def _compare_queries(self, queries: np.ndarray, metric: NwMetric) -> MatrixResult:
        """Return the result of `metric` for `queries` against all references."""
        with suppress_computation_log():
            return compute_in_memory(metric, [self._query.take_records(queries), self._reference], self._device_options)
