"""Every file of records reads back unchanged without reading options."""

import csv
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from tests.support.readers import list_samples, read_text, write_text
from warpmill import WarpmillError, read
from warpmill.core.collection import create_sequence_collection, create_series_collection
from warpmill.formats.writers.records import RECORD_EXTENSIONS, write_records

# Ids and labels that resemble numbers, times, column names, comments, formulas or the syntax of a format.
KEYS = [
    *("17", "1.5", "010", "0", "1", "1.0", "-3", "+3", "1e5", "nan", "NA", "?", "2020-01-09", "9:58"),
    *("id", "label", "time", "Total", "float32_0", "#x", "# x", "#REF!", "%x", "@data", ">x", "sep=;"),
    *("=1+1", "'=1+1", "''=1+1", "'a", "'-3", "-x", '"', '"a"', 'a"b', "a,b", "1;2;3", "a\tb", "\tx", "a:b"),
    *("a b", "a_b", " a", "a ", " ", "a\nb", "a\r\nb", "a,\n\nb", "a\\nb", "a%20b", "Ærø", "a\u2028b"),
    "a warpmill_id=b",
]
STEMS = ["x", "x_TRAIN", "x_TEST"]
COMPRESSION_SUFFIXES = ["", ".gz", ".bz2", ".xz", ".zst"]
ROUND_TRIP_COUNT = 150
TABLE = 'id,label,float32_0,float32_1\n17,a,0.1,2\n"#x",1.0,3\n'


def draw_item(rng, items):
    return items[rng.integers(len(items))]


def draw_keys(rng, key_count):
    """Return distinct items of KEYS, some of them concatenated."""
    keys = set()
    while len(keys) < key_count:
        keys.add("".join(draw_item(rng, KEYS) for _ in range(draw_item(rng, [1, 1, 1, 2]))))
    return [sorted(keys)[index] for index in rng.permutation(key_count)]


def draw_samples(rng, shape, dtype):
    """Return a series of integers, an increasing range, normal deviates or arbitrary bit patterns."""
    sample_count = int(np.prod(shape))
    match rng.integers(4):
        case 0:
            samples = rng.integers(-9, 2000, sample_count)
        case 1:
            samples = np.arange(sample_count) + draw_item(rng, [0, 2019])
        case 2:
            samples = rng.normal(size=sample_count)
        case _:
            samples = np.frombuffer(rng.bytes(sample_count * dtype.itemsize), dtype)
            samples = np.where(np.isnan(samples), dtype.type(np.nan), samples)
    return samples.astype(dtype).reshape(shape)


def draw_series(rng, max_channel_count):
    series_count = draw_item(rng, [1, 2, 6])
    channel_count = rng.integers(1, max_channel_count + 1)
    dtype = np.dtype(draw_item(rng, ["float32", "float64"]))
    lengths = np.resize(rng.integers(7, size=draw_item(rng, [1, series_count])), series_count)
    arrays = [draw_samples(rng, (length, channel_count), dtype) for length in lengths]
    labels = [draw_item(rng, [*KEYS, ""]) for _ in arrays] if rng.integers(2) else None
    return create_series_collection(arrays, draw_keys(rng, series_count), labels, channel_axis=-1)


def round_trip_records(rng, records, directory, extension):
    """Write `records` in parts to a file with a random name and compression, and read that file."""
    compression_suffix = "" if extension == ".npy" else draw_item(rng, COMPRESSION_SUFFIXES)
    path = directory / f"{draw_item(rng, STEMS)}{extension}{compression_suffix}"
    part_size = draw_item(rng, [1, 2, 6])
    write_records(
        (records.slice_records(start, start + part_size) for start in range(0, len(records), part_size)), path
    )
    return read(path)


@pytest.mark.parametrize("extension", RECORD_EXTENSIONS["series"])
def test_random_series_are_preserved_by_round_trip(tmp_path, extension):
    rng = np.random.default_rng(0)
    for _ in range(ROUND_TRIP_COUNT):
        expected = draw_series(rng, max_channel_count=4 if extension in (".ts", ".npy") else 1)
        actual = round_trip_records(rng, expected, tmp_path, extension)
        assert actual.lengths.tolist() == expected.lengths.tolist()
        assert (actual.values.dtype, actual.values.shape) == (expected.values.dtype, expected.values.shape)
        assert actual.values.tobytes() == expected.values.tobytes()
        if extension != ".npy":
            assert actual.ids == expected.ids
            assert actual.labels == expected.labels


@pytest.mark.parametrize("extension", RECORD_EXTENSIONS["sequences"])
def test_random_sequences_are_preserved_by_round_trip(tmp_path, extension):
    rng = np.random.default_rng(0)
    for _ in range(ROUND_TRIP_COUNT):
        ids = draw_keys(rng, draw_item(rng, [1, 5]))
        sequences = ["".join(rng.choice(list("ACGTNacgt*-"), rng.integers(6))) for _ in ids]
        expected = create_sequence_collection(sequences, ids)
        if rng.integers(2):
            expected = replace(expected, labels=draw_keys(rng, len(ids)))
        actual = round_trip_records(rng, expected, tmp_path, extension)
        assert list(actual) == sequences
        assert actual.ids == ids


@pytest.mark.parametrize("extension", [".tsv", ".csv", ".ts"])
def test_every_key_is_preserved_by_round_trip_as_id_and_label(tmp_path, extension):
    path = tmp_path / f"x{extension}"
    write_records([create_series_collection(np.ones((len(KEYS), 2)), KEYS, KEYS)], path)
    assert read(path).ids == KEYS
    assert read(path).labels == KEYS


@pytest.mark.parametrize("extension", [".tsv", ".ts"])
def test_float32_is_not_rounded_twice(tmp_path, extension):
    # Parsed as float64 first, the shortest digits of this value, 7.038531e-26, round to the next float32.
    values = np.array([0x15AE43FD], np.uint32).view(np.float32)
    write_records([create_series_collection(values)], tmp_path / f"x{extension}")
    assert read(tmp_path / f"x{extension}")[0].tobytes() == values.tobytes()


@pytest.mark.parametrize("filename", ["x.lg", "x.lg.gz"])
def test_graphs_are_preserved_by_round_trip(tmp_path, filename):
    text = "t # g a\nv x C 1\nv #y N\nv 3 C\ne x #y single bond\ne 3 x\nt # 7 b\nv x O\nv z O\ne x z 2\n"
    expected = read_text(tmp_path / "input.lg", text)
    write_records(expected, tmp_path / filename)
    assert read(tmp_path / filename).compute_digest() == expected.compute_digest()


def test_graph_id_with_white_space_is_rejected(tmp_path):
    graph = read_text(tmp_path / "x.edges", "source,target\na b,c\n")
    with pytest.raises(WarpmillError, match="cannot contain 'a b'"):
        write_records(graph, tmp_path / "x.lg")


def test_pandas_reads_table_with_default_options(tmp_path):
    series = create_series_collection([[1.5], [2, 3.25]], ["a,b", "=1+1"], ["x", "y"])
    write_records([series[:1], series[1:]], tmp_path / "x.csv")
    expected = pd.DataFrame(
        {"id": ["a,b", "'=1+1"], "label": ["x", "y"], "float64_0": [1.5, 2], "float64_1": [np.nan, 3.25]}
    )
    pd.testing.assert_frame_equal(pd.read_csv(tmp_path / "x.csv"), expected)


@pytest.mark.parametrize(
    "csv_options",
    [{}, {"sep": ";", "decimal": ","}, {"decimal": ","}, {"quoting": csv.QUOTE_ALL}, {"lineterminator": "\r\n"}],
)
def test_table_is_unchanged_after_dialect_conversion(tmp_path, csv_options):
    path = write_text(tmp_path / "x.csv", TABLE)
    expected = read(path)
    pd.read_csv(path).to_csv(path, index=False, **csv_options)
    assert read(path).compute_digest() == expected.compute_digest()


@pytest.mark.parametrize(
    "options",
    [
        {"first_column": "label"},
        {"first_column": "value"},
        {"header": False},
        {"series_in": "columns"},
        {"id_column": "id", "value_column": "float32_0"},
    ],
)
def test_option_that_contradicts_header_is_rejected(tmp_path, options):
    with pytest.raises(WarpmillError, match=f"{next(iter(options))}=.* contradicts the header"):
        read_text(tmp_path / "x.csv", TABLE, **options)


def test_options_consistent_with_header_are_accepted(tmp_path):
    series = read_text(tmp_path / "x.csv", TABLE, first_column="id", header=True, series_in="rows")
    assert series.ids == ["17", "#x"]


@pytest.mark.parametrize(
    ("row", "message"),
    [("b,c,1,x", "line 6: 'x' is not a number"), ("b,c,1,2,3", "line 6: the header names 2 samples")],
)
def test_invalid_row_is_rejected_with_line_number(tmp_path, row, message):
    with pytest.raises(WarpmillError, match=message):
        read_text(tmp_path / "x.csv", f"{TABLE}# a comment\n ,,\n{row}\n")


def test_ts_file_with_deleted_record_is_rejected(tmp_path):
    path = tmp_path / "x.ts"
    write_records([create_series_collection([[1, 2], [3, 4]], ["a", "b"])], path)
    with pytest.raises(WarpmillError, match="there are 2 ids for 1 records"):
        read_text(path, path.read_text().replace("1,2\n", ""))


def test_table_without_header_is_read_by_inference(tmp_path):
    series = read_text(tmp_path / "consensus.tsv", "cluster_1\t0.1\t2\ncluster_2\t3.5\n")
    assert series.ids == ["cluster_1", "cluster_2"]
    assert list_samples(series) == [[0.1, 2], [3.5]]
