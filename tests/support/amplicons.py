"""Small sets of related reads, in which duplicates, ties and chains of close pairs are frequent."""

from pathlib import Path

import numpy as np


def generate_reads(read_count, seed=0, length=40):
    """Return `read_count` reads of about `length`, each a copy of an earlier one with up to three edits."""
    rng = np.random.default_rng(seed)
    reads = ["".join(rng.choice(list("ACGT"), length)) for _ in range(4)]
    while len(reads) < read_count - 4:
        symbols = list(reads[rng.integers(len(reads))])
        for position in rng.integers(len(symbols), size=rng.integers(4)):
            symbols[position] = rng.choice([*"ACGTACGTN", ""])
        reads.append("".join(symbols))
    return [str(read) for read in rng.permutation([*reads, "NNNN", "NNNN", "", ""])]


def write_fasta(path, sequences, ids=None):
    """Write `sequences` to `path`, with `ids` or else r0, r1 and so on."""
    ids = ids or [f"r{index}" for index in range(len(sequences))]
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("".join(f">{name}\n{sequence}\n" for name, sequence in zip(ids, sequences, strict=True)))
