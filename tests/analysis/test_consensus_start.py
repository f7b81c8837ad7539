"""A consensus from a specified start or length."""

from pathlib import Path

import numpy as np
import pytest

import warpmill
from warpmill import WarpmillError


@pytest.mark.parametrize("mode", ["global", "open"])
def test_start_is_resampled_to_length(series, mode, device):
    (result,) = warpmill.consensus(series, start=[0, 4], length=5, rounds=0, mode=mode, device=device)
    assert result.series.tolist() == [0, 1, 2, 3, 4]
    for length in (1, 10, 40):
        (result,) = warpmill.consensus(series, length=length, rounds=3, mode=mode, device=device)
        assert result.series.shape == (length,)
        assert result.costs[-1] < result.costs[0]


def test_previous_consensus_is_continued_by_id(run_cli, series):
    clusters = ["b", "a"] * 18 + ["c"]
    np.savetxt("clusters.csv", list(enumerate(clusters)), "%s", delimiter=",")
    command = "consensus series.npy --clusters-from clusters.csv --rounds 1"
    run_cli(f"{command} -o first.tsv")
    header, *rows = Path("first.tsv").read_text().splitlines(keepends=True)
    Path("reversed.tsv").write_text("".join([header, *reversed(rows)]))
    run_cli(f"{command} --start reversed.tsv -o second.tsv")
    expected = [result.series for result in warpmill.consensus(series, clusters, rounds=2)]
    np.testing.assert_array_equal(list(warpmill.read("second.tsv")), expected)


def test_previous_result_is_continued_by_cluster(series):
    clusters = ["b", "a"] * 18 + ["c"]
    previous_results = warpmill.consensus(series, clusters, rounds=1)
    actual = warpmill.consensus(series, clusters, start=previous_results[::-1], rounds=1)
    expected = warpmill.consensus(series, clusters, rounds=2)
    np.testing.assert_array_equal([result.series for result in actual], [result.series for result in expected])


@pytest.mark.parametrize("channel_axis", [None, -2])
def test_two_dimensional_start_is_one_multichannel_series(channel_axis):
    values = np.random.default_rng(0).normal(size=(4, 9, 2))
    series = values if channel_axis is None else values.transpose(0, 2, 1)
    (result,) = warpmill.consensus(series, start=series[1], rounds=0, channel_axis=channel_axis)
    np.testing.assert_array_equal(result.series, values[1])
    (result,) = warpmill.consensus(series, start=result, rounds=0, channel_axis=channel_axis)
    np.testing.assert_array_equal(result.series, values[1])


@pytest.mark.parametrize(
    ("start", "message"),
    [(np.zeros((2, 5)), "one per cluster"), (np.zeros((1, 5, 2)), "channel count"), ([0, np.inf], "start: record")],
)
def test_invalid_start_is_rejected(series, start, message):
    with pytest.raises(WarpmillError, match=message):
        warpmill.consensus(series, start=start)


def test_shared_options_are_inherited_from_an_elastic_matrix(series):
    options = {"window": 2, "znorm": True}
    clusters = warpmill.cluster(
        warpmill.pairwise_distances(series, metric="ddtw", labelled=True, **options), clusters=1
    )
    (actual,) = warpmill.consensus(series, clusters, start=series[0], rounds=1)
    (expected,) = warpmill.consensus(series, start=series[0], rounds=1, **options)
    np.testing.assert_array_equal(actual.series, expected.series)
