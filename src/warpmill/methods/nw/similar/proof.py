"""Find the diagonals that an alignment can visit if it scores at least S. All arrays are on one device.

Let the maximum score p(x) of a symbol be its highest substitution score, or 0 if that is negative. An alignment scores
at most P, the sum of p over either record, minus a loss for each symbol of that record that it does not substitute.
So the loss is at most the slack P - S. Let p be the lowest p(x) of an unambiguous symbol, g the extension cost, A the
record's ambiguous symbol count, and n and m the lengths.

Overlap and local mode. Before a path visits diagonal d, it has skipped or gapped at least d reference symbols, and the
skipped ones are a prefix. A skipped unambiguous symbol loses at least p, a gapped one p + g, and a gapped ambiguous one
g. The loss is thus at least p u - max(p - g, 0) A, where u is the unambiguous count of the first d symbols. The same
holds for the last d - (m - n) symbols of the query. Exchanging the records gives the lowest diagonal.

Global mode. A path with h gapped reference symbols has h - (m - n) gapped query symbols, and stays on the diagonals
from m - n - h to h. Its loss is at least g (2 h - (m - n)) + p max(h - A, 0), and likewise for the query.

Every alignment outside these diagonals scores strictly less than S, so it cannot take part in a tie.
"""

from types import ModuleType
from typing import NamedTuple

import numpy as np

from warpmill.core.arrays import DeviceArray
from warpmill.methods.nw.scoring import Scoring


class SymbolCounts(NamedTuple):
    """The ambiguous symbols of concatenated records. A rank is an index among the unambiguous symbols of them all."""

    offsets: DeviceArray  # The index of each record's first symbol.
    first_ranks: DeviceArray  # The rank of each record's first unambiguous symbol.
    ambiguous_counts: DeviceArray
    ambiguous_ranks: DeviceArray  # For each ambiguous symbol, the next rank. The last element is a sentinel.


def count_symbols(codes: np.ndarray, offsets: np.ndarray, scoring: Scoring) -> SymbolCounts:
    """Return the host's `SymbolCounts` of the records that `offsets` delimits in `codes`."""
    ambiguous_indices = np.flatnonzero(codes > scoring.unambiguous_count)
    ambiguous_offsets = np.searchsorted(ambiguous_indices, offsets)
    ambiguous_ranks = np.append(ambiguous_indices - np.arange(len(ambiguous_indices)), np.iinfo(np.int64).max)
    return SymbolCounts(offsets, offsets - ambiguous_offsets, np.diff(ambiguous_offsets), ambiguous_ranks)


def compute_max_symbol_scores(scoring: Scoring) -> np.ndarray:
    """Return the maximum score of each code of `scoring`. The padding code makes it non-negative."""
    return scoring.scores.max(axis=1).astype(np.int64)


class PairSide(NamedTuple):
    """One record of each pair: its index in `counts`, its length, and its maximum score minus the known score."""

    counts: SymbolCounts
    indices: DeviceArray
    lengths: DeviceArray
    slacks: DeviceArray


class BandProver:
    """Proves bands for `scoring` in `mode`, with the array module `xp`."""

    def __init__(self, scoring: Scoring, mode: str, xp: ModuleType) -> None:
        self._mode = mode
        self._xp = xp
        self._extension_cost = scoring.gap_extend
        self._symbol_loss = int(compute_max_symbol_scores(scoring)[1 : scoring.unambiguous_count + 1].min())

    def prove_diagonals(self, query: PairSide, reference: PairSide) -> tuple[DeviceArray, DeviceArray]:
        """Return the lowest and the highest diagonal of each pair of `query` and `reference`. A range may be empty."""
        xp = self._xp
        length_differences = reference.lengths - query.lengths
        if self._mode == "global":
            query_gap_counts = self._bound_gap_counts(query, -length_differences)
            reference_gap_counts = self._bound_gap_counts(reference, length_differences)
            high_diagonals = xp.minimum(reference_gap_counts, query_gap_counts + length_differences)
            return length_differences - high_diagonals, high_diagonals
        query_prefixes, query_suffixes = self._bound_end_lengths(query)
        reference_prefixes, reference_suffixes = self._bound_end_lengths(reference)
        low_diagonals = xp.maximum(-query_prefixes, length_differences - reference_suffixes)
        return low_diagonals, xp.minimum(reference_prefixes, length_differences + query_suffixes)

    def _bound_gap_counts(self, side: PairSide, excess_lengths: DeviceArray) -> DeviceArray:
        """Return the maximum gapped symbol counts of `side`, which is `excess_lengths` longer than the other side."""
        gap_counts = side.lengths
        budgets = side.slacks + excess_lengths * self._extension_cost
        if self._extension_cost:
            gap_counts = self._xp.minimum(gap_counts, budgets // (2 * self._extension_cost))
        if self._symbol_loss:
            budgets += side.counts.ambiguous_counts[side.indices] * self._symbol_loss
            gap_counts = self._xp.minimum(gap_counts, budgets // (2 * self._extension_cost + self._symbol_loss))
        return gap_counts

    def _bound_end_lengths(self, side: PairSide) -> tuple[DeviceArray, DeviceArray]:
        """Return the maximum numbers of symbols of `side` that are not substituted before a cell, and after a cell."""
        if not self._symbol_loss:
            return side.lengths, side.lengths
        xp = self._xp
        counts = side.counts
        ambiguous_counts = counts.ambiguous_counts[side.indices]
        budgets = side.slacks + ambiguous_counts * max(self._symbol_loss - self._extension_cost, 0)
        unambiguous_limits = budgets // self._symbol_loss

        def locate_ranks(ranks: DeviceArray) -> DeviceArray:
            """Return the position of the unambiguous symbols of `ranks`, relative to the start of each record."""
            return ranks + xp.searchsorted(counts.ambiguous_ranks, ranks, "right") - counts.offsets[side.indices]

        first_ranks = counts.first_ranks[side.indices]
        last_ranks = first_ranks + side.lengths - ambiguous_counts - 1
        prefix_lengths = locate_ranks(first_ranks + unambiguous_limits)
        suffix_lengths = side.lengths - 1 - locate_ranks(last_ranks - unambiguous_limits)
        return xp.minimum(prefix_lengths, side.lengths), xp.minimum(suffix_lengths, side.lengths)
