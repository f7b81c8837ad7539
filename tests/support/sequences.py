"""Generate test sequences."""

import numpy as np


def generate_related_sequences(seed, lengths, symbols):
    """Return sequences of `lengths` over `symbols`, derived from one ancestor by substitutions and deletions."""
    rng = np.random.default_rng(seed)
    ancestor = np.random.default_rng(99).choice(list(symbols), 2 * max(lengths) + 40)
    sequences = []
    for length in lengths:
        subsequence = ancestor[rng.integers(10) + np.sort(rng.permutation(length + length // 8)[:length])]
        sequences.append("".join(np.where(rng.random(length) < 0.1, rng.choice(list(symbols), length), subsequence)))
    return sequences
