"""Format detection, directories and globs, and the options that apply to each format."""

import numpy as np
import pandas as pd
import pytest
import xarray
import zarr

from tests.support.readers import RAGGED_SERIES, RECTANGULAR_SERIES, list_samples, read_text, write_text
from warpmill import WarpmillError, read
from warpmill.core.read_options import OPTIONS_BY_RECORD_KIND, ReadOptions
from warpmill.formats.readers.dispatch import list_applicable_options

COMMON_OPTIONS = {"labels", "sample", "seed"}
SERIES_OPTIONS = COMMON_OPTIONS | {"trim_leader", "segment"}
TABLE_OPTIONS = SERIES_OPTIONS | {"first_column", "series_in", "id_column", "value_column", "order_by"}
TABLE_OPTIONS |= {"columns", "exclude_columns", "label_column", "day_first", "decimal"}


def test_binary_formats_decode_to_equal_series(tmp_path):
    ids = ["p", "q"]
    np.save(tmp_path / "unnamed.npy", np.asfortranarray(RECTANGULAR_SERIES.astype(">f8")))
    zarr.save_array(tmp_path / "unnamed.zarr", RECTANGULAR_SERIES)
    pd.DataFrame(RECTANGULAR_SERIES, ids, ["a", "b", "c"]).to_parquet(tmp_path / "wide.parquet")
    pd.DataFrame({"id": ids, "samples": RECTANGULAR_SERIES.tolist()}).to_parquet(tmp_path / "lists.parquet")
    dataset = xarray.Dataset({"v": (("time", "id"), RECTANGULAR_SERIES.T)}, {"id": np.array(ids, object)})
    dataset.to_zarr(tmp_path / "named.zarr", consolidated=False)
    for path in tmp_path.iterdir():
        series = read(path)
        assert list_samples(series) == RECTANGULAR_SERIES.tolist()
        assert series.ids == (["0", "1"] if path.stem == "unnamed" else ids)


def test_directory_and_glob_yield_one_labelled_series_per_file(tmp_path):
    for stem, samples in zip("abc", RAGGED_SERIES, strict=True):
        np.savetxt(tmp_path / f"{stem}.txt", samples)
    labels_path = write_text(tmp_path / "labels.tsv", "id\tlabel\nc\tz\na\tx\nb\ty\n")
    for source in (tmp_path, tmp_path / "*.txt"):
        series = read(source, labels=labels_path)
        assert list_samples(series) == RAGGED_SERIES
        assert series.ids == list("abc")
        assert series.labels == list("xyz")


def test_pickled_array_is_rejected(tmp_path):
    np.save(tmp_path / "x.npy", np.array([[1], [2, 3]], object))
    with pytest.raises(WarpmillError, match=r"complete \.npy file of numbers"):
        read(tmp_path / "x.npy")


@pytest.mark.parametrize(
    ("filename", "message"),
    [
        ("x.xlsx", "are not supported"),
        ("x.npy", "cannot read"),
        ("x.parquet", "cannot read"),
        ("x.pod5.gz", "compressed nanopore files are not supported"),
    ],
)
def test_unsupported_or_invalid_binary_file_is_rejected(tmp_path, filename, message):
    with pytest.raises(WarpmillError, match=f"{filename}: .*{message}"):
        read_text(tmp_path / filename, "PK")


@pytest.mark.parametrize(
    ("filename", "text", "expected_options"),
    [
        ("x.ts", "", SERIES_OPTIONS),
        ("x.npy", "", SERIES_OPTIONS | {"series_in", "channel_axis"}),
        ("x.parquet", "", TABLE_OPTIONS),
        ("x.pod5", "", SERIES_OPTIONS | {"signal_units"}),
        ("x.txt", ">a\nAC\n", COMMON_OPTIONS | {"full_titles"}),
        ("x.graphml", "", COMMON_OPTIONS | {"label_attribute", "directed"}),
    ],
)
def test_applicable_options_match_format_of_file_directory_and_glob(tmp_path, filename, text, expected_options):
    path = write_text(tmp_path / filename, text)
    for source in (path, tmp_path, tmp_path / "x.*"):
        assert list_applicable_options(str(source)) == expected_options


def test_edge_list_applies_only_to_single_table(tmp_path):
    path = write_text(tmp_path / "x.csv", "1.5,2\n")
    assert list_applicable_options(str(path)) == TABLE_OPTIONS | {"header", "edge_list"}
    assert list_applicable_options(str(tmp_path)) == TABLE_OPTIONS | {"header"}


def test_inapplicable_option_is_rejected(tmp_path):
    with pytest.raises(WarpmillError, match="the option channel_axis does not apply to CSV"):
        read_text(tmp_path / "x.csv", "1.5,2\n", channel_axis=1)


def test_every_option_except_edge_list_has_flag():
    assert set().union(*OPTIONS_BY_RECORD_KIND.values()) == set(ReadOptions.model_fields) - {"edge_list"}
