"""The packed arrays that describe a batch of embedding searches. `kernels/patterns.cuh` declares the same layout.

An embedding maps the vertices of a pattern to distinct data vertices, their images, and preserves labels and edges. A
search follows a match plan, which assigns one pattern vertex per step, starting with the root at step 0. A back edge
of a step is a pattern edge between its vertex and the vertex of an earlier step.

A search runs once per slot of its root, and the support measure determines what a slot and its result are:

- `MNI` (minimum image-based support): a slot is a data vertex with the root's label, and the result is whether an
  embedding maps the root to it. A candidate has one search per vertex orbit, and its support is the minimum over them.
- `GRAPHS`: a slot is a graph, and the result is whether it contains an embedding. A candidate has one search.
- `COUNT`: a slot is as for `MNI`, and the result is the number of embeddings. A candidate has one search.

A domain is a bit set over the slots (see `domains`). A work item is one word of it, which is one slot per GPU lane.
"""

from typing import NamedTuple

import numpy as np

# The support measures.
MNI = 0
GRAPHS = 1
COUNT = 2
MEASURE_BY_NAME = {"mni": MNI, "graphs": GRAPHS, "count": COUNT}

WORD_SHIFT = 5
SLOTS_PER_WORD = 1 << WORD_SHIFT
FULL_WORD = 0xFFFFFFFF

# The columns of `SearchBatch.headers`.
CANDIDATE = 0  # The index of the candidate in the batch.
STEP_COUNT = 1  # The vertex count of the candidate.
FIRST_LEAF_STEP = 2  # The images of this and later steps are counted by formula. It is STEP_COUNT unless counting.
REMAINING_SLOT_COUNT = 3  # The number of bits still set in the root's domain, an upper bound on the support.
HEADER_COLUMN_COUNT = 4

# The columns of `SearchBatch.steps`.
RANK_START = 0  # The data vertices with the label of the step have the ranks in [RANK_START, RANK_STOP).
RANK_STOP = 1
MIN_DEGREE = 2  # The neighbour count of the pattern vertex.
TWIN_STEP = 3  # An earlier step whose image must have a lower rank, or NO_STEP.
DOMAIN_OFFSET = 4  # The index of the first word of its domain in `SearchBatch.domains`, or NO_DOMAIN.
BACK_EDGE_STOP = 5  # Its back edges are those from BACK_EDGE_STOP of the previous step up to this index.
PATTERN_VERTEX = 6  # The vertex of the DFS code that the step assigns.
STEP_COLUMN_COUNT = 7
NO_STEP = -1
NO_DOMAIN = -1

# The columns of `SearchBatch.back_edges`.
BACK_EDGE_STEP = 0  # The earlier step.
BACK_EDGE_LABEL = 1  # As in a DFS code row that starts at the vertex of the earlier step.
BACK_EDGE_COLUMN_COUNT = 2


class SearchBatch(NamedTuple):
    """The searches of a batch of candidates with the same edge count. Those of one candidate are consecutive."""

    headers: np.ndarray  # int32 (search, column)
    steps: np.ndarray  # int32 (search, step, column), padded to one more step than there are edges
    back_edges: np.ndarray  # int32 (search, edge, column)
    work_offsets: np.ndarray  # int64; search s has the work items from work_offsets[s] to work_offsets[s + 1]
    domains: np.ndarray  # uint32 words of all domains; empty for COUNT
    measure: int
    min_support: int  # the searches of a candidate stop once its support is known to be lower
    candidate_count: int

    def find_first_searches(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices of the candidates that have a search, and the index of the first search of each."""
        return np.unique(self.headers[:, CANDIDATE], return_index=True)


def allocate_search_batch(
    search_count: int, edge_count: int, domains: np.ndarray, measure: int, min_support: int, candidate_count: int
) -> SearchBatch:
    """Return a batch of `search_count` uninitialised plans with `edge_count` edges, and the other given fields."""
    return SearchBatch(
        headers=np.empty((search_count, HEADER_COLUMN_COUNT), np.int32),
        steps=np.empty((search_count, edge_count + 1, STEP_COLUMN_COUNT), np.int32),
        back_edges=np.empty((search_count, edge_count, BACK_EDGE_COLUMN_COUNT), np.int32),
        work_offsets=np.zeros(search_count + 1, np.int64),
        domains=domains,
        measure=measure,
        min_support=min_support,
        candidate_count=candidate_count,
    )
