"""Matching of subgraph patterns, compared with NetworkX and with the mined supports."""

import json
import logging
import operator
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from tests.support.mining import label_vertices
from warpmill import WarpmillError, match_patterns, mine_patterns, read
from warpmill.execution.options import RunOptions
from warpmill.jobs.match import MatchJob
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job
from warpmill.storage.workspace import Workspace
from warpmill.workflow.config import parse_config
from warpmill.workflow.plan import WorkflowPlan

nx = pytest.importorskip("networkx")

SINGLE_WORD_TASKS = RunOptions(mining_task_size=1)
GRAPH_COUNT = 70


def generate_graphs(seed, graph_count, vertex_labels, directed):
    """Return `graph_count` random graphs with `vertex_labels`, and edge labels that require quoting."""
    rng = np.random.default_rng(seed)
    graphs = [nx.gnm_random_graph(5, index % 9, seed + index, directed) for index in range(graph_count)]
    for graph in graphs:
        label_vertices(graph, rng.choice(vertex_labels, len(graph)).tolist())
        nx.set_edge_attributes(graph, {edge: str(rng.choice(["-", ')("'])) for edge in graph.edges}, "label")
    return graphs


def contains_pattern(graph, row):
    """Return whether NetworkX finds the pattern of the table `row` in `graph`."""
    pattern = type(graph)((u, v, {"label": label}) for u, v, label in json.loads(row.edge_list))
    nx.set_node_attributes(pattern, dict(enumerate(json.loads(row.vertex_labels))), "label")
    matcher_class = nx.isomorphism.DiGraphMatcher if graph.is_directed() else nx.isomorphism.GraphMatcher
    return matcher_class(graph, pattern, operator.eq, operator.eq).subgraph_is_monomorphic()


@pytest.fixture
def collection_path(run_cli):
    """Write `GRAPH_COUNT` paths of 2 to 5 vertices, and their patterns.tsv, in the working directory."""
    lines = []
    for index in range(GRAPH_COUNT):
        lines += [f"t # g{index}", *(f"v {vertex} {'ab'[vertex * index % 3 == 1]}" for vertex in range(2 + index % 4))]
        lines += [f"e {vertex} {vertex + 1}" for vertex in range(1 + index % 4)]
    Path("in.lg").write_text("\n".join(lines))
    run_cli("patterns in.lg --min-support 2 -o patterns.tsv")
    return "in.lg"


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize("edge_labels", [False, True])
def test_column_sums_equal_supports(directed, edge_labels, device):
    graphs = generate_graphs(0, 40, ["a", "b, c"], directed)
    table = mine_patterns(graphs, 2, edge_labels=edge_labels, max_edges=5, device=device)
    matrix = match_patterns(table, graphs, device=device)
    assert matrix.shape == (len(graphs), len(table))
    assert matrix.sum(axis=0).tolist() == table.support.tolist()


@pytest.mark.parametrize("directed", [False, True])
def test_matches_in_new_graphs_equal_networkx(directed, device):
    table = mine_patterns(generate_graphs(0, 20, ["a", "b", "c"], directed), 1, max_edges=4, device=device)
    table = table.groupby("edges").head(10).sample(frac=1.2, replace=True, random_state=0)
    graphs = generate_graphs(100, 20, ["a", "c", "d"], directed)
    expected = [[contains_pattern(graph, row) for row in table.itertuples()] for graph in graphs]
    assert np.any(expected)
    np.testing.assert_array_equal(match_patterns(table, graphs, device=device).toarray(), expected)


def test_empty_table_yields_matrix_without_columns():
    assert match_patterns([], [nx.path_graph(2)] * 3).shape == (3, 0)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "GATTACA",
        "(1,2,a,-,a)",
        "(0,1,a,-,a)(2,3,a,-,a)",
        "(0,1,a,-,a)(1,1,a,-,a)",
        "(0,1,a,-,a)(1,0,a,-,a)",
        "(0,1,a,-,a)(1,2,b,-,a)",
        "(0,1,a,-,a)(1,2,a,-,a)(2,0,a,-,b)",
        "".join(f"({vertex},{vertex + 1},a,-,a)" for vertex in range(63)),
    ],
    ids=lambda text: text[:40],
)
def test_invalid_code_is_rejected(text):
    with pytest.raises(WarpmillError, match="pattern 2: expected the DFS code"):
        match_patterns(["(0,1,a,-,a)", text], nx.path_graph(2))


@pytest.mark.parametrize(
    ("text", "graph", "message"),
    [
        ("(0>1,*,-,*)", nx.Graph([(0, 1)]), "set directed to true"),
        ("(0,1,*,-,*)", nx.DiGraph([(0, 1)]), "set directed to false"),
        ("(0,1,*,x,*)", nx.Graph([(0, 1)]), "set edge_labels to false"),
        ("(0,1,*,-,*)", nx.Graph([(0, 1, {"label": "x"}), (1, 2, {})]), "only some edges have labels"),
    ],
)
def test_incompatible_graph_is_rejected(text, graph, message):
    with pytest.raises(WarpmillError, match=message):
        match_patterns([text], graph)


def test_output_formats_contain_equal_matrices(run_cli, collection_path):
    expected = match_patterns("patterns.tsv", read(collection_path)).toarray()
    for extension in ("npz", "mtx", "tsv"):
        run_cli(f"match patterns.tsv {collection_path} -o out.{extension}")
    ids = np.load("out.npz")["ids"]
    assert ids.tolist() == read(collection_path).ids
    np.testing.assert_array_equal(sparse.load_npz("out.npz").toarray(), expected)
    np.testing.assert_array_equal(io.mmread("out.mtx", spmatrix=False).toarray(), expected)
    patterns = pd.read_table("patterns.tsv").pattern
    expected_pairs = [[ids[row], patterns[column]] for row, column in np.argwhere(expected)]
    assert pd.read_table("out.tsv").values.tolist() == expected_pairs


def test_run_resumes_from_valid_checkpoints(collection_path, caplog):
    inputs = {"patterns": InputSource("patterns.tsv"), "graphs": InputSource(collection_path)}
    request = JobRequest("match", {}, inputs, {"matches": "out.npz"})
    with Workspace("out.npz").acquire_lock() as workspace:
        MatchJob(request, request.parse_options(), SINGLE_WORD_TASKS).compute_checkpoints(workspace)
        workspace.delete_checkpoint(min(workspace.list_checkpoints()))
    with caplog.at_level(logging.INFO, "warpmill"):
        run_job(request, SINGLE_WORD_TASKS)
    assert "3 tasks, of which 2 are already done" in caplog.text
    assert (sparse.load_npz("out.npz") != match_patterns("patterns.tsv", read(collection_path))).nnz == 0


def test_config_takes_patterns_from_analysis_or_table():
    analyses = {
        "mined": {"kind": "patterns", "graph": "x", "min_support": 2},
        "linked": {"kind": "match", "patterns": "mined", "graphs": "x"},
        "stored": {"kind": "match", "patterns": "old.tsv", "graphs": "x"},
    }
    values = {"datasets": {"x": {"path": "in.lg"}}, "analyses": analyses}
    plan = WorkflowPlan(parse_config(values))
    assert plan.analysis_requests["mined"][0] in plan.list_upstream_requests(plan.analysis_requests["linked"][0])
    assert "old.tsv" in plan.list_user_inputs()
    analyses["linked"]["patterns"] = "x"
    with pytest.raises(WarpmillError, match="patterns must be an earlier analysis"):
        parse_config(values)
