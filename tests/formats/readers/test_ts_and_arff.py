"""The formats of the UEA and UCR archives."""

import numpy as np
import pytest

from tests.support.readers import RAGGED_SERIES, list_samples, read_text, write_text
from warpmill import WarpmillError, read
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers import ts

TS = "# note\n@problemName x\n@classLabel true a b\n@data\n0.5,1.25,-2:a\n3.5,4:b\n1000.25,0,7:a\n"
ARFF_HEADER = (
    "@relation x\n@attribute t1 numeric\n@attribute t2 numeric\n@attribute t3 numeric\n@attribute c {a,b}\n@data\n"
)
ARFF = ARFF_HEADER + "0.5,1.25,-2,a\n3.5,4,?,b\n1000.25,0,7,a\n"


@pytest.mark.parametrize(("filename", "text"), [("x.ts", TS), ("x.arff", ARFF)], ids=["ts", "arff"])
def test_series_and_labels_are_read(tmp_path, filename, text):
    series = read_text(tmp_path / filename, text)
    assert list_samples(series) == RAGGED_SERIES
    assert series.labels == ["a", "b", "a"]


def test_colons_separate_channels(tmp_path):
    assert list_samples(read_text(tmp_path / "x.ts", "@classLabel false\n@data\n1,2:3,4\n")) == [[[1, 3], [2, 4]]]


@pytest.mark.parametrize(
    ("filename", "text", "message"),
    [("x.ts", TS.replace("4:b", "4"), "line 6"), ("x.arff", ARFF_HEADER + "1,2\n", "line 7")],
    ids=["ts", "arff"],
)
def test_invalid_record_is_rejected_with_line_number(tmp_path, filename, text, message):
    with pytest.raises(WarpmillError, match=f"{filename}: {message}"):
        read_text(tmp_path / filename, text)


def test_values_and_line_numbers_are_independent_of_batch_size(tmp_path):
    def read_in_small_batches(text):
        return ts.read_file(write_text(tmp_path / "x.ts", text), ReadOptions(), batch_size=3)

    rows = [[index + 0.5] * (1 + index % 9) for index in range(40)]
    text = "@data\n" + "\n".join(",".join(map(str, row)) for row in rows)
    assert list_samples(read_in_small_batches(text)) == rows
    with pytest.raises(WarpmillError, match="line 35: 'invalid' is not a number"):
        read_in_small_batches(text.replace(",33.5", ",invalid", 1))


def test_public_archive_files_are_read(data_directory):
    directory = data_directory / "series"
    expected = read(directory / "GunPoint_TRAIN.tsv")
    for extension in ("ts", "arff"):
        actual = read(directory / f"GunPoint_TRAIN.{extension}")
        np.testing.assert_allclose(actual.values, expected.values, atol=1e-6)
        assert actual.labels == expected.labels
    assert read(directory / "BasicMotions_TRAIN.ts")[0].shape == (100, 6)
    gestures = read(directory / "PickupGestureWiimoteZ_TRAIN.tsv")
    assert (gestures.lengths.min(), gestures.lengths.max()) == (29, 361)
    assert not np.isnan(gestures.values).any()
    assert np.isnan(read(directory / "DodgerLoopGame_TRAIN.tsv").values).any()
    assert read(directory / "UnitTestTimeStamps_TRAIN.ts").lengths.min() > 1
