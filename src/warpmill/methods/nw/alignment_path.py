"""The path that every traceback returns, and the rules for its end cell and its end gaps."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.methods.nw.scoring import Scoring

CIGAR_MATCH = ord("M")
CIGAR_INSERTION = ord("I")
CIGAR_DELETION = ord("D")


class AlignmentPath(NamedTuple):
    """An optimal path, with its key and the cells at which `cigar` starts and ends. It has no free end gaps."""

    key: int
    cigar: str
    start_row: int
    start_column: int
    end_row: int
    end_column: int

    def list_runs(self) -> list[tuple[int, str]]:
        """Return the length and the operation of each run of `cigar`."""
        return [(int(length), operation) for length, operation in re.findall(r"(\d+)(\D)", self.cigar)]


class ColumnCounts(NamedTuple):
    """The columns of a path that contain no ambiguous symbol."""

    match_count: int
    mismatch_count: int
    gap_count: int


class EndCell(NamedTuple):
    """The last cell of a path, excluding free end gaps. Tuple order breaks ties between equal keys."""

    key: int
    row: int
    column: int


def select_end_cell(mode: str, last_row_keys: np.ndarray, last_column_keys: np.ndarray) -> EndCell:
    """Return the end cell in global or overlap `mode`, from `last_row_keys` and `last_column_keys`."""
    row_count = len(last_column_keys) - 1
    column_count = len(last_row_keys) - 1
    if mode == "global":
        return EndCell(int(last_row_keys[-1]), row_count, column_count)
    best_last_row_cell = EndCell(int(last_row_keys.max()), row_count, int(last_row_keys.argmax()))
    best_last_column_cell = EndCell(int(last_column_keys.max()), int(last_column_keys.argmax()), column_count)
    return max(best_last_row_cell, best_last_column_cell)


def build_path(
    mode: str,
    table_shape: tuple[int, int],
    start_cell: tuple[int, int],
    end_cell: EndCell,
    reversed_segments: Sequence[np.ndarray],
) -> AlignmentPath:
    """Return the path whose CIGAR operations from `end_cell` back to `start_cell` are `reversed_segments`.

    In global `mode`, end gaps extend it to the corners of a table of `table_shape` symbols.
    """
    if mode != "global":
        return AlignmentPath(end_cell.key, _encode_cigar(reversed_segments), *start_cell, end_cell.row, end_cell.column)
    gap_operations = np.array([CIGAR_INSERTION, CIGAR_DELETION], np.uint8)
    trailing_gaps = gap_operations.repeat(np.subtract(table_shape, (end_cell.row, end_cell.column)))
    cigar = _encode_cigar([trailing_gaps, *reversed_segments, gap_operations.repeat(start_cell)])
    return AlignmentPath(end_cell.key, cigar, 0, 0, *table_shape)


def count_columns(
    path: AlignmentPath, row_codes: np.ndarray, column_codes: np.ndarray, scoring: Scoring
) -> ColumnCounts:
    """Count the columns of `path` through `row_codes` and `column_codes`, which are codes of `scoring`."""
    runs = path.list_runs()
    operations = np.array([ord(operation) for _, operation in runs], np.uint8)
    operations = operations.repeat([length for length, _ in runs])
    # A gap has code 0, which counts as unambiguous.
    codes = np.zeros((2, len(operations)), np.uint8)
    codes[0, operations != CIGAR_DELETION] = row_codes[path.start_row : path.end_row]
    codes[1, operations != CIGAR_INSERTION] = column_codes[path.start_column : path.end_column]
    codes = codes[:, codes.max(axis=0) <= scoring.unambiguous_count]
    match_count = int((codes[0] == codes[1]).sum())
    gap_count = int((codes == 0).sum())
    return ColumnCounts(match_count, codes.shape[1] - match_count - gap_count, gap_count)


def _encode_cigar(reversed_segments: Sequence[np.ndarray]) -> str:
    """Return the run-length encoding of the reversed concatenation of `reversed_segments`, which have ASCII codes."""
    sentinel = np.zeros(1, np.uint8)
    operations = np.concatenate([sentinel, *reversed_segments, sentinel])
    run_ends = np.flatnonzero(operations[1:] != operations[:-1])
    run_lengths = np.diff(run_ends)[::-1].tolist()
    run_operations = operations[run_ends[:0:-1]].tobytes().decode()
    return "".join(map("{}{}".format, run_lengths, run_operations))
