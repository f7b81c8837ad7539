"""Reading nanopore signals, trimming their leader, and segmenting them into events."""

import logging
import shutil

import numpy as np
import pytest

import warpmill
from warpmill import WarpmillError
from warpmill.datasets.events import compute_event_means
from warpmill.datasets.leaders import find_trim_lengths

RNA_STEM = "FAN41461_pass_496845aa_0"
RNA_LEADER = "direct_rna_leader_float.txt"
RNA_TRIM_LENGTHS = [1841, 2664, 1592, 1476, 1034, 3562, 3449, 2872, 4458, 2282, 1838]


@pytest.fixture
def nanopore_directory(data_directory):
    pytest.importorskip("pyslow5")
    return data_directory / "nanopore"


def generate_signal(rng, levels):
    """Return `levels` with random durations and noise."""
    signal = levels.repeat(rng.integers(10, 40, len(levels)))
    return signal + rng.normal(0, 0.15, len(signal))


@pytest.mark.parametrize("units", ["pA", "raw"])
@pytest.mark.parametrize(
    "names", [("b1.pod5", "b1.blow5", "b1_ascii.slow5"), (f"{RNA_STEM}.blow5", f"{RNA_STEM}.fast5")]
)
def test_all_formats_decode_to_equal_signals(nanopore_directory, names, units):
    expected = warpmill.read(nanopore_directory / names[0], signal_units=units)
    assert (np.median(expected.values) > 300) == (units == "raw")
    for name in names[1:]:
        actual = warpmill.read(nanopore_directory / name, signal_units=units)
        assert actual.compute_digest() == expected.compute_digest()


@pytest.mark.parametrize("name", ["b1.pod5", "b1.blow5", "b1_ascii.slow5", f"{RNA_STEM}.fast5"])
def test_corrupt_file_is_rejected(nanopore_directory, tmp_path, name):
    valid_content = (nanopore_directory / name).read_bytes()
    path = tmp_path / name
    for content in (valid_content[: len(valid_content) // 2], b"not signals\n"):
        path.write_bytes(content)
        with pytest.raises(WarpmillError, match=name):
            warpmill.read(path)


def test_error_names_the_corrupt_file_of_a_directory(nanopore_directory, tmp_path):
    for stem in "abc":
        shutil.copyfile(nanopore_directory / "b1.blow5", tmp_path / f"{stem}.blow5")
    assert len(warpmill.read(tmp_path)) == 3 * len(warpmill.read(nanopore_directory / "b1.blow5"))
    (tmp_path / "b.blow5").write_text("not signals")
    with pytest.raises(WarpmillError, match=r"b\.blow5: .*valid BLOW5 header"):
        warpmill.read(tmp_path)


def test_rna_leader_is_trimmed_in_matching_units(nanopore_directory, tmp_path):
    shutil.copy(nanopore_directory / f"{RNA_STEM}.blow5", tmp_path)
    leader_path = nanopore_directory / RNA_LEADER
    untrimmed_reads = warpmill.read(tmp_path, signal_units="raw")
    trimmed_reads = warpmill.read(tmp_path, signal_units="raw", trim_leader=leader_path)
    assert (untrimmed_reads.lengths - trimmed_reads.lengths).tolist() == trimmed_reads.trim_lengths == RNA_TRIM_LENGTHS
    with pytest.raises(WarpmillError, match="signal_units"):
        warpmill.read(tmp_path, trim_leader=leader_path)


def test_real_reads_without_the_leader_are_not_trimmed(nanopore_directory):
    leader_path = nanopore_directory / RNA_LEADER
    dna_reads = warpmill.read(nanopore_directory / "b1.blow5", signal_units="raw", trim_leader=leader_path)
    assert dna_reads.trim_lengths == [0] * 4
    rna_reads = warpmill.read(nanopore_directory / f"{RNA_STEM}.blow5", signal_units="raw")
    transcripts = [rna_reads[row][start:] for row, start in [(1, 4500), (2, 6000), (3, 4400), (5, 3600)]]
    assert find_trim_lengths(warpmill.read(leader_path)[0], transcripts) == [0] * 4


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-6, 0), (1e6, -1e8)])
def test_leader_detection_is_independent_of_units_and_batch(scale, offset):
    rng = np.random.default_rng(0)
    leader_levels = rng.normal(size=30)
    prefixes = [generate_signal(rng, leader_levels) for _ in range(20)]
    bodies = [generate_signal(rng, rng.normal(size=200)) for _ in range(20)]
    reads = [*map(np.append, prefixes, bodies), *bodies, rng.normal(size=3000), np.zeros(3000), np.ones(1)]
    leader = leader_levels.repeat(20)
    expected = [find_trim_lengths(leader, [read])[0] for read in reads]
    np.testing.assert_allclose(expected[:20], list(map(len, prefixes)), atol=40)
    assert np.count_nonzero(expected[20:40]) <= 2  # Leader detection has a nonzero false positive rate.
    assert expected[40:] == [0, 0, 0]
    assert find_trim_lengths(leader * scale + offset, [read * scale + offset for read in reads]) == expected


def test_warped_leader_is_trimmed_and_events_are_detected(tmp_path, caplog, monkeypatch):
    rng = np.random.default_rng(0)
    levels = np.cumsum(rng.choice([-1, 1], 50) * rng.uniform(8, 12, 50))
    signal = np.r_[np.repeat([40, -60, 90], [30, 5, 80]), levels.repeat(rng.integers(8, 400, 50))]
    signal += rng.normal(size=len(signal))
    np.save(tmp_path / "in.npy", [signal, np.r_[signal[115:], [np.nan] * 115]])
    np.savetxt(tmp_path / "leader.txt", np.repeat([40, -60, 90], 40))
    monkeypatch.setattr(logging.getLogger("warpmill"), "propagate", True)
    with caplog.at_level(logging.INFO, "warpmill"):
        events = warpmill.read(tmp_path / "in.npy", trim_leader=tmp_path / "leader.txt", segment=True)
    assert 36 <= events.trim_lengths[0] <= 115  # An open end may stop anywhere in the last level.
    np.testing.assert_allclose(events[0][-50:], levels, atol=1.2)
    assert events.trim_lengths[1] == 0
    assert "1: no leader was detected" in caplog.text


def test_constant_leader_is_rejected(tmp_path, series):
    np.savetxt(tmp_path / "leader.txt", np.zeros(10))
    with pytest.raises(WarpmillError, match="two distinct values"):
        warpmill.read(tmp_path / "series.npy", trim_leader=tmp_path / "leader.txt")


def test_constant_or_short_signal_is_one_event(tmp_path):
    np.save(tmp_path / "in.npy", [[3.0] * 1000, [1, 2] + [np.nan] * 998])
    assert [events.tolist() for events in warpmill.read(tmp_path / "in.npy", segment=5)] == [[3], [1.5]]


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_events_are_independent_of_units(tmp_path, scale):
    np.save(tmp_path / "in.npy", np.repeat([1.0, 5, 2], 20) * scale)
    np.testing.assert_allclose(warpmill.read(tmp_path / "in.npy", segment=5)[0] / scale, [1, 5, 2])


def test_events_are_independent_of_step_size():
    rng = np.random.default_rng(0)
    signal = generate_signal(rng, rng.normal(size=50))
    np.testing.assert_array_equal(compute_event_means(signal, 5, step_sample_count=7), compute_event_means(signal, 5))
