"""Time the matrices of similar sequences in proven bands, beside edlib and beside the dense kernel."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import cast

import numpy as np

from benchmarks.inputs import DNA, GENE_FILENAME, GENOME_FILENAME, read_public_sequences
from benchmarks.options import AFFINE_GAPS, EDITS, SCORE, Options
from benchmarks.reporting import Row
from benchmarks.search_inputs import generate_outbreak
from benchmarks.timing import create_metric, measure_seconds
from warpmill import Collection, nw_matrix
from warpmill.core.collection import create_sequence_collection
from warpmill.core.options import DeviceName
from warpmill.methods.base import Kernel
from warpmill.methods.nw.metric import NwMetric

_GENOME_LENGTH = 30_000
_EDITS_PER_GENOME = 15  # Two genomes then differ by 0.1%.
_CPU_GENOME_COUNT = 24
_GPU_GENOME_COUNT = 200
_CPU_DENSE_GENOME_COUNT = 3
_CPU_ZIKA_GENOME_COUNT = 16
_CPU_GENE_COUNT = 96
_MITOCHONDRION_FILENAMES = ("MT-human.fa", "MT-orang.fa")


def measure_cpu_similar_sequences(data_directory: Path | None) -> Iterator[Row]:
    """Yield the one-core rows of generated genomes, and of the public sequences in `data_directory`."""
    outbreak_genomes = generate_outbreak(_CPU_GENOME_COUNT)
    yield f"distance, {_CPU_GENOME_COUNT} genomes of 30 kb at 0.1%", *_compare_with_edlib(_generate_variants())
    yield f"distance, {_CPU_GENOME_COUNT} outbreak genomes", *_compare_with_edlib(outbreak_genomes)
    records = create_sequence_collection(outbreak_genomes[:_CPU_DENSE_GENOME_COUNT])
    yield f"distance, affine, {len(records)} outbreak genomes", *_compare_with_dense([records], "cpu", AFFINE_GAPS)
    for filename, record_count in {GENOME_FILENAME: _CPU_ZIKA_GENOME_COUNT, GENE_FILENAME: _CPU_GENE_COUNT}.items():
        for records in read_public_sequences(data_directory, filename).values():
            subset = records.slice_records(0, record_count)
            yield f"distance, {record_count} of {filename}", *_compare_with_dense([subset], "cpu", {})
    mitochondria = read_public_sequences(data_directory, *_MITOCHONDRION_FILENAMES)
    if len(mitochondria) == len(_MITOCHONDRION_FILENAMES):
        yield "distance, human and orangutan mitochondria", *_compare_with_dense([*mitochondria.values()], "cpu", {})


def measure_gpu_similar_sequences(data_directory: Path | None) -> Iterator[Row]:
    """Yield the GPU rows of outbreak genomes, and of the Zika genomes in `data_directory`."""
    genomes = create_sequence_collection(generate_outbreak(_GPU_GENOME_COUNT))
    options_by_title = {"distance": {}, "distance, affine": AFFINE_GAPS, "edits": EDITS, "score": SCORE}
    for title, options in options_by_title.items():
        seconds = measure_seconds(partial(nw_matrix, genomes, device="gpu", **options))
        yield f"{title}, {_GPU_GENOME_COUNT} outbreak genomes", _format_milliseconds(seconds)
    for filename, records in read_public_sequences(data_directory, GENOME_FILENAME).items():
        yield f"distance, {filename}", *_compare_with_dense([records], "gpu", {})


def _generate_variants() -> list[str]:
    """Return variants of one ancestor, in which substitutions, insertions and deletions are equally frequent."""
    rng = np.random.default_rng(0)
    ancestor = rng.choice(list(DNA), _GENOME_LENGTH).tolist()
    variants = []
    for _ in range(_CPU_GENOME_COUNT):
        symbols = ancestor.copy()
        for site in rng.choice(_GENOME_LENGTH, _EDITS_PER_GENOME, replace=False):
            other_symbol = rng.choice(list(DNA.replace(ancestor[site], "")))
            symbols[site] = rng.choice([other_symbol, ancestor[site] + other_symbol, ""])
        variants.append("".join(symbols))
    return variants


def _compare_with_edlib(sequences: Sequence[str]) -> tuple[str, str]:
    """Time the distances of `sequences` on one core, and edlib's edit distances, which must equal ours."""
    import edlib

    def run_edlib() -> list[int]:
        return [edlib.align(a, b)["editDistance"] for a, b in combinations(sequences, 2)]

    compute_matrix = partial(nw_matrix, sequences, workers=1, device="cpu")
    edit_counts = np.asarray(compute_matrix(**EDITS))
    np.testing.assert_array_equal(edit_counts[np.triu_indices(len(sequences), 1)], run_edlib())
    return _format_comparison(measure_seconds(compute_matrix), "edlib", measure_seconds(run_edlib, warm_up=False))


def _compare_with_dense(collections: list[Collection], device: DeviceName, options: Options) -> tuple[str, str]:
    """Time the matrix of `collections` with `options` on `device`, with and without bands, which must be equal."""
    metric = cast(NwMetric, create_metric("nw", max(collections, key=lambda records: records.lengths.max()), options))

    def compute_matrix(kernel: Kernel) -> np.ndarray:
        with kernel.device.open_session():
            return kernel.device.to_host(kernel.compute_matrix(*map(kernel.load_batch, collections)))

    functions = [
        partial(compute_matrix, create(device, 1)) for create in (metric.create_kernel, metric.create_dense_kernel)
    ]
    np.testing.assert_array_equal(functions[0](), functions[1]())
    seconds, dense_seconds = (measure_seconds(function, repeat_count=1, warm_up=False) for function in functions)
    return _format_comparison(seconds, "dense kernel", dense_seconds)


def _format_comparison(seconds: float, peer_name: str, peer_seconds: float) -> tuple[str, str]:
    """Return the cells for our `seconds`, and for the `peer_seconds` of `peer_name` with our relative speed."""
    peer_text = f"{peer_name}: {_format_milliseconds(peer_seconds)} (ours is {peer_seconds / seconds:.2g}x as fast)"
    return _format_milliseconds(seconds), peer_text


def _format_milliseconds(seconds: float) -> str:
    return f"{seconds * 1000:,.0f} ms"
