import numpy as np
import pytest

from tests.reference.reads import reverse_complement
from tests.support.reads import CASE_OPTIONS, generate_dna, simulate_read
from tests.support.seeds import (
    align_and_count,
    generate_difficult_reads,
    generate_repetitive_regions,
    list_exact_match_windows,
    substitute_periodically,
)
from warpmill import WarpmillError, align_reads
from warpmill.core.alignments import UNSCORED
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.seed_finder import SeedFinder

OPTION_SETS = {
    "default": {},
    "limited": CASE_OPTIONS,
    "binding total limit": {"max_total_clip": 0.25},
    "no left clip": {"max_left_clip": 0, "min_score_fraction": 0.1},
    "cheap gaps": {"match": 2, "mismatch": -3, "gap_open": 2, "gap_extend": 1, "max_evalue": None},
    "positive mismatch": {"match": 3, "mismatch": 1, "gap_open": 2, "max_evalue": None},
    "steep gaps": {"mismatch": -9, "gap_open": 12, "gap_extend": 6},
}


@pytest.fixture(scope="module")
def genome():
    return generate_dna(np.random.default_rng(0), 200_000)


@pytest.mark.parametrize("option_set", OPTION_SETS)
def test_seeded_alignments_equal_full_search(option_set, device):
    options = OPTION_SETS[option_set]
    rng = np.random.default_rng(list(option_set.encode()))
    regions = generate_repetitive_regions(rng, 1500)
    reads = generate_difficult_reads(rng, regions, 180)
    expected, _ = align_and_count(reads, regions, options, uses_seeds=False)
    actual, full_search_count = align_and_count(reads, regions, options, device, 100, uses_seeds=True)
    assert actual == expected
    assert full_search_count < (0.05 if option_set == "default" else 0.8) * len(reads)

    actual, _ = align_and_count(reads, regions, options, device, uses_seeds=True, scores_unmapped_reads=False)
    for index, region_index in enumerate(expected["region"]):
        if region_index < 0:
            actual["score"][index] = expected["score"][index]
    assert actual == expected


@pytest.mark.parametrize("period", [6, 7, 10, 11])
def test_better_locus_without_long_seed_is_preferred(period, genome, device):
    read = genome[:140]
    weak_copy = substitute_periodically(read, period, period - 1)
    score = align_reads([read], [weak_copy]).score[0]
    for decoy_length, expected in ((score - 16, (1, 60)), (score, (1, 0)), (score + 16, (0, 60))):
        regions = [read[:decoy_length] + "N" + genome[1000:3000], genome[3000:5000] + "N" + weak_copy]
        options = {"min_score_fraction": 0}
        actual, full_search_count = align_and_count([read], regions, options, device, uses_seeds=True)
        assert (actual["region"][0], actual["mapq"][0], full_search_count) == (*expected, 0)
    for decoy_length in (score - 15, score - 1, score + 1, score + 15):
        regions[0] = read[:decoy_length] + "N" + genome[1000:3000]
        actual, full_search_count = align_and_count([read], regions, options, device, uses_seeds=True)
        assert (actual["region"][0], actual["mapq"][0] < 60, full_search_count) == (int(decoy_length < score), True, 0)


def test_noisy_clipped_and_unrelated_reads_need_no_full_search(genome):
    rng = np.random.default_rng(1)
    reads = [simulate_read(rng, genome[:5000], 150, error_rate) for error_rate in (0, 0.01, 0.05, 0.1) * 4]
    reads += [genome[start : start + 50] + generate_dna(rng, 100) for start in range(0, 4000, 1000)]
    reads += [generate_dna(rng, 150) for _ in range(8)]
    expected, _ = align_and_count(reads, [genome], {}, uses_seeds=False)
    assert align_and_count(reads, [genome], {}) == (expected, 0)


def test_saturated_hit_counts_of_long_reads_preserve_ties(genome, device):
    read = genome[:3000]
    regions = [
        genome[5000:9000] + substitute_periodically(read, 700, 350),
        reverse_complement(read),
        read[:2900] + read,
    ]
    expected, _ = align_and_count([read], regions, {}, uses_seeds=False)
    assert (expected["region"], expected["mapq"]) == ([2], [0])
    assert align_and_count([read], regions, {}, device, uses_seeds=True) == (expected, 0)


@pytest.mark.parametrize("uses_seeds", [True, False])
def test_first_of_many_tied_copies_is_reported(uses_seeds, genome, device):
    read = genome[:60]
    copies = [reverse_complement(read)] * 30 + [read[:-1] + "N"] * 5 + [read] * 30
    region = "".join(genome[1000 * index + 100 : 1000 * (index + 1) + 100] + copy for index, copy in enumerate(copies))
    actual, _ = align_and_count([read], [region], {}, device, uses_seeds=uses_seeds)
    assert (actual["start"], actual["reverse"], actual["mapq"]) == ([region.index(read)], [False], [0])


def test_short_seeds_with_many_hits_in_a_microsatellite_preserve_the_result(genome):
    reads = [substitute_periodically("CT" * 75, period) for period in (6, 7)] + [genome[70_000:70_030] + "CTCTCG" * 20]
    regions = [genome[:66_000] + "CT" * 3000 + genome[66_000:140_000]]
    expected, _ = align_and_count(reads, regions, {"min_score_fraction": 0}, uses_seeds=False)
    assert align_and_count(reads, regions, {"min_score_fraction": 0}, uses_seeds=True) == (expected, 0)


def test_low_complexity_read_falls_back_to_full_search(genome):
    reads = ["A" * 100, *(genome[start : start + 100] for start in range(0, 4000, 100))]
    actual, full_search_count = align_and_count(reads, [genome[:60_000] + "C" + "A" * 40_000], {})
    assert (actual["start"][0], actual["mapq"][0], full_search_count) == (60_001, 0, 1)


@pytest.mark.parametrize(
    ("read_count", "region_length", "options", "expected"),
    [
        (100, 100_000, {}, True),
        (2, 100_000, {}, False),
        (2000, 300, {}, False),
        (100, 100_000, {"gap_extend": 0, "max_evalue": None}, False),
    ],
    ids=["large", "few reads", "short region", "free extension"],
)
def test_index_is_built_only_if_it_is_amortized(read_count, region_length, options, expected, genome):
    finder = SeedFinder(create_sequence_collection([genome[:region_length]]))
    reads = create_sequence_collection([genome[start : start + 50] for start in range(read_count)])
    ReadAligner(finder, AlignOptions(**options), "cpu", 1)(reads)
    assert finder.has_index == expected


@pytest.mark.parametrize("uses_seeds", [True, False])
@pytest.mark.parametrize(("min_seed_length", "option_set"), [(6, "binding total limit"), (19, "default")])
def test_min_seed_length_searches_the_documented_windows(min_seed_length, option_set, uses_seeds, device):
    options = {**OPTION_SETS[option_set], "max_evalue": None}
    rng = np.random.default_rng(min_seed_length)
    regions = generate_repetitive_regions(rng, 600)
    reads = generate_difficult_reads(rng, regions, 48)
    expected = align_reads(
        reads, regions, candidates=list_exact_match_windows(reads, regions, min_seed_length), **options
    )
    options["min_seed_length"] = min_seed_length
    actual, full_search_count = align_and_count(reads, regions, options, device, 10, uses_seeds=uses_seeds)
    assert full_search_count == 0
    assert actual["score"] == expected.score.fillna(UNSCORED).tolist()
    assert [region_index >= 0 for region_index in actual["region"]] == expected.mapped.tolist()
    for name in ("start", "end", "cigar"):
        assert np.array(actual[name])[expected.mapped].tolist() == expected[name][expected.mapped].tolist()
    is_significant = expected.mapped & (expected.score >= 30)  # A lower score has a MAPQ that depends on its E-value.
    assert np.array(actual["mapq"])[is_significant].tolist() == expected.mapq[is_significant].tolist()


def test_min_seed_length_is_the_shortest_match_that_is_searched(genome):
    read = substitute_periodically(genome[100:200], 20, 19)
    tables = [align_reads([read], [genome[:1000]], min_seed_length=length) for length in (None, 19, 20)]
    assert [table.mapped[0] for table in tables] == [True, True, False]
    assert tables[2].score.isna().all()
    assert [table.attrs["warpmill"]["options"].get("min_seed_length") for table in tables] == [None, 19, 20]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_seed_length": 3}, "min_seed_length"),
        ({"min_seed_length": 8, "candidates": [("0", "0", 0, 4)]}, "min_seed_length=8 cannot be combined"),
    ],
)
def test_invalid_min_seed_length_is_rejected(options, message):
    with pytest.raises(WarpmillError, match=message):
        align_reads(["ACGT"], ["ACGT"], **options)
