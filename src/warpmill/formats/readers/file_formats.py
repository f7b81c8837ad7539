"""The input formats, and the detection of a file's format."""

from pathlib import Path
from typing import NamedTuple

from warpmill.core.errors import WarpmillError
from warpmill.core.read_options import FormatName
from warpmill.formats.readers import signals, signatures
from warpmill.storage.sources import is_tu_directory, read_store_type, split_extension


class FileFormat(NamedTuple):
    """A format, whose reader is the function `read_file(path, options)` of the module `module_name`.

    `option_names` are the fields of ReadOptions that are specific to the format. `option_value` is the format's
    value of the option `format`, or empty if it has none.
    """

    option_value: str
    name: str
    module_name: str
    record_kind: str
    extensions: tuple[str, ...] = ()
    option_names: tuple[str, ...] = ()


_TABLE_OPTIONS = (
    "first_column",
    "series_in",
    "id_column",
    "value_column",
    "order_by",
    "columns",
    "exclude_columns",
    "label_column",
    "day_first",
    "decimal",
)
_ARRAY_OPTIONS = ("series_in", "channel_axis")
_EDGE_OPTIONS = ("directed", "edge_list")
_EDGE_LIST_OPTIONS = ("header", "columns", *_EDGE_OPTIONS)
_MOLECULE_OPTIONS = ("label_column", "skip_invalid")
_FASTX_EXTENSIONS = (".fa", ".fasta", ".fas", ".fna", ".faa", ".pro", ".fq", ".fastq")
_BIOPYTHON_FORMAT_NAMES = {
    "clustal": "Clustal",
    "stockholm": "Stockholm",
    "pir": "PIR",
    "genbank": "GenBank",
    "embl": "EMBL",
    "swiss": "Swiss-Prot",
    "nexus": "NEXUS",
    "msf": "MSF",
}

TABLE = FileFormat("table", "CSV, TSV or text", "delimited", "series", (".csv", ".tsv"), ("header", *_TABLE_OPTIONS))
FASTX = FileFormat("fasta", "FASTA or FASTQ", "fastx", "sequences", _FASTX_EXTENSIONS, ("full_titles",))
SIGNALS = FileFormat("", "POD5, SLOW5, BLOW5 or FAST5", "signals", "series", signals.EXTENSIONS, ("signal_units",))
EDGE_LIST = FileFormat(
    "edge_list", "edge list", "edge_list", "graphs", (".edges", ".edgelist", ".el"), _EDGE_LIST_OPTIONS
)
MATRIX_STORE = FileFormat("", "matrix store", "matrix_graph", "graphs", (), ("graph_neighbors", "graph_threshold"))
_ZARR = FileFormat("", "Zarr", "zarr_array", "series", (".zarr",), _ARRAY_OPTIONS)
_TU = FileFormat("", "TU", "tu", "graphs", (), ("directed",))
_FILE_FORMATS = (
    TABLE,
    FileFormat("ts", ".ts", "ts", "series", (".ts",)),
    FileFormat("tsf", ".tsf", "tsf", "series", (".tsf",), ("label_column",)),
    FileFormat("arff", "ARFF", "arff", "series", (".arff",)),
    FileFormat("npy", ".npy", "npy", "series", (".npy",), _ARRAY_OPTIONS),
    FileFormat("parquet", "Parquet", "parquet", "series", (".parquet", ".pq"), _TABLE_OPTIONS),
    _ZARR,
    SIGNALS,
    FASTX,
    *(FileFormat(value, name, "biopython", "sequences") for value, name in _BIOPYTHON_FORMAT_NAMES.items()),
    FileFormat("phylip", "PHYLIP", "biopython", "sequences", (".phy", ".phylip")),
    FileFormat("gspan", ".lg or gSpan", "gspan", "graphs", (".lg", ".gspan"), ("directed",)),
    EDGE_LIST,
    FileFormat("adjacency", "adjacency matrix", "edge_list", "graphs", (), _EDGE_OPTIONS),
    FileFormat("matrix_market", "Matrix Market", "matrix_market", "graphs", (".mtx",), _EDGE_OPTIONS),
    _TU,
    FileFormat("graphml", "GraphML", "graphml", "graphs", (".graphml",), ("label_attribute", "directed")),
    FileFormat(
        "smiles", "SMILES", "molecules", "graphs", (".smi", ".smiles"), ("header", "columns", *_MOLECULE_OPTIONS)
    ),
    FileFormat("sdf", "SDF", "molecules", "graphs", (".sdf", ".sd", ".mol"), _MOLECULE_OPTIONS),
)
_FORMAT_BY_EXTENSION = {extension: file_format for file_format in _FILE_FORMATS for extension in file_format.extensions}
_FORMAT_BY_OPTION_VALUE = {file_format.option_value: file_format for file_format in _FILE_FORMATS} | {"fastq": FASTX}
_UNSUPPORTED_NAME_BY_EXTENSION = {
    ".bam": "BAM",
    ".gff": "GFF",
    ".gml": "GML",
    ".gtf": "GTF",
    ".h5": "HDF5",
    ".json": "JSON",
    ".mat": "MATLAB",
    ".npz": "NumPy .npz",
    ".pkl": "Python pickle",
    ".sam": "SAM",
    ".sif": "Cytoscape SIF",
    ".vcf": "VCF",
    ".xls": "Excel",
    ".xlsx": "Excel",
    ".zip": "ZIP",
}
MULTI_FORMAT_MODULES = ("biopython", "molecules")  # Their readers require `options.format`.
SUPPORTED_FORMATS_HINT = f"the supported formats are {', '.join(file_format.name for file_format in _FILE_FORMATS)}"


def detect_format(path: Path, format_option: FormatName = "auto") -> FileFormat:
    """Return the format of `path`: that of `format_option`, or else the one that its content and extension indicate."""
    if path.is_dir():
        return _detect_directory_format(path, format_option)
    if format_option != "auto":
        return _FORMAT_BY_OPTION_VALUE[format_option]
    _, extension = split_extension(path)
    if extension in signals.EXTENSIONS:
        return SIGNALS
    head = signatures.read_head(path)
    option_value = signatures.match_signature(head, signatures.SPECIFIC_SIGNATURES)
    if not option_value and extension == ".pir":
        option_value = signatures.match_signature(head, signatures.PIR_SIGNATURE)
    if option_value:
        return _FORMAT_BY_OPTION_VALUE[option_value]
    unsupported_name = _UNSUPPORTED_NAME_BY_EXTENSION.get(extension)
    unsupported_name = unsupported_name or signatures.match_signature(head, signatures.UNSUPPORTED_SIGNATURES)
    if unsupported_name:
        raise WarpmillError(f"{path}: {unsupported_name} files are not supported; {SUPPORTED_FORMATS_HINT}")
    if extension in _FORMAT_BY_EXTENSION:
        return _FORMAT_BY_EXTENSION[extension]
    return _FORMAT_BY_OPTION_VALUE[signatures.match_signature(head, signatures.GENERIC_SIGNATURES) or "table"]


def _detect_directory_format(path: Path, format_option: FormatName) -> FileFormat:
    file_format = _ZARR
    if is_tu_directory(path):
        file_format = _TU
    elif read_store_type(path) == "matrix":
        file_format = MATRIX_STORE
    if format_option != "auto":
        raise WarpmillError(f"{path}: the option format does not apply to a {file_format.name} directory")
    return file_format
