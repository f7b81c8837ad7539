"""Simulate reads, and compare alignments with the brute-force reference."""

import math
from fractions import Fraction
from pathlib import Path

import numpy as np

from tests.reference import reads as reference

# The options of `tests/reference/cases/reads.json`, unless a case overrides them.
CASE_OPTIONS = {
    "mismatch": -2,
    "gap_open": 3,
    "max_left_clip": 0.4,
    "max_right_clip": 0.4,
    "max_total_clip": 0.8,
    "max_evalue": None,
}
_MAX_OVERHANG = 3  # The number of bases by which a simulated read may extend beyond its region.


def generate_dna(rng, length, symbols="ACGT"):
    return "".join(rng.choice(list(symbols), length))


def simulate_read(rng, region, length, error_rate=0.08):
    """Return about `length` bases from either strand of `region`, with substitutions, deletions and insertions."""
    padded_region = generate_dna(rng, _MAX_OVERHANG) + region + generate_dna(rng, length + _MAX_OVERHANG)
    start = rng.integers(max(len(region) - length + _MAX_OVERHANG, 0) + _MAX_OVERHANG + 1)
    probabilities = [1 - error_rate, error_rate / 2, error_rate / 4, error_rate / 4]
    edits = rng.choice(["match", "substitution", "deletion", "insertion"], length, p=probabilities)
    read = ""
    for base, edit in zip(padded_region[start : start + length], edits, strict=True):
        if edit == "match":
            read += base
        elif edit == "substitution":
            read += generate_dna(rng, 1, "ACGTN")
        elif edit == "insertion":
            read += base + generate_dna(rng, 2)
    return reference.reverse_complement(read) if rng.random() < 0.5 else read


def write_alignment_inputs():
    """Write 63 reads to `reads.fq` and one region to `regions.fa`, and return both. Two reads cannot be mapped."""
    rng = np.random.default_rng(3)
    region = generate_dna(rng, 500)
    reads = [simulate_read(rng, region, 40, 0.02) for _ in range(60)] + ["", "NNNN.n", region[7:30].lower()]
    names = [*(f"r{index // 2}" for index in range(61)), "=1+1", "é@x"]
    qualities = ["".join(chr(ord("!") + index) for index in range(len(read))) for read in reads]
    Path("regions.fa").write_text(f">chr(1) x\n{region}\n")
    Path("reads.fq").write_text("".join(map("@{} x\n{}\n+\n{}\n".format, names, reads, qualities)))
    return reads, region


def assert_consistent_cigar(row, read, regions, options):
    """Assert that the CIGAR of the result `row` is consistent with its score, edit count and end."""
    oriented_read = reference.reverse_complement(read) if row.strand == "-" else read
    expected = reference.score_cigar(oriented_read, regions[int(row.region)], row.start, row.cigar, **options)
    assert (row.score, row.nm, row.end) == expected


def assert_matches_reference(row, read, regions, options, windows=None):
    """Assert that the result `row` equals the brute-force result. `options` must have `max_evalue=None`."""
    expected_score, placements = reference.find_best_placements(read, regions, windows, **options)
    assert row.score == expected_score
    min_score = Fraction(str(options.get("min_score_fraction", 0.3))) * len(read) * options.get("match", 1)
    assert row.mapped == (expected_score >= math.ceil(min_score))
    if not row.mapped:
        return
    expected = placements[0]
    assert row.left_clip + row.right_clip == expected.clipped_count
    assert (row.strand == "-", int(row.region), row.start) == (
        expected.is_reverse,
        expected.region_index,
        expected.start,
    )
    assert_consistent_cigar(row, read, regions, options)
    is_tied = any(
        (placement.is_reverse, placement.region_index) != (expected.is_reverse, expected.region_index)
        or placement.start >= row.end
        or placement.end <= row.start
        for placement in placements
    )
    assert row.mapq == 0 or not is_tied
