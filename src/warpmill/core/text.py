"""Functions and constants that the text formats share: reading lines, and classifying single cells."""

import codecs
import re
from collections.abc import Collection, Sequence, Set
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from warpmill.core.errors import WarpmillError, wrap_read_errors

# Cell values and column names, in lower case.
MISSING_VALUES = frozenset({"", "?", ".", "..", "na", "n/a", "#n/a", "<na>", "nan", "null"})
LABEL_NAMES = frozenset({"label", "class", "target"})
TIME_NAMES = frozenset({"t", "time", "timestamp", "datetime", "date", "step"})
ID_NAMES = frozenset({"id", "name", "index", "series", "series_id", "unique_id", "unnamed: 0"})
TOTAL_NAMES = frozenset({"total", "totals", "grand total", "sum"})
KEY_NAMES = LABEL_NAMES | TIME_NAMES | ID_NAMES

UNICODE_MINUS = "\N{MINUS SIGN}"
_NUMBER = re.compile(rf"[-+{UNICODE_MINUS}]?(([0-9]+([.,][0-9]*)?|[.,][0-9]+)(e[-+]?[0-9]+)?|inf|infinity|nan)", re.I)
GROUP_SPACES = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}"  # Thousands separators in any notation.
GROUPED_NUMBER = re.compile(rf"[-+]?[0-9]{{1,3}}([,.{GROUP_SPACES}][0-9]{{3}})+([.,][0-9]+)?")
_MISSING_VALUE = "|".join(map(re.escape, sorted(MISSING_VALUES)))
_NUMBER_OR_MISSING_VALUE = re.compile(f"{_NUMBER.pattern}|{GROUPED_NUMBER.pattern}|{_MISSING_VALUE}", re.I)
_FLOAT_LABEL = re.compile(r"[-+]?[0-9]+\.[0-9]*(e[-+]?[0-9]{1,2})?", re.I)
_MAX_EXCERPT_LENGTH = 40
_ELLIPSIS = "..."


class NotTextError(WarpmillError):
    """The file is binary, or has an encoding other than UTF-8."""


class Line(NamedTuple):
    """A stripped line of text. `location` names its file and line number, for messages."""

    location: str
    text: str


def read_lines(path: Path, comment_prefix: bytes = b"") -> list[str]:
    """Return the lines of the text file at `path`, without their line ends. `comment_prefix` is as in `read_utf8`."""
    return normalize_line_ends(read_utf8(path, comment_prefix)).decode().split("\n")


def read_utf8(path: Path, comment_prefix: bytes = b"") -> bytes:
    """Return the non-blank UTF-8 content of the plain or compressed file at `path`, without a byte-order mark.

    Lines that start with `comment_prefix` may have any encoding.
    """
    with wrap_read_errors(path), xopen(path, "rb", threads=0) as file:
        content = file.read().removeprefix(codecs.BOM_UTF8)
    if comment_prefix and not content.isascii():
        content = re.sub(rb"(?m)^%s[^\r\n]*" % comment_prefix, comment_prefix, content)
    try:
        text = content if content.isascii() else content.decode()
    except UnicodeDecodeError as error:
        line_number = content.count(b"\n", 0, error.start) + 1
        raise NotTextError(
            f"{path}: line {line_number} is not UTF-8 text; if the file is text, save it as UTF-8"
        ) from None
    if b"\0" in content:
        raise NotTextError(f"{path}: the file contains NUL bytes, so it is not UTF-8 text")
    if not text or text.isspace():
        raise WarpmillError(f"{path}: the file is empty")
    return content


def normalize_line_ends(content: bytes) -> bytes:
    """Replace every kind of line end in `content` by a line feed."""
    if b"\r" not in content:
        return content
    return content.replace(b"\r\r\n", b"\n").replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def split_sections(lines: Sequence[str], path: Path) -> tuple[list[Line], list[Line]]:
    """Return the `lines` of a `.ts` or ARFF file before and after `@data`, without comments and blank lines."""
    content_lines = [
        Line(f"{path}: line {line_number}", text)
        for line_number, text in enumerate(map(str.strip, lines), 1)
        if text and text[0] not in "#%"
    ]
    for index, (location, text) in enumerate(content_lines):
        if text.lower() == "@data":
            if index + 1 == len(content_lines):
                raise WarpmillError(f"{location}: no records follow @data")
            return content_lines[:index], content_lines[index + 1 :]
        if not text.startswith("@"):
            raise WarpmillError(
                f"{location}: expected a line that starts with @ before @data, found {format_excerpt(text)}"
            )
    raise WarpmillError(f"{path}: the file has no @data line")


def find_columns(header: Sequence[str], *column_names: str | Set[str]) -> list[int]:
    """Return the index in `header` of the first case-insensitive match of each of `column_names`, or -1.

    An item of `column_names` is a name or a set of aliases.
    """
    cells = [cell.lower() for cell in header]
    indices = []
    for names in column_names:
        aliases = {names} if isinstance(names, str) else names
        indices.append(next((index for index, cell in enumerate(cells) if cell in aliases), -1))
    return indices


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or is one of MISSING_VALUES."""
    return cell.strip().lower() in MISSING_VALUES


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, which may have a decimal comma, or None if it is not a number."""
    if not _NUMBER.fullmatch(cell.strip()):
        return None
    return float(cell.replace(",", ".").replace(UNICODE_MINUS, "-"))


def is_text(cell: str) -> bool:
    """Return whether `cell` is neither a missing value nor a number, with or without thousands separators."""
    return not _NUMBER_OR_MISSING_VALUE.fullmatch(cell.strip())


def is_fraction(cell: str) -> bool:
    """Return whether `cell` is a finite number that is not an integer."""
    return not cell.isdecimal() and (parse_number(cell) or 0) % 1 > 0


def is_fractional_attribute(values: Collection[str]) -> bool:
    """Return whether `values` include a fraction and no text, so that they are measurements and not labels."""
    return any(map(is_fraction, values)) and not any(map(is_text, values))


def normalize_label(cell: str) -> str:
    """Return an integral `cell` in integer notation. Older UCR files write the class 1 as 1.0000000e+00."""
    if _FLOAT_LABEL.fullmatch(cell) and float(cell).is_integer():
        return str(int(float(cell)))
    return cell


def format_excerpt(text: str) -> str:
    """Strip, truncate and quote `text` for a message."""
    text = text.strip()
    if len(text) > _MAX_EXCERPT_LENGTH:
        text = text[: _MAX_EXCERPT_LENGTH - len(_ELLIPSIS)] + _ELLIPSIS
    return repr(text)
