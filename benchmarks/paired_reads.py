"""Align paired reads to a whole genome, beside minimap2 and bwa-mem."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.inputs import create_temporary_directory, generate_sequences
from benchmarks.reporting import Row
from benchmarks.seeded_reads import generate_repetitive_genome
from benchmarks.timing import measure_seconds
from warpmill import Collection, align_files, align_reads

_READ_LENGTH = 150
_MEAN_INSERT_SIZE = 450
_INSERT_SIZE_DEVIATION = 40
_SUBSTITUTION_RATE = 0.01
_MIN_CONFIDENT_MAPQ = 20
_BASES = b"ACGT"
_COMPLEMENT_TABLE = bytes.maketrans(_BASES, _BASES[::-1])


class PairCase(NamedTuple):
    """The inputs of one row."""

    name: str
    genome: Collection
    reads: list[str]
    mates: list[str]


def simulate_pairs(name: str, genome: Collection, pair_count: int) -> PairCase:
    """Return the case `name`, with `pair_count` pairs from the one sequence of `genome`."""
    rng = np.random.default_rng(0)
    insert_sizes = rng.normal(_MEAN_INSERT_SIZE, _INSERT_SIZE_DEVIATION, pair_count).astype(int)
    starts = rng.integers(len(genome.values) - insert_sizes)
    bases = genome.values[np.add.outer([starts, starts + insert_sizes - _READ_LENGTH], np.arange(_READ_LENGTH))]
    is_substituted = rng.random(bases.shape) < _SUBSTITUTION_RATE
    symbols = np.frombuffer(_BASES, np.uint8)
    codes = np.searchsorted(symbols, bases[is_substituted])
    bases[is_substituted] = symbols[(codes + rng.integers(1, len(symbols), len(codes))) % len(symbols)]
    reads = [row.tobytes().decode() for row in bases[0]]
    mates = [row.tobytes().translate(_COMPLEMENT_TABLE)[::-1].decode() for row in bases[1]]
    return PairCase(name, genome, reads, mates)


def generate_cases(pair_count: int) -> Iterator[PairCase]:
    """Yield `pair_count` pairs from a random genome, and from one with repeats."""
    yield simulate_pairs(f"{pair_count:,} pairs, 1 Mb", generate_sequences([1_000_000]), pair_count)
    yield simulate_pairs(f"{pair_count:,} pairs, 5 Mb with repeats", generate_repetitive_genome(5_000_000), pair_count)


def _compare_with_minimap2(case: PairCase, directory: Path) -> Row:
    """Time `align_reads` and mappy on `case`, whose genome is in `directory`."""
    import mappy

    align_pairs = partial(align_reads, case.reads, case.genome, mates=case.mates, device="cpu", workers=1)
    table = align_pairs()[::2]
    seconds = measure_seconds(align_pairs, 1, warm_up=False)
    start_time = time.perf_counter()
    aligner = mappy.Aligner(str(directory / "genome.fa"), preset="sr", n_threads=1)
    thread_buffer = mappy.ThreadBuffer()
    hits = [next(aligner.map(*pair, buf=thread_buffer), None) for pair in zip(case.reads, case.mates, strict=True)]
    peer_seconds = time.perf_counter() - start_time
    overlap_flags = [
        hit.r_st < row.end and row.start < hit.r_en
        for row, hit in zip(table.itertuples(), hits, strict=True)
        if hit and hit.read_num == 1 and row.mapped and row.mapq >= _MIN_CONFIDENT_MAPQ
    ]
    agreement = f"agrees on {sum(overlap_flags):,} of {len(overlap_flags):,} confident first reads"
    return case.name, f"{seconds:.2f} s", f"{peer_seconds / seconds:.2f}x mappy, which {agreement}"


def _compare_with_bwa(case: PairCase, directory: Path) -> Row:
    """Time `align_files` and bwa from FASTQ to SAM on `case`, whose genome is in `directory`."""
    genome_path, reads_path, mates_path, sam_path = (
        directory / name for name in ("genome.fa", "R1.fq", "R2.fq", "out.sam")
    )
    for path, reads in ((reads_path, case.reads), (mates_path, case.mates)):
        path.write_text("".join(f"@{index}\n{read}\n+\n{'I' * len(read)}\n" for index, read in enumerate(reads)))
    seconds = measure_seconds(
        partial(align_files, reads_path, genome_path, sam_path, mates=mates_path, device="cpu", workers=1), 1
    )
    start_time = time.perf_counter()
    subprocess.run(["bwa", "index", genome_path], check=True, capture_output=True)
    index_stop_time = time.perf_counter()
    process = subprocess.run(["bwa", "mem", genome_path, reads_path, mates_path], check=True, capture_output=True)
    stop_time = time.perf_counter()
    records, peer_records = (
        {tuple(line.split(b"\t", 2)[:2]) for line in text.splitlines() if not line.startswith(b"@")}
        for text in (sam_path.read_bytes(), process.stdout)
    )
    peer_summary = (
        f"{(stop_time - start_time) / seconds:.2f}x bwa index and mem, {(stop_time - index_stop_time) / seconds:.2f}x "
        f"mem alone; {len(records & peer_records):,} of {len(records):,} reads have its flags"
    )
    return f"{case.name}, FASTQ to SAM", f"{seconds:.2f} s", peer_summary


def measure_cpu_paired_reads(data_directory: Path | None) -> Iterator[Row]:
    """Time paired reads on one core, beside mappy and, if it is installed, bwa. `data_directory` is not used."""
    for case in generate_cases(20_000):
        with create_temporary_directory() as directory:
            (directory / "genome.fa").write_text(f">genome\n{case.genome[0]}\n")
            yield _compare_with_minimap2(case, directory)
            if shutil.which("bwa"):
                yield _compare_with_bwa(case, directory)


def measure_gpu_paired_reads(data_directory: Path | None) -> Iterator[Row]:
    """Time paired reads on the GPU. `data_directory` is not used."""
    for case in generate_cases(32_000):
        align_pairs = partial(align_reads, case.reads, case.genome, mates=case.mates, device="gpu", workers=1)
        yield case.name, f"{measure_seconds(align_pairs, 1):.2f} s"
