"""Align reads of 150 bases to both strands of windows of 600 bases."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import generate_collection, generate_sequences
from benchmarks.options import READ_ALIGNMENT
from benchmarks.peers import READ_SCORING
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill import Collection, align_reads
from warpmill.methods.align.aligner import ReadAligner
from warpmill.methods.align.options import AlignOptions
from warpmill.methods.align.windows import BOTH_STRANDS

GENOME_LENGTH = 5_000_000
READ_LENGTH = 150
WINDOW_LENGTH = 600

# The read id, the region id, and the start and end of a window.
type CandidateRow = tuple[str, str, int, int]


def generate_inputs(read_count: int) -> tuple[Collection, Collection, np.ndarray]:
    """Return `read_count` simulated reads, their genome, and one candidate window around each read's origin."""
    genome_source = {"generate": "dna", "count": 1, "length": GENOME_LENGTH}
    read_source = {
        "generate": "reads",
        "count": read_count,
        "length": READ_LENGTH,
        "divergence": 0.02,
        "indels": 0.004,
        "regions": genome_source,
    }
    reads = generate_collection(read_source)
    true_starts = np.array([int(read_id.split("|")[2]) for read_id in reads.ids])
    margins = np.random.default_rng(0).integers(WINDOW_LENGTH - READ_LENGTH, size=read_count)
    starts = (true_starts - margins).clip(0, GENOME_LENGTH - WINDOW_LENGTH)
    region_indices = np.zeros_like(starts)
    strands = np.full_like(starts, BOTH_STRANDS)
    candidates = np.stack([np.arange(read_count), region_indices, starts, starts + WINDOW_LENGTH, strands], axis=1)
    return reads, generate_collection(genome_source), candidates


def create_candidate_rows(reads: Collection, candidates: np.ndarray) -> list[CandidateRow]:
    """Convert the array `candidates` to the rows that `align_reads` takes."""
    windows = candidates[:, 2:4].tolist()
    return [(read_id, "0", start, end) for read_id, (start, end) in zip(reads.ids, windows, strict=True)]


def count_gigacells(reads: Collection, column_count: int) -> float:
    """Return the cells, in units of 1e9, of aligning each of `reads` to `column_count` bases."""
    return column_count * reads.lengths.sum() / 1e9


def measure_gpu_kernel_seconds(reads: Collection, regions: Collection, candidates: np.ndarray) -> list[float]:
    """Align `reads` to the `candidates` in `regions`, and return the seconds of each kernel, score pass first."""
    import cupy

    durations = []

    def time_kernel(kernel: Callable[..., object], *arguments: object) -> object:
        start_event = cupy.cuda.Event()
        stop_event = cupy.cuda.Event()
        start_event.record()
        result = kernel(*arguments)
        stop_event.record()
        stop_event.synchronize()
        durations.append(cupy.cuda.get_elapsed_time(start_event, stop_event) / 1000)
        return result

    aligner = ReadAligner(regions, AlignOptions(**READ_ALIGNMENT), "gpu", 1)
    aligner(reads, candidates)  # This call compiles the kernels.
    for method_name in ("compute_best_keys", "trace_paths"):
        setattr(aligner.kernels, method_name, partial(time_kernel, getattr(aligner.kernels, method_name)))
    aligner(reads, candidates)
    return durations


def measure_gpu_alignment(data_directory: Path | None) -> Iterator[Row]:
    """Time the alignment kernels and `align_reads` on the GPU, and yield the rows of the `gpu-reads` group."""
    reads, regions, candidates = generate_inputs(400_000)
    gigacells = count_gigacells(reads, 2 * WINDOW_LENGTH)
    durations = measure_gpu_kernel_seconds(reads, regions, candidates)
    yield "score pass, kernel", f"{gigacells / durations[0]:,.0f} GCUPS", "GASAL2 2,070 (quoted)"
    breakdown = " + ".join(f"{1000 * duration:.1f}" for duration in durations)
    yield "with CIGAR, all kernels", f"{gigacells / sum(durations):,.0f} GCUPS", f"{breakdown} ms"

    candidate_rows = create_candidate_rows(reads, candidates)
    seconds = measure_seconds(
        partial(align_reads, reads, regions, candidates=candidate_rows, device="gpu", **READ_ALIGNMENT), 1
    )
    yield "align_reads, 400,000 reads with candidates", f"{seconds:.2f} s"

    panel = generate_sequences([2000] * 10)
    panel_reads = reads.slice_records(0, 200_000)
    seconds = measure_seconds(partial(align_reads, panel_reads, panel, device="gpu", **READ_ALIGNMENT), 1)
    gcups = count_gigacells(panel_reads, 2 * panel.lengths.sum()) / seconds
    yield "align_reads, 200,000 reads against 10 regions of 2,000", f"{seconds:.2f} s, {gcups:,.0f} GCUPS"


def measure_parasail_gcups(
    function_name: str, reads: Collection, genome: str, candidate_rows: list[CandidateRow]
) -> float:
    """Return the GCUPS of parasail's `function_name` on `reads` and their `candidate_rows` in `genome`.

    Only one strand is aligned, and the time includes the CIGAR.
    """
    import parasail

    align_pair = getattr(parasail, function_name)
    matrix = READ_SCORING.create_matrix()
    read_texts = list(reads)

    def align_all_reads() -> None:
        for read, (_, _, start, end) in zip(read_texts, candidate_rows, strict=False):
            align_pair(read, genome[start:end], READ_SCORING.gap_open, READ_SCORING.gap_extend, matrix).cigar  # noqa: B018

    return count_gigacells(reads, WINDOW_LENGTH) / measure_seconds(align_all_reads)


def measure_cpu_alignment(data_directory: Path | None) -> Iterator[Row]:
    """Time `align_reads` and parasail on one core, and yield the row of the `cpu-reads` group."""
    reads, regions, candidates = generate_inputs(20_000)
    candidate_rows = create_candidate_rows(reads, candidates)
    run_alignment = partial(
        align_reads, reads, regions, candidates=candidate_rows, device="cpu", workers=1, **READ_ALIGNMENT
    )
    gcups = count_gigacells(reads, 2 * WINDOW_LENGTH) / measure_seconds(run_alignment)

    peer_reads = reads.slice_records(0, 2000)
    function_names = [f"{mode}_trace_{method}_16" for mode in ("sg_dx", "sw") for method in ("scan", "striped")]
    peer_gcups, peer_name = max(
        (measure_parasail_gcups(name, peer_reads, regions[0], candidate_rows), name) for name in function_names
    )
    summary = f"{gcups:.1f} GCUPS, {gcups / peer_gcups:.1f}x"
    yield "align_reads, with CIGAR", summary, f"parasail {peer_name} {peer_gcups:.2f}"
