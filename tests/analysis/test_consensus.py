"""Consensus series by DTW barycentre averaging."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.reference import dtw as reference
from warpmill import consensus, dtw_matrix, dtw_path
from warpmill.analysis.consensus import iter_position_rows

OPEN_MODES = ["open_start", "open_end", "open"]


def generate_warped_sines(series_count, length):
    rng = np.random.default_rng(0)
    times = np.sort(rng.random((series_count, length)), axis=1)
    return np.sin(9 * times) + 0.1 * rng.normal(size=times.shape)


def generate_fragments(intervals, channel_count=1):
    """Return a smooth signal of 600 samples, and a noisy, randomly warped copy of each of its `intervals`."""
    rng = np.random.default_rng(0)
    signal = np.stack([np.convolve(rng.normal(size=608), np.hanning(9), "valid") for _ in range(channel_count)], 1)
    signal /= signal.std()
    fragments = []
    for start, stop in intervals:
        indices = np.arange(start, stop).repeat(rng.choice([1, 2], stop - start, p=[0.9, 0.1]))
        fragments.append(signal[indices] + rng.normal(0, 0.1, (len(indices), channel_count)))
    return signal, fragments


def assert_spans_members(result, members):
    for path, member in zip(result.paths, members, strict=True):
        assert np.unique(path[:, 1]).tolist() == list(range(len(member)))
    assert len(result.series) >= max(map(len, members))
    assert result.coverage.min() >= 1


def test_averaging_starts_at_the_medoid_and_cost_never_increases(device):
    series = generate_warped_sines(9, 30)
    expected = series[dtw_matrix(series, device="cpu").sum(axis=1).argmin()]
    for _ in range(3):
        aligned_samples = [(i, member[j]) for member in series for i, j in reference.dtw_path(expected, member)[1]]
        expected = pd.DataFrame(aligned_samples).groupby(0)[1].mean().to_numpy()
    (result,) = consensus(series, rounds=3, device=device)
    np.testing.assert_allclose(result.series, expected, rtol=1e-12)
    assert result.stopped == "at the round limit"
    assert [path.tolist() for path in result.paths] == [reference.dtw_path(expected, member)[1] for member in series]
    (result,) = consensus(series, rounds=200, device=device)
    assert result.stopped == "converged"
    assert (np.diff(result.costs) < 1e-12).all()


def test_consensus_matches_tslearn(device):
    barycenters = pytest.importorskip("tslearn.barycenters")
    series = generate_warped_sines(12, 60)
    medoid = series[dtw_matrix(series, device="cpu").sum(axis=1).argmin()]
    expected = barycenters.dtw_barycenter_averaging(series, init_barycenter=medoid.copy(), max_iter=5, tol=0)
    np.testing.assert_allclose(consensus(series, rounds=5, device=device)[0].series, expected[:, 0], rtol=1e-9)


def test_open_consensus_includes_overhangs_on_both_ends(device):
    motif = np.sin(np.arange(20) / 2)
    series = [motif, np.r_[[9] * 7, motif + 0.01], np.r_[motif - 0.01, [-9] * 30]]
    clusters = pd.DataFrame({"cluster": 1, "is_medoid": [True, False, False]})
    (result,) = consensus(series, clusters, mode="open", device=device)
    np.testing.assert_allclose(result.series, np.r_[[9] * 7, motif, [-9] * 30], atol=1e-12)
    assert [path[0].tolist() for path in result.paths] == [[7, 0], [0, 0], [7, 0]]
    assert result.coverage.tolist() == [1] * 7 + [3] * 20 + [1] * 30


@pytest.mark.parametrize("channel_count", [1, 2])
@pytest.mark.parametrize(
    ("mode", "intervals"),
    [
        ("open_end", [(0, 100), (0, 110), (0, 90), (0, 350), (0, 600)]),
        ("open_start", [(500, 600), (490, 600), (510, 600), (250, 600), (0, 600)]),
        ("open", [(250, 350), (0, 360), (240, 600), (200, 400)]),
        ("open", [(400, 600), (0, 200), (200, 420), (100, 300), (300, 500)]),
    ],
)
def test_open_consensus_recovers_a_signal_from_its_fragments(device, mode, intervals, channel_count):
    signal, fragments = generate_fragments(intervals, channel_count)
    (result,) = consensus(fragments, mode=mode, device=device)
    assert_spans_members(result, fragments)
    assert 600 <= len(result.series) <= 700
    distance, _ = dtw_path(result.series, signal, normalize="rms", device="cpu")
    assert distance < 0.1 * channel_count**0.5
    assert (np.diff(result.costs) < 1e-9).all()


@pytest.mark.parametrize(("mode", "step"), [("open_end", 1), ("open_start", -1)])
def test_shorter_time_compressed_member_extends_the_consensus(mode, step):
    signal = np.random.default_rng(0).normal(size=100)
    (result,) = consensus([signal[:50].repeat(3)[::step], signal[::step]], mode=mode)
    np.testing.assert_allclose(result.series[::step], np.r_[signal[:50].repeat(3), signal[50:]])


@pytest.mark.parametrize("mode", OPEN_MODES)
def test_noise_does_not_extend_the_consensus(mode):
    rng = np.random.default_rng(0)
    series = np.sin(np.arange(200) / 20) + rng.normal(0, 0.2, (40, 200))
    assert len(consensus(series, mode=mode, rounds=2)[0].series) == 200


@pytest.mark.parametrize("mode", OPEN_MODES)
def test_open_clusters_are_averaged_independently(mode):
    _, fragments = generate_fragments([(0, 200), (100, 300), (0, 90), (300, 500), (400, 600), (7, 8), (50, 80)])
    results = consensus(fragments, list("aaabbcd"), mode=mode)
    for result in results:
        members = [fragments[int(member)] for member in result.members]
        assert_spans_members(result, members)
        np.testing.assert_array_equal(result.series, consensus(members, mode=mode)[0].series)


def test_consensus_spans_nanopore_reads(data_directory):
    pytest.importorskip("pyslow5")
    reads = warpmill.read(
        data_directory / "nanopore" / "FAN41461_pass_496845aa_0.blow5",
        signal_units="raw",
        trim_leader=data_directory / "nanopore" / "direct_rna_leader_float.txt",
        segment=10,
    )
    clusters = warpmill.cluster(dtw_matrix(reads, mode="open_end", znorm=True), clusters=3)
    for result in consensus(reads, clusters, mode="open_end", znorm=True):
        assert_spans_members(result, [reads[reads.ids.index(member)] for member in result.members])
        assert result.coverage[0] == len(result.members)


@pytest.mark.parametrize("mode", ["global", "open"])
@pytest.mark.parametrize(("channel_count", "spread_columns"), [(1, ["spread"]), (2, ["spread_0", "spread_1"])])
def test_coverage_and_spread_match_aligned_sample_statistics(mode, channel_count, spread_columns):
    _, fragments = generate_fragments([(0, 60), (10, 50), (30, 80)], channel_count)
    (result,) = consensus(fragments, mode=mode)
    assert result.spread.shape == result.series.shape
    columns, rows = iter_position_rows([result])
    assert columns == ["cluster", "consensus_index", "coverage", *spread_columns]
    for position, row in zip(range(len(result.series)), rows, strict=True):
        samples = [
            member[path[path[:, 0] == position, 1]] for member, path in zip(fragments, result.paths, strict=True)
        ]
        assert row[:3] == ("1", position, np.count_nonzero(list(map(len, samples))))
        assert row[3:] == pytest.approx(np.concatenate(samples).std(axis=0))


@pytest.mark.parametrize(("channel_count", "output_name"), [(1, "out.csv"), (2, "out.ts")])
def test_command_writes_each_consensus_and_its_paths(run_cli, channel_count, output_name):
    series = generate_warped_sines(7 * channel_count, 20).reshape(7, 20, channel_count)
    np.save("in.npy", series)
    run_cli("dtw in.npy -o matrix.zarr")
    run_cli("cluster matrix.zarr --clusters 3 -o clusters.tsv")
    run_cli(f"consensus in.npy --clusters-from clusters.tsv --paths paths.tsv -o {output_name}")
    expected = consensus(series, warpmill.cluster("matrix.zarr", clusters=3))
    np.testing.assert_array_equal(list(warpmill.read(output_name)), [result.series for result in expected])
    first_path = pd.read_table("paths.tsv").query("id == 0")[["consensus_index", "member_index"]]
    np.testing.assert_array_equal(first_path, expected[0].paths[0])
    Path("clusters.tsv").write_text("id\tcluster\n0\ta\n")
    assert "record '1' has no label" in run_cli(f"consensus in.npy --clusters-from clusters.tsv -o {output_name}", 1)


def test_clusters_are_matched_with_series_in_any_order(run_cli, series):
    pd.DataFrame(series, [f"s{row}" for row in range(len(series))]).to_csv("in.csv")
    run_cli("dtw in.csv -o m.zarr")
    run_cli("cluster m.zarr --clusters 3 -o clusters.csv")
    records = warpmill.read("in.csv")
    id_table = warpmill.cluster("m.zarr", clusters=3)
    expected = id_table.groupby("cluster").id.agg(list).tolist()
    shuffled_id_table = id_table.sample(frac=1, random_state=0)
    shuffled_row_table = warpmill.cluster(dtw_matrix(records), clusters=3).sample(frac=1, random_state=0)
    indexed_table = shuffled_id_table.set_index("id")
    for clusters in (
        shuffled_id_table,
        shuffled_row_table,
        indexed_table,
        indexed_table.cluster,
        dict(indexed_table.cluster),
        shuffled_row_table.cluster,
        "clusters.csv",
    ):
        assert [result.members for result in consensus(records, clusters, rounds=1)] == expected
    with pytest.raises(warpmill.WarpmillError, match="no column named cluster"):
        consensus(records, id_table[["id"]])
    with pytest.raises(warpmill.WarpmillError, match="no row for the series"):
        consensus(records, id_table.assign(id="x"))
    with pytest.raises(warpmill.WarpmillError, match="ids are ambiguous"):
        consensus(warpmill.read("series.npy")[::-1], shuffled_row_table)
