"""Reject a subgraph count that would overflow or exceed the enumeration limit, before it starts.

The `count` measure is not anti-monotone, so nothing is pruned, and the run time is proportional to the number of
connected subgraphs. That number is estimated for each edge count by Knuth's method (1975): follow random paths down a
search tree that contains each subgraph once, and average the products of the branching factors. Random paths rarely
find a hub, so the exact number of stars serves as a lower bound.
"""

import math

import numpy as np

from warpmill.core.arrays import compute_offsets
from warpmill.core.errors import WarpmillError
from warpmill.core.graphs import Graphs
from warpmill.core.jit import compile_cached
from warpmill.methods.patterns.options import PatternOptions

# The search enumerates the subgraphs below the largest size, but counts most of the largest ones by formula.
_MAX_ENUMERATED_SUBGRAPHS = 1e12
_MAX_COUNTED_SUBGRAPHS = 1e17
_PROBE_COUNT = 1024
_MAX_PROBE_DEPTH = 200
# An edge is adjacent to fewer than 2d others, where d is the maximum degree, so it is in at most (2ed)^(k - 1)
# connected subgraphs with k edges. This is 2e, rounded up.
_GROWTH_PER_DEGREE = 6


def check_count_feasibility(graphs: Graphs, options: PatternOptions) -> None:
    """Raise `WarpmillError` if `graphs` has too many connected subgraphs within the size limits of `options`."""
    if not options.max_edges and not options.max_vertices:
        raise WarpmillError("support 'count' can grow with the pattern, so it requires max_edges or max_vertices")
    max_vertices = options.max_vertices or _MAX_PROBE_DEPTH + 1
    vertex_pair_count = math.perm(max_vertices, 2) if graphs.directed else math.comb(max_vertices, 2)
    max_edges = min(options.max_edges or _MAX_PROBE_DEPTH, vertex_pair_count, _MAX_PROBE_DEPTH)
    endpoints = graphs.edges.ravel()
    if not len(endpoints):
        return
    degrees = np.bincount(endpoints)
    log_upper_bound = math.log(len(endpoints)) + (max_edges - 1) * math.log(_GROWTH_PER_DEGREE * degrees.max())
    if log_upper_bound < math.log(_MAX_ENUMERATED_SUBGRAPHS):
        return

    incident_edges = np.argsort(endpoints) // 2
    incidence_offsets = compute_offsets(degrees)
    estimates = _estimate_subgraph_counts(graphs.edges, incident_edges, incidence_offsets, max_edges, max_vertices)
    distinct_degrees, vertex_counts = np.unique(degrees, return_counts=True)
    degree_histogram = dict(zip(distinct_degrees.tolist(), vertex_counts.tolist(), strict=True))
    for edge_count, subgraph_count in enumerate(estimates, 1):
        if 1 < edge_count < max_vertices:
            subgraph_count = max(subgraph_count, _count_stars(degree_histogram, edge_count))
        limit = _MAX_ENUMERATED_SUBGRAPHS if edge_count < max_edges else _MAX_COUNTED_SUBGRAPHS
        if subgraph_count > limit:
            feasible_edge_count = edge_count - 1 if subgraph_count > _MAX_COUNTED_SUBGRAPHS else edge_count
            raise WarpmillError(
                f"{graphs.source}: an estimated {subgraph_count:.0e} subgraphs have {edge_count} edges, too many "
                f"for support 'count'; set max_edges to {feasible_edge_count} or less, or use support 'mni'"
            )


def _count_stars(degree_histogram: dict[int, int], edge_count: int) -> int:
    """Return the number of stars with `edge_count` edges. `degree_histogram` maps a degree to its vertex count."""
    return sum(math.comb(degree, edge_count) * vertex_count for degree, vertex_count in degree_histogram.items())


@compile_cached()
def _estimate_subgraph_counts(
    edges: np.ndarray, incident_edges: np.ndarray, incidence_offsets: np.ndarray, max_edges: int, max_vertices: int
) -> np.ndarray:
    """Estimate the numbers of connected subgraphs with 1 to `max_edges` edges and at most `max_vertices` vertices.

    The edges at vertex v are `incident_edges[incidence_offsets[v] : incidence_offsets[v + 1]]`. A probe starts at the
    subgraph's lowest edge, and a choice from the frontier excludes the edges before it, so each subgraph has one path.
    """
    estimates = np.zeros(max_edges)
    frontier = np.empty(len(edges), np.int64)
    last_probe_by_vertex = np.full(len(incidence_offsets), -1)  # Marks the vertices in the current subgraph.
    np.random.seed(0)
    for probe in range(_PROBE_COUNT):
        lowest_edge = np.random.randint(len(edges))
        frontier[0] = lowest_edge
        frontier_start = 0
        frontier_stop = 1
        weight = len(edges) / _PROBE_COUNT
        vertex_count = 0
        for depth in range(max_edges):
            if frontier_start == frontier_stop:
                break
            weight *= frontier_stop - frontier_start
            selected_index = np.random.randint(frontier_start, frontier_stop)
            frontier_start = selected_index + 1
            for vertex in edges[frontier[selected_index]]:
                if last_probe_by_vertex[vertex] == probe:
                    continue
                for edge in incident_edges[incidence_offsets[vertex] : incidence_offsets[vertex + 1]]:
                    neighbor = edges[edge, 0] + edges[edge, 1] - vertex
                    if edge > lowest_edge and last_probe_by_vertex[neighbor] != probe:
                        frontier[frontier_stop] = edge
                        frontier_stop += 1
                last_probe_by_vertex[vertex] = probe
                vertex_count += 1
            if vertex_count > max_vertices:
                break
            estimates[depth] += weight
    return estimates
