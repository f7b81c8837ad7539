import numpy as np
import pytest

from tests.support.reads import generate_dna
from warpmill import WarpmillError, align_reads
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.workload import AlignmentWorkload


def create_workload(max_chunk_reads=None, **options):
    """Return the workload of 1,000 reads of 150 bases on 10,000 region bases, with `max_chunk_reads` and `options`."""
    return AlignmentWorkload(np.array([150]), np.array([1000]), 10_000, AlignOptions(**options), max_chunk_reads)


@pytest.mark.parametrize(("max_chunk_reads", "expected"), [(None, 32_768), (10**6, 32_768), (16, 16), (5, 5)])
def test_max_chunk_reads_caps_chunk_size(max_chunk_reads, expected):
    assert create_workload(max_chunk_reads).chunk_size == expected


@pytest.mark.parametrize("options", [{}, {"max_left_clip": 0.1}, {"max_total_clip": 0.8}], ids=str)
def test_cell_count_is_one_pass_over_both_strands(options):
    assert create_workload(**options).cell_count == 1000 * 150 * 2 * 10_000


def test_job_exceeding_max_hours_is_rejected():
    with pytest.raises(WarpmillError, match=r"exceeds max_hours=1.*--min-seed-length or --candidates"):
        align_reads(["ACGT" * 2500] * 5000, ["ACGT" * 500_000], device="cpu", workers=1, max_hours=1)


def test_time_limit_applies_to_the_seeded_estimate():
    genome = generate_dna(np.random.default_rng(0), 100_000)
    reads = [genome[start : start + 150] for start in range(1000)]
    options = {"device": "cpu", "workers": 1, "max_hours": 0.2 / 3600}  # The full search is estimated at 1.2 s.
    assert align_reads(reads, [genome], **options).start.tolist() == list(range(1000))
    with pytest.raises(WarpmillError, match="exceeds max_hours"):
        align_reads(["AC" * 75] * 1000, [genome + "AC" * 50_000], **options)
