"""Time the GPU kernels, excluding the copies between the host and the GPU.

The peers marked as quoted are C++ programs that are not run here. Their figures are kernel times on an H200.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path

import warpmill
from benchmarks.inputs import (
    GENE_FILENAME,
    GENOME_FILENAME,
    PROTEIN,
    PROTEIN_FILENAME,
    count_cells,
    draw_ragged_lengths,
    generate_sequences,
    generate_series,
    read_public_sequences,
)
from benchmarks.options import AFFINE_GAPS, EDITS, LINEAR_GAPS, OVERLAP_DISTANCE, SCORE, Options
from benchmarks.reporting import Row
from benchmarks.timing import measure_kernel_seconds, measure_seconds
from warpmill import Collection

_CUDTW_LENGTHS = (128, 512, 1024, 2048)  # cuDTW++ supports only a few fixed lengths.
_MAX_REPEATED_CELLS = 5e12  # Above this cell count, a matrix is timed once, without repeats.
# The distance measure is slower than score, so its input is truncated to _DISTANCE_RECORD_COUNT records
# unless every sequence is shorter than _SHORT_SEQUENCE_LENGTH.
_SHORT_SEQUENCE_LENGTH = 200
_DISTANCE_RECORD_COUNT = 1024
_RANDOM_REPEAT_COUNT = 15


def measure_dtw(data_directory: Path | None) -> Iterator[Row]:
    """Time the DTW kernels on generated series, and yield the rows of the `gpu-dtw` group."""
    for length, record_count in ((128, 12000), (300, 6000), (512, 4000), (1024, 2500), (2048, 1500)):
        peer = "cuDTW++ 5,100 (quoted)" if length in _CUDTW_LENGTHS else ""
        yield f"length {length:,}", _measure_gcups("dtw", generate_series([length] * record_count), {}), peer

    for min_length, max_length in ((64, 2048), (2048, 100_000)):
        records = generate_series(draw_ragged_lengths(min_length, max_length, cell_count=1e13))
        for mode in ("global", "open_start", "open_end", "open"):
            speed = _measure_gcups("dtw", records, {"mode": mode}, repeat_count=1)
            yield f"lengths {min_length:,} to {max_length:,}, {mode}", speed, "DTW-C++ 250 to 1,120 (quoted)"

    records = generate_series([1024] * 2500)
    speedup = measure_kernel_seconds("dtw", records, {}) / measure_kernel_seconds("dtw", records, {"window": "10%"})
    yield "window 10%, length 1,024: speed-up over no window (pairs/s)", f"{speedup:.1f}x", "DTW-C++ 1.4x (quoted)"
    yield "float64, length 512", _measure_gcups("dtw", generate_series([512] * 2000), {"dtype": "float64"})
    yield "3 channels, length 512", _measure_gcups("dtw", generate_series([512] * 2000, channel_count=3), {})


def measure_nw(data_directory: Path | None) -> Iterator[Row]:
    """Time the NW kernels on generated sequences and the files in `data_directory`, and yield the `gpu-nw` rows."""
    long_dna_inputs = {"length 1,024": generate_sequences([1024] * 4000)}
    long_dna_inputs |= read_public_sequences(data_directory, GENE_FILENAME)
    dna_inputs = {
        "length 128": generate_sequences([128] * 12000),
        "length 512": generate_sequences([512] * 6000),
        **long_dna_inputs,
    }
    long_protein_inputs = {"length 512": generate_sequences([512] * 4000, alphabet=PROTEIN)}
    long_protein_inputs |= read_public_sequences(data_directory, PROTEIN_FILENAME)
    protein_inputs = {"length 128": generate_sequences([128] * 12000, alphabet=PROTEIN), **long_protein_inputs}

    linear_peer = "gpu-tRNA-mapper 7,600 (quoted)"
    yield from _measure_nw_inputs("score, DNA defaults", dna_inputs, SCORE, linear_peer)
    yield from _measure_nw_inputs("edits", dna_inputs, EDITS)
    yield from _measure_nw_inputs("score, DNA, other linear", dna_inputs, {**SCORE, **LINEAR_GAPS}, linear_peer)
    yield from _measure_nw_inputs(
        "score, DNA, affine", dna_inputs, {**SCORE, **AFFINE_GAPS}, "gpu-tRNA-mapper 5,200 (quoted)"
    )
    yield from _measure_nw_inputs("score, protein", protein_inputs, SCORE, "gpu-tRNA-mapper 4,800 (quoted)")
    genome_inputs = read_public_sequences(data_directory, GENOME_FILENAME)
    yield from _measure_nw_inputs("distance, DNA defaults", dna_inputs | genome_inputs, OVERLAP_DISTANCE)
    yield from _measure_nw_inputs("distance, DNA, affine", long_dna_inputs, {**OVERLAP_DISTANCE, **AFFINE_GAPS})
    yield from _measure_nw_inputs("distance, protein", long_protein_inputs, OVERLAP_DISTANCE)


def measure_random(data_directory: Path | None) -> Iterator[Row]:
    """Time `warpmill.random.uniform` and CuPy's generator, and yield the rows of the `gpu-random` group."""
    import cupy

    def measure_rate(draw_values: Callable[[int], object], value_count: int) -> float:
        def draw_and_synchronize() -> None:
            draw_values(value_count)
            cupy.cuda.Device().synchronize()

        return value_count / measure_seconds(draw_and_synchronize, _RANDOM_REPEAT_COUNT) / 1e9

    for exponent in (28, 31):
        rate = measure_rate(partial(warpmill.random.uniform, device="gpu"), 2**exponent)
        peer_rate = measure_rate(partial(cupy.random.default_rng(0).random, dtype=cupy.float32), 2**exponent)
        title = f"2^{exponent} uniform float32, 1e9 a second"
        yield title, f"{rate:.0f}, {rate / peer_rate:.2f}x", f"CuPy {peer_rate:.0f}"


def _measure_nw_inputs(title: str, inputs: Mapping[str, Collection], options: Options, peer: str = "") -> Iterator[Row]:
    for input_name, records in inputs.items():
        if options["measure"] == "distance" and records.lengths.max() >= _SHORT_SEQUENCE_LENGTH:
            records = records.slice_records(0, _DISTANCE_RECORD_COUNT)
        repeat_count = 1 if count_cells(records) > _MAX_REPEATED_CELLS else 3
        yield f"{title}, {input_name}", _measure_gcups("nw", records, options, repeat_count), peer


def _measure_gcups(metric_name: str, records: Collection, options: Options, repeat_count: int = 3) -> str:
    seconds = measure_kernel_seconds(metric_name, records, options, repeat_count)
    return f"{count_cells(records) / seconds / 1e9:,.0f} GCUPS"
