"""Time greedy clusters beside vsearch and CD-HIT, and compare the clusters. Also time a split."""

import re
import shutil
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from time import perf_counter
from typing import cast

import numpy as np

import warpmill
from benchmarks.amplicons import generate_amplicons
from benchmarks.inputs import (
    GENE_FILENAME,
    PROTEIN_FILENAME,
    create_temporary_directory,
    find_data_file,
    read_public_sequences,
)
from benchmarks.options import Options
from benchmarks.reporting import Row
from benchmarks.timing import measure_command, measure_seconds
from warpmill import Collection
from warpmill.analysis.cluster_scores import create_cluster_scores
from warpmill.formats.writers.records import write_records
from warpmill.pairwise.results import PairArrays

# A peer clusters the file in.fa in a directory at an identity, and returns the representative of each record.
type _Peer = Callable[[Path, float], dict[int, int]]

_ONE_CORE: Options = {"device": "cpu", "workers": 1}
_OTU_OPTIONS: Options = {"min_identity": 0.97, "dereplicate": True}
_PROTEIN_IDENTITY = 0.7  # The lowest identity for CD-HIT's default word length.
_SPLIT_IDENTITY = 0.5
_CPU_READ_COUNT = 30_000
_GPU_READ_COUNT = 200_000
_LARGE_READ_COUNT = 1_000_000


def measure_cpu_otus(data_directory: Path | None) -> Iterator[Row]:
    """Time the clusters of the files in `data_directory` on one core, and yield their rows."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        reads = generate_amplicons(genes, _CPU_READ_COUNT)
        yield _compare_clusters(
            f"{len(reads):,} simulated amplicon reads", reads, _OTU_OPTIONS, "vsearch", _run_vsearch
        )
    if path := find_data_file(data_directory, "reads", "sam1F.fastq.gz"):
        yield _compare_clusters(path.name, cast(Collection, warpmill.read(path)), _OTU_OPTIONS, "vsearch", _run_vsearch)
    for proteins in read_public_sequences(data_directory, PROTEIN_FILENAME).values():
        yield _compare_clusters(PROTEIN_FILENAME, proteins, {"min_identity": _PROTEIN_IDENTITY}, "cd-hit", _run_cd_hit)
        seconds = measure_seconds(partial(warpmill.split, proteins, min_identity=_SPLIT_IDENTITY, **_ONE_CORE), 1)
        yield f"{PROTEIN_FILENAME}, split at {_SPLIT_IDENTITY}", f"{seconds:.2f} s"


def measure_cpu_gene_otus(data_directory: Path | None) -> Iterator[Row]:
    """Time the clusters of the 16S genes in `data_directory` on one core. vsearch takes over a minute."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        yield _compare_clusters(GENE_FILENAME, genes, _OTU_OPTIONS, "vsearch", _run_vsearch)


def measure_gpu_otus(data_directory: Path | None) -> Iterator[Row]:
    """Time the clusters of the 16S genes in `data_directory`, and of reads of them, on the GPU."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        reads = generate_amplicons(genes, _GPU_READ_COUNT)
        for name, records in ((GENE_FILENAME, genes), (f"{len(reads):,} simulated amplicon reads", reads)):
            seconds = measure_seconds(partial(warpmill.cluster, records, **_OTU_OPTIONS, device="gpu"), 1)
            yield name, f"{seconds:.2f} s"


def measure_large_otus(data_directory: Path | None) -> Iterator[Row]:
    """Measure the command on all available hardware, for reads of the 16S genes in `data_directory`."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        with create_temporary_directory() as directory:
            write_records([generate_amplicons(genes, _LARGE_READ_COUNT)], directory / "in.fa")
            arguments = (
                "in.fa --min-identity 0.97 --dereplicate -o out.tsv --representatives out.fa --counts counts.tsv"
            )
            usage = measure_command("warpmill", "cluster", *arguments.split(), working_directory=directory)
        yield (
            f"{_LARGE_READ_COUNT:,} simulated amplicon reads",
            f"{usage.seconds:.1f} s",
            f"{usage.peak_gigabytes:.1f} GB",
        )


def _compare_clusters(name: str, records: Collection, options: Options, program: str, run_peer: _Peer) -> Row:
    """Return the row `name` for the clusters of `records` with `options`, beside those of `run_peer` of `program`."""
    # vsearch sorts by abundance and then by id. With ascending ids, both programs then take the records in one order.
    records = records[np.argsort(-records.lengths, kind="stable")]
    cluster_records = partial(warpmill.cluster, records, **options, **_ONE_CORE)
    clusters = cluster_records().cluster.to_numpy()
    seconds = measure_seconds(cluster_records, 1, warm_up=False)
    min_identity = options["min_identity"]
    row = f"{name}, {min_identity}", f"{seconds:.2f} s, {clusters.max():,} clusters"
    if shutil.which(program) is None:
        return row
    with create_temporary_directory() as directory:
        write_records([replace(records, ids=[f"{index:09}" for index in range(len(records))])], directory / "in.fa")
        start_time = perf_counter()
        representatives = run_peer(directory, min_identity)
        peer_seconds = perf_counter() - start_time
    peer_labels = [str(representatives[index]) for index in range(len(records))]
    agreement = create_cluster_scores(clusters, peer_labels)["adjusted_rand_index"]
    peer_records = records[np.unique(list(representatives.values()))]
    close_pairs = cast(PairArrays, warpmill.nw_matrix(peer_records, min_identity=min_identity, **_ONE_CORE))
    return *row, (
        f"{program}: {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x; {len(peer_records):,} clusters, with "
        f"{len(close_pairs.value):,} close pairs of representatives; adjusted Rand index {agreement:.3f}"
    )


def _run_vsearch(directory: Path, min_identity: float) -> dict[int, int]:
    """Dereplicate and cluster in.fa in `directory` at `min_identity`, and return each record's representative."""

    def run_step(arguments: str) -> dict[int, int]:
        command = ["vsearch", *arguments.split(), "--threads", "1", "--quiet", "--uc", "out.uc"]
        subprocess.run(command, cwd=directory, check=True)
        rows = re.findall(r"^[SH]\t(?:\S+\t){7}(\d+)\S*\t(\d*)", (directory / "out.uc").read_text(), re.MULTILINE)
        return {int(member): int(representative or member) for member, representative in rows}

    first_copies = run_step("--derep_fulllength in.fa --output distinct.fa --sizeout")
    representatives = run_step(f"--cluster_size distinct.fa --sizein --id {min_identity}")
    return {index: representatives[first_copy] for index, first_copy in first_copies.items()}


def _run_cd_hit(directory: Path, min_identity: float) -> dict[int, int]:
    """Cluster in.fa in `directory` at `min_identity`, and return each record's representative."""
    command = ["cd-hit", "-i", "in.fa", "-o", "out.fa", "-c", str(min_identity), "-g", "1", "-T", "1"]
    subprocess.run(command, cwd=directory, check=True, capture_output=True)
    representatives: dict[int, int] = {}
    for text in (directory / "out.fa.clstr").read_text().split(">Cluster")[1:]:
        (representative,) = re.findall(r">(\d+)\.\.\. \*", text)
        representatives |= dict.fromkeys(map(int, re.findall(r">(\d+)", text)), int(representative))
    return representatives
