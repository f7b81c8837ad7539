import numpy as np
import pytest
from scipy.stats import poisson

from tests.support.read_pairs import generate_repeat_families, mutate_sequence, simulate_pairs, tabulate_mapq_errors
from tests.support.reads import generate_dna
from warpmill import align_reads


@pytest.fixture(scope="module")
def repetitive_genome():
    rng = np.random.default_rng(0)
    families = [(300, 25, 0.02), (1000, 3, 0.005), (1500, 2, 0.015), (600, 2, 0)]
    tandem_repeats = [mutate_sequence(rng, generate_dna(rng, period) * (250 // period), 0.02) for period in (20, 60)]
    return generate_repeat_families(rng, families, 150) + generate_dna(rng, 400).join(tandem_repeats)


def mask_bases(sequence, count):
    """Return `sequence` with `count` of its inner bases replaced by N."""
    bases = list(sequence)
    bases[20 : 20 + 10 * count : 10] = "N" * count
    return "".join(bases)


@pytest.mark.parametrize("interleaved", [False, True], ids=["single", "paired"])
@pytest.mark.parametrize(("read_length", "error_rate"), [(40, 0.01), (100, 0.06), (250, 0.02)])
def test_error_rate_is_at_most_the_claim_of_mapq(read_length, error_rate, interleaved, repetitive_genome, device):
    origins = simulate_pairs(np.random.default_rng(read_length), repetitive_genome, 600, read_length, error_rate)
    alignments = align_reads(list(origins.sequence), [repetitive_genome], interleaved=interleaved, device=device)
    errors = tabulate_mapq_errors(alignments, origins)
    totals = errors.groupby(errors.mapq // 5).sum()
    assert (totals.is_wrong <= poisson.ppf(0.99, totals.claim)).all()
    assert totals.is_wrong[1:].sum() <= totals.claim[1:].sum()
    assert errors.is_wrong.sum() > 10
    assert (errors.mapq >= 30).mean() > 0.25


@pytest.mark.parametrize(
    ("read_length", "mismatch_counts", "expected_mapq"),
    [
        (100, [], 60),
        (100, [0], 0),
        (100, [1], 18),
        (100, [1] * 10, 8),
        (100, [2], 37),
        (100, [3], 56),
        (100, [4], 60),
        (250, [3], 29),
        (250, [6], 58),
        (250, [7], 60),
    ],
    ids=str,
)
def test_mapq_follows_the_deficits_of_other_loci(read_length, mismatch_counts, expected_mapq, device):
    read = generate_dna(np.random.default_rng(1), read_length)
    region = "".join(mask_bases(read, count) + "N" * 50 for count in [0, *mismatch_counts])
    assert align_reads([read], [region], device=device).loc[0, ["start", "mapq"]].tolist() == [0, expected_mapq]


def test_mapq_is_capped_by_the_evalue():
    region = generate_dna(np.random.default_rng(2), 3000)
    reads = [region[100 : 100 + length] + "N" * (30 - length) for length in (13, 16, 20)]
    expected = [int(-10 * np.log10(0.738 * 30 * 6000 * np.exp(-1.383 * score))) for score in (13, 16)]
    assert align_reads(reads, [region]).mapq.tolist() == [*expected, 60]


def test_overlapping_shift_in_a_tandem_repeat_gives_mapq_0(device):
    rng = np.random.default_rng(3)
    region = generate_dna(rng, 200) + generate_dna(rng, 20) * 7 + generate_dna(rng, 200)
    assert align_reads([region[205:305], region[150:250]], [region], device=device).mapq.tolist() == [0, 60]
