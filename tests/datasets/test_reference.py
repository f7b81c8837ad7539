"""The reading options of a reference file."""

from pathlib import Path

import numpy as np
import pytest

import warpmill


@pytest.fixture
def signals(run_cli):
    """Write two files of raw signals, whose levels last for ten samples."""
    generator = np.random.default_rng(0)
    for name in ("reads", "other"):
        values = generator.normal(size=(6, 12)).repeat(10, axis=1) + generator.normal(0, 0.01, (6, 120))
        np.savetxt(f"{name}.tsv", values, delimiter="\t")


def assert_store_equals_dtw_matrix(query, reference):
    np.testing.assert_array_equal(warpmill.open("out.zarr").matrix, warpmill.dtw_matrix(query, reference))


@pytest.mark.parametrize("reference", ["consensus.tsv", "consensus.npy", "elsewhere/medoids.tsv"])
def test_derived_reference_is_not_segmented_again(run_cli, signals, reference):
    run_cli("dtw reads.tsv --segment 5 -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv --representatives elsewhere/medoids.tsv")
    if reference.startswith("consensus"):
        run_cli(f"consensus reads.tsv --clusters-from clusters.tsv -o {reference}")
    run_cli(f"dtw reads.tsv {reference} --segment 5 -o out.zarr")
    assert warpmill.read(reference).lengths.tolist() == [12, 12]
    assert_store_equals_dtw_matrix(warpmill.read("reads.tsv", segment=5), warpmill.read(reference))


def test_preprocessing_of_another_reference_requires_explicit_option(run_cli, signals):
    command = "dtw reads.tsv other.tsv --segment 5 -o out.zarr"
    message = run_cli(command, 1)
    for flag, segment in (("--reference-segment 5", 5), ("--reference-segment none", None)):
        assert flag in message
        run_cli(f"{command} {flag}")
        assert_store_equals_dtw_matrix(
            warpmill.read("reads.tsv", segment=5), warpmill.read("other.tsv", segment=segment)
        )


def test_layout_options_are_inherited_where_they_apply_and_can_be_overridden(run_cli, series):
    Path("test.csv").write_text("1,5,6,7\n2,7,8,9\n")
    Path("train.csv").write_text("2,7,8,8\n1,5,6,6\n")
    run_cli("dtw test.csv train.csv --first-column label -o out.zarr")
    assert warpmill.accuracy("out.zarr") == 1
    run_cli("dtw test.csv train.csv --first-column label --reference-first-column value -o out.zarr")
    assert_store_equals_dtw_matrix([[5, 6, 7], [7, 8, 9]], [[2, 7, 8, 8], [1, 5, 6, 6]])
    run_cli("dtw test.csv series.npy --first-column label -o out.zarr")
    assert warpmill.open("out.zarr").matrix.shape == (2, 37)


@pytest.mark.parametrize("name", ["shapes_TEST.tsv", "shapes.tsv"])
def test_medoids_classify_their_source_table_correctly(run_cli, name):
    Path(name).write_text("1\t0.5\t0.5\n1\t0.5\t0.75\n2\t9.5\t9.5\n2\t9.5\t9.25\n")
    flags = "" if "TEST" in name else "--first-column label"
    run_cli(f"dtw {name} {flags} -o m.zarr")
    run_cli("cluster m.zarr --clusters 2 -o clusters.tsv --representatives medoids.tsv")
    run_cli(f"dtw {name} medoids.tsv {flags} -o out.zarr")
    assert warpmill.open("out.zarr").reference.values.tolist() == ["0", "2"]
    assert warpmill.accuracy("out.zarr") == 1
