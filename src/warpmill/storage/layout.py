"""The names of the files in warpmill's Zarr stores. This module is importable without NumPy."""

import re

ROOT_METADATA = "zarr.json"
VALUE_ARRAYS = {
    "matrix": ("matrix",),
    "neighbors": ("neighbor_index", "neighbor_value"),
    "pairs": ("pair_query", "pair_reference", "pair_value"),
}
DIMENSIONS = {"matrix": ("query", "reference"), "neighbors": ("query", "neighbor"), "pairs": ("pair",)}
NO_NEIGHBOR = -1  # The index of a missing neighbour. Only a store with `min_coverage` has any.
HIT_DIMENSION = "hit"
_HIT_COLUMNS = (
    *("query", "reference", "identity", "strand", "query_start", "query_end", "reference_start", "reference_end"),
    *("matches", "mismatches", "gaps", "columns", "query_coverage", "reference_coverage", "cigar"),
    *("value", "rank", "query_length", "reference_length", "alignment_length", "gap_opens"),
)
HIT_ARRAYS = {column: f"hit_{column}" for column in _HIT_COLUMNS}  # The arrays of a store with `details`.
TEXT_ARRAYS = ("query", "reference", "query_label", "reference_label")
LENGTH_ARRAY = "query_length"  # In a symmetric matrix of sequences, the lengths by which greedy clustering sorts.
_COLLECTION_ARRAYS = ("offsets", "values", "ids", "labels", "file_names")
_GRAPH_ARRAYS = ("edges", "vertex_ids", "vertex_labels", "vertex_label_names", "edge_labels", "edge_label_names")
_READ_ARRAYS = ("letters", "qualities", "ends")
_VALUE_ARRAY_NAMES = tuple(name for names in VALUE_ARRAYS.values() for name in names)
ARRAY_NAMES = (
    *_VALUE_ARRAY_NAMES,
    *TEXT_ARRAYS,
    LENGTH_ARRAY,
    *_COLLECTION_ARRAYS,
    *_GRAPH_ARRAYS,
    *_READ_ARRAYS,
    *HIT_ARRAYS.values(),
)

_STORE_ENTRY = re.compile(rf"zarr\.json|({'|'.join(ARRAY_NAMES)})(/zarr\.json|/c(/[0-9]+)*)?")
_VALUE_CHUNK = re.compile(rf"({'|'.join(_VALUE_ARRAY_NAMES)})/c(/[0-9]+)*")


def is_store_entry(relative_name: str) -> bool:
    """Return whether `relative_name` is a file or directory that warpmill writes. Other entries are user files."""
    return _STORE_ENTRY.fullmatch(relative_name) is not None


def is_value_chunk(relative_name: str) -> bool:
    """Return whether `relative_name` is a chunk of a value array of a matrix store."""
    return _VALUE_CHUNK.fullmatch(relative_name) is not None
