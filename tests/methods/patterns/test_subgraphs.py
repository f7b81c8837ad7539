"""Subgraph mining, compared with published results and with a brute-force reference."""

import json
import math
import operator
from collections import defaultdict
from itertools import combinations

import numba.extending
import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from tests.reference import patterns as reference
from tests.support.mining import label_vertices, mine_with_tuning
from warpmill import mine_patterns
from warpmill.core.graphs import convert_networkx_graphs
from warpmill.methods.patterns import candidates, cpu, dfs_codes, domains, extensions, level_index, plans
from warpmill.methods.patterns.miner import MiningTuning

nx = pytest.importorskip("networkx")

PATTERN_CASES_DIRECTORY = CASES_DIRECTORY / "patterns"
BRUTE_FORCE_MAX_EDGES = 5
CONNECTED_LABELLED_GRAPHS_ON_6_VERTICES = 26704


def generate_random_graph(rng, vertex_count, edge_count, vertex_labels, edge_labels=None, directed=False):
    """Return a G(n, m) random graph whose labels are drawn from `vertex_labels` and, if given, `edge_labels`."""
    graph = nx.gnm_random_graph(vertex_count, edge_count, int(rng.integers(1 << 30)), directed)
    label_vertices(graph, rng.choice(vertex_labels, vertex_count))
    if edge_labels:
        nx.set_edge_attributes(graph, {edge: rng.choice(edge_labels) for edge in graph.edges}, "label")
    return graph


def generate_brute_force_input(rng, seed, measure, directed):
    """Return one graph or four graphs in two classes. `seed` selects the labels, some of which require quoting."""
    vertex_labels = ["9", "10", "a,("][: 1 + seed % 3]
    edge_labels = ["x", "-"] if seed > 2 else None
    if measure == "graphs" or seed % 2:
        graphs = [
            generate_random_graph(rng, 4 if directed else 6, 9, vertex_labels, edge_labels, directed) for _ in range(4)
        ]
    else:
        graphs = [generate_random_graph(rng, 5 if directed else 8, 12, vertex_labels, edge_labels, directed)]
    for graph_index, graph in enumerate(graphs):
        graph.graph["label"] = "odd" if graph_index % 2 else "even"
    return graphs


def shuffle_graph(rng, graph):
    """Return a copy of `graph` with its vertices in random order and its edges in reverse order."""
    shuffled_graph = type(graph)(**graph.graph)
    shuffled_graph.add_nodes_from((int(vertex), graph.nodes[vertex]) for vertex in rng.permutation(list(graph)))
    shuffled_graph.add_edges_from(list(graph.edges(data=True))[::-1])
    return shuffled_graph


def parse_pattern(row):
    """Return the vertex labels and the edges (u, v, label) of the table `row`."""
    edges = [(u, v, label or "") for u, v, label in json.loads(row.edge_list)]
    return json.loads(row.vertex_labels), edges


def index_rows_by_canonical_form(table, directed):
    """Return the rows of `table` by their reference canonical form, and assert that no pattern is repeated."""
    row_by_canonical_form = {}
    for row in table.itertuples():
        vertex_labels, edges = parse_pattern(row)
        canonical_form, _ = reference.compute_canonical_form(dict(enumerate(vertex_labels)), edges, directed)
        row_by_canonical_form[canonical_form] = row
    assert len(row_by_canonical_form) == len(table) == table.pattern.nunique()
    return row_by_canonical_form


def build_pattern_graph(vertex_labels, edges):
    """Return the NetworkX graph with `vertex_labels` and `edges`. A missing edge label becomes "0"."""
    graph = nx.Graph((u, v, {"label": str(label or 0)}) for u, v, label in edges)
    nx.set_node_attributes(graph, dict(enumerate(map(str, vertex_labels))), "label")
    return graph


@pytest.mark.parametrize("case", sorted(path.stem for path in PATTERN_CASES_DIRECTORY.iterdir()))
def test_patterns_match_published_tables(case, data_directory, device):
    dataset_name, _, min_support = case.split(".")
    path = data_directory / "graphs" / ("citeseer.lg" if dataset_name == "citeseer" else dataset_name)
    max_edges = 5 if case == "citeseer.mni.100" else None
    table = mine_patterns(warpmill.read(path), int(min_support), max_edges=max_edges, device=device)

    unmatched_graphs = defaultdict(list)
    for line in (PATTERN_CASES_DIRECTORY / f"{case}.jsonl").read_text().splitlines():
        expected = json.loads(line)
        expected_graph = build_pattern_graph(expected["labels"], expected["edges"])
        unmatched_graphs[expected["support"], len(expected["edges"])].append(expected_graph)
    for row in table.itertuples():
        actual_graph = build_pattern_graph(*parse_pattern(row))
        expected_graphs = unmatched_graphs[row.support, row.edges]
        matches = (
            graph for graph in expected_graphs if nx.is_isomorphic(actual_graph, graph, operator.eq, operator.eq)
        )
        expected_graphs.remove(next(matches))
    assert not any(unmatched_graphs.values())
    assert table.equals(table.sort_values(["edges", "support", "pattern"], ascending=[True, False, True]))


def test_subgraph_counts_match_published_totals(data_directory, device):
    graph = warpmill.read(data_directory / "graphs" / "citeseer.lg")
    table = mine_patterns(graph, 1, support="count", max_edges=4, device=device)
    supports_by_edge_count = table.groupby("edges").support
    assert supports_by_edge_count.size().tolist()[:3] == [21, 124, 776]
    assert supports_by_edge_count.sum().tolist() == [4536, 26878, 437705, 10544921]
    frequent_table = mine_patterns(graph, 300, support="count", max_edges=3, device=device)
    assert frequent_table.edges.value_counts().tolist() == [63, 10, 5]


def test_compound_dataset_yields_patterns_with_twenty_edges(data_directory, device):
    table = mine_patterns(warpmill.read(data_directory / "graphs" / "Compound_422"), 42, device=device)
    assert len(table) == 15966
    assert table.edges.max() == 20
    assert table.support.sum() == 941438


def test_count_finds_frequent_pattern_with_infrequent_parent(device):
    table = mine_patterns(label_vertices(nx.star_graph(5)), 6, support="count", max_edges=2, device=device)
    assert table[["edges", "support"]].values.tolist() == [[2, 10]]


def test_empty_table_has_all_columns(device):
    graph = label_vertices(nx.path_graph(3), "12")
    empty_table = mine_patterns(graph, 2, device=device)
    assert empty_table.empty
    assert list(empty_table) == list(mine_patterns(graph, 1, support="count", max_edges=2, device=device))


def test_cycle_is_counted_once_and_ends_with_backward_edge(device):
    table = mine_patterns(label_vertices(nx.cycle_graph(4)), 1, support="count", max_edges=4, device=device)
    assert table.support.tolist() == [4, 4, 4, 1]
    assert table.pattern[3] == "(0,1,a,-,a)(1,2,a,-,a)(2,3,a,-,a)(3,0,a,-,a)"


@pytest.mark.parametrize("measure", ["mni", "graphs", "count"])
@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("directed", [False, True], ids=["undirected", "directed"])
def test_table_matches_brute_force(directed, seed, measure, device):
    rng = np.random.default_rng(seed)
    min_support = 1 + seed % 3
    graphs = generate_brute_force_input(rng, seed, measure, directed)
    options = {"support": measure, "max_edges": BRUTE_FORCE_MAX_EDGES, "edge_labels": True, "device": device}
    tuning = MiningTuning(work_items_per_task=64)
    table = mine_with_tuning(convert_networkx_graphs(graphs), min_support, tuning, **options)

    row_by_canonical_form = index_rows_by_canonical_form(table, directed)
    all_supports = reference.mine_subgraphs(graphs, measure, BRUTE_FORCE_MAX_EDGES)
    expected_supports = {
        canonical_form: support for canonical_form, support in all_supports.items() if support >= min_support
    }
    assert {canonical_form: row.support for canonical_form, row in row_by_canonical_form.items()} == expected_supports
    child_supports = defaultdict(set)
    for canonical_form, support in expected_supports.items():
        for parent_form in reference.list_parent_forms(canonical_form, directed):
            child_supports[parent_form].add(support)
    for canonical_form, row in row_by_canonical_form.items():
        assert row.closed == (row.support not in child_supports[canonical_form])
        assert row.maximal == (not child_supports[canonical_form])
    if len(graphs) > 1:
        odd_supports = reference.mine_subgraphs(graphs[1::2], measure, BRUTE_FORCE_MAX_EDGES)
        for canonical_form, row in row_by_canonical_form.items():
            assert row.support_odd == odd_supports.get(canonical_form, 0)

    shuffled_graphs = [shuffle_graph(rng, graph) for graph in graphs]
    pd.testing.assert_frame_equal(mine_patterns(shuffled_graphs, min_support, workers=1, **options), table)
    closed_table = table[table.closed].reset_index(drop=True)
    pd.testing.assert_frame_equal(mine_patterns(graphs, min_support, keep="closed", **options), closed_table)


def test_directed_counts_match_triad_census(device):
    graph = label_vertices(nx.gnm_random_graph(20, 170, seed=0, directed=True))
    table = mine_patterns(graph, 1, support="count", max_vertices=3, device=device)
    actual = {
        nx.triad_type(nx.DiGraph(edge[:2] for edge in json.loads(row.edge_list))): row.support
        for row in table[table.vertices == 3].itertuples()
    }
    # The census counts induced triads, each of which contains every connected subset of its edges.
    expected = defaultdict(int)
    for triad_name, triad_count in nx.triadic_census(graph).items():
        edges = list(nx.triad_graph(triad_name).edges)
        for edge_count in range(2, len(edges) + 1):
            for subgraph in map(nx.DiGraph, combinations(edges, edge_count)):
                if len(subgraph) == 3:
                    expected[nx.triad_type(subgraph)] += triad_count
    assert len(actual) == 13
    assert actual == expected


def test_each_connected_digraph_has_one_row(device):
    graph = label_vertices(nx.complete_graph(4, nx.DiGraph))
    table = mine_patterns(graph, 1, device=device)
    assert table.groupby("vertices").size().tolist() == [2, 13, 199]


def test_directed_pattern_text_shows_directions():
    graph = label_vertices(nx.DiGraph([(0, 1), (1, 0), (2, 1)]), "abc")
    row = mine_patterns(graph, 1).iloc[-1]
    assert row.pattern == "(0>1,a,-,b)(1>0,b,-,a)(1<2,b,-,c)"
    assert json.loads(row.edge_list) == [[0, 1, None], [1, 0, None], [2, 1, None]]


def test_each_connected_graph_has_one_row(device):
    table = mine_patterns(label_vertices(nx.complete_graph(7)), 1, support="count", max_vertices=6, device=device)
    assert table.groupby("vertices").size().tolist() == [1, 2, 6, 21, 112]
    assert table[table.vertices == 6].support.sum() == math.comb(7, 6) * CONNECTED_LABELLED_GRAPHS_ON_6_VERTICES


def test_mni_support_is_exact_with_high_degree_vertex(device):
    graph = label_vertices(nx.star_graph(100_000))
    graph.add_edge(1, 2)
    assert mine_patterns(graph, 1, max_edges=4, device=device).support.tolist() == [100_001, 3, 3, 3, 1, 1, 1, 1]


def test_leaves_of_high_degree_vertex_are_counted_without_enumeration(device):
    graph = label_vertices(nx.star_graph(100_000), "ab")
    table = mine_patterns(graph, 1, support="count", max_edges=3, device=device)
    assert table[table.edges == 3].support.sum() == math.comb(100_000, 3)


def test_graph_with_long_search_is_found(device):
    graphs = [nx.star_graph(20_000), nx.star_graph(20_000)]
    for graph in graphs:
        label_vertices(graph, "b").nodes[0]["label"] = "a"
        graph.add_node("x", label="c")
    graphs[1].add_edge(20_000, "x")
    graphs[0].add_node("y", label="b")
    graphs[0].add_edge("x", "y")
    patterns = ["(0,1,a,-,b)(1,2,b,-,c)"]
    assert warpmill.match_patterns(patterns, graphs, device=device).toarray().tolist() == [[0], [1]]


def test_permutations_of_twins_are_not_enumerated(device):
    table = mine_patterns(label_vertices(nx.star_graph(40)), 1, device=device)
    assert table.edges.tolist() == list(range(1, 41))


@pytest.mark.parametrize(("graph_count", "min_support", "measure"), [(3, 2, "graphs"), (1, 3, "mni"), (1, 1, "count")])
def test_table_is_independent_of_hub_degree(graph_count, min_support, measure, device):
    graphs = [label_vertices(nx.barabasi_albert_graph(30, 2, seed), "ab") for seed in range(graph_count)]
    options = {"support": measure, "max_edges": 4, "device": device}
    actual = mine_with_tuning(convert_networkx_graphs(graphs), min_support, MiningTuning(hub_degree=4), **options)
    assert actual.equals(mine_patterns(graphs, min_support, **options))


def test_more_than_256_labels_are_distinguished(device):
    graph = label_vertices(nx.cycle_graph(1400), [str(label) for label in range(700)])
    table = mine_patterns(graph, 2, max_edges=2, device=device)
    assert len(table) == 1400
    assert set(table.support) == {2}


def test_occurrences_in_one_graph_are_embeddings_with_input_ids():
    graph = nx.relabel_nodes(generate_random_graph(np.random.default_rng(1), 30, 50, ["p", "q"]), "v{}".format)
    for row in mine_patterns(graph, 5, max_edges=4, occurrences=True).itertuples():
        vertex_labels, edges = parse_pattern(row)
        embeddings = json.loads(row.occurrences)
        assert 1 <= len(embeddings) <= 10
        for embedding in embeddings:
            assert [graph.nodes[vertex]["label"] for vertex in embedding] == vertex_labels
            assert len(set(embedding)) == len(embedding)
            assert all(graph.has_edge(embedding[u], embedding[v]) for u, v, _ in edges)


def test_occurrences_in_collection_are_graph_ids():
    graphs = []
    for graph_id, vertex_count in {"x": 2, "y": 4, "z": 3}.items():
        graph = label_vertices(nx.path_graph(vertex_count))
        graph.name = graph_id
        graphs.append(graph)
    table = mine_patterns(graphs, "33.4%", occurrences=True)
    assert table.occurrences.map(json.loads).tolist() == [["x", "y", "z"], ["y", "z"]]


def test_compiled_functions_are_not_specialized_on_literals():
    """Assert that no compiled signature has a literal type. It covers the functions that this process compiles."""
    for measure in ("mni", "graphs", "count"):
        mine_patterns(
            label_vertices(nx.cycle_graph(4)), 1, support=measure, max_edges=4, occurrences=True, device="cpu"
        )
    for module in (candidates, cpu, dfs_codes, domains, extensions, level_index, plans):
        for function in filter(numba.extending.is_jitted, vars(module).values()):
            argument_types = [argument_type for signature in function.signatures for argument_type in signature]
            assert not any(isinstance(argument_type, numba.types.Literal) for argument_type in argument_types), function
