"""The patterns job: limits, resuming and option validation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.support.mining import label_vertices
from warpmill import PartialResult, WarpmillError, mine_patterns

nx = pytest.importorskip("networkx")


def write_random_trees(path, tree_count=30, vertex_count=8):
    """Write `tree_count` random trees with two classes, vertex labels and edge labels to the .lg file `path`."""
    rng = np.random.default_rng(0)
    lines = []
    for tree_index in range(tree_count):
        lines.append(f"t # g{tree_index} {tree_index % 2}")
        lines += [f"v {vertex} {rng.integers(2)}" for vertex in range(vertex_count)]
        lines += [f"e {vertex} {rng.integers(vertex)} {rng.integers(2)}" for vertex in range(1, vertex_count)]
    Path(path).write_text("\n".join(lines))


def test_max_patterns_raises_partial_result_with_completed_levels(device):
    with pytest.raises(PartialResult, match=r"3 complete levels.*max_patterns \(9\)") as error:
        mine_patterns(label_vertices(nx.complete_graph(30)), 1, max_patterns=9, device=device)
    assert error.value.table.edges.tolist() == [1, 2, 3, 3, 3]


def test_time_limit_raises_partial_result(device):
    graph = label_vertices(nx.complete_graph(30))
    with pytest.raises(PartialResult, match="time_limit"):
        mine_patterns(graph, 1, support="count", max_edges=7, time_limit=0.05, device=device)


def test_vertex_limit_raises_partial_result(device):
    with pytest.raises(PartialResult, match=r"maximum vertex count \(63\)"):
        mine_patterns(label_vertices(nx.path_graph(70)), 1, device=device)


@pytest.mark.parametrize(
    ("corrupt_checkpoint", "expected_message"), [(False, "resuming after 2 completed levels"), (True, "level 1: ")]
)
def test_stopped_run_writes_partial_table_and_resumes(run_cli, corrupt_checkpoint, expected_message):
    write_random_trees("trees.lg")
    command = "patterns trees.lg --min-support 3 -o out.tsv"
    assert "out.partial.tsv" in run_cli(f"{command} --max-patterns 40", 1)
    assert not Path("out.tsv").exists()
    assert pd.read_table("out.partial.tsv").edges.max() == 2
    if corrupt_checkpoint:
        next(Path(".out.tsv.work").glob("pieces/*-2-domains")).write_bytes(b"12345678")
    assert expected_message in run_cli(command)
    pd.testing.assert_frame_equal(pd.read_table("out.tsv"), mine_patterns(warpmill.read("trees.lg"), 3))
    assert sorted(path.name for path in Path().iterdir()) == [".out.tsv.done", "out.tsv", "trees.lg"]


@pytest.mark.parametrize(
    ("options", "expected_message"),
    [
        ({"support": "count"}, "requires max_edges"),
        ({"support": "count", "max_edges": 12}, "too many for support 'count'"),
        ({"min_support": "5%"}, r"min_support \(5%\) is a percentage of the graphs"),
        ({"min_support": 0}, "expected a positive integer"),
        ({"max_length": 3}, r"max_length \(3\) applies to sequences"),
    ],
)
def test_invalid_options_are_rejected(options, expected_message):
    graph = label_vertices(nx.gnm_random_graph(300, 9000, 1))
    with pytest.raises(WarpmillError, match=expected_message):
        mine_patterns(graph, **{"min_support": 1, **options})


def test_missing_label_attribute_logs_warning(caplog):
    assert mine_patterns(nx.karate_club_graph(), 5, max_edges=1).support.tolist() == [34]
    assert (
        "no vertex has the attribute label, so all vertices are unlabelled; their attributes are ['club']"
        in caplog.text
    )
