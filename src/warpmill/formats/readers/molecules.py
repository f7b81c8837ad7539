"""Read SMILES and SDF files through RDKit, with its default sanitisation and without explicit hydrogen atoms."""

import io
import logging
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from warpmill.core.errors import WarpmillError, import_optional_module
from warpmill.core.graphs import Graphs
from warpmill.core.molecules import MoleculeRecord, convert_molecules
from warpmill.core.read_options import ReadOptions, split_column_names
from warpmill.core.text import (
    ID_NAMES,
    LABEL_NAMES,
    find_columns,
    format_excerpt,
    is_fractional_attribute,
    normalize_line_ends,
    read_utf8,
)
from warpmill.formats.readers.headers import list_columns
from warpmill.formats.readers.table import HEAD_ROW_COUNT, Table
from warpmill.formats.readers.text_table import parse_text

log = logging.getLogger(__name__)

_ATOM = r"(?:Cl|Br|[BCNOPSFIbcnops*]|\[[^\[\]\s]+\])"
_SMILES = re.compile(rf"{_ATOM}(?:{_ATOM}|[-=#$:/\\.()%0-9]|->|<-)*+")
_BRACKET_ATOM = re.compile(r"\[.*?\]")
_CXSMILES_EXTENSION = re.compile(rb" \|[^\s|]*\|")
_SPACE_SEPARATED_START = re.compile(rf"(?:\s*#.*\n)*+\s*{_SMILES.pattern}( |\n|\Z)".encode())
_COLUMN_NAME = re.compile(r"[\w .-]+")
_MIN_SMILES_FRACTION = 0.75
_MAX_NAME_CARBON_FRACTION = 0.3


def read_file(path: Path, options: ReadOptions) -> Graphs:
    """Read the molecules at `path`, which has the format `options.format`."""
    rdkit_base = import_optional_module("rdkit.rdBase", "chem", path)
    content = normalize_line_ends(read_utf8(path))
    label_name = None if options.labels else options.label_column
    with rdkit_base.BlockLogs():
        parse_records = _parse_sdf if options.format == "sdf" else _parse_smiles_table
        return convert_molecules(parse_records(content, path, options, label_name), str(path))


def _report_invalid_molecule(reason: str, options: ReadOptions) -> None:
    """Warn that the molecule that `reason` describes is skipped or, without `options.skip_invalid`, raise an error."""
    if not options.skip_invalid:
        raise WarpmillError(f"{reason}; correct it, or set skip_invalid to list and skip such molecules")
    log.warning("%s; it is skipped", reason)


def is_smiles_column(texts: Collection[str]) -> bool:
    """Return whether most of `texts` have the syntax of SMILES, and one has several carbons and another symbol."""
    smiles = list(filter(_has_smiles_syntax, texts))
    has_carbon_chain = any(text.lower().count("c") > 1 and len(set(text)) > 1 for text in smiles)
    return has_carbon_chain and len(smiles) >= _MIN_SMILES_FRACTION * len(texts)


def _has_smiles_syntax(text: str) -> bool:
    """Return whether `text` consists of SMILES tokens, with paired ring closure digits."""
    digits = re.findall("[0-9]", _BRACKET_ATOM.sub("", text))
    return bool(_SMILES.fullmatch(text)) and all(digits.count(digit) % 2 == 0 for digit in digits)


def _is_column_name(text: str) -> bool:
    """Return whether `text` is a word, as opposed to a SMILES, which is rich in carbon even if it is invalid."""
    has_few_carbons = text.lower().count("c") < _MAX_NAME_CARBON_FRACTION * len(text)
    return bool(_COLUMN_NAME.fullmatch(text)) and has_few_carbons and not _SMILES.fullmatch(text)


def _parse_sdf(content: bytes, path: Path, options: ReadOptions, label_name: str | None) -> Iterator[MoleculeRecord]:
    """Yield the records of `content`, with their titles as ids and the property `label_name` as their classes."""
    from rdkit import Chem

    # RDKit requires a terminator after the last record, and parses blank lines after it as another record.
    content = content.rstrip().removesuffix(b"$$$$").rstrip() + b"\n\n$$$$\n"
    for number, molecule in enumerate(Chem.ForwardSDMolSupplier(io.BytesIO(content)), 1):
        if molecule is None:
            reason = f"{path}: record {number} is truncated, or is not a valid molecule for RDKit"
            _report_invalid_molecule(reason, options)
            continue
        if label_name and not molecule.HasProp(label_name):
            raise WarpmillError(
                f"{path}: record {number}: label_column must be one of the properties "
                f"{list(molecule.GetPropNames())} (got {label_name!r})"
            )
        label = molecule.GetProp(label_name) if label_name else None
        yield MoleculeRecord(molecule, molecule.GetProp("_Name").strip() or str(number - 1), label)


def _parse_smiles_table(
    content: bytes, path: Path, options: ReadOptions, label_name: str | None
) -> Iterator[MoleculeRecord]:
    """Yield a record for each row of `content`, with the column `label_name` as its class."""
    from rdkit import Chem

    content = _CXSMILES_EXTENSION.sub(b"", content)
    text = parse_text(content, path, separator=" " if _SPACE_SEPARATED_START.match(content) else "")
    columns = list_columns(text.head, max(len(row.cells) for row in text.head))
    smiles_counts = [sum(map(_has_smiles_syntax, set(cells))) for cells in columns]
    smiles_column = smiles_counts.index(max(smiles_counts))
    has_header = _is_column_name(columns[smiles_column][0]) if options.header == "auto" else options.header
    table = text.read_table(text.head[0], text.head[0].cells if has_header else []).select_rows(slice(has_header, None))
    if options.columns:
        smiles_column = table.find_column(",".join(split_column_names(options.columns)), "columns")
    id_column, label_column = find_columns(table.names, ID_NAMES, LABEL_NAMES)
    if label_name:
        label_column = table.find_column(label_name, "label_column")
    other_columns = [column for column in range(len(table.names)) if column not in (smiles_column, label_column)]
    id_columns = [id_column] if id_column >= 0 else _select_id_columns(table, other_columns)
    ids = table.read_keys(id_columns, " ") or [""] * table.row_count
    labels = table.read_strings(label_column) if label_column >= 0 else []
    for row, smiles in enumerate(table.read_strings(smiles_column)):
        molecule = Chem.MolFromSmiles(smiles) if smiles else None
        if molecule is None:
            reason = f"{format_excerpt(smiles)} is not a valid SMILES for RDKit"
            _report_invalid_molecule(f"{table.locate_row(row)}: {reason}", options)
        elif labels and not labels[row]:
            raise WarpmillError(f"{table.locate_row(row)}: the label is empty")
        else:
            yield MoleculeRecord(molecule, ids[row] or str(row), labels[row] if labels else None)


def _select_id_columns(table: Table, columns: list[int]) -> list[int]:
    """Return the first of `columns` that can contain ids, or all if they are the words after a SMILES.

    Below a header, the cells of the column must be distinct and not fractions.
    """
    if not table.has_header:
        return columns if table.separator == " " else columns[:1]
    for column in columns:
        cells = set(table.select_rows(slice(HEAD_ROW_COUNT)).read_strings(column)) - {""}
        if len(cells) == min(table.row_count, HEAD_ROW_COUNT) and not is_fractional_attribute(cells):
            return [column]
    return []
