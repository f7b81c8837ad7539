"""Every reader of a store validates what it reads."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import warpmill
from tests.support.files import fill_with_zeros, flip_bit, overwrite_with_sibling, truncate_file
from warpmill import WarpmillError, dtw_matrix
from warpmill.storage.matrix_store import MatrixStore

READING_COMMANDS = [
    "verify out/m.zarr",
    "export out/m.zarr -o m.tsv",
    "accuracy out/m.zarr",
    "report out -o page.html",
]
CLUSTERING_COMMANDS = ["cluster out/m.zarr --clusters 2 -o c.tsv", "tree out/m.zarr -o t.nwk"]


@pytest.fixture
def labels(run_cli):
    Path("labels.csv").write_text("".join(f"{index},class {index % 2}\n" for index in range(37)))
    return "--labels labels.csv"


@pytest.mark.parametrize(
    ("corrupt_chunk", "expected_message"),
    [
        (flip_bit, "is corrupt"),
        (fill_with_zeros, "is corrupt"),
        (truncate_file, "is corrupt"),
        (Path.unlink, "is missing"),
        (overwrite_with_sibling, "was changed"),
    ],
)
def test_corrupt_tile_is_detected_and_recomputed(run_cli, series, labels, corrupt_chunk, expected_message):
    command = f"dtw series.npy {labels} -o out/m.zarr"
    run_cli(command, tile_size=16)
    corrupt_chunk(Path("out/m.zarr/matrix/c/1/2"))
    assert f"tile (1, 2) in matrix/c/1/2 {expected_message}" in run_cli("verify out/m.zarr", 1)
    graph_command = "patterns out/m.zarr --graph-neighbors 2 --min-support 9 -o p.tsv"
    for reading_command in (*READING_COMMANDS, *CLUSTERING_COMMANDS, graph_command):
        assert "error: out/m.zarr: " in run_cli(reading_command, 1)
    with pytest.raises(ValueError, match=r"matrix/c/1/2|checksum"):
        warpmill.open("out/m.zarr").matrix.load()
    assert "6 tiles, of which 5 are already done" in run_cli(command, tile_size=16)
    np.testing.assert_array_equal(warpmill.open("out/m.zarr").matrix, dtw_matrix(series))


@pytest.mark.parametrize("is_checksum_valid", [False, True])
def test_corrupt_neighbors_are_detected_and_recomputed(run_cli, series, labels, is_checksum_valid):
    command = f"dtw series.npy {labels} --neighbors 5 -o out/m.zarr"
    run_cli(command, tile_size=16)
    chunk = Path("out/m.zarr/neighbor_index/c/0/0")
    if is_checksum_valid:
        run_cli("dtw series.npy --window 0 --neighbors 5 -o other.zarr")
        shutil.copyfile("other.zarr/neighbor_index/c/0/0", chunk)
    else:
        flip_bit(chunk)
    for reading_command in READING_COMMANDS:
        assert "error: out/m.zarr: " in run_cli(reading_command, 1)
    with pytest.raises(WarpmillError, match="do not match their stored digest"):
        warpmill.open("out/m.zarr")
    run_cli(command, tile_size=16)
    np.testing.assert_array_equal(warpmill.open("out/m.zarr").neighbor_index, dtw_matrix(series, neighbors=5).index)


def test_labels_replaced_by_a_valid_chunk_are_detected(run_cli, series, labels):
    run_cli(f"dtw series.npy {labels} -o m.zarr")
    shutil.copyfile("m.zarr/query/c/0", "m.zarr/query_label/c/0")
    for command in ("accuracy m.zarr", "verify m.zarr"):
        assert "query_label was changed" in run_cli(command, 1)


def test_corrupt_array_metadata_is_detected(run_cli, series):
    run_cli("dtw series.npy -o m.zarr")
    metadata_path = Path("m.zarr/matrix/zarr.json")
    metadata_path.write_text(metadata_path.read_text().replace("37", "36"))
    assert "matrix/zarr.json is missing or corrupt" in run_cli("verify m.zarr", 1)


def test_submatrix_has_the_requested_values(run_cli, series):
    run_cli("dtw series.npy -o m.zarr", tile_size=8)
    rows = np.array([36, 0, 9])
    columns = np.array([3, 35, 3, 17])
    store = MatrixStore("m.zarr")
    np.testing.assert_array_equal(store.read_submatrix(rows, columns), dtw_matrix(series)[np.ix_(rows, columns)])
    assert store.list_sample_candidates(0).tolist() == list(range(37))
    five_chunk_bytes = 5 * 8 * 8 * 4
    assert store.list_sample_candidates(0, max_bytes=five_chunk_bytes).tolist() == [*range(8), *range(32, 37)]


def test_non_store_paths_and_newer_format_versions_are_rejected(run_cli, series):
    assert "no such store" in run_cli("status absent.zarr", 1)
    assert "not a warpmill matrix store" in run_cli("verify series.npy", 1)
    run_cli("dtw series.npy -o m.zarr")
    assert "dtw distance, 37 x 37" in run_cli("status m.zarr")
    root_metadata = json.loads(Path("m.zarr/zarr.json").read_text())
    root_metadata["attributes"]["format_version"] = 99
    Path("m.zarr/zarr.json").write_text(json.dumps(root_metadata))
    with pytest.raises(WarpmillError, match="format version 99"):
        warpmill.open("m.zarr")
