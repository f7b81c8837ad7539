"""`window: learn`: the search, and the reuse of its result."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pytest

import warpmill
from warpmill import WarpmillError, dtw_matrix
from warpmill.execution.options import Shard

LEARNING_MESSAGE = "leave-one-out errors"
COMMAND = "dtw test.ts train.ts --window learn --neighbors 1 -o m.zarr"


def count_errors(matrix, labels):
    np.fill_diagonal(matrix, np.inf)
    return int((labels[matrix.argmin(axis=1)] != labels).sum())


def generate_labelled_series(record_count, seed):
    """Return integer walks of unequal lengths, which have tied distances, and noisy labels of their shape."""
    generator = np.random.default_rng(seed)
    series = [generator.integers(-1, 2, generator.integers(17, 21)).cumsum() for _ in range(record_count)]
    labels = np.array([np.sign(np.ptp(values) - 4 + generator.integers(-1, 2)) for values in series])
    labels[-1] = 2  # A class with one member.
    return series, labels


@pytest.mark.parametrize(("metric", "record_count"), [("dtw", 400), ("ddtw", 40)])
def test_learned_window_equals_exhaustive_search(device, metric, record_count):
    series, labels = generate_labelled_series(record_count, 0)
    compute_matrix = partial(warpmill.pairwise_distances, series, metric=metric, device=device)
    error_counts = [count_errors(compute_matrix(window=f"{index}%"), labels) for index in range(101)]
    result = compute_matrix(window="learn", query_labels=labels, labelled=True)
    assert result.attrs["options"]["window"] == f"{np.argmin(error_counts)}%"
    assert result.attrs["learned_window"]["errors"] == min(error_counts)
    np.testing.assert_array_equal(result.matrix, compute_matrix(window=result.attrs["options"]["window"]))


@pytest.mark.parametrize(
    ("name", "options", "window", "error_rate"),
    [
        ("ECG200", {}, "0%", 0.12),
        ("FaceFour", {}, "2%", 0.1136),
        ("GunPoint", {}, "0%", 0.0867),
        ("Lightning7", {}, "5%", 0.2877),
        ("SyntheticControl", {}, "6%", 0.0167),
        ("Trace", {}, "3%", 0.01),
        ("DodgerLoopGame", {"znorm": True, "missing": "interpolate"}, "1%", 0.0725),
    ],
)
def test_window_and_error_rate_match_ucr_archive(data_directory, name, options, window, error_rate):
    test, train = (warpmill.read(data_directory / "series" / f"{name}_{split}.tsv") for split in ("TEST", "TRAIN"))
    result = dtw_matrix(test, train, window="learn", neighbors=1, labelled=True, **options)
    assert result.attrs["options"]["window"] == window
    assert round(1 - warpmill.accuracy(result), 4) == error_rate


def test_window_is_learned_once_by_shards_dry_runs_and_reruns(run_cli):
    run_cli("generate cbf --count 12 --length 32 -o train.ts")
    run_cli("generate cbf --count 9 --length 32 --seed 2 -o test.ts")
    assert "not learned yet" in run_cli(f"{COMMAND} --dry-run")
    assert LEARNING_MESSAGE in run_cli(COMMAND, shard=Shard(0, 2))
    assert "not learned yet" not in run_cli(f"{COMMAND} --dry-run")
    assert LEARNING_MESSAGE not in run_cli(COMMAND, shard=Shard(1, 2))
    assert LEARNING_MESSAGE not in run_cli(COMMAND)
    assert sorted(path.name for path in Path().glob("*m.zarr*")) == [".m.zarr.done", "m.zarr"]
    run_cli("generate cbf --count 9 --length 32 --seed 3 -o test.ts")
    assert LEARNING_MESSAGE not in run_cli(COMMAND)
    assert LEARNING_MESSAGE in run_cli(f"{COMMAND} --znorm")
    run_cli(COMMAND.replace("learn", "3"))
    assert "learned_window" not in warpmill.open("m.zarr").attrs


def test_consensus_uses_the_learned_window(run_cli):
    run_cli("generate cbf --count 12 --length 32 -o train.ts")
    series = warpmill.read("train.ts")
    window = dtw_matrix(series, window="learn", labelled=True).attrs["options"]["window"]
    actual, expected = (warpmill.consensus(series, window=value)[0].series for value in ("learn", window))
    np.testing.assert_array_equal(actual, expected)
    for labels in (None, ["a"] * len(series), series.ids):
        with pytest.raises(WarpmillError, match="requires labels with at least 2 classes"):
            dtw_matrix(replace(series, labels=labels), window="learn")
