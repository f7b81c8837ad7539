"""The loci of a read equal those of repeated brute-force searches, each without the bases of the previous loci."""

import numpy as np
import pytest

from tests.reference.reads import find_best_placements, reverse_complement
from tests.support.read_pairs import generate_repeat_families, mutate_sequence
from tests.support.reads import CASE_OPTIONS, generate_dna, simulate_read
from warpmill.core.collection import create_sequence_collection
from warpmill.methods.align import aligner as aligner_module
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.placements import MAX_LOCI


@pytest.fixture
def list_loci(monkeypatch, device):
    """Return a function that aligns reads, and returns their loci and thresholds."""
    calls = []
    select_single_loci = aligner_module.select_single_loci

    def record_loci(chunk, loci, thresholds):
        calls.append((loci, thresholds))
        return select_single_loci(chunk, loci, thresholds)

    def align_reads(reads, region, options, uses_seeds):
        regions = create_sequence_collection([region])
        aligner = ReadAligner(regions, AlignOptions(**options), device, 1, uses_seeds=uses_seeds)
        aligner(create_sequence_collection(reads))
        return calls.pop()

    monkeypatch.setattr(aligner_module, "select_single_loci", record_loci)
    return align_reads


def exclude_range(windows, strand, start, stop):
    """Return the non-empty parts of `windows` outside the range from `start` to `stop` on `strand`."""
    parts = [window for window in windows if window[3] != strand]
    for _, window_start, window_stop, _ in (window for window in windows if window[3] == strand):
        parts += [(0, window_start, min(window_stop, start), strand), (0, max(window_start, stop), window_stop, strand)]
    return [part for part in parts if part[2] > part[1]]


@pytest.mark.parametrize("uses_seeds", [False, True])
@pytest.mark.parametrize("options", [{}, {**CASE_OPTIONS, "max_total_clip": 0.4}], ids=["default", "limited"])
def test_loci_equal_brute_force(options, uses_seeds, list_loci):
    rng = np.random.default_rng(0)
    region = generate_repeat_families(rng, [(22, 3, 0.04)], 3) + mutate_sequence(rng, generate_dna(rng, 7) * 6, 0.03)
    reads = [simulate_read(rng, region, 18, 0.03) for _ in range(6)]
    loci, thresholds = list_loci(reads, region, options, uses_seeds)
    assert len(loci.scores) > 1.5 * len(reads)
    for read_index, read in enumerate(reads):
        windows = [(0, 0, len(region), strand) for strand in "+-"]
        score, placements = find_best_placements(read, [region], windows, **options)
        cutoff = thresholds.compute_cutoffs(np.array([score]), np.array([read_index]))[0]
        for index in np.flatnonzero(loci.read_indices == read_index):
            clipped_count = loci.leading_clips[index] + loci.trailing_clips[index]
            assert cutoff <= score == loci.scores[index]
            assert (clipped_count, loci.is_reverse[index], 0, loci.starts[index]) == placements[0][:4]
            strand = "-" if loci.is_reverse[index] else "+"
            windows = exclude_range(windows, strand, loci.starts[index], loci.stops[index])
            score, placements = find_best_placements(read, [region], windows, **options)
        assert score < max(cutoff, thresholds.min_scores[read_index] * (read_index not in loci.read_indices))


@pytest.mark.parametrize("uses_seeds", [False, True])
def test_read_with_many_copies_lists_the_best_by_the_tie_rule(uses_seeds, list_loci):
    rng = np.random.default_rng(1)
    read = generate_dna(rng, 60)
    copies = [reverse_complement(read), read[:30] + "N" + read[31:]] * 90 + [read] * 5
    region = "".join(copy + generate_dna(rng, 540) for copy in copies)
    loci, _ = list_loci([read], region, {}, uses_seeds)
    assert (loci.starts // 600).tolist() == [*range(180, 185), *range(0, 2 * (MAX_LOCI - 5), 2)]
