"""Tables as other programs write them are read correctly, directly or by following the advice of an error."""

import io
import re
import shlex
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
import yaml

from tests.support.readers import list_samples, write_text
from warpmill import WarpmillError, read
from warpmill.cli.flags import format_flag
from warpmill.datasets.loading import load_dataset
from warpmill.workflow.config import load_config


class Case(NamedTuple):
    """`text` gives `expected` with `options` and those of the advice whose condition contains `condition`, if any."""

    text: str
    expected: dict[str, list[float]]
    options: dict[str, str] | None = None
    condition: str | None = None
    labels: list[str] | None = None


SORTED = {"A": [1, 4, 9], "B": [1, 4, 9]}
SIGNALS = {"left": [5.5, 6.5, 8.5, 7.5], "right": [6.5, 7.5, 9.5, 8.5]}
SIGNAL_ROWS = "0.0,5.5,6.5\n0.5,6.5,7.5\n1.0,8.5,9.5\n1.5,7.5,8.5\n"
FLOWS = {"lake": [35, 38, 31, 36], "river": [41, 44, 39, 40]}
FLOW_ROWS = "1990,35,41\n1991,38,44\n1992,31,39\n1993,36,40\n"
COUNTRIES = {"Aland": [1.5, 2.5, 3.5], "Bland": [2.5, 3.5, 5.5]}
CASES = {
    "long_order.csv": Case(
        "plot,DATE_TIME,green\nA,-1,9\nA,-3,1\nA,-2,4\nB,-3,1\nB,-2,4\nB,-1,9\n",
        SORTED,
        {"id_column": "plot", "value_column": "green"},
        "to sort",
    ),
    "long_dates.csv": Case(
        "id,date,v\nA,25/03/2021,9\nA,14/01/2021,1\nA,20/02/2021,4\nB,14/01/2021,1\nB,20/02/2021,4\nB,25/03/2021,9\n",
        SORTED,
        {"id_column": "id", "value_column": "v"},
        "to sort",
    ),
    "unnamed_times.csv": Case("unique_id,ds,y\nA,3,9\nA,1,1\nA,2,4\nB,1,1\nB,2,4\nB,3,9\n", SORTED, {}, "one sample"),
    "two_keys.csv": Case(
        "date,store,item,sales\n"
        + "".join(
            f"2020-01-0{day},{store},{item},{day + store}\n" for day in (1, 2) for store in (1, 2) for item in (7, 8)
        ),
        {"1_7": [2, 3], "1_8": [2, 3], "2_7": [3, 4], "2_8": [3, 4]},
        {"series_in": "columns"},
        "one sample",
    ),
    "months.csv": Case(
        "k,month,year,v\nA,1,2021,4\nA,12,2021,5\nA,12,2020,1\nA,1,2022,9\n",
        {"A": [1, 4, 5, 9]},
        {"id_column": "k", "value_column": "v"},
        "to sort",
    ),
    "earlier_year.csv": Case(
        "k,year,month,v\nA,2020,2,9\nA,2019,12,1\nA,2020,1,4\n",
        {"A": [1, 4, 9]},
        {"id_column": "k", "value_column": "v"},
        "to sort",
    ),
    "elements.csv": Case(
        "k,date,element,v\nA,2020-01-01,max,5\nA,2020-01-01,min,1\nA,2020-01-02,max,6\nA,2020-01-02,min,2\n",
        {"A_max": [5, 6], "A_min": [1, 2]},
        {"id_column": "k", "value_column": "v"},
        "to separate",
    ),
    "logger.csv": Case(
        "TIMESTAMP,RECORD,a,b,Total\n2020-01-01 00:00,7,1.5,2,3.5\n2020-01-01 00:10,8,2.5,1,3.5\n",
        {"a": [1.5, 2.5], "b": [2, 1]},
        {"series_in": "columns"},
    ),
    "unnamed_counter.csv": Case(
        "date,lfd,a\n" + "".join(f"2020-01-{day},{day + 90},{day % 2}.5\n" for day in range(10, 20)),
        {"a": [0.5, 1.5] * 5},
        {"series_in": "columns"},
        "to skip",
    ),
    "compact_months.csv": Case(",a,b\n192612,1.5,3\n192701,2.5,1\n", {"a": [1.5, 2.5], "b": [3, 1]}, {}, "each column"),
    "wavelengths.csv": Case("nm,a\n400,1.5\n402,2.5\n405,0.5\n", {"a": [1.5, 2.5, 0.5]}, {}, "contains times"),
    "time_unit.csv": Case(f"Time (s),left,right\n{SIGNAL_ROWS}", SIGNALS, {}, "each column"),
    "elapsed.csv": Case(f"Zeit,left,right\n{SIGNAL_ROWS}", SIGNALS, {}, "each column"),
    "year_column.csv": Case(f"Year,lake,river\n{FLOW_ROWS}", FLOWS, {"series_in": "columns"}),
    "unnamed_years.csv": Case(f"Jahr,lake,river\n{FLOW_ROWS}", FLOWS, {}, "each column"),
    "counter.csv": Case("n,lake,river\n" + FLOW_ROWS.replace("199", ""), FLOWS, {}, "each column"),
    "years_as_series.csv": Case(
        "Month,2019,2020\nJan,1.5,2.5\nFeb,2.5,3.5\nMar,3.5,5.5\n",
        {"2019": COUNTRIES["Aland"], "2020": COUNTRIES["Bland"]},
        {"header": "true"},
        "each column",
    ),
    "attributes.csv": Case(
        "Region,Lat,Long,2021-03-01,2021-03-02,2021-03-03\nEast,12.5,101.2,0,2,5\nWest,48.1,-3.7,0,2,5\n",
        {"East": [0, 2, 5], "West": [0, 2, 5]},
    ),
    "provinces.csv": Case(
        "State,Country,Lat,1/22/20,1/23/20\n,Chad,15.4,0,1\nA,Peru,-9.1,2,3\nB,Peru,-8.1,4,5\n",
        {"Chad": [0, 1], "A_Peru": [2, 3], "B_Peru": [4, 5]},
    ),
    "numbered_samples.csv": Case(
        "country,area,t1,t2,t3\nAland,70,1.5,2.5,3.5\nBland,31,2.5,3.5,5.5\n", COUNTRIES, {}, "to skip"
    ),
    "seasons.csv": Case(
        "k,JAN,FEB,MAR,Total,Jan-Feb,Feb-Mar\nAland,1.5,2.5,3.5,7.5,4,6\nBland,2.5,3.5,5.5,11.5,6,9\n", COUNTRIES
    ),
    "sum.csv": Case(
        "k,N,E,W,Gesamt\np,1,2,3,6\nq,2,5,1,8\nr,4,0,3,7\n", {"p": [1, 2, 3], "q": [2, 5, 1], "r": [4, 0, 3]}
    ),
    "beats_TRAIN.csv": Case(
        "0.91,0.52,0.13,0.24,1\n0.95,0.55,0.11,0.21,4\n0.35,0.82,0.63,0.44,1\n",
        {"0": [0.91, 0.52, 0.13, 0.24], "1": [0.95, 0.55, 0.11, 0.21], "2": [0.35, 0.82, 0.63, 0.44]},
        {},
        "labels",
        ["1", "4", "1"],
    ),
    "last_text.csv": Case(
        "0.1,0.4,0.3,rock\n0.2,0.6,0.1,metal\n", {"0": [0.1, 0.4, 0.3], "1": [0.2, 0.6, 0.1]}, labels=["rock", "metal"]
    ),
    "two_text.csv": Case(
        "Country Name,Country Code,2001,2002,2003\nAland,ALA,1.5,2.5,3.5\nBland,BLA,2.5,3.5,5.5\n", COUNTRIES
    ),
    "world_bank.csv": Case(
        '"Data Source","Indicators",\n\n"Last Updated","2024-06-28",\n\n"Country","Indicator","2001","2002","2003",\n'
        '"Aland","GDP","1.5","2.5","3.5",\n"Bland","GDP","2.5","3.5","5.5",\n',
        COUNTRIES,
    ),
    "upper.csv": Case(
        "SENSOR,VALUE\na,1\na,2\nb,2\nb,4\n",
        {"a": [1, 2], "b": [2, 4]},
        {"id_column": "sensor", "value_column": "value"},
    ),
    "points.csv": Case(
        "meter;date;value\nA;2024-01-02;1.200,5\nA;2024-02-01;1.310,25\nB;2024-01-02;990,75\n",
        {"A": [1200.5, 1310.25], "B": [990.75]},
        {"id_column": "meter", "value_column": "value"},
    ),
    "thousands.csv": Case('k,a,b\np,"1,200",7\nq,5,"2,300"\n', {"p": [1200, 7], "q": [5, 2300]}, {}, "like 1,234.5"),
    "commas.csv": Case("level\n1,5\n2,25\n", {"0": [1.5, 2.25]}, {}, "is one"),
}
TEXT_CASES = {"beats_TRAIN.csv", "last_text.csv", "world_bank.csv", "points.csv", "thousands.csv", "commas.csv"}
TEXT_CASES |= {"compact_months.csv", "wavelengths.csv"}


def parse_advice(message):
    """Return the options of each choice in the error `message`, by its condition, with their quotes."""
    options_by_condition = {}
    for choice in message.partition("; set ")[2].split(", or "):
        settings = list(re.finditer(r"(?:^| and )(\w+) to ('[^']*'|\w+)", choice))
        options_by_condition[choice[settings[-1].end() :]] = dict(setting.groups() for setting in settings)
    return options_by_condition


def follow_advice(read_series, case):
    """Return `read_series(options)`, with the options of `case` and of the advice for its condition."""
    options = case.options or {}
    if case.condition:
        with pytest.raises(WarpmillError) as error:
            read_series(options)
        advice = parse_advice(str(error.value))
        options = options | next(advice[condition] for condition in advice if case.condition in condition)
    return read_series(options)


def assert_series_match(series, case):
    assert dict(zip(series.ids, list_samples(series), strict=True)) == case.expected
    assert series.labels == case.labels


def unquote_values(options):
    return {name: value.strip("'") for name, value in options.items()}


@pytest.mark.parametrize("filename", CASES)
def test_advice_is_valid_in_python(tmp_path, filename):
    path = write_text(tmp_path / filename, CASES[filename].text)
    assert_series_match(
        follow_advice(lambda options: read(path, **unquote_values(options)), CASES[filename]), CASES[filename]
    )


@pytest.mark.parametrize("filename", sorted(CASES.keys() - TEXT_CASES))
def test_advice_is_valid_for_frame_and_parquet(tmp_path, filename):
    case = CASES[filename]
    case = case._replace(options={name: value for name, value in (case.options or {}).items() if name != "header"})
    frame = pd.read_csv(io.StringIO(case.text))
    frame.to_parquet(tmp_path / "x.parquet")
    for source in (frame, tmp_path / "x.parquet"):
        assert_series_match(
            follow_advice(lambda options, source=source: read(source, **unquote_values(options)), case), case
        )


@pytest.mark.parametrize("filename", CASES)
def test_advice_is_valid_in_config(tmp_path, filename):
    path = write_text(tmp_path / filename, CASES[filename].text)

    def read_dataset(options):
        settings = "".join(f"    {name}: {value}\n" for name, value in options.items())
        analyses = yaml.safe_dump({"analyses": {"x": {"kind": "dtw", "query": "a"}}})
        config_path = write_text(tmp_path / "config.yaml", f"datasets:\n  a:\n    path: {path}\n{settings}{analyses}")
        return load_dataset(load_config(config_path).describe_dataset("a")).records

    assert_series_match(follow_advice(read_dataset, CASES[filename]), CASES[filename])


@pytest.mark.parametrize("filename", [filename for filename, case in CASES.items() if case.condition])
def test_advice_is_valid_on_command_line(run_cli, filename):
    case = CASES[filename]
    write_text(Path(filename), case.text)

    def format_command(options):
        return f"dtw {shlex.quote(filename)} -o out.tsv " + " ".join(
            f"{format_flag(name)} {options[name]}" for name in options
        )

    advice = parse_advice(run_cli(format_command(case.options), status=1))
    run_cli(
        format_command(case.options | next(advice[condition] for condition in advice if case.condition in condition))
    )
    assert Path("out.tsv").read_text().splitlines()[0].split() == list(case.expected)


@pytest.mark.parametrize("filename", [filename for filename, case in CASES.items() if case.condition])
def test_every_choice_is_accepted(tmp_path, filename):
    case = CASES[filename]
    path = write_text(tmp_path / filename, case.text)
    with pytest.raises(WarpmillError) as error:
        read(path, **case.options)
    for options in parse_advice(str(error.value)).values():
        assert len(read(path, **case.options | unquote_values(options)))
