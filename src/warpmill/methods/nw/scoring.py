"""Resolve the scoring options, and build the symbol codes and the score table that they define."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from warpmill.core.alphabets import SYMBOLS, UNAMBIGUOUS_SYMBOLS
from warpmill.core.collection import Collection
from warpmill.core.errors import WarpmillError
from warpmill.methods.nw.options import COUNTING_MEASURES, NwOptions
from warpmill.methods.nw.strands import has_opposite_strands
from warpmill.methods.nw.substitution_matrix import load_substitution_matrix

_DEFAULT_GAP_COSTS = {"dna": {"gap_open": 2, "gap_extend": 2}, "protein": {"gap_open": 11, "gap_extend": 1}}
_DEFAULT_DNA_SCORES = {"match": 2, "mismatch": -1}
_DEFAULT_PROTEIN_MATRIX = "BLOSUM62"
_UNKNOWN_SYMBOLS = {"dna": "N", "protein": "X"}
# With measure edits, `COMMON_DNA_SYMBOLS` have the lowest codes, which minimises the bit profile of typical DNA.
COMMON_DNA_SYMBOLS = "ACGTN"


class Scoring(NamedTuple):
    """A scoring scheme over integer symbol codes.

    Code 0 is padding, codes 1 to `unambiguous_count` are the unambiguous symbols, and the ambiguous ones follow.
    The last code also represents every symbol that has no code of its own.
    """

    codes: bytes  # Indexed by the ASCII value of an upper-case symbol.
    unambiguous_count: int
    scores: np.ndarray  # Indexed by two codes.
    gap_open: int
    gap_extend: int

    def is_match_mismatch(self) -> bool:
        """Return whether a score depends only on whether the two symbols are equal, and on which are ambiguous."""
        ambiguous_count = len(self.scores) - 1 - self.unambiguous_count
        if ambiguous_count != 1:
            return False
        unambiguous_scores = self.scores[1:-1, 1:-1]
        is_diagonal = np.eye(self.unambiguous_count, dtype=bool)
        score_groups = (unambiguous_scores[is_diagonal], unambiguous_scores[~is_diagonal], self.scores[-1, 1:-1])
        return all(np.ptp(group) == 0 for group in score_groups)

    def compute_edit_weight(self) -> int:
        """Return w > 0 such that a global score is `w * (n + m - edits) - gap_extend * (n + m)`, or 0 if none exists.

        n and m are the sequence lengths, and `edits` is the edit distance in which ambiguous symbols match nothing.
        """
        if self.gap_open != self.gap_extend or not self.is_match_mismatch():
            return 0
        match, mismatch = self.scores[1, 1:3]
        if (self.scores[-1, 1:] != mismatch).any():
            return 0
        # `match_gain` and `mismatch_gain` are relative to aligning both symbols with gaps.
        match_gain = match + 2 * self.gap_extend
        mismatch_gain = mismatch + 2 * self.gap_extend
        if mismatch_gain > 0 and match_gain == 2 * mismatch_gain:
            return int(mismatch_gain)
        return 0


def resolve_options(options: NwOptions, alphabet: str, collections: Sequence[Collection] = ()) -> NwOptions:
    """Return `options` with the defaults for `alphabet`, and with `min_identity` converted to `threshold`.

    `both_strands` is resolved from the orientations in `collections`. The result may have both `threshold` and
    `min_identity`, so it must not be validated again.
    """
    option_values = _select_default_scores(options, alphabet) | options.model_dump(exclude_none=True)
    option_values["alphabet"] = alphabet
    if options.mode == "auto":
        option_values["mode"] = _select_default_mode(options.measure, alphabet)
    if options.both_strands == "auto":
        option_values["both_strands"] = alphabet == "dna" and bool(collections) and has_opposite_strands(collections)
    resolved_options = NwOptions.parse_values(option_values)
    _check_resolved_options(resolved_options)
    return resolved_options.model_copy(update={"threshold": resolved_options.resolve_threshold()})


def _select_default_mode(measure: str, alphabet: str) -> str:
    # Proteins use global mode: in overlap mode, a short random overlap inflates the identity of unrelated pairs.
    if measure in COUNTING_MEASURES and alphabet == "dna":
        return "overlap"
    return "global"


def _select_default_scores(options: NwOptions, alphabet: str) -> dict[str, object]:
    """Return the default scoring options for `alphabet` that do not conflict with those set in `options`."""
    if options.measure == "edits":
        return {}
    defaults: dict[str, object] = dict(_DEFAULT_GAP_COSTS[alphabet])
    if options.matrix is not None:
        return defaults
    if alphabet == "dna":
        defaults.update(_DEFAULT_DNA_SCORES)
    elif options.match is None and options.mismatch is None:
        defaults["matrix"] = _DEFAULT_PROTEIN_MATRIX
    elif options.match is None or options.mismatch is None:
        raise WarpmillError("alphabet protein has no default for match or mismatch; specify both, or specify matrix")
    return defaults


def _check_resolved_options(options: NwOptions) -> None:
    """Reject the conflicts in `options` that can be detected only after the defaults are applied."""
    if (options.gap_open or 0) < (options.gap_extend or 0):
        raise WarpmillError(
            f"gap_open ({options.gap_open}) is less than gap_extend ({options.gap_extend}); "
            "gap_open is the total cost of a gap's first symbol"
        )
    if options.match is not None and options.match <= (options.mismatch or 0):
        raise WarpmillError(
            f"match ({options.match}) must be greater than mismatch ({options.mismatch}); both are scores, not costs"
        )
    if options.both_strands and options.alphabet != "dna":
        raise WarpmillError(f"both_strands requires alphabet dna (got alphabet={options.alphabet})")


def create_scoring(options: NwOptions) -> Scoring:
    """Build the scoring scheme of resolved `options`."""
    if options.measure == "edits":
        return _create_edit_scoring(options.alphabet)
    if options.matrix is None:
        symbols, scores = _build_match_mismatch_scores(options)
    else:
        symbols, scores = _build_matrix_scores(options.matrix, options)
    if options.measure in COUNTING_MEASURES:
        # An ambiguous symbol is missing data, which must not count as divergence.
        scores[-1, :] = 0
        scores[:, -1] = 0
    return Scoring(
        codes=_build_code_table(symbols, options.alphabet),
        unambiguous_count=len(UNAMBIGUOUS_SYMBOLS[options.alphabet]),
        scores=_add_padding_code(scores),
        gap_open=options.gap_open or 0,
        gap_extend=options.gap_extend or 0,
    )


def _create_edit_scoring(alphabet: str) -> Scoring:
    """Return the scheme for `alphabet` in which every symbol is unambiguous and every edit scores -1."""
    symbols = "".join(dict.fromkeys(COMMON_DNA_SYMBOLS + SYMBOLS))
    return Scoring(
        codes=_build_code_table(symbols, alphabet),
        unambiguous_count=len(symbols),
        scores=_add_padding_code(np.eye(len(symbols), dtype=np.int64) - 1),
        gap_open=1,
        gap_extend=1,
    )


def _build_match_mismatch_scores(options: NwOptions) -> tuple[str, np.ndarray]:
    """Return the symbols of `options.alphabet` and their scores from `options.match` and `options.mismatch`.

    The unknown symbol is last, and mismatches every symbol, including itself.
    """
    symbols = UNAMBIGUOUS_SYMBOLS[options.alphabet] + _UNKNOWN_SYMBOLS[options.alphabet]
    scores = np.full((len(symbols), len(symbols)), options.mismatch)
    np.fill_diagonal(scores[:-1], options.match)
    return symbols, scores


def _build_matrix_scores(matrix_name: str, options: NwOptions) -> tuple[str, np.ndarray]:
    """Return the symbols and their scores in the substitution matrix `matrix_name`. The unknown symbol is last."""
    matrix = load_substitution_matrix(matrix_name, options.alphabet, options.both_strands is True)
    symbols = UNAMBIGUOUS_SYMBOLS[options.alphabet]
    unknown_symbol = _UNKNOWN_SYMBOLS[options.alphabet]
    if options.measure == "score":  # The other measures do not distinguish between ambiguous symbols.
        for symbol in SYMBOLS:
            if (symbol, symbol) in matrix and symbol not in symbols and symbol != unknown_symbol:
                symbols += symbol
    symbols += unknown_symbol
    fallback_score = min(matrix.values())  # Used if `matrix` does not contain `unknown_symbol`.
    return symbols, np.array([[matrix.get((a, b), fallback_score) for b in symbols] for a in symbols])


def _build_code_table(symbols: str, alphabet: str) -> bytes:
    """Return a byte translation table that numbers `symbols` from 1, and maps any other byte to the last code."""
    codes = bytearray([len(symbols)] * 256)
    for code, symbol in enumerate(symbols, 1):
        codes[ord(symbol)] = code
    if alphabet == "dna":
        codes[ord("U")] = codes[ord("T")]
    return bytes(codes)


def _add_padding_code(scores: np.ndarray) -> np.ndarray:
    """Prepend a row and a column of zeros to `scores`, for code 0."""
    return np.pad(scores, (1, 0))
