"""Recognise times in cells, column names and numbers, and parse dates as numbers with the same order."""

import re
from contextlib import suppress
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.arrow import encode_scalar, map_in_threads, to_numpy, wrap_numbers
from warpmill.core.text import TIME_NAMES
from warpmill.formats.readers.numeric_text import CAST_PROBE_SIZE

# From the most to the least significant.
TIME_UNITS = ("year", "quarter", "month", "week", "date", "doy", "day", "hour", "minute", "second")
_NAN = wrap_numbers(np.array([np.nan]))[0]
_YEAR_RANGE = (1700, 2100)
_MAX_STEP_VARIATION = 0.1  # Relative to the smallest step, for times with rounding errors or jitter.

MONTH_NAME = (
    "(?:Jan(?:uary)?|Feb(?:ruary)?|Mar(?:ch)?|Apr(?:il)?|May|June?|July?|Aug(?:ust)?|Sep(?:t|tember)?|Oct(?:ober)?"
    "|Nov(?:ember)?|Dec(?:ember)?)"
)
_NUMERIC_DATE = r"\d{4}([-/.]\d\d?){2}|(\d\d?[-/.]){2}\d{4}|(\d\d?/){2}\d\d|[0-3]\d[-.][0-3]\d[-.]\d\d"
_PERIOD = r"\d{4}([-/][01]\d|[- ]?[QMW]\d\d?)|([01]?\d/|Q[1-4][- ])\d{4}"
_NAMED_DATE = rf"(\d{{1,4}}[- ])?{MONTH_NAME}([- ]\d\d?,?)?([- ]\d{{4}})?|\d\d{MONTH_NAME}\d{{4}}"
_TIME_OF_DAY = r"(\d+ days )?\d\d?:\d\d([-+:. Z][-+:.,\d A-Z]*|[AP]M)?"
_TIMESTAMP = re.compile(rf"({_NUMERIC_DATE}|{_PERIOD}|{_NAMED_DATE})(,?[ T]+{_TIME_OF_DAY})?|{_TIME_OF_DAY}", re.I)
_COMPACT_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d)?")

_CLOCK = re.compile(r"\d\d?:\d\d(?P<seconds>:\d\d)?(?P<half> ?[AP]M)?", re.I)
_DATE_FIELD = re.compile(rf"(?P<Y>\d{{4}})|(?P<n>\d\d?)|(?P<b>{MONTH_NAME})", re.I)
_SECOND_FRACTION = r"(:\d\d)[.,](\d+)"
# The strptime directives of a date by its fields: a year (Y), a short number (n), or a month's name (b). A day comes
# first in the first alternative. The day of the year (j) orders months, quarters and weeks alike.
_DIRECTIVES_BY_FIELDS = {
    **{"": [""], "Ynn": ["Ymd"], "nnY": ["dmY", "mdY"], "nnn": ["dmy", "mdy"], "Yn": ["Yj"], "nY": ["jY"], "b": ["b"]},
    **{"nbY": ["dbY"], "nbn": ["dby"], "bnY": ["bdY"], "Ybn": ["Ybd"], "bY": ["bY"], "Yb": ["Yb"]},
    **{"nb": ["db", "yb"], "bn": ["bd", "by"]},
}


def is_timestamp(cell: str) -> bool:
    """Return whether `cell` is a date, a month, a quarter, a week or a time of day."""
    return _TIMESTAMP.fullmatch(cell) is not None


def is_compact_date(cell: str) -> bool:
    """Return whether `cell` is a month or a date without separators, such as 202401."""
    return _COMPACT_DATE.fullmatch(cell) is not None


def has_time_word(name: str) -> bool:
    """Return whether the column `name` has a word or unit of time and, unlike a sample's name, no number."""
    if re.search(r"\d", name):
        return False
    words = [word.lower().removesuffix("s") for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]
    has_word = any(word in TIME_UNITS or word in TIME_NAMES - {"t"} or word.startswith("time") for word in words)
    return has_word or bool(re.match(r"t\b", name, re.I))


def is_whole(values: np.ndarray) -> bool:
    """Return whether `values` has numbers, and none of them has a fractional part."""
    return not (np.floor(values) < values).any() and not np.isnan(values).all()


def is_year_range(values: np.ndarray) -> bool:
    return is_whole(values) and _YEAR_RANGE[0] <= values.min() and values.max() <= _YEAR_RANGE[1]


def is_monotonic(values: np.ndarray) -> bool:
    """Return whether `values` strictly increase or strictly decrease."""
    return bool((values[1:] > values[:-1]).all() or (values[1:] < values[:-1]).all())


def is_evenly_spaced(values: np.ndarray) -> bool:
    if len(values) < 3 or not is_monotonic(values):
        return False
    steps = np.abs(np.diff(values))
    return bool(np.ptp(steps) <= _MAX_STEP_VARIATION * steps.min())


def parse_dates(cells: pa.Array, day_first: bool | None) -> list[np.ndarray]:
    """Return each valid interpretation of the dates `cells` as numbers with the same order, and NaN for "".

    Dates such as 01/02/2024 have two interpretations unless `day_first` is set. Other text has none.
    """
    empty_mask = pc.equal(cells, encode_scalar(""))
    if empty_mask.true_count:
        cells = pc.if_else(empty_mask, pa.nulls(1, cells.type)[0], cells)
    if interpretations := parse_iso_dates([cells]):
        return interpretations
    fractions = np.zeros(1)
    first_cell = cells.drop_null()[0].as_py()
    if re.search(_SECOND_FRACTION, first_cell):  # strptime has no directive for these.
        digits = pc.replace_substring_regex(cells, f"^(?:.*{_SECOND_FRACTION})?.*$", r"0.\2")
        fractions = _fill_with_nan(digits.cast(pa.float64()))
        cells = pc.replace_substring_regex(cells, _SECOND_FRACTION, r"\1")
    formats = _list_date_formats(re.sub(_SECOND_FRACTION, r"\1", first_cell))
    if day_first is not None:
        formats = formats[:1] if day_first else formats[-1:]
    for date_format in formats:
        with suppress(pa.ArrowInvalid):
            interpretations.append(convert_times(pc.strptime(cells, date_format, "s")) + fractions)
    return interpretations


def parse_iso_dates(chunks: list[pa.Array]) -> list[np.ndarray]:
    """Return the concatenated `chunks` as `parse_dates` does if they are ISO dates, and otherwise an empty list."""
    for timestamp_type in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            chunks[0][:CAST_PROBE_SIZE].cast(timestamp_type)
            times = map_in_threads(partial(pc.cast, target_type=timestamp_type), chunks)
            return [convert_times(pa.concat_arrays(times))]
    return []


def convert_times(times: pa.Array) -> np.ndarray:
    """Convert the temporal array `times` to offsets from its minimum, which float64 represents more precisely."""
    ticks = times.view(f"int{times.type.bit_width}")
    return _fill_with_nan(pc.subtract(ticks, pc.min(ticks)).cast(pa.float64(), safe=False))


def _fill_with_nan(values: pa.Array) -> np.ndarray:
    return to_numpy(pc.coalesce(values, _NAN) if values.null_count else values)


def _list_date_formats(cell: str) -> list[str]:
    """Return the strptime formats that fit the fields of `cell`."""

    def format_clock(clock: re.Match[str]) -> str:
        seconds = ":%S" if clock["seconds"] else ""
        return f"%I:%M{seconds} %p" if clock["half"] else f"%H:%M{seconds}"

    template = re.sub(r"(?<=%[MSp])( ?)[-+]\d\d:?\d\d$", r"\1%z", _CLOCK.sub(format_clock, cell, count=1))
    fields = "".join(str(field.lastgroup) for field in _DATE_FIELD.finditer(template))
    template = _DATE_FIELD.sub("%{}", template.replace("{", "{{").replace("}", "}}"))
    return [template.format(*directives) for directives in _DIRECTIVES_BY_FIELDS.get(fields, [])]
