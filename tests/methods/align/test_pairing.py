import numpy as np
import pandas as pd
import pytest

from tests.reference.reads import reverse_complement
from tests.support.read_pairs import generate_repeat_families, simulate_pairs
from tests.support.reads import generate_dna
from tests.support.seeds import align_and_count
from warpmill import align_reads


@pytest.fixture(scope="module")
def genome():
    return generate_dna(np.random.default_rng(0), 100_000)


@pytest.mark.parametrize(("copy_count", "min_mapq"), [(2, 60), (40, 45)])
def test_unique_mate_selects_the_copy_of_a_repeat(copy_count, min_mapq, genome, device):
    read = genome[-100:]
    region = "".join(genome[2000 * index : 2000 * index + 1900] + read for index in range(copy_count))
    start = len(region) - 100
    mate = region[start - 300 : start - 200]
    table = align_reads([reverse_complement(read)], [region], mates=[mate], device=device)
    assert table.start.tolist() == [start, start - 300]
    assert table.insert_size.tolist() == [-400, 400]
    assert table.proper_pair.all()
    assert table.mapq.min() >= min_mapq
    assert align_reads([reverse_complement(read)], [region]).loc[0, ["start", "mapq"]].tolist() == [1900, 0]


@pytest.mark.parametrize("copy_count", [2, 20])
def test_pair_inside_a_repeat_is_proper_with_mapq_0(copy_count, genome, device):
    copy = genome[:1500]
    region = reverse_complement(copy) + copy * (copy_count - 1)
    table = align_reads([copy[100:200]], [region], mates=[reverse_complement(copy[400:500])], device=device)
    assert table[["start", "mapq", "proper_pair"]].to_numpy().tolist() == [[1600, 0, True], [1900, 0, True]]


@pytest.mark.parametrize(("masked_count", "expected"), [(3, [0, True]), (4, [1, False])])
def test_proper_locus_is_preferred_within_the_score_range(masked_count, expected, genome, device):
    weak_copy = list(genome[300:400])
    weak_copy[20 : 20 + 10 * masked_count : 10] = "N" * masked_count
    regions = [genome[:300] + "".join(weak_copy), genome[300:400]]
    table = align_reads([genome[:100]], regions, mates=[reverse_complement(genome[300:400])], device=device)
    assert [int(table.region[1]), table.proper_pair[1]] == expected
    assert table.mapq[0] == 60
    assert table.mapq[1] < 20


@pytest.mark.parametrize(
    ("mate_start", "is_reversed", "expected"),
    [
        (1400, True, True),
        (1401, True, False),
        (1000, True, True),
        (980, True, True),
        (800, True, False),
        (1200, False, False),
    ],
    ids=["largest", "too large", "same bases", "dovetail", "outward", "same strand"],
)
def test_proper_mates_face_each_other_within_max_insert_size(mate_start, is_reversed, expected, genome):
    mate = genome[mate_start : mate_start + 100]
    mates = [reverse_complement(mate) if is_reversed else mate]
    table = align_reads([genome[1000:1100]], [genome[:3000]], mates=mates, max_insert_size=500)
    assert table[["start", "mapq", "proper_pair"]].to_numpy().tolist() == [
        [1000, 60, expected],
        [mate_start, 60, expected],
    ]


def test_mates_in_adjacent_regions_are_not_proper(genome):
    table = align_reads([genome[:100]], [genome[:200], genome[200:400]], mates=[reverse_complement(genome[250:350])])
    assert not table.proper_pair.any()
    assert table.insert_size.isna().all()


def test_read_that_is_significant_only_near_its_mate_is_rescued(genome, device):
    mate = reverse_complement(genome[5300:5313]) + "N" * 17
    assert not align_reads([mate], [genome]).mapped[0]
    reads = [genome[5000:5100], genome[9000:9100], "", ""]
    table = align_reads(reads, [genome], mates=[mate, mate, mate, ""], device=device)
    assert table.mapped.tolist() == [True] * 3 + [False] * 5
    assert table.loc[1, ["start", "score", "proper_pair"]].tolist() == [5300, 13, True]
    assert 20 < table.mapq[1] < 60


def test_weak_mate_gives_little_confidence_to_a_copy_of_a_repeat(genome):
    region = genome[:20_000] + genome[:100]
    table = align_reads([genome[:100]], [region], mates=[reverse_complement(genome[300:312]) + "N" * 18])
    assert table.proper_pair.all()
    assert 20 <= table.mapq[0] < 30


def test_candidates_name_the_pair_and_restrict_both_mates(genome):
    mates = [reverse_complement(genome[300:400])] * 2
    table = align_reads([genome[:100]] * 2, [genome], mates=mates, candidates=[(0, 0, 0, 500), (1, 0, 0, 200)])
    assert table.mapped.tolist() == [True, True, True, False]


def test_pair_is_independent_of_seeds_device_and_other_pairs(device):
    rng = np.random.default_rng(1)
    regions = [generate_repeat_families(rng, [(200, 40, 0.01), (700, 3, 0.01)], 60) + "AC" * 400]
    reads = list(simulate_pairs(rng, regions[0], 150, 70, 0.03).sequence)
    reads[::7] = rng.permutation(reads[::7]).tolist()
    expected, _ = align_and_count(reads, regions, {}, is_paired=True, uses_seeds=False)
    assert align_and_count(reads, regions, {}, device, is_paired=True, uses_seeds=True)[0] == expected
    tables = [align_reads(reads[start : start + 2], regions, interleaved=True) for start in range(0, 40, 2)]
    assert pd.concat(tables).mapq.fillna(0).tolist() == expected["mapq"][:40]
