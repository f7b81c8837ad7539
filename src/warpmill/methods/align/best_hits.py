"""Accumulate the best score of each read and the hits near it, in bounded memory."""

import numpy as np

from warpmill.core.alignments import UNSCORED
from warpmill.methods.align.chunk import Hits, Queries, ReadChunk, concatenate_hits
from warpmill.methods.align.placements import discard_redundant_hits
from warpmill.methods.align.thresholds import Thresholds


class BestHits:
    """The best score of each read of `chunk`, or UNSCORED, and the hits of `queries` that reach its cutoff."""

    def __init__(self, chunk: ReadChunk, queries: Queries, thresholds: Thresholds) -> None:
        self.scores = np.full(chunk.read_count, UNSCORED)
        self.thresholds = thresholds
        self._chunk = chunk
        self._queries = queries
        self._hit_batches: list[Hits] = []

    def add_hits(self, hits: Hits) -> None:
        """Raise the scores of the reads of `hits`, and retain the hits that can affect an alignment."""
        np.maximum.at(self.scores, self._queries.read_indices[hits.query_indices], hits.scores)
        self._hit_batches.append(discard_redundant_hits(self._chunk, self._queries, self._select_best(hits)))

    def collect_hits(self) -> Hits:
        """Return the retained hits that reach the cutoff of their read."""
        return self._select_best(concatenate_hits(self._hit_batches))

    def _select_best(self, hits: Hits) -> Hits:
        """Return those of `hits` that reach the cutoff of their read's best score."""
        read_indices = self._queries.read_indices[hits.query_indices]
        return hits.select_rows(hits.scores >= self.thresholds.compute_cutoffs(self.scores[read_indices], read_indices))
