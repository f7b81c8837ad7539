"""The split into a training set and a test set, through the command and Python."""

import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

import warpmill
from tests.support.amplicons import generate_reads, write_fasta

READS = generate_reads(100)


@pytest.mark.parametrize("pruning", ["always", "never"])
def test_no_close_pair_has_a_record_in_each_set(run_cli, device, pruning):
    write_fasta("reads.fa", READS)
    flags = f"--min-identity 0.96 --test-fraction 0.3 --seed 5 --device {device}"
    run_cli(f"split reads.fa {flags} -o out.tsv --train train.fa --test test.fa", tile_size=16, pruning=pruning)
    table = pd.read_table("out.tsv")
    train, test = warpmill.read("train.fa"), warpmill.read("test.fa")
    assert (len(train), len(test)) == (70, 30)
    assert test.ids == table.id[table.split == "test"].tolist()
    assert warpmill.nw_matrix(test, train).min() > 0.04
    is_connected = (warpmill.nw_matrix(READS) <= 0.04) | [[read == other for other in READS] for read in READS]
    assert table.component.tolist() == (connected_components(is_connected)[1] + 1).tolist()
    assert warpmill.split("reads.fa", min_identity=0.96, test_fraction=0.3, seed=5).equals(table)


def test_seed_changes_the_split_and_not_the_components():
    first_table, second_table = (warpmill.split(READS, threshold=0.04, seed=seed) for seed in (0, 1))
    assert first_table.component.equals(second_table.component)
    assert not first_table.split.equals(second_table.split)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "exactly one of min_identity and threshold"),
        ({"min_identity": 30}, "30% as 0.3"),
        ({"min_identity": 0.3, "test_fraction": 1}, "test_fraction"),
        ({"threshold": 9, "measure": "score"}, "requires distances"),
        ({"min_identity": 0}, "close pairs connect all 100 records"),
    ],
)
def test_invalid_request_is_rejected(options, message):
    with pytest.raises(warpmill.WarpmillError, match=message):
        warpmill.split(READS, **options)


def test_matrix_store_is_rejected(tmp_path):
    warpmill.nw_matrix(READS[:3], output=tmp_path / "matrix.zarr")
    with pytest.raises(warpmill.WarpmillError, match="got a matrix store"):
        warpmill.split(tmp_path / "matrix.zarr", min_identity=0.9)
