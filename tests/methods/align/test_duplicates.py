import numpy as np
import pytest

from tests.support.read_pairs import simulate_pairs
from tests.support.reads import generate_dna
from warpmill import align_reads


@pytest.mark.parametrize("interleaved", [False, True], ids=["single", "paired"])
def test_equal_reads_have_the_alignment_of_a_separate_call(interleaved):
    rng = np.random.default_rng(0)
    region = generate_dna(rng, 700) + generate_dna(rng, 300) * 2
    reads = [*simulate_pairs(rng, region, 2, 50, 0.02).sequence, ""]
    pairs = rng.choice(reads, (20, 2)).tolist()
    table = align_reads(np.ravel(pairs).tolist(), [region], interleaved=interleaved).drop(columns="read")
    for index, pair in enumerate(pairs):
        expected = align_reads(pair, [region], interleaved=interleaved).drop(columns="read")
        assert table[2 * index : 2 * index + 2].reset_index(drop=True).equals(expected)
