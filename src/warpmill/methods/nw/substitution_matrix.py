"""Read and validate substitution matrices in NCBI format."""

from itertools import product
from pathlib import Path

from warpmill.core.alphabets import UNAMBIGUOUS_SYMBOLS, complement_symbols
from warpmill.core.errors import WarpmillError
from warpmill.core.text import read_lines
from warpmill.methods.nw.options import MAX_SCORE, find_built_in_matrix

type SubstitutionMatrix = dict[tuple[str, str], int]

_PROTEIN_ONLY_SYMBOL = "E"  # Occurs in every protein matrix, and is not a nucleotide code.


def load_substitution_matrix(name: str, alphabet: str, both_strands: bool) -> SubstitutionMatrix:
    """Read the built-in matrix or the file `name`, and check that it is valid for `alphabet` and `both_strands`."""
    path = find_built_in_matrix(name) or Path(name)
    if not path.is_file():
        raise WarpmillError(
            f"matrix {name}: no such file or built-in matrix (BLOSUM30 to BLOSUM100, PAM10 to PAM500 or EDNAFULL)"
        )
    matrix = _read_matrix_file(path)
    _check_alphabet(matrix, name, alphabet)
    _check_symmetry(matrix, name, both_strands)
    return matrix


def _check_alphabet(matrix: SubstitutionMatrix, name: str, alphabet: str) -> None:
    for symbol in UNAMBIGUOUS_SYMBOLS[alphabet]:
        if (symbol, symbol) not in matrix:
            raise WarpmillError(f"matrix {name}: symbol {symbol} of alphabet {alphabet} is missing")
    if alphabet == "dna" and (_PROTEIN_ONLY_SYMBOL, _PROTEIN_ONLY_SYMBOL) in matrix:
        raise WarpmillError(f"matrix {name} is a protein matrix, but alphabet is dna; set alphabet to protein")


def _check_symmetry(matrix: SubstitutionMatrix, name: str, both_strands: bool) -> None:
    """Reject `matrix` if it is asymmetric or, with `both_strands`, not invariant under complementation."""
    for (a, b), score in matrix.items():
        if matrix[b, a] != score:
            raise WarpmillError(
                f"matrix {name} is not symmetric: ({a}, {b}) scores {score}, but ({b}, {a}) scores {matrix[b, a]}"
            )
        if both_strands and matrix.get((complement_symbols(a), complement_symbols(b))) != score:
            raise WarpmillError(f"matrix {name}: both_strands requires equal scores for ({a}, {b}) and its complement")


def _read_matrix_file(path: Path) -> SubstitutionMatrix:
    """Parse the matrix file `path`: a header of column symbols, followed by one row for each symbol."""
    lines = _read_data_lines(path)
    column_symbols = lines[0][1] if lines else []
    rows = lines[1:]
    matrix = {}
    for line_number, (row_symbol, *fields) in rows:
        scores = _parse_scores(fields, len(column_symbols), f"{path}: line {line_number}")
        for column_symbol, score in zip(column_symbols, scores, strict=True):
            matrix[row_symbol, column_symbol] = score
    if matrix.keys() != set(product(column_symbols, repeat=2)) or len(rows) ** 2 != len(matrix):
        raise WarpmillError(f"{path}: expected exactly one row for each symbol of the header")
    return matrix


def _read_data_lines(path: Path) -> list[tuple[int, list[str]]]:
    """Return the line number and upper-case fields of each line of `path` that is neither blank nor a comment."""
    data_lines = []
    for line_number, line in enumerate(read_lines(path), 1):
        fields = line.upper().split()
        if fields and not fields[0].startswith("#"):
            data_lines.append((line_number, fields))
    return data_lines


def _parse_scores(fields: list[str], expected_count: int, error_location: str) -> list[int]:
    message = f"{error_location}: expected a symbol followed by {expected_count} integers"
    if len(fields) != expected_count:
        raise WarpmillError(message)
    try:
        scores = [int(field.removesuffix(".0")) for field in fields]  # Biopython writes 4 as 4.0.
    except ValueError:
        raise WarpmillError(message) from None
    for score in scores:
        if abs(score) > MAX_SCORE:
            raise WarpmillError(f"{error_location}: score {score:,} is outside [-{MAX_SCORE:,}, {MAX_SCORE:,}]")
    return scores
