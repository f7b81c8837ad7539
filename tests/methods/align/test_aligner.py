import gzip
import json
import math

import numpy as np
import pandas as pd
import pytest

import warpmill
from tests.reference import CASES_DIRECTORY
from tests.support.reads import (
    CASE_OPTIONS,
    assert_consistent_cigar,
    assert_matches_reference,
    generate_dna,
    simulate_read,
)
from warpmill import align_reads
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.tables import GpuTuning

CASES = json.loads((CASES_DIRECTORY / "reads.json").read_text())
LARGE_SCORES = {"match": 900, "mismatch": -1000, "gap_open": 1000, "gap_extend": 700}
CHEAP_GAP_SCORES = {"match": 2, "mismatch": -1, "gap_open": 1, "gap_extend": 1}
OPTION_SETS = {
    name: {"max_evalue": None, **options}
    for name, options in {
        "unlimited": {},
        "limited": CASE_OPTIONS,
        "left limit only": {"max_left_clip": 0.1},
        "right limit only": {"max_right_clip": 0},
        "low total limit only": {"max_total_clip": 0.25},
        "high total limit only": {"max_total_clip": 0.7},
        "binding total limit": {**CASE_OPTIONS, "max_total_clip": 0.25},
        "asymmetric limits": {**CASE_OPTIONS, "max_left_clip": 0, "max_right_clip": 0.7},
        "overlapping limits": {"max_left_clip": 0.6, "max_right_clip": 0.7},
        "no clipping": {**CASE_OPTIONS, "max_left_clip": 0, "max_right_clip": 0, "min_score_fraction": 0},
        "unlimited, low penalties": {"mismatch": -2, "gap_open": 3},
        "unlimited, zero mismatch": {"mismatch": 0, "gap_open": 2},
        "unlimited, positive mismatch": {"match": 3, "mismatch": 1, "gap_open": 2},
        "unlimited, cheap gaps": CHEAP_GAP_SCORES,
        "limited, cheap gaps": {**CASE_OPTIONS, **CHEAP_GAP_SCORES, "max_left_clip": 0.1},
        "unlimited, free extension": {"gap_open": 4, "gap_extend": 0},
        "limited, free extension": {**CASE_OPTIONS, "gap_open": 4, "gap_extend": 0},
        "unlimited, large scores": LARGE_SCORES,
        "limited, large scores": {**CASE_OPTIONS, **LARGE_SCORES},
    }.items()
}
ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG" + "A" * 10 + "G" * 30
SAM_UNMAPPED_FLAG = 4
SAM_REVERSE_FLAG = 16


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["why"])
def test_reference_case_has_expected_score(case, device):
    options = CASE_OPTIONS | case["options"]
    (row,) = align_reads([case["read"]], [case["region"]], device=device, **options).itertuples()
    assert (row.score, row.mapped) == (case["score"], case["mapped"])


@pytest.mark.parametrize("option_set", OPTION_SETS)
def test_alignment_equals_brute_force(option_set, device):
    options = OPTION_SETS[option_set]
    rng = np.random.default_rng(list(option_set.encode()))
    repeat = generate_dna(rng, 14)
    regions = [
        generate_dna(rng, 67, "ACGTACGTACGTN"),
        repeat + generate_dna(rng, 5) + repeat,
        generate_dna(rng, 9),
        generate_dna(rng, 40, "AC"),
    ]
    reads = [simulate_read(rng, regions[index % 4], 3 + index % 19) for index in range(70)]
    reads += [generate_dna(rng, 20), repeat, "NNNN" + repeat[:5] + "NNNNNN", repeat[:7] + generate_dna(rng, 14)]
    table = align_reads(reads, regions, device=device, **options)
    for read, row in zip(reads, table.itertuples(), strict=True):
        assert_matches_reference(row, read, regions, options)


@pytest.mark.parametrize("option_set", ["unlimited", "limited", "low total limit only", "binding total limit"])
def test_search_is_restricted_to_candidates(option_set, device):
    options = OPTION_SETS[option_set]
    rng = np.random.default_rng(0)
    regions = [generate_dna(rng, 80), generate_dna(rng, 50)]
    reads = [simulate_read(rng, regions[index % 2], 15) for index in range(80)]
    candidates = []
    for read_index in range(1, 80):
        for _ in range(1 + read_index % 3):
            start = int(rng.integers(30))
            end = int(rng.integers(start + 1, 51))
            candidates.append((read_index, int(rng.integers(2)), start, end, rng.choice(["+", "-", "."])))
    table = align_reads(reads, regions, candidates=candidates, device=device, **options)
    assert not table.mapped[0]
    assert table.score[0] is pd.NA
    for row in table[1:].itertuples():
        windows = [
            (region_index, start, end, strand.replace(".", "+-"))
            for read_index, region_index, start, end, strand in candidates
            if read_index == row.Index
        ]
        assert_matches_reference(row, reads[row.Index], regions, options, windows)


def test_unlimited_clipping_equals_brute_force_across_strips(device):
    options = OPTION_SETS["unlimited"]
    rng = np.random.default_rng(5)
    repeat = generate_dna(rng, 30)
    regions = [generate_dna(rng, 50) + repeat + generate_dna(rng, 60) + repeat]
    inserts = [simulate_read(rng, regions[0], length, 0.04) for length in (30, 50, 70, 70)] + [repeat]
    reads = [generate_dna(rng, 3 * index) + insert + generate_dna(rng, 12) for index, insert in enumerate(inserts)]
    for read, row in zip(reads, align_reads(reads, regions, device=device, **options).itertuples(), strict=True):
        assert_matches_reference(row, read, regions, options)


@pytest.mark.parametrize("options", [{}, CASE_OPTIONS], ids=["default", "limited"])
def test_alignment_is_independent_of_segments_and_other_reads(options, device):
    rng = np.random.default_rng(1)
    region = generate_dna(rng, 20_000)
    region = region[:7000] + "N" + region[7000:] + region[:300]
    reads = [simulate_read(rng, region, 20 + index % 200, 0.05) for index in range(400)]
    reads += [region[50:250], "", "N" * 9]
    table = align_reads(reads, [region], device=device, **options)
    assert table.mapped[:400].mean() > 0.95
    assert table.loc[400, ["start", "mapq"]].tolist() == [50, 0]
    for row in table[table.mapped].itertuples():
        assert_consistent_cigar(row, reads[row.Index], [region], options)
    expected = pd.concat([align_reads([read], [region], device="cpu", workers=1, **options) for read in reads[::20]])
    assert table.iloc[::20, 1:].reset_index(drop=True).equals(expected.iloc[:, 1:].reset_index(drop=True))


@pytest.mark.parametrize("option_set", OPTION_SETS)
@pytest.mark.parametrize("min_concurrent_pair_count", [100, math.inf], ids=["mixed", "all long"])
def test_long_pair_and_wide_band_results_equal_single_thread_results(option_set, min_concurrent_pair_count, device):
    options = OPTION_SETS[option_set]
    rng = np.random.default_rng(4)
    region = generate_dna(rng, 1300, "ACGT" * 9 + "N")
    regions = [region + region[200:500], generate_dna(rng, 513), generate_dna(rng, 7)]
    reads = [simulate_read(rng, region, length, 0.15) for length in (1, 5, 33, 127, 128, 129, 400)]
    reads += [
        region[100:300] + region[370:600],
        region[:200] + generate_dna(rng, 70) + region[200:400],
        region[250:450],
    ]
    table = align_reads(reads, regions, device=device, **options)
    for row in table[table.mapped].itertuples():
        assert_consistent_cigar(row, reads[row.Index], regions, options)
    assert table.equals(align_reads(reads, regions, device="cpu", workers=1, **options))

    read_collection = create_sequence_collection(reads)
    region_collection = create_sequence_collection(regions)
    tuning = GpuTuning(max_short_pair_cells=0, min_concurrent_pair_count=min_concurrent_pair_count)
    actual = ReadAligner(region_collection, AlignOptions(**options), device, 2, tuning)(read_collection)
    expected = ReadAligner(region_collection, AlignOptions(**options), "cpu", 1)(read_collection)
    for actual_column, expected_column in zip(actual, expected, strict=True):
        assert actual_column.tolist() == expected_column.tolist()


@pytest.mark.parametrize("options", [{}, CASE_OPTIONS], ids=["default", "limited"])
@pytest.mark.parametrize(("read_length", "region_length"), [(10_000, 30_000), (300, 1_000_000)])
def test_long_reads_and_regions_are_aligned(read_length, region_length, options, device):
    rng = np.random.default_rng(2)
    region = generate_dna(rng, region_length)
    read = simulate_read(rng, region[region_length - 2 * read_length :], read_length, 0.02)
    (row,) = align_reads([read], [region], device=device, **options).itertuples()
    assert_consistent_cigar(row, read, [region], options)
    assert row.score > 0.8 * read_length


def test_adapter_is_clipped_without_indels(device):
    rng = np.random.default_rng(6)
    region = generate_dna(rng, 10_000)
    starts = rng.integers(9000, size=100).tolist()
    insert_lengths = [50, 60, 70, 80, 90] * 20
    reads = [
        (region[start : start + length] + ADAPTER)[:150] for start, length in zip(starts, insert_lengths, strict=True)
    ]
    table = align_reads(reads, [region], device=device)
    assert table.start.tolist() == starts
    assert table.cigar.str.fullmatch(r"\d+M\d+S").all()
    assert (table.end - table.start >= insert_lengths).all()


def test_zika_readthrough_reads_map_without_indels(data_directory, device):
    reference_path = data_directory.parent / "cases" / "defaults" / "zika_ref.fa"
    if not reference_path.exists():
        pytest.skip("zika_ref.fa is absent")
    reads = warpmill.read(CASES_DIRECTORY / "readthrough.fq")
    table = align_reads(reads, warpmill.read(reference_path), device=device)
    assert table.mapped.tolist() == [True] * 20
    assert not table.cigar.str.contains("[ID]").any()


@pytest.mark.parametrize(
    ("options", "expected_clips"),
    [
        ({}, [(50, 0), (0, 50), (25, 25)]),
        ({"max_left_clip": 0.5}, [(50, 0), (0, 50), (25, 25)]),
        ({"max_total_clip": 0.5}, [(50, 0), (0, 50), (25, 25)]),
        ({"max_left_clip": 0.25}, [None, (0, 50), (25, 25)]),
        ({"max_right_clip": 0}, [(50, 0), None, None]),
        ({"max_total_clip": 0.25}, [None, None, None]),
    ],
    ids=str,
)
def test_clip_limits_are_independent(options, expected_clips, device):
    region = generate_dna(np.random.default_rng(7), 300)
    reads = ["N" * leading_clip + region[100:150] + "N" * (50 - leading_clip) for leading_clip in (50, 0, 25)]
    table = align_reads(reads, [region], device=device, **options)
    assert [(row.left_clip, row.right_clip) if row.mapped else None for row in table.itertuples()] == expected_clips


class CountingKernels:
    """Delegates to `kernels`, and records the number of pairs in each call of the score kernel."""

    def __init__(self, kernels):
        self._kernels = kernels
        self.pair_counts = []

    def __getattr__(self, name):
        return getattr(self._kernels, name)

    def compute_best_keys(self, *arguments):
        results = self._kernels.compute_best_keys(*arguments)
        self.pair_counts.append(len(results))
        return results


def count_scored_pairs(reads, region, **options):
    """Return the number of pairs in each call of the score kernel that aligning `reads` to `region` makes."""
    aligner = ReadAligner(create_sequence_collection([region]), AlignOptions(**options), "cpu", 1)
    aligner.kernels = CountingKernels(aligner.kernels)
    aligner(create_sequence_collection(reads))
    return aligner.kernels.pair_counts


@pytest.mark.parametrize("options", [{"max_left_clip": 0.1}, {"max_right_clip": 0.5}, {"max_total_clip": 0.8}], ids=str)
def test_one_clip_limit_adds_no_pass_for_mappable_reads(options):
    rng = np.random.default_rng(8)
    region = generate_dna(rng, 500)
    reads = [simulate_read(rng, region, 100, 0.02) for _ in range(20)]
    pair_counts = count_scored_pairs(reads, region, **options)
    assert pair_counts[0] == 2 * len(reads)
    assert sum(pair_counts[1:]) < 2 * len(reads)


@pytest.mark.parametrize("options", [{}, {"max_left_clip": 0.1}, {"min_score_fraction": 0}], ids=str)
def test_unmappable_reads_are_scored_once_on_each_strand(options):
    rng = np.random.default_rng(9)
    reads = [generate_dna(rng, 100) for _ in range(10)]
    assert count_scored_pairs(reads, generate_dna(rng, 500), **options) == [2 * len(reads)]


@pytest.mark.parametrize(("options", "expected_count"), [({}, 3258), (CASE_OPTIONS, 3259)], ids=["default", "limited"])
def test_ex1_positions_match_maq_positions(options, expected_count, data_directory, device):
    directory = data_directory / "reads"
    reads = warpmill.read(directory / "ex1.fastq")
    table = align_reads(reads, warpmill.read(directory / "ex1.fa"), device=device, **options)
    with gzip.open(directory / "ex1.sam.gz", "rt") as file:
        maq_records = [line.split("\t") for line in file if not line.startswith("@")]
    match_flags = []
    for row, (_, flags, region_name, position, *_) in zip(table.itertuples(), maq_records, strict=True):
        if int(flags) & SAM_UNMAPPED_FLAG:
            continue
        expected = (region_name, "-" if int(flags) & SAM_REVERSE_FLAG else "+", int(position))
        # MAQ does not clip, and SAM positions are 1-based.
        leading_clip = row.left_clip if row.mapped and row.strand == "+" else row.right_clip
        match_flags.append(row.mapped and (row.region, row.strand, row.start - leading_clip + 1) == expected)
    assert (len(match_flags), sum(match_flags)) == (3271, expected_count)
