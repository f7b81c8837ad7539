"""The markers by which files of records keep ids, labels and the floating-point type exactly.

`writers/records.py` writes them, and the readers of tables, `.ts`, FASTA and FASTQ recognise them.
"""

import re

# A table's header is `id`, optionally `label`, and one column per sample, such as `float32_0`.
ID_COLUMN = "id"
LABEL_COLUMN = "label"
SAMPLE_DTYPES = ("float32", "float64")

# In `.ts`, this comment precedes a JSON object with the keys `dtype`, `ids` and `label_names`.
TS_METADATA_PREFIX = "# warpmill: "

# In a FASTA or FASTQ title, this precedes the percent-encoded form of an id that contains white space.
TITLE_ID_PREFIX = " warpmill_id="

# Spreadsheets evaluate a cell that starts like a formula, unless it is a plain number or has an apostrophe in front.
# Leading apostrophes are part of the pattern, so that `=1` and `'=1` stay distinct when each gets another.
_FORMULA = re.compile(r"'*(?![-+][0-9]+(\.[0-9]+)?\Z)(\s*[=@+-]|[\t\r])")


def escape_formula(text: str) -> str:
    """Prefix `text` with an apostrophe if a spreadsheet could evaluate it as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    """Return `cell` without the apostrophe that `escape_formula` added."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
