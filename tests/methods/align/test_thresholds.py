import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.support.reads import generate_dna, simulate_read
from warpmill import align_reads

# BLAST's parameters for match=1 and mismatch=-4.
LAMBDA = 1.383
K = 0.738


def compute_evalue(score, read_length, searched_base_count):
    """Return the E-value of `score` for `read_length` and `searched_base_count`."""
    return K * read_length * searched_base_count * math.exp(-LAMBDA * score)


@pytest.mark.parametrize("max_evalue", [0.1, 0.01, 1e-6])
def test_read_is_mapped_up_to_max_evalue_in_both_strands_of_all_regions(max_evalue, device):
    rng = np.random.default_rng(0)
    regions = [generate_dna(rng, 3000), generate_dna(rng, 500)]
    reads = [regions[1][:length].ljust(read_length, "N") for read_length in (24, 30) for length in range(9, 25)]
    table = align_reads(reads, regions, max_evalue=max_evalue, device=device)
    expected = [
        compute_evalue(score, len(read), 7000) <= max_evalue for read, score in zip(reads, table.score, strict=True)
    ]
    assert table.mapped.tolist() == expected
    assert set(expected) == {False, True}


def test_search_space_size_equals_candidate_length_per_read(device):
    region = generate_dna(np.random.default_rng(1), 5000)
    # A perfect match of 10 bases has an E-value of 0.01 in a search space of 1,374 bases.
    windows_by_read = [
        [(0, 1300, "+")],
        [(0, 1400, "+")],
        [(0, 650, ".")],
        [(0, 700, ".")],
        [(0, 700, "+"), (2000, 2600, "-")],
        [(0, 700, "+"), (2000, 2700, "-")],
    ]
    candidates = [(index, 0, *window) for index, windows in enumerate(windows_by_read) for window in windows]
    table = align_reads([region[100:110]] * 6, [region], candidates=candidates, device=device)
    assert table.score.tolist() == [10] * 6
    assert table.mapped.tolist() == [True, False] * 3


def test_min_score_fraction_applies_to_a_significant_score():
    region = generate_dna(np.random.default_rng(2), 200)
    reads = [region[:length].ljust(100, "N") for length in (29, 30)]
    assert align_reads(reads, [region]).mapped.tolist() == [False, True]


@pytest.mark.parametrize("candidates", [None, [("0", "0", 2, 14)]], ids=["region", "window"])
def test_short_read_maps_in_a_small_search_space(candidates):
    table = align_reads(["TTGATTACAGG"], ["CCCGATTACAGGCC"], candidates=candidates)
    assert table.loc[0, ["start", "score", "cigar"]].tolist() == [3, 9, "2S9M"]


@pytest.mark.parametrize("scores", [(1, -4, 7, 1), (1, -2, 3, 1), (2, -3, 4, 2), (1, -1, 3, 1)], ids=str)
def test_mapped_fraction_of_random_reads_is_at_most_max_evalue(scores):
    rng = np.random.default_rng(3)
    reads = [generate_dna(rng, 100) for _ in range(2000)]
    options = dict(zip(("match", "mismatch", "gap_open", "gap_extend"), scores, strict=True))
    table = align_reads(reads, [generate_dna(rng, 2000)], min_score_fraction=0, max_evalue=0.1, **options)
    assert 0 < table.mapped.mean() <= 0.1


def test_all_simulated_reads_map_with_default_max_evalue(device):
    rng = np.random.default_rng(4)
    region = generate_dna(rng, 10_000)
    reads = [simulate_read(rng, region, length, 0.02) for length in (50, 100, 150) * 100]
    assert align_reads(reads, [region], device=device).mapped.all()


def test_max_evalue_bounds_false_positive_rate_of_human_reads_on_zika(data_directory, device):
    reads = warpmill.read(data_directory / "reads" / "ex1.fastq")
    genome = warpmill.read(data_directory / "sequences" / "zika.fasta").slice_records(0, 1)
    assert align_reads(reads, genome, device=device).mapped.mean() <= 0.015
    assert align_reads(reads, genome, device=device, max_evalue=None).mapped.mean() > 0.1


def test_none_disables_max_evalue_on_the_command_line(run_cli):
    region = generate_dna(np.random.default_rng(5), 2000)
    Path("regions.fa").write_text(f">region\n{region}\n")
    Path("reads.fa").write_text(f">read\n{region[50:58]}\n")
    run_cli("align reads.fa regions.fa -o default.tsv")
    run_cli("align reads.fa regions.fa --max-evalue none -o unlimited.tsv")
    assert pd.read_table("default.tsv").mapped.tolist() == [False]
    assert pd.read_table("unlimited.tsv").mapped.tolist() == [True]
