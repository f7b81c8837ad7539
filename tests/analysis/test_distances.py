"""The matrices that clustering and tree construction accept."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from warpmill import WarpmillError
from warpmill.analysis import distances
from warpmill.storage.matrix_store import MatrixStore

GENES = ["ACGTAA", "ACGTAC", "TTTTTT", "NNN"]


@pytest.mark.parametrize(
    ("genes", "measure"), [(GENES, "identity"), ([GENES[0], GENES[0]], "identity"), (GENES[:2], "score")]
)
def test_array_of_similarities_is_rejected(genes, measure):
    with pytest.raises(WarpmillError, match="indicates similarities"):
        warpmill.tree(warpmill.nw_matrix(genes, measure=measure))


def test_store_is_accepted_as_path_object_or_data_array(run_cli):
    Path("in.fa").write_text("".join(f">{gene}\n{gene}\n" for gene in GENES))
    run_cli("nw in.fa -o m.zarr")
    dataset = warpmill.open("m.zarr")
    for matrix in ("m.zarr", Path("m.zarr"), MatrixStore("m.zarr"), dataset, dataset.matrix):
        table = warpmill.cluster(matrix, clusters=3)
        assert table.id.tolist() == GENES
        assert table.cluster.tolist() == [1, 1, 2, 3]
    for matrix in ([[0, 1], [1]], np.zeros((2, 3)), np.eye(600, k=590)):
        with pytest.raises(WarpmillError, match="path of a store, or a symmetric array"):
            warpmill.cluster(matrix, clusters=1)


@pytest.mark.parametrize("name", ["fs", "to_pandas", "to_numpy", "columns", "__fspath__", "__array_interface__"])
def test_dataframe_column_name_does_not_shadow_attributes(name):
    matrix = pd.DataFrame([[0, 1, 5], [1, 0, 6], [5, 6, 0]], columns=[name, "b", "c"])
    table = warpmill.cluster(matrix, clusters=2)
    assert table.id.tolist() == [name, "b", "c"]
    assert table.cluster.tolist() == [1, 1, 2]


@pytest.mark.parametrize("distance", [-1, np.inf])
def test_invalid_distance_is_rejected(distance):
    with pytest.raises(WarpmillError, match="finite, non-negative"):
        warpmill.tree([[0, distance], [distance, 0]])


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("nw in.fa --measure score", "set measure to distance"),
        ("nw in.fa in.fa", "symmetric all-pairs matrix"),
        ("nw in.fa --neighbors 1", "requires the full matrix"),
    ],
)
def test_unsupported_store_is_rejected(run_cli, command, message):
    Path("in.fa").write_text(">a\nACGT\n>b\nACGA\n")
    run_cli(f"{command} -o m.zarr")
    assert message in run_cli("cluster m.zarr --clusters 1 -o out.tsv", 1)
    assert message in run_cli("tree m.zarr -o out.nwk", 1)


def test_matrix_larger_than_free_memory_is_rejected(monkeypatch):
    monkeypatch.setattr(distances, "get_free_memory", lambda: 10**6)
    with pytest.raises(WarpmillError, match="requires 100 MB of memory, but 1 MB is free"):
        warpmill.cluster(np.zeros((5000, 5000), np.uint8), clusters=2)
