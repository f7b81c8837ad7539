"""Calls of the peer libraries that do the same work as warpmill. Each library is imported on first use."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from typing import NamedTuple

import numpy as np

from benchmarks.inputs import DNA
from benchmarks.options import AFFINE_GAPS, READ_ALIGNMENT, Options
from warpmill.core.system import count_available_cores

# A Peer takes a list of records for each input of a job. Its return value is ignored.
type Peer = Callable[..., object]

_COMPLEMENT_TABLE = str.maketrans(DNA, DNA[::-1])


class Scoring(NamedTuple):
    """A scoring scheme for parasail. Without `match` and `mismatch`, the substitution matrix is BLOSUM62."""

    gap_open: int
    gap_extend: int
    match: int | None = None
    mismatch: int | None = None

    @classmethod
    def from_options(cls, options: Options) -> "Scoring":
        """Return the scoring scheme of warpmill's `options`."""
        return cls(options["gap_open"], options["gap_extend"], options["match"], options["mismatch"])

    def create_matrix(self) -> object:
        """Return parasail's substitution matrix."""
        import parasail

        if self.match is None:
            return parasail.blosum62
        return parasail.matrix_create(DNA, self.match, self.mismatch)


DNA_SCORING = Scoring(gap_open=2, gap_extend=2, match=2, mismatch=-1)
PROTEIN_SCORING = Scoring(gap_open=11, gap_extend=1)
AFFINE_SCORING = Scoring.from_options(AFFINE_GAPS)
READ_SCORING = Scoring.from_options(READ_ALIGNMENT)


def run_dtaidistance(query: list[np.ndarray], reference: list[np.ndarray] | None = None, **options: object) -> object:
    """Compute the DTW distances of `query` against `reference` (default: `query`), without pruning."""
    from dtaidistance import dtw, dtw_ndim

    all_series = [series.astype(float) for series in query + (reference or [])]
    block = ((0, len(query)), (len(query), len(all_series))) if reference else None
    if all_series[0].ndim == 2:
        return dtw_ndim.distance_matrix_fast(all_series, block=block, compact=True, **options)
    return dtw.distance_matrix_fast(all_series, block=block, compact=True, use_pruning=False, **options)


def run_rapidfuzz(query: list[str], reference: list[str] | None = None, *, workers: int = -1) -> object:
    """Compute the edit distances of `query` against `reference` with `workers` threads (-1: all cores)."""
    from rapidfuzz import distance, process

    return process.cdist(query, reference or query, scorer=distance.Levenshtein.distance, workers=workers)


def run_pyopal(query: list[str], reference: list[str]) -> None:
    """Compute the global scores of `query` against `reference`, with the gap costs of `PROTEIN_SCORING`."""
    import pyopal

    aligner = pyopal.Aligner(gap_open=PROTEIN_SCORING.gap_open, gap_extend=PROTEIN_SCORING.gap_extend)
    database = pyopal.Database(reference)
    for sequence in query:
        aligner.align(sequence, database, algorithm="nw")


def run_parasail_serially(function_name: str, scoring: Scoring, query: list[str], reference: list[str]) -> None:
    """Align `query` against `reference` with parasail's `function_name` and `scoring`, in the calling thread.

    For a `profile` function, one profile is created per query sequence.
    """
    import parasail

    align_pair = getattr(parasail, function_name)
    matrix = scoring.create_matrix()
    if "profile" in function_name:
        for query_sequence in query:
            profile = parasail.profile_create_16(query_sequence, matrix)
            for reference_sequence in reference:
                align_pair(profile, reference_sequence, scoring.gap_open, scoring.gap_extend)
    else:
        for query_sequence, reference_sequence in product(query, reference):
            align_pair(query_sequence, reference_sequence, scoring.gap_open, scoring.gap_extend, matrix)


def run_parasail_in_threads(
    function_name: str, scoring: Scoring, query: list[str], reference: list[str] | None = None
) -> None:
    """Align `query` against `reference` with parasail's `function_name` and `scoring`, on all cores.

    If `reference` is None, each unordered pair of `query` is aligned once.
    """
    import parasail

    align_pair = getattr(parasail, function_name)
    matrix = scoring.create_matrix()

    def align_row(query_index: int) -> None:
        for reference_sequence in reference or query[:query_index]:
            align_pair(query[query_index], reference_sequence, scoring.gap_open, scoring.gap_extend, matrix)

    with ThreadPoolExecutor(count_available_cores(quota=True)) as pool:
        list(pool.map(align_row, range(len(query))))


def run_parasail_with_cigars(reads: list[str], regions: list[str]) -> None:
    """Score `reads` on both strands of `regions`, and compute the CIGAR of each read's best-scoring window."""
    import parasail

    matrix = READ_SCORING.create_matrix()
    gap_costs = (READ_SCORING.gap_open, READ_SCORING.gap_extend)
    strands = regions + [region[::-1].translate(_COMPLEMENT_TABLE) for region in regions]

    def compute_cigar(read: str) -> object:
        profile = parasail.profile_create_16(read, matrix)
        hits = [(parasail.sw_striped_profile_16(profile, strand, *gap_costs), strand) for strand in strands]
        best_result, best_strand = max(hits, key=lambda hit: hit[0].score)
        max_span = 2 * len(read) - best_result.score  # Each deleted base lowers the score by at least 1.
        window = best_strand[max(best_result.end_ref - max_span, 0) : best_result.end_ref + 1]
        return parasail.sw_trace_striped_profile_16(profile, window, *gap_costs).cigar.decode

    with ThreadPoolExecutor(count_available_cores(quota=True)) as pool:
        list(pool.map(compute_cigar, reads))
