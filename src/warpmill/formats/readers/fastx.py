"""Read FASTA and FASTQ through dnaio. Symbols are kept unchanged."""

import io
import logging
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple, TextIO
from urllib.parse import unquote

import dnaio
from xopen import xopen

from warpmill.core.collection import Collection, create_sequence_collection
from warpmill.core.errors import WarpmillError, wrap_read_errors
from warpmill.core.read_options import ReadOptions
from warpmill.core.text import NotTextError, format_excerpt
from warpmill.formats.record_markers import TITLE_ID_PREFIX

log = logging.getLogger(__name__)

type _NumberedLines = Iterator[tuple[int, str]]

_DEFAULT_BLOCK_SIZE = 1 << 22  # Characters that are parsed at a time.
_RECORD_OVERHEAD = 128  # The size of a record in a block, in characters, excluding its sequence.
_FASTQ_LINE_COUNT = 4  # Title, sequence, separator and qualities.

# dnaio accepts only ASCII, so other characters in a title pass through it as escape sequences.
_ESCAPE_CODEC = "unicode_escape"
_PRINTABLE_BYTES = bytes(range(ord("!"), ord("~") + 1))
_UNPRINTABLE_CHARACTER = re.compile("[^!-~]")
_SEQUENCE_LINE = re.compile(r"[A-Za-z*.-]+")
_COMMENT_PREFIXES = ";#!"  # The first is from Pearson's format, and the others are from BLAST's.
_COMMENT_LINE = re.compile(rf"\n\s*[{_COMMENT_PREFIXES}].*")


class SequenceBlock(NamedTuple):
    """Consecutive records of a file. `qualities` is None for FASTA."""

    ids: list[str]
    sequences: list[str]
    qualities: list[str] | None


def read_file(path: Path, options: ReadOptions, block_size: int = _DEFAULT_BLOCK_SIZE) -> Collection:
    """Read all sequences at `path`."""
    ids = []
    sequences = []
    for block in read_sequence_blocks(path, block_size, options.full_titles):
        ids += block.ids
        sequences += block.sequences
    return create_sequence_collection(sequences, ids, str(path))


def read_sequence_blocks(
    path: Path, block_size: int = _DEFAULT_BLOCK_SIZE, full_titles: bool = False
) -> Iterator[SequenceBlock]:
    """Yield the records at `path` in blocks of about `block_size` characters, so that memory use is bounded.

    An id is the first word of its title or, with `full_titles`, the whole title.
    """
    for block in _read_titled_blocks(path, block_size):
        yield block._replace(ids=_extract_ids(block.ids, full_titles))


def _read_titled_blocks(path: Path, block_size: int) -> Iterator[SequenceBlock]:
    """Yield the records at `path` in blocks of about `block_size` characters, with their titles as `ids`."""
    with wrap_read_errors(path), xopen(path, "rt", encoding="utf-8-sig", threads=0) as file:
        try:
            line_number, title = _find_first_title(file, path)
            if title.startswith("@"):
                yield from _read_fastq(
                    _read_line_batches(f"{title}\n", file, block_size), line_number, path, block_size
                )
            else:
                yield from _read_fasta(f"{title}\n", file, block_size)
        except UnicodeDecodeError:
            raise NotTextError(
                f"{path}: the content is not UTF-8 text; if the file is text, save it as UTF-8"
            ) from None


def _find_first_title(file: TextIO, path: Path) -> tuple[int, str]:
    """Consume `file` up to its first title, and return that line with its number."""
    is_empty = True
    skipped_line_number = 0
    for line_number, line in enumerate(map(str.strip, file), 1):
        if line.startswith((">", "@")):
            if skipped_line_number:
                log.warning("%s: skipped the text up to line %d, before the first record", path, skipped_line_number)
            return line_number, line
        if _SEQUENCE_LINE.fullmatch(line):
            reason = f"{format_excerpt(line)} was detected as a sequence, but no title line precedes it"
            raise WarpmillError(f"{path}: line {line_number}: {reason}")
        is_empty = is_empty and not line
        if line and line[0] not in _COMMENT_PREFIXES:
            skipped_line_number = line_number
    reason = "the file is empty" if is_empty else "no line starts with > or @, so this is neither FASTA nor FASTQ"
    raise WarpmillError(f"{path}: {reason}")


def _unescape_text(text: str) -> str:
    return text.encode().decode(_ESCAPE_CODEC) if "\\" in text else text


def _extract_ids(titles: list[str], full_titles: bool) -> list[str]:
    """Return each of `titles` if `full_titles`, or else its first word, unless warpmill wrote an exact id in it."""
    ids = [title.strip() if full_titles else (title.split(None, 1) or [""])[0] for title in titles]
    if TITLE_ID_PREFIX not in "".join(titles):
        return ids
    for index, title in enumerate(titles):
        prefix = title.partition(" ")[0] + TITLE_ID_PREFIX
        if title.startswith(prefix):
            ids[index] = unquote(title.removeprefix(prefix).partition(" ")[0])
    return ids


def _read_fasta(first_line: str, file: TextIO, block_size: int) -> Iterator[SequenceBlock]:
    pending_texts = [first_line]
    while text := file.read(block_size):
        complete_text, boundary, remainder = text.rpartition("\n>")
        if boundary:
            yield _parse_fasta("".join([*pending_texts, complete_text]))
            pending_texts = [">"]
        pending_texts.append(remainder)
    yield _parse_fasta("".join(pending_texts))


def _parse_fasta(text: str) -> SequenceBlock:
    """Parse the complete records in `text`, without comment lines and without white space in the sequences."""
    if any(prefix in text for prefix in _COMMENT_PREFIXES):
        text = _COMMENT_LINE.sub("", text)
    if not text.isascii():
        text = "\n".join(map(str.strip, text.split("\n")))  # dnaio strips only ASCII white space.
    escaped_text = text.replace("\\", "\\\\").encode("ascii", "backslashreplace")
    with dnaio.FastaReader(io.BytesIO(escaped_text)) as reader:
        records = list(reader)
    titles = [record.name for record in records]
    sequences = [record.sequence for record in records]
    if b"\\" in escaped_text:
        titles = list(map(_unescape_text, titles))
        sequences = list(map(_unescape_text, sequences))
    if not "".join(sequences).encode().isalpha():
        sequences = ["".join(sequence.split()) for sequence in sequences]
    return SequenceBlock(titles, sequences, None)


def _read_line_batches(first_line: str, file: TextIO, block_size: int) -> Iterator[list[str]]:
    """Yield `first_line` and the lines of `file` in batches of about `block_size` characters, at record boundaries."""
    lines = [first_line, *file.readlines(block_size)]
    while lines:
        yield [*lines, *islice(file, -len(lines) % _FASTQ_LINE_COUNT)]
        lines = file.readlines(block_size)


def _read_fastq(batches: Iterator[list[str]], line_number: int, path: Path, block_size: int) -> Iterator[SequenceBlock]:
    """Parse `batches`, which start at `line_number`. From the first irregular batch on, use the slower parser."""
    record_count = 0
    for lines in batches:
        block = _parse_regular_fastq(lines)
        if block is None:
            remaining_lines = map(str.strip, chain(lines, chain.from_iterable(batches)))
            yield from _read_irregular_fastq(enumerate(remaining_lines, line_number), record_count, path, block_size)
            return
        yield block
        line_number += len(lines)
        record_count += len(block.ids)


def _parse_regular_fastq(lines: list[str]) -> SequenceBlock | None:
    """Parse `lines` if they are valid FASTQ records of exactly four lines each, and otherwise return None."""
    sequence_text = "".join(lines[1::_FASTQ_LINE_COUNT])
    quality_text = "".join(lines[3::_FASTQ_LINE_COUNT])
    unprintable_bytes = (sequence_text + quality_text).encode().translate(None, _PRINTABLE_BYTES + b"\n")
    if unprintable_bytes or "+" in sequence_text or "@" in sequence_text:
        return None
    try:
        with dnaio.FastqReader(io.BytesIO("".join(lines).encode())) as reader:
            titles = [record.name for record in reader]
    except dnaio.FastqFormatError:
        return None
    return SequenceBlock(titles, sequence_text.split("\n")[: len(titles)], quality_text.split("\n")[: len(titles)])


def _read_irregular_fastq(
    lines: _NumberedLines, record_count: int, path: Path, block_size: int
) -> Iterator[SequenceBlock]:
    """Yield the records of `lines`, which follow `record_count` records, and name the first invalid one.

    dnaio requires four lines per record and ASCII titles, and does not check qualities.
    """
    titles: list[str] = []
    sequences: list[str] = []
    qualities: list[str] = []
    character_count = 0
    for line_number, title in lines:
        if not title:
            continue
        record_count += 1
        location = f"{path}: line {line_number}: record {record_count}, {format_excerpt(title.removeprefix('@'))}"
        sequence, quality = _unwrap_fastq_record(title, lines, location)
        titles.append(title[1:])
        sequences.append(sequence)
        qualities.append(quality)
        character_count += len(sequence) + _RECORD_OVERHEAD
        if character_count > block_size:
            yield SequenceBlock(titles, sequences, qualities)
            titles, sequences, qualities = [], [], []
            character_count = 0
    if titles:
        yield SequenceBlock(titles, sequences, qualities)


def _unwrap_fastq_record(title: str, lines: _NumberedLines, error_location: str) -> tuple[str, str]:
    """Consume the `lines` of the record that starts with `title`, and return its sequence and qualities."""
    if not title.startswith("@"):
        raise WarpmillError(
            f"{error_location}: expected @ and a title; the previous record's qualities may not match its sequence"
        )
    sequence = ""
    separator_line = ""
    for _, line in lines:
        if line.startswith(("+", "@")):
            separator_line = line
            break
        sequence += line
    quality = ""
    while len(quality) < len(sequence) and (numbered_line := next(lines, None)):
        quality += numbered_line[1]
    if not separator_line.startswith("+") or len(quality) != len(sequence):
        raise WarpmillError(
            f"{error_location}: the record is truncated, or its sequence and qualities differ in length"
        )
    if match := _UNPRINTABLE_CHARACTER.search(sequence + quality):
        raise WarpmillError(f"{error_location}: its sequence or qualities contain the character {match[0]!r}")
    if separator_line[1:] not in ("", title[1:]):
        raise WarpmillError(f"{error_location}: the title after + differs ({format_excerpt(separator_line[1:])})")
    return sequence, quality
