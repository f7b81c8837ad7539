"""Every matrix format stores the exact values and the ids."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tests.support.files import read_files
from warpmill import dtw_matrix
from warpmill.formats.writers import delimited, npy, parquet, phylip
from warpmill.storage.matrix_store import MatrixStore

TABLE_READERS = {"tsv": pd.read_table, "csv": pd.read_csv, "parquet": pd.read_parquet}
WRITER_MODULES = {"npy": npy, "tsv": delimited, "csv": delimited, "phy": phylip, "parquet": parquet}
TILE_SIZE = 16  # The 37 series of the fixture then span three tiles per axis.


def write_series_with_ids(ids):
    with Path("in.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([record_id, row + 0.5, 1.5] for row, record_id in enumerate(ids))


def test_every_format_stores_the_exact_values(run_cli, series):
    expected = dtw_matrix(series)
    run_cli("dtw series.npy -o store.zarr", tile_size=TILE_SIZE)
    for extension in (*WRITER_MODULES, "zarr"):
        run_cli(f"export store.zarr -o out.{extension}")
    np.testing.assert_array_equal(np.load("out.npy"), expected)
    expected_ids = list(map(str, range(len(series))))
    for extension in ("tsv", "csv"):
        table = TABLE_READERS[extension](f"out.{extension}", index_col=0)
        assert list(table.columns) == expected_ids
        assert list(map(str, table.index)) == expected_ids
        np.testing.assert_array_equal(table.to_numpy(np.float32), expected)
    np.testing.assert_array_equal(np.loadtxt("out.phy", np.float32, skiprows=1)[:, 1:], expected)
    pairs = pd.read_parquet("out.parquet")
    assert pairs.iloc[len(series) + 3].tolist() == ["1", "3", expected[1, 3]]
    np.testing.assert_array_equal(pairs.distance, expected.ravel())
    assert read_files("out.zarr") == read_files("store.zarr")


@pytest.mark.parametrize("extension", TABLE_READERS)
def test_reduced_result_is_a_table_of_pairs(run_cli, series, extension):
    def compute_pair_table(flags):
        run_cli(f"dtw series.npy -o out.{extension} {flags}", tile_size=TILE_SIZE)
        table = TABLE_READERS[extension](f"out.{extension}")
        return table.astype({"query": int, "reference": int, "distance": np.float32})

    indices, distances = dtw_matrix(series, neighbors=5)
    query_indices = np.arange(len(series)).repeat(5)
    ranks = np.tile(np.arange(1, 6), len(series))
    neighbor_table = compute_pair_table("--neighbors 5")[["query", "reference", "distance", "rank"]]
    np.testing.assert_array_equal(neighbor_table.T, [query_indices, indices.ravel(), distances.ravel(), ranks])
    np.testing.assert_array_equal(compute_pair_table("--threshold 4.5").T, dtw_matrix(series, threshold=4.5))
    assert compute_pair_table("--threshold -1").shape == (0, 3)


@pytest.mark.parametrize(
    ("flags", "extensions"),
    [("", tuple(WRITER_MODULES)), ("--neighbors 5", tuple(TABLE_READERS)), ("--threshold 4.5", tuple(TABLE_READERS))],
)
def test_output_is_independent_of_batch_size(run_cli, series, flags, extensions):
    run_cli(f"dtw series.npy -o store.zarr {flags}", tile_size=TILE_SIZE)
    for extension in extensions:
        expected_path = Path(f"expected.{extension}")
        actual_path = Path(f"actual.{extension}")
        WRITER_MODULES[extension].write_matrix(MatrixStore("store.zarr"), expected_path)
        WRITER_MODULES[extension].write_matrix(MatrixStore("store.zarr", batch_size=7), actual_path)
        if extension == "parquet":
            pd.testing.assert_frame_equal(pd.read_parquet(actual_path), pd.read_parquet(expected_path))
        else:
            assert actual_path.read_bytes() == expected_path.read_bytes()


def test_ids_that_are_spreadsheet_formulas_are_escaped(run_cli):
    write_series_with_ids(["=1+1", "@SUM(A1)", 'a,"b"', "-1", "-1+2", "Ærø"])
    run_cli("dtw in.csv -o out.csv --first-column id --header false")
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    expected_ids = ["'=1+1", "'@SUM(A1)", 'a,"b"', "-1", "'-1+2", "Ærø"]
    assert header[1:] == expected_ids
    assert [row[0] for row in rows] == expected_ids


def test_phylip_ids_remain_unique(run_cli):
    write_series_with_ids(["a b", "a_b", "a_long_name_1", "a_long_name_2", "(x:1;[y])"])
    assert "underscores" in run_cli("dtw in.csv -o out.phy")
    first_fields = [line.split()[0] for line in Path("out.phy").read_text().splitlines()]
    assert first_fields == ["5", "a_b_2", "a_b", "a_long_name_1", "a_long_name_2", "_x_1__y__"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("-o out.xlsx", "must be one of"),
        ("-o out.npy --neighbors 2", "requires a full matrix"),
        ("series.npy -o out.phy", "symmetric all-pairs matrix"),
        ("absent.tsv -o out.tsv", "absent.tsv: no such file"),
        ("-o out.tsv --window 1.5", "window: expected a non-negative integer"),
        ("-o out.tsv --mode opn", "open_start"),
        ("-o out.tsv --workers 0", "workers"),
        ("-o series.npy/out.tsv", "series.npy"),
    ],
)
def test_invalid_command_prints_one_line_and_creates_no_output(run_cli, series, arguments, message):
    output = run_cli(f"dtw series.npy {arguments}", 1)
    assert message in output
    assert output.count("\n") == 1
    assert [path.name for path in Path().iterdir()] == ["series.npy"]
