"""Read alignments and annotated sequences through Biopython. Gap symbols are kept, as in aligned FASTA."""

import io
import warnings
from contextlib import suppress
from pathlib import Path

from Bio import SeqIO
from Bio.SeqRecord import SeqRecord

from warpmill.core.collection import Collection, create_sequence_collection
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import read_lines

_TERMINATED_FORMATS = ("genbank", "embl", "swiss", "stockholm")
_TERMINATOR = "//"
_PHYLIP_DIALECTS = ("phylip-relaxed", "phylip", "phylip-sequential")
_DATA_LOSS_WARNINGS = "Expected sequence length|Premature end|Invalid indentation for sequence"


def read_file(path: Path, options: ReadOptions) -> Collection:
    """Read the sequences at `path`, which has the format `options.format`."""
    text = "\n".join(read_lines(path)).lstrip("\n").rstrip() + "\n"
    if options.format in _TERMINATED_FORMATS and not text.endswith(f"{_TERMINATOR}\n"):
        raise WarpmillError(f"{path}: the last line is not {_TERMINATOR}, so the {options.format} file is truncated")
    with wrap_read_errors(path, f"it as {options.format}"), warnings.catch_warnings(action="ignore"):
        warnings.filterwarnings("error", _DATA_LOSS_WARNINGS)
        records = _parse_phylip(text, path) if options.format == "phylip" else _parse_records(text, options.format)
    if options.format == "pir" and len(records) != f"\n{text}".count("\n>"):
        raise WarpmillError(f"{path}: a PIR record lacks its description line or its sequence")
    for record in records:
        if record.seq is None or not record.seq.defined:
            raise WarpmillError(f"{path}: record {record.id!r} has annotations but no sequence")
    return create_sequence_collection(records, source=str(path))


def _parse_records(text: str, format_name: str) -> list[SeqRecord]:
    return list(SeqIO.parse(io.StringIO(text), format_name))


def _parse_phylip(text: str, path: Path) -> list[SeqRecord]:
    """Parse `text` in the first dialect of PHYLIP that yields ids and the sequence length on line 1."""
    for dialect in _PHYLIP_DIALECTS:
        with suppress(ValueError):
            records = _parse_records(text, dialect)
            if len(records[0]) == int(text.split(None, 2)[1]) and all(record.id for record in records):
                return records
    raise WarpmillError(
        f"{path}: expected a PHYLIP alignment with the sequence count and length on line 1, and sequences of that "
        "length; PHYLIP distance matrices are not supported"
    )
