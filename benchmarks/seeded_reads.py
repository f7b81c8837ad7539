"""Align reads to whole regions through the seed index, beside minimap2 and our own full search."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

import numpy as np

import warpmill
from benchmarks.inputs import (
    GENE_FILENAME,
    GENOME_FILENAME,
    create_temporary_directory,
    find_data_file,
    generate_collection,
    generate_sequences,
    read_public_sequences,
)
from benchmarks.reporting import Row
from warpmill import Collection, align_reads
from warpmill.core.collection import create_sequence_collection
from warpmill.core.options import ComputeOptions, DeviceName
from warpmill.execution.options import RunOptions
from warpmill.jobs.request import InputSource, JobRequest
from warpmill.jobs.runner import run_job

if TYPE_CHECKING:
    import pandas

_READ_LENGTH = 150
_INDEL_FRACTION = 0.1  # Of the errors.
_ADAPTER = "AGATCGGAAGAGCACACGTCTGAACTCCAGTCACATCACGATCTCGTATGCCGTCTTCTGCTTG" + "A" * 10 + "G" * 30
_MIN_INSERT_LENGTH = 50
_READS_PER_CONTAMINANT = 20
_REPEAT_FAMILIES = ((5000, 7), (1300, 40), (200, 300))  # The length and copy count of operons, transposons and so on.
_REPEAT_DIVERGENCE = 0.005
_FULL_SEARCH_CELLS = {"cpu": 5e9, "gpu": 2e11}  # The cells of the reads that are compared with the full search.


class ReadCase(NamedTuple):
    """The inputs of one row, minimap2's preset for them, and our `min_seed_length`."""

    name: str
    reads: Collection
    regions: Collection
    preset: str = "sr"
    min_seed_length: int | None = None


def simulate_reads(regions: Collection, read_count: int, error_rate: float, length: int = _READ_LENGTH) -> Collection:
    """Return `read_count` reads of `length` bases from `regions`, with substitutions and indels at `error_rate`."""
    with create_temporary_directory() as directory:
        path = directory / "regions.fa"
        path.write_text("".join(f">{index}\n{region}\n" for index, region in enumerate(regions)))
        rates = {"divergence": error_rate * (1 - _INDEL_FRACTION), "indels": error_rate * _INDEL_FRACTION}
        return generate_collection(
            {"generate": "reads", "count": read_count, "length": length, "regions": {"path": str(path)}, **rates}
        )


def generate_repetitive_genome(length: int) -> Collection:
    """Return a genome of `length` bases with 35% GC, dispersed repeats and a few microsatellites."""
    rng = np.random.default_rng(1)
    symbols = np.frombuffer(b"ACGT", np.uint8)
    genome = rng.choice(symbols, length, p=[0.325, 0.175, 0.175, 0.325])
    repeats = [(rng.choice(symbols, repeat_length), copy_count) for repeat_length, copy_count in _REPEAT_FAMILIES]
    repeats += [(np.resize(rng.choice(symbols, period), 300), 10) for period in range(1, 7)]
    for repeat, copy_count in repeats:
        for start in rng.integers(length - len(repeat), size=copy_count):
            is_substituted = rng.random(len(repeat)) < _REPEAT_DIVERGENCE
            genome[start : start + len(repeat)] = np.where(is_substituted, rng.choice(symbols, len(repeat)), repeat)
    return create_sequence_collection([genome.tobytes()])


def generate_cases(data_directory: Path | None, read_count: int) -> Iterator[ReadCase]:
    """Yield the simulated cases, with up to `read_count` reads, and those of the files in `data_directory`."""
    genome = generate_sequences([1_000_000])
    reads = simulate_reads(genome, read_count, 0.01)
    yield ReadCase("1% errors, 1 Mb", reads, genome)

    read_count //= 4
    yield ReadCase("5% errors, 1 Mb", simulate_reads(genome, read_count, 0.05), genome)
    texts = list(reads.slice_records(0, read_count))
    insert_lengths = np.random.default_rng(2).integers(_MIN_INSERT_LENGTH, _READ_LENGTH, read_count).tolist()
    adapter_reads = [
        (text[:length] + _ADAPTER)[:_READ_LENGTH] for text, length in zip(texts, insert_lengths, strict=True)
    ]
    yield ReadCase("adapters, 1 Mb", create_sequence_collection(adapter_reads), genome)
    contaminant_count = len(texts[::_READS_PER_CONTAMINANT])
    texts[::_READS_PER_CONTAMINANT] = generate_sequences([_READ_LENGTH] * contaminant_count, seed=3)
    yield ReadCase("5% contaminants, 1 Mb", create_sequence_collection(texts), genome)
    yield ReadCase("5% contaminants, 1 Mb, min_seed_length 19", create_sequence_collection(texts), genome, "sr", 19)
    yield ReadCase(
        "5,000 bases, 5% errors, 1 Mb", simulate_reads(genome, read_count // 100, 0.05, 5000), genome, "map-ont"
    )
    genome = generate_repetitive_genome(5_000_000)
    yield ReadCase("1% errors, 5 Mb with repeats", simulate_reads(genome, 2 * read_count, 0.01), genome)

    sequences = read_public_sequences(data_directory, GENE_FILENAME, GENOME_FILENAME, "MT-human.fa", "MT-orang.fa")
    if genomes := sequences.get(GENOME_FILENAME):
        yield ReadCase(
            "Zika genomes against the first", simulate_reads(genomes, read_count, 0.01), genomes.slice_records(0, 1)
        )
    if "MT-human.fa" in sequences and "MT-orang.fa" in sequences:
        for name in ("MT-human", "MT-orang"):
            mitochondrial_reads = simulate_reads(sequences[f"{name}.fa"], read_count, 0.01)
            yield ReadCase(f"{name} against MT-human", mitochondrial_reads, sequences["MT-human.fa"])
    if path := find_data_file(data_directory, "reads", "ex1.fastq"):
        yield ReadCase("ex1", _read_collection(path), _read_collection(path.with_suffix(".fa")))
    if (path := find_data_file(data_directory, "reads", "sam1F.fastq.gz")) and GENE_FILENAME in sequences:
        yield ReadCase("amplicons against 16S genes", _read_collection(path), sequences[GENE_FILENAME])


def _read_collection(path: Path) -> Collection:
    return cast(Collection, warpmill.read(path))


def search_in_full(reads: Collection, regions: Collection, device: DeviceName) -> "pandas.DataFrame":
    """Return the result of `align_reads` for `reads` and `regions` on one core or GPU of `device`, without seeds."""
    request = JobRequest("align", inputs={"reads": InputSource(value=reads), "regions": InputSource(value=regions)})
    run_options = RunOptions(ComputeOptions(device=device, workers=1), pruning="never")
    return cast("pandas.DataFrame", run_job(request, run_options))


def measure_case(case: ReadCase, device: DeviceName) -> tuple["pandas.DataFrame", float, str]:
    """Return the alignments of `case` on `device`, their seconds, and a comparison with the full search.

    The full search runs on the first reads, and must give the same alignments unless `min_seed_length` is set.
    """
    start_time = time.perf_counter()
    table = align_reads(case.reads, case.regions, min_seed_length=case.min_seed_length, device=device, workers=1)
    seconds = time.perf_counter() - start_time

    read_cell_count = 2 * case.reads.lengths.mean() * len(case.regions.values)
    first_reads = case.reads.slice_records(0, int(_FULL_SEARCH_CELLS[device] / read_cell_count) + 1)
    start_time = time.perf_counter()
    expected = search_in_full(first_reads, case.regions, device)
    speedup = (time.perf_counter() - start_time) / len(first_reads) * len(case.reads) / seconds
    if case.min_seed_length is None and not table[: len(expected)].equals(expected):
        raise AssertionError(f"{case.name}: the seeded alignments differ from those of the full search")
    return table, seconds, f"{len(case.reads):,} reads, {seconds:.2f} s, {speedup:,.1f}x the full search"


def map_with_minimap2(case: ReadCase, path: Path) -> list[tuple[str, int, int] | None]:
    """Index the regions of `case` at `path`, and return the region, start and end of each read's first alignment."""
    import mappy

    aligner = mappy.Aligner(str(path), preset=case.preset, n_threads=1)
    thread_buffer = mappy.ThreadBuffer()
    hits = (next(aligner.map(read, buf=thread_buffer), None) for read in case.reads)
    return [hit and (hit.ctg, hit.r_st, hit.r_en) for hit in hits]


def _warm_up(device: DeviceName) -> None:
    """Compile or load the kernels of `device` for short and long reads."""
    genome = generate_sequences([100_000])
    for length in (_READ_LENGTH, 5000):
        reads = simulate_reads(genome, 20, 0.05, length)
        align_reads(reads, genome, device=device, workers=1, min_seed_length=19)
        search_in_full(reads.slice_records(0, 1), genome, device)


def measure_cpu_seeded_reads(data_directory: Path | None) -> Iterator[Row]:
    """Time `align_reads` and mappy on one core, each with its index, on the cases of `data_directory`."""
    _warm_up("cpu")
    for case in generate_cases(data_directory, 40_000):
        table, seconds, summary = measure_case(case, "cpu")
        with create_temporary_directory() as directory:
            path = directory / "regions.fa"
            path.write_text("".join(map(">{}\n{}\n".format, case.regions.ids, case.regions)))
            start_time = time.perf_counter()
            peer_loci = map_with_minimap2(case, path)
            peer_seconds = time.perf_counter() - start_time
        overlap_flags = [
            locus[0] == row.region and locus[1] < row.end and row.start < locus[2]
            for row, locus in zip(table.itertuples(), peer_loci, strict=True)
            if locus and row.mapped and row.mapq
        ]
        peer_summary = (
            f"{peer_seconds / seconds:.2f}x mappy, which maps {sum(map(bool, peer_loci)):,} reads to our "
            f"{table.mapped.sum():,}, and agrees on {sum(overlap_flags):,} of {len(overlap_flags):,} unique loci"
        )
        yield case.name, summary, peer_summary


def measure_gpu_seeded_reads(data_directory: Path | None) -> Iterator[Row]:
    """Time `align_reads` on the GPU on the cases of `data_directory`."""
    _warm_up("gpu")
    for case in generate_cases(data_directory, 64_000):
        yield case.name, measure_case(case, "gpu")[2]
