"""Conversions between Python, NumPy and Arrow, and bulk string operations."""

import subprocess
import sys

import numpy as np
import pytest

from warpmill.core import arrow


@pytest.mark.parametrize("dtype", ["uint8", "int32", "int64", "float32", "float64"])
def test_numbers_round_trip_through_arrow(dtype):
    values = np.arange(12, dtype=dtype).reshape(3, 4).T
    arrow_values = arrow.wrap_numbers(values)
    np.testing.assert_array_equal(arrow.to_numpy(arrow_values), values.ravel(), strict=True)
    np.testing.assert_array_equal(arrow.to_numpy(arrow_values[5:9]), values.ravel()[5:9], strict=True)
    assert arrow.to_numpy(arrow.wrap_numbers(values[:0])).size == 0


@pytest.mark.parametrize("strings", [[], [""], ["a", "", "Ærø"], ["a\0b", "c"]])
def test_strings_round_trip_through_arrow(strings):
    assert arrow.to_string_list(arrow.encode_strings(strings)) == strings


def test_numbers_are_formatted_with_the_fewest_digits():
    assert arrow.format_numbers(np.array([0.1, 2, -np.inf], np.float32)).to_pylist() == ["0.1", "2", "-inf"]


def test_string_runs_are_joined_by_the_separator():
    strings = arrow.wrap_strings(b"abcd", np.array([0, 1, 3, 4]))
    assert arrow.join_string_runs(strings, np.array([0, 2, 2, 3]), ",").to_pylist() == ["a,bc", "", "d"]
    assert arrow.join_all_strings(strings, "-") == "a-bc-d"


def test_lines_repeat_a_constant_column():
    columns = [arrow.encode_strings(["a", "b"]), "x", arrow.encode_strings(["1", ""])]
    assert bytes(arrow.format_lines(columns, "\t")) == b"a\tx\t1\nb\tx\t\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("plain", "plain"),
        ("-1.5", "-1.5"),
        ("-1+2", "'-1+2"),
        (" =A1", "' =A1"),
        ("\tx", "'\tx"),
        ("a,b", '"a,b"'),
        ("a\nb", '"a\nb"'),
        ('@"a"', '"\'@""a"""'),
    ],
)
def test_cell_is_escaped_for_spreadsheets_and_csv(text, expected):
    assert arrow.escape_cell(text, ",") == expected


def test_parallel_map_preserves_order_and_raises_the_first_exception():
    assert arrow.map_in_threads(int, ["3", "1", "2"]) == [3, 1, 2]
    with pytest.raises(ValueError, match="first"):
        arrow.map_in_threads(int, ["1", "first", "second"])


def test_formatting_does_not_import_pandas():
    script = (
        "import sys, numpy; from warpmill.core import arrow;"
        "arrow.format_lines([arrow.format_numbers(numpy.arange(2)), 'x'], ',');"
        "assert 'pandas' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
