"""Generate inputs that stress the seed index, and observe which reads it proves."""

import numpy as np

from tests.reference.reads import reverse_complement
from tests.support.reads import generate_dna, simulate_read
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.seed_finder import MAX_BATCH_CLUSTERS, SeedFinder
from warpmill.methods.align.tables import LENGTH, OFFSET


def substitute_periodically(sequence, period, phase=0):
    """Return `sequence` with another base at `phase` and at every `period` bases after it."""
    bases = list(sequence)
    bases[phase::period] = ["C" if base == "A" else "A" for base in bases[phase::period]]
    return "".join(bases)


def generate_repetitive_regions(rng, length):
    """Return regions that are a few times `length` in total, with exact and inexact copies, tandem repeats and Ns."""
    copy = generate_dna(rng, 130)
    blocks = [
        copy,
        copy,
        reverse_complement(copy[:90]),
        substitute_periodically(copy, 45),
        copy[:60] + copy[63:],
        generate_dna(rng, int(rng.integers(1, 30))) * 12,
        "A" * 70,
        "N" * 20,
        generate_dna(rng, 120, "AT"),
    ]
    chromosome = "".join(generate_dna(rng, length // len(blocks)) + block for block in blocks)
    return [chromosome, copy[40:], generate_dna(rng, 5), generate_dna(rng, length, "ACGT" * 20 + "R"), copy[:50]]


def generate_difficult_reads(rng, regions, read_count, max_length=110):
    """Return `read_count` reads of up to about `max_length` bases from `regions`, of every kind that weakens seeds."""
    text = "".join(regions)

    def generate_read(kind):
        length = int(rng.integers(12, max_length))
        start = int(rng.integers(len(text) - 2 * length))
        fragment = text[start : start + length]
        split = int(rng.integers(length))
        period = int(rng.integers(5, 20))
        variants = (
            lambda: fragment,  # It may span two regions.
            lambda: simulate_read(rng, regions[0], length, 0.02),
            lambda: simulate_read(rng, regions[0], length, 0.12),
            lambda: simulate_read(rng, regions[int(rng.integers(len(regions)))], length, 0.03),
            lambda: fragment[:split] + generate_dna(rng, length - split),
            lambda: fragment[:split] + text[start + split + length // 3 : start + length + length // 3],
            lambda: fragment[:split] + generate_dna(rng, period) + fragment[split:],
            lambda: fragment[split:] + fragment[:split],
            lambda: substitute_periodically(fragment, period, split % period),
            lambda: "GT".join(fragment[offset : offset + period] for offset in range(0, length, period)),
            lambda: "".join(fragment[offset : offset + period] for offset in range(0, length, period + 1)),
            lambda: generate_dna(rng, length),
        )
        read = variants[kind % len(variants)]().replace("R", "N")
        return reverse_complement(read) if rng.random() < 0.5 else read

    return [generate_read(kind) for kind in range(read_count)] + ["", "A", "N" * 30, "A" * 40, "AT" * 20]


class FullSearchRecorder:
    """Delegates to `kernels`, and counts the queries of the calls that search all regions."""

    def __init__(self, kernels, base_count):
        self._kernels = kernels
        self._base_count = base_count
        self.query_offsets = set()

    def __getattr__(self, name):
        return getattr(self._kernels, name)

    def compute_best_keys(self, read_bases, reads, windows, read_indices, window_indices, *arguments):
        # Only the full search passes different indices for the reads and the windows.
        if read_indices is not window_indices and windows[:, LENGTH].sum() >= self._base_count:
            self.query_offsets.update(reads[:, OFFSET].tolist())
        return self._kernels.compute_best_keys(read_bases, reads, windows, read_indices, window_indices, *arguments)


def align_and_count(
    reads, regions, options, device="cpu", max_batch_clusters=MAX_BATCH_CLUSTERS, is_paired=False, **keywords
):
    """Return the alignments of `reads` to `regions` as a dict of lists, and the number of reads searched in full.

    `options` are those of AlignOptions, and `keywords` those of ReadAligner.
    """
    finder = SeedFinder(create_sequence_collection(regions), max_batch_clusters)
    aligner = ReadAligner(finder, AlignOptions(**options), device, 2, **keywords)
    aligner.kernels = FullSearchRecorder(aligner.kernels, len(finder.regions.bases))
    alignments = aligner(create_sequence_collection(reads), is_paired=is_paired)
    columns = {name: column.tolist() for name, column in alignments._asdict().items()}
    return columns, len(aligner.kernels.query_offsets) // 2


def list_exact_match_windows(reads, regions, match_length):
    """Return the rows of `candidates` that `min_seed_length=match_length` is documented to search for `reads`."""
    rows = []
    for read_index, read in enumerate(reads):
        flank_length = len(read) + len(read) // 2
        for strand, oriented_read in (("+", read), ("-", reverse_complement(read))):
            seeds = {oriented_read[row : row + match_length] for row in range(len(read) - match_length + 1)}
            seeds = {seed for seed in seeds if set(seed) <= set("ACGT")}
            for region_index, region in enumerate(regions):
                is_searched = np.zeros(len(region), bool)
                for start in range(len(region)):
                    if region[start : start + match_length] in seeds:
                        is_searched[max(start - flank_length, 0) : start + match_length + flank_length] = True
                bounds = np.flatnonzero(np.diff(is_searched, prepend=False, append=False)).reshape(-1, 2)
                rows += [(read_index, region_index, start, end, strand) for start, end in bounds.tolist()]
    return rows
