"""Time thresholds and neighbours of `edits` against the dense kernel, RapidFuzz and symscan."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import cast

import numpy as np

import warpmill
from benchmarks.inputs import GENE_FILENAME, find_data_file, read_public_sequences
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_barcodes
from benchmarks.timing import measure_seconds

_GENE_COUNT = 600
_GENE_THRESHOLD = 45
_BARCODE_THRESHOLD = 2
_CPU_BARCODE_COUNT = 100_000
_GPU_BARCODE_COUNT = 300_000
_MIN_WHITELIST_READ_COUNT = 3

# A function that returns the first indices, the second indices and the distances of the pairs i < j within a threshold.
type PairSearch = Callable[[list[str], int], tuple[np.ndarray, ...]]


def measure_cpu_edit_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of generated barcodes and the files in `data_directory` on one core, and yield their rows."""
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        title = f"{_GENE_COUNT} 16S genes, at most {_GENE_THRESHOLD} edits"
        yield title, *_compare_with_peer(list(genes)[:_GENE_COUNT], _GENE_THRESHOLD, "RapidFuzz", _run_rapidfuzz)
    for length in (16, 30):
        barcodes = generate_barcodes(_CPU_BARCODE_COUNT, length)
        title = f"{len(barcodes):,} barcodes of {length}, at most {_BARCODE_THRESHOLD} edits"
        yield title, *_compare_with_peer(barcodes, _BARCODE_THRESHOLD, "symscan", _run_symscan)
    if path := find_data_file(data_directory, "reads", "sam1F.fastq.gz"):
        reads = list(cast(warpmill.Collection, warpmill.read(path)))
        for threshold in (1, 4):
            title = f"{len(reads):,} amplicon reads, threshold {threshold}"
            yield title, *_compare_with_peer(reads, threshold, "RapidFuzz", _run_rapidfuzz)
    yield _measure_whitelist(_CPU_BARCODE_COUNT, {"device": "cpu", "workers": 1})


def measure_gpu_edit_search(data_directory: Path | None) -> Iterator[Row]:
    """Time searches of generated barcodes and the files in `data_directory` on the GPU, and yield their rows."""
    barcodes = generate_barcodes(_GPU_BARCODE_COUNT)
    for threshold in (_BARCODE_THRESHOLD, _BARCODE_THRESHOLD + 1):
        seconds = _measure_call([barcodes], {"device": "gpu", "threshold": threshold})
        yield f"{len(barcodes):,} barcodes, at most {threshold} edits", seconds
    yield _measure_whitelist(_GPU_BARCODE_COUNT, {"device": "gpu"})
    for genes in read_public_sequences(data_directory, GENE_FILENAME).values():
        seconds = _measure_call([list(genes)], {"device": "gpu", "threshold": _GENE_THRESHOLD})
        yield f"{len(genes):,} 16S genes, at most {_GENE_THRESHOLD} edits", seconds


def _measure_whitelist(read_count: int, options: Mapping[str, object]) -> Row:
    """Time the assignment of `read_count` barcodes to the nearest of the frequent ones, with `options`."""
    reads = generate_barcodes(read_count, 16)
    whitelist = [barcode for barcode, count in Counter(reads).items() if count >= _MIN_WHITELIST_READ_COUNT]
    title = f"{read_count:,} barcodes against a whitelist of {len(whitelist):,}, 1 neighbour"
    return title, _measure_call([reads, whitelist], {"neighbors": 1, **options})


def _measure_call(collections: list[list[str]], options: Mapping[str, object]) -> str:
    return f"{measure_seconds(partial(warpmill.nw_matrix, *collections, measure='edits', **options)):.3f} s"


def _compare_with_peer(sequences: list[str], threshold: int, peer_name: str, run_peer: PairSearch) -> tuple[str, str]:
    """Return the cells of our time and that of `run_peer`, after checking that both find the same pairs."""
    actual, expected = (np.stack(run_search(sequences, threshold)) for run_search in (_run_warpmill, run_peer))
    np.testing.assert_array_equal(actual, expected[:, np.lexsort(expected[::-1])])
    seconds = measure_seconds(partial(_run_warpmill, sequences, threshold), 5, warm_up=False)
    peer_repeat_count = 1 if run_peer is _run_symscan else 5  # symscan takes seconds.
    peer_seconds = measure_seconds(partial(run_peer, sequences, threshold), peer_repeat_count, warm_up=False)
    return f"{seconds:.3f} s, {peer_seconds / seconds:.1f}x", f"{peer_name}: {peer_seconds:.3f} s"


def _run_warpmill(sequences: list[str], threshold: int) -> tuple[np.ndarray, ...]:
    return tuple(warpmill.nw_matrix(sequences, measure="edits", threshold=threshold, device="cpu", workers=1))


def _run_rapidfuzz(sequences: list[str], threshold: int) -> tuple[np.ndarray, ...]:
    from rapidfuzz import distance, process

    matrix = process.cdist(sequences, sequences, scorer=distance.Levenshtein.distance, score_cutoff=threshold)
    rows, columns = np.nonzero(np.triu(matrix <= threshold, 1))
    return rows, columns, matrix[rows, columns]


def _run_symscan(sequences: list[str], threshold: int) -> tuple[np.ndarray, ...]:
    os.environ["RAYON_NUM_THREADS"] = "1"  # symscan reads it when it creates its thread pool.
    import symscan

    return symscan.get_neighbors_within(sequences, threshold)
