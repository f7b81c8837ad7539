"""Identify a file's format from its first bytes."""

import re
from pathlib import Path

from xopen import xopen

from warpmill.core.errors import wrap_read_errors

_HEAD_BYTE_COUNT = 4096
_BOM_AND_BLANK_LINES = re.compile(rb"\A(\xef\xbb\xbf)?\s*")
_COMMENT_LINES = rb"(\s*[#;].*\n)*+\s*"
_PIR_TITLE = rb">(P1|F1|D1|DL|DC|RL|RC|N1|N3|XX);.*\n"

# No table matches these patterns, so they take precedence over an extension. The keys are values of `format`.
SPECIFIC_SIGNATURES = {
    "npy": rb"\x93NUMPY",
    "parquet": rb"PAR1\x15",
    "clustal": rb"(CLUSTALW?|MUSCLE|PROBCONS|MSAPROBS|Kalign|Biopython)\b.*(alignment|[0-9]\.[0-9]).*\n\s*\n",
    "stockholm": rb"# STOCKHOLM",
    "nexus": rb"(?i:#NEXUS)\s",
    "msf": rb"!![AN]A_MULTIPLE_ALIGNMENT|PileUp\s|(.*\n){0,3}.*MSF: +[0-9]+ +Type:",
    "genbank": rb"LOCUS  .* (bp|aa)\b|.*Genetic Sequence Data Bank",
    "swiss": rb"ID   .* AA\.",
    "embl": rb"ID   .* BP\.",
    # In FASTA, the line after such a title contains only sequence symbols, in the same case as the next line.
    "pir": _PIR_TITLE
    + rb"((?![A-Za-z*. -]+\n).*\n|.*[a-z].*\n[A-Z -]+[*\n]|.*[a-z] [a-z].*\n)[A-Za-z0-9./\s-]*(\*|\Z)",
    "graphml": rb"(<[?!](?s:.*?)>\s*)*+<(\w+:)?graphml",
    "matrix_market": rb"(?i:%+MatrixMarket)",
}
# These apply to a file with an unknown extension, in this order.
GENERIC_SIGNATURES = {
    "arff": rb"(\s*%.*\n)*+\s*(?i:@relation\s(?s:.*)@attribute\s(?s:.*)(numeric|real|integer|relational))",
    "tsf": _COMMENT_LINES + rb"@relation\s.*\s+@attribute\s",
    "ts": _COMMENT_LINES + rb"(?i:@problemName)\s",
    "fasta": _COMMENT_LINES + rb"[>@]",
    "gspan": _COMMENT_LINES + rb"(t[ \t]*#|t[ \t].*\s+v[ \t]|v[ \t].*\s+[ve][ \t])",
    "sdf": rb"(.*\n){0,3}.* V[23]000\s",
    "phylip": rb"[0-9]+[ \t]+[0-9]+[ \t]*\n\s*\S.*([A-Z?-]{10}|[acgtun?-]{10})",
}
PIR_SIGNATURE = {"pir": _PIR_TITLE}
# Formats that have no reader, by the name that the error message uses.
UNSUPPORTED_SIGNATURES = {
    "BAM": rb"BAM\x01",
    "CRAM": rb"CRAM[\x01-\x04]",
    "SAM": rb"@(HD\tVN|SQ\tSN|RG\tID|PG\tID):",
    "VCF": rb"##fileformat=VCF",
    "BCF": rb"BCF\x02",
    "GFF": rb"##gff-version",
    "ABI trace": rb"ABIF\x00",
    "2bit": rb"\x43\x27\x41\x1a",
    "HMMER profile": rb"HMMER[23][/.]",
    "PDB": rb"HEADER    .*\n(TITLE|COMPND|OBSLTE)|ATOM +1 ",
    "Newick": rb"\(.*\)[^,\s]*;\s*\Z|\(+[^\s(),]+:[0-9]",
    "PDF": rb"%PDF-",
    "HDF5": rb"\x89HDF",
    "NetCDF": rb"CDF[\x01\x02\x05]",
    "MATLAB": rb"MATLAB [57]\.",
    "Excel or OpenDocument": rb"PK\x03\x04(?s:.*)(xl/|opendocument\.spreadsheet)",
    "Microsoft Office": rb"\xd0\xcf\x11\xe0|PK\x03\x04(?s:.*)\[Content_Types\]",
    "ZIP": rb"PK\x03\x04",
    "tar": rb"(?s:.{257})ustar[\x00 ]",
    "Arrow or Feather": rb"ARROW1\x00",
    "Python pickle": rb"\x80[\x02-\x05]",
    "R data": rb"(RDX[23]\n)?X\n\x00\x00",
    "SQLite": rb"SQLite format 3",
    "image": rb"\x89PNG|\xff\xd8\xff",
    "WAV": rb"RIFF(?s:.{4})WAVE",
    "Git LFS pointer": rb"version https://git-lfs",
    "HTML": rb"(?i:<!DOCTYPE html|<html)",
    "GEXF": rb"(<[?!](?s:.*?)>\s*)*+<gexf",
    "XML": rb"<\?xml\s",
    "JSON": rb'\{\s*"|\[\s*[\[{]',
    "GML": rb"((Creator|Version)\s.*\n)*graph\s*\[",
    "Pajek": rb"(%.*\n)*(?i:\*(vertices|network))\s",
    "DIMACS": rb"(c\b.*\n)*p (edge|col|sp|max) [0-9]+ [0-9]+",
    "Graphviz DOT": rb"(strict )?(di)?graph\b[^,\t\n]*\s*\{\s",
}


def read_head(path: Path) -> bytes:
    """Return the first decompressed bytes of `path`, with line feeds as line ends and no leading white space."""
    with wrap_read_errors(path), xopen(path, "rb", threads=0) as file:
        head = file.read(_HEAD_BYTE_COUNT)
    return _BOM_AND_BLANK_LINES.sub(b"", head).replace(b"\r\n", b"\n").replace(b"\r", b"\n")


def match_signature(head: bytes, signatures: dict[str, bytes]) -> str | None:
    """Return the first key of `signatures` whose pattern matches the start of `head`, or None."""
    return next((name for name, pattern in signatures.items() if re.match(pattern, head)), None)
