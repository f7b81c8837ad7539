"""Time `nw_matrix` and `dtw_matrix` on the GPU, from records in host memory to the result in host memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.inputs import (
    GENE_FILENAME,
    GENOME_FILENAME,
    PROTEIN_FILENAME,
    generate_sequences,
    generate_series,
    read_public_sequences,
)
from benchmarks.options import AFFINE_GAPS, OVERLAP_DISTANCE, SCORE, Options
from benchmarks.reporting import Row
from benchmarks.timing import measure_seconds
from warpmill import Collection, dtw_matrix, nw_matrix


def measure_matrix_calls(data_directory: Path | None) -> Iterator[Row]:
    """Time GPU calls on generated records and the files in `data_directory`, and yield the `gpu-calls` rows."""
    for filename, records in read_public_sequences(data_directory, GENE_FILENAME, PROTEIN_FILENAME).items():
        yield f"nw_matrix score, {filename}", _measure_call(nw_matrix, [records], SCORE, repeat_count=3)
    for filename, records in read_public_sequences(data_directory, GENOME_FILENAME).items():
        yield f"nw_matrix distance, {filename}", _measure_call(nw_matrix, [records], OVERLAP_DISTANCE, repeat_count=3)

    sequence_pair = [generate_sequences([1_000_000]), generate_sequences([1_200_000], seed=1)]
    options_by_title = {"score": SCORE, "affine score": {**SCORE, **AFFINE_GAPS}, "distance": OVERLAP_DISTANCE}
    for title, options in options_by_title.items():
        yield f"nw_matrix {title}, 1,000,000 x 1,200,000 bases", _measure_call(nw_matrix, sequence_pair, options)

    yield "dtw_matrix, 8,000 x 128", _measure_call(dtw_matrix, [generate_series([128] * 8000)], {})
    short_series = generate_series([32] * 200_000)
    yield "dtw_matrix, 200,000 x 32, neighbors 10", _measure_call(dtw_matrix, [short_series], {"neighbors": 10})
    series_pair = [generate_series([1_000_000]), generate_series([1_200_000], seed=1)]
    yield "dtw_matrix, 1,000,000 x 1,200,000 samples, float64", _measure_call(dtw_matrix, series_pair, {})


def _measure_call(
    compute_matrix: Callable[..., object], collections: list[Collection], options: Options, repeat_count: int = 1
) -> str:
    seconds = measure_seconds(partial(compute_matrix, *collections, device="gpu", **options), repeat_count)
    return f"{seconds:.3f} s"
