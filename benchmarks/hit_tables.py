"""Time tables of hits beside the search alone and beside vsearch, and SNP counts beside a MAFFT alignment."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from benchmarks.identity_search import run_vsearch
from benchmarks.inputs import (
    GENE_FILENAME,
    GENOME_FILENAME,
    PROTEIN_FILENAME,
    create_temporary_directory,
    find_data_file,
    read_public_sequences,
)
from benchmarks.options import Options
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_outbreak
from benchmarks.timing import measure_seconds
from warpmill import Collection, find_hits, nw_matrix

_ONE_CORE: Options = {"device": "cpu", "workers": 1}
_GPU: Options = {"device": "gpu"}
_SNP_OPTIONS: list[Options] = [{"measure": "mismatches"}, {"measure": "mismatches", "gap_open": 8, "gap_extend": 1}]
_SEARCHES: list[tuple[str, Options]] = [
    (GENE_FILENAME, {"threshold": 0.03}),
    (PROTEIN_FILENAME, {"neighbors": 3}),
    (GENOME_FILENAME, {"neighbors": 3}),
]
_GENE_STRIDE = 20  # This selects 200 of the 3,994 genes as queries.
_READ_STRIDE = 15  # This selects 100 of the 1,500 amplicon reads.
_OUTBREAK_SIZE = 200


def measure_cpu_hit_tables(data_directory: Path | None) -> Iterator[Row]:
    """Time hits and SNP counts of the files in `data_directory` on one core, and yield their rows."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        is_query = np.arange(len(genes)) % _GENE_STRIDE == _GENE_STRIDE // 2
        yield _measure_best_hits("16S genes", genes[is_query], genes[~is_query])
        if read_path := find_data_file(data_directory, "reads", "sam1F.fastq.gz"):
            yield _measure_best_hits(
                "amplicon reads", cast(Collection, warpmill.read(read_path))[::_READ_STRIDE], genes
            )
    yield from _measure_details(data_directory, _ONE_CORE, repeat_count=1)
    for genomes in read_public_sequences(data_directory, GENOME_FILENAME).values():
        yield from _measure_snp_counts(genomes)


def measure_gpu_hit_tables(data_directory: Path | None) -> Iterator[Row]:
    """Time hits of the files in `data_directory` and SNP counts of an outbreak on the GPU, and yield their rows."""
    yield from _measure_details(data_directory, _GPU, repeat_count=3)
    genomes = generate_outbreak(_OUTBREAK_SIZE)
    seconds = measure_seconds(partial(nw_matrix, genomes, measure="mismatches", **_GPU))
    distance_seconds = measure_seconds(partial(nw_matrix, genomes, **_GPU))
    yield f"{len(genomes)} outbreak genomes, mismatches", f"{seconds:.3f} s", f"distance: {distance_seconds:.3f} s"


def _measure_details(data_directory: Path | None, compute_options: Options, repeat_count: int) -> Iterator[Row]:
    """Yield the rows of `_SEARCHES` in `data_directory` with `compute_options`, as medians of `repeat_count` calls."""
    for filename, options in _SEARCHES:
        for records in read_public_sequences(data_directory, filename).values():
            hits = find_hits(records, **options, **compute_options)
            np.testing.assert_allclose(1 - hits["identity"], hits["distance"], atol=1e-12)
            seconds, search_seconds = (
                measure_seconds(partial(function, records, **options, **compute_options), repeat_count, warm_up=False)
                for function in (find_hits, nw_matrix)
            )
            option_text = ", ".join(f"{name} {value}" for name, value in options.items())
            name = f"{filename}, {option_text}: {len(hits):,} hits"
            yield name, f"{seconds:.3f} s", f"without details: {search_seconds:.3f} s"


def _measure_best_hits(query_name: str, query: Collection, reference: Collection) -> Row:
    """Return the row of the best hits in `reference` of `query`, which is described by `query_name`."""
    find_best_hits = partial(find_hits, query, reference, **_ONE_CORE)
    best_hits = find_best_hits()
    seconds = measure_seconds(find_best_hits, 1, warm_up=False)
    row = f"Best hits of {len(query)} {query_name} in {len(reference):,} 16S genes, with details", f"{seconds:.2f} s"
    if shutil.which("vsearch") is None:
        return row
    peer_seconds, peer_hits = run_vsearch(query, reference)
    peer_distances = np.ravel([np.asarray(nw_matrix([query[i]], [reference[j]], **_ONE_CORE)) for i, j in peer_hits])
    excess_distances = peer_distances - best_hits["distance"].to_numpy()[peer_hits[:, 0]]
    assert (excess_distances >= 0).all()
    agreement = (
        f"{np.count_nonzero(excess_distances == 0)} of its {len(peer_hits)} hits are the best, and "
        f"{np.count_nonzero(excess_distances <= 0.01)} are within 0.01 of it"
    )
    return *row, f"vsearch: {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x; {agreement}"


def _measure_snp_counts(genomes: Collection) -> Iterator[Row]:
    """Yield the rows of the SNP matrices of `genomes` on one core, each compared with that of MAFFT's alignment."""
    peer_result = _run_mafft(genomes) if shutil.which("mafft") else None
    for options in _SNP_OPTIONS:
        count_snps = partial(nw_matrix, genomes, **options, **_ONE_CORE)
        counts = np.asarray(count_snps())
        seconds = measure_seconds(count_snps, 1, warm_up=False)
        option_text = ", ".join(f"{name} {value}" for name, value in options.items())
        row = f"{len(genomes)} Zika genomes, {option_text}", f"{seconds:.2f} s"
        if peer_result is None:
            yield row
            continue
        peer_seconds, peer_counts = peer_result
        differences = abs(counts - peer_counts)[np.triu_indices(len(genomes), 1)]
        agreement = f"{np.count_nonzero(differences == 0)} of {len(differences)} pairs are equal"
        yield *row, f"MAFFT: {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x; {agreement}"


def _run_mafft(genomes: Collection) -> tuple[float, np.ndarray]:
    """Return the seconds of `mafft --auto` for `genomes`, and the matrix of the differing bases in its alignment."""
    with create_temporary_directory() as directory:
        input_path = directory / "genomes.fa"
        input_path.write_text("".join(f">{index}\n{genome}\n" for index, genome in enumerate(genomes)))
        output_path = directory / "alignment.fa"
        with output_path.open("wb") as output_file:
            command = ["mafft", "--quiet", "--auto", str(input_path)]
            seconds = measure_seconds(
                partial(subprocess.run, command, stdout=output_file, check=True), 1, warm_up=False
            )
        rows = ["".join(record.splitlines()[1:]).upper() for record in output_path.read_text().split(">")[1:]]
    symbols = np.array([list(row.encode()) for row in rows], np.uint8)
    is_base = np.isin(symbols, list(b"ACGT"))
    return seconds, ((symbols[:, None] != symbols) & is_base[:, None] & is_base).sum(axis=2)
