"""Greedy clustering, one record at a time."""

import numpy as np


def find_representatives(sequences, distances, max_distance, abundances=None):
    """Return the index of the representative of each of `sequences`. `abundances` merges equal sequences."""
    indices = range(len(sequences))
    first_copies = list(indices) if abundances is None else [sequences.index(sequence) for sequence in sequences]
    totals = np.bincount(first_copies, abundances)
    order = sorted(set(first_copies), key=lambda index: (-totals[index], -len(sequences[index]), index))
    representatives = []
    assignment = {}
    for index in order:
        close_representatives = [other for other in representatives if distances[index, other] <= max_distance]
        assignment[index] = min(close_representatives, key=lambda other: distances[index, other], default=index)
        if not close_representatives:
            representatives.append(index)
    return [assignment[index] for index in first_copies]
