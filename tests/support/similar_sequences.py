"""Generate families of sequences with the edge cases of banded alignment."""

import numpy as np

DNA = "ACGT"
PROTEIN = "ACDEFGHIKLMNPQRSTVWY"
_MAX_EVENT_COUNT = 8


def generate_random_sequence(rng, length, symbols=DNA):
    """Return `length` uniformly distributed `symbols`."""
    return "".join(rng.choice(list(symbols), length))


def mutate_sequence(rng, sequence, edit_count, symbols=DNA):
    """Return `sequence` with `edit_count` random substitutions, insertions and deletions of `symbols`."""
    for position in rng.integers(len(sequence), size=edit_count):
        deleted_count, inserted_count = rng.choice([(1, 1), (1, 1), (1, 1), (2, 0), (0, 2)])
        insertion = generate_random_sequence(rng, inserted_count, symbols)
        sequence = sequence[:position] + insertion + sequence[position + deleted_count :]
    return sequence


def generate_edge_case_family(seed, length, symbols=DNA, ambiguous_symbol="N"):
    """Return variants of an ancestor of `length` over `symbols`, with repeats, ties and unrelated records."""
    rng = np.random.default_rng(seed)
    ancestor = generate_random_sequence(rng, length, symbols)
    quarter = length // 4
    repeat = (generate_random_sequence(rng, 7, symbols) * length)[:length]
    variants = [
        ancestor,
        mutate_sequence(rng, ancestor, length // 8, symbols + ambiguous_symbol),
        ancestor[:quarter] + ambiguous_symbol * quarter + ancestor[2 * quarter :],
        ambiguous_symbol * quarter + ancestor[quarter:-9],
        ancestor[:quarter] + ancestor[2 * quarter :],
        ancestor[:-40] + generate_random_sequence(rng, quarter, symbols) + ancestor[-40:],
        ancestor[2 * quarter :] + ancestor[: 2 * quarter],
        ancestor[-20:] + generate_random_sequence(rng, 3 * quarter, symbols),
        ancestor[::-1].translate(str.maketrans("ACGT", "TGCA")),
        repeat,
        generate_random_sequence(rng, length, symbols[:2]),
    ]
    sequences = [mutate_sequence(rng, variant, 3, symbols) for variant in variants]
    return [*sequences, ancestor, ancestor[quarter:] * 2, repeat[3:], symbols[0], ambiguous_symbol * 5, ""]


def list_all_pairs(row_count, column_count):
    """Return the int32 row indices and column indices of a matrix of `row_count` and `column_count`."""
    return np.indices((row_count, column_count), np.int32).reshape(2, -1)


def generate_similar_sequences(seed, record_count, length, symbols=DNA):
    """Return `record_count` variants of an ancestor of `length`, which is random, periodic or of low complexity."""
    rng = np.random.default_rng(seed)
    ancestor_kind = seed % 4
    ancestor = generate_random_sequence(rng, length, symbols[:2] if ancestor_kind == 1 else symbols)
    if ancestor_kind == 2:
        ancestor = (ancestor[: rng.integers(1, 12)] * length)[:length]
    elif ancestor_kind == 3:
        ancestor = "".join(symbol * rng.integers(1, 6) for symbol in ancestor)[:length]
    sequences = []
    for _ in range(record_count):
        sequence = ancestor
        for _ in range(rng.integers(_MAX_EVENT_COUNT)):
            sequence = _apply_random_event(rng, sequence, symbols)
        sequences.append(sequence)
    return sequences


def _apply_random_event(rng, sequence, symbols):
    """Return `sequence` after a substitution, an indel, a duplication, a run of N, a trimmed end or a rotation."""
    start = rng.integers(len(sequence) + 1)
    event_length = rng.integers(1, max(len(sequence) // 8, 2)) if rng.random() < 0.25 else rng.integers(1, 3)
    prefix = sequence[:start]
    suffix = sequence[start + event_length :]
    variants = [
        prefix + generate_random_sequence(rng, event_length, symbols) + suffix,
        prefix + generate_random_sequence(rng, event_length, symbols) + sequence[start:],
        prefix + suffix,
        sequence[: start + event_length] + sequence[start:],
        prefix + "N" * event_length + suffix,
        sequence[event_length:],
        sequence[:-event_length],
        sequence[event_length:] + sequence[:event_length],
    ]
    return variants[rng.integers(len(variants))]
