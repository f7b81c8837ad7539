"""Frequent patterns by brute force.

Subgraphs are enumerated as connected edge sets, and identified by trying every vertex permutation. An edge is a triple
(u, v, label), and a canonical form is a pair (vertex labels, sorted edges). A `directed` edge leads from u to v.
"""

from collections import defaultdict
from itertools import pairwise, permutations


def compute_canonical_form(label_by_vertex, edges, directed=False):
    """Return the minimum encoding of the graph `label_by_vertex`, `edges`, and each vertex order that yields it."""
    orders_by_encoding = defaultdict(list)
    orient = tuple if directed else sorted
    for order in permutations(label_by_vertex):
        if all(label_by_vertex[u] <= label_by_vertex[v] for u, v in pairwise(order)):
            vertex_labels = tuple(label_by_vertex[vertex] for vertex in order)
            renumbered_edges = sorted((*orient((order.index(u), order.index(v))), label) for u, v, label in edges)
            orders_by_encoding[vertex_labels, tuple(renumbered_edges)].append(order)
    return min(orders_by_encoding.items())


def mine_subgraphs(graphs, measure, max_edges):
    """Return the support under `measure` of each canonical form with at most `max_edges` in the NetworkX `graphs`."""
    occurrences_by_form = defaultdict(list)
    for graph_index, graph in enumerate(graphs):
        for subgraph_edges in _enumerate_connected_edge_sets(graph, max_edges):
            label_by_vertex = {
                vertex: str(graph.nodes[vertex]["label"]) for vertex in _collect_vertices(subgraph_edges)
            }
            canonical_form, embeddings = compute_canonical_form(label_by_vertex, subgraph_edges, graph.is_directed())
            occurrences_by_form[canonical_form].append((graph_index, embeddings))
    return {
        canonical_form: _compute_support(occurrences, measure)
        for canonical_form, occurrences in occurrences_by_form.items()
    }


def list_parent_forms(canonical_form, directed=False):
    """Return the canonical forms of `canonical_form` with one edge removed. Disconnected forms match no pattern."""
    vertex_labels, edges = canonical_form
    parent_forms = set()
    for removed_edge in edges:
        remaining_edges = [edge for edge in edges if edge != removed_edge]
        if remaining_edges:
            label_by_vertex = {vertex: vertex_labels[vertex] for vertex in _collect_vertices(remaining_edges)}
            parent_form, _ = compute_canonical_form(label_by_vertex, remaining_edges, directed)
            parent_forms.add(parent_form)
    return parent_forms


def mine_substrings(sequences, min_support, unambiguous_symbols, max_length):
    """Return the indices of the `sequences` that contain each frequent substring of `unambiguous_symbols`."""
    records_by_substring = defaultdict(set)
    for record_index, sequence in enumerate(sequences):
        for length in range(1, max_length + 1):
            for start in range(len(sequence) - length + 1):
                records_by_substring[sequence[start : start + length]].add(record_index)
    return {
        substring: record_indices
        for substring, record_indices in records_by_substring.items()
        if len(record_indices) >= min_support and set(substring) <= set(unambiguous_symbols)
    }


def _collect_vertices(edges):
    """Return the set of the endpoints of `edges`."""
    return {vertex for u, v, _ in edges for vertex in (u, v)}


def _enumerate_connected_edge_sets(graph, max_edges):
    """Yield each connected set of at most `max_edges` edges of `graph` once."""
    edges = [(u, v, str(label)) for u, v, label in graph.edges(data="label", default="")]
    edge_sets = {frozenset([edge]) for edge in edges}
    for _ in range(max_edges):
        yield from edge_sets
        extended_sets = set()
        for edge_set in edge_sets:
            vertices = _collect_vertices(edge_set)
            for edge in edges:
                if edge not in edge_set and vertices & _collect_vertices([edge]):
                    extended_sets.add(edge_set | {edge})
        edge_sets = extended_sets


def _compute_support(occurrences, measure):
    """Return the support under `measure`, given `occurrences`: one pair (graph index, embeddings) per subgraph."""
    if measure == "count":
        return len(occurrences)
    if measure == "graphs":
        return len({graph_index for graph_index, _ in occurrences})
    images_by_pattern_vertex = defaultdict(set)
    for graph_index, embeddings in occurrences:
        for embedding in embeddings:
            for pattern_vertex, image in enumerate(embedding):
                images_by_pattern_vertex[pattern_vertex].add((graph_index, image))
    return min(len(images) for images in images_by_pattern_vertex.values())
