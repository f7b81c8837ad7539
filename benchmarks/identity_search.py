"""Time searches by `distance`, for neighbours and within a threshold, beside vsearch and beside the full matrix."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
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
from benchmarks.timing import measure_seconds
from warpmill import Collection, nw_matrix
from warpmill.pairwise.results import NeighborArrays, PairArrays

_ONE_CORE: Options = {"device": "cpu", "workers": 1}
_GPU: Options = {"device": "gpu"}
_GENE_THRESHOLD: Options = {"threshold": 0.03}
_QUERY_STRIDE = 20  # This selects 200 of the 3,994 genes as queries. The other genes are the references.
# The other options are the defaults, so vsearch stops at its first hit of at least this identity.
_VSEARCH_OPTIONS = ("--id", "0.8", "--threads", "1")
_UNTUNED_SEARCHES: list[tuple[str, str, Options]] = [
    ("reads", "sam1F.fastq.gz", {"threshold": 0.03}),
    ("reads", "sam1F.fastq.gz", {"neighbors": 3}),
    ("sequences", PROTEIN_FILENAME, {"threshold": 0.3}),
    ("sequences", PROTEIN_FILENAME, {"neighbors": 3}),
    ("sequences", "ls_orchid.fasta", {"threshold": 0.03, "both_strands": True}),
    ("sequences", GENOME_FILENAME, {"neighbors": 3}),
]


def measure_cpu_identity_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of the files in `data_directory` on one core, and yield their rows."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        yield _measure_best_hits(genes)
        yield _measure_search(GENE_FILENAME, genes, _GENE_THRESHOLD, _ONE_CORE, repeat_count=1)
    yield from _measure_untuned_searches(data_directory, _ONE_CORE, repeat_count=1)


def measure_gpu_identity_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of the files in `data_directory` on the GPU, and yield their rows."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        for options in (_GENE_THRESHOLD, {"neighbors": 5}, {**_GENE_THRESHOLD, "both_strands": True}):
            yield _measure_search(GENE_FILENAME, genes, options, _GPU, repeat_count=3)
    yield from _measure_untuned_searches(data_directory, _GPU, repeat_count=3)


def _measure_search(
    filename: str, records: Collection, options: Options, compute_options: Options, repeat_count: int
) -> Row:
    """Return the row of the search of `records` from `filename` with `options` and `compute_options`."""
    seconds = measure_seconds(partial(nw_matrix, records, **options, **compute_options), repeat_count)
    option_text = ", ".join(f"{name} {value}" for name, value in options.items())
    return f"{filename}, {option_text}", f"{seconds:.3f} s"


def _measure_untuned_searches(
    data_directory: Path | None, compute_options: Options, repeat_count: int
) -> Iterator[Row]:
    """Yield the rows of `_UNTUNED_SEARCHES` in `data_directory`, each checked against its full matrix."""
    for directory_name, filename, options in _UNTUNED_SEARCHES:
        path = find_data_file(data_directory, directory_name, filename)
        if path is None:
            continue
        records = cast(Collection, warpmill.read(path))
        both_strands = options.get("both_strands", False)
        compute_matrix = partial(nw_matrix, records, both_strands=both_strands, **compute_options)
        _check_search(nw_matrix(records, **options, **compute_options), compute_matrix(), options)
        matrix_seconds = measure_seconds(compute_matrix, repeat_count, warm_up=False)
        row = _measure_search(filename, records, options, compute_options, repeat_count)
        yield *row, f"the full matrix: {matrix_seconds:.3f} s"


def _check_search(result: NeighborArrays | PairArrays, matrix: np.ndarray, options: Options) -> None:
    """Assert that `result` has the values of the symmetric `matrix` that `options` select."""
    if isinstance(result, NeighborArrays):
        np.fill_diagonal(matrix, np.inf)
        expected = np.sort(matrix, axis=1)[:, : options["neighbors"]]
    else:
        expected = matrix[np.triu(matrix <= options["threshold"], 1)]
    np.testing.assert_array_equal(result.value, expected)


def _measure_best_hits(genes: Collection) -> Row:
    """Return the row of the nearest neighbours of a sample of `genes` among the others."""
    is_query = np.arange(len(genes)) % _QUERY_STRIDE == _QUERY_STRIDE // 2
    query = genes[is_query]
    reference = genes[~is_query]
    find_best_hits = partial(nw_matrix, query, reference, neighbors=1, **_ONE_CORE)
    best_distances = find_best_hits().value[:, 0]
    seconds = measure_seconds(find_best_hits, warm_up=False)
    row = f"Best hits of {len(query)} 16S genes in the other {len(reference):,}", f"{seconds:.2f} s"
    if shutil.which("vsearch") is None:
        return row
    peer_seconds, hits = run_vsearch(query, reference)
    peer_distances = np.array([nw_matrix([query[i]], [reference[j]], **_ONE_CORE)[0, 0] for i, j in hits])
    hit_distances = best_distances[hits[:, 0]]
    assert (hit_distances <= peer_distances).all()
    best_count = np.count_nonzero(hit_distances == peer_distances)
    return *row, f"vsearch: {peer_seconds:.2f} s, {peer_seconds / seconds:.1f}x; {best_count} of its hits are the best"


def run_vsearch(query: Collection, reference: Collection) -> tuple[float, np.ndarray]:
    """Return the seconds of `vsearch --usearch_global` for `query` in `reference`, and the indices of each hit."""
    with create_temporary_directory() as directory:
        for filename, records in (("query.fa", query), ("reference.fa", reference)):
            text = "".join(f">{index}\n{sequence}\n" for index, sequence in enumerate(records))
            (directory / filename).write_text(text)
        command = ["vsearch", "--usearch_global", "query.fa", "--db", "reference.fa", *_VSEARCH_OPTIONS]
        command += ["--quiet", "--userout", "hits.tsv", "--userfields", "query+target"]
        seconds = measure_seconds(partial(subprocess.run, command, cwd=directory, check=True), 1, warm_up=False)
        return seconds, np.loadtxt(directory / "hits.tsv", int, ndmin=2)
