"""The benchmark groups, by the names that docs/performance.md shows."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import (
    clustering,
    commands,
    cpu_matrices,
    edit_search,
    elastic_distances,
    estimators,
    exports,
    features,
    gpu_calls,
    gpu_kernels,
    hit_tables,
    identity_search,
    large_inputs,
    motifs,
    otus,
    paired_reads,
    patterns,
    readers,
    reads,
    scaling,
    seeded_reads,
    series_search,
    similar_sequences,
    subsequences,
    warping_paths,
    wavefronts,
)
from benchmarks.reporting import DEFAULT_COLUMNS, TWO_SIZE_COLUMNS, Row
from warpmill.drivers.gpu.discovery import find_usable_gpus


class Group(NamedTuple):
    """One result table. `measure_rows` takes the directory of the public data files, or None."""

    measure_rows: Callable[[Path | None], Iterator[Row]]
    columns: tuple[str, ...] = DEFAULT_COLUMNS


GROUPS = {
    "cpu-dtw": Group(cpu_matrices.measure_dtw),
    "cpu-nw": Group(cpu_matrices.measure_nw),
    "cpu-reads": Group(reads.measure_cpu_alignment),
    "cpu-patterns": Group(partial(patterns.measure_mining, "cpu")),
    "cpu-motifs": Group(partial(motifs.measure_motifs, "cpu")),
    "cpu-paths": Group(partial(warping_paths.measure_paths, "cpu")),
    "cpu-series-search": Group(series_search.measure_cpu_series_search),
    "cpu-identity-search": Group(identity_search.measure_cpu_identity_search),
    "cpu-edit-search": Group(edit_search.measure_cpu_edit_search),
    "cpu-bands": Group(similar_sequences.measure_cpu_similar_sequences),
    "cpu-wavefronts": Group(wavefronts.measure_cpu_wavefronts),
    "cpu-seeded-reads": Group(seeded_reads.measure_cpu_seeded_reads),
    "cpu-elastic": Group(elastic_distances.measure_cpu_elastic),
    "cpu-subsequences": Group(subsequences.measure_cpu_subsequences),
    "cpu-estimators": Group(estimators.measure_cpu_estimators),
    "cpu-hits": Group(hit_tables.measure_cpu_hit_tables),
    "cpu-otus": Group(otus.measure_cpu_otus),
    "cpu-gene-otus": Group(otus.measure_cpu_gene_otus),
    "cpu-paired-reads": Group(paired_reads.measure_cpu_paired_reads),
    "streamed-search": Group(subsequences.measure_streamed_search),
    "large-otus": Group(otus.measure_large_otus),
    "clusters": Group(clustering.measure_commands),
    "cluster-calls": Group(clustering.measure_calls, TWO_SIZE_COLUMNS),
    "scaling": Group(scaling.measure_scaling),
    "commands": Group(commands.measure_small_commands),
    "memory": Group(large_inputs.measure_peak_memory),
    "cpu-features": Group(partial(features.measure_features, "cpu"), features.COLUMNS),
    "readers": Group(readers.measure_readers, TWO_SIZE_COLUMNS),
    "tables": Group(readers.measure_large_tables, readers.LARGE_TABLE_COLUMNS),
    "signals": Group(readers.measure_signal_readers, TWO_SIZE_COLUMNS),
    "exports": Group(exports.measure_exports, TWO_SIZE_COLUMNS),
    "gpu-features": Group(partial(features.measure_features, "gpu"), features.COLUMNS),
    "gpu-dtw": Group(gpu_kernels.measure_dtw),
    "gpu-nw": Group(gpu_kernels.measure_nw),
    "gpu-reads": Group(reads.measure_gpu_alignment),
    "gpu-patterns": Group(partial(patterns.measure_mining, "gpu")),
    "gpu-motifs": Group(partial(motifs.measure_motifs, "gpu")),
    "gpu-paths": Group(partial(warping_paths.measure_paths, "gpu")),
    "gpu-random": Group(gpu_kernels.measure_random),
    "gpu-calls": Group(gpu_calls.measure_matrix_calls),
    "gpu-series-search": Group(series_search.measure_gpu_series_search),
    "gpu-identity-search": Group(identity_search.measure_gpu_identity_search),
    "gpu-edit-search": Group(edit_search.measure_gpu_edit_search),
    "gpu-bands": Group(similar_sequences.measure_gpu_similar_sequences),
    "gpu-seeded-reads": Group(seeded_reads.measure_gpu_seeded_reads),
    "gpu-elastic": Group(elastic_distances.measure_gpu_elastic),
    "gpu-subsequences": Group(subsequences.measure_gpu_subsequences),
    "gpu-estimators": Group(estimators.measure_gpu_estimators),
    "gpu-hits": Group(hit_tables.measure_gpu_hit_tables),
    "gpu-otus": Group(otus.measure_gpu_otus),
    "gpu-paired-reads": Group(paired_reads.measure_gpu_paired_reads),
    "gpu-search-workflow": Group(large_inputs.measure_search_workflow),
    "gpu-workflow": Group(commands.measure_gpu_workflows),
    "gpu-large-matrix": Group(large_inputs.measure_large_matrix),
    "gpu-large-neighbors": Group(large_inputs.measure_large_neighbors),
}


def list_runnable_groups() -> list[str]:
    """Return the names of all groups, except for the GPU groups on a machine without a usable GPU."""
    has_gpu = find_usable_gpus().gpu_count > 0
    return [name for name in GROUPS if has_gpu or not name.startswith("gpu-")]
