"""Column roles and layouts, which CSV, Parquet and DataFrame tables share."""

import numpy as np
import pandas as pd
import pytest

from tests.support.readers import DATES, RECTANGULAR_SERIES, list_samples
from warpmill import WarpmillError, read

EXPECTED_SAMPLES = RECTANGULAR_SERIES.tolist()


@pytest.fixture(params=["csv", "parquet", "frame"])
def read_frame(request, tmp_path):
    """Return a function that saves a DataFrame in one of the formats and reads its series."""

    def save_and_read_frame(frame, stem="x", index=False, **options):
        if request.param == "frame":
            return read(frame if index else frame.reset_index(drop=True), **options)
        path = tmp_path / f"{stem}.{request.param}"
        getattr(frame, f"to_{request.param}")(path, index=index)
        return read(path, **options)

    return save_and_read_frame


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize("columns", ["id Class a b c", "a b c id Class", "a Class b id c", "Class a b c id"])
def test_named_id_and_label_columns_are_not_samples(read_frame, columns, index):
    frame = pd.DataFrame(RECTANGULAR_SERIES, columns=list("abc")).assign(id=["x7", "x8"], Class=[2, 1])
    frame = frame[columns.split()]
    for stem in ("x", "x_TRAIN"):
        series = read_frame(frame, stem, index)
        assert list_samples(series) == EXPECTED_SAMPLES
        assert series.ids == ["x7", "x8"]
        assert series.labels == ["2", "1"]
    with pytest.raises(WarpmillError, match="more than one column contains labels"):
        read_frame(frame.assign(target=0))


@pytest.mark.parametrize("times", [[9, 10, 11], DATES, DATES.tz_localize("CET")])
def test_time_column_is_excluded_and_determines_sample_order(read_frame, times):
    wide_frame = pd.DataFrame({"p": RECTANGULAR_SERIES[0], "time": times, "t": RECTANGULAR_SERIES[1]})
    series = read_frame(wide_frame, series_in="columns")
    assert list_samples(series) == EXPECTED_SAMPLES
    assert series.ids == ["p", "t"]
    assert list_samples(read_frame(wide_frame[::-1], value_column="p", order_by="time")) == EXPECTED_SAMPLES[:1]

    long_frame = wide_frame.melt("time", var_name="key")
    options = {"id_column": "key", "value_column": "value"}
    interleaved_frame = long_frame.sort_values(["time", "key"]).assign(step=[1, 1, 0, 0, 1, 1])
    assert list_samples(read_frame(interleaved_frame, **options)) == EXPECTED_SAMPLES
    shuffled_frame = long_frame.iloc[[1, 5, 0, 3, 4, 2]]
    with pytest.raises(WarpmillError, match=r"(line 4|row 2).*'time' decreases within a series; set order_by"):
        read_frame(shuffled_frame, **options)
    assert list_samples(read_frame(shuffled_frame, **options, order_by="time")) == EXPECTED_SAMPLES
    assert list_samples(read_frame(shuffled_frame, **options, order_by="none")) == [[1.25, 0.5, -2], [1, 3.5, 4]]
    with pytest.raises(WarpmillError, match="must be a number or an ISO date"):
        read_frame(long_frame, **options, order_by="key")


@pytest.mark.parametrize("index", [False, True])
@pytest.mark.parametrize(
    ("column_name", "times"),
    [
        ("when", DATES),
        ("when", DATES.tz_localize("CET") + pd.Timedelta("90min")),
        ("Month", ["2020-01", "2020-02", "2020-03"]),
        ("Tag", ["9.1.2020", "10.1.2020", "11.1.2020"]),
        ("at", ["1/9/20 1:30 PM", "1/9/20 2:30 PM", "1/9/20 3:30 PM"]),
        ("at", ["9:58", "9:59", "10:00"]),
        ("when", ["9-Jan-20", "10-Jan-20", "11-Jan-20"]),
        ("when", ["January 9, 2020", "January 10, 2020", "January 11, 2020"]),
        ("Date", ["9 Jan", "10 Jan", "11 Jan"]),
        ("time", [0.5, 1.0, 1.5]),
    ],
)
def test_rows_with_times_require_series_in(read_frame, column_name, times, index):
    frame = pd.DataFrame({column_name: times, "p": RECTANGULAR_SERIES[0], "q": RECTANGULAR_SERIES[1]})
    if index:
        frame = frame.set_index(column_name)
    with pytest.raises(WarpmillError, match=r"each row has a time.*set series_in"):
        read_frame(frame, index=index)
    series = read_frame(frame, index=index, series_in="columns")
    assert list_samples(series) == EXPECTED_SAMPLES
    assert series.ids == ["p", "q"]
    if column_name != "time":
        assert list_samples(read_frame(frame, index=index, series_in="rows")) == RECTANGULAR_SERIES.T.tolist()


@pytest.mark.parametrize("index", [False, True])
def test_total_row_below_series_columns_is_skipped(read_frame, index):
    frame = pd.DataFrame([*RECTANGULAR_SERIES.T, RECTANGULAR_SERIES.sum(axis=1)], columns=["p", "q"])
    frame.insert(0, "Year", ["y8", "y9", "y10", "Total"])
    if index:
        frame = frame.set_index("Year")
    with pytest.raises(WarpmillError, match="each row has a time"):
        read_frame(frame, index=index)
    assert list_samples(read_frame(frame, index=index, series_in="columns")) == EXPECTED_SAMPLES


@pytest.mark.parametrize("ids", [["1.1.1", "1.1.2"], ["1:12345", "2:54321"], ["2020-001", "2020-002"]])
def test_ids_that_resemble_times_are_ids(read_frame, ids):
    assert read_frame(pd.DataFrame(RECTANGULAR_SERIES, ids, list("abc")), index=True).ids == ids


@pytest.mark.parametrize(
    "date_format",
    ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M:%S.%f %p", "%d-%b-%y", "%B %d, %Y", "%GW%V"],
)
def test_dates_in_any_notation_are_checked_and_sorted(read_frame, date_format):
    dates = pd.to_datetime(["2021-03-25 13:00", "2020-12-14 01:00", "2021-01-20 12:00"]).strftime(date_format)
    frame = pd.DataFrame({"when": dates, "v": [9, 1, 4]})
    for options in ({"value_column": "v"}, {"series_in": "columns"}):
        with pytest.raises(WarpmillError, match="'when' decreases"):
            read_frame(frame, **options)
        assert list_samples(read_frame(frame, order_by="when", **options)) == [[1, 4, 9]]


def test_day_first_selects_between_two_orders(read_frame):
    frame = pd.DataFrame({"when": ["01/03/2024", "02/01/2024", "03/02/2024"], "v": [1, 2, 3]})
    assert list_samples(read_frame(frame, value_column="v")) == [[1, 2, 3]]
    with pytest.raises(WarpmillError, match="set day_first to true"):
        read_frame(frame, value_column="v", order_by="when")
    assert list_samples(read_frame(frame, value_column="v", order_by="when", day_first=True)) == [[2, 3, 1]]


@pytest.mark.parametrize(
    "options",
    [
        {"columns": "a..c"},
        {"columns": ["key", "A", "b", 5]},
        {"columns": "3..", "exclude_columns": "-1"},
        {"exclude_columns": "x, y", "id_column": "key"},
    ],
)
def test_columns_are_selected_by_name_number_and_range(read_frame, options):
    frame = pd.DataFrame(np.pad(RECTANGULAR_SERIES, [(0, 0), (1, 1)]), columns=list("xabcy"))
    frame.insert(0, "key", ["p", "q"])
    series = read_frame(frame, **options)
    assert list_samples(series) == EXPECTED_SAMPLES
    assert series.ids == ["p", "q"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "a,z"}, "columns: there is no column 'z' among 'a', 'b', 'c'"),
        ({"label_column": "a", "exclude_columns": "1"}, "label_column and exclude_columns both name 'a'"),
        ({"exclude_columns": "a..c"}, "no column contains samples"),
        ({"value_column": "a", "label_column": "b"}, "the label changes within a series"),
        ({"series_in": "columns", "label_column": "b"}, "no column can contain labels"),
    ],
)
def test_invalid_column_option_is_rejected(read_frame, options, message):
    with pytest.raises(WarpmillError, match=message):
        read_frame(pd.DataFrame(RECTANGULAR_SERIES, columns=list("abc")), **options)


def test_long_table_has_one_label_per_series(read_frame):
    frame = pd.DataFrame({"key": list("abab"), "group": list("xyxy"), "v": [1, 2, 3, 4]})
    assert read_frame(frame, id_column="key", value_column="v", label_column="group").labels == ["x", "y"]


def test_ids_that_differ_only_in_case_log_warning(read_frame, caplog):
    read_frame(pd.DataFrame({"key": list("aAbb"), "v": [1, 2, 3, 4]}), id_column="key", value_column="v")
    assert "'a' and 'A' are similar" in caplog.text


def test_parquet_lists_are_channels_with_ids_and_labels(tmp_path):
    path = tmp_path / "x.parquet"
    pd.DataFrame({"key": [7, 8], "x": [[1, 2], [3]], "y": [[4, 5], [6]], "Class": ["u", "v"]}).to_parquet(path)
    with pytest.raises(WarpmillError, match="set value_column to 'x,y'"):
        read(path)
    series = read(path, value_column="x,y")
    assert list_samples(series) == [[[1, 4], [2, 5]], [[3, 6]]]
    assert (series.ids, series.labels) == (["7", "8"], ["u", "v"])
