"""Series in CSV, TSV and space-separated text."""

import pytest

from tests.support.readers import RAGGED_SERIES, list_samples, read_text, write_text
from warpmill import WarpmillError, read
from warpmill.core.read_options import ReadOptions
from warpmill.formats.readers import delimited
from warpmill.formats.readers.layouts import collect_table
from warpmill.formats.readers.table import ColumnTable

CSV = "0.5,1.25,-2\n3.5,4\n1000.25,0,7\n"
TRANSPOSED_CSV = "0.5,3.5,1000.25\n1.25,4,0\n-2,,7\n"
LONG_CSV = "k,v\n0,0.5\n1,3.5\n0,1.25\n0,-2\n1,4\n2,1000.25\n2,0\n2,7\n"
DIALECTS = {
    "plain.csv": (CSV, {}),
    "plain.csv.gz": (CSV, {}),
    "windows.csv": ("\ufeff" + CSV.replace("\n", "\r\n") + "\r\n", {}),
    "tabs.tsv": (CSV.replace(",", "\t"), {}),
    "spaces.txt": (CSV.replace(",", "   "), {}),
    "decimal_commas.csv": (CSV.replace(",", ";").replace(".", ","), {}),
    "nan_padding.csv": (CSV.replace("4\n", "4,NaN\n"), {}),
    "empty_cells.csv": (CSV.replace("4\n", "4,\n") + ",,\n", {}),
    "header.csv": ("My data\n\nx,y,z\n" + CSV, {}),
    "comment.csv": ("# a comment\n" + CSV, {}),
    "pandas.csv": ("0,1,2\n" + CSV, {}),
    "title.csv": ("Report,,\n,,\n0,1,2\n" + TRANSPOSED_CSV, {"series_in": "columns"}),
    "thousands.csv": (CSV.replace("1000.25", '"1,000.25"'), {}),
    "thousands_points.csv": (CSV.replace(",", ";").replace(".", ",").replace("1000", "1.000"), {}),
    "settings.csv": ("Model,X1\nRate,100\n\nx,y,z\n,m,m\n" + CSV + "\nSource: a test\n", {}),
    "columns.csv": (TRANSPOSED_CSV, {"series_in": "columns"}),
    "long.csv": (LONG_CSV, {"id_column": "k", "value_column": "v"}),
}


def prepend_column(cells):
    """Return CSV with `cells` as an additional first column."""
    return "".join(f"{cell},{line}\n" for cell, line in zip(cells, CSV.split(), strict=True))


@pytest.mark.parametrize("filename", DIALECTS)
def test_dialects_parse_to_equal_series(tmp_path, filename):
    text, options = DIALECTS[filename]
    series = read_text(tmp_path / filename, text, **options)
    assert list_samples(series) == RAGGED_SERIES
    assert series.ids == ["0", "1", "2"]
    assert series.labels is None


def test_first_column_of_ucr_split_is_read_as_labels(tmp_path, caplog):
    caplog.set_level("INFO")
    series = read_text(tmp_path / "x_TRAIN.csv", prepend_column(["1.0e+00", "2", "1"]))
    assert list_samples(series) == RAGGED_SERIES
    assert series.labels == ["1", "2", "1"]
    assert "the first row is data; each row is a series, and the first column contains labels" in caplog.text


@pytest.mark.parametrize(
    ("first_row", "first_column", "expected_ids"),
    [
        ("", "aba", ["a", "b", "a_2"]),
        ("gene,0,0.5,24\n", "abc", ["a", "b", "c"]),
        ("d,1,2,3\n", "abc", ["d", "a", "b", "c"]),
        (",0,1,2\n", "789", ["7", "8", "9"]),
    ],
)
def test_first_column_is_inferred_as_ids(tmp_path, first_row, first_column, expected_ids):
    assert read_text(tmp_path / "x.csv", first_row + prepend_column(first_column)).ids == expected_ids


def test_first_column_option_selects_values(tmp_path):
    series = read_text(tmp_path / "x.csv", prepend_column("789"), first_column="value")
    assert series[1].tolist() == [8, 3.5, 4]


def test_single_column_is_one_series(tmp_path):
    assert list_samples(read_text(tmp_path / "one.txt", "1.5\n2\n3\n")) == [[1.5, 2, 3]]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (prepend_column("789"), "integers while the other columns do not; set first_column"),
        ("0,1,2\n5,6,7\n", "line 1: the first row is the range"),
        (CSV.replace("3.5,4", "3.5,4x"), "line 2: '4x' is not a number"),
        ("level\nabout 3.5\n2\n", "line 2: 'about 3.5' is not a number"),
        ("1,5\n2,25\n", "decimal comma"),
        ("place,2019,2020,2021\n" + prepend_column("abc"), "line 1: the first row increases in equal steps"),
        ("1,2,3,4,5\n" + CSV, "line 1: the first row increases in equal steps"),
        ('a,"1,234",3\nb,1,2\n', "line 1: '1,234' could have a decimal mark or a thousands separator"),
        ("a;1,5;2.5\nb;1;2\n", "line 1: '2.5' has another decimal mark"),
        ('a,1,2\n"b,3,4\nc,5,6\n', "line 2: unterminated quoted cell"),
        ("id,t1,t2,t3\na,1,2,x\nb,3,4,y\n", "line 2: 'x' is not a number"),
        ("id,a,b\nx,1,5%\ny,2,7%\n", "line 2: '5%' is not a number"),
        ("place,2019,2020,2021\na,5,3,4\nb,7,1,2\n", "line 1: the first row increases in equal steps"),
        ("\n", "empty"),
        ("a,b\n", "no rows"),
        ("\0\0", "not UTF-8"),
    ],
    ids=lambda value: value if value.isprintable() else "",
)
def test_invalid_or_ambiguous_table_is_rejected(tmp_path, text, message):
    with pytest.raises(WarpmillError, match=f"x.csv: .*{message}"):
        read_text(tmp_path / "x.csv", text)


def test_values_and_line_numbers_are_independent_of_batch_size(tmp_path):
    def read_in_small_batches(text):
        table = delimited.read_file(write_text(tmp_path / "x.csv", text), ReadOptions(), batch_bytes=70)
        return collect_table(table, ReadOptions()).series

    rows = [[index + 0.5] * (1 + index % 9) for index in range(40)]
    text = "\n".join(";".join(map(str, row)) for row in rows)
    assert list_samples(read_in_small_batches(text.replace(".", ","))) == rows
    with pytest.raises(WarpmillError, match="line 34: 'invalid' is not a number"):
        read_in_small_batches(text.replace(";33.5", ";invalid", 1))


@pytest.mark.parametrize(
    ("old", "new", "uses_csv_reader"),
    [
        ("", "", True),
        ("\n", ",\n", True),
        ("s7,", '"s,7",', True),
        (",7.5", ", NA", True),
        ("s7,", "\ns7,", False),
        ("s7,", ",,\ns7,", False),
        ("s7,", '"s\n7",', False),
        (",7.5", ', "7.5"', False),
        (",7.5", "", False),
    ],
)
def test_tall_table_equals_table_that_is_split_into_rows(tmp_path, old, new, uses_csv_reader):
    text = "key,a,b\n" + "".join(f"s{row},{row % 3}.25,{row}.5\n" for row in range(12))
    path = write_text(tmp_path / "x.csv", text.replace(old, new))
    table = delimited.read_file(path, ReadOptions(), batch_bytes=64)
    assert isinstance(table, ColumnTable) == uses_csv_reader
    assert collect_table(table, ReadOptions()).series.compute_digest() == read(path).compute_digest()
    write_text(path, text.replace("3.5", "3.x").replace(old, new))
    with pytest.raises(WarpmillError, match=r"line 5: '3\.x' is not a number"):
        collect_table(delimited.read_file(path, ReadOptions(), batch_bytes=64), ReadOptions())


def test_tall_long_table_is_grouped_by_trimmed_ids_and_checked_for_order(tmp_path):
    def read_in_small_batches(text):
        options = ReadOptions(id_column="key", value_column="v")
        table = delimited.read_file(write_text(tmp_path / "x.csv", text), options, batch_bytes=64)
        assert isinstance(table, ColumnTable)
        return collect_table(table, options).series

    keys = ["a", "b", "a "] * 4
    text = "key,date,v\n" + "".join(f"{key},2020-01-{10 + row},{row}\n" for row, key in enumerate(keys))
    assert list_samples(read_in_small_batches(text)) == [[0, 2, 3, 5, 6, 8, 9, 11], [1, 4, 7, 10]]
    with pytest.raises(WarpmillError, match="line 12: 'date' decreases"):
        read_in_small_batches(text.replace("01-20", "01-02"))


def test_name_of_single_column_may_contain_spaces(tmp_path):
    assert list_samples(read_text(tmp_path / "x.csv", "Heart rate\n60\n72\n65\n")) == [[60, 72, 65]]


def test_comment_provides_names_that_options_refer_to(tmp_path):
    assert list_samples(read_text(tmp_path / "x.txt", "# t x\n0 5\n1 7\n", value_column="x")) == [[5, 7]]


def test_total_row_is_skipped_with_warning(tmp_path, caplog):
    path = write_text(tmp_path / "x.csv", "id,a,b\nx,1.5,2\ny,1,2\nTotal,2.5,4\n")
    assert read(path).ids == ["x", "y"]
    assert read(path, id_column="id", value_column="a").ids == ["x", "y"]
    assert caplog.text.count("line 4: 'Total' is skipped as a total") == 2
