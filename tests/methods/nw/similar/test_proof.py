"""A proven band contains every cell of every alignment that reaches the given score."""

import numpy as np
import pytest

from tests.support.similar_sequences import generate_random_sequence, mutate_sequence
from warpmill.methods.nw.options import NwOptions
from warpmill.methods.nw.scoring import create_scoring, resolve_options
from warpmill.methods.nw.similar.proof import BandProver, PairSide, compute_max_symbol_scores, count_symbols


def encode_sequence(scoring, sequence):
    return np.frombuffer(sequence.encode().translate(scoring.codes), np.uint8)


def compute_prefix_scores(scoring, mode, query, reference):
    """Return the best score of a path to each cell of `query` and `reference`, with linear gap costs."""
    gap_costs = np.arange(len(reference) + 1) * scoring.gap_extend
    rows = [-gap_costs * (mode == "global")]
    for code in query:
        row = rows[-1] - scoring.gap_extend
        row[0] *= mode == "global"
        row[1:] = np.maximum(row[1:], rows[-1][:-1] + scoring.scores[code, reference])
        if mode == "local":
            row = np.maximum(row, 0)
        rows.append(np.maximum.accumulate(row + gap_costs) - gap_costs)
    return np.array(rows)


def prove_diagonals(scoring, mode, query, reference, score):
    offsets = np.cumsum([0, len(query), len(reference)])
    counts = count_symbols(np.concatenate([query, reference]), offsets, scoring)
    sides = [
        PairSide(counts, np.array([index]), np.array([len(codes)]), np.array([max_score - score]))
        for index, codes in enumerate((query, reference))
        for max_score in [compute_max_symbol_scores(scoring)[codes].sum()]
    ]
    return [int(diagonals[0]) for diagonals in BandProver(scoring, mode, np).prove_diagonals(*sides)]


@pytest.mark.parametrize("mode", ["global", "overlap", "local"])
@pytest.mark.parametrize(("match", "gap_cost"), [(2, 2), (5, 1), (1, 0), (0, 1)])
def test_band_contains_all_paths_that_reach_the_score(mode, match, gap_cost):
    scoring = create_scoring(resolve_options(NwOptions(match=match, gap_open=gap_cost, gap_extend=gap_cost), "dna"))
    rng = np.random.default_rng(0)
    for symbols in ["A", "AN", "AAAAN", "ACGTN"] * 10:
        sequence = generate_random_sequence(rng, 24, symbols)
        query = encode_sequence(scoring, sequence[rng.integers(6) :])
        reference = encode_sequence(scoring, mutate_sequence(rng, sequence, 3, symbols))
        path_scores = compute_prefix_scores(scoring, mode, query, reference)
        path_scores += compute_prefix_scores(scoring, mode, query[::-1], reference[::-1])[::-1, ::-1]
        score = path_scores.max() - rng.integers(4)
        rows, columns = np.nonzero(path_scores >= score)
        low_diagonal, high_diagonal = prove_diagonals(scoring, mode, query, reference, score)
        assert low_diagonal <= (columns - rows).min()
        assert high_diagonal >= (columns - rows).max()


def test_shared_run_of_n_does_not_widen_band():
    scoring = create_scoring(resolve_options(NwOptions(), "dna"))
    codes = encode_sequence(scoring, "ACGT" * 10 + "N" * 100 + "ACGT" * 10)
    assert prove_diagonals(scoring, "overlap", codes, codes, score=2 * 80 - 6) == [-3, 3]
