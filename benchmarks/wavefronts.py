"""Time the edits, scores and alignments of similar sequences on one core, beside WFA2 (pywfa) and edlib."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np

from benchmarks.inputs import DNA, read_public_sequences
from benchmarks.options import AFFINE_GAPS, EDITS, SCORE, Options
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_outbreak
from benchmarks.timing import measure_seconds
from warpmill import nw_alignment, nw_matrix

_AFFINE_SCORE: Options = {**SCORE, **AFFINE_GAPS}
_GENOME_LENGTH = 30_000
_GENOME_COUNT = 32
_OUTBREAK_GENOME_COUNT = 20
_ZIKA_GENOME_COUNT = 12
_LONG_LENGTH = 1_000_000
_MITOCHONDRION_FILENAMES = ("MT-human.fa", "MT-orang.fa")
_WFA_MEMORY_MODES = ("high", "biwfa")  # Both are exact, and the faster one is reported.


def measure_cpu_wavefronts(data_directory: Path | None) -> Iterator[Row]:
    """Yield the rows of generated genomes, and of the public ones in `data_directory`."""
    genomes = _generate_variants(_GENOME_COUNT, _GENOME_LENGTH, difference_rate=0.001)
    outbreak_genomes = generate_outbreak(_OUTBREAK_GENOME_COUNT)
    matrix_inputs = {
        f"{_GENOME_COUNT} genomes of 30 kb at 0.1%": genomes,
        "2 genomes of 30 kb at 0.1%": genomes[:2],
        f"{_OUTBREAK_GENOME_COUNT} outbreak genomes": outbreak_genomes,
        "2 outbreak genomes": outbreak_genomes[:2],
    }
    long_pair = _generate_variants(2, _LONG_LENGTH, difference_rate=0.01)
    alignment_inputs = {"1 Mb at 1%": long_pair, "outbreak genomes": outbreak_genomes[:2]}
    for records in read_public_sequences(data_directory, "zika.fasta").values():
        zika_genomes = [genome.upper() for genome in records[:_ZIKA_GENOME_COUNT]]
        matrix_inputs[f"{_ZIKA_GENOME_COUNT} Zika genomes"] = zika_genomes
        alignment_inputs["Zika genomes"] = zika_genomes[:2]
    mitochondria = read_public_sequences(data_directory, *_MITOCHONDRION_FILENAMES)
    if len(mitochondria) == len(_MITOCHONDRION_FILENAMES):
        alignment_inputs["human and orangutan mitochondria"] = [records[0].upper() for records in mitochondria.values()]

    for name, sequences in matrix_inputs.items():
        yield f"edits, {name}", *_compare_with_wfa(sequences, EDITS)
        yield f"score, affine, {name}", *_compare_with_wfa(sequences, _AFFINE_SCORE)
    a, b = long_pair
    yield (
        "edits, 1 Mb at 1%",
        *_compare_with_edlib(lambda: nw_matrix([a], [b], workers=1, device="cpu", **EDITS).item(), a, b, "distance"),
    )
    for name, (a, b) in alignment_inputs.items():
        yield f"alignment, edits, {name}", *_compare_with_edlib(partial(_count_alignment_edits, a, b), a, b, "path")
    for name, options in {"affine score": _AFFINE_SCORE, "distance": {"measure": "distance"}}.items():
        seconds = measure_seconds(partial(nw_alignment, *outbreak_genomes[:2], **options))
        yield f"alignment, {name}, outbreak genomes", _format_milliseconds(seconds)


def _generate_variants(record_count: int, length: int, difference_rate: float) -> list[str]:
    """Return `record_count` variants of an ancestor of `length`, any two of which differ by `difference_rate`.

    Substitutions, insertions and deletions are equally frequent.
    """
    rng = np.random.default_rng(0)
    ancestor = rng.integers(len(DNA), size=length)
    variants = []
    for _ in range(record_count):
        sites = rng.choice(length, int(length * difference_rate / 2), replace=False)
        substitution_sites, insertion_sites, deletion_sites = np.array_split(sites, 3)
        codes = ancestor.copy()
        codes[substitution_sites] += rng.integers(1, len(DNA), len(substitution_sites))
        codes[deletion_sites] = -1
        codes = np.insert(codes, insertion_sites, rng.integers(len(DNA), size=len(insertion_sites)))
        variants.append(np.frombuffer(DNA.encode(), np.uint8)[codes[codes >= 0] % len(DNA)].tobytes().decode())
    return variants


def _compare_with_wfa(sequences: Sequence[str], options: Options) -> tuple[str, str]:
    """Time the matrix of `sequences` with `options`, and WFA2 on its pairs. Check that the values are equal."""
    compute_matrix = partial(nw_matrix, sequences, workers=1, device="cpu", **options)
    expected_values = compute_matrix()[np.triu_indices(len(sequences), 1)].tolist()
    seconds = measure_seconds(compute_matrix, warm_up=False)
    peer_seconds = min(
        _measure_peer(_prepare_wfa(sequences, options, memory_mode), expected_values)
        for memory_mode in _WFA_MEMORY_MODES
    )
    return _format_comparison(seconds, "pywfa", peer_seconds)


def _prepare_wfa(sequences: Sequence[str], options: Options, memory_mode: str) -> Callable[[], list[int]]:
    """Return a function that computes the measure of `options` for the pairs of `sequences` in `memory_mode`."""
    from pywfa import WavefrontAligner

    create_aligner = partial(
        WavefrontAligner, scope="score", span="end-to-end", heuristic=None, memory_mode=memory_mode
    )
    if options["measure"] == "edits":
        align_pair = create_aligner(distance="levenshtein").wavefront_align
        return lambda: [align_pair(b, a) for a, b in combinations(sequences, 2)]

    # With an even match score, the negated sum of these penalties differs from the score by a term of the lengths.
    match = options["match"]
    align_pair = create_aligner(
        match=0,
        mismatch=match - options["mismatch"],
        gap_opening=options["gap_open"] - options["gap_extend"],
        gap_extension=options["gap_extend"] + match // 2,
    ).wavefront_align
    # In a score, an ambiguous symbol mismatches itself, so one side has another symbol in its place.
    masked_table = str.maketrans(dict.fromkeys("NRYSWKMBDHV", "X"))
    sides = [(sequence, sequence.translate(masked_table)) for sequence in sequences]
    return lambda: [match // 2 * (len(a) + len(b)) + align_pair(b, a) for (a, _), (_, b) in combinations(sides, 2)]


def _count_alignment_edits(a: str, b: str) -> int:
    return -nw_alignment(a, b, measure="edits").score


def _compare_with_edlib(count_edits: Callable[[], int], a: str, b: str, task: str) -> tuple[str, str]:
    """Time `count_edits`, and edlib's `task` on `a` and `b`. Check that the edit distances are equal."""
    import edlib

    expected_values = [count_edits()]
    seconds = measure_seconds(count_edits, warm_up=False)
    peer_seconds = _measure_peer(lambda: [edlib.align(a, b, task=task)["editDistance"]], expected_values)
    return _format_comparison(seconds, "edlib", peer_seconds)


def _measure_peer(run_peer: Callable[[], list[int]], expected_values: list[int]) -> float:
    """Return the seconds of `run_peer`, after a first call that must return `expected_values`."""
    if run_peer() != expected_values:
        raise AssertionError("the peer's values differ from those of warpmill")
    return measure_seconds(run_peer, repeat_count=1, warm_up=False)


def _format_comparison(seconds: float, peer_name: str, peer_seconds: float) -> tuple[str, str]:
    """Return the cells of a row, in which warpmill takes `seconds` and `peer_name` takes `peer_seconds`."""
    return _format_milliseconds(
        seconds
    ), f"{peer_name} {_format_milliseconds(peer_seconds)} ({peer_seconds / seconds:.1f}x)"


def _format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.2f} ms"
