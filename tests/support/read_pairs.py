"""Simulate paired reads with known origins from a repetitive genome."""

import numpy as np
import pandas as pd

from tests.reference.reads import reverse_complement
from tests.support.reads import generate_dna

_INDEL_FRACTION = 0.1  # Of the edits.
_MAX_POSITION_ERROR = 10


def mutate_sequence(rng, sequence, edit_rate):
    """Return `sequence` with substitutions, and a few indels of one base, at `edit_rate`."""
    bases = list(sequence)
    for index in np.flatnonzero(rng.random(len(bases)) < edit_rate):
        other_base = "ACGT".replace(bases[index], "")[rng.integers(3)]
        indel = "" if rng.random() < 0.5 else bases[index] + other_base
        bases[index] = indel if rng.random() < _INDEL_FRACTION else other_base
    return "".join(bases)


def generate_repeat_families(rng, families, spacer_length):
    """Return a genome of shuffled copies and random spacers. Each of `families` is (length, copy count, divergence)."""
    copies = []
    for length, copy_count, divergence in families:
        ancestor = generate_dna(rng, length)
        copies += [mutate_sequence(rng, ancestor, divergence) for _ in range(copy_count)]
    copies = [reverse_complement(copy) if rng.random() < 0.5 else str(copy) for copy in rng.permutation(copies)]
    return "".join(copy + generate_dna(rng, spacer_length) for copy in copies)


def simulate_pairs(rng, genome, pair_count, read_length, error_rate, mean_insert_size=400):
    """Return `pair_count` interleaved pairs from `genome`, as a table of `sequence`, `strand` and `start`."""
    rows = []
    for insert_size in rng.normal(mean_insert_size, mean_insert_size / 8, pair_count).clip(read_length).astype(int):
        start = int(rng.integers(len(genome) - insert_size))
        mate_start = start + insert_size - read_length
        forward_read = genome[start : start + read_length]
        reverse_read = reverse_complement(genome[mate_start : mate_start + read_length])
        pair = [
            (mutate_sequence(rng, forward_read, error_rate), "+", start),
            (mutate_sequence(rng, reverse_read, error_rate), "-", mate_start),
        ]
        rows += pair if rng.random() < 0.5 else pair[::-1]
    return pd.DataFrame(rows, columns=["sequence", "strand", "start"])


def tabulate_mapq_errors(alignments, origins):
    """Return the `mapq` of each mapped read of `alignments`, whether it `is_wrong` by `origins`, and the `claim`."""
    unclipped_starts = alignments.start - alignments.left_clip.where(alignments.strand == "+", alignments.right_clip)
    is_wrong = (alignments.strand != origins.strand) | ((unclipped_starts - origins.start).abs() > _MAX_POSITION_ERROR)
    table = pd.DataFrame({"mapq": alignments.mapq, "is_wrong": is_wrong})[alignments.mapped].astype(int)
    return table.assign(claim=10 ** (-table.mapq / 10))
