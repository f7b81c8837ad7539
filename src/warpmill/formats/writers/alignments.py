"""Format read alignments as SAM lines, TSV lines or Arrow tables."""

import json
from collections.abc import Buffer, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from warpmill.core.alignments import UNSCORED, ReadAlignments
from warpmill.core.alphabets import complement_symbols, translate_bytes
from warpmill.core.arrow import (
    STRING_TYPE,
    encode_scalar,
    encode_strings,
    escape_cell,
    format_lines,
    format_numbers,
    join_columns,
    wrap_numbers,
    wrap_strings,
)
from warpmill.core.collection import Collection, sanitize_ids
from warpmill.core.version import __version__

if TYPE_CHECKING:
    import pandas

COLUMN_NAMES = (
    "read",
    "mapped",
    "region",
    "strand",
    "start",
    "end",
    "score",
    "cigar",
    "mapq",
    "nm",
    "left_clip",
    "right_clip",
)
PAIR_COLUMN_NAMES = ("mate", "proper_pair", "insert_size")

_SAM_FLAG_PAIRED = 0x1
_SAM_FLAG_PROPER_PAIR = 0x2
_SAM_FLAG_UNMAPPED = 0x4
_SAM_FLAG_REVERSE = 0x10
_SAM_FLAG_FIRST = 0x40
_SAM_FLAG_SECOND = 0x80
_SAM_MATE_FLAG_SHIFT = 1  # The flags of an unmapped and of a reversed mate are one bit above those of the read.
_SAM_SAME_REGION = "="
_SAM_MISSING_VALUE = "*"
_SAM_NO_MATE_FIELDS = "*\t0\t0"  # RNEXT, PNEXT and TLEN of an unpaired read.
_SAM_MAX_READ_NAME_LENGTH = 254
_SAM_INVALID_READ_NAME_PATTERN = "[^!-?A-~]"
_SAM_INVALID_REGION_NAME_PATTERN = r"^[*=]|[^0-9A-Za-z!#$%&*+./:;=?@^_|~-]"
_SAM_BASES = b"ACGTRYKMSWBDHV"

# Translation tables from a read's bytes to SAM's bases: upper case, T for U, and N for every other symbol.
_SAM_BASE_TABLE = bytes(
    symbol if symbol in _SAM_BASES else ord("N") for symbol in bytes(range(256)).upper().replace(b"U", b"T")
)
_SAM_COMPLEMENT_TABLE = complement_symbols(_SAM_BASE_TABLE.decode()).encode()


class AlignmentFormatter(Protocol):
    """Serialise the alignments of reads to the `regions` that the constructor takes, one chunk of reads at a time.

    If `is_paired`, each read is followed by its mate. `read_group` is a header line, which only SAM stores.
    """

    def __init__(self, regions: Collection, is_paired: bool = False, read_group: str | None = None) -> None: ...

    def format_header(self, provenance: Mapping[str, object]) -> str:
        """Return the text that precedes the first chunk, including `provenance` if the format can store it."""

    def format_alignments(self, alignments: ReadAlignments, reads: Collection, qualities: np.ndarray) -> pa.Buffer:
        """Serialise the `alignments` of `reads`.

        `qualities` has one Phred+33 byte per element of `reads.values`, and zeros for a read without qualities.
        """


class ArrowFormatter:
    """Format each chunk as an Arrow IPC stream with unescaped names, for `read_alignment_frame`."""

    def __init__(self, regions: Collection, is_paired: bool = False, read_group: str | None = None) -> None:
        self._region_names = encode_strings(regions.ids)
        self._is_paired = is_paired

    def format_header(self, provenance: Mapping[str, object]) -> str:
        """Return an empty string, because each chunk contains its schema."""
        return ""

    def format_alignments(self, alignments: ReadAlignments, reads: Collection, qualities: np.ndarray) -> pa.Buffer:
        """Serialise the table of `create_alignment_table`, which does not include `qualities`."""
        table = create_alignment_table(alignments, reads.ids, self._region_names, self._is_paired)
        output_stream = pa.BufferOutputStream()
        with pa.ipc.new_stream(output_stream, table.schema) as writer:
            writer.write_table(table)
        return output_stream.getvalue()


class TsvFormatter:
    """Format the table of `create_alignment_table` as TSV, with escaped names and empty cells for nulls."""

    def __init__(self, regions: Collection, is_paired: bool = False, read_group: str | None = None) -> None:
        self._region_names = encode_strings([escape_cell(region_id, "\t") for region_id in regions.ids])
        self._is_paired = is_paired

    def format_header(self, provenance: Mapping[str, object]) -> str:
        """Return the line of column names. TSV does not store `provenance`."""
        return "\t".join(_list_column_names(self._is_paired)) + "\n"

    def format_alignments(self, alignments: ReadAlignments, reads: Collection, qualities: np.ndarray) -> pa.Buffer:
        """Return one line for each of `reads`, without `qualities`."""
        read_names = [escape_cell(read_id, "\t") for read_id in reads.ids]
        table = create_alignment_table(alignments, read_names, self._region_names, self._is_paired)
        columns = [pc.coalesce(column.chunk(0).cast(STRING_TYPE), encode_scalar("")) for column in table.columns]
        return format_lines(columns, "\t")


class SamFormatter:
    """Format alignments as SAM. A character that SAM does not allow in a name becomes an underscore."""

    def __init__(self, regions: Collection, is_paired: bool = False, read_group: str | None = None) -> None:
        self._region_ids = sanitize_ids(regions.ids, _SAM_INVALID_REGION_NAME_PATTERN, "SAM")
        self._region_lengths = regions.lengths.tolist()
        # The index of a name is that of its region plus 1, so that the first is that of unmapped reads.
        self._region_names = encode_strings([_SAM_MISSING_VALUE, *self._region_ids])
        self._is_paired = is_paired
        self._read_group = read_group

    def format_header(self, provenance: Mapping[str, object]) -> str:
        """Return the SAM header, with `provenance` as JSON in a comment line."""
        lines = ["@HD\tVN:1.6\tSO:unsorted"]
        for region_id, length in zip(self._region_ids, self._region_lengths, strict=True):
            lines.append(f"@SQ\tSN:{region_id}\tLN:{length}")
        if self._read_group:
            lines.append(self._read_group)
        lines.append(f"@PG\tID:warpmill\tPN:warpmill\tVN:{__version__}")
        lines.append(f"@CO\t{json.dumps(provenance)}")
        return "\n".join(lines) + "\n"

    def format_alignments(self, alignments: ReadAlignments, reads: Collection, qualities: np.ndarray) -> pa.Buffer:
        """Return one SAM line for each of `reads`. A mapped read has the tags AS (score) and NM (edit distance)."""
        is_mapped = alignments.region >= 0
        is_reversed = alignments.reverse & is_mapped
        flags = np.where(is_mapped, is_reversed * _SAM_FLAG_REVERSE, _SAM_FLAG_UNMAPPED)
        region_indices = alignments.region
        positions = np.where(is_mapped, alignments.start + 1, 0)
        mapqs = format_numbers(alignments.mapq)
        scores = join_columns("\tAS:i:", format_numbers(alignments.score), "\tNM:i:", format_numbers(alignments.edits))
        tags: list[pa.Array | str] = [_select_strings(is_mapped, scores, "")]
        mate_fields: list[pa.Array | str] = [_SAM_NO_MATE_FIELDS]
        if self._is_paired:
            mate_indices = _list_mate_indices(alignments)
            flags |= flags[mate_indices] << _SAM_MATE_FLAG_SHIFT | alignments.proper_pair * _SAM_FLAG_PROPER_PAIR
            flags |= np.where(mate_indices % 2, _SAM_FLAG_FIRST, _SAM_FLAG_SECOND) | _SAM_FLAG_PAIRED
            # An unmapped read has the position of its mate, so that they sort together.
            region_indices = np.where(is_mapped, region_indices, region_indices[mate_indices])
            positions = np.where(is_mapped, positions, positions[mate_indices])
            mate_fields = self._format_mate_fields(alignments, region_indices, positions)
            mate_tags = _select_strings(is_mapped, join_columns("\tMC:Z:", alignments.cigar, "\tMQ:i:", mapqs), "")
            tags.append(mate_tags.take(wrap_numbers(mate_indices)))
        if self._read_group:
            tags.append("\tRG:Z:" + self._read_group.partition("\tID:")[2].partition("\t")[0])
        columns = [
            _format_sam_read_names(reads.ids),
            format_numbers(flags),
            self._region_names.take(wrap_numbers(region_indices + 1)),
            format_numbers(positions),
            mapqs,
            _select_strings(is_mapped, alignments.cigar, _SAM_MISSING_VALUE),
            *mate_fields,
            _format_sam_sequences(reads, is_reversed),
            join_columns(_format_sam_qualities(reads, qualities, is_reversed), *tags),
        ]
        return format_lines(columns, "\t")

    def _format_mate_fields(
        self, alignments: ReadAlignments, region_indices: np.ndarray, positions: np.ndarray
    ) -> list[pa.Array | str]:
        """Return RNEXT, PNEXT and TLEN of the paired `alignments`, with `region_indices` and `positions` in SAM."""
        mate_indices = _list_mate_indices(alignments)
        mate_regions = region_indices[mate_indices]
        has_name = (mate_regions != region_indices) | (mate_regions < 0)
        names = _select_strings(has_name, self._region_names.take(wrap_numbers(mate_regions + 1)), _SAM_SAME_REGION)
        insert_sizes, _ = _compute_insert_sizes(alignments)
        return [names, format_numbers(positions[mate_indices]), format_numbers(insert_sizes)]


def create_alignment_table(
    alignments: ReadAlignments, read_names: Sequence[str], region_names: pa.Array, is_paired: bool
) -> pa.Table:
    """Return `alignments` as a table, with PAIR_COLUMN_NAMES if `is_paired`. A field that a read lacks is null."""
    is_mapped = _wrap_mask(alignments.region >= 0)
    mapped_columns = {
        "region": region_names.take(wrap_numbers(alignments.region.clip(min=0))),
        "strand": encode_strings(["+", "-"]).take(wrap_numbers(alignments.reverse.astype(np.int64))),
        "start": wrap_numbers(alignments.start),
        "end": wrap_numbers(alignments.end),
        "cigar": alignments.cigar,
        "mapq": wrap_numbers(alignments.mapq),
        "nm": wrap_numbers(alignments.edits),
        "left_clip": wrap_numbers(alignments.left_clip),
        "right_clip": wrap_numbers(alignments.right_clip),
    }
    columns = {name: _apply_validity_mask(column, is_mapped) for name, column in mapped_columns.items()}
    columns["read"] = encode_strings(read_names)
    columns["mapped"] = is_mapped
    columns["score"] = _apply_validity_mask(wrap_numbers(alignments.score), _wrap_mask(alignments.score != UNSCORED))
    if is_paired:
        insert_sizes, has_insert_size = _compute_insert_sizes(alignments)
        columns["mate"] = wrap_numbers(np.arange(len(read_names)) % 2 + 1)
        columns["proper_pair"] = _wrap_mask(alignments.proper_pair)
        columns["insert_size"] = _apply_validity_mask(wrap_numbers(insert_sizes), _wrap_mask(has_insert_size))
    column_names = _list_column_names(is_paired)
    return pa.Table.from_arrays([columns[name] for name in column_names], column_names)


def read_alignment_frame(buffers: Iterable[Buffer]) -> "pandas.DataFrame":
    """Concatenate `buffers`, one or more results of `ArrowFormatter`, into a data frame with nullable integers."""
    import pandas

    tables = [pa.ipc.open_stream(pa.py_buffer(buffer)).read_all() for buffer in buffers]
    return pa.concat_tables(tables).to_pandas(types_mapper={pa.int64(): pandas.Int64Dtype()}.get)


def _list_column_names(is_paired: bool) -> list[str]:
    """Return the names of the columns of a table, which has more if `is_paired`."""
    return [*COLUMN_NAMES, *PAIR_COLUMN_NAMES] if is_paired else [*COLUMN_NAMES]


def _list_mate_indices(alignments: ReadAlignments) -> np.ndarray:
    """Return the index of the mate of each read of the paired `alignments`."""
    return np.arange(len(alignments.region)) ^ 1


def _compute_insert_sizes(alignments: ReadAlignments) -> tuple[np.ndarray, np.ndarray]:
    """Return the TLEN of each read of the paired `alignments`, and whether it is mapped to the region of its mate.

    As in samtools, TLEN is the signed distance from the 5' end of the read to that of its mate.
    """
    mate_indices = _list_mate_indices(alignments)
    has_insert_size = (alignments.region >= 0) & (alignments.region == alignments.region[mate_indices])
    five_prime_ends = np.where(alignments.reverse, alignments.end, alignments.start)
    return np.where(has_insert_size, five_prime_ends[mate_indices] - five_prime_ends, 0), has_insert_size


def _format_sam_read_names(read_ids: Sequence[str]) -> pa.Array:
    names = pc.replace_substring_regex(encode_strings(read_ids), _SAM_INVALID_READ_NAME_PATTERN, "_")
    return pc.utf8_slice_codeunits(names, 0, _SAM_MAX_READ_NAME_LENGTH)


def _format_sam_sequences(reads: Collection, is_reversed: np.ndarray) -> pa.Array:
    """Return the SEQ column, which has the reverse complement of a read where `is_reversed`."""
    bases = wrap_strings(translate_bytes(reads.values, _SAM_BASE_TABLE), reads.offsets)
    reverse_complements = _reverse_strings(translate_bytes(reads.values, _SAM_COMPLEMENT_TABLE), reads.offsets)
    sequences = pc.if_else(_wrap_mask(is_reversed), reverse_complements, bases)
    return _select_strings(reads.lengths > 0, sequences, _SAM_MISSING_VALUE)


def _format_sam_qualities(reads: Collection, qualities: np.ndarray, is_reversed: np.ndarray) -> pa.Array:
    """Return the QUAL column, which has the reversed `qualities` of a read where `is_reversed`."""
    # The appended element keeps the offset of a trailing empty read in bounds.
    first_qualities = np.append(qualities, 0)[reads.offsets[:-1]]
    has_qualities = (reads.lengths > 0) & (first_qualities > 0)
    quality_strings = pc.if_else(
        _wrap_mask(is_reversed), _reverse_strings(qualities, reads.offsets), wrap_strings(qualities, reads.offsets)
    )
    return _select_strings(has_qualities, quality_strings, _SAM_MISSING_VALUE)


def _reverse_strings(string_bytes: np.ndarray, offsets: np.ndarray) -> pa.Array:
    """Return the string array whose element i is `string_bytes[offsets[i]:offsets[i + 1]]` reversed."""
    # Reversing string_bytes also reverses the order of the strings, which take() restores.
    strings = wrap_strings(string_bytes[::-1].tobytes(), len(string_bytes) - offsets[::-1])
    return strings.take(wrap_numbers(np.arange(len(strings))[::-1]))


def _wrap_mask(mask: np.ndarray) -> pa.Array:
    return wrap_numbers(mask.view(np.uint8)).cast(pa.bool_())


def _apply_validity_mask(values: pa.Array, is_valid: pa.Array) -> pa.Array:
    """Return `values` with nulls where `is_valid` is false."""
    return pc.if_else(is_valid, values, pa.nulls(len(values), values.type))


def _select_strings(mask: np.ndarray, strings: pa.Array, default: str) -> pa.Array:
    """Return `strings` where `mask` is true, and `default` elsewhere."""
    return pc.if_else(_wrap_mask(mask), strings, encode_scalar(default))
