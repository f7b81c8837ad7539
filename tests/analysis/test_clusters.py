"""Clusters and their medoids, from full matrices and from stores of pairs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

import warpmill
from tests.support.distances import renumber_clusters
from tests.support.sequences import generate_related_sequences
from warpmill import WarpmillError, dtw_matrix


def generate_gene_pair(substitution_count):
    """Return two sequences of 100 bases that differ in `substitution_count` isolated positions."""
    (gene,) = generate_related_sequences(0, [100], "ACGT")
    variant = list(gene)
    for index in range(10, 10 + 4 * substitution_count, 4):
        variant[index] = gene[index].translate(str.maketrans("ACGT", "CATG"))
    return gene, "".join(variant)


@pytest.mark.parametrize("linkage", ["complete", "average", "single", "ward"])
def test_hierarchical_clusters_match_scipy(run_cli, series, linkage):
    run_cli("dtw series.npy -o m.zarr", tile_size=8)
    matrix = dtw_matrix(series).astype(float)
    merges = hierarchy.linkage(squareform(matrix), linkage)
    height = merges[20, 2]
    threshold = float(str(np.float32(height)))
    if linkage in ("average", "ward"):
        threshold += 1e-5  # These heights are not float32 values.
    linkage_flag = "--method hierarchical" if linkage == "complete" else f"--linkage {linkage}"
    for flag, scipy_arguments in (
        ("--clusters 5", (5, "maxclust")),
        (f"--threshold {threshold}", (height, "distance")),
    ):
        run_cli(f"cluster m.zarr {flag} {linkage_flag} -o out.tsv")
        table = pd.read_table("out.tsv")
        assert table.cluster.tolist() == renumber_clusters(hierarchy.fcluster(merges, *scipy_arguments))
        for _, members in table.groupby("cluster"):
            medoid = members.id.iloc[matrix[np.ix_(members.id, members.id)].sum(axis=1).argmin()]
            assert members.id[members.is_medoid].tolist() == [medoid]


def test_identity_threshold_is_inclusive_and_representatives_are_written(run_cli):
    gene, variant = generate_gene_pair(3)
    Path("in.fa").write_text(f">=a\n{gene}\n>b\n{variant}\n>c\n{gene[::-1]}\n")
    run_cli("nw in.fa --measure identity --gap-open 20 -o m.zarr")
    assert warpmill.cluster("m.zarr", threshold=0.9701).cluster.tolist() == [1, 2, 3]
    run_cli("cluster m.zarr --threshold 0.97 --method hierarchical -o out.tsv --representatives medoids.fa")
    assert Path("out.tsv").read_text() == "id\tcluster\tis_medoid\n'=a\t1\ttrue\nb\t1\tfalse\nc\t2\ttrue\n"
    assert warpmill.read("medoids.fa").ids == ["=a", "c"]
    assert warpmill.read("in.fa", labels="out.tsv").labels == ["1", "1", "2"]
    assert "would change the input" in run_cli("cluster m.zarr --clusters 1 -o out.tsv --representatives in.fa", 1)
    run_cli("cluster m.zarr --threshold 0.97 --linkage complete -o out.csv")
    assert Path("out.csv").read_text() == Path("out.tsv").read_text().replace("\t", ",")
    Path("in.fa").write_text(">=a\nA\n>b\nC\n>c\nG\n")
    assert "in.fa, has changed" in run_cli("cluster m.zarr --clusters 1 -o out.tsv --representatives medoids.fa", 1)


@pytest.mark.parametrize("substitution_count", [3, 10])
@pytest.mark.parametrize("reduction", [None, "threshold", "min_identity"])
@pytest.mark.parametrize("measure", ["distance", "identity"])
def test_min_identity_is_inclusive_in_every_store(run_cli, measure, reduction, substitution_count):
    gene, variant = generate_gene_pair(substitution_count)
    Path("in.fa").write_text(f">a\n{gene}\n>b\n{variant}\n>c\n{gene[::-1]}\n")
    min_identity = (100 - substitution_count) / 100
    threshold = min_identity if measure == "identity" else substitution_count / 100
    flags = {None: "", "threshold": f"--threshold {threshold}", "min_identity": f"--min-identity {min_identity}"}
    run_cli(f"nw in.fa --measure {measure} --gap-open 20 {flags[reduction]} -o m.zarr")
    run_cli(f"cluster m.zarr --min-identity {min_identity} -o out.tsv")
    assert pd.read_table("out.tsv").cluster.tolist() == [1, 1, 2]
    assert warpmill.cluster("m.zarr", min_identity=min_identity + 1e-4).cluster.tolist() == [1, 2, 3]
    if reduction:
        assert "min_identity 0.5 requires pairs" in run_cli("cluster m.zarr --min-identity 0.5 -o out.tsv", 1)
    else:
        assert warpmill.cluster("m.zarr", min_identity=0).cluster.tolist() == [1, 1, 1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_min_identity_is_inclusive_in_an_array(dtype):
    for percentage in range(1, 100):
        min_identity = percentage / 100
        for distance in (dtype((100 - percentage) / 100), 1 - dtype(min_identity)):
            matrix = np.array([[0, distance], [distance, 0]], dtype)
            assert warpmill.cluster(matrix, min_identity=min_identity).cluster.tolist() == [1, 1]
            assert warpmill.cluster(matrix, min_identity=min_identity + 1e-6).cluster.tolist() == [1, 2]


def test_identity_passed_as_distance_threshold_is_rejected(run_cli, series):
    Path("in.fa").write_text(">a\nGATTACA\n>b\nGACTACA\n")
    run_cli("nw in.fa -o m.zarr")
    assert "set min_identity to 0.97" in run_cli("cluster m.zarr --threshold 0.97 -o out.tsv", 1)
    run_cli("dtw series.npy -o series.zarr")
    assert "min_identity requires a matrix of kind nw" in run_cli(
        "cluster series.zarr --min-identity 0.9 -o out.tsv", 1
    )


def test_percentage_threshold_is_rejected(run_cli):
    Path("in.fa").write_text(">a\nGATTACA\n>b\nGACTACA\n")
    run_cli("nw in.fa -o m.zarr")
    for command in (
        "nw in.fa --threshold 3",
        "cluster m.zarr --threshold 3",
        "patterns m.zarr --min-support 1 --graph-threshold 3",
    ):
        assert "distance is in [0, 1]; specify 3% as 0.03" in run_cli(f"{command} -o out.tsv", 1)
    run_cli("nw in.fa --measure edits -o m.zarr")
    assert warpmill.cluster("m.zarr", threshold=3).cluster.tolist() == [1, 1]


def test_store_of_pairs_matches_single_linkage_clustering(run_cli, series):
    run_cli("dtw series.npy --threshold 3.6 -o pairs.zarr")
    for option, value in (("threshold", 3.6), ("threshold", 3.2), ("clusters", 20)):
        assert "single-linkage" in run_cli(f"cluster pairs.zarr --{option} {value} -o out.tsv")
        expected = warpmill.cluster(dtw_matrix(series), linkage="single", **{option: value})
        table = pd.read_table("out.tsv")
        assert table.cluster.tolist() == expected.cluster.tolist()
        assert table.is_medoid.sum() == table.cluster.max() > 1
    for flags, message in (
        ("--threshold 4", "excludes"),
        ("--clusters 1", "at least"),
        ("--clusters 9 --linkage ward", "requires the full matrix"),
    ):
        assert message in run_cli(f"cluster pairs.zarr {flags} -o out.tsv", 1)


@pytest.mark.parametrize("method", ["hierarchical", "kmedoids"])
@pytest.mark.parametrize("cluster_count", [1, 3, 6])
def test_tied_distances_yield_the_requested_cluster_count(method, cluster_count):
    table = warpmill.cluster(np.zeros((6, 6)), clusters=cluster_count, method=method)
    assert table.cluster.max() == table.is_medoid.sum() == cluster_count


def test_single_record_yields_one_cluster():
    assert warpmill.cluster([[0]], threshold=1).values.tolist() == [["0", 1, True]]
    with pytest.raises(WarpmillError, match=r"clusters \(2\) exceeds the record count \(1\)"):
        warpmill.cluster([[0]], clusters=2)
